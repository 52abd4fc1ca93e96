"""The magnitude-frequency distribution: its shuffle keys and its printed bins."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

MIN_BIN_WIDTH = Decimal("0.001")
# Keys round magnitudes to this, which bounds their number.
RESOLUTION = Decimal("0.0001")


class MagnitudeBin(NamedTuple):
    magnitude: Decimal
    event_count: int
    cumulative_count: int  # in this bin and above


def get_bin_index(magnitude: Decimal, bin_width: Decimal) -> int:
    """Return the index of the bin nearest `magnitude`. A half is rounded up."""
    return math.floor(magnitude / bin_width + Decimal("0.5"))


def encode_bin_key(magnitude: float, bin_width: Decimal) -> str:
    """Return the indexes of `magnitude` at `bin_width` and at RESOLUTION, as a key.

    >>> encode_bin_key(4.35, Decimal("0.1")), encode_bin_key(4.34999, Decimal("0.1"))
    ('44 43500', '43 43500')
    """
    if math.isnan(magnitude):
        return ""
    exact = Decimal(repr(magnitude))  # in decimal, 4.35 is exactly a half
    return f"{get_bin_index(exact, bin_width)} {get_bin_index(exact, RESOLUTION)}"


def sum_key_counts(pairs: Iterable[tuple[str, int]]) -> tuple[Counter[int], Counter[Decimal]]:
    """Return the counts by bin index and by magnitude, given `pairs` of a key and a count."""
    bin_counts: Counter[int] = Counter()
    magnitude_counts: Counter[Decimal] = Counter()
    for key, count in pairs:
        bin_index, magnitude_index = map(int, key.split())
        bin_counts[bin_index] += count
        magnitude_counts[magnitude_index * RESOLUTION] += count
    return bin_counts, magnitude_counts


def build_bins(bin_counts: Mapping[int, int], bin_width: Decimal) -> Iterator[MagnitudeBin]:
    """Yield every bin from the lowest index in `bin_counts` to the highest."""
    cumulative_count = sum(bin_counts.values())
    for index in range(min(bin_counts, default=1), max(bin_counts, default=0) + 1):
        yield MagnitudeBin(index * bin_width, bin_counts.get(index, 0), cumulative_count)
        cumulative_count -= bin_counts.get(index, 0)
