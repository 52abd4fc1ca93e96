"""The ports that the daemons listen on."""

from __future__ import annotations

import json
import random
import socket
from collections.abc import Iterable

from streamjobs.cluster.home import Home
from streamjobs.errors import JobError

Ports = dict[str, int]  # keyed by DAEMON_PURPOSE

DEFAULT_PORTS: Ports = {
    "namenode_rpc": 9000,
    "namenode_web": 9870,
    "datanode_data": 9866,
    "datanode_rpc": 9867,
    "datanode_web": 9864,
    "resourcemanager_rpc": 8032,
    "resourcemanager_scheduler": 8030,
    "resourcemanager_tracker": 8031,
    "resourcemanager_admin": 8033,
    "resourcemanager_web": 8088,
    "nodemanager_rpc": 8041,
    "nodemanager_localizer": 8040,
    "nodemanager_shuffle": 13562,
    "nodemanager_web": 8042,
    "historyserver_rpc": 10020,
    "historyserver_admin": 10033,
    "historyserver_web": 19888,
}

# Below the ephemeral range, in which an outgoing connection could take a port at any time.
_CANDIDATE_PORTS = range(20000, 32768)


def choose_free_ports() -> Ports:
    """Return a random free port for each key of DEFAULT_PORTS."""
    candidates = random.sample(_CANDIDATE_PORTS, len(_CANDIDATE_PORTS))
    return dict(zip(DEFAULT_PORTS, (port for port in candidates if _is_free(port))))


def load_ports(home: Home) -> Ports:
    """Return the ports of the last start, or DEFAULT_PORTS if none are saved."""
    try:
        saved_ports = json.loads(home.ports_file.read_bytes())
    except (FileNotFoundError, ValueError):
        return DEFAULT_PORTS
    return {**DEFAULT_PORTS, **saved_ports}


def save_ports(home: Home, ports: Ports) -> None:
    home.ports_file.write_text(json.dumps(ports, indent=2) + "\n")


def get_daemon_ports(ports: Ports, daemon_name: str) -> list[int]:
    return [port for key, port in ports.items() if key.startswith(f"{daemon_name}_")]


def check_ports_free(ports: Ports, daemon_names: Iterable[str]) -> None:
    """Raise JobError if a port of any daemon in `daemon_names` is in use."""
    for name in daemon_names:
        for port in get_daemon_ports(ports, name):
            if not _is_free(port):
                raise JobError(
                    f"port {port}, which the {name} needs, is in use: stop the program that uses"
                    " it, or start the cluster with 'streamjobs cluster up --free-ports'"
                )


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
