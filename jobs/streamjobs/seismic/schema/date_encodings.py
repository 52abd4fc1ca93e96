"""Detects how a column, or three, encode dates: as text, as Unix times or with decimal years."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from streamjobs.io.timestamp_columns import get_zone_text, parse_dates
from streamjobs.io.timestamps import (
    INVALID_DATE,
    DateFormat,
    epoch_to_iso,
    expand_exponents,
    parse_utc_offset,
)
from streamjobs.seismic.query import ParseOptions
from streamjobs.seismic.schema.header import CatalogTable

# yymmddhhmm, yymmddhhmmss or yyyymmddhh, which could be mistaken for epoch seconds
_MONTH_TO_HOUR = r"(0[1-9]|1[0-2])[0-3]\d([01]\d|2[0-3])"
_COMPACT_TIMESTAMP = re.compile(
    rf"(\d\d{_MONTH_TO_HOUR}([0-5]\d){{1,2}}|(19|20)\d\d{_MONTH_TO_HOUR})(\.\d+)?"
)
# By digit count. Epoch seconds have 9 or 10 digits, and each finer unit has three more.
_EPOCH_UNITS_PER_SECOND = {digits + 3 * n: 1000**n for n in range(4) for digits in (9, 10)}
_NUMBER = re.compile(r"-?(\d+)(\.\d+)?")
_MAX_ROUNDING_SECONDS = 100  # that of a Unix time with the eight digits that MATLAB saves


class OriginTimeColumns(NamedTuple):
    date: tuple[int, ...]  # one column, or year, month and day
    time: tuple[int, ...] = ()  # none, one column, or hour, minute and perhaps second
    convert_date: Callable[[str], str] | None = None  # rewrites a date for the column parser
    is_epoch: bool = False
    needs_zero_padding: bool = False  # times are hhmmss without their leading zeros


def get_date_fraction(fields: list[str], date_format: DateFormat | None) -> float:
    return 1 - parse_dates(fields, date_format).count(INVALID_DATE) / len(fields) if fields else 0


def is_mostly_future(fields: list[str], options: ParseOptions) -> bool:
    days = [
        min(day for day in candidates if day is not None)
        for candidates in parse_dates(fields, options.date_format)
        if candidates != INVALID_DATE
    ]
    return 2 * sum(day > options.max_day for day in days) > len(days)


def detect_date_encoding(
    table: CatalogTable, column: int, options: ParseOptions
) -> OriginTimeColumns | None:
    """Return how to read `column` as dates, or None if it has none or they are in the future."""
    fields, date_format = table.sample_column(column), options.date_format
    if is_mostly_future(fields, options):
        return None
    date_fraction = get_date_fraction(fields, date_format)
    if date_format:
        reads_unknown_zones = any(
            (zone := get_zone_text(field))
            and parse_utc_offset(zone) is None
            and date_format.to_iso(field) != field
            for field in fields
        )
        if reads_unknown_zones or (
            date_fraction <= 0.5
            and get_date_fraction(list(map(date_format.to_iso, fields)), None) > date_fraction
        ):
            return OriginTimeColumns((column,), convert_date=date_format.to_iso)
    if date_fraction > 0.5:
        return OriginTimeColumns((column,))
    numbers = list(map(expand_exponents, fields))
    if numbers != fields and get_date_fraction(numbers, date_format) > 0.5:  # 2.0210313E7
        return OriginTimeColumns((column,), convert_date=expand_exponents)
    if all(map(_COMPACT_TIMESTAMP.fullmatch, numbers)):
        return None
    lengths = [len(match[1]) for match in map(_NUMBER.fullmatch, numbers) if match]
    if 2 * len(lengths) > len(fields) and (units := _EPOCH_UNITS_PER_SECOND.get(max(lengths))):
        # One value may be short because it ends in zeros, but not all of them.
        pairs = zip(fields, numbers)
        if all(_is_rounded(field, units) for field, number in pairs if _NUMBER.fullmatch(number)):
            return None
        convert_date = partial(_convert_epoch, units_per_second=units)
        return OriginTimeColumns((column,), convert_date=convert_date, is_epoch=True)
    return OriginTimeColumns((column,)) if date_fraction else None


def _is_rounded(field: str, units_per_second: int) -> bool:
    """Return whether the last digit of the Unix time `field` is too coarse to give its day."""
    with suppress(ArithmeticError, TypeError):
        last_digit_value = Decimal(10) ** Decimal(field).as_tuple().exponent  # type: ignore[operator]
        return last_digit_value > _MAX_ROUNDING_SECONDS * units_per_second
    return False


def _convert_epoch(field: str, units_per_second: int) -> str:
    """Like `epoch_to_iso`, but leave unreadable what a spreadsheet has rounded, as in 1.62E+12."""
    if "E+" in field and _is_rounded(field, units_per_second):
        return field
    return epoch_to_iso(field, units_per_second)


def combine_date_parts(table: CatalogTable, columns: tuple[int, ...]) -> OriginTimeColumns:
    fields = [field for column in columns for field in table.sample_column(column)]
    has_exponents = any(expand_exponents(field) != field for field in fields)
    years = map(expand_exponents, table.sample_column(columns[0]))
    if any(re.fullmatch(r"\d{4}\.\d*[1-9]\d*", year) for year in years) or (
        has_exponents and _is_at_new_year(table, columns)
    ):
        return OriginTimeColumns(columns, convert_date=_convert_decimal_year)
    return OriginTimeColumns(columns, convert_date=expand_exponents if has_exponents else None)


def _is_at_new_year(table: CatalogTable, columns: tuple[int, ...]) -> bool:
    """Return whether all rows are within an hour of a new year, where decimal years look whole."""
    if not (hour_columns := table.get_columns("hour")):
        return False
    samples = [table.sample_column(column) for column in (*columns[1:], hour_columns[0])]
    with suppress(ValueError):
        return {tuple(map(float, row)) for row in zip(*samples)} <= {(12, 31, 23), (1, 1, 0)}
    return False


def _convert_decimal_year(date_parts: str) -> str:
    """Make the year of `date_parts` whole. The month shows if it was rounded up to the next year.

    >>> _convert_decimal_year("2016.53|7|13"), _convert_decimal_year("2017.000|12|31")
    ('2016|7|13', '2016|12|31')
    """
    with suppress(ValueError, OverflowError):
        year, month, day = expand_exponents(date_parts).split("|")
        is_decimal = float(year) % 1 or ("." in year and float(month) == 12)
        fraction = (float(month) - 0.5) / 12 if is_decimal else 0
        return f"{round(float(year) - fraction)}|{month}|{day}"
    return date_parts
