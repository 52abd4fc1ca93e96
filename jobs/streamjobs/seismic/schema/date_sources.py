"""Lists and compares a catalog's date *sources*: single columns, or year, month and day."""

from __future__ import annotations

import re
from itertools import product
from typing import NamedTuple

from streamjobs.errors import quote_excerpt
from streamjobs.io.days import DAY_SECONDS
from streamjobs.io.tables import Row
from streamjobs.io.timestamp_columns import parse_dates, parse_times_of_day
from streamjobs.seismic.query import ParseOptions
from streamjobs.seismic.schema import errors
from streamjobs.seismic.schema.column_names import infer_role
from streamjobs.seismic.schema.date_encodings import (
    OriginTimeColumns,
    combine_date_parts,
    detect_date_encoding,
    get_date_fraction,
    is_mostly_future,
)
from streamjobs.seismic.schema.header import CatalogTable
from streamjobs.seismic.schema.time_of_day_columns import add_time_of_day

MAX_OFFSET_SECONDS = 14 * 3600  # of any time zone
_SAMPLE_ROWS = 60
_MIN_EXPLAINED_FRACTION = 0.9  # of the rows, for two sources that differ by a time zone
# The Persian, Hijri, Saka and Minguo calendars are further behind, as are two-digit years.
_MIN_CALENDAR_LAG_DAYS = 50 * 365
# By zone, the rank of a name that says "date" or "time" and nothing else, unlike "Date felt"
_EXACT_RANKS = {role.zone: role.rank for role in map(infer_role, ("time", "time UTC", "time LT"))}

_Sources = tuple[OriginTimeColumns, OriginTimeColumns]  # the selected one is first


class _RowPair(NamedTuple):
    """What two sources say in one row."""

    row: Row
    days: tuple[int, int]
    seconds: tuple[int | None, int | None]  # since midnight


def find_named_sources(table: CatalogTable, options: ParseOptions) -> list[OriginTimeColumns]:
    """Return the sources that are named as dates, and whose dates are not mostly in the future."""
    sources = [detect_date_encoding(table, column, options) for column in table.get_columns("time")]
    year, month, day = (table.get_columns(role)[:1] for role in ("year", "month", "day"))
    if year and month and day:
        first_days = [f"{field}|1|1" for field in table.sample_column(year[0])]
        if not is_mostly_future(first_days, options):
            sources.append(combine_date_parts(table, (*year, *month, *day)))
    return [source for source in sources if source]


def find_other_date_columns(
    table: CatalogTable, selected: OriginTimeColumns, options: ParseOptions
) -> list[tuple[int, ...]]:
    """Return the columns of each source but `selected`, whatever its name, in column order."""
    candidates = {source.date for source in find_named_sources(table, options)}
    candidates.update(
        (column,)
        for column in range(table.width)
        if get_date_fraction(table.sample_column(column), options.date_format) > 0.5
    )
    return sorted(candidates - {selected.date})


