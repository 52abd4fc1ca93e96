"""Chooses a catalog's columns of event type, location, id, status and update time."""

from __future__ import annotations

import re

from streamjobs.io.timestamp_columns import parse_instant
from streamjobs.seismic.event_types import is_event_type, is_non_earthquake
from streamjobs.seismic.magnitude_scales import is_scale_name
from streamjobs.seismic.schema.choice import ColumnChoice, choose_first
from streamjobs.seismic.schema.column_names import rank_location_name
from streamjobs.seismic.schema.extraction import (
    BLAST_LABEL,
    TYPE_OR_BLAST_LABEL,
    UNIT_SEPARATOR,
    ValueColumns,
)
from streamjobs.seismic.schema.header import CatalogTable

_EXTRA_LOCATION_WORDS = 8  # that a later row may have, beyond the widest row of the prefix


def choose_event_type(table: CatalogTable) -> ColumnChoice:
    """Choose the type column and, for rows with no type, the location, which may mark a blast."""
    choice = _choose_type_column(table)
    if choice.columns and all(table.get_fields(choice.columns[0])):
        return choice
    location_columns = choose_location(table).columns
    if len(location_columns) != 1 or location_columns == choice.columns:
        return choice
    evidence = "a location that starts with a label such as 'Blast,' gives the type"
    if not choice.columns:
        return ColumnChoice(ValueColumns(location_columns, conversion=BLAST_LABEL), evidence)
    columns = choice.columns + location_columns
    return choice._replace(
        value_columns=ValueColumns(columns, UNIT_SEPARATOR, TYPE_OR_BLAST_LABEL),
        evidence=f"{choice.evidence}; where it is blank, {evidence}",
    )


def _choose_type_column(table: CatalogTable) -> ColumnChoice:
    named_columns = table.get_columns("type")
    candidates = named_columns + [
        column
        for row in table.rows[:2]
        for column, field in enumerate(row)
        if 4 < len(field) < 40 and field[0] > "9" and is_event_type(field, allow_codes=False)
    ]
    columns = []
    for column in dict.fromkeys(candidates):
        fields = table.sample_column(column, 10)
        if 2 * sum(is_event_type(field, column in named_columns) for field in fields) > len(fields):
            columns.append(column)
    if columns:
        ties = _find_type_ties(table, [column for column in columns if column in named_columns])
        return choose_first(columns, "it holds known event types")._replace(tied_columns=ties)
    columns = [column for column in named_columns if _may_hold_event_types(table, column)]
    return choose_first(columns, "by its name")


def _find_type_ties(table: CatalogTable, columns: list[int]) -> list[int]:
    """Return `columns` if a later one would drop a row that the first would count, or else []."""
    if len(columns) < 2:
        return []
    for first, *others in zip(*map(table.get_fields, columns)):
        if not is_non_earthquake(first) and any(map(is_non_earthquake, others)):
            return sorted(columns)
    return []


def _may_hold_event_types(table: CatalogTable, column: int) -> bool:
    """Return False if `column` has no known type, and mostly numbers, times or magnitude types."""
    fields = [field for field in table.get_fields(column) if field]
    if not fields or any(is_event_type(field, allow_codes=True) for field in set(fields)):
        return True
    other_count = sum(bool(is_scale_name(f) or re.match(r"[-+.]?\d", f)) for f in fields)
    return 2 * other_count <= len(fields)


def choose_location(table: CatalogTable) -> ColumnChoice:
    """Choose the name of the place or region."""
    if "location" in table.given_columns:
        columns = [table.given_columns["location"]]
    else:
        ranks = {column: rank_location_name(name) for column, name in enumerate(table.header)}
        columns = [column for column in ranks if ranks[column] and _may_hold_names(table, column)]
        columns.sort(key=lambda column: (not table.sample_column(column), -ranks[column]))
    choice = choose_first(columns, "by its name, and it holds text")
    if not columns or table.dialect.delimiter != " ":
        return choice
    width = max((len(row) - row[-1:].count("") for row in table.rows), default=0)
    if width <= len(table.header):
        return choice
    if columns[0] + 1 < len(table.header):
        return ColumnChoice(None, "spaces delimit both its words and the next column", columns)
    word_columns = tuple(range(columns[0], width + _EXTRA_LOCATION_WORDS))
    return choice._replace(value_columns=ValueColumns(word_columns, " ", "words"))


def _may_hold_names(table: CatalogTable, column: int) -> bool:
    fields = table.sample_column(column)
    return not fields or any(map(str.isalpha, "".join(fields)))


def choose_event_id(table: CatalogTable) -> ColumnChoice:
    columns = []
    for column in table.get_columns("id"):
        fields = table.sample_column(column, len(table.rows) + 1)
        if any(re.fullmatch(r"\d[.,]\d+E\+\d+", field) for field in fields[:20]):
            continue  # a spreadsheet has rounded them
        if table.get_role(column).rank or (  # "Event", of rank 0, may be a name or a type
            len(set(fields)) == len(fields)
            and all(re.fullmatch(r"\w*\d\w*", field) for field in fields)
        ):
            columns.append(column)
    return choose_first(columns, "by its name")


def choose_status(table: CatalogTable) -> ColumnChoice:
    return choose_first(table.get_columns("status"), "by its name")


def choose_update_time(table: CatalogTable) -> ColumnChoice:
    """Choose a column that is named as the time of an update, and holds times or only blanks."""
    samples = {column: table.sample_column(column) for column in table.get_columns("updated")}
    columns = [column for column, fields in samples.items() if any(map(_is_time, fields))]
    columns += [column for column, fields in samples.items() if not fields]
    return choose_first(columns, "by its name, and it holds times")


def _is_time(field: str) -> bool:
    return any(parse_instant(field, order) is not None for order in (0, 1))
