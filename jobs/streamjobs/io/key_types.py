"""The key of a typed value, and of the text that a CSV file or a workbook has for it.

A key is text, so that a column of Parquet can be compared with one of another width, or with CSV.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal

from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.days import DAY_SECONDS, get_calendar_date

NUMBER, TIME, BOOLEAN, BINARY, TEXT = "a number", "a time", "a boolean", "binary", "text"
MAX_POSITIONAL_DIGITS = 76  # Parquet's widest decimal. A longer number has an exponent.
MIDNIGHT = " 00:00:00"

# With a leading zero, it is an identifier and not a number.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)
_TIME_OF_DAY_ZEROS = re.compile(r"^(\d\d:\d\d:\d\d(?:\.\d*[1-9])?)\.?0*$")
_BINARY_ESCAPES = {
    byte: f"\\x{byte:02X}" for byte in range(256) if not 32 <= byte < 127 or byte == ord("\\")
}
_BINARY_ESCAPE = re.compile(rb"\\x([0-9A-F]{2})")


def format_number(number: Decimal) -> str:
    """Return one text for all finite numbers that equal `number`.

    >>> [format_number(Decimal(text)) for text in ("1e2", "-0.0", "0.50", "1e-7", "10e299")]
    ['100', '0', '0.5', '0.0000001', '1e+300']
    """
    if not number:
        return "0"
    is_positional = -MAX_POSITIONAL_DIGITS <= number.adjusted() < MAX_POSITIONAL_DIGITS
    digits, marker, exponent = format(number, "f" if is_positional else "e").partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + marker + exponent


def format_instant(seconds: int) -> str:
    """Return the date and time that is `seconds` after the start of day number 0, in any year."""
    day_number, second = divmod(seconds, DAY_SECONDS)
    year, day = get_calendar_date(day_number)
    time_of_day = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
    return f"{'-' if year < 0 else ''}{abs(year):04}-{day:%m-%d} {time_of_day}"


def escape_binary(value: bytes) -> str:
    r"""Return `value` in printable ASCII, in the form that DuckDB casts to a BLOB.

    >>> print(escape_binary(b"a\r\\\xff"))
    a\x0D\x5C\xFF
    """
    return value.decode("latin-1").translate(_BINARY_ESCAPES)


def create_key_parser(key_type: str) -> Callable[[list[str]], list[str]]:
    """Return a function that gives each text the key of the `key_type` value it parses to.

    Any other text is unchanged.

    >>> create_key_parser(NUMBER)(["1.50", "007"]), create_key_parser(TIME)(["2027-01-05T01:00+01"])
    (['1.5', '007'], ['2027-01-05'])
    """
    if key_type == TIME:
        return _TimeKeyParser().parse_keys
    parse_key = {NUMBER: _parse_number, BOOLEAN: _parse_boolean, BINARY: _parse_binary}[key_type]
    return lambda texts: list(map(parse_key, texts))


def _parse_number(text: str) -> str:
    return format_number(Decimal(text.strip())) if _NUMBER.fullmatch(text.strip()) else text


def _parse_boolean(text: str) -> str:
    return word if (word := text.strip().lower()) in ("true", "false") else text


def _parse_binary(text: str) -> str:
    unescaped = _BINARY_ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), to_bytes(text))
    return from_bytes(unescaped)


class _TimeKeyParser:
    def __init__(self) -> None:
        # Imported here because compiling the timestamp patterns would slow every job's start.
        from streamjobs.io.version_values import TimeParser

        self._parser = TimeParser()

    def parse_keys(self, texts: list[str]) -> list[str]:
        keys = []
        times = self._parser.parse_values(list(map(str.strip, texts)))
        for text, candidates, second, fraction, zone_name in zip(texts, *times):
            days = {day for day in candidates if day is not None}
            if second is None or zone_name or len(days) != 1:
                keys.append(_TIME_OF_DAY_ZEROS.sub(r"\1", text))
                continue
            key = format_instant(days.pop() * DAY_SECONDS + second)
            keys.append(
                (key + f"{fraction:.9f}"[1:].rstrip("0").rstrip(".")).removesuffix(MIDNIGHT)
            )
        return keys
