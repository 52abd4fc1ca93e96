"""The settings that Hadoop Streaming gives a task, and the syntax of Hadoop's paths."""

from __future__ import annotations

import os
import re

from streamjobs.errors import JobError

_OUTPUT_DIRECTORY = "mapreduce.output.fileoutputformat.outputdir"


def get_jobconf(name: str) -> str:
    """Return the job's setting `name` from the environment, or an empty string."""
    return os.environ.get(name.replace(".", "_"), "")


def export_jobconf(jobconf: dict[str, str]) -> None:
    """Put `jobconf` in the environment, under the names that Streaming gives it."""
    os.environ.update({re.sub(r"\W", "_", name): value for name, value in jobconf.items()})


def get_partition() -> int:
    return int(get_jobconf("mapreduce.task.partition"))


def get_reducer_count() -> int:
    return int(get_jobconf("mapreduce.job.reduces"))


def read_output_directory() -> str:
    """Return the job's output URI. In the environment, non-ASCII characters may have become ?."""
    from xml.etree import ElementTree

    value = ElementTree.parse("job.xml").findtext(f"property[name='{_OUTPUT_DIRECTORY}']/value")
    if not value:
        raise JobError(f"the task's job.xml has no {_OUTPUT_DIRECTORY}")
    return value


def read_attempt_directory() -> str:
    """Return the URI whose files Hadoop commits with this task attempt."""
    attempt_directory = get_jobconf("mapreduce.task.output.dir")
    parent = get_jobconf(_OUTPUT_DIRECTORY)
    if not attempt_directory.startswith(parent + "/"):
        raise JobError(f"the task's directory {attempt_directory} is not inside {parent}")
    return read_output_directory() + attempt_directory.removeprefix(parent)


def escape_glob(path: str) -> str:
    r"""Return `path` in a form that Hadoop does not parse as a glob, list, variable or switch.

    >>> print(escape_glob("-a[1],${b}"))
    ./-a\[1\]\,$\{b\}
    """
    escaped = re.sub(r"[\\*?\[\]{},]", r"\\\g<0>", path)
    return f"./{escaped}" if path.startswith("-") else escaped


def get_uri_path(uri: str) -> str:
    """Return `uri` without its scheme and host, which Hadoop adds where a user omits them.

    >>> get_uri_path("hdfs://host:9000/a b#c"), get_uri_path("file:/a"), get_uri_path("hdfs:///a")
    ('/a b#c', '/a', '/a')
    """
    return re.sub(r"^[\w+.-]+:(//[^/]*)?", "", uri)


def normalize_ascii_path(uri: str) -> str:
    """Return the part of the path of `uri` that a JVM preserves in every locale.

    >>> normalize_ascii_path("hdfs:///Zürich/東京.csv"), normalize_ascii_path("/Z?rich/??.csv")
    ('/Z?rich/?.csv', '/Z?rich/?.csv')
    """
    return re.sub("[^ ->@-~]+", "?", get_uri_path(uri))
