"""Formats Arrow columns as text: as keys, as CSV and as JSON.

Each function returns a binary array, since a string column may hold bytes that are not UTF-8. The
text is defined here, and does not depend on PyArrow's version.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import get_data, get_offsets
from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.arrow_layouts import split_lists, to_plain_array
from streamjobs.io.arrow_scan import find_bytes, to_mask
from streamjobs.io.days import DAY_SECONDS, EPOCH_DAY_NUMBER
from streamjobs.io.key_types import (
    MAX_POSITIONAL_DIGITS,
    MIDNIGHT,
    escape_binary,
    format_instant,
    format_number,
)

FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}  # by Arrow's time unit
_YEAR_1_SECONDS, _YEAR_10000_SECONDS = -62_135_596_800, 253_402_300_800  # from 1970
_QUOTE = ord('"')
_MAX_INT64 = (1 << 63) - 1


def join_texts(texts: Any, delimiter: bytes) -> bytes:
    """Return the values of `texts` that are not null, joined by `delimiter`."""
    texts = texts.drop_null()
    [joined] = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), delimiter)
    return bytes(joined.as_py())


def is_binary_type(data_type: Any) -> bool:
    return bool(pa.types.is_binary(data_type) or pa.types.is_fixed_size_binary(data_type))


def is_uuid_type(data_type: Any) -> bool:
    return getattr(data_type, "extension_name", "") == "arrow.uuid"


def format_values(column: Any, as_key: bool = False) -> Any:
    """Return the text of each value of `column`, or null.

    :param as_key: give equal values one text, whatever their scale, unit or zone, and leave binary
        values unescaped

    >>> prices = pa.array([Decimal("1.50"), None])
    >>> format_values(prices).to_pylist(), format_values(prices, as_key=True).to_pylist()
    ([b'1.50', None], [b'1.5', None])
    >>> format_values(pa.array([12345678901.0, 0.1, 1e300])).to_pylist()
    [b'12345678901', b'0.1', b'1e+300']
    """
    if is_uuid_type(column.type):
        return _format_each(column.storage, lambda value: str(uuid.UUID(bytes=value)))
    column = to_plain_array(column)
    data_type = column.type
    if pa.types.is_string(data_type):
        return column.view(pa.binary())
    if is_binary_type(data_type):
        values = column.cast(pa.binary())
        if as_key:
            return values
        return _reformat(values, pc.match_substring_regex(values, r"[^ -\[\]-~]"), escape_binary)
    if pa.types.is_nested(data_type):
        return pc.if_else(column.is_valid(), format_json_values(column, as_key), None)
    if pa.types.is_floating(data_type):
        return _format_floats(column)
    if pa.types.is_decimal(data_type):
        return _format_decimals(column, as_key)
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        return _format_instants(column, as_key)
    if pa.types.is_duration(data_type) and as_key:
        exponent = FRACTION_DIGITS[data_type.unit]
        return _format_each(
            column.view(pa.int64()), lambda ticks: format_number(Decimal(f"{ticks}e-{exponent}"))
        )
    texts = _cast_to_text(column)
    return _strip_fraction_zeros(texts) if as_key and pa.types.is_time(data_type) else texts


def format_leaves(column: Any) -> Iterator[Any]:
    """Yield the text of the scalars in `column`, at any depth. Binary values are not escaped."""
    return (texts for texts, _ in locate_leaves(column, np.arange(len(column))))


def locate_leaves(column: Any, row_indexes: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each result of `format_leaves`, with the items of `row_indexes` that it is from."""
    plain = to_plain_array(column)
    if plain.null_count == len(plain):
        return
    if pa.types.is_struct(plain.type):
        for member in plain.flatten():
            yield from locate_leaves(member, row_indexes)
    elif pa.types.is_nested(plain.type):
        offsets, elements = split_lists(plain.drop_null())  # a null list may have elements
        yield from locate_leaves(
            elements.field(1) if pa.types.is_map(plain.type) else elements,
            row_indexes[to_mask(plain.is_valid())].repeat(np.diff(offsets)),
        )
    else:
        yield format_values(column, as_key=is_binary_type(plain.type)), row_indexes


