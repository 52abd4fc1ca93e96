"""Chooses the number of tasks from the size of the input and the capacity of the cluster."""

from __future__ import annotations

import re
from typing import NamedTuple

from streamjobs.cluster.home import Home
from streamjobs.errors import JobError
from streamjobs.runners.hadoop.client import Command, HadoopClient
from streamjobs.runners.hadoop.install import read_site_file

MIB = 1 << 20
MAX_UBER_BYTES = 16 * MIB  # a job with no more input runs in its application master's JVM
MIN_SPLIT_BYTES = 64 * MIB  # for less, starting a task's JVM costs more than it saves
_MAX_REDUCER_COUNT = 999
_NODE_RESOURCES = re.compile(r"Configured Resources : <memory:(\d+), vCores:(\d+)")


class Capacity(NamedTuple):
    node_count: int = 2  # the defaults are for a cluster that does not report its nodes
    slot_count: int = 8  # tasks that can run concurrently

    def compute_split_size(self, input_bytes: int) -> int:
        """Return a size that gives whole waves of equal map tasks.

        On several nodes the maximum is lower, which keeps tasks short and near their blocks.

        >>> clusters = [Capacity(1, 2), Capacity(2, 2), Capacity(100, 1600)]
        >>> [cluster.compute_split_size(1280 * MIB) // MIB for cluster in clusters]
        [640, 213, 64]
        """
        max_split_bytes = (1024 if self.node_count == 1 else 256) * MIB
        wave_count = max(1, _divide_ceiling(input_bytes, max_split_bytes * self.slot_count))
        return max(MIN_SPLIT_BYTES, _divide_ceiling(input_bytes, wave_count * self.slot_count))

    def compute_reducer_count(self, input_bytes: int, map_side_combine: bool) -> int:
        """Return at most one reducer per slot, unless each would get over 32 times its target.

        >>> large, small = Capacity(100, 1600), Capacity(1, 2)
        >>> [large.compute_reducer_count(1280 * MIB, combines) for combines in (False, True)]
        [10, 1]
        >>> [small.compute_reducer_count(size, False) for size in (1280 * MIB, 1 << 35)]
        [2, 8]
        """
        target_bytes = (1024 if map_side_combine else 128) * MIB
        ideal_count = input_bytes // target_bytes
        return min(_MAX_REDUCER_COUNT, max(1, min(ideal_count, self.slot_count), ideal_count // 32))


def _divide_ceiling(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def _sum_nodes(nodes: list[tuple[str, str]]) -> Capacity:
    """Return the capacity of `nodes`, each its memory in MiB and its number of cores."""
    slot_count = sum(max(1, min(int(cores), int(memory) // 1024)) for memory, cores in nodes)
    return Capacity(len(nodes), slot_count) if nodes else Capacity()


def _read_one_node_capacity(client: HadoopClient) -> Capacity | None:
    """Return the one-node cluster's capacity, or None if `client` has other settings."""
    directory = client.conf_directory
    if not (directory and directory.resolve() == Home.locate().etc):
        return None
    site = read_site_file(directory, "yarn-site.xml")
    memory = site.get("yarn.nodemanager.resource.memory-mb", "")
    cores = site.get("yarn.nodemanager.resource.cpu-vcores", "")
    return _sum_nodes([(memory, cores)]) if memory.isdecimal() and cores.isdecimal() else None


class CapacityQuery:
    """Asks YARN for its nodes, at most once. For the one-node cluster, it needs no command."""

    def __init__(self, client: HadoopClient) -> None:
        self._client = client
        self._command: Command | None = None
        self._capacity = _read_one_node_capacity(client)

    def start_query(self) -> None:
        """Start the query in the background, unless it has been started or is not needed."""
        if not (self._capacity or self._command):
            program = "org.apache.hadoop.yarn.client.cli.NodeCLI"
            self._command = self._client.start_command(program, "-list", "-showDetails")

    def get_capacity(self, input_bytes: int) -> Capacity:
        """Return the capacity. Small input gets one task on any cluster, and so needs no query."""
        if input_bytes <= MIN_SPLIT_BYTES:
            return Capacity()
        self._capacity = self._capacity or self._wait_for_capacity()
        return self._capacity

    def _wait_for_capacity(self) -> Capacity:
        self.start_query()
        assert self._command
        try:
            self._command.check_status()
        except JobError:  # if the cluster is down, the submission will report it
            return Capacity()
        return _sum_nodes(_NODE_RESOURCES.findall("\n".join(self._command.read_stdout())))
