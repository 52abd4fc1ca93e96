"""The schemas of several files are united by name, and batches are converted without loss."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.arrow_strategies import build_array, generate_tables, to_exact_rows, to_exact_values
from streamjobs.errors import JobError
from streamjobs.io.arrow_layouts import to_plain_array
from streamjobs.io.parquet_columns import INT96_KEY
from streamjobs.io.row_codec import decode_rows, encode_rows
from streamjobs.io.schemas import (
    conform_batch,
    replace_fields,
    unite_schemas,
)

SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"
INT96 = pa.field("a", pa.timestamp("us"), metadata={INT96_KEY: b"1"})
STRING_DICTIONARY = pa.dictionary(pa.int8(), pa.string())


def unite(*schemas):
    return unite_schemas([(f"f{index}", pa.schema(s)) for index, s in enumerate(schemas, 1)])


def unite_batches(*batches):
    """Return the rows of all `batches` in their united schema."""
    schema = unite(*(batch.schema for batch in batches))
    table = pa.Table.from_batches([conform_batch(batch, schema, "f") for batch in batches], schema)
    table.validate(full=True)
    return table


@pytest.mark.parametrize(
    ("first", "second", "expected", "value"),
    [
        (pa.int8(), pa.int64(), pa.int64(), -128),
        (pa.uint8(), pa.uint32(), pa.uint32(), 255),
        (pa.uint32(), pa.int8(), pa.int64(), 127),
        (pa.uint8(), pa.int32(), pa.int32(), 255),
        (pa.float16(), pa.float64(), pa.float64(), 1.5),
        (pa.float16(), pa.float32(), pa.float32(), 1.5),
        (pa.decimal32(9, 2), pa.decimal64(10, 8), pa.decimal128(15, 8), Decimal("-1.25")),
        (pa.decimal128(38, 0), pa.decimal128(5, 2), pa.decimal256(40, 2), Decimal(-7)),
        (pa.decimal256(9, 1), pa.decimal128(9, 1), pa.decimal128(9, 1), Decimal("0.1")),
        (pa.timestamp("ms"), pa.timestamp("us"), pa.timestamp("us"), 1000),
        (pa.timestamp("s", "CET"), pa.timestamp("us", "CET"), pa.timestamp("us", "CET"), 1000),
        (pa.timestamp("ms", "CET"), pa.timestamp("us", "EST"), pa.timestamp("us", "UTC"), 1000),
        (pa.time32("ms"), pa.time64("us"), pa.time64("us"), 1000),
        (pa.duration("s"), pa.duration("ms"), pa.duration("ms"), 1000),
        (pa.null(), pa.uuid(), pa.uuid(), None),
        (pa.string_view(), pa.large_string(), pa.string(), "é"),
        (STRING_DICTIONARY, pa.string(), pa.string(), "é"),
        (pa.binary(1), pa.binary_view(), pa.binary(), b"\xff"),
        (pa.json_(pa.large_string()), pa.json_(), pa.json_(), "{}"),
        (pa.list_(pa.null()), pa.list_(pa.int8()), pa.list_(pa.int8()), [None]),
        (pa.list_(pa.int8(), 1), pa.large_list_view(pa.int16()), pa.list_(pa.int16()), [1]),
        (pa.list_(pa.int8(), 1), pa.list_(pa.int16(), 1), pa.list_(pa.int16(), 1), [1]),
        (
            pa.map_(pa.int8(), pa.float64(), keys_sorted=True),
            pa.map_(pa.int16(), pa.float32()),
            pa.map_(pa.int16(), pa.float64()),
            [(1, 0.5)],
        ),
    ],
    ids=str,
)
def test_types_unite_without_loss(first, second, expected, value):
    batches = [pa.record_batch({"a": pa.array([value, None], t)}) for t in (first, second)]
    for ordered_batches in (batches, batches[::-1]):
        column = unite_batches(*ordered_batches)["a"]
        assert column.type == expected
        assert column.to_pylist() == [v for b in ordered_batches for v in b["a"].to_pylist()]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.int64(), pa.string()),
        (pa.int64(), pa.float64()),
        (pa.uint64(), pa.int8()),
        (pa.bool_(), pa.int8()),
        (pa.string(), pa.binary()),
        (pa.uuid(), pa.binary(16)),
        (pa.date32(), pa.timestamp("us")),
        (pa.timestamp("us"), pa.timestamp("us", "UTC")),
        (pa.decimal256(76, 0), pa.decimal128(2, 1)),
        (pa.list_(pa.int8()), pa.int8()),
        (pa.list_(pa.int8()), pa.map_(pa.int8(), pa.int8())),
    ],
    ids=str,
)
def test_conflict_names_the_path_the_types_and_the_files(first, second):
    types = [pa.null(), first, second]
    with pytest.raises(JobError) as error:
        unite(*({"a": pa.list_(pa.struct({"b": data_type}))} for data_type in types))
    assert str(error.value) == (
        f"column 'a.b' is {first} in f2 but {second} in f3: rewrite one with the other's type"
    )


def test_conflict_names_a_file_whose_own_type_conflicts():
    with pytest.raises(JobError, match="is int8 in f2 but uint64 in f3"):
        unite({"a": pa.uint8()}, {"a": pa.int8()}, {"a": pa.uint64()})


def test_columns_and_members_unite_by_name():
    first = pa.record_batch({"id": [1], "items": [[{"x": 1, "y": "a"}, None]]})
    second = pa.record_batch({"new": [True], "Items": [[{"z": 0.5, "X": 2}]], " ID": [2]})
    assert json.dumps(unite_batches(first, second).to_pylist()) == json.dumps(
        [
            {"id": 1, "items": [{"x": 1, "y": "a", "z": None}, None], "new": None},
            {"id": 2, "items": [{"x": 2, "y": None, "z": 0.5}], "new": True},
        ]
    )


def test_ambiguous_names_match_only_exactly():
    batches = [{"ID": [1]}, {"id": ["a"]}, {"id": ["b"], "ID": [2]}, {"Id": [True]}]
    assert unite_batches(*map(pa.record_batch, batches)).to_pydict() == {
        "ID": [1, None, 2, None],
        "id": [None, "a", "b", None],
        "Id": [None, None, None, True],
    }


def test_field_is_required_only_if_every_file_requires_it():
    a, b, c = (pa.field(name, pa.int8(), nullable=False) for name in "abc")
    schema = unite([a, b, c], [a, b.with_nullable(True)])
    assert [field.nullable for field in schema] == [False, True, True]


def test_repeated_names_match_in_order():
    first = pa.record_batch([[1], ["x"]], names=["a", "a"])
    second = pa.record_batch([[True], [2], ["y"]], names=["b", "a", "a"])
    assert unite(first.schema, first.schema) == first.schema
    assert to_exact_rows(unite_batches(first, second)) == [(1, b"x", None), (2, b"y", True)]
    with pytest.raises(JobError, match="f2 has more columns named 'a' than another file"):
        unite({"a": pa.int64()}, first.schema)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (INT96.with_type(pa.timestamp("ns")), INT96.with_type(pa.timestamp("ns"))),
        (pa.field("a", pa.null()), INT96),
        (pa.field("a", pa.timestamp("us")), pa.field("a", pa.timestamp("us"))),
        (pa.field("a", pa.timestamp("ms", "CET")), pa.field("a", pa.timestamp("us", "CET"))),
    ],
)
def test_int96_is_an_instant_and_keeps_its_mark_if_all_have_it(other, expected):
    for fields in ([INT96, other], [other, INT96]):
        (column,) = unite(*({"s": pa.struct([field])} for field in fields))
        assert column.type[0].equals(expected, check_metadata=True)


def test_int96_does_not_hide_a_conflict():
    with pytest.raises(JobError, match=r"timestamp\[us\] in f2 but timestamp\[us, tz=UTC\] in f3"):
        unite([INT96], {"a": pa.timestamp("us")}, {"a": pa.timestamp("us", "UTC")})


def test_int96_keeps_its_value_in_a_zoned_column():
    batch = pa.record_batch([pa.array([5], INT96.type)], schema=pa.schema([INT96]))
    zoned = pa.record_batch({"a": pa.array([6], pa.timestamp("us", "Asia/Tokyo"))})
    assert to_exact_rows(unite_batches(batch, zoned)) == [(5,), (6,)]


def test_copies_of_the_schema_are_dropped_if_the_columns_change():
    metadata = {SPARK_KEY: b"{}", b"pandas": b"{}", b"owner": b"sales"}
    first = pa.schema({"a": pa.int64()}, metadata)
    assert unite(first, {"a": pa.int8()}).metadata == metadata
    assert unite(first, {"b": pa.int8()}).metadata == {b"owner": b"sales"}
    assert replace_fields(first, [*first, pa.field("n", pa.int8())]).metadata == {
        b"owner": b"sales"
    }


def build_geo_schema(**column):
    return pa.schema({"g": pa.binary()}, {"geo": json.dumps({"columns": {"g": column}})})


def test_geo_metadata_describes_all_files():
    first = build_geo_schema(encoding="WKB", bbox=[0, 0, 1, 1], geometry_types=["Point"])
    second = build_geo_schema(encoding="WKB", bbox=[5, 5, 6, 6], geometry_types=["Polygon"])
    assert unite(first, first).metadata == first.metadata
    expected = build_geo_schema(encoding="WKB", geometry_types=[])
    assert unite(first, second).metadata == expected.metadata
    assert unite(first, first.with_metadata({"geo": "["})).metadata == expected.metadata
    with pytest.raises(
        JobError, match="'g' has different coordinate reference systems in f1 and f2"
    ):
        unite(first, build_geo_schema(crs={"id": {"authority": "EPSG", "code": 3857}}))


def test_conform_drops_other_columns_and_keeps_the_row_count():
    batch = pa.record_batch({"a": [1, 2], "b": [3, 4]})
    assert conform_batch(batch, pa.schema({"b": pa.int64()}), "f").to_pydict() == {"b": [3, 4]}
    assert len(conform_batch(batch, pa.schema([]), "f")) == 2


def test_conform_rejects_a_value_that_does_not_fit():
    year_9999 = build_array([(253_402_214_400_000_000,)], pa.struct({"t": pa.timestamp("us")}))
    schema = pa.schema({"a": pa.struct({"t": pa.timestamp("ns")})})
    with pytest.raises(JobError, match=r"'a.t' of f has a timestamp\[us\] value that does not fit"):
        conform_batch(pa.record_batch({"a": year_9999}), schema, "f")


@pytest.mark.parametrize(
    ("array", "target"),
    [
        (pa.array(["1"]), pa.int64()),
        (pa.array([0.1]), pa.float32()),
        (pa.array([0], pa.timestamp("us")), pa.timestamp("us", "UTC")),
        (pa.array([[1, 2]]), pa.list_(pa.int64(), 1)),
        (pa.array([{"b": 1}]), pa.int64()),
    ],
)
def test_conform_rejects_a_type_that_it_cannot_convert(array, target):
    with pytest.raises(JobError, match=r"column 'a' of f is .*, which cannot be converted to"):
        conform_batch(pa.record_batch({"a": array}), pa.schema({"a": target}), "f")


def vary_field(field):
    """Return `field` with other layouts and with an added struct member, at every depth."""
    data_type = field.type
    if pa.types.is_struct(data_type):
        data_type = pa.struct([*map(vary_field, data_type), ("added", pa.uuid())])
    elif pa.types.is_map(data_type):
        data_type = pa.map_(vary_field(data_type.key_field), vary_field(data_type.item_field))
    elif pa.types.is_fixed_size_list(data_type):
        data_type = pa.list_(vary_field(data_type.value_field), data_type.list_size)
    elif data_type.num_fields:
        data_type = pa.large_list(vary_field(data_type.value_field))
    elif data_type in (pa.string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())):
        data_type = pa.large_string()
    return field.with_type(data_type)


@given(generate_tables(writable=False), st.integers(0, 9))
def test_conversion_to_a_united_schema_and_back_keeps_the_values(table, start):
    batch = pa.record_batch([c.chunk(0) for c in table.columns], schema=table.schema)[start:]
    schema = unite([*map(vary_field, list(batch.schema)[::-1])], batch.schema)
    conformed = conform_batch(batch, schema, "f")
    conformed.validate(full=True)
    assert conformed.schema.equals(schema, check_metadata=True)
    decoded = decode_rows(encode_rows(conformed).to_pylist(), schema)
    assert to_exact_rows(conform_batch(decoded, batch.schema, "f")) == to_exact_rows(batch)


@pytest.mark.parametrize(
    ("data_type", "expected", "value"),
    [
        (pa.large_string(), pa.string(), b"\xff"),
        (pa.string_view(), pa.string(), b"longer than twelve bytes"),
        (pa.binary_view(), pa.binary(), b""),
        (pa.dictionary(pa.int8(), pa.large_binary()), pa.binary(), b"a"),
        (pa.json_(pa.large_string()), pa.string(), b"1"),
        (pa.uuid(), pa.binary(16), bytes(16)),
        (pa.large_list(pa.large_string()), pa.list_(pa.large_string()), [b"a", None]),
        (pa.list_view(pa.uuid()), pa.list_(pa.uuid()), []),
        (pa.large_list_view(pa.int8()), pa.list_(pa.int8()), [1]),
        (pa.fixed_shape_tensor(pa.int8(), [2]), pa.list_(pa.int8()), [1, 2]),
    ],
    ids=str,
)
def test_to_plain_array(data_type, expected, value):
    plain = to_plain_array(build_array([value, None, value], data_type)[1:])
    assert (plain.type, to_exact_values(plain)) == (expected, [None, value])
