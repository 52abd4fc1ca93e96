"""Builds and aggregates Arrow batches of keys and counts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import wrap_numbers

KEY, COUNT = "key", "count"


def build_count_batch(keys: pa.BinaryArray, counts: Any) -> pa.RecordBatch:
    """Return a batch of `keys` and a copy of the NumPy array `counts`."""
    return pa.RecordBatch.from_arrays([keys, wrap_numbers(counts.astype(np.int64))], [KEY, COUNT])


def build_key_batch(keys: pa.BinaryArray, is_counted: bool = True) -> pa.RecordBatch:
    """Return a batch of `keys`, each with a count of 1 if `is_counted`."""
    if is_counted:
        return build_count_batch(keys, np.ones(len(keys), np.int64))
    return pa.RecordBatch.from_arrays([keys], [KEY])


def sum_counts(batches: list[pa.RecordBatch]) -> pa.Table:
    """Return each distinct key of `batches`, with its total if they have counts."""
    names = batches[0].schema.names
    groups = pa.Table.from_batches(batches).group_by(KEY, use_threads=False)
    return groups.aggregate([(COUNT, "sum")] if COUNT in names else []).rename_columns(names)
