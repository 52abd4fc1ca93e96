"""Finds the values at dotted paths in JSON Lines a column at a time, where `jsonl` provably agrees.

A regular expression recognizes lines that are valid objects. The positions of their quotes and
brackets then give the members at each depth, so no other value is parsed. The caller leaves any
other line to `jsonl`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import get_buffers, get_bytes, join_lines, split_lines
from streamjobs.io.arrow_scan import (
    MAX_SCAN_BYTES,
    Indexes,
    Mask,
    filter_values,
    find_bytes,
    get_edge_bytes,
    locate_values,
    match_candidates,
    slice_data,
)
from streamjobs.io.blocks import to_bytes
from streamjobs.io.json_long_strings import AbridgedLines, has_long_strings
from streamjobs.io.json_syntax import (
    BACKSLASH,
    QUOTE,
    SCALAR,
    SPACE,
    UNESCAPED_CHARACTER,
    find_quotes,
)
from streamjobs.io.json_templates import JsonTemplate

# A pattern's size doubles with each level, and PyArrow compiles it for each call.
_PATTERN_DEPTHS = 3, 6


@cache
def _build_pattern(depth: int) -> str:
    """Return the RE2 pattern for an object of at most `depth` levels.

    Member names have no escapes, and at most one space separates two tokens. To halve its size at
    each level, the pattern does not tell an opening bracket from a comma: `_Structure` does.
    """
    value = SCALAR
    for _ in range(depth):
        members = rf'(?:[{{,] ?"{UNESCAPED_CHARACTER}*" ?: ?(?:{value}) ?)+\}}|\{{ ?\}}'
        value = rf"{SCALAR}|{members}|(?:[\[,] ?(?:{value}) ?)+\]|\[ ?\]"
    return f"^(?:{members})$"


def find_values(
    lines: pa.BinaryArray, paths: Sequence[str], min_template_fraction: float = 1
) -> tuple[list[pa.BinaryArray], Mask]:
    """Return the JSON text at each of `paths` in the recognized `lines`, and which those are.

    The text of an object or an array is its opening bracket. It is empty if there is no chain of
    members with the path's names. If it is empty or ``null``, `jsonl.select_path` may still find a
    value, through an array or a name that contains a dot.

    :param min_template_fraction: if this many of `lines` match one `JsonTemplate`, which is
        faster, no other line is recognized

    >>> lines = pa.array([b'{"a": {"b": "x"}}', b'{"a": {"b": 1.0}}', b'{"b": 1}', b"{"])
    >>> [texts], is_recognized = find_values(lines, ["a.b"])
    >>> texts.to_pylist(), is_recognized.tolist()
    ([b'"x"', b'1.0', b''], [True, True, True, False])
    """
    if len(get_bytes(lines)) > MAX_SCAN_BYTES:
        return [lines[:0] for _ in paths], np.zeros(len(lines), bool)
    if not has_long_strings(lines):
        return _match_lines(lines, paths, min_template_fraction)
    abridged = AbridgedLines(lines)
    columns, is_match = _match_lines(abridged.lines, paths, min_template_fraction)
    is_recognized = abridged.is_selected.copy()
    is_recognized[abridged.is_selected] = is_match
    return list(map(abridged.restore_strings, columns)), is_recognized


def _match_lines(
    lines: pa.BinaryArray, paths: Sequence[str], min_template_fraction: float
) -> tuple[list[pa.BinaryArray], Mask]:
    is_recognized = np.zeros(len(lines), bool)
    template = JsonTemplate.from_sample(lines)
    result = template.find_values(lines, paths) if template else None
    if result and result[1].mean() >= min_template_fraction:
        return result
    for depth in _PATTERN_DEPTHS:
        is_recognized |= match_candidates(lines, ~is_recognized, _build_pattern(depth))
    while is_recognized.any():
        structure = _Structure(filter_values(lines, is_recognized))
        if (is_valid := structure.check_brackets()).all():
            return [structure.select_path(path) for path in paths], is_recognized
        is_recognized[np.flatnonzero(is_recognized)] = is_valid
    return [lines[:0] for _ in paths], is_recognized


def read_paths(block: bytes, paths: Sequence[str]) -> list[pa.Array] | None:
    r"""Return a string or int64 array for each of `paths`, with a null where it is absent or null.

    Return None unless that equals what `jsonl.select_path` finds in each line of `block`.

    >>> [column.to_pylist() for column in read_paths(b'{"a":"x\\ty"}\n{"b":7}\n', ["a", "b"])]
    [['x\ty', None], [None, 7]]
    """
    text_columns, is_recognized = find_values(split_lines(block), paths)
    if not is_recognized.all():
        return None
    columns = []
    for path, texts in zip(paths, text_columns):
        is_present = ~np.isin(get_edge_bytes(texts), list(b" n"))
        if not is_present.all() and _may_have_other_match(block, path):
            return None
        if (values := _parse_values(filter_values(texts, is_present))) is None:
            return None
        if not is_present.all():
            values = values.take(pa.array(np.cumsum(is_present) - 1, mask=~is_present))
        columns.append(values)
    return columns


def strip_quotes(texts: pa.BinaryArray) -> pa.BinaryArray:
    """Return the JSON `texts` without the quotes around strings. Escapes are unchanged."""
    offsets, data = get_buffers(texts)
    is_string = get_edge_bytes(texts) == QUOTE
    return slice_data(data, offsets[:-1] + is_string, offsets[1:] - is_string)


def _may_have_other_match(block: bytes, path: str) -> bool:
    """Return whether `path` may match an array's index, or a name that contains a dot."""
    names = path.split(".")
    return any(map(str.isdecimal, names)) or any(
        to_bytes(f'"{name}.{next_name}') in block for name, next_name in zip(names, names[1:])
    )


