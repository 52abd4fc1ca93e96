"""Rules out a candidate pair before a key is sent, with an exact bound on its similarity.

As in a sketch, each n-gram flips one bit. But a bitmap has all of a key's n-grams and grows with
them, so it crosses the shuffle with the row and not with each of its entries.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from streamjobs.similarity.hashing import HashSets

_MIN_BITS_PER_NGRAM = 4

Bitmap = tuple[int, bytes]  # the number of n-grams, and bits whose number is a power of two


def build_bitmaps(sets: HashSets) -> list[Bitmap]:
    _, exponents = np.frexp(sets.sizes * _MIN_BITS_PER_NGRAM // 8)
    byte_counts = np.int64(1) << exponents
    stops = byte_counts.cumsum()
    starts, hashes = stops - byte_counts, sets.hashes.view(np.int64)
    byte_indexes = starts.repeat(sets.sizes) + (hashes >> 3 & (byte_counts - 1).repeat(sets.sizes))
    bitmaps = np.zeros(stops[-1], np.uint8)
    np.bitwise_xor.at(bitmaps, byte_indexes, np.uint8(1) << (hashes & 7).astype(np.uint8))
    data = bitmaps.tobytes()
    parts = [data[start:stop] for start, stop in zip(starts.tolist(), stops.tolist())]
    return list(zip(sets.sizes.tolist(), parts))


def may_be_similar(first: Bitmap, second: Bitmap, threshold: Fraction) -> bool:
    """Return False only if the keys of two bitmaps have a similarity below `threshold`."""
    length, difference = min(len(first[1]), len(second[1])), 0
    for data in first[1], second[1]:
        for start in range(0, len(data), length):  # this folds the longer one
            difference ^= int.from_bytes(data[start : start + length], "little")
    # Each differing bit is due to an n-gram that only one key has.
    total, bit_count = first[0] + second[0], bin(difference).count("1")
    return (total - bit_count) * threshold.denominator >= (total + bit_count) * threshold.numerator
