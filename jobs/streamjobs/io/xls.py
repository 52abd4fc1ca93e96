"""Reads the sheets of an Excel 97-2003 workbook, with xlrd."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from streamjobs.errors import JobError
from streamjobs.io import sheets
from streamjobs.io.libraries import import_library
from streamjobs.io.sheets import DateSystem, IndexedRow, MergedRange, Sheet

# The name of the stream in which the same container holds an encrypted .xlsx file.
_ENCRYPTED_STREAM_NAME = "EncryptedPackage\0".encode("utf-16-le")
_DIRECTORY_ENTRY_BYTES = 128
_XLWT_SIGNATURE = b"\x5c\x00\x70\x00None    "  # its WRITEACCESS record, which has the user name


class XlsReader:
    """Holds one sheet at a time. The format limits it to 65,536 rows by 256 columns."""

    def __init__(self, content: bytes, file_name: str) -> None:
        self._file_name = file_name
        password_error = JobError(f"{file_name} is password-protected: save it with no password")
        if content.find(_ENCRYPTED_STREAM_NAME) % _DIRECTORY_ENTRY_BYTES == 0:
            raise password_error
        self._xlrd = import_library("xlrd", f"reading {file_name}")
        try:
            with self._keep_surrogates():
                self._book = self._xlrd.open_workbook(
                    file_contents=content,
                    logfile=_NullLog(),  # by default, warnings go to standard output
                    formatting_info=True,
                    on_demand=True,
                    ragged_rows=True,
                    ignore_workbook_corruption=True,  # sectors that some writers list twice
                )
        except self._xlrd.XLRDError as error:
            if "encrypted" in str(error):
                raise password_error from None
            if "find workbook" in str(error):  # another kind of Office document
                raise sheets.build_format_error(file_name) from None
            raise
        self._is_from_xlwt = _XLWT_SIGNATURE in content[:1024]
        date_system = DateSystem(bool(self._book.datemode), int(self._is_from_xlwt))
        formatters = {
            format_id: sheets.create_number_formatter(
                format_id, number_format.format_str, date_system
            )
            for format_id, number_format in self._book.format_map.items()
        }
        self._formatters = [formatters[style.format_key] for style in self._book.xf_list]

    def close(self) -> None:
        self._book.release_resources()

    def list_sheets(self) -> list[Sheet]:
        # Sheet.visibility would load each sheet.
        visibilities = self._book._sheet_visibility
        return [
            Sheet(name, visibilities[index] != 0, partial(self._read_rows, index))
            for index, name in enumerate(self._book.sheet_names())
        ]

    def _read_rows(self, index: int, merged_ranges: list[MergedRange]) -> Iterator[IndexedRow]:
        with self._keep_surrogates():
            sheet = self._book.sheet_by_index(index)
        try:
            merged_ranges += [
                MergedRange(start_row, stop_row - 1, column)
                for start_row, stop_row, column, _ in sheet.merged_cells
                if stop_row - start_row > 1
            ]
            yield from self._format_rows(sheet)
        finally:
            self._book.unload_sheet(index)
            vars(sheet).clear()  # a reference cycle would keep its cells until a full collection

    def _format_rows(self, sheet: Any) -> Iterator[IndexedRow]:
        xlrd = self._xlrd
        for row_index in range(sheet.nrows):
            row = sheet.row_values(row_index)
            for column, cell_type in enumerate(sheet.row_types(row_index)):
                if cell_type == xlrd.XL_CELL_TEXT:
                    # xlwt stores empty text as a blank cell, and as the value of every formula.
                    if self._is_from_xlwt and not row[column]:
                        raise sheets.build_formula_error(self._file_name, row_index, column)
                    if not row[column].isascii():
                        row[column] = _join_surrogates(row[column])
                elif cell_type in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    style_index = sheet.cell_xf_index(row_index, column)
                    row[column] = self._formatters[style_index](row[column])
                elif cell_type == xlrd.XL_CELL_BOOLEAN:
                    row[column] = "TRUE" if row[column] else "FALSE"
                elif cell_type == xlrd.XL_CELL_ERROR:
                    row[column] = xlrd.error_text_from_code.get(row[column], f"#ERR{row[column]}")
            yield row_index, row

    @contextmanager
    def _keep_surrogates(self) -> Iterator[None]:
        """Make xlrd decode text to UTF-16 code units.

        Otherwise it rejects an emoji that spans two records, or that is in a formula's value.
        """
        book, sheet = self._xlrd.book, self._xlrd.sheet
        original = book.unicode
        book.unicode = sheet.unicode = _decode_code_units
        try:
            yield
        finally:
            book.unicode = sheet.unicode = original


def _decode_code_units(data: bytes, encoding: str) -> str:
    text = data.decode(encoding, "surrogatepass")
    if encoding != "utf_16_le" or 2 * len(text) == len(data):
        return text
    return "".join([chr(unit) for (unit,) in struct.iter_unpack("<H", data)])


def _join_surrogates(text: str) -> str:
    """Return `text` with each surrogate pair as one character, and a lone surrogate escaped."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return text.encode(errors="backslashreplace").decode()


class _NullLog:
    def write(self, text: str) -> None:
        """Discard `text`."""
