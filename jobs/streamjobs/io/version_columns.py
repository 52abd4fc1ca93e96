"""Encodes an Arrow column of versions as `VersionRanker.rank_fields` does, a column at a time.

Times and numbers with a frequent digit pattern are encoded with NumPy. `VersionRanker` gets the
other rows and a few examples of those, so it alone collects the evidence and chooses the type.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io import version_encoding
from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.arrow_layouts import to_plain_array
from streamjobs.io.column_text import format_values, get_ticks
from streamjobs.io.days import DAY_SECONDS, EPOCH_DAY_NUMBER
from streamjobs.io.digit_patterns import (
    MAX_DIGITS,
    PatternGroup,
    find_first_indexes,
    group_by_pattern,
)
from streamjobs.io.key_types import NUMBER, TEXT, TIME
from streamjobs.io.typed_keys import get_key_type
from streamjobs.io.version_encoding import (
    MIN_INEXACT_FLOAT,
    MISSING_VERSION,
    NEGATIVE_TAG,
    NON_NEGATIVE_TAG,
)
from streamjobs.io.version_times import GroupTimes, parse_group
from streamjobs.io.version_values import find_numbers
from streamjobs.io.versions import VersionRanker

_Part = tuple[Any, Any]  # the indexes of some rows, and their encoded versions
_POSITIONAL_NUMBER = re.compile(r"[-+]?0*(?:[.,](0*))?")  # as a digit pattern
# Below this, decimals of one scale are further apart than floats, so they have no remainder.
_MAX_SCALED_MAGNITUDE = 1 << 52


def encode_text_versions(
    texts: pa.BinaryArray, ranker: VersionRanker, record_indexes: Sequence[int]
) -> tuple[pa.BinaryArray, Any]:
    """Return the encoding of each of `texts`, and a mask of those that have no value."""
    texts = texts.fill_null(b"") if texts.null_count else texts
    numbers, times = _parse_groups(texts, ranker)
    is_general = np.ones(len(texts), bool)
    for group in [*numbers, *(group_times.group for group_times in times)]:
        is_general[group.indexes] = False
    irregular_count = np.count_nonzero(is_general)
    is_general[[group.indexes[0] for group in numbers]] = True
    for group_times in times:
        is_general[group_times.example_indexes] = True
    indexes = np.flatnonzero(is_general)
    encoded, is_missing = _apply_ranker(texts, indexes, ranker, record_indexes)
    parts = [(indexes, encoded)] if irregular_count else []

    # The type is that of the examples, unless the input is going to fail validation or is text.
    value_type = ranker.get_assumed_type()
    if value_type == TIME and not numbers:
        for group_times in times:
            seconds = group_times.compute_seconds(ranker.assume_date_order())
            parts.append((group_times.group.indexes, _encode_times(seconds, group_times.fractions)))
    elif numbers or times:
        groups = [*numbers, *(group_times.group for group_times in times)]
        if value_type != NUMBER or not all(find_numbers([group.pattern for group in groups])):
            return _apply_ranker(texts, np.arange(len(texts)), ranker, record_indexes)
        parts += [(group.indexes, _encode_number_group(group, texts)) for group in groups]
    return _merge_parts(parts, len(texts)), is_missing


def encode_typed_versions(
    column: Any, ranker: VersionRanker, record_indexes: Sequence[int]
) -> tuple[pa.BinaryArray, Any]:
    """Like `encode_text_versions`, for a column of Parquet."""
    key_type, plain = get_key_type(column.type), to_plain_array(column)
    is_instant = pa.types.is_timestamp(plain.type) or pa.types.is_date(plain.type)
    if key_type is None or (ranker.date_format and not is_instant):
        return encode_text_versions(format_values(column), ranker, record_indexes)
    is_missing = plain.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if is_missing.all():
        return pa.repeat(MISSING_VERSION, len(plain)), is_missing
    values = plain.filter(~is_missing) if is_missing.any() else plain
    if is_instant:
        ticks, scale = get_ticks(values)
        seconds, remainders = np.divmod(ticks.to_numpy(), 10**scale)
        encoded = _encode_times(seconds + EPOCH_DAY_NUMBER * DAY_SECONDS, remainders / 10**scale)
    elif key_type == NUMBER:
        encoded = _encode_typed_numbers(values)
    else:  # booleans, times of day and binary values are in the order of their text
        distinct = format_values(values, as_key=True).dictionary_encode()
        versions = list(map(version_encoding.encode_text, to_strings(distinct.dictionary)))
        key_type, encoded = TEXT, pa.array(versions, pa.binary()).take(distinct.indices)
    [example] = to_strings(format_values(values.slice(0, 1)))
    ranker.add_typed_evidence(key_type, record_indexes[int(is_missing.argmin())], example)
    if len(values) < len(plain):
        indexes = pa.array(np.cumsum(~is_missing) - 1, mask=is_missing)
        encoded = encoded.take(indexes).fill_null(MISSING_VERSION)
    return encoded, is_missing


def _parse_groups(
    texts: pa.BinaryArray, ranker: VersionRanker
) -> tuple[list[PatternGroup], list[GroupTimes]]:
    """Return the groups of numbers that need not be tried as times, and the groups of times."""
    numbers, times = [], []
    for padded_group in group_by_pattern(texts) if not ranker.has_type(TEXT) else ():
        group = padded_group.strip_whitespace()
        if ranker.has_type(NUMBER) and find_numbers([group.pattern])[0]:
            numbers.append(group)
        elif ranker.slices_times and (group_times := parse_group(group, ranker.date_format)):
            times.append(group_times)
    return numbers, times


def _apply_ranker(
    texts: pa.BinaryArray, indexes: Any, ranker: VersionRanker, record_indexes: Sequence[int]
) -> tuple[pa.BinaryArray, Any]:
    """Return the encodings of the `texts` at `indexes`, and a mask of missing values in `texts`."""
    distinct = (texts.take(indexes) if len(indexes) < len(texts) else texts).dictionary_encode()
    codes = distinct.indices.to_numpy()
    first_indexes = indexes[find_first_indexes(codes)].tolist()
    versions, missing_codes = ranker.rank_fields(
        to_strings(distinct.dictionary), list(map(record_indexes.__getitem__, first_indexes))
    )
    is_missing = np.zeros(len(texts), bool)
    if missing_codes:
        is_missing[indexes[np.isin(codes, missing_codes)]] = True
    return pa.array(versions, pa.binary()).take(distinct.indices), is_missing


def _merge_parts(parts: Sequence[_Part], row_count: int) -> pa.BinaryArray:
    """Return the value of each row, from the last of `parts` that has it."""
    if len(parts) <= 1:
        return parts[0][1] if parts else pa.array([], pa.binary())
    sources, start = np.empty(row_count, np.int32), 0
    for indexes, _ in parts:
        sources[indexes] = np.arange(start, start + len(indexes))
        start += len(indexes)
    return pa.concat_arrays([values for _, values in parts]).take(sources)


def _encode_times(seconds: Any, fractions: Any) -> pa.BinaryArray:
    words = version_encoding.TIME_BASE - seconds, ~fractions.view(np.uint64)
    return concat_columns([column.astype(">u8") for column in words])


def _encode_typed_numbers(values: Any) -> pa.BinaryArray:
    """Encode the typed `values`, of which none is missing, as their text would be."""
    if pa.types.is_integer(values.type):
        integers = values.to_numpy()
        magnitudes, is_negative = integers.astype(np.uint64), integers < 0
        return _encode_integers(np.where(is_negative, -magnitudes, magnitudes), is_negative)
    if pa.types.is_float64(values.type):
        floats = values.to_numpy()
        if (np.abs(floats) < MIN_INEXACT_FLOAT).all():
            return _encode_floats(floats)
    return _encode_number_texts(format_values(values, as_key=True))


def _encode_number_texts(texts: pa.BinaryArray) -> pa.BinaryArray:
    parts, is_general = [], np.ones(len(texts), bool)
    for group in group_by_pattern(texts):
        parts.append((group.indexes, _encode_number_group(group, texts)))
        is_general[group.indexes] = False
    if is_general.any():
        parts.append((np.flatnonzero(is_general), _encode_each_number(texts.filter(is_general))))
    return _merge_parts(parts, len(texts))


def _encode_number_group(group: PatternGroup, texts: pa.BinaryArray) -> pa.BinaryArray:
    """Encode the numbers of `group`, which is a group of `texts`."""
    match = _POSITIONAL_NUMBER.fullmatch(group.pattern)
    if match and group.pattern.count("0") <= MAX_DIGITS:
        magnitudes, is_negative = group.parse_digits(), group.pattern.startswith("-")
        if not (scale := len(match[1] or "")):
            return _encode_integers(magnitudes, is_negative)
        if int(magnitudes.max()) < _MAX_SCALED_MAGNITUDE:
            return _encode_floats(magnitudes / (-(10.0**scale) if is_negative else 10.0**scale))
    return _encode_each_number(texts.take(group.indexes))


def _encode_each_number(texts: pa.BinaryArray) -> pa.BinaryArray:
    versions = version_encoding.encode_numbers(list(map(str.strip, to_strings(texts))))
    return pa.array(versions, pa.binary())


def _encode_integers(magnitudes: Any, is_negative: Any) -> pa.BinaryArray:
    rounded = magnitudes.astype(np.float64)
    floats = np.where(is_negative, -rounded, rounded)
    is_inexact = rounded >= MIN_INEXACT_FLOAT
    if not is_inexact.any():
        return _encode_floats(floats)
    # Such a float is even, and may be 2**64, which only its half can be converted from.
    differences = (magnitudes - (rounded / 2).astype(np.uint64) * 2).view(np.int64) * is_inexact
    distinct = pa.array(np.where(is_negative, -differences, differences)).dictionary_encode()
    remainders = list(
        map(version_encoding.encode_integer_remainder, distinct.dictionary.to_pylist())
    )
    return _encode_floats(floats, pa.array(remainders, pa.binary()).take(distinct.indices))


def _encode_floats(floats: Any, remainders: pa.BinaryArray | None = None) -> pa.BinaryArray:
    """Encode the numbers whose nearest floats are `floats`. `remainders` are already encoded."""
    is_negative, bits = floats < 0, np.abs(floats).view(np.uint64)
    tags = np.where(is_negative, np.uint8(NEGATIVE_TAG), np.uint8(NON_NEGATIVE_TAG))
    if remainders is None:
        remainders = np.full(len(floats), ord(version_encoding.NO_REMAINDER), np.uint8)
    return concat_columns([tags, np.where(is_negative, bits, ~bits).astype(">u8"), remainders])
