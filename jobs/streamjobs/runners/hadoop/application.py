"""Monitors the YARN application of one Streaming job, kills it, and reports why it failed."""

from __future__ import annotations

import json
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress

from streamjobs.errors import JobError, RestartRequired, UnsplittableInputError
from streamjobs.mapreduce import counter_transport, failures
from streamjobs.mapreduce.counters import COUNTER_FILES, EXAMPLES, WARNINGS, Counters
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.runners.archive import PYTHON_UNAVAILABLE_STATUSES
from streamjobs.runners.hadoop import logs
from streamjobs.runners.hadoop.client import (
    MAX_CAUSE_LENGTH,
    ClusterUnreachableError,
    Command,
    HadoopClient,
)
from streamjobs.runners.progress import Progress
from streamjobs.signals import defer_signals

log = logging.getLogger(__name__)

_APPLICATION_ID = re.compile(r"(?:for job:|Submitted application|Running job:) [a-z]+_(\d+_\d+)")
_SUBMIT_DIRECTORY = re.compile(r"for path: (.*/job_\d+_\d+)$")
_TRACKING_URL = re.compile(r"The url to track the job: (\S+)")
_PROGRESS = re.compile(r" map (\d+)% reduce (\d+)%")
_FINAL_STATE = re.compile(
    r"Job job_\S+ (?:completed successfully|failed with state (\w+) due to: ?(.*))"
)
_LOG_AGGREGATION_TIMEOUT_SECONDS = 30  # aggregation starts only after the master has exited
_APPLICATION_CLI = ("org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application")
_LOGS_CLI = "org.apache.hadoop.yarn.client.cli.LogsCLI"


class PythonUnavailableError(Exception):
    """The nodes cannot start the tasks' Python."""


class UberTaskFailedError(Exception):
    """A task failed in uber mode, which has one attempt, and another attempt might succeed."""


