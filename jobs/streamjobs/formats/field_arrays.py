"""Reads the values of a `FieldReader` a column at a time, and leaves irregular rows to it."""

from __future__ import annotations

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamjobs.formats.field_reader import FieldReader, format_json_leaves
from streamjobs.formats.row_arrays import read_row_arrays
from streamjobs.io.arrow_bytes import get_offsets, join_lines, to_strings
from streamjobs.io.arrow_fields import extract_fields
from streamjobs.io.arrow_json import find_values, strip_quotes
from streamjobs.io.arrow_scan import (
    Mask,
    filter_values,
    find_blank_values,
    find_bytes,
    get_edge_bytes,
    slice_by_size,
)
from streamjobs.io.blocks import BLOCK_BYTES, from_bytes

_BYPASSED_ARRAY_COUNT = 7  # are not scanned after an array in which most rows are irregular


def read_value_batches(reader: FieldReader) -> Iterator[pa.BinaryArray | list[str]]:
    """Yield the values that `reader.read_values` would, in any order."""
    row_count = bypass_count = 0
    for rows in read_row_arrays(reader.row_reader, reader.split, reader.context):
        if reader.is_json:
            rows = filter_values(rows, ~find_blank_values(rows))
        if bypass_count:
            bypass_count -= 1
            is_regular = np.zeros(len(rows), bool)
        else:
            extract_values = _extract_strings if reader.is_json else _extract_column
            batches, is_regular = extract_values(reader, rows)
            yield from batches
            bypass_count = _BYPASSED_ARRAY_COUNT if 2 * is_regular.sum() < len(rows) else 0
        if reader.is_json and is_regular.any():
            reader.record_path(True, "", row_count)
        indexes = np.flatnonzero(~is_regular)
        for selection in slice_by_size(np.diff(get_offsets(rows))[indexes] + 1, BLOCK_BYTES):
            lines = to_strings(rows.take(indexes[selection]))
            yield reader.parse_rows(lines, (row_count + indexes[selection]).tolist())
        row_count += len(rows)


def _extract_column(
    reader: FieldReader, rows: pa.BinaryArray
) -> tuple[list[pa.BinaryArray | list[str]], Mask]:
    """Return the values of the regular `rows`, and which those are."""
    return extract_fields(rows, reader.row_reader, [reader.column_index])


def _extract_strings(
    reader: FieldReader, lines: pa.BinaryArray
) -> tuple[list[pa.BinaryArray | list[str]], Mask]:
    """Return the strings that `lines` have at the path, and which lines have one."""
    [texts], is_regular = find_values(lines, [reader.field])
    is_string = get_edge_bytes(texts) == ord('"')
    is_regular[np.flatnonzero(is_regular)] = is_string
    texts = filter_values(texts, is_string)
    has_escape = find_bytes(texts, lambda data: data == ord("\\"))
    items = from_bytes(join_lines(texts.filter(has_escape)))[:-1].replace("\n", ",")
    unescaped = format_json_leaves(json.loads(f"[{items}]"))
    return [strip_quotes(filter_values(texts, ~has_escape)), unescaped], is_regular
