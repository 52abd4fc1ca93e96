"""Ticks for an axis in hours, as in `periods`. Matplotlib's dates do not reach before year 1."""

from __future__ import annotations

import math
from typing import Any

from streamjobs.io import days
from streamjobs.seismic import periods

_MINUTE_STEPS = 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720


def set_period_ticks(
    axes: Any, first_hour: int, last_hour: int, unit: str, max_count: int = 8
) -> None:
    ticks, tick_unit = _select_ticks(first_hour, last_hour, unit, max_count)
    axes.set_xticks(ticks, [periods.format_period(tick, tick_unit) for tick in ticks])


def set_instant_ticks(axes: Any, first_hour: float, last_hour: float, max_count: int) -> None:
    """Like `set_period_ticks`, for a continuous range, whose ticks may be a minute apart."""
    for step in _MINUTE_STEPS:
        if 60 * (last_hour - first_hour) < step * max_count:
            first_minute = step * math.ceil(60 * first_hour / step)
            minutes = range(first_minute, math.floor(60 * last_hour) + 1, step)
            labels = [f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in minutes]
            for index, minute in enumerate(minutes):
                if index == 0 or minute % (24 * 60) == 0:
                    labels[index] += "\n" + periods.format_period(minute // 60, "day")
            axes.set_xticks([minute / 60 for minute in minutes], labels)
            return
    set_period_ticks(axes, math.ceil(first_hour), math.floor(last_hour), "day", max_count)


def _select_ticks(
    first_hour: int, last_hour: int, unit: str, max_count: int
) -> tuple[list[int], str]:
    """Return up to `max_count` period starts between two hours, and the unit to label them in."""
    hour_steps = {
        "hour": [3, 6, 12, 24, 48, 168, 336],
        "day": [24, 48, 168, 336],
        "week": [168, 336],
    }
    for step in hour_steps.get(unit, []):
        if last_hour - first_hour < step * max_count:
            first_tick = first_hour + -first_hour % min(step, 24)
            tick_unit = "day" if unit == "hour" and step >= 24 else unit
            return list(range(first_tick, last_hour + 1, step)), tick_unit
    first_year, last_year = (days.get_calendar_date(h // 24)[0] for h in (first_hour, last_hour))
    years = range(first_year, last_year + 1)
    steps = [("month", step, 1) for step in (1, 2, 3, 6) if unit != "year" and len(years) < 6]
    steps += [("year", 12, step * 10**power) for power in range(5) for step in (1, 2, 5)]
    for tick_unit, month_step, year_step in steps:
        starts = (
            24 * (days.get_day_number(year, month, 1) or 0)
            for year in years
            if year % year_step == 0
            for month in range(1, 13, month_step)
        )
        ticks = [start for start in starts if first_hour <= start <= last_hour]
        if len(ticks) <= max_count:
            return ticks, tick_unit
    return [], "year"
