"""dedup --similarity: its definition, against a brute-force reference, and its options."""

import json
import random
import tempfile
from fractions import Fraction
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedup import Dedup
from helpers.near_duplicates import (
    build_ngrams,
    compute_jaccard,
    find_dropped_indexes,
    format_documents,
    generate_texts,
    read_dropped_records,
)
from helpers.run_configs import RunConfig, run_configs
from helpers.running import get_job_output, run_job, spawn_job, write_files
from helpers.table_files import format_csv, write_parquet, write_xlsx

SENTENCE = "the quick brown fox jumps over the lazy dog by the river"
JSON_ARGS = "--json", "--key=text"
TOKENS = [
    "a",
    "A",
    "b,",
    "ß",
    "SS",
    "é",
    "e\u0301",
    "it’s",
    "it's",
    "東京",
    "กิ",
    "7",
    "!",
    "\n",
    "",
]


@st.composite
def similar_texts(draw):
    token_lists = [draw(st.lists(st.sampled_from(TOKENS), max_size=30)) for _ in range(2)]
    for _ in range(draw(st.integers(1, 10))):
        tokens = list(draw(st.sampled_from(token_lists)))
        start = draw(st.integers(0, len(tokens)))
        stop = start + draw(st.integers(0, 2))
        tokens[start:stop] = draw(st.lists(st.sampled_from(TOKENS), max_size=2))
        token_lists.append(tokens)
    return [" ".join(tokens) + "." for tokens in token_lists]


def get_kept_lines(lines, *args):
    stdin = "".join(line + "\n" for line in lines).encode("utf-8", "surrogateescape")
    return get_job_output(Dedup, *args, stdin=stdin).decode("utf-8", "surrogateescape").splitlines()


