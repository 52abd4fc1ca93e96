"""ParquetReader: types, values, byte ranges, memory bounds and errors."""

import base64
import errno
import io
import os
import random
import struct
import subprocess
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.memory import PEAK_MEMORY_SCRIPT
from helpers.running import ROOT
from streamjobs.errors import JobError, RetryableError
from streamjobs.io import (
    parquet_footer,
    parquet_pages,
    parquet_reader,
    parquet_sizes,
    thrift,
)
from streamjobs.io.parquet_columns import INT96_KEY
from streamjobs.io.parquet_reader import ParquetReader

DATA_DIRECTORY = Path(os.environ.get("STREAMJOBS_DATA", "/nonexistent"), "parquet").resolve()
MIB = 1 << 20
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
# The field ids of SchemaElement, and their values
TYPE, TYPE_LENGTH, REPETITION, NAME, CHILD_COUNT, CONVERTED_TYPE, LOGICAL_TYPE = *range(1, 7), 10
INT96, REPEATED, MAP, MAP_KEY_VALUE, ENUM = 3, 2, 1, 2, 4


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def open_reader(data):
    return ParquetReader(io.BytesIO(data), "a.parquet")


def read_table(data, column_indexes=None):
    reader = open_reader(data)
    fields = list(reader.schema)
    schema = pa.schema(fields if column_indexes is None else [fields[i] for i in column_indexes])
    batches = list(reader.read_batches(column_indexes))
    for batch in batches:
        assert 0 < len(batch) <= parquet_reader._BATCH_ROWS
        assert str(batch.schema.remove_metadata()) == str(schema)
        assert [str(array.type) for array in batch.columns] == list(map(str, schema.types))
        batch.validate()
    return pa.Table.from_batches(batches, schema)


def edit_footer(data, edit):
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = edit(data[start:-8])
    assert footer != data[start:-8]
    return data[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1"


def edit_schema(data, edit):
    """Replace the SchemaElements in the file `data`, without the root, by the result of `edit`."""

    def replace_elements(footer):
        count, _, offset = thrift.decode_list_header(footer, 3)  # after the version
        elements = []
        for _ in range(count):
            element, offset = thrift.decode_struct(footer, offset)
            elements.append(element)
        encoded = thrift.encode_struct({1: 1, 2: [elements[0], *edit(*elements[1:])]})
        return encoded[:-1] + footer[offset:]

    return edit_footer(data, replace_elements)


def annotate_column(array, fields):
    data = write_table({"a": array}, store_schema=False)
    return edit_schema(data, lambda first, *others: [{**first, **fields}, *others])


def set_codec(data, old_codec, new_codec):
    old, new = (b"\x18\x01a\x15" + bytes([2 * codec]) for codec in (old_codec, new_codec))
    return edit_footer(data, lambda footer: footer.replace(old, new))


def repeat_values(values, indexes):
    return pa.DictionaryArray.from_arrays(pa.array(indexes, pa.int32()), values)


def build_lists(lengths, values):
    return pa.ListArray.from_arrays(pa.array(np.cumsum([0, *lengths]), pa.int32()), values)


# Columns and byte ranges


def test_columns_are_selected_by_index_whatever_their_names():
    arrays = [pa.array([{"b": 1, "c": 2}]), pa.array([3]), pa.array(["x"]), pa.array([[4]])]
    table = pa.Table.from_arrays(arrays, ["a", "a.b", "a", ""], metadata={"owner": "me"})
    data = write_table(table)
    assert open_reader(data).schema.metadata == {b"owner": b"me"}
    for indexes in [0], [1], [2], [0, 3], [1, 2]:
        assert read_table(data, indexes) == table.select(indexes)


def test_no_columns_give_the_row_count():
    reader = open_reader(write_table({"a": np.arange(10_000)}, row_group_size=9000))
    assert [batch.shape for batch in reader.read_batches([])] == [(9000, 0), (1000, 0)]


def test_other_columns_are_not_read():
    data = write_table({"a": np.arange(1000), "b": np.arange(1000)})
    damaged = data[:4] + bytes(1000) + data[1004:]
    assert read_table(damaged, [1])["b"].to_pylist() == list(range(1000))


def test_empty_row_groups_give_no_batch():
    file, table = io.BytesIO(), pa.table({"a": ["x"]})
    with pq.ParquetWriter(file, table.schema) as writer:
        for row_group in table[:0], table, table[:0]:
            writer.write_table(row_group)
    assert read_table(file.getvalue()) == table
    assert read_table(write_table(table[:0])) == table[:0]


@given(st.lists(st.floats(0, 1), max_size=6))
def test_byte_ranges_read_each_row_once(fractions):
    data = write_table({"a": range(100), "b": range(100)}, row_group_size=34)
    offsets = [0, *sorted(int(fraction * len(data)) for fraction in fractions), len(data)]
    reader, values = open_reader(data), []
    for number, (start, stop) in enumerate(zip(offsets, offsets[1:])):
        for batch in reader.read_batches([number % 2], start, stop):
            values += batch[0].to_pylist()
    assert values == list(range(100))


def test_file_stays_open_and_may_return_short_reads():
    class ShortReads(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 7))

    file = ShortReads(write_table({"a": [1, 2]}))
    assert [batch[0].to_pylist() for batch in ParquetReader(file, "a").read_batches()] == [[1, 2]]
    assert not file.closed


