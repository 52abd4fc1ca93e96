"""The Arrow type of each Parquet column, and the conversion of PyArrow's arrays to that type.

PyArrow is not given the Arrow schema that its writer stores in the footer, because each version
applies a different part of it.
"""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io.days import DAY_MICROS, EPOCH_JULIAN_DAY
from streamjobs.io.parquet_annotations import ANNOTATION_KEY
from streamjobs.io.parquet_footer import RefusedFileError
from streamjobs.io.parquet_pages import Integers

INT96_KEY = b"streamjobs.int96"
STORED_SCHEMA_KEY = b"ARROW:schema"
INT96_DTYPE = np.dtype([("nanoseconds", "<i8"), ("julian_day", "<i4")])
_EXTENSION_KEYS = (b"ARROW:extension:name", b"ARROW:extension:metadata")
# The canonical extension types that every supported version of PyArrow has
_EXTENSION_NAMES = {
    f"arrow.{name}" for name in ("bool8", "fixed_shape_tensor", "json", "opaque", "uuid")
}


class Column(NamedTuple):
    """A node of the schema. The child of a map is the struct of its key and value."""

    field: pa.Field
    path: str
    leaves: range
    children: list[Column]
    is_list: bool = False  # or map
    is_int96: bool = False


class Part(NamedTuple):
    """An array that has only those leaves of its column that are in `leaves`."""

    array: pa.Array
    leaves: range


def decode_stored_fields(metadata: dict[bytes, bytes]) -> list[pa.Field]:
    """Return the fields of the Arrow schema in `metadata`, if it has one that can be decoded."""
    try:
        data = base64.b64decode(metadata[STORED_SCHEMA_KEY])
        return list(pa.ipc.read_schema(pa.py_buffer(data)))
    except (KeyError, ValueError, OSError, pa.ArrowException):
        return []  # the Parquet schema is sufficient


def build_columns(
    fields: Sequence[pa.Field],
    stored_fields: Sequence[pa.Field],
    int96_units: dict[int, str],
    annotations: Sequence[bytes | None],
    first_leaf: int = 0,
    prefix: str = "",
) -> list[Column]:
    """Return the columns that PyArrow reads as `fields`.

    `int96_units` and `annotations` are by leaf index.
    """
    is_stale = [field.name for field in fields] != [field.name for field in stored_fields]
    columns = []
    for field, stored in zip(fields, fields if is_stale else stored_fields):
        columns.append(
            _build_column(field, stored, int96_units, annotations, first_leaf, prefix + field.name)
        )
        first_leaf = columns[-1].leaves.stop
    return columns


def _build_column(
    field: pa.Field,
    stored: pa.Field,
    int96_units: dict[int, str],
    annotations: Sequence[bytes | None],
    first_leaf: int,
    path: str,
) -> Column:
    data_type, stored_type = field.type, getattr(stored.type, "storage_type", stored.type)
    metadata = {**(stored.metadata or {}), **(field.metadata or {})}
    metadata.pop(INT96_KEY, None)
    metadata.pop(ANNOTATION_KEY, None)
    if metadata.get(_EXTENSION_KEYS[0], b"").startswith((b"arrow.", b"parquet.")):
        # Another version of PyArrow may have this type.
        metadata = {key: value for key, value in metadata.items() if key not in _EXTENSION_KEYS}
    is_list = pa.types.is_list(data_type) or pa.types.is_map(data_type)
    children = build_columns(
        _get_child_fields(data_type),
        _get_child_fields(stored_type),
        int96_units,
        annotations,
        first_leaf,
        f"{path}.",
    )
    if not children and (annotation := annotations[first_leaf]):
        metadata[ANNOTATION_KEY] = annotation
    is_int96 = not children and first_leaf in int96_units
    if is_int96:
        data_type, metadata[INT96_KEY] = pa.timestamp(int96_units[first_leaf]), b"1"
    elif pa.types.is_struct(data_type):
        data_type = pa.struct([child.field for child in children])
    elif is_list:
        data_type = _build_list_type(data_type, stored_type, children[0].field)
    else:
        data_type = _restore_leaf_type(data_type, stored_type)
    if getattr(stored.type, "extension_name", "") in _EXTENSION_NAMES and data_type == stored_type:
        data_type = stored.type
    leaves = range(first_leaf, children[-1].leaves.stop if children else first_leaf + 1)
    field = pa.field(field.name, data_type, field.nullable, metadata or None)
    return Column(field, path, leaves, children, is_list, is_int96)


def _get_child_fields(data_type: pa.DataType) -> list[pa.Field]:
    """Return the children of `data_type`, with the standard names inside a list or a map."""
    if pa.types.is_struct(data_type):
        return list(data_type)
    if pa.types.is_map(data_type):
        pair = [data_type.key_field.with_name("key"), data_type.item_field.with_name("value")]
        return [pa.field("entries", pa.struct(pair), nullable=False)]
    return [data_type.value_field.with_name("element")] if hasattr(data_type, "value_field") else []


def _build_list_type(data_type: pa.DataType, stored: pa.DataType, child: pa.Field) -> pa.DataType:
    if pa.types.is_map(data_type):
        return pa.map_(*child.type, keys_sorted=getattr(stored, "keys_sorted", False))
    if pa.types.is_large_list(stored):
        return pa.large_list(child)
    return pa.list_(child, getattr(stored, "list_size", -1))


