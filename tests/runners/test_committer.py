"""The commit protocol: verification, rollback, and keeping the output after a failure."""

import os
import re
import signal
from pathlib import Path

import pytest
from mrjob.compat import jobconf_from_env

from dedup import Dedup
from helpers.fake_cluster import run_on_fake_cluster
from helpers.running import REDUCER_COUNT, run_job, write_files
from streamjobs import Job
from streamjobs.runners.local_filesystem import LocalFileSystem


class CorruptsParts(Job):
    """The second reducer corrupts the part of the first."""

    def mapper(self, _, line):
        yield from [("a", line), ("b", line)]

    def reducer_init(self):
        if jobconf_from_env("mapreduce.task.partition") == "1":
            path = jobconf_from_env("mapreduce.task.output.dir") + "/part-00000"
            if os.environ["ACTION"] == "remove":
                os.remove(path)
            else:
                os.truncate(path, 1)


@pytest.fixture
def output_directory(tmp_path):
    return write_files(tmp_path / "out", {"part-00000": b"old\n"})


def read_part(directory):
    return Path(directory, "part-00000").read_bytes()


def overwrite_with_faults(monkeypatch, directory, failing_calls, signal_number=None):
    """Run a job in which the renames with the indexes `failing_calls` fail."""
    rename_directory, calls = LocalFileSystem.rename_directory, []

    def rename_or_fail(file_system, source, destination):
        calls.append(source)
        if signal_number and len(calls) == 1:
            signal.raise_signal(signal_number)
        if len(calls) - 1 in failing_calls:
            raise OSError(5, "Input/output error")
        rename_directory(file_system, source, destination)

    monkeypatch.setattr(LocalFileSystem, "rename_directory", rename_or_fail)
    return run_job(Dedup, "-q", "-o", directory, "--overwrite", stdin=b"new\n")


@pytest.mark.parametrize(
    ("action", "message"), [("remove", "part-00000 is missing"), ("truncate", "the reducers wrote")]
)
def test_corrupt_parts_are_not_committed(tmp_path, output_directory, monkeypatch, action, message):
    monkeypatch.setenv("ACTION", action)
    args = [f"-D{REDUCER_COUNT}=2", "-o", output_directory, "--overwrite"]
    assert message in run_job(CorruptsParts, *args, stdin=b"a\n").get_error_line()
    assert [path.read_bytes() for path in tmp_path.glob("**/part-*")] == [b"old\n"]


@pytest.mark.parametrize("failing_call", [0, 1], ids=["old output", "new output"])
def test_a_failed_rename_is_rolled_back(monkeypatch, output_directory, failing_call):
    error = overwrite_with_faults(monkeypatch, output_directory, [failing_call]).get_error_line()
    prefix, _, kept_path = error.partition("; the output is kept in ")
    assert prefix.endswith(f"commit output directory '{output_directory}': Input/output error")
    assert (read_part(output_directory), read_part(kept_path)) == (b"old\n", b"new\n")


def test_a_failed_rollback_keeps_both_outputs(monkeypatch, output_directory):
    error = overwrite_with_faults(monkeypatch, output_directory, [1, 2]).get_error_line()
    kept_paths = re.search("kept in (.+), and the previous output in (.+)", error).groups()
    assert [read_part(path) for path in kept_paths] == [b"new\n", b"old\n"]


@pytest.mark.parametrize(
    ("failing_calls", "expected"), [([], [b"new\n"]), ([1, 2], [b"new\n", b"old\n"])]
)
def test_a_signal_during_the_renames_loses_no_output(
    tmp_path, monkeypatch, output_directory, failing_calls, expected
):
    result = overwrite_with_faults(monkeypatch, output_directory, failing_calls, signal.SIGTERM)
    assert result.exit_status == 128 + signal.SIGTERM
    assert sorted(path.read_bytes() for path in tmp_path.glob("**/part-*")) == expected


def test_output_that_cannot_be_listed_is_kept(tmp_path):
    result = run_on_fake_cluster(tmp_path, "dedup", listing_error="the NameNode is in standby")
    assert "in standby; the output is kept in /.streamjobs-" in result.stderr
    assert {"-mv", "-rm"}.isdisjoint(call["args"][1] for call in result.calls)


@pytest.mark.parametrize(
    ("args", "expected"),
    [([], ["-ls", "-mv", "-rm"]), (["--overwrite"], ["-ls", "-mv", "-mv", "-rm", "-rm"])],
)
def test_a_commit_on_hadoop_lists_once(tmp_path, args, expected):
    result = run_on_fake_cluster(tmp_path, "dedup", *args, output_exists=bool(args))
    assert result.exit_status == 0, result.stderr
    later_calls = result.calls[result.calls.index(result.jobs[0]) + 1 :]
    commands = [call["args"][1] for call in later_calls]
    assert [command for command in commands if command != "-stat"] == expected
