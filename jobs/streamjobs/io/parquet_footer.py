"""Parses a Parquet footer, and builds the footers of one row group that PyArrow is given.

PyArrow's form of a whole footer is several times its size. Building footers also allows the schema
to be adjusted, so that the result is independent of the PyArrow version. The integer keys of Thrift
structs are the field ids in the format's parquet.thrift.
"""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from streamjobs.errors import JobError, RetryableError, describe_error
from streamjobs.io.binary_tables import PARQUET_MAGIC
from streamjobs.io.parquet_annotations import extract_annotation
from streamjobs.io.thrift import Int64, Struct, decode_list_header, decode_struct, encode_struct

MAX_FOOTER_BYTES = 64 << 20
MAX_LEAF_COUNT = 10_000
MAX_SCHEMA_DEPTH = 60

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
# BYTE_ARRAY has the size of its offset, and FIXED_LEN_BYTE_ARRAY the length in the schema.
_VALUE_SIZES = {BOOLEAN: 1, INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8, BYTE_ARRAY: 4}
_ENCRYPTED_MAGIC = b"PARE"
_ENCRYPTED = "is encrypted, which is not supported: write a decrypted copy"

# The fields of SchemaElement
_TYPE, _TYPE_LENGTH, _REPETITION, _NAME, _CHILD_COUNT, _CONVERTED_TYPE = range(1, 7)
_LOGICAL_TYPE = 10
_CONVERTED_UTF8, _CONVERTED_LIST, _CONVERTED_ENUM, _CONVERTED_DECIMAL = 0, 3, 4, 5
_CONVERTED_MAPS = (1, 2)
_LOGICAL_MAP, _LOGICAL_ENUM, _LOGICAL_FLOAT16 = 2, 4, 15


class RefusedFileError(Exception):
    """A file that is not damaged cannot be read. The message is to follow the file's name."""


class UnsupportedFeatureError(RefusedFileError):
    def __init__(self, feature: str) -> None:
        super().__init__(
            f"uses {feature}, which is not supported: rewrite it with Spark's or DuckDB's defaults"
        )


class Source:
    """A view of `file` for PyArrow, which closes its input and reports damage as an OSError."""

    closed = False

    def __init__(self, file: IO[bytes], file_name: str) -> None:
        self._file, self._file_name = file, file_name
        self.size = self.seek(0, os.SEEK_END)

    def read_range(self, offset: int, length: int) -> bytes:
        if not 0 <= offset <= offset + length <= self.size:
            raise ValueError(f"bytes {offset} to {offset + length} are outside the file")
        self.seek(offset)
        return self.read(length)

    def read(self, length: int) -> bytes:
        data: bytes = self._call_file("read", length)
        while len(data) < length and (rest := self._call_file("read", length - len(data))):
            data += rest
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._call_file("seek", offset, whence))

    def tell(self) -> int:
        return int(self._call_file("tell"))

    def close(self) -> None:
        """Leave the file open."""

    def _call_file(self, method_name: str, *args: int) -> Any:
        try:
            return getattr(self._file, method_name)(*args)
        except RetryableError:
            raise
        except OSError as error:
            raise JobError(f"cannot read {self._file_name}: {describe_error(error)}") from error


class Leaf(NamedTuple):
    """A primitive column of the schema, at any depth."""

    path: str
    physical_type: int
    value_size: int  # in Arrow, without the bytes of a BYTE_ARRAY
    max_definition_level: int
    max_repetition_level: int
    annotation: bytes | None = None  # if the Arrow type loses it


class Chunk(NamedTuple):
    """The pages of one leaf in one row group."""

    codec: int
    value_count: int
    offset: int
    size: int


class RowGroup(NamedTuple):
    row_count: int
    chunks: dict[int, Chunk]  # by leaf index


