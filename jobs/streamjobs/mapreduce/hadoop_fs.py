"""A task's own access to the cluster's file systems, through Hadoop's FsShell.

A node need not have the ``hadoop`` command: a task has a JVM, a class path and the job's settings.
"""

from __future__ import annotations

import errno
import locale
import os
import re
import shlex
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from io import BufferedReader, BytesIO, RawIOBase
from itertools import islice
from pathlib import Path
from typing import IO, Any

from streamjobs.errors import JobError, RetryableError, build_file_changed_error, describe_exit
from streamjobs.io.binary_tables import PARQUET_SIGNATURE
from streamjobs.io.blocks import (
    BLOCK_BYTES,
    PREFIX_BYTES,
    from_bytes,
    peek_prefix,
    read_blocks,
    read_chunks,
    to_bytes,
)
from streamjobs.io.signatures import UnexpectedParquetError
from streamjobs.io.splits import FileSplit, InputFile, ParquetSplitReader, SplitReader
from streamjobs.io.streams import open_seekable
from streamjobs.mapreduce.hadoop_env import (
    escape_glob,
    get_jobconf,
    read_attempt_directory,
    read_output_directory,
)
from streamjobs.mapreduce.heartbeat import Heartbeat
from streamjobs.mapreduce.webhdfs_reader import read_first_bytes

_PIPE_BYTES = 1 << 20
_PREFIX_REQUEST_BYTES = 4 * PREFIX_BYTES
_F_SETPIPE_SZ = 1031  # fcntl has this name from Python 3.10
_UTF8_LOCALES = ("C.UTF-8", "en_US.UTF-8")
# HDFS stays near the initial heap. ABFS takes 64 MB for read-ahead, and 8 MB for each write.
CLIENT_JVM_OPTIONS = ["-Xms32m", "-Xmx256m", "-XX:TieredStopAtLevel=1"]
# YARN may count the virtual memory that a JVM only reserves, which by default is over 1 GB.
CLIENT_JVM_OPTIONS += ["-XX:CompressedClassSpaceSize=32m"]
# By default ABFS buffers twelve writes for each of the node's cores.
_CLIENT_SETTINGS = [
    "-Dfs.azure.write.max.concurrent.requests=4",
    "-Dfs.azure.write.max.requests.to.queue=4",
]


def batch_arguments(groups: Iterable[Sequence[str]]) -> Iterator[list[str]]:
    """Concatenate `groups` of arguments into as few lists as fit on a command line each."""
    size_limit = os.sysconf("SC_ARG_MAX") // 2
    arguments: list[str] = []
    size = 0
    for group in groups:
        group_size = sum(len(os.fsencode(argument)) + 9 for argument in group)  # a NUL, a pointer
        if arguments and size + group_size > size_limit:
            yield arguments
            arguments, size = [], 0
        arguments += group
        size += group_size
    if arguments:
        yield arguments


def set_pipe_size(pipe: IO[bytes]) -> None:
    """Enlarge `pipe`, so that a JVM and this process seldom block each other."""
    with suppress(OSError):
        if sys.platform == "linux":
            import fcntl

            fcntl.fcntl(pipe.fileno(), _F_SETPIPE_SZ, _PIPE_BYTES)


def _choose_locale(args: Sequence[str]) -> str:
    """Return a locale in which a JVM decodes `args` as UTF-8, so that no path changes."""
    if "".join(args).isascii():
        return _UTF8_LOCALES[0]
    original = locale.setlocale(locale.LC_CTYPE)
    for name in _UTF8_LOCALES:
        with suppress(locale.Error):
            locale.setlocale(locale.LC_CTYPE, name)
            locale.setlocale(locale.LC_CTYPE, original)
            return name
    raise JobError(f"a non-ASCII path needs the locale {' or '.join(_UTF8_LOCALES)} on every node")


