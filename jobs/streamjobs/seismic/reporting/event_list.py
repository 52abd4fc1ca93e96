"""The CSV rows of --events. Each is shuffled as a key: its time, for sorting, and then the row."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import repeat

from streamjobs.io.cache import BoundedCache
from streamjobs.io.csv_writer import escape_formulas, quote_fields
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND, MIN_DAY_NUMBER
from streamjobs.io.escaping import escape_keys
from streamjobs.seismic import periods, quantities
from streamjobs.seismic.query import LEADING_ROLES, TRAILING_ROLES
from streamjobs.seismic.readers.origin_times import OriginTimes

COLUMNS = ["time", *LEADING_ROLES, "file", *TRAILING_ROLES, "merged ids"]
HEADER = ",".join(COLUMNS).replace(" ", "_")
SORT_PREFIX_LENGTH = 18
MIN_MICROS = MIN_DAY_NUMBER * DAY_SECONDS * MICROS_PER_SECOND


def _format_number(value: float) -> str:
    return "" if math.isnan(value) else repr(value)


def _format_date(day: int) -> str:
    return periods.format_period(24 * day, "day") if day > MIN_DAY_NUMBER else ""


def format_offset(offset_seconds: int) -> str:
    minutes, seconds = divmod(abs(offset_seconds), 60)
    text = f"{'-' if offset_seconds < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text


DATES = BoundedCache(_format_date)
MINUTES = BoundedCache[int, str](lambda minute: f"T{minute // 60:02}:{minute % 60:02}")  # of a day
SECONDS = BoundedCache[int, str](":{:02}".format)
_TIMES_OF_DAY = BoundedCache[int, str](lambda second: MINUTES[second // 60] + SECONDS[second % 60])
FRACTIONS = BoundedCache[int, str](lambda micros: f".{micros:06}".removesuffix("000"))
_OFFSETS = BoundedCache(format_offset)
DEPTHS = BoundedCache[str, str](lambda field: _format_number(quantities.parse_depth(field)))
MAGNITUDES = BoundedCache[str, str](lambda field: _format_number(quantities.parse_magnitude(field)))


def format_times(times: OriginTimes, with_offsets: bool) -> list[str]:
    """Format `times` in ISO 8601. A naive time has no zone, and a date alone has no time."""
    days, local_seconds, utc_micros = times.days, times.local_seconds, times.utc_micros
    if with_offsets:
        zones = [
            _OFFSETS[local - utc // MICROS_PER_SECOND]
            for local, utc in zip(local_seconds, utc_micros)
        ]
    else:
        zones = ["Z"] * len(days)
    for index in times.naive_indexes:
        zones[index] = ""
    texts = [
        DATES[day] + _TIMES_OF_DAY[local % DAY_SECONDS] + FRACTIONS[utc % MICROS_PER_SECOND] + zone
        for day, local, utc, zone in zip(days, local_seconds, utc_micros, zones)
    ]
    for index in times.date_only_indexes:
        texts[index] = DATES[days[index]]
    return texts


def format_texts(fields: list[str]) -> list[str]:
    return quote_fields(escape_formulas(list(map(str.strip, fields))))


def format_file_name(file_name: str) -> str:
    return quote_fields(escape_formulas([file_name]))[0]


def encode_merged_ids(event_ids: Iterable[str]) -> str:
    """Return the end of a key: the distinct `event_ids` of the rows merged into its event."""
    return escape_keys(format_texts([";".join(sorted(set(event_ids) - {""}))]))[0]


def encode_event_keys(
    times: OriginTimes, values: dict[str, list[str]], file_name: str, with_offsets: bool
) -> list[str]:
    """Return each row's escaped key. `values` is by role; `with_offsets` replaces ``Z``."""
    blanks = [""] * len(times.days)
    latitudes, longitudes, depths, magnitudes, *text_columns = (
        values.get(role, blanks) for role in LEADING_ROLES
    )
    epicenters = quantities.parse_epicenters(latitudes, longitudes)
    rows = zip(
        format_times(times, with_offsets),
        [f"{point[0]!r},{point[1]!r}" if point else "," for point in epicenters],
        DEPTHS.get_many(depths),
        MAGNITUDES.get_many(magnitudes),
        *map(format_texts, text_columns),
        repeat(format_file_name(file_name)),
        *(format_texts(values.get(role, blanks)) for role in TRAILING_ROLES),
        blanks,  # association appends the merged ids
    )
    lines = escape_keys(list(map(",".join, rows)))
    return [
        f"{micros - MIN_MICROS:0{SORT_PREFIX_LENGTH}}{line}"
        for micros, line in zip(times.utc_micros, lines)
    ]