# Types


def build_list_type(item_type, size=-1):
    return pa.list_(pa.field("element", item_type), size)


PRESERVED_TYPES = [
    (pa.null(), None),
    (pa.bool_(), True),
    (pa.int8(), -128),
    (pa.uint32(), 2**32 - 1),
    (pa.uint64(), 2**64 - 1),
    (pa.float16(), np.float16(1.5)),
    (pa.decimal128(3, 1), Decimal("-12.3")),
    (pa.decimal256(12, 2), Decimal("1.25")),
    (pa.decimal256(50, 0), 10**49),
    (pa.date32(), 1),
    (pa.time32("ms"), 1),
    (pa.time64("us"), 1),
    (pa.time64("ns"), 1000),
    (pa.timestamp("ms"), 1),
    (pa.timestamp("ns", "Asia/Tokyo"), 1000),
    (pa.duration("s"), 5),
    (pa.binary(), b"\r\xff"),
    (pa.binary(2), b"\r\n"),
    (pa.large_string(), "é"),
    (pa.large_binary(), b"\0"),
    (pa.dictionary(pa.int32(), pa.string()), "a"),
    (pa.uuid(), bytes(16)),
    (pa.json_(), "{}"),
    (pa.bool8(), 1),
    (pa.large_list(pa.field("element", pa.duration("ms"))), [1, None]),
    (pa.map_(pa.string(), pa.timestamp("us", "+01:00")), [("a", 1), ("a", None)]),
    (pa.struct([pa.field("a", pa.int8(), nullable=False)]), {"a": 1}),
    (build_list_type(pa.dictionary(pa.int32(), pa.string())), ["a", None]),
]


@pytest.mark.parametrize(("data_type", "value"), PRESERVED_TYPES, ids=str)
def test_type_is_preserved(data_type, value):
    table = pa.table({"a": pa.array([value, None, value], data_type)})
    result = read_table(write_table(table))
    assert str(result.field(0)) == str(table.field(0))
    assert result.to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("stored_type", "value", "expected_type"),
    [
        (pa.decimal128(5, 1), Decimal("1.5"), pa.decimal128(5, 1)),
        (pa.decimal128(12, 1), Decimal("1.5"), pa.decimal128(12, 1)),
        (pa.string_view(), "a", pa.string()),
        (pa.dictionary(pa.int8(), pa.string(), True), "a", pa.dictionary(pa.int32(), pa.string())),
        (pa.dictionary(pa.int8(), pa.int64()), 7, pa.int64()),
        (pa.timestamp("s"), datetime(2020, 1, 1), pa.timestamp("ms")),
        (pa.list_(pa.field("x", pa.int8())), [1], build_list_type(pa.int8())),
        (pa.list_(pa.int8(), 2), [1, None], build_list_type(pa.int8(), 2)),
    ],
    ids=str,
)
def test_type_is_normalized(stored_type, value, expected_type):
    table = {"a": pa.array([value], stored_type)}
    data = write_table(table, use_compliant_nested_type=False, store_decimal_as_integer=True)
    column = read_table(data)["a"]
    assert (str(column.type), column.to_pylist()) == (str(expected_type), [value])


