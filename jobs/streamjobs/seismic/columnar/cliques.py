"""Counts the events whose association is unambiguous, a column at a time.

Two origins are linked unless `matching` certainly finds no cost for them. If all pairs of a
connected component certainly have a cost, it is a *clique*, and any order of merging makes it one
event. Every other component is left to `matching`.
"""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.days import DAY_MICROS
from streamjobs.seismic.association import bundles, matching, origins
from streamjobs.seismic.association.origins import (
    DAY,
    FILE,
    SCHEMA_ID,
    WINDOW_OVERLAP_MICROS,
    OriginSchema,
    Token,
)
from streamjobs.seismic.classifier import MERGED_BY_ID, MERGED_BY_PROXIMITY
from streamjobs.seismic.columnar import arrays, csv_columns, epicenters
from streamjobs.seismic.columnar.buffers import is_supported_delimiter

# The origins that follow one within the widest window. With more, `matching` may reject the day.
_MAX_NEIGHBORS = 48
_DAY_STRIDE_MICROS = 2 * DAY_MICROS  # keeps the overlaps of adjacent days apart
_MAGNITUDE_TOLERANCE = 1e-5  # above the rounding of a difference


class _Rows(NamedTuple):
    """Origins in order of day and time, as NumPy arrays."""

    days: Any
    times: Any
    file_ranks: Any
    schema_indexes: Any
    classifications: Any
    records: Any


class _Values(NamedTuple):
    """The parsed fields of `_Rows`, as NumPy arrays."""

    has_epicenter: Any
    latitudes: Any
    longitudes: Any
    magnitudes: Any
    event_ids: Any
    update_times: Any  # bytes


def count_cliques(
    tokens: list[Token], schemas_by_id: dict[str, OriginSchema], totals: Counter[str]
) -> list[Token]:
    """Add the cliques in whole days of timed `tokens` to `totals`, and return the other origins."""
    schema_ids, schemas = list(schemas_by_id), list(schemas_by_id.values())
    rows = _unpack_tokens(tokens, schema_ids)
    first, second, is_in_dense_day = _pair_by_time(rows)
    pairs = first, second
    is_match = has_same_id = np.zeros(len(first), bool)
    is_candidate = np.bincount(np.concatenate(pairs), minlength=len(rows.times)) > 0
    if values := _parse_values(rows, is_candidate, schemas):
        is_linked, *flags = _compare_pairs(rows, values, schemas, first, second)
        first, second, is_match, has_same_id = (column[is_linked] for column in (*pairs, *flags))

    roots, is_in_clique = _find_cliques(len(rows.times), first, second, is_match)
    is_in_clique &= ~is_in_dense_day
    day_times = rows.times[roots] - WINDOW_OVERLAP_MICROS
    is_counted = is_in_clique & (day_times >= 0) & (day_times < DAY_MICROS)
    is_root = roots == np.arange(len(roots))
    if values:
        _prefer_classifications(rows, values, schemas, roots, is_counted)
    totals.update(rows.classifications[is_counted & is_root].tolist())
    # Origins with one id are merged first, so each but the earliest is merged by id.
    by_id_count = len(set(second[has_same_id & is_counted[second]].tolist()))
    by_proximity_count = int((is_counted & ~is_root).sum()) - by_id_count
    totals.update(+Counter({MERGED_BY_ID: by_id_count, MERGED_BY_PROXIMITY: by_proximity_count}))

    other_rows = zip(*(column[~is_in_clique].tolist() for column in rows))
    return [
        ([f"{day:07}", f"{time:011}", str(file_rank), schema_ids[schema_index], *texts], 1)
        for day, time, file_rank, schema_index, *texts in other_rows
    ]


