"""Day numbers: the ordinals of ``date.toordinal``, extended to years outside 1 to 9999."""

from __future__ import annotations

from datetime import date

DAY_SECONDS = 86_400
MICROS_PER_SECOND = 1_000_000
DAY_MICROS = DAY_SECONDS * MICROS_PER_SECOND
EPOCH_DAY_NUMBER = date(1970, 1, 1).toordinal()
EPOCH_JULIAN_DAY = 2_440_588  # 1970-01-01
MIN_DAY_NUMBER = -3_700_000  # a day number before year -9999
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097  # the period of the Gregorian calendar and its weekdays
_BASE_YEAR = 2000
_BASE_DAY = date(_BASE_YEAR, 1, 1).toordinal()


def get_day_number(year: int, month: int, day: int) -> int | None:
    """Return the day number of a date, or None if there is no such date.

    >>> get_day_number(2020, 2, 29) == date(2020, 2, 29).toordinal(), get_day_number(2021, 2, 29)
    (True, None)
    """
    cycle_count, year_in_cycle = divmod(year - _BASE_YEAR, _CYCLE_YEARS)
    try:
        return date(_BASE_YEAR + year_in_cycle, month, day).toordinal() + cycle_count * _CYCLE_DAYS
    except ValueError:
        return None


def get_calendar_date(day_number: int) -> tuple[int, date]:
    """Return the year of `day_number`, and a ``date`` with the same month, day and weekday."""
    cycle_count, day_in_cycle = divmod(day_number - _BASE_DAY, _CYCLE_DAYS)
    equivalent_date = date.fromordinal(_BASE_DAY + day_in_cycle)
    return equivalent_date.year + cycle_count * _CYCLE_YEARS, equivalent_date
