"""Reads a Parquet file as Arrow record batches, in bounded memory."""

from __future__ import annotations

import mmap
import struct
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from streamjobs.errors import JobError, RetryableError, describe_error
from streamjobs.io.parquet_columns import (
    INT96_DTYPE,
    STORED_SCHEMA_KEY,
    Part,
    assemble_arrays,
    build_columns,
    decode_stored_fields,
    estimate_null_size,
)
from streamjobs.io.parquet_footer import (
    INT96,
    Footer,
    RefusedFileError,
    RowGroup,
    Source,
    UnsupportedFeatureError,
)
from streamjobs.io.parquet_pages import find_pages, open_rows, read_page, write_decompressed
from streamjobs.io.parquet_sizes import (
    READ_BUFFER_BYTES,
    ChunkProfile,
    check_row_size,
    plan_row_counts,
)

_BATCH_BYTES, _BATCH_ROWS = 2 << 20, 1 << 15
_READ_BYTES = 8 << 20  # more than _BATCH_BYTES, because predicted sizes are upper bounds
_LARGE_PAGE_BYTES = 16 << 20
_COLUMN_GROUP_BYTES = 64 << 20  # for the pages of the columns that are decoded together
# What invalid metadata or pages raise, here or in PyArrow
_DAMAGE_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RecursionError,
    TypeError,
    ValueError,
    pa.ArrowException,
    struct.error,
)


