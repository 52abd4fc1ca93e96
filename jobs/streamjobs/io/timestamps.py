"""Parses single dates, times of day and UTC offsets, for every job."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple, Optional

from streamjobs.io import time_zones
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND, get_day_number

# A date's day number in each of DATE_ORDERS, or None where it is invalid in that order. The two are
# equal if the date's format does not depend on the order.
DateCandidates = tuple[Optional[int], Optional[int]]
DATE_ORDERS = ("day-first", "month-first")
INVALID_DATE: DateCandidates = (None, None)
# Translates full-width forms to ASCII, and the NUL that pads a fixed-width field to a space.
FULL_WIDTH_TO_ASCII = {0: 32, **{0xFEE0 + code: code for code in range(33, 127)}}
_UNIX_EPOCH = datetime(1970, 1, 1)
_MAX_FIELD_LENGTH = 100

# English, German, French, Spanish, Italian, Portuguese, Dutch, Turkish, Indonesian and Russian
_MONTH_NAMES = [
    "january januar janvier enero gennaio janeiro januari ocak января январь",
    "february februar fevrier febrero febbraio fevereiro februari subat февраля февраль",
    "march marz mrz mars marzo marco maart mrt mart maret марта",
    "april avril abril aprile nisan апреля апрель",
    "may mai mayo maggio maio mei mayis мая маи",
    "june juni juin junio giugno junho haziran июня июнь",
    "july juli juillet julio luglio julho temmuz июля июль",
    "august aout agosto augustus agustos agustus agt августа",
    "september septembre septiembre setiembre settembre setembro eylul сентября сентябрь",
    "october oktober octobre octubre ottobre outubro ekim октября октябрь",
    "november novembre noviembre novembro kasim ноября ноябрь",
    "december dezember decembre diciembre dicembre dezembro aralik desember декабря декабрь",
]

# Dates. The groups `first` and `second` are the day and the month, in either order.
_MONTH_NAME = r"[^\W\d_]{3,}"
_WEEKDAY = r"[^\W\d_]{2,}(?:-feira)?\.?,? +"
_DATE_DELIMITER = r"(?:[-/.] ?| +)"
_ZERO_FRACTION = r"(?:[.,]0+)?"  # after an integer that was saved as a float
_ORDINAL_SUFFIX = r"(?:st|nd|rd|th|er)?"
_DATE_PATTERNS = [
    re.compile(rf"(?:{_WEEKDAY})??{pattern}(?: ?г)?\.?(?: ?Z| UTC)?", re.IGNORECASE)
    for pattern in [
        # 2011-05-21, 2011年5月21日
        rf"(?P<year>-?\d{{4}})(?:{_DATE_DELIMITER}|[年년] ?)(?P<month>\d\d?|{_MONTH_NAME})"
        rf"(?:{_DATE_DELIMITER}|[月월] ?)(?P<day>\d\d?)[日일]?",
        # 21.05.2011, 5/21/2011
        rf"(?P<first>\d\d?){_DATE_DELIMITER}(?P<second>\d\d?){_DATE_DELIMITER}(?P<year>\d{{4}})",
        # 2011|5|21, joined from three columns
        rf"(?P<year>-?\d{{1,4}}){_ZERO_FRACTION} *\| *"
        rf"(?P<month>\d\d?|{_MONTH_NAME}){_ZERO_FRACTION} *\| *(?P<day>\d\d?){_ZERO_FRACTION}",
        # 20110521
        rf"(?P<year>[12]\d{{3}})(?P<month>\d\d)(?P<day>\d\d){_ZERO_FRACTION}",
        # 21st of May 2011
        rf"(?P<day>\d\d?){_ORDINAL_SUFFIX}[-/. ]*(?:de |of )?(?P<month>{_MONTH_NAME})"
        r"[-/., ]*(?:de )?(?P<year>\d{4})",
        # May 21, 2011
        rf"(?P<month>{_MONTH_NAME})[-/. ]*(?P<day>\d\d?){_ORDINAL_SUFFIX}[-/, ]+(?P<year>\d{{4}})",
    ]
]
_WEEK_DATE = re.compile(r"(\d{4})-?W(\d\d)-?(\d)", re.IGNORECASE)
_ORDINAL_DATE = re.compile(r"(\d{4})-(\d{3})")
_PARTIAL_DATE = re.compile(
    rf"(-?\d{{3,4}}|-?\d+(?= *\|)){_ZERO_FRACTION}(?: *[-/|] *(\d\d?)?{_ZERO_FRACTION}[-/| 0.]*)?"
)

# Times of day, and what follows them
_MERIDIEM = r"(?P<meridiem>\s*[ap]\.? ?m\b\.?)?"
# Go prints the zone's abbreviation, which may be numeric, after the offset.
_UTC_OFFSET = r"[-+−]\d\d?(?::?\d\d)?(?: [a-z]{3,5}| [-+]\d{2,4})?"
_ANNOTATION = r"(?P<annotation>(?:\s*[(\[][^()\[\]]*[)\]])*)"
_ZONE = rf"(?P<zone>\s*\(?[a-z]{{0,5}}\)?\s*(?:{_UTC_OFFSET})?){_ANNOTATION}\s*"
_COLON_TIME = r"\d\d? *: *\d\d?(?: *: *\d\d?)?"
_FLOAT_TIME = r"\d\d?[.,]0+ *: *\d\d?[.,]0+(?: *: *\d\d?)?"  # hours and minutes saved as floats
_LOCALIZED_TIME = (
    r"\d\d?[.h]\d\d(?:[.m]\d\d)?|\d\d?[時时시] ?\d\d?[分분](?: ?\d\d?)?|\d\d \d\d \d\d"
)
_HOUR_ONLY = r"(?<=T)\d\d|\d\d?(?=\s*[ap]m)|(?<=^\d{4}-\d\d-\d\d )\d\d(?!-\d\d(?![:\d])|[.,:])"
_TIME_SUFFIX = rf"(?P<fraction>[.,:]\d*)?(?:[秒초]| ?(?:hrs?|h|uhr)\b\.?)?{_MERIDIEM}{_ZONE}$"
_TIME_AFTER_DATE = re.compile(
    r"(?:(?<=\d)T|[\s,_]+(?:(?:-|at|um|às?|a las)\s+)?|(?<=\d)-(?=\d\d:)|(?<=日)"
    r"|(?<=[a-z]/\d{4}):|(?<=^\d{8})(?=\d{4}))"
    rf"(?P<time>{_COLON_TIME}|{_LOCALIZED_TIME}|\d{{6}}|(?<=[T_\d])\d{{4}}|{_HOUR_ONLY})"
    + _TIME_SUFFIX,
    re.IGNORECASE,
)
_TIME_WITHOUT_DATE = re.compile(
    rf"\s*T?(?P<time>{_FLOAT_TIME}|{_COLON_TIME}|{_LOCALIZED_TIME}|\d{{4,6}}){_TIME_SUFFIX}",
    re.IGNORECASE,
)
_TIME_ANYWHERE = re.compile(
    rf"(?<![\d:]){_COLON_TIME}(?:\.\d+)?(?: ?[AaPp][Mm])?"
    r"(?: ?[A-Z]{1,4}\b)?(?: ?[-+]\d\d:?\d\d)?"
)
_DATE_WITH_MALFORMED_TIME = re.compile(
    r"\s*(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})"
    r"(?:T|\s+)(?=\S*[\d:])[^\s/-]+?(?P<zone>\s*[A-Z]{3,4}|Z|\s*[-+]\d\d:?\d\d|)\s*"
)
_EXPONENT_NUMBER = re.compile(r"(?<![\d.])\d+(?:\.\d*)?[eE][-+]?\d{1,3}(?!\d)")
# An hour, a minute and perhaps a second, joined from columns of floats
_FLOAT = r" *\d+(?:\.\d*)?(?:[eE][-+]?\d+)? *"
_EXPONENT_TIME = re.compile(rf"(?=.*\d[eE]){_FLOAT}:{_FLOAT}(?P<second>:{_FLOAT})?")
_SECOND_PLACEHOLDER = re.compile(r"^([-+\d.,eE ]+:[-+\d.,eE ]+):(?: *-\d[^:]*|[^\d:]*)$")
_ISO_TIME = re.compile(r"(\d\d):(\d\d):(\d\d)")


def normalize_letters(text: str) -> str:
    """Case-fold `text` and remove its accents, so that ``Février`` equals ``fevrier``."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def expand_exponents(text: str) -> str:
    """Rewrite the numbers in `text` that are in scientific notation, with the same digits.

    >>> expand_exponents("2.0122585e+03|4.0000000e+00|1.62E12")
    '2012.2585|4.0000000|1620000000000'
    """
    return _EXPONENT_NUMBER.sub(lambda match: f"{Decimal(match[0]):f}", text)


