"""The file system of this machine, for `OutputCommitter`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from streamjobs.io.splits import get_display_name
from streamjobs.runners.files import FileStatus, get_file_id
from streamjobs.runners.filesystem import (
    DirectoryListing,
    FileSystem,
    StagingDirectory,
    find_nested_path,
)
from streamjobs.runners.inputs import InputListing
from streamjobs.runners.permissions import (
    apply_permissions,
    intersect_permissions,
    read_permissions,
)
from streamjobs.signals import defer_signals


def list_directory(path: str) -> DirectoryListing:
    """Return the listing of `path`. The size and `local_stat` of a symbolic link are its own."""
    if not os.path.lexists(path):
        return DirectoryListing(path, None, [])
    status = _get_status(path)
    names = os.listdir(path) if status.is_directory else []
    return DirectoryListing(path, status, [_get_status(os.path.join(path, name)) for name in names])


def _get_status(path: str) -> FileStatus:
    return FileStatus.from_stat(path, os.lstat(path))._replace(is_directory=os.path.isdir(path))


class LocalFileSystem(FileSystem):
    def has_atomic_rename(self) -> bool:
        return True

    def start_listing(self, *paths: str) -> Callable[[], list[DirectoryListing]]:
        return lambda: [list_directory(path) for path in paths]

    def resolve_path(self, path: str) -> str:
        return os.path.realpath(path)

    def find_overlapping_input(self, path: str, inputs: InputListing) -> str | None:
        # A link inside an input directory can lead anywhere, so each file's directory counts too.
        nested_files = {file.path for file in inputs.local_files.values()}
        nested_files.difference_update(inputs.protected_paths)
        directories = sorted({os.path.dirname(file_path) for file_path in nested_files})
        input_paths = [each for each in [*inputs.protected_paths, *directories] if each != "-"]
        return find_nested_path(os.path.realpath(path), map(os.path.realpath, input_paths))

    def find_aliased_input(self, directory: DirectoryListing, inputs: InputListing) -> str | None:
        """Links, mounts and redirections give a file other paths, but never another inode."""
        paths_by_id = {
            get_file_id(file.local_stat): file.path
            for file in inputs.local_files.values()
            if file.local_stat
        }
        for file in directory.children:
            if file.local_stat and (path := paths_by_id.get(get_file_id(file.local_stat))):
                return get_display_name(path)
        return None

    def is_read_only(self, path: str) -> bool:
        return not os.access(path, os.W_OK)

    def create_empty_file(self, path: str) -> None:
        Path(path).touch()

    def sync_files(self, directory: DirectoryListing) -> None:
        for name in os.listdir(directory.path):  # _SUCCESS is newer than the listing
            with open(os.path.join(directory.path, name), "rb") as file:
                os.fsync(file.fileno())

    def copy_permissions(self, old: DirectoryListing, new: DirectoryListing) -> None:
        if common := intersect_permissions(read_permissions(part.path) for part in old.parts):
            for name in os.listdir(new.path):
                apply_permissions(os.path.join(new.path, name), common)
        apply_permissions(new.path, read_permissions(old.path))

    def rename_directory(self, source: str, destination: str) -> None:
        try:
            os.rename(source, destination)
        except OSError as error:
            if os.path.lexists(destination):
                raise FileExistsError(destination) from error
            raise

    def discard_directory(self, path: str) -> None:
        shutil.rmtree(path, ignore_errors=True)


class LocalStagingDirectory(StagingDirectory):
    def __init__(self, parent: str) -> None:
        super().__init__(parent)
        self._created_parents = [
            ancestor for ancestor in Path(self.path).parents if not os.path.lexists(ancestor)
        ]

    def create_directory(self) -> None:
        with defer_signals():
            with suppress(FileExistsError):  # if the parent is a file, mkdir gives a clearer error
                os.makedirs(self.parent)
            os.mkdir(self.path, 0o700)
            self.cleanup_paths.append(self.path)

    def cleanup(self) -> None:
        with defer_signals():
            for path in self.cleanup_paths:
                shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):  # a parent that is not empty remains
                for parent in self._created_parents:
                    parent.rmdir()
