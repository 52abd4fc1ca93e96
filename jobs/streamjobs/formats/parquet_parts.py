"""Parquet as the format of a job's parts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from streamjobs.errors import JobError
from streamjobs.formats.lines import Lines
from streamjobs.io.columns import normalize_column_name
from streamjobs.mapreduce.formats import PartFormat
from streamjobs.mapreduce.output_buffer import Write

_CODECS_BY_SUFFIX = {"": "snappy", ".gz": "gzip", ".zst": "zstd"}


class ParquetParts(PartFormat):
    """Writes the lines of ``Rows(encodes_rows=True)`` with the schema of its input.

    :param count_column: the name of a first column, whose values come from `prepend_count`
    """

    suffix = ".parquet"

    def __init__(self, input_format: Lines, count_column: str | None = None) -> None:
        self._input_format, self._count_column = input_format, count_column

    @staticmethod
    def prepend_count(count: int, line: bytes) -> bytes:
        from streamjobs.io.row_codec import encode_count

        return encode_count(count) + line

    def write_part(
        self, record_lists: Iterable[list[Any]], write: Write, compression_suffix: str
    ) -> None:
        if compression_suffix not in _CODECS_BY_SUFFIX:
            raise JobError(f"Parquet has no {compression_suffix} codec: use --compress gz or zst")
        if not (table := self._input_format.headers.resolve_table()):
            raise JobError(
                "the input has no Parquet file, so there is no schema for Parquet output"
            )
        import pyarrow as pa

        from streamjobs.formats.parquet_rows import deserialize_schema
        from streamjobs.io.parquet_writer import write_parquet
        from streamjobs.io.schemas import replace_fields

        schema = deserialize_schema(table.schema)
        if name := self._count_column:
            if name in map(normalize_column_name, schema.names):
                raise JobError(f"the input already has a column {name!r}: rename it")
            schema = replace_fields(schema, [pa.field(name, pa.int64(), nullable=False), *schema])
        write_parquet(record_lists, schema, write, _CODECS_BY_SUFFIX[compression_suffix])
