"""ArrowDuplicateFilter may keep a duplicate, but must never drop a key's only occurrence."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.mapreduce import arrow_filter
from streamjobs.mapreduce.arrow_filter import ArrowDuplicateFilter

# Keys at each size limit, and keys that differ only in trailing zeros or where the length is stored
key_strategy = st.builds(
    lambda length, suffix: b"\0" * length + suffix,
    st.sampled_from([0, 1, 13, 14, 15, 30, 31, 62, 63, 126, 127, 254, 255, 256, 300]),
    st.sampled_from([b"", b"\0", b"\x01", b"\x0f", b"\n", b"\0\x10", b"\xff\xff"]),
)


def filter_batches(batches, memory_limit):
    duplicate_filter = ArrowDuplicateFilter(memory_limit)
    arrays = (pa.array([b"unused", *keys], pa.binary())[1:] for keys in batches)
    return [duplicate_filter.drop_duplicates(keys).to_pylist() for keys in arrays]


def generate_batches(distinct_count, batch_count):
    numbers = np.random.default_rng(0).integers(distinct_count, size=(batch_count, 1000))
    return [[b"%d" % number for number in batch] for batch in numbers.tolist()]


@given(st.lists(st.lists(key_strategy, max_size=12), max_size=8), st.sampled_from([0, 2000, 10**6]))
def test_each_key_is_kept_in_the_first_batch_that_has_it(batches, memory_limit):
    seen_keys = set()
    for keys, kept_keys in zip(batches, filter_batches(batches, memory_limit)):
        assert set(keys) - seen_keys <= set(kept_keys) <= set(keys)
        seen_keys.update(keys)


@pytest.mark.parametrize("sample_length", [2000, 1 << 16])
def test_no_duplicate_is_kept_if_the_distinct_keys_fit(sample_length):
    batches = generate_batches(10_000, 60)
    with patch.object(arrow_filter, "_SAMPLE_LENGTH", sample_length):
        kept_batches = filter_batches(batches, 1 << 20)
    kept_keys = [key for keys in kept_batches for key in keys]
    assert sorted(kept_keys) == sorted({key for keys in batches for key in keys})


def test_the_filter_is_bypassed_for_distinct_keys_and_resumes_for_repeated_ones():
    batches = generate_batches(10**9, 5) + [[b"a"] * 1000] * 40
    with patch.object(arrow_filter, "_SAMPLE_LENGTH", 2000):
        kept_counts = list(map(len, filter_batches(batches, 1 << 20)))
    assert kept_counts == [1000] * 35 + [1] + [0] * 9
