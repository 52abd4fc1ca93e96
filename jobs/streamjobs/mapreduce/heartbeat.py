"""Tells Hadoop that a task is making progress, which it otherwise infers from the task's pipes."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable, Iterator

from streamjobs.mapreduce.hadoop_env import get_jobconf

_MAX_INTERVAL_SECONDS = 30


class Heartbeat:
    """Call `report_progress` after each unit of work. A task that stops working still times out."""

    def __init__(self, status: str) -> None:
        self._status = status
        timeout = get_jobconf("mapreduce.task.timeout").strip()
        task_timeout_millis = int(timeout) if timeout.isdecimal() else 0  # 0 means no timeout
        self._interval_seconds = min(
            _MAX_INTERVAL_SECONDS, task_timeout_millis / 10_000 or math.inf
        )
        self._deadline = time.monotonic() + self._interval_seconds

    def track_lines(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Yield `lines`, each of which counts as progress."""
        for line in lines:
            self.report_progress()
            yield line

    def report_progress(self) -> None:
        if time.monotonic() >= self._deadline:
            # The first line break ends any line that the job has left unfinished.
            print(f"\nreporter:status:{self._status}", file=sys.stderr, flush=True)
            self._deadline = time.monotonic() + self._interval_seconds
