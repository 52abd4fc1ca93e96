"""Incremental dedup and its file formats: JSON Lines, tables and compression, in HDFS."""

import json

import pytest

from helpers import incremental_dedup
from helpers.running import FORCE_ARROW_ARG, REDUCER_COUNT, SPLIT_SIZE, spawn_job, write_files
from helpers.table_files import EVENTS, write_parquet, write_xlsx


@pytest.mark.extended
def test_new_events_are_written_beside_the_excluded_ones(cluster, tmp_path):
    logs_uri, clean_uri = (cluster.upload_input(p) for p in incremental_dedup.write_input(tmp_path))
    args = [*incremental_dedup.OPTIONS, "--exclude", clean_uri, logs_uri, "-o", f"{clean_uri}/new"]
    result = cluster.run_job("dedup", *args, cwd=tmp_path)
    assert result.exit_status == 0, result.stderr
    cluster.run_client("hadoop", "fs", "-get", f"{clean_uri}/new", tmp_path.as_uri())
    incremental_dedup.check_output(tmp_path)


@pytest.mark.extended
def test_each_part_of_a_table_has_the_header(cluster, tmp_path):
    directory = write_files(tmp_path / "in", {})
    write_parquet(directory / "a.parquet", {"Data": EVENTS})
    write_xlsx(directory / "b.xlsx", {"Data": EVENTS})
    uri = cluster.upload_input(directory)
    args = ["--key=id", "--count"]
    inline = spawn_job("dedup", *args, directory)
    args += [f"-D{REDUCER_COUNT}=3", "--compress=gz", uri, "-o", f"{uri}-out"]
    result = cluster.run_job("dedup", *args)
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    header, *rows = inline.stdout.splitlines()
    lines = cluster.run_client("hadoop", "fs", "-text", f"{uri}-out/part-*").splitlines()
    assert sorted(lines) == sorted([header] * 3 + rows) and lines[0] == header


def test_dropped_records_cross_the_shuffle_in_arrow_batches(cluster, tmp_path):
    lines = [f"{index % 7}\t{index}" for index in range(100)]
    files = {name: "\n".join([*lines[start::2], ""]).encode() for start, name in enumerate("ab")}
    uri = cluster.upload_input(write_files(tmp_path / "in", files))
    output = f"dropped-{tmp_path.name}"
    args = [FORCE_ARROW_ARG, f"-D{REDUCER_COUNT}=2", f"-D{SPLIT_SIZE}=400", "--key=1", "-v", uri]
    result = cluster.run_job("dedup", *args, "--dropped-output", output)
    assert result.stdout.decode().splitlines() == sorted(lines[:14:2]), result.stderr
    assert "Counted with PyArrow" in result.stderr
    records = map(json.loads, b"".join(cluster.hdfs.read_parts(output)).splitlines())
    assert sorted((record["file"][-1], record["record"]) for record in records) == sorted(
        ("ab"[index % 2], line) for index, line in enumerate(lines) if line not in lines[:14:2]
    )


@pytest.mark.parametrize("codec", ["SnappyCodec", "Lz4Codec", "DefaultCodec"])
def test_the_output_of_a_hadoop_codec_is_readable(cluster, tmp_path, codec):
    lines = [b"%07d\t\n" % number for number in range(90_000)]
    lines[9] = b"0000009\t%s\n" % (b"x" * 600_000)
    data = b"".join(lines)
    input_path = write_files(tmp_path, {"in": data}) / "in"
    compress = "-Dmapreduce.output.fileoutputformat.compress"
    cluster.run_client(
        *("hadoop", "jar", cluster.home.find_streaming_jar(), "-Dmapreduce.framework.name=local"),
        *(f"{compress}=true", f"{compress}.codec=org.apache.hadoop.io.compress.{codec}"),
        *("-Dfs.defaultFS=file:///", f"-Dmapreduce.jobtracker.staging.root.dir={tmp_path}"),
        *("-input", input_path, "-output", tmp_path / "out", "-mapper", "cat", "-reducer", "NONE"),
    )
    result = spawn_job("dedup", tmp_path / "out")
    assert (result.exit_status, result.stdout) == (0, data), result.stderr
