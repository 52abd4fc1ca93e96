"""Keeps the libraries' archives in the user's home directory on the cluster.

YARN unpacks a private archive once for each user, node, URI and modification time. So an archive
is never replaced: it is uploaded under a unique name, and renamed unless another run was faster.
"""

from __future__ import annotations

import logging
import os
import stat
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamjobs.errors import JobError
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.runners.archive import JobArchive
from streamjobs.runners.filesystem import StagingDirectory
from streamjobs.runners.hadoop.client import ClusterUnreachableError, HadoopClient
from streamjobs.runners.hadoop.fs_shell import FsShellQuery

if TYPE_CHECKING:
    from streamjobs.runners.distributions import Distribution

log = logging.getLogger(__name__)

CACHE_DIRECTORY = ".streamjobs-libraries"  # Hadoop resolves it against the home directory

_HOME = "."
_STATUS_FORMAT = "%a/%u/%n"  # the octal mode, whose group bits are an ACL's mask; owner; base name


class LibraryCache:
    """Provides the archives of `JobArchive.distributions`. Without any, it runs no command."""

    def __init__(self, client: HadoopClient, staging: StagingDirectory) -> None:
        self._client = client
        self._staging = staging
        self._archive: JobArchive | None = None  # that of `_query` and `_uris`
        self._query: FsShellQuery | None = None
        self._uris: dict[str, str] | None = None

    def start_query(self, archive: JobArchive) -> None:
        """Start the only command that a run needs if the cache has the archives."""
        if archive is not self._archive:  # a restarted job may need other libraries
            distributions = list(archive.distributions.values())
            self._archive, self._uris = archive, None
            self._query = self._start_status_query(distributions) if distributions else None

    def publish_archives(self, archive: JobArchive) -> dict[str, str]:
        """Upload what the cache lacks. Return the URIs by their names in a task's directory."""
        self.start_query(archive)
        if self._query and self._uris is None:
            distributions = archive.distributions
            try:
                self._fill_cache(self._query, list(distributions.values()))
                self._uris = {name: _get_path(item) for name, item in distributions.items()}
            except ClusterUnreachableError:
                raise
            except JobError as error:
                log.warning(
                    "Libraries cannot be cached in %s in your home directory on the cluster, so "
                    "each job uploads those that it needs: %s",
                    CACHE_DIRECTORY,
                    error,
                )
                # Hadoop copies a local archive to the job's own private directory.
                directory = tempfile.mkdtemp(dir=self._client.temp_directory)
                self._uris = {
                    name: Path(distributions[name].write_zip(directory)).absolute().as_uri()
                    for name in archive.list_needed_directories()
                }
        return self._uris or {}

    def _fill_cache(self, query: FsShellQuery, distributions: list[Distribution]) -> None:
        """Raise JobError unless the cache is private, and has `distributions` afterwards."""
        paths = _find_private_paths(query, distributions)
        missing = [item for item in distributions if _get_path(item) not in paths]
        if not missing:
            return
        if _HOME not in paths:
            self._client.run_command("fs", "-mkdir", "-p", _HOME)
        upload_path = self._upload_archives(missing)
        rename = self._client.start_command("fs", "-mv", f"{upload_path}/*", CACHE_DIRECTORY)
        rename.wait()  # it fails for an archive that a concurrent run has uploaded
        paths = _find_private_paths(self._start_status_query(distributions), distributions)
        if not paths.issuperset(map(_get_path, distributions)):
            raise rename.build_error()

    def _upload_archives(self, distributions: list[Distribution]) -> str:
        """Upload the archives to a new subdirectory of the cache, and return its path."""
        names = ", ".join(item.name for item in distributions)
        log.info("Uploading %s to %s, for this and later jobs", names, CACHE_DIRECTORY)
        upload_path = f"{CACHE_DIRECTORY}/upload-{uuid.uuid4().hex}"
        self._staging.cleanup_paths.append(upload_path)
        with tempfile.TemporaryDirectory(dir=self._client.temp_directory) as directory:
            # A default ACL overrides the umask, so an empty directory sets the mode first.
            sources = [f"{directory}/{name}/{CACHE_DIRECTORY}" for name in ("empty", "populated")]
            local_path = f"{directory}/populated/{upload_path}"
            for path in *sources, local_path:
                os.makedirs(path, 0o700)
            for distribution in distributions:
                distribution.write_zip(local_path)
            patterns = [f"file://{escape_glob(source)}" for source in sources]
            self._client.run_command("fs", "-cp", "-pp", *patterns, _HOME)
        return upload_path

    def _start_status_query(self, distributions: Sequence[Distribution]) -> FsShellQuery:
        return FsShellQuery(self._client, ["-stat", _STATUS_FORMAT], _list_paths(distributions))


def _get_path(distribution: Distribution) -> str:
    return f"{CACHE_DIRECTORY}/{distribution.zip_name}"


def _list_paths(distributions: Sequence[Distribution]) -> list[str]:
    return [_HOME, CACHE_DIRECTORY, *map(_get_path, distributions)]


def _find_private_paths(query: FsShellQuery, distributions: Sequence[Distribution]) -> set[str]:
    """Return the paths of `query` that exist.

    Raise JobError if another user could replace one, since tasks would run that user's code.
    """
    existing_paths, user = set(), None
    for path, lines in zip(_list_paths(distributions), query.get_results()):
        if not lines:
            continue
        mode, owner, base_name = lines[0].split("/")
        if path == _HOME:
            user = base_name  # no command prints the user's name, but Hadoop derives this from it
        description = "your home directory" if path == _HOME else path
        if owner != user:
            raise JobError(f"{description} belongs to {owner}")
        if int(mode, 8) & (stat.S_IWGRP | stat.S_IWOTH):
            raise JobError(f"other users can write to {description}, whose mode is {mode}")
        existing_paths.add(path)
    return existing_paths
