"""Finds a file's identical rows: equal in every field, and with a time of day and an epicenter.

Identical rows have the same time, so only rows whose times are tied are parsed. With one input
file, map tasks find them while the file is small or in time order (`split_filter`). Otherwise the
association stage does, since it gets each day's origins in time order (`drop_identical_origins`).
"""

from __future__ import annotations

import hashlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Generic, TypeVar

from streamjobs.errors import JobError
from streamjobs.mapreduce.batches import batch_by_size
from streamjobs.seismic.association import bundles
from streamjobs.seismic.association.origins import (
    DATE_ONLY_MARKER,
    FILE,
    RECORD,
    SCHEMA_ID,
    TIME,
    OriginSchema,
    Token,
    is_in_day,
)
from streamjobs.seismic.classifier import IDENTICAL_ROW

Time = TypeVar("Time", int, str)
MAX_TIED_ROWS = 1_000_000


def compute_digests(records: list[str], schema: OriginSchema) -> list[bytes | None]:
    """Return a digest of each record's stripped fields, or None if it is not comparable."""
    rows = schema.parse_records(records)
    flags = schema.find_comparable_rows(rows)
    return [
        _compute_digest(row) if is_comparable else None for row, is_comparable in zip(rows, flags)
    ]


def _compute_digest(row: list[str]) -> bytes:
    fields = list(map(str.strip, row))
    while not fields[-1]:
        fields.pop()
    return hashlib.blake2s(repr(fields).encode(), digest_size=16).digest()


class RowSet(Generic[Time]):
    """The distinct rows of one file, by time."""

    def __init__(self, schema: OriginSchema) -> None:
        self._schema = schema
        self._first_records: dict[Time, str] = {}
        self._digests: dict[Time, set[bytes | None]] = {}  # only of times that have several rows

    def add_rows(self, times: Sequence[Time], records: Sequence[str]) -> list[int]:
        """Add rows, and return the indexes of those that are identical to an earlier one."""
        first_records, new_records = self._first_records, dict(zip(times, records))
        if len(new_records) == len(times) and first_records.keys().isdisjoint(new_records):
            first_records.update(new_records)
            return []
        copy_indexes, tied_indexes = [], []
        for index, (time, record) in enumerate(zip(times, records)):
            if time not in first_records:
                first_records[time] = record
            elif record == first_records[time]:  # the usual case needs no digest
                copy_indexes.append(index)
            else:
                tied_indexes.append(index)
        copies = self._schema.parse_records([records[index] for index in copy_indexes])
        identical_indexes = list(compress(copy_indexes, self._schema.find_comparable_rows(copies)))
        return identical_indexes + self._add_tied_rows(times, records, tied_indexes)

    def _add_tied_rows(
        self, times: Sequence[Time], records: Sequence[str], tied_indexes: list[int]
    ) -> list[int]:
        first_records, digests = self._first_records, self._digests
        new_times = list({times[index] for index in tied_indexes}.difference(digests))
        first_digests = compute_digests([first_records[time] for time in new_times], self._schema)
        digests.update((time, {digest}) for time, digest in zip(new_times, first_digests))

        identical_indexes = []
        tied_digests = compute_digests([records[index] for index in tied_indexes], self._schema)
        for index, digest in zip(tied_indexes, tied_digests):
            earlier_digests = digests[times[index]]
            if digest and digest in earlier_digests:
                identical_indexes.append(index)
            earlier_digests.add(digest)
            if len(earlier_digests) > MAX_TIED_ROWS:
                raise JobError(
                    f"over {MAX_TIED_ROWS:,} rows of one file have the same time, which is too "
                    "many to compare: pass --all-rows"
                )
        return identical_indexes

    def discard_before(self, start: Time) -> None:
        self._first_records = {t: item for t, item in self._first_records.items() if t >= start}
        self._digests = {t: item for t, item in self._digests.items() if t >= start}


def drop_identical_origins(
    tokens: Iterable[Token], schemas: dict[str, OriginSchema], totals: Counter[str]
) -> Iterator[Token]:
    """Yield one day's sorted `tokens` without the identical rows, which are added to `totals`."""
    batches = batch_by_size(_separate_copies(tokens), lambda token: len(token[0][RECORD]))
    first_batches = list(islice(batches, 2))
    if len(first_batches) == 1 and not _has_tied_times(first_batches[0]):
        yield from first_batches[0]
        return
    row_sets: dict[str, RowSet[str]] = {}  # by file
    for batch in chain(first_batches, batches):
        for row_set in row_sets.values():
            row_set.discard_before(batch[0][0][TIME])
        identical_indexes: dict[int, list[int]] = {}
        for file, token_indexes in _group_timed_tokens(batch).items():
            if file not in row_sets:
                row_sets[file] = RowSet(schemas[batch[token_indexes[0]][0][SCHEMA_ID]])
            identical_indexes |= _add_tokens(row_sets[file], batch, token_indexes)
        for token_index, (fields, count) in enumerate(batch):
            indexes = identical_indexes.get(token_index)
            if indexes and is_in_day(fields[TIME]):
                totals[IDENTICAL_ROW] += count * len(indexes)
            if not indexes:
                yield fields, count
            elif len(indexes) < bundles.count_origins(fields):
                yield bundles.remove_origins(fields, indexes), count


def _separate_copies(tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield the first copy of each timed token, and then its other copies."""
    for fields, count in tokens:
        if count > 1 and fields[TIME] != DATE_ONLY_MARKER:
            yield fields, 1
            count -= 1
        yield fields, count


def _group_timed_tokens(tokens: list[Token]) -> dict[str, list[int]]:
    """Return, by file, the indexes of the `tokens` that have a time of day."""
    indexes = defaultdict(list)
    for index, (fields, _) in enumerate(tokens):
        if fields[TIME] != DATE_ONLY_MARKER:
            indexes[fields[FILE]].append(index)
    return indexes


def _has_tied_times(tokens: list[Token]) -> bool:
    for indexes in _group_timed_tokens(tokens).values():
        times = bundles.split_times("".join([bundles.get_times(tokens[i][0]) for i in indexes]))
        if len(set(times)) < len(times):
            return True
    return False


def _add_tokens(
    row_set: RowSet[str], tokens: list[Token], token_indexes: list[int]
) -> dict[int, list[int]]:
    """Add some `tokens` to `row_set`. Return the indexes of identical origins, by token index."""
    times: list[str] = []
    records: list[str] = []
    starts = []
    for token_index in token_indexes:
        token_times, _, token_records = bundles.unpack_token(tokens[token_index][0])
        starts.append(len(times))
        times += token_times
        records += token_records
    identical_indexes = defaultdict(list)
    for index in row_set.add_rows(times, records):
        position = bisect_right(starts, index) - 1
        identical_indexes[token_indexes[position]].append(index - starts[position])
    return identical_indexes
