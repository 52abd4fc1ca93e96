"""Encoded rows become a Parquet file that PyArrow and DuckDB read as they read the input."""

import io
import os
import subprocess
import sys
from datetime import datetime, time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

from helpers.arrow_strategies import (
    DUCKDB_SAFE_TYPES,
    OTHER_TYPES,
    build_array,
    generate_tables,
    to_exact_rows,
    to_exact_values,
)
from helpers.memory import PEAK_MEMORY_SCRIPT
from helpers.running import ROOT
from streamjobs.errors import JobError
from streamjobs.io import parquet_output, parquet_writer, row_codec
from streamjobs.io.parquet_columns import INT96_KEY
from streamjobs.io.parquet_reader import ParquetReader
from streamjobs.io.parquet_writer import write_parquet
from streamjobs.io.row_codec import encode_rows

DATA_DIRECTORY = os.environ.get("STREAMJOBS_DATA")
PUBLISHED_FILES = sorted(Path(DATA_DIRECTORY).glob("parquet/*.parquet")) if DATA_DIRECTORY else []
INT96 = pa.field("t", pa.timestamp("us"), metadata={INT96_KEY: b"1"})


@pytest.fixture
def small_row_groups(monkeypatch):
    monkeypatch.setattr(row_codec, "_BATCH_BYTES", 10_000)
    monkeypatch.setattr(parquet_writer, "_ROW_GROUP_BYTES", 4_000)


def write_table(table, codec="snappy"):
    file = io.BytesIO()
    row_lists = (encode_rows(batch).to_pylist() for batch in table.to_batches())
    write_parquet(row_lists, table.schema, file.write, codec)
    return file


def read_table(file):
    reader = ParquetReader(file, "f")
    return pa.Table.from_batches(reader.read_batches(), reader.schema)


def query_with_duckdb(path):
    """Return the names and types of the columns of `path`, and its rows as text."""
    relation = duckdb.read_parquet(str(path))
    return relation.columns, relation.types, relation.select("columns(*)::varchar").fetchall()


def assert_copy_equals_source_in_duckdb(path, directory):
    with open(path, "rb") as file:
        (directory / "copy").write_bytes(write_table(read_table(file)).getvalue())
    assert query_with_duckdb(directory / "copy") == query_with_duckdb(path)


@given(generate_tables())
def test_pyarrow_reads_the_types_and_values(table):
    original = io.BytesIO()
    pq.write_table(table, original)
    result = pq.ParquetFile(write_table(table), page_checksum_verification=True).read()
    assert result.schema == pq.ParquetFile(original).schema_arrow
    assert to_exact_rows(result) == to_exact_rows(table)


@settings(max_examples=3)
@given(generate_tables(pa.schema((str(t), t) for t in DUCKDB_SAFE_TYPES + OTHER_TYPES)))
def test_every_leaf_type_is_kept(table):
    result = pq.ParquetFile(write_table(table)).read()
    assert (result.schema, to_exact_rows(result)) == (table.schema, to_exact_rows(table))


@given(generate_tables(duckdb_safe=True))
def test_duckdb_finds_the_distinct_rows(tmp_path, table):
    (tmp_path / "out").write_bytes(write_table(table).getvalue())
    with duckdb.connect() as connection:  # an old one has cached the previous example's file
        row_count = len(connection.read_parquet(str(tmp_path / "out")).distinct())
    assert row_count == len(set(map(repr, to_exact_rows(table))))


@pytest.mark.parametrize("path", PUBLISHED_FILES, ids=lambda path: path.name)
def test_published_file_is_copied_exactly(path, tmp_path):
    table = read_table(io.BytesIO(path.read_bytes()))
    copy = read_table(write_table(table))
    assert copy.schema.equals(table.schema, check_metadata=True)
    assert to_exact_rows(copy) == to_exact_rows(table)
    if path.name != "int96_from_spark.parquet":  # DuckDB rejects its overflowed value
        assert_copy_equals_source_in_duckdb(path, tmp_path)


def test_duckdbs_own_types_are_kept(tmp_path):
    duckdb.sql("""
        select interval '1 month 2 days' i, timetz '01:02:03+00' tz, time '01:02:03' t,
            [interval '3 seconds', null] intervals, uuid() u, '{}'::json j, 1.5::decimal(4, 1) d
    """).write_parquet(str(tmp_path / "in"))
    assert_copy_equals_source_in_duckdb(tmp_path / "in", tmp_path)


def test_required_fixed_size_list_in_a_null_struct_is_read_back():
    data_type = pa.struct([pa.field("b", pa.list_(pa.int64(), 2), nullable=False)])
    table = pa.table({"a": build_array([None, ([1, 2],), None, ([3, None],)], data_type)})
    assert to_exact_rows(read_table(write_table(table))) == to_exact_rows(table)


def test_time_is_local_in_every_pyarrow_version():
    column = pq.ParquetFile(write_table(pa.table({"t": [time(1)]}))).schema.column(0)
    assert "isAdjustedToUTC=false" in str(column.logical_type)


@pytest.mark.parametrize("codec", ["snappy", "gzip", "zstd"])
@pytest.mark.usefixtures("small_row_groups")
def test_row_groups_have_the_codec_and_statistics(codec, tmp_path):
    table = pa.table({"n": range(1000), "s": [f"{n % 7}" for n in range(1000)]})
    (tmp_path / "out").write_bytes(write_table(table, codec).getvalue())
    file = pq.ParquetFile(tmp_path / "out", page_checksum_verification=True)
    assert file.num_row_groups > 2
    assert file.read() == table
    for index in range(file.num_row_groups):
        chunk, values = file.metadata.row_group(index).column(0), file.read_row_group(index)["n"]
        assert chunk.compression == codec.upper()
        assert (chunk.statistics.min, chunk.statistics.max) == (
            values[0].as_py(),
            values[-1].as_py(),
        )
    assert duckdb.read_parquet(str(tmp_path / "out")).filter("n = 999").fetchall() == [(999, "5")]


