"""Start the one-node cluster, upload inputs to it, and monitor the memory of its containers."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil

from commands import join_args
from data.inputs import Input
from measure import BenchmarkError
from paths import CACHE_DIRECTORY, CLUSTER_HOME, JOBS_DIRECTORY, PEERS_DIRECTORY
from webhdfs import create_directory, delete_path, path_exists, rename_path

HDFS_DIRECTORY = "hdfs:///tmp/streamjobs-bench"
OUTPUT_URI = f"{HDFS_DIRECTORY}/out-{os.getpid()}"
POLL_INTERVAL_SECONDS = 0.5


def run_shell(command: str) -> str:
    """Run `command` in Bash, and return its standard output."""
    result = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    if result.returncode:
        raise BenchmarkError(
            f"exit status {result.returncode} from {command}: {result.stderr[-500:]!r}"
        )
    return result.stdout


def _build_cluster_command(*args: str) -> str:
    python_args = ("env", f"PYTHONPATH={JOBS_DIRECTORY}", sys.executable)
    return join_args(*python_args, "-m", "streamjobs", "cluster", *args)


def _is_cluster_running() -> bool:
    argv = ["bash", "-c", _build_cluster_command("status")]
    return subprocess.run(argv, capture_output=True).returncode == 0


@contextmanager
def use_cluster() -> Iterator[None]:
    """Point `os.environ` at a running cluster.

    Use the cluster in $STREAMJOBS_HOME if it is up. Otherwise start one, and stop it on exit.
    """
    with patch.dict(os.environ):
        is_external = "STREAMJOBS_HOME" in os.environ and _is_cluster_running()
        try:
            if not is_external:
                os.environ["STREAMJOBS_HOME"] = str(CLUSTER_HOME)
                run_shell(_build_cluster_command("up", "--free-ports"))
            environment = run_shell(f'eval "$({_build_cluster_command("env")})"; env -0')
            os.environ.update(entry.split("=", 1) for entry in environment.split("\0") if entry)
            yield
            delete_path(OUTPUT_URI)
        except BenchmarkError as error:
            sys.exit(f"The cluster is unavailable: {error}")
        finally:
            if not is_external:
                run_shell(_build_cluster_command("down"))


@cache
def upload_input(source: Input) -> str:
    """Copy `source` to HDFS unless it is there, and return its URI.

    The copy is kept for later runs, so its name includes the input's modification time.
    """
    uri = f"{HDFS_DIRECTORY}/{source.path.stat().st_mtime_ns}-{source.path.name}"
    if path_exists(uri):
        return uri
    temp_uri = f"{HDFS_DIRECTORY}/upload.tmp"
    create_directory(HDFS_DIRECTORY)
    delete_path(temp_uri)
    # Hadoop parses a local path as a URI, so it gets only the base name, which needs no escaping.
    run_shell(f"cd {join_args(source.path.parent)}; hadoop fs -put {source.path.name} {temp_uri}")
    rename_path(temp_uri, uri)
    return uri


@cache
def build_peer_jar() -> Path:
    """Compile the Java peers, and return the path of their jar."""
    class_directory, jar_path = CACHE_DIRECTORY / "classes", CACHE_DIRECTORY / "peers.jar"
    args = join_args("-d", class_directory, *sorted((PEERS_DIRECTORY / "java").glob("*.java")))
    run_shell(f'javac -proc:none -cp "$(hadoop classpath)" {args}')
    run_shell(join_args("jar", "cf", jar_path, "-C", class_directory, "."))
    return jar_path


def _sample_container_rss() -> Iterator[int]:
    """Yield the RSS in bytes of each of the cluster's containers: its JVM plus the descendants."""
    cluster_home = Path(os.environ["STREAMJOBS_HOME"]).resolve()
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] != "java" or "CONTAINER_ID" not in process.environ():
                continue
            if Path(process.cwd()).is_relative_to(cluster_home):
                # Between fork and exec, a child reports the JVM's RSS.
                children = process.children(recursive=True)
                tasks = [child for child in children if child.exe() != process.exe()]
                yield sum(member.memory_info().rss for member in (process, *tasks))


@contextmanager
def monitor_container_memory() -> Iterator[dict]:
    """Yield a dict in which `container_mib` is the peak RSS of any container so far."""
    metrics, stop_event = {"container_mib": 0.0}, threading.Event()

    def poll_containers() -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            largest_mib = max(_sample_container_rss(), default=0) / 2**20
            metrics["container_mib"] = max(metrics["container_mib"], largest_mib)

    thread = threading.Thread(target=poll_containers)
    thread.start()
    try:
        yield metrics
    finally:
        stop_event.set()
        thread.join()