def parse_month(text: str) -> int:
    """Return the month for a number or an unambiguous prefix of a month's name, or else 0."""
    if text.isdecimal():
        return int(text)
    prefix = normalize_letters(text)
    months = [month for month, names in enumerate(_MONTH_NAMES, 1) if f" {prefix}" in f" {names}"]
    return months[0] if len(months) == 1 else 0


def parse_date(text: str) -> DateCandidates:
    """Return the day numbers of the date `text`, read day-first and month-first.

    >>> [len(set(parse_date(t))) for t in ("Saturday, May 21, 2011", "01/02/2024", "21.05.2011")]
    [1, 2, 2]
    >>> parse_date("21.05.2011")[1], parse_date("5/21/11")
    (None, (None, None))
    """
    if len(text) > _MAX_FIELD_LENGTH:
        return INVALID_DATE
    text = text.translate(FULL_WIDTH_TO_ASCII).strip(" \t\xa0'\"=")
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            year = int(match["year"])
            if "first" in pattern.groupindex:
                first, second = int(match["first"]), int(match["second"])
                return get_day_number(year, second, first), get_day_number(year, first, second)
            day = get_day_number(year, parse_month(match["month"]), int(match["day"]))
            return day, day
    day = _parse_week_or_ordinal_date(text)
    return day, day


