"""Functions that run a job from a test, and the paths and jobconf keys that tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
REDUCER_COUNT = "mapreduce.job.reduces"
MEMORY_LIMIT = "streamjobs.table.bytes"
FORCE_ARROW_ARG = "-Dstreamjobs.pyarrow.bytes=1"


class JobResult(NamedTuple):
    """The exit status and output of one run of a job."""

    exit_status: int
    stdout: bytes
    stderr: str

    def get_error_line(self):
        """Return the one line on stderr. Assert exit status 1 and an empty stdout."""
        assert (self.exit_status, self.stdout) == (1, b""), self
        [line] = self.stderr.splitlines()
        return line


def build_command(job, *args):
    """Return the argv that runs `job`: the name of a job in jobs/, or the Path of a job file."""
    script = ROOT / "jobs" / f"{job}.py" if isinstance(job, str) else job
    return [sys.executable, str(script), *map(os.fsdecode, args)]


def spawn_job(job, *args, stdin=b"", timeout=600, **subprocess_options):
    """Run `job` (see `build_command`) in a subprocess, and return its JobResult."""
    process = subprocess.run(
        build_command(job, *args),
        input=stdin,
        capture_output=True,
        timeout=timeout,
        **subprocess_options,
    )
    return JobResult(process.returncode, process.stdout, process.stderr.decode(errors="replace"))


def run_job(job_class, *args, stdin=b""):
    """Run `job_class` in this process, and return its JobResult. Much faster than `spawn_job`."""
    stdout, stderr = io.BytesIO(), io.BytesIO()
    job = job_class(["--no-conf", *map(os.fsdecode, args)])
    job.sandbox(io.BytesIO(stdin), stdout, stderr)
    try:
        job.execute()
        exit_status = 0
    except SystemExit as system_exit:
        exit_status = system_exit.code
    return JobResult(exit_status, stdout.getvalue(), stderr.getvalue().decode(errors="replace"))


def get_job_output(job_class, *args, stdin=b""):
    """Run `job_class` in this process, assert that it succeeds, and return its stdout."""
    result = run_job(job_class, *args, stdin=stdin)
    assert result.exit_status == 0, result.stderr
    return result.stdout


def write_files(directory, files):
    """Write `files`, a dict from relative path to bytes, to `directory`. Return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for relative_path, content in files.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return directory


def get_data_directory():
    """Return $STREAMJOBS_DATA, a directory of published catalogs and books, or skip the test."""
    if "STREAMJOBS_DATA" not in os.environ:
        pytest.skip("STREAMJOBS_DATA is not set")
    return Path(os.environ["STREAMJOBS_DATA"]).resolve()
