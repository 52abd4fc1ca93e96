"""Runs library reducers on Arrow batches, and converts those batches for a job's own methods.

The columns are those of `InputFormat.read_arrow_pairs`. A row's last column is its line.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_counts import COUNT, KEY
from streamjobs.io.blocks import to_bytes
from streamjobs.io.ranks import decode_rank
from streamjobs.mapreduce.arrow_backend import RANK
from streamjobs.mapreduce.batches import Batches
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.functions import EXCLUDED, GetDropReasons, LeastRank, Sum

LINE, ROW = "line", "row"  # a row's line as text, or as the bytes of `row_codec`
_LIST_LENGTH = 4096


def reduce_batch(
    function: Sum | LeastRank | None, context: TaskContext, batch: pa.RecordBatch
) -> pa.RecordBatch:
    """Return the records that `function` keeps of `batch`, in which each key occurs once."""
    if isinstance(function, Sum) and function.get_drop_reason:
        counts, indexes, frequencies = _find_distinct(batch[COUNT].to_numpy())
        reasons = list(map(function.get_drop_reason, counts))
        for reason, count, frequency in zip(reasons, counts, frequencies):
            if reason:
                context.count_dropped(reason, count * frequency)
        return _filter_batch(batch, reasons, indexes)
    if isinstance(function, LeastRank):
        if function.get_drop_reasons:
            batch = _drop_rows(function.get_drop_reasons, context, batch)
        lines = batch.columns[-1].fill_null(to_bytes(EXCLUDED))
        if function.get_prefix:
            counts, indexes, _ = _find_distinct(batch[COUNT].to_numpy())
            prefixes = [
                to_bytes(prefix) if isinstance(prefix, str) else prefix
                for prefix in map(function.get_prefix, counts)
            ]
            lines = pc.binary_join_element_wise(
                pa.array(prefixes, pa.binary()).take(indexes), lines, b""
            )
        return pa.record_batch([*batch.columns[:-1], lines], batch.schema.names)
    return batch


def classify_keys(batch: pa.RecordBatch) -> tuple[list[tuple[int, bool]], Any, list[int]]:
    """Return the distinct arguments that the keys of `batch` give `get_drop_reasons`.

    Also return the index there of each key's arguments, and how many keys have each.
    """
    is_excluded = batch.columns[-1].is_null().to_numpy(zero_copy_only=False)
    codes, indexes, frequencies = _find_distinct(2 * batch[COUNT].to_numpy() + is_excluded)
    return [(code // 2, bool(code % 2)) for code in codes], indexes, frequencies


def _drop_rows(
    get_drop_reasons: GetDropReasons, context: TaskContext, batch: pa.RecordBatch
) -> pa.RecordBatch:
    classes, indexes, frequencies = classify_keys(batch)
    least_reasons = []
    for (count, is_excluded), frequency in zip(classes, frequencies):
        least_reason, other_reason = get_drop_reasons(count, is_excluded)
        least_reasons.append(least_reason)
        if count > 1:
            context.count_dropped(other_reason, (count - 1) * frequency)
        if least_reason:
            context.count_dropped(least_reason, min(count, 1) * frequency)
    return _filter_batch(batch, least_reasons, indexes)


def _find_distinct(numbers: Any) -> tuple[list[int], Any, list[int]]:
    """Return the distinct `numbers`, the index there of each number, and how often each occurs."""
    encoded = pa.array(numbers).dictionary_encode()
    indexes = encoded.indices.to_numpy()
    return encoded.dictionary.to_pylist(), indexes, np.bincount(indexes).tolist()


def _filter_batch(batch: pa.RecordBatch, reasons: list[str | None], indexes: Any) -> pa.RecordBatch:
    """Drop each record whose item of `indexes` selects one of `reasons` that is not None."""
    if not any(reasons):
        return batch
    return batch.filter(np.array([not reason for reason in reasons])[indexes])


def to_reducer_input(batches: Iterable[pa.RecordBatch]) -> Batches:
    """Yield the keys and combined values of `batches`, as lists."""
    for batch in split_for_lists(batches):
        names = batch.schema.names
        values = batch[COUNT].to_numpy().tolist() if COUNT in names else None
        if RANK in names:
            values = list(zip(_decode_ranks(batch), _decode_lines(batch), values or ()))
        yield to_strings(batch[KEY]), values


def to_reducer_output(batch: pa.RecordBatch) -> tuple[list[str], list[Any], Any]:
    """Return the merge keys, keys and values of a short `batch` from `reduce_batch`."""
    keys = to_strings(batch[KEY])
    if RANK in batch.schema.names:
        return keys, _decode_ranks(batch), _decode_lines(batch)
    return keys, keys, batch[COUNT].to_numpy().tolist() if COUNT in batch.schema.names else None


def to_output_lines(batch: pa.RecordBatch) -> Batches:
    """Yield the keys and the last column of `batch`, as lists."""
    for part in split_for_lists([batch]):
        yield to_strings(part[KEY]), _decode_lines(part)


def split_for_lists(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, len(batch), _LIST_LENGTH):
            yield batch[start : start + _LIST_LENGTH]


def _decode_ranks(batch: pa.RecordBatch) -> list[Any]:
    return list(map(decode_rank, batch[RANK].to_numpy(zero_copy_only=False)))


def _decode_lines(batch: pa.RecordBatch) -> list[Any]:
    column = batch.columns[-1]
    if batch.schema.names[-1] == ROW:
        rows = column.to_numpy(zero_copy_only=False).tolist()
        return [EXCLUDED if row is None else row for row in rows] if column.null_count else rows
    return to_strings(column.fill_null(to_bytes(EXCLUDED)))
