"""Orders the values of a binary array by integers made of their bytes.

NumPy sorts integers about fifty times as fast as Arrow sorts strings.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import get_data, get_offsets

MIN_RADIX_SORT_LENGTH = 1024  # for fewer values, NumPy's cost per call outweighs its speed
_MAX_PASSES, _MAX_WORDS_PER_PASS = 4, 8
_WORD_BYTES = 8
_PREFIX_MASKS = np.array([(1 << 8 * length) - 1 for length in range(_WORD_BYTES + 1)], "<u8")


def sort_values(values: pa.BinaryArray) -> tuple[Any, Any]:
    """Return the indexes of `values` in byte order, and whether each differs from the previous.

    This is a radix sort from the first byte. Each pass sorts the groups of values that are tied so
    far by their next bytes, and Arrow sorts what is left after the last.

    >>> [part.tolist() for part in sort_values(pa.array([b"b", b"a", b"b"]))]
    [[1, 0, 2], [True, True, False]]
    """
    order = np.arange(len(values))
    is_first = np.zeros(len(values), bool)
    is_first[:1] = True
    positions: Any = slice(None)  # in `order`, of `values`, which are those that are still tied
    depth = 0
    for _ in range(_MAX_PASSES):
        if not MIN_RADIX_SORT_LENGTH <= len(values) < 1 << 24:
            break
        indexes, starts_group, depth = _sort_by_next_bytes(values, is_first[positions], depth)
        order[positions], is_first[positions] = order[positions][indexes], starts_group
        tied = np.flatnonzero(~(starts_group & np.append(starts_group[1:], True)))
        values, starts_group = values.take(indexes[tied]), starts_group[tied]
        # A group of equal values is finished.
        group_indexes = starts_group.cumsum()
        is_unfinished = np.zeros(len(values) + 1, bool)
        is_unfinished[group_indexes[_find_changes(values) & ~starts_group]] = True
        is_kept = is_unfinished[group_indexes]
        values = values.filter(is_kept)
        positions = tied[is_kept] if isinstance(positions, slice) else positions[tied[is_kept]]
    indexes = pc.sort_indices(values).to_numpy()
    order[positions] = order[positions][indexes]
    is_first[positions] = _find_changes(values.take(indexes))
    return order, is_first


def _find_changes(values: pa.BinaryArray) -> Any:
    """Return whether each of `values` differs from the previous one. The first does."""
    changes = np.ones(len(values), bool)
    changes[1:] = pc.not_equal(values[1:], values[:-1]).to_numpy(zero_copy_only=False)
    return changes


def _sort_by_next_bytes(
    values: pa.BinaryArray, starts_group: Any, depth: int
) -> tuple[Any, Any, int]:
    """Sort each group of `values` by the bytes from `depth` that fit in an integer.

    The integer has a value's group, the bits of those bytes that vary, and its index. Return the
    sorted indexes, whether each starts a new group, and the depth of the first unused byte.
    """
    index_bits = (len(values) - 1).bit_length()
    codes = starts_group.cumsum(dtype=np.uint64)
    codes -= np.uint64(1)
    free_bits = 64 - index_bits - int(codes[-1]).bit_length()
    offsets, data = get_offsets(values), get_data(values)
    starts, lengths = offsets[:-1].astype(np.intp), np.diff(offsets)
    max_depth = min(int(lengths.max()), depth + _MAX_WORDS_PER_PASS * _WORD_BYTES)
    while depth < max_depth:
        words = _read_words(data, starts, lengths, depth)
        varying_bits = int(np.bitwise_or.reduce(words) ^ np.bitwise_and.reduce(words))
        for byte_index, column in enumerate(words.view(np.uint8).reshape(-1, _WORD_BYTES).T):
            width = (varying_bits >> 8 * byte_index & 0xFF).bit_length()
            if width > free_bits:
                max_depth = depth
                break
            if width:
                codes <<= np.uint64(width)
                codes |= column & np.uint8((1 << width) - 1)
            free_bits -= width
            depth += 1
    codes <<= np.uint64(index_bits)
    codes |= np.arange(len(values), dtype=np.uint64)
    codes.sort()
    indexes = (codes & np.uint64((1 << index_bits) - 1)).view(np.int64)
    codes >>= np.uint64(index_bits)
    return indexes, np.append(True, codes[1:] != codes[:-1]), depth


def _read_words(data: Any, starts: Any, lengths: Any, depth: int) -> Any:
    """Return eight bytes from `depth` of each value, padded with zeros, as little-endian words."""
    if len(data) < _WORD_BYTES:
        data = np.append(data, np.zeros(_WORD_BYTES, np.uint8))
    last_start = len(data) - _WORD_BYTES
    windows = np.ndarray(last_start + 1, "<u8", data, strides=(1,))
    starts = starts + depth
    overruns = np.flatnonzero(starts > last_start)
    shifts = 8 * np.minimum(starts[overruns] - last_start, _WORD_BYTES - 1)
    starts[overruns] = last_start
    words = windows[starts]
    words[overruns] >>= shifts.astype(np.uint64)
    if lengths.min() < depth + _WORD_BYTES:
        words &= _PREFIX_MASKS.take(lengths - depth, mode="clip")
    return words


def find_least_values(values: pa.BinaryArray, rows: Any, groups: Any, group_count: int) -> Any:
    """Return the index in `values` of the least value of each group.

    :param rows: the indexes of the candidates, of which each group has at least one
    :param groups: the group of each of `rows`, from 0 to `group_count`

    >>> find_least_values(pa.array([b"b", b"c", b"a"]), np.arange(3), np.array([0, 1, 0]), 2)
    array([2, 1])
    """
    offsets, data = get_offsets(values), get_data(values)
    least_rows = np.empty(group_count, np.intp)
    depth = 0
    while True:
        least_rows[groups] = rows
        is_tied = np.bincount(groups, minlength=group_count)[groups] > 1
        rows, groups = rows[is_tied], groups[is_tied]
        if not len(rows):
            return least_rows
        starts = offsets[rows].astype(np.intp)
        lengths = offsets[rows + 1] - starts
        # Skip the words that all candidates share. Past their ends, the shortest is the least.
        while depth < lengths.max():
            codes = _read_words(data, starts, lengths, depth).byteswap()
            depth += _WORD_BYTES
            if codes.min() != codes.max():
                break
        else:
            codes = (lengths << 32 | rows).view(np.uint64)
        least_codes = np.full(group_count, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(least_codes, groups, codes)
        is_least = codes == least_codes[groups]
        rows, groups = rows[is_least], groups[is_least]
