"""Hypothesis strategies for Arrow types, and for tables with awkward values and many duplicates.

PyArrow can write each table to Parquet. With `duckdb_safe`, DuckDB reads that file without loss,
and two values are equal in DuckDB only if they have the same bits: there is no -0.0 and one NaN.

Arrays are built from Python values in which a float is its bits, a time is its integer, a decimal
is its unscaled integer and a string is its bytes. `to_exact_values` is the inverse.
"""

import struct
from functools import cache
from itertools import accumulate

import pyarrow as pa
from hypothesis import strategies as st

PYARROW_MAJOR_VERSION = int(pa.__version__.split(".")[0])
NAMES = ["a", "b", "id", "Two words", "é", "x.y"]
DUCKDB_SAFE_TYPES = [
    pa.bool_(),
    *(pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    pa.float16(),
    pa.float32(),
    pa.float64(),
    pa.decimal128(5, 2),
    pa.decimal128(18, 0),
    pa.decimal128(38, 10),
    pa.date32(),
    pa.time32("ms"),
    pa.time64("us"),
    pa.timestamp("ms"),
    pa.timestamp("us"),
    pa.timestamp("ns"),
    pa.timestamp("ms", "UTC"),
    pa.timestamp("us", "Asia/Kolkata"),
    pa.string(),
    pa.large_string(),
    pa.dictionary(pa.int32(), pa.string()),
    pa.binary(),
    pa.large_binary(),
    pa.binary(3),
    pa.uuid(),
    pa.json_(),
]
OTHER_TYPES = [
    pa.null(),
    pa.decimal256(76, 20),
    pa.time64("ns"),
    pa.timestamp("ns", "+01:00"),
    pa.duration("s"),
    pa.duration("ns"),
    pa.dictionary(pa.int32(), pa.binary()),
    pa.bool8(),
]
# PyArrow 21 cannot write these to Parquet, or not in every position.
RECENT_TYPES = [pa.decimal32(9, 2), pa.decimal64(18, 4), pa.string_view(), pa.binary_view()]
TEXTS = ["", " ", "a", "A", "\r", "\n", "\r\n", "\0", '"', ",", "null", "é", "😀", "x" * 254]
BYTES = [b"", b"\r", b"\n", b"\0", b"\xff", b"\xfe", b"\xc3", b"a", b"\xff" * 253, b"x" * 300]
UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31


@cache
def generate_types(*, duckdb_safe=False, writable=True, max_depth=2):
    """Return a strategy for types. Unless `writable`, this PyArrow may be unable to write them."""
    has_all_layouts = not duckdb_safe and (not writable or PYARROW_MAJOR_VERSION >= 27)
    leaves = DUCKDB_SAFE_TYPES + ([] if duckdb_safe else OTHER_TYPES)
    leaves = st.sampled_from(leaves + (RECENT_TYPES if has_all_layouts else []))
    if not max_depth:
        return leaves
    children = generate_types(duckdb_safe=duckdb_safe, writable=writable, max_depth=max_depth - 1)
    list_factories = [pa.list_, pa.large_list]
    if has_all_layouts:
        list_factories += [pa.list_view, pa.large_list_view, lambda field: pa.list_(field, 2)]
    return st.one_of(
        leaves,
        generate_fields(children, 3).map(pa.struct),
        st.builds(
            lambda factory, field: factory(field),
            st.sampled_from(list_factories),
            st.builds(build_field, st.just("element"), children, st.booleans()),
        ),
        st.builds(pa.map_, st.sampled_from([pa.string(), pa.int32()]), children),
    )


def build_field(name, data_type, required):
    return pa.field(name, data_type, nullable=not required or pa.types.is_null(data_type))


@st.composite
def generate_fields(draw, types, max_count):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=max_count, unique=True))
    return [build_field(name, draw(types), draw(st.integers(0, 3)) == 3) for name in names]


