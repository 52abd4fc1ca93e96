"""Finds the one set of columns that the tables of a job's input are printed with.

A map task assumes that every table has the columns of its own, and sends those to each reducer.
If they differ, a reducer unites them by name, and the job restarts with the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from hashlib import sha256
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from streamjobs.errors import JobError, RestartRequired, quote_difference
from streamjobs.io.columns import find_column, normalize_column_name
from streamjobs.io.csv_writer import quote_field, quote_fields
from streamjobs.io.rows import RowReader, get_header_key
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import BROADCAST, TaskContext
from streamjobs.mapreduce.serialization import deserialize_object, serialize_object

if TYPE_CHECKING:
    import pyarrow as pa

_HINT_NAME = "columns"
_HEADER, _SCHEMA = "header", "schema"
_MAX_QUOTED_HEADER_LENGTH = 60  # for longer headers, an error quotes only the differing column


class Header(NamedTuple):
    file_index: int
    file_name: str
    line: str
    delimiter: str
    has_row_numbers: bool  # rows start with a field that the header line omits
    column_names: tuple[str, ...]
    is_certain: bool  # a schema, or the job's column names, show that this is a header


class UnitedTable(NamedTuple):
    """The columns of the whole input. Schemas are serialized, and empty if no file is Parquet."""

    header: Header
    schema: bytes = b""
    key_schema: bytes = b""  # for comparing whole rows with side input, whose types may be wider


class TableHeaders:
    """The headers and schemas of the input. `fields` are the columns that the job names."""

    def __init__(self, context: TaskContext, config: JobConfig, fields: Sequence[str]) -> None:
        self._context, self._config, self._fields = context, config, fields

    @cached_property
    def united(self) -> UnitedTable | None:
        """What a map task converts each row to, or None if rows keep their columns."""
        hint = self._config.input_hints.get(_HINT_NAME)
        return deserialize_object(hint.encode()) if hint else None

    def add_header(self, reader: RowReader, split: SplitReader, is_side_input: bool) -> None:
        if reader.header_line is not None:
            header = Header(
                split.file_index,
                split.name,
                reader.header_line,
                reader.delimiter,
                reader.has_row_numbers,
                tuple(reader.header),
                not all(field.isdecimal() for field in self._fields),
            )
            self._broadcast(_HEADER, is_side_input, reader.header_key, header)

    def add_schema(self, schema: pa.Schema, split: SplitReader, is_side_input: bool) -> None:
        header = _build_csv_header(split.file_index, split.name, schema.names)
        self._broadcast(_HEADER, is_side_input, get_header_key(",", schema.names), header)
        # Of the file's metadata, only GeoParquet's describes its values.
        geo_metadata = (schema.metadata or {}).get(b"geo", b"")
        digest = sha256(schema.remove_metadata().serialize().to_pybytes() + geo_metadata).digest()
        value = split.file_index, split.name, schema.serialize().to_pybytes()
        self._broadcast(_SCHEMA, is_side_input, digest, value)

    def create_line_converter(
        self, reader: RowReader, is_side_input: bool
    ) -> Callable[[list[str]], list[str]]:
        """Return a function that gives rows of `reader` the united columns. No field changes."""
        if self.united and reader.delimiter == self.united.header.delimiter != " ":
            indexes = match_columns(reader.header, self.united.header.column_names)
            if indexes != list(range(len(reader.header))) and set(indexes) != {None}:
                unnamed = set() if is_side_input else set(range(len(reader.header))) - set(indexes)
                return partial(_reorder_fields, reader, indexes, sorted(unnamed))
        return keep_lines

    def resolve_table(self) -> UnitedTable | None:
        """Return the input's columns, in a reducer, or None if it has no header.

        Raises RestartRequired if the tables differ, or JobError if they cannot be united.
        """
        if self.united:
            return self.united
        headers, schemas = self._get_values(_HEADER, False), self._get_values(_SCHEMA, False)
        side_headers, side_schemas = (
            self._get_values(_HEADER, True),
            self._get_values(_SCHEMA, True),
        )
        if not headers:
            return None
        main_headers = [Header(*value) for value in sorted(headers.values())]
        serialized_schemas: Sequence[bytes] = ()
        if schemas:
            from streamjobs.formats import parquet_rows

            ordered_schemas = sorted(schemas.values()), sorted(side_schemas.values())
            serialized_schemas = parquet_rows.unite_serialized_schemas(*ordered_schemas)
            if len(schemas) > 1:  # it may keep apart two names that differ only in case
                names = parquet_rows.deserialize_schema(serialized_schemas[0]).names
                main_headers.append(_build_csv_header(*main_headers[-1][:2], names))
        table = UnitedTable(_unite_headers(main_headers, self._fields), *serialized_schemas)
        if len(headers | side_headers) > 1 or len(schemas | side_schemas) > 1:
            hint = serialize_object(table).decode()
            raise RestartRequired(_HINT_NAME, hint, "with the columns of all its tables")
        return table

    def _broadcast(self, category: str, is_side_input: bool, key: Any, value: Any) -> None:
        if not (self.united or (is_side_input and self._fields)):  # then only its keys matter
            self._context.put_metadata((BROADCAST, category, is_side_input, key), tuple(value))

    def _get_values(self, category: str, is_side_input: bool) -> dict[Any, Any]:
        metadata = self._context.get_metadata(BROADCAST)
        return {
            key[2]: value for key, value in metadata.items() if key[:2] == (category, is_side_input)
        }


def _build_csv_header(file_index: int, file_name: str, names: list[str]) -> Header:
    line = ",".join(quote_fields(names))
    return Header(file_index, file_name, line, ",", False, tuple(names), True)


def match_columns(names: Sequence[str], target_names: Sequence[str]) -> list[int | None]:
    """Return the index in `names` of each of `target_names`, or None.

    Equal names are matched first and in order, and then those that differ in case or spacing.

    >>> match_columns(["A", "b", "a", "b"], ["a", "B", "c", "A", "b"])
    [2, 3, None, 0, 1]
    """
    indexes: list[int | None] = [None] * len(target_names)
    unmatched = dict(enumerate(names))
    for normalize in str, normalize_column_name:
        candidates: dict[str, list[int]] = {}
        for index, name in unmatched.items():
            candidates.setdefault(normalize(name), []).append(index)
        for target_index, name in enumerate(target_names):
            if indexes[target_index] is None and (matches := candidates.get(normalize(name))):
                indexes[target_index] = matches[0]
                del unmatched[matches.pop(0)]
    return indexes


def keep_lines(lines: list[str]) -> list[str]:
    """The line converter for rows that need no change."""
    return lines


def _reorder_fields(
    reader: RowReader, indexes: list[int | None], unnamed_indexes: list[int], lines: list[str]
) -> list[str]:
    """Return `lines` with the fields at `indexes`, and then any data that has no column's name."""
    width, reordered_lines = len(reader.header), []
    for row in reader.split_unparsed(lines):
        row += [""] * (width - len(row))
        fields = ["" if index is None else row[index] for index in indexes]
        if any(extra_fields := [row[index] for index in unnamed_indexes] + row[width:]):
            fields += extra_fields
        reordered_lines.append(reader.delimiter.join(fields))
    return reordered_lines


