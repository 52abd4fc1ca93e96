"""dedup detects a table's header and delimiter, or fails if they are ambiguous."""

import csv
import io

import pytest

from dedup import Dedup
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job, write_files
from helpers.table_files import WRITERS_BY_EXTENSION

parametrize_runner_args = pytest.mark.parametrize(
    "runner_args",
    [[], ["-r", "local", f"-D{SPLIT_SIZE}=5", f"-D{REDUCER_COUNT}=3"]],
    ids=["one_split", "many_splits"],
)


@parametrize_runner_args
def test_header_option_keeps_quoted_line_break_in_its_record(runner_args):
    table = b'id,note\n1,"a\nb"\n2,c\n1,"a\nb"\n'
    output = get_job_output(Dedup, "--header", *runner_args, stdin=table)
    assert output == b'id,note\n1,"a\nb"\n2,c\n'


@pytest.mark.parametrize("extension", ["parquet", "xlsx"])
def test_line_break_in_binary_table_stays_in_its_record(tmp_path, extension):
    rows = [["id", "note"], ["1", "a\nb"], ["1", "a\nb"]]
    path = tmp_path / f"a.{extension}"
    WRITERS_BY_EXTENSION[extension](path, {"Data": rows})
    output = get_job_output(Dedup, path).decode()
    assert list(csv.reader(io.StringIO(output))) == rows[:2]


@parametrize_runner_args
@pytest.mark.parametrize(
    "table",
    [
        "address,channel\nann@x,phone\ncy@x,email\n",
        "address,channel\ncy@x,email\n",
        "Contacts\n\naddress;channel\nann@x;phone\ncy@x;email\n",
        ",channel\n0,email\n1,phone\n",
        "#address,channel\ncy@x,email\nann@x,phone\n",
        "a,b,c,d\n1,,,\n2,x,y,email\n3,,,\n4,,,\n",
        "channel\nphone\nemail\nfax\n",
    ],
)
def test_data_row_containing_key_name_is_not_detected_as_header(runner_args, table):
    error = run_job(Dedup, "--key=email", *runner_args, stdin=table.encode()).get_error_line()
    assert "has no column for 'email'" in error


@pytest.mark.parametrize(
    "title", ["Contacts", "Contacts,,", "Saved,May 1", "# saved, on May 1, by Ann", "sep=,"]
)
def test_title_line_above_header_is_dropped(title):
    table = f"{title}\nid,email,note\n1,a@x,\n2,a@x,b\n".encode()
    assert get_job_output(Dedup, "--key=email", stdin=table) == b"id,email,note\n1,a@x,\n"


@parametrize_runner_args
@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("1,a\n1,b\n", "1,a\n"),
        ("1;a\n1;b\n", "1;a\n"),
        ("1|a\n1|b\n", "1|a\n"),
        ("1\ta,x\n1\tb,x\n2\ta,x\n", "1\ta,x\n2\ta,x\n"),
        ("1;a,x\n1;b\n2;a,x,y\n", "1;a,x\n2;a,x,y\n"),
        ('"1,5","a\tb\nc"\n"1,5",d\n"1,6",e\n', '"1,5","a\tb\nc"\n"1,6",e\n'),
        ("1,a\n1,b,c\n2\n", "1,a\n2\n"),
        ("2\n1\n2\n", "1\n2\n"),
    ],
)
def test_delimiter_is_detected_without_header(runner_args, table, expected):
    assert get_job_output(Dedup, "--key=1", *runner_args, stdin=table.encode()).decode() == expected


@parametrize_runner_args
@pytest.mark.parametrize(
    ("options", "tables"),
    [
        ("", ["1;2,5\n1;3,5\n"]),
        ("", ["1 a\n1 b\n"]),
        ("", ["1\x01a\n1\x01b\n"]),
        ("", ["1:a\n1:b\n"]),
        ("", ["Lee, Ann\nLee, Bob\nLee, Cy\t1\n"]),
        ("", ["1,a\n", "1\tb\n"]),
        ("", ["1,a\n", '"1"\n']),
        ("--header", ["id name\n1 a\n1 b\n"]),
    ],
)
def test_ambiguous_delimiter_fails(tmp_path, runner_args, options, tables):
    write_files(tmp_path, {str(index): table.encode() for index, table in enumerate(tables)})
    error = run_job(Dedup, "--key=1", *options.split(), *runner_args, tmp_path).get_error_line()
    assert "pass --delimiter" in error


@parametrize_runner_args
def test_single_column_file_is_compatible_with_any_delimiter(tmp_path, runner_args):
    files = {"in/a": b"1,a\n2 x,b\n3,c\n", "in/b": b"3\n", "in/c": b"", "seen": b"2 x\n"}
    write_files(tmp_path, files)
    args = ["--key=1", *runner_args, "--exclude", tmp_path / "seen", tmp_path / "in"]
    assert get_job_output(Dedup, *args) == b"1,a\n3,c\n"


def test_excluded_file_is_parsed_as_csv_when_only_latest_names_a_column(tmp_path):
    (tmp_path / "seen").write_text("id,ts\n1,5\n")
    args = ["--key=1", "--latest=ts", "--exclude", tmp_path / "seen"]
    assert get_job_output(Dedup, *args, stdin=b"id,ts\n1,6\n2,7\n") == b"id,ts\n2,7\n"


COMMON_COLUMNS = ",".join(f"column{number}" for number in range(1, 30))


@pytest.mark.parametrize(
    ("option", "headers", "message"),
    [
        (
            "--header",
            [f"{COMMON_COLUMNS},old", f"{COMMON_COLUMNS},new"],
            "differ in column 30: a has 'old', but b has 'new'",
        ),
        (
            "--key=column1",
            [COMMON_COLUMNS, COMMON_COLUMNS.replace(",", ";")],
            "a has 'column1,column2,column3,",
        ),
    ],
    ids=["renamed_column", "different_delimiter"],
)
def test_error_shows_where_long_headers_differ(tmp_path, monkeypatch, option, headers, message):
    files = {name: f"{header}\n".encode() for name, header in zip("ab", headers)}
    monkeypatch.chdir(write_files(tmp_path, files))
    assert message in run_job(Dedup, option, "a", "b").get_error_line()
