"""Parses columns of origin times, by applying the timestamp rules to their distinct parts."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io import time_zones, timestamp_columns, timestamps, zone_abbreviations
from streamjobs.io.arrow_bytes import build_array, get_bytes, get_data, get_offsets, to_strings
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND, MIN_DAY_NUMBER
from streamjobs.io.timestamps import TimestampSlices
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.columnar.time_parts import TimeParts, parse_time_parts
from streamjobs.seismic.readers.origin_times import OriginTimeParser

_SECONDS_OF_DAY = arrays.IntegerCache(timestamps.parse_time_of_day)
_SECONDS_OF_MINUTE = arrays.IntegerCache(lambda text: timestamps.parse_time_of_day(f"0:0{text}"))
_FRACTION_MICROS = arrays.IntegerCache(timestamp_columns.parse_micros)
_TIME_WITH_SECONDS = re.compile("00?:00?(:00?)")  # a digit pattern
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MAX_TABLE_DIGITS = 4
_UNKNOWN_RESULT = -2  # less than any result of an IntegerCache here


class TimeArrays(NamedTuple):
    """The fields of `OriginTimes`, as NumPy arrays."""

    is_regular: Any  # any other row is left to the row reader, and its values are undefined
    days: Any
    is_naive: Any
    lacks_zone: Any  # naive, or in the parser's `input_zone`
    # The rest is None until `_convert_times` sets it.
    is_date_only: Any = None
    local_seconds: Any = None
    utc_micros: Any = None

    def take_rows(self, indexes: Any) -> TimeArrays:
        return TimeArrays(*(None if column is None else column[indexes] for column in self))


class TimestampArray:
    """Like `TimestampColumn`, for a non-empty Arrow array of `fields`."""

    def __init__(
        self, fields: pa.BinaryArray, slices_by_pattern: BoundedCache[str, TimestampSlices]
    ) -> None:
        self._fields = fields
        offsets = get_offsets(fields) - get_offsets(fields)[0]
        joined_patterns = get_bytes(fields).tobytes().translate(_DIGITS_TO_ZEROS)
        first = joined_patterns[: offsets[1]]
        if (np.diff(offsets) == len(first)).all() and joined_patterns == first * len(fields):
            self._patterns = [from_bytes(first)]
            self._pattern_indexes = np.zeros(len(fields), np.intp)
        else:
            patterns = build_array(offsets, joined_patterns)
            patterns, self._pattern_indexes = arrays.encode_dictionary(patterns)
            self._patterns = to_strings(patterns)
        self.distinct_slices = slices_by_pattern.get_many(self._patterns)

    def get_flags(self, flag_name: str) -> Any:
        """Return each field's TimestampSlices attribute `flag_name`."""
        flags = np.array([getattr(slices, flag_name) for slices in self.distinct_slices])
        if flags.all() or not flags.any():
            return np.full(len(self._fields), flags[0])
        return flags[self._pattern_indexes]

    def get_parts(self, slice_name: str) -> pa.BinaryArray:
        """Return, for each field, the text in the TimestampSlices attribute `slice_name`."""
        return self._slice_fields([getattr(slices, slice_name) for slices in self.distinct_slices])

    def encode_zones(self) -> tuple[list[str], Any]:
        """Return a short list of zones, and the index of each field's."""
        pairs = zip(self._patterns, self.distinct_slices)
        texts = [pattern[slices.zone] for pattern, slices in pairs]
        if "0" not in "".join(texts):  # a zone with no digits equals its pattern
            return texts, self._pattern_indexes
        distinct_texts, indexes = arrays.encode_dictionary(self.get_parts("zone"))
        return to_strings(distinct_texts), indexes

    def parse_seconds(self) -> Any:
        """Return each field's seconds since midnight, or -1 if it has no valid time of day."""
        # Far fewer minutes than times of day are distinct, so the seconds are parsed separately.
        minute_parts, second_parts = [], []
        for pattern, slices in zip(self._patterns, self.distinct_slices):
            start, stop, _ = slices.time_of_day.indices(len(pattern))
            match = _TIME_WITH_SECONDS.fullmatch(pattern, start, stop)
            boundary = match.start(1) if match else stop
            minute_parts.append(slice(start, boundary))
            second_parts.append(slice(boundary, stop))
        minute_starts = self._parse_parts(_SECONDS_OF_DAY, minute_parts)
        seconds = self._parse_parts(_SECONDS_OF_MINUTE, second_parts)
        sums = minute_starts + seconds
        return np.where((minute_starts < 0) | (seconds < 0) | (sums > DAY_SECONDS), -1, sums)

    def parse_micros(self) -> Any:
        """Return each field's fraction of a second, in microseconds."""
        parts = [slices.fraction for slices in self.distinct_slices]
        return self._parse_parts(_FRACTION_MICROS, parts)

    def _parse_parts(self, cache: arrays.IntegerCache, parts: list[slice]) -> Any:
        """Return ``cache.get_many(self._slice_fields(parts))``.

        Parts with one pattern differ only in their digits, which index a table with no hashing.
        """
        start, stop = _get_byte_span(self._patterns[0], parts[0])
        pattern = to_bytes(self._patterns[0])[start:stop]
        if len(self._patterns) > 1 or pattern.count(b"0") > _MAX_TABLE_DIGITS:
            return cache.get_many(self._slice_fields(parts))
        rows = get_bytes(self._fields).reshape(len(self._fields), -1)
        numbers = np.zeros(len(rows), np.int16)
        for index, byte in enumerate(pattern, start):
            if byte == ord("0"):
                numbers = numbers * 10 + (rows[:, index] - ord("0"))
        table = _get_result_table(cache, pattern)
        results = table.take(numbers)
        if results.min() == _UNKNOWN_RESULT:
            table[numbers] = results = cache.get_many(self._slice_fields(parts))
        return results

    def _slice_fields(self, parts: list[slice]) -> pa.BinaryArray:
        """Return a part of each field. `parts` has a slice of characters for each pattern."""
        spans = list(map(_get_byte_span, self._patterns, parts))
        if len(set(spans)) == 1:
            start, stop = spans[0]
            if start == stop:
                return build_array(np.zeros(len(self._fields) + 1), b"")
            return pc.binary_slice(self._fields, start, stop)
        # In an array with these offsets, the parts alternate with the text between them.
        offsets = get_offsets(self._fields)[:-1, None] + np.array(spans)[self._pattern_indexes]
        alternating = build_array(offsets.ravel(), get_data(self._fields))
        return arrays.take_values(alternating, np.arange(0, offsets.size, 2))


