"""mrjob's example jobs, with only their base class changed, output the same pairs as in mrjob."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mrjob
import pytest

from helpers.job_files import build_environment, write_job_file
from helpers.run_configs import RUNNERS
from helpers.running import SPLIT_SIZE, spawn_job, write_files

EXAMPLE_DIRECTORY = Path(mrjob.__file__).parent / "examples"
SUPPORTED_EXAMPLE_ARGS = {
    "mr_count_lines_by_file": [],
    "mr_count_lines_right": [],
    "mr_count_lines_wrong": [],
    "mr_log_sampler": ["--sample-size", "99"],
    "mr_most_used_word": [],
    "mr_next_word_stats": [],
    "mr_wc": [],
    "mr_word_freq_count": [],
}
INPUT_FILES = {
    "a": "the whale and the sea\nthe café\n\nwhale ho\n".encode(),
    "b": b"a whale, the end\n",
}


def read_example(name):
    return (EXAMPLE_DIRECTORY / f"{name}.py").read_text("utf-8")


def port_example(directory, name):
    """Write example `name` to `directory` as a subclass of `streamjobs.Job`. Return its path."""
    source = read_example(name).replace(
        "from mrjob.job import MRJob", "from streamjobs import Job as MRJob"
    )
    shutil.copy(EXAMPLE_DIRECTORY / "stop_words.txt", directory)
    return write_job_file(directory, f"import streamjobs\n{source}", f"{name}.py")


def run_original_example(name, args):
    """Run example `name` on mrjob's own runner, assert success, and return its output lines."""
    script = str(EXAMPLE_DIRECTORY / f"{name}.py")
    # streamjobs is imported only so that mrjob can be imported on Python 3.12 and later.
    code = f"import streamjobs, runpy; runpy.run_path({script!r}, None, '__main__')"
    argv = [sys.executable, "-c", code, "--num-cores=1", "-Dmapreduce.job.maps=1", *args]
    return subprocess.check_output(argv, env=build_environment(), encoding="utf-8").splitlines()


def convert_to_plain_text(json_line):
    """Convert a line of mrjob's JSONProtocol to the documented default output of streamjobs."""
    fields = []
    for value in map(json.loads, json_line.split("\t")):
        if isinstance(value, str):
            fields.append(value)
        elif value is not None:
            fields.append(json.dumps(value, ensure_ascii=False))
    return "\t".join(fields)


@pytest.mark.parametrize("name", SUPPORTED_EXAMPLE_ARGS)
def test_supported_example_matches_mrjob(tmp_path, name):
    input_directory = write_files(tmp_path / "in", INPUT_FILES)
    args = ["--no-conf", "-q", *SUPPORTED_EXAMPLE_ARGS[name], input_directory]
    expected = run_original_example(name, args)
    assert expected != []
    if "OUTPUT_PROTOCOL" not in read_example(name):
        expected = [convert_to_plain_text(line).removeprefix("file://") for line in expected]

    script = port_example(tmp_path, name)
    for runner in RUNNERS:
        runner_args = ["-r", runner, f"-D{SPLIT_SIZE}=2000"]
        result = spawn_job(script, *runner_args, *args, env=build_environment())
        assert result.exit_status == 0, result.stderr
        actual = result.stdout.decode().splitlines()
        if name == "mr_count_lines_wrong":  # outputs one count per split
            assert sum(map(int, actual)) == sum(map(int, expected))
        else:
            assert sorted(actual) == sorted(expected)


@pytest.mark.slow
def test_every_other_example_fails_with_a_one_line_error(tmp_path):
    errors = {}
    for path in EXAMPLE_DIRECTORY.glob("mr_*.py"):
        name = path.stem
        if name not in SUPPORTED_EXAMPLE_ARGS and "import MRJob" in read_example(name):
            args = ["-e", "a"] if "grep" in name else []
            script = port_example(tmp_path, name)
            errors[name] = spawn_job(script, "-q", *args, env=build_environment()).get_error_line()

    assert "Exception: BOOM (mr_boom.py, line" in errors.pop("mr_boom")
    for name, error in errors.items():
        assert "Java" in error or "Spark" in error, name
