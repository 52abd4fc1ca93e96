"""A lake's nightly load in HDFS, on nodes whose Python has no packages."""

import json
import shutil

import pytest

from helpers import data_lake, installation
from helpers.data_lake import write_columns
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, spawn_job


@pytest.fixture(scope="module")
def python_args(tmp_path_factory):
    return ["--python-bin", installation.create_bare_python(tmp_path_factory.mktemp("bare"))]


@pytest.mark.extended
def test_a_night_can_be_run_twice(cluster, python_args, tmp_path):
    root, (first_day, day) = tmp_path / "lake", data_lake.DAYS
    data_lake.write_orders(root)
    assert spawn_job("dedup", *data_lake.build_args(root, first_day)).exit_status == 0
    shutil.rmtree(root / "audit")  # the job must create the parent of its second directory
    uri = cluster.upload_input(root)
    args = [*python_args, *data_lake.build_args(uri, day), "--stats", tmp_path / "stats.json"]
    # The second run gives a scheme only to its input.
    second_args = [
        arg if "/orders/" in str(arg) else str(arg).removeprefix("hdfs://") for arg in args
    ]
    for run_args in args, [f"-D{REDUCER_COUNT}=2", *second_args]:
        result = cluster.run_job("dedup", *run_args)
        assert (result.exit_status, "restarts" in result.stderr) == (0, False), result.stderr
    cluster.run_client("hadoop", "fs", "-get", uri, (tmp_path / "result").as_uri())
    left_out = json.loads((tmp_path / "stats.json").read_text())["left_out"]
    assert data_lake.check_load(tmp_path / "result", day) == left_out


@pytest.mark.extended
def test_unnamed_parquet_with_partitions_and_other_columns_prints_as_inline(
    cluster, python_args, tmp_path
):
    """Hadoop first reads the larger file as text. The job restarts for that and for the columns."""
    write_columns(tmp_path / "t/city=a%2Fb/000000_0", id=range(900), note=["x\ry"] * 900)
    write_columns(tmp_path / "t/city=c/000000_0", note=["\r\n"], id=[1])
    local_path = write_columns(tmp_path / "local", id=[2, 900], size=[1.5, None])
    args = ["--key=id", "--keep=last"]
    inline = spawn_job("dedup", *args, tmp_path / "t", local_path)
    uri = cluster.upload_input(tmp_path / "t")
    result = cluster.run_job("dedup", *args, *python_args, f"-D{SPLIT_SIZE}=4000", uri, local_path)
    assert (result.exit_status, result.stdout) == (0, inline.stdout), result.stderr
    assert result.stdout.startswith(b'id,note,city,size\n0,"x\ry",a/b,\n1,"\r\n",c,\n')
