"""Chooses between extracting keys a column at a time and the general rule. Both are exact."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import get_bytes

_SAMPLE_INTERVAL, _MAX_SAMPLE_SIZE = 16, 1 << 15  # in rows
_MIN_REPEATED_FRACTION = 0.9
# Extracting columns from a smaller array costs more than parsing it. A task's first few such
# arrays cost little in total, and let a small input run the same code as a large one.
_SMALL_ARRAY_BYTES, _EXEMPT_SMALL_ARRAY_COUNT = 48 << 10, 8
# `json` scans a string faster than RE2, and so is faster if strings exceed these sizes.
_JSON_BYTES_PER_LINE, _JSON_BYTES_PER_ITEM = 750, 40


class ExtractionPolicy:
    """Decides, for each array of a task's rows, whether column-at-a-time extraction is cheaper."""

    def __init__(self, is_json: bool) -> None:
        self._is_json = is_json
        self._small_array_count = 0
        self._sample_hashes: set[int] = set()

    def prefers_columns(self, rows: pa.BinaryArray, is_counted: bool) -> bool:
        """Return False if `rows` are few, are mostly long strings of JSON, or nearly all repeat.

        :param is_counted: the general rule would parse identical rows once
        """
        if rows.nbytes < _SMALL_ARRAY_BYTES:
            self._small_array_count += 1
            return self._small_array_count <= _EXEMPT_SMALL_ARRAY_COUNT
        if self._is_json and _has_long_strings(rows):
            return False
        if not is_counted or (previous_size := len(self._sample_hashes)) > _MAX_SAMPLE_SIZE:
            return True
        sample = rows.take(np.arange(0, len(rows), _SAMPLE_INTERVAL))
        self._sample_hashes.update(map(hash, sample.to_numpy(zero_copy_only=False)))
        new_count = len(self._sample_hashes) - previous_size
        return new_count > (1 - _MIN_REPEATED_FRACTION) * len(sample)


def _has_long_strings(lines: pa.BinaryArray) -> bool:
    data = get_bytes(lines)
    if (excess_bytes := len(data) - _JSON_BYTES_PER_LINE * len(lines)) <= 0:
        return False
    return bool(excess_bytes > _JSON_BYTES_PER_ITEM * np.count_nonzero(data == ord(",")))
