"""Faults during a run: killed processes, signals, changed input and a misconfigured client."""

import signal
import uuid

import pytest

from helpers.blocking_run import EXPECTED_COUNTS, start_blocking_run
from helpers.one_node_cluster import LOG_ONLY_WARNINGS, NO_UBER, REAL_HADOOP
from helpers.running import FIXTURES, SPLIT_SIZE, write_files
from helpers.waiting import wait_until
from streamjobs.cluster import processes


@pytest.mark.exclusive
def test_a_job_survives_killed_tasks_and_a_nodemanager_restart(cluster, tmp_path):
    with start_blocking_run(cluster, tmp_path) as run:
        run.wait_for_task().kill()  # in uber mode, which has no second attempt
        run.wait_for_task().kill()
        run.wait_for_task().parent().kill()
        run.wait_for_task()
        nodemanager = cluster.find_daemon("nodemanager")
        nodemanager.terminate()
        wait_until(lambda: not processes.is_alive(nodemanager))
        assert cluster.run_command("status", check=False).returncode == 1
        cluster.run_command("up")
        result = run.release_and_wait()
    assert (result.exit_status, result.stdout) == (0, EXPECTED_COUNTS), result.stderr
    assert "blocking_job: 5 records read, 5 written" in result.stderr


@pytest.mark.parametrize(
    "signal_number, args, logs_only_warnings",
    [(signal.SIGINT, [], False), (signal.SIGTERM, [NO_UBER], False), (signal.SIGINT, [], True)],
    ids=["SIGINT in uber mode", "SIGTERM", "SIGINT with a client that logs only warnings"],
)
def test_a_signal_kills_the_job_and_removes_its_files(
    cluster, tmp_path, signal_number, args, logs_only_warnings
):
    if logs_only_warnings:
        args = cluster.wrap_hadoop(tmp_path, LOG_ONLY_WARNINGS)
    prefix = uuid.uuid4().hex  # the cases may run at the same time, in one HDFS
    output_parent, temp_directory = f"{prefix}-output", f"{prefix}-temp"
    staging_directory = f"/tmp/hadoop-yarn/staging/{cluster.hdfs.user}/.staging"
    args = [*args, "-q", "-o", f"{output_parent}/out", "--hadoop-tmp-dir", temp_directory]
    with start_blocking_run(cluster, tmp_path, *args) as run:
        task = run.wait_for_task()
        job_id = task.environ()["mapreduce_job_id"]
        assert job_id in cluster.hdfs.list_directory(staging_directory)
        run.driver.send_signal(signal_number)
        result = run.wait_for_exit(timeout_seconds=60)
    expected_stderr = f"blocking_job: interrupted by {signal_number.name}\n"
    assert result == (128 + signal_number, b"", expected_stderr)
    assert cluster.get_application_state(job_id.replace("job", "application")) == "KILLED"
    wait_until(lambda: not processes.is_alive(task))
    assert cluster.hdfs.list_recursively(output_parent) == []
    assert cluster.hdfs.list_recursively(temp_directory) == []
    if not logs_only_warnings:  # such a client logs neither its application id nor this directory
        assert job_id not in cluster.hdfs.list_directory(staging_directory)


def test_an_application_master_that_cannot_start(cluster):
    invalid_option = "-Dyarn.app.mapreduce.am.command-opts=-XX:+NoSuchOption"
    error = cluster.run_job("dedup", "-q", invalid_option, FIXTURES / "dedup").get_error_line()
    assert "the application master failed" in error and "NoSuchOption" in error


def test_an_unknown_queue(cluster):
    assert "no such" in cluster.run_job("dedup", "-q", "--queue", "no such", "-").get_error_line()


@pytest.mark.parametrize(
    "line_count, args", [(10, []), (3000, [f"-D{SPLIT_SIZE}=2000"])], ids=["small", "large"]
)
def test_an_input_file_that_is_replaced_during_the_run(cluster, tmp_path, line_count, args):
    write_files(tmp_path, {"old/a": b"a\n" * line_count, "new": b"bbb\n" * line_count})
    uri = cluster.upload_input(tmp_path / "old")
    replace_input = f"case $1 in jar) {REAL_HADOOP} fs -put -f {tmp_path}/new {uri}/a;; esac"
    wrapper_args = cluster.wrap_hadoop(tmp_path, replace_input)
    error = cluster.run_job("dedup", "-q", *wrapper_args, *args, uri).get_error_line()
    assert f"{uri}/a changed while it was being read" in error
