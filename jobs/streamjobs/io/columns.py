"""Finds a column by the name or number that the user gives."""

from __future__ import annotations

from collections.abc import Sequence

from streamjobs.errors import JobError, quote_excerpt

_MAX_COLUMN_NUMBER = 1 << 30  # beyond the end of any row


def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, with single spaces and without a leading ``#``."""
    return " ".join(name.lstrip("#").casefold().split())


def find_column(header: Sequence[str], column: str, file_name: str) -> int | None:
    """Return the index in `header` of `column`, or None if there is no such column.

    `column` is a number from 1, an exact name, or a name in any letter case. A number is a
    position, unless it is past the end of `header` and is a name in it. Raises JobError for an
    ambiguous name.

    >>> [find_column(["id", " City", "2020"], name, "a") for name in ("city", "1", "2020", "x")]
    [1, 0, 2, None]
    """
    normalized_names = [normalize_column_name(name) for name in header]
    if column.isdecimal():
        number = int(column) if len(column) < 10 else _MAX_COLUMN_NUMBER
        if number <= len(header) or column not in normalized_names:
            return number - 1 if number else None
    if column in header:
        names, target = header, column
    else:
        names, target = normalized_names, normalize_column_name(column)
    indexes = [index for index, name in enumerate(names) if name == target]
    if len(indexes) > 1:
        numbers = " or ".join(str(index + 1) for index in indexes)
        raise JobError(
            f"{file_name} has more than one column {quote_excerpt(column)}: give it as {numbers}"
        )
    return indexes[0] if indexes else None
