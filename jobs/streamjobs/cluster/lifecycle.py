"""Starts and stops the cluster.

`safe_home` is the cluster's shell-safe home: see `symlink`.
"""

from __future__ import annotations

import fcntl
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from streamjobs.cluster import (
    agent,
    class_archive,
    daemons,
    distribution,
    hdfs,
    jdk,
    ports,
    processes,
    symlink,
    templates,
)
from streamjobs.cluster.home import Home
from streamjobs.cluster.ports import Ports
from streamjobs.cluster.progress import report_step
from streamjobs.errors import JobError

_SHUTDOWN_GRACE_SECONDS = 5


def start_cluster(
    home: Home, new_ports: Ports | None = None, allow_other_accounts: bool = False
) -> None:
    """Start the daemons that are not running. On failure, stop those that this call started.

    `new_ports` and `allow_other_accounts` apply only if no daemon is running.
    """
    # A colon would split the class path, and HDFS passes its real path to a shell in single quotes.
    if set(str(home.root)) & set(":'"):
        raise JobError(
            f"Hadoop cannot run in {home.root}: set STREAMJOBS_HOME to a path with no colon or"
            " apostrophe"
        )
    home.root.mkdir(parents=True, exist_ok=True)
    home.root.chmod(0o700)
    with _lock_home(home):
        safe_home = symlink.find_shell_safe_home(home)
        if safe_home and daemons.find_running(home):
            if not distribution.is_current(home):
                raise JobError(
                    "the cluster was started by another release of streamjobs: run"
                    " 'streamjobs cluster down', then 'up' again"
                )
            _restart_missing_daemons(home, safe_home)
            return
        _stop_and_clean_up(home)
        try:
            _install_and_start(home, new_ports or ports.load_ports(home), allow_other_accounts)
        except BaseException:
            _stop_and_clean_up(home)
            raise


def stop_cluster(home: Home) -> bool:
    """Stop the daemons and tasks, and return whether any were running."""
    if not home.root.exists():
        return _stop_processes(home)
    with _lock_home(home):
        return _stop_and_clean_up(home)


def _install_and_start(home: Home, cluster_ports: Ports, allow_other_accounts: bool) -> None:
    """Start a stopped cluster, and install whatever is missing or out of date."""
    if not allow_other_accounts:
        agent.check_socket_table()
    java_home = jdk.find_java_home()
    ports.check_ports_free(cluster_ports, daemons.MAIN_CLASSES)
    is_formatted = hdfs.is_formatted(home)
    home.logs.mkdir(exist_ok=True)
    home.tmp.mkdir(exist_ok=True)
    if not distribution.is_current(home):
        with report_step("Fetching Hadoop with Maven (about 130 MB, first time only)"):
            distribution.install_jars(home, java_home)
    safe_home = symlink.ensure_shell_safe_home(home)
    ports.save_ports(home, cluster_ports)
    templates.write_configuration(safe_home, cluster_ports, allow_other_accounts)
    templates.write_client_scripts(home, java_home)
    if not is_formatted:
        with report_step("Formatting HDFS"):
            hdfs.format_namenode(safe_home)
    _start_daemons(home, safe_home, list(daemons.MAIN_CLASSES))
    hdfs.create_user_directory(safe_home)
    hdfs.remove_pending_paths(safe_home)
    if not class_archive.has_class_list(home):
        with report_step("Running a smoke test"):
            class_archive.run_smoke_test(safe_home)
    if not class_archive.is_current(safe_home):
        with report_step("Archiving Hadoop's classes, so that commands and tasks start sooner"):
            class_archive.dump_archive(safe_home)


def _restart_missing_daemons(home: Home, safe_home: Home) -> None:
    running = daemons.find_running(home)
    missing_names = [name for name in daemons.MAIN_CLASSES if name not in running]
    if not missing_names:
        return
    if "nodemanager" in missing_names:
        # A new NodeManager does not recover the old one's containers: YARN runs them again.
        cluster_processes = set(processes.find_cluster_processes(home))
        orphans = cluster_processes - processes.collect_process_trees(running.values())
        processes.stop_process_trees(orphans)
    ports.check_ports_free(ports.load_ports(home), missing_names)
    try:
        _start_daemons(home, safe_home, missing_names)
    except BaseException:
        processes.stop_process_trees(
            process for name, process in daemons.find_running(home).items() if name in missing_names
        )
        raise
    hdfs.remove_pending_paths(safe_home)


def _start_daemons(home: Home, safe_home: Home, names: list[str]) -> None:
    """Start the daemons in `names`, and wait until all five are ready."""
    cluster_ports = ports.load_ports(home)
    started: dict[str, subprocess.Popen[bytes]] = {}
    with report_step(f"Starting {', '.join(names)}"):
        for name in names:
            if name == "historyserver":
                # The history server sleeps for ten seconds if it finds HDFS not ready.
                daemons.wait_until_ready(home, "namenode", cluster_ports, started)
            started[name] = daemons.start_daemon(safe_home, name)
        for name in daemons.MAIN_CLASSES:
            daemons.wait_until_ready(home, name, cluster_ports, started)


def _stop_and_clean_up(home: Home) -> bool:
    """Stop all processes and remove temporary files. Return whether any process was running."""
    was_running = _stop_processes(home)
    symlink.remove_symlink(home)
    for directory in (home.tmp, home.yarn):
        shutil.rmtree(directory, ignore_errors=True)
    return was_running


def _stop_processes(home: Home) -> bool:
    """Stop all of the cluster's processes, and return whether there were any."""
    cluster_processes = set(processes.find_cluster_processes(home))
    running = daemons.find_running(home)
    # HDFS stops last, because the others write their logs and job history to it as they stop.
    hdfs_daemons = {running[name] for name in ("namenode", "datanode") if name in running}
    processes.stop_process_trees(cluster_processes - hdfs_daemons, _SHUTDOWN_GRACE_SECONDS)
    processes.stop_process_trees(hdfs_daemons, _SHUTDOWN_GRACE_SECONDS)
    # Kill the tasks that were launched during the shutdown.
    processes.stop_process_trees(processes.find_cluster_processes(home))
    return bool(cluster_processes)


@contextmanager
def _lock_home(home: Home) -> Iterator[None]:
    """Hold the lock that serializes `up` and `down`."""
    with home.lock_file.open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with report_step("Waiting for another 'cluster up' or 'cluster down'"):
                fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield
