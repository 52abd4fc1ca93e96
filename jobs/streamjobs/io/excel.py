"""Reads the only visible sheet with data in an Excel workbook, and formats its rows as CSV."""

from __future__ import annotations

import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO

from streamjobs.errors import JobError, describe_error, quote_excerpt
from streamjobs.io import sheets
from streamjobs.io.csv_writer import format_csv_rows
from streamjobs.io.sheets import IndexedRow, MergedRange, Sheet
from streamjobs.io.xls import XlsReader
from streamjobs.io.xlsx import XlsxReader

_MAX_WORKBOOK_BYTES = 32 << 20
_MAX_CELL_COUNT = 100_000_000  # with the blank cells that give all rows one width
_MAX_TEXT_LENGTH = 1 << 30  # a small file can repeat a shared string in millions of cells
_MAX_SPOOL_MEMORY_BYTES = 16 << 20
_BATCH_SIZE = 1 << 16  # in characters and cells

_ZIP_SIGNATURE = b"PK\x03\x04"
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def read_as_csv(stream: IO[bytes], file_name: str) -> Iterator[bytes]:
    """Yield the rows of the workbook in the seekable `stream` as UTF-8 CSV, in whole records.

    Blank rows, and the blank columns before and after the data, are omitted. Raises JobError if
    the workbook is damaged, encrypted or too large, or has no single sheet to read.
    """
    with tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES, dir=".") as file:
        spool = _RowSpool(file, file_name)
        _load_workbook(stream, file_name, spool)
        rows = spool.read_rows()
        if spool.merged_ranges:
            rows = _fill_merged_cells(rows, spool.merged_ranges)
        for batch in _batch_rows(rows, file_name):
            yield format_csv_rows(row[spool.start_column :] for _, row in batch).encode()


class _RowSpool:
    """Stores a sheet's rows, because its width and merged ranges are known only at its end."""

    def __init__(self, file: IO[bytes], file_name: str) -> None:
        self._file, self._file_name = file, file_name
        self.row_count = 0
        self.merged_ranges: list[MergedRange] = []
        self.start_column = sys.maxsize  # the index of the first column with data
        self._width = self._widest_row_index = self._batch_count = 0

    def write_sheet(self, sheet: Sheet) -> None:
        self.merged_ranges.clear()  # those of an earlier sheet with no data
        rows = self._measure_rows(sheet.read_rows(self.merged_ranges))
        for batch in _batch_rows(rows, self._file_name):
            pickle.dump(batch, self._file)
            self._batch_count += 1

    def read_rows(self) -> Iterator[IndexedRow]:
        """Yield the rows that have data, padded to one width."""
        self._file.seek(0)
        for _ in range(self._batch_count):
            for row_index, row in pickle.load(self._file):
                if len(row) < self._width:
                    row += [""] * (self._width - len(row))
                yield row_index, row

    def _measure_rows(self, rows: Iterable[IndexedRow]) -> Iterator[IndexedRow]:
        """Yield the `rows` that have data, without trailing blank cells, and track their extent."""
        for row_index, row in rows:
            if not any(row):
                continue
            while not row[-1]:
                row.pop()
            if self.start_column and any(row[: self.start_column]):
                self.start_column = next(index for index, field in enumerate(row) if field)
            if len(row) > self._width:
                self._width, self._widest_row_index = len(row), row_index
            self.row_count += 1
            if self.row_count * self._width > _MAX_CELL_COUNT:
                reference = sheets.format_cell_reference(self._widest_row_index, self._width - 1)
                raise JobError(
                    f"{self._file_name} spans more than {_MAX_CELL_COUNT:,} cells, the limit for a "
                    f"workbook: delete any stray cell, such as {reference}, or save it as CSV"
                )
            yield row_index, row


def _load_workbook(stream: IO[bytes], file_name: str, spool: _RowSpool) -> None:
    """Write the data sheet of the workbook in `stream` to `spool`."""
    stream.seek(0)
    content = stream.read(_MAX_WORKBOOK_BYTES + 1)
    if len(content) > _MAX_WORKBOOK_BYTES:
        raise sheets.build_limit_error(file_name, f"more than {_MAX_WORKBOOK_BYTES >> 20} MiB")
    try:
        with closing(_open_reader(content, file_name)) as reader:
            _load_data_sheet(reader.list_sheets(), file_name, spool)
    except (JobError, OSError, MemoryError):  # `content` is in memory, so an OSError is the spool's
        raise
    except Exception as error:  # zipfile, zlib, expat and xlrd each have their own exception types
        raise JobError(
            f"{file_name} is truncated or damaged: {describe_error(error)[:200]}"
        ) from error


def _open_reader(content: bytes, file_name: str) -> XlsxReader | XlsReader:
    """Select the reader by `content`, because an exported file often has the wrong suffix."""
    if content.startswith(_ZIP_SIGNATURE):
        return XlsxReader(content, file_name)
    if content.startswith(_COMPOUND_FILE_SIGNATURE):
        return XlsReader(content, file_name)
    if not content:
        raise EOFError("the file is empty")
    raise sheets.build_format_error(file_name)


def _load_data_sheet(worksheets: list[Sheet], file_name: str, spool: _RowSpool) -> None:
    """Write the only visible sheet with data to `spool`, which stays empty if no sheet has data."""
    visible = (sheet for sheet in worksheets if not sheet.is_hidden)
    for sheet in visible:
        spool.write_sheet(sheet)
        if not spool.row_count:
            continue
        if others := list(filter(_has_data, visible)):
            raise JobError(
                f"{file_name} has several sheets of data, {_join_names([sheet, *others])}: "
                "save the sheet to read as a separate file, or hide the others"
            )
        return
    if hidden := [sheet for sheet in worksheets if sheet.is_hidden and _has_data(sheet)]:
        raise JobError(
            f"{file_name} has data only in hidden sheets, {_join_names(hidden)}: "
            "unhide the sheet to read"
        )


def _has_data(sheet: Sheet) -> bool:
    return any(any(row) for _, row in sheet.read_rows([]))


def _join_names(worksheets: list[Sheet]) -> str:
    return ", ".join(quote_excerpt(sheet.name) for sheet in worksheets)


def _fill_merged_cells(
    rows: Iterable[IndexedRow], merged_ranges: list[MergedRange]
) -> Iterator[IndexedRow]:
    """Repeat a merged cell's value in each of its rows, which could otherwise become equal."""
    merged_ranges.sort(reverse=True)
    active: dict[int, tuple[int, str]] = {}  # by column, a range's last row and value
    for row_index, row in rows:
        for column, (last_row, value) in list(active.items()):
            if row_index > last_row:
                del active[column]
            elif not row[column]:
                row[column] = value
        while merged_ranges and merged_ranges[-1].first_row <= row_index:
            first_row, last_row, column = merged_ranges.pop()
            if first_row == row_index and column < len(row):
                active[column] = last_row, row[column]
        yield row_index, row


def _batch_rows(rows: Iterable[IndexedRow], file_name: str) -> Iterator[list[IndexedRow]]:
    """Group `rows` into lists of about _BATCH_SIZE. Raises JobError if they have too much text."""
    batch = []
    batch_size = total_length = 0
    for indexed_row in rows:
        batch.append(indexed_row)
        text_length = sum(map(len, indexed_row[1]))
        if text_length > sheets.MAX_ROW_BYTES:
            raise sheets.build_row_size_error(file_name)
        total_length += text_length
        batch_size += text_length + len(indexed_row[1])
        if batch_size > _BATCH_SIZE:
            if total_length > _MAX_TEXT_LENGTH:
                excess = f"more than {_MAX_TEXT_LENGTH >> 20} MiB of text"
                raise sheets.build_limit_error(file_name, excess)
            yield batch
            batch, batch_size = [], 0
    if batch:
        yield batch
