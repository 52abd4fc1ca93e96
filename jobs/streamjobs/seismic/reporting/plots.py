"""Plots counts per period, per value of a column, or per both."""

from __future__ import annotations

import heapq
import json
import tempfile
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from streamjobs.errors import JobError
from streamjobs.seismic import periods
from streamjobs.seismic.reporting.figure import (
    DARK_COLOR,
    LIGHT_COLOR,
    LINE_COLOR,
    Plot,
    open_figure,
)
from streamjobs.seismic.reporting.time_axis import set_period_ticks
from streamjobs.seismic.reporting.titles import format_event_count, replace_unprintable

_MAX_BARS, _MAX_LINES = 25, 8
_MAX_LABEL_LENGTH = 40
_MAX_POINTS = 20_000  # in one series; far more than a plot has pixels
_MAX_SERIES_VALUES = 1_000_000
_MEAN_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30.44 * 24, "year": 365.24 * 24}
_Counts = Iterable[tuple[str, int]]  # each output line's label and count


class _Point(NamedTuple):
    start: int  # the first hour of its first period
    total: int
    maximum: int  # the largest count of its periods


class _Series:
    """Counts per period, in bounded memory: beyond _MAX_POINTS, adjacent periods form one point.

    >>> series = _Series()
    >>> for start in range(100_000):
    ...     series.add_count(start, 2)
    >>> len(series.get_points()), series.get_points()[-1]
    (12500, _Point(start=99992, total=16, maximum=2))
    """

    def __init__(self) -> None:
        self._points: dict[int, tuple[int, int, int]] = {}
        self._hours_per_point = 1

    def add_count(self, start: int, count: int) -> None:
        self._merge_point(start, count, count)
        while len(self._points) > _MAX_POINTS:
            points, self._points = self._points.values(), {}
            self._hours_per_point *= 2
            for point in points:
                self._merge_point(*point)

    def _merge_point(self, start: int, total: int, maximum: int) -> None:
        index = start // self._hours_per_point
        old_start, old_total, old_maximum = self._points.get(index, (start, 0, 0))
        self._points[index] = min(old_start, start), old_total + total, max(old_maximum, maximum)

    def get_points(self) -> list[_Point]:
        """Return the points in time order."""
        return [_Point(*point) for point in sorted(self._points.values())]


def plot_counts(
    plot: Plot,
    lines: Iterable[str],
    unit: str | None,
    date_format: str | None,
    group_column: str | None,
) -> None:
    """Plot the output `lines`, which count per period of `unit`, per `group_column` or per both."""
    rows = (line.rpartition("\t") for line in lines)
    counts = ((label, int(count)) for label, _, count in rows)
    with open_figure(plot.path) as figure:
        axes = figure.subplots()
        if not unit:
            heading = _draw_group_bars(axes, counts, group_column or "")
        elif group_column:
            heading = _draw_group_series(axes, counts, unit, date_format, group_column)
        else:
            series = _Series()
            for label, count in _drop_inner_zeros(counts):
                series.add_count(_require_period(label, unit, date_format), count)
            heading = _draw_period_counts(axes, series.get_points(), unit)
        plot.draw_title(figure, heading)


def is_reversible_format(unit: str, date_format: str) -> bool:
    """Return whether a period of `unit` can be parsed back from its text in `date_format`."""
    if not any(directive in date_format for directive in ("%Y", "%F", "%G")):
        return False
    start = periods.get_period_start(24 * datetime(1931, 11, 23).toordinal() + 17, unit)
    label = periods.format_period(start, unit, date_format)
    return _parse_label(label, unit, date_format) == start


def _parse_label(label: str, unit: str, date_format: str | None) -> int | None:
    """Return the first hour of the period that is printed as `label`, or None."""
    if date_format is None:
        return periods.parse_period(label)
    date_format = date_format.replace("%F", "%Y-%m-%d").replace("%-", "%")
    if "%V" in date_format and "%u" not in date_format:  # strptime needs a weekday too
        label, date_format = f"{label} 1", f"{date_format} %u"
    try:
        timestamp = datetime.strptime(label, date_format)
    except ValueError:
        return None
    return periods.get_period_start(24 * timestamp.toordinal() + timestamp.hour, unit)


def _require_period(label: str, unit: str, date_format: str | None) -> int:
    if (start := _parse_label(label, unit, date_format)) is None:
        raise JobError(f"cannot parse the date {label!r} for --plot: omit --output-date-format")
    return start


def _drop_inner_zeros(counts: _Counts) -> _Counts:
    """Drop the zeros from --fill, except a first and a last, which set the axis limits."""
    last_zero = None
    for index, (label, count) in enumerate(counts):
        if count or index == 0:
            last_zero = None
            yield label, count
        else:
            last_zero = label, count
    if last_zero:
        yield last_zero


def _format_label(value: str) -> str:
    label = replace_unprintable(value[:_MAX_LABEL_LENGTH])
    return f"{label}…" if len(value) > _MAX_LABEL_LENGTH else label or "(blank)"


