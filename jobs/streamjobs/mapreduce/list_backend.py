"""The backend of the standard library. A batch is a list of sort keys and a list of values."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, compress, count, islice
from operator import eq, ne
from typing import Any
from zlib import crc32

from streamjobs.mapreduce.aggregation import ENTRY_OVERHEAD_BYTES, Aggregator
from streamjobs.mapreduce.backend import LIST_TAG, Backend
from streamjobs.mapreduce.batches import RecordBatch, concat_batches, estimate_size, get_key_prefix

_SORTED_BATCH_LENGTH = 4096  # small enough to be combined while it is in the processor's cache


class ListBackend(Backend[RecordBatch]):
    """Merges values with `aggregator`, which is None if keys have no values.

    >>> list(ListBackend(Aggregator()).sort_batches([(["b", "a", "b"], [1, 2, 3])]))
    [(['a', 'b'], [2, 4])]
    """

    tag, copy_count, merge_bytes = LIST_TAG, 1, 1 << 20

    def __init__(self, aggregator: Aggregator | None) -> None:
        self._aggregator = aggregator

    def aggregate_batches(self, batches: list[RecordBatch]) -> RecordBatch:
        return concat_batches(self.sort_batches(batches))

    def sort_batches(self, batches: list[RecordBatch]) -> Iterator[RecordBatch]:
        keys, values = concat_batches(batches)
        batches.clear()
        if values is None:
            keys.sort()
            for start in range(0, len(keys), _SORTED_BATCH_LENGTH):
                part = keys[start : start + _SORTED_BATCH_LENGTH]
                previous_keys = chain(keys[start - 1 : start] if start else [None], part)
                if distinct_keys := list(compress(part, map(ne, part, previous_keys))):
                    yield distinct_keys, None
            return
        order = sorted(range(len(keys)), key=keys.__getitem__)
        start = 0
        while start < len(order):
            stop = min(start + _SORTED_BATCH_LENGTH, len(order))
            while stop < len(order) and keys[order[stop]] == keys[order[stop - 1]]:
                stop += 1
            indexes = order[start:stop]
            yield self._combine_sorted(_take_items(keys, indexes), _take_items(values, indexes))
            start = stop

    def _combine_sorted(self, keys: list[Any], values: list[Any]) -> RecordBatch:
        # The index of each key that equals the one before it
        duplicate_indexes = list(compress(count(1), map(eq, keys, islice(keys, 1, None))))
        if not duplicate_indexes:
            return keys, values
        if self._aggregator is None:
            duplicate = keys[duplicate_indexes[0]]
            raise ValueError(f"the key {duplicate!r} came twice to a step with no combiner")
        is_first = [True] * len(keys)
        first_indexes: list[int] = []
        groups: list[list[Any]] = []
        for index in duplicate_indexes:
            is_first[index] = False
            if is_first[index - 1]:
                first_indexes.append(index - 1)
                groups.append([values[index - 1]])
            groups[-1].append(values[index])
        merged_values = self._aggregator.merge_groups(_take_items(keys, first_indexes), groups)
        for index, value in zip(first_indexes, merged_values):
            values[index] = value
        return list(compress(keys, is_first)), list(compress(values, is_first))

    def partition_batch(
        self, batch: RecordBatch, partition_count: int, by_prefix: bool
    ) -> dict[int, RecordBatch]:
        keys, values = batch
        hashes = keys  # an integer is its own hash
        if keys and isinstance(keys[0], str):
            hashed_keys = map(get_key_prefix, keys) if by_prefix else keys
            hashes = [crc32(key.encode("latin-1")) for key in hashed_keys]
        indexes_by_partition = defaultdict(list)
        for index, key_hash in enumerate(hashes):
            indexes_by_partition[key_hash % partition_count].append(index)
        return {
            partition: (_take_items(keys, indexes), values and _take_items(values, indexes))
            for partition, indexes in indexes_by_partition.items()
        }

    def serialize_batch(self, batch: RecordBatch, compress: bool) -> bytes:
        return pickle.dumps(batch, 4)

    def deserialize_batch(self, data: bytes) -> RecordBatch:
        batch: RecordBatch = pickle.loads(data)
        return batch

    def count_records(self, batch: RecordBatch) -> int:
        return len(batch[0])

    def estimate_size(self, batch: RecordBatch) -> int:
        keys, values = batch
        return estimate_size(keys) + estimate_size(values) + ENTRY_OVERHEAD_BYTES * len(keys)

    def slice_batch(self, batch: RecordBatch, start: int, stop: int) -> RecordBatch:
        keys, values = batch
        return keys[start:stop], values and values[start:stop]

    def get_key(self, batch: RecordBatch, index: int) -> bytes:
        key = batch[0][index]
        return key.encode("latin-1") if isinstance(key, str) else b"%040x" % key


def _take_items(items: list[Any], indexes: list[int]) -> list[Any]:
    return list(map(items.__getitem__, indexes))
