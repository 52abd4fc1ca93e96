"""Parses columns of coordinates, and groups rows by their side of --bbox and --near."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import get_offsets, to_strings
from streamjobs.seismic import quantities
from streamjobs.seismic.classifier import is_in_box
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.query import Query

# Far above the rounding error of a distance, which is greatest near the antipode
DISTANCE_TOLERANCE_KM = 0.01


class Epicenters(NamedTuple):
    """NumPy arrays. The coordinates of a row with no valid epicenter are 0."""

    is_valid: Any
    latitudes: Any
    longitudes: Any


def parse_epicenters(latitudes: pa.BinaryArray, longitudes: pa.BinaryArray) -> Epicenters:
    coordinates = _parse_coordinates(latitudes), _parse_coordinates(longitudes)
    is_valid = quantities.is_valid_epicenter(*coordinates)
    return Epicenters(is_valid, *(np.where(is_valid, column, 0) for column in coordinates))


def _parse_coordinates(fields: pa.BinaryArray) -> Any:
    present_indexes = np.flatnonzero(np.diff(get_offsets(fields)))
    has_blanks = len(present_indexes) < len(fields)
    present = arrays.take_values(fields, present_indexes) if has_blanks else fields
    with suppress(pa.ArrowInvalid):  # what Arrow accepts, it rounds as `float` does
        numbers = arrays.view_numbers(pc.cast(present, pa.float64()), np.float64)
        coordinates = np.full(len(fields), np.nan)
        coordinates[present_indexes] = numbers
        return coordinates
    distinct, indexes = arrays.encode_dictionary(fields)
    return np.array(quantities.parse_coordinates(to_strings(distinct)))[indexes]


def get_epicenter_classes(query: Query, epicenters: Epicenters) -> list[Any]:
    """Return integer columns, in which only rows that `query` filters identically are equal."""
    is_valid, latitudes, longitudes = epicenters
    columns = [is_valid]
    if query.bounding_box:
        columns.append(is_in_box(query.bounding_box, latitudes, longitudes))
    if query.circle:
        excess_km = estimate_distances_km(query.circle[:2], latitudes, longitudes) - query.circle[2]
        is_borderline = is_valid & (np.abs(excess_km) < DISTANCE_TOLERANCE_KM)
        columns += [excess_km > 0, np.cumsum(is_borderline) * is_borderline]
    return [column.astype(np.int64) for column in columns]


def estimate_distances_km(center: tuple[Any, Any], latitudes: Any, longitudes: Any) -> Any:
    """Return about `quantities.compute_distance_km`, by the spherical law of cosines."""
    center_radians, radians = np.radians(center[0]), np.radians(latitudes)
    cosines = np.cos(center_radians) * np.cos(radians) * np.cos(np.radians(longitudes - center[1]))
    cosines += np.sin(center_radians) * np.sin(radians)
    return quantities.EARTH_RADIUS_KM * np.arccos(cosines.clip(-1, 1))
