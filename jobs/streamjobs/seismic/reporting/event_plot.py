"""Plots the event list: a map of the epicenters, beside magnitude against time."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Iterable
from datetime import tzinfo
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamjobs.io import time_zones
from streamjobs.seismic.reporting import titles
from streamjobs.seismic.reporting.event_rows import Point, parse_time
from streamjobs.seismic.reporting.figure import Plot, open_figure
from streamjobs.seismic.reporting.time_axis import set_instant_ticks

_MAX_EVENTS = 50_000
_MAX_VECTOR_MARKERS = 2000  # more are drawn as an image, even in an SVG or a PDF
_MIN_LONGITUDE_GAP = 60  # with no wider gap, the catalog is global and the map is centered on 0°
_MAP_HEIGHT_RATIOS = 0.5, 0.9  # the least and the greatest, to its width
_MAX_MARKER_POINTS = 18  # the diameter for the largest magnitude


class _Sample(NamedTuple):
    points: list[Point]  # of the largest events, smallest first
    event_count: int
    end_times: list[str]  # of the first and the last event


class _MarkerScale:
    """Sizes markers exponentially by magnitude. With more events, the median marker is smaller."""

    def __init__(self, magnitudes: Any, event_count: int) -> None:
        self._median = float(np.median(magnitudes)) if len(magnitudes) else 0
        self.median_points = float(np.interp(math.log10(event_count or 1), [1.5, 4.5], [7, 1.8]))
        span = max(magnitudes.max(initial=self._median) - self._median, 1.5)
        self._growth_factor = (_MAX_MARKER_POINTS / self.median_points) ** (1 / span)

    def get_diameter(self, magnitude: Any) -> Any:
        return np.maximum(
            self.median_points * self._growth_factor ** (magnitude - self._median), 1.4
        )


def plot_events(plot: Plot, points: Iterable[Point], zone: tzinfo | None = None) -> None:
    """Plot `points`, which are in time order. With `zone`, times in UTC are converted to it."""
    sample = _select_largest(points)
    rows = [
        (_get_hour(time, zone), *(float(field or "nan") for field in fields))
        for time, *fields in sample.points
    ]
    hours, latitudes, longitudes, magnitudes = np.array(rows).reshape(-1, 4).T
    has_magnitude, has_epicenter = ~np.isnan(magnitudes), ~np.isnan(latitudes)
    longitudes[has_epicenter] = _unwrap_longitudes(longitudes[has_epicenter])
    known_magnitudes = magnitudes[has_magnitude]
    scale = _MarkerScale(known_magnitudes, len(rows))
    all_hours = np.append(hours, [_get_hour(time, zone) for time in sample.end_times])
    time_range = _pad_range(all_hours, 1 / 20)

    with open_figure(plot.path, (12, 5.5)) as figure:
        plot.draw_title(figure, titles.format_event_count(sample.event_count))
        map_axes, time_axes = figure.subplots(1, 2)
        _configure_map(map_axes, longitudes[has_epicenter], latitudes[has_epicenter])
        heights = _configure_magnitude_axis(time_axes, magnitudes)
        time_axes.set(xlim=time_range, xticks=[])
        if rows:
            set_instant_ticks(time_axes, *time_range, max_count=5)
        for axes, x, y in (map_axes, longitudes, latitudes), (time_axes, hours, heights):
            axes.tick_params(labelsize=9)
            scatter = partial(axes.scatter, rasterized=len(rows) > _MAX_VECTOR_MARKERS)
            cross_area = (1 + scale.median_points) ** 2
            is_cross, is_circle = ~np.isnan(x) & ~has_magnitude, ~np.isnan(x) & has_magnitude
            scatter(x[is_cross], y[is_cross], cross_area, "grey", marker="x", linewidths=0.7)
            diameters = scale.get_diameter(magnitudes[is_circle])
            scatter(
                x[is_circle],
                y[is_circle],
                diameters**2,
                hours[is_circle],  # as color, which links the two panels
                cmap="viridis",
                vmin=time_range[0],
                vmax=time_range[1] + 0.1 * np.ptp(time_range),  # omits the palest colors
                alpha=0.75,
                edgecolors="black",
                linewidths=diameters / 30,
            )
        notes = _describe_omissions(sample, int((~has_epicenter).sum()))
        _draw_legend(figure, scale, known_magnitudes, not has_magnitude.all(), notes)


def _select_largest(points: Iterable[Point]) -> _Sample:
    """Keep _MAX_EVENTS of `points`. Ties are broken at random, so that no period is favored."""
    get_tiebreaker = random.Random(0).random
    heap: list[tuple[float, float, Point]] = []
    event_count, first_time, last_time = 0, "", ""
    for point in points:
        event_count += 1
        first_time, last_time = first_time or point[0], point[0]
        entry = float(point[3] or "-inf"), get_tiebreaker(), point
        if len(heap) < _MAX_EVENTS:
            heapq.heappush(heap, entry)
        else:
            heapq.heappushpop(heap, entry)
    end_times = [first_time, last_time] if heap else []
    return _Sample([point for _, _, point in sorted(heap)], event_count, end_times)


def _get_hour(text: str, zone: tzinfo | None) -> float:
    time = parse_time(text)
    seconds = time.seconds + float(time.fraction or 0)
    if zone and time.zone == "Z":
        seconds += time_zones.get_offset_at_utc(zone, time.seconds)
    return seconds / 3600


def _pad_range(values: Any, min_length: float) -> tuple[float, float]:
    """Return axis limits that are at least `min_length` apart, with a margin around `values`."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    padding = max(0.05 * (high - low), (min_length - high + low) / 2)
    return low - padding, high + padding


