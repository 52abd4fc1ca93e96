"""A task's failure is reported with its cause, and a transient failure is retried."""

import bz2
import gzip
import subprocess

import pytest

from helpers.one_node_cluster import LOG_ONLY_WARNINGS, NO_UBER, ONE_ATTEMPT
from helpers.running import write_files
from streamjobs.mapreduce.hadoop_fs import CLIENT_JVM_OPTIONS

AMBIGUOUS_DATES = b"date\n01/02/2020\n"


def build_corrupt_bz2():
    """Return three bzip2 streams, with one bit flipped in the block magic of the second."""
    streams = [bytearray(bz2.compress(b"line %d\n" % number)) for number in range(3)]
    streams[1][5] ^= 1
    return b"".join(streams)


@pytest.mark.parametrize(
    "job, file_name, data, args, expected_error",
    [
        ("dedup", "a.txt", "a\n".encode("utf-16"), [NO_UBER], "a.txt is UTF-16 text, not plain"),
        ("earthquakes", "é.csv", AMBIGUOUS_DATES, [], "é.csv never shows whether"),
        ("dedup", "a.gz", gzip.compress(b"%r" % list(range(999)))[:-99], [], "a.gz is truncated"),
        ("dedup", "a.bz2", build_corrupt_bz2(), [], "a.bz2 is truncated or damaged"),
        ("dedup", "a.bz2", b"uncompressed\n", [], "a.bz2 is truncated or damaged"),
        ("wordcount", "a.lzo", b"\x89LZO\0\r\n\x1a\nwords", [], "a.lzo is lzo data"),
    ],
    ids=["UTF-16", "ambiguous dates", "truncated gz", "corrupt bz2", "not bz2", "lzo"],
)
def test_invalid_input_is_reported_in_one_line(
    cluster, tmp_path, job, file_name, data, args, expected_error
):
    uri = cluster.upload_input(write_files(tmp_path / "in", {file_name: data}))
    result = cluster.run_job(job, "-q", *ONE_ATTEMPT, *args, uri, "-o", f"{uri}-results/out")
    assert expected_error in result.get_error_line()
    assert cluster.hdfs.list_recursively(f"{uri}-results") == []


def test_an_error_is_reported_if_the_client_logs_only_warnings(cluster, tmp_path):
    args = cluster.wrap_hadoop(tmp_path, LOG_ONLY_WARNINGS)
    error = cluster.run_job("earthquakes", "-q", *args, stdin=AMBIGUOUS_DATES).get_error_line()
    assert "never shows whether" in error


def test_a_warning_is_reported_if_the_client_logs_only_warnings(cluster, tmp_path):
    args = cluster.wrap_hadoop(tmp_path, LOG_ONLY_WARNINGS)
    catalog = b"time,id\n2021-03-13,a\n2021-03-13,b\nsoon,c\n"
    result = cluster.run_job("earthquakes", "-q", *args, stdin=catalog)
    assert result.stdout == b"2021-03-13\t2\n" and "Hadoop gave no counters" in result.stderr
    assert "1 row with no readable date was left out, such as" in result.stderr


IMPORTING_JOB = """
import local_helper
from streamjobs import Job

class Importing(Job):
    def mapper(self, _, line):
        yield line, 1

Importing.run()
"""


def test_an_import_that_fails_on_a_node(cluster, tmp_path):
    write_files(tmp_path, {"local_helper.py": b""})
    result = cluster.run_job_source(tmp_path, IMPORTING_JOB, stdin=b"a\n")
    assert (result.exit_status, result.stderr.count("Follow application")) == (1, 1)
    assert "No module named 'local_helper'" in result.stderr.splitlines()[-1]


def test_a_setup_command_that_fails(cluster):
    args = ["-q", NO_UBER, *ONE_ATTEMPT, "--setup=ls /absent"]
    error = cluster.run_job("dedup", *args, stdin=b"a\n").get_error_line()
    assert "--setup exited with 2: ls: cannot access '/absent'" in error


def test_a_container_that_cannot_start(cluster):
    args = [NO_UBER, "-Dmapreduce.map.maxattempts=2", "-Dmapreduce.map.java.opts=-XX:+NoSuchOption"]
    error = cluster.run_job("dedup", "-q", "--no-read-logs", *args, stdin=b"a\n").get_error_line()
    assert "a container could not start: Unrecognized VM option 'NoSuchOption'" in error


