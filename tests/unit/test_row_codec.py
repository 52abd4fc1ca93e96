"""Rows of any Arrow type are encoded as bytes and decoded, bit for bit."""

import tracemalloc

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.arrow_strategies import (
    DUCKDB_SAFE_TYPES,
    OTHER_TYPES,
    RECENT_TYPES,
    build_array,
    generate_tables,
    to_exact_rows,
)
from streamjobs.io import row_codec
from streamjobs.io.row_codec import decode_batches, decode_rows, encode_count, encode_rows


def to_batch(table):
    return pa.RecordBatch.from_arrays([c.chunk(0) for c in table.columns], schema=table.schema)


def encode_column(array, nullable=True):
    schema = pa.schema([pa.field("a", array.type, nullable)])
    return encode_rows(pa.record_batch([array], schema=schema)).to_pylist()


def assert_round_trip(batch):
    decoded = decode_rows(encode_rows(batch).to_pylist(), batch.schema)
    decoded.validate(full=True)
    assert decoded.schema.equals(batch.schema, check_metadata=True)
    assert to_exact_rows(decoded) == to_exact_rows(batch)


@given(generate_tables(writable=False), st.integers(0, 9))
def test_round_trip_of_a_slice(table, start):
    assert_round_trip(to_batch(table)[start:])


@settings(max_examples=4)
@given(
    generate_tables(pa.schema((str(t), t) for t in DUCKDB_SAFE_TYPES + OTHER_TYPES + RECENT_TYPES))
)
def test_round_trip_of_every_leaf_type(table):
    assert_round_trip(to_batch(table))


@given(generate_tables(writable=False))
def test_row_is_its_columns_encodings_whatever_its_batch(table):
    batch = to_batch(table)
    rows = encode_rows(batch).to_pylist()
    columns = [encode_rows(batch.select([i])).to_pylist() for i in range(batch.num_columns)]
    assert rows == list(map(b"".join, zip(*columns)))
    assert rows == [encode_rows(batch.slice(i, 1))[0].as_py() for i in range(len(batch))]


@pytest.mark.parametrize("count", [0, 1, -1, 2**63 - 1])
def test_count_is_a_required_int64_column(count):
    assert [encode_count(count)] == encode_column(pa.array([count]), nullable=False)


def test_encoding_is_compact():
    assert encode_column(pa.array(["ab", "", None])) == [b"\3ab", b"\1", b"\0"]
    assert encode_column(pa.array([7, None], pa.int16())) == [b"\1\7\0", b"\0"]
    assert encode_column(pa.array([[True, None], [], None])) == [b"\3\1\0\1", b"\1", b"\0"]


@pytest.mark.parametrize("length", [252, 253, 254, 255, 256, 70_000])
def test_long_values(length):
    lists = [[b"x" * length, None, b""], None, [b"y"] * length]
    assert_round_trip(pa.record_batch({"a": lists, "b": [b"", b"z" * length, None]}))


def test_invalid_utf8_is_kept():
    batch = pa.record_batch({"a": build_array([b"\xff", b"\xc3"], pa.string())})
    decoded = decode_rows(encode_rows(batch).to_pylist(), batch.schema)
    assert to_exact_rows(decoded) == [(b"\xff",), (b"\xc3",)]


def test_data_under_a_null_is_not_encoded():
    mask = pa.array([False, True, False])
    strings = pa.array(["a", "hidden", "c"])
    lists = pa.ListArray.from_arrays([0, 1, 2, 3], strings, mask=mask)
    structs = pa.StructArray.from_arrays([strings, lists], ["s", "l"], mask=mask)
    for array in (lists, structs):
        assert encode_column(array) == encode_column(pa.array(array.to_pylist(), array.type))


def test_list_views_may_overlap_and_be_unordered():
    views = pa.ListViewArray.from_arrays([2, 0, 1], [1, 3, 2], pa.array([1, 2, 3]))
    assert encode_column(views) == encode_column(pa.array([[3], [1, 2, 3], [2, 3]]))


def test_null_in_a_dictionary():
    array = pa.array(["a", None]).dictionary_encode(null_encoding="encode")
    assert encode_column(array) == encode_column(pa.array(["a", None]))


@pytest.mark.parametrize(("row_count", "index_type"), [(128, pa.int8()), (129, pa.int32())])
def test_dictionary_indices_are_widened_if_necessary(row_count, index_type):
    values = list(map(str, range(row_count)))
    schema = pa.schema({"a": pa.dictionary(pa.int8(), pa.string())})
    column = decode_rows(encode_column(pa.array(values)), schema)["a"]
    assert (column.to_pylist(), column.type.index_type) == (values, index_type)


def test_batch_without_columns_keeps_its_row_count():
    rows = encode_rows(pa.record_batch({"a": [1, 2]}).select([])).to_pylist()
    assert rows == [b"", b""]
    assert len(decode_rows(rows, pa.schema([]))) == 2


def test_null_in_a_required_field_is_an_error():
    with pytest.raises(ValueError, match="'a' is not nullable"):
        encode_column(pa.array([1, None]), nullable=False)


def test_rows_of_another_schema_are_an_error():
    with pytest.raises(ValueError, match="another schema"):
        decode_rows(encode_column(pa.array([1, 2])), pa.schema({"a": pa.int8()}))


def test_long_values_need_no_index_for_each_byte():
    batch = pa.record_batch({"a": [[b"x" * 100_000, None]] * 50})
    rows = encode_rows(batch).to_pylist()
    tracemalloc.start()  # traces NumPy's arrays too
    try:
        encode_rows(batch)
        decode_rows(rows, batch.schema)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 2 * batch.nbytes


@pytest.mark.parametrize("value", [b"x" * 100, None])
def test_batches_have_a_bounded_size_whatever_the_row_lists(monkeypatch, value):
    monkeypatch.setattr(row_codec, "_BATCH_BYTES", 5000)
    lists = pa.array([[value] * 5] * 200, pa.list_(pa.binary(100)))
    batch = pa.record_batch({"n": range(200), "lists": lists})
    rows = encode_rows(batch).to_pylist()
    batches = list(decode_batches([[], *([r] for r in rows[:50]), rows[50:], []], batch.schema))
    assert pa.concat_batches(batches) == batch
    assert len(batches) < 25
    assert max(decoded.nbytes for decoded in batches) <= 15_000
