"""Concatenates the values of several arrays, row by row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_bytes, get_data, get_fixed_width, get_offsets


def concat_columns(columns: Sequence[Any]) -> pa.BinaryArray:
    r"""Return the concatenation of each row of `columns`, which are equally long and not empty.

    A column is a binary array with no nulls, or a NumPy array whose items are used as stored.
    This takes half the time of ``binary_join_element_wise``, and much less for fixed widths.

    >>> concat_columns([np.array([1, 2], ">u2"), pa.array([b"a", b""])]).to_pylist()
    [b'\x00\x01a', b'\x00\x02']
    """
    arrays: list[pa.BinaryArray] = []
    for is_array, group in groupby(map(_to_fixed_width, columns), _is_arrow_array):
        adjacent = list(group)
        arrays += adjacent if is_array else [_concat_fixed_width(adjacent)]
    if len(arrays) == 1:
        return arrays[0]
    row_count = len(arrays[0])
    indexes = np.arange(len(arrays) * row_count, dtype=np.int32).reshape(-1, row_count).T.ravel()
    values = pc.take(pa.concat_arrays(arrays), indexes, boundscheck=False)
    return build_array(get_offsets(values)[:: len(arrays)], get_data(values))


def _is_arrow_array(column: Any) -> bool:
    return isinstance(column, pa.Array)


def _to_fixed_width(column: Any) -> Any:
    """Return `column` as a NumPy array if all its values have one length, and else unchanged."""
    width = _is_arrow_array(column) and get_fixed_width(column)
    return get_bytes(column).view(f"V{width}") if width else column


def _concat_fixed_width(columns: list[Any]) -> pa.BinaryArray:
    row_count, width = len(columns[0]), sum(column.itemsize for column in columns)
    data, start = np.empty(row_count * width, np.uint8), 0
    for column in columns:
        np.ndarray(row_count, column.dtype, data, start, (width,))[:] = column
        start += column.itemsize
    return build_array(np.arange(row_count + 1, dtype=np.int32) * width, data)
