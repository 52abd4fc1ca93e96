"""dedup and wordcount on the documented example inputs, and on two published books."""

import codecs
import unicodedata
from collections import Counter

import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS, decode_text, encode_text
from helpers.running import (
    FIXTURES,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_data_directory,
    get_job_output,
    spawn_job,
)
from wordcount import WordCount

pytestmark = pytest.mark.parametrize("runner", RUNNERS)
MANY_TASKS_ARGS = ["-D", f"{SPLIT_SIZE}=100000", "-D", f"{REDUCER_COUNT}=3"]


def get_book_path(file_name):
    return get_data_directory() / "text" / file_name


def test_dedup_example(runner):
    assert spawn_job("dedup", "-r", runner, FIXTURES / "dedup") == (
        0,
        b"2006-6-10 a\n2006-6-10 b\n2006-6-11 b\n2006-6-11 c\n2006-6-12 d\n2006-6-13 a\n"
        b"2006-6-14 b\n2006-6-14 c\n2006-6-15 c\n2006-6-15 d\n2006-6-9 a\n2006-6-9 b\n",
        "dedup: 16 records read, 12 written\n  4 left out: duplicates\n",
    )


def test_wordcount_example(runner):
    assert spawn_job("wordcount", "-r", runner, FIXTURES / "wordcount") == (
        0,
        b"Bear\t2\nCar\t5\nDear\t5\nRiver\t3\nSpark\t4\n",
        "wordcount: 5 records read, 5 written\n  19 words in total\n",
    )


@pytest.mark.parametrize("file_name", ["moby-dick.txt", "faust-latin1.txt"])
def test_distinct_lines_of_a_book(runner, file_name):
    path = get_book_path(file_name)
    distinct_lines = set(path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines())
    expected = b"".join(line + b"\n" for line in sorted(distinct_lines))
    assert get_job_output(Dedup, "-r", runner, *MANY_TASKS_ARGS, path) == expected


@pytest.mark.parametrize(
    ("file_name", "encoding"),
    [
        ("moby-dick.txt", "utf-8-sig"),
        ("faust-latin1.txt", "utf-8"),
        ("faust-latin1.txt", "latin-1"),
    ],
)
def test_word_counts_of_a_book(runner, file_name, encoding):
    path = get_book_path(file_name)
    text = unicodedata.normalize("NFC", path.read_bytes().decode(encoding, "surrogateescape"))
    word_counts = Counter(encode_text(word) for word in text.split())
    expected = b"".join(b"%s\t%d\n" % pair for pair in sorted(word_counts.items()))
    args = ["-r", runner, "--encoding", encoding, *MANY_TASKS_ARGS, path]
    assert get_job_output(WordCount, *args) == expected


def test_most_frequent_words_of_a_book(runner):
    args = ["--words", "--ignore-case", "--top", "5", get_book_path("moby-dick.txt")]
    output = get_job_output(WordCount, "-r", runner, *args)
    assert decode_text(output).split()[::2] == ["the", "of", "and", "a", "to"]
