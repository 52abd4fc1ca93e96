"""Concatenating columns equals joining each row's bytes."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.io.arrow_concat import concat_columns

VALUE_STRATEGIES = [st.binary(max_size=2), st.binary(min_size=2, max_size=2), st.just(b"")]


@given(st.data(), st.integers(1, 4), st.lists(st.sampled_from(VALUE_STRATEGIES), max_size=5))
def test_concat_columns(data, row_count, strategies):
    columns = [[data.draw(strategy) for _ in range(row_count)] for strategy in strategies]
    arrays = [pa.array([b"padding", *column])[1:] for column in columns]
    result = concat_columns([*arrays, np.arange(row_count).astype(">u2")])
    result.validate(full=True)
    columns.append([index.to_bytes(2, "big") for index in range(row_count)])
    assert result.to_pylist() == list(map(b"".join, zip(*columns)))
