"""Parses a file's origin times, and converts them to UTC and to the output time zone.

It works on whole columns. ``map`` over an operator keeps each per-row step out of the interpreter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from functools import partial
from itertools import compress, repeat
from operator import add, eq, floordiv, mul, sub
from typing import Any, NamedTuple

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io import time_zones, timestamp_columns, timestamps, zone_abbreviations
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND, MIN_DAY_NUMBER
from streamjobs.io.timestamp_columns import TimestampColumn
from streamjobs.io.timestamps import DATE_ORDERS, DateFormat
from streamjobs.seismic.schema.errors import check_zone

# stays below MIN_DAY_NUMBER, whatever time of day and offset are added to it
_INVALID_DAY = -(10**9)
_INVALID_SECONDS = _INVALID_DAY * DAY_SECONDS


def _parse_offset(has_input_zone: bool, zone_text: str) -> int | None:
    """Return the UTC offset in seconds of `zone_text`, or None if the file's zone applies."""
    if (offset := timestamps.parse_utc_offset(zone_text)) is not None:
        return offset
    if has_input_zone and not any(map(str.isdigit, zone_text)):
        return None
    return -_INVALID_SECONDS if zone_text.strip() else 0  # an unknown zone makes a row undated


_OFFSET_CACHES = {
    has_input_zone: BoundedCache[str, Any](partial(_parse_offset, has_input_zone))
    for has_input_zone in (False, True)
}


class OriginTimes(NamedTuple):
    """The times of a batch of rows. Each `*_indexes` lists the rows that have a property."""

    days: list[int]  # in the output zone; below MIN_DAY_NUMBER if the date is unreadable
    naive_indexes: Sequence[int]  # with no known zone
    date_only_indexes: Sequence[int] = ()  # with no time of day, and so at midnight below
    local_seconds: list[int] = []  # in the output zone
    utc_micros: list[int] = []
    input_zone_indexes: Sequence[int] = ()  # in the parser's `input_zone`


