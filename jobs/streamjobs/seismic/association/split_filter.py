"""Finds identical rows in a map task, which saves the shuffle of every row.

A task compares the rows that fit in its memory, and keeps only the time range of earlier ones. That
is exact for a small file, and for one in ascending or descending time order. If a row falls in the
range of discarded rows, or in that of another split, the job restarts with the association stage.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

from streamjobs.errors import RestartRequired
from streamjobs.io.days import MIN_DAY_NUMBER
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.seismic.association.identical_rows import RowSet, compute_digests
from streamjobs.seismic.association.origins import OriginEncoder
from streamjobs.seismic.classifier import IDENTICAL_ROW, ClassifiedRows

UNORDERED_HINT = "unordered catalog"  # in JobConfig.input_hints
_TIME_RANGE_KEY = "time range"  # of task metadata
_ROW_OVERHEAD_BYTES = 200
_MAX_EDGE_ROWS = 1000


class TimeRange(NamedTuple):
    """Both times are included. The default is empty."""

    earliest: float = math.inf
    latest: float = -math.inf

    def overlaps(self, other: TimeRange) -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest

    def union(self, other: TimeRange) -> TimeRange:
        return TimeRange(min(self.earliest, other.earliest), max(self.latest, other.latest))


class TimedRows(NamedTuple):
    """A batch of one or more rows that have a time of day."""

    time_range: TimeRange
    row_count: int
    record_bytes: int
    load: Callable[[], tuple[list[int], list[str]]]  # returns their UTC microseconds and records


class SplitFilter:
    """Finds the identical rows of one split, in about `memory_limit` bytes."""

    def __init__(self, encoder: OriginEncoder, memory_limit: int) -> None:
        self.encoder, self._memory_limit = encoder, memory_limit
        self.schema = encoder.get_schema()
        self._row_set: RowSet[int] = RowSet(self.schema)
        self._deferred_batches: list[TimedRows] = []  # to add to `_row_set` if it is needed
        self._last_batch: TimedRows | None = None
        self._size = 0
        self._range = self._range_before_last = self._discarded_range = TimeRange()
        # The batches that have a row at the start of `_range`, and at its end
        self._edge_batches: tuple[list[TimedRows], list[TimedRows]] = [], []

    def mark_identical_rows(self, records: list[str], rows: ClassifiedRows) -> None:
        """Add `rows`, and replace the classification of each that is identical to an earlier."""
        times, indexes = rows.times.utc_micros, list(range(len(records)))
        if (date_only := self.encoder.find_date_only_indexes(rows.times)) or rows.undated_indexes:
            days = rows.times.days
            indexes = [i for i in indexes if days[i] >= MIN_DAY_NUMBER and i not in date_only]
            times, records = [times[i] for i in indexes], [records[i] for i in indexes]
        if not indexes:
            return
        time_range, record_bytes = TimeRange(min(times), max(times)), sum(map(len, records))
        batch = TimedRows(time_range, len(times), record_bytes, lambda: (times, records))
        for index in self.add_batch(batch):
            rows.classifications[indexes[index]] = IDENTICAL_ROW

    def add_batch(self, batch: TimedRows) -> list[int]:
        """Return the indexes of the rows in `batch` that are identical to an earlier row."""
        self._register_batch(batch)
        while self._deferred_batches:
            self._row_set.add_rows(*self._deferred_batches.pop().load())
        return self._row_set.add_rows(*batch.load())

    def defer_batch(self, batch: TimedRows) -> bool:
        """If `batch` is outside the time range of all earlier rows, add it without loading it."""
        if batch.time_range.overlaps(self._range):
            return False
        self._register_batch(batch)
        self._deferred_batches.append(batch)
        return True

    def _register_batch(self, batch: TimedRows) -> None:
        if self._last_batch and self._size > self._memory_limit:  # keep only the last batch
            self._row_set, self._deferred_batches = RowSet(self.schema), [self._last_batch]
            self._discarded_range, self._size = self._range_before_last, 0
        if batch.time_range.overlaps(self._discarded_range):
            raise _build_restart()
        self._size += batch.record_bytes + _ROW_OVERHEAD_BYTES * batch.row_count
        self._range_before_last, self._range = self._range, self._range.union(batch.time_range)
        self._last_batch = batch
        for edge, batches in enumerate(self._edge_batches):
            if self._range[edge] != self._range_before_last[edge]:
                batches.clear()
            if self._range[edge] == batch.time_range[edge]:
                batches.append(batch)

    def report_time_range(self, context: TaskContext, first_record_index: int) -> None:
        """Send the split's time range, and the rows at both ends, to `validate_time_ranges`."""
        if not self._last_batch:
            return
        edge_records: set[str] = set()
        for edge_time, batches in zip(self._range, self._edge_batches):
            for times, records in (batch.load() for batch in batches):
                edge_records.update(compress(records, (time == edge_time for time in times)))
        if len(edge_records) > _MAX_EDGE_ROWS:
            raise _build_restart()
        digests = sorted(set(filter(None, compute_digests(list(edge_records), self.schema))))
        context.put_metadata((_TIME_RANGE_KEY, first_record_index), (*self._range, digests))


def validate_time_ranges(context: TaskContext) -> None:
    """Raise RestartRequired if two splits may have identical rows."""
    latest_time = -math.inf
    edge_digests: set[bytes] = set()
    for earliest, latest, digests in sorted(context.get_metadata(_TIME_RANGE_KEY).values()):
        if earliest < latest_time or not edge_digests.isdisjoint(digests):
            raise _build_restart()
        latest_time = latest
        edge_digests.update(digests)


def _build_restart() -> RestartRequired:
    return RestartRequired(UNORDERED_HINT, "", "in time order, to find identical rows")
