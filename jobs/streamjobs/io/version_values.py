"""Parses single values of a version field, as times, numbers or text."""

from __future__ import annotations

import re
from itertools import filterfalse
from typing import NamedTuple

from streamjobs.io import timestamp_columns, timestamps
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS
from streamjobs.io.timestamps import INVALID_DATE, DateCandidates, DateFormat
from streamjobs.io.version_encoding import MISSING_VERSION, encode_times

_NULLS = ["", "-", "\\N", "#N/A", "N/A", "NA", "NULL", "None", "NaN", "NaT", "<NA>"]
MISSING_VALUES = frozenset(
    [*_NULLS, *map(str.lower, _NULLS), "Null", "NONE", "0000-00-00", "0000-00-00 00:00:00"]
)
# A comma before exactly three digits may separate thousands, so that form is not accepted.
_NUMBER_PATTERN = re.compile(
    r"[-+]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:[eE][-+]?\d{1,15})?", re.ASCII
)
_IDENTIFIER = re.compile("[0-9A-Fa-f-]{32}|[0-9A-Za-z]{24}")  # no timestamp starts like this
_DATE_LIKE = re.compile(
    r"(?:[^\W\d_]{2,9}\.?,? +)?"  # a weekday
    r"(?:\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d\b)"
    r"|\d\d?/\d\d?\b|\d\d?[-/]\d{4}\b|\d{4}[-/]\d\b"  # no year, or no day
    r"|\d:\d\d|\d\d:\d\d.*[AaPp]\.?[Mm]"  # a time of day
)
_MONTH_LIKE = re.compile(r"(?:\w+,? +|\d\d?[-/. ]*)??([^\W\d_]{3,9})[-/., ]+\d\d?(?:\d\d)?\b")
_FORMATTED_NUMBER = re.compile(r"[-+]?[$€£¥]?\d[\d.,．，' \xa0\u202f]*[%$€£¥]?")
_SLICEABLE_FORMAT = re.compile(r"[^\sHIMSTXcfpz]+(?:[ T]%H:%M(?::%S)?)?")
_DIGITS_TO_ONES = str.maketrans("0123456789", "1" * 10)


class ParsedTimes(NamedTuple):
    """A column of values parsed as times. Each list has one item for each value."""

    days: list[DateCandidates]
    seconds: list[int | None]  # from midnight UTC; None if the value is not a time
    fractions: list[float]  # of a second
    zone_names: list[str]  # "" unless the zone's offset is not known

    def encode_versions(self, date_order: int) -> list[bytes]:
        """Return the encoding of each value. `date_order` is an index into DATE_ORDERS."""
        seconds = [
            (second or 0) + DAY_SECONDS * (days[date_order] or 0)
            for days, second in zip(self.days, self.seconds)
        ]
        versions = encode_times(seconds, self.fractions)
        if None not in self.seconds:
            return versions
        return [
            MISSING_VERSION if second is None else version
            for second, version in zip(self.seconds, versions)
        ]


class TimeParser:
    """Parses a column of times, in `date_format` if that is given. No zone means UTC."""

    def __init__(self, date_format: DateFormat | None = None) -> None:
        self._to_iso: BoundedCache[str, str] | None = None
        self._dates = timestamp_columns.get_date_parser(date_format)
        self.slices_times = not date_format or bool(_SLICEABLE_FORMAT.fullmatch(date_format.format))
        if date_format and not self.slices_times:
            # Each whole value goes through strptime, which is several times slower.
            self._to_iso = BoundedCache(date_format.to_iso)
            self._dates = BoundedCache(timestamps.parse_unambiguous_date)
        self._seconds, self._zones = BoundedCache(parse_seconds), BoundedCache(parse_zone)

    def parse_values(self, values: list[str]) -> ParsedTimes:
        if self._to_iso is not None:
            values = self._to_iso.get_many(values)
        column = timestamp_columns.parse_timestamps(values)
        days = self._dates.get_many(column.get_parts("date"))
        seconds = self._seconds.get_many(column.get_parts("time_of_day"))
        if None in seconds:
            has_time = set(column.find_indexes("has_time"))
            seconds = [value if index in has_time else 0 for index, value in enumerate(seconds)]
        zone_texts = list(column.get_parts("zone"))
        if "" in zone_texts:
            annotations = column.get_parts("annotation")
            zone_texts = [zone or annotation for zone, annotation in zip(zone_texts, annotations)]
        zones = self._zones.get_many(zone_texts)
        seconds = [
            None if second is None or candidates == INVALID_DATE else second - offset
            for candidates, second, (offset, _) in zip(days, seconds, zones)
        ]
        fractions = [float("0." + text[1:]) if text else 0 for text in column.get_parts("fraction")]
        return ParsedTimes(days, seconds, fractions, [name for _, name in zones])


def parse_seconds(time_of_day: str) -> int | None:
    seconds = timestamps.parse_time_of_day(time_of_day)
    if seconds is not None and time_of_day.endswith(":60"):  # a leap second
        return seconds + 1
    return seconds


def parse_zone(text: str) -> tuple[int, str]:
    """Return a zone's offset in seconds or, if that is not known, its name."""
    name = text.strip(" ()[]")
    offset = timestamps.parse_utc_offset(name) if name else 0
    return (0, name.upper()) if offset is None else (offset, "")


def explain_unordered(text: str) -> str:
    """Return why byte order would be wrong for `text`, or "" if it is ordinary text."""
    month_match = _MONTH_LIKE.match(text)
    if _DATE_LIKE.match(text) or (month_match and timestamps.parse_month(month_match[1])):
        return "is not a complete date in a known format: pass --date-format"
    if _FORMATTED_NUMBER.fullmatch(text) and text.strip("0123456789."):
        return "is a formatted number: save it in ASCII digits, without separators or a unit"
    return "is an array or an object: name one of its members" if text[0] in "[{" else ""


def is_ordinary_text(values: list[str]) -> bool:
    """Return True only if none of `values`, which are not numbers, is a time or unordered text.

    This is much faster than parsing, because values that differ only in digits are tested once.

    >>> is_ordinary_text(["v1", "v2"]), is_ordinary_text(["v1", "2026-01-16"])
    (True, False)
    """
    text = "\0".join(filterfalse(_IDENTIFIER.match, values))
    patterns = list(filter(None, set(text.translate(_DIGITS_TO_ONES).split("\0"))))
    dates = timestamp_columns.parse_dates(patterns, None)
    return set(dates) <= {INVALID_DATE} and not any(map(explain_unordered, patterns))


def find_numbers(values: list[str]) -> list[bool]:
    """Return, for each of `values`, whether it is a number."""
    patterns = "\n".join([*values, ""]).translate(_DIGITS_TO_ONES)
    if patterns == patterns[: len(values[0]) + 1] * len(values):  # they differ only in digits
        return [bool(_NUMBER_PATTERN.fullmatch(values[0]))] * len(values)
    return [_NUMBER_PATTERN.fullmatch(value) is not None for value in values]