def _build_java_command() -> list[str]:
    admin_options = get_jobconf("mapreduce.admin.map.child.java.opts")
    command = [os.path.join(os.environ["JAVA_HOME"], "bin", "java")]
    command += shlex.split(os.path.expandvars(admin_options))
    if not any(option.endswith("GC") for option in command[1:]):
        command.append("-XX:+UseSerialGC")
    task_options = get_jobconf("mapreduce.map.java.opts").split()
    command += [option for option in task_options if option.startswith(("-D", "--add-"))]
    return command + CLIENT_JVM_OPTIONS


class _FsShell:
    """A running ``hadoop fs`` command, which is killed at the end of the ``with`` block."""

    def __init__(self, *args: str, has_stdin: bool = False) -> None:
        # Without Kerberos a task may run as YARN's own account, and must give the user's name.
        environment = {"HADOOP_USER_NAME": get_jobconf("mapreduce.job.user.name"), **os.environ}
        environment.pop("JAVA_TOOL_OPTIONS", None)  # agents that are meant for the container's JVM
        program = ["org.apache.hadoop.fs.FsShell", "-conf", "job.xml", *_CLIENT_SETTINGS]
        self._log = tempfile.TemporaryFile(dir=".")  # noqa: SIM115
        self._process = subprocess.Popen(
            [*_build_java_command(), *program, *args],
            env={**environment, "LC_ALL": _choose_locale(args)},
            stdin=subprocess.PIPE if has_stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self.stdout: Any = self._process.stdout
        self.stdin: Any = self._process.stdin

    def wait_for_success(self, action: str) -> None:
        """Close the command's input and wait for it. Raise RetryableError if `action` failed."""
        self._process.communicate()
        if self._process.returncode:
            raise self.build_error(action)

    def raise_read_error(self) -> None:
        """Raise RetryableError if the command has reported an error, or has ended abnormally."""
        has_ended = not self.stdout.peek(1)
        if self._find_error_message() or (has_ended and self._process.wait()):
            raise self.build_error("read the input")

    @contextmanager
    def report_read_error(self) -> Iterator[None]:
        """Replace a JobError with the command's own error, if it has one."""
        try:
            yield
        except JobError:
            self.raise_read_error()
            raise

    def build_error(self, action: str) -> RetryableError:
        cause = self._find_error_message() or f"its client {describe_exit(self._process.wait())}"
        return RetryableError(errno.EIO, f"Hadoop could not {action}: {cause}")

    def _find_error_message(self) -> str | None:
        log = from_bytes(os.pread(self._log.fileno(), 1 << 20, 0))
        match = re.search(r"^(?:-?cat|put|Error|Exception in thread \S+):? (.+)", log, re.M)
        return match and match[1][:1000]

    def __enter__(self) -> _FsShell:
        return self

    def __exit__(self, *_: object) -> None:
        with self._log, suppress(BrokenPipeError), self._process:
            self._process.kill()


class _BoundedReader(RawIOBase):
    """Reads the content of `file`, which is the next `file.size` bytes of `stream`."""

    def __init__(self, stream: IO[bytes], file: InputFile, heartbeat: Heartbeat) -> None:
        self._stream, self._remaining_bytes, self._name = stream, file.size, file.name
        self._heartbeat = heartbeat

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._remaining_bytes))
        if self._remaining_bytes and not data:
            raise build_file_changed_error(self._name)
        self._remaining_bytes -= len(data)
        self._heartbeat.report_progress()
        buffer[: len(data)] = data
        return len(data)


