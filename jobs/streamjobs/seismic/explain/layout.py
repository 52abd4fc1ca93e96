"""Lays out one file's explanation as text for a terminal."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field

from streamjobs.errors import escape_controls
from streamjobs.io.blocks import to_bytes

_LINE_WIDTH = 100
_LABEL_WIDTH = 16
_MAX_FIELD_LENGTH = 60


@dataclass
class Explanation:
    """What is known of a file. It is filled in steps, any of which may fail."""

    file_name: str
    file_lines: list[tuple[str, str]] = field(default_factory=list)  # each is a label and a text
    role_lines: list[tuple[str, str]] = field(default_factory=list)
    unit_lines: list[tuple[str, str]] = field(default_factory=list)
    sample_rows: list[list[str]] = field(default_factory=list)  # the first is their header
    error: str = ""

    def format_text(self) -> str:
        sections = [
            [f"{label:{_LABEL_WIDTH}}{_escape_text(text)}" for label, text in lines]
            for lines in (self.file_lines, self.role_lines, self.unit_lines)
        ]
        sections.append(_format_table(self.sample_rows))
        if self.error:
            sections.append([f"{'error':{_LABEL_WIDTH}}{_escape_text(self.error)}"])
        body = "\n".join(
            "".join(f"  {line.rstrip()}\n" for line in lines) for lines in sections if lines
        )
        return f"{_escape_text(self.file_name)}\n{body}"


def wrap_items(label: str, items: list[str]) -> list[tuple[str, str]]:
    """Return lines that list `items` after `label`. No item is divided."""
    lines = [""]
    for item in items:
        width = _measure_width(_escape_text(f"{lines[-1]}, {item},"))
        if lines[-1] and 2 + _LABEL_WIDTH + width > _LINE_WIDTH:
            lines[-1:] = [f"{lines[-1]},", item]
        else:
            lines[-1] += f", {item}" if lines[-1] else item
    return [("" if index else label, line) for index, line in enumerate(lines)]


def shorten_text(text: str) -> str:
    return text if len(text) <= _MAX_FIELD_LENGTH else f"{text[:_MAX_FIELD_LENGTH]}..."


def _format_table(rows: list[list[str]]) -> list[str]:
    rows = [[_escape_text(shorten_text(text)) for text in row] for row in rows]
    widths = [max(map(_measure_width, column)) for column in zip(*rows)]
    return [
        "  ".join(text + " " * (width - _measure_width(text)) for text, width in zip(row, widths))
        for row in rows
    ]


def _escape_text(text: str) -> str:
    r"""Return `text` with escapes for control characters, and for bytes that are not UTF-8.

    >>> print(_escape_text("\x1b\udce9é"))
    \x1b\xe9é
    """
    return escape_controls(to_bytes(text).decode("utf-8", "backslashreplace"))


def _measure_width(text: str) -> int:
    """Return the number of terminal cells that `text` takes.

    >>> _measure_width("台e\u0301")
    3
    """
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not unicodedata.combining(character)
    )
