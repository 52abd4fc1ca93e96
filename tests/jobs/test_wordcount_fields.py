"""wordcount's --ngrams, --field and --json options."""

import json
import random
import re
from collections import Counter
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.json_lines import PATHS, generate_json_line
from helpers.run_configs import encode_text, run_configs
from helpers.running import FORCE_ARROW_ARG, get_job_output, run_job
from helpers.table_files import format_csv
from streamjobs.formats.field_reader import FieldReader
from streamjobs.io import arrow_fields, blocks
from wordcount import WordCount

TEXT_FRAGMENTS = ["a", "bb", "Bb", "éé", " ", " ", ",", "\n", "\xa0"]
TOKENIZERS_BY_OPTION = {
    "": str.split,
    "--ignore-case": lambda text: text.lower().split(),
    "--words": re.compile(r"\w+").findall,
    "--pattern=b+|a": re.compile("b+|a").findall,
    "--delimiter=,": re.compile(r"[^,\n]+").findall,
}


def count_ngrams(texts, tokenize, ngram_size, min_length):
    """Count the n-grams in each of `texts` whose tokens all have at least `min_length`."""
    counts = Counter()
    for text in texts:
        tokens = tokenize(text)
        for start in range(len(tokens) - ngram_size + 1):
            ngram = tokens[start : start + ngram_size]
            if all(len(token) >= min_length for token in ngram):
                counts[" ".join(ngram)] += 1
    return counts


@given(
    texts=st.lists(st.lists(st.sampled_from(TEXT_FRAGMENTS)).map("".join), max_size=8),
    input_format=st.sampled_from(["lines", "csv", "json"]),
    option=st.sampled_from(sorted(TOKENIZERS_BY_OPTION)),
    ngram_size=st.integers(1, 3),
    min_length=st.integers(1, 2),
    run_config=run_configs,
)
def test_ngrams_match_reference_implementation(
    texts, input_format, option, ngram_size, min_length, run_config
):
    args = [*option.split(), f"--ngrams={ngram_size}", f"--min-length={min_length}"]
    if input_format == "lines":
        content = "\n".join(texts)
        texts = content.split("\n")
    elif input_format == "csv":
        content = format_csv([["id", "text", "more"], *(["id", text, "x y"] for text in texts)])
        args.append("--field=text")
    else:
        content = "\n".join(json.dumps({"id": "x y", "a": {"text": text}}) for text in texts)
        args += ["--json", "--field=a.text"]
    counts = count_ngrams(texts, TOKENIZERS_BY_OPTION[option], ngram_size, min_length)
    expected = "".join(f"{ngram}\t{count}\n" for ngram, count in sorted(counts.items()))
    assert run_config.get_output(WordCount, [content.encode()], *args) == expected.encode()


def test_ngram_containing_stop_word_is_dropped(tmp_path):
    (tmp_path / "stop").write_text("the\n")
    args = ["--ngrams=2", "--stop-words", tmp_path / "stop"]
    result = run_job(WordCount, *args, stdin=b"in The big sea")
    assert (result.exit_status, result.stdout) == (0, b"big sea\t1\n")
    assert "2 left out: stop words" in result.stderr


def test_nested_json_values_are_tokenized_and_missing_values_are_reported():
    data = b'{"t": ["a", {"x": "b\\rb"}, 1.50]}\n{"t": null}\n{}\n\nno\n{"t": "\\ud800"}\n'
    result = run_job(WordCount, "--json", "--field=t", stdin=data)
    assert (result.exit_status, result.stdout) == (0, "1.50\t1\na\t1\nb\t2\n\ufffd\t1\n".encode())
    assert "2 left out: lines without the field" in result.stderr
    assert "1 row with no valid JSON was left out, such as 'no'" in result.stderr


def test_json_path_missing_from_every_row_fails():
    error = run_job(WordCount, "--json", "--field=body", stdin=b'{"text": "a"}\n').get_error_line()
    assert "no row of the input has the JSON path 'body'" in error


CSV_FIELDS = [
    *("a", "a b", "é \udcff", "", " ", '"a, b"', '"a ""b"""', '"a\nb c"', '""'),
    *('5" a', ' "a" ', '"a"b', "#", "a,b"),
]
JSON_STRINGS = ['"a b"', r'"a\nb\r\nc\rd"', '"é \udcff"', r'"\ud800 \u00e9"', '""']


def generate_csv(rng):
    header = rng.choice(["a", "a,b", "b,a", "b,a,c"])
    width = header.count(",") + 1
    rows = [
        ",".join(rng.choices(CSV_FIELDS[: rng.choice([9, 9, 99])], k=rng.choice([width] * 5 + [1])))
        for _ in range(30)
    ]
    return [header, *rows, header, "", rng.choice(rows)], ["--field=a"]


def generate_json(rng):
    lines = [generate_json_line(rng) for _ in range(rng.choice([1, 20]))]
    lines += [f'{{"a": {rng.choice(JSON_STRINGS)}}}' for _ in range(rng.choice([0, 20]))]
    lines += ["", " "]
    rng.shuffle(lines)
    return lines, ["--json", f"--field={rng.choice(['a'] * 7 + PATHS)}"]


@pytest.mark.parametrize("generate_input", [generate_csv, generate_json])
def test_arrow_path_gives_the_same_output_and_summary(generate_input, monkeypatch):
    rng, success_count = random.Random(0), 0
    for _ in range(25):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)
        monkeypatch.setattr(arrow_fields, "BUFFER_BYTES", rng.choice([200, 1 << 20]))
        lines, args = generate_input(rng)
        args += rng.choice([[], ["--ngrams=2"], ["--ngrams=2", "--delimiter=b"]])
        data = encode_text("\n".join(lines))
        expected = run_job(WordCount, *args, stdin=data)
        assert run_job(WordCount, FORCE_ARROW_ARG, *args, stdin=data) == expected
        success_count += expected.exit_status == 0
    assert success_count > 15


@pytest.mark.parametrize(
    ("data", "args"),
    [
        (b'id,t\n1,"a\nb"\n2,a\n3,"""b"""\n', []),
        (b'{"t": "a\\nb"}\n{"t": "a"}\n{"t": "\\"b\\""}\n', ["--json"]),
    ],
    ids=["csv", "json"],
)
def test_regular_rows_are_not_parsed_in_python(data, args):
    with patch.object(FieldReader, "parse_rows", side_effect=AssertionError):
        output = get_job_output(WordCount, FORCE_ARROW_ARG, "--field=t", *args, stdin=data)
    assert output == b'"b"\t1\na\t2\nb\t1\n'


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]], ids=["general", "arrow"])
def test_ngrams_cross_line_breaks_only_inside_a_parquet_value(tmp_path, args):
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table({"t": ["a b", None, "c\r\na\nb", "", "d"]}), path)
    output = get_job_output(WordCount, "--field=t", "--ngrams=2", *args, path)
    assert output == b"a b\t2\nc a\t1\n"
