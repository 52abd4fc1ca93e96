"""Starting, restarting and stopping real Hadoop daemons. Each test leaves the cluster running."""

import os
import pwd
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from helpers.blocking_run import start_blocking_run
from helpers.running import FIXTURES
from helpers.waiting import wait_until
from streamjobs.cluster import daemons, processes

SAMPLE_DATA = b"b a b\n"
HTTP_REQUEST = b"GET / HTTP/1.0\r\n\r\n"
# The DataNode's data port responds only to its own transfer protocol.
BLOCK_CHECKSUM_REQUEST = b"\x00\x1c\x55\x0b\x0a\x09\x0a\x07\x0a\x01p\x10\x01\x18\x01"


@pytest.fixture
def sample_path(cluster, cluster_lock):
    """The path of an HDFS file that contains SAMPLE_DATA."""
    cluster.hdfs.write_file("lifecycle-sample", SAMPLE_DATA)
    return "lifecycle-sample"


def get_daemon_pids(cluster):
    return {name: process.pid for name, process in daemons.find_running(cluster.home).items()}


def find_processes(cluster, substring):
    """Return the cluster's processes, except bash, that have `substring` in their command line."""
    matches = []
    for process in processes.find_cluster_processes(cluster.home):
        with suppress(psutil.Error):
            if substring in " ".join(process.cmdline()) and process.name() != "bash":
                matches.append(process)
    return matches


@contextmanager
def start_blocking_streaming_job(cluster, input_path, release_path, *generic_options):
    """Yield the client of a Streaming job whose mapper is waiting for `release_path` to exist."""
    mapper_path = release_path.with_suffix(".sh")
    started_path = release_path.with_suffix(".started")
    mapper_path.write_text(
        f'touch "{started_path}"; until [ -e "{release_path}" ]; do sleep 0.1; done; exec cat\n'
    )
    argv = [
        *(cluster.home.bin / "mapred", "streaming", "-D", "mapreduce.job.maps=1", *generic_options),
        *("-files", mapper_path, "-mapper", f"sh {mapper_path.name}", "-numReduceTasks", "0"),
        *("-input", input_path, "-output", f"lifecycle-{release_path.name}"),
    ]
    with subprocess.Popen(argv, env=cluster.env) as client:
        try:
            wait_until(started_path.exists)
            yield client
        finally:
            client.kill()


def test_up_is_idempotent(cluster):
    pids = get_daemon_pids(cluster)
    stdout = cluster.run_command("up", "--free-ports").stdout
    assert get_daemon_pids(cluster) == pids and len(pids) == 5
    assert stdout.count("http://127.0.0.1:") == 5
    assert cluster.run_command("status").stdout == stdout


def test_the_node_has_a_vcore_for_each_core(cluster):
    has_affinity = hasattr(os, "sched_getaffinity")
    core_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()
    node_list = cluster.run_client("yarn", "node", "-list", "-showDetails")
    assert f"vCores:{core_count}>".encode() in node_list


@pytest.mark.exclusive
def test_the_class_archive_is_used_and_a_stale_one_causes_no_warning(cluster, sample_path):
    def read_sample(**variables):
        argv = [cluster.home.bin / "hadoop", "fs", "-cat", sample_path]
        result = subprocess.run(argv, env=cluster.env | variables, capture_output=True, check=True)
        return result.stdout + result.stderr

    assert b"fs.FsShell source: shared objects file" in read_sample(HADOOP_OPTS="-Xlog:class+load")
    assert read_sample(HADOOP_OPTS="-XX:SharedArchiveFile=absent") == SAMPLE_DATA
    jar = next(cluster.home.lib.iterdir())
    original_stat = jar.stat()
    os.utime(jar, (0, 0))
    try:
        assert read_sample() == SAMPLE_DATA
    finally:
        os.utime(jar, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))


def create_socket_as(uid):
    """Return a socket that is owned by `uid`, the effective UID at its creation."""
    original_uid = os.geteuid()
    os.seteuid(uid)
    try:
        return socket.socket()
    finally:
        os.seteuid(original_uid)


def find_accepting_ports(cluster, addresses, uid):
    """Return the ports in `addresses` that respond to a request from `uid`, or wait for more."""
    accepting_ports = set()
    for address in addresses:
        is_data_port = address.port == cluster.ports["datanode_data"]
        with create_socket_as(uid) as client, suppress(ConnectionError):
            client.settimeout(3)
            client.connect(address)
            client.sendall(BLOCK_CHECKSUM_REQUEST if is_data_port else HTTP_REQUEST)
            with suppress(socket.timeout):
                if not client.recv(1):
                    continue
            accepting_ports.add(address.port)
    return accepting_ports


def list_listening_addresses(cluster):
    """Return the addresses that each of the cluster's processes listens on."""
    addresses = {}
    for process in processes.find_cluster_processes(cluster.home):
        with suppress(psutil.NoSuchProcess):
            addresses[process] = [c.laddr for c in process.net_connections() if not c.raddr]
    return addresses


