"""Parses counters and causes of failure from the logs of Hadoop's client and YARN's containers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from streamjobs.errors import describe_exit
from streamjobs.mapreduce.counters import Counters
from streamjobs.mapreduce.input_containers import NAME_PREFIX
from streamjobs.runners.hadoop.client import MAX_CAUSE_LENGTH

_EXIT_STATUS = re.compile(r"subprocess failed with code (\d+)")
_JAVA_ERROR = re.compile(r"(?:^Error: |Exception running child : |(?=Container .* beyond))(.+)")
_STDERR_SECTION = re.compile(r"Contents:\n((?:(?!LogType:).*\n)*?)End of LogType:stderr")
_JVM_MESSAGE = re.compile(
    r"log4j:|SLF4J|WARNING: |INFO: |\w{3} \d+, \d{4} |\tat |Picked up |java\.|reporter:"
)


def parse_counters(client_log: list[str]) -> Counters | None:
    r"""Return the nonzero counters at the end of `client_log`, or None if it has no counters.

    >>> parse_counters(["INFO Job: Counters: 2", "\tleft out", "\t\ta=b=3", "\t\tnone=0", "INFO"])
    {'left out': {'a=b': 3}}
    """
    headings = [i for i, line in enumerate(client_log) if re.search(r"Counters: \d+$", line)]
    if not headings:
        return None
    counters: Counters = {}
    group = ""
    for line in client_log[headings[-1] + 1 :]:
        if match := re.fullmatch(r"\t\t(.*)=(-?\d+)", line):
            if amount := int(match[2]):
                counters.setdefault(group, {})[match[1]] = amount
        elif line.startswith("\t"):
            group = line.strip()
    return counters


def find_exit_statuses(lines: list[str]) -> list[int]:
    """Return the exit status of each failed task process that `lines` mention."""
    return [int(status) for line in lines for status in _EXIT_STATUS.findall(line)]


def find_java_errors(lines: list[str]) -> list[str]:
    """Return the errors of tasks' JVMs, and YARN's messages about memory limits."""
    return [match[1] for line in lines if (match := _JAVA_ERROR.search(line))]


def describe_master_failure(client_log: list[str]) -> str:
    r"""Return YARN's diagnostics for the application master's container, without boilerplate.

    >>> describe_master_failure(["Job job_1 failed with state FAILED due to: AM Container",
    ...     "Last 4096 bytes of stderr :", "Error: no class", "", "For more detailed output, see"])
    'Error: no class'
    """
    lines = (line for line in client_log if not line.startswith(("\tat ", "log4j:", "SLF4J:")))
    text = "\n".join(lines).rpartition("failed with state")[2]
    text = re.split(r"For more detailed output|\. Failing the application", text)[0]
    sections = re.split(r"Last \d+ bytes of \S+ :|Diagnostics: ", text)
    last_section = next((section for section in reversed(sections) if section.strip()), "")
    return " ".join(last_section.split())[:MAX_CAUSE_LENGTH]


def describe_task_exit(status: int, container_log: list[str]) -> str:
    """Describe a task process that wrote no report, by its `status` and last line of stderr.

    >>> describe_task_exit(134, ["LogContents:", "invalid pointer", "End of LogType:stderr"])
    'a task was killed by SIGABRT: invalid pointer'
    """
    description = f"a task {describe_exit(128 - status if 128 < status < 160 else status)}"
    lines = "".join(_STDERR_SECTION.findall("\n".join(container_log))).splitlines()
    lines = [line for line in lines if line.strip() and not _JVM_MESSAGE.match(line)]
    return f"{description}: {lines[-1]}" if lines else description


def find_launch_errors(client_log: list[str]) -> Iterator[str]:
    """Yield the first error line of each container whose JVM exited before it ran its task.

    >>> list(find_launch_errors(["Last 4096 bytes of stderr :", "Picked up X", "No class", "", ""]))
    ['a container could not start: No class']
    """
    for section in re.findall(r"Last \d+ bytes of stderr :\n((?:.+\n)+)", "\n".join(client_log)):
        lines = [line for line in section.splitlines() if not _JVM_MESSAGE.match(line)]
        if lines:
            yield f"a container could not start: {lines[0]}"


def find_failed_input(container_log: list[str]) -> str | None:
    """Return the URI of the first of the user's files that a failed map task was reading."""
    uri = ""
    for line in container_log:
        if line.startswith("Container: "):
            uri = ""
        elif match := re.search(r"Processing split: (.*):\d+\+\d+", line):
            uri = match[1]
        elif "Exception running child" in line and uri and NAME_PREFIX not in uri:
            return uri
    return None
