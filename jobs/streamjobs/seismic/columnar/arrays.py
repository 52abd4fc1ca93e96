"""Applies Python functions to the distinct values of Arrow and NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import (
    build_array,
    from_strings,
    get_bytes,
    get_fixed_width,
    to_strings,
    wrap_numbers,
)

_MAX_CACHED_FIELDS, _MAX_CACHED_BYTES = 100_000, 4 << 20
_MAX_ROW_KEY = 1 << 62
_FOUR_DIGITS = np.frombuffer(b"%04d" * 10_000 % tuple(range(10_000)), np.uint32)


def wrap_mask(mask: Any) -> pa.BooleanArray:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])


def view_numbers(array: pa.Array, dtype: Any) -> Any:
    """Return a read-only NumPy view of `array`. The value of a null is undefined."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[
        array.offset :
    ]


def take_values(array: pa.Array, indexes: Any) -> pa.Array:
    return array.take(wrap_numbers(indexes))


def make_scalar(value: bytes) -> pa.Scalar:
    # Unlike pa.scalar, this does not import pandas where that is installed.
    return build_array([0, len(value)], value)[0]


def clear_fields(fields: pa.BinaryArray, mask: Any) -> pa.BinaryArray:
    """Return `fields`, with an empty one wherever the NumPy array `mask` is true."""
    return pc.if_else(wrap_mask(mask), make_scalar(b""), fields) if mask.any() else fields


def join_fields(columns: Sequence[pa.BinaryArray | bytes], delimiter: bytes = b"") -> Any:
    """Join the fields of each row of `columns`, in which a bytes object is a constant column."""
    arguments = [make_scalar(item) if isinstance(item, bytes) else item for item in columns]
    return pc.binary_join_element_wise(*arguments, make_scalar(delimiter))


def format_integers(numbers: Any, width: int) -> pa.BinaryArray:
    """Return the non-negative `numbers`, padded with zeros to `width` digits.

    >>> format_integers(np.array([7, 120]), 3).to_pylist()
    [b'007', b'120']
    """
    groups = np.empty((len(numbers), -(-width // 4)), np.uint32)
    for index in reversed(range(groups.shape[1])):
        quotients = numbers // 10_000
        groups[:, index] = _FOUR_DIGITS.take(numbers - 10_000 * quotients)
        numbers = quotients
    digits = np.ascontiguousarray(groups.view(np.uint8)[:, -width:])
    return build_array(np.arange(len(numbers) + 1) * width, digits.ravel())


def encode_dictionary(array: pa.Array) -> tuple[pa.Array, Any]:
    """Return the distinct values of `array` in order of first occurrence, and each one's index."""
    if _is_constant(array):
        return array[:1], np.zeros(len(array), np.int32)
    encoded = pc.dictionary_encode(array)
    return encoded.dictionary, view_numbers(encoded.indices, np.int32)


def _is_constant(array: pa.Array) -> bool:
    """Return whether `array` is binary and has one distinct value. This needs no hashing."""
    if array.type != pa.binary() or not len(array):
        return False
    width, data = get_fixed_width(array), get_bytes(array)
    return width is not None and bool((data[width:] == data[: -width or None]).all())


def find_distinct_integers(numbers: Any) -> tuple[list[int], Any]:
    """Like `encode_dictionary`, for a NumPy array."""
    distinct, indexes = encode_dictionary(wrap_numbers(numbers))
    return view_numbers(distinct, numbers.dtype).tolist(), indexes


def transform_fields(
    fields: pa.BinaryArray, transform: Callable[[list[str]], list[str]]
) -> pa.BinaryArray:
    """Return `transform` of `fields`, having passed it only the distinct ones."""
    distinct, indexes = encode_dictionary(fields)
    return take_values(from_strings(transform(to_strings(distinct))), indexes)


def format_distinct(numbers: Any, format_number: Callable[[int], str]) -> pa.BinaryArray:
    distinct, indexes = find_distinct_integers(numbers)
    return take_values(from_strings(list(map(format_number, distinct))), indexes)


def group_rows(columns: Sequence[Any]) -> tuple[Any, Any]:
    """Group the rows that are equal in all the integer `columns`.

    Returns the index of one row of each group, and the index of each row's group.

    >>> [part.tolist() for part in group_rows([np.array([5, 5, 5]), np.array([1, -1, 1])])]
    [[2, 1], [0, 1, 0]]
    """
    keys, key_count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        low = int(column.min())
        value_count = int(column.max()) - low + 1
        if key_count * value_count > _MAX_ROW_KEY:
            keys, key_count = find_distinct_integers(keys)[1].astype(np.int64), len(keys)
        keys, key_count = keys * value_count + (column - low), key_count * value_count
    distinct, group_indexes = encode_dictionary(wrap_numbers(keys))
    row_indexes = np.empty(len(distinct), np.int64)
    row_indexes[group_indexes] = np.arange(len(keys))
    return row_indexes, group_indexes


class ColumnCache:
    """Like BoundedCache, for arrays of fields: a hit runs no Python code.

    :param compute: returns an array with a result for each of a list of fields
    """

    def __init__(self, compute: Callable[[list[str]], pa.Array]) -> None:
        self._compute = compute
        self._fields: Any = None
        self._results: Any = None

    def get_many(self, fields: pa.BinaryArray) -> pa.Array:
        cached, results = self._fields, self._results
        if cached is None or len(cached) > _MAX_CACHED_FIELDS or cached.nbytes > _MAX_CACHED_BYTES:
            cached, results = fields[:0], self._compute([])
        indexes = pc.index_in(fields, value_set=cached)
        if indexes.null_count:
            is_missing = indexes.is_null()
            missing = pc.dictionary_encode(fields.filter(is_missing))
            new_indexes = wrap_numbers(view_numbers(missing.indices, np.int32) + len(cached))
            indexes = pc.replace_with_mask(indexes, is_missing, new_indexes)
            cached = pa.concat_arrays([cached, missing.dictionary])
            results = pa.concat_arrays([results, self._compute(to_strings(missing.dictionary))])
        self._fields, self._results = cached, results
        return results.take(indexes)


class IntegerCache:
    """A ColumnCache of `function`, whose results are a NumPy array, with -1 for None."""

    def __init__(self, function: Callable[[str], int | None]) -> None:
        def compute(fields: list[str]) -> pa.Array:
            results = [-1 if result is None else result for result in map(function, fields)]
            return wrap_numbers(np.array(results, np.int64))

        self._cache = ColumnCache(compute)

    def get_many(self, fields: pa.BinaryArray) -> Any:
        if _is_constant(fields):
            return view_numbers(self._cache.get_many(fields[:1]), np.int64).repeat(len(fields))
        return view_numbers(self._cache.get_many(fields), np.int64)