def _format_group_title(group_column: str, shown_count: int, group_count: int) -> str:
    title = f"Earthquakes by {_format_label(group_column)}"
    if shown_count < group_count:
        title += f": the {shown_count} largest of {group_count:,}"
    return title


def _configure_count_axis(axis: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.0f}")


def _configure_time_axis(axes: Any, starts: list[int], unit: str) -> None:
    if not starts:
        axes.set_xticks([], [])
        return
    first_hour, last_hour = min(starts), max(starts)
    padding = max(1.5 * _MEAN_HOURS[unit], (last_hour - first_hour) / 50)
    axes.set_xlim(first_hour - padding, last_hour + padding)
    set_period_ticks(axes, first_hour, last_hour, unit)


def _compute_running_total(points: list[_Point], unit: str) -> tuple[list[float], list[int]]:
    """Return the x and y of a line that rises across each period and is level between them."""
    hours, totals, total = [], [], 0
    half_width = _MEAN_HOURS[unit] / 2
    for point in points:
        hours += [point.start - half_width, point.start + half_width]
        totals += [total, total + point.total]
        total += point.total
    return hours, totals


def _draw_group_bars(axes: Any, counts: _Counts, group_column: str) -> str:
    """Draw a bar for each of the largest groups, and return the heading."""
    heap: list[tuple[int, int, str]] = []  # the largest groups; a tie goes to the earlier
    group_count = 0
    for value, count in counts:
        group_count += 1
        heapq.heappush(heap, (count, -group_count, value))
        if len(heap) > _MAX_BARS:
            heapq.heappop(heap)
    groups = sorted(heap)
    bars = axes.barh(range(len(groups)), [count for count, _, _ in groups], color=LIGHT_COLOR)
    axes.bar_label(bars, [f"{count:,}" for count, _, _ in groups], padding=3, size=8)
    axes.set_yticks(range(len(groups)), [_format_label(value) for _, _, value in groups], size=8)
    axes.set_xlabel("earthquakes")
    axes.spines.right.set_visible(False)
    axes.margins(x=0.07, y=0.02)
    _configure_count_axis(axes.xaxis)
    return _format_group_title(group_column, len(groups), group_count)


def _draw_group_series(
    axes: Any, counts: _Counts, unit: str, date_format: str | None, group_column: str
) -> str:
    """Draw the running totals of the largest groups, and return the heading."""
    totals: Counter[str] = Counter()
    time_range: list[int] = []
    # The first pass finds the groups to show, and the second collects their points.
    with tempfile.TemporaryFile("w+", encoding="ascii") as spill:
        for label, count in counts:
            period, _, value = label.rpartition("\t")
            start = _require_period(period, unit, date_format)
            time_range = [min([start, *time_range]), max([start, *time_range])]
            totals[value] += count
            if len(totals) > _MAX_SERIES_VALUES:
                raise JobError(
                    f"--plot with --per is limited to {_MAX_SERIES_VALUES:,} --by values"
                )
            print(json.dumps([start, value, count]), file=spill)
        groups = {value: _Series() for value, _ in totals.most_common(_MAX_LINES)}
        spill.seek(0)
        for start, value, count in map(json.loads, spill):
            if value in groups:
                groups[value].add_count(start, count)
    lines = [
        axes.plot(*_compute_running_total(series.get_points(), unit))[0]
        for series in groups.values()
    ]
    axes.legend(lines, [_format_label(value) for value in groups], frameon=False, loc="upper left")
    _configure_time_axis(axes, time_range, unit)
    axes.set_ylabel("running total")
    axes.set_ylim(bottom=0)
    axes.spines.right.set_visible(False)
    _configure_count_axis(axes.yaxis)
    return _format_group_title(group_column, len(groups), len(totals))


def _draw_period_counts(axes: Any, points: list[_Point], unit: str) -> str:
    """Draw the counts and their running total, and return the heading."""
    starts, counts = [point.start for point in points], [point.maximum for point in points]
    event_count = sum(point.total for point in points)
    total_axes = axes.twinx()
    if points:
        period_hours = _MEAN_HOURS[unit]
        if starts[-1] - starts[0] < 250 * period_hours:
            axes.bar(starts, counts, 0.85 * period_hours, color=LIGHT_COLOR)
        else:  # bars would be thinner than a pixel
            axes.vlines(starts, 0, counts, color=LIGHT_COLOR, linewidth=0.8)
        total_axes.plot(*_compute_running_total(points, unit), color=LINE_COLOR)
    _configure_time_axis(axes, starts, unit)
    for y_axes, label, color, heights in (
        (axes, f"per {unit}", DARK_COLOR, counts),
        (total_axes, "running total", LINE_COLOR, [event_count]),
    ):
        y_axes.set_ylabel(label, color=color)
        y_axes.set_ylim(0, 1.05 * max([1, *heights]))
        _configure_count_axis(y_axes.yaxis)
    return format_event_count(event_count)
