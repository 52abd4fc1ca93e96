"""Finds the columns that give a catalog's origin times."""

from __future__ import annotations

import re

from streamjobs.errors import JobError
from streamjobs.io.days import DAY_SECONDS
from streamjobs.io.tables import Row
from streamjobs.io.timestamp_columns import (
    get_zone_text,
    parse_instant,
    parse_times_of_day,
)
from streamjobs.io.timestamps import parse_utc_offset
from streamjobs.io.zone_abbreviations import find_abbreviations_in_name
from streamjobs.seismic.query import ParseOptions
from streamjobs.seismic.schema import errors
from streamjobs.seismic.schema.column_names import EXACT_MATCH_RANK
from streamjobs.seismic.schema.date_encodings import (
    OriginTimeColumns,
    combine_date_parts,
    detect_date_encoding,
    get_date_fraction,
    is_mostly_future,
)
from streamjobs.seismic.schema.date_sources import (
    MAX_OFFSET_SECONDS,
    check_sources_agree,
    parse_row_days,
)
from streamjobs.seismic.schema.header import CatalogTable
from streamjobs.seismic.schema.time_of_day_columns import (
    TIME_OF_DAY,
    add_time_of_day,
    get_integer_range,
)

_MIN_DATE_LENGTH = len("20210313")
# Every UTC offset is a whole number of quarter hours.
_OFFSET_STEP_SECONDS = 15 * 60
_ROUNDING_SECONDS = 60  # one of two columns may omit the seconds
_FDSN_HEADER = ["eventid", "time", "latitude", "longitude", "depth/km"]  # its times are in UTC
# The evidence for a column's zone, above column_names.LOCAL_ZONE and NO_ZONE.
_OFFSET_IN_NAME, _UTC_IN_NAME, _ZONE_IN_VALUES = 1, 2, 3


def find_origin_time_columns(
    table: CatalogTable, file_name: str, options: ParseOptions
) -> OriginTimeColumns:
    """Return the origin time's columns: --date-column, or else by name, or else by content."""
    if options.date_column:
        given_dates = _find_given(table, file_name, options.date_column, options)
        columns = add_time_of_day(table, given_dates)
        _check_input_zone(table, file_name, columns, options)
        return columns
    if table.rows:
        dates = _find_by_name(table, file_name, options)
        dates = dates or _find_by_content(table, file_name, options)
        columns = _prefer_utc(table, file_name, add_time_of_day(table, dates), options)
        check_sources_agree(table, file_name, columns, options)
        _check_input_zone(table, file_name, columns, options)
        return columns
    has_date_name = table.get_columns("time") or table.get_columns("year")
    if table.header and (not has_date_name or TIME_OF_DAY.search("|".join(table.header))):
        raise errors.build_no_dates_error(table, file_name)
    return OriginTimeColumns((0,))  # the catalog is empty


def is_fdsn_text(table: CatalogTable) -> bool:
    return [name.lower() for name in table.header[: len(_FDSN_HEADER)]] == _FDSN_HEADER


def get_header_utc_offset(table: CatalogTable, columns: OriginTimeColumns) -> int | None:
    """Return the UTC offset in seconds that the header or the format gives to `columns`, if any."""
    if is_fdsn_text(table):
        return 0
    roles = [table.get_role(column) for column in columns.date + columns.time]
    offsets = {role.utc_offset for role in roles if role.zone}
    if 0 not in offsets:  # "Local date" agrees with "Time (JST)"
        offsets.discard(None)
    return offsets.pop() if len(offsets) == 1 else None


def is_always_midnight(table: CatalogTable, columns: OriginTimeColumns) -> bool:
    """Return whether no sampled row has a time other than 00:00, which a spreadsheet adds."""
    if len(columns.time) > 1 or columns.convert_date or len(table.rows) <= 2:
        return False
    times = parse_times_of_day(table.sample_column(columns.date[0]), False)
    if columns.time:
        times += parse_times_of_day(table.sample_column(columns.time[0]), True)
    return not any(times)


# The date


def _find_given(
    table: CatalogTable, file_name: str, date_column: str, options: ParseOptions
) -> OriginTimeColumns:
    """Find --date-column, which is one column, or three with commas between them."""
    indexes = [table.find_column(date_column, file_name)]
    if indexes == [None]:
        indexes = [table.find_column(name, file_name) for name in date_column.split(",")]
    columns = tuple(index for index in indexes if index is not None)
    if None in indexes or len(columns) not in (1, 3):
        raise table.build_missing_column_error(file_name, date_column)
    if len(columns) == 3:
        return combine_date_parts(table, columns)
    return detect_date_encoding(table, columns[0], options) or OriginTimeColumns(columns)


