"""Slices a column of timestamps into dates, times and zones, with no Python bytecode per field.

Timestamps are mostly distinct, but their digit patterns (every digit written as 0) are few. A
pattern gives the slices of a field, and the sliced parts repeat enough to be cached.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter, getitem, itemgetter

from streamjobs.io import timestamps
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND
from streamjobs.io.timestamps import DateCandidates, DateFormat, TimestampSlices


def parse_micros(fraction: str) -> int:
    """Return the microseconds in `fraction`, which is empty or starts with its decimal point.

    In scientific notation, it is a colon and the whole number of seconds.

    >>> parse_micros(".25"), parse_micros(":4.2299999999999997e+01"), parse_micros("")
    (250000, 300000, 0)
    """
    if "e" in fraction.lower():  # `repr` has the fewest digits that identify the float
        fraction = "." + timestamps.expand_exponents(repr(float(fraction[1:]))).partition(".")[2]
    return int(fraction[1:7].ljust(6, "0"))


_DIGITS_TO_ZEROS = str.maketrans("123456789", "0" * 9)
TIMESTAMP_SLICES = BoundedCache(timestamps.slice_timestamp)
TIME_SLICES = BoundedCache(timestamps.slice_time)
_SECONDS_OF_DAY = BoundedCache(timestamps.parse_time_of_day)
_FRACTION_MICROS = BoundedCache(parse_micros)


class TimestampColumn:
    """A non-empty list of `fields`, and the slices that `slices_by_pattern` gives for each."""

    def __init__(
        self, fields: list[str], slices_by_pattern: BoundedCache[str, TimestampSlices]
    ) -> None:
        self._fields = fields
        self._field_slices: list[TimestampSlices] | None = None  # None if there is one pattern
        joined_patterns = "\n".join(fields).translate(_DIGITS_TO_ZEROS)
        first = joined_patterns[: len(fields[0])]
        if joined_patterns + "\n" == (first + "\n") * len(fields) and "\n" not in first:
            self.distinct_slices = [slices_by_pattern[first]]
            return
        patterns = joined_patterns.split("\n")
        if len(patterns) != len(fields):  # a field contains a line break
            patterns = [field.translate(_DIGITS_TO_ZEROS) for field in fields]
        self._field_slices = slices_by_pattern.get_many(patterns)
        self.distinct_slices = slices_by_pattern.get_many(set(patterns))

    def get_parts(self, slice_name: str) -> Iterable[str]:
        """Return, for each field, the text in the TimestampSlices attribute `slice_name`."""
        get_slice = itemgetter(TimestampSlices._fields.index(slice_name))
        first, *others = map(get_slice, self.distinct_slices)
        if self._field_slices is None or others.count(first) == len(others):
            return map(itemgetter(first), self._fields)
        # Hot path: field[get_slice(slices)] for each field and its slices
        return map(getitem, self._fields, map(get_slice, self._field_slices))

    def find_indexes(self, flag_name: str) -> Sequence[int]:
        """Return the indexes of the fields whose TimestampSlices attribute `flag_name` is true."""
        get_flag = attrgetter(flag_name)
        if not any(map(get_flag, self.distinct_slices)):
            return ()
        if self._field_slices is None or all(map(get_flag, self.distinct_slices)):
            return range(len(self._fields))
        return [index for index, flag in enumerate(map(get_flag, self._field_slices)) if flag]

    def parse_seconds(self) -> list[int | None]:
        """Return each field's seconds since midnight, or None if it has no valid time of day."""
        return _SECONDS_OF_DAY.get_many(self.get_parts("time_of_day"))

    def parse_micros(self) -> list[int]:
        """Return each field's fraction of a second, in microseconds."""
        return _FRACTION_MICROS.get_many(self.get_parts("fraction"))


def parse_times(fields: list[str]) -> TimestampColumn:
    """Slice the `fields` of a time column, which need not contain dates."""
    return TimestampColumn(fields, TIME_SLICES)


def parse_timestamps(fields: list[str]) -> TimestampColumn:
    """Slice the `fields` of a date or timestamp column."""
    column = TimestampColumn(fields, TIMESTAMP_SLICES)
    if not (indexes_to_reorder := column.find_indexes("time_not_last")):
        return column
    fields = list(fields)
    for index in indexes_to_reorder:
        fields[index] = timestamps.move_time_last(fields[index])
    return TimestampColumn(fields, TIMESTAMP_SLICES)


@lru_cache
def get_date_parser(date_format: DateFormat | None) -> BoundedCache[str, DateCandidates]:
    """Return a shared cache that parses the date part of a timestamp, in `date_format` if given."""
    return BoundedCache(date_format.parse_date if date_format else timestamps.parse_date)


def parse_dates(fields: list[str], date_format: DateFormat | None) -> list[DateCandidates]:
    if not fields:
        return []
    return get_date_parser(date_format).get_many(parse_timestamps(fields).get_parts("date"))


def parse_times_of_day(fields: list[str], is_time_only: bool) -> list[int | None]:
    """Return the seconds since midnight of `fields`, which have dates unless `is_time_only`."""
    if not fields:
        return []
    return (parse_times(fields) if is_time_only else parse_timestamps(fields)).parse_seconds()


def get_zone_text(field: str, is_time_only: bool = False) -> str:
    """Return the zone of `field`, or "". The field has a date unless `is_time_only`."""
    (zone_text,) = (parse_times([field]) if is_time_only else parse_timestamps([field])).get_parts(
        "zone"
    )
    return zone_text.strip()


def parse_instant(field: str, date_order: int | None) -> float | None:
    """Return a timestamp or Unix time as UTC seconds since day number 0, for comparisons.

    Returns None if the date is invalid or ambiguous. `date_order` is an index into DATE_ORDERS.
    """
    field = timestamps.expand_exponents(field)
    if match := re.fullmatch(r"\s*(\d{9,19})(\.\d+)?\s*", field):
        units_per_second = 1000 ** ((len(match[1]) - 9) // 3)
        field = timestamps.epoch_to_iso(field, units_per_second)
    column = parse_timestamps([field])
    (candidates,) = get_date_parser(None).get_many(column.get_parts("date"))
    days = {
        day
        for order, day in enumerate(candidates)
        if day is not None and date_order in (None, order)
    }
    if len(days) != 1:
        return None
    seconds = (column.parse_seconds()[0] or 0) + column.parse_micros()[0] / MICROS_PER_SECOND
    utc_offset = timestamps.parse_utc_offset(get_zone_text(field)) or 0
    return days.pop() * DAY_SECONDS + seconds - utc_offset
