"""A second output directory, which is committed with the first."""

import gzip
import os
import re
import stat
from pathlib import Path

import pytest
from mrjob.compat import jobconf_from_env

from helpers.output_job import DropRepeats
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, get_job_output, run_job, write_files
from helpers.trees import read_tree
from streamjobs.runners.local_filesystem import LocalFileSystem

OLD_FILES = {"out/part-00000": b"old\n", "side/part-00000.jsonl": b"old repeat\n"}
NEW_FILES = {
    "out/_SUCCESS": b"",
    "out/part-00000": b"1\n",
    "side/_SUCCESS": b"",
    "side/part-00000.jsonl": b"1\r\n",
}
OVERWRITE_BOTH = ["-o", "out", "--dropped", "side", "--overwrite"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("order", [[], ["--numeric-order"]])
def test_each_first_reducer_writes_a_part(runner, order):
    args = ["-r", runner, f"-D{REDUCER_COUNT}=2", "--dropped=a/side/", *order]
    assert get_job_output(DropRepeats, *args, stdin=b"7\n7\n7\n") == b"7\n"
    assert read_tree() == {
        "a/side/_SUCCESS": b"",
        "a/side/part-00000.jsonl": b"",
        "a/side/part-00001.jsonl": b"7\r\n7\r\n",
    }


def test_side_parts_are_compressed_even_if_the_other_parts_are_not_text():
    args = ["--binary", "--compress=gz", "-o", "out", "--dropped=side"]
    get_job_output(DropRepeats, *args, stdin=b"12345678\n" * 100_001)
    files = read_tree("side")
    assert list(files) == ["_SUCCESS", "part-00000.jsonl.gz"]
    assert gzip.decompress(files["part-00000.jsonl.gz"]) == b"12345678\r\n" * 100_000


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_restart_leaves_no_duplicate(runner):
    args = ["-r", runner, "--numeric-order", "--dropped=side"]
    result = run_job(DropRepeats, *args, stdin=b"1\n1\nrestart\n")
    assert "job restarts" in result.stderr
    assert read_tree("side") == {"_SUCCESS": b"", "part-00000.jsonl": b"1\r\n"}


def test_a_failed_job_leaves_neither_directory():
    args = ["--numeric-order", "-o", "a/b/out", "--dropped=a/c/side"]
    assert "invalid input" in run_job(DropRepeats, *args, stdin=b"1\n1\ninvalid\n").get_error_line()
    assert os.listdir() == []


def test_overwrite_replaces_both_and_keeps_their_permissions(tmp_path):
    write_files(tmp_path, {**OLD_FILES, "side/part-00001.jsonl.zst": b""})
    os.chmod("side", 0o700)
    os.chmod("side/part-00000.jsonl", 0o600)
    get_job_output(DropRepeats, *OVERWRITE_BOTH, stdin=b"1\n1\n")
    assert read_tree() == NEW_FILES
    modes = [stat.S_IMODE(os.stat(path).st_mode) for path in ("side", "side/part-00000.jsonl")]
    assert modes == [0o700, 0o600]


def test_overwrite_needs_only_a_side_output(tmp_path):
    write_files(tmp_path, OLD_FILES)
    assert get_job_output(DropRepeats, "--overwrite", "--dropped=side", stdin=b"1\n1\n") == b"1\n"
    assert read_tree("side")["part-00000.jsonl"] == b"1\r\n"
    status, _, stderr = run_job(DropRepeats, "--overwrite")
    assert status == 2 and stderr.endswith(": --overwrite needs -o\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--dropped side", "side already exists: choose another --dropped, or pass --overwrite"),
        ("--dropped new -o out", "out already exists: choose another -o, or pass --overwrite"),
        ("--dropped in/a", "the output directory in/a overlaps the input CWD/in: choose another"),
        ("--dropped ./new/ -o new", "--dropped ./new/ overlaps -o new: choose another"),
        ("--dropped new/a -o new", "--dropped new/a overlaps -o new: choose another"),
        ("--dropped new -o new/a", "--dropped new overlaps -o new/a: choose another"),
        (
            "--dropped new --stats new/a",
            "new/a is in the output directory, which is only for parts: choose another --stats",
        ),
        (
            "--dropped user -o out --overwrite",
            "user contains more than a job's output, so --overwrite will not replace it",
        ),
        (
            "--dropped user/notes/a -o a/out",
            "cannot create output directory 'user/notes/a': Not a directory",
        ),
        ("--dropped hdfs:///a", "hdfs:///a is not on this machine: use -r hadoop"),
        ("--dropped=", "--dropped needs a directory's name"),
        ("--dropped new --reducer", "a single phase cannot write --dropped: run the whole job"),
    ],
)
def test_an_invalid_directory_is_rejected_before_any_work(tmp_path, args, message):
    files = {**OLD_FILES, "in/a.gz": b"damaged", "user/notes": b""}
    write_files(tmp_path, files)
    error = run_job(DropRepeats, "in", *args.split()).get_error_line()
    assert error == f"output_job: {message}".replace("CWD", os.getcwd())
    assert read_tree() == files and sorted(os.listdir()) == ["in", "out", "side", "user"]