@lru_cache(32)
def _get_result_table(cache: arrays.IntegerCache, pattern: bytes) -> Any:
    """Return the mutable results of `cache` for the texts with `pattern`, by their digits."""
    return np.full(10 ** pattern.count(b"0"), _UNKNOWN_RESULT, np.int64)


def _get_byte_span(pattern: str, part: slice) -> tuple[int, int]:
    start = len(to_bytes(pattern[: part.indices(len(pattern))[0]]))
    return start, start + len(to_bytes(pattern[part]))


def parse_times(
    parser: OriginTimeParser, dates: pa.BinaryArray, time_columns: list[pa.BinaryArray]
) -> TimeArrays | None:
    """Like `parser.parse_times`. Return None if the row reader must read all the rows.

    :param time_columns: none, the times of day, or their hours, minutes and perhaps seconds
    """
    date_column = TimestampArray(dates, timestamp_columns.TIMESTAMP_SLICES)
    if any(slices.time_not_last for slices in date_column.distinct_slices):
        return None
    date_texts, date_indexes = arrays.encode_dictionary(date_column.get_parts("date"))
    if (distinct_days := parser.parse_days(to_strings(date_texts))) is None:
        return None
    days = np.array(distinct_days, np.int64)[date_indexes]
    columns: list[TimestampArray | TimeParts] = [date_column]
    is_naive = date_column.get_flags("is_naive")
    if time_columns:
        columns.insert(0, _parse_time_columns(time_columns))
        is_naive &= columns[0].get_flags("is_naive")
    lacks_zone = is_naive
    if parser.input_zone:
        is_naive = np.zeros(len(days), bool)
        for column in columns:
            lacks_zone |= column.get_flags("has_unknown_zone")
    times = TimeArrays(days > MIN_DAY_NUMBER, days, is_naive, lacks_zone)
    return _convert_times(parser, times, columns)


