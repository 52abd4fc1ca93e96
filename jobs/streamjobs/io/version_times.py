"""Parses a group of timestamps with one digit pattern as `TimeParser` does, with NumPy.

`TimeParser`'s own functions parse each distinct date, minute of the day and zone.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io import timestamps
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS
from streamjobs.io.digit_patterns import MAX_DIGITS, PatternGroup, find_first_indexes, format_digits
from streamjobs.io.timestamp_columns import get_date_parser
from streamjobs.io.timestamps import DateFormat
from streamjobs.io.version_encoding import FLOAT_DIGITS
from streamjobs.io.version_values import parse_seconds, parse_zone

_INVALID = -(1 << 31)
_Fields = tuple[int, ...]
_PartParser = Callable[[str, Any], _Fields]  # takes a part's text and the date format
_TIME_WITH_SECONDS = re.compile(r"0?0:00:00\D*")
_slice_timestamp = BoundedCache(timestamps.slice_timestamp).__getitem__


class GroupTimes(NamedTuple):
    """The times of the rows of `group`."""

    group: PatternGroup
    # The indexes of some rows that give all the evidence that the group does
    example_indexes: Any
    date_codes: Any  # for each row, an index into `days`
    days: Any  # a day number for each of DATE_ORDERS and each distinct date, or 0
    seconds: Any  # from midnight UTC
    fractions: Any

    def compute_seconds(self, date_order: int) -> Any:
        """Return the whole seconds from day number 0. `date_order` is an index into DATE_ORDERS."""
        day_seconds = self.days[date_order].astype(np.int64) * DAY_SECONDS
        return day_seconds.take(self.date_codes) + self.seconds


def parse_group(group: PatternGroup, date_format: DateFormat | None) -> GroupTimes | None:
    """Return the times of those rows of `group` that are ordinary times, or None if none is."""
    slices = _slice_timestamp(group.pattern)
    date, time, zone, fraction = map(group.slice_characters, slices[:4])
    if not zone.pattern:
        zone = group.slice_characters(slices.annotation)
    fraction = fraction.slice_characters(slice(1, None))
    if (
        slices.time_not_last
        or (slices.has_time and not time.pattern)
        or fraction.pattern != "0" * min(len(fraction.pattern), FLOAT_DIGITS)
        or any(part.pattern.count("0") > MAX_DIGITS for part in (date, time, zone))
    ):
        return None

    date_codes, (date_classes, *days) = _parse_part(date, _parse_date, date_format)
    zone_codes, (offsets, zone_has_name) = _parse_part(zone, _parse_zone)
    row_classes = date_classes.take(date_codes)
    seconds, is_valid = _parse_times_of_day(time)
    is_valid &= row_classes != 0
    if not is_valid.all():
        return parse_group(group.filter_rows(is_valid), date_format) if is_valid.any() else None
    example_indexes = find_first_indexes(row_classes)
    if zone_has_name.any():
        example_indexes = np.append(example_indexes, find_first_indexes(zone_codes))
    if offsets.any():
        seconds = seconds - offsets.take(zone_codes)
    fractions = fraction.parse_digits() / 10.0 ** len(fraction.pattern)
    return GroupTimes(group, group.indexes[example_indexes], date_codes, days, seconds, fractions)


def _parse_times_of_day(time: PatternGroup) -> tuple[Any, Any]:
    """Return the seconds since midnight of each row of `time`, and whether they are valid."""
    if not time.pattern:
        return 0, np.ones(len(time.indexes), bool)
    numbers, extra_seconds = time.parse_digits(), np.uint32(0)
    if _TIME_WITH_SECONDS.fullmatch(time.pattern):
        # Only the minutes are parsed in Python, since they repeat 60 times as often.
        minutes = numbers // 100 * 100
        numbers, extra_seconds = minutes, numbers - minutes
    codes, (distinct_seconds,) = _parse_part(time, _parse_time_of_day, numbers=numbers)
    seconds = distinct_seconds.take(codes) + extra_seconds.astype(np.int32)
    return seconds, (extra_seconds < 60) & (seconds >= 0) & (seconds < DAY_SECONDS)


def _parse_part(
    part: PatternGroup,
    parse_text: _PartParser,
    date_format: DateFormat | None = None,
    numbers: Any = None,
) -> tuple[Any, Any]:
    """Return a code for each row of `part`, and an array of each field of `parse_text`, by code.

    :param numbers: replaces the digits of the rows
    """
    codes, distinct_numbers = np.zeros(len(part.indexes), np.int32), [0]
    if "0" in part.pattern:
        encoded = pa.array(part.parse_digits() if numbers is None else numbers).dictionary_encode()
        codes, distinct_numbers = encoded.indices.to_numpy(), encoded.dictionary.to_numpy().tolist()
    fields = _get_part_cache(part.pattern, parse_text, date_format).get_many(distinct_numbers)
    return codes, np.frombuffer(b"".join(fields), np.int32).reshape(len(fields), -1).T


@lru_cache(64)
def _get_part_cache(
    pattern: str, parse_text: _PartParser, date_format: DateFormat | None
) -> BoundedCache[int, bytes]:
    """Return a cache of the fields of `parse_text`, as int32, by the digits in `pattern`."""

    def parse_number(number: int) -> bytes:
        fields = parse_text(format_digits(pattern, number), date_format)
        return struct.pack(f"{len(fields)}i", *fields)

    return BoundedCache(parse_number)


def _parse_date(text: str, date_format: DateFormat | None) -> _Fields:
    """Return a class, which is 0 if invalid, and two day numbers. A class has one evidence."""
    first, second = get_date_parser(date_format)[text]
    date_class = (first is not None) + 2 * (second is not None)
    return date_class + (date_class == 3 and first == second), first or 0, second or 0


def _parse_time_of_day(text: str, _: None) -> _Fields:
    seconds = parse_seconds(text)
    return (_INVALID if seconds is None else seconds,)


def _parse_zone(text: str, _: None) -> _Fields:
    offset, name = parse_zone(text)
    return offset, bool(name)
