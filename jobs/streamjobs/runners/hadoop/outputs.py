"""The output directories of a run on Hadoop, and the staging directories beside them.

Reducers write a side output into their attempt's directory, so that Hadoop commits exactly one
attempt's. It is therefore staged beside -o, and must be able to reach its target by a rename.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from streamjobs.errors import JobError
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.mapreduce.task import get_part_name
from streamjobs.runners.base import Runner
from streamjobs.runners.committer import (
    OutputCommitter,
    OutputSpec,
    commit_outputs,
    keep_outputs_on_error,
)
from streamjobs.runners.filesystem import DirectoryListing
from streamjobs.runners.hadoop.client import ClusterUnreachableError, HadoopClient
from streamjobs.runners.hadoop.filesystem import (
    HadoopFileSystem,
    may_be_same_file_system,
    normalize_output_uri,
    start_listing,
)
from streamjobs.runners.hadoop.listing import match_name
from streamjobs.runners.hadoop.staging import HadoopStagingDirectory
from streamjobs.runners.hadoop.uris import get_parent_uri, split_uri
from streamjobs.runners.inputs import is_uri
from streamjobs.runners.output_location import LocalOutputLocation, OutputLocation
from streamjobs.runners.parts import StagedParts

_CANNOT_RENAME_ACROSS = re.compile("target filesystem|encryption zone|across mount", re.IGNORECASE)


class HadoopOutputs:
    """Nothing but an empty `staging` is created on the cluster before `upload_input`.

    `staging` is where the stages write: beside -o, or else beside the side output.
    """

    def __init__(self, runner: Runner, client: HadoopClient) -> None:
        self._client = client
        self._file_systems: dict[str, HadoopFileSystem] = {}
        self._stagings: dict[str, HadoopStagingDirectory] = {}  # by their parents
        specs = runner.output_spec, runner.side_output_spec
        self.output, self.side_output = (spec and self._create_committer(spec) for spec in specs)
        self.committers = [each for each in (self.output, self.side_output) if each]
        if not self.committers:
            parent = runner.opts["hadoop_tmp_dir"]
            self._stagings[parent] = HadoopStagingDirectory(client, parent, is_hidden=False)
        stagings = list(self._stagings.values())
        self.staging, self._side_staging = stagings[0], stagings[-1]
        self._side_parent = ""  # in `_side_staging`, for the side output before its commit
        self._wait_for_stagings: Callable[[], list[DirectoryListing]] = list
        if len(self._file_systems) > 1 and not may_be_same_file_system(*self._file_systems):
            raise self._build_rename_error()

    def get_location(self, spec: OutputSpec, part_name: str) -> OutputLocation:
        file_system_uri, path = split_uri(spec.directory)
        if file_system_uri.startswith("file:"):
            return LocalOutputLocation(path, part_name)
        local_location = None if file_system_uri else LocalOutputLocation(path, part_name)
        file_system = self._file_systems[file_system_uri]
        return _HadoopOutputLocation(file_system, path, part_name, local_location)

    def find_cluster_side_input(self, args: Sequence[str], part_name: str) -> list[str]:
        """Return the cluster's URI for each of `args` that, as a local path, is a parent of -o.

        With no scheme, input is local and -o is not. But ``--exclude clean -o clean/today`` means
        the directory that earlier runs wrote to.
        """
        if not self.output or split_uri(directory := self.output.spec.directory)[0]:
            return []
        location = LocalOutputLocation(directory, part_name)
        normalize_path = os.path.abspath if os.path.isabs(directory) else os.path.relpath
        return [
            self._file_systems[""].to_uri(normalize_path(arg))
            for arg in args
            if not split_uri(arg)[0] and location.is_nested_in(arg)
        ]

    def upload_input(self, local_directory: str) -> str:
        """Move `local_directory` to `staging`, and return its URI there.

        The first call proves that each output can be written.
        """
        probe_name = ""
        if self.side_output and not self._side_parent:
            probe_name = os.path.basename(tempfile.mkdtemp(prefix="_", dir=local_directory))
        try:
            uri = self.staging.upload_input(local_directory)
        except JobError as error:
            if not self.committers or isinstance(error, ClusterUnreachableError):
                raise
            raise self.committers[0].build_creation_error(error) from error
        if probe_name:
            self._side_parent = f"{uri}/{probe_name}"
            if self._side_staging is not self.staging:
                self._move_side_parent(f"{self._side_staging.path}/{probe_name}")
        return uri

    def commit_parts(self, parts: StagedParts, side_parts: StagedParts) -> None:
        """Commit `parts` if the run has -o, and `side_parts` if it has a side output."""
        outputs = {self.output: parts} if self.output else {}
        if side_output := self.side_output:
            outputs[side_output] = side_parts
            directory = f"{self._side_parent}/{side_output.base_name}"
            with keep_outputs_on_error(side_output, outputs):
                self._move_directory(side_parts.directory, directory)
                outputs[side_output] = side_parts._replace(directory=directory)
                self._inherit_permissions(side_output, directory)
        commit_outputs(outputs)

    def cleanup(self) -> None:
        if self._side_staging is not self.staging:  # one command removes both
            self.staging.cleanup_paths += self._side_staging.cleanup_paths
            self._side_staging.cleanup_paths = []
        self.staging.cleanup()

    def _create_committer(self, spec: OutputSpec) -> OutputCommitter:
        uri = normalize_output_uri(spec.directory, spec.option)
        file_system_uri, parent = split_uri(uri)[0], get_parent_uri(uri)
        if file_system_uri not in self._file_systems:
            self._file_systems[file_system_uri] = HadoopFileSystem(self._client, uri)
        staging = HadoopStagingDirectory(self._client, parent, is_hidden=True)
        staging = self._stagings.setdefault(parent, staging)
        return OutputCommitter(self._file_systems[file_system_uri], spec, uri, staging)

    def _move_side_parent(self, destination: str) -> None:
        """Create the second staging directory, and prove that a rename can reach it."""
        try:
            self._side_staging.create_directory()
            self._move_directory(self._side_parent, destination)
        except ClusterUnreachableError:
            raise
        except JobError as error:
            if _CANNOT_RENAME_ACROSS.search(str(error)):
                raise self._build_rename_error() from error
            raise self.committers[-1].build_creation_error(error) from error
        self._side_parent = destination
        paths = self.staging.path, self._side_staging.path
        self._wait_for_stagings = start_listing(self._client, *paths)

    def _move_directory(self, source: str, destination: str) -> None:
        self._client.run_command("fs", "-mv", escape_glob(source), escape_glob(destination))

    def _inherit_permissions(self, side_output: OutputCommitter, directory: str) -> None:
        """Give `directory` the group and ACL that its own parent implies, not the parent of -o."""
        statuses = [listing.status for listing in self._wait_for_stagings()]
        permissions = [status.permissions for status in statuses if status and status.permissions]
        if len({each.group for each in permissions}) > 1 or any(each.acl for each in permissions):
            template = tempfile.mkdtemp(dir=self._client.temp_directory)
            Path(template, get_part_name(0)).touch()
            template_uri = self._side_staging.upload_output(template)
            listings = start_listing(self._client, template_uri, directory)()
            side_output.file_system.copy_permissions(*listings)

    def _build_rename_error(self) -> JobError:
        output, side_output = (committer.spec for committer in self.committers)
        return JobError(
            f"{side_output.option} {side_output.directory} cannot be committed with "
            f"-o {output.directory}: put both in one file system and encryption zone"
        )


class _HadoopOutputLocation(OutputLocation):
    """:param local_location: the same path on this machine, if it was given with no scheme"""

    def __init__(
        self,
        file_system: HadoopFileSystem,
        path: str,
        part_name: str,
        local_location: OutputLocation | None,
    ) -> None:
        super().__init__(part_name)
        self._file_system, self._path, self._local_location = file_system, path, local_location

    def contains_file(self, path: str) -> bool:
        if self._local_location and not is_uri(path):
            return self._local_location.contains_file(path)
        return split_uri(path)[1].startswith(f"{self._file_system.resolve_path(self._path)}/")

    def get_names_below(self, root: str) -> list[str] | None:
        if not is_uri(root):
            return self._local_location.get_names_below(root) if self._local_location else None
        file_system_uri, root_path = split_uri(root)
        path = Path(self._file_system.resolve_path(self._path))
        if path.is_relative_to(root_path) and self._file_system.has_uri(file_system_uri):
            return list(path.relative_to(root_path).parts)
        return None

    def match_name(self, name: str, pattern: str) -> bool:
        return match_name(name, pattern)
