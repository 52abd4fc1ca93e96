"""The operations that `OutputCommitter` needs from the file system of the output directory."""

from __future__ import annotations

import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamjobs.runners.files import FileStatus
from streamjobs.runners.inputs import InputListing

PART_PREFIX = "part-"


class DirectoryListing(NamedTuple):
    path: str  # as requested
    status: FileStatus | None  # None if `path` does not exist
    children: list[FileStatus]

    @property
    def parts(self) -> list[FileStatus]:
        return [file for file in self.children if file.name.startswith(PART_PREFIX)]


class StagingDirectory(ABC):
    """A run's private directory in `parent`, for uncommitted output and other temporary files."""

    def __init__(self, parent: str, is_hidden: bool = True) -> None:
        self.parent = parent
        self.name = f"{'.' if is_hidden else ''}streamjobs-{uuid.uuid4().hex}"
        self.path = os.path.join(parent, self.name)
        self.cleanup_paths: list[str] = []  # includes `path` once the directory may exist

    def generate_path(self) -> str:
        """Return an unused path in the directory."""
        return f"{self.path}/{uuid.uuid4().hex}"

    def cancel_cleanup(self) -> None:
        """Make `cleanup` leave the directory, because it has the only copy of some output."""
        self.cleanup_paths = [path for path in self.cleanup_paths if path != self.path]

    @abstractmethod
    def create_directory(self) -> None:
        """Create the directory, which only its owner can enter, and any missing parents."""

    @abstractmethod
    def cleanup(self) -> None:
        """Delete `cleanup_paths`. Raise no error."""


class FileSystem(ABC):
    """A failed operation raises OSError or JobError."""

    @abstractmethod
    def has_atomic_rename(self) -> bool:
        """Return false if renaming a directory may copy its files one by one."""

    @abstractmethod
    def start_listing(self, *paths: str) -> Callable[[], list[DirectoryListing]]:
        """Start to list `paths`, and return a function that waits for their listings."""

    @abstractmethod
    def resolve_path(self, path: str) -> str:
        """Return the absolute form of `path`, without a scheme, a host or symbolic links."""

    @abstractmethod
    def find_overlapping_input(self, path: str, inputs: InputListing) -> str | None:
        """Return an input path that is `path`, or is above or below it."""

    @abstractmethod
    def find_aliased_input(self, directory: DirectoryListing, inputs: InputListing) -> str | None:
        """Return an input file that is also in `directory`, under another path."""

    @abstractmethod
    def is_read_only(self, path: str) -> bool:
        """Return whether the directory `path` is known not to be writable."""

    @abstractmethod
    def create_empty_file(self, path: str) -> None: ...

    @abstractmethod
    def sync_files(self, directory: DirectoryListing) -> None:
        """Make the files in `directory` survive a power failure."""

    @abstractmethod
    def copy_permissions(self, old: DirectoryListing, new: DirectoryListing) -> None:
        """Give `new` the permissions of `old`, and its files those common to the parts of `old`."""

    @abstractmethod
    def rename_directory(self, source: str, destination: str) -> None:
        """Raise FileExistsError if `destination` exists. Hadoop requires equal base names."""

    @abstractmethod
    def discard_directory(self, path: str) -> None:
        """Move `path` to the trash, or delete it if the file system has none."""


def find_nested_path(path: str, candidates: Iterable[str]) -> str | None:
    """Return the first of `candidates` that is at, above or below `path`. All are absolute.

    >>> find_nested_path("/a/b", ["/a/bc", "/a"])
    '/a'
    """
    for candidate in candidates:
        if os.path.commonpath([path, candidate]) in (path, candidate):
            return candidate
    return None
