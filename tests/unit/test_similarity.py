"""The parts of the search for near duplicates: words, hashes, recall and the bucket scan."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.io.blocks import to_bytes
from streamjobs.io.tokenizer import WordRule
from streamjobs.similarity import buckets, messages
from streamjobs.similarity.bands import build_entries, choose_bands
from streamjobs.similarity.bitmaps import build_bitmaps, may_be_similar
from streamjobs.similarity.hashing import hash_ngrams
from streamjobs.similarity.sketches import CONFIDENT_SCORE, score_pairs
from streamjobs.similarity.verification import build_ngram_set
from streamjobs.similarity.words import extract_words

CHARACTERS = "aZ9 \t\n\r\0\x1c\x85\xa0'’<_-\xad\u0338\u0301\u200dßİΣ\udce9"


@given(st.lists(st.text(st.sampled_from(CHARACTERS), max_size=8), max_size=8), st.booleans())
def test_words_are_those_of_wordcount(tokens, is_mostly_ascii):
    text = " Plain-text " * 100 * is_mostly_ascii + "".join(tokens)
    rule = WordRule(ignore_case=True, letters_only=True)
    raw_tokens = rule.split_tokens(text)
    expected, _ = rule.extract_words(raw_tokens, [1] * len(raw_tokens))
    assert extract_words(text).split() == list(map(to_bytes, expected))


word_lists = st.lists(st.sampled_from([b"a", b"b", b"ab", b"\xff"]), min_size=1, max_size=9)


@given(st.lists(word_lists.map(b" \n".join), min_size=1, max_size=6), st.integers(1, 4))
def test_hashes_correspond_to_ngrams(keys, length):
    sets = hash_ngrams(keys, length)
    hashes = [set(part.tolist()) for part in np.split(sets.hashes, sets.starts[1:])]
    ngrams = [build_ngram_set(key, length) for key in keys]
    assert [len(a & b) for a in hashes for b in hashes] == [
        len(a & b) for a in ngrams for b in ngrams
    ]


@given(st.integers(1, 300), st.integers(0, 300), st.integers(0, 300))
def test_bitmaps_rule_out_only_dissimilar_pairs(common_count, first_count, second_count):
    words = [b"%d" % index for index in range(first_count + common_count + second_count)]
    keys = b" ".join(words[: first_count + common_count]), b" ".join(words[first_count:])
    bitmaps, similarity = build_bitmaps(hash_ngrams(keys, 1)), Fraction(common_count, len(words))
    assert may_be_similar(*bitmaps, similarity)
    if common_count >= max(first_count, second_count, 50):
        assert not may_be_similar(*bitmaps, similarity + Fraction(1, 5))


@pytest.mark.parametrize("percent", range(50, 101, 7))
def test_bands_propose_all_but_a_thousandth_of_the_pairs_at_the_threshold(percent):
    band_count, length = choose_bands(percent / 100)
    assert (1 - (percent / 100) ** length) ** band_count <= 0.001


def measure_pairs(threshold, common_count, own_counts, pair_count):
    """Return whether each random pair of word sets shares a bucket, and its score."""
    rng, entries = np.random.default_rng(1), []
    common = rng.integers(ord("a"), ord("z"), (pair_count, common_count, 8), np.uint8)
    for own_count in own_counts:
        own = rng.integers(ord("a"), ord("z"), (pair_count, own_count, 8), np.uint8)
        words = np.concatenate([common, own], axis=1)
        words[:, :, 0] = ord(" ")
        keys, ranks = list(map(bytes, words)), messages.encode_ranks([0] * pair_count, False, False)
        entries.append(
            build_entries(hash_ngrams(keys, 1), ranks, Fraction(threshold)).reshape(pair_count, -1)
        )
    is_proposed = (entries[0]["bucket"] == entries[1]["bucket"]).any(axis=1)
    rows, indexes = np.concatenate([each[:, 0] for each in entries]), np.arange(pair_count)
    sizes = rows["size"].astype(float)
    scores = score_pairs(rows["sketch"], sizes, indexes, indexes + pair_count, float(threshold))
    return is_proposed, scores


@pytest.mark.parametrize(
    ("threshold", "common_count", "own_counts"),
    [
        ("0.5", 10, (5, 5)),
        ("0.5", 200, (0, 200)),
        ("0.8", 4, (0, 1)),
        ("0.8", 160, (20, 20)),
        ("0.8", 400, (50, 50)),
        ("0.95", 380, (0, 20)),
    ],
)
def test_pairs_exactly_at_the_threshold_are_found(threshold, common_count, own_counts):
    is_proposed, scores = measure_pairs(threshold, common_count, own_counts, 1000)
    assert np.count_nonzero(is_proposed & (scores > 0)) >= 995


@pytest.mark.parametrize("scale", [1, 10, 40])
def test_scores_separate_dissimilar_pairs_from_similar_ones(scale):
    assert not measure_pairs("0.8", 10 * scale, (5 * scale, 5 * scale), 100)[1].any()
    assert measure_pairs("0.8", 15 * scale, (2 * scale,) * 2, 100)[1].max() < CONFIDENT_SCORE
    assert measure_pairs("0.8", 100 * scale, (0, scale), 100)[1].min() >= CONFIDENT_SCORE


@given(st.integers(0, 1000), st.integers(1, 30))
def test_the_scan_does_not_depend_on_batches(seed, batch_length):
    rng = np.random.default_rng(seed)
    keys = [b"a b c d e f g h %d %d" % tuple(rng.integers(0, 6, 2)) for _ in range(30)]
    ranks = messages.encode_ranks(range(len(keys)), False, False)
    entries = build_entries(hash_ngrams(keys, 1), ranks, Fraction("0.8"))[::5]
    entries = np.frombuffer(b"".join(sorted(map(bytes, entries))), messages.ENTRY)

    def scan_entries(length):
        scanner, batches = buckets.BucketScanner(0.8, False), []
        for start in range(0, len(entries), length):
            batches += scanner.add_entries(entries[start : start + length])
        batches += scanner.finish_bucket()
        return sorted(key for batch in batches for key in batch["key"].to_pylist())

    with pytest.MonkeyPatch.context() as patch:
        for name, length in (
            ("_MAX_BUCKET_LENGTH", 8),
            ("_CHUNK_LENGTH", 7),
            ("EXHAUSTIVE_LENGTH", 2),
        ):
            patch.setattr(buckets, name, length)
        assert scan_entries(batch_length) == scan_entries(len(entries)) != []