def _parse_time_columns(columns: list[pa.BinaryArray]) -> TimestampArray | TimeParts:
    if len(columns) > 1 and (time_parts := parse_time_parts(columns)):
        return time_parts
    fields = arrays.join_fields(columns, b":") if len(columns) > 1 else columns[0]
    return TimestampArray(fields, timestamp_columns.TIME_SLICES)


def _convert_times(
    parser: OriginTimeParser, times: TimeArrays, columns: list[TimestampArray | TimeParts]
) -> TimeArrays:
    """Convert between zones. A regular row has a valid time in `columns[0]`, or no time at all."""
    seconds = columns[0].parse_seconds()
    is_timed = seconds >= 0
    is_date_only = ~np.logical_or.reduce([column.get_flags("has_time") for column in columns])
    is_regular = times.is_regular & (is_timed | is_date_only)
    if parser.output_zone:
        is_regular &= is_date_only | ~times.is_naive  # the row reader raises the error

    written = times.days * DAY_SECONDS + seconds * is_timed
    local = utc = written
    if (input_offsets := _get_input_offsets(parser, times.days, written, columns[0])) is not None:
        local = utc = written - input_offsets * is_timed
    if zone := parser.output_zone:
        offsets = _get_zone_offsets(
            time_zones.get_daily_offsets(zone, False),
            utc,
            partial(time_zones.get_offset_at_utc, zone),
        )
        local = utc + offsets * is_timed
    days = local // DAY_SECONDS
    return times._replace(
        is_regular=is_regular & (days > MIN_DAY_NUMBER),
        days=days,
        is_date_only=is_date_only,
        local_seconds=local,
        utc_micros=utc * MICROS_PER_SECOND + columns[0].parse_micros(),
    )


def _get_input_offsets(
    parser: OriginTimeParser, days: Any, written_seconds: Any, column: TimestampArray | TimeParts
) -> Any:
    """Return each row's UTC offset in seconds, or None if they are all 0."""
    texts, indexes = column.encode_zones()
    own_offsets = parser.parse_offsets(texts)
    if set(own_offsets) == {0}:
        return None
    offsets = np.array([offset or 0 for offset in own_offsets], np.int64)[indexes]
    if not (zone := parser.input_zone) or None not in own_offsets:
        return offsets
    for text_index, (text, offset) in enumerate(zip(texts, own_offsets)):
        if offset is not None:
            continue
        has_text = indexes == text_index
        if not zone_abbreviations.fits_zone(text, zone):
            parser.check_abbreviation(text, np.unique(days[has_text]).tolist())
        offsets[has_text] = _get_zone_offsets(
            time_zones.get_daily_offsets(zone, True, text),
            written_seconds[has_text],
            partial(time_zones.get_offset_at_local, zone, abbreviation=text),
        )
    return offsets


def _get_zone_offsets(
    offsets_by_day: BoundedCache[int, int | None], seconds: Any, get_offset: Callable[[int], int]
) -> Any:
    """Return the UTC offset at `seconds`. `get_offset` is called on the days when it changes."""
    distinct_days, indexes = arrays.find_distinct_integers(seconds // DAY_SECONDS)
    daily_offsets = offsets_by_day.get_many(distinct_days)
    offsets = np.array([offset or 0 for offset in daily_offsets], np.int64)[indexes]
    changes = np.array([offset is None for offset in daily_offsets])[indexes]
    offsets[changes] = list(map(get_offset, seconds[changes].tolist()))
    return offsets