class Application:
    """One attempt at a Streaming job. Its state is parsed from the client's log.

    :param tag: identifies the application if the client logs only warnings, and so no id
    :param output_uri: tasks write their failure reports and counters beside this directory
    :param is_uber: whether uber mode was requested
    :param reads_logs: whether to fetch the containers' logs after a failure
    """

    def __init__(
        self, client: HadoopClient, tag: str, output_uri: str, is_uber: bool, reads_logs: bool
    ) -> None:
        self._client = client
        self._tag = tag
        self._report_directory = escape_glob(output_uri.rpartition("/")[0])
        self._is_uber = is_uber  # until the client logs the actual mode
        self._reads_logs = reads_logs
        self._id = self._tracking_url = self._diagnostics = ""
        self._has_finished = self._is_killed = False
        self._exit_statuses: list[int] = []  # of the task processes that have failed
        self.has_all_counters = True
        self.cleanup_paths: list[str] = []  # what a failure leaves on the cluster

    def run_to_completion(
        self,
        args: list[str],
        progress: Progress,
        on_maps_finished: Callable[[], None],
        inspect_line: Callable[[str], None],
    ) -> Counters:
        """Submit the job with ``hadoop`` `args`, and return its counters. Kill it on any error.

        :param inspect_line: receives each line of the client's log, and may raise
        """
        command = self._client.start_command(*args)
        try:
            for line in command.read_stderr():
                self._update_state(line, progress)
                if self._tracking_url:
                    command.retries_connections = True
                inspect_line(line)
                if " map 100% " in line:
                    on_maps_finished()
                if self._exit_statuses and self._exit_statuses[-1] in failures.FINAL_STATUSES:
                    break  # another attempt at the task would fail in the same way
            else:
                if command.wait() == 0:
                    self.cleanup_paths, self._has_finished = [], True
                    return self._collect_counters(logs.parse_counters(command.stderr_lines))
        finally:
            with defer_signals():
                command.terminate()
                for line in command.read_stderr():
                    self._update_state(line, progress)
                if not self._has_finished:
                    self._kill_application()
        if not self._tracking_url:  # it never started
            raise command.build_error()
        raise self._diagnose_failure(command)

    def _update_state(self, line: str, progress: Progress) -> None:
        if match := _PROGRESS.search(line):
            progress.set_completed(int(match[1]) + int(match[2]), match[0].strip())
        elif match := _APPLICATION_ID.search(line):
            self._id = f"application_{match[1]}"
        elif match := _SUBMIT_DIRECTORY.search(line):
            self.cleanup_paths = [match[1]]
        elif match := _TRACKING_URL.search(line):
            self._tracking_url = match[1]
            progress.clear_bar()
            log.info("Follow %s at %s", self._id, self._tracking_url)
        elif match := _FINAL_STATE.search(line):
            self._has_finished, self._is_killed = True, match[1] == "KILLED"
            self._diagnostics = "KILLED" if self._is_killed else match[2] or ""
        if "uber mode : " in line:
            self._is_uber = line.endswith("true")
        self._exit_statuses += logs.find_exit_statuses([line])

    def _collect_counters(self, logged: Counters | None) -> Counters:
        """Return the counters that the client `logged`, plus those that reducers wrote to files."""
        if logged is not None and COUNTER_FILES[0] not in logged:
            return logged
        self._client.retries_connections = True
        pattern = f"{self._report_directory}/{counter_transport.FILE_PATTERN}"
        command = self._client.start_command("fs", "-cat", pattern)
        has_files = command.wait() == 0
        self.has_all_counters = logged is not None and has_files
        if has_files:
            total = counter_transport.add_counter_files(logged or {}, command.read_stdout())
            if logged is None:  # any other total would lack the reducers that wrote no file
                return {group: total[group] for group in (WARNINGS, EXAMPLES) if group in total}
            return total
        if logged is not None or "No such file" not in "".join(command.stderr_lines):
            # This is only a warning, because the output is complete without a summary.
            error = command.build_error()
            log.warning("The tasks' counters and warnings cannot be read: %s", error)
        return {}

    def _kill_application(self) -> None:
        self._client.retries_connections = False
        try:
            if not self._id:
                self._find_by_tag()
            if self._id and not self._has_finished:
                self._client.run_command(*_APPLICATION_CLI, "-kill", self._id)
        except JobError as error:
            log.debug("The application was not killed: %s", error)

    def _find_by_tag(self) -> None:
        args = ["-list", "-appStates", "ALL", "-appTags", self._tag]
        for line in self._client.run_command(*_APPLICATION_CLI, *args).read_stdout():
            if line.lstrip().startswith("application_"):
                self._id, *_, final_state, _, self._tracking_url = map(str.strip, line.split("\t"))
                self._has_finished = final_state != "UNDEFINED"
                self._is_killed = final_state == "KILLED"
                self._diagnostics = "KILLED" if self._is_killed else ""

    def _diagnose_failure(self, command: Command) -> Exception:
        """Return the exception for the failed job, from the cheapest evidence that explains it."""
        reports = self._read_reports()
        if failures.RESTART_REQUIRED in reports:  # the wrong assumption may explain other errors
            return RestartRequired(*json.loads(reports[failures.RESTART_REQUIRED]))
        if failures.UNSPLITTABLE_INPUT in reports:
            return UnsplittableInputError()
        if failures.JOB_ERROR in reports:
            return JobError(reports[failures.JOB_ERROR])
        if self._is_killed and not self._is_uber:
            return self._build_error("the job was killed")
        if not (self._is_uber or reports or self._exit_statuses):  # no task is known to have failed
            if not self._has_finished:
                # The client lost the job, as it does if the master cannot write the job's history.
                java_errors = logs.find_java_errors(command.stderr_lines)
                return command.build_error(java_errors[-1] if java_errors else None)
            if "AM Container" in self._diagnostics:
                cause = logs.describe_master_failure(command.stderr_lines)
                return self._build_error(f"the application master failed: {cause}")
        return self._diagnose_task_failure(command.stderr_lines, reports)

    def _diagnose_task_failure(self, client_log: list[str], reports: dict[int, str]) -> Exception:
        # The client does not log a task's last attempt, so the containers' logs may be needed.
        is_explained = (
            reports
            or _is_python_unavailable(self._exit_statuses)
            or any(" is running " in line for line in client_log)  # beyond a memory limit
        )
        container_log = [] if is_explained else self._fetch_container_logs()
        statuses = self._exit_statuses or logs.find_exit_statuses(container_log)
        # A master that exits because its uber task failed may also be reported as killed.
        has_failed_task = reports or any("(uberized) 'child' :" in line for line in container_log)
        if self._is_killed and not has_failed_task:
            return self._build_error("the job was killed")
        if _is_python_unavailable(statuses):
            return PythonUnavailableError()
        if self._is_uber:
            return UberTaskFailedError()
        if reports:
            return JobError(next(iter(reports.values())))
        if statuses:
            cause = logs.describe_task_exit(statuses[-1], container_log)
        else:
            causes = logs.find_java_errors([*container_log, *client_log])
            causes += logs.find_launch_errors(client_log)
            cause = causes[-1] if causes else self._diagnostics
        failed_input = logs.find_failed_input(container_log)
        context = f" while reading {failed_input}" if failed_input else ""
        return self._build_error(f"the job failed{context}: {cause[:MAX_CAUSE_LENGTH]}")

    def _build_error(self, message: str) -> JobError:
        return JobError(f"{message} (see {self._tracking_url})")

    def _read_reports(self) -> dict[int, str]:
        """Return the messages that failed tasks have written, by their exit status."""
        pattern = f"{self._report_directory}/{failures.REPORT_PREFIX}*"
        command = self._client.start_command("fs", "-cat", pattern)
        command.wait()
        if not (lines := list(command.read_stdout())):
            # With no DataNode, a task can report only in the names of empty files.
            pattern = f"{self._report_directory}/{failures.NAME_REPORT_PREFIX}*"
            command = self._client.start_command("fs", "-ls", pattern)
            error = command.build_error() if command.wait() else None
            if isinstance(error, ClusterUnreachableError):
                raise error
            lines = failures.decode_reports_from_names(command.read_stdout())
        reports = (line.partition(" ") for line in reversed(lines))
        return {int(status): message for status, _, message in reports}

    def _fetch_container_logs(self) -> list[str]:
        """Return the end of each container's logs, or nothing if their aggregation times out."""
        args = ["-applicationId", self._id, "-log_files", "stderr", "syslog", "-size", "-65536"]
        deadline = time.monotonic() + _LOG_AGGREGATION_TIMEOUT_SECONDS
        while self._reads_logs and time.monotonic() < deadline:
            with suppress(JobError):
                return list(self._client.run_command(_LOGS_CLI, *args).read_stdout())
            time.sleep(1)
        return []


def _is_python_unavailable(exit_statuses: list[int]) -> bool:
    return bool(exit_statuses) and exit_statuses[-1] in PYTHON_UNAVAILABLE_STATUSES
