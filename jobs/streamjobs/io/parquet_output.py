"""Joins row groups that PyArrow encodes one at a time into a Parquet file, and builds its footer.

PyArrow's own footer takes memory of many times its size, and cannot have every type that a file
can. The integer keys of Thrift structs are the field ids in the format's parquet.thrift.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from streamjobs.errors import JobError
from streamjobs.io.binary_tables import PARQUET_MAGIC
from streamjobs.io.parquet_annotations import ANNOTATION_KEY, restore_annotation
from streamjobs.io.parquet_footer import INT96, MAX_FOOTER_BYTES
from streamjobs.io.schemas import is_int96
from streamjobs.io.thrift import EncodedStruct, Int64, Struct, decode_struct, encode_struct

_MAX_STATISTIC_BYTES = 256
_SCHEMA, _ROW_COUNT, _ROW_GROUPS, _KEY_VALUE_METADATA = 2, 3, 4, 5  # of FileMetaData
_TYPE, _TYPE_LENGTH = 1, 2  # of SchemaElement


class ParquetOutput:
    """Passes a file with `schema` to `write`. `leaves` has the field of each Parquet column.

    A leaf with the INT96 mark must be binary(12), whose pages are encoded as those of INT96 are.
    """

    def __init__(
        self,
        write: Callable[[bytes], object],
        schema: pa.Schema,
        leaves: Sequence[pa.Field],
        codec: str,
    ) -> None:
        self._write, self._schema, self._leaves, self._codec = write, schema, leaves, codec
        self._row_groups: list[EncodedStruct] = []
        self._row_count = 0
        self._offset = len(PARQUET_MAGIC)
        write(PARQUET_MAGIC)

    def write_row_group(self, table: pa.Table) -> None:
        metadata, byte_count = self._write_pages(table)
        (row_group,) = metadata[_ROW_GROUPS]
        shift = self._offset - len(PARQUET_MAGIC)
        chunks = [_build_chunk(c[3], leaf, shift) for c, leaf in zip(row_group[1], self._leaves)]
        # total_byte_size, num_rows, file_offset and total_compressed_size
        sizes = {2: row_group[2], 3: len(table), 5: self._offset, 6: byte_count}
        self._row_groups.append(encode_struct({1: chunks, **_convert_to_int64(sizes)}))
        self._row_count += len(table)
        self._offset += byte_count
        if sum(map(len, self._row_groups)) > MAX_FOOTER_BYTES * 0.9:
            raise JobError(
                f"a part of the output would have a Parquet footer of {MAX_FOOTER_BYTES >> 20} MiB "
                f"for its {len(self._leaves):,} columns: raise mapreduce.job.reduces"
            )

    def write_footer(self, key_value_metadata: Mapping[bytes, bytes]) -> None:
        metadata, _ = self._write_pages(None)
        leaf_elements = (element for element in metadata[_SCHEMA] if _TYPE in element)
        for element, leaf in zip(leaf_elements, self._leaves):
            if is_int96(leaf):
                element.update({_TYPE: INT96, _TYPE_LENGTH: None})
            restore_annotation(element, (leaf.metadata or {}).get(ANNOTATION_KEY))
        metadata[_ROW_COUNT] = Int64(self._row_count)
        metadata[_ROW_GROUPS] = self._row_groups
        metadata[_KEY_VALUE_METADATA] = [{1: k, 2: v} for k, v in key_value_metadata.items()]
        footer = encode_struct(metadata)
        self._write(footer + len(footer).to_bytes(4, "little") + PARQUET_MAGIC)

    def _write_pages(self, table: pa.Table | None) -> tuple[Struct, int]:
        """Write the pages of a file of `table`. Return that file's FileMetaData and their size."""
        sink = _Sink()
        with pq.ParquetWriter(
            sink,
            self._schema,
            compression=self._codec,
            data_page_version="1.0",  # the default varies, and old readers have only this one
            store_schema=False,
            write_page_checksum=True,
        ) as writer:
            if table is not None:
                sink.forward = self._write
                writer.write_table(table, row_group_size=len(table))
                sink.forward = None
        if sink.error:
            raise sink.error
        return decode_struct(sink.getvalue(), len(PARQUET_MAGIC))[0], sink.forwarded_bytes


class _Sink(io.BytesIO):
    """A file in memory, except that its writes go to `forward` while that is set."""

    forward: Callable[[bytes], object] | None = None
    forwarded_bytes = 0
    error: BaseException | None = None  # from `forward`; PyArrow would replace it with its own

    def write(self, data: bytes) -> int:  # type: ignore[override]
        if self.error:
            return len(data)
        if not self.forward:
            return super().write(data)
        try:
            self.forward(data)
        except BaseException as error:
            self.error = error
        self.forwarded_bytes += len(data)
        return len(data)


def _convert_to_int64(fields: Struct) -> Struct:
    return {key: Int64(value) if type(value) is int else value for key, value in fields.items()}


def _build_chunk(metadata: Struct, leaf: pa.Field, shift: int) -> Struct:
    """Return a ColumnChunk with the ColumnMetaData `metadata`, for pages moved by `shift` bytes."""
    statistics = metadata.get(12, {})
    has_annotation = ANNOTATION_KEY in (leaf.metadata or ())
    is_unordered = is_int96(leaf) or (has_annotation and not pa.types.is_temporal(leaf.type))
    value_bytes = max(len(statistics.get(key, b"")) for key in (5, 6))  # max_value, min_value
    if is_unordered or value_bytes > _MAX_STATISTIC_BYTES:
        statistics = {3: statistics.get(3)}  # null_count
    chunk: Struct = {
        1: INT96 if is_int96(leaf) else metadata[1],
        **{key: metadata[key] for key in (2, 3, 4)},  # encodings, path_in_schema, codec
        **{key: Int64(metadata[key]) for key in (5, 6, 7)},  # num_values and the two sizes
        **{key: Int64(metadata[key] + shift) for key in (9, 11) if key in metadata},  # page offsets
        12: _convert_to_int64(statistics),
        13: metadata.get(13),  # encoding_stats
    }
    return {2: Int64(0), 3: chunk}
