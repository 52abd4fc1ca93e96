"""Parts that are not text."""

import json
from pathlib import Path

import pytest

from dedup import Dedup
from helpers.output_job import DropRepeats, parse_json_part
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, get_job_output, run_job


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_parts():
    return {path.name: parse_json_part(path.read_bytes()) for path in Path("out").glob("part-*")}


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_reducer_writes_a_part_even_with_no_records(runner):
    args = ["-r", runner, f"-D{REDUCER_COUNT}=2", "--binary", "--compress=gz", "--stats=stats"]
    get_job_output(DropRepeats, *args, "-o", "out", stdin=b"7\n")
    assert read_parts() == {
        "part-00000.bin": ["numbers", ".gz", []],
        "part-00001.bin": ["numbers", ".gz", ["7"]],
    }
    assert json.loads(Path("stats").read_text())["records_written"] == 1


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_sort_stage_writes_the_part(runner):
    args = ["-r", runner, f"-D{REDUCER_COUNT}=2", "--binary", "--numeric-order", "-o", "out"]
    get_job_output(DropRepeats, *args, stdin=b"10\n9\n100\n")
    assert read_parts() == {"part-00000.bin": ["numbers", "", ["9", "10", "100"]]}


def test_metadata_is_validated_before_the_part_format_is_called(monkeypatch):
    monkeypatch.setattr("helpers.output_job.JsonPart.write_part", lambda *_: pytest.fail("called"))
    result = run_job(DropRepeats, "--binary", "-o", "out", stdin=b"invalid\n")
    assert "invalid input" in result.get_error_line()


def test_overwrite_replaces_such_parts():
    for number in b"1", b"2":
        get_job_output(DropRepeats, "--binary", "-o", "out", "--overwrite", stdin=number)
    assert read_parts() == {"part-00000.bin": ["numbers", "", ["2"]]}
    Path("out/part-00000.bin").rename("out/part-00003.parquet")
    get_job_output(Dedup, "-o", "out", "--overwrite", stdin=b"a")
    assert sorted(path.name for path in Path("out").iterdir()) == ["_SUCCESS", "part-00000"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", ".bin output cannot be printed: pass -o, and no --cat-output"),
        ("--no-cat-output", ".bin output cannot be printed: pass -o, and no --cat-output"),
        ("-o out --cat-output", ".bin output cannot be printed: pass -o, and no --cat-output"),
        ("--reducer", "a single phase cannot print .bin output: run the whole job"),
    ],
)
def test_printing_is_refused(args, message):
    error = run_job(DropRepeats, "--binary", *args.split()).get_error_line()
    assert error == f"output_job: {message}"
