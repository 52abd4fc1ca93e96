"""Runs the Hadoop driver against fake_hadoop.py, to inspect the commands that it runs."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from helpers.memory import PEAK_MEMORY_SCRIPT
from helpers.running import build_command
from streamjobs.mapreduce.input_containers import MANIFEST_PREFIX

TERABYTE = 10**12


class FakeClusterRun(NamedTuple):
    exit_status: int
    stderr: str  # after a success, the driver's peak memory in KiB
    calls: list
    jobs: list  # the calls that submitted a job


def run_on_fake_cluster(
    directory,
    job,
    *args,
    file_count=10,
    file_system="hdfs://nn",
    log_lines=(),
    listing_error="",
    output_exists=False,
    statuses=(),
):
    """Run `job` on a terabyte in `file_count` files, with ``-o /out``.

    :param file_system: the URI of the default file system
    :param log_lines: the client of the nth submitted job logs `log_lines[n]`
    :param listing_error: if set, listing a job's output fails with this message
    :param statuses: "mode/owner/name" by path in the library cache, or None for a missing path
    """
    cluster = {
        "file_count": file_count,
        "total_bytes": TERABYTE,
        "file_system": file_system,
        "log_lines": log_lines,
        "listing_error": listing_error,
        "output_exists": output_exists,
        "statuses": dict(statuses),
        "manifest_prefix": MANIFEST_PREFIX,
    }
    (directory / "cluster.json").write_text(json.dumps(cluster))
    (directory / "calls").write_text("")
    hadoop = shlex.join([sys.executable, str(Path(__file__).with_name("fake_hadoop.py"))])
    argv = build_command(job, "-q", "-r", "hadoop", "--no-conf", *args, "hdfs:///in", "-o", "/out")
    argv += ["--hadoop-bin", hadoop, "--hadoop-streaming-jar", "streaming.jar"]
    env = {**os.environ, "FAKE_CLUSTER_DIRECTORY": str(directory)}
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *argv], capture_output=True, text=True, env=env
    )
    calls = [json.loads(line) for line in (directory / "calls").read_text().splitlines()]
    jobs = [call for call in calls if "settings" in call]
    return FakeClusterRun(process.returncode, process.stderr, calls, jobs)
