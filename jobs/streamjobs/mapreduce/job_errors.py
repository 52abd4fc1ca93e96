"""Describes an exception from a job's own code in one line."""

from __future__ import annotations

import os
import traceback

from streamjobs.errors import JobError, describe_error, get_error_context
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.config import JobContext, get_job_name


def wrap_job_error(
    job: JobContext, error: BaseException, phase: str, split: SplitReader | None
) -> JobError | None:
    """Return a JobError for `error`, which `phase` of `job` raised while it read `split`.

    Returns None for an I/O error outside the job's code, which another attempt may not meet.
    """
    source_line = _find_source_line(job, error)
    if isinstance(error, OSError) and not source_line:
        return None
    location = f" on {split.name}" if split else ""
    message = f"the {phase} failed{location}: {describe_error(error)}"
    details = "; ".join(filter(None, [source_line, get_error_context(error)]))
    return JobError(f"{message} ({details})" if details else message)


def _find_source_line(job: JobContext, error: BaseException) -> str | None:
    """Return the innermost line of the traceback of `error` in `job` or a job that it extends."""
    modules = [job_class.__module__ for job_class in type(job).__mro__]
    for frame, line_number in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        if module == modules[0]:
            return f"{get_job_name(job)}.py, line {line_number}"
        if module in modules and not module.startswith(("streamjobs.", "mrjob.")):
            return f"{os.path.basename(frame.f_code.co_filename)}, line {line_number}"
    return None