@pytest.mark.parametrize("threshold", ["0.5", "0.7", "0.8", "0.9", "1"])
@settings(max_examples=settings().max_examples // 3)
@given(
    texts=similar_texts(),
    length=st.sampled_from([1, 2, 5]),
    keeps_last=st.booleans(),
    excluded_count=st.integers(0, 2),
    config=run_configs,
)
def test_output_matches_a_brute_force_reference(
    threshold, texts, length, keeps_last, excluded_count, config
):
    excluded, texts = texts[:excluded_count], texts[excluded_count:]
    order = list(range(len(texts)))[:: -1 if keeps_last else 1]
    ordered_texts = excluded + [texts[index] for index in order]
    dropped_positions = {  # in `ordered_texts`, by id
        order[position - excluded_count]: position
        for position in find_dropped_indexes(ordered_texts, threshold, length)
        if position >= excluded_count
    }
    lines = format_documents(texts).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as name:
        directory = write_files(Path(name), {"excluded": format_documents(excluded)})
        args = [*JSON_ARGS, f"--similarity={threshold}", f"--ngrams={length}"]
        args += ["--exclude", directory / "excluded", "--dropped-output", directory / "dropped"]
        files = b"".join(lines[:3]), b"".join(lines[3:])
        output = config.get_output(Dedup, files, *args, *["--keep=last"] * keeps_last)
        records = read_dropped_records(directory / "dropped")
    assert output == b"".join(x for index, x in enumerate(lines) if index not in dropped_positions)
    documents = [json.loads(record["record"]) for record in records]
    assert [document["id"] for document in documents] == sorted(dropped_positions)
    for record, document in zip(records, documents):
        earlier_texts = ordered_texts[excluded_count : dropped_positions[document["id"]]]
        matches = {"in --exclude": excluded, "near duplicates": earlier_texts}[record["reason"]]
        assert record["match"] in matches
        sets = (build_ngrams(text, length) for text in (document["text"], record["match"]))
        similarity = compute_jaccard(*sets)
        assert record["similarity"] == float(similarity) and similarity >= Fraction(threshold)


@pytest.mark.parametrize("threshold", ["0.5", "0.8"])
def test_the_local_runner_drops_what_the_reference_does(threshold, tmp_path):
    texts = generate_texts(400)
    path = write_files(tmp_path, {"in": format_documents(texts)}) / "in"
    args = ["-rlocal", "-Dmapreduce.job.reduces=3", *JSON_ARGS, "--similarity", threshold]
    result = spawn_job("dedup", *args, path)
    kept_ids = [json.loads(line)["id"] for line in result.stdout.splitlines()]
    assert kept_ids == sorted(set(range(400)) - find_dropped_indexes(texts, threshold))


@pytest.mark.parametrize(
    ("lines", "args", "kept_indexes"),
    [
        (["a b c d", "a b c d e"], ["--ngrams=1"], [0]),  # exactly 4/5
        (["a b c d", "a b c d e"], ["--ngrams=1", "--similarity=0.80000000000000001"], [0, 1]),
        (["a b c d", "a b c d e", "a b c d e f"], ["--ngrams=1"], [0]),  # its match is dropped too
        (["a b c d", "a b c d e", "a b c d e f"], ["--ngrams=1", "--keep=last"], [2]),
        (["a b", "A, b!", "b a", "a b c"], [], [0, 2, 3]),  # each is one n-gram
        (["", "?", "", "??", " ?", "?"], [], [0, 1, 3, 4]),  # no words
        (["", "a", " "], ["--skip-blank"], [1]),
        (["今天天气很好我们去公园散步", "今天天气很好，我们去公园散步吧"], [], [0]),
        (["한국어 문장", "한국 어문장"], [], [0, 1]),  # Korean has spaces
        (["ｆｏｘ ①", "fox 1"], [], [0, 1]),
        (["ｆｏｘ ①", "fox 1", "！", "!"], ["--normalize"], [0, 2]),
        (["caf\udce9", "CAF\udce9.", "caf\udce8"], [], [0, 2]),
        (["a", "a", "A"], ["--header"], [0, 1]),
        (['{"a": "x", "b": "y"}', '{"a": "X y", "b": "", "c": 1}'], ["--json", "--key=a,b"], [0]),
        (['{"a": ["x\\ny", {"b": 1}]}', '{"a": "x y 1"}'], ["--json", "--key=a"], [0]),
        (['{"a": "x\\ud800y"}', '{"a": "x y"}'], ["--json", "--key=a"], [0]),
        (['{"a": "x"}', '{"a":"X"}', '{"b": "x"}'], ["--json"], [0, 2]),
        (
            ['{"a": "", "b": 1}', '{"a": "", "b": 2}', '{"b":1,"a":""}'],
            ["--json", "--key=a"],
            [0, 1],
        ),
        (["id,t", "1,x,extra", "2,x", "3", "4,X", "3"], ["--key=t"], [0, 1, 2, 3]),
        ([], [], []),
    ],
)
def test_the_definition_on_edge_cases(lines, args, kept_indexes):
    expected = [lines[index] for index in kept_indexes]
    assert get_kept_lines(lines, "--similarity=0.8", *args) == expected


TABLE = [
    ["id", "text"],
    [1, SENTENCE.replace(" over ", ",\nover\t")],
    [2, 'something "else"'],
    [3, SENTENCE.upper() + " bank"],
]


@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "in.xlsx"])
def test_a_table_keeps_its_header_and_rows(name, tmp_path):
    path = tmp_path / name
    if name == "in.csv":
        path.write_text(format_csv(TABLE))
    else:
        (write_xlsx if name == "in.xlsx" else write_parquet)(path, {"Data": TABLE})
    args = "--key=text", "--similarity=0.8", "--dropped-output", tmp_path / "dropped", path
    assert get_job_output(Dedup, *args).decode() == format_csv(TABLE[:3])
    text = TABLE[3][1]
    assert read_dropped_records(tmp_path / "dropped") == [
        {
            "reason": "near duplicates",
            "file": str(path),
            "record": {"id": 3, "text": text} if name == "in.parquet" else f"3,{text}",
            "similarity": 8 / 9,
            "match": TABLE[1][1],
        }
    ]


