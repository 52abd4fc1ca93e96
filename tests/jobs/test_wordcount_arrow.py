"""wordcount's Arrow path gives the same output and summary as the standard library."""

import re
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.running import FORCE_ARROW_ARG, MEMORY_LIMIT, get_job_output, run_job
from streamjobs.formats import WordRule, Words
from streamjobs.io import arrow_tokenizer, arrow_words
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.hash_table import HashTable
from streamjobs.io.patterns import is_token_local
from streamjobs.io.splits import FileSplit, InputFile, SplitReader
from streamjobs.mapreduce.config import JobConfig
from wordcount import WordCount

WHITESPACE = "   \t\n\n\x0b\x0c\x1c\x1f\x85\xa0\u2000\u2028\u3000"
FRAGMENTS = [
    *map(to_bytes, [*WHITESPACE, *"aaAbß,,;\u037e'’、\xad\0\x01\u0301\udcc3\udca9\udcff", "::"]),
    *(b"x" * length for length in (7, 8, 15, 16, 31, 32, 63, 64)),  # around the sizes of keys
]
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=80).map(b"".join)
RULE_OPTIONS = [
    {},
    {"letters_only": True},
    *({"delimiter": delimiter} for delimiter in (",", ";", "a", " ", "\0", "、", "::")),
    *({"pattern": pattern} for pattern in (r"\b\w+\b", "[a-z]+,?", r"(a)|\S\S", "a*")),
]


def create_split(data):
    return SplitReader(FileSplit.for_whole_file(InputFile(0, "input", len(data))), [data])


def count_with_general_rule(words, data):
    counts = Counter()
    for tokens in map(list, words.tokens(create_split(data))):
        if tokens:
            for record, count in zip(*words.parse_records(tokens, [1] * len(tokens), range(0))):
                counts[to_bytes(" ".join(record))] += count
    return counts


def count_with_arrow(words, data, memory_limit=1 << 26):
    assert words.has_arrow_pairs
    words.config = JobConfig(memory_limit=memory_limit)
    counts = Counter()
    for batch in words.read_arrow_pairs([create_split(data)]):
        batch.validate(full=True)
        assert str(batch.schema) == "key: binary\ncount: int64"
        for key, count in zip(*batch.to_pydict().values()):
            counts[key] += count
    return counts


@settings(max_examples=10 * settings.default.max_examples)
@given(
    text=texts,
    rule_options=st.sampled_from(RULE_OPTIONS[:2]) | st.sampled_from(RULE_OPTIONS),
    ignore_case=st.booleans(),
    ngram_length=st.sampled_from([1, 1, 2, 3, 5]),
    chunk_bytes=st.sampled_from([3, 40, 1 << 20]),
    memory_limit=st.sampled_from([1, 1000, 1 << 20]),
)
def test_pairs_equal_those_of_the_general_rule(
    text, rule_options, ignore_case, ngram_length, chunk_bytes, memory_limit
):
    words = Words(WordRule(ignore_case=ignore_case, **rule_options), ngrams=ngram_length)
    data = (text + b"\n") * 2
    with patch.object(arrow_tokenizer, "_CHUNK_BYTES", chunk_bytes):
        actual = count_with_arrow(words, data, memory_limit)
    assert actual == count_with_general_rule(words, data)


@pytest.mark.slow
@given(
    data=st.lists(st.sampled_from([*FRAGMENTS, b"\r"]) | st.binary(max_size=3), max_size=80).map(
        b"".join
    ),
    rule_args=st.sampled_from(["", "--words --ignore-case", "--delimiter=,", r"--pattern=\w+"]),
    mapper_args=st.sampled_from(["", "--min-length=2", "--ngrams=2", "--ngrams=2 --min-length=2"]),
    memory_limit=st.sampled_from([1000, 10**8]),
)
def test_job_paths_agree_on_arbitrary_bytes(data, rule_args, mapper_args, memory_limit):
    args = [*rule_args.split(), *mapper_args.split(), f"-D{MEMORY_LIMIT}={memory_limit}"]
    expected = run_job(WordCount, *args, stdin=b"text\n" + data)
    assert expected.exit_status == 0
    assert run_job(WordCount, FORCE_ARROW_ARG, *args, stdin=b"text\n" + data) == expected


