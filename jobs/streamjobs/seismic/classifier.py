"""The row classifier: the only code that decides whether a catalog row counts, and under what key.

A row's *classification* is a string, so that the engine can count equal ones: COUNTED and the group
key, or DROPPED and the reason. Rows read one by one and pre-aggregated rows both get it from
`RowClassifier.classify_rows`. Association only picks which row's classification an event keeps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from itertools import compress, count, repeat
from operator import add, floordiv
from typing import Any, NamedTuple

from streamjobs.errors import JobError
from streamjobs.io import timestamps
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import MIN_DAY_NUMBER
from streamjobs.io.escaping import escape_key, unescape_key
from streamjobs.seismic import event_types, periods, quantities
from streamjobs.seismic.query import BoundingBox, Bounds, Query
from streamjobs.seismic.readers.origin_times import OriginTimes
from streamjobs.seismic.reporting import event_list, magnitude_frequency

_COUNTED, _DROPPED = "=", "!"
_UNDATED = "?"  # such a row never reaches the mapper
_UNKNOWN_TYPE = "\x01"  # may follow a classification, and is then followed by the row's type
_MAX_TYPE_LENGTH = 30
_WITHDRAWN_STATUSES = ("deleted", "Deleted", "DELETED", "rejected", "Rejected", "REJECTED")
_WITHDRAWN_STATUS_STEMS = {status[1:] for status in _WITHDRAWN_STATUSES}
_BEFORE_SINCE, _AFTER_UNTIL = _DROPPED + "before --since", _DROPPED + "after --until"
_NO_TIME_OF_DAY = _DROPPED + "no time of day"
IDENTICAL_ROW = _DROPPED + "identical to another row of the same file"
MERGED_BY_ID = _DROPPED + "merged by id"
MERGED_BY_PROXIMITY = _DROPPED + "merged by time and place"


class Event(NamedTuple):
    """The mapper's record: all that the query uses of a row. Equal rows are one record."""

    group_key: str  # its period, or whatever else is counted


class ClassifiedRows(NamedTuple):
    """A batch of rows. Each `*_indexes` lists the rows that have a property."""

    classifications: list[str]
    times: OriginTimes
    undated_indexes: Sequence[int]  # with no readable date
    naive_indexes: Sequence[int]  # whose fields give no zone, even if an input zone applies
    future_indexes: Sequence[int]

    def drop_undated(self, items: list[str]) -> list[str]:
        """Return `items`, which has one item for each row, without those of undated rows."""
        if not self.undated_indexes:
            return items
        return [item for item, day in zip(items, self.times.days) if day >= MIN_DAY_NUMBER]


def parse_classification(classification: str) -> tuple[str, str, str]:
    """Return the group key, the drop reason and the escaped unknown type. Each may be empty."""
    text, _, unknown_type = classification.partition(_UNKNOWN_TYPE)
    if text[0] == _DROPPED:
        return "", text[1:], ""
    return unescape_key(text[1:]), "", unknown_type


def split_classification(classification: str) -> tuple[str, str, bool]:
    """Return the text before and after the end of the group key, and whether the row counts."""
    text, marker, unknown_type = classification.partition(_UNKNOWN_TYPE)
    return text, marker + unknown_type, text[0] == _COUNTED


def may_have_withdrawn_rows(block: str) -> bool:
    """Return whether the status column of `block` must be parsed. In most blocks it need not."""
    return any(stem in block for stem in _WITHDRAWN_STATUS_STEMS)


