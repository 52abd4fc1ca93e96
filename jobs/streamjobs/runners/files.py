"""The status of a file on any file system, and helpers for local files."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from streamjobs.runners.permissions import Permissions

_DESCRIPTOR_PATHS = ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


class FileStatus(NamedTuple):
    """A file or directory in a listing, on this machine or on a cluster."""

    path: str  # a local path, "-" for standard input, or the URI that Hadoop printed
    size: int = 0
    is_directory: bool = False
    permissions: Permissions | None = None  # only in Hadoop's listings
    local_stat: os.stat_result | None = None  # only for a local file or descriptor
    subdirectories: tuple[str, ...] = ()  # of an input file: the names between it and its argument

    @classmethod
    def from_stat(cls, path: str, local_stat: os.stat_result) -> FileStatus:
        return cls(path, local_stat.st_size, stat.S_ISDIR(local_stat.st_mode), None, local_stat)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def get_file_id(local_stat: os.stat_result) -> tuple[int, int]:
    """Return the device and inode, which identify a file under any of its paths."""
    return local_stat.st_dev, local_stat.st_ino


def get_file_version(local_stat: os.stat_result) -> tuple[int, ...]:
    """Return a value that changes when the file is replaced or modified."""
    return local_stat.st_ino, local_stat.st_size, local_stat.st_mtime_ns


def is_descriptor_path(path: str) -> bool:
    """Return whether `path` names a file descriptor, which differs from process to process."""
    return path.startswith(_DESCRIPTOR_PATHS)


@contextmanager
def create_file(path: str) -> Iterator[IO[bytes]]:
    """Open `path` for writing. An error without a file name, such as a full disk, gets `path`."""
    try:
        with open(path, "wb") as file:
            yield file
    except OSError as error:
        error.filename = error.filename or path
        raise