def format_csv_lines(columns: Sequence[Any]) -> Any:
    """Return a line, with no terminator, for each row of `columns`.

    As in DuckDB's and PostgreSQL's CSV, a null is an empty field and an empty string is ``""``.
    """
    return pc.binary_join_element_wise(*map(_format_csv_fields, columns), b",")


def _format_csv_fields(column: Any) -> Any:
    values = format_values(column)
    fields = values.fill_null(b"") if values.null_count else values
    if pa.types.is_primitive(column.type):  # a number or a time needs no quotes
        return fields
    needs_quotes = find_bytes(fields, _is_csv_syntax)
    is_empty = np.diff(get_offsets(fields)) == 0
    if is_empty.any():
        needs_quotes |= is_empty & to_mask(values.is_valid())
    if not needs_quotes.any():
        return fields
    selected = fields.filter(needs_quotes)
    if (get_data(selected) == _QUOTE).any():
        selected = pc.replace_substring(selected, '"', '""')
    quotes = np.full(len(selected), _QUOTE, np.uint8)
    indexes = np.arange(len(fields), dtype=np.int32)
    indexes[needs_quotes] = np.arange(len(fields), len(fields) + len(selected))
    return pa.concat_arrays([fields, concat_columns([quotes, selected, quotes])]).take(indexes)


def _is_csv_syntax(data: Any) -> Any:
    return (data == _QUOTE) | (data == ord(",")) | (data == ord("\n")) | (data == ord("\r"))


def format_json_values(column: Any, as_key: bool = False) -> Any:
    """Return each value of `column` as JSON. A map is an array of pairs.

    :param as_key: as in `format_values`. A struct's members are also sorted, and nulls omitted.

    >>> format_json_values(pa.array([{"a": [1.5, float("nan")], "b": None}, None])).to_pylist()
    [b'{"a": [1.5, "nan"], "b": null}', b'null']
    """
    plain = to_plain_array(column)
    data_type = plain.type
    if pa.types.is_struct(data_type):
        names = [field.name for field in data_type]
        objects = format_json_objects(names, plain.flatten(), as_key)
        texts = pc.if_else(plain.is_valid(), objects, None)
    elif pa.types.is_nested(data_type):
        texts = pc.if_else(plain.is_valid(), _format_json_arrays(plain, as_key), None)
    elif pa.types.is_integer(data_type) or pa.types.is_boolean(data_type):
        texts = format_values(column)
    elif pa.types.is_floating(data_type) or (as_key and pa.types.is_decimal(data_type)):
        texts = format_values(column, as_key)
        texts = _reformat(texts, pc.match_substring(texts, "n"), _quote_json)  # nan and inf
    else:
        texts = format_values(column, as_key)
        needs_escapes = pc.match_substring_regex(texts, r'["\\\x00-\x1f]')
        texts = _reformat(_concat_texts(b'"', texts, b'"'), needs_escapes, _quote_json, texts)
    return texts.fill_null(b"null")


def format_json_objects(names: Sequence[str], columns: Sequence[Any], as_key: bool = False) -> Any:
    """Return a JSON object for each row of `columns`, whose members have `names`."""
    members = []
    for index in sorted(range(len(names)), key=lambda index: names[index] if as_key else ""):
        prefix = f", {json.dumps(names[index], ensure_ascii=False)}: ".encode()
        member = _concat_texts(prefix, format_json_values(columns[index], as_key))
        members.append(pc.if_else(columns[index].is_valid(), member, b"") if as_key else member)
    return _concat_texts(pc.binary_replace_slice(_concat_texts(*members), 0, 2, b"{"), b"}")


def _format_json_arrays(lists: Any, as_key: bool) -> Any:
    offsets, elements = split_lists(lists)
    if pa.types.is_map(lists.type):
        keys, values = (format_json_values(member, as_key) for member in elements.flatten())
        texts = _concat_texts(b"[", keys, b", ", values, b"]")
    else:
        texts = format_json_values(elements, as_key)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), texts), b", ")
    return _concat_texts(b"[", joined, b"]")


def _quote_json(value: bytes) -> str:
    return json.dumps(value.decode("utf-8", "surrogateescape"), ensure_ascii=False)


