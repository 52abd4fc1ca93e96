"""The values of --since and --until. An *instant* is microseconds since day number 0, in UTC."""

from __future__ import annotations

import re
from datetime import tzinfo
from typing import NamedTuple

from streamjobs.io import time_zones
from streamjobs.io.days import DAY_MICROS, DAY_SECONDS, MICROS_PER_SECOND
from streamjobs.seismic import periods

HOUR_MICROS = 3600 * MICROS_PER_SECOND
_TIMESTAMP = re.compile(
    r"(?P<date>-?\d{4}-\d\d?-\d\d?)[T ](?P<hour>[01]?\d|2[0-3])"
    r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?)? ?"
    r"(?P<zone>Z|UTC|[-+][01]\d(?::?[0-5]\d){0,2})?",
    re.ASCII | re.IGNORECASE,
)


class TimeBound(NamedTuple):
    """The period that `text` names: from a year down to a fraction of a second."""

    text: str
    first_micros: int  # as written
    last_micros: int
    has_time: bool = False
    utc_offset: int | None = None  # in seconds, if `text` has one

    def get_first_instant(self, zone: tzinfo | None) -> int:
        """Return the period's start. Unless it has an offset, it is in `zone`, or in UTC."""
        offset = self.utc_offset
        if offset is None and zone:
            offset = time_zones.get_offset_at_local(zone, self.first_micros // MICROS_PER_SECOND)
        return self.first_micros - (offset or 0) * MICROS_PER_SECOND

    def get_last_instant(self, zone: tzinfo | None) -> int:
        """Return the period's end. A local time that occurs twice means its second occurrence."""
        instant = self._replace(first_micros=self.last_micros).get_first_instant(zone)
        if self.utc_offset is None and zone:
            next_day = instant // MICROS_PER_SECOND + DAY_SECONDS
            later_offset = time_zones.get_offset_at_utc(zone, next_day)
            repeated_instant = self.last_micros - later_offset * MICROS_PER_SECOND
            if to_local_micros(repeated_instant, zone) == self.last_micros:
                return repeated_instant
        return instant


def to_local_micros(instant: int, zone: tzinfo | None) -> int:
    offset = time_zones.get_offset_at_utc(zone, instant // MICROS_PER_SECOND) if zone else 0
    return instant + offset * MICROS_PER_SECOND


def parse_time_bound(text: str) -> TimeBound | None:
    """Return the bound for a year, month, day or ISO 8601 time, or None if `text` is not one.

    >>> bound = parse_time_bound("2019-07-06 03:19:53.04+05:30")
    >>> bound.last_micros - bound.first_micros + 1, bound.utc_offset
    (10000, 19800)
    """
    match = _TIMESTAMP.fullmatch(text)
    if not (days := periods.parse_day_range(match["date"] if match else text)):
        return None
    if not match:
        return TimeBound(text, days[0] * DAY_MICROS, (days[1] + 1) * DAY_MICROS - 1)
    time_parts = [part for part in match.group("hour", "minute", "second") if part]
    fraction = (match["fraction"] or "")[:6]
    seconds = sum(int(part) * unit for part, unit in zip(time_parts, (3600, 60, 1)))
    start = days[0] * DAY_MICROS + seconds * MICROS_PER_SECOND
    start += int(fraction.ljust(6, "0"))
    length = 60 ** (3 - len(time_parts)) * 10 ** (6 - len(fraction))
    offset = time_zones.parse_iso_offset(match["zone"]) if match["zone"] else None
    return TimeBound(text, start, start + length - 1, True, offset)