def parse_unambiguous_date(text: str) -> DateCandidates:
    """Like `parse_date`, but reject a date whose value depends on the date order."""
    candidates = parse_date(text)
    return candidates if candidates[0] == candidates[1] else INVALID_DATE


def _parse_week_or_ordinal_date(text: str) -> int | None:
    """Return the day number of an ISO 8601 week date or ordinal date, or None.

    >>> [_parse_week_or_ordinal_date(text) for text in ("2026-W03-5", "2026-016", "2026-366")]
    [739632, 739632, None]
    """
    with suppress(ValueError):
        if match := _WEEK_DATE.fullmatch(text):
            return date.fromisocalendar(*map(int, match.groups())).toordinal()
        if match := _ORDINAL_DATE.fullmatch(text):
            year, day_of_year = map(int, match.groups())
            day = date(year, 1, 1).toordinal() + day_of_year - 1
            return day if date.fromordinal(day).year == year else None
    return None


def parse_partial_date(text: str) -> str:
    """Return the canonical form of a date that has only a year, or a year and a month, or "".

    >>> [parse_partial_date(text) for text in ("-480||", "1906|4|", "1906-00-00", "1906|4|31")]
    ['-0480', '1906-4', '1906', '']
    """
    if not (match := _PARTIAL_DATE.fullmatch(text.strip()[:_MAX_FIELD_LENGTH])):
        return ""
    year, month = int(match[1]), int(match[2] or 0)
    year_text = f"{year:05}" if year < 0 else f"{year:04}"
    return f"{year_text}-{month}" if month else year_text