def store_schema(array, stored_field):
    file, table = io.BytesIO(), pa.table({"a": array})
    with pq.ParquetWriter(file, table.schema, store_schema=False) as writer:
        writer.write_table(table)
        encoded = base64.b64encode(pa.schema([stored_field]).serialize())
        writer.add_key_value_metadata({"ARROW:schema": encoded})
    return file.getvalue()


@pytest.mark.parametrize("stored_type", [pa.decimal32(5, 1), pa.decimal64(5, 1)], ids=str)
def test_small_decimal_is_decimal128(stored_type):
    array = pa.array([Decimal("1.5")], pa.decimal128(5, 1))
    assert read_table(store_schema(array, pa.field("a", stored_type)))["a"].chunks == [array]


def test_fixed_size_list_may_be_null():
    values = [[1, 2], None, [3, 4]]
    column = read_table(store_schema(values, pa.field("a", pa.list_(pa.int64(), 2))))["a"]
    assert (column.type, column.to_pylist()) == (pa.list_(pa.int64(), 2), values)


def test_null_fixed_size_lists_count_toward_the_batch_size():
    array = pa.nulls(2000, pa.list_(pa.float64()))
    reader = open_reader(store_schema(array, pa.field("a", pa.list_(pa.float64(), 1024))))
    assert [len(batch) for batch in reader.read_batches()] == [256] * 7 + [208]


@pytest.mark.parametrize(
    "stored_field",
    [pa.field("b", pa.duration("s")), pa.field("a", pa.string()), pa.field("a", pa.uuid())],
    ids=str,
)
def test_stale_stored_schema_is_ignored(stored_field):
    assert read_table(store_schema([1], stored_field)) == pa.table({"a": [1]})


def test_tensor_is_preserved():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8).reshape(2, 2, 2))
    assert read_table(write_table({"a": tensors}))["a"].chunks == [tensors]


@pytest.mark.parametrize(("name", "is_kept"), [(b"pandas.period", True), (b"arrow.next", False)])
def test_unknown_extension_type_is_its_storage_type(name, is_kept):
    metadata = {b"ARROW:extension:name": name, b"ARROW:extension:metadata": b"{}"}
    field = read_table(store_schema([1], pa.field("a", pa.int64(), metadata=metadata))).field("a")
    assert (field.type, field.metadata) == (pa.int64(), metadata if is_kept else None)


VARIANT = pa.array([{"metadata": b"\1\0\0", "value": b"\0"}])


@pytest.mark.parametrize(
    ("array", "fields", "expected"),
    [
        ([b"RED"], {CONVERTED_TYPE: ENUM}, ["RED"]),
        ([b"RED"], {LOGICAL_TYPE: {ENUM: {}}}, ["RED"]),
        ([b"bson"], {LOGICAL_TYPE: {13: {}}}, [b"bson"]),
        (VARIANT, {LOGICAL_TYPE: {16: {1: thrift.Int8(1)}}}, VARIANT),
        ([b"geometry"], {LOGICAL_TYPE: {17: {1: b"EPSG:3857"}}}, [b"geometry"]),
        ([b"geography"], {LOGICAL_TYPE: {18: {}}}, [b"geography"]),
        ([b"future"], {LOGICAL_TYPE: {99: {}}}, [b"future"]),
    ],
)
def test_annotation(array, fields, expected):
    assert read_table(annotate_column(array, fields)) == pa.table({"a": expected})


def test_types_written_by_duckdb():
    duckdb.sql(
        """copy (select '00000000-0000-0000-0000-000000000001'::uuid u, '[1]'::json j,
        'b'::enum('a', 'b') e, interval '1 month 2 days 3 ms' i, time '01:02:03' t,
        timetz '01:02:03+00' z, 1.5::decimal(4, 1) d, map {1: 2} m) to 'a.parquet'"""
    )
    table = read_table(Path("a.parquet").read_bytes())
    assert list(map(str, table.schema.types)) == [
        "extension<arrow.uuid>",
        "extension<arrow.json>",
        "string",
        "fixed_size_binary[12]",
        "time64[us]",
        "time64[us]",
        "decimal128(4, 1)",
        "map<int32, int32>",
    ]
    time = datetime(1, 1, 1, 1, 2, 3).time()
    expected = [UUID(int=1), "[1]", "b", struct.pack("<3I", 1, 2, 3), time, time, 1.5, [(1, 2)]]
    assert [column[0].as_py() for column in table.columns] == expected


