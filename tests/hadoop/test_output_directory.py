"""-o on the cluster's file system."""

import gzip
import re
import socket

import pytest

from helpers.blocking_run import EXPECTED_COUNTS, start_blocking_run
from helpers.one_node_cluster import LOG_ONLY_WARNINGS
from helpers.running import FIXTURES, REDUCER_COUNT, spawn_job, write_files


def check_one_application_staged_in(parent, result):
    """Assert from the -v log of `result` that one job read from a hidden directory in `parent`."""
    commands = "\n".join(re.findall(r"\n> (.*)", result.stderr))
    assert re.findall(r" -input '?(?:\./)?([^/]*/.)", commands) == [f"{parent}/."]
    assert "tmp/mrjob" not in commands and "unused-temp" not in commands


@pytest.mark.extended
def test_two_sorted_parts_are_overwritten_by_top(cluster):
    parent, name = "-results é", "out [1],$(x)"
    output = f"{parent}/{name}"
    args = [f"-D{REDUCER_COUNT}=2", "-o", output]
    result = cluster.run_job("dedup", *args, FIXTURES / "dedup")
    inline = spawn_job("dedup", FIXTURES / "dedup")
    assert (result.exit_status, result.stdout, inline.exit_status) == (0, b"", 0), result.stderr
    first, second = (part.splitlines() for part in cluster.hdfs.read_parts(output))
    assert first == sorted(first) != [] and second == sorted(second) != []
    assert sorted(first + second) == inline.stdout.splitlines()

    args += ["--overwrite", "--hadoop-tmp-dir", "unused-temp", "-v"]
    result = cluster.run_job("wordcount", *args, "--top", "2", FIXTURES / "wordcount")
    assert (result.exit_status, result.stdout) == (0, b""), result.stderr
    check_one_application_staged_in(parent, result)
    assert cluster.hdfs.read_parts(output) == [b"Car\t5\nDear\t5\n"]
    assert cluster.hdfs.list_recursively(parent) == [name, f"{name}/_SUCCESS", f"{name}/part-00000"]
    assert cluster.hdfs.list_recursively("unused-temp") == []


def test_top_with_one_reducer_and_a_client_that_logs_only_warnings(cluster, tmp_path):
    args = [*cluster.wrap_hadoop(tmp_path, LOG_ONLY_WARNINGS), "-v", f"-D{REDUCER_COUNT}=1"]
    result = cluster.run_job("wordcount", *args, "--top=1", FIXTURES / "wordcount", "-o", "top/out")
    assert result.exit_status == 0 and "Hadoop gave no counters" in result.stderr, result.stderr
    check_one_application_staged_in("top", result)
    assert cluster.hdfs.list_recursively("top") == ["out", "out/_SUCCESS", "out/part-00000"]
    assert cluster.hdfs.read_parts("top/out") == [b"Car\t5\n"]


@pytest.mark.extended
def test_success_is_written_last_if_rename_is_not_atomic(cluster, tmp_path):
    # One reducer has no keys, and its part is not empty.
    args = ["-v", "--compress=gz", f"-D{REDUCER_COUNT}=2", "-o", f"file://{tmp_path}/out"]
    result = cluster.run_job("wordcount", *args, stdin=b"d\nd\n")
    assert result.exit_status == 0, result.stderr
    parts = sorted((tmp_path / "out").glob("part-*"))
    assert [gzip.decompress(part.read_bytes()) for part in parts] == [b"d\t2\n", b""]
    assert (tmp_path / "out/_SUCCESS").exists() and "fs -touchz" in result.stderr


def test_invalid_paths_are_rejected_before_submission(cluster, tmp_path):
    directory = write_files(tmp_path / "existing", {"in/a": b"a\n", "in/b": b"x"})
    cluster.hdfs.copy_from_local(directory, "existing")
    uri = f"hdfs://{cluster.hdfs.user_directory}/existing"
    for args, expected_error in [
        (["-o", "existing", "-"], "existing already exists"),
        (["-o", "existing", "--overwrite", "-"], "contains more than a job's output"),
        (["-o", "existing/in/out", f"{uri}/in"], "overlaps the input"),
        ([f"{uri}/absent"], "absent: no such file or directory"),
        ([f"{uri}/**/*.csv"], "*.csv: no such file or directory"),
    ]:
        result = cluster.run_job("dedup", *args)
        assert result.exit_status == 1 and expected_error in result.stderr.splitlines()[-1]
        assert "Follow" not in result.stderr


def test_overwrite_never_replaces_the_input(cluster, tmp_path):
    directory = write_files(tmp_path / "out", {"part-00000": b"a a\n"})
    path = cluster.upload_input(directory).removeprefix("hdfs://")
    port = cluster.ports["namenode_rpc"]
    (write_files(tmp_path / "in", {}) / "symlink").symlink_to(directory / "part-00000")
    for input_path, output in [
        (f"hdfs://localhost:{port}{path}", f"hdfs://127.0.0.1:{port}{path}"),
        (directory, directory.as_uri()),
        (tmp_path / "in", directory.as_uri()),
    ]:
        error = cluster.run_job(
            "wordcount", "-q", input_path, "-o", output, "--overwrite"
        ).get_error_line()
        assert "overlaps the input" in error
    assert cluster.hdfs.list_recursively(path) == ["part-00000"]
    assert cluster.hdfs.read_parts(path) == [(directory / "part-00000").read_bytes()] == [b"a a\n"]


