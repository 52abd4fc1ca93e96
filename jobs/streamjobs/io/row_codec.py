"""Encodes each row of an Arrow record batch as bytes, a column at a time.

A row is the concatenation of its columns. A column is the row's slice of each of these sections,
depth first:

    type            sections
    null            none
    fixed width     validity, the values (a boolean is a byte)
    struct          validity, the sections of each member
    string, binary  lengths, the bytes
    list, map       lengths, the sections of the elements

Validity is a byte for each value, and is omitted if the field is not nullable. Lengths are a byte
for each value, which is 0 for null and else the length plus 1, up to _LONG_LENGTH; an int32 follows
for each _LONG_LENGTH. A null has nothing in later sections. Thus equal rows have equal bytes,
whatever the layouts of their arrays.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Union

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import build_array, get_data, get_offsets
from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.arrow_layouts import (
    LIST_OR_MAP,
    build_batch,
    build_list_array,
    build_struct_array,
    compute_offsets,
    from_plain_array,
    get_validity,
    pack_bits,
    split_lists,
    to_plain_array,
    to_plain_type,
    unpack_bits,
)

EncodedRows = Union[list[bytes], "pa.BinaryArray"]

_BATCH_BYTES = 8 << 20
_ROW_OVERHEAD_BYTES = 64  # of the decoder's arrays with an item for each row
_LONG_LENGTH = 255
_NULL_ID, _BOOLEAN_ID, _BINARY_IDS = pa.null().id, pa.bool_().id, (pa.binary().id, pa.string().id)


def encode_rows(batch: pa.RecordBatch) -> pa.BinaryArray:
    """Return the encoding of each row of `batch`. It depends on which fields are nullable."""
    if not len(batch):
        return pa.array([], pa.binary())
    encoder = _Encoder()
    slots = _Slots(np.arange(len(batch) + 1, dtype=np.int32))
    for field, column in zip(batch.schema, batch.columns):
        encoder.encode_array(column, field, slots)
    if not encoder.sections:
        return pa.repeat(b"", len(batch))
    return concat_columns(encoder.sections)


def encode_count(count: int) -> bytes:
    """Return the encoding of `count` in an int64 column that is not nullable."""
    return count.to_bytes(8, "little", signed=True)


def decode_rows(rows: EncodedRows, schema: pa.Schema) -> pa.RecordBatch:
    """Return the batch that `encode_rows` encoded as `rows`.

    Its schema is `schema`, unless a dictionary needs wider indices.
    """
    return _Decoder(_to_array(rows), math.inf).decode_batch(schema)


def decode_batches(row_lists: Iterable[EncodedRows], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Like `decode_rows`, but yield batches of a bounded size from `row_lists` of any size."""
    for rows in _regroup_rows(row_lists):
        yield from _decode_within_limit(rows, schema)


def _to_array(rows: EncodedRows) -> pa.BinaryArray:
    return pa.array(rows, pa.binary()) if isinstance(rows, list) else rows


def _get_lengths(rows: EncodedRows) -> Any:
    if isinstance(rows, list):
        return np.fromiter(map(len, rows), np.int64, len(rows))
    return np.diff(get_offsets(rows))


def _regroup_rows(row_lists: Iterable[EncodedRows]) -> Iterator[pa.BinaryArray]:
    """Yield the rows in arrays of about _BATCH_BYTES."""
    pending: list[pa.BinaryArray] = []
    pending_bytes = 0
    for rows in row_lists:
        ends = (_get_lengths(rows) + _ROW_OVERHEAD_BYTES).cumsum()
        start = start_bytes = 0
        while start < len(rows):
            last = int(ends.searchsorted(start_bytes + _BATCH_BYTES - pending_bytes))
            stop = min(last + 1, len(rows))
            pending.append(_to_array(rows[start:stop]))
            pending_bytes += int(ends[stop - 1]) - start_bytes
            start, start_bytes = stop, int(ends[stop - 1])
            if pending_bytes >= _BATCH_BYTES:
                regrouped, pending, pending_bytes = pa.concat_arrays(pending), [], 0
                yield regrouped
    if pending:
        yield pa.concat_arrays(pending)


