"""Input and output formats in user-defined jobs."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob.protocol import JSONProtocol

from helpers import format_jobs
from helpers.run_configs import MANY_SPLITS, RUNNERS, RunConfig, run_configs
from helpers.running import run_job
from streamjobs import Job, JobError
from streamjobs.formats import (
    FLUSH,
    InputFormat,
    Lines,
    OutputFormat,
    RankedFormat,
    Text,
    TokenCounts,
    Top,
)

TEXT = b"b aa b\nccc b aa\ndd\n"


class GroupByLength(format_jobs.CountWords):
    """Has no combiner, so the reducer receives every value."""

    OUTPUT_PROTOCOL = JSONProtocol

    def mapper(self, word, count):
        for _ in range(count):
            yield len(word), word

    def reducer(self, length, words):
        yield length, list(words)


class FirstTwoWords(format_jobs.CountWords):
    """Its key starts with NUL, and its combiner yields more than one value."""

    def mapper(self, word, count):
        yield "\0all", word

    def combiner(self, key, words):
        for word in sorted(set(words))[:2]:
            yield key, word

    def reducer(self, key, words):
        yield len(key), sorted(set(words))[:2]


class TopThreeWords(format_jobs.CountWords):
    def output_format(self):
        return Top(3)


class TopWithEqualPairs(Job):
    def mapper(self, _, line):
        yield None, len(line) // 5

    def output_format(self):
        return Top(2)


class CopyHeader(Job):
    """Builds the output's header from the input's."""

    line_format = None

    def input_format(self):
        self.line_format = Lines(header=True)
        return self.line_format

    def output_format(self):
        return Text(lambda: f"{self.line_format.header()}\tcount")


class LetterInputFormat(InputFormat):
    def tokens(self, split):
        return (list("".join(block.split())) for block in split)


class RunningTotalOutputFormat(OutputFormat):
    def __init__(self):
        super().__init__()
        self.single_part = True

    def transform_pairs(self, pairs):
        total = 0
        for key, count in pairs:
            total += count
            yield key, total

    def lines(self, keys, values):
        return [f"{key}={value}" for key, value in zip(keys, values)]


class CustomFormats(Job):
    def input_format(self):
        return LetterInputFormat()

    def output_format(self):
        return RunningTotalOutputFormat()


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("config", [RunConfig(), MANY_SPLITS], ids=["one-split", "many-splits"])
@pytest.mark.parametrize(
    ("job_class", "expected"),
    [
        (format_jobs.CountWords, b"aa\t2\nb\t3\nccc\t1\ndd\t1\n"),
        (
            format_jobs.CountByTupleKey,
            b"[1, true]\t3\n[2, false]\t1\n[2, true]\t2\n[3, false]\t1\n",
        ),
        (GroupByLength, b'1\t["b", "b", "b"]\n2\t["aa", "aa", "dd"]\n3\t["ccc"]\n'),
        (FirstTwoWords, b'4\t["aa", "b"]\n'),
        (format_jobs.TwoSteps, b"repeated\tscore\nTrue\t-1.5\nFalse\t-2.5\n"),
        (TopWithEqualPairs, b"1\n1\n"),
        (CopyHeader, b"b aa b\tcount\nccc b aa\t1\ndd\t1\n"),
        (CustomFormats, b"a=4\nb=7\nc=10\nd=12\n"),
    ],
)
def test_job_output(runner, config, job_class, expected):
    assert config.get_output(job_class, [TEXT], "-r", runner) == expected


@given(words=st.lists(st.text("ab\1", min_size=1, max_size=2)), config=run_configs)
def test_top_matches_an_in_memory_sort(words, config):
    top_pairs = sorted(Counter(words).items(), key=lambda pair: (-pair[1], pair[0]))[:3]
    output = config.get_output(TopThreeWords, ["\n".join(words).encode()])
    assert output.decode() == "".join(f"{word}\t{count}\n" for word, count in top_pairs)


class KeyChangingCombiner(format_jobs.CountByTupleKey):
    def combiner(self, key, counts):
        yield "other", sum(counts)


class FailingMapper(format_jobs.CountByTupleKey):
    def mapper(self, word, count):
        yield int(word), count


@pytest.mark.parametrize(
    ("job_class", "message"),
    [(KeyChangingCombiner, "the combiner changed the key"), (FailingMapper, "; record 'aa')")],
)
def test_error_message(job_class, message):
    assert message in run_job(job_class, stdin=b"aa bb").get_error_line()


class AllHooksInputFormat(InputFormat):
    """Counts words itself, drops those that occur once, and rejects the word "invalid"."""

    def tokenize_splits(self, splits):
        for split in splits:
            counts = Counter(word for block in split for word in block.split())
            if "invalid" in counts:
                self.context.put_metadata(("invalid",), split.file_index)
            yield TokenCounts(list(counts), list(counts.values()))
            yield FLUSH

    def get_pre_stages(self):
        def drop_single_words(batches):
            for words, counts in batches:
                repeated = {word: count for word, count in zip(words, counts) if count > 1}
                yield list(repeated), list(repeated.values())

        return [drop_single_words]

    def parse_records(self, tokens, counts, record_indexes):
        return [token.upper() for token in tokens], counts

    def validate_metadata(self):
        for file_index in self.context.metadata.values():
            raise JobError(f"file {file_index} is invalid")


class ShortestFirstFormat(RankedFormat):
    limit = 2

    def get_sort_keys(self, keys, values):
        return [len(key) for key in keys], self.lines(keys, values)


class AllHooks(Job):
    def input_format(self):
        return AllHooksInputFormat()

    def output_format(self):
        return ShortestFirstFormat()


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("config", [RunConfig(), MANY_SPLITS], ids=["one-split", "many-splits"])
def test_optional_hooks_are_called(runner, config):
    assert config.get_output(AllHooks, [TEXT, b"ccc e\n"], "-r", runner) == b"B\t3\nAA\t2\n"


@pytest.mark.parametrize("runner", RUNNERS)
def test_metadata_is_validated_before_any_output(runner):
    error = run_job(AllHooks, "-r", runner, stdin=b"a a invalid\n").get_error_line()
    assert error.endswith("file 0 is invalid")
