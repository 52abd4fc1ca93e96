"""Runs the ``hadoop`` command, through which the runner can do everything on a cluster."""

from __future__ import annotations

import logging
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from streamjobs.cluster.home import get_hadoop_home
from streamjobs.errors import JobError
from streamjobs.io.blocks import from_bytes
from streamjobs.runners.hadoop.install import find_conf_directory
from streamjobs.runners.hadoop.webhdfs import WebHdfs
from streamjobs.signals import defer_signals

log = logging.getLogger(__name__)

MAX_CAUSE_LENGTH = 500  # characters of Hadoop's text in an error message

_MAX_CONNECTION_RETRIES = 5  # by default, a client retries a ResourceManager for 15 minutes
_TERMINATE_TIMEOUT_SECONDS = 5
_CONNECTION_RETRY = re.compile(r"(?:Already tried|after) (\d+) (?:time|failover attempts)")
_UNREACHABLE = re.compile(r"ConnectException|Connection refused|NoRouteToHost|UnknownHostException")
_NO_DATANODE = re.compile(
    r"Could not obtain block.*|could only be (?:written|replicated) to 0 .*"
    r"|All datanodes .* are bad"
)
_KERBEROS_FAILURE = re.compile(r"GSS initiate failed|GSSException|cannot authenticate via")
_ERROR_LINE = re.compile(r"(?:-?[a-z]+: |.*? ERROR \S+: |Exception in thread \S+ )(.+)")


class ClusterUnreachableError(JobError):
    """The client could not connect to the cluster."""


class HadoopClient:
    """Each command starts a JVM, so callers run few, and run independent ones concurrently.

    :param hadoop_bin: the ``hadoop`` program, with any leading arguments
    """

    def __init__(self, hadoop_bin: list[str], temp_directory: str) -> None:
        self.hadoop_bin = hadoop_bin
        self.temp_directory = temp_directory
        self.conf_directory = find_conf_directory(hadoop_bin)
        self.webhdfs = WebHdfs()
        # Whether new commands wait for all of Hadoop's retries. Set once there is output to lose.
        self.retries_connections = False
        self.has_connected = False  # some command has succeeded
        self._commands: list[Command] = []

    def start_command(self, *args: str, stdout: IO[bytes] | None = None) -> Command:
        with defer_signals():
            self._commands.append(Command(self, args, stdout))
        return self._commands[-1]

    def run_command(self, *args: str) -> Command:
        """Run ``hadoop`` with `args` to completion. Raise JobError if it fails."""
        command = self.start_command(*args)
        command.check_status()
        return command

    def close_commands(self) -> None:
        """Terminate every command that is still running, and release its files."""
        while self._commands:
            self._commands.pop().close()

    @property
    def is_one_node_cluster(self) -> bool:
        home = get_hadoop_home()
        return bool(home) and os.path.realpath(self.hadoop_bin[0]).startswith(f"{home}{os.sep}")

    def build_unreachable_error(self) -> ClusterUnreachableError:
        if self.is_one_node_cluster:
            message = "the cluster is down: start it with 'streamjobs cluster up'"
        else:
            message = f"the cluster of {self.hadoop_bin[0]} is down or cannot be reached"
        return ClusterUnreachableError(message)


class Command:
    """One ``hadoop`` process. Its standard error must be consumed, by `read_stderr` or `wait`.

    :param stdout: receives its output; by default a temporary file, for `read_stdout`
    """

    def __init__(self, client: HadoopClient, args: Iterable[str], stdout: IO[bytes] | None) -> None:
        self._client = client
        self.retries_connections = client.retries_connections
        self.stderr_lines: list[str] = []  # those read so far
        argv = [*client.hadoop_bin, *args]
        log.debug("> %.2000s", shlex.join(argv))
        self._stdout = stdout or tempfile.TemporaryFile(dir=client.temp_directory)  # noqa: SIM115
        self._owns_stdout = stdout is None
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=subprocess.PIPE,
            # A job's id and counters are logged at this level.
            env={**os.environ, "HADOOP_ROOT_LOGGER": "INFO,console"},
            start_new_session=True,  # only the driver gets Ctrl-C, because it must clean up
        )

    def read_stderr(self) -> Iterator[str]:
        """Yield the unread lines of standard error, until the process closes it."""
        assert self._process.stderr
        for data in self._process.stderr:
            line = from_bytes(data).rstrip("\n")
            log.debug("  %s", line)
            self.stderr_lines.append(line)
            retry = _CONNECTION_RETRY.search(line)
            if retry and int(retry[1]) >= _MAX_CONNECTION_RETRIES and not self.retries_connections:
                self.terminate()
                raise self._client.build_unreachable_error()
            yield line

    def wait(self) -> int:
        """Wait for the process to exit, and return its status."""
        for _ in self.read_stderr():
            pass
        status = self._process.wait()
        if status == 0:
            self._client.has_connected = True
        return status

    def check_status(self) -> None:
        """Wait for the process to exit. Raise JobError if it fails."""
        if self.wait():
            raise self.build_error()

    def read_stdout(self) -> Iterator[str]:
        """Yield the lines of standard output. The process must have exited."""
        self._stdout.seek(0)
        return (from_bytes(line).rstrip("\n") for line in self._stdout)

    def get_error_messages(self) -> list[str]:
        """Return the errors on standard error, without their prefixes and the other log lines."""
        return [match[1] for line in self.stderr_lines if (match := _ERROR_LINE.match(line))]

    def build_error(self, cause: str | None = None) -> JobError:
        """Return the error for this failed command. By default, `cause` is its first error."""
        stderr = "\n".join(self.stderr_lines)
        if _KERBEROS_FAILURE.search(stderr):
            return JobError("the cluster requires a Kerberos ticket: run kinit")
        if match := _NO_DATANODE.search(stderr):  # first, because it also logs refused connections
            detail = match[0][:MAX_CAUSE_LENGTH]
            return JobError(f"HDFS has no working DataNode for a block: {detail}")
        if _UNREACHABLE.search(stderr):
            return self._client.build_unreachable_error()
        if not cause:
            messages = self.get_error_messages() or self.stderr_lines[-1:]
            cause = messages[0] if messages else f"exit status {self._process.returncode}"
        return JobError(f"Hadoop failed: {cause[:MAX_CAUSE_LENGTH]}")

    def terminate(self) -> None:
        """Stop the process: with SIGTERM first, so that the JVM deletes its temporary files."""
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal_number)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_TERMINATE_TIMEOUT_SECONDS)

    def close(self) -> None:
        self.terminate()
        assert self._process.stderr
        self._process.stderr.close()
        if self._owns_stdout:
            self._stdout.close()