def test_parquet_output_keeps_types_and_a_nested_key_is_its_scalars(tmp_path):
    turns = [[{"text": "one\ntwo"}, {"text": "é"}], [{"text": "One two É"}], None, [{"text": "x"}]]
    table = pa.table({"id": pa.array([1, 2, 3, 4], pa.int8()), "turns": turns})
    pq.write_table(table, tmp_path / "in.parquet")
    write_files(tmp_path, {"test.csv": b"turns,other\nX!,1\n"})
    args = "--key=turns", "--similarity=0.8", "--exclude", tmp_path / "test.csv"
    get_job_output(Dedup, *args, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(table.take([0, 2]))


def test_tables_with_other_columns_are_united(tmp_path):
    files = {"a": f"id,text\n1,{SENTENCE}\n", "b": f"text,n,id\n{SENTENCE}!,5,2\nnew,6,3\n"}
    directory = write_files(tmp_path / "in", {name: text.encode() for name, text in files.items()})
    args = "--key=text", "--similarity=0.9", "--dropped-output", tmp_path / "dropped", directory
    assert get_job_output(Dedup, *args).decode() == f"id,text,n\n1,{SENTENCE},\n3,new,6\n"
    [record] = read_dropped_records(tmp_path / "dropped")
    assert record["record"] == f"{SENTENCE}!,5,2"


def test_dropped_output_has_rows_that_are_not_data_and_invalid_bytes(tmp_path):
    args = "--similarity=1", "--skip-blank", "--dropped-output", tmp_path / "dropped"
    result = run_job(Dedup, *args, stdin=b"caf\xe9\n \nCAF\xe9\n")
    assert result.stderr.splitlines() == [
        "dedup: 3 records read, 1 written",
        "  1 left out: blank lines",
        "  1 left out: near duplicates",
    ]
    assert [list(record.values()) for record in read_dropped_records(tmp_path / "dropped")] == [
        ["near duplicates", "standard input", "CAF\\xe9", "Q0FG6Q==", 1.0, "caf\\xe9"],
        ["blank lines", "standard input", " ", None, None],
    ]


def test_only_keep_order_takes_a_single_reducer(tmp_path):
    args = "--similarity=0.8", "-Dmapreduce.job.reduces=3", "-o"
    for name, extra_args, part_count in ("a", [], 3), ("b", ["--keep-order"], 1):
        get_job_output(Dedup, *args, tmp_path / name, *extra_args, stdin=b"b\na\nB\n")
        parts = sorted((tmp_path / name).glob("part-*"))
        assert (len(parts), b"".join(map(Path.read_bytes, parts))) == (part_count, b"b\na\n")


def generate_template_lines(count, own_word_count):
    rng = random.Random(1)
    template = " ".join(f"t{index}" for index in range(60))
    own_words = ([f"w{rng.randrange(10**6)}" for _ in range(own_word_count)] for _ in range(count))
    return [" ".join([*words, template]) for words in own_words]


def test_a_large_bucket_of_similar_records_keeps_one():
    lines = generate_template_lines(1000, 3)
    assert get_kept_lines(lines, "--similarity=0.8") == lines[:1]
    assert get_kept_lines(lines, "--similarity=0.8", "--keep=last") == lines[-1:]


def test_copies_do_not_reach_the_limit_on_comparisons():
    result = run_job(Dedup, "--similarity=0.8", stdin=f"{SENTENCE}\n".encode() * 1000)
    assert (
        result.stderr == "dedup: 1,000 records read, 1 written\n  999 left out: near duplicates\n"
    )


@pytest.mark.slow
def test_a_shared_footer_reaches_the_limit_and_its_matches_are_found():
    lines = generate_template_lines(800, 14)
    stdin = "".join(line + "\n" for line in lines).encode()
    copies = "".join(f"new {line}\n" for line in lines[::8]).encode()
    result = run_job(Dedup, "--similarity=0.8", stdin=stdin + copies)
    assert result.stdout == stdin
    assert "kept: records that reached the limit on comparisons" in result.stderr
    config = RunConfig(split_size=40_000, reducer_count=3, memory_limit=400_000)
    assert config.get_output(Dedup, [stdin, copies], "--similarity=0.8") == stdin


@pytest.mark.parametrize(
    ("args", "message"),
    [
        *(
            ([f"--similarity={text}"], "is not a number from 0.5 to 1")
            for text in ["0.49", "1.01", "0", "80", "nan", "4/5", "", ".", "1e999999999"]
        ),
        (["--ngrams=3"], "--ngrams needs --similarity"),
        (["--similarity=1", "--ngrams=101"], "--ngrams can be at most 100"),
        (["--similarity=1", "--count"], "takes no --count"),
        (["--similarity=1", "--only=single"], "takes no --only"),
        (["--similarity=1", "--key=1", "--latest=2"], "takes no --latest"),
        (["--similarity=1", "--keep-updates"], "takes no --keep-updates"),
        (["--similarity=1", "--date-format=%Y"], "takes no --date-format"),
        (["--similarity=1", "--ignore-case"], "always ignores case"),
        (["--similarity=1", "--trim"], "always ignores case"),
    ],
)
def test_a_meaningless_option_is_rejected(args, message):
    with pytest.raises(ValueError, match=message):
        Dedup(args)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--json", "--key=txet"], "txet"),
        (["--json", "--key=text", "--strict"], "--strict rejects"),
        (["--mapper"], "run the whole job"),
    ],
)
def test_an_error_is_one_line(args, message):
    result = run_job(Dedup, "--similarity=0.8", *args, stdin=b'{"text": "a"}\n{"text": null}\n')
    assert message in result.get_error_line()
