"""Finds the best earlier candidates of each entry in its bucket, with bounded work for each.

In a small bucket every pair is scored. A large one is usually due to a template or a footer, and
an entry is scored with the earliest row, with its neighbors in the order of fingerprints, and with
the rows that share one of its rare fingerprints.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from streamjobs.similarity import messages
from streamjobs.similarity.groups import find_changes, find_group_lengths, find_group_starts
from streamjobs.similarity.sketches import CONFIDENT_SCORE, score_pairs

EXHAUSTIVE_LENGTH = 256  # of a bucket in which every pair is scored
_MIN_WINDOW = 16  # the neighbors on each side, in the largest buckets
_MAX_RARE_COUNT = 256  # a fingerprint is rare in a bucket if it occurs at most this often
_RARE_WINDOW = 16  # the preceding rows that have a rare fingerprint
_MAX_CANDIDATES = 8  # for one entry

Pairs = tuple[Any, Any]  # the indexes of entries, each at most once, and of a candidate for each


class CandidateFinder:
    """Searches the sorted `entries` of whole buckets."""

    def __init__(self, entries: Any, threshold: float) -> None:
        self._entries, self._threshold = entries, threshold
        self._sketches, self._sizes = entries["sketch"].copy(), entries["size"].astype(float)
        is_first = find_changes(entries["bucket"])
        # Of each entry's bucket
        self._starts, self._lengths = find_group_starts(is_first), find_group_lengths(is_first)
        # The entries by bucket and then from the earliest row, and each entry's index there
        self._order = messages.sort_ranks(entries["rank"], self._starts)
        self._ordinals = self._order.argsort()
        self._is_searching = messages.find_main_input(entries["rank"])
        # Each candidate is its score above its index. With one more, the limit shows.
        self._best = np.zeros((len(entries), _MAX_CANDIDATES + 1), np.int64)

    def find_pairs(self) -> tuple[Any, Any, Any, Any]:
        """Return later entries, their candidates, the scores, and the entries that met a limit."""
        for later, earlier in chain(self._pair_neighbors(), self._pair_by_rare_fingerprints()):
            is_needed = self._is_searching[later] & (
                self._ordinals[earlier] < self._ordinals[later]
            )
            if len(pairs := np.flatnonzero(is_needed)):
                self._add_candidates(later[pairs], earlier[pairs])
        self._best.sort()
        has_omissions = (self._best[:, 0] > 0) | (self._lengths > EXHAUSTIVE_LENGTH)
        later, columns = self._best[:, 1:].nonzero()
        scores, earlier = np.divmod(self._best[later, columns + 1], len(self._entries))
        return later, earlier, scores, np.flatnonzero(has_omissions & self._is_searching)

    def _add_candidates(self, later: Any, earlier: Any) -> None:
        scores = score_pairs(self._sketches, self._sizes, later, earlier, self._threshold)
        pairs = np.flatnonzero(scores)
        later, scores = later[pairs], scores[pairs].astype(np.int64)
        self._is_searching[later] = scores < CONFIDENT_SCORE
        candidates, best = scores * len(self._entries) + earlier[pairs], self._best[later]
        is_new = (best != candidates[:, None]).all(axis=1)
        columns = best.argmin(axis=1)
        self._best[later, columns] = np.maximum(self._best[later, columns], candidates * is_new)

    def _pair_neighbors(self) -> Iterator[Pairs]:
        indexes = np.arange(len(self._entries))
        yield indexes, self._order[self._starts]
        windows = np.maximum(EXHAUSTIVE_LENGTH**2 // self._lengths, _MIN_WINDOW)
        left_counts = np.minimum(indexes - self._starts, windows)
        right_counts = np.minimum(self._starts + self._lengths - 1 - indexes, windows)
        left = right = indexes
        for distance in range(1, max(left_counts.max(), right_counts.max()) + 1):
            left = left[(left_counts[left] >= distance) & self._is_searching[left]]
            right = right[(right_counts[right] >= distance) & self._is_searching[right]]
            yield left, left - distance
            yield right, right + distance

    def _pair_by_rare_fingerprints(self) -> Iterator[Pairs]:
        members = self._order[self._lengths > EXHAUSTIVE_LENGTH]
        if not self._is_searching[members].any():
            return
        # An inverted index: a posting is a bucket, a fingerprint, and an index in `fingerprints`.
        fingerprints = self._entries["fingerprints"][members]
        index_bits = fingerprints.size.bit_length()
        postings = (self._starts[members, None] << 16 | fingerprints).ravel() << index_bits
        postings |= np.arange(len(postings))
        postings.sort()
        is_first = find_changes(postings >> index_bits)
        lengths = find_group_lengths(is_first)
        is_rare = (lengths > 1) & (lengths <= _MAX_RARE_COUNT)
        postings, is_first = postings[is_rare] & (1 << index_bits) - 1, is_first[is_rare]
        del lengths
        rows, columns = np.divmod(postings, fingerprints.shape[1])
        owners, depths = members[rows], np.arange(len(postings)) - find_group_starts(is_first)
        for column in range(fingerprints.shape[1]):
            indexes = np.flatnonzero(columns == column)
            for distance in range(1, _RARE_WINDOW + 1):
                indexes = indexes[depths[indexes] >= distance]
                yield owners[indexes], owners[indexes - distance]