class DateFormat(NamedTuple):
    """The ``strptime`` format of --date-format."""

    format: str
    current_year: int  # a two-digit year is the latest such year that is not after this one

    @property
    def date_order(self) -> int | None:
        """The format's index in DATE_ORDERS, or None if it starts with neither day nor month."""
        directive = re.search("%[dmYy]", self.format)
        return {"%d": 0, "%m": 1}.get(directive[0]) if directive else None

    def parse_date(self, text: str) -> DateCandidates:
        """Parse `text` with the date part of the format, or else as an unambiguous date."""
        date_format = re.sub(r"[\sT,_-]*%[HI].*", "", self.format)
        if parsed := self._parse_datetime(text, date_format):
            return parsed.toordinal(), parsed.toordinal()
        return parse_unambiguous_date(text)

    def to_iso(self, field: str) -> str:
        """Return `field` in ISO 8601, or unchanged if it does not match the format."""
        parsed = self._parse_datetime(field, self.format)
        return parsed.isoformat() if parsed else field

    def _parse_datetime(self, text: str, pattern: str) -> datetime | None:
        """Return None if `text` does not match the ``strptime`` `pattern`, or that has no year."""
        with suppress(ValueError, re.error):
            parsed = datetime.strptime(text.strip().replace("|", "-"), pattern.replace("|", "-"))
            if "%y" in pattern:
                return parsed.replace(self.current_year - (self.current_year - parsed.year) % 100)
            return parsed if "%Y" in pattern or "%G" in pattern else None
        return None


