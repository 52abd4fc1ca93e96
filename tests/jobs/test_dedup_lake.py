"""A lake's layout: partition directories, tables whose columns change, and the nightly load."""

import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dedup import Dedup
from helpers import data_lake
from helpers.data_lake import write_columns
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job, write_files
from wordcount import WordCount

MANY_TASKS = [f"-D{SPLIT_SIZE}=20", f"-D{REDUCER_COUNT}=3"]


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_night_can_be_run_twice(tmp_path, runner):
    data_lake.write_orders(tmp_path)
    for day in data_lake.DAYS:
        for jobconf in [], [f"-D{SPLIT_SIZE}=30000", f"-D{REDUCER_COUNT}=2"]:
            args = [*data_lake.build_args(tmp_path, day), "--stats", tmp_path / "stats.json"]
            get_job_output(Dedup, "-r", runner, *jobconf, *args)
            dropped_counts = data_lake.check_load(tmp_path, day)
            assert dropped_counts == json.loads((tmp_path / "stats.json").read_text())["left_out"]
    assert set(dropped_counts) == {"duplicates", "in --exclude"}


def test_partition_directories_are_columns_as_in_duckdb(tmp_path):
    for path in [
        "dt=2027-01-04/_n=1/city=a%2Fb",
        "dt=2027-01-05/_n=__HIVE_DEFAULT_PARTITION__/city=07",
    ]:
        write_columns(tmp_path / "t/x=0/in" / path / "a.parquet", id=[1, 1])
    source, output = tmp_path / "t/x=0/in", tmp_path / "out.parquet"
    assert get_job_output(Dedup, source) == b"id,dt,_n,city\n1,2027-01-04,1,a/b\n1,2027-01-05,,07\n"
    assert get_job_output(WordCount, "--field=city", source) == b"07\t2\na/b\t2\n"
    get_job_output(Dedup, "--key=id", "--latest=_n", source, "-o", output)
    expected = (
        f"SELECT id, dt, _n::INT, city FROM '{source}/**/*.parquet' WHERE dt = '2027-01-04' LIMIT 1"
    )
    actual = duckdb.sql(f"FROM '{output}/*.parquet'")
    assert actual.fetchall() == duckdb.sql(expected).fetchall()
    assert list(map(str, actual.types)) == ["BIGINT", "DATE", "INTEGER", "VARCHAR"]


def test_only_directories_below_the_argument_are_columns(tmp_path):
    write_columns(tmp_path / "a=1/b=2/c=3", id=[1])
    write_columns(tmp_path / "a=1/id=9/c=3", id=[1])
    assert get_job_output(Dedup, tmp_path / "a=1/b=2") == b"id\n1\n"
    assert get_job_output(Dedup, tmp_path / "a=*/*") == b"id\n1\n"
    assert get_job_output(Dedup, tmp_path / "a=*") == b"id,b\n1,\n1,2\n"


def test_whole_rows_are_excluded_by_partitioned_earlier_output(tmp_path):
    write_columns(tmp_path / "in", id=[1, 2], n=[3, 4])
    write_columns(tmp_path / "old/dt=1/a", id=[1], n=[3])
    result = run_job(Dedup, tmp_path / "in", "--exclude", tmp_path / "old")
    assert (result.stdout, "restarts" in result.stderr) == (b"id,n\n2,4\n", False)
    write_columns(tmp_path / "old/n=4/a", extra=["x"], id=[2])
    assert get_job_output(Dedup, tmp_path / "in", "--exclude", tmp_path / "old") == b"id,n\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("options", [[], ["--key=c.id", "--latest=version"]])
def test_parquet_columns_are_united_by_name_as_in_duckdb(tmp_path, runner, options):
    source, output = tmp_path / "in", tmp_path / "out.parquet"
    write_columns(source / "a", c=[{"id": 1}, {"id": 2}], n=pa.array([5, 6], pa.int8()))
    customers = [{"name": None, "id": 1}, {"name": "x", "id": 2}]
    write_columns(source / "b", version=[None, 1], n=[5, 2**40], c=customers)
    get_job_output(Dedup, "-r", runner, f"-D{REDUCER_COUNT}=2", *options, source, "-o", output)
    expected = f"SELECT DISTINCT * FROM read_parquet('{source}/*', union_by_name=true)"
    if options:
        expected += " QUALIFY rank() OVER (PARTITION BY c.id ORDER BY version DESC NULLS LAST) = 1"
    actual = duckdb.sql(f"FROM '{output}/*.parquet' ORDER BY n")
    assert actual.fetchall() == duckdb.sql(f"FROM ({expected}) ORDER BY n").fetchall()
    assert pq.read_schema(output / "part-00001.parquet").names == ["c", "n", "version"]


