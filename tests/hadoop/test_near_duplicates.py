"""dedup --similarity on the cluster, against a brute-force reference."""

import json

import pytest

from helpers import installation
from helpers.near_duplicates import find_dropped_indexes, format_documents, generate_texts
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, spawn_job, write_files

ARGS = "--json", "--key=text", "--similarity=0.8"
TEXTS = generate_texts(300)


def write_corpus(directory):
    files = {"a": format_documents(TEXTS[:100]), "b": format_documents(TEXTS[100:], 100)}
    return write_files(directory / "corpus", files)


@pytest.mark.parametrize("reducer_count", [1, pytest.param(2, marks=pytest.mark.extended)])
def test_kept_and_dropped_records_are_those_of_the_reference(cluster, tmp_path, reducer_count):
    """One reducer runs the four stages in one application, and several take four."""
    uri = cluster.upload_input(write_corpus(tmp_path))
    args = [f"-D{REDUCER_COUNT}={reducer_count}", f"-D{SPLIT_SIZE}=40000"] * (reducer_count > 1)
    args += [uri, "-o", f"{uri}-clean", "--dropped-output", f"{uri}-dropped"]
    result = cluster.run_job("dedup", *ARGS, *args)
    dropped_ids = sorted(find_dropped_indexes(TEXTS, "0.8"))
    assert f"  {len(dropped_ids)} left out: near duplicates\n" in result.stderr
    parts = [part.splitlines() for part in cluster.hdfs.read_parts(f"{uri}-clean")]
    lines = format_documents(TEXTS).splitlines()
    kept_lines = [line for index, line in enumerate(lines) if index not in dropped_ids]
    assert len(parts) == reducer_count and sum(map(len, parts)) == len(kept_lines)
    assert parts == [[line for line in kept_lines if line in part] for part in parts]
    records = map(json.loads, b"".join(cluster.hdfs.read_parts(f"{uri}-dropped")).splitlines())
    assert sorted(json.loads(record["record"])["id"] for record in records) == dropped_ids


@pytest.mark.extended
def test_printed_output_equals_inline_with_shipped_libraries(cluster, tmp_path):
    directory = write_corpus(tmp_path)
    args = [*ARGS, "--keep=last", "--exclude", directory / "a", directory / "b"]
    inline = spawn_job("dedup", *args)
    args += ["--python-bin", installation.create_bare_python(tmp_path / "bare")]
    result = cluster.run_job("dedup", *args, f"-D{REDUCER_COUNT}=2")
    assert (result.exit_status, result.stdout) == (0, inline.stdout), result.stderr
    assert "in --exclude" in inline.stderr and inline.stderr in result.stderr