def test_writing_needs_a_side_output():
    error = run_job(DropRepeats, stdin=b"1\n1\n").get_error_line()
    assert "write_side_output needs an output format with a side_output" in error


class CorruptsSidePart(DropRepeats):
    def reducer_init(self):
        if jobconf_from_env("mapreduce.task.partition") == "1":
            [path] = Path(self.options.dropped).parent.glob(".*/*/part-00000.jsonl")
            path.write_bytes(b"x")


def test_a_corrupt_side_part_commits_neither_directory(tmp_path):
    write_files(tmp_path, OLD_FILES)
    args = [*OVERWRITE_BOTH, f"--dropped={tmp_path}/side", f"-D{REDUCER_COUNT}=2"]
    error = run_job(CorruptsSidePart, *args, stdin=b"1\n1\n").get_error_line()
    assert "the reducers wrote 3 bytes, but the parts contain 4" in error
    assert read_tree() == OLD_FILES


def fail_renames(monkeypatch, failing_calls):
    rename_directory, calls = LocalFileSystem.rename_directory, []

    def rename_or_fail(file_system, source, destination):
        calls.append(source)
        if len(calls) - 1 in failing_calls:
            raise OSError(5, "Input/output error")
        rename_directory(file_system, source, destination)

    monkeypatch.setattr(LocalFileSystem, "rename_directory", rename_or_fail)


@pytest.mark.parametrize(
    ("old_files", "failing_call"),
    [({}, 0), ({}, 1), *((OLD_FILES, index) for index in range(4))],
)
def test_a_failed_rename_rolls_back_both(tmp_path, monkeypatch, old_files, failing_call):
    write_files(tmp_path, old_files)
    fail_renames(monkeypatch, [failing_call])
    error = run_job(DropRepeats, *OVERWRITE_BOTH, stdin=b"1\n1\n").get_error_line()
    assert {name: data for name, data in read_tree().items() if name[0] != "."} == old_files
    match = re.search("; the output is kept in (.+); the --dropped output is kept in (.+)", error)
    assert read_tree(match[1])["part-00000"] == b"1\n"
    assert read_tree(match[2])["part-00000.jsonl"] == b"1\r\n"


def test_a_failed_rollback_says_where_the_side_output_is(tmp_path, monkeypatch):
    write_files(tmp_path, OLD_FILES)
    fail_renames(monkeypatch, [2, 3])
    error = run_job(DropRepeats, *OVERWRITE_BOTH, stdin=b"1\n1\n").get_error_line()
    match = re.search("--dropped output is kept in (.+), and the previous .+ in (.+)", error)
    parts = [read_tree(path)["part-00000.jsonl"] for path in match.groups()]
    assert parts == [b"1\r\n", b"old repeat\n"]