@pytest.mark.exclusive
def test_concurrent_jobs_reject_other_machines_and_accounts(cluster, sample_path, tmp_path):
    release_paths = [tmp_path / "first", tmp_path / "second"]
    # A job that sets its own admin options must still get the agent.
    override = "-Dyarn.app.mapreduce.am.admin-command-opts=${streamjobs.container.opts}"
    with (
        start_blocking_streaming_job(cluster, sample_path, release_paths[0]) as first,
        start_blocking_streaming_job(cluster, sample_path, release_paths[1], override) as second,
    ):
        addresses_by_process = list_listening_addresses(cluster)
        ips = {address.ip for addresses in addresses_by_process.values() for address in addresses}
        assert ips == {"127.0.0.1"}
        # The master of an earlier job may still be listening, and exit at any moment.
        masters = find_processes(cluster, "MRAppMaster")
        masters = sorted(masters, key=psutil.Process.create_time)[-2:]
        servers = [*daemons.find_running(cluster.home).values(), *masters]
        addresses = {address for server in servers for address in addresses_by_process[server]}
        listening_ports = {address.port for address in addresses}
        assert find_accepting_ports(cluster, addresses, os.geteuid()) == listening_ports
        if os.geteuid() == 0:  # only root can switch to another account
            assert find_accepting_ports(cluster, addresses, pwd.getpwnam("nobody").pw_uid) == set()
        for path in release_paths:
            path.touch()
        assert (first.wait(120), second.wait(120)) == (0, 0)
    assert listening_ports >= set(cluster.ports.values())
    assert [len(addresses_by_process[master]) for master in masters] == [3, 3]


@pytest.mark.exclusive
def test_up_restarts_only_a_killed_namenode_and_hdfs_survives(cluster, sample_path):
    old_pids = get_daemon_pids(cluster)
    processes.stop_process_trees([cluster.find_daemon("namenode")])
    status = cluster.run_command("status", check=False)
    assert status.returncode == 1 and "namenode         not running" in status.stdout
    cluster.run_command("up")
    new_pids = get_daemon_pids(cluster)
    assert [name for name in new_pids if new_pids[name] != old_pids[name]] == ["namenode"]
    assert cluster.run_client("hadoop", "fs", "-cat", sample_path) == SAMPLE_DATA


@pytest.mark.exclusive
@pytest.mark.extended
def test_down_during_jobs_then_failed_starts_then_up(cluster, sample_path, tmp_path):
    """These checks are one test so that they share one restart of the cluster."""
    args = ["-q", "--hadoop-tmp-dir", "interrupted"]
    try:
        with start_blocking_run(cluster, tmp_path / "run", *args) as run:
            check_down_kills_orphaned_tasks(cluster, sample_path, tmp_path / "never", run)
            # Meanwhile, the driver of `run` is using up its connection retries.
            check_clients_fail_fast(cluster)
            check_up_starts_nothing_if_a_port_is_in_use(cluster)
            result = run.release_and_wait()
        check_up_stops_all_daemons_if_one_fails(cluster)
        check_up_stops_all_daemons_on_sigterm(cluster)
    finally:
        cluster.run_command("up")
    assert cluster.hdfs.read_file(sample_path) == SAMPLE_DATA
    # The driver could not remove its copy of the input, so `up` has.
    assert result.exit_status == 1 and "interrupted/streamjobs-" in result.stderr
    assert "could not be removed" in result.stderr
    assert cluster.hdfs.list_recursively("interrupted") == []


def check_down_kills_orphaned_tasks(cluster, sample_path, release_path, run):
    with start_blocking_streaming_job(cluster, sample_path, release_path) as client:
        tasks = find_processes(cluster, "YarnChild")
        tasks += find_processes(cluster, f"{release_path.name}.sh")
        assert len(tasks) >= 2
        tasks.append(run.wait_for_task())
        cluster.find_daemon("nodemanager").kill()
        client.send_signal(signal.SIGSTOP)
        assert cluster.run_command("down").stdout == "The cluster has stopped.\n"
        assert client.poll() is None, "down must not stop a client"
    assert [task for task in tasks if processes.is_alive(task)] == []
    assert processes.find_cluster_processes(cluster.home) == []


def check_clients_fail_fast(cluster):
    for program, *args in (["hadoop", "fs", "-ls"], ["yarn", "node", "-list"]):
        argv = [cluster.home.bin / program, *args]
        result = subprocess.run(argv, env=cluster.env, capture_output=True, timeout=20)
        assert result.returncode != 0 and b"Connection refused" in result.stderr
    for input_path in ("hdfs:///in", FIXTURES / "dedup"):
        error = cluster.run_job("dedup", "-q", input_path, timeout=30).get_error_line()
        assert error == "dedup: the cluster is down: start it with 'streamjobs cluster up'"


def check_up_starts_nothing_if_a_port_is_in_use(cluster):
    port = cluster.ports["historyserver_web"]
    with socket.create_server(("127.0.0.1", port)):
        result = cluster.run_command("up", check=False)
    [error] = result.stderr.splitlines()
    assert result.returncode == 1 and f"port {port}" in error and "--free-ports" in error
    assert processes.find_cluster_processes(cluster.home) == []


def check_up_stops_all_daemons_if_one_fails(cluster):
    version_path = cluster.home.hdfs / "name/current/VERSION"
    original_version = version_path.read_bytes()
    version_path.write_bytes(b"")
    try:
        result = cluster.run_command("up", check=False)
    finally:
        version_path.write_bytes(original_version)
    assert result.returncode == 1 and "the namenode stopped" in result.stderr
    assert processes.find_cluster_processes(cluster.home) == []


def check_up_stops_all_daemons_on_sigterm(cluster):
    with cluster.start_command("up") as up_process:
        wait_until(lambda: len(get_daemon_pids(cluster)) >= 4)
        up_process.terminate()
    assert up_process.returncode != 0
    assert processes.find_cluster_processes(cluster.home) == []