def _unpack_tokens(tokens: list[Token], schema_ids: list[str]) -> _Rows:
    time_texts, sources, row_counts = [], [], []
    classifications: list[str] = []
    records: list[str] = []
    for fields, count in tokens:
        token_times, token_classifications, token_records = bundles.split_token(fields)
        time_texts.append(token_times * count)
        classifications += token_classifications * count
        records += token_records * count
        sources.append((int(fields[DAY]), int(fields[FILE]), schema_ids.index(fields[SCHEMA_ID])))
        row_counts.append(len(token_records) * count)
    digits = np.frombuffer("".join(time_texts).encode(), np.uint8) - ord("0")
    powers = 10 ** np.arange(origins.TIME_DIGITS, dtype=np.int64)[::-1]
    times = digits.reshape(-1, origins.TIME_DIGITS) @ powers
    texts = np.array(classifications, object), np.array(records, object)
    days, *source_columns = np.repeat(sources, row_counts, 0).T
    order = (days * _DAY_STRIDE_MICROS + times).argsort(kind="stable")
    return _Rows(*(column[order] for column in (days, times, *source_columns, *texts)))


def _pair_by_time(rows: _Rows) -> tuple[Any, Any, Any]:
    """Return the earlier and the later index of each pair that may match.

    Also return whether each row is in a day that exceeds _MAX_NEIGHBORS, and so has no pairs.
    """
    indexes, times = np.arange(len(rows.times)), rows.days * _DAY_STRIDE_MICROS + rows.times
    stops = times.searchsorted(times + matching.SAME_ID_WINDOW.micros, "right")
    is_in_dense_day = np.isin(rows.days, rows.days[stops - indexes - 1 > _MAX_NEIGHBORS])
    neighbor_counts = (stops - indexes - 1) * ~is_in_dense_day
    first = indexes.repeat(neighbor_counts)
    second = np.arange(len(first)) + (stops - neighbor_counts.cumsum())[first]
    is_across_files = rows.file_ranks[first] != rows.file_ranks[second]
    return first[is_across_files], second[is_across_files], is_in_dense_day


def _parse_values(rows: _Rows, is_candidate: Any, schemas: list[OriginSchema]) -> _Values | None:
    """Parse the candidates, or return None if a schema has no epicenter or irregular records."""
    row_count = len(rows.times)
    values = _Values(
        np.zeros(row_count, bool),
        np.zeros(row_count),
        np.zeros(row_count),
        np.full(row_count, np.nan),
        np.full(row_count, "", object),
        np.full(row_count, b"", object),
    )
    for schema_index, schema in enumerate(schemas):
        indexes = np.flatnonzero(is_candidate & (rows.schema_indexes == schema_index))
        if not len(indexes):
            continue
        roles, delimiter = schema.value_columns, schema.dialect.delimiter
        if not (schema.has_epicenters and is_supported_delimiter(delimiter)):
            return None
        roles = {role: columns for role, columns in roles.items() if role != "depth"}
        projection = sorted({column for columns in roles.values() for column in columns.columns})
        block = to_bytes("\n".join([*rows.records[indexes].tolist(), ""]))
        if (fields := csv_columns.read_columns(block, schema.dialect, projection)) is None:
            return None
        texts = {role: csv_columns.join_columns(columns, fields) for role, columns in roles.items()}
        points = epicenters.parse_epicenters(texts["latitude"], texts["longitude"])
        values.has_epicenter[indexes], values.latitudes[indexes], values.longitudes[indexes] = (
            points
        )
        if "magnitude" in texts:
            distinct, distinct_indexes = arrays.encode_dictionary(texts["magnitude"])
            magnitudes = np.array(origins.MAGNITUDE_CACHE.get_many(to_strings(distinct)))
            values.magnitudes[indexes] = magnitudes[distinct_indexes]
        if "id" in texts:
            values.event_ids[indexes] = list(map(str.strip, to_strings(texts["id"])))
        if "updated" in texts:
            values.update_times[indexes] = texts["updated"].to_numpy(zero_copy_only=False)
    return values


