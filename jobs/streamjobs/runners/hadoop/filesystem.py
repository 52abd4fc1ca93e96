"""A file system that Hadoop's client reaches, for `OutputCommitter`."""

from __future__ import annotations

import logging
import posixpath
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

from streamjobs.errors import JobError
from streamjobs.mapreduce.hadoop_env import escape_glob, get_uri_path
from streamjobs.runners.files import FileStatus
from streamjobs.runners.filesystem import (
    PART_PREFIX,
    DirectoryListing,
    FileSystem,
    find_nested_path,
)
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.fs_shell import FsShellQuery, parse_listing, start_version_query
from streamjobs.runners.hadoop.uris import get_parent_uri, split_uri
from streamjobs.runners.hadoop.webhdfs import ResponseLostError, WebHdfsError
from streamjobs.runners.inputs import InputListing
from streamjobs.runners.local_filesystem import LocalFileSystem, list_directory
from streamjobs.runners.permissions import Permissions, intersect_permissions

log = logging.getLogger(__name__)

_ATOMIC_RENAME_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs")
_DEFAULT_NAMENODE_PORT = 8020
_ACL_ENTRIES = re.compile(r"^(?:(?:default|user|group|mask|other):.*\n?)+", re.MULTILINE)


def normalize_output_uri(uri: str, option: str) -> str:
    """Return the value of `option` in normal form. Raise JobError if Hadoop cannot write to it."""
    _, path = split_uri(uri)
    base_name = posixpath.basename(path)
    if base_name in ("", ".", "..") or "${" in uri or ":" in path:
        raise JobError(f"Hadoop cannot write to a directory named {uri}: choose another {option}")
    return posixpath.join(get_parent_uri(uri), base_name)


def start_listing(client: HadoopClient, *uris: str) -> Callable[[], list[DirectoryListing]]:
    """Start one command that lists `uris`, and return a function that waits for the listings."""
    with suppress(WebHdfsError):
        listings = [client.webhdfs.list_directory(uri) for uri in uris]
        return lambda: listings
    patterns = [escape_glob(uri) + suffix for uri in uris for suffix in ("", "/*")]
    query = FsShellQuery(client, ["-ls", "-d"], patterns)

    def wait_for_listings() -> list[DirectoryListing]:
        results = [parse_listing(lines) for lines in query.get_results()]
        return [
            DirectoryListing(uri, statuses[0] if statuses else None, children)
            for uri, statuses, children in zip(uris, results[::2], results[1::2])
        ]

    return wait_for_listings


