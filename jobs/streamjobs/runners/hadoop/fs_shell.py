"""Runs ``hadoop fs`` on many paths in one JVM, and parses its output."""

from __future__ import annotations

import io
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import IO

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.blocks import BLOCK_BYTES, HADOOP_CODEC_SUFFIXES
from streamjobs.io.streams import ChunkReader
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.mapreduce.hadoop_fs import batch_arguments
from streamjobs.runners.files import FileStatus
from streamjobs.runners.hadoop.client import Command, HadoopClient
from streamjobs.runners.hadoop.webhdfs import WebHdfsError
from streamjobs.runners.permissions import Permissions

# Hadoop does not say which argument a line of output belongs to, so this precedes each argument.
_SENTINEL_PATH = "file:///dev/null"
_MAX_WEBHDFS_REQUEST_COUNT = 100  # requests block the driver, but a JVM runs in the background
_LISTING_LINE = re.compile(
    r"([-dl])(\S{9})(\+?) +\S+ (.*?) (\d+) +\d{4}-\d\d-\d\d \d\d:\d\d (.+)",
)
_NOT_FOUND = re.compile(r"`(.*)': No such file or directory")
_HIDDEN_NAME_DENIED = re.compile(r'Permission denied: .*inode="[^"]*/([_.][^/"]*)"')


class FsShellQuery:
    """Starts ``hadoop fs`` with `args` on each of `patterns`. It runs in the background."""

    def __init__(self, client: HadoopClient, args: Sequence[str], patterns: Sequence[str]) -> None:
        self._patterns = patterns
        batches = batch_arguments((_SENTINEL_PATH, pattern) for pattern in patterns)
        self._commands = [client.start_command("fs", *args, *batch) for batch in batches]

    def get_results(self, ignored_errors: Sequence[str] = ()) -> list[list[str] | None]:
        """Wait, and return the output lines for each pattern, or None if it matches nothing.

        :param ignored_errors: an error message that contains one of these is not a failure
        """
        results: list[list[str]] = []
        not_found_counts: Counter[str] = Counter()
        for command in self._commands:
            status = command.wait()
            for message in command.get_error_messages():
                if match := _NOT_FOUND.fullmatch(message):
                    not_found_counts[_unescape_glob(match[1])] += 1
                elif status and not self._is_ignorable(message, ignored_errors):
                    raise command.build_error(message)
            results += _split_at_sentinels(command)
        if len(results) != len(self._patterns):
            raise self._commands[-1].build_error()
        # An error prints a glob and its escaped form identically, so the errors are counted.
        paths = [_unescape_glob(pattern) for pattern in self._patterns]
        empty_counts = Counter(path for path, lines in zip(paths, results) if not lines)
        missing = {path for path, count in empty_counts.items() if not_found_counts[path] >= count}
        return [
            None if not lines and path in missing else lines for path, lines in zip(paths, results)
        ]

    def _is_ignorable(self, message: str, ignored_errors: Sequence[str]) -> bool:
        denied = _HIDDEN_NAME_DENIED.match(message)
        if denied and not any(denied[1] in pattern for pattern in self._patterns):
            return True  # such as another user's staging directory, which is never input
        return any(text in message for text in ignored_errors)


def _unescape_glob(pattern: str) -> str:
    return pattern.replace("\\", "")


def _split_at_sentinels(command: Command) -> list[list[str]]:
    """Return the output lines of each argument of `command` that is not _SENTINEL_PATH."""
    lines = list(command.read_stdout())
    if not lines:
        raise command.build_error()
    sentinel_fields = lines[0].split()
    groups: list[list[str]] = []
    for line in lines:
        if line.split() == sentinel_fields:
            groups.append([])
        else:
            groups[-1].append(line)
    return groups


def start_version_query(client: HadoopClient, uris: Sequence[str]) -> Callable[[], list[str]]:
    """Start a query, and return a function that waits for each file's version.

    A version is the size, a space and the modification time in milliseconds, or "" for no file.
    """
    if len(uris) <= _MAX_WEBHDFS_REQUEST_COUNT:
        with suppress(WebHdfsError):
            versions = [client.webhdfs.get_version(uri) for uri in uris]
            return lambda: versions
    query = FsShellQuery(client, ["-stat", "%b %Y"], [escape_glob(uri) for uri in uris])
    return lambda: ["".join(lines or ()) for lines in query.get_results()]


def parse_listing(lines: list[str] | None) -> list[FileStatus]:
    """Parse the output of ``-ls``. It does not show an ACL's entries, so an ACL is only "+".

    >>> [file] = parse_listing(["-rw-r-----+ 1 ann a b   12 2024-05-01 10:00 /x y"])
    >>> file.path, file.size, oct(file.permissions.mode), file.permissions[1:]
    ('/x y', 12, '0o640', ('ann', 'a b', '+'))
    """
    files = []
    for line in lines or ():
        if not (match := _LISTING_LINE.fullmatch(line)):
            raise JobError(
                f"cannot parse Hadoop's listing at {quote_excerpt(line)}: rename that file"
            )
        file_type, mode_letters, acl_flag, owner_and_group, size, uri = match.groups()
        mode = int("".join("0" if letter in "-T" else "1" for letter in mode_letters), 2)
        if mode_letters[-1] in "tT":
            mode |= stat.S_ISVTX
        owner, _, group = owner_and_group.strip().partition(" ")
        permissions = Permissions(mode, owner, group.strip(), acl_flag or ())
        files.append(FileStatus(uri, int(size), file_type == "d", permissions))
    return files


@contextmanager
def open_files(
    client: HadoopClient, patterns: Iterable[str], action: str = "-cat"
) -> Iterator[IO[bytes]]:
    """Yield a pipe with the content of the files. On exit, raise JobError if it was incomplete."""
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor, "rb") as pipe, ThreadPoolExecutor(1) as executor:
        with open(write_descriptor, "wb") as write_end:
            command = client.start_command("fs", action, *patterns, stdout=write_end)
        # A thread consumes standard error, where a full pipe would block the command.
        completion = executor.submit(command.check_status)
        try:
            yield pipe
            completion.result()
        finally:
            pipe.close()
            command.terminate()


@contextmanager
def open_file_lazily(client: HadoopClient, uri: str) -> Iterator[IO[bytes]]:
    """Yield a stream of `uri` that may be left unfinished. A read raises Hadoop's error."""

    def read_pipe() -> Generator[bytes, None, None]:
        action = "-text" if uri.endswith(HADOOP_CODEC_SUFFIXES) else "-cat"
        with open_files(client, [escape_glob(uri)], action) as pipe:
            yield from iter(partial(pipe.read, BLOCK_BYTES), b"")

    with closing(read_pipe()) as chunks:
        yield io.BufferedReader(ChunkReader(chunks))