CRASHING_JOB = """
import os
from streamjobs import Job

class Crashing(Job):
    def mapper(self, _, line):
        os.write(2, b"free(): invalid pointer\\n")
        os.abort()

Crashing.run()
"""


def test_a_task_process_that_crashes(cluster, tmp_path):
    args = ["-q", NO_UBER, *ONE_ATTEMPT]
    error = cluster.run_job_source(tmp_path, CRASHING_JOB, *args, stdin=b"a\n").get_error_line()
    assert "a task was killed by SIGABRT: free(): invalid pointer" in error


CLIENT_KILLING_JOB = """
import os, psutil
from streamjobs import Job

class ClientKilling(Job):
    def block_mapper(self, split):
        for block in split:
            if os.environ["mapreduce_task_attempt_id"].endswith("_0"):
                for client in psutil.Process().children():
                    client.kill()
            yield block.split()

ClientKilling.run()
"""


def test_a_task_whose_hdfs_client_is_killed_is_retried(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path, {"in": b"a\n" * 2_000_000}) / "in")
    result = cluster.run_job_source(tmp_path, CLIENT_KILLING_JOB, NO_UBER, uri)
    assert result.stdout == b"a\t2000000\n", result.stderr


# Its second step takes 10 s, which exceeds the task timeout in the test.
SLOW_JOB = """
import time
from streamjobs import Job, MRStep

class Slow(Job):
    def steps(self):
        return [MRStep(mapper=self.expand_line), MRStep(reducer=self.reduce_slowly)]

    def expand_line(self, _, line):
        for number in range(20):
            yield number, line * 300_000

    def reduce_slowly(self, number, lines):
        time.sleep(0.5)
        yield number, next(lines)

Slow.run()
"""


def test_a_chained_stage_that_writes_a_side_file_reports_progress(cluster, tmp_path):
    args = [NO_UBER, *ONE_ATTEMPT, "-o", "slow", "--compress=gz"]
    args += ["-Dmapreduce.task.timeout=7000", "-Dmapreduce.task.timeout.check-interval-ms=500"]
    args += ["-Dmapreduce.task.progress-report.interval=500"]
    result = cluster.run_job_source(tmp_path, SLOW_JOB, *args, stdin=b"a\n")
    assert result.exit_status == 0 and "1 record read, 20 written" in result.stderr, result.stderr


DATANODE_KILLING_JOB = """
import os, signal
from streamjobs import Job

class DataNodeKilling(Job):
    def mapper(self, _, pid):
        os.kill(int(pid), signal.SIGKILL)
        yield pid, 1

DataNodeKilling.run()
"""


@pytest.mark.exclusive
@pytest.mark.extended
def test_a_killed_datanode(cluster, tmp_path):
    args = ["-q", NO_UBER, *ONE_ATTEMPT, "-o", "lost", "--compress=gz"]
    stdin = b"%d\n" % cluster.find_daemon("datanode").pid
    try:
        result = cluster.run_job_source(tmp_path, DATANODE_KILLING_JOB, *args, stdin=stdin)
        next_result = cluster.run_job("dedup", "-q", stdin=b"a\n")
    finally:
        cluster.run_command("up")
    assert (
        "Hadoop could not write the output" in result.get_error_line()
        and "datanode" in result.get_error_line()
    )
    assert "HDFS has no working DataNode" in next_result.get_error_line()


ABFS_BUFFERS_SOURCE = b"""
public class AbfsBuffers {
    public static void main(String[] args) {
        byte[][] readAheadBuffers = new byte[16][4 << 20];
        byte[][] writeBuffers = new byte[9][8 << 20];
        System.out.print(readAheadBuffers.length + writeBuffers.length);
    }
}
"""


def test_the_buffers_of_abfs_fit_the_heap_of_a_tasks_client(cluster, tmp_path):
    java = cluster.home.java.resolve()
    write_files(tmp_path, {"AbfsBuffers.java": ABFS_BUFFERS_SOURCE})
    subprocess.run([java.with_name("javac"), "AbfsBuffers.java"], cwd=tmp_path, check=True)
    argv = [java, *CLIENT_JVM_OPTIONS, "-XX:+UseSerialGC", "-cp", ".", "AbfsBuffers"]
    assert subprocess.check_output(argv, cwd=tmp_path) == b"25"
