"""Detects a catalog's schema from its prefix."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Union

from streamjobs.errors import JobError
from streamjobs.io.delimiters import Candidate
from streamjobs.io.tables import Row, Table, detect_table
from streamjobs.seismic.query import LISTED_ROLES, ParseOptions, Query
from streamjobs.seismic.schema.date_encodings import OriginTimeColumns
from streamjobs.seismic.schema.errors import FatalSchemaError
from streamjobs.seismic.schema.extraction import ValueColumns
from streamjobs.seismic.schema.header import (
    CatalogTable,
    build_catalog_table,
    count_roles,
    find_catalog_header,
)
from streamjobs.seismic.schema.time_columns import find_origin_time_columns
from streamjobs.seismic.schema.value_columns import (
    build_missing_role_error,
    find_unambiguous_columns,
    find_value_columns,
)

# ZMAP has no header. These are its columns, with the range of each.
_ZMAP_COLUMNS = {
    "longitude": (-180, 360),
    "latitude": (-90, 90),
    "year": (1000, 3000),
    "month": (1, 12),
    "day": (1, 31),
    "magnitude": (-9, 10),
    "depth": (-10, 1000),
    "hour (UTC)": (0, 24),
    "minute": (0, 60),
    "second": (0, 61),
}
_TableResult = tuple[CatalogTable, Union[OriginTimeColumns, JobError]]


class Schema(NamedTuple):
    table: CatalogTable
    time_columns: OriginTimeColumns
    value_columns: dict[str, ValueColumns]  # by role, for the query; --by's role is "group"
    status_column: int | None  # None with --all-rows too


def detect_schema(file_prefix: str, file_name: str, query: Query, options: ParseOptions) -> Schema:
    r"""Return a catalog's schema. Raises JobError if it lacks dates or a column that `query` needs.

    >>> prefix = "Mag|Fecha|Hora\n4.5|21/05/2011|09:06\n"
    >>> schema = detect_schema(prefix, "example", Query(), ParseOptions())
    >>> schema.table.dialect.delimiter, schema.time_columns[:2]
    ('|', ((1,), (2,)))
    """
    table, time_columns = detect_catalog_table(file_prefix, file_name, options)
    if isinstance(time_columns, JobError):
        raise time_columns
    _check_given_columns(table, file_name, options)
    status = None if query.all_rows else find_value_columns(table, "status", file_name)
    value_columns = _find_query_columns(table, file_name, query)
    return Schema(table, time_columns, value_columns, status.columns[0] if status else None)


def detect_catalog_table(file_prefix: str, file_name: str, options: ParseOptions) -> _TableResult:
    """Return a catalog's table, and its origin time columns or else the error for having none."""

    def evaluate_table(parsed_table: Table) -> Candidate[_TableResult]:
        table = _add_zmap_header(build_catalog_table(parsed_table, file_prefix))
        table = _apply_options(table, file_name, options)
        role_count = count_roles(table.header)
        try:
            time_columns = find_origin_time_columns(table, file_name, options)
        except FatalSchemaError as error:
            return Candidate((table, error), (math.inf, 0), ends_search=True)
        except JobError as error:
            width = len(table.header)
            is_regular = width > 1 and {len(row) for row in table.rows} == {width}
            score = 0 if table.dialect.delimiter == " " else role_count
            return Candidate((table, error), (score, 0), excludes_spaces=is_regular)
        # Dates are worth one role, so a real header with no dates beats dates under no header.
        return Candidate((table, time_columns), (role_count + 1, 1), ends_search=role_count > 1)

    result = detect_table(
        file_prefix, file_name, options.delimiter, find_catalog_header, evaluate_table
    )
    assert result
    return result


def _apply_options(table: CatalogTable, file_name: str, options: ParseOptions) -> CatalogTable:
    """Return `table` with --depth-unit, and with each --column that it has."""
    given_columns = {}
    for role, name in options.column_names.items():
        with suppress(JobError):  # reported once the delimiter is known
            if (column := table.find_column(name, file_name)) is not None:
                given_columns[role] = column
    return replace(table, given_columns=given_columns, depth_unit=options.depth_unit)


def _check_given_columns(table: CatalogTable, file_name: str, options: ParseOptions) -> None:
    """Raise JobError if a --column names no column or several, even if its role is unused."""
    for role, name in options.column_names.items():
        if (table.header or table.rows) and table.find_column(name, file_name) is None:
            raise table.build_missing_column_error(file_name, f"--column {role}={name}")


def _find_query_columns(
    table: CatalogTable, file_name: str, query: Query
) -> dict[str, ValueColumns]:
    required_roles = query.required_roles
    roles = required_roles + (LISTED_ROLES if query.lists_events else [])
    if not query.all_rows:
        roles.append("type")
    found = {role: find_unambiguous_columns(table, role, file_name) for role in roles}
    if query.group_column:
        column = table.find_column(query.group_column, file_name)
        found["group"] = None if column is None else ValueColumns((column,))
        required_roles.append("group")
    if query.lists_events and table.has_undecodable_header:  # or every column would be blank
        required_roles.append("latitude")
    for role in required_roles:
        if not found[role]:
            if not (table.header or table.rows):
                found[role] = ValueColumns((0,))  # the file is empty
            elif role == "group":
                raise table.build_missing_column_error(file_name, repr(query.group_column))
            else:
                raise build_missing_role_error(table, role, file_name)
    return {role: columns for role, columns in found.items() if columns}


def _add_zmap_header(table: CatalogTable) -> CatalogTable:
    sample = table.rows[:20]
    if table.header or 2 * sum(map(_is_zmap_row, sample)) <= len(sample):
        return table
    return replace(table, header=list(_ZMAP_COLUMNS)[: table.width])


def _is_zmap_row(row: Row) -> bool:
    try:
        values = [float(field) for field in row if field.strip()]
    except ValueError:
        return False
    return len(values) >= len(_ZMAP_COLUMNS) - 1 and all(  # the seconds are optional
        low <= value <= high or math.isnan(value)
        for value, (low, high) in zip(values, _ZMAP_COLUMNS.values())
    )
