"""Example-based tests of dedup's options, errors, warnings and summary."""

import os
import random
import subprocess

import pytest

from dedup import Dedup
from helpers.run_configs import MANY_SPLITS, RUNNERS, RunConfig, decode_text, encode_text
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job, write_files

CSV_KEY = "--delimiter , --key"


@pytest.mark.parametrize(
    ("runner", "run_config"),
    [("inline", RunConfig()), ("local", MANY_SPLITS)],
    ids=["one_split", "many_splits"],
)
@pytest.mark.parametrize(
    ("options", "input_text", "expected"),
    [
        ("", "a\t\na\n\n \na\0\na \na\t\n", "\n \na\na\0\na\t\na \n"),
        ("", "k\t2\nk\t1\nk\t2\n", "k\t1\nk\t2\n"),
        ("", "café\ncaf\udce9\ncafe\u0301\n", "cafe\u0301\ncafé\ncaf\udce9\n"),
        ("", "😀\n\udcff\n\uffff\n\udc80\n", "\udc80\n\uffff\n😀\n\udcff\n"),
        ("--key 2", "z\tb\ny\ta\nx\tb\n", "y\ta\nz\tb\n"),
        ("--key 2,1", "b\t1\na\t2\na\t1\n", "a\t1\nb\t1\na\t2\n"),
        ("--key 1", '"1"\ta\n1\tb\n', '"1"\ta\n1\tb\n'),
        ("--key 1,2", "a\0\ta\na\tz\n", "a\tz\na\0\ta\n"),
        ("--key 99999999999999999999", "b\na\nb\n", "a\nb\n"),
        (f"{CSV_KEY} 1,2", "12,3\n1,23\n", "1,23\n12,3\n"),
        (f"{CSV_KEY} 1,2", "a\tb,c\na,b\tc\n", "a,b\tc\na\tb,c\n"),
        (f"{CSV_KEY} 1", '"1",a\n1,b\n', '"1",a\n'),
        (f"{CSV_KEY} 2", '"a,b",1\nc,1\n', '"a,b",1\n'),
        (f"{CSV_KEY} 1", '5" nail,a\n5" nail,b\n', '5" nail,a\n'),
        (f"{CSV_KEY} 1", "a\0,1\na,2\na\0,3\n", "a,2\na\0,1\n"),
        (
            f"{CSV_KEY} 2",
            '"one\r\nb,2\r\n\r\nmore",1\r\nc,1\r\nb,2\r\n',
            '"one\nb,2\n\nmore",1\nb,2\n',
        ),
        (f"{CSV_KEY} 2", "b\na\nx,\nb\ny,\n", "a\nb\nx,\ny,\n"),
        ("--ignore-case", "Maße\nMASSE\nmasse\n", "Maße\n"),
        ("--ignore-case", "B\na\nb\nA\n", "a\nB\n"),
        ("--ignore-case", "\udcc9\n\udce9\n", "\udcc9\n\udce9\n"),
        ("--trim", " b\na\t\nb \n\xa0a\n", "a\t\n b\n"),
        (f"--trim --ignore-case {CSV_KEY} 2", "1, Ann\n2,ANN \n", "1, Ann\n"),
        ("--skip-blank", "\n \t\na\n", "a\n"),
        ("--count", "b\n" * 10 + "a\n\n", "1\t\n1\ta\n10\tb\n"),
        ("--only repeated", "c\nb\na\nc\na\n", "a\nc\n"),
        ("--only single", "c\nb\na\nc\na\n", "b\n"),
        ("--keep-order", "c\nb\nc\na\nb\n", "c\nb\na\n"),
        ("--keep-order --count --only repeated --trim", "z\nb\n a\nz \na\n", "2\tz\n2\t a\n"),
        ("--header", "name\nb\nname\na\nb\n", "name\na\nb\nname\n"),
        ("--header", "name\n", "name\n"),
        ("--header", "", ""),
        ("--header --count", "name\na\na\n", "count\tname\n2\ta\n"),
        ("--header --keep-order", "name\nb\na\nb\n", "name\nb\na\n"),
        (f"--header {CSV_KEY} id", "\ufeffid,x\r\n2,a\r\n1,b\r\n2,c", "id,x\n1,b\n2,a\n"),
        (f"--header {CSV_KEY} email", 'n," EMail "\n1,a\n2,a\n', 'n," EMail "\n1,a\n'),
        (f"--header {CSV_KEY} b", '"a\nz",b\n1,x\n2,x\n3,y\n', '"a\nz",b\n1,x\n3,y\n'),
        (f"--header {CSV_KEY} ID", "id,ID\n1,x\n2,x\n", "id,ID\n1,x\n"),
        (f"--header {CSV_KEY} 2020", "town,2020\na,7\nb,7\n", "town,2020\na,7\n"),
        (f"--header {CSV_KEY} 1", "2,1\na,7\nb,7\n", "2,1\na,7\nb,7\n"),
    ],
)
def test_options_produce_expected_output(runner, run_config, options, input_text, expected):
    output = run_config.get_output(Dedup, [encode_text(input_text)], "-r", runner, *options.split())
    assert decode_text(output) == expected


