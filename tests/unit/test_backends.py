"""Both backends against a dictionary, and so against each other, on arbitrary bytes."""

import random
from collections import Counter
from itertools import chain
from unittest.mock import patch
from zlib import crc32

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.mapreduce import arrow_sorting
from streamjobs.mapreduce.aggregation import LeastRankAggregator, SumAggregator
from streamjobs.mapreduce.arrow_backend import ArrowBackend
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.framing import read_lines, read_raw, write_line, write_raw
from streamjobs.mapreduce.list_backend import ListBackend
from streamjobs.mapreduce.merging import merge_batches
from streamjobs.mapreduce.output_buffer import MapOutputBuffer, Partitioning
from streamjobs.mapreduce.serialization import (
    deserialize_block,
    get_first_key,
    get_partition_prefix,
    serialize_run,
)

# Values that share long prefixes, and that differ only in their length or in trailing zeros
FRAGMENTS = [b"\0", b"\t", b"\n", b"\r", b"\x0e", b"a", b"b", b"\x7f", b"\x80", b"\xff", b"x" * 7]
byte_strings = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map(b"".join) | st.binary()
# A record is a key, a count, a rank and a line. The line follows from the rank, as in a job.
record_lists = st.lists(
    st.tuples(byte_strings, st.integers(0, 1 << 40), byte_strings).map(
        lambda fields: (*fields, fields[2][::-1])
    ),
    min_size=1,
    max_size=30,
)


class ListAdapter:
    """Converts the first `width` fields of each record to and from a backend's batch."""

    def __init__(self, width):
        self.width = width
        self.backend = ListBackend({1: None, 2: SumAggregator(), 4: LeastRankAggregator()}[width])

    def to_batch(self, records):
        keys = [record[0].decode("latin-1") for record in records]
        if self.width == 4:
            return keys, [(rank, line, count) for _, count, rank, line in records]
        return keys, [record[1] for record in records] if self.width == 2 else None

    def to_records(self, batch):
        keys = [key.encode("latin-1") for key in batch[0]]
        if self.width == 4:
            return [(key, count, rank, line) for key, (rank, line, count) in zip(keys, batch[1])]
        return list(zip(keys, batch[1]) if self.width == 2 else zip(keys))


class ArrowAdapter:
    def __init__(self, width):
        self.width, self.backend = width, ArrowBackend()
        types = {"key": pa.binary(), "count": pa.int64(), "rank": pa.binary(), "line": pa.binary()}
        self._schema = pa.schema(list(types.items())[:width])

    def to_batch(self, records):
        columns = list(zip(records[0], *records))[: self.width]
        return pa.record_batch(columns, schema=self._schema)[1:]  # a slice has an offset

    def to_records(self, batch):
        return list(zip(*batch.to_pydict().values()))


@pytest.fixture(autouse=True, scope="module")
def use_radix_sort():
    with patch.object(arrow_sorting, "MIN_RADIX_SORT_LENGTH", 2):
        yield


parametrize_adapter = pytest.mark.parametrize(
    "adapter",
    [adapter_class(width) for adapter_class in (ListAdapter, ArrowAdapter) for width in (1, 2, 4)],
    ids=lambda adapter: f"{type(adapter).__name__}-{adapter.width}",
)


def aggregate_records(records, width):
    groups = {}
    for key, count, *row in records:
        total, least_row = groups.get(key, (0, row))
        groups[key] = total + count, min(least_row, row)
    return [(key, count, *row)[:width] for key, (count, row) in sorted(groups.items())]


def flatten_batches(adapter, batches):
    return [record for batch in batches for record in adapter.to_records(batch)]


@parametrize_adapter
@given(st.lists(record_lists, min_size=1, max_size=3))
def test_aggregating_and_sorting_leave_one_record_for_each_key(adapter, inputs):
    expected = aggregate_records(chain(*inputs), adapter.width)
    aggregated = adapter.backend.aggregate_batches(list(map(adapter.to_batch, inputs)))
    assert sorted(adapter.to_records(aggregated)) == expected
    batches = adapter.backend.sort_batches(list(map(adapter.to_batch, inputs)))
    assert flatten_batches(adapter, batches) == expected