def _unite_headers(headers: list[Header], fields: Sequence[str]) -> Header:
    """Return the first of `headers`, with each column that only later ones have at its end."""
    first, *others = headers
    names = list(first.column_names)
    for header in others:
        indexes = match_columns(names, header.column_names)
        new_names = [name for name, index in zip(header.column_names, indexes) if index is None]
        # A first line that both lacks and adds names is more likely data, or another table.
        is_related = (first.is_certain and header.is_certain) or (
            not new_names or len(indexes) - len(new_names) == len(names)
        )
        is_comparable = header.delimiter == first.delimiter != " "
        if not (is_related and is_comparable):
            raise JobError(_describe_difference(first, header))
        names += new_names
        for field in filter(str.isdecimal, fields):
            index = find_column(header.column_names, field, header.file_name)
            united_index = find_column(names, field, first.file_name) or 0
            if match_columns(header.column_names, names)[united_index : united_index + 1] != [
                index
            ]:
                raise JobError(
                    f"{_describe_difference(first, header)}: give column {field} by name"
                )
    if not others:
        return first
    added_names = [
        quote_field(name) if set(name) & set(f'{first.delimiter}"\r\n') else name
        for name in names[len(first.column_names) :]
    ]
    line = first.delimiter.join([first.line, *added_names])
    return first._replace(line=line, column_names=tuple(names))


def _describe_difference(first: Header, second: Header) -> str:
    """Return an error message that shows where two headers differ."""
    location, texts = "", (first.line, second.line)
    if first.delimiter == second.delimiter and max(map(len, texts)) > _MAX_QUOTED_HEADER_LENGTH:
        columns = zip_longest(first.column_names, second.column_names, fillvalue="")
        for number, names in enumerate(columns, 1):
            if normalize_column_name(names[0]) != normalize_column_name(names[1]):
                location, texts = f" in column {number}", names
                break
    excerpts = quote_difference(*texts)
    return (
        f"the headers differ{location}: {first.file_name} has {excerpts[0]}, "
        f"but {second.file_name} has {excerpts[1]}"
    )
