"""Reads one file's records and fields, for a job that is told which columns to use."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from operator import itemgetter
from typing import Any

from streamjobs.errors import JobError, MissingColumnError, quote_excerpt
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.blocks import split_lines
from streamjobs.io.columns import find_column, normalize_column_name
from streamjobs.io.csv_reader import Dialect, RecordReader
from streamjobs.io.delimiters import detect_header_delimiter
from streamjobs.io.non_data import ABOVE_HEADER, NonDataRule
from streamjobs.io.quotes import UNQUOTED_DELIMITERS, LenientQuoteParser
from streamjobs.io.tables import detect_table_with_columns, skip_lines


def get_header_key(delimiter: str, column_names: Sequence[str]) -> tuple[str, str]:
    """Return a value that is equal for tables that can be printed under one header."""
    return delimiter, "\n".join(map(normalize_column_name, column_names)).rstrip("\n")


class RowReader:
    """Reads a file that has no header. Quotes are as in CSV, unless `delimiter` is a tab."""

    header: Sequence[str] = ()
    header_line: str | None = None
    has_row_numbers = False  # rows start with a row number that the header omits
    preamble_lines: Sequence[str] = ()  # the lines above the header
    non_data_rule: NonDataRule | None = None  # None if every record below the header is data
    has_aligned_columns = False  # a run of spaces is one delimiter
    has_lenient_quotes = False  # see `LenientQuoteParser`

    def __init__(self, file_name: str, delimiter: str) -> None:
        self.name, self.delimiter = file_name, delimiter
        self.is_csv = delimiter != "\t"
        # The reason and text of each row that is not data. The caller of `read_rows` empties it.
        self.dropped_rows: list[tuple[str, str]] = []
        self._dialect = Dialect(delimiter)
        self.data_start = 0  # the index of the first line below the header

    @property
    def header_key(self) -> Any:
        """A value that is equal for files that can be printed under one header."""
        return self.header_line

    def read_rows(
        self, blocks: Iterable[str], is_first_split: bool, is_last_split: bool
    ) -> Iterator[list[str]]:
        """Yield the data records that end in each block. A quoted line break does not end one."""
        line_count = self.data_start if is_first_split else 0
        blocks = skip_lines(blocks, line_count, self.name, is_last_split)
        if is_first_split:
            self.dropped_rows += [(ABOVE_HEADER, line) for line in self.preamble_lines]
        rule = self.non_data_rule
        for records in self.read_records(blocks, is_last_split):
            if not (rule and rule.may_match_any(records)):
                yield records
                continue
            data_records = []
            for record in records:
                if reason := rule.classify_record(record):
                    self.dropped_rows.append((reason, record))
                else:
                    data_records.append(record)
            yield data_records

    def must_read_block(self, block: bytes) -> bool:
        """Return whether `read_records` needs `block` even if each of its lines is a record."""
        return False

    def read_records(self, blocks: Iterable[str], is_last_split: bool) -> Iterator[list[str]]:
        """Yield the records, data or not, of `blocks`, which start outside quotes."""
        reader = RecordReader(
            Dialect(self.delimiter, skip_initial_space=self.delimiter != " "), self.name
        )
        for block in blocks:
            yield reader.read_records(block) if self.is_csv else split_lines(block)
        reader.check_complete()

    def get_column_index(self, field: str) -> int:
        """Return the index of `field`, a name or a number from 1. Raises JobError if absent."""
        if (index := find_column(self.header, field, self.name)) is None:
            raise MissingColumnError(
                f"{self.name} has no column {field!r}: its header is "
                + quote_excerpt(self.header_line or "")
            )
        return index

    def parse_fields(self, records: list[str], field_count: int) -> tuple[list[Any], list[int]]:
        """Parse at least the first `field_count` fields of each record, or all of them for -1.

        Return the rows, and the indexes of those with a stray quote among these fields.
        """
        if not self.is_csv or '"' not in (text := "".join(records)):
            # record.split(delimiter, field_count), with no Python-level step per record
            return list(map(str.split, records, repeat(self.delimiter), repeat(field_count))), []
        if self.delimiter != " " and (' "' in text or '" ' in text):
            records = [
                self._strip_quote_padding(record) if ' "' in record or '" ' in record else record
                for record in records
            ]
        try:
            return list(self._dialect.parse_records(records, strict=True)), []
        except csv.Error:
            rows = [next(self._dialect.parse_records([record])) for record in records]
        misquoted_indexes = [
            index
            for index, record in enumerate(records)
            if '"' in "".join(record.split(self.delimiter, field_count)[:field_count])
            and not self._dialect.has_valid_quoting(record)
        ]
        return rows, misquoted_indexes

    def split_unparsed(self, records: list[str]) -> list[list[str]]:
        """Return the fields of each record as they are written, with their quotes and spaces.

        >>> RowReader("example", ",").split_unparsed(['1, "a,b",""'])
        [['1', ' "a,b"', '""']]
        """
        delimiter = self.delimiter
        rows = [record.split(delimiter) for record in records]
        for row, fields in zip(rows, self.parse_fields(records, -1)[0]):
            if len(row) > len(fields):  # rejoin the fields that contain the delimiter
                for index, field in enumerate(fields):
                    stop = index + field.count(delimiter) + 1
                    row[index:stop] = [delimiter.join(row[index:stop])]
        return rows

    def find_overlong_rows(self, records: list[str], rows: list[Any]) -> list[int]:
        """Return the indexes of the `records` that have data past the header's last column.

        `rows` is what `parse_fields` returned for them.
        """
        if not (width := len(self.header)):
            return []
        # Whether each record has over `width` fields, with no Python-level step per record.
        if self.is_csv and '"' in "".join(records):  # then `rows` has all of the fields
            is_wider = map(width.__lt__, map(len, rows))
        else:
            is_wider = map(width.__le__, map(str.count, records, repeat(self.delimiter)))
        return [
            index
            for index in compress(count(), is_wider)
            if "".join(self._parse_record(records[index])[width:]).strip()
        ]

    def _parse_record(self, record: str) -> Sequence[str]:
        rows: list[list[str]] = self.parse_fields([record], -1)[0]
        return rows[0]

    def _strip_quote_padding(self, record: str) -> str:
        """Remove the spaces around quoted fields. Those in other fields are data.

        >>> RowReader("example", ",")._strip_quote_padding('1, "a, ""b"" c" , d')
        '1,"a, ""b"" c", d'
        """
        non_delimiter = f"[^{re.escape(self.delimiter)}]"
        pattern = f'(?<!{non_delimiter}) *("[^"]*(?:""[^"]*)*") *(?!{non_delimiter})'
        return re.sub(pattern, itemgetter(1), record)


class _FirstLineHeaderReader(RowReader):
    """Reads a file whose first record is its header. Every later record is data."""

    def __init__(self, file_prefix: str, file_name: str, delimiter: str | None) -> None:
        first_line = file_prefix.partition("\n")[0]
        super().__init__(file_name, delimiter or detect_header_delimiter(first_line, file_name))
        if records := next(self.read_records([file_prefix], True)):
            self.header_line, self.header = records[0], self._parse_record(records[0])
            self.data_start = records[0].count("\n") + 1
        elif file_prefix:
            raise JobError(
                f"{file_name} has a quote that is never closed, in {quote_excerpt(file_prefix)}"
            )


class _DetectedHeaderReader(RowReader):
    """Reads a table whose header is the row with `column_names`, and drops its non-data rows."""

    def __init__(
        self, file_prefix: str, file_name: str, delimiter: str | None, column_names: Sequence[str]
    ) -> None:
        table = detect_table_with_columns(file_prefix, file_name, delimiter, column_names)
        self.header, self.has_row_numbers = table.header, table.has_row_numbers
        lines = split_lines(file_prefix)
        self.preamble_lines = lines[: table.header_lines.start]
        self.header_line = "\n".join(lines[table.header_lines.start : table.data_start])
        if len(self.header) == 1 and not delimiter:
            delimiter = detect_header_delimiter(self.header_line, file_name)
        super().__init__(file_name, delimiter or table.dialect.delimiter)
        self.is_csv = True
        self.data_start = table.data_start
        self.has_aligned_columns = self.delimiter == " "
        self.has_lenient_quotes = self.delimiter in UNQUOTED_DELIMITERS
        self._dialect = Dialect(self.delimiter, skip_initial_space=self.has_aligned_columns)
        self._quote_parser = None
        if self.has_lenient_quotes:
            self._quote_parser = LenientQuoteParser(self.delimiter, len(self.header))
        self.non_data_rule = NonDataRule(
            self.delimiter, self.header, self._parse_record, header_line=self.header_line
        )

    @property
    def header_key(self) -> Any:
        return get_header_key(self.delimiter, self.header)

    def read_records(self, blocks: Iterable[str], is_last_split: bool) -> Iterator[list[str]]:
        if self._quote_parser:
            return self._quote_parser.read_records(blocks, is_last_split)
        return super().read_records(blocks, is_last_split)

    def parse_fields(self, records: list[str], field_count: int) -> tuple[list[Any], list[int]]:
        if self.has_aligned_columns:
            return list(self._dialect.parse_records([record.strip() for record in records])), []
        if self._quote_parser:
            records = self._quote_parser.escape_records(records)
        return super().parse_fields(records, field_count)


def create_row_reader(
    file_prefix: str, file_name: str, fields: Sequence[str], delimiter: str | None, has_header: bool
) -> RowReader:
    """Create the reader for a file.

    :param file_prefix: needed only if the file may have a header
    :param fields: the columns that the job uses, as names or numbers from 1
    :param delimiter: the user's, or None to detect it
    """
    column_names = [field for field in fields if not field.isdecimal()]
    if (column_names or is_workbook(file_name)) and file_prefix.strip():
        return _DetectedHeaderReader(file_prefix, file_name, delimiter, column_names)
    if has_header and not column_names:
        return _FirstLineHeaderReader(file_prefix, file_name, delimiter)
    return RowReader(file_name, delimiter or "\t")
