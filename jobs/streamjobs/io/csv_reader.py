"""Splits blocks into CSV records. A record has several lines if a quoted field has a line break."""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io import blocks
from streamjobs.io.blocks import build_size_limit_error, split_lines

csv.field_size_limit(2**31 - 1)

# Before Python 3.11, csv rejects NUL. No decoded text contains this surrogate.
_NUL_PLACEHOLDER = "\ud800"


class Dialect(NamedTuple):
    delimiter: str
    skip_initial_space: bool = False  # spaces after a delimiter are not part of the field

    def create_reader(self, lines: Sequence[str], strict: bool = False) -> Any:
        """Return a ``csv.reader`` of `lines`, for finding where rows end. It may replace NUL."""
        if _needs_nul_placeholder(lines):
            lines = [line.replace("\0", _NUL_PLACEHOLDER) for line in lines]
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.skip_initial_space, strict=strict
        )

    def parse_records(self, records: Sequence[str], strict: bool = False) -> Iterator[list[str]]:
        """Return the exact fields of each of `records`. If `strict`, bad quoting is a csv.Error.

        >>> list(Dialect(",").parse_records(['a,"b,c"', "d\\0"]))
        [['a', 'b,c'], ['d\\x00']]
        """
        rows: Iterator[list[str]] = self.create_reader(records, strict)
        if _needs_nul_placeholder(records):
            return ([field.replace(_NUL_PLACEHOLDER, "\0") for field in row] for row in rows)
        return rows

    def has_valid_quoting(self, record: str) -> bool:
        """Return whether each quoted field of `record` ends at its closing quote."""
        try:
            list(self.create_reader([record], strict=True))
        except csv.Error:
            return False
        return True


def _needs_nul_placeholder(lines: Sequence[str]) -> bool:
    return sys.version_info < (3, 11) and "\0" in "".join(lines)


def has_single_line_records(block: str, delimiter: str) -> bool:
    r"""Return whether each opening quote starts a field that is closed on the same line.

    >>> [has_single_line_records(b, ",") for b in ('"a","b""c"\n', '"a\nb"\n', '5" a,"b\n')]
    [True, False, False]
    """
    if '"' not in block:
        return True
    parts = block.split('"')  # those at odd indexes are inside quotes
    if "\n" in "".join(parts[1::2]):
        return False
    mid_field_quote = rf'"(?<=[^"\n{re.escape(delimiter)}]")'
    return not re.search(mid_field_quote, '"'.join(parts[::2]))


class RecordReader:
    """Splits the successive blocks of one file into records, and selects columns from them."""

    def __init__(self, dialect: Dialect, file_name: str) -> None:
        self._dialect = dialect
        self._file_name = file_name
        self._pending_parts: list[str] = []  # of a record whose quote is not yet closed
        self._pending_length = 0

    def read_records(self, block: str) -> list[str]:
        r"""Return the records that end in `block`.

        >>> reader = RecordReader(Dialect(","), "example")
        >>> reader.read_records('a\n"b\n'), reader.read_records('c",d\n')
        (['a'], ['"b\nc",d'])
        """
        lines = split_lines(block)
        if not self._pending_parts and has_single_line_records(block, self._dialect.delimiter):
            return lines
        # The last row always ends on the empty sentinel line, which an unclosed quote consumes.
        probe_lines = [*lines, ""]
        if self._pending_parts:
            probe_lines[0] = '"' + probe_lines[0]
        reader = self._dialect.create_reader(probe_lines)
        stops: list[int] = [reader.line_num for _ in reader]
        if not self._pending_parts and len(stops) == len(probe_lines):
            return lines
        starts = [0, *stops[:-1]]
        *records, remainder = ["\n".join(lines[start:stop]) for start, stop in zip(starts, stops)]
        if records and self._pending_parts:
            self._append_pending(records[0])
            records[0] = "\n".join(self._pending_parts)
            self._pending_parts, self._pending_length = [], 0
        if starts[-1] < len(lines):
            self._append_pending(remainder)
        self._check_quoting([record for record in records if "\n" in record])
        return records

    def read_columns(
        self, block: str, column_indexes: Sequence[int]
    ) -> tuple[list[str], list[list[str]]]:
        """Return the records that end in `block`, and their fields in each of `column_indexes`.

        >>> RecordReader(Dialect(";"), "example").read_columns("a;b;c\\nd\\n", [0, 2])
        (['a;b;c', 'd'], [['a', 'd'], ['c', '']])
        """
        width = max(column_indexes) + 1
        select = itemgetter(*column_indexes, column_indexes[0])  # a tuple, even for one column
        rows = None
        if not self._pending_parts:
            records = split_lines(block)
            rows = self._select_from_lines(records, select, width)
        if rows is None:
            records = self.read_records(block)
            padding = [""] * width
            rows = [select(row + padding) for row in self._dialect.parse_records(records)]
        return records, [list(map(itemgetter(i), rows)) for i in range(len(column_indexes))]

    def check_complete(self) -> None:
        """Raise JobError if the input ended inside a quoted field."""
        if self._pending_parts:
            excerpt = quote_excerpt(self._pending_parts[0])
            raise JobError(f"{self._file_name} has a quote that is never closed, in {excerpt}")

    def _select_from_lines(self, lines: Iterable[str], select: Any, width: int) -> list[Any] | None:
        """Return `select` of each line's fields, or None unless each is a row of `width` or more.

        That is the usual case, and one pass both verifies it and selects the fields.
        """
        sentinel_row = "x" + "x".join(self._dialect.delimiter * width)
        probe_lines = [*lines, sentinel_row]
        try:
            rows = list(map(select, self._dialect.parse_records(probe_lines)))
        except IndexError:
            return None
        return rows[:-1] if len(rows) == len(probe_lines) else None

    def _append_pending(self, text: str) -> None:
        self._pending_parts.append(text)
        self._pending_length += len(text) + 1
        if self._pending_length > blocks.MAX_LINE_BYTES + 1:
            raise build_size_limit_error(self._file_name, "CSV record")

    def _check_quoting(self, multiline_records: list[str]) -> None:
        """Raise JobError for a stray quote, which would merge the rows up to the next quote."""
        reader = self._dialect.create_reader(multiline_records, strict=True)
        try:
            for _ in reader:
                pass
        except csv.Error:
            excerpt = quote_excerpt(multiline_records[reader.line_num - 1])
            raise JobError(f"{self._file_name} has a stray quote in {excerpt}") from None
