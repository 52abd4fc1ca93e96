"""Reads the lines of JSON that differ from a sample line only in their scalars.

One program usually writes all the lines of a file, with the same members in the same order. One
regular expression then validates them, and each scalar is at a known offset from a quote.
`jsonl` itself selects paths in the sample and orders its members, with each scalar numbered.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io import jsonl
from streamjobs.io.arrow_bytes import get_buffers
from streamjobs.io.arrow_scan import (
    Indexes,
    Mask,
    count_preceding,
    escape_pattern,
    filter_values,
    get_edge_bytes,
    slice_data,
    to_mask,
)
from streamjobs.io.ascii_keys import lower_ascii
from streamjobs.io.blocks import from_bytes
from streamjobs.io.json_syntax import (
    CANONICAL_INTEGER,
    NON_STRING,
    QUOTE,
    SCALAR,
    STRING,
    find_quotes,
)
from streamjobs.io.keys import KeyRule

_TOKEN = re.compile(rf"{STRING}(?P<colon>\s*:)?|{NON_STRING}".encode())
_SAMPLE_SIZE, _MAX_LINE_BYTES = 5, 4 << 10  # so that sampling is a small part of a block's cost
_MAX_SCALAR_COUNT = 128  # so that the pattern compiles quickly
_CANONICAL_NON_SPACE = r"[!#-\[\]-~]"


class JsonTemplate:
    """A line of JSON without its scalars, which are numbered from 0.

    :param literals: the text before each scalar, and after the last
    :param is_string: for each scalar, whether it is a string
    """

    def __init__(self, literals: Sequence[bytes], is_string: Sequence[bool]) -> None:
        self._literals, self._is_string = literals, is_string
        numbered = b"".join(b'%b"%d"' % (text, index) for index, text in enumerate(literals[:-1]))
        [self._document] = jsonl.parse_lines([from_bytes(numbered + literals[-1])])[0]
        # Item i is the number of quotes before literal i.
        self._quote_counts = [
            *accumulate(
                (text.count(b'"') + 2 * flag for text, flag in zip(literals, is_string)), initial=0
            )
        ]

    @classmethod
    def from_sample(cls, lines: pa.BinaryArray) -> JsonTemplate | None:
        """Return the most common template in a few of `lines`.

        Return None unless it is a small, valid object or array.
        """
        sample = [
            lines[index].as_py() for index in range(0, len(lines), len(lines) // _SAMPLE_SIZE + 1)
        ]
        shapes = Counter(_split_scalars(line) for line in sample if len(line) <= _MAX_LINE_BYTES)
        if not shapes:
            return None
        [((literals, is_string), _)] = shapes.most_common(1)
        text = b"".join(literals)
        is_shallow = text.count(b"[") + text.count(b"{") <= jsonl.MAX_DEPTH
        if not (0 < len(is_string) <= _MAX_SCALAR_COUNT and is_shallow) or b'\\"' in text:
            return None
        # With numbers too it is valid only if each scalar is a value, and not in a name.
        if jsonl.parse_lines([from_bytes(b"0".join(literals))])[1]:
            return None
        template = cls(literals, is_string)
        return template if isinstance(template._document, (dict, list)) else None

    def find_values(
        self, lines: pa.BinaryArray, paths: Sequence[str]
    ) -> tuple[list[pa.BinaryArray], Mask] | None:
        """Return the JSON text at each of `paths` in the `lines` that match, and which those are.

        Return None if a path has no scalar that can be located. Where a text is ``null``,
        `jsonl.select_path` may still find a value under a name that contains a dot.

        >>> template = JsonTemplate.from_sample(pa.array([b'{"a": [0], "b": "x"}']))
        >>> lines = pa.array([b'{"a": [12], "b": null}', b'{"a": [1, 2], "b": "y"}'])
        >>> [texts], is_match = template.find_values(lines, ["a.0"])
        >>> texts.to_pylist(), is_match.tolist()
        ([b'12'], [True, False])
        """
        numbers = [jsonl.select_path([self._document], path)[0] for path in paths]
        if not all(isinstance(number, str) for number in numbers):
            return None
        indexes = list(map(int, numbers))
        patterns = [STRING if flag else NON_STRING for flag in self._is_string[: max(indexes) + 1]]
        return self._extract_scalars(
            lines, patterns + [SCALAR] * (len(self._is_string) - len(patterns)), indexes
        )

    def canonicalize_lines(
        self, lines: pa.BinaryArray, rule: KeyRule
    ) -> tuple[pa.BinaryArray, Mask] | None:
        """Return `jsonl.canonicalize_values` of the `lines` that match, and which those are.

        A line matches only if its numbers are integers, and its strings are ASCII with no escapes
        and no spaces that `rule` removes.

        >>> lines = pa.array([b'{"b": "X", "a": 1, "c": null}'])
        >>> rule = KeyRule(ignore_case=True)
        >>> JsonTemplate.from_sample(lines).canonicalize_lines(lines, rule)[0][0]
        <pyarrow.BinaryScalar: b'{"a":[NaN,"1"],"b":"x","c":null}'>
        """
        string_pattern = _build_string_pattern(rule)
        other_pattern = f"{CANONICAL_INTEGER}|true|false|null"
        patterns = [string_pattern if flag else other_pattern for flag in self._is_string]
        canonical = jsonl.canonicalize_values([self._document], None)[0].encode()
        matches = _find_scalars(canonical)
        indexes = [int(match[0][1:-1]) for match in matches]
        if not indexes or not (result := self._extract_scalars(lines, patterns, indexes)):
            return None
        parts, start = [], 0
        for match, index, texts in zip(matches, indexes, result[0]):
            if not self._is_string[index]:
                texts = _wrap_numbers(texts)
            elif rule.ignore_case:
                texts = lower_ascii(texts)
            parts += [canonical[start : match.start()], texts]
            start = match.end()
        return pc.binary_join_element_wise(*parts, canonical[start:], b""), result[1]

    def _extract_scalars(
        self, lines: pa.BinaryArray, patterns: list[str], indexes: list[int]
    ) -> tuple[list[pa.BinaryArray], Mask] | None:
        """Return the scalars at `indexes` of the `lines` whose scalars match `patterns`."""
        if not all(map(self._can_locate, indexes)):
            return None
        literals = list(map(escape_pattern, self._literals))
        pattern = "".join(f"{text}(?:{scalar})" for text, scalar in zip(literals, patterns))
        is_match = to_mask(pc.match_substring_regex(lines, f"^{pattern}{literals[-1]}$"))
        offsets, data = get_buffers(filter_values(lines, is_match))
        quotes = find_quotes(data)
        first_quotes = count_preceding(quotes, offsets)[:-1]
        columns = [
            slice_data(data, *self._locate_scalar(index, offsets, quotes, first_quotes))
            for index in indexes
        ]
        return columns, is_match

    def _can_locate(self, index: int) -> bool:
        """Return whether scalar `index` is a string, or a quote or a line end is on each side."""
        before, after = self._literals[index : index + 2]
        is_first, is_last = index == 0, index == len(self._is_string) - 1
        return self._is_string[index] or (
            (is_first or QUOTE in before) and (is_last or QUOTE in after)
        )

    def _locate_scalar(
        self, index: int, offsets: Indexes, quotes: Indexes, first_quotes: Indexes
    ) -> tuple[Indexes, Indexes]:
        """Return the start and the stop of scalar `index` in each line."""
        next_quotes = first_quotes + self._quote_counts[index + 1]
        if self._is_string[index]:
            return quotes[next_quotes - 2], quotes[next_quotes - 1] + 1
        before, after = self._literals[index : index + 2]
        if index == 0:
            starts = offsets[:-1] + len(before)
        else:
            starts = quotes[next_quotes - 1] + (len(before) - before.rindex(QUOTE))
        if index == len(self._is_string) - 1:
            return starts, offsets[1:] - len(after)
        return starts, quotes[next_quotes] - after.index(QUOTE)


def _build_string_pattern(rule: KeyRule) -> str:
    """Return the pattern for a canonical string from which `rule` removes no space."""
    spaces = " ?" if rule.normalize else " *"
    if rule.trim:
        return f'"(?:{_CANONICAL_NON_SPACE}(?:{spaces}{_CANONICAL_NON_SPACE})*)?"'
    return f'"{spaces}(?:{_CANONICAL_NON_SPACE}{spaces})*"'


def _split_scalars(line: bytes) -> tuple[tuple[bytes, ...], tuple[bool, ...]]:
    """Return the arguments for the `JsonTemplate` of `line`."""
    matches = _find_scalars(line)
    starts, stops = [0, *map(re.Match.end, matches)], [*map(re.Match.start, matches), len(line)]
    literals = tuple(line[start:stop] for start, stop in zip(starts, stops))
    return literals, tuple(line[match.start()] == QUOTE for match in matches)


def _find_scalars(line: bytes) -> list[re.Match[bytes]]:
    return [match for match in _TOKEN.finditer(line) if not match["colon"]]


def _wrap_numbers(texts: pa.BinaryArray) -> pa.BinaryArray:
    """Return the canonical forms of nested integers, Booleans and nulls."""
    is_number = get_edge_bytes(texts) <= ord("9")
    prefix, suffix = jsonl.canonicalize_values([[Decimal(0)]], None)[0][1:-1].encode().split(b"0")
    numbers = pc.binary_join_element_wise(prefix, texts, suffix, b"")
    return numbers if is_number.all() else pc.if_else(is_number, numbers, texts)