def test_an_unwritable_parent_is_rejected_before_submission(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path / "in", {"a": b"a\n"}))
    env = {**cluster.env, "HADOOP_USER_NAME": "guest"}
    for input_path in (uri, "-"):
        result = cluster.run_job("dedup", input_path, "-o", f"{uri}-out/a/b", env=env)
        assert result.exit_status == 1 and "Follow" not in result.stderr
        error = result.stderr.splitlines()[-1]
        assert re.fullmatch(r"dedup: cannot create output directory '\S+': .*denied.*", error)


def test_overwrite_keeps_permissions_and_uses_the_trash(cluster, tmp_path):
    hdfs = cluster.hdfs
    parent = cluster.upload_input(write_files(tmp_path / "parent", {"out/part-00000": b"old\n"}))
    output, part = f"{parent}/out", f"{parent}/out/part-00000"
    for path in (output, part):
        hdfs.call_operation("PUT", "SETOWNER", path, group="analysts")
    acl = "user::rwx,user:ann:r-x,group::---,other::---"
    hdfs.call_operation("PUT", "SETACL", output, aclspec=acl)
    hdfs.call_operation("PUT", "SETPERMISSION", part, permission="600")
    hdfs.call_operation("PUT", "MODIFYACLENTRIES", parent, aclspec="default:user:bob:rwx")
    expected_acls = [hdfs.get_acl_status(path) for path in (output, part)]
    enable_trash = 'case $1 in fs) shift; set fs -Dfs.trash.interval=9 "$@";; esac'
    args = [*cluster.wrap_hadoop(tmp_path, enable_trash), "-o", output, "--overwrite"]
    result = cluster.run_job("dedup", *args, stdin=b"new")
    assert result.exit_status == 0, result.stderr
    assert [hdfs.get_acl_status(path) for path in (output, part)] == expected_acls
    trash_uri = re.search(r"in the trash, at (\S+)", result.stderr)[1]
    assert (hdfs.read_parts(output), hdfs.read_parts(trash_uri)) == ([b"new\n"], [b"old\n"])


def get_kept_output(error):
    """Return the directory in which the message `error` says that uncommitted output is kept."""
    return re.search(r"the output is kept in (.+)", error)[1]


def test_two_runs_race_for_one_output_directory(cluster, tmp_path):
    hdfs = cluster.hdfs
    hdfs.call_operation("PUT", "MKDIRS", "race")
    default_acl = "default:other::r-x,default:user:bob:r-x"
    hdfs.call_operation("PUT", "MODIFYACLENTRIES", "race", aclspec=default_acl)
    args = ["-q", "-o", "race/out"]
    with (
        start_blocking_run(cluster, tmp_path / "first", *args) as first,
        start_blocking_run(cluster, tmp_path / "second", *args) as second,
    ):
        first.wait_for_task()
        second.wait_for_task()
        # The staging directories are private in spite of the default ACL.
        statuses = hdfs.list_directory("race").values()
        assert [(s["type"], s["permission"]) for s in statuses] == [("DIRECTORY", "700")] * 2
        assert first.release_and_wait() == (0, b"", "")
        error = second.release_and_wait().get_error_line()
    assert "cannot commit output directory 'race/out': it already exists" in error
    assert hdfs.list_recursively("race/out") == ["_SUCCESS", "part-00000"]
    for directory in ("race/out", get_kept_output(error)):
        assert hdfs.read_parts(directory) == [EXPECTED_COUNTS]


# Before each `fs -mv`, this runs one against an HA name service whose NameNodes are unreachable.
FAILOVER_SCRIPT = """case $2 in -mv)
    "$HADOOP_HOME/bin/hadoop" fs -Ddfs.nameservices=down -Ddfs.ha.namenodes.down=a,b \\
        -Ddfs.namenode.rpc-address.down.a=127.0.0.1:{port} \\
        -Ddfs.namenode.rpc-address.down.b=127.0.0.1:{port} \\
        -Ddfs.client.failover.proxy.provider.down={provider} \\
        -Ddfs.client.failover.max.attempts=9 -Ddfs.client.failover.sleep.max.millis=10 \\
        -mv hdfs://down/a hdfs://down/b || {on_failure};;
esac"""


@pytest.mark.parametrize("recovers", [True, False], ids=["recovers", "stays down"])
def test_a_failover_during_the_commit_loses_no_output(cluster, tmp_path, recovers):
    output = f"failover-{recovers}/out"
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        script = FAILOVER_SCRIPT.format(
            port=unlistening_socket.getsockname()[1],
            provider="org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
            on_failure=":" if recovers else "exit",
        )
        args = [*cluster.wrap_hadoop(tmp_path, script), "-q", "-o", output]
        result = cluster.run_job("dedup", *args, stdin=b"a\na")
    if recovers:
        assert result.exit_status == 0, result.stderr
    else:
        expected_prefix = f"dedup: cannot commit output directory '{output}': the cluster"
        assert result.get_error_line().startswith(expected_prefix)
        output = get_kept_output(result.get_error_line())
    assert cluster.hdfs.read_parts(output) == [b"a\n"]
