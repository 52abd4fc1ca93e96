"""Counts identical rows in Arrow, so that Python parses each distinct row once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_scan import Indexes, Mask, filter_values, iter_slices

PYTHON_BATCH_BYTES = 256 << 10  # of the rows to convert to strings at once
_ROW_OVERHEAD_BYTES = 64  # a count, two locations and a slot in a hash table
# A row's location is the number of its array and, in this many low bits, its index in that array.
_INDEX_BITS = 32


class CountedRows(NamedTuple):
    """Distinct rows, in order of first occurrence, with the record indexes of their occurrences."""

    rows: list[str]
    counts: list[int]
    first_indexes: list[int]
    last_indexes: list[int]


class RowCounter:
    """Holds about `memory_limit` bytes of rows. They are added in input order."""

    def __init__(self, memory_limit: int) -> None:
        self._memory_limit = memory_limit
        self._arrays: list[pa.BinaryArray] = []
        self._statistics: list[Indexes] = []  # for each array: counts, first and last locations
        self._record_indexes: list[int] = []  # of the start of each array that was added
        self._buffered_bytes = 0
        self._is_distinct = True

    def add_rows(self, rows: pa.BinaryArray, mask: Mask, record_index: int) -> bool:
        """Add the `rows` that `mask` selects. Return whether `drain_rows` must now be called.

        :param record_index: that of ``rows[0]``
        """
        locations = np.flatnonzero(mask) + (len(self._record_indexes) << _INDEX_BITS)
        self._record_indexes.append(record_index)
        self._append(filter_values(rows, mask), [np.ones_like(locations), locations, locations])
        self._is_distinct = False
        if self._buffered_bytes <= self._memory_limit:
            return False
        self._merge_duplicates()
        return self._buffered_bytes > self._memory_limit * 3 // 4

    def drain_rows(self) -> Iterator[CountedRows]:
        """Yield the rows that were added, and remove them."""
        if not self._arrays:
            return
        self._merge_duplicates()
        rows, (counts, firsts, lasts) = self._arrays.pop(), self._statistics.pop()
        for part in iter_slices(rows, PYTHON_BATCH_BYTES):
            first_indexes = self._resolve_locations(firsts[part])
            is_single = counts[part].max() == 1
            last_indexes = first_indexes if is_single else self._resolve_locations(lasts[part])
            yield CountedRows(
                to_strings(rows[part]), counts[part].tolist(), first_indexes, last_indexes
            )
        self._record_indexes, self._buffered_bytes = [], 0

    def _append(self, rows: pa.BinaryArray, statistics: list[Indexes]) -> None:
        self._arrays.append(rows)
        self._statistics.append(np.stack(statistics))
        self._buffered_bytes += rows.nbytes + _ROW_OVERHEAD_BYTES * len(rows)

    def _merge_duplicates(self) -> None:
        if self._is_distinct:
            return
        counts, firsts, lasts = np.concatenate(self._statistics, axis=1)
        chunks = pa.chunked_array(self._arrays).dictionary_encode().chunks
        self._arrays, self._statistics, self._buffered_bytes = [], [], 0
        rows = chunks[-1].dictionary
        groups = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
        # The dictionary is in order of first occurrence, so each new row has the next group.
        is_first = np.diff(np.maximum.accumulate(groups), prepend=-1) > 0
        total_counts, last_locations = np.zeros((2, len(rows)), np.int64)
        np.add.at(total_counts, groups, counts)
        np.maximum.at(last_locations, groups, lasts)
        self._append(rows, [total_counts, firsts[is_first], last_locations])
        self._is_distinct = True

    def _resolve_locations(self, locations: Indexes) -> list[int]:
        array_numbers, indexes = np.divmod(locations, 1 << _INDEX_BITS)
        starts = map(self._record_indexes.__getitem__, array_numbers.tolist())
        return list(map(int.__add__, starts, indexes.tolist()))
