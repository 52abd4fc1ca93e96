"""Finds and stops the processes of one cluster.

Daemons and tasks have the cluster's id in their environment. Unlike a PID file, that cannot go
stale, and it also identifies the tasks that a killed NodeManager has orphaned.
"""

from __future__ import annotations

import hashlib
import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from streamjobs.cluster.home import Home

# Neither this name nor the id may change: `down` must find a cluster that another release started.
CLUSTER_ID_VARIABLE = "STREAMJOBS_CLUSTER"
_KILL_TIMEOUT_SECONDS = 10


def get_cluster_id(home: Home) -> str:
    return hashlib.sha256(os.fsencode(home.root.resolve())).hexdigest()[:16]


def build_environment(safe_home: Home) -> dict[str, str]:
    """Return a daemon's whole environment, for the shell-safe home `safe_home`.

    It inherits no secrets, no JVM options and no settings of another Hadoop installation.
    """
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        **{name: os.environ[name] for name in ("HOME", "TZ") if name in os.environ},
        "LANG": "C.UTF-8",
        "JAVA_HOME": str(safe_home.jdk),
        "HADOOP_HOME": str(safe_home.hadoop),
        "HADOOP_CONF_DIR": str(safe_home.etc),
        CLUSTER_ID_VARIABLE: get_cluster_id(safe_home),
    }


def find_cluster_processes(home: Home) -> list[psutil.Process]:
    """Return the current user's running processes that have the cluster id of `home`."""
    cluster_id = get_cluster_id(home)
    cluster_processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_own = process.uids().real == os.getuid()
            if is_own and process.environ().get(CLUSTER_ID_VARIABLE) == cluster_id:
                cluster_processes.append(process)
    return cluster_processes


def collect_process_trees(roots: Iterable[psutil.Process]) -> set[psutil.Process]:
    """Return `roots` and all their descendants."""
    processes = set(roots)
    for root in list(processes):
        with suppress(psutil.Error):
            processes.update(root.children(recursive=True))
    return processes


def stop_process_trees(roots: Iterable[psutil.Process], grace_seconds: float = 0) -> None:
    """Kill `roots` and their descendants. With `grace_seconds`, send SIGTERM and wait first."""
    processes = collect_process_trees(roots)
    if grace_seconds:
        _signal_and_wait(processes, signal.SIGTERM, grace_seconds)
    _signal_and_wait(processes, signal.SIGKILL, _KILL_TIMEOUT_SECONDS)


def _signal_and_wait(
    processes: set[psutil.Process], signal_number: int, timeout_seconds: float
) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)
    # psutil.wait_procs would wait for a zombie, and in a container nothing may ever reap it.
    deadline = time.monotonic() + timeout_seconds
    while any(is_alive(process) for process in processes) and time.monotonic() < deadline:
        time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    """Return whether any thread of `process` is still running."""
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False
