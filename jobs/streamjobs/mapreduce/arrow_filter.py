"""Drops repeated keys before the output buffer, whose sort costs several times a hash lookup."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import get_buffers
from streamjobs.io.hash_table import HashTable, pack_keys

_KEY_SIZES = np.array([16, 32, 64, 128, 256])  # in bytes, of which the last holds the length
_COVERED_PERCENTILE = 90  # of the lengths in a table's first batch
_SAMPLE_LENGTH = 1 << 16  # a table with fewer keys gives no estimate of the number of distinct keys
_MIN_BYPASSED_BATCHES = 32


class ArrowDuplicateFilter:
    """Like DuplicateFilter, for binary arrays. A key that is too long for the table is kept.

    It is bypassed, for longer each time, while there seem to be over twice as many distinct keys
    as fit `memory_limit`.

    >>> duplicate_filter = ArrowDuplicateFilter(1 << 20)
    >>> for keys in [b"a", b"a"], [b"a", b"b"]:
    ...     print(duplicate_filter.drop_duplicates(pa.array(keys)).to_pylist())
    [b'a']
    [b'b']
    """

    def __init__(self, memory_limit: int) -> None:
        self._memory_limit = memory_limit
        self._table: HashTable | None = None
        self._key_size = self._capacity = self._bypass_count = self._remaining_bypass_count = 0

    def drop_duplicates(self, keys: pa.BinaryArray) -> pa.BinaryArray:
        """Return every one of `keys` that is new, and perhaps duplicates, in their order."""
        if self._remaining_bypass_count or not len(keys):
            self._remaining_bypass_count = max(0, self._remaining_bypass_count - 1)
            return keys
        offsets, data = get_buffers(keys)
        lengths = np.diff(offsets)
        if self._table is None or len(self._table) + len(keys) > self._capacity:
            self._table = self._create_table(lengths)
        table, previous_count = self._table, len(self._table)
        is_kept = lengths >= self._key_size
        if not len(rows := np.flatnonzero(~is_kept)):
            self._start_bypass()
            return keys
        starts, lengths = offsets.take(rows), lengths.take(rows)
        padded_data = np.append(data, np.zeros(self._key_size, np.uint8))
        packed_keys = pack_keys(padded_data, starts, lengths, self._key_size)
        packed_keys.view(np.uint8)[:, -1] = lengths
        indexes = table.encode_keys(packed_keys)
        is_new = indexes >= previous_count
        new_rows = np.empty(len(table) - previous_count, np.intp)  # one for each new key
        new_rows[indexes[is_new] - previous_count] = rows[is_new]
        is_kept[new_rows] = True

        # If keys are drawn uniformly, this is the fraction of the distinct keys in the table.
        hit_rate = 1 - np.count_nonzero(is_kept) / len(keys)
        if previous_count >= _SAMPLE_LENGTH and previous_count > 2 * self._capacity * hit_rate:
            self._start_bypass()
        return keys.filter(is_kept)

    def _create_table(self, lengths: Any) -> HashTable:
        covered_length = np.sort(lengths)[len(lengths) * _COVERED_PERCENTILE // 100]
        size_index = _KEY_SIZES.searchsorted(covered_length, "right")
        self._key_size = int(_KEY_SIZES.take(size_index, mode="clip"))
        self._capacity = HashTable.compute_capacity(self._key_size // 8, self._memory_limit)
        return HashTable(self._key_size // 8, self._capacity)

    def _start_bypass(self) -> None:
        self._table = None
        self._bypass_count = max(_MIN_BYPASSED_BATCHES, 2 * self._bypass_count)
        self._remaining_bypass_count = self._bypass_count