def _compare_pairs(
    rows: _Rows, values: _Values, schemas: list[OriginSchema], first: Any, second: Any
) -> tuple[Any, Any, Any]:
    """Return whether each pair may have a cost, certainly has one, and has the same id."""
    has_id = values.event_ids != ""
    has_same_id = has_id[first] & (values.event_ids[first] == values.event_ids[second])
    column_names = [schema.column_names for schema in schemas]
    agencies = np.array(list(map(column_names.index, column_names)))[rows.schema_indexes]
    is_same_agency = has_id[first] & has_id[second] & (agencies[first] == agencies[second])
    windows = np.array(
        [matching.DEFAULT_WINDOW, matching.SAME_AGENCY_WINDOW, matching.SAME_ID_WINDOW]
    )
    max_micros, max_km = windows[np.where(has_same_id, 2, is_same_agency)].T

    has_distance = values.has_epicenter[first] & values.has_epicenter[second]
    latitudes, longitudes = values.latitudes, values.longitudes
    excess_km = -max_km + epicenters.estimate_distances_km(
        (latitudes[first], longitudes[first]), latitudes[second], longitudes[second]
    )
    differences = np.abs(values.magnitudes[first] - values.magnitudes[second])
    excess_magnitudes = np.where(has_same_id, 0, differences) - matching.MAX_MAGNITUDE_DIFFERENCE
    is_in_time = rows.times[second] - rows.times[first] <= max_micros
    is_excluded = (excess_km > epicenters.DISTANCE_TOLERANCE_KM) | (
        excess_magnitudes > _MAGNITUDE_TOLERANCE
    )
    is_within_limits = (excess_km < -epicenters.DISTANCE_TOLERANCE_KM) & ~(excess_magnitudes > 0)
    is_linked = is_in_time & ~(has_distance & is_excluded)
    return is_linked, is_linked & has_distance & is_within_limits, has_same_id


def _find_cliques(row_count: int, first: Any, second: Any, is_match: Any) -> tuple[Any, Any]:
    """Return each row's root, which is the earliest of it and its links, and if it is in a clique.

    >>> links = np.array([0, 2, 3]), np.array([1, 3, 4])
    >>> [part.tolist() for part in _find_cliques(5, *links, np.ones(3, bool))]
    [[0, 0, 2, 2, 3], [True, True, False, False, False]]
    """
    roots = np.arange(row_count)
    np.minimum.at(roots, second, first)
    sizes = np.bincount(roots, minlength=row_count)
    # The rows with one root are a clique if they have every link among them, and no other link.
    is_clique = np.bincount(roots[first], minlength=row_count) == sizes * (sizes - 1) // 2
    is_ambiguous = ~is_match | (roots[first] != roots[second])
    is_clique[roots[first[is_ambiguous]]] = is_clique[roots[second[is_ambiguous]]] = False
    return roots, is_clique[roots]


def _prefer_classifications(
    rows: _Rows, values: _Values, schemas: list[OriginSchema], roots: Any, is_counted: Any
) -> None:
    """Give each counted root the classification of its clique's preferred origin."""
    classifications, lists_events = rows.classifications, schemas[0].lists_events
    has_conflict = np.zeros(len(roots), bool)
    # Under --events, a clique of equal classifications still needs its ids.
    compared = np.arange(len(roots)) if lists_events else classifications
    has_conflict[roots[is_counted & (compared != compared[roots])]] = True
    indexes = np.flatnonzero(has_conflict[roots])
    version_orders = [
        origins.get_version_order(from_bytes(updated), schemas[schema_index], file_rank)
        for updated, schema_index, file_rank in zip(
            values.update_times[indexes],
            rows.schema_indexes[indexes].tolist(),
            rows.file_ranks[indexes].tolist(),
        )
    ]
    versions = sorted(zip(roots[indexes].tolist(), version_orders, indexes.tolist()))
    for root, clique in groupby(versions, itemgetter(0)):
        *other_indexes, preferred_index = (index for _, _, index in clique)
        classifications[root] = classifications[preferred_index]
        if lists_events:
            event_ids = values.event_ids[other_indexes]
            classifications[root] = matching.append_merged_ids(classifications[root], event_ids)