@st.composite
def generate_tables(draw, schema=None, *, duckdb_safe=False, writable=True, max_row_count=20):
    """Return a strategy for tables of one chunk, with `schema` or else an arbitrary one."""
    if schema is None:
        types = generate_types(duckdb_safe=duckdb_safe, writable=writable)
        schema = pa.schema(draw(generate_fields(types, 4)))
    # Rows are drawn from a few, which are drawn from a few values for each column.
    pools = [
        draw(st.lists(generate_values(f, duckdb_safe), min_size=1, max_size=4)) for f in schema
    ]
    distinct_rows = draw(st.lists(st.tuples(*map(st.sampled_from, pools)), min_size=1, max_size=8))
    row_count = draw(st.integers(0, max_row_count))
    rows = draw(st.lists(st.sampled_from(distinct_rows), min_size=row_count, max_size=row_count))
    columns = [build_array([row[index] for row in rows], f.type) for index, f in enumerate(schema)]
    return pa.Table.from_arrays(columns, schema=schema)


@cache
def generate_values(field, duckdb_safe=False):
    """Return a strategy for the values of `field`, as `build_array` takes them."""
    values = generate_non_null_values(field.type, duckdb_safe)
    return st.one_of(values, st.none()) if field.nullable else values


def generate_non_null_values(data_type, duckdb_safe):
    if pa.types.is_struct(data_type):
        return st.tuples(*(generate_values(field, duckdb_safe) for field in data_type))
    if not pa.types.is_nested(data_type):
        return generate_leaf_values(data_type, duckdb_safe)
    elements = generate_values(data_type.field(0), duckdb_safe)
    if pa.types.is_map(data_type):
        return st.lists(elements, max_size=3, unique_by=lambda entry: entry[0])
    size = getattr(data_type, "list_size", None)
    return st.lists(elements, min_size=size or 0, max_size=size or 3)


@cache
def generate_leaf_values(data_type, duckdb_safe):
    if pa.types.is_null(data_type):
        return st.none()
    if pa.types.is_boolean(data_type):
        return st.booleans()
    if data_type == pa.json_():
        return st.sampled_from([b"null", b"1", b"1.0", b'""', b'{"a":[]}', b'{"a": []}'])
    if isinstance(data_type, pa.BaseExtensionType):
        return generate_leaf_values(data_type.storage_type, duckdb_safe)
    if pa.types.is_dictionary(data_type):
        return generate_leaf_values(data_type.value_type, duckdb_safe)
    if pa.types.is_fixed_size_binary(data_type):
        width = data_type.byte_width
        repeated = st.sampled_from([byte * width for byte in BYTES if len(byte) == 1])
        return repeated | st.binary(min_size=width, max_size=width)
    if is_string(data_type):
        return (st.sampled_from(TEXTS) | st.text(max_size=5)).map(str.encode)
    if is_variable_width(data_type):
        return st.sampled_from(BYTES) | st.binary(max_size=20)
    if pa.types.is_floating(data_type):
        return generate_float_bits(data_type.bit_width, duckdb_safe)
    low, high = get_integer_range(data_type, duckdb_safe)
    return st.sampled_from([0, 1, low, high, max(low, -1)]) | st.integers(low, high)


def generate_float_bits(bit_width, duckdb_safe):
    code = {16: "<e", 32: "<f", 64: "<d"}[bit_width]
    specials = st.sampled_from([0.0, 1.0, float("nan"), float("inf"), float("-inf")])
    numbers = specials | st.floats(width=bit_width, allow_nan=False).map(lambda value: value + 0.0)
    bits = numbers.map(lambda value: int.from_bytes(struct.pack(code, value), "little"))
    sign_bit = 1 << (bit_width - 1)
    # -0.0, and NaNs with payloads
    return (
        bits if duckdb_safe else bits | st.sampled_from([sign_bit, sign_bit - 1, 2 * sign_bit - 1])
    )


def get_integer_range(data_type, duckdb_safe):
    if pa.types.is_decimal(data_type):
        return 1 - 10**data_type.precision, 10**data_type.precision - 1
    if pa.types.is_unsigned_integer(data_type):
        return 0, (1 << data_type.bit_width) - 1
    if pa.types.is_time(data_type):
        return 0, 86_400 * UNITS_PER_SECOND[data_type.unit] - 1
    if duckdb_safe and pa.types.is_date(data_type):
        return FIRST_DAY, LAST_DAY
    if duckdb_safe and pa.types.is_timestamp(data_type):
        day = 86_400 * UNITS_PER_SECOND[data_type.unit]
        return max(FIRST_DAY * day, -9 * 10**18), min((LAST_DAY + 1) * day - 1, 9 * 10**18)
    return -(1 << (data_type.bit_width - 1)), (1 << (data_type.bit_width - 1)) - 1