def check_sources_agree(
    table: CatalogTable, file_name: str, selected: OriginTimeColumns, options: ParseOptions
) -> None:
    """Raise FatalSchemaError if another source of origin times contradicts `selected`."""
    for source in find_named_sources(table, options):
        role = table.get_role(source.date[0])
        is_exact = len(source.date) == 3 or role.rank >= _EXACT_RANKS[role.zone]
        if source.date == selected.date or not is_exact:
            continue
        sources = selected, add_time_of_day(table, source)
        rows = table.rows[:: 1 + len(table.rows) // _SAMPLE_ROWS]
        pairs = [pair for row in rows if (pair := _parse_pair(row, sources, options))]
        conflicts = [
            pair for pair in pairs if 0 != pair.days[0] - pair.days[1] < _MIN_CALENDAR_LAG_DAYS
        ]
        if (
            2 * len(conflicts) > len(pairs)
            and not _is_placeholder(pairs, source.date[0] in selected.time)
            and not _differ_by_zone(table, sources, pairs)
        ):
            row = conflicts[0].row
            example = [_quote_date(row, columns) for columns in sources]
            raise errors.build_disagreement_error(
                table, file_name, [selected.date, source.date], example
            )


def parse_row_days(row: Row, columns: OriginTimeColumns, options: ParseOptions) -> list[int]:
    """Return the day in the `columns` of `row`, as written, under each valid date order."""
    (candidates,) = parse_dates([_get_date_text(row, columns)], options.date_format)
    return [day for day in candidates if day is not None]


def _join_fields(row: Row, columns: tuple[int, ...], delimiter: str) -> str:
    return delimiter.join(row[column].strip() if column < len(row) else "" for column in columns)


def _get_date_text(row: Row, columns: OriginTimeColumns) -> str:
    text = _join_fields(row, columns.date, "|")
    return columns.convert_date(text) if columns.convert_date else text


def _quote_date(row: Row, columns: OriginTimeColumns) -> str:
    return quote_excerpt(re.sub(r"\.0+(?=,|$)", "", _join_fields(row, columns.date, ",")))


def _parse_seconds(row: Row, columns: OriginTimeColumns) -> int | None:
    if not columns.time:  # a spreadsheet adds 00:00 to a date
        return parse_times_of_day([_get_date_text(row, columns)], False)[0] or None
    text = _join_fields(row, columns.time, ":")
    return parse_times_of_day([text.zfill(6) if columns.needs_zero_padding else text], True)[0]


def _parse_pair(row: Row, sources: _Sources, options: ParseOptions) -> _RowPair | None:
    """Return None unless both `sources` have a date. Of ambiguous dates, use the closest."""
    day_pairs = product(*(parse_row_days(row, columns, options) for columns in sources))
    if not (days := min(day_pairs, key=lambda pair: abs(pair[0] - pair[1]), default=None)):
        return None
    seconds = _parse_seconds(row, sources[0]), _parse_seconds(row, sources[1])
    # 24:00:00 in one source is 00:00:00 of the next day in the other.
    is_same_day = len({day + (time == DAY_SECONDS) for day, time in zip(days, seconds)}) == 1
    return _RowPair(row, (days[0], days[0] if is_same_day else days[1]), seconds)


def _is_placeholder(pairs: list[_RowPair], is_time_column: bool) -> bool:
    """Return whether the second source has one constant date, as some programs add to a time."""
    selected_days, other_days = map(set, zip(*(pair.days for pair in pairs)))
    is_adjacent = abs(min(selected_days) - min(other_days)) <= 1
    return len(other_days) == 1 and (len(selected_days) > 1 or (is_time_column and not is_adjacent))


def _differ_by_zone(table: CatalogTable, sources: _Sources, pairs: list[_RowPair]) -> bool:
    """Return whether UTC offsets explain the dates of nearly all `pairs`."""
    first_columns, second_columns = ({*source.date, *source.time} for source in sources)
    has_two_times = first_columns.isdisjoint(second_columns)
    has_two_zones = len({table.get_role(source.date[0]).zone for source in sources}) == 2

    def is_explained(pair: _RowPair, timed_index: int) -> bool:
        """Test `pair`. A time of day that the sources share belongs to that with `timed_index`."""
        day_difference = pair.days[1 - timed_index] - pair.days[timed_index]
        seconds, other_seconds = pair.seconds[timed_index], pair.seconds[1 - timed_index]
        if seconds is None:
            return abs(day_difference) <= (1 if has_two_zones else 0)
        min_offset = day_difference * DAY_SECONDS - seconds  # to the start of the other day
        if has_two_times and other_seconds is not None:
            return abs(min_offset + other_seconds) <= MAX_OFFSET_SECONDS + 60
        return -MAX_OFFSET_SECONDS - DAY_SECONDS < min_offset <= MAX_OFFSET_SECONDS

    return any(
        sum(is_explained(pair, index) for pair in pairs) >= _MIN_EXPLAINED_FRACTION * len(pairs)
        for index in (0, 1)
    )