@pytest.mark.parametrize("item_type", [pa.int64(), pa.struct([("x", pa.int64())])], ids=str)
@pytest.mark.parametrize("item_name", [b"array", b"a_tuple"])
def test_legacy_two_level_list(item_type, item_name):
    item = 1 if item_type == pa.int64() else {"x": 1}
    list_type = pa.list_(pa.field("element", item_type, nullable=False))
    table = pa.table({"a": pa.array([[item, item], [], None], list_type)})

    def remove_middle_level(outer, _, inner, *others):
        return [outer, {**inner, REPETITION: REPEATED, NAME: item_name}, *others]

    result = read_table(edit_schema(write_table(table, store_schema=False), remove_middle_level))
    assert (str(result.schema), result) == (str(table.schema), table)


def test_map_with_nullable_keys_is_a_list_of_pairs():
    pair = pa.struct([("key", pa.string()), ("value", pa.int8())])
    rows = [[{"key": "a", "value": 1}, {"key": None, "value": 2}], None]
    array = pa.array(rows, pa.list_(pa.field("element", pair, nullable=False)))

    def convert_to_map(outer, _, inner, *others):
        outer = {**outer, CONVERTED_TYPE: MAP, LOGICAL_TYPE: None}
        return [outer, {**inner, REPETITION: REPEATED, CONVERTED_TYPE: MAP_KEY_VALUE}, *others]

    assert read_table(edit_schema(write_table({"a": array}), convert_to_map))["a"].chunks == [array]


@pytest.mark.parametrize("data_type", [pa.string(), pa.large_string()], ids=str)
def test_invalid_utf8_passes_through(data_type):
    strings = pa.array([b"\xff\r", b"\xc3"]).view(pa.string()).cast(data_type)
    assert read_table(write_table({"a": strings}))["a"].chunks == [strings]


@pytest.mark.parametrize("path", sorted(DATA_DIRECTORY.glob("*")), ids=lambda path: path.name)
def test_published_file_matches_duckdb(path):
    table = read_table(path.read_bytes())
    if path.name == "int96_from_spark.parquet":  # DuckDB rejects the last value, in year 290000
        assert table["a"].cast(pa.int64()).to_pylist() == [
            1704141296123456,
            1704070800000000,
            253402225200000000,
            1735599600000000,
            None,
            9089380393200000000,
        ]
        return
    expected = pa.table(duckdb.read_parquet(str(path)))
    assert table.column_names == expected.column_names
    for column, expected_column in zip(table.cast(expected.schema).columns, expected.columns):
        if pa.types.is_floating(column.type):  # NaN does not equal NaN
            assert repr(column.to_pylist()) == repr(expected_column.to_pylist())
        else:
            assert column == expected_column


# INT96


def write_int96(columns, **options):
    return write_table(columns, use_deprecated_int96_timestamps=True, **options)


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_int96_does_not_wrap_at_any_depth(use_dictionary):
    times = [datetime(9999, 12, 31, 23, 59, 59, 999999), None, datetime(1, 1, 1)]
    maps = pa.array([[(times[0], times[2])], None, []], pa.map_(*[pa.timestamp("us")] * 2))
    table = pa.table({"a": times, "b": [{"n": 1, "t": times}, None, {}], "m": maps})
    result = read_table(write_int96(table, use_dictionary=use_dictionary))
    assert result == table
    a, b, m = result.schema
    fields = [a, b.type["t"].type.value_field, m.type.key_field, m.type.item_field, b.type["n"]]
    assert [field.metadata for field in fields] == [{INT96_KEY: b"1"}] * 4 + [None]


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False, "data_page_version": "2.0"}])
def test_int96_has_nanoseconds_if_any_row_group_needs_them(options):
    times = pa.array([1000, None, -(2**63) + 1, 2**63 - 1], pa.timestamp("ns"))
    data = write_int96({"a": times, "b": times.take([0] * 4)}, row_group_size=1, **options)
    assert open_reader(data).schema.types == [pa.timestamp("ns"), pa.timestamp("us")]
    assert read_table(data)["a"].combine_chunks() == times


