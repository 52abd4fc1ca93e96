"""How a failed task tells the driver why. Hadoop itself passes on only the exit status.

A report is one line: the exit status, a space and a message. This module must not import mrjob.
"""

from __future__ import annotations

import base64
import errno
import json
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from streamjobs.errors import (
    JobError,
    RestartRequired,
    RetryableError,
    UnsplittableInputError,
    describe_error,
)
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.libraries import LibraryUnavailableError
from streamjobs.mapreduce import hadoop_fs
from streamjobs.mapreduce.hadoop_env import get_jobconf

# Exit statuses
RETRYABLE, JOB_ERROR, UNSPLITTABLE_INPUT, RESTART_REQUIRED, OLD_PYTHON = 1, 65, 66, 67, 69
FINAL_STATUSES = (JOB_ERROR, UNSPLITTABLE_INPUT, RESTART_REQUIRED)  # another attempt would not help

REPORT_PREFIX = "_failure-"
NAME_REPORT_PREFIX = "_io-failure-"  # of empty files whose names hold a report
LOCAL_REPORT = "streamjobs-failure"  # in the working directory of a task of the local runner
CALL_VARIABLE = "STREAMJOBS_CALL"  # set for such a task
_NAME_CHUNK_BYTES, _MAX_NAME_REPORT_BYTES = 120, 1200


def build_start_error(error: BaseException) -> JobError:
    """Return the error for a task whose job file could not be imported or instantiated."""
    if isinstance(error, LibraryUnavailableError):
        return error
    remedy = ""
    if isinstance(error, ImportError):
        remedy = ": ship the module with LIBRARIES if pip installed it, else --py-files or FILES"
    return JobError(f"a task could not load the job: {describe_error(error)}{remedy}")


def build_setup_error(exit_status: str, log_path: str) -> RetryableError:
    """Return the error for --setup commands that failed, with the end of their output."""
    with open(log_path, "rb") as log:
        log.seek(max(0, os.path.getsize(log_path) - 500))
        output = " ".join(" ".join(from_bytes(log.read()).splitlines()[-3:]).split())
    message = f"a task's --setup exited with {exit_status}"
    return RetryableError(errno.ECHILD, f"{message}: {output}" if output else message)


def exit_with_error(error: BaseException) -> NoReturn:
    """Write a report of `error` for the driver, and exit with the status for its type."""
    status, message = JOB_ERROR, describe_error(error)
    if isinstance(error, UnsplittableInputError):
        status = UNSPLITTABLE_INPUT
    elif isinstance(error, RestartRequired):
        status, message = RESTART_REQUIRED, json.dumps(error.args)
    elif isinstance(error, OSError):
        status = RETRYABLE
    if CALL_VARIABLE in os.environ:
        Path(LOCAL_REPORT).write_bytes(to_bytes(message))
    else:
        with suppress(OSError, JobError, KeyError):
            _write_report(status, message)
    sys.exit(status)


def _write_report(status: int, message: str) -> None:
    attempt_id = get_jobconf("mapreduce.task.attempt.id")
    try:
        report = to_bytes(f"{status} {message}\n")
        hadoop_fs.write_report_file(REPORT_PREFIX + attempt_id, report)
    except OSError as write_error:
        # An empty file needs no DataNode and no space quota. File names reach audit logs, so they
        # carry only an I/O error, and never a message that may quote the input.
        report = to_bytes(
            f"{RETRYABLE} {message if status == RETRYABLE else describe_error(write_error)}"
        )
        hadoop_fs.touch_report_files(encode_report_as_names(attempt_id, report))


def encode_report_as_names(attempt_id: str, report: bytes) -> list[str]:
    """Return file names that together encode the start of `report`.

    >>> decode_reports_from_names(encode_report_as_names("attempt_1", b"1 " + b"x" * 200))[0][:4]
    '1 xx'
    """
    starts = range(0, min(len(report), _MAX_NAME_REPORT_BYTES), _NAME_CHUNK_BYTES)
    return [
        f"{NAME_REPORT_PREFIX}{attempt_id}.{index}."
        + base64.urlsafe_b64encode(report[start : start + _NAME_CHUNK_BYTES]).decode()
        for index, start in enumerate(starts)
    ]


def decode_reports_from_names(listing: Iterable[str]) -> list[str]:
    """Return the reports in a `listing` of the files that `encode_report_as_names` named."""
    reports: dict[str, bytes] = {}
    pattern = re.compile(rf"{NAME_REPORT_PREFIX}(\w+)\.(\d)\.([\w=-]+)$")
    for attempt_id, _, chunk in sorted(m.groups() for m in map(pattern.search, listing) if m):
        reports[attempt_id] = reports.get(attempt_id, b"") + base64.urlsafe_b64decode(chunk)
    return list(map(from_bytes, reports.values()))
