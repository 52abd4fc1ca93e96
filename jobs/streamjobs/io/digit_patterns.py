"""Groups the values of a binary array by digit pattern, which has every digit written as 0.

The values of a group have their digits at the same indexes, so NumPy can read them as numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_buffers
from streamjobs.io.blocks import from_bytes, to_bytes

MAX_DIGITS = 19  # of a number that fits uint64
MIN_GROUP_ROWS = 64  # for fewer values, NumPy's cost per call exceeds Python's cost per value
_MAX_PATTERN_BYTES = 100
_ZERO = ord("0")


class PatternGroup(NamedTuple):
    """The values at the ascending `indexes` of an array. `matrix` has a row of bytes for each."""

    pattern: str
    indexes: Any
    matrix: Any

    def slice_characters(self, characters: slice) -> PatternGroup:
        """Return the group of ``value[characters]`` for each value."""
        start, stop, _ = characters.indices(len(self.pattern))
        start_byte, stop_byte = (len(to_bytes(self.pattern[:index])) for index in (start, stop))
        return PatternGroup(
            self.pattern[characters], self.indexes, self.matrix[:, start_byte:stop_byte]
        )

    def strip_whitespace(self) -> PatternGroup:
        start = len(self.pattern) - len(self.pattern.lstrip())
        return self.slice_characters(slice(start, start + len(self.pattern.strip())))

    def filter_rows(self, mask: Any) -> PatternGroup:
        return PatternGroup(self.pattern, self.indexes[mask], self.matrix[mask])

    def parse_digits(self) -> Any:
        """Return each value's digits, of which there are MAX_DIGITS at most, as one number."""
        columns = [index for index, byte in enumerate(to_bytes(self.pattern)) if byte == _ZERO]
        dtype = np.uint32 if len(columns) <= 9 else np.uint64
        numbers: Any = np.zeros(len(self.matrix), dtype)
        for index in columns:
            numbers *= 10
            numbers += self.matrix[:, index]
        # Both terms may overflow, but their difference does not.
        numbers -= _ZERO * (10 ** len(columns) // 9) % (1 << 8 * numbers.itemsize)
        return numbers


def format_digits(pattern: str, number: int) -> str:
    """Return the value with `pattern` for which `parse_digits` gives `number`.

    >>> format_digits("00:00", 905)
    '09:05'
    """
    digit_count = pattern.count("0")
    digits = f"{number:0{digit_count}}"[:digit_count]
    return pattern.replace("%", "%%").replace("0", "%s") % tuple(digits)


def group_by_pattern(texts: pa.BinaryArray) -> Iterator[PatternGroup]:
    """Yield the groups of `texts`, which has no nulls, that have short values and enough rows."""
    if len(texts) < MIN_GROUP_ROWS:
        return
    offsets, data = get_buffers(texts)
    digits = data - _ZERO
    digits *= digits < 10
    patterns = build_array(offsets, np.subtract(data, digits, out=digits))
    if pc.all(pc.equal(patterns, patterns[0])).as_py():
        if 0 < offsets[1] <= _MAX_PATTERN_BYTES:
            matrix = data.reshape(len(texts), -1)
            yield PatternGroup(from_bytes(patterns[0].as_py()), np.arange(len(texts)), matrix)
        return
    encoded = patterns.dictionary_encode()
    codes = encoded.indices.to_numpy()
    for code in np.flatnonzero(np.bincount(codes) >= MIN_GROUP_ROWS).tolist():
        pattern = encoded.dictionary[code].as_py()
        if 0 < len(pattern) <= _MAX_PATTERN_BYTES:
            indexes = np.flatnonzero(codes == code)
            windows = np.ndarray(len(data) - len(pattern) + 1, f"V{len(pattern)}", data, strides=1)
            matrix = windows[offsets[indexes]].view(np.uint8).reshape(len(indexes), -1)
            yield PatternGroup(from_bytes(pattern), indexes, matrix)


def find_first_indexes(codes: Any) -> Any:
    """Return the index of the first occurrence of each of `codes`, which are small integers."""
    if not len(codes) or codes.min() == codes.max():
        return np.arange(min(len(codes), 1))
    first_indexes = np.full(int(codes.max()) + 1, len(codes))
    np.minimum.at(first_indexes, codes, np.arange(len(codes)))
    return first_indexes[first_indexes < len(codes)]
