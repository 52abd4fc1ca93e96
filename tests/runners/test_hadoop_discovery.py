"""How -r hadoop finds its client and jar. Shell scripts simulate a client that fails."""

import os

import pytest

from helpers.running import spawn_job, write_files
from streamjobs.runners.hadoop.install import find_streaming_jar


def write_script(path, script):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{script}\n".encode()})
    path.chmod(0o755)
    return path


def get_error(tmp_path, *args, **env):
    env = {"PATH": str(tmp_path / "path"), "HOME": str(tmp_path), "TMPDIR": str(tmp_path), **env}
    return spawn_job("dedup", "-q", "-r", "hadoop", *args, "-", env=env).get_error_line()


def test_missing_hadoop_is_reported_with_the_remedy(tmp_path):
    assert "streamjobs cluster up" in get_error(tmp_path)
    assert "which has no bin/hadoop" in get_error(tmp_path, HADOOP_HOME=str(tmp_path))
    assert os.listdir(tmp_path) == []


def test_precedence_is_hadoop_bin_then_hadoop_home_then_path(tmp_path):
    for directory in ("configured", "home/bin", "path"):
        write_script(tmp_path / directory / "hadoop", f"echo put: {directory} >&2; exit 1")
    home = str(tmp_path / "home")
    assert get_error(tmp_path) == "dedup: Hadoop failed: path"
    assert get_error(tmp_path, HADOOP_HOME=home) == "dedup: Hadoop failed: home/bin"
    args = ["--hadoop-bin", tmp_path / "configured/hadoop"]
    assert get_error(tmp_path, *args, HADOOP_HOME=home) == "dedup: Hadoop failed: configured"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'javax.security.sasl.SaslException: GSS initiate failed' >&2; exit 1", "run kinit"),
        (
            "case $* in *-rm*) exit;; esac\n"
            "while :; do echo Retrying connect to server. Already tried $((n += 1)) time >&2; done",
            "is down or cannot be reached",
        ),
    ],
    ids=["no Kerberos ticket", "endless retries"],
)
def test_a_client_that_cannot_connect(tmp_path, script, message):
    write_script(tmp_path / "path/hadoop", script)
    assert get_error(tmp_path).endswith(message)


@pytest.mark.parametrize(
    ("program", "jar"),
    [
        ("apache/bin/hadoop", "apache/share/hadoop/tools/lib/hadoop-streaming-3.4.2.jar"),
        ("parcels/CDH/bin/hadoop", "parcels/CDH/lib/hadoop-mapreduce/hadoop-streaming.jar"),
        ("lib/hadoop/bin/hadoop", "lib/hadoop-mapreduce/hadoop-streaming.jar"),
    ],
)
def test_the_jar_is_found_through_a_symbolic_link(tmp_path, program, jar):
    write_files(tmp_path, {jar: b"", jar.replace(".jar", "-sources.jar"): b""})
    (tmp_path / "hadoop").symlink_to(write_script(tmp_path / program, ""))
    assert find_streaming_jar(str(tmp_path / "hadoop")) == str(tmp_path.resolve() / jar)