def _restore_leaf_type(data_type: pa.DataType, stored: pa.DataType) -> pa.DataType:
    """Return `data_type` with those properties of `stored` that Parquet cannot express."""
    if pa.types.is_dictionary(stored) and data_type in (pa.string(), pa.binary()):
        return pa.dictionary(pa.int32(), data_type)  # each batch has its own dictionary
    if getattr(data_type, "tz", None) and getattr(stored, "tz", None):
        return pa.timestamp(data_type.unit, stored.tz)
    if pa.types.is_decimal(data_type) and pa.types.is_decimal256(stored):
        return pa.decimal256(data_type.precision, data_type.scale)
    is_restored = (
        (pa.types.is_duration(stored) and pa.types.is_int64(data_type))
        or (pa.types.is_large_string(stored) and pa.types.is_string(data_type))
        or (pa.types.is_large_binary(stored) and pa.types.is_binary(data_type))
    )
    return stored if is_restored else data_type


def estimate_null_size(column: Column) -> int:
    """Return the bytes that a null of `column` gains in assembly, where lists have a fixed size."""
    child_bytes = sum(map(estimate_null_size, column.children))
    if not column.is_list:
        return child_bytes
    storage_type = getattr(column.field.type, "storage_type", column.field.type)
    return getattr(storage_type, "list_size", 0) * (child_bytes or 8 * len(column.leaves))


def assemble_arrays(columns: Sequence[Column], parts: Sequence[Part]) -> list[pa.Array]:
    """Return an array for each of `columns`, which are the fields of the structs in `parts`."""
    column_parts: list[list[Part]] = [[] for _ in columns]
    for array, leaves in parts:
        field_index = 0
        for column, child_parts in zip(columns, column_parts):
            if column.leaves.start < leaves.stop and leaves.start < column.leaves.stop:
                child_parts.append(Part(array.field(field_index), leaves))
                field_index += 1
    return list(map(_assemble_array, columns, column_parts))


def _assemble_array(column: Column, parts: Sequence[Part]) -> pa.Array:
    array, data_type = parts[0].array, column.field.type
    if column.is_int96:
        return _convert_int96(array, column)
    if not column.children:
        return array if array.type == data_type else array.cast(data_type)
    storage_type = getattr(data_type, "storage_type", data_type)
    mask = array.is_null() if array.null_count else None
    if column.is_list:
        array = _assemble_list(column.children[0], storage_type, parts, mask)
    else:
        children = assemble_arrays(column.children, parts)
        array = pa.StructArray.from_arrays(children, fields=list(storage_type), mask=mask)
    return array if storage_type is data_type else data_type.wrap_array(array)


def _assemble_list(
    child: Column, data_type: pa.DataType, parts: Sequence[Part], mask: pa.Array | None
) -> pa.Array:
    item_parts = []
    for array, leaves in parts:
        offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
        item_parts.append(Part(array.values[int(offsets[0]) : int(offsets[-1])], leaves))
    items = _assemble_array(child, item_parts)
    if pa.types.is_fixed_size_list(data_type):
        return _assemble_fixed_size_list(items, np.diff(offsets), data_type, mask)
    offsets = _wrap_numpy(offsets - offsets[0], pa.int32())
    if pa.types.is_map(data_type):
        return pa.MapArray.from_arrays(offsets, *items.flatten(), data_type, mask=mask)
    lists = pa.ListArray.from_arrays(offsets, items, pa.list_(child.field), mask=mask)
    return lists if lists.type == data_type else lists.cast(data_type)


def _assemble_fixed_size_list(
    items: pa.Array, lengths: Integers, data_type: pa.DataType, mask: pa.Array | None
) -> pa.Array:
    # A list in a null struct is empty without being null, and PyArrow's cast reads past its items.
    is_full = lengths == data_type.list_size
    if lengths[~is_full].any():
        raise ValueError(f"a list does not have the {data_type.list_size} items of its stored type")
    if not is_full.all():
        has_item = np.repeat(is_full, data_type.list_size)
        items = items.take(pa.array(has_item.cumsum(dtype=np.int32) - 1, mask=~has_item))
    return pa.FixedSizeListArray.from_arrays(items, type=data_type, mask=mask)


def _convert_int96(array: pa.Array, column: Column) -> pa.Array:
    """Convert the 12-byte values in `array` to the timestamps of `column`."""
    if array.null_count == len(array):
        return pa.nulls(len(array), column.field.type)
    validity = array.is_valid().buffers()[1] if array.null_count else None
    array = array.fill_null(np.array((0, EPOCH_JULIAN_DAY), INT96_DTYPE).tobytes())
    values = np.frombuffer(array.buffers()[1], INT96_DTYPE, len(array), 12 * array.offset)
    microseconds, nanoseconds = np.divmod(values["nanoseconds"], 1000)
    days = values["julian_day"].astype(np.int64)
    # Spark overflows when it writes a date after the year 287,000, and this overflows back.
    times = (days - EPOCH_JULIAN_DAY) * DAY_MICROS + microseconds
    if max(-days.min(), days.max() - EPOCH_JULIAN_DAY) > 2**63 // DAY_MICROS:
        raise RefusedFileError(
            f"has a date more than 290,000 years from today in column {column.path!r}: write a "
            "copy without it"
        )
    if column.field.type.unit == "ns":
        microseconds, times = times, times * 1000 + nanoseconds
        is_exact = (times // 1000 == microseconds).all()
    else:
        is_exact = not nanoseconds.any()
    if not is_exact:
        raise RefusedFileError(
            f"has both nanoseconds and a date outside 1677 to 2262 in column {column.path!r}, "
            "which no timestamp type can hold: write a copy with that column in microseconds"
        )
    return _wrap_numpy(times, column.field.type, validity)


def _wrap_numpy(values: Integers, data_type: pa.DataType, validity: Any = None) -> pa.Array:
    """Like ``pa.array``, which imports pandas if it is installed."""
    return pa.Array.from_buffers(data_type, len(values), [validity, pa.py_buffer(values)])
