"""dedup compares and writes the values of Parquet exactly, and agrees with DuckDB."""

import csv
import io
import json
import random
import tempfile
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dedup import Dedup
from helpers.arrow_strategies import generate_tables
from helpers.data_lake import write_columns
from helpers.run_configs import RUNNERS
from helpers.running import (
    MEMORY_LIMIT,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_data_directory,
    get_job_output,
    run_job,
)
from wordcount import WordCount

INSTANT = datetime(2027, 1, 5, 9, 30, 0, 250000, tzinfo=timezone.utc)
MANY_TASKS = [f"-D{SPLIT_SIZE}=2000", f"-D{REDUCER_COUNT}=2", f"-D{MEMORY_LIMIT}=500"]


def read_parts(directory):
    return pa.concat_tables(map(pq.read_table, sorted(directory.glob("part-*.parquet"))))


def assert_same_rows(actual_query, expected_query):
    """Assert that two queries have the same types and rows. Return the number of rows."""
    with duckdb.connect() as database:  # a shared one caches files by their path
        actual, expected = database.sql(actual_query), database.sql(expected_query)
        assert actual.types == expected.types
        assert len(actual) == len(expected)
        assert not len(database.sql(f"({expected_query}) EXCEPT ALL ({actual_query})"))
        return len(actual)


@given(generate_tables(duckdb_safe=True), st.booleans(), st.booleans(), st.data())
def test_arbitrary_tables_agree_with_duckdb(table, has_key, has_many_tasks, data):
    with tempfile.TemporaryDirectory() as directory:
        source, output = Path(directory, "in.parquet"), Path(directory, "out.parquet")
        args = MANY_TASKS if has_many_tasks else []
        query = f"SELECT DISTINCT * FROM '{source}'"
        if has_key:
            number = data.draw(st.integers(1, table.num_columns))
            table = table.append_column("group", pa.array([7] * len(table), pa.int8()))
            args = [*args, f"--key={number},group", "--keep=last"]
            query = f"""SELECT * EXCLUDE file_row_number
                FROM read_parquet('{source}', file_row_number=true)
                QUALIFY file_row_number = max(file_row_number)
                    OVER (PARTITION BY "{table.column_names[number - 1]}")"""
        pq.write_table(table, source, row_group_size=4)
        get_job_output(Dedup, *args, source, "-o", output)
        row_count = assert_same_rows(f"FROM '{output}/*.parquet'", query)
        assert read_parts(output).schema in (table.schema, pq.read_schema(source))
        text = get_job_output(Dedup, *args, source).decode()
        assert (
            len(list(csv.reader(io.StringIO(text.replace("\0", ""), newline="")))) == row_count + 1
        )


@given(generate_tables(), st.sampled_from([[], ["--key=1"]]))
def test_a_table_of_any_type_is_excluded_by_its_own_output(table, args):
    # PyArrow cannot write these types in every position.
    assume(not any(name in str(table.schema) for name in ("string_view", "binary_view")))
    with tempfile.TemporaryDirectory() as name:
        source, output, dropped = (Path(name, base) for base in ("in", "out.parquet", "dropped"))
        pq.write_table(table, source)
        get_job_output(Dedup, *args, source, "-o", output)
        assert get_job_output(Dedup, *args, output) == get_job_output(Dedup, *args, source)
        word_counts = get_job_output(WordCount, "--field=1", source)
        assert not word_counts or table.column(0).null_count < len(table)
        args = [*args, source, "--exclude", output, "--dropped-output", dropped]
        assert get_job_output(Dedup, *args).count(b"\n") == 1
        lines = (dropped / "part-00000.jsonl").read_bytes().splitlines()
        assert [list(json.loads(line)["record"]) for line in lines] == [table.column_names] * len(
            table
        )


def test_published_files_keep_their_distinct_rows(tmp_path):
    paths = sorted((get_data_directory() / "parquet").glob("*.parquet"))
    assert paths
    for path in paths:
        get_job_output(Dedup, path, path, "-o", tmp_path / path.name)
        text = get_job_output(Dedup, "--keep-order", tmp_path / path.name)
        assert text == get_job_output(Dedup, path)
        if path.name == "int96_from_spark.parquet":  # DuckDB rejects this year
            assert b"\n290000-12-30 23:00:00.000000\n9999-12-31 03:00:00.000000\n" in text
            continue
        assert_same_rows(
            f"FROM '{tmp_path / path.name}/*.parquet'", f"SELECT DISTINCT * FROM '{path}'"
        )


