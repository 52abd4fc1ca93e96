"""Finds the columns that give the time of day of a catalog's dates."""

from __future__ import annotations

import re

from streamjobs.io.timestamp_columns import parse_times_of_day
from streamjobs.io.timestamps import expand_exponents
from streamjobs.seismic.schema.date_encodings import OriginTimeColumns
from streamjobs.seismic.schema.header import CatalogTable

TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_SECONDS = re.compile(r"[0-5]?\d(\.\d*)?")


def add_time_of_day(table: CatalogTable, dates: OriginTimeColumns) -> OriginTimeColumns:
    columns = _find_time_of_day(table, dates)
    fields = table.sample_column(columns[0]) if len(columns) == 1 else []
    needs_zero_padding = any(len(field) in (5, 6) and field.isdecimal() for field in fields)
    return dates._replace(time=columns, needs_zero_padding=needs_zero_padding)


def _find_time_of_day(table: CatalogTable, dates: OriginTimeColumns) -> tuple[int, ...]:
    """Return the columns of the time of day, or () if it is in the date's column or in none."""
    date_column, has_date_parts = dates.date[-1], len(dates.date) == 3
    if len(dates.date) == 1:
        times = parse_times_of_day(table.sample_column(date_column), False)
        is_whole_timestamp = dates.convert_date not in (None, expand_exponents)
        if is_whole_timestamp or 2 * sum(map(bool, times)) > len(times):
            return ()
    hour, minute, second = (table.get_columns(role)[:1] for role in ("hour", "minute", "second"))
    minute = minute or table.get_columns("month")[1:2]  # a second "mm"
    if hour and minute and has_date_parts:
        return (*hour, *minute, *second)

    def get_distance(column: int) -> tuple[int, bool]:
        return abs(column - date_column), column < date_column  # a tie goes to the later column

    zone = table.get_role(date_column).zone
    named_columns = sorted(
        set(table.get_columns("time") + table.get_columns("hour")).difference(dates.date),
        key=lambda column: (table.get_role(column).zone != zone, get_distance(column)),
    )
    unnamed_columns = (
        column
        for column in range(table.width)
        if not table.get_role(column).role and column not in dates.date
    )
    for column in named_columns or sorted(unnamed_columns, key=get_distance):
        fields = table.sample_column(column, 10)
        if named_columns or any(map(TIME_OF_DAY.match, fields)):
            times = parse_times_of_day(fields, True)
            if 2 * times.count(None) < len(times):
                return (column,)
    if hour and minute:
        return (*hour, *minute, *second)
    # An hour and a minute may follow the day with no names of their own.
    column = max(dates.date) + 1
    is_named = any(table.header[column : column + 1])
    if not has_date_parts or (is_named and table.get_role(column).role not in ("time", "hour")):
        return ()
    max_hour, max_minute = (get_integer_range(table, index)[1] for index in (column, column + 1))
    if not (0 <= max_hour <= 24 and 0 <= max_minute < 60):
        return ()
    return tuple(range(column, column + (3 if _is_unnamed_seconds(table, column + 2) else 2)))


def _is_unnamed_seconds(table: CatalogTable, column: int) -> bool:
    """Return whether `column`, which follows the minute, holds seconds.

    Its values could also be latitudes, so the header must name another column as the latitude.
    """
    has_other_name = (
        any(table.header[column : column + 1]) and table.get_role(column).role != "time"
    )
    if has_other_name or not table.get_columns("latitude"):
        return False
    fields = table.sample_column(column)
    return bool(fields) and all(map(_SECONDS.fullmatch, fields))


def get_integer_range(table: CatalogTable, column: int) -> tuple[int, int]:
    """Return the minimum and maximum of a column of small integers, or else (-1, -1)."""
    fields = table.sample_column(column)
    if not fields or not all(re.fullmatch(r"\d{1,4}(\.0+)?", field) for field in fields):
        return -1, -1
    values = [int(float(field)) for field in fields]
    return min(values), max(values)