class Footer:
    def __init__(self, source: Source) -> None:
        self._data = _read_footer(source)
        self._file_size = source.size
        # For each row group, the offset of its first page and of its struct in `_data`
        self._page_offsets, self._struct_offsets = array("q"), array("q")
        fields, _ = decode_struct(self._data, 0, {2: _decode_schema, 4: self._index_row_groups})
        self.metadata: dict[bytes, bytes] = {
            pair[1]: pair.get(2, b"") for pair in fields.get(5, [])
        }
        self.created_by: bytes = fields.get(6, b"")
        if fields[4] < fields[3]:  # num_rows, which some writers leave at 0
            raise ValueError(f"its row groups have {fields[4]} of its {fields[3]} rows")
        root, *elements = fields[2]
        self.leaves = list(_find_leaves(iter(elements), root.get(_CHILD_COUNT, 0)))
        adjusted = (_adjust_element(*elements[i : i + 3]) for i in range(len(elements)))
        self._elements = list(map(encode_struct, [root, *adjusted]))

    def _index_row_groups(self, data: bytes, offset: int) -> tuple[int, int]:
        """Index the row groups at `offset`, and return their total row count and their end."""
        row_count = 0
        count, _, offset = decode_list_header(data, offset)
        for _ in range(count):
            row_group, end = decode_struct(data, offset)
            if row_group[3]:  # num_rows
                row_count += row_group[3]
                # Only an encrypted chunk lacks ColumnMetaData.
                offsets = (_parse_chunk(column).offset for column in row_group[1] if 3 in column)
                self._page_offsets.append(min(max(next(offsets, 0), 0), self._file_size - 1))
                self._struct_offsets.append(offset)
            offset = end
        return row_count, offset

    def find_row_groups(
        self, leaf_indexes: Sequence[int], start: int = 0, stop: int | None = None
    ) -> Iterator[RowGroup]:
        """Yield the row groups that have rows, and a first page in bytes `start` to `stop`."""
        for page_offset, struct_offset in zip(self._page_offsets, self._struct_offsets):
            if start <= page_offset and (stop is None or page_offset < stop):
                fields, _ = decode_struct(self._data, struct_offset)
                columns, row_count = fields[1], fields[3]
                if row_count < 0 or len(columns) != len(self.leaves):
                    raise ValueError(f"a row group has {row_count} rows in {len(columns)} columns")
                if any(8 in columns[index] for index in leaf_indexes):  # crypto_metadata
                    raise RefusedFileError(_ENCRYPTED)
                if any(column.get(1) for column in columns):  # file_path
                    raise RefusedFileError("is a summary of other Parquet files: name those")
                yield RowGroup(row_count, {i: _parse_chunk(columns[i]) for i in leaf_indexes})

    def build_metadata(self, row_group: RowGroup) -> pq.FileMetaData:
        """Return the metadata of a file that has this schema, and only `row_group`."""
        physical_types = [
            FIXED_LEN_BYTE_ARRAY if leaf.physical_type == INT96 else leaf.physical_type
            for leaf in self.leaves
        ]
        footer = encode_footer(self._elements, physical_types, row_group, self.created_by)
        reader = pq.ParquetReader()
        reader.open(pa.BufferReader(footer))
        return reader.metadata


def encode_footer(
    elements: list[Any], physical_types: Sequence[int], row_group: RowGroup, created_by: bytes
) -> bytes:
    """Return the end of a file with the schema `elements`, whose leaves have `physical_types`."""
    columns = [_UNREAD_COLUMN] * len(physical_types)
    for index, (codec, value_count, offset, size) in row_group.chunks.items():
        sizes = {5: Int64(value_count), 6: Int64(size), 7: Int64(size), 9: Int64(offset)}
        metadata = {1: physical_types[index], 2: [0], 3: [b""], 4: codec, **sizes}
        columns[index] = encode_struct({2: Int64(0), 3: metadata})
    row_count = Int64(row_group.row_count)
    row_groups = [{1: columns, 2: Int64(0), 3: row_count}]
    data = encode_struct({1: 1, 2: elements, 3: row_count, 4: row_groups, 6: created_by})
    return data + len(data).to_bytes(4, "little") + PARQUET_MAGIC


_UNREAD_COLUMN = encode_struct({2: Int64(0)})