@parametrize_adapter
@given(record_lists, st.sampled_from([2, 3, 255, 256, 999]), st.booleans())
def test_a_record_goes_to_the_partition_of_its_hash(adapter, records, partition_count, by_prefix):
    expected = {}
    for record in records:
        key_hash = crc32(record[0].split(b"\t")[0] if by_prefix else record[0])
        expected.setdefault(key_hash % partition_count, []).append(record[: adapter.width])
    batches = adapter.backend.partition_batch(adapter.to_batch(records), partition_count, by_prefix)
    assert {index: adapter.to_records(batch) for index, batch in batches.items()} == expected


@parametrize_adapter
@given(
    st.lists(record_lists, min_size=1, max_size=4),
    st.sampled_from([1, 2000, 1 << 20]),
    st.booleans(),
)
def test_the_shuffle_gives_each_reducer_its_keys_in_order(adapter, inputs, limit, compress):
    config = JobConfig(memory_limit=limit)
    config.compresses_shuffle = compress
    backend, blocks = adapter.backend, []
    buffer = MapOutputBuffer(backend, Partitioning(2), config, blocks.append, TaskContext())
    buffer.write_batches(map(adapter.to_batch, inputs))
    for partition in range(2):
        prefix = get_partition_prefix(partition, 2)
        sorted_blocks = sorted(block for block in blocks if block.startswith(prefix))
        batches = [deserialize_block(backend, block) for block in sorted_blocks]
        assert list(map(get_first_key, sorted_blocks)) == [backend.get_key(b, 0) for b in batches]
        with patch.object(backend, "merge_bytes", limit // 8):
            merged = flatten_batches(adapter, merge_batches(backend, batches))
        records = [record for record in chain(*inputs) if crc32(record[0]) % 2 == partition]
        assert merged == aggregate_records(records, adapter.width)


@parametrize_adapter
def test_a_block_is_near_its_size_limit_in_memory(adapter):
    """A reducer holds a block of every run."""
    lengths = [5] * 3000 + [5000] * 50 + [50] * 1000
    records = [(b"%04d" % index + b"x" * n, 1, b"", b"") for index, n in enumerate(lengths)]
    backend, config = adapter.backend, JobConfig(run_count=512)
    blocks = serialize_run(backend, [adapter.to_batch(records)], b"AAAA", config, shuffle_ratio=4)
    batches = [deserialize_block(backend, block) for block in blocks]
    assert flatten_batches(adapter, batches) == [record[: adapter.width] for record in records]
    assert max(map(backend.estimate_size, batches)) <= 2 * (16 << 10)


@pytest.mark.parametrize("prefix_length", [0, 13, 100, 1000])
def test_values_that_need_every_pass_are_sorted(prefix_length):
    rng = random.Random(prefix_length)
    fragments = [rng.randbytes(rng.randrange(12)) for _ in range(3)]
    prefix = rng.randbytes(prefix_length)
    values = [prefix + b"".join(rng.choices(fragments, k=rng.randrange(9))) for _ in range(5000)]
    order, is_first = arrow_sorting.sort_values(pa.array(values, pa.binary()))
    assert [values[index] for index in order] == sorted(values)
    assert [values[index] for index in order[is_first]] == sorted(set(values))
    assert np.array_equal(np.sort(order), np.arange(len(values)))


@pytest.mark.parametrize("last_key", [b"999", b"299", b"0"])
def test_keys_that_ascend_until_the_last_are_sorted_and_combined(last_key):
    keys = [b"%03d" % number for number in range(300)] + [last_key]
    batch = pa.record_batch({"key": keys, "count": [1] * len(keys)})
    result = pa.Table.from_batches(ArrowBackend().sort_batches([batch])).to_pydict()
    assert list(zip(*result.values())) == sorted(Counter(keys).items())


@given(st.lists(st.tuples(st.sampled_from([b"AAAA0\t", b"AAAB1\xff\x0eJ\t"]), byte_strings)))
def test_both_framings_carry_any_payload(parts):
    records = [header + payload for header, payload in parts]
    raw_stream, lines = pa.BufferOutputStream(), []
    for record in [*records, b""]:
        write_raw(raw_stream.write, record)
        write_line(lines.append, record)
    assert list(read_raw(pa.BufferReader(raw_stream.getvalue()))) == records
    assert list(read_lines(b"".join(lines).splitlines(keepends=True))) == records
