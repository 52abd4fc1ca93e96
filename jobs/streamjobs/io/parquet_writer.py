"""Writes rows that `row_codec` encoded as a Parquet file."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_layouts import (
    LIST_OR_MAP,
    build_batch,
    build_list_array,
    build_struct_array,
    get_child_fields,
    get_validity,
    pack_bits,
    replace_child_fields,
    split_lists,
    to_plain_type,
)
from streamjobs.io.days import EPOCH_JULIAN_DAY
from streamjobs.io.parquet_annotations import ANNOTATION_KEY
from streamjobs.io.parquet_columns import INT96_DTYPE, INT96_KEY, STORED_SCHEMA_KEY
from streamjobs.io.parquet_output import ParquetOutput
from streamjobs.io.row_codec import EncodedRows, decode_batches, decode_rows
from streamjobs.io.schemas import is_int96

_ROW_GROUP_BYTES = 64 << 20  # as Arrow arrays
_ROW_GROUP_ROWS = 1 << 20
_NANOSECONDS_PER_DAY = 86_400 * 10**9
_NANOSECONDS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def write_parquet(
    row_lists: Iterable[EncodedRows],
    schema: pa.Schema,
    write: Callable[[bytes], object],
    codec: str,
) -> None:
    """Pass to `write` a Parquet file of `row_lists`, whose rows were encoded with `schema`.

    `codec` is "snappy", "gzip" or "zstd". After an exception, the file has no footer.
    """
    has_int96 = any(is_int96(leaf) for field in schema for leaf in _iterate_leaves(field))
    plain_schema = _map_fields(schema, _to_plain_field)

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        if not has_int96:
            return batch
        columns = list(map(_pack_int96, plain_schema, batch.columns))
        return build_batch(plain_schema, len(batch), columns)

    file_schema = convert_batch(decode_rows([], plain_schema)).schema
    leaves = [leaf for field in file_schema for leaf in _iterate_leaves(field)]
    output = ParquetOutput(write, file_schema, leaves, codec)
    batches = map(convert_batch, decode_batches(row_lists, plain_schema))
    while row_group := _take_row_group(batches):
        output.write_row_group(pa.Table.from_batches(row_group))
        row_group.clear()  # before the next one is decoded
    output.write_footer(_build_metadata(schema))


def _take_row_group(batches: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
    row_group, byte_count, row_count = [], 0, 0
    for batch in batches:
        row_group.append(batch)
        byte_count += batch.get_total_buffer_size()
        row_count += len(batch)
        if byte_count >= _ROW_GROUP_BYTES or row_count >= _ROW_GROUP_ROWS:
            break
    return row_group


def _iterate_leaves(field: pa.Field) -> Iterator[pa.Field]:
    """Yield the field of each Parquet column of `field`, in the file's order."""
    children = get_child_fields(to_plain_type(field.type))
    if not children:
        yield field
    for child in children:
        yield from _iterate_leaves(child)


def _map_fields(schema: pa.Schema, function: Callable[[pa.Field], pa.Field]) -> pa.Schema:
    """Return `schema` with `function` applied to each field at any depth."""

    def map_field(field: pa.Field) -> pa.Field:
        field = function(field)
        children = list(map(map_field, get_child_fields(field.type)))
        return field.with_type(replace_child_fields(field.type, children)) if children else field

    return pa.schema(map(map_field, schema), schema.metadata)


def _to_plain_field(field: pa.Field) -> pa.Field:
    """Return `field` in a plain layout, which each version of PyArrow can write."""
    if isinstance(field.type, pa.JsonType):
        return field.with_type(pa.json_())
    if isinstance(field.type, pa.BaseExtensionType) and not field.type.storage_type.num_fields:
        return field  # it may have a logical type in Parquet
    return field.with_type(to_plain_type(field.type))


def _remove_marks(field: pa.Field) -> pa.Field:
    items = (field.metadata or {}).items()
    metadata = {key: value for key, value in items if key not in (INT96_KEY, ANNOTATION_KEY)}
    return field.with_metadata(metadata) if metadata else field.remove_metadata()


def _generalize_dictionary(field: pa.Field) -> pa.Field:
    """Return `field` with a type that allows any number of values, in any order."""
    if not pa.types.is_dictionary(field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), field.type.value_type))


def _build_metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """Return the file's key-value metadata, from which PyArrow restores layouts and zones."""
    metadata = {k: v for k, v in (schema.metadata or {}).items() if k != STORED_SCHEMA_KEY}
    schema = _map_fields(schema, lambda field: _generalize_dictionary(_remove_marks(field)))
    serialized = schema.with_metadata(metadata).serialize()
    return {**metadata, STORED_SCHEMA_KEY: base64.b64encode(serialized)}


def _pack_int96(field: pa.Field, array: pa.Array) -> pa.Array:
    """Return the plain `array` of `field` with each INT96 timestamp, at any depth, as 12 bytes.

    PyArrow 21's own INT96 has a negative time of day before 1970, which its reader misreads.
    """
    data_type, children = array.type, get_child_fields(field.type)
    if isinstance(data_type, pa.StructType):
        members = [_pack_int96(child, array.field(index)) for index, child in enumerate(children)]
        return build_struct_array(data_type, len(array), get_validity(array), members)
    if isinstance(data_type, LIST_OR_MAP):
        offsets, elements = split_lists(array)
        elements = _pack_int96(field.type.field(0), elements)
        return build_list_array(data_type, get_validity(array), offsets, elements)
    if not is_int96(field):
        return array
    unit_nanoseconds = _NANOSECONDS_PER_UNIT[data_type.unit]
    values = array.view(pa.int64()).fill_null(0).to_numpy()
    days, times = np.divmod(values, _NANOSECONDS_PER_DAY // unit_nanoseconds)
    packed = np.empty(len(array), INT96_DTYPE)
    packed["nanoseconds"] = times * unit_nanoseconds
    packed["julian_day"] = days + EPOCH_JULIAN_DAY
    buffers = [pack_bits(get_validity(array)), pa.py_buffer(packed.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(12), len(array), buffers)
