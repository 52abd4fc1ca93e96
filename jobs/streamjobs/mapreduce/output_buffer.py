"""The buffer between a task's output and the shuffle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple

from streamjobs.mapreduce.backend import B, Backend
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.serialization import END_OF_RUN, get_partition_prefix, serialize_run

Write = Callable[[bytes], object]

_MAX_BYPASSED_SPILLS = 15


class Partitioning(NamedTuple):
    """How a buffer assigns keys to reducers by hash. Local runners do it by range: see `spills`."""

    partition_count: int = 1
    by_prefix: bool = False


class MapOutputBuffer(Generic[B]):
    """Collects batches in any order, and spills them as a sorted run for each partition.

    A full buffer is aggregated first, and is spilled only if it is still half full. Sorting
    aggregates too, so after each such failure more spills bypass that step.

    :param write: takes each shuffle record
    """

    def __init__(
        self,
        backend: Backend[B],
        partitioning: Partitioning,
        config: JobConfig,
        write: Write,
        context: TaskContext,
    ) -> None:
        self._backend, self._partitioning = backend, partitioning
        self._config, self._write, self._context = config, write, context
        self._batches: list[B] = []
        self._buffered_bytes = 0
        self._has_shrunk = False  # since the last spill
        self._bypass_count = self._remaining_bypass_count = 0

    def write_batches(self, batches: Iterable[B], can_shrink: bool = True) -> None:
        """Spill all of `batches`: whenever the memory limit is reached, and at their end.

        :param can_shrink: aggregate a full buffer before it is spilled
        """
        backend = self._backend
        max_bytes = self._config.memory_limit // backend.copy_count
        for batch in batches:
            if backend.count_records(batch):
                self._batches.append(batch)
                self._buffered_bytes += backend.estimate_size(batch)
            del batch
            is_full = self._buffered_bytes > max_bytes
            if is_full and not (can_shrink and self._shrink_buffer(max_bytes // 2)):
                self.spill_runs()
        if self._has_shrunk:
            self._shrink_buffer(max_bytes)
        self.spill_runs()

    def _shrink_buffer(self, max_bytes: int) -> bool:
        """Aggregate the buffer, unless that is bypassed. Return whether it fits `max_bytes`."""
        if self._remaining_bypass_count:
            self._remaining_bypass_count -= 1
            return False
        self._batches = [self._backend.aggregate_batches(self._batches)]
        self._buffered_bytes = self._backend.estimate_size(self._batches[0])
        self._has_shrunk = self._buffered_bytes <= max_bytes
        bypass_count = min(2 * self._bypass_count + 3, _MAX_BYPASSED_SPILLS)
        self._remaining_bypass_count = self._bypass_count = 0 if self._has_shrunk else bypass_count
        return self._has_shrunk

    def spill_runs(self) -> None:
        """Sort, combine and write each partition's records."""
        batches_by_partition = defaultdict(list)
        while self._batches:
            for partition, batch in self._partition_batch(self._batches.pop()).items():
                batches_by_partition[partition].append(batch)
            del batch
        self._buffered_bytes, self._has_shrunk = 0, False
        for partition, batches in sorted(batches_by_partition.items()):
            batches.reverse()
            self._write_run(partition, self._backend.sort_batches(batches))

    def write_sorted(self, batch: B) -> None:
        """Write a `batch` that is already sorted, bypassing the buffer."""
        for partition, partition_batch in self._partition_batch(batch).items():
            self._write_run(partition, [partition_batch])

    def _partition_batch(self, batch: B) -> dict[int, B]:
        if self._partitioning.partition_count == 1:
            return {0: batch}
        return self._backend.partition_batch(batch, *self._partitioning)

    def _write_run(self, partition: int, run: Iterable[B]) -> None:
        prefix = get_partition_prefix(partition, self._partitioning.partition_count)
        for record in serialize_run(
            self._backend, run, prefix, self._config, self._context.shuffle_ratio
        ):
            self._write(record)
        self._write(END_OF_RUN)
