"""Reads GeoJSON incrementally, as one row for each feature."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from streamjobs.errors import JobError
from streamjobs.io.timestamps import epoch_to_iso
from streamjobs.seismic.readers.json_scanner import JsonScanner, format_field
from streamjobs.seismic.schema.column_names import EXACT_MATCH_RANK, infer_role

_SAMPLE_SIZE = 1000  # features whose properties name the columns
_COORDINATE_ROLES = ("longitude", "latitude", "depth")
_EPOCH_MILLISECONDS = re.compile(r"-?\d{12,14}")


def is_geojson(file_prefix: str) -> bool:
    """Return whether the JSON in `file_prefix` starts with a feature or a collection of them."""
    scanner = JsonScanner([file_prefix], "")
    members: dict[str, Any] = {}
    key = ""
    try:
        is_array = scanner.accept_character("[")
        for key in scanner.iter_keys():
            if key == "features" and not is_array and scanner.accept_character("["):
                return scanner.peek_character() == "]" or _has_properties(scanner)
            members[key] = scanner.read_value()
    except JobError:  # the prefix ends first
        is_typed = members.get("type") in ("Feature", "FeatureCollection")
        return is_typed or key in ("features", "geometry", "properties")
    has_own_time = any(infer_role(name).role in ("time", "year") for name in members)
    has_properties = isinstance(members.get("properties"), dict)
    return has_properties and ("geometry" in members or not has_own_time)


def _has_properties(scanner: JsonScanner) -> bool:
    return scanner.peek_character() == "{" and "properties" in scanner.read_value()


def _read_features(scanner: JsonScanner) -> Iterator[Any]:
    """Yield the features of a sequence of collections, arrays and single features."""
    while character := scanner.peek_character():
        if character == "[":
            yield from scanner.read_array()
            continue
        members: dict[str, Any] = {}
        is_collection = False
        for key in scanner.iter_keys():
            if key == "features" and scanner.peek_character() == "[":
                is_collection = True
                yield from scanner.read_array()
            else:
                members[key] = scanner.read_value()
        if not is_collection:
            yield members


def _flatten_feature(feature: Any, file_name: str) -> dict[str, Any]:
    """Return the properties of `feature`, and its coordinates and id under keys with a ``#``."""
    if not isinstance(feature, dict) or not isinstance(feature.get("properties"), dict):
        raise JobError(f"{file_name} is GeoJSON, but has a feature with no properties")
    values = {**feature["properties"], "#id": feature.get("id")}
    geometry = feature.get("geometry")
    if isinstance(geometry, dict) and isinstance(point := geometry.get("coordinates"), list):
        for role, coordinate in zip(_COORDINATE_ROLES, point):
            values[f"#{role}"] = coordinate
    return values


def read_rows(chunks: Iterable[str], file_name: str) -> Iterator[list[str]]:
    """Yield a header, and then a row for each feature."""
    scanner = JsonScanner(chunks, file_name)
    features = (_flatten_feature(feature, file_name) for feature in _read_features(scanner))
    if not (sample := list(islice(features, _SAMPLE_SIZE))):
        return
    keys = [key for key in dict.fromkeys(chain.from_iterable(sample)) if key[:1] != "#"]
    # A property takes precedence, since some agencies give the third coordinate as a height.
    property_roles = {role.role for role in map(infer_role, keys) if role.rank >= EXACT_MATCH_RANK}
    other_roles = [role for role in (*_COORDINATE_ROLES, "id") if role not in property_roles]
    yield keys + other_roles
    time_columns = [i for i, key in enumerate(keys) if infer_role(key).role in ("time", "updated")]
    # The unit comes from the whole sample, since a time near 1970 has too few digits to show it.
    has_milliseconds = any(
        _EPOCH_MILLISECONDS.fullmatch(str(feature.get(keys[column])))
        for feature in sample
        for column in time_columns
    )
    keys += [f"#{role}" for role in other_roles]
    for feature in chain(sample, features):
        row = list(map(format_field, map(feature.get, keys)))
        if has_milliseconds:
            for column in time_columns:
                row[column] = epoch_to_iso(row[column], 1000)
        yield row
