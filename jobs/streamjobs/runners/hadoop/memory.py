"""Sizes a task's heap and container, which its JVM shares with Python and Hadoop's client."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mrjob.compat import jobconf_from_dict

from streamjobs.errors import JobError
from streamjobs.runners.jobconf import SORT_BUFFER_MB, UBER_MODE

_HEAP_RATIO = "mapreduce.job.heap.memory-mb.ratio"
_CONTAINER_SIZES = ("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb")
# Hadoop's default ratio is 0.8. The sort buffer is its default, which fits the smaller heap.
_LIMITED_HEAP = {_HEAP_RATIO: "0.3", SORT_BUFFER_MB: "100"}
# For each kind of limit: the factor for the container's size, and the heap ratio of the result
_ENLARGEMENTS = {"virtual": (3, "0.27"), "physical": (2, "0.3")}
_REMEDIES = {
    "virtual": "raise yarn.nodemanager.vmem-pmem-ratio",
    "physical": f"raise {' and '.join(_CONTAINER_SIZES)}",
}
_CONTAINER_KILLED = re.compile(
    r"beyond (?:the ')?(virtual|physical).*? of ([\d.]+) ([MG])B physical memory", re.IGNORECASE
)
# Where a cluster sets only -Xmx, a lower ratio asks for a larger container, perhaps too large.
_RATIO_TOO_LOW = re.compile(
    "Java heap space|GC overhead limit|capability required is more than the supported"
)


class MemoryLimitError(Exception):
    """A job exceeded a memory limit that `ContainerMemory` has now raised. Resubmit it."""


class ContainerMemory:
    """The memory settings of a run. Each limit is raised at most once."""

    def __init__(self) -> None:
        self._enlarged_jobconf: dict[str, str] = {}
        self._raised_limits: set[str] = set()
        self._limits_heap = self._has_user_size = False

    def start_stage(self, user_jobconf: Mapping[str, str], limits_heap: bool) -> None:
        """With `limits_heap`, the JVM gets a smaller heap, unless `user_jobconf` sizes it."""
        names = [*_LIMITED_HEAP, *_CONTAINER_SIZES]
        user_names = {name for name in names if jobconf_from_dict(user_jobconf, name) is not None}
        is_allowed = user_names.isdisjoint(_LIMITED_HEAP) and "heap" not in self._raised_limits
        self._limits_heap = limits_heap and is_allowed
        self._has_user_size = not user_names.isdisjoint(_CONTAINER_SIZES)

    def get_jobconf(self) -> dict[str, str]:
        return {**(_LIMITED_HEAP if self._limits_heap else {}), **self._enlarged_jobconf}

    def inspect_log_line(self, line: str) -> None:
        """Raise MemoryLimitError or JobError if the client's log `line` reports a memory limit."""
        if self._limits_heap and _RATIO_TOO_LOW.search(line):
            self._limits_heap = False
            self._raised_limits.add("heap")
            raise MemoryLimitError("A task's JVM needs the cluster's default heap")
        if not (match := _CONTAINER_KILLED.search(line)):
            return
        limit = match[1].lower()
        megabytes = round(float(match[2]) * (1024 if match[3] == "G" else 1))
        message = f"YARN killed a {megabytes} MB container for exceeding its {limit} memory limit"
        if limit == "physical" and self._has_user_size:
            return  # Hadoop retries the task, and its last error is reported
        if limit in self._raised_limits:
            raise JobError(f"{message}: {_REMEDIES[limit]}")
        self._raised_limits.add(limit)
        factor, heap_ratio = _ENLARGEMENTS[limit]
        self._enlarged_jobconf = {
            **dict.fromkeys(_CONTAINER_SIZES, str(factor * megabytes)),
            _HEAP_RATIO: heap_ratio,
            UBER_MODE: "false",
        }
        raise MemoryLimitError(message)
