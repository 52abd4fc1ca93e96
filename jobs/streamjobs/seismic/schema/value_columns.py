"""Finds the columns of each role but the origin time: those that --column gives, or inferred."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from streamjobs.errors import JobError, MissingColumnError, quote_excerpt
from streamjobs.seismic.quantities import parse_coordinate
from streamjobs.seismic.schema import numeric_columns, text_columns
from streamjobs.seismic.schema.choice import GIVEN_EVIDENCE, ColumnChoice, choose_first
from streamjobs.seismic.schema.depth_units import DepthUnit, infer_depth_unit
from streamjobs.seismic.schema.extraction import ValueColumns
from streamjobs.seismic.schema.header import CatalogTable

_CHOOSERS: dict[str, Callable[[CatalogTable], ColumnChoice]] = {
    "latitude": partial(numeric_columns.choose_coordinate, role="latitude"),
    "longitude": partial(numeric_columns.choose_coordinate, role="longitude"),
    "depth": numeric_columns.choose_depth,
    "magnitude": numeric_columns.choose_magnitude,
    "magnitude type": numeric_columns.choose_magnitude_type,
    "type": text_columns.choose_event_type,
    "location": text_columns.choose_location,
    "id": text_columns.choose_event_id,
    "status": text_columns.choose_status,
    "updated": text_columns.choose_update_time,
}
ROLES = tuple(_CHOOSERS)
# A given column of these roles may still need a hemisphere, a unit or further words.
_CONVERTED_ROLES = ("latitude", "longitude", "depth", "location")
_MAX_LISTED_COLUMNS = 20


def choose_columns(table: CatalogTable, role: str) -> ColumnChoice:
    """Return the columns of `role`, the other candidates and the evidence. Never raises."""
    is_given = role in table.given_columns
    if is_given and role not in _CONVERTED_ROLES:
        choice = choose_first([table.given_columns[role]], GIVEN_EVIDENCE)
    else:
        choice = _CHOOSERS[role](table)
    if choice.tied_columns:
        names = _format_columns(table, choice.tied_columns)
        choice = choice._replace(evidence=f"{names} have equal claim: pass --column {role}=NAME")
    elif is_given and choice.columns:
        choice = choice._replace(evidence=GIVEN_EVIDENCE)
    candidates = dict.fromkeys([*choice.other_columns, *table.get_columns(role)])
    return choice._replace(other_columns=[c for c in candidates if c not in choice.columns])


def find_depth_unit(table: CatalogTable) -> DepthUnit | None:
    """Return the unit of the depth column and its evidence, or None if there is no such column."""
    columns = choose_columns(table, "depth").columns
    return infer_depth_unit(table, columns[0]) if columns else None


def find_value_columns(table: CatalogTable, role: str, file_name: str) -> ValueColumns | None:
    """Return the columns that have `role`, or None. Of those with equal claim, return the first."""
    return _get_readable_columns(choose_columns(table, role), file_name)


def find_unambiguous_columns(table: CatalogTable, role: str, file_name: str) -> ValueColumns | None:
    """Like `find_value_columns`, but raise JobError if the column or its unit is ambiguous."""
    choice = choose_columns(table, role)
    if choice.tied_columns:
        raise table.build_error(
            f"{file_name} has more than one column for {role}, with different values: "
            f"{_format_columns(table, choice.tied_columns)}; pass --column {role}=NAME"
        )
    if role == "depth" and choice.columns:
        unit = infer_depth_unit(table, choice.columns[0])
        if unit.is_ambiguous:
            raise JobError(
                f"{file_name} does not show the unit of {_format_columns(table, choice.columns)}: "
                f"{unit.evidence}; pass --depth-unit km or --depth-unit m"
            )
    return _get_readable_columns(choice, file_name)


def build_missing_role_error(table: CatalogTable, role: str, file_name: str) -> JobError:
    """Return the error for a numeric `role` that has no column. It lists the candidates."""
    error = table.build_missing_column_error(file_name, role)
    if table.has_undecodable_header:  # the error names --encoding
        return error
    candidates = [
        column
        for column in range(table.width)
        if table.get_role(column).role in ("", role)
        and any(abs(parse_coordinate(field)) >= 0 for field in table.sample_column(column))
    ]
    message = f"{error}; pass --column {role}=NAME"
    if candidates:
        message += f"; the candidates are {_format_columns(table, candidates)}"
    return MissingColumnError(message)


def _get_readable_columns(choice: ColumnChoice, file_name: str) -> ValueColumns | None:
    if choice.error:
        raise JobError(f"{file_name} {choice.error}")
    return choice.value_columns


def _format_columns(table: CatalogTable, columns: Iterable[int]) -> str:
    """Return `columns` as --column takes them: by name if that is unique, or else by number."""
    labels = []
    for column in columns:
        name = table.get_name(column)
        if name and table.header.count(name) == 1:
            labels.append(quote_excerpt(name))
        else:
            labels.append(f"column {column + 1}" + (f" ({quote_excerpt(name)})" if name else ""))
    if len(labels) > _MAX_LISTED_COLUMNS:
        labels[_MAX_LISTED_COLUMNS:] = [f"{len(labels) - _MAX_LISTED_COLUMNS} more"]
    return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