def _unwrap_longitudes(longitudes: Any) -> Any:
    """Shift `longitudes` by multiples of 360°, so that the map's edge is in their widest gap.

    >>> _unwrap_longitudes(np.array([179.5, -179.0, 182.0])).tolist()
    [179.5, 181.0, 182.0]
    """
    longitudes = (longitudes + 180) % 360 - 180
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1:] - 360)
    if gaps.max(initial=0) < _MIN_LONGITUDE_GAP:
        return longitudes
    return np.where(longitudes < ordered[gaps.argmax()], longitudes + 360, longitudes)


def _configure_map(axes: Any, longitudes: Any, latitudes: Any) -> None:
    """Set an equirectangular projection whose scale is true at the middle latitude."""
    from matplotlib.ticker import MaxNLocator

    axes.spines.top.set_visible(True)
    if not len(latitudes):
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "no epicenters", color="grey", ha="center", transform=axes.transAxes)
        return
    min_degrees = 0.005 if np.ptp(longitudes) or np.ptp(latitudes) else 1
    west, east = _pad_range(longitudes, min_degrees)
    south, north = _pad_range(latitudes, min_degrees)
    cosine = max(math.cos(math.radians((south + north) / 2)), 0.05)
    if east - west > 180:  # no one latitude represents such a map
        cosine = 1
    # A linear sequence would leave a strip, so the shorter side is extended.
    min_ratio, max_ratio = _MAP_HEIGHT_RATIOS
    south, north = _pad_range(latitudes, max(north - south, min_ratio * cosine * (east - west)))
    south, north = max(south, -90), min(north, 90)
    min_width = min(max(east - west, (north - south) / max_ratio / cosine), 360)
    west, east = _pad_range(longitudes, min_width)
    if east - west >= 360:
        west = -180 if longitudes.max() <= 180 else (west + east) / 2 - 180
        east = west + 360
    if north - south < 0.6 * cosine * (east - west):
        axes.get_gridspec().set_width_ratios([3, 2])
    axes.set(xlim=(west, east), ylim=(south, north), aspect=1 / cosine, axisbelow=True)
    steps = [1, 3, 6, 10] if east - west > 120 else [1, 2, 5, 10]
    for axis, format_degrees in (
        (axes.xaxis, titles.format_longitude),
        (axes.yaxis, titles.format_latitude),
    ):
        axis.set_major_locator(MaxNLocator(6, steps=steps))
        axis.set_major_formatter(lambda degrees, _, f=format_degrees: f(round(degrees, 6)))
    axes.grid(color="0.9", linewidth=0.6)


def _configure_magnitude_axis(axes: Any, magnitudes: Any) -> Any:
    """Return each event's height. Those with no magnitude form a row below the lowest tick."""
    is_missing = np.isnan(magnitudes)
    low, high = _pad_range(magnitudes[~is_missing], 1)
    row_height = 0.08 * (high - low) if is_missing.any() else 0
    axes.set(ylim=(low - row_height, high), ylabel="magnitude")
    ticks = [] if is_missing.all() else axes.get_yticks()
    axes.set_yticks([tick for tick in ticks if low <= tick <= high])
    axes.spines.right.set_visible(False)
    return np.where(is_missing, low - row_height / 2, magnitudes)


def _describe_omissions(sample: _Sample, unlocated_count: int) -> str:
    notes, drawn_count = [], len(sample.points)
    if sample.event_count > drawn_count:
        if least_magnitude := sample.points[0][3]:
            notes.append(f"only the {drawn_count:,} largest are drawn, from M {least_magnitude}")
        else:
            notes.append(f"only {drawn_count:,} are drawn, including any that have a magnitude")
    if unlocated_count:
        notes.append(f"{unlocated_count:,} with no position, not on the map")
    return "; ".join(notes)


def _draw_legend(
    figure: Any, scale: _MarkerScale, magnitudes: Any, has_crosses: bool, notes: str
) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

    handles = []
    if len(magnitudes):
        low, high = magnitudes.min(), magnitudes.max()
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, max(high, low + 1))
        ticks = np.round(ticks, 2) + 0  # adding 0 removes the sign of -0
        for magnitude in [tick for tick in ticks if low <= tick <= high] or [low]:
            size, label = scale.get_diameter(magnitude), f"M {magnitude:g}"
            handles.append(Line2D([], [], marker="o", ms=size, mfc="0.8", mew=0.5, label=label))
    if has_crosses:
        handles.append(Line2D([], [], marker="x", ms=5, label="no magnitude"))
    for handle in handles:
        handle.set(linestyle="", color="0.3")
    if handles:
        figure.legend(
            handles=handles,
            loc="outside lower center",
            ncols=len(handles),
            frameon=False,
            title=notes,
            handleheight=1.8,
            handletextpad=0.4,
        )