def test_header_of_multiple_files_is_written_once():
    files = [b"", b"id\r\n2\r\n", b"\xef\xbb\xbfid\n1\n2\n", b"id"]
    assert MANY_SPLITS.get_output(Dedup, files, "--header", "--key", "id") == b"id\n1\n2\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        (
            "--header",
            {"a": b"id\n1\n", "b": b"id\n", "c": b"no\n"},
            "the headers differ: a has 'id', but c has 'no'",
        ),
        (
            f"--header {CSV_KEY} id",
            {"a": b"id;name\n1;Ann\n2;Bob\n"},
            "a has no column for 'id': its header is 'id;name'",
        ),
        (
            f"--header {CSV_KEY} id",
            {"a": b"id,id\n"},
            "a has more than one column 'id': give it as 1 or 2",
        ),
        (
            f"{CSV_KEY} 1",
            {"a": b'1,"x\n2,y\n'},
            "a has a quote that is never closed, in '1,\"x\\n2,y'",
        ),
        (f"{CSV_KEY} 1", {"a": b'1,"x\n2,"y"\n'}, 'a has a stray quote in \'1,"x\\n2,"y"\''),
    ],
)
def test_invalid_header_or_quoting_fails(runner, options, files, message, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, files))
    result = run_job(Dedup, "-r", runner, f"-D{SPLIT_SIZE}=4", *options.split(), *files)
    assert result.get_error_line() == f"dedup: {message}"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("options", [[], ["--keep-order"]], ids=["sorted", "keep_order"])
