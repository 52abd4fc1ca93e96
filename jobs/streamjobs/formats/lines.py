"""The input format for whole lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from streamjobs.formats.headers import TableHeaders, keep_lines
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.keys import KeyRule
from streamjobs.io.rows import RowReader, create_row_reader
from streamjobs.io.splits import ParquetSplitReader, SplitReader
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.formats import InputFormat

BLANK_LINES = "blank lines"
DroppedRows = list[tuple[str, str]]  # a reason and a line for each


def read_rows(
    reader: RowReader,
    split: SplitReader,
    context: TaskContext | None,
    skip_blank: bool = False,
    dropped_rows: DroppedRows | None = None,
) -> Iterator[list[str]]:
    """Yield the data rows of each block of `split`.

    :param context: counts the other rows. With None, as for side input, nothing in the split
        counts as read or dropped.
    :param skip_blank: drop lines that are empty or only whitespace
    :param dropped_rows: if given, it gets the other rows of a block before that is yielded
    """
    split.record_count = 0

    def read_and_finish() -> Iterator[list[str]]:
        yield from reader.read_rows(split, split.is_first, split.is_last)
        if reader.dropped_rows:
            yield []

    for rows in read_and_finish():
        if skip_blank and len(nonblank_rows := list(filter(str.strip, rows))) < len(rows):
            reader.dropped_rows += [(BLANK_LINES, row) for row in rows if not row.strip()]
            rows = nonblank_rows
        if context is not None:
            split.record_count += len(rows) + len(reader.dropped_rows)
            for reason, _ in reader.dropped_rows:
                context.count_dropped(reason)
        if dropped_rows is not None:
            dropped_rows += reader.dropped_rows
        reader.dropped_rows.clear()
        yield rows


def _decode_lines(lines: Any) -> list[str]:
    from streamjobs.io.arrow_bytes import to_strings

    return to_strings(lines)


class Lines(InputFormat):
    """Gives the mapper each distinct line and its count. A row of Parquet is a line of CSV.

    :param header: the first line of each file is a header, which the method `header` returns
    :param skip_blank: drop lines that are empty or only whitespace
    :param counted: if false, duplicates are dropped and every count is None
    :param table: read the input as a table. The delimiter comes from this rule or from the header,
        and a quoted line break does not end a line.
    """

    reads_columns = has_arrow_pairs = True
    _fields: Sequence[str] = ()  # the columns that the job names

    def __init__(
        self,
        *,
        header: bool = False,
        skip_blank: bool = False,
        counted: bool = True,
        table: KeyRule | None = None,
    ) -> None:
        self._has_header = header
        self._skip_blank = skip_blank
        self._rule = table or KeyRule(delimiter="\t")
        self.is_counted = counted
        self.reads_tables = header or self._rule.delimiter not in (None, "\t")

    def tokens(self, split: SplitReader) -> Iterator[list[Any]]:
        if isinstance(split, ParquetSplitReader):
            # Without PyArrow, it is opening the table that must fail, with its own message.
            return map(_decode_lines, self._read_parquet_lines(split))
        reader, convert_lines = self._open_lines(split)
        return map(convert_lines, read_rows(reader, split, self.context, self._skip_blank))

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[Any]:
        from streamjobs.io.arrow_counts import build_key_batch

        for split in splits:
            for keys in self._read_line_arrays(split):
                yield build_key_batch(keys, self.is_counted)

    def _read_line_arrays(self, split: SplitReader) -> Iterator[Any]:
        from streamjobs.formats.row_arrays import read_row_arrays
        from streamjobs.io.arrow_bytes import from_strings, to_strings

        if isinstance(split, ParquetSplitReader):
            return self._read_parquet_lines(split)
        reader, convert_lines = self._open_lines(split)
        arrays = read_row_arrays(reader, split, self.context, self._skip_blank)
        if convert_lines is keep_lines:
            return arrays
        return (from_strings(convert_lines(to_strings(lines))) for lines in arrays)

    def _open_lines(self, split: SplitReader) -> tuple[RowReader, Callable[[list[str]], list[str]]]:
        """Return the reader of `split`, and the function that gives its rows the united columns."""
        reader = self._create_reader(split, self._fields)
        self.headers.add_header(reader, split, False)
        return reader, self.headers.create_line_converter(reader, False)

    def validate_metadata(self) -> None:
        self.headers.resolve_table()

    @cached_property
    def headers(self) -> TableHeaders:
        return TableHeaders(self.context, self.config, self._fields)

    def header(self, new_column: str | None = None) -> str | None:
        """Return the input's header line, or None. Call it from a reducer or an output format.

        :param new_column: the name of a column to insert before the others
        """
        if not (table := self.headers.resolve_table()):
            return None
        header = table.header
        if new_column is None:
            return header.line
        new_columns = [new_column, ""] if header.has_row_numbers else [new_column]
        return header.delimiter.join([*new_columns, header.line])

    def get_delimiter(self) -> str:
        """Return the header's delimiter, or a tab. Call it from a reducer or an output format."""
        table = self.headers.resolve_table()
        return table.header.delimiter if table else "\t"

    def _create_reader(self, split: SplitReader, fields: Sequence[str]) -> RowReader:
        prefix = split.read_prefix() if self.reads_tables or is_workbook(split.name) else ""
        return create_row_reader(prefix, split.name, fields, self._rule.delimiter, self._has_header)

    def _read_parquet_lines(self, split: ParquetSplitReader) -> Iterator[Any]:
        """Yield the rows of `split` as binary arrays of CSV lines."""
        with split.open_table() as table:
            from streamjobs.formats.parquet_rows import ParquetRowReader

            reader = ParquetRowReader(table, split, self.headers, self.context)
            yield from map(reader.format_line_column, reader.read_batches(self._skip_blank))
