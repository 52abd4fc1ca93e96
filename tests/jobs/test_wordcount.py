"""Example-based tests of wordcount's options, errors, summary and combiner."""

import io

import pytest

from helpers.run_configs import MANY_SPLITS, RunConfig, encode_text
from helpers.running import get_job_output, run_job
from wordcount import WordCount

parametrize_run_config = pytest.mark.parametrize(
    ("runner", "run_config"),
    [("inline", RunConfig()), ("local", MANY_SPLITS)],
    ids=["one_split", "many_splits"],
)


def format_counts(counts):
    return encode_text("".join(f"{word}\t{count}\n" for word, count in counts.items()))


@parametrize_run_config
@pytest.mark.parametrize(
    ("options", "input_text", "expected"),
    [
        ("", 'b B, "b"\tb\xa0b\u3000b\n', {'"b"': 1, "B,": 1, "b": 4}),
        ("", "café cafe\u0301 caf\udce9", {"café": 2, "caf\udce9": 1}),
        ("", " \n\n", {}),
        ("--ignore-case", "Maße MASSE", {"masse": 2}),
        ("--ignore-case --words", "İzmir", {"i\u0307zmir": 1}),
        ("--words", "हिन्दी भाषा। हिन्दी", {"भाषा": 1, "हिन्दी": 2}),
        ("--words", "Tiếng Vie\u0323\u0302t, Việt", {"Tiếng": 1, "Việt": 2}),
        ("--words", "'tis' ‘tis’ it’s it's dogs'", {"dogs": 1, "it's": 2, "tis": 2}),
        ("--words", "_whale_ whale—sea-dog ... 42", {"42": 1, "dog": 1, "sea": 1, "whale": 2}),
        ("--words", "می\u200cخواهم hy\xadphen ❤\ufe0f", {"hyphen": 1, "می\u200cخواهم": 1}),
        ("--words", "Gr\udcfc\udcdfe!", {"Gr\udcfc\udcdfe": 1}),
        (r"--pattern #\w+", "#a b #a,#É", {"#a": 2, "#É": 1}),
        ("--pattern (a)(b)?", "ab a", {"a": 1, "ab": 1}),
        ("--pattern a*", "baab", {"aa": 1}),
        ("--pattern ^[^x]+$", "a\nb c\nx\na\n", {"a": 2, "b c": 1}),
        ("--pattern [a-z]+ --ignore-case", "The THE", {"the": 2}),
        ("--pattern -+", "a--b-c", {"-": 1, "--": 1}),
        ("--delimiter ,", "New York,,a\n,New York, a", {" a": 1, "New York": 2, "a": 1}),
        (r"--delimiter \t", "a b\tc\n", {"a b": 1, "c": 1}),
        ("--delimiter -", "a-b-a", {"a": 2, "b": 1}),
        ("--min-length 3", "ab abc e\u0301e\u0301 ééé", {"abc": 1, "ééé": 1}),
        ("--min-count 3", "a b filler\na b\nmore words\na\n", {"a": 3}),
        ("--min-count 2 --ignore-case", "Apple pie\nplum APPLE\n", {"apple": 2}),
        ("--top 2", "a\n" * 9 + "b\n" * 10 + "c\n", {"b": 10, "a": 9}),
        ("--top 3", "z z é b\na \udc80\n", {"z": 2, "a": 1, "b": 1}),
        ("--top 5 --min-count 2", "a b b", {"b": 2}),
        ("--top 99999999999999999999", "a b b", {"b": 2, "a": 1}),
        ("--top 1", "", {}),
    ],
)
def test_options_produce_expected_counts(runner, run_config, options, input_text, expected):
    args = ["-r", runner, *options.split()]
    output = run_config.get_output(WordCount, [encode_text(input_text)], *args)
    assert output == format_counts(expected)


@parametrize_run_config
@pytest.mark.parametrize(
    ("options", "stop_words", "input_text", "expected"),
    [
        ("", "\ufeffthe\r\nOF\r\n", "The end of THE line", {"end": 1, "line": 1}),
        ("", "masse cafe\u0301", "Maße CAFÉ the,", {"the,": 1}),
        ("", "", "a", {"a": 1}),
        ("--words", "it’s\n", "It's it", {"it": 1}),
        ("--delimiter ,", "new york\n", "New York,York", {"York": 1}),
        ("--top 1", "a\n", "a a b", {"b": 1}),
    ],
)
def test_stop_words_are_dropped(
    runner, run_config, options, stop_words, input_text, expected, tmp_path
):
    (tmp_path / "stop").write_bytes(encode_text(stop_words))
    args = ["-r", runner, "--stop-words", tmp_path / "stop", *options.split()]
    output = run_config.get_output(WordCount, [encode_text(input_text)], *args)
    assert output == format_counts(expected)


def test_stop_words_are_decoded_as_utf8_regardless_of_input_encoding(tmp_path):
    (tmp_path / "stop").write_bytes("für".encode())
    args = ["--stop-words", tmp_path / "stop", "--encoding", "latin-1"]
    assert get_job_output(WordCount, *args, stdin=b"f\xfcr dich") == b"dich\t1\n"


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (None, "utf-8", "stop: No such file or directory"),
        ("für".encode("utf-16"), "utf-16", "stop is not UTF-8 text: save it as UTF-8"),
        ("für".encode("latin-1"), "latin-1", "stop is not UTF-8 text: save it as UTF-8"),
    ],
    ids=["missing", "utf16", "latin1"],
)
def test_missing_or_non_utf8_stop_word_file_fails(
    content, encoding, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "stop").write_bytes(content)
    result = run_job(WordCount, "--stop-words", "stop", "--encoding", encoding)
    assert result.get_error_line() == f"wordcount: {message}"


def test_summary_counts_dropped_words_by_reason(tmp_path):
    (tmp_path / "stop").write_bytes(b"the")
    args = ["--stop-words", tmp_path / "stop", "--min-length", "2", "--min-count", "2"]
    assert run_job(WordCount, *args, stdin=b"the the the a a\nsea sea ship\n") == (
        0,
        b"sea\t2\n",
        "wordcount: 2 records read, 1 written\n"
        "  8 words in total\n"
        "  1 left out: rare words\n"
        "  2 left out: short words\n"
        "  3 left out: stop words\n",
    )


def run_standalone_task(task_option, stdin):
    """Return the output of `task_option` (--mapper, --combiner or --reducer) for `stdin`."""
    job = WordCount([task_option, "--min-count", "2"])
    job.sandbox(io.BytesIO(stdin)).execute()
    return job.stdout.getvalue()


def sort_lines(data):
    return b"".join(sorted(io.BytesIO(data)))


@pytest.mark.parametrize("combiner_run_count", [0, 1, 3])
def test_output_is_independent_of_combiner_run_count(combiner_run_count):
    map_outputs = [run_standalone_task("--mapper", split) for split in (b"a b b\n", b"a c\n")]
    for _ in range(combiner_run_count):
        map_outputs = [run_standalone_task("--combiner", sort_lines(data)) for data in map_outputs]
    assert run_standalone_task("--reducer", sort_lines(b"".join(map_outputs))) == b"a\t2\nb\t2\n"
