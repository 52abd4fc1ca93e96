"""Replaces the long strings in JSON Lines with placeholders, so that no pattern has to scan them.

NumPy validates a long string several times as fast as RE2 or `json` does.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_buffers, get_bytes
from streamjobs.io.arrow_scan import (
    Indexes,
    Mask,
    filter_values,
    find_bytes,
    get_edge_bytes,
    locate_values,
    slice_data,
)
from streamjobs.io.json_syntax import BACKSLASH, QUOTE, SPACE, find_quotes

_MIN_STRING_BYTES = 128
_MIN_LINE_BYTES = 512  # on average; the patterns are as fast on shorter lines
_SAMPLE_BYTES = 32 << 10
# A placeholder is a string of _MARKER, which UTF-8 lacks, and an index in non-ASCII bytes.
_MARKER, _INDEX_SHIFTS = 0xFF, np.array([14, 7, 0])
_PLACEHOLDER_BYTES = 1 + len(_INDEX_SHIFTS)


def _build_byte_table(members: bytes) -> Mask:
    return np.isin(np.arange(256), list(members))


_IS_ESCAPE_LETTER = _build_byte_table(b'"\\/bfnrtu')
_IS_HEX_DIGIT = _build_byte_table(b"0123456789abcdefABCDEF")
_FOLLOWS_VALUE = _build_byte_table(b",]}")


def has_long_strings(lines: pa.BinaryArray) -> bool:
    """Return whether `AbridgedLines` is likely to remove most of the bytes of `lines`."""
    data = get_bytes(lines)
    if len(data) <= _MIN_LINE_BYTES * len(lines):
        return False
    sample = np.append(data[:_SAMPLE_BYTES], np.uint8(SPACE))  # may complete an escape sequence
    lengths = np.diff(find_quotes(sample), append=len(sample))[::2]
    return bool(2 * lengths[lengths > _MIN_STRING_BYTES].sum() > len(sample))


class AbridgedLines:
    """Those of `lines` that `is_selected`, with a placeholder for each long string.

    Such a line is valid JSON only if its original is, and has the same members.
    """

    def __init__(self, lines: pa.BinaryArray) -> None:
        # No escape sequence then continues in the next line.
        self.is_selected: Mask = get_edge_bytes(lines, is_last=True) == ord("}")
        data = get_bytes(lines)
        if data.min(initial=SPACE) < SPACE or data.max(initial=0) == _MARKER:
            self.is_selected &= ~find_bytes(lines, lambda data: (data < SPACE) | (data == _MARKER))
        while True:
            self._offsets, self._data = get_buffers(filter_values(lines, self.is_selected))
            if (is_valid := self._find_long_strings()).all():
                break
            self.is_selected[np.flatnonzero(self.is_selected)] = is_valid
        self.lines = self._replace_long_strings()

    def restore_strings(self, texts: pa.BinaryArray) -> pa.BinaryArray:
        """Return `texts`, at most one JSON value from each line, with no placeholders."""
        is_placeholder = find_bytes(texts, lambda data: data == _MARKER)
        if not is_placeholder.any():
            return texts
        placeholders = get_bytes(texts.filter(is_placeholder))
        digits = placeholders.reshape(-1, _PLACEHOLDER_BYTES + 2)[:, 2:-1] & 0x7F
        indexes = (digits << _INDEX_SHIFTS).sum(axis=1)
        strings = slice_data(self._data, self._starts[indexes] - 1, self._stops[indexes] + 1)
        if is_placeholder.all():
            return strings
        return pc.replace_with_mask(texts, is_placeholder, strings)

    def _find_long_strings(self) -> Mask:
        """Locate the contents of the long strings. Return False for a line that must be omitted."""
        offsets, data = self._offsets, self._data
        escapes = np.flatnonzero(data == BACKSLASH)
        if not (starts_run := np.diff(escapes, prepend=-2) > 1).all():
            run_starts = np.maximum.accumulate(np.where(starts_run, escapes, 0))
            escapes = escapes[(escapes - run_starts) & 1 == 0]
        letters = data[1:].take(escapes)
        is_quote = data == QUOTE
        is_quote[1:][escapes] = False
        quotes = np.flatnonzero(is_quote)
        is_valid: Mask = np.diff(quotes.searchsorted(offsets)) & 1 == 0
        if not is_valid.all():
            return is_valid
        is_long = quotes[1::2] - quotes[::2] > _MIN_STRING_BYTES
        self._starts: Indexes = quotes[::2][is_long] + 1
        self._stops: Indexes = quotes[1::2][is_long]
        errors = [
            escapes[~_IS_ESCAPE_LETTER.take(letters)],
            self._stops[~_FOLLOWS_VALUE[data[self._stops + 1]]],  # it may be a member's name
        ]
        unicode_escapes = escapes[letters == ord("u")]
        for distance in range(2, len(r"\u0000")):
            digits = data.take(unicode_escapes + distance, mode="clip")
            errors.append(unicode_escapes[~_IS_HEX_DIGIT.take(digits)])
        is_valid[locate_values(offsets, np.concatenate(errors))] = False
        return is_valid

    def _replace_long_strings(self) -> pa.BinaryArray:
        starts, stops = self._starts, self._stops
        cuts = starts + _PLACEHOLDER_BYTES
        parts = slice_data(self._data, np.append(0, stops), np.append(cuts, len(self._data)))
        data = get_bytes(parts).copy()
        removed_counts = np.append(0, np.cumsum(stops - cuts))  # before each long string
        positions = starts - removed_counts[:-1]
        data[positions] = _MARKER
        for distance, shift in enumerate(_INDEX_SHIFTS, 1):
            data[positions + distance] = np.arange(len(starts)) >> shift & 0x7F | 0x80
        return build_array(self._offsets - removed_counts[starts.searchsorted(self._offsets)], data)
