"""dedup's output, counters, warnings and errors are the same with keys extracted in Arrow."""

import csv
import io
import json
import random

import pyarrow as pa
import pytest
from hypothesis import settings

from dedup import Dedup
from helpers.json_lines import generate_json_line
from helpers.running import (
    FORCE_ARROW_ARG,
    MEMORY_LIMIT,
    SPLIT_SIZE,
    get_job_output,
    run_job,
    write_files,
)
from streamjobs.io import arrow_fields
from streamjobs.io.blocks import to_bytes
from streamjobs.io.extraction_policy import ExtractionPolicy
from streamjobs.io.keys import KeyRule

SEEDS = range(max(1, settings().max_examples // 40))
KEYS = ["a", "b", "c", "A", " a", "a ", '"a"', '"a,b"', '"a""b"', "é", "É", "ß", "SS", "あ"]
IRREGULAR_KEYS = ["", " ", "\u3000", "a\xa0", "\x1ca", "\udcff", "a\x01", '5"', ' "a"', '"a\nb"']
VERSIONS = ["1", "2", "10", "1.50", " 3", "", "NULL"]
NON_DATA_LINES = ["", "# note", ",,", " "]
JSON_VERSIONS = ["1", "10", "2.50", '"3"', r'"\u0034"', "1e1", "0.00000001", "null", '""']
TABLE_OPTIONS = [
    "--count",
    "--ignore-case --skip-blank",
    "--trim --header --only repeated",
    "--key 1",
    "--key 2,1 --trim --ignore-case",
    "--key 2 --header --latest 3",
    "--key name --latest ts",
    "--key id,name --trim",
    "--key name --strict",
]
JSON_OPTIONS = [
    "--key a",
    "--key a.b",
    "--key b,a --trim --ignore-case",
    "--key a --latest ts",
    "--key a --latest b",
    "--key missing",
    "--key a --strict",
    "--ignore-case",
    "--count",
]


def generate_table(rng, delimiter, column_order):
    lines = [",".join(["id", "name", "ts"][index] for index in column_order)]
    for _ in range(60):
        keys = KEYS + IRREGULAR_KEYS if rng.random() < 0.3 else KEYS
        fields = [*rng.choices(keys, k=2), rng.choice(VERSIONS)]
        fields = [*(fields[index] for index in column_order), rng.choice(["", "x"])]
        lines.append(",".join(fields[: rng.choice([1, 2, 4, *[3] * 20])]))
        lines += rng.choices([*NON_DATA_LINES, *lines[1:]], k=rng.random() < 0.3)
    return to_bytes("\n".join([*lines, ""]).replace(",", delimiter))


def generate_json_file(rng):
    lines = [
        generate_json_line(rng).replace("{", f'{{"ts":{rng.choice(JSON_VERSIONS)},', 1)
        for _ in range(150)
    ]
    return to_bytes("\n".join([*lines, *rng.choices(["", *lines], k=50), ""]))


def assert_same_result(rng, directory, contents, options, writes_dropped=False):
    """Run dedup with and without Arrow. The last of `contents` may be passed as --exclude."""
    write_files(directory, dict(zip(["in/0", "in/1", "exclude"], contents)))
    args = [*options.split(), directory / "in", "--keep", rng.choice(["first", "last"])]
    args += rng.choice([[], ["--keep-order"], ["--count"]])
    if rng.random() < 0.4:
        args += ["--exclude", directory / "exclude"]
        args += ["--keep-updates"] if "--latest" in args and rng.random() < 0.5 else []
    args.append(f"-D{SPLIT_SIZE}={rng.choice([700, 1 << 20])}")
    args += ["--overwrite", "--dropped-output", directory / "dropped"] * writes_dropped

    def get_result(*other_args):
        result = run_job(Dedup, *args, *other_args)
        return result, [path.read_bytes() for path in sorted(directory.glob("dropped/part-*"))]

    expected = get_result()
    memory_arg = f"-D{MEMORY_LIMIT}={rng.choice([6000, 1 << 20])}"
    assert get_result(memory_arg, FORCE_ARROW_ARG) == expected, args


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("delimiter", ["\t", ",", "|"])
@pytest.mark.parametrize("options", TABLE_OPTIONS)
def test_tables_give_the_same_result(options, delimiter, seed, tmp_path):
    rng = random.Random(f"{options}{delimiter}{seed}")
    column_orders = [(0, 1, 2), rng.choice([(0, 1, 2), (0, 1, 2), (1, 0, 2)]), (0, 1, 2)]
    contents = [generate_table(rng, delimiter, order) for order in column_orders]
    assert_same_result(rng, tmp_path, contents, options)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", JSON_OPTIONS)
def test_json_lines_give_the_same_result(options, seed, tmp_path):
    rng = random.Random(f"{options}{seed}")
    contents = [generate_json_file(rng) for _ in range(3)]
    assert_same_result(rng, tmp_path, contents, f"--json {options}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [*TABLE_OPTIONS, "--json", "--json --key a --latest ts"])
def test_dropped_records_are_the_same(options, seed, tmp_path):
    rng = random.Random(f"{options}{seed}")
    delimiter, orders = (
        rng.choice("\t,"),
        [(0, 1, 2), rng.choice([(0, 1, 2), (1, 0, 2)]), (0, 1, 2)],
    )
    contents = [
        generate_json_file(rng) if "--json" in options else generate_table(rng, delimiter, order)
        for order in orders
    ]
    assert_same_result(rng, tmp_path, contents, options, writes_dropped=True)


@pytest.mark.parametrize(
    "contents, options",
    [
        ([b"\n \n", b"id,ts\n1,2\n"], "--key id"),
        ([b"", b"id,ts\n1,2\n"], "--key id --latest ts"),
        ([b"id\n1\n", b"id,ts\n1,2\n"], "--key id --latest ts"),
        ([b"id,ts\n1,2\nid,ts\n", b"title\nid,ts\n1,3\n"], "--key id --latest ts"),
        ([b"a\nb\n", b"a,1\nb,2\n"], "--key 1"),
        ([b"a\nb c\n", b"a\n"], "--key 1"),
        ([b'1,"a\n', b""], "--key 1 --delimiter ,"),
        ([b'{"a":1}\n{"a":' + b"[" * 300 + b"]" * 300 + b"}\n", b""], "--json --key a"),
        (
            [b'{"a":1,"b":2}\n{"a":1.0,"b":"x"}\n{"a":1,"b":"y"}\n', b""],
            "--json --key a --latest b",
        ),
    ],
)
def test_edge_cases_give_the_same_result(contents, options, tmp_path):
    assert_same_result(random.Random(0), tmp_path, [*contents, b""], options)


@pytest.mark.parametrize("is_json", [False, True])
def test_only_irregular_rows_reach_the_general_rule(is_json, tmp_path, monkeypatch):
    rng = random.Random(0)
    rows = [(f"user {rng.randrange(900)}", rng.randrange(99), 'a,"b"') for _ in range(9000)]
    rows[5000] = rows[7000] = ("Émile", 1, "")

    def format_row(row):
        if is_json:
            return json.dumps(dict(zip(["id", "ts", "note"], row))) + "\n"
        csv.writer(file := io.StringIO(), lineterminator="\n").writerow(row)
        return file.getvalue()

    header = "" if is_json else "id,ts,note\n"
    (tmp_path / "in").write_text(header + "".join(map(format_row, rows)), "utf-8")
    general_rows, extract_keys = [], KeyRule.extract_keys

    def record_rows(self, rows, *args):
        general_rows.extend(rows)
        return extract_keys(self, rows, *args)

    monkeypatch.setattr(KeyRule, "extract_keys", record_rows)
    monkeypatch.setattr(arrow_fields, "BUFFER_BYTES", 1 << 16)
    args = ["--json"] * is_json + ["--key=id", "--latest=ts", "--ignore-case", FORCE_ARROW_ARG]
    output = get_job_output(Dedup, *args, tmp_path / "in").decode()
    latest = {row[0]: row for row in sorted(rows, key=lambda row: row[1])}
    expected = [header] * bool(header) + list(map(format_row, latest.values()))
    assert sorted(output.splitlines(keepends=True)) == sorted(expected)
    assert general_rows == ([] if is_json else [format_row(rows[5000]).rstrip()])


def test_repeated_rows_long_strings_and_many_small_files_are_left_to_the_general_rule():
    rows, policy = pa.array([b"row %d" % index for index in range(9000)]), ExtractionPolicy(True)
    decisions = [policy.prefers_columns(rows, is_counted) for is_counted in (True, True, False)]
    assert decisions == [True, False, True]
    assert not policy.prefers_columns(pa.array([b'"%b"' % (b"x" * 99_999)]), False)
    assert policy.prefers_columns(pa.array([b"[%b1]" % (b"1," * 99_999)]), False)
    assert [policy.prefers_columns(rows[:9], True) for _ in range(9)] == [True] * 8 + [False]
