"""Builds Arrow arrays of the ranks that `ranks.encode_rank` defines."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.ranks import POSITION_BIAS

_WORD_BITS = 64


def build_ranks(
    versions: pa.BinaryArray | None, row_count: int, first_position: int, step: int
) -> pa.BinaryArray:
    """Return `row_count` ranks, whose positions start at `first_position` and differ by `step`.

    :param step: -1, 0 or 1
    """
    if not row_count:
        return pa.array([], pa.binary())
    first_high, first_low = map(np.uint64, divmod(first_position + POSITION_BIAS, 1 << _WORD_BITS))
    low_words = (np.arange(row_count) * step).view(np.uint64) + first_low
    high_words = np.full(row_count, first_high, ">u8")
    if not 0 <= int(first_low) + step * row_count < 1 << _WORD_BITS:
        has_carry = low_words < first_low if step > 0 else low_words > first_low
        high_words[has_carry] = int(first_high) + step
    positions = [high_words, low_words.astype(">u8")]
    return concat_columns(positions if versions is None else [versions, *positions])