def open_whole_files(files: Sequence[InputFile], may_be_parquet: bool) -> Iterator[SplitReader]:
    """Yield a reader for each of `files`. One JVM prints them all, each followed by a sentinel.

    Unless `may_be_parquet`, raises UnexpectedParquetError for a Parquet file not known to be one.
    """
    sentinel, heartbeat = uuid.uuid4().hex.encode(), Heartbeat("reading files")

    def read_file_blocks(shell: _FsShell, content: IO[bytes], file: InputFile) -> Iterator[bytes]:
        with shell.report_read_error():
            for block in read_blocks(read_chunks(content, file.name), file.name, file.encoding):
                heartbeat.report_progress()
                yield block

    def open_file(shell: _FsShell, file: InputFile) -> Iterator[SplitReader]:
        content = BufferedReader(_BoundedReader(shell.stdout, file, heartbeat), BLOCK_BYTES)
        with shell.report_read_error():
            signature = content.peek(len(PARQUET_SIGNATURE))
        if file.is_parquet or signature.startswith(PARQUET_SIGNATURE):
            if not (file.is_parquet or may_be_parquet):
                raise UnexpectedParquetError(f"{file.name} is a Parquet file")
            split = FileSplit.for_whole_file(file._replace(is_parquet=True))
            with shell.report_read_error(), open_seekable(content) as copy:
                yield ParquetSplitReader(
                    split, lambda: nullcontext(copy), heartbeat.report_progress
                )
        else:
            blocks = read_file_blocks(shell, content, file)
            yield SplitReader(FileSplit.for_whole_file(file), blocks)
            for _ in blocks:  # a mapper may have stopped before the end
                pass
        with shell.report_read_error():
            if shell.stdout.read(len(sentinel)) != sentinel:
                raise build_file_changed_error(file.name)

    with tempfile.NamedTemporaryFile(dir=".", buffering=0) as sentinel_file:
        sentinel_file.write(sentinel)
        sentinel_uri = "file://" + escape_glob(os.path.abspath(sentinel_file.name))
        remaining_files = iter(files)
        for arguments in batch_arguments((escape_glob(file.name), sentinel_uri) for file in files):
            with _FsShell("-cat", *arguments) as shell:
                set_pipe_size(shell.stdout)
                for file in islice(remaining_files, len(arguments) // 2):
                    yield from open_file(shell, file)


def read_prefix(file: InputFile) -> str:
    """Return the first lines of `file`."""

    def decode_prefix(stream: IO[bytes]) -> str:
        chunks = read_chunks(stream, file.name)
        return peek_prefix(read_blocks(chunks, file.name, file.encoding))[0]

    if data := read_first_bytes(file.name, min(file.size, _PREFIX_REQUEST_BYTES)):
        with suppress(JobError):
            if len(data) == file.size:
                return decode_prefix(BytesIO(data))
            prefix = decode_prefix(BytesIO(data[: data.rfind(b"\n") + 1]))
            if len(to_bytes(prefix)) >= PREFIX_BYTES:  # otherwise, it needs more lines
                return prefix
    with _FsShell("-cat", escape_glob(file.name)) as shell:
        try:
            return decode_prefix(shell.stdout)
        finally:
            shell.raise_read_error()


@contextmanager
def open_side_file(name: str) -> Iterator[IO[bytes]]:
    """Yield a new file of this task's output, which Hadoop commits or discards with the attempt."""
    path = f"{read_attempt_directory()}/{name}"
    with _FsShell("-put", "-d", "-", escape_glob(path), has_stdin=True) as shell:
        set_pipe_size(shell.stdin)
        try:
            yield shell.stdin
            shell.stdin.flush()
        except BrokenPipeError:
            raise shell.build_error("write the output") from None
        shell.wait_for_success("write the output")


def write_report_file(name: str, data: bytes) -> None:
    """Write a file for the driver, since a task's log may never be aggregated."""
    with tempfile.TemporaryDirectory(dir=".") as directory:
        local_file = Path(directory, name).absolute()
        local_file.write_bytes(data)
        with _FsShell("-put", local_file.as_uri(), _get_report_directory()) as shell:
            shell.wait_for_success("write a task's report")


def touch_report_files(names: Iterable[str]) -> None:
    """Like `write_report_file`, for an empty file with each of `names`."""
    directory = _get_report_directory()
    with _FsShell("-touchz", *(f"{directory}/{name}" for name in names)) as shell:
        shell.wait_for_success("write a task's report")


def _get_report_directory() -> str:
    """Return the parent of the job's output directory, escaped."""
    return escape_glob(read_output_directory().rpartition("/")[0])
