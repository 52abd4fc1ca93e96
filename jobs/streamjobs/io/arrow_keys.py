"""Extracts keys and version fields a column at a time, where `KeyRule` provably agrees."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io import jsonl
from streamjobs.io.arrow_bytes import from_strings, get_buffers, get_bytes, to_strings
from streamjobs.io.arrow_fields import extract_fields
from streamjobs.io.arrow_json import find_values, strip_quotes
from streamjobs.io.arrow_scan import (
    MAX_SCAN_BYTES,
    Indexes,
    Mask,
    filter_values,
    find_blank_values,
    find_bytes,
    get_edge_bytes,
    locate_values,
    match_candidates,
)
from streamjobs.io.ascii_keys import lower_ascii, normalize_ascii
from streamjobs.io.json_syntax import BACKSLASH, CANONICAL_INTEGER, QUOTE, SPACE
from streamjobs.io.json_templates import JsonTemplate
from streamjobs.io.keys import KeyRule, find_blanks
from streamjobs.io.rows import RowReader

_LAST_ESCAPED_BYTE, _DELETE = 0x0E, 0x7F
_MIN_TEMPLATE_FRACTION = 0.9  # then the general rule is the cheaper one for the other lines
_CANONICAL_SCALAR = f"^(?:{CANONICAL_INTEGER}|true|false)$"
# A number that Decimal prints as it is written
_PLAIN_NUMBER = r"^-?(?:[1-9]\d*(?:\.\d+)?|0(?:\.\d{1,6}|\.0{0,5}[1-9]\d*)?)$"


class KeyColumns(NamedTuple):
    """The keys and versions of the regular rows, none of which has a key error."""

    keys: pa.BinaryArray
    versions: pa.BinaryArray | None
    is_regular: Mask  # for each row


def extract_key_columns(
    rule: KeyRule, rows: pa.BinaryArray, reader: RowReader, version_field: str | None
) -> KeyColumns | None:
    r"""Return what `rule.extract_keys` would for the regular `rows`, or None if there are none.

    >>> rows = pa.array([b'1,"A"', b"2", b"3,b"])
    >>> rule = KeyRule(["2", "1"], ignore_case=True)
    >>> keys, _, is_regular = extract_key_columns(rule, rows, RowReader("example", ","), None)
    >>> keys.to_pylist(), is_regular.tolist()
    ([b'a\t1', b'b\t3'], [True, False, True])
    """
    fields = [*rule.fields, version_field] if version_field else rule.fields
    if len(get_bytes(rows)) > MAX_SCAN_BYTES:
        return None
    if rule.json and not rule.fields:
        return _canonicalize_json(rule, rows)
    if rule.json:
        columns, is_regular = find_values(rows, fields, _MIN_TEMPLATE_FRACTION)
    elif rule.fields:
        if not (reader.header or all(map(str.isdecimal, fields))):
            return None
        columns, is_regular = extract_fields(rows, reader, [*map(reader.get_column_index, fields)])
    else:
        columns, is_regular = [rows], np.ones(len(rows), bool)
    if not is_regular.any():
        return None
    versions = columns.pop() if version_field else None
    convert_column = _convert_json_keys if rule.json else normalize_ascii
    key_columns, masks = map(list, zip(*(convert_column(rule, column) for column in columns)))
    if rule.json and versions is not None:
        masks.append(_find_irregular_json_versions(versions))
        versions = strip_quotes(versions)
    elif rule.fields and not rule.json:
        masks.append(reduce(np.logical_and, map(find_blank_values, columns)))
        masks += [find_bytes(keys, lambda data: data <= _LAST_ESCAPED_BYTE) for keys in key_columns]
    keys = pc.binary_join_element_wise(*key_columns, b"\t") if columns[1:] else key_columns[0]
    if (is_irregular := reduce(np.logical_or, masks)).any():
        is_regular[np.flatnonzero(is_regular)[is_irregular]] = False
        keys = filter_values(keys, ~is_irregular)
        versions = None if versions is None else filter_values(versions, ~is_irregular)
    return KeyColumns(keys, versions, is_regular) if len(keys) else None


def _canonicalize_json(rule: KeyRule, lines: pa.BinaryArray) -> KeyColumns | None:
    template = JsonTemplate.from_sample(lines)
    result = template.canonicalize_lines(lines, rule) if template else None
    return KeyColumns(result[0], None, result[1]) if result and len(result[0]) else None


def _convert_json_keys(rule: KeyRule, texts: pa.BinaryArray) -> tuple[pa.BinaryArray, Mask]:
    """Return the keys for the JSON `texts`, and whether each may be blank or not canonical."""
    is_string = get_edge_bytes(texts) == QUOTE
    is_irregular = ~(is_string | match_candidates(texts, ~is_string, _CANONICAL_SCALAR))
    keys = lower_ascii(texts) if rule.ignore_case else texts
    if is_string.any() and (must_parse := is_string & _find_strings_to_parse(rule, texts)).any():
        values = jsonl.parse_lines(to_strings(filter_values(texts, must_parse)))[0]
        is_irregular[np.flatnonzero(must_parse)[find_blanks(values)]] = True
        parsed_keys = from_strings(jsonl.canonicalize_values(rule.normalize_keys(values), None))
        keys = pc.replace_with_mask(keys, must_parse, parsed_keys)
    return keys, is_irregular


def _find_strings_to_parse(rule: KeyRule, texts: pa.BinaryArray) -> Mask:
    r"""Return whether each JSON string in `texts` may be blank or not canonical under `rule`.

    The canonical form is ASCII, and has the same escape sequences except for ``\u`` and ``\/``.
    """
    offsets, data = get_buffers(texts)

    def match_bytes(positions: Indexes, members: bytes) -> Mask:
        return reduce(np.logical_or, map(data.take(positions, mode="clip").__eq__, members))

    must_parse = find_bytes(texts, lambda data: data >= _DELETE)
    backslashes = np.flatnonzero(data == BACKSLASH)
    escapes = b"u/fnrt" if rule.normalize else b"u/"
    must_parse[locate_values(offsets, backslashes[match_bytes(backslashes + 1, escapes)])] = True
    if rule.normalize:
        is_space = data == SPACE
        must_parse[locate_values(offsets, np.flatnonzero(is_space[1:] & is_space[:-1]))] = True
    starts, stops = offsets[:-1] + 1, offsets[1:] - 1  # inside the quotes
    must_parse |= match_bytes(starts, b'"\\')
    if rule.trim:
        must_parse |= match_bytes(starts, b" ") | match_bytes(stops - 1, b" ")
        must_parse |= match_bytes(stops - 2, b"\\")
    elif (is_indented := match_bytes(starts, b" ")).any():
        must_parse |= is_indented & match_bytes(starts + 1, b' "\\')
    return must_parse


def _find_irregular_json_versions(texts: pa.BinaryArray) -> Mask:
    """Return whether `jsonl.format_value` may differ from each of `texts` without its quotes."""
    is_string = get_edge_bytes(texts) == QUOTE
    is_scalar = is_string | match_candidates(texts, ~is_string, _PLAIN_NUMBER)
    return ~is_scalar | find_bytes(texts, lambda data: data == BACKSLASH)
