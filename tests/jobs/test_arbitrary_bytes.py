"""dedup and wordcount match reference implementations on arbitrary bytes, in any run config."""

import random
import unicodedata
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from helpers.run_configs import RunConfig, decode_text, encode_text, run_configs, runner_names
from wordcount import WordCount

EDGE_CASE_BYTES = [
    *(bytes([byte]) for byte in b'\n\n\r\t \0\x0b\x0e\x1e\x1f\x85\xa9\xc3\xe9\xffab\\"'),
    *map(str.encode, ["\r\n", "é", "e\u0301", "\u2028", "\x85", "\uffff", "😀", "\ufeff"]),
]
# A UTF-16 byte order mark changes the encoding, which the reference implementations do not model.
file_contents = (
    st.lists(st.sampled_from(EDGE_CASE_BYTES) | st.binary(max_size=3), max_size=40)
    .map(b"".join)
    .filter(lambda content: not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)))
)


def deduplicate_lines(files):
    lines = {line for content in files for line in content.removeprefix(BOM_UTF8).splitlines()}
    return b"".join(line + b"\n" for line in sorted(lines))


def count_words(files):
    texts = [decode_text(content.removeprefix(BOM_UTF8)) for content in files]
    words = [unicodedata.normalize("NFC", word) for text in texts for word in text.split()]
    counts = Counter(encode_text(word) for word in words)
    return b"".join(b"%s\t%d\n" % pair for pair in sorted(counts.items()))


parametrize_job = pytest.mark.parametrize(
    ("job_class", "compute_expected"),
    [(Dedup, deduplicate_lines), (WordCount, count_words)],
    ids=["dedup", "wordcount"],
)


@pytest.mark.slow
@parametrize_job
@given(files=st.lists(file_contents, max_size=3), run_config=run_configs, runner=runner_names)
def test_small_input_matches_reference(job_class, compute_expected, runner, files, run_config):
    assert run_config.get_output(job_class, files, "-r", runner) == compute_expected(files)


@parametrize_job
@pytest.mark.parametrize(
    "run_config",
    [
        RunConfig(),
        RunConfig(split_size=70_000, reducer_count=5, memory_limit=50_000),
        RunConfig(reducer_count=2, memory_limit=3000, uses_output_directory=True),
        RunConfig(split_size=70_000, reducer_count=3, memory_limit=500_000, uses_arrow=True),
    ],
    ids=["default", "many_splits", "low_memory", "arrow"],
)
def test_input_of_many_blocks_and_spills_matches_reference(job_class, compute_expected, run_config):
    rng = random.Random(1)
    files = [b"".join([b"x", *rng.choices(EDGE_CASE_BYTES, k=150_000)]) for _ in range(2)]
    assert run_config.get_output(job_class, files, "-r", "local") == compute_expected(files)
