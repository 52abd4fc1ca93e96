"""Reads the text of one column of a table, or of one path in JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamjobs.errors import quote_excerpt
from streamjobs.formats.lines import read_rows
from streamjobs.formats.validation import JsonPathValidator
from streamjobs.io import jsonl
from streamjobs.io.blocks import replace_lone_surrogates
from streamjobs.io.rows import RowReader, create_row_reader
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.counters import TaskContext


class FieldReader:
    """Reads the values of `field` from `split`, which is JSON Lines if `is_json`, or a table.

    A value is a string. If `groups_leaves`, it may instead be the list of one JSON line's strings.
    """

    def __init__(
        self,
        split: SplitReader,
        field: str,
        is_json: bool,
        context: TaskContext,
        groups_leaves: bool = False,
    ) -> None:
        self._groups_leaves = groups_leaves
        self.split, self.field, self.is_json, self.context = split, field, is_json, context
        if is_json:
            self.row_reader = RowReader(split.name, "\t")
        else:
            prefix = split.read_prefix()
            self.row_reader = create_row_reader(prefix, split.name, [field], None, has_header=True)
        self.column_index = self.row_reader.get_column_index(field) if self.row_reader.header else 0

    def read_values(self) -> Iterator[list[Any]]:
        """Yield the values in each block."""
        row_count = 0
        for rows in read_rows(self.row_reader, self.split, self.context):
            rows = list(filter(str.strip, rows)) if self.is_json else rows
            yield self.parse_rows(rows, range(row_count, row_count + len(rows)))
            row_count += len(rows)

    def parse_rows(self, rows: list[str], row_indexes: Sequence[int]) -> list[Any]:
        """Return the values in `rows`, which are at `row_indexes` among the split's data rows."""
        if not rows:
            return []
        return (self._select_path if self.is_json else self._select_column)(rows, row_indexes)

    def record_path(self, is_present: bool, line: str, row_index: int) -> None:
        """Record whether any of the lines that start with `line` has the JSON path."""
        record_index = self.split.first_record_index + row_index
        JsonPathValidator(self.context).add_rows({self.field: is_present}, [line], record_index)

    def _select_column(self, rows: list[str], row_indexes: Sequence[int]) -> list[str]:
        reader, column_index = self.row_reader, self.column_index
        if len(reader.header) == 1:  # with a single column, a delimiter is part of the text
            return list(map(reader.delimiter.join, reader.parse_fields(rows, -1)[0]))
        parsed_rows = reader.parse_fields(rows, column_index + 1)[0]
        if column_index and (long_indexes := reader.find_overlong_rows(rows, parsed_rows)):
            warning = "with too many fields", "counted by position"
            self._warn_of_rows(*warning, rows, row_indexes, long_indexes)
        return [row[column_index] for row in parsed_rows if len(row) > column_index]

    def _select_path(self, lines: list[str], row_indexes: Sequence[int]) -> list[Any]:
        """Return the strings and numbers at or below the path in `lines`, as text."""
        jsonl.check_depth(lines, self.split.name)
        documents, invalid_indexes = jsonl.parse_lines(lines)
        self.record_path(jsonl.has_path(documents, self.field), lines[0], row_indexes[0])
        if invalid_indexes:
            warning = "with no valid JSON", "left out"
            self._warn_of_rows(*warning, lines, row_indexes, invalid_indexes)
        values = jsonl.select_path(documents, self.field)
        missing_count = values.count(None) - len(invalid_indexes)
        self.context.count_dropped("lines without the field", missing_count)
        if self._groups_leaves and not {list, dict}.isdisjoint(map(type, values)):
            return [format_json_leaves([value]) for value in values]
        return format_json_leaves(values)

    def _warn_of_rows(
        self,
        description: str,
        action: str,
        rows: list[str],
        row_indexes: Sequence[int],
        indexes: list[int],
    ) -> None:
        """Add a warning for the `rows` at `indexes`."""
        record_index = self.split.first_record_index + row_indexes[indexes[0]]
        example = quote_excerpt(rows[indexes[0]])
        self.context.warn(description, action, len(indexes), example, record_index)


def format_json_leaves(values: list[Any]) -> list[str]:
    """Return the text of each non-null scalar in the JSON `values`, at any depth."""
    texts = values if set(map(type, values)) == {str} else list(_flatten_values(values))
    return texts if "".join(texts).isascii() else list(map(replace_lone_surrogates, texts))


def _flatten_values(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, (list, dict)):
            yield from _flatten_values(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            yield jsonl.format_value(value)
