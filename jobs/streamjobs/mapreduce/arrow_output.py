"""Turns the Arrow batches of the last reducer into lines, as `output` does for lists."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_bytes, get_data
from streamjobs.io.arrow_counts import COUNT, KEY
from streamjobs.io.ranks import POSITION_BYTES
from streamjobs.mapreduce.arrow_backend import RANK
from streamjobs.mapreduce.arrow_reducers import (
    LINE,
    ROW,
    reduce_batch,
    split_for_lists,
    to_reducer_output,
)
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.formats import OutputFormat, RankedFormat, has_current_hook
from streamjobs.mapreduce.functions import LeastRank, Sum
from streamjobs.mapreduce.output import format_batches, record_pair_types, transforms_pairs
from streamjobs.mapreduce.protocols import RecordProtocol, is_plain_text


def reduce_to_output(
    function: Sum | LeastRank | None,
    output_format: OutputFormat,
    context: TaskContext,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[Any]:
    """Like `reduce_to_lines`, but a result is an Arrow batch where the format can make one."""
    batches = map(partial(reduce_batch, function, context), batches)
    if transforms_pairs(output_format):
        batches = output_format.transform_arrow_batches(batches)
    for batch in filter(len, batches):
        keys, lines = batch[KEY], None
        if not isinstance(output_format, RankedFormat):
            if has_current_hook(output_format, "get_arrow_lines", "lines"):
                lines = output_format.get_arrow_lines(batch)
        elif output_format.has_arrow_sort_keys(function):
            keys, lines = output_format.get_arrow_sort_keys(batch), batch.columns[-1]
        if lines is not None:
            record_pair_types(context, output_format, *to_reducer_output(batch[:1])[1:])
            yield pa.record_batch([keys, lines], [KEY, ROW if ROW in batch.schema.names else LINE])
            continue
        parts: Iterable[pa.RecordBatch] = split_for_lists([batch])
        if has_current_hook(output_format, "select_candidates", "get_sort_keys"):
            parts = map(output_format.select_candidates, parts)  # type: ignore[attr-defined]
        yield from format_batches(map(to_reducer_output, parts), output_format, context)


def serialize_pairs(protocol: Any, batch: pa.RecordBatch) -> pa.BinaryArray | None:
    """Return the line that `protocol` writes for each key and count, or None if unknown."""
    keys = batch[KEY]
    if RANK in batch.schema.names:
        return None
    if type(protocol) is not RecordProtocol:
        data = get_bytes(keys).tobytes()
        if not is_plain_text(protocol) or b"\n" in data or b"\r" in data:
            return None
    if COUNT not in batch.schema.names:
        return keys
    counts = batch[COUNT].cast(pa.string()).view(pa.binary())
    return pc.binary_join_element_wise(keys, counts, b"\t")


def encode_record_indexes(ranks: pa.BinaryArray) -> pa.BinaryArray:
    """Return the absolute value of the position in each of `ranks`, as big-endian bytes."""
    positions = pc.binary_slice(ranks, -POSITION_BYTES, 2**31 - 1)
    words = get_data(positions)[: POSITION_BYTES * len(ranks)].view(">u8").reshape(-1, 2)
    high, low = words.astype(np.uint64).T
    sign_bit = np.uint64(1 << 63)
    is_negative = high < sign_bit
    high = np.where(is_negative, sign_bit - high - (low != 0), high - sign_bit)
    low = np.where(is_negative, -low, low)
    data = np.column_stack([high, low]).astype(">u8").view(np.uint8).ravel()
    return build_array(np.arange(len(ranks) + 1) * POSITION_BYTES, data)