def is_string(data_type):
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def is_variable_width(data_type):
    return is_string(data_type) or data_type in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_signed(data_type):
    return not pa.types.is_unsigned_integer(data_type) and not pa.types.is_floating(data_type)


def build_array(values, data_type):
    """Return an array of `data_type` with exactly the bits of `values`."""
    if isinstance(data_type, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(
            data_type, build_array(values, data_type.storage_type)
        )
    if pa.types.is_dictionary(data_type):
        return build_array(values, data_type.value_type).dictionary_encode().cast(data_type)
    if pa.types.is_nested(data_type):
        return build_nested_array(values, data_type)
    if is_string(data_type):  # a view of binary, so that it may be invalid UTF-8
        return pa.array(values, pa.binary()).view(pa.string()).cast(data_type)
    if not any(type(value) is int for value in values):
        return pa.array(values, data_type)
    width, signed = data_type.byte_width, is_signed(data_type)
    values = [None if v is None else v.to_bytes(width, "little", signed=signed) for v in values]
    return pa.array(values, pa.binary(width)).view(data_type)


def build_nested_array(values, data_type):
    validity = [value is not None for value in values]
    buffers = [None if all(validity) else pa.array(validity).buffers()[1]]
    if pa.types.is_struct(data_type):
        rows = [value or build_placeholder(data_type) for value in values]
        children = [build_array([row[i] for row in rows], f.type) for i, f in enumerate(data_type)]
    else:
        lists = [value or build_placeholder(data_type) for value in values]
        elements = [element for value in lists for element in value]
        children = [build_array(elements, data_type.field(0).type)]
        is_large = pa.types.is_large_list(data_type) or pa.types.is_large_list_view(data_type)
        offset_type, sizes = pa.int64() if is_large else pa.int32(), list(map(len, lists))
        integer_lists = [list(accumulate(sizes, initial=0)), sizes][: data_type.num_buffers - 1]
        buffers += [pa.array(integers, offset_type).buffers()[1] for integers in integer_lists]
    return pa.Array.from_buffers(data_type, len(values), buffers, children=children)


def build_placeholder(data_type):
    """Return a value of `data_type` with no null in a required field, to store under a null."""
    data_type = getattr(data_type, "storage_type", data_type)
    if pa.types.is_nested(data_type):
        fields = map(data_type.field, range(data_type.num_fields))
        children = [None if f.nullable else build_placeholder(f.type) for f in fields]
        is_struct = pa.types.is_struct(data_type)
        return tuple(children) if is_struct else children * getattr(data_type, "list_size", 0)
    if pa.types.is_dictionary(data_type) or is_variable_width(data_type):
        return b"1"
    if pa.types.is_fixed_size_binary(data_type):
        return bytes(data_type.byte_width)
    return True if pa.types.is_boolean(data_type) else 1


def to_exact_values(array):
    """Return the values of an array or a chunked array, as `build_array` takes them."""
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in to_exact_values(chunk)]
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType):
        return to_exact_values(array.storage)
    if pa.types.is_dictionary(data_type):
        return to_exact_values(array.dictionary_decode())
    if pa.types.is_struct(data_type):
        members = [to_exact_values(array.field(index)) for index in range(data_type.num_fields)]
        return [row if scalar.is_valid else None for scalar, row in zip(array, zip(*members))]
    if pa.types.is_nested(data_type):
        return [to_exact_values(scalar.values) if scalar.is_valid else None for scalar in array]
    if is_string(data_type):
        return [scalar.as_buffer().to_pybytes() if scalar.is_valid else None for scalar in array]
    if data_type in (pa.null(), pa.bool_()) or "binary" in str(data_type):
        return array.to_pylist()
    values, signed = array.view(pa.binary(data_type.byte_width)).to_pylist(), is_signed(data_type)
    return [None if v is None else int.from_bytes(v, "little", signed=signed) for v in values]


def to_exact_rows(table):
    """Return the rows of a table or a record batch, as tuples of `to_exact_values`."""
    return list(zip(*map(to_exact_values, table.columns)))
