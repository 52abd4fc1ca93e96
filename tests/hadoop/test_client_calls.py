"""The operations that need no JVM give the same results as Hadoop's commands."""

import os
import re

import pytest

from helpers.running import SPLIT_SIZE, write_files
from streamjobs.errors import JobError
from streamjobs.io.blocks import PREFIX_BYTES
from streamjobs.io.splits import InputFile
from streamjobs.mapreduce import hadoop_fs
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.filesystem import HadoopFileSystem, start_listing
from streamjobs.runners.hadoop.fs_shell import start_version_query
from streamjobs.runners.hadoop.inputs import InputChangeDetector
from streamjobs.runners.hadoop.sizing import CapacityQuery
from streamjobs.runners.hadoop.staging import HadoopStagingDirectory


@pytest.fixture
def clients(cluster, tmp_path, monkeypatch):
    """Yield a client that reads the cluster's settings, and one that only runs commands."""
    monkeypatch.setattr("os.environ", dict(cluster.env))
    fast_client, command_client = (
        HadoopClient([str(cluster.home.bin / "hadoop")], str(tmp_path)) for _ in range(2)
    )
    command_client.conf_directory = None
    yield fast_client, command_client
    fast_client.close_commands()
    command_client.close_commands()


def test_webhdfs_agrees_with_fs_shell(cluster, clients, tmp_path, monkeypatch):
    fast_client, command_client = clients
    files = {"a/part-00000": b"a\n", "a/_SUCCESS": b"", "a/b/c": b"", "file": b"abc"}
    parent = cluster.upload_input(write_files(tmp_path / "in", files))
    cluster.hdfs.call_operation("PUT", "SETPERMISSION", f"{parent}/a", permission="1750")
    cluster.hdfs.call_operation("PUT", "MODIFYACLENTRIES", f"{parent}/a/b", aclspec="user:ann:r-x")
    staging = HadoopStagingDirectory(fast_client, parent, is_hidden=True)
    staging.create_directory()

    uris = [f"{parent}/{name}" for name in ("a", "file", "absent")]
    with monkeypatch.context() as patch:
        patch.setattr(fast_client, "start_command", None)
        listings, versions = (
            start_listing(fast_client, *uris),
            start_version_query(fast_client, uris[1:2]),
        )
        detector = InputChangeDetector(fast_client, [InputFile(0, uris[1], 3, "utf-8")])
        detector.check_unchanged()
    expected_listings = start_listing(command_client, *uris)
    assert versions() == start_version_query(command_client, uris[1:2])()
    assert listings() == expected_listings()

    cluster.hdfs.write_file(uris[1], b"xyz")
    with pytest.raises(JobError, match="changed while it was being read"):
        detector.check_unchanged()

    cluster.hdfs.call_operation("PUT", "MKDIRS", f"{staging.path}/a")
    with pytest.raises(FileExistsError):
        HadoopFileSystem(fast_client, parent).rename_directory(uris[0], f"{staging.path}/a")
    assert cluster.hdfs.list_recursively(staging.path) == ["a"]


def test_a_task_reads_a_prefix_without_a_jvm(cluster, clients, tmp_path, monkeypatch):
    client, _ = clients
    line, long_line = "é" * 49 + "x\n", "x" * 5 * PREFIX_BYTES + "\n"
    texts = {"small": "a\nb", "large": line * 9000, "long": f"a\n{long_line}", "a+b": "a\n"}
    files = {name: text.encode() for name, text in texts.items()}
    parent = cluster.upload_input(write_files(tmp_path / "in", files))
    HadoopStagingDirectory(client, parent, is_hidden=True).create_directory()
    assert client.webhdfs.build_task_variables([parent, "hdfs://other/a"]) == {}
    os.environ.update(client.webhdfs.build_task_variables([parent]))

    def start_fs_shell(*args):
        raise NotImplementedError

    def read_prefix(name):
        size = len(files.get(name, b"a"))
        return hadoop_fs.read_prefix(InputFile(0, f"{parent}/{name}", size))

    monkeypatch.setattr(hadoop_fs, "_FsShell", start_fs_shell)
    assert read_prefix("small") == "a\nb\n"
    assert read_prefix("large") == line * (PREFIX_BYTES // 100 + 1)
    for name in ("long", "a+b", "absent"):
        with pytest.raises(NotImplementedError):
            read_prefix(name)


def test_the_configured_capacity_equals_the_reported_one(clients):
    configured, reported = (CapacityQuery(client).get_capacity(1 << 30) for client in clients)
    assert configured == reported and configured.node_count == 1


def test_a_run_on_large_files_starts_two_commands_before_its_job_and_none_after(cluster, tmp_path):
    parent = cluster.upload_input(write_files(tmp_path / "in", {"a": b"a\n" * 3000}))
    args = ["-v", f"-D{SPLIT_SIZE}=4000", f"{parent}/a", "-o", f"{parent}/out"]
    result = cluster.run_job("dedup", *args)
    assert result.exit_status == 0, result.stderr
    assert re.findall(r"\n> .*?/bin/hadoop'? (fs \S+|\S+)", result.stderr) == [
        "fs -ls",
        "fs -cp",
        "jar",
    ]
    assert cluster.hdfs.list_recursively(parent) == ["a", "out", "out/_SUCCESS", "out/part-00000"]

    assert "already exists" in cluster.run_job("dedup", "-q", *args[1:]).get_error_line()
    assert list(cluster.hdfs.list_directory(parent)) == ["a", "out"]
