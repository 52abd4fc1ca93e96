"""The backend of PyArrow and NumPy. A batch is an Arrow record batch.

Its first column is the binary `key`. Of records with equal keys, the column `count` is summed, and
every other column comes from the record with the least binary `rank`, or else from any of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_counts import COUNT, KEY, sum_counts
from streamjobs.mapreduce.arrow_sorting import find_least_values, sort_values
from streamjobs.mapreduce.backend import ARROW_TAG, Backend

RANK = "rank"
_RECORD_OVERHEAD_BYTES = 32  # half of what sorting takes for each record
_SORTED_BATCH_BYTES = 4 << 20
_PROBED_KEY_COUNT = 256
_HASHED_BATCH_LENGTH = 1 << 14  # each key is a Python object while it is hashed


class ArrowBackend(Backend[pa.RecordBatch]):
    tag, copy_count, merge_bytes = ARROW_TAG, 3, 8 << 20

    def aggregate_batches(self, batches: list[pa.RecordBatch]) -> pa.RecordBatch:
        names = batches[0].schema.names
        if names in ([KEY], [KEY, COUNT]):
            table = sum_counts(batches)
            batches.clear()
            return pa.record_batch([column.combine_chunks() for column in table.columns], names)
        batch = _concat_batches(batches)
        encoded = batch[KEY].dictionary_encode()
        groups, group_count = encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary)
        del encoded
        return _take_rows(batch, *_merge_groups(batch, np.arange(len(batch)), groups, group_count))

    def sort_batches(self, batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        batch = _concat_batches(batches)
        step = max(1, len(batch) * _SORTED_BATCH_BYTES // (batch.nbytes + 1))
        if _is_ascending(batch[KEY][:_PROBED_KEY_COUNT]) and _is_ascending(batch[KEY]):
            yield from (batch[start : start + step] for start in range(0, len(batch), step))
            return
        order, is_first = sort_values(batch[KEY])
        if batch.num_columns == 1 or is_first.all():
            rows, counts = order[is_first], None
        else:
            groups = is_first.cumsum() - 1
            rows, counts = _merge_groups(batch, order, groups, int(groups[-1]) + 1)
            del groups
        del order
        for start in range(0, len(rows), step):
            selection = slice(start, start + step)
            yield _take_rows(batch, rows[selection], None if counts is None else counts[selection])

    def partition_batch(
        self, batch: pa.RecordBatch, partition_count: int, by_prefix: bool
    ) -> dict[int, pa.RecordBatch]:
        hashes = np.empty(len(batch), np.uint32)
        for start in range(0, len(batch), _HASHED_BATCH_LENGTH):
            selection = slice(start, start + _HASHED_BATCH_LENGTH)
            keys = batch[KEY][selection].to_numpy(zero_copy_only=False)
            if by_prefix:
                keys = [key.partition(b"\t")[0] for key in keys]
            hashes[selection] = np.fromiter(map(crc32, keys), np.uint32, len(keys))
        partitions = (hashes % partition_count).astype(np.min_scalar_type(partition_count))
        row_lists = np.split(partitions.argsort(kind="stable"), np.bincount(partitions).cumsum())
        return {index: batch.take(rows) for index, rows in enumerate(row_lists) if len(rows)}

    def serialize_batch(self, batch: pa.RecordBatch, compress: bool) -> bytes:
        options = pa.ipc.IpcWriteOptions(compression="lz4" if compress else None, use_threads=False)
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        return bytes(stream.getvalue())

    def deserialize_batch(self, data: bytes) -> pa.RecordBatch:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_stream(data, options=options).read_next_batch()

    def count_records(self, batch: pa.RecordBatch) -> int:
        return len(batch)

    def estimate_size(self, batch: pa.RecordBatch) -> int:
        return int(batch.nbytes) + _RECORD_OVERHEAD_BYTES * len(batch)

    def slice_batch(self, batch: pa.RecordBatch, start: int, stop: int) -> pa.RecordBatch:
        return batch[start:stop]

    def get_key(self, batch: pa.RecordBatch, index: int) -> bytes:
        return bytes(batch.column(0)[index].as_py())


def _is_ascending(keys: pa.BinaryArray) -> bool:
    """Return whether each of `keys` is greater than the previous one."""
    return not pc.less(keys[:-1], keys[1:]).false_count


def _concat_batches(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    batch = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
    batches.clear()
    return batch


def _merge_groups(
    batch: pa.RecordBatch, rows: Any, groups: Any, group_count: int
) -> tuple[Any, Any]:
    """Return the row that represents each group, and its total count, if `batch` has counts.

    :param groups: the group of each of `rows`, from 0 to `group_count`
    """
    names, counts = batch.schema.names, None
    if COUNT in names:
        counts = np.zeros(group_count, np.int64)
        np.add.at(counts, groups, batch[COUNT].to_numpy()[rows])
    if RANK in names:
        return find_least_values(batch[RANK], rows, groups, group_count), counts
    any_rows = np.empty(group_count, np.intp)
    any_rows[groups] = rows
    return any_rows, counts


def _take_rows(batch: pa.RecordBatch, rows: Any, counts: Any) -> pa.RecordBatch:
    """Return the `rows` of `batch`, with `counts` instead of their own unless that is None."""
    columns = [
        pa.array(counts) if name == COUNT and counts is not None else batch[name].take(rows)
        for name in batch.schema.names
    ]
    return pa.record_batch(columns, batch.schema.names)
