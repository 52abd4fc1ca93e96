"""Builds the keys of --events from Arrow columns, as `event_list.encode_event_keys` does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import (
    build_array,
    from_strings,
    get_bytes,
    get_data,
    get_offsets,
    wrap_numbers,
)
from streamjobs.io.arrow_scan import find_bytes, get_edge_bytes
from streamjobs.io.blocks import to_bytes
from streamjobs.io.csv_writer import FORMULA_PREFIXES
from streamjobs.io.days import DAY_SECONDS, MICROS_PER_SECOND
from streamjobs.io.escaping import escape_key, escape_keys
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.columnar.epicenters import Epicenters
from streamjobs.seismic.columnar.times import TimeArrays
from streamjobs.seismic.reporting import event_list

_MIN_POSITIONAL = 1e-4  # `repr` gives a smaller number an exponent
_MAX_EXACT_DIGITS = 15  # a decimal with no more digits survives conversion to a float
# Whether a field that starts with each byte may need stripping or escaping
_IS_SPECIAL_START = np.array(
    [not "!" <= chr(byte) <= "~" or chr(byte) in ("'", *FORMULA_PREFIXES) for byte in range(256)]
)
_MINUTES = np.array(event_list.MINUTES.get_many(range(DAY_SECONDS // 60)), "S")
_SECONDS = np.array(event_list.SECONDS.get_many(range(60)), "S")
_MILLIS = np.array(event_list.FRACTIONS.get_many(range(0, MICROS_PER_SECOND, 1000)), "S")
_QUANTITIES = {
    "depth": arrays.ColumnCache(lambda fields: from_strings(event_list.DEPTHS.get_many(fields))),
    "magnitude": arrays.ColumnCache(
        lambda fields: from_strings(event_list.MAGNITUDES.get_many(fields))
    ),
}


def encode_event_keys(
    times: TimeArrays,
    values: dict[str, pa.BinaryArray],
    epicenters: Epicenters | None,
    file_name: str,
    with_offsets: bool,
) -> pa.BinaryArray:
    """Return each row's escaped key. `values` is by role; `with_offsets` replaces ``Z``."""
    columns = [_format_times(times, with_offsets)]
    coordinate_roles = "latitude", "longitude"
    for role in event_list.COLUMNS[1:]:
        if role == "file":
            columns.append(to_bytes(escape_key(event_list.format_file_name(file_name))))
        elif epicenters and role in coordinate_roles:
            numbers = epicenters.latitudes if role == "latitude" else epicenters.longitudes
            columns.append(format_coordinates(values[role], numbers, epicenters.is_valid))
        elif role not in values or role in coordinate_roles:
            columns.append(b"")
        elif role in _QUANTITIES:
            columns.append(_QUANTITIES[role].get_many(values[role]))
        else:
            columns.append(_format_texts(values[role]))
    return arrays.join_fields(columns, b",")


def _format_times(times: TimeArrays, with_offsets: bool) -> pa.BinaryArray:
    """Return each row's sort prefix and time."""
    prefix_length = event_list.SORT_PREFIX_LENGTH
    prefixes = arrays.format_integers(times.utc_micros - event_list.MIN_MICROS, prefix_length)
    utc_seconds, total_minutes = times.utc_micros // MICROS_PER_SECOND, times.local_seconds // 60
    zones = np.full(len(prefixes), b"Z")
    if with_offsets:
        zones = _format_distinct(times.local_seconds - utc_seconds, event_list.format_offset)
    zones[times.is_naive] = b""
    micros = times.utc_micros - utc_seconds * MICROS_PER_SECOND
    millis = micros // 1000
    time_parts = [
        _MINUTES.take(total_minutes - times.days * len(_MINUTES)),
        _SECONDS.take(times.local_seconds - total_minutes * 60),
        _MILLIS.take(millis)
        if (millis * 1000 == micros).all()
        else _format_distinct(micros, event_list.FRACTIONS.__getitem__),
        zones,
    ]
    for part in time_parts:
        part[times.is_date_only] = b""
    dates = _format_distinct(times.days, event_list.DATES.__getitem__)
    return _concatenate_parts([get_data(prefixes).view(f"S{prefix_length}"), dates, *time_parts])


