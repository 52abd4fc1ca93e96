"""The text of a plot's title."""

from __future__ import annotations

import unicodedata
from argparse import Namespace

from streamjobs.mapreduce.counters import READ, RECORDS, WARNINGS, Counters


def replace_unprintable(text: str) -> str:
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else "\ufffd" for c in text
    )


def format_event_count(count: int) -> str:
    return "1 earthquake" if count == 1 else f"{count:,} earthquakes"


def format_latitude(degrees: float) -> str:
    return f"{abs(degrees):.10g}°{'N' if degrees > 0 else 'S' if degrees < 0 else ''}"


def format_longitude(degrees: float) -> str:
    """Format a longitude in any range.

    >>> [format_longitude(degrees) for degrees in (22.1, 190, -180, 360)]
    ['22.1°E', '170°W', '180°', '0°']
    """
    degrees = round((degrees + 180) % 360 - 180, 9)
    return f"{abs(degrees):.10g}°{'E' if degrees > 0 else 'W' if -180 < degrees < 0 else ''}"


def describe_run(options: Namespace, counters: Counters) -> list[str]:
    """Return a phrase for each filter in `options`, and one for the time zone."""
    phrases = [
        _describe_bounds("magnitude", options.min_magnitude, options.max_magnitude, ""),
        _describe_bounds("depth", options.min_depth, options.max_depth, " km"),
        options.since and f"since {options.since.text}",
        options.until and f"until {options.until.text}",
    ]
    if options.bbox:
        west, south, east, north = options.bbox
        longitudes = f"{format_longitude(west)} to {format_longitude(east)}"
        latitudes = f"{format_latitude(south)} to {format_latitude(north)}"
        phrases.append(latitudes if east - west >= 360 else f"{longitudes}, {latitudes}")
    if options.near:
        latitude, longitude, radius_km = options.near
        center = f"{format_latitude(latitude)} {format_longitude(longitude)}"
        phrases.append(f"within {radius_km:.10g} km of {center}")
    if options.all_rows:
        phrases.append("all rows")
    phrases.append(_describe_zone(options.timezone and options.timezone.name, counters))
    return list(filter(None, phrases))


def _describe_bounds(quantity: str, low: float | None, high: float | None, unit: str) -> str:
    if low is None:
        return "" if high is None else f"{quantity} ≤ {high:.10g}{unit}"
    if high is None:
        return f"{quantity} ≥ {low:.10g}{unit}"
    return f"{quantity} {low:.10g} to {high:.10g}{unit}"


def _describe_zone(zone_name: str | None, counters: Counters) -> str:
    if RECORDS not in counters and not zone_name:  # Hadoop printed no counters, or there is no row
        return ""
    naive_count = sum(counters.get("dated as written", {}).values())
    if not naive_count:
        return f"times in {zone_name or 'UTC'}"
    undated_count = counters.get(WARNINGS, {}).get("with no readable date: left out", 0)
    if naive_count + undated_count >= counters[RECORDS][READ]:
        return "times as written"
    return f"times in {zone_name or 'UTC'}, or as written where no zone is given"
