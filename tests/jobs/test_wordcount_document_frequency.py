"""wordcount --document-frequency, on each input format and on both paths."""

import csv
import io
import json
from collections import Counter
from unittest.mock import patch

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.run_configs import MANY_SPLITS, RunConfig
from helpers.running import FIXTURES, FORCE_ARROW_ARG, MEMORY_LIMIT, get_job_output, run_job
from streamjobs.io import arrow_ngrams, arrow_tokenizer
from wordcount import WordCount

OPTION = "--document-frequency"
on_both_paths = pytest.mark.parametrize(
    "path_args", [[], [FORCE_ARROW_ARG]], ids=["lists", "arrow"]
)


def parse_counts(output):
    pairs = (line.rpartition(b"\t") for line in output.split(b"\n")[:-1])
    return {word: int(count) for word, _, count in pairs}


def encode_json_lines(values):
    return "".join(json.dumps({"text": value}) + "\n" for value in values).encode()


@on_both_paths
@pytest.mark.parametrize(
    ("args", "text", "expected"),
    [
        ("", "a a b\n\nb A b", "A\t1\na\t1\nb\t2\n"),
        ("", "café cafe\u0301\rcafé\r\n", "café\t2\n"),
        ("--ignore-case", "Maße MASSE\nmasse\n", "masse\t2\n"),
        ("--words", "it's—it’s, (it's)\n...\n", "it's\t1\n"),
        ("--ngrams=2", "a b a b\na b\nb\n", "a b\t2\nb a\t1\n"),
        ("--top=1", "a a a\nb\nb\n", "b\t2\n"),
        ("--min-count=2", "a a a\nb\nb\n", "b\t2\n"),
        ("--min-length=2", "a bb bb\n", "bb\t1\n"),
        ("--pattern=#[a-z] --ignore-case", "#a#A #a\nb\n#a\n", "#a\t2\n"),
        ("--pattern=^.", "aa\nab\n", "a\t2\n"),
        ("--delimiter=、", "a b、a b、、a\n", "a\t1\na b\t1\n"),
        ("--delimiter=, --ngrams=2", "a b,c,a,b c\n", "a b c\t1\nc a\t1\n"),
        ("", "", ""),
    ],
)
def test_line_counts_once(args, text, expected, path_args):
    output = get_job_output(WordCount, OPTION, *args.split(), *path_args, stdin=text.encode())
    assert output.decode() == expected


def test_long_ngrams_of_a_long_line_count_once():
    output = get_job_output(WordCount, OPTION, "--ngrams=500", stdin=b"a b " * 1000)
    assert output == b"a b " * 249 + b"a b\t1\n" + b"b a " * 249 + b"b a\t1\n"


@on_both_paths
def test_stop_words_are_left_out_once_per_record(path_args, tmp_path):
    (tmp_path / "stop").write_bytes(b"the")
    args = OPTION, "--stop-words", tmp_path / "stop", *path_args
    assert run_job(WordCount, *args, stdin=b"the sea the sea\nthe\n") == (
        0,
        b"sea\t1\n",
        "wordcount: 2 records read, 1 written\n"
        "  3 words in total, counted once per record\n"
        "  2 left out: stop words\n",
    )


@on_both_paths
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_value_with_line_breaks_is_one_record(suffix, path_args, tmp_path):
    texts, path = ["a b\na\r\nb\rc\n", None, "b", "a b"], tmp_path / f"input.{suffix}"
    rows = [("id", "text"), *enumerate(texts)]
    args = [OPTION, "--field=text", *path_args, path]
    if suffix == "csv":
        csv.writer(buffer := io.StringIO()).writerows(rows)
        path.write_bytes(buffer.getvalue().encode())
    elif suffix == "jsonl":
        path.write_bytes(encode_json_lines(texts))
        args.append("--json")
    elif suffix == "parquet":
        pq.write_table(pa.table({"text": texts}), path)
    else:
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    assert get_job_output(WordCount, *args) == b"a\t2\nb\t3\nc\t1\n"
    if suffix != "xlsx":
        assert get_job_output(WordCount, "--ngrams=2", *args) == b"a b\t2\nb a\t1\nb c\t1\n"


@on_both_paths
def test_nested_parquet_value_is_one_record(path_args, tmp_path):
    data_type = pa.struct(
        {
            "title": pa.string(),
            "parts": pa.list_(pa.list_(pa.string())),
            "sizes": pa.map_(pa.string(), pa.int8()),
        }
    )
    values = [
        {"title": "a b", "parts": [["a b", None], None, ["c"]], "sizes": [("k", 1), ("l", 1)]},
        None,
        {"title": None, "parts": None, "sizes": []},
        {"title": "1", "parts": [[], ["c c"]], "sizes": [("k", 1)]},
    ]
    pq.write_table(pa.table({"text": pa.array(values, data_type)}), tmp_path / "t.parquet")
    args = OPTION, "--field=text", *path_args, tmp_path / "t.parquet"
    assert get_job_output(WordCount, *args) == b"1\t2\na\t1\nb\t1\nc\t2\n"
    assert get_job_output(WordCount, "--ngrams=2", *args) == b"a b\t1\nc c\t1\n"


FRAGMENTS = [*"aaAb   ,、\n\r\xa0é\udcff", "e\u0301", "x" * 70]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
values = st.none() | texts | st.lists(texts | st.fixed_dictionaries({"x": texts}), max_size=3)


@settings(max_examples=settings.default.max_examples // 4)
@given(
    records=st.lists(values, min_size=1, max_size=3),
    rule_args=st.sampled_from(
        ["", "--words --ignore-case", "--delimiter=、", r"--pattern=\w+", "--min-length=2"]
    ),
    ngram_length=st.sampled_from([1, 1, 2, 3]),
    size=st.sampled_from([1, 7, 1 << 20]),
    memory_limit=st.sampled_from([1, 1 << 20]),
)
def test_counts_are_the_sum_of_each_records_plain_vocabulary(
    records, rule_args, ngram_length, size, memory_limit
):
    args = ["--json", "--field=text", f"--ngrams={ngram_length}", *rule_args.split()]
    expected = Counter()
    for record in records:
        output = get_job_output(WordCount, *args, stdin=encode_json_lines(["", record]))
        expected.update(2 * list(parse_counts(output)))
    args += [OPTION, f"-D{MEMORY_LIMIT}={memory_limit}"]
    data = encode_json_lines(["", *records, *records])
    result = run_job(WordCount, *args, stdin=data)
    assert (result.exit_status, parse_counts(result.stdout)) == (0, expected)
    with (
        patch.object(arrow_tokenizer, "_CHUNK_BYTES", size),
        patch.object(arrow_ngrams, "_MAX_BATCH_WORDS", size),
    ):
        assert run_job(WordCount, FORCE_ARROW_ARG, *args, stdin=data) == result


@pytest.mark.parametrize(
    "config", [RunConfig(), MANY_SPLITS, MANY_SPLITS._replace(uses_arrow=True)]
)
def test_counts_equal_duckdbs(config):
    data = b"".join(path.read_bytes() for path in sorted((FIXTURES / "wordcount").iterdir()))
    query = r"""
        SELECT encode(word), count(*) FROM (
            SELECT unnest(list_distinct(regexp_extract_all(line, '\S+'))) AS word
            FROM unnest(?) AS lines(line)
        ) GROUP BY word
    """
    expected = dict(duckdb.connect().execute(query, [data.decode().splitlines()]).fetchall())
    assert parse_counts(config.get_output(WordCount, [data], OPTION)) == expected
