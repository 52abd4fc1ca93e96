"""Formats rows as CSV. Unlike ``csv.writer``, this quotes a lone CR and accepts NUL."""

from __future__ import annotations

import re
from collections.abc import Iterable

_NEEDS_QUOTES = re.compile('[",\r\n]')
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def quote_field(field: str) -> str:
    return '"' + field.replace('"', '""') + '"'


def quote_fields(fields: list[str]) -> list[str]:
    """Quote those of `fields` that contain a quote, a comma or a line break.

    >>> quote_fields(["a", 'b,"c" d'])
    ['a', '"b,""c"" d"']
    """
    if not _NEEDS_QUOTES.search("".join(fields)):
        return fields
    return [quote_field(field) if _NEEDS_QUOTES.search(field) else field for field in fields]


def format_csv_rows(rows: Iterable[list[str]]) -> str:
    """Return `rows` as a block of CSV. Each record ends in LF, and a CR in a field is kept."""
    return "".join([",".join(quote_fields(row)) + "\n" for row in rows])


def escape_formula(field: str) -> str:
    """Put an apostrophe before a `field` that a spreadsheet would evaluate. It is reversible.

    >>> [escape_formula(field) for field in ("=1+1", "'=1+1", "'s-Hertogenbosch", "a-b")]
    ["'=1+1", "''=1+1", "'s-Hertogenbosch", 'a-b']
    """
    return "'" + field if field.lstrip("'").startswith(FORMULA_PREFIXES) else field


def escape_formulas(fields: list[str]) -> list[str]:
    if {field[:1] for field in fields}.isdisjoint(["'", *FORMULA_PREFIXES]):
        return fields
    return list(map(escape_formula, fields))


def unescape_formula(field: str) -> str:
    return field.removeprefix("'") if field.lstrip("'").startswith(FORMULA_PREFIXES) else field