def _format_distinct(numbers: Any, format_number: Callable[[int], str]) -> Any:
    """Like `arrays.format_distinct`, but return a NumPy array of ASCII strings."""
    distinct, indexes = arrays.find_distinct_integers(numbers)
    return np.array(list(map(format_number, distinct)), "S").take(indexes)


def _concatenate_parts(parts: list[Any]) -> pa.BinaryArray:
    """Concatenate each row of `parts`, which are NumPy arrays of ASCII strings with no NUL.

    NumPy copies strings of a fixed width several times as fast as Arrow joins fields.
    """
    rows = np.empty(len(parts[0]), [("", part.dtype) for part in parts])
    for name, part in zip(rows.dtype.names or (), parts):
        rows[name] = part
    data = rows.view(np.uint8)
    if data.min():
        return build_array(np.arange(len(rows) + 1) * rows.itemsize, data)
    lengths = sum(map(np.char.str_len, parts))
    return build_array(np.append(0, np.cumsum(lengths)), data[data != 0])


def format_coordinates(fields: pa.BinaryArray, numbers: Any, is_valid: Any) -> pa.BinaryArray:
    """Return the `repr` of `numbers`, which were parsed from `fields`, where they are valid."""
    # Arrow prints the same shortest digits as `repr`, but not its ".0" or its exponents.
    is_positional = (numbers != np.trunc(numbers)) & (np.abs(numbers) >= _MIN_POSITIONAL)
    if (needs_format := is_valid & ~(is_positional & _is_shortest(fields, numbers))).any():
        numbers, needs_repr = numbers[needs_format], ~is_positional[needs_format]
        texts = wrap_numbers(numbers).cast(pa.string()).view(pa.binary())
        reprs = from_strings(list(map(repr, numbers[needs_repr].tolist())))
        texts = pc.replace_with_mask(texts, arrays.wrap_mask(needs_repr), reprs)
        indexes = np.where(
            needs_format, len(fields) - 1 + needs_format.cumsum(), np.arange(len(fields))
        )
        fields = arrays.take_values(pa.concat_arrays([fields, texts]), indexes)
    return arrays.clear_fields(fields, ~is_valid)


def _is_shortest(fields: pa.BinaryArray, numbers: Any) -> Any:
    """Return whether each field, if its number has a fraction, is a decimal with no extra zero."""
    text = get_bytes(fields)
    # These are "-./" and the digits. A field with a slash has no valid number.
    if not len(text) or text.min() < ord("-") or text.max() > ord("9"):
        return False
    offsets, data = get_offsets(fields), get_data(fields)
    starts, stops, absolutes = offsets[:-1] + (numbers < 0), offsets[1:], np.abs(numbers)
    # With exactly the digits of its integer part before the point, it has no leading zero.
    points = starts + 1 + (absolutes >= 10) + (absolutes >= 100)
    return (
        (data.take(points, mode="clip") == ord("."))
        & (data.take(stops - 1, mode="clip") > ord("0"))  # nor a trailing minus sign
        & (points < stops)
        & (stops - starts <= _MAX_EXACT_DIGITS + 1)
    )


def _format_texts(fields: pa.BinaryArray) -> pa.BinaryArray:
    """Return the escaped `event_list.format_texts`, which gets only the unusual `fields`."""
    last_bytes = get_edge_bytes(fields, is_last=True).view(np.int8)  # non-ASCII is negative
    is_unusual = _IS_SPECIAL_START.take(get_edge_bytes(fields)) | (last_bytes <= ord(" "))
    is_unusual &= np.diff(get_offsets(fields)) > 0
    is_unusual |= find_bytes(fields, lambda data: (data < ord(" ")) | (data == ord('"')))
    has_comma = find_bytes(fields, lambda data: data == ord(","))
    texts = fields
    if has_comma.any():
        quotes = build_array(np.append(0, has_comma.cumsum()), b'"' * len(fields))
        texts = arrays.join_fields([quotes, fields, quotes])
    if not is_unusual.any():
        return texts
    mask = arrays.wrap_mask(is_unusual)
    unusual_texts = arrays.transform_fields(
        fields.filter(mask), lambda texts: escape_keys(event_list.format_texts(texts))
    )
    return pc.replace_with_mask(texts, mask, unusual_texts)
