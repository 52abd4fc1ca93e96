"""Encodes Arrow columns of origins as the bundles that `association.bundles` describes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import build_array, from_strings, get_data, get_offsets, to_strings
from streamjobs.io.blocks import to_bytes
from streamjobs.io.days import DAY_MICROS, MIN_DAY_NUMBER
from streamjobs.seismic.association import bundles
from streamjobs.seismic.association.origins import (
    DAY_DIGITS,
    TIME_DIGITS,
    WINDOW_OVERLAP_MICROS,
    OriginEncoder,
)
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.columnar.times import TimeArrays

BUNDLE_BYTES = 8 << 10  # of records. A shuffle block repeats its first key, so this is small.


def find_bundled_rows(times: TimeArrays) -> Any:
    """Return whether each row has a time of day, and is too far from midnight to be copied."""
    micros = times.utc_micros % DAY_MICROS
    return (micros >= WINDOW_OVERLAP_MICROS) & (micros < DAY_MICROS - WINDOW_OVERLAP_MICROS)


def encode_bundles(
    encoder: OriginEncoder,
    utc_micros: Any,
    classifications: pa.BinaryArray,
    classification_indexes: Any,
    records: pa.BinaryArray,
) -> list[str]:
    """Return bundle and schema tokens.

    :param classification_indexes: the index in `classifications` for each origin
    :param records: each ends in LF
    """
    days, times = np.divmod(utc_micros, DAY_MICROS)
    days -= MIN_DAY_NUMBER
    times += WINDOW_OVERLAP_MICROS
    if (np.diff(days) < 0).any():
        order = np.argsort(utc_micros)
        days, times = days[order], times[order]
        classification_indexes = classification_indexes[order]
        records = arrays.take_values(records, order)
    is_first = np.diff(days, prepend=-1) != 0
    starts = np.flatnonzero(is_first)
    day_offsets = get_offsets(records)[starts][np.cumsum(is_first) - 1]
    is_first[1:] |= np.diff((get_offsets(records)[:-1] - day_offsets) // BUNDLE_BYTES) != 0
    distinct_days = days[starts].tolist()
    starts = np.flatnonzero(is_first)
    boundaries = np.append(starts, len(days))
    repeats_first = classification_indexes == classification_indexes[starts].repeat(
        np.diff(boundaries)
    )
    lines = arrays.join_fields([pa.concat_arrays([from_strings([""]), classifications]), b"\n"])
    classifications = arrays.take_values(
        lines, (classification_indexes + 1) * (is_first | ~repeats_first)
    )

    def concatenate_items(items: pa.BinaryArray) -> pa.BinaryArray:
        return build_array(get_offsets(items)[boundaries], get_data(items))

    source, _ = encoder.encode_source()
    tokens = arrays.join_fields(
        [
            arrays.format_integers(days[starts], DAY_DIGITS),
            b"\t",
            arrays.format_integers(np.minimum.reduceat(times, starts), TIME_DIGITS),
            to_bytes(source + bundles.BUNDLE_MARKER),
            arrays.format_distinct(np.diff(boundaries), "{}\t".format),
            concatenate_items(classifications),
            concatenate_items(records),
            concatenate_items(arrays.format_integers(times, TIME_DIGITS)),
        ]
    )
    return to_strings(tokens) + encoder.encode_schema_tokens(distinct_days)
