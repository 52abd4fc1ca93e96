"""Finds a catalog's header, and aligns it with the values in a space-delimited table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from streamjobs.io import non_data
from streamjobs.io.blocks import split_lines
from streamjobs.io.quotes import UNQUOTED_DELIMITERS, LenientQuoteParser
from streamjobs.io.tables import Row, Table, skip_lines
from streamjobs.seismic.schema.block_rewriters import BlockRewriter, find_block_rewriter
from streamjobs.seismic.schema.column_names import ColumnRole, infer_role, is_name_prefix

_DATA_ROWS_TO_CONFIRM_HEADER = 3
_SCIENTIFIC_NUMBER = re.compile(r" *[-+]?\d(\.\d*)?[eE][-+]\d+ *")
_PLACEHOLDER = re.compile(r"-?9{2,}([.,]\d*)?")


@dataclass(frozen=True)
class CatalogTable(Table):
    rewrite_block: BlockRewriter | None = None
    given_columns: Mapping[str, int] = field(default_factory=dict)  # by role, from --column
    depth_unit: str | None = None  # from --depth-unit

    def get_name(self, column: int) -> str:
        return self.header[column] if column < len(self.header) else ""

    def get_role(self, column: int) -> ColumnRole:
        """Return what the name of `column` says."""
        return infer_role(self.get_name(column))

    def get_columns(self, role: str) -> list[int]:
        """Return the column given for `role`, and those whose names suggest it, best first."""
        given = self.given_columns
        # A column that is given for one role has no other, except that any can serve as the id.
        excluded = {column for name, column in given.items() if name != "id" or name == role}
        named = _group_columns_by_role(tuple(self.header)).get(role, ())
        return ([given[role]] if role in given else []) + [c for c in named if c not in excluded]

    def get_fields(self, column: int) -> list[str]:
        """Return the stripped field of `column` in each row."""
        return [row[column].strip() if column < len(row) else "" for row in self.rows]

    def get_known_fields(self, column: int) -> list[str]:
        """Return the fields of `column` that are neither blank nor a placeholder such as -999."""
        fields = filter(None, self.get_fields(column))
        return [text for text in fields if not _PLACEHOLDER.fullmatch(text)]

    def read_data_blocks(
        self, blocks: Iterable[str], file_name: str, is_first_split: bool, is_last_split: bool
    ) -> Iterator[str]:
        """Yield the part of a split's `blocks` that is below the header, ready for ``csv``."""
        line_count = self.data_start if is_first_split else 0
        blocks = skip_lines(blocks, line_count, file_name, is_last_split)
        if self.dialect.delimiter in UNQUOTED_DELIMITERS:
            parser = LenientQuoteParser(self.dialect.delimiter, len(self.header) or self.width)
            blocks = parser.escape_stray_quotes(blocks, is_last_split)
        return map(self.rewrite_block, blocks) if self.rewrite_block else blocks


@lru_cache
def _group_columns_by_role(header: tuple[str, ...]) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for column in sorted(range(len(header)), key=lambda index: -infer_role(header[index]).rank):
        columns.setdefault(infer_role(header[column]).role, []).append(column)
    return columns


def count_roles(row: Row) -> int:
    """Return how many distinct roles the fields of `row` have, taken as column names."""
    return len(_group_columns_by_role(tuple(row)).keys() - {""})


def _has_numeric_value(row: Row) -> bool:
    return non_data.has_numeric_value(row) or any(map(_SCIENTIFIC_NUMBER.fullmatch, row))


def _is_annotation(row: Row, width: int) -> bool:
    return non_data.is_annotation(row, width) and not any(map(_SCIENTIFIC_NUMBER.fullmatch, row))


def find_catalog_header(rows: list[Row]) -> int | None:
    """Return the index of the row of names with the most roles, or else the last above the data."""
    typical_count = non_data.get_typical_field_count(rows)
    header_index, header_roles, data_row_count = None, 0, 0
    for index, row in enumerate(rows):
        if non_data.is_sparse_row(row, typical_count):
            continue
        has_header = header_index is not None
        if _has_numeric_value(row) and (has_header or count_roles(row) < 3):
            if not non_data.has_comment_prefix(row[0]):
                data_row_count += 1
                if has_header and data_row_count >= _DATA_ROWS_TO_CONFIRM_HEADER:
                    break
            continue
        roles = count_roles(row)
        if roles > header_roles or (roles == header_roles and not data_row_count):
            header_index, header_roles, data_row_count = index, roles, 0
    return header_index


def build_catalog_table(table: Table, file_prefix: str) -> CatalogTable:
    """Return `table` without the annotations above and below its data, and with aligned names."""
    rows, start, stop = table.rows, 0, len(table.rows)
    while start < stop and _is_annotation(rows[start], len(table.header)):
        start += 1
    while start < stop and _is_annotation(rows[stop - 1], len(table.header)):
        stop -= 1
    catalog_table = CatalogTable(**{**vars(table), "rows": rows[start:stop] or rows})
    if table.header and table.dialect.delimiter == " ":
        return _align_header(catalog_table, split_lines(file_prefix))
    return catalog_table


def _align_header(table: CatalogTable, lines: list[str]) -> CatalogTable:
    """Match names to values in a space-delimited table, where either may be several words."""
    words = [word for word in table.header if word]
    data_lines = [
        line
        for line in lines[table.data_start : table.data_start + 200]
        if not non_data.is_sparse_row(line.split(), len(words))
        and not non_data.has_comment_prefix(line)
        and not _is_annotation(line.split(), 3)
    ]
    names = _join_name_words(words)
    header_line = lines[table.data_start - 1]
    if rewrite_block := find_block_rewriter(names, header_line, data_lines):
        rows = list(table.dialect.parse_records([rewrite_block(line) for line in data_lines]))
        return replace(table, header=names, rows=rows, rewrite_block=rewrite_block)
    widths = map(non_data.count_nonblank_fields, table.rows)
    min_width = min((width for width in widths if 2 * width > len(words)), default=0)
    if not table.rows or len(words) == min_width:
        return replace(table, header=words)
    aligned_names = _align_by_position(header_line, data_lines[:20])
    if len(names) == min_width and not any(aligned_names):
        return replace(table, header=names)
    return replace(table, header=aligned_names)


def _align_by_position(header_line: str, data_lines: list[str]) -> list[str]:
    """Return names by column, for as long as each lies above the same word of all `data_lines`."""
    names = [""]
    if "  " not in header_line.strip():  # it is not padded to the columns
        return names
    line_spans = [[word.span() for word in re.finditer("[^ ]+", line)] for line in data_lines]
    for name in re.finditer("[^ #]+", header_line):
        columns = set()
        for spans in line_spans:
            overlaps = [min(stop, name.end()) - max(start, name.start()) for start, stop in spans]
            columns.add(overlaps.index(max(overlaps)) if max(overlaps) > -2 else -1)
        first_free_column = len(names) if names[-1] else len(names) - 1
        if len(columns) != 1 or (column := columns.pop()) < first_free_column:
            break
        names += [""] * (column + 1 - len(names))
        names[column] = name[0]
    return names


def _join_name_words(words: list[str]) -> list[str]:
    """Join the `words` of a header that belong to one name.

    >>> _join_name_words("No Event ID Origin time (UTC) Lat".split())
    ['No', 'Event ID', 'Origin time (UTC)', 'Lat']
    """
    names: list[str] = []
    for word in words:
        if names and (word[0] in "([" or is_name_prefix(names[-1])):
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names
