"""Parses times of day from separate columns of plain numbers, without joining them."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND
from streamjobs.io.timestamp_columns import parse_micros
from streamjobs.io.timestamps import parse_time_of_day
from streamjobs.seismic.columnar import arrays

_IRREGULAR, _BLANK = -1, -2


def _parse_part(pattern: str, time_format: str, field: str) -> int:
    """Return the microseconds that `field` adds to a time of day, or _IRREGULAR or _BLANK."""
    if not (match := re.fullmatch(pattern, field)):
        return _IRREGULAR if field else _BLANK
    seconds = parse_time_of_day(time_format.format(match[1]))
    return _IRREGULAR if seconds is None else seconds * MICROS_PER_SECOND + parse_micros(match[2])


_PART_CACHES = [
    arrays.IntegerCache(partial(_parse_part, r"([0-9]{1,2})()", "{}:0")),
    arrays.IntegerCache(partial(_parse_part, r"([0-9]{1,2})()", "0:{}")),
    arrays.IntegerCache(partial(_parse_part, r"([0-9]{1,2})(\.[0-9]*|)", "0:0:{}")),
]


class TimeParts:
    """Like a `TimestampArray` of the joined fields, from the `_parse_part` of each."""

    def __init__(self, parts: list[Any]) -> None:
        is_present = [part != _BLANK for part in parts]
        micros = sum(np.maximum(part, 0) for part in parts)
        seconds = micros // MICROS_PER_SECOND
        is_timed = is_present[0] & is_present[1] & (seconds <= DAY_SECONDS)
        self._seconds = np.where(is_timed, seconds, -1)
        self._micros = (micros - seconds * MICROS_PER_SECOND) * is_timed
        self._has_time = is_present[0] & is_present[1]
        if len(parts) > 2:  # any two parts are a time, even if it is invalid
            self._has_time |= is_present[2] & (is_present[0] | is_present[1])

    def get_flags(self, flag_name: str) -> Any:
        if flag_name == "has_time":
            return self._has_time
        return np.full(len(self._seconds), flag_name == "is_naive")

    def encode_zones(self) -> tuple[list[str], Any]:
        return [""], np.zeros(len(self._seconds), np.intp)

    def parse_seconds(self) -> Any:
        return self._seconds

    def parse_micros(self) -> Any:
        return self._micros


def parse_time_parts(columns: list[pa.BinaryArray]) -> TimeParts | None:
    """Parse hours, minutes and perhaps seconds. Return None unless each is plain or blank."""
    parts = [cache.get_many(fields) for cache, fields in zip(_PART_CACHES, columns)]
    return None if any((part == _IRREGULAR).any() for part in parts) else TimeParts(parts)