class RowClassifier:
    """Classifies rows for `query`, a column at a time. A day after `max_day` is in the future."""

    def __init__(self, query: Query, max_day: int) -> None:
        self.query, self.max_day = query, max_day
        self._partial_days = query.partial_days
        self._by_hour = BoundedCache(partial(_classify_hour, query))
        self._by_day = BoundedCache[int, str](lambda day: _classify_hour(query, 24 * day))
        self._group_keys = BoundedCache[str, str](lambda field: escape_key(field.strip()))
        self._bin_keys = BoundedCache(partial(_get_bin_key, query.bin_width or Decimal(1)))
        self._type_suffixes = BoundedCache(_get_unknown_type_suffix)
        # Each of these maps a field to a DROPPED classification, or to "".
        self._type_filter = BoundedCache(_check_type)
        self._status_filter = BoundedCache(_check_status)
        self._depth_filter = BoundedCache(
            partial(_check_bounds, "depth", quantities.parse_depth, query.depth_bounds)
        )
        self._magnitude_filter = BoundedCache(
            partial(_check_bounds, "magnitude", quantities.parse_magnitude, query.magnitude_bounds)
        )

    def classify_rows(
        self, times: OriginTimes, values: dict[str, list[str]], file_name: str
    ) -> ClassifiedRows:
        """Classify a batch of rows from their `times` and, by column role, their `values`."""
        query = self.query
        if query.has_bound_offset:
            _reject_naive_times(times, file_name)
        classifications = self._classify_times(times)
        if self._partial_days:
            self._apply_instant_bounds(classifications, times)
        if suffixes := self._get_key_suffixes(times, values, file_name):
            classifications = [
                prefix + suffix if prefix[0] == _COUNTED else prefix
                for prefix, suffix in zip(classifications, suffixes)
            ]
        # Of several reasons to drop a row, the last is reported.
        if query.needs_epicenter:
            reasons = _check_epicenters(query, values["latitude"], values["longitude"])
            _apply_drop_reasons(classifications, reasons)
        if query.needs_depth:
            _apply_drop_reasons(classifications, self._depth_filter.get_many(values["depth"]))
        if query.needs_magnitude:
            reasons = self._magnitude_filter.get_many(values["magnitude"])
            _apply_drop_reasons(classifications, reasons)
        if "type" in values and not query.all_rows:
            types = values["type"]
            distinct_types = set(types)
            if any(self._type_filter.get_many(distinct_types)):
                _apply_drop_reasons(classifications, self._type_filter.get_many(types))
            if any(self._type_suffixes.get_many(distinct_types)):
                suffixes = self._type_suffixes.get_many(types)
                classifications = list(map(add, classifications, suffixes))
        if "status" in values:
            _apply_drop_reasons(classifications, self._status_filter.get_many(values["status"]))

        distinct_days, undated, future = set(times.days), [], []
        naive = times.naive_indexes or times.input_zone_indexes
        if min(distinct_days) < MIN_DAY_NUMBER:
            undated = [index for index, day in enumerate(times.days) if day < MIN_DAY_NUMBER]
            naive = list(set(naive).difference(undated))
        if max(distinct_days) > self.max_day:
            future = [index for index, day in enumerate(times.days) if day > self.max_day]
        return ClassifiedRows(classifications, times, undated, naive, future)

    def get_quantity_class(self, role: str, field: str) -> str:
        """Return all that a count uses of `field`, whose `role` is "depth" or "magnitude"."""
        if role == "depth":
            return self._depth_filter[field]
        return self._magnitude_filter[field] or (
            self._bin_keys[field] if self.query.bin_width else ""
        )

    def resolve_partial_date(self, text: str) -> int | None:
        """Return the first day of the year or month `text`, if all its days classify equally."""
        if self.query.period_unit not in ("month", "year"):
            return None
        day_range = periods.parse_day_range(timestamps.parse_partial_date(text))
        if not day_range or self._partial_days.intersection(day_range):
            return None
        first_day, last_day = day_range
        return first_day if self._by_day[first_day] == self._by_day[last_day] else None

    def _classify_times(self, times: OriginTimes) -> list[str]:
        if self.query.period_unit != "hour":
            return self._by_day.get_many(times.days)
        classifications = self._by_hour.get_many(map(floordiv, times.local_seconds, repeat(3600)))
        for index in times.date_only_indexes:
            if classifications[index][0] == _COUNTED:
                classifications[index] = _NO_TIME_OF_DAY
        return classifications

    def _apply_instant_bounds(self, classifications: list[str], times: OriginTimes) -> None:
        """Drop the rows of partial days that are not known to be within `query.instant_bounds`."""
        first_instant, last_instant = self.query.instant_bounds
        date_only_indexes = set(times.date_only_indexes)
        for index in compress(count(), map(self._partial_days.__contains__, times.days)):
            if index in date_only_indexes:
                classifications[index] = _NO_TIME_OF_DAY
            elif times.utc_micros[index] < first_instant:
                classifications[index] = _BEFORE_SINCE
            elif times.utc_micros[index] > last_instant:
                classifications[index] = _AFTER_UNTIL

    def _get_key_suffixes(
        self, times: OriginTimes, values: dict[str, list[str]], file_name: str
    ) -> list[str]:
        """Return what follows the period in each row's group key, or [] if nothing does."""
        query = self.query
        if query.lists_events:
            return event_list.encode_event_keys(times, values, file_name, bool(query.output_zone))
        if query.bin_width:
            return self._bin_keys.get_many(values["magnitude"])
        return self._group_keys.get_many(values["group"]) if query.group_column else []


