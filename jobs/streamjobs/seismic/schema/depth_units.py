"""Determines the unit of a catalog's depths."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from streamjobs.seismic import quantities
from streamjobs.seismic.quantities import MAX_DEPTH_KM
from streamjobs.seismic.schema.column_names import find_length_unit
from streamjobs.seismic.schema.header import CatalogTable

# Most earthquakes are shallower than 100 km, and deeper than 100 m.
_TYPICAL_DEPTH_BOUNDARY = 100
_MAX_TYPO_FRACTION, _MIN_METRES_FRACTION = 0.02, 0.1  # of depths that are impossible in kilometres
_MIN_COUNT_TO_CONFIRM_TYPO = 20


class DepthUnit(NamedTuple):
    """The unit of the depths whose fields state none."""

    unit: str  # "km", "m", "mi" or "ft"
    evidence: str
    is_ambiguous: bool = False  # between kilometres and metres


def infer_depth_unit(table: CatalogTable, column: int) -> DepthUnit:
    """Return the unit of `column`: --depth-unit, or else by its name, or else by its values."""
    if table.depth_unit:
        return DepthUnit(table.depth_unit, "given by --depth-unit")
    named_unit = find_length_unit(table.get_name(column))
    if named_unit not in ("", "km"):
        return DepthUnit(named_unit, "stated in the column's name")
    fields = table.get_known_fields(column)
    unlabelled_fields = [field for field in fields if not quantities.find_stated_unit(field)]
    values = map(quantities.parse_quantity, unlabelled_fields)
    depths = [value for value in values if 0 < value < 1000 * MAX_DEPTH_KM]
    if named_unit:
        if 2 * sum(depth > 1000 for depth in depths) > len(fields):
            return DepthUnit("m", "most depths are over 1,000, although the column's name says km")
        return DepthUnit("km", "stated in the column's name")
    if fields and not unlabelled_fields:
        return DepthUnit("km", "the default; each sampled depth states its own unit")
    return _infer_from_depths(depths)


def _infer_from_depths(depths: list[float]) -> DepthUnit:
    """Return the unit of the positive `depths`, from those that are impossible in kilometres.

    >>> [_infer_from_depths(depths).unit for depths in ([850, 920, 4300], [8.5, 12, 4300])]
    ['m', 'km']
    """
    impossible = [depth for depth in depths if depth >= MAX_DEPTH_KM]
    if not impossible:
        return DepthUnit("km", f"the default; no sampled depth is {MAX_DEPTH_KM} or more")
    evidence = (
        f"{len(impossible):,} of {len(depths):,} sampled depths, such as {impossible[0]:g}, "
        "would be too deep in kilometres"
    )
    fraction = len(impossible) / len(depths)
    if fraction > 0.5:
        return DepthUnit("m", evidence)
    is_one_value = len(set(impossible)) == 1  # a typo, or the catalog's own placeholder
    if statistics.median(d for d in depths if d < MAX_DEPTH_KM) < _TYPICAL_DEPTH_BOUNDARY:
        is_km = is_one_value or fraction <= _MAX_TYPO_FRACTION
    elif not is_one_value and fraction >= _MIN_METRES_FRACTION:
        return DepthUnit("m", evidence)
    else:
        is_km = is_one_value and len(depths) >= _MIN_COUNT_TO_CONFIRM_TYPO
    if is_km:
        return DepthUnit("km", f"only {evidence}; such a depth is a missing value")
    return DepthUnit("km", evidence, is_ambiguous=True)
