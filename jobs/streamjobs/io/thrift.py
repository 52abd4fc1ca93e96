"""Thrift's compact protocol, in which Parquet stores its footer and page headers.

A struct is a dict from field id to value, so no generated classes are needed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

Struct = dict[int, Any]
Decoder = Callable[[bytes, int], tuple[Any, int]]

_TRUE, _FALSE, _I8, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class Int8(int):
    """An integer that is encoded as i8. A plain int is encoded as i32."""


class Int64(int):
    """An integer that is encoded as i64."""


class EncodedStruct(bytes):
    """The result of `encode_struct`, for use as a value in another struct."""


_TYPE_IDS = {
    Int8: _I8,
    int: _I32,
    Int64: _I64,
    bytes: _BINARY,
    list: _LIST,
    dict: _STRUCT,
    EncodedStruct: _STRUCT,
}


def decode_struct(
    data: bytes, offset: int = 0, field_decoders: Mapping[int, Decoder] | None = None
) -> tuple[Struct, int]:
    """Return the struct at `offset`, and its end. Raise IndexError if `data` ends first.

    `field_decoders` replace the default decoding for their field ids.

    >>> decode_struct(encode_struct({1: -3, 2: [b"a"], 20: {1: True}}))
    ({1: -3, 2: [b'a'], 20: {1: True}}, 15)
    """
    fields: Struct = {}
    field_id = 0
    while header := data[offset]:
        offset += 1
        if header > 15:
            field_id += header >> 4
        else:
            field_id, offset = _decode_value(data, offset, _I16)
        type_id = header & 15
        if type_id in (_TRUE, _FALSE):
            fields[field_id] = type_id == _TRUE
        elif field_decoders and field_id in field_decoders:
            fields[field_id], offset = field_decoders[field_id](data, offset)
        else:
            fields[field_id], offset = _decode_value(data, offset, type_id)
    return fields, offset + 1


def decode_list_header(data: bytes, offset: int) -> tuple[int, int, int]:
    """Return the length, the item type id and the first item's offset of the list at `offset`."""
    length, type_id = divmod(data[offset], 16)
    length, offset = decode_varint(data, offset + 1) if length == 15 else (length, offset + 1)
    return length, type_id, offset


def decode_varint(data: bytes, offset: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[offset]) > 127:
        value |= (byte & 127) << shift
        offset += 1
        shift += 7
        if shift > 63:
            raise ValueError("a Thrift integer has more than 64 bits")
    return value | byte << shift, offset + 1


def _decode_value(data: bytes, offset: int, type_id: int) -> tuple[Any, int]:
    if _I16 <= type_id <= _I64:
        value, offset = decode_varint(data, offset)
        return value >> 1 ^ -(value & 1), offset
    if type_id == _STRUCT:
        return decode_struct(data, offset)
    if type_id in (_BINARY, _DOUBLE):
        length, offset = decode_varint(data, offset) if type_id == _BINARY else (8, offset)
        return data[offset : offset + length], offset + length
    if type_id in (_LIST, _SET):
        length, item_type_id, offset = decode_list_header(data, offset)
        if length > len(data) - offset:
            raise IndexError("a Thrift list is longer than the data")
        items = []
        for _ in range(length):
            item, offset = _decode_value(data, offset, item_type_id)
            items.append(item)
        return items, offset
    if _TRUE <= type_id <= _I8:
        return Int8(data[offset]), offset + 1
    raise ValueError(f"unexpected Thrift type {type_id}")


def encode_struct(fields: Struct) -> EncodedStruct:
    """Encode `fields`, leaving out those that are None."""
    output = bytearray()
    for field_id, value in fields.items():
        if isinstance(value, bool):
            output.append(_TRUE if value else _FALSE)
            _append_value(output, field_id)
        elif value is not None:
            output.append(_TYPE_IDS[type(value)])
            _append_value(output, field_id)
            _append_value(output, value)
    return EncodedStruct(output + b"\0")


def _append_value(output: bytearray, value: Any) -> None:
    if isinstance(value, Int8):
        output.append(value)
    elif isinstance(value, int):
        _append_varint(output, value << 1 ^ value >> 63)
    elif isinstance(value, EncodedStruct):
        output += value
    elif isinstance(value, dict):
        output += encode_struct(value)
    elif isinstance(value, bytes):
        _append_varint(output, len(value))
        output += value
    else:
        output.append(15 << 4 | (_TYPE_IDS[type(value[0])] if value else _STRUCT))
        _append_varint(output, len(value))
        for item in value:
            _append_value(output, item)


def _append_varint(output: bytearray, value: int) -> None:
    while value > 127:
        output.append(value & 127 | 128)
        value >>= 7
    output.append(value)
