"""Searches and slices all the values of a binary array at once. No array here has nulls."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamjobs.io.arrow_bytes import BUFFER_BYTES, build_array, get_buffers, get_offsets

Indexes = NDArray[Any]
Mask = NDArray[np.bool_]

# A scan needs tens of bytes for each match, so a larger array is left to the general rule.
MAX_SCAN_BYTES = 4 << 20
ASCII_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x80))))
_LAST_WHITESPACE = 0x3000
_VALUE_OVERHEAD_BYTES = 32


def to_mask(booleans: pa.BooleanArray) -> Mask:
    return np.asarray(booleans.to_numpy(zero_copy_only=False))


def filter_values(values: pa.Array, mask: Mask) -> pa.Array:
    return values if mask.all() else values.filter(mask)


def slice_by_size(sizes: Indexes, max_size: int = BUFFER_BYTES) -> Iterator[slice]:
    """Yield consecutive slices of `sizes`. Each sums to at most `max_size`, or has one item."""
    totals, start = np.append(0, sizes.cumsum()), 0
    while start < len(sizes):
        stop = max(start + 1, int(totals.searchsorted(totals[start] + max_size, "right")) - 1)
        yield slice(start, stop)
        start = stop


def iter_slices(values: pa.BinaryArray, size: int) -> Iterator[slice]:
    """Divide `values` into slices of about `size` bytes, with an overhead for each value."""
    return slice_by_size(np.diff(get_offsets(values)) + _VALUE_OVERHEAD_BYTES, size)


def slice_data(data: NDArray[np.uint8], starts: Indexes, stops: Indexes) -> pa.BinaryArray:
    """Return ``data[start:stop]`` for each pair. The slices are ascending and do not overlap."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, stops
    indexes = np.arange(1, len(offsets), 2, dtype=np.int32)
    return pc.take(build_array(offsets, data), indexes, boundscheck=False)


def locate_values(offsets: Indexes, positions: Indexes) -> Indexes:
    """Return the index of the value that contains each of the byte `positions`."""
    return np.searchsorted(offsets, positions, "right") - 1


def count_preceding(positions: Indexes, offsets: Indexes) -> Indexes:
    """Return how many of `positions` precede each of `offsets`."""
    row_count = len(offsets) - 1
    if row_count and (step := len(positions) // row_count) and len(positions) == step * row_count:
        firsts, lasts = positions[::step], positions[step - 1 :: step]
        if (firsts >= offsets[:-1]).all() and (lasts < offsets[1:]).all():
            return np.arange(0, len(positions) + 1, step)  # the usual case needs no search
    return np.searchsorted(positions, offsets)


def find_bytes(values: pa.BinaryArray, predicate: Callable[[NDArray[np.uint8]], Mask]) -> Mask:
    """Return whether each of `values` has a byte that satisfies `predicate`."""
    offsets, data = get_buffers(values)
    if not (is_match := predicate(data)).any():
        return np.zeros(len(values), bool)
    has_match: Mask = np.logical_or.reduceat(np.append(is_match, False), offsets[:-1])
    has_match &= offsets[:-1] < offsets[1:]
    return has_match


def get_edge_bytes(values: pa.BinaryArray, is_last: bool = False) -> NDArray[np.uint8]:
    """Return the first or the last byte of each of `values`, and a space for an empty value."""
    offsets, data = get_buffers(values)
    if not len(data):
        return np.full(len(values), ord(" "), np.uint8)
    edge_bytes: NDArray[np.uint8] = data.take(
        offsets[1:] - 1 if is_last else offsets[:-1], mode="clip"
    )
    edge_bytes[offsets[:-1] == offsets[1:]] = ord(" ")
    return edge_bytes


def match_candidates(values: pa.BinaryArray, is_candidate: Mask, pattern: str) -> Mask:
    """Return whether each of `values` is a candidate and has a match of the RE2 `pattern`."""
    is_match = is_candidate.copy()
    if is_candidate.any():
        candidates = filter_values(values, is_candidate)
        is_match[is_candidate] = to_mask(pc.match_substring_regex(candidates, pattern))
    return is_match


def escape_pattern(text: bytes) -> str:
    """Return the RE2 pattern that matches `text` in a binary array."""
    return "".join(f"\\x{byte:02x}" for byte in text)


@cache
def get_whitespace_pattern() -> str:
    """Return the RE2 pattern for a character that ``str.strip`` removes."""
    characters = re.findall(r"\s", "".join(map(chr, range(_LAST_WHITESPACE + 1))))
    return f"(?:{'|'.join(escape_pattern(character.encode()) for character in characters)})"


def find_blank_values(values: pa.BinaryArray) -> Mask:
    r"""Return whether each of `values` is empty or only whitespace.

    >>> find_blank_values(pa.array([b"", b" a", "\u3000 ".encode(), b"\xc2"])).tolist()
    [True, False, True, False]
    """
    is_candidate = get_edge_bytes(values).view(np.int8) <= ord(" ")  # non-ASCII is negative
    return match_candidates(values, is_candidate, f"^{get_whitespace_pattern()}*$")