def _parse_values(texts: pa.BinaryArray) -> pa.Array | None:
    """Return the values of the JSON `texts`, if all are Unicode strings or all are integers."""
    if not (get_edge_bytes(texts) == QUOTE).all():
        is_integer = pc.match_substring_regex(texts, r"^(?:0|-?[1-9]\d{0,17})$")
        return texts.view(pa.string()).cast(pa.int64()) if pc.all(is_integer).as_py() else None
    has_escape = find_bytes(texts, lambda data: data == BACKSLASH)
    try:
        values = strip_quotes(texts).cast(pa.string())
        if not has_escape.any():
            return values
        document = join_lines(texts.filter(has_escape))[:-1].replace(b"\n", b",").decode()
        unescaped = pa.array(json.loads(f"[{document}]"), pa.string())
    except (pa.ArrowInvalid, UnicodeError):  # invalid UTF-8, or a lone surrogate
        return None
    return pc.replace_with_mask(values, has_escape, unescaped)


class _Structure:
    """The positions of the strings and brackets of `lines`, which match `_build_pattern`."""

    def __init__(self, lines: pa.BinaryArray) -> None:
        self._offsets, self._data = get_buffers(lines)
        data = self._data
        quotes = find_quotes(data)
        # One more string at the end gives each string a successor.
        self._string_starts = np.append(quotes[::2], len(data))
        self._string_ends = np.append(quotes[1::2], len(data))
        self._string_lengths = self._string_ends - self._string_starts - 1
        folded = data | 0x20  # square brackets become braces
        brackets = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
        self._brackets = brackets = brackets[np.searchsorted(quotes, brackets) & 1 == 0]
        self._is_opening = folded[brackets] == ord("{")
        # Item i is the depth before bracket i.
        self._depths = np.append(0, np.cumsum(2 * self._is_opening - 1))
        self._bounds = np.searchsorted(brackets, self._offsets)  # each line's first bracket

    def check_brackets(self) -> Mask:
        """Return whether each line is valid: no comma and opening bracket are interchanged."""
        is_valid: Mask = np.diff(self._depths[self._bounds]) == 0
        is_inner = self._is_opening.copy()
        is_inner[self._bounds[:-1]] &= self._brackets[self._bounds[:-1]] != self._offsets[:-1]
        positions = self._brackets[is_inner] - 1
        previous = self._data[positions - (self._data[positions] == SPACE)]
        follows_value = (previous != ord(":")) & (previous != ord(",")) & (previous != ord("["))
        is_valid[locate_values(self._offsets, positions[follows_value])] = False
        return is_valid

    def select_path(self, path: str) -> pa.BinaryArray:
        """Return the text at `path` in each line, as `find_values` describes it."""
        data, brackets = self._data, self._brackets
        line_count = len(self._offsets) - 1
        value_starts = self._offsets[:-1]  # of the value at the path so far, or -1
        for depth, name in enumerate(path.split("."), 1):
            string_indexes, starts = self._find_members(to_bytes(name))
            bracket_counts = np.searchsorted(brackets, starts)
            indexes = np.flatnonzero(self._depths[bracket_counts] == depth)
            line_indexes = locate_values(self._offsets, starts[indexes])
            if depth > 1:
                objects = brackets[self._is_opening & (self._depths[1:] == depth)]
                parents = objects[np.searchsorted(objects, starts[indexes]) - 1]
                is_child = parents == value_starts[line_indexes]
                indexes, line_indexes = indexes[is_child], line_indexes[is_child]
            is_last = np.diff(line_indexes, append=line_count) > 0  # the last duplicate counts
            indexes, line_indexes = indexes[is_last], line_indexes[is_last]
            value_starts = np.full(line_count, -1)
            value_starts[line_indexes] = starts[indexes]
        starts, next_indexes = starts[indexes], string_indexes[indexes] + 1
        is_string = data[starts] == QUOTE
        stops = self._string_ends[next_indexes] + 1
        if not is_string.all():
            # Only a comma and spaces separate any other scalar from the next name or bracket.
            ends = np.minimum(self._string_starts[next_indexes], brackets[bracket_counts[indexes]])
            for byte in b" , ":
                ends -= (data[ends - 1] == byte) & (ends > starts)
            stops = np.where(is_string, stops, np.maximum(ends, starts + 1))
        all_starts, all_stops = self._offsets[:-1].copy(), self._offsets[:-1].copy()
        all_starts[line_indexes], all_stops[line_indexes] = starts, stops
        return slice_data(data, all_starts, all_stops)

    def _find_members(self, name: bytes) -> tuple[Indexes, Indexes]:
        """Return the string index of each member `name` at any depth, and its value's position."""
        data = self._data
        indexes = np.flatnonzero(self._string_lengths == len(name))
        positions = self._string_starts[indexes]
        for offset, byte in enumerate(name, 1):
            if not (is_equal := data[offset:].take(positions) == byte).all():
                matches = np.flatnonzero(is_equal)
                indexes, positions = indexes[matches], positions[matches]
        positions += len(name) + 2
        positions += data[positions] == SPACE
        is_name = data[positions] == ord(":")
        positions = positions[is_name] + 1
        return indexes[is_name], positions + (data[positions] == SPACE)
