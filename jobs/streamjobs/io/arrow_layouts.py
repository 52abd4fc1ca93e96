"""Converts between Arrow's layouts of one logical type, such as string and large_string.

The *plain* layouts are string, binary and list, with no dictionary and no extension type.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

LIST_OR_MAP = (pa.ListType, pa.MapType)  # a map is a list of structs
_PLAIN_TYPES_BY_ID = {
    pa.large_string().id: pa.string(),
    pa.string_view().id: pa.string(),
    pa.large_binary().id: pa.binary(),
    pa.binary_view().id: pa.binary(),
}
_LIST_VIEW_TYPES = (pa.ListViewType, pa.LargeListViewType)
_OTHER_LIST_TYPES = (pa.LargeListType, pa.FixedSizeListType, *_LIST_VIEW_TYPES)


def to_plain_type(data_type: pa.DataType) -> pa.DataType:
    """Return the type that `to_plain_array` gives an array of `data_type`."""
    if isinstance(data_type, pa.BaseExtensionType):
        return to_plain_type(data_type.storage_type)
    if isinstance(data_type, pa.DictionaryType):
        return to_plain_type(data_type.value_type)
    if isinstance(data_type, _OTHER_LIST_TYPES):
        return pa.list_(data_type.value_field)
    return _PLAIN_TYPES_BY_ID.get(data_type.id, data_type)


def to_plain_array(array: pa.Array) -> pa.Array:
    """Return the values of `array` in a plain layout. Its child arrays keep their layouts."""
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType):
        return to_plain_array(array.storage)
    if isinstance(data_type, pa.DictionaryType):
        return to_plain_array(array.dictionary).take(array.indices)
    if isinstance(data_type, _OTHER_LIST_TYPES):
        return build_list_array(to_plain_type(data_type), get_validity(array), *split_lists(array))
    plain_type = _PLAIN_TYPES_BY_ID.get(data_type.id)
    return array if plain_type is None else array.cast(plain_type)


def from_plain_array(array: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Return the plain `array`, which is not nested, in the layout of `data_type`.

    A dictionary gets int32 indices if it has too many values for those of `data_type`.
    """
    if isinstance(data_type, pa.DictionaryType):
        encoded = array.dictionary_encode()
        indices = encoded.indices
        if len(encoded.dictionary) <= 1 << (data_type.index_type.bit_width - 1):
            indices = indices.cast(data_type.index_type)
        dictionary = from_plain_array(encoded.dictionary, data_type.value_type)
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=data_type.ordered)
    return array.cast(data_type) if data_type.id in _PLAIN_TYPES_BY_ID else array


def get_child_fields(data_type: pa.DataType) -> list[pa.Field]:
    """Return a struct's members, a list's element, or a map's struct of key and value."""
    return [data_type.field(index) for index in range(data_type.num_fields)]


def replace_child_fields(data_type: pa.DataType, fields: Sequence[pa.Field]) -> pa.DataType:
    """Return the nested `data_type` with `fields` instead of its child fields."""
    if are_fields_identical(get_child_fields(data_type), fields):
        return data_type
    if isinstance(data_type, pa.StructType):
        return pa.struct(fields)
    if isinstance(data_type, pa.MapType):
        return pa.map_(*fields[0].type, keys_sorted=data_type.keys_sorted)
    if isinstance(data_type, pa.FixedSizeListType):
        return pa.list_(fields[0], data_type.list_size)
    factories = {
        pa.ListType: pa.list_,
        pa.LargeListType: pa.large_list,
        pa.ListViewType: pa.list_view,
        pa.LargeListViewType: pa.large_list_view,
    }
    return factories[type(data_type)](fields[0])


def are_fields_identical(first: Sequence[pa.Field], second: Sequence[pa.Field]) -> bool:
    """Return whether the fields are equal, including their metadata at every depth."""
    return len(first) == len(second) and all(
        a.equals(b, check_metadata=True) for a, b in zip(first, second)
    )


def get_validity(array: pa.Array) -> Any:
    """Return a NumPy mask of the values of `array` that are not null, or None if all are not."""
    if not array.null_count:
        return None
    return unpack_bits(array.buffers()[0], array.offset, len(array))


def unpack_bits(bitmap: pa.Buffer, offset: int, length: int) -> Any:
    """Return `length` bits of `bitmap`, from bit `offset`, as a NumPy mask."""
    packed = np.frombuffer(bitmap, np.uint8)[offset // 8 :]
    return np.unpackbits(packed, count=offset % 8 + length, bitorder="little")[offset % 8 :].view(
        bool
    )


def pack_bits(mask: Any) -> pa.Buffer | None:
    """Return the NumPy `mask` as an Arrow bitmap, or None if it is None."""
    return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))


def compute_offsets(lengths: Any) -> Any:
    """Return the cumulative sums of the NumPy array `lengths`, after a leading 0."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=offsets[1:])
    return offsets


def split_lists(array: pa.Array) -> tuple[Any, pa.Array]:
    """Return the offsets, from 0, and the elements of a map array or a list array of any layout.

    A null list may have elements.
    """
    if not len(array):  # its offsets buffer may be absent
        return np.zeros(1, np.int32), array.values.slice(0, 0)
    if isinstance(array.type, _LIST_VIEW_TYPES):
        sizes, validity = array.sizes.to_numpy(), get_validity(array)
        offsets = compute_offsets(sizes if validity is None else sizes * validity)
        # `flatten` cannot make an empty array of an extension type.
        return offsets, array.flatten() if offsets[-1] else array.values.slice(0, 0)
    if isinstance(array.type, pa.FixedSizeListType):
        offsets = np.arange(array.offset, array.offset + len(array) + 1) * array.type.list_size
    else:
        offsets = array.offsets.to_numpy()
    return offsets - offsets[0], array.values[int(offsets[0]) : int(offsets[-1])]


def build_list_array(
    data_type: pa.DataType, validity: Any, offsets: Any, elements: pa.Array
) -> pa.Array:
    """Return a map or list array in the layout of `data_type`: the inverse of `split_lists`."""
    is_large = isinstance(data_type, (pa.LargeListType, pa.LargeListViewType))
    offsets = offsets.astype(np.int64 if is_large else np.int32, copy=False)
    if isinstance(data_type, _LIST_VIEW_TYPES):
        buffers = [offsets, np.diff(offsets)]
    else:
        buffers = [] if isinstance(data_type, pa.FixedSizeListType) else [offsets]
    return pa.Array.from_buffers(
        replace_child_fields(data_type, [data_type.field(0).with_type(elements.type)]),
        len(offsets) - 1,
        [pack_bits(validity), *map(pa.py_buffer, buffers)],
        children=[elements],
    )


def build_struct_array(
    fields: Sequence[pa.Field], length: int, validity: Any, members: Sequence[pa.Array]
) -> pa.Array:
    """Return a struct array of `members`, which have the names and metadata of `fields`."""
    data_type = pa.struct([field.with_type(member.type) for field, member in zip(fields, members)])
    return pa.Array.from_buffers(data_type, length, [pack_bits(validity)], children=members)


def build_batch(schema: pa.Schema, row_count: int, columns: Sequence[pa.Array]) -> pa.RecordBatch:
    """Return a batch of `columns`, which has `row_count` rows even if there are no columns."""
    batch = pa.RecordBatch.from_struct_array(build_struct_array(schema, row_count, None, columns))
    return batch.replace_schema_metadata(schema.metadata)
