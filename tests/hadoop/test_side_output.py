"""A side output, parts that are not text, and reruns, in HDFS."""

import gzip
import uuid
from pathlib import Path

import pytest

from helpers import output_job
from helpers.one_node_cluster import NO_UBER
from helpers.output_job import parse_json_part
from helpers.running import REDUCER_COUNT

JOB = Path(output_job.__file__)


@pytest.mark.extended
def test_a_night_is_run_twice(cluster):
    hdfs, lake = cluster.hdfs, f"lake-{uuid.uuid4().hex}"
    path = f"{hdfs.user_directory}/{lake}"
    hdfs.call_operation("PUT", "MKDIRS", f"{lake}/audit")
    default_acl = "default:user:ann:r-x,default:other::---"
    hdfs.call_operation("PUT", "MODIFYACLENTRIES", f"{lake}/audit", aclspec=default_acl)
    hdfs.write_file(f"{lake}/audit/expected/part-00000", b"")
    output, side_output = f"{lake}/clean/dt=é [1]", f"{lake}/audit/dt=é [1]"
    args = ["--binary", "--numeric-order", "-o", output, "--dropped", side_output, "--overwrite"]

    # The first night has a reducer with no input, and the last stage runs in the driver.
    first_args = [f"--side-input=hdfs://{path}/clean/", f"-D{REDUCER_COUNT}=2", "--compress=gz"]
    result = cluster.run_job(JOB, *args, *first_args, stdin=b"7\n7\n")
    assert result.exit_status == 0, result.stderr
    assert list(map(parse_json_part, hdfs.read_parts(output))) == [["numbers", ".gz", ["7"]]]
    assert sorted(map(gzip.decompress, hdfs.read_parts(side_output))) == [b"", b"7\r\n"]
    for name, expected_name in ("", ""), ("part-00000.jsonl.gz", "part-00000"):
        expected_acl = hdfs.get_acl_status(f"{lake}/audit/expected/{expected_name}")
        assert hdfs.get_acl_status(f"{side_output}/{name}") == expected_acl

    # In the rerun, the last stage is chained in the reducer of the first.
    glob = f"hdfs://127.0.0.1:{cluster.ports['namenode_rpc']}{path}/clean/dt=*"
    result = cluster.run_job(JOB, *args, f"--side-input={glob}", stdin=b"10\n9\n9\n")
    assert result.exit_status == 0 and "3 records read" in result.stderr, result.stderr
    assert list(map(parse_json_part, hdfs.read_parts(output))) == [["numbers", "", ["9", "10"]]]
    assert hdfs.read_parts(side_output) == [b"9\r\n"]
    assert hdfs.list_recursively(output) == ["_SUCCESS", "part-00000.bin"]
    assert hdfs.list_recursively(side_output) == ["_SUCCESS", "part-00000.jsonl"]
    assert [len(hdfs.list_directory(f"{lake}/{name}")) for name in ("clean", "audit")] == [1, 2]


def test_printed_output_keeps_a_cr_and_a_failed_attempt_leaves_no_side_output(cluster):
    parent = f"audit-{uuid.uuid4().hex}"
    args = ["--cr", "--fail-once", f"--dropped={parent}/side", f"-D{REDUCER_COUNT}=2", NO_UBER]
    result = cluster.run_job(JOB, "-v", *args, stdin=b"1\n1\n2\n2\n3\n")
    assert result.stdout == b"1\r\n2\r\n3\r\n", result.stderr
    assert "_r_000000_0, Status : FAILED" in result.stderr
    assert sorted(b"".join(cluster.hdfs.read_parts(f"{parent}/side")).split()) == [b"1", b"2"]
    names = ["_SUCCESS", "part-00000.jsonl", "part-00001.jsonl"]
    assert cluster.hdfs.list_recursively(parent) == ["side", *(f"side/{name}" for name in names)]


def test_a_side_output_on_another_file_system_is_refused(cluster, tmp_path):
    parent = f"refused-{uuid.uuid4().hex}"
    result = cluster.run_job(JOB, "-q", "-o", f"{parent}/out", f"--dropped=file://{tmp_path}/side")
    assert result.get_error_line().endswith("put both in one file system and encryption zone")
    assert cluster.hdfs.list_directory(parent) == {} and list(tmp_path.iterdir()) == []
