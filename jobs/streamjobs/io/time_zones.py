"""Parses time zones from timestamps and column names, and computes their UTC offsets."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial

from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS

# Only unambiguous abbreviations. Others, such as CST, IST and PST, need --input-timezone.
_OFFSET_HOURS_BY_ABBREVIATION = {
    **dict.fromkeys(["Z", "UT", "UTC", "GMT", "TU"], 0),
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "WIB": 7, "WITA": 8, "WIT": 9, "JST": 9, "KST": 9},
    **{"MEZ": 1, "MESZ": 2, "AWST": 8, "AEST": 10, "AEDT": 11, "PHT": 8, "TRT": 3},
    **{"NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8, "PDT": -7, "MDT": -6, "EDT": -4},
}
_OFFSET_HOURS_BY_NAME_PATTERN = {
    "universal|世界[时時]|グリニッジ": 0,
    "beijing|北京|[台臺][灣湾北][时時]|taiwan[ _]?(standard|time)": 8,
    "japan[ _]?(standard|time)|日本(標準)?時|korean?[ _]?(standard|time)|한국 ?(표준)?시": 9,
}
_NUMERIC_OFFSET = r"([-+−]) ?(\d\d?)(?::?(\d\d)|[.,](5))?"  # such as -3, +05:30 or +5.5
_NEARBY_DAYS = [0, 1, -1, *(sign * days for days in range(30, 361, 30) for sign in (-1, 1))]
_HOUR_SECONDS = 3600
_MAX_OFFSET_SECONDS = 15 * _HOUR_SECONDS
_MIN_DAY, _MAX_DAY = 3, 3_652_050  # the range of ``datetime``, less enough days for any offset


def _parse_numeric_offset(match: re.Match[str]) -> int | None:
    """Return the seconds that a match of _NUMERIC_OFFSET states, or None if out of range."""
    sign, hours, minutes, half_hour = match.groups()
    offset = _HOUR_SECONDS * int(hours) + 60 * (30 if half_hour else int(minutes or 0))
    if offset > _MAX_OFFSET_SECONDS:
        return None
    return offset if sign == "+" else -offset


def parse_offset(text: str) -> int | None:
    """Return the UTC offset in seconds of the zone `text`, or None if it is unknown or ambiguous.

    >>> [parse_offset(text) for text in (" UTC", "-03:30", " GMT+8", " CST", "")]
    [0, -12600, 28800, None, None]
    """
    if match := re.search(_NUMERIC_OFFSET, text):
        return _parse_numeric_offset(match)
    hours = _OFFSET_HOURS_BY_ABBREVIATION.get(text.strip().strip(" ()").upper())
    return None if hours is None else _HOUR_SECONDS * hours


def parse_iso_offset(text: str) -> int:
    """Return the seconds of `text`: ``Z``, ``UTC`` or a valid ISO 8601 offset, of any size.

    >>> [parse_iso_offset(text) for text in ("Z", "+09", "-0330", "+00:19:32")]
    [0, 32400, -12600, 1172]
    """
    fields = map(int, re.findall(r"\d\d", text))
    offset = sum(field * unit for field, unit in zip(fields, (_HOUR_SECONDS, 60, 1)))
    return -offset if text.startswith("-") else offset


def find_offset_in_name(column_name: str) -> int | None:
    """Return the UTC offset in seconds that the lowercase `column_name` states, or None.

    >>> names = "time (utc+5:30)", "time_jst", "北京时间", "time (ist)"
    >>> [find_offset_in_name(name) for name in names]
    [19800, 32400, 28800, None]
    """
    offset_prefix = r"(?:(?:utc?|gmt) ?|[(\[](?=.\d\d:?\d\d))"
    if match := re.search(rf"{offset_prefix}{_NUMERIC_OFFSET}(?!\d)", column_name):
        return _parse_numeric_offset(match)
    candidates = {
        _OFFSET_HOURS_BY_ABBREVIATION[word]
        for word in re.findall(r"[^\W\d_]+", column_name.upper())
        if word in _OFFSET_HOURS_BY_ABBREVIATION
    }
    for pattern, hours in _OFFSET_HOURS_BY_NAME_PATTERN.items():
        if re.search(pattern, column_name):
            candidates.add(hours)
    return _HOUR_SECONDS * candidates.pop() if len(candidates) == 1 else None


def _to_naive_datetime(seconds: int) -> datetime:
    """Convert `seconds` since day number 0, clamping the day to the range of ``datetime``."""
    day, second = divmod(seconds, DAY_SECONDS)
    return datetime.fromordinal(min(max(day, _MIN_DAY), _MAX_DAY)) + timedelta(seconds=second)


def _get_offset_seconds(time: datetime) -> int:
    return int((time.utcoffset() or timedelta()).total_seconds())


def get_offset_at_utc(zone: tzinfo, utc_seconds: int) -> int:
    """Return the UTC offset of `zone` in seconds, at `utc_seconds` since day number 0."""
    utc_time = _to_naive_datetime(utc_seconds).replace(tzinfo=timezone.utc)
    return _get_offset_seconds(utc_time.astimezone(zone))


def get_offset_at_local(zone: tzinfo, local_seconds: int, abbreviation: str = "") -> int:
    """Return the UTC offset of `zone` in seconds, at `local_seconds` of its own local time.

    A repeated local time means its first occurrence. An `abbreviation` that `zone` uses within a
    year takes precedence, because some networks keep standard time in summer.
    """
    name = abbreviation.strip(" ()").upper()
    for days in _NEARBY_DAYS if name else ():
        time = _to_naive_datetime(local_seconds + days * DAY_SECONDS).replace(tzinfo=zone)
        if (time.tzname() or "").upper() == name:
            return _get_offset_seconds(time)
    return _get_offset_seconds(_to_naive_datetime(local_seconds).replace(tzinfo=zone))


@lru_cache
def get_daily_offsets(
    zone: tzinfo, local_days: bool, abbreviation: str = ""
) -> BoundedCache[int, int | None]:
    """Return a mapping from day number to the UTC offset of `zone`, or None if it changes that day.

    :param local_days: the days are in the local time of `zone`, not in UTC
    :param abbreviation: as for `get_offset_at_local`
    """
    get_local_offset = partial(get_offset_at_local, abbreviation=abbreviation)
    get_offset = get_local_offset if local_days else get_offset_at_utc

    def get_constant_offset(day: int) -> int | None:
        # Test an hour beyond each end, because a repeated hour may be a day's first or last.
        first_offset = get_offset(zone, day * DAY_SECONDS - _HOUR_SECONDS)
        last_offset = get_offset(zone, (day + 1) * DAY_SECONDS + _HOUR_SECONDS)
        return first_offset if first_offset == last_offset else None

    return BoundedCache(get_constant_offset)
