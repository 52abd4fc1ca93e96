"""Chooses a catalog's columns of magnitude, magnitude type, depth, latitude and longitude."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from streamjobs.errors import quote_excerpt
from streamjobs.seismic import magnitude_scales
from streamjobs.seismic.magnitude_scales import UNSPECIFIED_SCALE
from streamjobs.seismic.quantities import (
    parse_coordinate,
    parse_depth,
    parse_magnitude,
    parse_quantity,
)
from streamjobs.seismic.schema.choice import GIVEN_EVIDENCE, ColumnChoice, choose_first
from streamjobs.seismic.schema.column_names import KEYWORD_MATCH_RANK, is_magnitude_type_name
from streamjobs.seismic.schema.depth_units import infer_depth_unit
from streamjobs.seismic.schema.extraction import UNIT_SEPARATOR, ValueColumns
from streamjobs.seismic.schema.header import CatalogTable

_NAME_EVIDENCE = "by its name, and it holds numbers"
_COORDINATE_TOLERANCE = 0.01  # degrees, for a position that is given in two notations
_DEPTH_TOLERANCE_KM = 1.4  # for a depth that is rounded to whole kilometres and to whole miles


def _find_candidates(
    table: CatalogTable, role: str, parse: Callable[[str], float], max_value: int
) -> list[int]:
    """Return the columns named for `role` that hold numbers or one placeholder, best first."""
    if role in table.given_columns:
        return [table.given_columns[role]]
    valid_counts = {}
    for column in table.get_columns(role):
        fields = table.get_known_fields(column)
        valid_count = sum(abs(parse(field)) <= max_value for field in fields)
        if valid_count or (len(set(fields)) < 2 and not any(map(str.isdigit, "".join(fields)))):
            valid_counts[column] = valid_count
    return sorted(
        valid_counts, key=lambda column: (-table.get_role(column).rank, -valid_counts[column])
    )


def _find_ties(
    table: CatalogTable,
    columns: list[int],
    parse_column: Callable[[int], list[float]],
    get_tolerance: Callable[[int], float] = lambda column: 0,
) -> list[int]:
    """Return the first of `columns` and those of its rank that have other values, or [] if none.

    :param parse_column: returns a column's value in each row, or NaN
    """
    first, *others = columns
    tied_columns = [
        column
        for column in others
        if table.get_role(column).rank == table.get_role(first).rank
        and any(
            not (math.isnan(other) or abs(value - other) <= get_tolerance(column))
            for value, other in zip(parse_column(first), parse_column(column))
        )
    ]
    return sorted([first, *tied_columns]) if tied_columns else []


def _parse_values(
    table: CatalogTable, columns: ValueColumns, parse: Callable[[str], float], max_value: int
) -> list[float]:
    fields = {column: table.get_fields(column) for column in columns.columns}
    values = map(parse, columns.extract_values(fields))
    return [value if abs(value) <= max_value else math.nan for value in values]


def choose_magnitude(table: CatalogTable) -> ColumnChoice:
    """Choose the general magnitude or, if each scale has its own column, all of those."""
    if not (columns := _find_candidates(table, "magnitude", parse_quantity, 10)):
        return choose_first([], "")
    if "magnitude" in table.given_columns:
        return choose_first(columns, GIVEN_EVIDENCE)
    scales = {column: scale for column in columns if (scale := _get_scale(table, column))}
    moment_columns = [c for c in scales if magnitude_scales.is_moment_scale(scales[c])]
    if (
        columns[0] not in scales
        and moment_columns
        and table.get_role(moment_columns[0]).rank > KEYWORD_MATCH_RANK
        and any(map(is_magnitude_type_name, table.header))
    ):  # the general magnitude is of another scale in some rows
        scales = {column: scales[column] for column in moment_columns}
        scales[columns[0]] = UNSPECIFIED_SCALE
    if not moment_columns:
        if scales.get(columns[0]) == UNSPECIFIED_SCALE:  # the catalog's general magnitude
            return choose_first(columns, _NAME_EVIDENCE)
        scales = {column: scale for column, scale in scales.items() if scale != UNSPECIFIED_SCALE}
    best_rank = table.get_role(columns[0]).rank
    if not any(table.get_role(column).rank == best_rank for column in scales):
        ties = _find_ties(
            table,
            columns,
            lambda column: _parse_values(table, ValueColumns((column,)), parse_quantity, 10),
        )
        return choose_first(columns, _NAME_EVIDENCE)._replace(tied_columns=ties)
    if len(scales) == 1:
        return choose_first(sorted(columns, key=lambda c: c not in scales), _NAME_EVIDENCE)
    return ColumnChoice(
        ValueColumns(tuple(scales), UNIT_SEPARATOR, "magnitude", tuple(scales.values())),
        "a row's Mw counts, or else its general magnitude, or else its largest",
        [column for column in columns if column not in scales],
        _find_moment_ties(table, scales),
    )


def _find_moment_ties(table: CatalogTable, scales: dict[int, str]) -> list[int]:
    """Return the best columns of one moment scale, if a row has two different values in them."""
    claims = {
        column: (scale, table.get_role(column).rank)
        for column, scale in scales.items()
        if magnitude_scales.is_moment_scale(scale)
    }
    columns = [column for column in claims if claims[column] == next(iter(claims.values()))]
    for row in zip(*map(table.get_fields, columns)):
        if len({value for value in map(parse_magnitude, row) if value > 0}) > 1:
            return sorted(columns)
    return []


def _get_scale(table: CatalogTable, column: int) -> str:
    """Return the scale in the name of `column`, unless its values are milliseconds or months."""
    if not (scale := table.get_role(column).scale):
        return ""
    values = list(map(parse_quantity, table.get_known_fields(column)))
    if 10 * sum(10 < value < 1000 for value in values) > len(values):
        return ""
    if scale == UNSPECIFIED_SCALE and not any(value % 1 > 0 for value in values):
        return ""
    return scale


def choose_magnitude_type(table: CatalogTable) -> ColumnChoice:
    """Choose the source of the scale of the value that `choose_magnitude` gives."""
    magnitude = choose_magnitude(table)
    scales = tuple(_get_scale(table, column) for column in magnitude.columns)
    columns = [
        column for column, name in enumerate(table.header) if is_magnitude_type_name(name)
    ] or [column for column in range(table.width) if _has_scale_names(table, column)]
    if scales and all(scales) and scales != (UNSPECIFIED_SCALE,):
        value_columns = ValueColumns(magnitude.columns, UNIT_SEPARATOR, "scale", scales)
        return ColumnChoice(value_columns, "the scale in the magnitude column's name", columns)
    if magnitude.value_columns and len(scales) > 1:  # Mw, and a general magnitude with its type
        scales, all_columns = magnitude.value_columns.arguments, (*magnitude.columns, columns[0])
        value_columns = ValueColumns(all_columns, UNIT_SEPARATOR, "scale or type", scales)
        return ColumnChoice(value_columns, "Mw if the row has one, or else by its name", columns)
    fields = table.sample_column(magnitude.columns[0]) if magnitude.columns else []
    if not columns and any(map(magnitude_scales.extract_scale_name, fields)):
        value_columns = ValueColumns(magnitude.columns, conversion="stated scale")
        return ColumnChoice(value_columns, "the scale beside each magnitude")
    if magnitude.columns:  # of several, the nearest describes the magnitude
        columns.sort(key=lambda column: (abs(column - magnitude.columns[0]), -column))
    return choose_first(columns, "by its name, or because it holds names of scales")


def _has_scale_names(table: CatalogTable, column: int) -> bool:
    fields = table.sample_column(column)
    return 2 * sum(map(magnitude_scales.is_scale_name, fields)) > len(fields)


def choose_depth(table: CatalogTable) -> ColumnChoice:
    if not (columns := _find_candidates(table, "depth", parse_quantity, 10**7)):
        return choose_first([], "")
    units = {column: infer_depth_unit(table, column).unit for column in columns}

    def build_columns(column: int) -> ValueColumns:
        if units[column] == "km":
            return ValueColumns((column,))
        return ValueColumns((column,), conversion="unit", arguments=(units[column],))

    ties = _find_ties(
        table,
        columns,
        lambda column: _parse_values(table, build_columns(column), parse_depth, 10**7),
        lambda column: 0 if units[column] == units[columns[0]] else _DEPTH_TOLERANCE_KM,
    )
    evidence = GIVEN_EVIDENCE if "depth" in table.given_columns else _NAME_EVIDENCE
    return ColumnChoice(build_columns(columns[0]), evidence, columns[1:], ties)


def choose_coordinate(table: CatalogTable, role: str) -> ColumnChoice:
    """Choose the latitudes or longitudes, and the next column if it holds their hemispheres."""
    is_given = role in table.given_columns
    for column in table.get_columns(role)[: 1 if is_given else None]:
        fields, next_fields = table.sample_column(column), table.sample_column(column + 1)
        for field in fields + (next_fields if set(next_fields) <= set("EWO") else []):
            if re.fullmatch(r"[\d.,°º ]*O", field):
                error = (
                    f"has {quote_excerpt(field)} in a position, and O is west in some "
                    "languages and east in others: write W or E"
                )
                return ColumnChoice(None, f"the file {error}", [column], error=error)
    if not (columns := _find_candidates(table, role, parse_coordinate, 360)):
        return choose_first([], "")

    def build_columns(column: int) -> ValueColumns:
        next_fields = table.sample_column(column + 1)
        if next_fields and set(next_fields) <= set("NS" if role == "latitude" else "EW"):
            return ValueColumns((column, column + 1), "")
        if hemisphere := _get_hemisphere(table.get_name(column)):
            return ValueColumns((column,), conversion="hemisphere", arguments=(hemisphere,))
        return ValueColumns((column,))

    def parse_column(column: int) -> list[float]:  # modulo 360, so that -70 equals 290
        values = _parse_values(table, build_columns(column), parse_coordinate, 360)
        return [value % 360 for value in values]

    ties = _find_ties(table, columns, parse_column, lambda column: _COORDINATE_TOLERANCE)
    evidence = GIVEN_EVIDENCE if is_given else _NAME_EVIDENCE
    return ColumnChoice(build_columns(columns[0]), evidence, columns[1:], ties)


def _get_hemisphere(column_name: str) -> str:
    """Return the "S" or "W" that ends `column_name`, or "".

    >>> [_get_hemisphere(name) for name in ("Longitude (°W)", "Lat S", "Lat (N/S)")]
    ['W', 'S', '']
    """
    match = re.fullmatch(r"[^\W_]+[ ._(\[°º]+([SW])[)\]]?", column_name)
    return match[1] if match else ""
