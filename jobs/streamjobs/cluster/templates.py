"""Renders the templates in conf/cluster for this machine."""

from __future__ import annotations

import os
import re
import shlex
import socket
from collections.abc import Mapping
from pathlib import Path

import psutil

from streamjobs.cluster import processes
from streamjobs.cluster.home import SOURCE_DIRECTORY, Home
from streamjobs.cluster.ports import Ports
from streamjobs.cores import count_usable_cores
from streamjobs.errors import JobError


def compute_node_memory_gib(core_count: int, machine_gib: int) -> int:
    """Return the NodeManager's memory, in 1 GiB containers.

    There is one container per core, and four more for application masters and waiting tasks. The
    daemons and the user keep 3 GiB of `machine_gib`, but two jobs need at least four containers.

    >>> [compute_node_memory_gib(*machine) for machine in [(2, 24), (16, 16), (2, 4)]]
    [6, 13, 4]
    """
    return max(4, min(core_count + 4, machine_gib - 3))


def write_configuration(safe_home: Home, ports: Ports, allow_other_accounts: bool = False) -> None:
    """Write etc/hadoop. Paths are inserted unquoted, so `safe_home` must be shell-safe."""
    core_count = count_usable_cores()
    machine_gib = psutil.virtual_memory().total >> 30
    agent_option = f"-javaagent:{safe_home.agent_jar}"
    if allow_other_accounts:
        agent_option += "=allow-other-accounts"
    variables = {
        **ports,
        "root": safe_home.root,
        "agent_option": agent_option,
        "cores": core_count,
        "memory_mb": 1024 * compute_node_memory_gib(core_count, machine_gib),
        "host_name": socket.gethostname(),
        "cluster_id_variable": processes.CLUSTER_ID_VARIABLE,
        "cluster_id": processes.get_cluster_id(safe_home),
    }
    for template in (SOURCE_DIRECTORY / "etc").iterdir():
        if template.is_file() and not template.name.startswith("."):
            _render_template(template, variables, safe_home.etc / template.name, 0o600)


def write_client_scripts(home: Home, java_home: Path) -> None:
    """Write the scripts in bin/, which run the JDK in `java_home` and ignore $JAVA_HOME."""
    home.jdk.unlink(missing_ok=True)
    home.jdk.symlink_to(java_home)
    # bin/hadoop comes last, because get_hadoop_home takes it to mean that the cluster is installed.
    for program in ("mapred", "yarn", "hdfs", "hadoop"):
        variables = {
            "program": program,
            "hadoop_home": shlex.quote(str(home.hadoop)),
            "streaming_jar": shlex.quote(str(home.find_streaming_jar())),
        }
        _render_template(SOURCE_DIRECTORY / "client.sh", variables, home.bin / program, 0o700)


def _render_template(
    template: Path, variables: Mapping[str, object], target: Path, mode: int
) -> None:
    """Write `template` to `target` atomically, with each {{name}} replaced from `variables`."""

    def substitute_variable(match: re.Match[bytes]) -> bytes:
        name = match[1].decode()
        if name not in variables:
            raise JobError(f"{template}: {match[0].decode()} is not one of {', '.join(variables)}")
        return os.fsencode(str(variables[name]))

    target.parent.mkdir(parents=True, exist_ok=True)
    temp_path = target.with_name(f".{target.name}")
    temp_path.write_bytes(re.sub(rb"\{\{([a-z_]+)\}\}", substitute_variable, template.read_bytes()))
    temp_path.chmod(mode)
    temp_path.replace(target)