def test_conflicting_types_stop_the_job_and_name_the_column(tmp_path):
    write_columns(tmp_path / "a", id=[1], c=[{"zip": 1}])
    write_columns(tmp_path / "b", id=[2], c=[{"zip": "01"}])
    for options in [], ["--key=id"]:
        message = run_job(Dedup, *options, tmp_path).get_error_line()
        assert all(text in message for text in ("c.zip", "int64", "string", f"{tmp_path}/b"))


@pytest.mark.parametrize("jobconf", [[], MANY_TASKS], ids=["one_task", "many_tasks"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--header", 'id,note,ts\n1,"",\n2,"a,\nb",\n2,"a,\nb",7\n3,,1\n'),
        ("--key=id", 'id,note,ts\n1,"",\n2,"a,\nb",\n3,,1\n'),
        ("--key=id --latest=ts", 'id,note,ts\n1,"",\n2,"a,\nb",7\n3,,1\n'),
        ("--key=id --keep=last --count", 'count,id,note,ts\n2,1,"",\n2,2,"a,\nb",7\n1,3,,1\n'),
    ],
)
def test_csv_columns_are_united_by_name(tmp_path, jobconf, options, expected):
    files = {
        "a": b'id,note\n1,""\n2,"a,\nb"\n',
        "b": b'Note,ts,ID\n"a,\nb",7,2\n"",,1\n',
        "c": b"ts,id\n1,3\n",
    }
    args = [*options.split(), *jobconf, write_files(tmp_path, files)]
    assert run_job(Dedup, "-q", *args)[:2] == (0, expected.encode())


def test_csv_and_parquet_are_united_by_name(tmp_path):
    write_files(tmp_path, {"a": b"id,note\n1.0,x\n", "c": b"note,id\nz,3\n"})
    write_columns(tmp_path / "b", n=[8, 9], id=[1, 2])
    assert get_job_output(Dedup, "--key=id", tmp_path) == b"id,note,n\n1.0,x,\n2,,9\n3,z,\n"


def test_data_in_unnamed_columns_is_kept_when_columns_are_united(tmp_path):
    write_files(
        tmp_path, {"a": b"id,n\n1,a\n", "b": b"id,n,\n2,b,x\n3,c,\n", "c": b"ts,id\n7,4,y\n"}
    )
    assert get_job_output(Dedup, "--key=id", tmp_path) == b"id,n,ts\n1,a,\n2,b,,x\n3,c,\n4,,7,y\n"


def test_a_file_with_no_recognizable_header_needs_the_version_column(tmp_path):
    write_files(tmp_path, {"a": b"id,ts\n1,2\n", "b": b"id,n\n3,4\n"})
    assert (
        "b has no column for 'ts'"
        in run_job(Dedup, "--key=1", "--latest=ts", tmp_path).get_error_line()
    )


def test_columns_that_differ_only_in_case_are_all_printed(tmp_path):
    write_columns(tmp_path / "a", id=[1])
    write_columns(tmp_path / "b", ID=[2], Id=[3])
    assert get_job_output(Dedup, tmp_path) == b"id,Id,ID\n,3,2\n1,,\n"


def test_whole_csv_rows_are_excluded_in_any_column_order(tmp_path):
    write_files(tmp_path, {"a": b"id,n\n1,2\n2,1\n", "old": b"n,x,id\n2,y,1\n"})
    args = ["--header", tmp_path / "a", "--exclude", tmp_path / "old"]
    assert get_job_output(Dedup, *args) == b"id,n\n2,1\n"


@pytest.mark.parametrize(
    ("options", "second_header", "message"),
    [
        ("--header --key=1", "n,id", "has 'n,id': give column 1 by name"),
        ("--header", "id,other", "the headers differ"),
        ("--key=id", "id;n", "the headers differ"),
        ("--key=id --latest=ts", "n,id", "a has no column for 'ts'"),
    ],
)
def test_tables_that_cannot_be_united_are_rejected(tmp_path, options, second_header, message):
    write_files(tmp_path, {"a": b"id,n\n", "b": second_header.encode()})
    assert message in run_job(Dedup, *options.split(), tmp_path).get_error_line()
