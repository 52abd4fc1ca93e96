"""Property-based test of wordcount's options against a reference implementation."""

import re
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.run_configs import encode_text, run_configs, runner_names
from wordcount import WordCount

TEXT_FRAGMENTS = [*"aAbß1é,,'’_—    \t\n\n", "SS", "e\u0301", "İ", "कि", "\udce9", "the", "The"]
# A sequence of letters, digits, and the combining marks and undecodable byte that can occur.
LETTERS_PATTERN = "(?:[^\\W_]|[\u0301\u0307\u093f\udce9])+"
STOP_WORDS = ["THE", "ss", "é"]


def normalize_nfc(text):
    return unicodedata.normalize("NFC", text)


def fold_case(text):
    return normalize_nfc(text.casefold())


def find_words(line, _regex_flags):
    return re.findall(f"{LETTERS_PATTERN}(?:'{LETTERS_PATTERN})*", line.replace("’", "'"))


TOKENIZERS_BY_OPTION = {
    "": lambda line, _regex_flags: line.split(),
    "--words": find_words,
    "--pattern=[a-zé]+,?": lambda line, regex_flags: re.findall("[a-zé]+,?", line, regex_flags),
    "--delimiter=,": lambda line, _regex_flags: [field for field in line.split(",") if field],
}


def compute_expected_output(files, tokenize, ignore_case, stop_words, min_length, min_count, top):
    """Return wordcount's output for the texts in `files`. None disables each of the limits."""
    lines = normalize_nfc("\n".join(files)).split("\n")
    regex_flags = re.IGNORECASE if ignore_case else 0
    words = [word for line in lines for word in tokenize(line, regex_flags)]
    if ignore_case:
        words = [fold_case(word) for word in words]
    folded_stop_words = {fold_case(word) for word in stop_words}
    words = [word for word in words if fold_case(word) not in folded_stop_words]
    counts = Counter(encode_text(word) for word in words if len(word) >= (min_length or 1))
    rows = sorted((word, count) for word, count in counts.items() if count >= (min_count or 1))
    if top:
        rows = sorted(rows, key=lambda row: -row[1])[:top]
    return b"".join(b"%s\t%d\n" % row for row in rows)


@pytest.fixture(scope="module")
def stop_words_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("words") / "stop"
    path.write_bytes(encode_text("\n".join(STOP_WORDS)))
    return path


file_texts = st.lists(st.sampled_from(TEXT_FRAGMENTS), min_size=10, max_size=60).map("".join)
optional_limits = st.none() | st.integers(1, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "option", TOKENIZERS_BY_OPTION, ids=["whitespace", "words", "pattern", "delimiter"]
)
@given(
    files=st.lists(file_texts, max_size=3),
    ignore_case=st.booleans(),
    use_stop_words=st.booleans(),
    limits=st.tuples(optional_limits, optional_limits, optional_limits),
    run_config=run_configs,
    runner=runner_names,
)
def test_output_matches_reference_implementation(
    runner, option, stop_words_path, files, ignore_case, use_stop_words, limits, run_config
):
    args = ["-r", runner, *option.split()]
    if ignore_case:
        args.append("--ignore-case")
    if use_stop_words:
        args += ["--stop-words", stop_words_path]
    for limit_option, limit in zip(["--min-length", "--min-count", "--top"], limits):
        if limit is not None:
            args.append(f"{limit_option}={limit}")
    stop_words = STOP_WORDS if use_stop_words else []
    tokenize = TOKENIZERS_BY_OPTION[option]
    expected = compute_expected_output(files, tokenize, ignore_case, stop_words, *limits)
    assert (
        run_config.get_output(WordCount, [encode_text(text) for text in files], *args) == expected
    )
