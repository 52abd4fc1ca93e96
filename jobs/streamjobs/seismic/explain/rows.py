"""Collects a catalog's first dated rows, with their values parsed as for --events."""

from __future__ import annotations

from itertools import islice

from streamjobs.seismic import quantities
from streamjobs.seismic.classifier import ClassifiedRows, parse_classification
from streamjobs.seismic.reporting import event_list
from streamjobs.seismic.schema.header import CatalogTable
from streamjobs.seismic.schema.value_columns import choose_columns

_SAMPLE_SIZE = 3
_ROLES = ("latitude", "longitude", "depth", "magnitude", "magnitude type", "type", "id")


class RowSample:
    """The `rows` of a table of text, with its header. It is empty until a row has been added.

    :param shows_result: add a column that says whether the filters keep each row
    """

    def __init__(self, table: CatalogTable, shows_result: bool) -> None:
        self.rows: list[list[str]] = []
        self._table, self._shows_result = table, shows_result
        choices = {role: choose_columns(table, role) for role in _ROLES}
        self._value_columns = {
            role: choice.value_columns
            for role, choice in choices.items()
            if choice.value_columns and not choice.error
        }

    def add_rows(self, records: list[str], rows: ClassifiedRows, with_offsets: bool) -> None:
        """Add the dated ones of a batch's `rows`, until the sample is complete."""
        missing_count = _SAMPLE_SIZE - len(self.rows[1:])
        if not missing_count:
            return
        times, undated_indexes = (
            event_list.format_times(rows.times, with_offsets),
            set(rows.undated_indexes),
        )
        dated_indexes = (index for index in range(len(records)) if index not in undated_indexes)
        for index in islice(dated_indexes, missing_count):
            values = {"time": times[index], **self._parse_values(records[index])}
            if self._shows_result:
                _, drop_reason, _ = parse_classification(rows.classifications[index])
                values["result"] = f"left out: {drop_reason}" if drop_reason else "kept"
            if not self.rows:
                self.rows.append(["depth (km)" if name == "depth" else name for name in values])
            self.rows.append([value or "-" for value in values.values()])

    def _parse_values(self, record: str) -> dict[str, str]:
        row = next(self._table.dialect.parse_records([record]))
        values = {}
        for role, columns in self._value_columns.items():
            fields = {column: row[column : column + 1] or [""] for column in columns.columns}
            values[role] = columns.extract_values(fields)[0].strip()
        [epicenter] = quantities.parse_epicenters(
            [values.get("latitude", "")], [values.get("longitude", "")]
        )
        parsed = {
            "latitude": repr(epicenter[0]) if epicenter else "",
            "longitude": repr(epicenter[1]) if epicenter else "",
            "depth": event_list.DEPTHS[values.get("depth", "")],
            "magnitude": event_list.MAGNITUDES[values.get("magnitude", "")],
        }
        return {role: parsed.get(role, value) for role, value in values.items()}
