"""--explain and the options that take a GLOB, on catalogs in HDFS."""

import gzip

import pytest

from helpers.running import spawn_job, write_files

CATALOG = "時間,規模\n2021-03-02 03:00:00,4\n"
FILES = {
    "large.csv": b"time,mag\n" + b"2021-03-05T00:00Z,4\n" * 100_000,  # more than is explained
    "taiwan [1].csv.gz": gzip.compress(CATALOG.encode("big5")),
}
OPTIONS = ["--encoding", "*taiwan*=big5", "--input-timezone", "taiwan [1].csv.gz=Asia/Taipei"]


def get_indented_lines(result):
    """Return the lines of the explanation that have neither a file's name nor a row count."""
    lines = result.stdout.decode().splitlines()
    return [line for line in lines if line.startswith("  ") and "rows checked" not in line]


def test_explain_reads_hdfs_and_submits_no_job(cluster, tmp_path):
    directory = write_files(tmp_path / "in", FILES)
    wrapper_args = cluster.wrap_hadoop(tmp_path, '[ "$1" = fs ] || exit 9')
    uri = cluster.upload_input(directory)
    result = cluster.run_job("earthquakes", "--explain", *OPTIONS, *wrapper_args, uri)
    assert result.exit_status == 0, result.stderr
    assert b"  2021-03-01T19:00:00.000Z  " in result.stdout
    expected = spawn_job("earthquakes", "--explain", *OPTIONS, directory)
    assert get_indented_lines(result) == get_indented_lines(expected)


@pytest.mark.extended
def test_globs_match_files_in_hdfs(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path / "in", FILES))
    result = cluster.run_job("earthquakes", "--all-rows", *OPTIONS, uri)
    assert result.stdout == b"2021-03-01\t1\n2021-03-05\t100000\n", result.stderr
    assert "1 dated by --input-timezone: Asia/Taipei (hdfs:" in result.stderr