class ParquetReader:
    """Reads the seekable `file`, and leaves it open. `file_name` is for error messages.

    `schema` has the file's key-value metadata. An INT96 column is a naive timestamp with INT96_KEY
    in its field metadata, in nanoseconds only if a value in the file needs them.
    """

    def __init__(self, file: IO[bytes], file_name: str) -> None:
        self._file_name = file_name
        self._source = Source(file, file_name)
        with self._translate_errors():
            self._footer = Footer(self._source)
            metadata = dict(self._footer.metadata)
            stored_fields = decode_stored_fields(metadata)
            metadata.pop(STORED_SCHEMA_KEY, None)
            self._columns = build_columns(
                self._read_fields(),
                stored_fields,
                self._choose_int96_units(),
                [leaf.annotation for leaf in self._footer.leaves],
            )
        fields = [column.field for column in self._columns]
        self.schema: pa.Schema = pa.schema(fields, metadata or None)

    def read_batches(
        self, column_indexes: Sequence[int] | None = None, start: int = 0, stop: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows of the row groups whose first page is in bytes `start` to `stop`.

        Only the top-level columns at the ascending `column_indexes` are read. A batch has at most
        _BATCH_ROWS rows, and one row or about _BATCH_BYTES at most with dictionaries decoded.
        """
        indexes = range(len(self._columns)) if column_indexes is None else column_indexes
        columns = [self._columns[index] for index in indexes]
        schema = pa.schema([column.field for column in columns], self.schema.metadata)
        leaf_indexes = [index for column in columns for index in column.leaves]
        max_row_count = _BATCH_BYTES // (sum(map(estimate_null_size, columns)) or 1) or 1
        batches = (
            pa.RecordBatch.from_arrays(assemble_arrays(columns, parts), schema=schema)
            if columns
            else pa.RecordBatch.from_struct_array(parts[0].array)
            for row_group in self._footer.find_row_groups(leaf_indexes, start, stop)
            for large_parts in self._read_row_group(row_group)
            for parts in _split_rows(large_parts, _BATCH_BYTES, max_row_count)
        )
        while True:
            with self._translate_errors():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def _read_fields(self) -> list[pa.Field]:
        try:
            return list(self._open_row_group(RowGroup(0, {})).schema_arrow)
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if "thrift" in str(error):  # the schema cannot even be deserialized
                raise
            cause = describe_error(error)[:200]
            raise UnsupportedFeatureError(f"a nonstandard schema ({cause})") from error

    def _choose_int96_units(self) -> dict[int, str]:
        """Return the time unit of each INT96 leaf, by index."""
        footer = self._footer
        units = {i: "us" for i, leaf in enumerate(footer.leaves) if leaf.physical_type == INT96}
        is_from_spark = footer.created_by.startswith(b"parquet-mr") and any(
            key.startswith(b"org.apache.spark.") for key in footer.metadata
        )
        if not units or is_from_spark:  # Spark's timestamps are in microseconds
            return units
        for row_group in footer.find_row_groups(list(units)):
            for index, chunk in row_group.chunks.items():
                leaf = footer.leaves[index]
                for page in find_pages(self._source, leaf, chunk):
                    if units[index] == "us" and not page.has_indexes:
                        data = read_page(self._source, leaf, chunk, page).values
                        values = np.frombuffer(data, INT96_DTYPE, len(data) // 12)
                        units[index] = "ns" if (values["nanoseconds"] % 1000).any() else "us"
        return units

    def _read_row_group(self, row_group: RowGroup) -> Iterator[list[Part]]:
        """Yield consecutive rows of `row_group`, as a struct array for each group of columns."""
        if not row_group.chunks:
            for start in range(0, row_group.row_count, _BATCH_ROWS):
                row_count = min(_BATCH_ROWS, row_group.row_count - start)
                yield [Part(pa.Array.from_buffers(pa.struct([]), row_count, [None]), range(0))]
            return
        groups = self._group_columns(row_group)
        read_bytes = _READ_BYTES // len(groups)
        streams = [self._read_columns(group, row_group.row_count, read_bytes) for group in groups]
        if len(groups) == 1:
            yield from ([part] for part in streams[0])
            return
        # PyArrow holds a page of each column that it reads, so the groups are read one at a time.
        with tempfile.TemporaryFile(dir=".") as file:
            yield from _zip_groups([_SpilledGroup(parts, file, read_bytes) for parts in streams])

    def _group_columns(self, row_group: RowGroup) -> list[dict[int, ChunkProfile]]:
        """Return the chunks' profiles by leaf index, in groups that fit _COLUMN_GROUP_BYTES."""
        groups: list[dict[int, ChunkProfile]] = []
        group_bytes = 0
        for index, chunk in row_group.chunks.items():
            leaf = self._footer.leaves[index]
            profile = ChunkProfile(self._source, leaf, chunk, row_group.row_count)
            group_bytes += profile.memory_bytes
            if not groups or group_bytes > _COLUMN_GROUP_BYTES:
                groups.append({})
                group_bytes = profile.memory_bytes
            groups[-1][index] = profile
        return groups

    def _read_columns(
        self, profiles: dict[int, ChunkProfile], row_count: int, read_bytes: int
    ) -> Iterator[Part]:
        chunks = {index: profile.chunk for index, profile in profiles.items()}
        mapping = None
        if max(profile.max_page_size for profile in profiles.values()) > _LARGE_PAGE_BYTES:
            # PyArrow would hold up to three copies of a page, and of a mapped file it holds none.
            with tempfile.TemporaryFile(dir=".") as file:
                for index, chunk in chunks.items():
                    leaf = self._footer.leaves[index]
                    chunks[index] = write_decompressed(self._source, leaf, chunk, file)
                file.flush()
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        reader = self._open_row_group(RowGroup(row_count, chunks), mapping)
        row_counts = plan_row_counts(list(profiles.values()), read_bytes, _BATCH_ROWS)
        leaves = range(min(chunks), max(chunks) + 1)
        for array in map(open_rows(reader, list(chunks)), row_counts):
            if mapping:
                mapping.madvise(mmap.MADV_DONTNEED)
            yield Part(array, leaves)

    def _open_row_group(
        self, row_group: RowGroup, mapping: mmap.mmap | None = None
    ) -> pq.ParquetReader:
        """Return a reader of `row_group`, whose pages are in `mapping` or else in the file."""
        reader = pq.ParquetReader()
        reader.open(
            pa.BufferReader(mapping) if mapping else pa.PythonFile(self._source, "r"),
            metadata=self._footer.build_metadata(row_group),
            buffer_size=0 if mapping else READ_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        return reader

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        name = self._file_name
        try:
            yield
        except RetryableError:
            raise
        except RefusedFileError as error:
            raise JobError(f"{name} {error}") from error
        except MemoryError as error:
            raise JobError(f"ran out of memory reading {name}: allow tasks 512 MiB") from error
        except pa.ArrowNotImplementedError as error:
            refusal = UnsupportedFeatureError(f"a feature ({describe_error(error)[:200]})")
            raise JobError(f"{name} {refusal}") from error
        except _DAMAGE_ERRORS as error:
            cause = describe_error(error)[:200]
            if getattr(error, "errno", None):  # PyArrow's have none, and Source handles the file's
                raise JobError(f"cannot write a temporary file to read {name}: {cause}") from error
            raise JobError(f"{name} is truncated or damaged: {cause}") from error


def _split_rows(parts: list[Part], max_bytes: int, max_row_count: int) -> Iterator[list[Part]]:
    """Yield consecutive slices of the equally long `parts`, of one row or `max_bytes` at most."""
    row_count, size = len(parts[0].array), sum(part.array.nbytes for part in parts)
    if row_count == 1 or (size <= max_bytes and row_count <= max_row_count):
        check_row_size(size // row_count)
        yield parts
        return
    step = min(max_row_count, max(1, int(row_count * 0.95 * max_bytes / size)))
    for start in range(0, row_count, step):
        slices = [Part(array[start : start + step], leaves) for array, leaves in parts]
        yield from _split_rows(slices, max_bytes, max_row_count)


class _SpilledGroup:
    """Appends the rows of a group of columns to `file`, and reads them back.

    It buffers twice `max_bytes` at most, or else only the next row.
    """

    def __init__(self, parts: Iterable[Part], file: IO[bytes], max_bytes: int) -> None:
        self._file, self._max_bytes = file, max_bytes
        self._extents: deque[_Extent] = deque()
        for part in parts:
            for ((array, self._leaves),) in _split_rows([part], max_bytes, _BATCH_ROWS):
                # PyArrow 21's from_struct_array ignores the length of a slice.
                self._schema = pa.schema(array.type)
                data = pa.RecordBatch.from_arrays(array.flatten(), schema=self._schema).serialize()
                offset, compressed_size = file.tell(), file.write(pa.compress(data, "lz4"))
                self._extents.append(_Extent(offset, compressed_size, len(data), array.nbytes))
        self._buffer: list[pa.StructArray] = []

    def peek_rows(self) -> pa.StructArray | None:
        """Return the next rows without consuming them, or None after the last."""
        size = sum(array.nbytes for array in self._buffer)
        while self._extents:
            size += self._extents[0].array_size
            if self._buffer and size > 2 * self._max_bytes:
                break
            offset, compressed_size, serialized_size, _ = self._extents.popleft()
            self._file.seek(offset)
            data = pa.decompress(self._file.read(compressed_size), serialized_size, "lz4")
            self._buffer.append(pa.ipc.read_record_batch(data, self._schema).to_struct_array())
        if len(self._buffer) > 1:
            self._buffer = [pa.concat_arrays(self._buffer)]
        return self._buffer[0] if self._buffer else None

    def pop_rows(self, row_count: int) -> Part:
        """Consume the first `row_count` of the rows that `peek_rows` returned."""
        (array,) = self._buffer
        self._buffer = [array[row_count:]] if row_count < len(array) else []
        return Part(array[:row_count], self._leaves)


class _Extent(NamedTuple):
    offset: int
    compressed_size: int
    serialized_size: int
    array_size: int


def _zip_groups(groups: Sequence[_SpilledGroup]) -> Iterator[list[Part]]:
    """Yield the same rows of each of `groups`."""
    while True:
        row_count, first_row_bytes = _BATCH_ROWS, 0
        for group in groups:
            if (array := group.peek_rows()) is None:
                return
            row_count = min(row_count, len(array))
            first_row_bytes += array[:1].nbytes
            check_row_size(first_row_bytes)
        yield [group.pop_rows(row_count) for group in groups]
