"""Finds and starts Hadoop's five daemons, and waits until they are ready.

`safe_home` is the cluster's shell-safe home: see `symlink`.
"""

from __future__ import annotations

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil

from streamjobs.cluster import processes, tools
from streamjobs.cluster.home import Home
from streamjobs.cluster.ports import Ports, get_daemon_ports
from streamjobs.errors import JobError

MAIN_CLASSES = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
    "historyserver": "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
}
STARTUP_TIMEOUT_SECONDS = 180


def find_running(home: Home) -> dict[str, psutil.Process]:
    """Return the process of each running daemon, by daemon name."""
    names_by_class = {main_class: name for name, main_class in MAIN_CLASSES.items()}
    running: dict[str, psutil.Process] = {}
    for process in processes.find_cluster_processes(home):
        with suppress(psutil.Error, IndexError):
            name = names_by_class.get(process.cmdline()[-1])
            if not name:
                continue
            # Between fork and exec, a daemon's child has the same command line. Take the older.
            if name not in running or process.create_time() < running[name].create_time():
                running[name] = process
    return running


def build_command(safe_home: Home, name: str, log_appender: str = "file") -> tools.Argv:
    """Return the command line of daemon `name`. `log_appender` is defined in log4j.properties."""
    option_files = [f"@{safe_home.etc / scope}.options" for scope in ("common", "node", "daemon")]
    log_options = [f"-Dhadoop.root.logger=INFO,{log_appender}", f"-Dhadoop.log.file={name}.log"]
    class_path = f"{safe_home.lib}/*:{safe_home.etc}:{safe_home.share / 'hdfs'}"
    return [safe_home.java, *option_files, *log_options, "-cp", class_path, MAIN_CLASSES[name]]


def start_daemon(safe_home: Home, name: str) -> subprocess.Popen[bytes]:
    """Start daemon `name` in its own session, and rotate its previous log to NAME.log.1."""
    output_path, log_path = _get_log_paths(safe_home, name)
    if log_path.exists():
        log_path.replace(f"{log_path}.1")
    with output_path.open("wb") as output:
        return subprocess.Popen(
            build_command(safe_home, name),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=safe_home.root,
            env=processes.build_environment(safe_home),
            start_new_session=True,
        )


def wait_until_ready(
    home: Home, name: str, ports: Ports, started: Mapping[str, subprocess.Popen[bytes]]
) -> None:
    """Wait for daemon `name`. Raise JobError on timeout, or as soon as any of `started` exits."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while not _is_ready(name, ports):
        for started_name, process in started.items():
            if process.poll() is not None:
                cause = tools.describe_failure(*_get_log_paths(home, started_name))
                raise JobError(f"the {started_name} stopped: {cause}")
        if time.monotonic() > deadline:
            cause = tools.describe_failure(*_get_log_paths(home, name))
            raise JobError(f"the {name} was not ready after {STARTUP_TIMEOUT_SECONDS} s: {cause}")
        time.sleep(0.2)


def _is_ready(name: str, ports: Ports) -> bool:
    """Return whether daemon `name` listens on all its ports and has joined the cluster."""
    try:
        for port in get_daemon_ports(ports, name):
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
        if name == "namenode":
            state = _fetch_jmx_bean(ports, "NameNode", "FSNamesystemState")
            return bool(state["NumLiveDataNodes"] > 0 and state["FSState"] == "Operational")
        if name == "datanode":
            info = _fetch_jmx_bean(ports, "DataNode", "DataNodeInfo")
            return bool(json.loads(info["BPServiceActorInfo"])[0]["ActorState"] == "RUNNING")
        if name == "nodemanager":
            metrics = _fetch_jmx_bean(ports, "ResourceManager", "ClusterMetrics")
            return bool(metrics["NumActiveNMs"] > 0)
    except (OSError, http.client.HTTPException, LookupError, ValueError):
        return False
    return True


def _fetch_jmx_bean(ports: Ports, service: str, bean_name: str) -> Any:
    """Return the attributes of a JMX bean from the web server of the daemon `service`."""
    port = ports[f"{service.lower()}_web"]
    # http.client, unlike urllib, never uses a proxy.
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", f"/jmx?qry=Hadoop:service={service},name={bean_name}")
        return json.load(connection.getresponse())["beans"][0]


def _get_log_paths(home: Home, name: str) -> tuple[Path, Path]:
    """Return the paths of daemon `name`'s console output and of its log4j log."""
    return home.logs / f"{name}.out", home.logs / f"{name}.log"