@pytest.mark.parametrize("options", [[], ["--key=id"], ["--key=id", "--ignore-case", "--trim"]])
def test_binary_ids_stay_distinct_and_are_printed_as_duckdb_reads_them(tmp_path, options):
    generator = random.Random(1)
    ids = {bytes(generator.choices(b'\r\n\t aA\\",\xff\xc3', k=8)) for _ in range(3000)}
    write_columns(tmp_path / "in", id=pa.array([*ids, *ids], pa.binary(8)))
    (tmp_path / "out.csv").write_bytes(get_job_output(Dedup, *options, tmp_path / "in"))
    rows = duckdb.sql(f"FROM read_csv('{tmp_path}/out.csv', columns={{'id': 'BLOB'}}, header=true)")
    assert sorted(rows.fetchall()) == sorted(zip(ids))
    args = ["--key=id", "--exclude", tmp_path / "out.csv", tmp_path / "in"]
    assert get_job_output(Dedup, *args) == b"id\n"


@pytest.mark.parametrize("options", [[], ["--key=1"], ["--keep-order"], ["-r", "local"]])
def test_cr_null_rows_and_rows_like_the_header_are_data(tmp_path, options):
    write_columns(tmp_path / "in", a=[None, "", "#x", "a", "x\ny", "x\r\ny", "x\ry"], b=["b"] * 7)
    write_columns(
        tmp_path / "more", a=pa.array([None], pa.string()), b=pa.array([None], pa.string())
    )
    output = get_job_output(Dedup, *options, tmp_path)
    expected = ['"x\ny",b', '"x\r\ny",b', '"x\ry",b', "\n,b\n", '"",b', "#x,b", "\na,b", "\n,\n"]
    assert [output.count(line.encode()) for line in expected] == [1] * 8


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pa.array([12345678901.0]), "12345678901"),
        (pa.array([2.0**60, 1e-7, -1e300, -0.0]), "1152921504606846976,0.0000001,-1e+300,0"),
        (
            pa.array([1.1, 3.4e9, float("inf"), float("nan")], pa.float32()),
            "1.1,3400000000,inf,nan",
        ),
        (
            pa.array([Decimal("0"), Decimal("1e-9")], pa.decimal128(20, 9)),
            "0.000000000,0.000000001",
        ),
        (pa.array([INSTANT], pa.timestamp("ms", "Asia/Tokyo")), "2027-01-05 09:30:00.250Z"),
        (pa.array([1 - 2**63], pa.timestamp("ns")), "1677-09-21 00:12:43.145224193"),
        (pa.array([2**62], pa.timestamp("us")), "148108-07-06 14:00:27.387904"),
        (pa.array([-719_163, 0, 2_932_897], pa.date32()), "0000-12-31,1970-01-01,10000-01-01"),
        (pa.array([1500], pa.time32("ms")), "00:00:01.500"),
        (pa.array([bytes(range(16))], pa.uuid()), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        (pa.array([{"a": [b"\xff", None], "b": 'é"'}]), r'{"a": ["\\xFF", null], "b": "é\""}'),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_values_are_printed_exactly(tmp_path, values, text):
    write_columns(tmp_path / "in", x=values)
    _, *rows = csv.reader(io.StringIO(get_job_output(Dedup, "--keep-order", tmp_path).decode()))
    assert ",".join(field for [field] in rows) == text


@pytest.mark.parametrize("options", [["--key=id"], []], ids=["key", "whole_row"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([12345678901.0]), pa.array([12345678901])),
        (pa.array([7], pa.uint8()), pa.array([7], pa.int64())),
        (pa.array([Decimal("1.5")]), pa.array([Decimal("1.500")])),
        (
            pa.array([INSTANT], pa.timestamp("us", "UTC")),
            pa.array([INSTANT], pa.timestamp("ns", "CET")),
        ),
        (pa.array([{"a": 1}]), pa.array([{"b": None, "a": 1}])),
        (pa.array(["x"]).dictionary_encode(), pa.array(["x"], pa.large_string())),
    ],
    ids=["double", "width", "scale", "unit_and_zone", "added_member", "dictionary"],
)
def test_equal_values_of_different_types_are_one_key(tmp_path, first, second, options):
    paths = write_columns(tmp_path / "a", id=first), write_columns(tmp_path / "b", id=second)
    for main_path, side_path in paths, paths[::-1]:
        assert get_job_output(Dedup, *options, main_path, "--exclude", side_path) == b"id\n"


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pa.array([12345678901.0]), ["12345678901", "12345678901.0", "1.2345678901e+10"]),
        (pa.array([Decimal("1.50")]), ["1.5", "1.50"]),
        (pa.array([INSTANT]), ["2027-01-05 09:30:00.250000Z", "2027-01-05T10:30:00.25+01:00"]),
        (pa.array([date(2027, 1, 25)]), ["2027-01-25", "25/01/2027", "2027-01-25 00:00:00"]),
        (pa.array([1500], pa.time32("ms")), ["00:00:01.500"]),
        (pa.array([True]), ["true", "TRUE"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_typed_key_equals_its_text_in_csv(tmp_path, values, texts):
    parquet_path, csv_path = write_columns(tmp_path / "a", id=values), tmp_path / "a.csv"
    for text in texts:
        csv_path.write_text(f"id\n{text}\n")
        for main_path, side_path in (parquet_path, csv_path), (csv_path, parquet_path):
            assert get_job_output(Dedup, "--key=id", main_path, "--exclude", side_path) == b"id\n"


def test_identifiers_with_leading_zeros_are_not_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("id\n007\n07\n7\n")
    args = ["--key=id", tmp_path / "a.csv", "--exclude", write_columns(tmp_path / "b", id=[7])]
    assert get_job_output(Dedup, *args) == b"id\n007\n07\n"


def test_keys_of_conflicting_types_name_the_column(tmp_path):
    first, second = (
        write_columns(tmp_path / "a", id=[1]),
        write_columns(tmp_path / "b", id=[INSTANT]),
    )
    message = run_job(Dedup, "--key=id", first, "--exclude", second).get_error_line()
    assert f"the column 'id' is a number in {first}, but a time in {second}" in message


@pytest.mark.parametrize(
    "versions",
    [
        pa.array([None, -1, 2**63 - 2, 2**63 - 1]),
        pa.array([float("nan"), float("-inf"), 1e300, float("inf")]),
        pa.array([None, Decimal("9.99"), Decimal("10"), Decimal("10.000000000000000000001")]),
        pa.array([None, -1, 2**62, 2**62 + 1], pa.timestamp("ns", "UTC")),
        pa.array([None, -719_163, 0, 2_932_897], pa.date32()),
        pa.array([None, 9_000, 10_000, 10_001], pa.time32("ms")),
        pa.array([None, -5, 9, 10], pa.duration("ms")),
        pa.array([None, b"", b"\x7f", b"\xff"]),
        pa.array([None, "2027-01-05T10:00+02:00", "5 Jan 2027 09:00", "2027-01-05T09:01Z"]),
        pa.array([None, False, True]),
    ],
    ids=lambda versions: str(versions.type),
)
def test_latest_compares_typed_values(tmp_path, versions):
    # Key k has each version up to the kth, of which that one comes last or first.
    pairs = [(key, index) for key in range(len(versions)) for index in range(key + 1)]
    for rows in pairs, pairs[::-1]:
        keys, indexes = zip(*rows)
        meta = pa.StructArray.from_arrays([versions.take(list(indexes))], ["version"])
        write_columns(tmp_path / "in", key=keys, index=indexes, meta=meta)
        output = get_job_output(Dedup, "--key=key", "--latest=meta.version", tmp_path)
        kept_rows = [row[:2] for row in csv.reader(io.StringIO(output.decode()))][1:]
        assert kept_rows == [[str(key)] * 2 for key in range(len(versions))]


def test_latest_keeps_the_open_row_of_int96_timestamps(tmp_path):
    table = pa.table({"id": [1, 1], "until": [datetime(9999, 12, 31), datetime(2027, 1, 5)]})
    pq.write_table(table, tmp_path / "in", use_deprecated_int96_timestamps=True)
    args = ["--key=id", "--latest=until", tmp_path / "in"]
    assert get_job_output(Dedup, *args) == b"id,until\n1,9999-12-31 00:00:00.000000\n"
    get_job_output(Dedup, *args, "-o", tmp_path / "out.parquet")
    assert_same_rows(
        f"FROM '{tmp_path}/out.parquet/*.parquet'", f"FROM read_parquet('{tmp_path}/in') LIMIT 1"
    )


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    "options",
    ["", "--count --only=repeated", "--keep-order --count", "--keep=last --ignore-case --trim"],
)
@pytest.mark.parametrize("key", ["", "--key=name"])
def test_parquet_output_has_the_rows_of_text_output(tmp_path, runner, key, options):
    names = ["b", "a ", "A", "b", None, "", "c", None, "a "]
    source = write_columns(tmp_path / "in", row_group_size=2, name=names, n=[1, 2, 3] * 3)
    args = [*key.split(), *options.split(), "-r", runner, *MANY_TASKS, source]
    text_result = run_job(Dedup, *args)
    result = run_job(Dedup, *args, "-o", tmp_path / "out.parquet/", "--compress=zst")
    assert (result.exit_status, result.stderr) == (0, text_result.stderr)
    assert get_job_output(Dedup, "--keep-order", tmp_path / "out.parquet") == text_result.stdout
    metadata = pq.read_metadata(max(tmp_path.glob("out.parquet/*"), key=lambda p: p.stat().st_size))
    assert metadata.row_group(0).column(0).compression == "ZSTD"


def test_a_row_with_a_null_key_is_excluded_only_by_an_identical_row(tmp_path):
    customers = pa.array([None, {"id": None}, {"id": 1}, None], pa.struct({"id": pa.int8()}))
    write_columns(tmp_path / "in", customer=customers, n=[1, 2, 3, 4])
    write_columns(tmp_path / "old/dt=1/a", customer=customers[:3], n=[1, 9, 9])
    args = ["--key=customer.id", tmp_path / "in", "--exclude", tmp_path / "old"]
    result = run_job(Dedup, *args)
    assert result.stdout == b'customer,n\n"{""id"": null}",2\n,4\n'
    assert "3 rows with a missing or null key were compared whole, such as ',1'" in result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("text -o out.parquet", "text is not Parquet, so it has no schema for Parquet output"),
        ("empty -o out.parquet", "the input has no Parquet file"),
        ("table --count -o out.parquet", "the input already has a column 'count'"),
        ("table --key=a.c", "table has no column 'a.c': its columns are 'a.b, Count'"),
        ("table --key=1 --latest=x", "table has no column 'x'"),
        ("table --key=2 --latest=a", "is an array or an object: name one of its members"),
        ("table --json", "table is a table, not JSON Lines"),
    ],
)
def test_errors_name_their_cause(tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    write_columns(tmp_path / "table", a=[{"b": 1}], Count=[1])
    Path("text").write_text("a\n")
    Path("empty").mkdir()
    assert message in run_job(Dedup, *args.split()).get_error_line()
    assert not Path("out.parquet").exists()


def test_text_can_be_written_to_a_directory_named_like_parquet(tmp_path):
    get_job_output(Dedup, "--output-format=text", "-o", tmp_path / "a.parquet", stdin=b"a\n")
    assert (tmp_path / "a.parquet/part-00000").read_bytes() == b"a\n"


@pytest.mark.parametrize("name", ["000000_0", "a.parquet.gz", "a.snappy", "a.csv", "-"])
def test_parquet_is_recognized_by_its_content(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    data = write_columns(tmp_path / name, note=["a b", "a b"]).read_bytes()
    assert get_job_output(Dedup, name, stdin=data) == b"note\na b\n"
    assert get_job_output(WordCount, "--field=note", name, stdin=data) == b"a\t2\nb\t2\n"


def test_wordcount_reads_only_its_column_and_counts_nested_values(tmp_path):
    posts = [{"title": "a b\rc", "tags": ["b", None, "é"]}, None]
    path = write_columns(tmp_path / "in", damaged=["x" * 99, "y"], post=posts)
    data = bytearray(path.read_bytes())
    data[4:40] = bytes(36)
    path = tmp_path / "in.parquet"
    path.write_bytes(data)
    assert "is truncated or damaged" in run_job(Dedup, path).get_error_line()
    assert get_job_output(WordCount, "--field=post", path) == "a\t1\nb\t2\nc\t1\né\t1\n".encode()
    args = ["--field=post.title", "--ngrams=2", "--stats", tmp_path / "stats", path]
    assert get_job_output(WordCount, *args) == b"a b\t1\nb c\t1\n"
    assert json.loads((tmp_path / "stats").read_text())["records_read"] == 2
