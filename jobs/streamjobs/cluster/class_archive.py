"""The class data sharing (CDS) archive, from which each JVM loads Hadoop's classes faster.

A smoke test records which classes are loaded. That class list is valid until the jars change. The
archive that is dumped from it is valid until the jars or the JDK change.

`safe_home` is the cluster's shell-safe home: see `symlink`.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress

from streamjobs.cluster import processes, symlink, tools
from streamjobs.cluster.home import Home
from streamjobs.errors import JobError

_CLASS_LIST_NAME = "classes.list"
_ARCHIVE_NAME = "classes.jsa"
_FINGERPRINT_NAME = "classes.stamp"
_DUMP_LIST_OPTION = "-XX:DumpLoadedClassList="
_MASTER_JVM_OPTIONS = "-Xmx400m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def has_class_list(home: Home) -> bool:
    return (home.share / _CLASS_LIST_NAME).exists()


def run_smoke_test(safe_home: Home) -> None:
    """Run a small Streaming job, and save the classes that its master and common clients load."""
    list_directory = safe_home.tmp / "classes"
    list_directory.mkdir()
    local_input = str(safe_home.etc / "hosts")
    input_path = f"/tmp/streamjobs-smoke-test-{uuid.uuid4().hex}"
    output_path = f"{input_path}.out"
    master_options = f"{_MASTER_JVM_OPTIONS} {_DUMP_LIST_OPTION}{list_directory}/master"
    streaming_args = [
        *("-D", "mapreduce.job.name=streamjobs cluster smoke test"),
        *("-D", "mapreduce.job.ubertask.enable=true"),
        *("-D", "mapreduce.job.maps=1"),
        *("-D", f"yarn.app.mapreduce.am.command-opts={master_options}"),
        *("-files", local_input, "-input", input_path, "-output", output_path),
        *("-mapper", "cat", "-combiner", "cat", "-reducer", "cat"),
    ]
    commands = [
        ["hadoop", "fs", "-put", local_input, input_path],
        ["mapred", "streaming", *streaming_args],
        ["hadoop", "fs", "-cat", f"{output_path}/part-*"],
        ["hadoop", "fs", "-rm", "-r", input_path, output_path],
        ["yarn", "node", "-list"],
    ]
    env = processes.build_environment(safe_home)
    for index, (program, *args) in enumerate(commands):
        env["HADOOP_CLIENT_OPTS"] = f"{_DUMP_LIST_OPTION}{list_directory}/{index}"
        argv = [str(safe_home.bin / program), *args]
        tools.run_tool("run the smoke test", argv, safe_home.logs / "smoke-test.log", env)
    class_lists = [path.read_text("utf-8") for path in sorted(list_directory.iterdir())]
    temp_path = safe_home.tmp / _CLASS_LIST_NAME
    temp_path.write_text(merge_class_lists(class_lists), "utf-8")
    temp_path.replace(safe_home.share / _CLASS_LIST_NAME)


def merge_class_lists(class_lists: Iterable[str]) -> str:
    r"""Return the union of JVMs' class lists, without their ids or a truncated last line.

    >>> merge_class_lists(["a/A id: 0\na/B id: 1\n", "a/B id: 0\na/C id: 1\na/Trunc"])
    'a/A\na/B\na/C\n'
    """
    lines = (line for class_list in class_lists for line in class_list.split("\n")[:-1])
    names = (re.sub(r" id: \d+$", "", line) for line in lines if " source: " not in line)
    return "".join(f"{name}\n" for name in dict.fromkeys(names))


def is_current(safe_home: Home) -> bool:
    """Return whether there is an archive that was dumped from the current JDK and jars."""
    fingerprint_path = safe_home.share / _FINGERPRINT_NAME
    return (
        (safe_home.share / _ARCHIVE_NAME).exists()
        and fingerprint_path.exists()
        and fingerprint_path.read_text() == _compute_fingerprint(safe_home)
    )


def dump_archive(safe_home: Home) -> None:
    """Create the archive. A failure is ignored, because the cluster is only slower without it."""
    temp_path = safe_home.tmp / _ARCHIVE_NAME
    with suppress(JobError), symlink.materialize_jars(safe_home) as jar_directory:
        # Not sorted: Java expands lib/* in directory order, and the class paths must match.
        class_path = ":".join(str(jar_directory / jar.name) for jar in safe_home.lib.iterdir())
        argv: tools.Argv = [
            safe_home.java,
            "-Xshare:dump",
            f"-XX:SharedClassListFile={safe_home.share / _CLASS_LIST_NAME}",
            f"-XX:SharedArchiveFile={temp_path}",
            *("-cp", class_path),
        ]
        env = processes.build_environment(safe_home)
        tools.run_tool("archive classes", argv, safe_home.logs / "archive.log", env)
        temp_path.replace(safe_home.share / _ARCHIVE_NAME)
        (safe_home.share / _FINGERPRINT_NAME).write_text(_compute_fingerprint(safe_home))


def _compute_fingerprint(safe_home: Home) -> str:
    """Return what the archive depends on: the JDK build, and the jars' paths, order and mtimes."""
    paths = [safe_home.jdk / "lib" / "modules", *safe_home.lib.iterdir()]
    return "".join(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}\n" for path in paths)
