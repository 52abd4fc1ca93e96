"""A split of a Parquet file as a table: its own columns, and those of its partition directories."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa

from streamjobs.errors import JobError, MissingColumnError, quote_excerpt
from streamjobs.io.arrow_layouts import to_plain_array
from streamjobs.io.blocks import to_bytes
from streamjobs.io.column_text import format_csv_lines, join_texts
from streamjobs.io.columns import find_column, normalize_column_name
from streamjobs.io.csv_writer import quote_fields
from streamjobs.io.parquet_reader import ParquetReader
from streamjobs.io.partitions import PartitionColumn
from streamjobs.io.schemas import replace_fields
from streamjobs.io.splits import FileSplit

ColumnPath = tuple[int, ...]  # the index of a column, then that of a member in each struct


class ParquetTable:
    """Reads `split` from the seekable `file`, and calls `on_batch` for each batch."""

    def __init__(self, file: IO[bytes], split: FileSplit, on_batch: Callable[[], None]) -> None:
        self.name, self._on_batch = split.file.name, on_batch
        self._byte_range = split.start, split.stop if split.stop < split.file.size else None
        self._reader = ParquetReader(file, self.name)
        self.file_schema = self.schema = self._reader.schema
        stored_names = set(map(normalize_column_name, self.schema.names))
        self._partition_values = []
        for column in split.file.partition_columns:
            if normalize_column_name(column.name) not in stored_names:
                value = _to_scalar(column)
                fields = [*self.schema, pa.field(column.name, value.type)]
                self.schema = replace_fields(self.schema, fields)
                self._partition_values.append(value)
        if not self.schema.names:
            raise JobError(f"{self.name} has no columns")

    def read_batches(self, column_indexes: Sequence[int] | None = None) -> Iterator[Any]:
        """Yield record batches of the columns at the ascending `column_indexes`, or of all."""
        indexes = range(len(self.schema)) if column_indexes is None else column_indexes
        schema = pa.schema([self.schema.field(index) for index in indexes])
        stored_count = len(self.file_schema)
        stored_indexes = [index for index in indexes if index < stored_count]
        values = [self._partition_values[i - stored_count] for i in indexes if i >= stored_count]
        for batch in self._reader.read_batches(stored_indexes, *self._byte_range):
            if values:
                columns = [*batch.columns, *(pa.repeat(value, len(batch)) for value in values)]
                batch = pa.RecordBatch.from_arrays(columns, schema=schema)
            self._on_batch()
            yield batch

    def read_column(self, path: ColumnPath) -> Iterator[Any]:
        """Yield the values at `path`, as an array for each batch."""
        for batch in self.read_batches(path[:1]):
            yield select_member(batch.column(0), path[1:])

    def read_csv_blocks(self) -> Iterator[bytes]:
        """Yield the rows as blocks of CSV, after the header if this is the file's first split."""
        if not self._byte_range[0]:
            yield to_bytes(",".join(quote_fields(self.schema.names)) + "\n")
        for batch in self.read_batches():
            yield join_texts(format_csv_lines(batch.columns), b"\n") + b"\n"

    def get_path(self, field: str) -> ColumnPath:
        """Return the path of `field`: a column's name or number, or a dotted path into a struct."""
        if (path := find_path(self.schema, field, self.name)) is None:
            columns = quote_excerpt(", ".join(_list_paths(self.schema)), 200)
            raise MissingColumnError(
                f"{self.name} has no column {field!r}: its columns are {columns}"
            )
        return path


def find_path(fields: Any, path: str, file_name: str) -> ColumnPath | None:
    """Return the indexes of the dotted `path` in `fields`, a schema or a struct type.

    >>> schema = pa.schema({"a.b": pa.int8(), "C": pa.struct({"x": pa.int8(), "id": pa.int8()})})
    >>> [find_path(schema, path, "example") for path in ("a.b", "c.id", "2", "3", "a.b.c")]
    [(0,), (1, 1), (1,), None, None]
    """
    names, parts = [field.name for field in fields], path.split(".")
    for part_count in range(len(parts), 0, -1):  # a name may contain dots
        index = find_column(names, ".".join(parts[:part_count]), file_name)
        if index is None or index >= len(names):
            continue
        if part_count == len(parts):
            return (index,)
        member_fields = fields[index].type if pa.types.is_struct(fields[index].type) else []
        if members := find_path(member_fields, ".".join(parts[part_count:]), file_name):
            return (index, *members)
    return None


def select_member(column: Any, member_indexes: Sequence[int]) -> Any:
    """Return a member of the structs in `column`. It is null wherever a struct above it is."""
    for index in member_indexes:
        column = to_plain_array(column).flatten()[index]
    return column


def _list_paths(fields: Any, prefix: str = "") -> Iterator[str]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _list_paths(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _to_scalar(column: PartitionColumn) -> Any:
    if isinstance(column.value, str):  # a directory's name may not be UTF-8
        return pa.array([to_bytes(column.value)]).view(pa.string())[0]
    return pa.scalar(column.value, pa.type_for_alias(column.type_name))