def test_too_few_fields_warning_is_printed_in_quiet_mode(runner, options):
    args = ["-q", "-r", runner, f"-D{SPLIT_SIZE}=4", f"-D{REDUCER_COUNT}=3", "--key", "2", *options]
    status, stdout, stderr = run_job(Dedup, *args, stdin=b"a\t1\nzebra\nb\t1\nant\nant\n")
    assert (status, sorted(stdout.splitlines())) == (0, [b"a\t1", b"ant", b"zebra"])
    assert stderr == "dedup: 3 rows with too few fields were compared whole, such as 'zebra'\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("key", "table", "expected_indexes", "warning"),
    [
        ("email", "name,email|Ann,|Bob,|Ann,", [1, 2], "3 rows with a blank key"),
        ("email", 'name,email|Ann, |Bob,""', [1, 2], "2 rows with a blank key"),
        ("a,b", "n,a,b|1,,|2,,|3,,x|4,,x", [1, 2, 3], "2 rows with a blank key"),
        ("sku", 'n, town, sku|1, "Salem, OR", k1|2, "Bend, OR", k2|3, Bend, k2', [1, 2], ""),
        ("town", 'n, town|1, "Bend, OR" |2,"Bend, OR"|3,"Bend,OR"', [1, 3], ""),
        ("3", 'n, note, sku|1, "a\nb, c", k1|2, "a\nb, c", k2|3, d, k1', [1, 2], ""),
        ("sku", r'note,sku|"a \"big\", red, box",k1|"a \"tiny\", red, cup",k2', [1, 2],
         "2 rows with too many fields"),
        ("sku", "note,sku|big, red, box,k1|tiny, red, cup,k2", [1, 2],
         "2 rows with too many fields"),
        ("note", r'note,sku|"a \"big\", red",k1|"a \"big\", blue",k2', [1, 2],
         "2 rows with a stray quote"),
        ("sku", "sku,note|k1,big, red|k1,tiny, red", [1], ""),
        ("sku", "n,sku|1,k1,|2,k1,", [1], ""),
        ("sku", 'n,sku,note|1,k1,"5" nail"|2,k1,x', [1], ""),
    ],
)  # fmt: skip
def test_blank_or_ambiguous_key_drops_no_distinct_row(
    runner, key, table, expected_indexes, warning
):
    """`table` has `|` between rows. The header has index 0 and is always written."""
    rows = table.split("|")
    args = ["-q", "-r", runner, f"-D{SPLIT_SIZE}=9", "--keep-order", "--header"]
    result = run_job(Dedup, *args, *CSV_KEY.split(), key, stdin="\n".join(rows).encode())
    expected = "".join(f"{rows[index]}\n" for index in [0, *expected_indexes])
    assert (result.exit_status, result.stdout.decode()) == (0, expected)
    expected_warning = f"dedup: {warning} were compared whole" if warning else ""
    assert result.stderr.partition(", such as")[0] == expected_warning


def test_extra_tabs_drop_no_distinct_row():
    table = b"note\tsku\na\tb\tk1\nc\tb\tk2\n"
    assert get_job_output(Dedup, "--header", "--key", "sku", stdin=table) == table


def test_stray_quotes_without_header_drop_no_distinct_row():
    table = b'"a "big", red, box",k1\n"a "tiny", red, cup",k2\n'
    assert get_job_output(Dedup, *CSV_KEY.split(), "2", stdin=table) == table


def test_summary_counts_every_record_but_not_the_header():
    args = ["--header", "--skip-blank", "--only", "repeated"]
    assert run_job(Dedup, *args, stdin=b"h\na\na\na\n\nb\nc\nd\nd\n") == (
        0,
        b"h\na\nd\n",
        "dedup: 8 records read, 2 written\n"
        "  1 left out: blank lines\n"
        "  3 left out: duplicates\n"
        "  2 left out: lines that are not repeated\n",
    )


def test_quoted_field_may_span_multiple_blocks():
    long_row = b'1,"' + b'a,""b\n' * 30_000 + b'"\n'
    files = [long_row + b"1,x\n2,y\n"]
    output = RunConfig(split_size=50_000).get_output(Dedup, files, *CSV_KEY.split(), "1")
    assert output == long_row + b"2,y\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("options", "pipeline"),
    [
        ("", "sort -u"),
        ("--keep-order", "awk '!seen[$0]++'"),
        ("--count", "sort | uniq -c | sed 's/^ *//; s/ /\t/'"),
        ("--only repeated", "sort | uniq -d"),
        ("--only single", "sort | uniq -u"),
    ],
)
def test_output_matches_shell_pipeline(runner, options, pipeline):
    rng = random.Random(2)
    data = b"a" + bytes(rng.choices(b"\n\naAb01 \t\xc3\xa9\xff", k=60_000)) + b"\n"
    environment = {**os.environ, "LC_ALL": "C"}
    expected = subprocess.check_output(pipeline, shell=True, input=data, env=environment)
    run_config = RunConfig(split_size=20_000, reducer_count=3, memory_limit=100_000)
    assert run_config.get_output(Dedup, [data], "-r", runner, *options.split()) == expected


def test_delimiter_accepts_tab_escape_sequence():
    output = get_job_output(Dedup, "--delimiter", "\\t", "--key", "2", stdin=b"a\t1\nb\t1\n")
    assert output == b"a\t1\n"