def _format_floats(column: Any) -> Any:
    """A whole number is written exactly, and any other with the fewest digits that identify it."""
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    texts = _cast_to_text(column)
    # Beyond this, the fewest digits may be those of another integer.
    is_large = pc.greater_equal(pc.abs(column), 2.0 ** (24 if column.type == pa.float32() else 53))
    texts = _reformat(texts, is_large, _format_large_float, column)
    is_irregular = pc.and_not(pc.match_substring_regex(texts, "e|^-0$"), is_large)
    return _reformat(texts, is_irregular, _format_number_text)


def _format_large_float(value: float) -> str:
    return str(int(value)) if abs(value) < 10**MAX_POSITIONAL_DIGITS else repr(value)


def _format_number_text(text: bytes) -> str:
    return format_number(Decimal(text.decode()))


def _format_decimals(column: Any, as_key: bool) -> Any:
    texts = _cast_to_text(column)
    has_exponent = pc.match_substring(texts, "E")
    texts = _reformat(texts, has_exponent, lambda text: f"{Decimal(text.decode()):f}")
    return _strip_fraction_zeros(texts) if as_key else texts


def get_ticks(column: Any) -> tuple[Any, int]:
    """Return the timestamps or dates in `column` as integers from 1970, and their decimal scale."""
    if pa.types.is_date32(column.type):
        return pc.multiply(column.view(pa.int32()).cast(pa.int64()), DAY_SECONDS), 0
    return column.view(pa.int64()), FRACTION_DIGITS[getattr(column.type, "unit", "ms")]


def _format_instants(column: Any, as_key: bool) -> Any:
    """A timestamp with a zone is written in UTC. In a key, midnight is the same as its date."""
    ticks, scale = get_ticks(column)
    # Arrow cannot format every year.
    is_out_of_range = pc.or_(
        pc.less(ticks, max(_YEAR_1_SECONDS * 10**scale, 10**18 - _MAX_INT64)),
        pc.greater(ticks, min(_YEAR_10000_SECONDS * 10**scale - 1, _MAX_INT64)),
    )
    unit = next(unit for unit, digits in FRACTION_DIGITS.items() if digits == scale)
    texts = _cast_to_text(pc.if_else(is_out_of_range, 0, ticks).view(pa.timestamp(unit)))
    texts = _reformat(texts, is_out_of_range, partial(_format_ticks, scale), ticks)
    if as_key or pa.types.is_date(column.type):
        texts = _strip_fraction_zeros(texts)
        is_midnight = pc.ends_with(texts, MIDNIGHT)
        return pc.if_else(is_midnight, pc.replace_substring(texts, MIDNIGHT, ""), texts)
    return _concat_texts(texts, b"Z") if column.type.tz else texts


def _format_ticks(scale: int, ticks: int) -> str:
    seconds, fraction = divmod(ticks, 10**scale)
    text = format_instant(seconds + EPOCH_DAY_NUMBER * DAY_SECONDS)
    return f"{text}.{fraction:0{scale}}" if scale else text


def _strip_fraction_zeros(texts: Any) -> Any:
    stripped = pc.ascii_rtrim(pc.ascii_rtrim(texts.view(pa.string()), "0"), ".")
    return pc.if_else(pc.match_substring(texts, "."), stripped.view(pa.binary()), texts)


def _cast_to_text(column: Any) -> Any:
    return column.cast(pa.string()).view(pa.binary())


def _concat_texts(*texts: Any) -> Any:
    return pc.binary_join_element_wise(*texts, b"")


def _format_each(column: Any, format_value: Callable[[Any], str]) -> Any:
    texts = [
        None if value is None else format_value(value).encode("utf-8", "surrogateescape")
        for value in column.to_pylist()
    ]
    return pa.array(texts, pa.binary())


def _reformat(texts: Any, mask: Any, format_value: Callable[[Any], str], values: Any = None) -> Any:
    """Replace each of `texts` that `mask` selects with `format_value` of it, or of its value."""
    if not pc.any(mask).as_py():
        return texts
    mask = mask.fill_null(False)
    selected = (texts if values is None else values).filter(mask)
    return pc.replace_with_mask(texts, mask, _format_each(selected, format_value))
