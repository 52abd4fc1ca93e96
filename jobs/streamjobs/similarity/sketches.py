"""Estimates the similarity of two keys from 64 bytes of each, to rank and filter candidate pairs.

This is an odd sketch (Mitzenmacher, Pagh and Pham, 2014): each n-gram flips one bit. The n-grams
that two keys share cancel out in the XOR of their sketches, so a common template adds no noise.
A key with over _SAMPLE_SIZE n-grams is represented by those with the least hashes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamjobs.similarity.groups import expand_ranges
from streamjobs.similarity.hashing import HashSets

SKETCH_BITS = 512
# A score is 0 for a pair that is not similar, and otherwise rises with the estimated similarity.
CONFIDENT_SCORE = 256  # a pair with this score or more is similar, even with the margin of error
IDENTICAL_SCORE = 2 * CONFIDENT_SCORE - 1

_SAMPLE_SIZE = 256
_MARGIN = 4  # standard deviations


def build_sketches(sets: HashSets) -> Any:
    """Return a row of SKETCH_BITS bits for each of `sets`, as uint64 words."""
    key_count, sample_sizes = len(sets.sizes), np.minimum(sets.sizes, _SAMPLE_SIZE)
    key_indexes = np.arange(key_count).repeat(sample_sizes)
    samples = sets.hashes[expand_ranges(sets.starts, sample_sizes)]
    word_count = SKETCH_BITS // 64
    sketches = np.zeros(key_count * word_count, np.uint64)
    word_indexes = key_indexes * word_count + (samples >> 6).astype(np.intp) % word_count
    np.bitwise_xor.at(sketches, word_indexes, np.uint64(1) << (samples & 63))
    return sketches.reshape(key_count, word_count)


def _tabulate_differences() -> tuple[Any, Any]:
    """Return, by the number of bits in which two sketches differ, in how many n-grams they do.

    The second array has the variance of each estimate.
    """
    counts = np.arange(2 * _SAMPLE_SIZE + 1)  # of the n-grams that only one sample has
    one_bit, two_bits = (1 - 2 / SKETCH_BITS) ** counts, (1 - 4 / SKETCH_BITS) ** counts
    mean_bits = SKETCH_BITS / 2 * (1 - one_bit)
    bit_variances = SKETCH_BITS / 4 * (SKETCH_BITS * (two_bits - one_bit**2) + 1 - two_bits)
    bit_counts = np.arange(SKETCH_BITS + 1)
    variances = np.interp(bit_counts, mean_bits, bit_variances / one_bit**2)
    # Rounding hides any difference between two machines' implementations of the power function.
    return np.interp(bit_counts, mean_bits, counts).round(3), np.abs(variances.round(3))


_DIFFERENCES, _DIFFERENCE_VARIANCES = _tabulate_differences()


def compute_score(similarity: Any) -> Any:
    """Return the score of a pair whose estimate is `similarity`, without confidence."""
    return 1 + similarity * (CONFIDENT_SCORE - 3)


def score_pairs(sketches: Any, sizes: Any, first: Any, second: Any, threshold: float) -> Any:
    """Return a uint16 score for the keys at each pair of indexes in `first` and `second`.

    :param sizes: each key's number of distinct n-grams, as a float
    """
    word_bits = np.bitwise_count(sketches.take(first, 0) ^ sketches.take(second, 0))
    bit_counts = np.einsum("ij->i", word_bits.astype(np.uint16)).astype(np.intp)
    first_sizes, second_sizes = sizes[first], sizes[second]
    smaller, larger = np.minimum(first_sizes, second_sizes), np.maximum(first_sizes, second_sizes)
    total = smaller + larger
    needed = total * (threshold / (1 + threshold)) - 1e-6  # common n-grams
    # Exact bounds. Without sampling, each differing bit is due to an n-gram that is not common.
    is_possible = (larger > _SAMPLE_SIZE) | (total - bit_counts >= 2 * needed)
    indexes = np.flatnonzero(is_possible & (smaller >= needed))
    scores = np.zeros(len(first), np.uint16)
    if len(indexes):
        columns = bit_counts, smaller, larger, needed
        scores[indexes] = _estimate_scores(*(column[indexes] for column in columns))
    return scores


def _estimate_scores(bit_counts: Any, smaller: Any, larger: Any, needed: Any) -> Any:
    """Score pairs of sets, given their sizes and how many common n-grams make them similar."""
    # `estimate` counts the common n-grams of the two samples, which are `rate` of all common ones.
    rate = np.minimum(_SAMPLE_SIZE / larger, 1)
    sampled_total = np.minimum(smaller, _SAMPLE_SIZE) + np.minimum(larger, _SAMPLE_SIZE)
    estimate = (sampled_total - _DIFFERENCES[bit_counts]) / 2
    sampling_variance = needed * rate * (1 - needed / larger) * (1 - rate)
    error = _MARGIN * np.sqrt(sampling_variance + _DIFFERENCE_VARIANCES[bit_counts] / 4) + 1
    surplus = estimate - needed * rate

    common = np.minimum(np.maximum(estimate / rate, 0), smaller)
    scores = compute_score(common / (smaller + larger - common))
    return np.where(surplus >= -error, scores + CONFIDENT_SCORE * (surplus >= error), 0)
