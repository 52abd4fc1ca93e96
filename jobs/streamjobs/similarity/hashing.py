"""Hashes the n-grams of many keys at a time. Every machine and library version gives one result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamjobs.mapreduce.batches import MAX_BATCH_ITEMS
from streamjobs.similarity.groups import expand_ranges, find_changes

_BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2**64
HASH_BITS = 64 - MAX_BATCH_ITEMS.bit_length()  # a key's index fits beside a hash


class HashSets(NamedTuple):
    """For each of several keys, the distinct hashes of its n-grams, in ascending order."""

    hashes: Any  # of all keys
    starts: Any  # the index in `hashes` of each key's first
    sizes: Any  # each is at least 1


def mix_bits(values: Any) -> Any:
    """Return a pseudorandom uint64 for each of the uint64 `values`, by SplitMix64's finalizer."""
    values = (values ^ values >> 30) * 0xBF58476D1CE4E5B9
    values = (values ^ values >> 27) * 0x94D049BB133111EB
    return values ^ values >> 31


def hash_ngrams(keys: Sequence[bytes], length: int) -> HashSets:
    """Hash what `build_ngram_set` returns for each of at most MAX_BATCH_ITEMS `keys`.

    >>> hash_ngrams([b"a b  a b", b"a"], 2).sizes.tolist()
    [2, 1]
    """
    data = np.frombuffer(b" ".join([b"", *keys, b""]), np.uint8)
    is_in_word = data > ord(" ")
    edges = np.flatnonzero(is_in_word[1:] != is_in_word[:-1]) + 1
    word_hashes = _hash_ranges(data, edges[::2], edges[1::2])

    key_stops = np.cumsum([len(key) + 1 for key in keys])
    word_stops = edges[::2].searchsorted(key_stops)
    word_counts = np.diff(word_stops, prepend=0)
    ngram_counts = np.maximum(word_counts - length + 1, 1)
    key_indexes = np.arange(len(keys)).repeat(ngram_counts)
    starts = expand_ranges(word_stops - word_counts, ngram_counts)
    stops = np.minimum(starts + length, word_stops[key_indexes])
    hashes = _hash_ranges(word_hashes, starts, stops) >> (64 - HASH_BITS)

    hashes |= key_indexes.astype(np.uint64) << HASH_BITS
    hashes.sort()
    is_distinct = find_changes(hashes)
    sizes = np.bincount(key_indexes[is_distinct])
    return HashSets(hashes[is_distinct] & ((1 << HASH_BITS) - 1), sizes.cumsum() - sizes, sizes)


def _hash_ranges(values: Any, starts: Any, stops: Any) -> Any:
    """Return a polynomial hash of each ``values[start:stop]``, from one array of prefix sums."""
    powers, inverse_powers = _compute_powers(1 << len(values).bit_length())
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values * powers[: len(values)], out=sums[1:])
    return mix_bits((sums[stops] - sums[starts]) * inverse_powers[starts])


@lru_cache(4)
def _compute_powers(count: int) -> tuple[Any, Any]:
    """Return the first `count` powers of _BASE and of its inverse, modulo 2**64."""
    powers, inverse_powers = (
        np.full(count, base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 1 << 64))
    )
    return powers, inverse_powers
