"""Parses magnitudes, depths and coordinates. A field that cannot be parsed gives NaN."""

from __future__ import annotations

import math
import re
from typing import Any

from streamjobs.io.cache import BoundedCache
from streamjobs.io.timestamps import FULL_WIDTH_TO_ASCII

Epicenter = tuple[float, float]  # latitude and longitude

_DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_SIGNED = rf"[-+−]?{_DECIMAL}(?:e[-+]?\d{{1,3}})?"
_QUANTITY = re.compile(rf"(?:[a-z]{{1,4}}[ =:]*)?({_SIGNED})(?:[ (\[]*[a-z*公千米км][^\d]*)?", re.I)
_HEMISPHERE = "[NSEW]|L[US]|B[TB]"  # the pairs are Indonesian
_COORDINATE = re.compile(
    rf"({_HEMISPHERE})? *({_SIGNED}) *[°º]?(?:(?<=[°º ]) *({_DECIMAL}) *['′’]?"
    rf"(?:(?<=['′’ ]) *({_DECIMAL}) *(?:[\"″”]|'')?)?)? *({_HEMISPHERE})?",
    re.I,
)
_ACCOUNTING_NEGATIVE = re.compile(r"^ *(?:\(([\d.,]+)\)|([\d.,]+)-) *$")  # (1.5) or 1.5-
_MAX_FIELD_LENGTH = 50
# Exclusive. Catalogs write -9, 9.99, 99.9, -999 and the like for a missing value.
_MIN_MAGNITUDE, _MAX_MAGNITUDE = -9, 9.99
_MIN_DEPTH_KM, MAX_DEPTH_KM = -9, 800  # the deepest earthquakes are at about 750 km
# In metres or feet these would be in range.
_DEPTH_PLACEHOLDERS = (-999, -999.9, -999.99, -9999, 99999, 999999)
_KM_PER_UNIT = {"km": 1, "m": 0.001, "mi": 1.609344, "ft": 0.0003048}
LENGTH_UNITS = {  # by the name in lower case
    name: unit
    for unit, names in {
        "km": "km kms kilometer kilometers kilometre kilometres км 公里 千米",
        "m": "m meter meters metre metres metros metri м 米",
        "mi": "mi mile miles millas",
        "ft": "ft foot feet",
    }.items()
    for name in names.split()
}
EARTH_RADIUS_KM = 6371.0


def _match_field(pattern: re.Pattern[str], field: str) -> re.Match[str] | None:
    if len(field) > _MAX_FIELD_LENGTH:
        return None
    return pattern.fullmatch(" ".join(field.translate(FULL_WIDTH_TO_ASCII).split()).lstrip("'"))


def _parse_float(text: str | None) -> float:
    return float(text.replace(",", ".").replace("−", "-")) if text else 0


def parse_quantity(field: str) -> float:
    """Return the number in `field`, which may have a label before it and a unit after it.

    >>> [parse_quantity(field) for field in ("4,5", "M 5.2", "3.1 Ml GUC", "10 km", "-.-")]
    [4.5, 5.2, 3.1, 10.0, nan]
    """
    match = _match_field(_QUANTITY, field)
    return _parse_float(match[1]) if match else math.nan


def parse_magnitude(field: str) -> float:
    """Return the magnitude in `field`, unless it is a placeholder.

    >>> parse_magnitude("4.3 ML"), parse_magnitude("4.19999980927"), parse_magnitude("-999")
    (4.3, 4.2, nan)
    """
    magnitude = round(parse_quantity(field), 6)  # removes the error of a 32-bit float
    return magnitude if _MIN_MAGNITUDE < magnitude < _MAX_MAGNITUDE else math.nan


def find_stated_unit(field: str) -> str:
    """Return the first unit of length after the number in `field`, or "".

    >>> [find_stated_unit(field) for field in ("8100m", "3 Miles", "10 km m", "10 G")]
    ['m', 'mi', 'km', '']
    """
    if field[-1:].isdigit() or not (match := _match_field(_QUANTITY, field)):
        return ""
    words = re.findall(r"[^\W\d_]+", match.string[match.end(1) :])
    # A capital M is a flag, like the G or N that marks a fixed depth.
    units = (LENGTH_UNITS.get(word.lower()) for word in words if word != "M")
    return next(filter(None, units), "")


def parse_depth(field: str) -> float:
    """Return the depth in kilometres.

    >>> parse_depth("12,5"), parse_depth("8100 m"), parse_depth("10 mi"), parse_depth("-999")
    (12.5, 8.1, 16.09344, nan)
    """
    depth = parse_quantity(field)
    if depth in _DEPTH_PLACEHOLDERS:
        return math.nan
    if (unit := find_stated_unit(field)) not in ("", "km"):
        depth = round(depth * _KM_PER_UNIT[unit], 9)
    return depth if _MIN_DEPTH_KM < depth < MAX_DEPTH_KM else math.nan


def parse_coordinate(field: str) -> float:
    """Return a latitude or a longitude in degrees.

    >>> [parse_coordinate(field) for field in ("-12,5", "12.5° S", "70°30′W", "?")]
    [-12.5, -12.5, -70.5, nan]
    """
    try:
        return float(field)
    except ValueError:
        signed_field = _ACCOUNTING_NEGATIVE.sub(r"-\1\2", field[: _MAX_FIELD_LENGTH + 1])
    match = _match_field(_COORDINATE, field) or _match_field(_COORDINATE, signed_field)
    if not match:
        return math.nan
    prefix, degrees, minutes, seconds, suffix = match.groups()
    value = abs(_parse_float(degrees)) + _parse_float(minutes) / 60 + _parse_float(seconds) / 3600
    is_negative = degrees[0] in "-−" or (suffix or prefix or "").upper() in ("S", "W", "LS", "BB")
    return round(-value if is_negative else value, 10)


_COORDINATE_CACHE = BoundedCache(parse_coordinate)


def parse_epicenters(latitudes: list[str], longitudes: list[str]) -> list[Epicenter | None]:
    """Return each row's epicenter, or None where a coordinate is missing or out of range.

    >>> parse_epicenters(["3.5e+001", "", "-999"], ["1", "1", "1"])
    [(35.0, 1.0), None, None]
    """
    points = zip(parse_coordinates(latitudes), parse_coordinates(longitudes))
    return [point if is_valid_epicenter(*point) else None for point in points]


def is_valid_epicenter(latitude: Any, longitude: Any) -> Any:
    """Return whether the coordinates, which are floats or NumPy arrays, are in range."""
    return (abs(latitude) <= 90) & (abs(longitude) <= 360)


def parse_coordinates(fields: list[str]) -> list[float]:
    try:
        return list(map(float, fields))
    except ValueError:
        return _COORDINATE_CACHE.get_many(fields)


def compute_distance_km(first: Epicenter, second: Epicenter) -> float:
    """Return the great-circle distance, by the haversine formula.

    >>> round(compute_distance_km((0, 179.5), (0, -179.5)))
    111
    """
    latitude_term = math.sin(math.radians(first[0] - second[0]) / 2) ** 2
    longitude_term = math.sin(math.radians(first[1] - second[1]) / 2) ** 2
    cosines = math.cos(math.radians(first[0])) * math.cos(math.radians(second[0]))
    half_chord = math.sqrt(latitude_term + cosines * longitude_term)
    # Rounded to a millimetre, since maths libraries differ in the last digits.
    return round(2 * EARTH_RADIUS_KM * math.asin(min(1, half_chord)), 6)