class HadoopFileSystem(FileSystem):
    """The file system that contains `uri`."""

    def __init__(self, client: HadoopClient, uri: str) -> None:
        self._client = client
        self._uri, _ = split_uri(uri)
        # Hadoop's commands do not see a local file's inode or ACL.
        self._local = LocalFileSystem() if self._uri.startswith("file:") else None
        self._df_command = None if self._uri else client.start_command("fs", "-df", "/")

    def has_atomic_rename(self) -> bool:
        return (self._uri or self._default_uri).partition(":")[0] in _ATOMIC_RENAME_SCHEMES

    def has_uri(self, file_system_uri: str) -> bool:
        """Return whether `file_system_uri`, from `split_uri`, is certain to name this one."""
        if file_system_uri == self._uri:
            return True
        return self._qualify_uri(file_system_uri) == self._qualify_uri(self._uri)

    def start_listing(self, *paths: str) -> Callable[[], list[DirectoryListing]]:
        return start_listing(self._client, *paths)

    def resolve_path(self, path: str) -> str:
        _, path = split_uri(path)
        base = "/" if path.startswith("/") else self._working_directory
        absolute_path = posixpath.normpath(posixpath.join(base, path))
        return self._local.resolve_path(absolute_path) if self._local else absolute_path

    def to_uri(self, path: str) -> str:
        if self._df_command:
            self._df_command.check_status()
        return (self._uri or self._default_uri) + self.resolve_path(path)

    def find_overlapping_input(self, path: str, inputs: InputListing) -> str | None:
        _, path = split_uri(path)
        uris = [*inputs.protected_uris, *(file.path for file in inputs.cluster_files.values())]
        input_paths = [
            input_path
            for file_system_uri, input_path in map(split_uri, uris)
            if may_be_same_file_system(file_system_uri, self._uri)
        ]
        if input_paths and (nested_path := find_nested_path(self.resolve_path(path), input_paths)):
            return nested_path
        return self._local.find_overlapping_input(path, inputs) if self._local else None

    def find_aliased_input(self, directory: DirectoryListing, inputs: InputListing) -> str | None:
        """Hosts, schemes and mounts give a file other URIs, so compare sizes and times instead."""
        if self._local and (path := self._local.find_aliased_input(_list_local(directory), inputs)):
            return path
        sizes = {file.size for file in directory.children} - {0}
        cluster_uris = [file.path for file in inputs.cluster_files.values() if file.size in sizes]
        local_files = [file for file in inputs.local_files.values() if file.size in sizes]
        if not (cluster_uris or local_files):
            return None
        output_uris = [file.path for file in directory.children]
        versions = start_version_query(self._client, output_uris + cluster_uris)()
        inputs_by_version = dict(zip(versions[len(output_uris) :], cluster_uris))
        for file in local_files:
            assert file.local_stat
            milliseconds = file.local_stat.st_mtime_ns // 10**6
            # Java 8 truncates a local file's time to whole seconds.
            for modification_time in (milliseconds, milliseconds // 1000 * 1000):
                inputs_by_version[f"{file.size} {modification_time}"] = file.path
        for version in versions[: len(output_uris)]:
            if version and version in inputs_by_version:
                return inputs_by_version[version]
        return None

    def is_read_only(self, path: str) -> bool:
        return False  # only the rename can tell

    def create_empty_file(self, path: str) -> None:
        self._client.run_command("fs", "-touchz", escape_glob(path))

    def sync_files(self, directory: DirectoryListing) -> None:
        """Do nothing: Hadoop's client has no such command."""

    def copy_permissions(self, old: DirectoryListing, new: DirectoryListing) -> None:
        if self._local:
            self._local.copy_permissions(_list_local(old), _list_local(new))
            return
        assert old.status and new.status
        old_pattern, new_pattern = escape_glob(old.path), escape_glob(new.path)
        part_permissions = self._read_permissions(old.parts, f"{old_pattern}/{PART_PREFIX}*")
        if common := intersect_permissions(part_permissions):
            self._apply_permissions(f"{new_pattern}/*", common, new.children[0])
        directory_permissions = self._read_permissions([old.status], old_pattern)[0]
        self._apply_permissions(new_pattern, directory_permissions, new.status)

    def rename_directory(self, source: str, destination: str) -> None:
        try:
            self._client.webhdfs.rename_path(source, destination)
        except ResponseLostError:
            try:
                self._run_move_command(source, destination)
            except (JobError, FileExistsError):
                old, new = self.start_listing(source, destination)()
                if old.status or not new.status:  # otherwise, the request was executed
                    raise
        except WebHdfsError:
            self._run_move_command(source, destination)

    def _run_move_command(self, source: str, destination: str) -> None:
        # Given `destination` itself, Hadoop would move `source` inside it if it has just appeared.
        parent = get_parent_uri(destination)
        try:
            self._client.run_command("fs", "-mv", escape_glob(source), escape_glob(parent))
        except JobError as error:
            if "File exists" in str(error):
                raise FileExistsError(destination) from error
            raise

    def discard_directory(self, path: str) -> None:
        command = self._client.run_command("fs", "-rm", "-r", escape_glob(path))
        output = "\n".join([*command.read_stdout(), *command.stderr_lines])
        if match := re.search("to trash at: (.+)", output):
            log.info("The previous output is in the trash, at %s", match[1])

    def _qualify_uri(self, file_system_uri: str) -> str:
        """Add the scheme and host that Hadoop assumes, and remove the port that it assumes."""
        scheme, _, authority = file_system_uri.partition(":")
        if not authority.strip("/") and scheme in ("", self._default_uri.partition(":")[0]):
            file_system_uri = self._default_uri
        return file_system_uri.lower().removesuffix(f":{_DEFAULT_NAMENODE_PORT}")

    @cached_property
    def _default_uri(self) -> str:
        """The default file system, or "" if it is unknown. It starts the last line of ``-df``."""
        command = self._df_command or self._client.start_command("fs", "-df", "/")
        lines = [] if command.wait() else list(command.read_stdout())
        return split_uri(lines[-1].partition(" ")[0])[0] if lines else ""

    @cached_property
    def _working_directory(self) -> str:
        """No command prints the base of relative paths, so parse it from an error message."""
        missing_name = f".streamjobs-{uuid.uuid4().hex}"
        command = self._client.start_command("fs", "-touchz", f"{missing_name}/absent")
        command.wait()
        if match := re.search(rf"`([\w+.-]+:/.*/){missing_name}", "\n".join(command.stderr_lines)):
            return unquote(get_uri_path(match[1]))
        raise command.build_error()

    def _read_permissions(self, files: list[FileStatus], pattern: str) -> list[Permissions]:
        """Return the permissions of `files`, which `pattern` matches, with their ACLs' entries."""
        listed = [file.permissions for file in files if file.permissions]
        if not any(permissions.acl for permissions in listed):
            return listed
        output = "\n".join(self._client.run_command("fs", "-getfacl", pattern).read_stdout())
        acls = {
            ",".join(re.sub("\t.*", "", entries).splitlines())  # a comment may follow a tab
            for entries in _ACL_ENTRIES.findall(output)
        }
        return [permissions._replace(acl=acl) for permissions in listed for acl in acls]

    def _apply_permissions(self, pattern: str, target: Permissions, sample: FileStatus) -> None:
        """Set `target` on the matches of `pattern`, but skip what `sample`, one of them, has."""
        client, current = self._client, sample.permissions
        assert current

        def try_command(*args: str) -> bool:
            return client.start_command("fs", *args, pattern).wait() == 0

        if target.owner != current.owner:
            try_command("-chown", target.owner)  # only the superuser may
        if target.group != current.group and not try_command("-chgrp", target.group):
            target = target.restrict_to_owner()
        if current.acl:
            client.run_command("fs", "-setfacl", "-b", pattern)
        if target.acl:
            client.run_command("fs", "-setfacl", "--set", target.acl, pattern)
        if current.acl or target.acl or target.mode != current.mode:
            client.run_command("fs", "-chmod", f"{target.mode:04o}", pattern)


def _list_local(directory: DirectoryListing) -> DirectoryListing:
    """Return the operating system's listing of `directory`, whose path is a ``file:`` URI."""
    return list_directory(get_uri_path(directory.path))


def may_be_same_file_system(first_uri: str, second_uri: str) -> bool:
    """Compare the schemes and the hosts of two file systems, where neither URI omits them.

    >>> [may_be_same_file_system("hdfs://a:1", uri) for uri in ("", "hdfs://", "hdfs://b", "s3a:")]
    [True, True, False, False]
    """
    first, second = (re.findall(r"([^:]*):?/*([^:]*)", uri)[0] for uri in (first_uri, second_uri))
    return all(left == right or not left or not right for left, right in zip(first, second))
