"""Calendar periods. A `unit` is "hour", "day", "week", "month" or "year".

A period is identified by its first hour, which is 24 times a day number plus the hour of that day.
"""

from __future__ import annotations

import re
from datetime import date, datetime, time

from streamjobs.io.days import get_calendar_date, get_day_number

DEFAULT_FORMATS = {
    "hour": "%Y-%m-%dT%H",
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "year": "%Y",
}
_MAX_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24, "year": 366 * 24}
_YEAR_OFFSET = 20_000  # gives any year five digits and no sign
_PERIOD = re.compile(r"(-?\d{4,5})(?:-W(\d\d)|(?:-(\d\d?))?(?:-(\d\d?))?(?:T(\d\d))?)")


def get_period_start(hour: int, unit: str) -> int:
    """Return the first hour of the period that contains `hour`."""
    if unit == "hour":
        return hour
    _, day = get_calendar_date(hour // 24)
    day_of = {"day": 1, "week": day.isoweekday(), "month": day.day, "year": day.timetuple().tm_yday}
    return 24 * (hour // 24 - day_of[unit] + 1)


def get_next_period(period_start: int, unit: str) -> int:
    return get_period_start(period_start + _MAX_HOURS[unit], unit)


def format_period(hour: int, unit: str, date_format: str | None = None) -> str:
    """Format `hour` as ``strftime`` does, for any year. The default format is that of `unit`.

    >>> format_period(24 * get_day_number(-480, 9, 29), "day")
    '-0480-09-29'
    >>> format_period(24 * get_day_number(2021, 1, 3), "week")
    '2020-W53'
    >>> format_period(24 * get_day_number(79, 8, 24), "day", "%d %b %Y %%Y")
    '24 Aug 0079 %Y'
    """
    year, day = get_calendar_date(hour // 24)
    is_supported_year = 1 <= year <= 9999
    if unit == "day" and date_format is None and is_supported_year:
        return date.fromordinal(hour // 24).isoformat()
    timestamp = datetime.combine(day, time(hour % 24))

    def expand_directive(match: re.Match[str]) -> str:
        if match[0] in ("%Y", "%G"):
            printed_year = year + int(day.strftime(match[0])) - day.year
            return f"{printed_year:05}" if printed_year < 0 else f"{printed_year:04}"
        if match[0] == "%F":
            return format_period(hour, "day")
        return (timestamp.replace(year=year) if is_supported_year else timestamp).strftime(match[0])

    return re.sub(r"%[-_^]?[a-zA-Z%]", expand_directive, date_format or DEFAULT_FORMATS[unit])


def encode_period_key(hour: int, unit: str) -> str:
    """Return the period of `hour` as a key that sorts by date. For most years it is the output.

    >>> years = -480, -79, 2021, 10_000
    >>> [encode_period_key(24 * get_day_number(year, 9, 29), "month") for year in years]
    ['!19520-09', '!19921-09', '2021-09', '~30000-09']
    """
    text = format_period(hour, unit)
    if text[0] == "-" or text[4:5].isdigit():
        return f"{'!' if text[0] == '-' else '~'}{int(text[:5]) + _YEAR_OFFSET}{text[5:]}"
    return text


def parse_period(text: str) -> int | None:
    """Return the first hour of a period, from its key or its default format."""
    if not (match := _PERIOD.fullmatch(text.lstrip("!~"))):
        return None
    year = int(match[1]) - (_YEAR_OFFSET if text[0] in "!~" else 0)
    if match[2]:  # 4 January is always in week 1
        first_week = get_period_start(24 * (get_day_number(year, 1, 4) or 0), "week")
        return first_week + 7 * 24 * (int(match[2]) - 1)
    day = get_day_number(year, int(match[3] or 1), int(match[4] or 1))
    return None if day is None else 24 * day + int(match[5] or 0)


def parse_day_range(text: str) -> tuple[int, int] | None:
    """Return the first and last day of ``2020``, ``2020-02`` or ``2020-02-29``."""
    if not re.fullmatch(r"-?\d{4}(-\d\d?){0,2}", text) or (start := parse_period(text)) is None:
        return None
    unit = ("year", "month", "day")[text.count("-", 1)]
    return start // 24, get_next_period(start, unit) // 24 - 1
