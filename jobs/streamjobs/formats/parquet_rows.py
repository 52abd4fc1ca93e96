"""Reads the rows of a Parquet split for `Lines` and `Rows`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from streamjobs.errors import JobError
from streamjobs.formats.headers import TableHeaders, match_columns
from streamjobs.formats.lines import BLANK_LINES, DroppedRows
from streamjobs.formats.row_batches import ArrowRowBatch, RowBatch
from streamjobs.io import typed_keys
from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_layouts import to_plain_type
from streamjobs.io.arrow_scan import find_blank_values
from streamjobs.io.column_text import format_csv_lines, format_json_objects
from streamjobs.io.keys import KeyRule, RowKeys
from streamjobs.io.parquet import ColumnPath, ParquetTable, select_member
from streamjobs.io.row_codec import encode_rows
from streamjobs.io.schemas import conform_batch, unite_schemas
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.counters import TaskContext

if TYPE_CHECKING:
    from streamjobs.io.versions import VersionRanker

_FileSchema = tuple[int, str, bytes]  # a file's index, its name and its serialized schema
_MIN_ARROW_ROWS = 1024  # for fewer, a batch of lists is cheaper than two more batches
_match_columns = lru_cache(8)(match_columns)  # each batch of a file has the same columns


def deserialize_schema(data: bytes) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(data))


def unite_serialized_schemas(
    main_schemas: Sequence[_FileSchema], side_schemas: Sequence[_FileSchema]
) -> tuple[bytes, bytes]:
    """Return the union of `main_schemas`, and the same with types that fit the side input too."""
    schema = unite_schemas([(name, deserialize_schema(data)) for _, name, data in main_schemas])
    key_fields = list(schema)
    for _, name, data in side_schemas:
        side_schema = deserialize_schema(data)
        for index, side_index in enumerate(match_columns(side_schema.names, schema.names)):
            if side_index is not None:
                fields = key_fields[index], side_schema.field(side_index)
                with suppress(JobError):  # such columns are compared by their text
                    [key_fields[index]] = unite_schemas([(name, pa.schema([f])) for f in fields])
    return schema.serialize().to_pybytes(), pa.schema(key_fields).serialize().to_pybytes()


class ParquetRowReader:
    """Reads `table`, which is that of `split`, and gives its rows the united columns.

    :param context: counts the rows. It is None for side input, which does not count as read.
    """

    def __init__(
        self,
        table: ParquetTable,
        split: SplitReader,
        headers: TableHeaders,
        context: TaskContext | None,
    ) -> None:
        self._table, self._split, self._context = table, split, context
        self._united = united = headers.united
        self._schema = self._key_schema = None
        if united and united.schema:
            self._schema, self._key_schema = map(deserialize_schema, united[1:])
        # Side input is often earlier output, in partition directories that the input lacks.
        self._row_width = len(table.schema if context or united else table.file_schema)
        headers.add_schema(table.schema if context else table.file_schema, split, not context)
        split.record_count = 0

    def read_batches(
        self,
        skip_blank: bool,
        dropped_rows: DroppedRows | None = None,
        column_indexes: Sequence[int] | None = None,
    ) -> Iterator[Any]:
        """Yield record batches of the columns at `column_indexes`, or of all.

        :param skip_blank: drop the rows that print as blank lines
        :param dropped_rows: if given, it gets those rows, as JSON, before their batch is yielded
        """
        for batch in self._table.read_batches(column_indexes):
            if self._context:
                self._split.record_count = (self._split.record_count or 0) + len(batch)
            if skip_blank and len(self._table.schema) == 1:
                is_blank = find_blank_values(self.format_line_column(batch))
                if self._context:
                    self._context.count_dropped(BLANK_LINES, int(is_blank.sum()))
                if dropped_rows is not None:
                    records = _format_records(batch.filter(is_blank))
                    dropped_rows += [(BLANK_LINES, record) for record in records]
                batch = batch.filter(~is_blank)
            yield batch

    def read_keyed_rows(
        self,
        rule: KeyRule,
        version_path: ColumnPath | None,
        encodes_rows: bool,
        skip_blank: bool,
        dropped_rows: DroppedRows | None,
        *,
        use_arrow: bool = False,
    ) -> Iterator[Any]:
        """Yield the rows with their keys. Their lines are CSV or, with `encodes_rows`, bytes.

        Each batch is a `RowBatch` or, with `use_arrow` and no key errors, an `ArrowRowBatch`.
        """
        paths = [self._table.get_path(field) for field in rule.fields]
        is_own_key = not (paths or rule.changes_text or self._united or encodes_rows)
        for batch in self.read_batches(skip_blank, dropped_rows):
            keys, key_errors = self._extract_keys(rule, batch, paths)
            lines = None
            if self._context and encodes_rows:
                lines = encode_rows(self._conform(batch))
            elif self._context:
                lines = keys if is_own_key else self.format_line_column(batch)
            parts = [(slice(None), key_errors)]
            if use_arrow and key_errors:
                parts = list(_split_at_errors(len(batch), key_errors))
            for part, errors in parts:
                part_keys = keys[part]
                part_lines = part_keys if lines is keys else None if lines is None else lines[part]
                rows = _build_arrow_batch(batch[part], part_keys, part_lines, version_path)
                if use_arrow and not errors:
                    yield rows
                else:
                    yield self._to_row_batch(rows, batch[part], rule, errors, encodes_rows)

    def read_keys(
        self,
        rule: KeyRule,
        version_path: ColumnPath | None,
        skip_blank: bool,
        *,
        use_arrow: bool = False,
    ) -> Iterator[Any]:
        """Like `read_keyed_rows`, but without lines. It reads only the columns that it needs."""
        if not rule.fields:
            yield from self.read_keyed_rows(
                rule, version_path, False, skip_blank, None, use_arrow=use_arrow
            )
            return
        paths = [self._table.get_path(field) for field in rule.fields]
        indexes = sorted({path[0] for path in [*paths, version_path] if path})
        key_paths = [(indexes.index(path[0]), *path[1:]) for path in paths]
        read_version_path = version_path and (indexes.index(version_path[0]), *version_path[1:])
        has_key_errors = False
        for batch in self.read_batches(skip_blank, None, indexes):
            keys, key_errors = self._extract_keys(rule, batch, key_paths)
            if key_errors:
                has_key_errors = True
                valid_indexes = np.delete(np.arange(len(batch)), list(key_errors))
                batch, keys = batch.take(valid_indexes), keys.take(valid_indexes)
            rows = _build_arrow_batch(batch, keys, None, read_version_path)
            yield rows if use_arrow else self._to_row_batch(rows, batch, rule, {})
        if has_key_errors:  # those rows are compared whole, which takes the other columns
            for batch in self.read_batches(skip_blank):
                batch = _take_rows(batch, list(self._extract_keys(rule, batch, paths)[1]))
                keys, key_errors = self._extract_keys(rule, batch, paths)
                rows = _build_arrow_batch(batch, keys, None, version_path)
                yield self._to_row_batch(rows, batch, rule, key_errors)

    def get_key_types(self, rule: KeyRule) -> list[str | None]:
        return list(map(typed_keys.get_key_type, self._get_field_types(rule)))

    def format_lines(self, batch: Any) -> list[str]:
        """Return the rows of `batch` as the job prints them."""
        return to_strings(self.format_line_column(batch))

    def format_line_column(self, batch: Any) -> pa.BinaryArray:
        """Like `format_lines`, as an array."""
        return self._format_united(self._conform(batch))

    def _extract_keys(
        self, rule: KeyRule, batch: Any, paths: Sequence[ColumnPath]
    ) -> tuple[pa.BinaryArray, dict[int, str]]:
        """Return the keys and the key errors. `_to_row_batch` completes the keys with errors."""
        if not paths:
            return typed_keys.normalize_keys(rule, self._format_whole_keys(batch)), {}
        return typed_keys.extract_keys(rule, _select_columns(batch, paths))

    def _to_row_batch(
        self,
        rows: ArrowRowBatch,
        batch: Any,
        rule: KeyRule,
        key_errors: dict[int, str],
        encodes_rows: bool = False,
    ) -> RowBatch:
        """Return as lists the `rows` of `batch`."""
        row_keys = RowKeys(to_strings(rows.keys), key_errors)
        if key_errors:
            whole_keys = self._format_whole_keys(_take_rows(batch, list(key_errors)))
            rule.append_lines(row_keys, to_strings(whole_keys))
        lines: list[Any] = []
        if rows.lines is rows.keys:
            lines = row_keys.keys
        elif rows.lines is not None:
            lines = _to_list(rows.lines) if encodes_rows else to_strings(rows.lines)
        versions = pa.nulls(len(batch)) if rows.versions is None else rows.versions
        rank_versions = partial(_rank_versions, versions)
        nested_fields = [
            index
            for index, field_type in enumerate(self._get_field_types(rule))
            if pa.types.is_nested(to_plain_type(field_type))
        ]
        format_records = partial(_format_records, batch)
        return RowBatch(
            row_keys, lines, rows.get_text, rank_versions, format_records, nested_fields
        )

    def _get_field_types(self, rule: KeyRule) -> Iterator[Any]:
        for path in map(self._table.get_path, rule.fields):
            parent = self._table.schema
            for index in path:
                parent = parent.field(index).type
            yield parent

    def _conform(self, batch: Any) -> Any:
        return conform_batch(batch, self._schema, self._table.name) if self._schema else batch

    def _format_whole_keys(self, batch: Any) -> pa.BinaryArray:
        """Return lines that are equal for equal rows, of the main input or of side input."""
        if not self._key_schema:
            return self._format_united(batch.select(range(self._row_width)))
        if self._context:
            return self._format_united(conform_batch(batch, self._key_schema, self._table.name))
        indexes = _match_columns(tuple(self._key_schema.names), tuple(batch.schema.names))
        for index, key_index in enumerate(indexes):
            if key_index is not None:
                schema = pa.schema([self._key_schema.field(key_index).with_nullable(True)])
                with suppress(JobError):
                    [column] = conform_batch(
                        batch.select([index]), schema, self._table.name
                    ).columns
                    batch = batch.set_column(index, batch.schema.names[index], column)
        return self._format_united(batch)

    def _format_united(self, batch: Any) -> pa.BinaryArray:
        columns = batch.columns
        if self._united:
            indexes = _match_columns(tuple(batch.schema.names), self._united.header.column_names)
            if set(indexes) != {None}:
                nulls = pa.nulls(len(batch), pa.string())
                columns = [nulls if index is None else columns[index] for index in indexes]
        return format_csv_lines(columns)


def _split_at_errors(
    row_count: int, key_errors: dict[int, str]
) -> Iterator[tuple[slice, dict[int, str]]]:
    """Yield slices of the rows with their own key errors. A long run without errors is a slice."""
    start = run_start = 0
    errors: dict[int, str] = {}
    for index in [*key_errors, row_count]:
        if index - run_start >= _MIN_ARROW_ROWS:
            if errors:
                yield slice(start, run_start), errors
            yield slice(run_start, index), {}
            start, errors = index, {}
        if index < row_count:
            errors[index - start], run_start = key_errors[index], index + 1
    if errors:
        yield slice(start, row_count), errors


def _select_columns(batch: Any, paths: Sequence[ColumnPath]) -> list[Any]:
    return [select_member(batch.column(path[0]), path[1:]) for path in paths]


def _take_rows(batch: Any, indexes: list[int]) -> Any:
    return batch.take(pa.array(indexes, pa.int32()))


def _format_records(batch: Any) -> list[str]:
    return to_strings(format_json_objects(batch.schema.names, batch.columns))


def _to_list(values: pa.BinaryArray) -> list[bytes]:
    return list(values.to_numpy(zero_copy_only=False))


def _build_arrow_batch(
    batch: Any, keys: pa.BinaryArray, lines: pa.BinaryArray | None, version_path: ColumnPath | None
) -> ArrowRowBatch:
    return ArrowRowBatch(
        keys,
        lines,
        _select_columns(batch, [version_path])[0] if version_path else None,
        lambda index: to_strings(format_csv_lines(batch.slice(index, 1).columns))[0],
        lambda: format_json_objects(batch.schema.names, batch.columns),
    )


def _rank_versions(
    column: Any, ranker: VersionRanker, record_indexes: Sequence[int]
) -> tuple[list[bytes], list[int]]:
    """Like `VersionRanker.rank_fields`, for the typed `column`."""
    from streamjobs.io.version_columns import encode_typed_versions

    versions, is_missing = encode_typed_versions(column, ranker, record_indexes)
    return _to_list(versions), np.flatnonzero(is_missing).tolist()
