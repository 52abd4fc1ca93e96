"""Reads JSON Lines, or a JSON document's one array of objects, as one row for each *record*."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.mapreduce.batches import batch_by_size
from streamjobs.seismic.readers.json_scanner import JsonScanner, format_field
from streamjobs.seismic.schema.column_names import EXACT_MATCH_RANK, infer_role

LOOKAHEAD_LENGTH = 1 << 20  # a longer first object is a document, and not a record
_MAX_COLUMNS = 1000
_TIME_ROLES = {"time", "year"}
_EVENT_ROLES = [_TIME_ROLES, {"latitude"}, {"magnitude"}]


def read_rows(chunks: Iterable[str], file_name: str) -> Iterator[list[str]]:
    """Yield a header, and then a row for each record.

    A key may first appear in the last record, so the rows wait in a temporary file.
    """
    column_indexes: dict[str, int] = {}  # by path, in order of first value
    null_paths: dict[str, None] = {}  # an ordered set

    def convert_record(record: Any) -> list[str]:
        if not isinstance(record, dict):
            excerpt = quote_excerpt(format_field(record))
            raise JobError(f"{file_name} has a record that is not a JSON object: {excerpt}")
        row = [""] * len(column_indexes)
        for path, value in _flatten_object(record).items():
            if value is None:
                null_paths[path] = None
            elif column_indexes.setdefault(path, len(row)) == len(row):
                row.append(format_field(value))
            else:
                row[column_indexes[path]] = format_field(value)
        if max(len(row), len(null_paths)) > _MAX_COLUMNS:
            raise JobError(
                f"{file_name} has more than {_MAX_COLUMNS:,} distinct keys, the limit for a "
                "table: save its events as an array of objects with the same keys"
            )
        return row

    records = (record for record in _read_records(chunks, file_name) if record is not None)
    with tempfile.TemporaryFile() as spill:
        batch_count = 0
        try:
            for batch in batch_by_size(map(convert_record, records), _measure_row):
                pickle.dump(batch, spill)
                batch_count += 1
        except RecursionError:
            raise JobError(f"{file_name} has JSON that is nested too deeply") from None
        header = list(column_indexes)
        # A key that is always null is a blank column. One that is otherwise an object is none.
        for path in null_paths:
            if not any(f"{name}.".startswith(f"{path}.") for name in column_indexes):
                header.append(path)
        if header:
            yield header
        spill.seek(0)
        for _ in range(batch_count):
            for row in pickle.load(spill):
                yield row + [""] * (len(header) - len(row))


def _measure_row(row: list[str]) -> int:
    """Return about how many characters `row` has as CSV."""
    return len(row) + sum(map(len, row))


def _flatten_object(members: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values in `members` that are not objects, by path.

    >>> _flatten_object({"origin": {"time": None}, "tags": ["a"]})
    {'origin.time': None, 'tags': ['a']}
    """
    values = {}
    for key, value in members.items():
        if isinstance(value, dict):
            values.update(_flatten_object(value, f"{prefix}{key}."))
        else:
            values[prefix + key] = value
    return values


def _count_event_roles(values: dict[str, Any], min_rank: int = 0) -> int:
    """Return how many of a time, a latitude and a magnitude the flattened `values` name."""
    paths = [path for path, value in values.items() if not isinstance(value, list)]
    roles = {role.role for role in map(infer_role, paths) if role.rank >= min_rank}
    return sum(not roles.isdisjoint(names) for names in _EVENT_ROLES)


def is_json_lines(file_prefix: str) -> bool:
    """Return whether the top-level values of `file_prefix` are records, and not documents."""
    scanner = JsonScanner([file_prefix], "")
    with suppress(JobError, RecursionError):  # the first value does not end in the prefix
        if scanner.peek_character() == "{":
            return _is_record(scanner.read_value(), is_only_value=not scanner.peek_character())
    return False


def _is_record(members: dict[str, Any], is_only_value: bool) -> bool:
    """Return whether a file's first object is an event, which may have arrays such as its picks."""
    values = _flatten_object(members)
    arrays = [value for value in values.values() if isinstance(value, list)]
    item_role_counts = [
        _count_event_roles(_flatten_object(array[0]))
        for array in arrays
        if array and isinstance(array[0], dict)
    ]
    if not is_only_value:
        return _count_event_roles(values) >= max(item_role_counts, default=0)
    # A document may state when it was generated, and the bounds of its query.
    role_count = _count_event_roles(values, EXACT_MATCH_RANK)
    if arrays:
        return role_count == len(_EVENT_ROLES) > max(item_role_counts, default=0)
    return role_count > (0 if values == members else 1)


def _read_records(chunks: Iterable[str], file_name: str) -> Iterator[Any]:
    chunks, first_chunks, length = iter(chunks), [], 0
    while length < LOOKAHEAD_LENGTH and (chunk := next(chunks, None)) is not None:
        first_chunks.append(chunk)
        length += len(chunk)
    lookahead = "".join(first_chunks)[:LOOKAHEAD_LENGTH]
    scanner = JsonScanner(chain(first_chunks, chunks), file_name)
    if is_json_lines(lookahead):
        while scanner.peek_character():
            yield scanner.read_value()
        return
    finder = _ArrayFinder(scanner, file_name)
    while scanner.peek_character():  # the pages of one query may be concatenated
        yield from finder.read_records("")
    if finder.array_path is None and not finder.has_empty_array:
        raise JobError(
            f"{file_name} is JSON, but has no array of objects: save it as such an array, or as "
            "JSON Lines, GeoJSON or CSV"
        )


class _ArrayFinder:
    """Scans documents for their array of objects, holding one item of an array at a time."""

    def __init__(self, scanner: JsonScanner, file_name: str) -> None:
        self._scanner, self._file_name = scanner, file_name
        self.array_path: str | None = None
        self.has_empty_array = False

    def read_records(self, path: str) -> Iterator[Any]:
        """Yield the records in the scanner's next value, which is at `path`."""
        character = self._scanner.peek_character()
        if character == "{":
            for key in self._scanner.iter_keys():
                yield from self.read_records(f"{path}.{key}" if path else key)
        elif character == "[":
            yield from self._read_array(path)
        else:
            self._scanner.read_value()

    def _read_array(self, path: str) -> Iterator[Any]:
        items = (item for item in self._scanner.read_array() if item is not None)
        first_item = next(items, None)
        self.has_empty_array |= first_item is None
        if not isinstance(first_item, dict):
            for _ in items:
                pass
            return
        if self.array_path not in (None, path):
            paths = " and ".join(quote_excerpt(text or "[]") for text in (self.array_path, path))
            raise JobError(
                f"{self._file_name} has two arrays of objects, {paths}: save the one with the "
                "events as a file of its own"
            )
        self.array_path = path
        yield from chain([first_item], items)
