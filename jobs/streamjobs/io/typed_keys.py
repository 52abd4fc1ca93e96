"""Extracts keys from Arrow columns, comparable with those from text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import from_strings, get_offsets, to_strings
from streamjobs.io.arrow_layouts import to_plain_type
from streamjobs.io.arrow_scan import find_blank_values, find_bytes
from streamjobs.io.ascii_keys import normalize_ascii
from streamjobs.io.column_text import format_values, is_binary_type, is_uuid_type
from streamjobs.io.escaping import EMPTY_VALUE_KEY, escape_keys
from streamjobs.io.key_types import BINARY, BOOLEAN, NUMBER, TIME
from streamjobs.io.keys import BLANK_KEY, NULL_KEY, KeyRule

_MAX_ESCAPED_BYTE = 0x0E


def get_key_type(arrow_type: Any) -> str | None:
    """Return `arrow_type` as `key_types` names it, or None if a value's text is its key."""
    data_type = to_plain_type(arrow_type)
    if is_binary_type(data_type):
        return None if is_uuid_type(arrow_type) else BINARY
    if pa.types.is_duration(data_type):
        return NUMBER
    if pa.types.is_temporal(data_type):
        return TIME
    if pa.types.is_boolean(data_type):
        return BOOLEAN
    is_number = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return NUMBER if any(test(data_type) for test in is_number) else None


def extract_keys(rule: KeyRule, columns: Sequence[Any]) -> tuple[pa.BinaryArray, dict[int, str]]:
    """Return the keys of the rows of `columns`, which are the fields of `rule`, and the key errors.

    The caller must then pass the lines of the rows with key errors to `KeyRule.append_lines`.

    >>> columns = [pa.array([1.0, None]), pa.array(["x", " "])]
    >>> keys, errors = extract_keys(KeyRule(["a", "b"]), columns)
    >>> keys.to_pylist(), errors
    ([b'1\\tx', b'\\t '], {1: 'a blank key'})
    """
    key_columns = []
    is_null_row, is_blank_row = np.ones((2, len(columns[0])), bool)
    for column in columns:
        values = format_values(column, as_key=True)
        is_null = values.is_null().to_numpy(zero_copy_only=False)
        values = values.fill_null(b"") if values.null_count else values
        is_binary = get_key_type(column.type) == BINARY  # no byte is a space or a letter
        keys, is_blank = _extract_field_keys(None if is_binary else rule, values, is_null)
        key_columns.append(keys)
        is_null_row &= is_null
        is_blank_row &= is_blank
    key_errors = {
        index: NULL_KEY if is_null_row[index] else BLANK_KEY
        for index in np.flatnonzero(is_blank_row).tolist()
    }
    if len(key_columns) == 1:
        return key_columns[0], key_errors
    return pc.binary_join_element_wise(*key_columns, b"\t"), key_errors


def normalize_keys(rule: KeyRule, texts: pa.BinaryArray) -> pa.BinaryArray:
    """Like `KeyRule.normalize_keys`, for `texts` with no nulls."""
    keys, is_irregular = normalize_ascii(rule, texts)
    if not is_irregular.any():
        return keys
    irregular_keys = rule.normalize_keys(to_strings(texts.filter(is_irregular)))
    return pc.replace_with_mask(keys, is_irregular, from_strings(irregular_keys))


def _extract_field_keys(
    rule: KeyRule | None, values: pa.BinaryArray, is_null: Any
) -> tuple[pa.BinaryArray, Any]:
    """Return the escaped keys of `values`, which are text if there is a `rule`, and the blanks."""
    is_blank = find_blank_values(values) if rule else np.diff(get_offsets(values)) == 0
    values = normalize_keys(rule, values) if rule else values
    is_empty = (np.diff(get_offsets(values)) == 0) & ~is_null
    is_irregular = is_empty | find_bytes(values, lambda data: data <= _MAX_ESCAPED_BYTE)
    if is_irregular.any():
        keys = escape_keys(to_strings(values.filter(is_irregular)))
        replacements = from_strings([key or EMPTY_VALUE_KEY for key in keys])
        values = pc.replace_with_mask(values, is_irregular, replacements)
    return values, is_blank
