"""Runs a job from the command line: prints its output and summary, and sets the exit status."""

from __future__ import annotations

import codecs
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from streamjobs.errors import UsageError, describe_error, escape_controls
from streamjobs.mapreduce.config import JobContext, get_job_name
from streamjobs.mapreduce.stdio import redirect_prints
from streamjobs.signals import Interrupted, raise_on_signals

log = logging.getLogger("streamjobs")

# No runner needs a section in mrjob.conf, and the inline runner does import py_files.
_IGNORED_MRJOB_WARNINGS = ("No configs specified", "inline runner")


def run_and_report(job: JobContext, action: Callable[[JobContext], None] | None = None) -> None:
    """Run `job`. After a failure or a signal, log one line and exit with a nonzero status.

    :param action: replaces the run
    """
    with _log_to_stderr(job), raise_on_signals():
        try:
            _run_or_exit(job, action or _run_job)
        except Interrupted as interruption:
            received = signal.Signals(interruption.number)
            log.error("%s: interrupted by %s", get_job_name(job), received.name)
            sys.exit(128 + received)


def _run_or_exit(job: JobContext, action: Callable[[JobContext], None]) -> None:
    try:
        action(job)
    except BrokenPipeError:
        _discard_buffered_output(job)
        sys.exit(128 + signal.SIGPIPE)
    except Exception as error:
        _discard_buffered_output(job)
        log.debug("%s", traceback.format_exc())
        log.error("%s: %s", get_job_name(job), describe_error(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _run_job(job: JobContext) -> None:
    with redirect_prints():
        runner = job.make_runner()
    with runner:
        for stream in job.stdout, job.stderr:
            with suppress(OSError):  # a sandboxed job's streams are not files
                runner.stream_statuses.append(os.fstat(stream.fileno()))
        with redirect_prints():
            runner.run_and_commit()
        try:
            if runner.prints_output:
                print_output(job, runner.cat_output())
            with redirect_prints():
                extra_line = runner.finish_output()
            runner.write_summary(extra_line)
        finally:
            runner.log_warnings()


def print_output(job: JobContext, chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            while chunk:  # under python -u, a write may be partial
                chunk = chunk[job.stdout.write(chunk) :]
        job.stdout.flush()
    except OSError as error:
        error.filename = error.filename or "standard output"
        raise


def _discard_buffered_output(job: JobContext) -> None:
    """Keep Python from flushing it again at exit, which would print a second error."""
    try:
        job.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), job.stdout.fileno())


class _EscapingFormatter(logging.Formatter):
    """Keeps file names and Hadoop's messages from sending control sequences to a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        lines = super().format(record).split("\n")
        return "\n".join("\t".join(map(escape_controls, line.split("\t"))) for line in lines)


@contextmanager
def _log_to_stderr(job: JobContext) -> Iterator[None]:
    options = job.options
    job_level = logging.WARNING if options.quiet else logging.INFO
    mrjob_level = logging.ERROR if options.quiet else logging.WARNING
    levels = {"streamjobs": job_level, "__main__": job_level, "mrjob": mrjob_level}
    stream: Any = codecs.getwriter("utf-8")(job.stderr, "backslashreplace")
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_EscapingFormatter())
    handler.addFilter(lambda record: not record.getMessage().startswith(_IGNORED_MRJOB_WARNINGS))
    for name, level in levels.items():
        logging.getLogger(name).setLevel(logging.DEBUG if options.verbose else level)
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in levels:
            logging.getLogger(name).removeHandler(handler)
