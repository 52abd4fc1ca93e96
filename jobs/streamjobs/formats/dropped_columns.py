"""Reduces the Arrow batches of `row_copies`, and writes what `DroppedRowWriter` would."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.formats.dropped_output import encode_line, format_line_parts
from streamjobs.formats.row_copies import FILE_NAME, RECORD, SUFFIX_BYTES
from streamjobs.io.arrow_bytes import (
    BUFFER_BYTES,
    from_strings,
    get_bytes,
    get_data,
    get_offsets,
    to_strings,
)
from streamjobs.io.arrow_counts import COUNT, KEY
from streamjobs.io.arrow_escaping import escape_json_column
from streamjobs.io.arrow_scan import Indexes, Mask, slice_by_size, to_mask
from streamjobs.mapreduce.arrow_backend import RANK, ArrowBackend
from streamjobs.mapreduce.arrow_reducers import classify_keys
from streamjobs.mapreduce.arrow_sorting import find_least_values
from streamjobs.mapreduce.counters import BROADCAST, TaskContext
from streamjobs.mapreduce.functions import GetDropReasons

_MAX_SPOOLED_BYTES = 4 << 20  # of one key's copies in memory; more are written to a file
_LINE_OVERHEAD_BYTES = 256  # an estimate of a line's other members


class CopyReducer:
    """Combines each key's copies into one record, and writes the dropped ones to side output."""

    def __init__(self, context: TaskContext, get_drop_reasons: GetDropReasons | None) -> None:
        self._context = context
        self._get_drop_reasons = get_drop_reasons or (lambda *_: (None, ""))

    def reduce_batches(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield the records that combining would leave of the sorted `batches`."""
        for key, group in groupby(_split_at_edge_keys(batches), itemgetter(0)):
            parts = map(itemgetter(1), group)
            records = map(self._reduce_keys, parts) if key is None else [self._reduce_key(parts)]
            yield from filter(len, records)

    def _reduce_keys(self, copies: pa.RecordBatch) -> pa.RecordBatch:
        """Reduce `copies`, which has all the copies of each of its keys."""
        records, rows, record_indexes = _combine_copies(copies)
        self._write_dropped(copies, records, rows, record_indexes)
        return _strip_suffixes(records)

    def _reduce_key(self, parts: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
        """Reduce the `parts` of one key. No copy can be written until the last part is read."""
        backend, sizes, records = ArrowBackend(), [], []
        with tempfile.SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as file:
            for part in parts:
                sizes.append(file.write(backend.serialize_batch(part, False)))
                records.append(_combine_copies(part)[0])
                records = [_combine_copies(pa.concat_batches(records))[0]]
            file.seek(0)
            for size in sizes:
                part = backend.deserialize_batch(file.read(size))
                rows = np.flatnonzero(~_find_keyless(part))
                self._write_dropped(part, records[0], rows, np.zeros_like(rows))
        return _strip_suffixes(records[0])

    def _write_dropped(
        self, copies: pa.RecordBatch, records: pa.RecordBatch, rows: Indexes, indexes: Indexes
    ) -> None:
        """Write the dropped `copies`. Those at `rows` belong to the `records` at `indexes`."""
        classes, class_indexes, _ = classify_keys(records)
        reasons = [reason for item in classes for reason in self._get_drop_reasons(*item)]
        is_other = pc.not_equal(copies[RANK].take(rows), records[RANK].take(indexes))
        reason_indexes = np.full(len(copies), len(reasons))  # a row with no key has its own reason
        reason_indexes[rows] = 2 * class_indexes[indexes] + to_mask(is_other)
        is_dropped = np.array([*(reason is not None for reason in reasons), True])[reason_indexes]
        is_dropped[rows] &= to_mask(copies.columns[-1].is_valid())[rows]  # not side input
        dropped_rows = np.flatnonzero(is_dropped)
        sizes = np.diff(get_offsets(copies[RECORD]) + get_offsets(copies.columns[-1]))[dropped_rows]
        reason_column = pa.array([*reasons, None], pa.binary())
        for part in slice_by_size(sizes + _LINE_OVERHEAD_BYTES, BUFFER_BYTES):
            selected = dropped_rows[part]
            part_reasons = reason_column.take(reason_indexes[selected])
            if part_reasons.null_count:
                part_reasons = pc.coalesce(part_reasons, copies[RANK].take(selected))
            file_names = self._get_file_names(copies[KEY], selected)
            json_values = _format_records(copies[RECORD], copies.columns[-1], selected)
            self._context.write_side_output(_format_lines(part_reasons, file_names, json_values))

    def _get_file_names(self, keys: pa.BinaryArray, rows: Indexes) -> pa.BinaryArray:
        """Return the file of each of `rows`. A record index starts with its file's index."""
        starts = get_offsets(keys)[rows + 1] - SUFFIX_BYTES
        data = get_data(keys)
        file_indexes = np.ndarray(len(data) - 3, ">u4", data, strides=(1,))[starts]
        known_indexes, names = self._file_names
        return names.take(known_indexes.searchsorted(file_indexes))

    @cached_property
    def _file_names(self) -> tuple[Indexes, pa.BinaryArray]:
        """The ascending file indexes, and the name of each as JSON."""
        metadata = self._context.get_metadata(BROADCAST)
        names = sorted((key[1], name) for key, name in metadata.items() if key[0] == FILE_NAME)
        return np.array([index for index, _ in names]), from_strings([name for _, name in names])


def _split_at_edge_keys(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Any, pa.RecordBatch]]:
    """Yield the copies of each batch's first key, of its inner keys and of its last key.

    The first and the last may continue in another batch, and come with their key instead of None.
    """
    for batch in batches:
        first_key, last_key = (batch[KEY][index].as_py()[:-SUFFIX_BYTES] for index in (0, -1))
        if first_key == last_key:
            yield first_key, batch
            continue
        count_keys_below = ArrowBackend().count_keys_below
        start = count_keys_below(batch, first_key[:-1] + b"\n")  # LF is the byte after tab
        stop = count_keys_below(batch, last_key)
        yield first_key, batch[:start]
        if start < stop:
            yield None, batch[start:stop]
        yield last_key, batch[stop:]