def epoch_to_iso(field: str, units_per_second: int) -> str:
    """Convert a Unix time with `units_per_second`. Return any other `field` unchanged.

    >>> epoch_to_iso("1582750731057", 1000)
    '2020-02-26T20:58:51.057000Z'
    """
    with suppress(ValueError, ArithmeticError):
        number = int(field) if field.isdecimal() else Decimal(field[:_MAX_FIELD_LENGTH])
        time = _UNIX_EPOCH + timedelta(
            microseconds=int(number * MICROS_PER_SECOND // units_per_second)
        )
        return time.isoformat(timespec="microseconds") + "Z"
    return field


class TimestampSlices(NamedTuple):
    """The positions of a timestamp's parts, which all fields with one digit pattern have."""

    date: slice
    time_of_day: slice = slice(0)
    zone: slice = slice(0)
    fraction: slice = slice(0)  # of a second, with its decimal point
    annotation: slice = slice(0)  # bracketed text after the zone, such as [Europe/Paris]
    is_naive: bool = True  # there is no zone
    has_unknown_zone: bool = False  # there is an abbreviation with no one offset, such as IST
    has_time: bool = False  # there is a time of day, even if it is malformed
    time_not_last: bool = False  # the field needs `move_time_last`


def slice_timestamp(digit_pattern: str) -> TimestampSlices:
    """Return the slices of the date or timestamp fields that have `digit_pattern`.

    >>> field = "1919-11-10T22:31:03.590+0900"
    >>> [field[part] for part in slice_timestamp("0000-00-00T00:00:00.000+0000")[:3]]
    ['1919-11-10', '22:31:03', '+0900']
    """
    if len(digit_pattern) > _MAX_FIELD_LENGTH:
        return TimestampSlices(slice(0))
    digit_pattern = digit_pattern.translate(FULL_WIDTH_TO_ASCII)
    if match := _TIME_AFTER_DATE.search(digit_pattern):
        return _build_slices(match)
    if match := _DATE_WITH_MALFORMED_TIME.fullmatch(digit_pattern):
        return _add_zone(TimestampSlices(slice(*match.span("date")), has_time=True), match)
    return TimestampSlices(slice(None), time_not_last=bool(_TIME_ANYWHERE.search(digit_pattern)))


def slice_time(digit_pattern: str) -> TimestampSlices:
    """Like `slice_timestamp`, for the fields of a time column, which need not contain a date."""
    match = None
    if len(digit_pattern) <= _MAX_FIELD_LENGTH:
        # In joined columns, a placeholder for the second, such as NA or -9, is not a zone.
        digit_pattern = _SECOND_PLACEHOLDER.sub(r"\1", digit_pattern)
        if match := _EXPONENT_TIME.fullmatch(digit_pattern):
            fraction = slice(*match.span("second")) if match["second"] else slice(0)
            return TimestampSlices(slice(0), slice(match.end()), fraction=fraction, has_time=True)
        match = _TIME_WITHOUT_DATE.match(digit_pattern.translate(FULL_WIDTH_TO_ASCII))
    slices = _build_slices(match) if match else slice_timestamp(digit_pattern)
    return slices._replace(has_time=slices.has_time or bool(re.search("0.?[:;].?0", digit_pattern)))


def _build_slices(match: re.Match[str]) -> TimestampSlices:
    """Return the slices for a `match` of _TIME_AFTER_DATE or _TIME_WITHOUT_DATE."""
    slices = TimestampSlices(
        slice(match.start()),
        slice(match.start("time"), match.end("meridiem" if match["meridiem"] else "time")),
        fraction=slice(*match.span("fraction")) if match["fraction"] else slice(0),
        annotation=slice(*match.span("annotation")),
        has_time=True,
    )
    return _add_zone(slices, match)


def _add_zone(slices: TimestampSlices, match: re.Match[str]) -> TimestampSlices:
    """Return `slices` with the group "zone" of `match`, unless that is blank."""
    if not (zone := match["zone"].strip(" ()")):
        return slices
    return slices._replace(
        zone=slice(*match.span("zone")),
        is_naive=False,
        has_unknown_zone=parse_utc_offset(zone) is None and "0" not in zone,
    )


def move_time_last(field: str) -> str:
    """Move the time of day and the zone to the end of `field`.

    >>> move_time_last("Sat May 21 09:06:50 UTC 2011")
    'Sat May 21 2011 09:06:50 UTC'
    """
    match = _TIME_ANYWHERE.search(field)
    if not match:
        return field
    date_text = f"{field[: match.start()].strip(' ,')} {field[match.end() :].strip(' ,')}"
    return f"{date_text.strip()} {match[0]}"


def parse_time_of_day(text: str) -> int | None:
    """Return the seconds since midnight, or None if `text` is not a valid time of day.

    >>> parse_time_of_day("12:00:05 AM"), parse_time_of_day("010203"), parse_time_of_day("25:00")
    (5, 3723, None)
    """
    if match := _ISO_TIME.fullmatch(text):  # the usual format, parsed several times as fast
        hour, minute, second = map(int, match.groups())
    else:
        if _EXPONENT_TIME.fullmatch(text):  # `parse_micros` reads the fraction of the second
            text = re.sub(r"(:.*:.*)\..*", r"\1", expand_exponents(text))
        if ":" in text:  # remove the zero fractions of integers that were saved as floats
            text = re.sub("[.,]0+ *:", ":", text + ":")
        numbers = re.findall(r"\d+", text)
        if not numbers or re.search(r"[.,]\d+ *:", text):
            return None
        if len(numbers[0]) > 2:  # HHMM, or HHMMSS that may have lost its leading zeros
            numbers = re.findall("..", numbers[0].zfill(4 if len(numbers[0]) == 4 else 6))
        hour, minute, second = map(int, [*numbers, "0", "0"][:3])
        if meridiem := re.search("[ap]", text.lower()):
            hour = hour % 12 + (12 if meridiem[0] == "p" else 0)
    seconds = 3600 * hour + 60 * minute + min(second, 59)  # 60 is a leap second
    return seconds if minute < 60 and second <= 60 and seconds <= DAY_SECONDS else None


def parse_utc_offset(text: str) -> int | None:
    """Like `time_zones.parse_offset`, but also accept full-width characters."""
    return time_zones.parse_offset(text.translate(FULL_WIDTH_TO_ASCII))
