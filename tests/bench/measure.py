"""Time one run of a benchmark, and verify its output."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import median

from model import Benchmark
from paths import (
    BENCH_DIRECTORY,
    CACHE_DIRECTORY,
    DIGEST_DIRECTORY,
    FAILED_RUN_DIRECTORY,
    VERIFIED_DIRECTORY,
)

STARTUP_RUN_COUNT = 3


class BenchmarkError(Exception):
    """A command failed, or its output differs from the expected output."""


def _hash_output(command: str, directory: Path) -> str:
    """Run `command` in `directory`, and return the SHA-1 of its standard output."""
    digest = hashlib.sha1()
    argv = ["bash", "-o", "pipefail", "-c", command]
    with subprocess.Popen(argv, cwd=directory, stdout=subprocess.PIPE) as process:
        while block := process.stdout.read(1 << 20):
            digest.update(block)
    if process.returncode:
        raise BenchmarkError(f"exit status {process.returncode} from {command}")
    return digest.hexdigest()


def _get_expected_digest(benchmark: Benchmark) -> str:
    """Return the expected output's SHA-1, cached on disk by command and input modification time."""
    cache_key = f"{benchmark.expected_command} {benchmark.source.path.stat().st_mtime_ns}"
    cache_path = DIGEST_DIRECTORY / hashlib.sha1(cache_key.encode()).hexdigest()
    if not cache_path.exists():
        DIGEST_DIRECTORY.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(_hash_output(benchmark.expected_command, CACHE_DIRECTORY))
    return cache_path.read_text()


def _has_expected_output(benchmark: Benchmark, directory: Path, expected_digest: str) -> bool:
    """Return whether the run in `directory` produced output whose SHA-1 is `expected_digest`."""
    if not benchmark.get_output_checksum:
        return _hash_output(benchmark.actual_command, directory) == expected_digest
    marker_path = VERIFIED_DIRECTORY / f"{expected_digest}-{benchmark.get_output_checksum()}"
    if not marker_path.exists():
        if _hash_output(benchmark.actual_command, directory) != expected_digest:
            return False
        VERIFIED_DIRECTORY.mkdir(exist_ok=True)
        marker_path.touch()
    return True


def _verify_output(benchmark: Benchmark, directory: Path) -> dict:
    """Return any metrics of the output in `directory`. Raise `BenchmarkError` if it is wrong."""
    if benchmark.evaluate_output:
        return benchmark.evaluate_output(directory)
    if not _has_expected_output(benchmark, directory, _get_expected_digest(benchmark)):
        raise BenchmarkError("output mismatch")
    return {}


def _save_failed_run(directory: Path, label: str, command: str, expected_command: str) -> Path:
    """Copy `directory` to the cache with scripts that reproduce the run, and return the copy."""
    (directory / "command.sh").write_text(command + "\n")
    (directory / "expected.sh").write_text(expected_command + "\n")
    saved_directory = FAILED_RUN_DIRECTORY / re.sub(r"\W+", "-", label)
    shutil.rmtree(saved_directory, ignore_errors=True)
    return shutil.copytree(directory, saved_directory, copy_function=os.link)


def _run_timed_command(command: str, directory: Path) -> int:
    """Run `command` in `directory`, and return its exit status.

    The files `stdout`, `stderr` and `metrics` are written to `directory`.
    """
    argv = [sys.executable, "-IS", BENCH_DIRECTORY / "time_command.py", command, "metrics"]
    with open(directory / "stdout", "wb") as stdout, open(directory / "stderr", "wb") as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        process = subprocess.Popen(argv, cwd=directory, start_new_session=True, **streams)
        try:
            return process.wait()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGTERM)  # `command` too, not only time_command.py
            raise


def _run_and_verify(benchmark: Benchmark, label: str) -> dict:
    benchmark.source.generate_if_missing()
    if benchmark.side_input:
        benchmark.side_input.generate_if_missing()
    command = benchmark.command() if callable(benchmark.command) else benchmark.command
    with tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY, prefix="run-") as directory_name:
        directory = Path(directory_name)
        with benchmark.monitor() as extra_metrics:
            exit_status = _run_timed_command(command, directory)
        try:
            if exit_status:
                raise BenchmarkError(f"exit status {exit_status}")
            output_metrics = _verify_output(benchmark, directory)
        except BenchmarkError as error:
            saved_path = _save_failed_run(directory, label, command, benchmark.expected_command)
            raise BenchmarkError(f"{error}: see {saved_path}") from error
        seconds, peak_mib = map(float, (directory / "metrics").read_text().split())
    return {"seconds": seconds, "peak_mib": peak_mib, **extra_metrics, **output_metrics}


@cache
def _measure_startup_seconds(benchmark: Benchmark) -> float:
    runs = [_run_and_verify(benchmark, "start-up") for _ in range(STARTUP_RUN_COUNT)]
    return median(metrics["seconds"] for metrics in runs)


def measure_benchmark(benchmark: Benchmark, label: str) -> dict:
    """Run `benchmark` once, and return `seconds`, `peak_mib` and any extra metrics.

    Raise `BenchmarkError` on failure, after saving the run's directory under the name `label`.
    """
    metrics = _run_and_verify(benchmark, label)
    if benchmark.startup_benchmark:
        startup_seconds = _measure_startup_seconds(benchmark.startup_benchmark)
        sample_seconds = max(metrics["seconds"] - startup_seconds, 0)
        metrics["seconds"] += sample_seconds * (benchmark.sample_factor - 1)
    return metrics