def _find_keyless(copies: pa.RecordBatch) -> Mask:
    """Return whether each of `copies` was dropped before it had a key."""
    return to_mask(pc.and_(copies[RECORD].is_valid(), copies.columns[-1].is_null()))


def _combine_copies(copies: pa.RecordBatch) -> tuple[pa.RecordBatch, Indexes, Indexes]:
    """Return the least-ranked of each key's `copies`, with the key's count.

    Also return the indexes of the `copies` that have a key, and the index of each one's key.
    """
    rows = np.flatnonzero(~_find_keyless(copies))
    if not len(rows):
        return copies[:0], rows, rows
    keys = pc.binary_slice(copies[KEY], 0, -SUFFIX_BYTES)
    keys = keys if len(rows) == len(keys) else keys.take(rows)
    is_first = np.append(True, to_mask(pc.not_equal(keys[1:], keys[:-1])))
    groups = is_first.cumsum() - 1
    counts = np.add.reduceat(copies[COUNT].to_numpy()[rows], np.flatnonzero(is_first))
    records = copies.take(find_least_values(copies[RANK], rows, groups, len(counts)))
    return records.set_column(1, COUNT, pa.array(counts)), rows, groups


def _strip_suffixes(records: pa.RecordBatch) -> pa.RecordBatch:
    keys = pc.binary_slice(records[KEY], 0, -SUFFIX_BYTES)
    return records.drop_columns(RECORD).set_column(0, KEY, keys)


def _format_records(records: pa.BinaryArray, lines: pa.BinaryArray, rows: Indexes) -> Any:
    """Return the JSON value of each of `rows`: its record or, if that is null, its line."""
    records = records.take(rows)
    if not records.null_count:
        return records
    texts = escape_json_column(lines.take(rows).fill_null(b""))
    strings = pc.binary_join_element_wise(b'"', texts, b'"', b"")
    return strings if records.null_count == len(rows) else pc.coalesce(records, strings)


def _format_lines(reasons: Any, file_names: Any, records: Any) -> bytes:
    parts = format_line_parts(reasons, file_names, records)
    lines = pc.binary_join_element_wise(
        *(part.encode() if isinstance(part, str) else part for part in parts), b""
    )
    try:
        records.cast(pa.string())
    except pa.ArrowInvalid:
        return b"".join(map(encode_line, to_strings(lines)))
    return bytes(get_bytes(lines))