def _apply_drop_reasons(classifications: list[str], reasons: list[str]) -> None:
    """Replace the classification of each row whose item in `reasons` is not empty."""
    for index in compress(count(), reasons):  # skips the other rows at C speed
        classifications[index] = reasons[index]


def _reject_naive_times(times: OriginTimes, file_name: str) -> None:
    timed_indexes = set(times.naive_indexes).difference(times.date_only_indexes)
    if any(times.days[index] >= MIN_DAY_NUMBER for index in timed_indexes):
        raise JobError(
            f"{file_name} does not say what zone its times are in, so they cannot be compared "
            "with the offset in --since or --until: pass --input-timezone, or omit the offset"
        )


def _classify_hour(query: Query, hour: int) -> str:
    day = hour // 24
    if day < MIN_DAY_NUMBER:
        return _UNDATED
    if day < query.day_bounds[0]:
        return _BEFORE_SINCE
    if day > query.day_bounds[1]:
        return _AFTER_UNTIL
    if not query.period_unit:
        return _COUNTED
    period_key = periods.encode_period_key(hour, query.period_unit)
    return _COUNTED + period_key + (" " if query.group_column else "")


def _get_bin_key(bin_width: Decimal, field: str) -> str:
    return magnitude_frequency.encode_bin_key(quantities.parse_magnitude(field), bin_width)


def _get_unknown_type_suffix(field: str) -> str:
    if not event_types.is_unknown_type(field):
        return ""
    return _UNKNOWN_TYPE + escape_key(field.strip()[:_MAX_TYPE_LENGTH])


def _check_type(field: str) -> str:
    return _DROPPED + "not earthquakes" if event_types.is_non_earthquake(field) else ""


def _check_status(field: str) -> str:
    status = field.strip()
    return _DROPPED + status.lower() if status in _WITHDRAWN_STATUSES else ""


def _check_bounds(quantity: str, parse: Callable[[str], float], bounds: Bounds, field: str) -> str:
    value = parse(field)
    if math.isnan(value):
        return f"{_DROPPED}no {quantity}"
    if value < bounds[0]:
        return f"{_DROPPED}below --min-{quantity}"
    return f"{_DROPPED}above --max-{quantity}" if value > bounds[1] else ""


def is_in_box(box: BoundingBox, latitude: Any, longitude: Any) -> Any:
    """Return whether `box` contains the coordinates, which are floats or NumPy arrays."""
    west, south, east, north = box
    width = 360 if east - west >= 360 else (east - west) % 360
    return (south <= latitude) & (latitude <= north) & ((longitude - west) % 360 <= width)


def _check_epicenters(query: Query, latitudes: list[str], longitudes: list[str]) -> list[str]:
    """Return each row's DROPPED classification under --bbox and --near, or "".

    >>> query = Query(bounding_box=(170, -50, -170, 0))
    >>> _check_epicenters(query, ["-20", "-20", ""], ["-175", "160", "0"])
    ['', '!outside --bbox', '!no position']
    """
    box = query.bounding_box
    outside_box, no_position = _DROPPED + "outside --bbox", _DROPPED + "no position"
    epicenters = quantities.parse_epicenters(latitudes, longitudes)
    reasons = [
        (outside_box if box and not is_in_box(box, *point) else "") if point else no_position
        for point in epicenters
    ]
    if query.circle:
        center, radius_km = query.circle[:2], query.circle[2]
        radius_degrees = radius_km / 111  # no degree of latitude is shorter
        outside_circle = _DROPPED + "outside --near"
        for index, point in enumerate(epicenters):
            if point and (
                abs(point[0] - center[0]) > radius_degrees
                or quantities.compute_distance_km(point, center) > radius_km
            ):
                reasons[index] = outside_circle
    return reasons
