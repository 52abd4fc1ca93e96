"""An exact Jaccard similarity join by prefix filtering: the reference for `dedup --similarity`.

It shares no code with streamjobs. Its words equal those of streamjobs on the generated inputs,
which have no combining marks, no scripts without spaces and no text without a word.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count

import numpy as np

WORD_PATTERN = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def _encode_ngrams(texts: Iterable[str], ngram_length: int) -> list[np.ndarray]:
    """Return each text's distinct n-grams as integers, which are equal only for equal n-grams."""
    vocabulary, word_buffer, offsets = defaultdict(count().__next__), array("i"), [0]
    for text in texts:
        words = WORD_PATTERN.findall(text.casefold().replace("’", "'"))
        words += [""] * (ngram_length - len(words))  # a shorter text is one n-gram
        word_buffer.extend(map(vocabulary.__getitem__, words))
        offsets.append(len(word_buffer))
    word_ids = np.asarray(word_buffer)
    ngram_ids = word_ids.astype(np.int64)
    for offset in range(1, ngram_length):  # extend each n-gram by one word, and renumber
        extended_ids = ngram_ids[:-1] * len(vocabulary) + word_ids[offset:]
        ngram_ids = np.unique(extended_ids, return_inverse=True)[1]
    return [
        np.unique(ngram_ids[start : end - ngram_length + 1])
        for start, end in zip(offsets, offsets[1:])
    ]


def _is_similar(first: np.ndarray, second: np.ndarray, threshold: Fraction) -> bool:
    overlap = len(np.intersect1d(first, second, assume_unique=True))
    return overlap >= threshold * (len(first) + len(second) - overlap)


def find_similar_pairs(
    texts: Iterable[str], threshold: Fraction, ngram_length: int, one_per_text: bool
) -> Iterator[tuple[int, int]]:
    """Yield the indexes (earlier, later) of each pair of `texts` at `threshold` or above.

    With `one_per_text`, yield only one pair for each later index.

    The overlap of a similar pair is at least T of the larger set and 2T/(1+T) of the smaller, where
    T is `threshold`. So, with the n-grams sorted by frequency, the larger set's first 1-T (its long
    prefix) intersects the smaller set's first 1-2T/(1+T) (its short prefix).
    """
    ngram_sets = _encode_ngrams(texts, ngram_length)
    frequencies = np.bincount(np.concatenate(ngram_sets))
    short_postings, long_postings = defaultdict(list), defaultdict(list)

    def get_prefix(sorted_ngrams: np.ndarray, min_overlap_fraction: Fraction) -> list[int]:
        size = len(sorted_ngrams)
        prefix = sorted_ngrams[: size - math.ceil(size * min_overlap_fraction) + 1]
        return prefix[frequencies[prefix] > 1].tolist()

    for index, ngrams in enumerate(ngram_sets):
        sorted_ngrams = ngrams[np.lexsort((ngrams, frequencies[ngrams]))]
        long_prefix = get_prefix(sorted_ngrams, threshold)
        short_prefix = get_prefix(sorted_ngrams, 2 * threshold / (1 + threshold))
        candidates = (
            candidate
            for prefix, postings in ((long_prefix, short_postings), (short_prefix, long_postings))
            for ngram in prefix
            for candidate in postings.get(ngram, ())
        )
        compared = set()
        for candidate in candidates:
            if candidate not in compared and _is_similar(ngram_sets[candidate], ngrams, threshold):
                yield candidate, index
                if one_per_text:
                    break
            compared.add(candidate)
        for prefix, postings in (long_prefix, long_postings), (short_prefix, short_postings):
            for ngram in prefix:
                postings[ngram].append(index)
