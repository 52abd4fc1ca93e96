"""Parses the CSV rows of --events, for QuakeML and for the plot."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamjobs.io.cache import BoundedCache
from streamjobs.io.csv_reader import Dialect
from streamjobs.io.csv_writer import unescape_formula
from streamjobs.io.days import DAY_SECONDS
from streamjobs.io.time_zones import parse_iso_offset
from streamjobs.seismic import periods
from streamjobs.seismic.reporting import event_list

_COLUMN_NAMES = event_list.HEADER.split(",")
_DIALECT = Dialect(",")
_TIME = re.compile(r"([^T]+)(?:T(\d\d):(\d\d):(\d\d)(\.\d+)?(.*))?")
_DAY_NUMBERS = BoundedCache[str, int](lambda date: (periods.parse_period(date) or 0) // 24)

Point = tuple[str, str, str, str]  # an event's time, latitude, longitude and magnitude, as printed


class EventTime(NamedTuple):
    seconds: int  # on the clock as printed, from the start of day number 0
    fraction: str  # such as ".500", or ""
    zone: str | None  # "Z", an offset, "" if it is not known, or None for a date alone

    @property
    def utc_seconds(self) -> int:
        if not self.zone or self.zone == "Z":
            return self.seconds
        return self.seconds - parse_iso_offset(self.zone)


def parse_time(text: str) -> EventTime:
    """Parse a value of the `time` column.

    >>> time = parse_time("0001-01-01T09:00:01.500+09:00")
    >>> time, time.utc_seconds
    (EventTime(seconds=118801, fraction='.500', zone='+09:00'), 86401)
    """
    match = _TIME.fullmatch(text)
    assert match, text
    date, hour, minute, second, fraction, zone = match.groups()
    seconds = DAY_SECONDS * _DAY_NUMBERS[date]
    if hour:
        seconds += 3600 * int(hour) + 60 * int(minute) + int(second)
    return EventTime(seconds, fraction or "", zone)


def parse_row(row: str) -> dict[str, str]:
    """Return the fields of `row` by column name, as they were before `escape_formula`."""
    fields = next(_DIALECT.parse_records([row]))
    return dict(zip(_COLUMN_NAMES, map(unescape_formula, fields) if "'" in row else fields))


def read_points(lines: Iterable[str]) -> Iterator[Point]:
    """Yield the events in the output `lines`, in which the header may recur."""
    for time, latitude, longitude, _, magnitude, *_ in csv.reader(
        line.replace("\0", "") for line in lines
    ):
        if time != _COLUMN_NAMES[0]:
            yield time, latitude, longitude, magnitude