def _find_by_name(
    table: CatalogTable, file_name: str, options: ParseOptions
) -> OriginTimeColumns | None:
    named_columns = table.get_columns("time")
    year, month, day = (table.get_columns(role)[:1] for role in ("year", "month", "day"))
    years = table.sample_column(year[0]) if year else []
    has_date_parts = (
        year and month and day and not is_mostly_future([f"{y}|1|1" for y in years], options)
    )
    for column in named_columns:
        # "Date" comes before year, month and day, but "Local date" and "Date felt" do not.
        if has_date_parts and table.get_role(column).rank < EXACT_MATCH_RANK:
            continue
        if dates := detect_date_encoding(table, column, options):
            return dates
    if has_date_parts:
        if years and not options.date_format and all(re.fullmatch(r"\d\d?", y) for y in years):
            raise JobError(f"{file_name} has two-digit years: pass --date-format %y-%m-%d")
        return combine_date_parts(table, (*year, *month, *day))
    if any(errors.diagnose_dates(table.sample_column(column), True) for column in named_columns):
        # The dates of any other column would not be the origin times.
        raise errors.build_no_dates_error(table, file_name)
    return None


def _find_by_content(
    table: CatalogTable, file_name: str, options: ParseOptions
) -> OriginTimeColumns:
    excluded_columns = _get_excluded_columns(table)
    samples = {
        column: fields
        for column in range(table.width)
        if column not in excluded_columns
        and (fields := table.sample_column(column))
        and 2 * len(fields) >= min(len(table.rows), 20)  # it is not mostly blank
        and get_date_fraction(fields, options.date_format) > 0.5
    }
    columns = [column for column in samples if not is_mostly_future(samples[column], options)]
    # Eight digits may be a date or an id, so any other format comes first.
    columns = [column for column in columns if not "".join(samples[column]).isdecimal()] or columns
    if columns:
        return OriginTimeColumns((_select_earliest(table, file_name, columns),))
    if date_parts := _find_unnamed_date_parts(table):
        return OriginTimeColumns(date_parts)
    year, month, day = (table.get_columns(role)[:1] for role in ("year", "month", "day"))
    if samples or (year and month and day):
        raise errors.build_future_dates_error(table, file_name)
    if not options.needs_day:
        for columns in year + month, table.get_columns("time")[:1]:
            fields = table.sample_column(columns[0]) if columns else []
            if any(re.match(r"-?\d{4}\b", field) for field in fields):
                return OriginTimeColumns(tuple(columns))
    raise errors.build_no_dates_error(table, file_name)


def _get_excluded_columns(table: CatalogTable) -> set[int]:
    """Return the columns that may look like dates, but are named as something else."""
    roles = "updated", "other time", "id"
    return {column for role in roles for column in table.get_columns(role)}


