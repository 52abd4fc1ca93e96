"""Extracts from each row the key that dedup compares."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from streamjobs.io import jsonl
from streamjobs.io.escaping import escape_key, escape_keys
from streamjobs.io.rows import RowReader
from streamjobs.io.unicode_keys import normalize_text

BLANK_KEY, NULL_KEY, _INVALID_JSON = "a blank key", "a missing or null key", "no valid JSON"

# By the index of a key field, a function that converts a column of its values to their keys
KeyParsers = Mapping[int, Callable[[list[str]], list[str]]]


class RowKeys(NamedTuple):
    """The keys of a batch of rows."""

    keys: list[str]
    # By row index, why a row's key fields are unreliable. The key of such a row includes the whole
    # row, so it equals only exact duplicates and is never lost.
    key_errors: dict[int, str]
    versions: Sequence[str] = ()  # each row's value of `version_field`
    has_paths: Mapping[str, bool] = {}  # for each JSON path, whether any row has it


@dataclass(frozen=True)
class KeyRule:
    """Defines which part of a row is its key, and how keys are normalized."""

    fields: Sequence[str] = ()  # numbers from 1, names or JSON paths; if empty, the whole line
    delimiter: str | None = None  # by default it is detected
    ignore_case: bool = False
    trim: bool = False
    json: bool = False
    normalize: bool = False  # compare in NFKC, with each run of whitespace as one space

    @property
    def changes_text(self) -> bool:
        """Whether `normalize_keys` can change a key."""
        return self.ignore_case or self.trim or self.normalize

    def extract_keys(
        self,
        rows: list[str],
        reader: RowReader,
        version_field: str | None = None,
        lines: list[str] | None = None,
        key_parsers: KeyParsers | None = None,
    ) -> RowKeys:
        """Return the keys of `rows`, which `reader` splits into fields.

        :param lines: what a row is compared as when it is compared whole; by default, itself

        >>> rule = KeyRule(["2", "1"])
        >>> rule.extract_keys(['1,"23"', "12,3", "4"], RowReader("example", ","))[:2]
        (['23\\t1', '3\\t12', '\\t4\\t4'], {2: 'too few fields'})
        """
        if self.json:
            return self._extract_json_keys(rows, version_field)
        lines = lines or rows
        if not self.fields or not rows:
            return RowKeys(self.normalize_keys(lines), {})
        row_keys = self._extract_field_keys(rows, reader, version_field, key_parsers or {})
        error_lines = (lines[index] for index in row_keys.key_errors)
        self.append_lines(row_keys, error_lines, is_tab_delimited=reader.delimiter == "\t")
        return row_keys

    def append_lines(
        self, row_keys: RowKeys, lines: Iterable[str], is_tab_delimited: bool = False
    ) -> None:
        """Make the rows with key errors compare whole. `lines` has one for each, in their order."""
        # Collapsing a run of delimiters would equate rows whose values are in different columns.
        keeps_tabs = is_tab_delimited and self.normalize
        for index, line in zip(row_keys.key_errors, lines):
            parts = self.normalize_keys(line.split("\t") if keeps_tabs else [line])
            row_keys.keys[index] += "\t" + escape_key("\t".join(parts))

    def _extract_field_keys(
        self, rows: list[str], reader: RowReader, version_field: str | None, key_parsers: KeyParsers
    ) -> RowKeys:
        key_indexes = [reader.get_column_index(field) for field in self.fields]
        version_index = reader.get_column_index(version_field) if version_field else 0
        key_width = max(key_indexes) + 1
        width = max(key_width, version_index + 1)
        parsed_rows, stray_quote_indexes = reader.parse_fields(rows, width)
        short_indexes = []
        if min(map(len, parsed_rows)) < width:
            short_indexes = [i for i, row in enumerate(parsed_rows) if len(row) < key_width]
            # A missing field reads as "". Padding a list instead could take `width` items a row.
            parsed_rows = [
                defaultdict(str, enumerate(row)) if len(row) < width else row for row in parsed_rows
            ]
        columns = [list(map(itemgetter(index), parsed_rows)) for index in key_indexes]

        # If a row has several errors, the last one assigned is reported.
        key_errors = {
            index: BLANK_KEY
            for index in find_blanks(columns[0])
            if not any(column[index].strip() for column in columns)
        }
        key_errors |= dict.fromkeys(stray_quote_indexes, "a stray quote")
        # An extra delimiter shifts every later column. It cannot shift the first column, but it
        # truncates that column if it is the only one.
        if width > 1 or len(reader.header) == 1:
            key_errors |= dict.fromkeys(
                reader.find_overlong_rows(rows, parsed_rows), "too many fields"
            )
        if key_width > 1:  # csv finds no field in an empty line, which has one empty field
            key_errors |= dict.fromkeys(short_indexes, "too few fields")

        for field_index, parse_keys in key_parsers.items():
            columns[field_index] = parse_keys(columns[field_index])
        keys = join_columns([escape_keys(self.normalize_keys(column)) for column in columns])
        versions = list(map(itemgetter(version_index), parsed_rows)) if version_field else ()
        return RowKeys(keys, key_errors, versions)

    def _extract_json_keys(self, lines: list[str], version_path: str | None) -> RowKeys:
        documents, invalid_indexes = jsonl.parse_lines(lines)
        key_errors = dict.fromkeys(invalid_indexes, _INVALID_JSON)
        paths = [*self.fields, version_path] if version_path else self.fields
        has_paths = {path: jsonl.has_path(documents, path) for path in paths} if lines else {}

        columns = [jsonl.select_path(documents, path) for path in self.fields]
        for column in columns:
            for index, value in enumerate(column):
                if value is None:
                    key_errors.setdefault(index, NULL_KEY)
        if columns:
            for index in find_blanks(jsonl.format_values(columns[0])):
                if not any(jsonl.format_value(column[index]).strip() for column in columns):
                    key_errors.setdefault(index, BLANK_KEY)

        normalize = self._normalize_key if self.changes_text else None
        keys = join_columns(
            [jsonl.canonicalize_values(column, normalize) for column in columns or [documents]]
        )
        # No valid key starts with a tab, so the prefixes keep the three types of key distinct.
        for index, error in key_errors.items():
            if error == _INVALID_JSON:
                keys[index] = "\t\t" + self._normalize_key(lines[index])
            else:
                keys[index] = "\t" + jsonl.canonicalize_values([documents[index]], normalize)[0]
        versions = jsonl.select_path(documents, version_path) if version_path else []
        return RowKeys(keys, key_errors, jsonl.format_values(versions), has_paths)

    def normalize_keys(self, keys: list[str]) -> list[str]:
        if self.normalize:
            keys = [normalize_text(key, self.ignore_case) for key in keys]
        elif self.ignore_case:
            keys = list(map(str.casefold, keys))
        # Trimming is last, because NFKC can produce an outer space.
        return list(map(str.strip, keys)) if self.trim else keys

    def _normalize_key(self, key: str) -> str:
        return self.normalize_keys([key])[0]


def find_blanks(texts: list[str]) -> list[int]:
    return [index for index, text in enumerate(texts) if not text.strip()]


def join_columns(columns: list[list[str]]) -> list[str]:
    return columns[0] if len(columns) == 1 else list(map("\t".join, zip(*columns)))
