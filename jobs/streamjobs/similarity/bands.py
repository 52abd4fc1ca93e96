"""Locality-sensitive hashing: puts a key in one bucket for each band of its MinHash signature."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamjobs.similarity.groups import expand_ranges, find_changes
from streamjobs.similarity.hashing import HASH_BITS, HashSets, mix_bits
from streamjobs.similarity.messages import (
    ENTRY,
    FINGERPRINT_COUNT,
    concat_entries,
    sort_ranks,
    take_entries,
)
from streamjobs.similarity.sketches import build_sketches

_MISS_PROBABILITY = 0.001  # that two keys whose similarity is the threshold share no bucket
_MIN_BAND_LENGTH = 3
_TARGET_HASH_COUNT = 128


def choose_bands(threshold: float) -> tuple[int, int]:
    """Return the number of bands, and of hashes in each: as many as _TARGET_HASH_COUNT allows.

    >>> [choose_bands(threshold) for threshold in (0.5, 0.8, 0.9, 1)]
    [(52, 3), (18, 5), (13, 8), (1, 128)]
    """

    def count_bands(length: int) -> int:
        miss = 1 - threshold**length  # in one band
        return math.ceil(math.log(_MISS_PROBABILITY, miss)) if miss > 0 else 1

    length = _MIN_BAND_LENGTH
    while (length + 1) * count_bands(length + 1) <= _TARGET_HASH_COUNT:
        length += 1
    return count_bands(length), length


def build_entries(sets: HashSets, ranks: Any, threshold: Fraction) -> Any:
    """Return an array of ENTRY, with one for each bucket of each of `sets`."""
    entries = np.zeros(len(ranks), ENTRY)
    entries["bucket"] = entries["set_hash"] = mix_bits(np.add.reduceat(sets.hashes, sets.starts))
    entries["rank"], entries["size"], entries["sketch"] = ranks, sets.sizes, build_sketches(sets)
    # If one more n-gram is too great a difference, only an identical set matches: that takes the
    # one bucket of its hash, and no bands.
    min_size = math.ceil(threshold / (1 - threshold)) if threshold < 1 else math.inf
    needs_bands = sets.sizes >= min_size
    if not needs_bands.any():
        return entries

    band_count, band_length = choose_bands(float(threshold))
    signatures = _compute_signatures(sets, band_count * band_length)[:, needs_bands]
    buckets = np.arange(band_count, dtype=np.uint64)[:, None]
    for offset in range(band_length):
        buckets = mix_bits(buckets * (1 << 32 | 1) ^ signatures[offset::band_length])
    band_entries = take_entries(entries, np.flatnonzero(needs_bands).repeat(band_count))
    band_entries["bucket"] = buckets.T.ravel()
    band_entries["fingerprints"] = _sample_ngrams(sets, np.flatnonzero(needs_bands), band_count)
    # A copy of an earlier set needs only one bucket, in which it finds that set.
    order = sort_ranks(ranks, entries["set_hash"])
    is_original = np.empty(len(ranks), bool)
    is_original[order] = find_changes(entries["set_hash"][order])
    is_needed = is_original[needs_bands, None] | (np.arange(band_count) == 0)
    band_entries = take_entries(band_entries, np.flatnonzero(is_needed))
    return concat_entries(entries[~needs_bands], band_entries)


def _sample_ngrams(sets: HashSets, key_indexes: Any, band_count: int) -> Any:
    """Return 16 bits of some hashes, for each of `key_indexes` and each band.

    They are the key's hashes that follow a point that depends only on the band, in cyclic order.
    So a band samples the same n-grams from every key that has them.
    """
    points = np.arange(band_count, dtype=np.uint64) * ((1 << HASH_BITS) // band_count)
    all_hashes = np.arange(len(sets.sizes), dtype=np.uint64).repeat(sets.sizes) << HASH_BITS
    all_hashes |= sets.hashes
    firsts = all_hashes.searchsorted(key_indexes[:, None].astype(np.uint64) << HASH_BITS | points)
    # Each key's hashes are followed by its first ones again, so that a sample is one window.
    lengths = sets.sizes + FINGERPRINT_COUNT
    offsets = expand_ranges(np.zeros_like(lengths), lengths) % sets.sizes.repeat(lengths)
    cycles = sets.hashes.astype(np.uint16)[sets.starts.repeat(lengths) + offsets]
    firsts += key_indexes[:, None] * FINGERPRINT_COUNT
    return sliding_window_view(cycles, FINGERPRINT_COUNT)[firsts.ravel()]


def _compute_signatures(sets: HashSets, hash_count: int) -> Any:
    """Return a row for each of `hash_count` hash functions, with its minimum over each set."""
    multipliers = mix_bits(np.arange(1, hash_count + 1, dtype=np.uint64)).astype(np.uint32) | 1
    hashes = sets.hashes.astype(np.uint32)
    return np.stack([np.minimum.reduceat(hashes * each, sets.starts) for each in multipliers])
