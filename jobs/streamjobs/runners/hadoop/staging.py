"""A run's private directory on the cluster, for uploads, intermediate data and staged output."""

from __future__ import annotations

import logging
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamjobs.cluster.home import Home
from streamjobs.errors import JobError
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.runners.filesystem import StagingDirectory
from streamjobs.runners.hadoop.client import ClusterUnreachableError, Command, HadoopClient
from streamjobs.runners.hadoop.install import read_site_file
from streamjobs.runners.hadoop.webhdfs import WebHdfsError

log = logging.getLogger(__name__)


class HadoopStagingDirectory(StagingDirectory):
    """`upload_input` creates the directory if it does not exist, which saves a command."""

    def __init__(self, client: HadoopClient, parent: str, is_hidden: bool) -> None:
        super().__init__(parent, is_hidden)
        self._client = client
        self._is_created = False

    @contextmanager
    def create_concurrently(self) -> Iterator[None]:
        """Try to create the directory, but no parent, while the ``with`` block runs.

        A failure is ignored: `upload_input` tries again, and reports it.
        """
        args = self._build_copy_args([self._create_local_copy(), self._create_local_copy()])
        self.cleanup_paths.append(self.path)
        command = self._client.start_command(*args)
        try:
            yield
        except JobError:
            self._wait_for_creation(command)
            raise
        self._wait_for_creation(command)

    def _wait_for_creation(self, command: Command) -> None:
        with suppress(ClusterUnreachableError):
            if command.wait() == 0:
                self._mark_created()
                return
        self.cancel_cleanup()

    def _mark_created(self) -> None:
        self._is_created = True
        settings = read_site_file(self._client.conf_directory, "core-site.xml")
        settings |= read_site_file(self._client.conf_directory, "hdfs-site.xml")
        self._client.webhdfs.find_namenode(settings, self.path)

    def create_directory(self) -> None:
        self._copy_directories([self._create_local_copy(), self._create_local_copy()])

    def upload_input(self, local_directory: str) -> str:
        """Move `local_directory` into the staging directory, and return its URI there.

        If it is empty, that URI may not exist.
        """
        base_name = os.path.basename(local_directory)
        uri = f"{self.path}/{base_name}"
        if self._is_created and not os.listdir(local_directory):
            return uri
        # A default ACL overrides the umask. So one command copies an empty directory with its
        # mode, and then a directory of the same name with the content.
        empty, populated = self._create_local_copy(), self._create_local_copy()
        os.rename(local_directory, os.path.join(populated, base_name))
        self._copy_directories([empty, populated])
        return uri

    def _build_copy_args(self, local_copies: list[str]) -> list[str]:
        """`local_copies` are two: with one and no parent, Hadoop would make the parent the copy."""
        sources = [f"file://{escape_glob(source)}" for source in local_copies]
        return ["fs", "-cp", "-pp", *sources, escape_glob(self.parent)]

    def _copy_directories(self, local_copies: list[str]) -> None:
        copy_args = self._build_copy_args(local_copies)
        is_first_upload = self.path not in self.cleanup_paths
        if is_first_upload:
            self.cleanup_paths.append(self.path)
        command = self._client.start_command(*copy_args)
        try:
            if command.wait():
                messages = command.get_error_messages()
                if not any("No such file or directory" in message for message in messages):
                    raise command.build_error()
                self._client.run_command("fs", "-mkdir", "-p", escape_glob(self.parent))
                self._client.run_command(*copy_args)
        except JobError:
            if is_first_upload and not self._client.has_connected:  # nothing was created
                self.cancel_cleanup()
            raise
        self._mark_created()

    def upload_output(self, local_directory: str) -> str:
        """Copy `local_directory` in, with the cluster's default permissions. Return its URI."""
        source = Path(local_directory).absolute().as_uri()
        self._client.run_command("fs", "-put", source, escape_glob(self.path))
        return f"{self.path}/{os.path.basename(local_directory)}"

    def cleanup(self) -> None:
        uris, self.cleanup_paths = self.cleanup_paths, []
        if not uris:
            return
        self._client.close_commands()
        self._client.retries_connections = False
        with suppress(WebHdfsError):
            for uri in uris:
                self._client.webhdfs.delete_path(uri)
            return
        patterns = [escape_glob(uri) for uri in uris]
        args = ["fs", "-rm", "-r", "-f", "-skipTrash", *patterns]
        try:
            # Retry once: an exiting application master may delete its own directory concurrently.
            if self._client.start_command(*args).wait():
                self._client.run_command(*args)
        except JobError as error:
            remedy = f"run hadoop {shlex.join(args)}"
            if self._client.is_one_node_cluster:
                Home.locate().schedule_removal(patterns)
                remedy = "the next 'streamjobs cluster up' will do it"
            log.warning("%s could not be removed (%s): %s", " and ".join(uris), error, remedy)

    def _create_local_copy(self) -> str:
        """Create an empty local directory with the staging directory's name and mode."""
        path = os.path.join(tempfile.mkdtemp(dir=self._client.temp_directory), self.name)
        os.mkdir(path, 0o700)
        return path
