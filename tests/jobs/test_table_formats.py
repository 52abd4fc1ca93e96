"""A column name selects the same data in every CSV dialect and in Excel and Parquet files."""

import csv
import io
from datetime import date

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job, write_files
from helpers.table_files import EVENT_TIME, EVENTS, WRITERS_BY_EXTENSION, format_csv, map_fields
from wordcount import WordCount

PEOPLE = [
    ["name", "Email", "note", "2020"],
    ["Lee, Ann", "a@x", 'says "hi"\nand; bye|now', "1"],
    ["#1 fan", "b@x", "email", "2"],
    ["Ann Lee", "a@x", "", "3"],
    ["Cy", "c@x", "hi", "4"],
]
# Each function serializes a list of rows, of which the first is the header.
SERIALIZERS = {
    "commas": format_csv,
    "semicolons": lambda rows: format_csv(rows, delimiter=";"),
    "tabs": lambda rows: format_csv(rows, delimiter="\t"),
    "pipes": lambda rows: format_csv(rows, delimiter="|"),
    "all_quoted": lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL),
    "quoted_tabs": lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL, delimiter="\t"),
    "bom_and_crlf": lambda rows: "\ufeff" + format_csv(rows, lineterminator="\r\n"),
    "uppercase_header": lambda rows: format_csv([*map_fields(rows[:1], str.upper), *rows[1:]]),
    "padded_header": lambda rows: format_csv([*map_fields(rows[:1], " {} ".format), *rows[1:]]),
    "sep_directive": lambda rows: "sep=;\n" + format_csv(rows, delimiter=";"),
    "title_rows": lambda rows: format_csv([["Email"], ["Saved", "May 1, 2021"], [], *rows]),
    "padded_title_rows": lambda rows: format_csv(
        [["Email", "", "", ""], [""] * 4, *rows], delimiter=";"
    ),
    "comments": lambda rows: (
        '# a 5" note\n' + format_csv(rows[:3]) + "# more, x\n" + format_csv(rows[3:])
    ),
    "commented_header": lambda rows: "# " + format_csv(rows),
    "blank_rows": lambda rows: format_csv(
        output_row for row in rows for output_row in (row, [], [""] * 4, [" "])
    ),
    "empty_first_column": lambda rows: format_csv(["", *row] for row in rows),
    "empty_last_columns": lambda rows: format_csv([*row, "", ""] for row in rows),
    "repeated_header": lambda rows: format_csv([*rows[:2], rows[0], *rows[2:]]),
    "r_row_names": lambda rows: format_csv(
        [index, *row] if index else row for index, row in enumerate(rows)
    ),
}


@pytest.mark.parametrize(
    "jobconf",
    [[], [f"-D{SPLIT_SIZE}=20", f"-D{REDUCER_COUNT}=3"]],
    ids=["one_split", "many_splits"],
)
@pytest.mark.parametrize("dialect", SERIALIZERS)
def test_named_column_is_read_in_every_csv_dialect(dialect, jobconf):
    table = SERIALIZERS[dialect](PEOPLE).encode()
    result = run_job(Dedup, "-q", "--key=email", "--count", *jobconf, stdin=table)
    assert (result.exit_status, result.stderr) == (0, "")
    output = result.stdout.decode()
    reader = csv.DictReader(io.StringIO(output), delimiter=output[len("count")])
    reader.fieldnames = [name.strip("# ").lower() for name in reader.fieldnames]
    assert [(row["count"], row["name"], row["note"]) for row in reader] == [
        ("2", "Lee, Ann", 'says "hi"\nand; bye|now'),
        ("1", "#1 fan", "email"),
        ("1", "Cy", "hi"),
    ]
    word_counts = get_job_output(WordCount, "--field=note", "--words", *jobconf, stdin=table)
    assert word_counts == b"and\t1\nbye\t1\nemail\t1\nhi\t2\nnow\t1\nsays\t1\n"


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("name\nLee, Ann\nLee, Bob\n#1\nname\n", "name\n#1\nLee, Ann\nLee, Bob\nname\n"),
        ("id  name\n1   Ann\n22  Ann\n", "id  name\n1   Ann\n"),
        (
            'name\tnote\nAnn\t"\nBob\t"\n"Cy" Young\t5"\n',
            'name\tnote\n"Cy" Young\t5"\nAnn\t"\nBob\t"\n',
        ),
        ("name,id\n", "name,id\n"),
        ("", ""),
    ],
    ids=["single_column", "space_aligned", "stray_quotes_in_tsv", "header_only", "empty"],
)
def test_edge_case_tables_are_deduplicated_by_column_name(table, expected):
    assert get_job_output(Dedup, "--key=name", stdin=table.encode()) == expected.encode()


