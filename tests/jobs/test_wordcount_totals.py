"""wordcount's total of words, and its advice to use --segment."""

import json

import pytest

from helpers.running import FORCE_ARROW_ARG, MEMORY_LIMIT, REDUCER_COUNT, SPLIT_SIZE, run_job
from streamjobs import Job
from streamjobs.formats import WordRule, Words
from wordcount import WordCount

ADVICE = "  most of the text is in scripts without spaces: use --segment instead of --words"
MANY_SPLITS_ARGS = [f"-D{SPLIT_SIZE}=9", f"-D{REDUCER_COUNT}=2", f"-D{MEMORY_LIMIT}=1"]
RUN_ARGS = [[], [FORCE_ARROW_ARG, *MANY_SPLITS_ARGS]]


def get_summary(directory, text, args, all_run_args=RUN_ARGS):
    """Return the summary's lines after the first, and --stats. All runs must agree."""
    (directory / "input").write_bytes(text.encode("utf-8", "surrogateescape"))
    stats_path = directory / "stats.json"
    reports = []
    for run_args in all_run_args:
        result = run_job(WordCount, *args, *run_args, "--stats", stats_path, directory / "input")
        assert result.exit_status == 0, result.stderr
        stats = {**json.loads(stats_path.read_text()), "seconds": 0}
        reports.append((result.stderr.splitlines()[1:], stats))
    assert reports == reports[:1] * len(reports)
    return reports[0]


@pytest.mark.parametrize(
    ("args", "total", "expected_lines"),
    [
        ("", 7, ["7 words in total"]),
        ("--words", 6, ["6 words in total"]),
        ("--top=1", 7, ["7 words in total"]),
        ("--min-count=3", 7, ["7 words in total", "4 left out: rare words"]),
        ("--min-length=2", 7, ["7 words in total", "4 left out: short words"]),
        ("--ngrams=2", 5, ["5 n-grams in total"]),
        ("--ngrams=5 --min-length=2", 1, ["1 n-gram in total", "1 left out: short words"]),
        ("--ngrams=9", 0, ["0 n-grams in total"]),
        ("--document-frequency", 5, ["5 words in total, counted once per record"]),
    ],
)
def test_total_is_the_sum_of_counts_before_any_is_dropped(args, total, expected_lines, tmp_path):
    lines, stats = get_summary(tmp_path, "a bb a bb -\nbb c\n", args.split())
    assert lines == [f"  {line}" for line in expected_lines]
    assert (stats["words"], stats["counters"]) == (total, {})


def test_empty_input_has_a_total(tmp_path):
    lines, stats = get_summary(tmp_path, "", ["--words"])
    assert (lines, stats["words"]) == (["  0 words in total"], 0)


@pytest.mark.parametrize("args", ["", "--min-length=9", "--ngrams=3", "--document-frequency"])
@pytest.mark.parametrize(
    ("text", "has_advice"),
    [
        ("北京。北京\nab é\udcff\nab-ab ab\n", True),  # 12 of 23 bytes
        ("北京。北京\nab é\udcff\nab-ab abc\n", False),
        ("ภาษาไทย\n", True),
        ("한국어 हिन्दी a。。。\n", False),
    ],
)
def test_advice_needs_over_half_of_the_words_bytes(text, has_advice, args, tmp_path):
    lines, _ = get_summary(tmp_path, text, ["--words", *args.split()])
    assert (ADVICE in lines) == has_advice


def test_local_runner_gives_the_same_summary(tmp_path):
    all_run_args = [[], ["-r", "local", *MANY_SPLITS_ARGS]]
    lines, _ = get_summary(tmp_path, "some words\n我们在北京\n", ["--words"], all_run_args)
    assert lines == ["  3 words in total", ADVICE]


def test_only_wordcount_with_words_gives_advice():
    class Sample(Job):
        def input_format(self):
            return Words(WordRule(letters_only=True))

    data = "北京\n".encode()
    assert run_job(WordCount, stdin=data).stderr.splitlines()[1:] == ["  1 word in total"]
    assert run_job(Sample, stdin=data).stderr.splitlines()[1:] == []
