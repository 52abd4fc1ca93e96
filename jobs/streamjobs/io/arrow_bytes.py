"""Converts between Arrow's binary arrays and blocks, strings and NumPy arrays."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.blocks import to_bytes

BUFFER_BYTES = 1 << 20  # of a block for Arrow: the cost per call is small, and it fits the cache


def build_array(offsets: Any, data: Any) -> pa.BinaryArray:
    """Return the array whose value i is ``data[offsets[i] : offsets[i + 1]]``, with no copy."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def wrap_numbers(numbers: Any) -> pa.Array:
    """Return the NumPy array `numbers` as an Arrow array, with no copy if it is contiguous."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def get_offsets(array: pa.BinaryArray) -> Any:
    """Return the index in `get_data` of each value's start, and of the last value's end."""
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def get_data(array: pa.BinaryArray) -> Any:
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def get_bytes(array: pa.BinaryArray) -> Any:
    """Return the concatenated values of `array`, with no copy."""
    offsets = get_offsets(array)
    return get_data(array)[offsets[0] : offsets[-1]]


def get_buffers(array: pa.BinaryArray) -> tuple[Any, Any]:
    """Return the offsets of `array` from 0, as ``np.intp``, and the bytes that they index."""
    offsets = get_offsets(array).astype(np.intp)
    return offsets - offsets[0], get_bytes(array)


def get_fixed_width(array: pa.BinaryArray) -> int | None:
    """Return the length that every value of `array` has, or None."""
    offsets = get_offsets(array)
    width, remainder = divmod(int(offsets[-1] - offsets[0]), len(array) or 1)
    return width if not remainder and (np.diff(offsets) == width).all() else None


def split_lines(block: bytes) -> pa.BinaryArray:
    r"""Return the lines of `block`, each of which ends in LF, without their LFs.

    >>> split_lines(b"a\n\nb\n").to_pylist()
    [b'a', b'', b'b']
    """
    line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    offsets = np.zeros(len(line_ends) + 1, np.int32)
    offsets[1:] = line_ends - np.arange(len(line_ends))
    return build_array(offsets, block.replace(b"\n", b""))


def join_lines(lines: pa.BinaryArray) -> bytes:
    """Return the block of `lines`, which has no nulls."""
    if not len(lines):
        return b""
    offsets = wrap_numbers(np.int32([0, len(lines)]))
    [text] = pc.binary_join(pa.ListArray.from_arrays(offsets, lines), b"\n")
    return b"".join([text.as_buffer(), b"\n"])


def from_strings(texts: list[str]) -> pa.BinaryArray:
    try:
        return pa.array(texts, pa.binary())
    except UnicodeEncodeError:  # a surrogate, which stands for a byte that is not UTF-8
        return pa.array(list(map(to_bytes, texts)), pa.binary())


def to_strings(texts: pa.BinaryArray) -> list[str]:
    """Return `texts` as strings, with "" for a null."""
    values = texts.fill_null(b"").to_numpy(zero_copy_only=False)
    return list(map(bytes.decode, values, repeat("utf-8"), repeat("surrogateescape")))
