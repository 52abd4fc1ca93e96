"""What the readers of both Excel formats share: a sheet, its limits and the text of a number."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from streamjobs.errors import JobError
from streamjobs.io.days import DAY_MICROS

MAX_ROW_BYTES = 8 << 20

NumberFormatter = Callable[[float], str]
# A row's index, and the text of its cells from column A. Trailing blank cells may be absent.
IndexedRow = tuple[int, list[str]]

_EPOCH_1900, _EPOCH_1904 = date(1899, 12, 30).toordinal(), date(1904, 1, 1).toordinal()
_FALSE_LEAP_DAY = 60  # 1900-02-29, which exists only in Excel's calendar

# Codes that stand for the built-in formats, which a workbook does not define and the locale varies.
_BUILTIN_FORMAT_CODES = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59), *range(71, 82)], "d"),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], "h"),
    **dict.fromkeys([46, 79], "[h]"),
}
# Quoted and escaped text, padding, colors, conditions and locales, but not [h], [m] or [s].
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]')


class MergedRange(NamedTuple):
    """The first column of merged cells that span several rows. Only `first_row` stores a value."""

    first_row: int
    last_row: int
    column: int


class Sheet(NamedTuple):
    """A worksheet. `read_rows` also appends the sheet's merged ranges to its argument."""

    name: str
    is_hidden: bool
    read_rows: Callable[[list[MergedRange]], Iterator[IndexedRow]]


class DateSystem(NamedTuple):
    """How a workbook's serial numbers map to days.

    Excel shows no date before 1900, so its writers disagree on them. Most count back from
    1899-12-30. XlsxWriter and xlwt count back from 1899-12-31, which is a `negative_offset` of 1.
    """

    is_1904: bool
    negative_offset: int


def format_cell_reference(row_index: int, column_index: int) -> str:
    """Return the A1 reference of a cell.

    >>> format_cell_reference(0, 25), format_cell_reference(9, 16383)
    ('Z1', 'XFD10')
    """
    letters = ""
    while column_index >= 0:
        letters = chr(ord("A") + column_index % 26) + letters
        column_index = column_index // 26 - 1
    return f"{letters}{row_index + 1}"


def build_formula_error(file_name: str, row_index: int, column_index: int) -> JobError:
    return JobError(
        f"{file_name} has a formula with no stored value in cell "
        f"{format_cell_reference(row_index, column_index)}: recalculate and save the workbook in "
        "Excel or LibreOffice"
    )


def build_limit_error(file_name: str, excess: str) -> JobError:
    return JobError(f"{file_name} has {excess}, the limit for a workbook: save it as CSV")


def build_row_size_error(file_name: str) -> JobError:
    return build_limit_error(file_name, f"a row of more than {MAX_ROW_BYTES >> 20} MiB")


def build_format_error(file_name: str) -> JobError:
    return JobError(
        f"{file_name} is not in the .xlsx or .xls format: save it as .xlsx or CSV, or if it is "
        "text, give it a name that ends in .csv"
    )


def create_number_formatter(
    format_id: int, format_code: str | None, date_system: DateSystem
) -> NumberFormatter:
    """Return the formatter for cells with a number format. `format_code` is None if built in.

    The format selects only the type. It never rounds a value or hides a part of it.

    >>> codes = ['0.0 "days"', "[Red]d-mmm", "h:mm AM/PM", "[h]:mm"]
    >>> [create_number_formatter(164, code, DateSystem(False, 0))(1.5) for code in codes]
    ['1.5', '1900-01-01 12:00:00', '1900-01-01 12:00:00', '36:00:00']
    """
    code = format_code or _BUILTIN_FORMAT_CODES.get(format_id, "")
    code = _FORMAT_LITERAL.sub("", code.lower()).partition(";")[0]
    if "[" in code:
        return _format_duration
    has_time = "h" in code or "s" in code
    has_date = "d" in code or "y" in code or ("m" in code and not has_time)
    if has_date or has_time:
        return partial(_format_serial, date_system, has_date)
    return format_number


def format_number(value: float) -> str:
    """Return the shortest text of `value`. An integer of up to 21 digits has no exponent.

    >>> [format_number(value) for value in (20210313.0, 0.1, 1.23456789012345e18, 1e300)]
    ['20210313', '0.1', '1234567890123450000', '1e+300']
    """
    text = repr(value + 0.0)  # the addition turns -0.0 into 0.0
    if "e" in text and 1 < abs(value) < 1e21:
        return format(Decimal(text), "f")
    return text.removesuffix(".0")


def _format_serial(date_system: DateSystem, has_date: bool, serial: float) -> str:
    """Return `serial` in ISO 8601, or as a number if it is outside the years 1 to 9999."""
    if not has_date and serial < 1:
        return _format_duration(serial)
    try:
        day, microseconds = divmod(_round_to_microseconds(serial), DAY_MICROS)
        text = _format_day(day, date_system)
    except (ValueError, OverflowError):
        return format_number(serial)
    return f"{text} {_format_clock(microseconds)}" if microseconds else text


@lru_cache(maxsize=1 << 14)
def _format_day(day: int, date_system: DateSystem) -> str:
    if date_system.is_1904:
        return date.fromordinal(_EPOCH_1904 + day).isoformat()
    if day == _FALSE_LEAP_DAY:
        return "1900-02-29"
    offset = date_system.negative_offset if day < 0 else int(day < _FALSE_LEAP_DAY)
    return date.fromordinal(_EPOCH_1900 + day + offset).isoformat()


def _format_duration(days: float) -> str:
    if not abs(days) < 1e9:
        return format_number(days)
    microseconds = _round_to_microseconds(days)
    return "-" * (microseconds < 0) + _format_clock(abs(microseconds))


def _format_clock(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, 1_000_000)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:06}" if fraction else text


def _round_to_microseconds(days: float) -> int:
    """Return `days` in microseconds: whole milliseconds, if the rest is only rounding error.

    The error is that of a writer's arithmetic, or of the 15 or 16 digits that some writers store.
    """
    milliseconds = round(days * 86_400_000)
    rounded_days = milliseconds / 86_400_000
    if abs(rounded_days - days) <= math.ulp(days) or any(
        float(f"{rounded_days:.{digits}g}") == days for digits in (15, 16)
    ):
        return milliseconds * 1000
    whole_days, fraction = divmod(days, 1)
    return int(whole_days) * DAY_MICROS + round(fraction * DAY_MICROS)