@pytest.mark.parametrize(
    ("julian_day", "message"),
    [(5373484, "both nanoseconds and a date outside"), (2**31 - 1, "more than 290,000 years")],
)
def test_int96_that_no_type_can_hold_is_refused(julian_day, message):
    values = pa.array([struct.pack("<qi", 1, 2440588), struct.pack("<qi", 0, julian_day)])
    data = write_table({"t": values.cast(pa.binary(12)), "n": [1, 2]}, store_schema=False)
    data = edit_schema(data, lambda t, n: [{**t, TYPE: INT96, TYPE_LENGTH: None}, n])
    with pytest.raises(JobError, match=rf"^a\.parquet has .*{message}.* column 't'"):
        read_table(data)
    assert read_table(data, [1]) == pa.table({"n": [1, 2]})


# Memory


def build_values(data_type):
    if pa.types.is_map(data_type):
        pairs = st.tuples(st.text(max_size=3), build_values(data_type.item_type))
        return st.none() | st.lists(pairs, max_size=3)
    if pa.types.is_list(data_type):
        return st.none() | st.lists(build_values(data_type.value_type), max_size=5)
    if pa.types.is_struct(data_type):
        fields = {field.name: build_values(field.type) for field in data_type}
        return st.none() | st.fixed_dictionaries(fields)
    strings = st.sampled_from(["", "a", "ab" * 200, "ab" * 300])
    return st.none() | (strings if data_type == pa.string() else st.integers(0, 9))


NESTED_TYPES = st.recursive(
    st.sampled_from([pa.string(), pa.int64()]),
    lambda types: (
        types.map(pa.list_)
        | types.map(lambda item_type: pa.map_(pa.string(), item_type))
        | st.tuples(types, types).map(lambda pair: pa.struct(zip("ab", pair)))
    ),
    max_leaves=4,
)


@st.composite
def build_tables(draw):
    row_type = pa.struct(zip("xyz", draw(st.lists(NESTED_TYPES, min_size=1, max_size=3))))
    rows = st.lists(build_values(row_type).filter(bool), min_size=1, max_size=5)
    return pa.Table.from_pylist(draw(rows) * 2, pa.schema(row_type))


@given(
    table=build_tables(),
    codec=st.sampled_from(CODECS),
    version=st.sampled_from(["1.0", "2.0"]),
    use_dictionary=st.booleans(),
    limits=st.tuples(*[st.sampled_from([1, 2000, 40_000])] * 5),
)
def test_result_does_not_depend_on_memory_limits(table, codec, version, use_dictionary, limits):
    data = write_table(
        table,
        compression=codec,
        data_page_version=version,
        use_dictionary=use_dictionary,
        data_page_size=100,
        write_batch_size=3,
        write_page_checksum=True,
    )
    with pytest.MonkeyPatch.context() as patch:
        names = ["_BATCH_BYTES", "_READ_BYTES", "_LARGE_PAGE_BYTES", "_COLUMN_GROUP_BYTES"]
        for name, limit in zip(names, limits):
            patch.setattr(parquet_reader, name, limit)
        patch.setattr(parquet_sizes, "_MAX_UNMEASURED_BYTES", limits[-1])
        patch.setattr(parquet_sizes, "_BLOCK_VALUE_COUNT", 4)
        assert read_table(data) == table


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", [None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_rows_are_measured_before_they_are_decoded(encoding, version, monkeypatch):
    rows = [["a", None], None, []] * 1000 + [["b" * 50_000] * 2] * 100 + [["c"]] * 1000
    options = {"use_dictionary": False, "column_encoding": encoding} if encoding else {}
    data = write_table({"a": rows}, data_page_version=version, **options)
    sizes, split_rows = [], parquet_reader._split_rows
    monkeypatch.setattr(parquet_sizes, "_MAX_UNMEASURED_BYTES", 0)
    monkeypatch.setattr(parquet_reader, "_READ_BYTES", MIB)
    monkeypatch.setattr(
        parquet_reader,
        "_split_rows",
        lambda parts, *limits: sizes.append(parts[0].array.nbytes) or split_rows(parts, *limits),
    )
    assert read_table(data)["a"].to_pylist() == rows
    assert max(sizes) < 1.1 * MIB
    assert len(sizes) <= 12


def test_large_page_in_hadoop_lz4_framing(monkeypatch):
    table = pa.table({"a": ["abc" * 100, None, "d"]})
    monkeypatch.setattr(parquet_reader, "_LARGE_PAGE_BYTES", 0)
    assert read_table(set_codec(write_table(table, compression="lz4"), 7, 5)) == table