@pytest.mark.parametrize("mapper_args", [[], ["--min-length=2"]], ids=["pairs", "tokens"])
@pytest.mark.parametrize("prefix", [b"w", b"https://example.org/path/"])
def test_arrow_counts_words_beyond_the_memory_limit(prefix, mapper_args):
    words = [prefix + b"%d" % (n * n % 20_011) for n in range(30_000)]
    expected = b"".join(b"%s\t%d\n" % pair for pair in sorted(Counter(words).items()))
    data = b"\n".join(b" ".join(words[n : n + 9]) for n in range(0, len(words), 9))
    args = FORCE_ARROW_ARG, f"-D{MEMORY_LIMIT}=50000", *mapper_args
    with patch.object(arrow_tokenizer, "_CHUNK_BYTES", 10_000):
        assert get_job_output(WordCount, *args, stdin=data) == expected


@pytest.mark.parametrize("ngram_length", [1, 2])
def test_rule_sees_only_distinct_tokens_that_it_may_change(ngram_length):
    seen_tokens, resplit_tokens = [], WordRule.resplit_tokens

    def record_tokens(rule, block, counts):
        seen_tokens.extend(token for token in block.split() if len(token) > 1)
        return resplit_tokens(rule, block, counts)

    words = Words(WordRule(ignore_case=True), ngrams=ngram_length)
    with patch.object(WordRule, "resplit_tokens", record_tokens):
        counts = count_with_arrow(words, "the The thé end.\n".encode() * 100_000)
    assert counts.most_common(1)[0][1] == 200_000 // ngram_length
    assert sorted(seen_tokens) == ["The", "thé"]


def test_long_tokens_are_aggregated_repeatedly(monkeypatch):
    words = [b"%040d" % (n * n % 1009) for n in range(20_000)]
    monkeypatch.setattr(arrow_tokenizer, "_CHUNK_BYTES", 10_000)
    monkeypatch.setattr(arrow_words, "_MIN_AGGREGATION_BYTES", 1)
    assert count_with_arrow(Words(), b" ".join(words) + b"\n") == Counter(words)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_hash_table_keeps_indexes_while_it_grows(width):
    rng, table, indexes_by_key = np.random.default_rng(0), HashTable(width), {}
    for row_count in 0, 1, 10, 1000, 40_000, 40_000:
        keys = rng.integers(round(10 ** (5 / width)), size=(row_count, width), dtype=np.uint64)
        keys <<= np.uint64(40)
        indexes = table.encode_keys(keys)
        assert (table.keys[indexes] == keys).all()
        for key, index in zip(map(tuple, keys.tolist()), indexes.tolist()):
            assert indexes_by_key.setdefault(key, index) == index
        assert len(table) == len(indexes_by_key)


PATTERN_FRAGMENTS = [
    *"ab .^$|*+?()[]-",
    *("\\" + escape for escape in [*"bBwWsSDAZ1.]\\", "x20", "040"]),
    *("[^a]", "[]a]", "[^]]", r"[\0-~]", "[a-z]", "{2}"),
    *("(?:a)", "(?=a)", r"(?<!\S)", "(?x)", "\\ "),
]


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@settings(max_examples=10 * settings.default.max_examples)
@given(st.lists(st.sampled_from(PATTERN_FRAGMENTS), min_size=1, max_size=4).map("".join))
def test_token_local_pattern_has_the_same_matches_in_each_token(source):
    try:
        rule = WordRule(pattern=re.compile(source))
    except re.error:
        return
    if is_token_local(rule.pattern):
        block = from_bytes(b"a b  aa ab ba\ta ] a] . a. a\\ - a\n")
        assert rule.split_tokens(block) == rule.split_tokens(block.replace(" ", "\n"))


@pytest.mark.parametrize(
    "rule", [WordRule(pattern=r"\w+ \w+"), WordRule(pattern="^a"), WordRule(delimiter="\udca9")]
)
def test_rule_that_needs_whole_lines_has_no_arrow_pairs(rule):
    assert not Words(rule).has_arrow_pairs