def _decode_within_limit(rows: pa.BinaryArray, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    # A null is one byte in a row, but has the width of its type in an array.
    max_bytes = 3 * _BATCH_BYTES if len(rows) > 1 else math.inf
    with suppress(_BatchTooLargeError):
        yield _Decoder(rows, max_bytes).decode_batch(schema)
        return
    yield from _decode_within_limit(rows[: len(rows) // 2], schema)
    yield from _decode_within_limit(rows[len(rows) // 2 :], schema)


class _BatchTooLargeError(Exception):
    """The arrays of a batch would exceed the decoder's `max_bytes`."""


class _Slots:
    """The positions of an array: the row of each, and whether a section stores its value.

    Row i has the slots from `row_offsets[i]` to `row_offsets[i + 1]`. `mask` is false for a slot
    that is not stored, such as a member of a null struct, or is None if all are stored.
    """

    def __init__(self, row_offsets: Any, mask: Any = None) -> None:
        self.row_offsets = row_offsets
        self.mask = mask
        self.length = int(row_offsets[-1])

    @cached_property
    def stored_offsets(self) -> Any:
        """`row_offsets`, counting only the stored slots."""
        if self.mask is None:
            return self.row_offsets
        return compute_offsets(self.mask)[self.row_offsets]

    @cached_property
    def stored_counts(self) -> Any:
        return self.stored_offsets[1:] - self.stored_offsets[:-1]

    @cached_property
    def has_one_per_row(self) -> bool:
        return bool((self.stored_counts == 1).all())

    def restrict(self, mask: Any) -> _Slots:
        """Return these slots, storing only those that are also in `mask`."""
        if mask is None:
            return self
        return _Slots(self.row_offsets, mask if self.mask is None else mask & self.mask)

    def get_elements(self, offsets: Any) -> _Slots:
        """Return the slots of the elements of the lists with `offsets` that are in these slots."""
        mask = None if self.mask is None else np.repeat(self.mask, np.diff(offsets))
        return _Slots(offsets[self.row_offsets], None if mask is None or mask.all() else mask)


class _Encoder:
    """Collects `sections`, each an array for `concat_columns` with a value for each row."""

    def __init__(self) -> None:
        self.sections: list[Any] = []

    def encode_array(self, array: pa.Array, field: pa.Field, slots: _Slots) -> None:
        array = to_plain_array(array)
        data_type = array.type
        if data_type.id == _NULL_ID or not slots.length:
            return
        validity = get_validity(array)
        valid_slots = slots.restrict(validity)
        if not field.nullable and valid_slots.stored_offsets[-1] != slots.stored_offsets[-1]:
            raise ValueError(f"the field {field.name!r} is not nullable, but has a null")
        if data_type.id in _BINARY_IDS:
            self._encode_binary(array, validity, slots, valid_slots)
            return
        if isinstance(data_type, LIST_OR_MAP):
            offsets, elements = split_lists(array)
            self._append_lengths(offsets, validity, slots)
            self.encode_array(elements, data_type.field(0), valid_slots.get_elements(offsets))
            return
        if field.nullable:
            self._append_values(np.ones(len(array), bool) if validity is None else validity, slots)
        if isinstance(data_type, pa.StructType):
            for index, member in enumerate(data_type):
                self.encode_array(array.field(index), member, valid_slots)
        elif data_type.id == _BOOLEAN_ID:
            values = unpack_bits(array.buffers()[1], array.offset, len(array))
            self._append_values(values, valid_slots)
        elif width := data_type.byte_width:
            values = np.frombuffer(
                array.buffers()[1], f"V{width}", len(array), array.offset * width
            )
            self._append_values(values, valid_slots)

    def _encode_binary(
        self, array: pa.Array, validity: Any, slots: _Slots, valid_slots: _Slots
    ) -> None:
        offsets = get_offsets(array)
        self._append_lengths(offsets, validity, slots)
        row_offsets = slots.row_offsets
        if valid_slots.mask is not None and np.diff(offsets)[~valid_slots.mask].any():
            array = array.filter(valid_slots.mask)
            offsets, row_offsets = get_offsets(array), valid_slots.stored_offsets
        self._append_section(array.buffers()[2], offsets[row_offsets])

    def _append_lengths(self, offsets: Any, validity: Any, slots: _Slots) -> None:
        lengths = offsets[1:] - offsets[:-1]
        codes = np.minimum(lengths + 1, _LONG_LENGTH).astype(np.uint8)
        if validity is not None:
            codes *= validity
        self._append_values(codes, slots)
        is_long = codes == _LONG_LENGTH
        if is_long.any():
            self._append_values(lengths, slots.restrict(is_long))

    def _append_values(self, values: Any, slots: _Slots) -> None:
        stored = values if slots.mask is None else values[slots.mask]
        if slots.has_one_per_row:
            self.sections.append(stored)
        else:
            self._append_section(stored, slots.stored_offsets * values.itemsize)

    def _append_section(self, data: Any, offsets: Any) -> None:
        if offsets[0] != offsets[-1]:
            self.sections.append(build_array(offsets, data))


class _Decoder:
    """Reads sections from all rows at once. `_cursors` has each row's read position."""

    def __init__(self, rows: pa.BinaryArray, max_bytes: float) -> None:
        self._remaining_bytes = max_bytes
        self._data = pa.py_buffer(get_data(rows))
        offsets = get_offsets(rows).astype(np.int64)
        self._cursors, self._row_ends = offsets[:-1].copy(), offsets[1:]
        self._even_indices = pa.array(np.arange(0, 2 * len(rows), 2))

    def decode_batch(self, schema: pa.Schema) -> pa.RecordBatch:
        row_count = len(self._cursors)
        slots = _Slots(np.arange(row_count + 1, dtype=np.int32))
        columns = [self._decode_array(field.type, field.nullable, slots) for field in schema]
        if not np.array_equal(self._cursors, self._row_ends):
            raise ValueError("the rows were encoded with another schema")
        return build_batch(schema, row_count, columns)

    def _decode_array(self, data_type: pa.DataType, nullable: bool, slots: _Slots) -> pa.Array:
        if isinstance(data_type, pa.BaseExtensionType):
            storage = self._decode_array(data_type.storage_type, nullable, slots)
            return pa.ExtensionArray.from_storage(data_type, storage)
        plain_type = to_plain_type(data_type)
        if plain_type.id == _NULL_ID:
            return pa.nulls(slots.length)
        has_lengths = plain_type.id in _BINARY_IDS or isinstance(plain_type, LIST_OR_MAP)
        mask = slots.mask
        if has_lengths or nullable:
            codes = self._read_values(1, slots).view(np.uint8)
            mask = None if codes.all() else codes != 0
        valid_slots = slots if mask is slots.mask else _Slots(slots.row_offsets, mask)
        # Parquet's writer rejects a null in a field that is not nullable, even in a null struct.
        validity = mask if nullable else None

        if isinstance(plain_type, pa.StructType):
            members = [self._decode_array(f.type, f.nullable, valid_slots) for f in plain_type]
            return build_struct_array(plain_type, slots.length, validity, members)
        if isinstance(plain_type, LIST_OR_MAP):
            offsets = self._read_offsets(codes, slots)
            if isinstance(data_type, pa.FixedSizeListType):
                offsets = np.arange(slots.length + 1, dtype=np.int32) * data_type.list_size
            field = plain_type.field(0)
            element_slots = valid_slots.get_elements(offsets)
            elements = self._decode_array(field.type, field.nullable, element_slots)
            return build_list_array(data_type, validity, offsets, elements)
        if has_lengths:
            offsets = self._read_offsets(codes, slots)
            buffers = [pa.py_buffer(offsets), self._read_bytes(np.diff(offsets[slots.row_offsets]))]
        elif plain_type.id == _BOOLEAN_ID:
            buffers = [pack_bits(self._read_values(1, valid_slots).view(bool))]
        else:
            buffers = [pa.py_buffer(self._read_values(plain_type.byte_width, valid_slots))]
        array = pa.Array.from_buffers(plain_type, slots.length, [pack_bits(validity), *buffers])
        return from_plain_array(array, data_type)

    def _reserve_bytes(self, byte_count: int) -> None:
        self._remaining_bytes -= byte_count
        if self._remaining_bytes < 0:
            raise _BatchTooLargeError

    def _read_offsets(self, codes: Any, slots: _Slots) -> Any:
        self._reserve_bytes(4 * slots.length)
        lengths = np.maximum(codes, 1).astype(np.int32) - 1
        is_long = codes == _LONG_LENGTH
        if is_long.any():
            lengths[is_long] = self._read_values(4, slots.restrict(is_long)).view(np.int32)[is_long]
        return compute_offsets(lengths)

    def _read_values(self, width: int, slots: _Slots) -> Any:
        """Return a value of `width` bytes for each of `slots`: zeros if it is not stored."""
        self._reserve_bytes(width * slots.length)
        dtype = f"V{width}"
        if not width or not slots.stored_offsets[-1]:
            return np.zeros(slots.length, dtype)
        if slots.has_one_per_row:
            windows = np.ndarray(len(self._data) - width + 1, dtype, self._data, strides=(1,))
            stored = windows[self._cursors]
            self._cursors += width
        else:
            stored = np.frombuffer(self._read_bytes(slots.stored_counts * width), dtype)
        if slots.mask is None:
            return stored
        values = np.zeros(slots.length, dtype)
        values[slots.mask] = stored
        return values

    def _read_bytes(self, lengths: Any) -> pa.Buffer:
        """Return the concatenation of the next `lengths[i]` bytes of each row i."""
        if not lengths.any():
            return pa.py_buffer(b"")
        # The even values of this array are the requested slices, and the odd ones the gaps.
        offsets = np.empty(2 * len(lengths), np.int64)
        offsets[0::2] = self._cursors
        self._cursors += lengths
        offsets[1::2] = self._cursors
        if (self._cursors > self._row_ends).any():
            raise ValueError("the rows were encoded with another schema")
        buffers = [None, pa.py_buffer(offsets), self._data]
        slices = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        return slices.take(self._even_indices).buffers()[2]
