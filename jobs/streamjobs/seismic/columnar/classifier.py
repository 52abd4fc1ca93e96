"""Classifies Arrow columns, by passing `RowClassifier` one row of each group of equivalent rows."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.seismic.classifier import RowClassifier
from streamjobs.seismic.columnar import arrays, epicenters
from streamjobs.seismic.columnar.times import TimeArrays
from streamjobs.seismic.query import Query
from streamjobs.seismic.readers.origin_times import OriginTimes


class ClassifiedGroups(NamedTuple):
    """A batch of dated rows. A classification lacks the key that --events adds to it."""

    classifications: list[str]  # of each group
    row_counts: Any  # of each group
    group_indexes: Any  # of each row
    future_count: int

    def reclassify_rows(self, indexes: Any, classification: str) -> ClassifiedGroups:
        """Return these groups, with the rows at `indexes` moved to a new one."""
        group_indexes = self.group_indexes.copy()
        group_indexes[indexes] = len(self.classifications)
        groups, group_indexes, row_counts = np.unique(
            group_indexes, return_inverse=True, return_counts=True
        )
        classifications = [*self.classifications, classification]
        classifications = [classifications[group] for group in groups.tolist()]
        return ClassifiedGroups(classifications, row_counts, group_indexes, self.future_count)


class GroupClassifier:
    def __init__(self, classifier: RowClassifier, file_name: str) -> None:
        self._file_name = file_name
        self._query = query = classifier.query._replace(lists_events=False)
        self._classifier = RowClassifier(query, classifier.max_day)
        self._class_ids: dict[str, int] = {}
        self._quantity_classes = {
            role: arrays.IntegerCache(partial(self._get_class_id, role))
            for role in ("depth", "magnitude")
        }

    def classify_groups(
        self,
        times: TimeArrays,
        values: dict[str, pa.BinaryArray],
        points: epicenters.Epicenters | None,
    ) -> ClassifiedGroups:
        """Classify rows from their `times`, their `values` by role, and their parsed epicenters."""
        query = self._query
        roles = [
            role for role in (*query.required_roles, "group", "type", "status") if role in values
        ]
        columns = [times.local_seconds // 3600 if query.period_unit == "hour" else times.days]
        if not query.period_unit:  # days differ only in their side of each bound
            first_day, last_day = query.day_bounds
            bounds = first_day, first_day + 1, last_day, last_day + 1, self._classifier.max_day + 1
            columns = [np.searchsorted(sorted(bounds), times.days, "right")]
        if query.needs_instants:
            columns.append(_get_time_classes(query, times))
        if points and query.needs_epicenter:
            columns += epicenters.get_epicenter_classes(query, points)
        for role in roles:
            if role in self._quantity_classes:
                columns.append(self._quantity_classes[role].get_many(values[role]))
            elif role not in ("latitude", "longitude"):
                columns.append(arrays.encode_dictionary(values[role])[1])
        row_indexes, group_indexes = arrays.group_rows(columns)

        group_times = OriginTimes(times.days[row_indexes].tolist(), ())
        if query.needs_instants:
            group_times = group_times._replace(
                naive_indexes=np.flatnonzero(times.is_naive[row_indexes]).tolist(),
                utc_micros=times.utc_micros[row_indexes].tolist(),
                date_only_indexes=np.flatnonzero(times.is_date_only[row_indexes]).tolist(),
                local_seconds=times.local_seconds[row_indexes].tolist(),
            )
        group_values = {role: _take_strings(values[role], row_indexes) for role in roles}
        rows = self._classifier.classify_rows(group_times, group_values, self._file_name)
        row_counts = np.bincount(group_indexes)
        future_count = int(row_counts[list(rows.future_indexes)].sum())
        return ClassifiedGroups(rows.classifications, row_counts, group_indexes, future_count)

    def _get_class_id(self, role: str, field: str) -> int:
        quantity_class = self._classifier.get_quantity_class(role, field)
        return self._class_ids.setdefault(quantity_class, len(self._class_ids))


def _get_time_classes(query: Query, times: TimeArrays) -> Any:
    """Return, as bits of an integer, all that `query` uses of a time besides its day or hour."""
    first_instant, last_instant = query.instant_bounds
    classes = times.is_date_only + 2 * times.is_naive
    return classes + 4 * (times.utc_micros < first_instant) + 8 * (times.utc_micros > last_instant)


def _take_strings(fields: pa.BinaryArray, indexes: Any) -> list[str]:
    """Return the `fields` at `indexes`, decoding each distinct one once."""
    distinct, distinct_indexes = arrays.encode_dictionary(arrays.take_values(fields, indexes))
    strings: list[str] = np.array(to_strings(distinct), object)[distinct_indexes].tolist()
    return strings
