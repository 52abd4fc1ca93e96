"""Jobs on each stock cluster, whose nodes have a Python with no packages."""

import json
import re

import pytest

from helpers import data_lake
from helpers.edge_case_inputs import (
    COUNTING_JOB,
    SMALL_SPLITS,
    get_report_lines,
    write_edge_case_input,
)
from helpers.job_files import write_job_file
from helpers.running import FIXTURES, REDUCER_COUNT, SPLIT_SIZE, spawn_job, write_files
from helpers.table_files import EVENTS, write_parquet

# On their first attempts, map 0 and reducer 0 fail after writing their output, and map 1 hangs.
FLAKY_PYTHON = b"""#!/bin/sh
case $mapreduce_task_attempt_id in
    *_[mr]_000000_0) python3 "$@"; exit 1;;
    *_m_000001_0) sleep 500;;
esac
exec python3 "$@"
"""


@pytest.mark.parametrize("job", ["dedup", "wordcount", "earthquakes"])
def test_edge_case_input_gives_the_same_output_as_inline(cluster, tmp_path, job):
    directory = write_edge_case_input(job, tmp_path / "in", is_local=False)
    inline = spawn_job(job, directory, FIXTURES / job)
    uri = cluster.upload_input(directory)
    result = cluster.run_job(job, SMALL_SPLITS, f"-D{REDUCER_COUNT}=2", uri, FIXTURES / job)
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    assert get_report_lines(result) == get_report_lines(inline)
    assert result.stdout == inline.stdout != b""


def test_a_split_table_is_committed_over_webhdfs_unless_kerberized(cluster, tmp_path):
    rows = b"".join(b"%d,%d\n" % (index, index % 7) for index in range(1000))
    path = write_files(tmp_path, {"a.csv": b"id,group\n" + rows}) / "a.csv"
    uri = cluster.upload_input(path)
    args = ["-v", f"-D{SPLIT_SIZE}=4000", "--key=group", uri, "-o", f"{uri}-out"]
    result = cluster.run_job("dedup", *args)
    assert result.exit_status == 0, result.stderr
    assert ("fs -mv" in result.stderr) == ("fs -rm" in result.stderr) == cluster.is_kerberized
    expected = spawn_job("dedup", "--key=group", path).stdout
    assert cluster.run_fs_shell("-cat", f"{uri}-out/*") == expected != b""


def test_parquet_is_read_with_shipped_libraries(cluster, tmp_path):
    write_parquet(tmp_path / "a.parquet", {"Data": EVENTS})
    expected = spawn_job("dedup", tmp_path).stdout
    # Hadoop 3.3 does not give containers the NodeManager's PATH.
    args = ["--python-bin", cluster.python, cluster.upload_input(tmp_path)]
    uber_run = cluster.run_job("dedup", *args)
    assert uber_run.stdout == expected != b"", uber_run.stderr
    assert b"/pyarrow-" in cluster.run_fs_shell("-ls", ".streamjobs-libraries")

    # This run also covers side files in an output directory whose name is not ASCII.
    args += ["-o", "Zürich", "--compress=gz", "-Dmapreduce.job.ubertask.enable=false"]
    result = cluster.run_job("dedup", *args)
    assert result.exit_status == 0, result.stderr
    assert cluster.run_fs_shell("-text", "Zürich/part-*") == expected
    assert ".streamjobs-libraries" not in result.stderr  # neither an upload nor a warning
    unpacked_paths = cluster.directory.glob("local*/usercache/*/filecache/*/pyarrow-*.zip")
    node_directories = [path.parents[4] for path in unpacked_paths]
    assert len(node_directories) == len(set(node_directories)) > 0


def test_a_nightly_load_writes_parquet_and_dropped_records(cluster, tmp_path):
    root, (first_day, day) = tmp_path / "lake", data_lake.DAYS
    data_lake.write_orders(root)
    assert spawn_job("dedup", *data_lake.build_args(root, first_day)).exit_status == 0
    uri = cluster.upload_input(root)
    result = cluster.run_job(
        "dedup", "--python-bin", cluster.python, *data_lake.build_args(uri, day)
    )
    assert result.exit_status == 0, result.stderr
    cluster.run_fs_shell("-get", uri, (tmp_path / "result").as_uri())
    assert set(data_lake.check_load(tmp_path / "result", day)) == {"duplicates", "in --exclude"}


def test_speculative_and_retried_tasks_do_not_affect_output_or_stats(cluster, tmp_path):
    rows = b"".join(
        b"%d\t%s\n" % (n % 5003, b"x" * 90) if n % 999 else b"\t\n" for n in range(60_000)
    )
    write_files(tmp_path, {"in": rows, "python": FLAKY_PYTHON})
    (tmp_path / "python").chmod(0o700)
    args = ["--key=1", "--count", "--stats=stats.json"]
    inline = spawn_job("dedup", *args, "in", cwd=tmp_path)
    assert inline.exit_status == 0, inline.stderr
    expected_stats = json.loads((tmp_path / "stats.json").read_text())
    args += [f"-D{SPLIT_SIZE}=2000000", f"-D{REDUCER_COUNT}=2", "--python-bin", tmp_path / "python"]
    args += ["-v", "--compress=gz", "-o", "retried", cluster.upload_input(tmp_path / "in")]
    result = cluster.run_job("dedup", *args, cwd=tmp_path, timeout=400)
    assert result.exit_status == 0, result.stderr
    assert "Failed map tasks=1" in result.stderr and "Failed reduce tasks=1" in result.stderr
    assert int(re.search(r"Launched map tasks=(\d+)", result.stderr)[1]) >= 5
    output = cluster.run_fs_shell("-text", "retried/part-*")
    assert sorted(output.splitlines()) == sorted(inline.stdout.splitlines())
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats | {"seconds": 0} == expected_stats | {"seconds": 0}


@pytest.mark.parametrize("uber", ["true", "false"])
def test_invalid_input_is_reported_without_a_retry_or_log_aggregation(cluster, uber):
    uber_option = f"-Dmapreduce.job.ubertask.enable={uber}"
    result = cluster.run_job("earthquakes", "-v", uber_option, stdin=b"date\n01/02/2020\n")
    assert result.exit_status == 1 and "never shows whether" in result.stderr.splitlines()[-1]
    assert result.stderr.count("Submitted application") == 1 and "LogsCLI" not in result.stderr


def test_any_number_of_counters_with_long_names(cluster, tmp_path):
    stdin = b"".join(b"%d\n" % number for number in range(150))
    result = cluster.run_job(write_job_file(tmp_path, COUNTING_JOB), stdin=stdin)
    assert (result.exit_status, len(get_report_lines(result))) == (0, 301), result.stderr


def test_an_application_master_that_cannot_start(cluster):
    invalid_option = "-Dyarn.app.mapreduce.am.command-opts=-XX:+NoSuchOption"
    error = cluster.run_job("dedup", "-q", invalid_option, FIXTURES / "dedup").get_error_line()
    assert "the application master failed" in error
    # Hadoop 2 does not include the master's stderr in its diagnostics.
    assert re.search("NoSuchOption|Exit code: 1", error)


def test_a_failed_import_is_reported_without_log_aggregation(cluster, tmp_path):
    job_path = write_job_file(tmp_path, "import psutil" + COUNTING_JOB)
    assert (
        "No module named 'psutil'" in cluster.run_job(job_path, "-q", stdin=b"a\n").get_error_line()
    )
