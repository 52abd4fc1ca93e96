"""Parses a block of CSV into Arrow columns, if ``csv`` would find the same fields."""

from __future__ import annotations

import codecs
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streamjobs.io.arrow_bytes import build_array, get_bytes, get_offsets
from streamjobs.io.arrow_scan import get_edge_bytes
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.csv_reader import Dialect, has_single_line_records
from streamjobs.io.quotes import UNQUOTED_DELIMITERS, has_only_field_quotes
from streamjobs.seismic import blast_labels
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.schema.extraction import BLAST_LABEL, TYPE_OR_BLAST_LABEL, ValueColumns

_LABEL_PREFIXES = np.frombuffer("".join(w[:4] for w in blast_labels.FIRST_WORDS).encode(), "<u4")
_LOWER_CASE_BITS = 0x20202020


def read_columns(
    block: bytes, dialect: Dialect, column_indexes: list[int]
) -> dict[int, pa.BinaryArray] | None:
    r"""Return the columns at `column_indexes`, or None unless the lines are rows of one width.

    >>> dialect = Dialect(",", skip_initial_space=True)
    >>> read_columns(b'a,"b,c"\nd,e\n', dialect, [1])[1].to_pylist()
    [b'b,c', b'e']
    >>> read_columns(b'a,"b\nc"\n', dialect, [1])
    """
    if block.startswith(codecs.BOM_UTF8) or b"\r" in block:
        return None
    has_quotes = b'"' in block
    if has_quotes and not _has_regular_quotes(block, dialect.delimiter):
        return None
    first_row = next(dialect.parse_records([from_bytes(block[: block.find(b"\n")])]))
    if max(column_indexes) >= len(first_row):
        return None
    names = [str(column) for column in range(len(first_row))]
    types = {names[column]: pa.binary() for column in column_indexes}
    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            csv.ParseOptions(delimiter=dialect.delimiter),
            csv.ConvertOptions(include_columns=list(types), column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
        return None
    columns = {}
    for column, chunks in zip(column_indexes, table.combine_chunks().columns):
        fields = chunks.chunk(0)
        if dialect.skip_initial_space and _has_leading_space(fields):
            if has_quotes:  # csv keeps the space if the field is quoted
                return None
            fields = pc.ascii_ltrim(fields.view(pa.string()), " ").view(pa.binary())
        columns[column] = fields
    return columns


def join_columns(value_columns: ValueColumns, fields: dict[int, pa.BinaryArray]) -> Any:
    """Like `value_columns.extract_values`, for Arrow `fields`."""
    columns = [fields[column] for column in value_columns.columns]
    if value_columns.conversion in (BLAST_LABEL, TYPE_OR_BLAST_LABEL):
        columns[-1] = _clear_unlabelled_locations(columns[-1])
        if len(columns) == 1 and not len(get_bytes(columns[0])):
            return columns[0]
    joined_fields = columns[0]
    if len(columns) > 1:
        joined_fields = arrays.join_fields(columns, to_bytes(value_columns.delimiter))
    if not value_columns.conversion:
        return joined_fields
    return arrays.transform_fields(joined_fields, value_columns.convert_values)


def _clear_unlabelled_locations(locations: pa.BinaryArray) -> pa.BinaryArray:
    """Return `locations`, with an empty field for each whose first bytes rule out a blast label."""
    data, offsets = get_bytes(locations), get_offsets(locations)
    if len(data) >= 4:
        words = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))  # one starts at each byte
        prefixes = words[np.minimum(offsets[:-1] - offsets[0], len(words) - 1)]
        may_have_label = np.isin(prefixes | _LOWER_CASE_BITS, _LABEL_PREFIXES)
        may_have_label |= prefixes & 0xFF == ord(" ")
        if may_have_label.any():
            return arrays.clear_fields(locations, ~may_have_label)
    return build_array(np.zeros(len(locations) + 1, np.int32), b"")


def _has_regular_quotes(block: bytes, delimiter: str) -> bool:
    if delimiter in UNQUOTED_DELIMITERS:  # where a stray quote is text
        return has_only_field_quotes(block, delimiter.encode())
    # PyArrow reads quotes as csv does, except after a space and in the last line.
    lines = block if _contains_pair(block, b' "') else block[block.rfind(b"\n", 0, -1) + 1 :]
    return has_single_line_records(from_bytes(lines), delimiter)


def _contains_pair(block: bytes, pair: bytes) -> bool:
    """Return ``pair in block`` for two bytes, several times as fast."""
    value = np.frombuffer(pair, np.uint16)
    return any(
        (np.frombuffer(block, np.uint16, (len(block) - start) // 2, start) == value).any()
        for start in (0, 1)
    )


def _has_leading_space(fields: pa.BinaryArray) -> bool:
    if get_bytes(fields).min(initial=0xFF) > ord(" "):
        return False
    is_space = get_edge_bytes(fields) == ord(" ")
    return bool(is_space.any() and np.diff(get_offsets(fields))[is_space].any())