def build_long_values():
    return repeat_values(["a", "b" * 50_000], [0] * 20_000 + [1] * 3000)


def build_wide_table():
    return dict.fromkeys(map(str, range(3000)), pa.array(np.zeros(2500)))


LARGE_FILES = {
    "dictionary type": lambda: write_table({"a": build_long_values()}),
    "long values in lists": lambda: write_table(
        {"a": build_lists([1] * 20_000 + [10] * 300, build_long_values())}, store_schema=False
    ),
    "long lists": lambda: write_table(
        {"a": build_lists([1] * 10_000 + [10_000] * 1000, np.zeros(10_010_000))}
    ),
    "one 100 MB page": lambda: write_table(
        {"a": ["a"] * 16 + ["b" * 100_000] * 1000}, use_dictionary=False
    ),
    "3000 columns": lambda: write_table(build_wide_table(), use_dictionary=False),
}
READ_SCRIPT = """
from streamjobs.io.parquet_reader import ParquetReader
row_count = 0
for batch in ParquetReader(open("a.parquet", "rb"), "a.parquet").read_batches():
    row_count += len(batch)
    if hasattr(batch[0], "dictionary"):
        batch = batch[0].dictionary_decode()
    assert batch.nbytes <= 2 << 20
print(row_count)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", LARGE_FILES)
def test_memory_is_bounded(name):
    Path("a.parquet").write_bytes(LARGE_FILES[name]())
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, "-c", READ_SCRIPT],
        capture_output=True,
        env={**os.environ, "PYTHONPATH": str(ROOT / "jobs"), "ARROW_DEFAULT_MEMORY_POOL": "system"},
    )
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) == pq.read_metadata("a.parquet").num_rows
    assert int(process.stderr) >> 10 < 220
    assert os.listdir() == ["a.parquet"]


def test_long_row_is_refused_before_it_is_decoded():
    lists = build_lists([1, 100_000], repeat_values(["a" * MIB], [0] * 100_001))
    with pytest.raises(JobError, match="needs more than 32 MiB of memory for one row"):
        read_table(write_table({"a": lists}, store_schema=False, write_statistics=False))


def test_row_that_spans_pages_is_refused(monkeypatch):
    monkeypatch.setattr(parquet_sizes, "MAX_ROW_BYTES", 100_000)
    monkeypatch.setattr(parquet_reader, "_BATCH_BYTES", 50_000)
    lists = build_lists([1] * 5000 + [50_000], np.arange(55_000))
    reader = open_reader(write_table({"a": lists}, use_dictionary=False, data_page_size=30_000))
    with pytest.raises(JobError, match="of memory for one row"):
        list(reader.read_batches())


def test_column_groups_are_split_by_actual_size(monkeypatch):
    monkeypatch.setattr(parquet_reader, "_COLUMN_GROUP_BYTES", 0)
    monkeypatch.setattr(parquet_reader, "_READ_BYTES", 20_000)
    table = pa.table({"a": ["a" * 1000] * 50 + ["b"] * 950, "b": range(1000)})
    assert read_table(write_table(table, use_dictionary=False)) == table


def test_column_groups_do_not_buffer_their_long_rows_together(monkeypatch):
    monkeypatch.setattr(parquet_reader, "_COLUMN_GROUP_BYTES", 0)
    monkeypatch.setattr(parquet_reader, "_READ_BYTES", 20_000)
    columns = {str(i): ["a" * (100_000 if row == i else 1) for row in range(20)] for i in range(20)}
    reader = open_reader(write_table(columns))
    initial_bytes, rows = pa.total_allocated_bytes(), []
    for batch in reader.read_batches():
        assert pa.total_allocated_bytes() - initial_bytes < 500_000
        rows += batch.to_pylist()
    assert rows == pa.table(columns).to_pylist()


def test_long_list_with_one_long_value_is_read():
    rows = [["a" * MIB] + ["b"] * 100_000]
    assert read_table(write_table({"a": rows}))["a"].to_pylist() == rows


@pytest.mark.parametrize(
    ("module", "limit_name", "message"),
    [
        (parquet_footer, "MAX_FOOTER_BYTES", "has a footer of more than .*: rewrite it"),
        (parquet_footer, "MAX_LEAF_COUNT", "has more than 1 columns.*: write a copy"),
        (parquet_footer, "MAX_SCHEMA_DEPTH", "uses more than 1 levels of nesting"),
        (parquet_pages, "MAX_PAGE_MEMORY_BYTES", "needs .* a page of column 'a.b': rewrite it"),
    ],
)
def test_limit_is_stated(module, limit_name, message, monkeypatch):
    monkeypatch.setattr(module, limit_name, 1)
    with pytest.raises(JobError, match=rf"^a\.parquet {message}"):
        read_table(write_table({"a": [{"b": 1, "c": 2}]}))


# Errors


@pytest.mark.parametrize("length", [0, 3, 4, 50, -1])
def test_truncated_file(length):
    with pytest.raises(JobError, match=r"^a\.parquet is truncated or damaged: "):
        open_reader(write_table({"a": [1]})[:length])


def test_other_format_is_not_called_damaged():
    with pytest.raises(JobError, match=r"^a\.parquet is not a Parquet file"):
        open_reader(b"id,name\n1,Ann\n")


@pytest.mark.parametrize("array", [[b"original"], pa.array([b"original"], pa.binary(8))])
def test_page_checksum_is_verified(array):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    data = write_table({"a": array}, **options).replace(b"original", b"modified")
    with pytest.raises(JobError, match=r"truncated or damaged: .*CRC checksum"):
        read_table(data)


def test_damage_raises_only_job_errors():
    table = {"a": [["x" * 300, None]] * 5, "b": [datetime(2020, 1, 1)] * 5, "c": [{"d": 1.5}] * 5}
    data = write_int96(table, compression="none", store_schema=False, write_statistics=False)
    generator, error_count = random.Random(0), 0
    for index in range(0, len(data), 3):
        try:
            read_table(data[:index] + generator.randbytes(1) + data[index + 1 :])
        except JobError as error:
            assert str(error).startswith("a.parquet ") and str(error).isprintable()
            error_count += 1
    assert error_count > 50


class PlainKms(encryption.KmsClient):
    def wrap_key(self, key, master_key_identifier):
        return base64.b64encode(key).decode()


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_file(plaintext_footer):
    configuration = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": ["a"]}, plaintext_footer=plaintext_footer
    )
    properties = encryption.CryptoFactory(lambda _: PlainKms()).file_encryption_properties(
        encryption.KmsConnectionConfig(), configuration
    )
    data = write_table({"a": [1], "b": [2]}, encryption_properties=properties)
    with pytest.raises(JobError, match=r"^a\.parquet is encrypted"):
        read_table(data)
    if plaintext_footer:
        assert read_table(data, [1]) == pa.table({"b": [2]})


def test_lzo_is_unsupported():
    with pytest.raises(JobError, match=r"^a\.parquet uses the compression codec LZO, which is not"):
        read_table(set_codec(write_table({"a": [1]}), 1, 3))


@pytest.mark.parametrize(
    ("error", "expected_type", "message"),
    [
        (OSError(errno.EIO, "I/O error"), JobError, r"^cannot read a\.parquet: I/O error$"),
        (MemoryError(), JobError, r"^ran out of memory reading a\.parquet"),
        (RetryableError(errno.EIO, "no DataNode"), RetryableError, "no DataNode"),
    ],
)
@pytest.mark.parametrize("read_count", range(5))  # the footer, the page header and PyArrow's reads
def test_failed_read_is_not_called_damage(error, expected_type, message, read_count):
    class FailingFile(io.BytesIO):
        remaining_count = read_count

        def read(self, size):
            self.remaining_count -= 1
            if self.remaining_count < 0:
                raise error
            return super().read(size)

    file = FailingFile(write_table({"a": np.arange(50_000)}, use_dictionary=False))
    with pytest.raises(expected_type, match=message):
        list(ParquetReader(file, "a.parquet").read_batches())


def test_failed_spill_is_not_called_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_reader, "_COLUMN_GROUP_BYTES", 0)
    tmp_path.rmdir()
    with pytest.raises(JobError, match=r"^cannot write a temporary file to read a\.parquet: "):
        read_table(write_table({"a": [1], "b": [2]}))


def test_exception_of_the_consumer_is_not_translated():
    batches = open_reader(write_table({"a": [1]})).read_batches()
    next(batches)
    with pytest.raises(ValueError, match=r"^consumer$"):
        batches.throw(ValueError("consumer"))