def _select_earliest(table: CatalogTable, file_name: str, columns: list[int]) -> int:
    """Return the origin time among date `columns`: any review or update comes after it."""
    if len(columns) == 1:
        return columns[0]
    rows = [row for row in table.rows[:200] if len(row) > max(columns)]
    parsed_rows = [[parse_instant(row[column], None) for column in columns] for row in rows]
    instants = [[t for t in row if t is not None] for row in parsed_rows if None not in row]
    for index, column in enumerate(columns):
        differences = {round(max(row) - row[index]) for row in instants}
        # Whole quarter hours in every row mean two time zones, and either column may be UTC.
        differs_by_zone = all(map(_is_zone_difference, differences)) and differences != {0}
        if instants and not differs_by_zone and all(row[index] == min(row) for row in instants):
            return column
    day_counts = {len({instant // DAY_SECONDS for instant in row}) for row in instants}
    if day_counts == {1} and len(rows) == len(instants) == len(table.rows):
        return columns[0]  # they all give the same dates
    zoned_columns = [
        column for column in columns if _rank_zone_evidence(table, OriginTimeColumns((column,))) > 0
    ]
    if len(zoned_columns) == 1 and all(
        (max(row) - min(row)) % _OFFSET_STEP_SECONDS == 0 for row in instants
    ):
        return zoned_columns[0]
    raise errors.build_ambiguous_column_error(table, file_name, columns)


def _find_unnamed_date_parts(table: CatalogTable) -> tuple[int, ...] | None:
    """Return three adjacent columns whose values can only be a year, a month and a day."""
    ranges = [get_integer_range(table, column) for column in range(table.width)]

    def is_within(column: int, low: int, high: int) -> bool:
        return low <= ranges[column][0] and ranges[column][1] <= high

    for month in range(1, table.width - 1):
        for year, day in (month - 1, month + 1), (month + 1, month - 1):
            if not (is_within(year, 1000, 2100) and is_within(day, 1, 31)):
                continue
            if is_within(month, 1, 12) and not is_within(day, 1, 12):
                return year, month, day
            dates = [f"1 {field} 2000" for field in table.sample_column(month) if field.isalpha()]
            if get_date_fraction(dates, None) == 1:  # the months are names
                return year, month, day
    return None


# The time zone


def _check_input_zone(
    table: CatalogTable, file_name: str, columns: OriginTimeColumns, options: ParseOptions
) -> None:
    """Check --input-timezone against the abbreviations that `OriginTimeParser` does not see."""
    if not options.input_zone or get_header_utc_offset(table, columns) is not None:
        return
    zone_texts = list(map(get_zone_text, table.sample_column(columns.date[0])))
    # --date-format may match an abbreviation as literal text, and so remove it.
    removed_texts = zone_texts if columns.convert_date else []
    abbreviations = [text for text in removed_texts if parse_utc_offset(text) is None]
    if len(columns.time) == 1:
        zone_texts = [get_zone_text(time, True) for time in table.sample_column(columns.time[0])]
    if not columns.is_epoch and not all(zone_texts):
        names = [name for i, name in enumerate(table.header) if i in columns.date + columns.time]
        abbreviations += find_abbreviations_in_name(" ".join(names))
    if abbreviations := list(dict.fromkeys(filter(None, abbreviations))):
        days = [day for row in table.rows[:5] for day in parse_row_days(row, columns, options)]
        for abbreviation in abbreviations:
            errors.check_zone(file_name, abbreviation, options.input_zone, days)


def _prefer_utc(
    table: CatalogTable, file_name: str, selected: OriginTimeColumns, options: ParseOptions
) -> OriginTimeColumns:
    """Return `selected`, unless other columns give the same instants in a better-known zone."""
    evidence = _rank_zone_evidence(table, selected)
    if evidence >= _UTC_IN_NAME:
        return selected
    excluded_columns = _get_excluded_columns(table).union(selected.date)
    for column, field in enumerate(table.rows[0]):
        role = table.get_role(column)
        if column in excluded_columns or len(field) < _MIN_DATE_LENGTH:
            continue
        if role.role != "time" and ":" not in field:
            continue
        if not (other_dates := detect_date_encoding(table, column, options)):
            continue
        other = add_time_of_day(table, other_dates)
        differences = _compute_differences(table, selected, other)
        differs_by_zone = all(_is_zone_difference(d, _ROUNDING_SECONDS) for d in differences)
        # A date that took its time of day from `column` is only near that column's instant.
        is_near = column in selected.time and all(abs(d) < 2 * DAY_SECONDS for d in differences)
        if not differences or not (differs_by_zone or is_near):
            continue
        other_evidence = _rank_zone_evidence(table, other)
        if other_evidence > evidence:
            return other
        if (
            other_evidence == evidence
            and role.rank == table.get_role(selected.date[0]).rank
            and differs_by_zone
            and min(map(abs, differences)) > 2 * _ROUNDING_SECONDS
            and (other.time or ":" in field)
        ):
            raise errors.build_ambiguous_column_error(table, file_name, [selected.date[0], column])
    return selected


def _is_zone_difference(seconds: float, tolerance: int = 0) -> bool:
    return (
        abs(seconds) <= MAX_OFFSET_SECONDS
        and (seconds + tolerance) % _OFFSET_STEP_SECONDS <= 2 * tolerance
    )


def _rank_zone_evidence(table: CatalogTable, columns: OriginTimeColumns) -> int:
    """Return how well the zone of `columns` is known, from LOCAL_ZONE up to _ZONE_IN_VALUES."""
    if columns.is_epoch or any(map(get_zone_text, table.sample_column(columns.date[0], 1))):
        return _ZONE_IN_VALUES
    times = table.sample_column(columns.time[0], 1) if columns.time else []
    if any(get_zone_text(time, True) and not get_date_fraction([time], None) for time in times):
        return _ZONE_IN_VALUES
    role = table.get_role(columns.date[0])
    if role.utc_offset is None:
        return role.zone
    return _OFFSET_IN_NAME if role.utc_offset else _UTC_IN_NAME


def _compute_differences(
    table: CatalogTable, first: OriginTimeColumns, second: OriginTimeColumns
) -> list[float]:
    """Return the seconds from `second` to `first` in each of the first rows that has both."""
    last_column = max(*first.date, *first.time, *second.date, *second.time)
    differences = []
    for row in table.rows[:5]:
        if len(row) > last_column:
            candidates = [
                instant - other_instant
                for instant in _parse_instants(row, first)
                for other_instant in _parse_instants(row, second)
            ]
            if candidates:
                differences.append(min(candidates, key=abs))
    return differences


def _parse_instants(row: Row, columns: OriginTimeColumns) -> list[float]:
    """Return the instant in the `columns` of `row`, under each date order that can read it."""
    text = "|".join(row[column] for column in columns.date)
    if columns.convert_date:
        text = columns.convert_date(text)
    time = ":".join(row[column] for column in columns.time)
    if seconds := parse_times_of_day([time], True)[0]:
        text += f" {seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    return [instant for order in (0, 1) if (instant := parse_instant(text, order)) is not None]