class OriginTimeParser:
    """Parses one file's times, and infers from them whether its dates are day- or month-first.

    :param input_zone: the zone of times that state none
    :param resolve_partial_date: returns the day that represents a year or a month, or None
    """

    def __init__(
        self,
        file_name: str,
        date_format: DateFormat | None,
        input_zone: tzinfo | None,
        output_zone: tzinfo | None,
        resolve_partial_date: Callable[[str], int | None],
    ) -> None:
        # an index into DATE_ORDERS
        self.date_order = date_format.date_order if date_format else None
        self.date_order_evidence = ""  # the date that determined it
        self.ambiguous_date = ""  # the first date that needs it, while it is unknown
        self._file_name = file_name
        self.input_zone, self.output_zone = input_zone, output_zone
        self._resolve_partial_date = resolve_partial_date
        self._date_candidates = timestamp_columns.get_date_parser(date_format)
        self._days = BoundedCache(self._parse_day)

    def parse_times(self, dates: list[str], times_of_day: list[str] | None) -> OriginTimes | None:
        """Parse a column of `dates` or timestamps. Return None while a date is ambiguous."""
        date_column = timestamp_columns.parse_timestamps(dates)
        if (days := self.parse_days(list(date_column.get_parts("date")))) is None:
            return None
        columns = [date_column]
        naive_indexes = date_column.find_indexes("is_naive")
        if times_of_day is not None:  # a row is naive only if both columns are
            columns.insert(0, timestamp_columns.parse_times(times_of_day))
            naive_indexes, others = sorted(
                [columns[0].find_indexes("is_naive"), naive_indexes], key=len
            )
            if len(others) < len(days):
                naive_indexes = sorted(set(naive_indexes).intersection(others))
        all_slices = [slices for column in columns for slices in column.distinct_slices]
        times = self._convert_times(days, () if self.input_zone else naive_indexes, columns)
        if not self.input_zone:
            return times
        if any(slices.has_unknown_zone for slices in all_slices):
            unknown_indexes = [column.find_indexes("has_unknown_zone") for column in columns]
            naive_indexes = sorted(set(naive_indexes).union(*unknown_indexes))
        return times._replace(input_zone_indexes=naive_indexes)

    def parse_days(self, date_texts: list[str]) -> list[int] | None:
        """Return the day, as written, of each date part. Return None while one is ambiguous."""
        days = self._days.get_many(date_texts)
        if not self.ambiguous_date:
            return days
        if self.date_order is None:
            return None
        self.ambiguous_date = ""
        self._days.clear()
        return self._days.get_many(date_texts)

    def parse_offsets(self, zone_texts: list[str]) -> list[Any]:
        """Return the UTC offset in seconds of each zone, or None where `input_zone` applies."""
        return _OFFSET_CACHES[bool(self.input_zone)].get_many(zone_texts)

    def check_abbreviation(self, zone_text: str, days: Iterable[int]) -> None:
        """Raise JobError unless `input_zone` fits `zone_text`, which has no offset, on `days`."""
        if self.input_zone and not zone_abbreviations.fits_zone(zone_text, self.input_zone):
            for day in set(days):
                if day > MIN_DAY_NUMBER:
                    check_zone(self._file_name, zone_text, self.input_zone, [day])

    def _parse_day(self, text: str) -> int:
        candidates = self._date_candidates[text]  # by date order
        if candidates.count(None) == 1:
            order = 1 - candidates.index(None)
            if self.date_order is None:
                self.date_order, self.date_order_evidence = order, text
            elif order != self.date_order:
                evidence = {self.date_order: self.date_order_evidence, order: text}
                raise build_mixed_order_error(self._file_name, evidence)
        elif candidates[0] != candidates[1] and self.date_order is None:
            self.ambiguous_date = self.ambiguous_date or text
        if (day := candidates[self.date_order or 0]) is None:
            day = self._resolve_partial_date(text)
        return _INVALID_DAY if day is None else day

    def _convert_times(
        self, days: list[int], naive_indexes: Sequence[int], columns: list[TimestampColumn]
    ) -> OriginTimes:
        """Convert between zones. A row's time of day is in the first of `columns` that has one."""
        seconds: list[Any] = columns[0].parse_seconds()
        micros = columns[0].parse_micros()
        zone_texts = list(columns[0].get_parts("zone"))
        if len(columns) > 1 and (missing_indexes := _find_none_indexes(seconds)):
            other_seconds, other_micros = columns[1].parse_seconds(), columns[1].parse_micros()
            other_zone_texts = list(columns[1].get_parts("zone"))
            for index in missing_indexes:
                seconds[index], micros[index] = other_seconds[index], other_micros[index]
                zone_texts[index] = other_zone_texts[index] or zone_texts[index]
        if self.output_zone and any(
            seconds[index] is not None and days[index] > MIN_DAY_NUMBER for index in naive_indexes
        ):
            raise JobError(
                f"{self._file_name} does not say what zone its times are in, so --timezone cannot "
                "move them: pass --input-timezone too, such as UTC"
            )
        date_only_indexes = _find_none_indexes(seconds)
        for index in date_only_indexes:
            seconds[index] = micros[index] = 0
        written = list(map(add, map(mul, days, repeat(DAY_SECONDS)), seconds))
        input_offsets = self._get_input_offsets(days, written, zone_texts)
        local = utc = list(map(sub, written, input_offsets)) if input_offsets else written
        if self.output_zone:
            local = list(map(add, utc, _get_output_offsets(self.output_zone, utc)))
        if date_only_indexes and local is not written:
            # A date alone is never shifted. One with an invalid time of day cannot be.
            timed_indexes = {
                index for column in columns for index in column.find_indexes("has_time")
            }
            for index in date_only_indexes:
                is_undated = index in timed_indexes and local[index] != written[index]
                local[index] = utc[index] = _INVALID_SECONDS if is_undated else written[index]
        if local is not written or DAY_SECONDS in seconds:  # 24:00:00 is on the next day
            days = _convert_to_days(local)
        utc_micros = list(map(add, map(mul, utc, repeat(MICROS_PER_SECOND)), micros))
        return OriginTimes(days, naive_indexes, date_only_indexes, local, utc_micros)

    def _get_input_offsets(
        self, days: list[int], written_seconds: list[int], zone_texts: list[str]
    ) -> list[int]:
        """Return each row's UTC offset in seconds, or [] if they are all 0."""
        zone, distinct_texts = self.input_zone, list(dict.fromkeys(zone_texts))
        own_offsets = self.parse_offsets(distinct_texts)
        if set(own_offsets) == {0}:
            return []
        for text, offset in zip(distinct_texts, own_offsets):
            if offset is None:
                self.check_abbreviation(text, compress(days, map(eq, zone_texts, repeat(text))))
        offsets = self.parse_offsets(zone_texts)
        if zone and None in own_offsets:
            daily = {
                text: time_zones.get_daily_offsets(zone, True, text) for text in distinct_texts
            }
            offsets = [
                daily[text][day] if own is None else own
                for own, text, day in zip(offsets, zone_texts, days)
            ]
            for index in _find_none_indexes(offsets):  # the offset changes on these days
                offsets[index] = time_zones.get_offset_at_local(
                    zone, written_seconds[index], zone_texts[index]
                )
        return offsets


def _get_output_offsets(zone: tzinfo, utc_seconds: list[int]) -> list[int]:
    days = _convert_to_days(utc_seconds)
    offsets: list[Any] = time_zones.get_daily_offsets(zone, False).get_many(days)
    for index in _find_none_indexes(offsets):  # the offset changes on these days
        offsets[index] = time_zones.get_offset_at_utc(zone, utc_seconds[index])
    return offsets


def _find_none_indexes(values: list[Any]) -> list[int]:
    if None not in values:
        return []
    return [index for index, value in enumerate(values) if value is None]


def _convert_to_days(seconds: Iterable[int]) -> list[int]:
    return list(map(floordiv, seconds, repeat(DAY_SECONDS)))


def build_mixed_order_error(file_name: str, evidence: dict[int, str]) -> JobError:
    """Return the error for a file with both date orders. `evidence` has a date for each."""
    orders = " and ".join(
        f"{DATE_ORDERS[order]} ({quote_excerpt(evidence[order])})" for order in (0, 1)
    )
    return JobError(f"{file_name} has dates that are {orders}: fix the file, or pass --date-format")