def test_data_rows_are_not_skipped_as_title_rows():
    table = b"a,b\n" * 20 + b"c,name\n"
    assert "has no column for 'name'" in run_job(Dedup, "--key=name", stdin=table).get_error_line()


def test_headers_may_differ_in_case_quoting_and_column_order(tmp_path):
    write_files(tmp_path, {"a": b"id,Name\n1,Ann\n", "b": b'Title\n"ID","name"\n2,Ann\n', "c": b""})
    assert get_job_output(Dedup, "--key=name", tmp_path) == b"id,Name\n1,Ann\n"
    write_files(tmp_path, {"d": b"name,id\nBob,3\n"})
    assert get_job_output(Dedup, "--key=name", tmp_path) == b"id,Name\n1,Ann\n3,Bob\n"


@pytest.mark.parametrize(
    "options", [[], ["--compress=gz"], ["--compress=zst"]], ids=["uncompressed", "gz", "zst"]
)
def test_part_files_read_by_duckdb_match_its_own_result(tmp_path, options):
    rows = [["id", "note"], *([index % 700, f'a;"{index}"\nb'] for index in range(2000))]
    (tmp_path / "in.csv").write_text(format_csv(rows, delimiter=";"))
    args = ["-r", "local", "--key=id", "--count", "--keep=last", f"-D{REDUCER_COUNT}=3", *options]
    get_job_output(Dedup, *args, tmp_path / "in.csv", "-o", tmp_path / "out")
    assert len(list(tmp_path.glob("out/part-*"))) == 3
    actual = duckdb.sql(
        f"SELECT count, id, note FROM read_csv('{tmp_path}/out/part-*') ORDER BY id"
    ).fetchall()
    expected = duckdb.sql(
        "SELECT count(*), id, arg_max(note, row_index) "
        f"FROM (SELECT *, row_number() OVER () AS row_index FROM '{tmp_path}/in.csv') "
        "GROUP BY id ORDER BY id"
    ).fetchall()
    assert len(expected) == 700
    assert actual == expected


@pytest.mark.parametrize("extension", WRITERS_BY_EXTENSION)
def test_every_job_reads_binary_table(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    WRITERS_BY_EXTENSION[extension](path, {"Data": EVENTS, "Empty": []})
    time = f"{EVENT_TIME}.000000" if extension == "parquet" else EVENT_TIME
    expected = f'id,time,place\n1,{time},"é, x"\n2,{time},y\n'.encode()
    for args in (
        [],
        ["--key=id"],
        ["--key=1", "--encoding=utf-16", "-r", "local", f"-D{SPLIT_SIZE}=99"],
    ):
        assert get_job_output(Dedup, *args, path) == expected
    assert get_job_output(Earthquakes, path) == b"2021-03-13\t3\n"
    assert get_job_output(WordCount, "--field=place", path) == "x\t2\ny\t1\né,\t2\n".encode()
    assert "name a column with --field" in run_job(WordCount, path).get_error_line()


@pytest.mark.parametrize("extension", WRITERS_BY_EXTENSION)
def test_truncated_binary_table_is_rejected(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    WRITERS_BY_EXTENSION[extension](path, {"Data": EVENTS, "Empty": []})
    path.write_bytes(path.read_bytes()[:600])
    assert "is truncated or damaged" in run_job(Dedup, path).get_error_line()


@pytest.mark.parametrize("extension", ["xlsx", "xls"])
def test_workbook_with_multiple_data_sheets_is_rejected(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    WRITERS_BY_EXTENSION[extension](path, {"May": EVENTS, "Empty": [], "June": EVENTS})
    assert "has several sheets of data, 'May', 'June'" in run_job(Dedup, path).get_error_line()


def test_parquet_values_round_trip_through_csv_output(tmp_path):
    columns = {
        "text": ["", None, 'a"\nb'],
        "big": [2**63 - 1, None, -1],
        "real": [0.1 + 0.2, None, 1e300],
        "day": [date(2021, 3, 13), None, date(1906, 4, 18)],
        "list": [["é", None], None, []],
    }
    parquet_path, csv_path = tmp_path / "a.parquet", tmp_path / "a.csv"
    pyarrow.parquet.write_table(pyarrow.table(columns), parquet_path)
    csv_path.write_bytes(get_job_output(Dedup, "--keep-order", parquet_path))
    assert duckdb.sql(f"FROM read_csv('{csv_path}', allow_quoted_nulls=false)").fetchall() == [
        ("", 2**63 - 1, 0.1 + 0.2, date(2021, 3, 13), '["é", null]'),
        (None, None, None, None, None),
        ('a"\nb', -1, 1e300, date(1906, 4, 18), "[]"),
    ]