def test_pages_have_checksums():
    data = write_table(pa.table({"a": ["some text"]})).getvalue().replace(b"some", b"same", 1)
    with pytest.raises(OSError, match="checksum"):
        pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True).read()


def test_long_values_are_not_statistics():
    metadata = pq.read_metadata(write_table(pa.table({"a": ["x" * 300, None]})))
    statistics = metadata.row_group(0).column(0).statistics
    assert (statistics.has_min_max, statistics.null_count) == (False, 1)


def test_no_rows_give_a_file_with_the_schema(tmp_path):
    schema = pa.schema({"a": pa.list_(pa.int8())}, {"owner": "sales"})
    with open(tmp_path / "out", "wb") as file:
        write_parquet([[]], schema, file.write, "snappy")
    assert pq.read_table(tmp_path / "out") == schema.empty_table()
    assert pq.read_metadata(tmp_path / "out").metadata[b"owner"] == b"sales"
    assert query_with_duckdb(tmp_path / "out") == (["a"], ["TINYINT[]"], [])


def test_dictionary_may_have_more_values_than_its_input_indices_allow():
    data_type = pa.dictionary(pa.int8(), pa.string(), ordered=True)
    chunks = [pa.array([f"{prefix}{n}" for n in range(100)], data_type) for prefix in "ab"]
    table = pa.table({"a": pa.chunked_array(chunks)})
    result = pq.ParquetFile(write_table(table)).read()
    assert result["a"].type == pa.dictionary(pa.int32(), pa.string())
    assert result.to_pylist() == table.to_pylist()


def test_int96_is_written_again_at_any_depth(tmp_path):
    times = [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 1), None, datetime.max]
    maps = [[("k", [{"t": value}])] for value in times]
    map_type = pa.map_(pa.string(), pa.list_(pa.struct([INT96])))
    table = pa.table(
        [range(4), times, maps], pa.schema([("n", pa.int64()), INT96, ("m", map_type)])
    )
    (tmp_path / "out").write_bytes(write_table(table).getvalue())
    file = pq.ParquetFile(tmp_path / "out", coerce_int96_timestamp_unit="us")
    assert [c.physical_type for c in file.schema] == ["INT64", "INT96", "BYTE_ARRAY", "INT96"]
    assert file.read() == table
    assert not file.schema_arrow.field("t").metadata
    relation = duckdb.read_parquet(str(tmp_path / "out")).select("t, m['k'][1].t")
    assert relation.fetchall() == [(value, value) for value in times]


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_int96_keeps_extreme_values(unit):
    values = [-1, 9_089_380_393_200_000_000, 2**63 - 1]
    table = pa.table([values], pa.schema([INT96.with_type(pa.timestamp(unit))]))
    result = pq.ParquetFile(write_table(table), coerce_int96_timestamp_unit=unit).read()
    assert to_exact_values(result["t"]) == values


def test_int96_is_kept_beside_another_timestamp():
    table = pa.table([[1], [2]], pa.schema([INT96, ("naive", pa.timestamp("us"))]))
    file = pq.ParquetFile(write_table(table), coerce_int96_timestamp_unit="us")
    assert [column.physical_type for column in file.schema] == ["INT96", "INT64"]
    assert to_exact_rows(file.read()) == [(1, 2)]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_call", [1, 2, 5])
def test_exception_from_write_propagates(error, failing_call):
    calls = []

    def write(data):
        calls.append(data)
        if len(calls) == failing_call:
            raise error

    batch = pa.record_batch({"a": [1], "b": [2]})
    with pytest.raises(type(error)) as raised:
        write_parquet([encode_rows(batch).to_pylist()], batch.schema, write, "snappy")
    assert raised.value is error
    assert len(calls) == failing_call


@pytest.mark.usefixtures("small_row_groups")
def test_exception_from_the_rows_propagates_and_leaves_no_footer():
    batch, error, file = pa.record_batch({"a": range(2000)}), JobError("bad row"), io.BytesIO()

    def generate_row_lists():
        yield encode_rows(batch).to_pylist()
        raise error

    with pytest.raises(JobError) as raised:
        write_parquet(generate_row_lists(), batch.schema, file.write, "snappy")
    assert raised.value is error
    assert file.tell() > 1000
    assert not file.getvalue().endswith(b"PAR1")


@pytest.mark.usefixtures("small_row_groups")
def test_footer_that_the_reader_would_refuse_is_an_error(monkeypatch):
    monkeypatch.setattr(parquet_output, "MAX_FOOTER_BYTES", 200)
    with pytest.raises(JobError, match="would have a Parquet footer"):
        write_table(pa.table({"a": range(2000)}))


@pytest.mark.slow
def test_memory_is_bounded():
    script = """if True:
        import os, pyarrow as pa
        from streamjobs.io.parquet_writer import write_parquet
        from streamjobs.io.row_codec import encode_rows
        long_values = pa.array([os.urandom(100_000) for _ in range(100)])
        null_elements = pa.array([[None] * 1000] * 300, pa.list_(pa.decimal256(50, 0)))
        for array in (long_values.dictionary_encode(), null_elements):
            batch = pa.record_batch({"a": array})
            write_parquet([encode_rows(batch).to_pylist() * 40], batch.schema, len, "snappy")
    """
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, "-c", script],
        env={**os.environ, "PYTHONPATH": str(ROOT / "jobs")},
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr
    assert int(process.stderr) >> 10 < 350
