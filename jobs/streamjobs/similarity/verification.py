"""Verifies candidates by the definition: the Jaccard index of two keys' sets of word n-grams."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from streamjobs.similarity.words import encode_exact_key, extract_words


class Key(NamedTuple):
    text: str
    exact_key: str | None  # what is compared instead, if `text` has no words or the key an error
    is_excluded: bool = False

    def get_words(self) -> bytes:
        return (
            extract_words(self.text) if self.exact_key is None else encode_exact_key(self.exact_key)
        )


class Match(NamedTuple):
    key: Key
    similarity: float


def find_match(
    key: Key, candidates: Iterable[Key], threshold: Fraction, ngram_length: int
) -> Match | None:
    """Return the first of `candidates` whose similarity with `key` is at least `threshold`."""
    ngrams: set[bytes] = set()
    for candidate in candidates:
        if (candidate.text, candidate.exact_key) == (key.text, key.exact_key):
            return Match(candidate, 1.0)
        ngrams = ngrams or build_ngram_set(key.get_words(), ngram_length)
        candidate_ngrams = build_ngram_set(candidate.get_words(), ngram_length)
        common_count = len(ngrams & candidate_ngrams)
        union_count = len(ngrams) + len(candidate_ngrams) - common_count
        if common_count * threshold.denominator >= union_count * threshold.numerator:
            return Match(candidate, common_count / union_count)
    return None


def build_ngram_set(words: bytes, length: int) -> set[bytes]:
    """Return each sequence of `length` consecutive `words` or, if there are fewer, all as one.

    >>> sorted(build_ngram_set(b"a b a b", 2)), build_ngram_set(b"a b", 3)
    ([b'a b', b'b a'], {b'a b'})
    """
    word_list = words.split()
    shifted_copies = (word_list[offset:] for offset in range(min(length, len(word_list))))
    return set(map(b" ".join, zip(*shifted_copies)))
