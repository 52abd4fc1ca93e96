"""Lenient quote parsing for tab- and pipe-delimited files, whose writers rarely quote fields.

A quote is syntax only if it encloses a whole field. Any other is a stray quote, and is data: an
inch sign, for example, or a lone quote that means "same as above".
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from streamjobs.errors import JobError
from streamjobs.io.blocks import MAX_LINE_BYTES, split_lines
from streamjobs.io.csv_reader import has_single_line_records
from streamjobs.io.csv_writer import quote_field

UNQUOTED_DELIMITERS = "\t|"
_UNCLOSED_FIELD = r' *"[^"]*(?:""[^"]*)*'
_QUOTED_FIELD = re.compile(_UNCLOSED_FIELD + '" *')


def has_only_field_quotes(block: bytes, delimiter: bytes) -> bool:
    r"""Return whether quotes are paired between delimiters, so that no delimiter is quoted.

    >>> [has_only_field_quotes(block, b"|") for block in (b'"a"|"b""c"\n', b'"|"\n')]
    [True, False]
    """
    other_bytes = bytes(range(256)).translate(None, b'"\n' + delimiter)
    structure = block.translate(None, other_bytes)
    return structure.count(b'"') == 2 * structure.count(b'""')


class LenientQuoteParser:
    """Parses the successive blocks of one table that has `column_count` columns."""

    def __init__(self, delimiter: str, column_count: int) -> None:
        self._delimiter, self._column_count = delimiter, column_count
        field_start = f"(?<![^{re.escape(delimiter)}])"
        field_end = f"(?![^{re.escape(delimiter)}])"
        self._quoted_field = re.compile(field_start + _QUOTED_FIELD.pattern + field_end)
        self._unclosed_field = re.compile(field_start + _UNCLOSED_FIELD + "$")
        self._opening_quote = re.compile(field_start + ' *"')
        self._pending_lines: list[str] = []  # from the first line that ends inside quotes
        self._pending_delimiter_count = 0  # outside quotes
        self._pending_length = 0

    def read_records(self, blocks: Iterable[str], ends_file: bool) -> Iterator[list[str]]:
        r"""Yield the records that end in each of `blocks`, unchanged.

        Raises JobError if `blocks` end inside quotes, unless they also end the file.

        >>> parser = LenientQuoteParser("|", 2)
        >>> list(parser.read_records(['a|"\nb|"\nc|\n', 'd|"two\nlines"\n'], True))
        [['a|"', 'b|"', 'c|'], ['d|"two\nlines"']]
        """
        for block in blocks:
            yield split_lines(block) if self._is_well_formed(block) else self._parse_block(block)
        if self._pending_lines:
            if not ends_file:
                raise JobError("a split ends inside quotes")
            yield self._take_pending_lines()

    def escape_stray_quotes(self, blocks: Iterable[str], ends_file: bool) -> Iterator[str]:
        """Yield `blocks` as valid CSV. A block without stray quotes is unchanged."""
        adjacent_lone_quotes = f'"{self._delimiter}"{self._delimiter}'
        for block in blocks:
            if adjacent_lone_quotes in block or not self._is_well_formed(block):
                block = "\n".join([*self.escape_records(self._parse_block(block)), ""])
            yield block
        for records in self.read_records([], ends_file):
            yield "\n".join([*self.escape_records(records), ""])

    def escape_records(self, records: list[str]) -> list[str]:
        """Return `records`, escaped so that ``csv`` reads each stray quote as data."""
        return [
            self._escape_line(record) if '"' in record and self._has_stray_quote(record) else record
            for record in records
        ]

    def _is_well_formed(self, block: str) -> bool:
        return not self._pending_lines and has_single_line_records(block, self._delimiter)

    def _parse_block(self, block: str) -> list[str]:
        return [record for line in split_lines(block) for record in self._parse_line(line)]

    def _parse_line(self, line: str) -> Iterator[str]:
        """Yield the records that `line` completes."""
        if self._pending_lines:
            unquoted = self._quoted_field.sub("", '"' + line)
            delimiter_count = self._pending_delimiter_count + unquoted.count(self._delimiter)
            if (
                not self._starts_row(line, delimiter_count)
                and self._pending_length <= MAX_LINE_BYTES
            ):
                self._pending_lines.append(line)
                self._pending_delimiter_count = delimiter_count
                self._pending_length += len(line)
                if not self._unclosed_field.search(unquoted):
                    lines = self._take_pending_lines()
                    # Only a quote at the end of a field closes it.
                    yield from lines if self._opening_quote.search(unquoted) else ["\n".join(lines)]
                return
            yield from self._take_pending_lines()
        unquoted = self._quoted_field.sub("", line) if '"' in line else ""
        if self._unclosed_field.search(unquoted) and not self._has_lone_quote(line):
            self._pending_lines, self._pending_length = [line], 0
            self._pending_delimiter_count = unquoted.count(self._delimiter)
        else:
            yield line

    def _starts_row(self, line: str, delimiter_count: int) -> bool:
        """Return whether `line` is a new row, rather than a continuation of the pending lines.

        :param delimiter_count: the delimiters that the record would have with `line`. The lines of
            one record have no more than one row's delimiters in total.
        """
        column_count = self._column_count
        field_count = self._quoted_field.sub("", line).count(self._delimiter) + 1
        if column_count < 2 or field_count < 2 or 2 * field_count < column_count:
            return False
        if delimiter_count >= column_count:
            return True
        is_full_row = field_count >= column_count
        return is_full_row and self._pending_delimiter_count + field_count > column_count

    def _take_pending_lines(self) -> list[str]:
        lines, self._pending_lines = self._pending_lines, []
        return lines

    def _has_lone_quote(self, line: str) -> bool:
        """Return whether `line` is a full row in which a field before the last is one quote."""
        fields = line.split(self._delimiter)
        return len(fields) == self._column_count and '"' in map(str.strip, fields[:-1])

    def _has_stray_quote(self, record: str) -> bool:
        if "\n" in record:
            return False
        if self._has_lone_quote(record):
            return True
        return bool(self._opening_quote.search(self._quoted_field.sub("", record)))

    def _escape_line(self, line: str) -> str:
        fields = line.split(self._delimiter)
        for index, field in enumerate(fields):
            if field.lstrip().startswith('"') and not _QUOTED_FIELD.fullmatch(field):
                fields[index] = quote_field(field)
        return self._delimiter.join(fields)
