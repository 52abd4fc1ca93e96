"""Measures a job's peak memory."""

import os
import subprocess
import sys

from helpers.running import ROOT, build_command

# Runs its arguments and prints their peak memory in KiB. A child's peak starts at the size of its
# parent, so the parent must be a small process and not pytest.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def measure_peak_mib(directory, job, lines, *args):
    """Write `lines` to `directory`/in, run `job` into `directory`/out, and return its peak RSS."""
    with open(directory / "in", "w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)
    return run_and_measure(directory, job, *args)


def run_and_measure(directory, job, *args):
    """Run `job` on `directory`/in into `directory`/out, and return its peak RSS in MiB."""
    argv = build_command(job, "-q", *args, directory / "in")
    with open(directory / "out", "wb") as output:
        process = subprocess.run(
            [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *argv],
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": str(ROOT / "jobs")},
        )
    assert process.returncode == 0, process.stderr
    return int(process.stderr.split()[-1]) >> 10