def _read_footer(source: Source) -> bytes:
    tail = source.read_range(source.size - 8, 8) if source.size >= 12 else b""
    if tail.endswith(_ENCRYPTED_MAGIC):
        raise RefusedFileError(_ENCRYPTED)
    if not tail.endswith(PARQUET_MAGIC):
        head = source.read_range(0, min(4, source.size))
        if not (PARQUET_MAGIC.startswith(head) or head == _ENCRYPTED_MAGIC):
            raise RefusedFileError("is not a Parquet file: it does not start with PAR1")
        raise ValueError("it has no Parquet footer")
    length = int.from_bytes(tail[:4], "little")
    if MAX_FOOTER_BYTES < length < source.size:
        raise RefusedFileError(
            f"has a footer of more than {MAX_FOOTER_BYTES >> 20} MiB: rewrite it with larger row "
            "groups, or as several files"
        )
    return source.read_range(source.size - 8 - length, length)


def _decode_schema(data: bytes, offset: int) -> tuple[list[Struct], int]:
    count, _, offset = decode_list_header(data, offset)
    elements, leaf_count = [], 0
    for _ in range(count):
        element, offset = decode_struct(data, offset)
        elements.append(element)
        leaf_count += not element.get(_CHILD_COUNT)
        if leaf_count > MAX_LEAF_COUNT:
            raise RefusedFileError(
                f"has more than {MAX_LEAF_COUNT:,} columns, counting nested ones: write a copy "
                "with only those that the job needs"
            )
    return elements, offset


def _parse_chunk(column: Struct) -> Chunk:
    metadata = column[3]
    data_offset, dictionary_offset = metadata[9], metadata.get(11, 0)
    offset = dictionary_offset if 0 < dictionary_offset < data_offset else data_offset
    return Chunk(codec=metadata[4], value_count=metadata[5], offset=offset, size=metadata[7])


def _find_leaves(
    elements: Iterator[Struct], count: int, ancestors: tuple[Struct, ...] = ()
) -> Iterator[Leaf]:
    """Consume `count` subtrees from the depth-first list `elements`, and yield their leaves."""
    if len(ancestors) >= MAX_SCHEMA_DEPTH:
        raise UnsupportedFeatureError(f"more than {MAX_SCHEMA_DEPTH} levels of nesting")
    for _ in range(count):
        element = next(elements, {})
        path = (*ancestors, element)
        name = b".".join(item[_NAME] for item in path).decode(errors="replace")
        if element.get(_CHILD_COUNT):
            yield from _find_leaves(elements, element[_CHILD_COUNT], path)
            continue
        if _TYPE not in element:
            raise UnsupportedFeatureError(f"a struct with no fields, {name!r}")
        size = _VALUE_SIZES.get(element[_TYPE]) or element[_TYPE_LENGTH]
        if element.get(_CONVERTED_TYPE) == _CONVERTED_DECIMAL:
            size = max(size, 16)
        repetitions = [item.get(_REPETITION, REQUIRED) for item in path]
        definition_level = len(path) - repetitions.count(REQUIRED)
        yield Leaf(
            name,
            element[_TYPE],
            size,
            definition_level,
            repetitions.count(REPEATED),
            extract_annotation(element),
        )


def _adjust_element(element: Struct, *next_elements: Struct) -> Struct:
    """Return the SchemaElement that PyArrow is given for `element`."""
    logical_type = next(iter(element.get(_LOGICAL_TYPE, ())), 0)
    converted_type = element.get(_CONVERTED_TYPE)
    unannotated = {**element, _CONVERTED_TYPE: None, _LOGICAL_TYPE: None}
    if element.get(_TYPE) == INT96:  # PyArrow's conversion wraps around or truncates
        return {**unannotated, _TYPE: FIXED_LEN_BYTE_ARRAY, _TYPE_LENGTH: 12}
    is_map = logical_type == _LOGICAL_MAP or converted_type in _CONVERTED_MAPS
    if is_map and [item.get(_REPETITION) for item in next_elements] == [REPEATED, OPTIONAL]:
        # Some writers declare the keys nullable, which those of an Arrow map cannot be.
        return {**unannotated, _CONVERTED_TYPE: _CONVERTED_LIST}
    if logical_type == _LOGICAL_ENUM or converted_type == _CONVERTED_ENUM:
        return {**unannotated, _CONVERTED_TYPE: _CONVERTED_UTF8}
    if logical_type > _LOGICAL_FLOAT16:  # VARIANT, GEOMETRY, GEOGRAPHY and any later annotation
        return {**element, _LOGICAL_TYPE: None}
    return element
