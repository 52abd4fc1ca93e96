"""Parses JSON Lines, looks up dotted paths, and gives each value a canonical form."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import repeat
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from typing import Any

from streamjobs.errors import JobError, quote_excerpt

MAX_DEPTH = 256  # every supported Python can recurse this far
_ABSENT: Any = object()
_PARSE_ERRORS = (ValueError, ArithmeticError)
_NON_BRACKETS = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[^][{}"]+')
_MAX_INTEGER_DIGITS = 40  # the canonical form of a longer integer has an exponent


def _reject_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


# A Decimal is exact at any size, whereas a float rounds and an int has a limit on its digits.
_DECODER: Any = json.JSONDecoder(
    parse_float=Decimal, parse_int=Decimal, parse_constant=_reject_constant
)


def check_depth(lines: list[str], file_name: str) -> None:
    """Raise JobError if one of `lines` nests arrays and objects deeper than MAX_DEPTH."""
    if max(map(len, lines), default=0) <= MAX_DEPTH:
        return
    for line in lines:
        if line.count("[") + line.count("{") <= MAX_DEPTH:
            continue
        depth = 0
        for bracket in _NON_BRACKETS.sub("", line):
            depth += 1 if bracket in "[{" else -1
            if depth > MAX_DEPTH:
                raise JobError(
                    f"{file_name} has JSON nested more than {MAX_DEPTH} levels deep, which is the "
                    f"limit: {quote_excerpt(line)}"
                )


def parse_lines(lines: list[str]) -> tuple[list[Any], list[int]]:
    """Return the value of each of `lines`, and the indexes of the lines that are not JSON.

    Numbers are Decimals, and the value of an invalid line is None.

    >>> parse_lines([' {"a": 1} ', "1,2", "NaN", "["])
    ([{'a': Decimal('1')}, None, None, None], [1, 2, 3])
    """
    # Fast path for lines without surrounding whitespace. scan_once returns a value and its end
    # index. Where no value starts it raises StopIteration, which ends the map early.
    with suppress(*_PARSE_ERRORS):
        results = list(map(_DECODER.scan_once, lines, repeat(0)))
        if [end for _, end in results] == list(map(len, lines)):
            return [value for value, _ in results], []
    documents, invalid_indexes = [], []
    for index, line in enumerate(lines):
        try:
            documents.append(_DECODER.decode(line))
        except _PARSE_ERRORS:
            documents.append(None)
            invalid_indexes.append(index)
    return documents, invalid_indexes


def select_path(documents: list[Any], path: str) -> list[Any]:
    """Return the value at the dotted `path` in each of `documents`, or None where it is absent.

    A member's name may contain dots, and a number is an index into an array.

    >>> select_path([{"a": {"b": "x"}}, {"a.b": "y"}, {"a": 1}], "a.b")
    ['x', 'y', None]
    >>> select_path([["p", "q"]], "1")
    ['q']
    """
    names = path.split(".")
    try:
        values = documents
        for name in names:
            values = list(map(itemgetter(name), values))
        return values
    except (KeyError, TypeError):
        values = [_find_member(document, names) for document in documents]
        return [None if value is _ABSENT else value for value in values]


def has_path(documents: list[Any], path: str) -> bool:
    """Return whether `path` exists in any of `documents`, even with a null value.

    >>> has_path([{"a": None}], "a"), has_path([{"a": None}], "a.b")
    (True, False)
    """
    names = path.split(".")
    return any(_find_member(document, names) is not _ABSENT for document in documents)


def _find_member(value: Any, names: list[str]) -> Any:
    """Return the part of `value` at the path `names`, or _ABSENT."""
    if not names:
        return value
    if isinstance(value, list) and names[0].isdecimal() and int(names[0][:18]) < len(value):
        return _find_member(value[int(names[0])], names[1:])
    if not isinstance(value, dict):
        return _ABSENT
    result = _ABSENT
    for name_count in range(1, len(names) + 1):
        name = ".".join(names[:name_count])
        if name in value:
            member = _find_member(value[name], names[name_count:])
            if member is None:  # a member whose name contains a dot may still have a value
                result = None
            elif member is not _ABSENT:
                return member
    return result


def _canonicalize_number(number: Decimal) -> str:
    """Return one text for all numbers that equal `number`.

    >>> [_canonicalize_number(Decimal(text)) for text in ("100", "1e2", "100.0", "-0.0", "0.50")]
    ['100', '100', '100', '0', '5e-1']
    """
    if (text := str(number)).isdigit() and len(text) <= _MAX_INTEGER_DIGITS:
        return text
    mantissa, _, exponent_text = text.upper().partition("E")
    integer_part, _, fraction = mantissa.lstrip("-").partition(".")
    digits = integer_part + fraction
    if not (significant_digits := digits.strip("0")):
        return "0"
    trailing_zero_count = len(digits) - len(digits.rstrip("0"))
    exponent = int(exponent_text or 0) - len(fraction) + trailing_zero_count
    sign = "-" if text[0] == "-" else ""
    if 0 <= exponent <= _MAX_INTEGER_DIGITS - len(significant_digits):
        return sign + significant_digits + "0" * exponent
    return f"{sign}{significant_digits}e{exponent}"


# A nested number is encoded as [NaN,"text"]. No parsed value contains NaN, so that is unambiguous.
_ENCODER = json.JSONEncoder(
    sort_keys=True,
    separators=(",", ":"),
    check_circular=False,
    default=lambda number: (math.nan, _canonicalize_number(number)),
)


def _canonicalize_value(value: Any) -> str:
    return _canonicalize_number(value) if type(value) is Decimal else _ENCODER.encode(value)


def canonicalize_values(values: list[Any], normalize: Callable[[str], str] | None) -> list[str]:
    """Return an ASCII text for each of `values`. Two texts are equal only if their values are.

    :param normalize: applied first to every string in a value, except member names
    """
    if normalize:
        values = [_normalize_strings(value, normalize) for value in values]
    if set(map(type, values)) == {str}:
        return list(map(encode_basestring_ascii, values))
    return list(map(_canonicalize_value, values))


def _normalize_strings(value: Any, normalize: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _normalize_strings(member, normalize) for name, member in value.items()}
    if isinstance(value, list):
        return [_normalize_strings(item, normalize) for item in value]
    return normalize(value) if isinstance(value, str) else value


def format_value(value: Any) -> str:
    """Return a string, number or null as a CSV field's text, and any other value as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return str(value) if type(value) is Decimal else _ENCODER.encode(value)


def format_values(values: list[Any]) -> list[str]:
    if set(map(type, values)) <= {str, Decimal}:
        return list(map(str, values))
    return list(map(format_value, values))
