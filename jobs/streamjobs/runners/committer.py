"""The commit protocol for -o and a side output: both appear complete, or neither does."""

from __future__ import annotations

import logging
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from streamjobs.errors import JobError, describe_error
from streamjobs.runners.filesystem import (
    DirectoryListing,
    FileSystem,
    StagingDirectory,
    find_nested_path,
)
from streamjobs.runners.inputs import InputListing
from streamjobs.runners.parts import StagedParts, verify_parts
from streamjobs.signals import defer_signals

log = logging.getLogger(__name__)

SUCCESS_MARKER = "_SUCCESS"
OUTPUT_OPTION = "-o"
_KNOWN_FORMAT_SUFFIXES = (".parquet", ".jsonl")  # a rerun may choose another format


class OutputSpec(NamedTuple):
    """An output directory, as the user named it."""

    option: str
    directory: str
    format_suffix: str  # of a part's name, before any suffix of a codec
    overwrite: bool  # existing output may be replaced


class OutputCommitter:
    """Checks one output directory before a job runs, and renames the job's output to it afterwards.

    :param path: the output directory, normalized for `file_system`
    :param staging: a directory beside `path`, in which the job writes
    """

    def __init__(
        self, file_system: FileSystem, spec: OutputSpec, path: str, staging: StagingDirectory
    ) -> None:
        self.file_system = file_system
        self.spec = spec
        self.path = path
        self.base_name = posixpath.basename(path)
        self.staging = staging
        self._has_input = True
        self._is_replacing = self._is_renamed = False
        self._backup_path: str | None = None  # of the previous output, once it is moved aside
        # On a cluster, this listing runs concurrently with that of the input.
        self._wait_for_listing = file_system.start_listing(path) if spec.overwrite else None

    def check_target(self, inputs: InputListing, exists: bool) -> None:
        """Raise JobError if the output directory overlaps `inputs`, or cannot be replaced.

        :param exists: whether it exists; used only without `overwrite`, where it saves a listing
        """
        self._has_input = inputs.main_file_count > 0
        self._reject_overlap(self.file_system.find_overlapping_input(self.path, inputs))
        if self._wait_for_listing:
            [target] = self._wait_for_listing()
            if target.status:
                self._check_replaceable(target)
                self._reject_overlap(self.file_system.find_aliased_input(target, inputs))
        elif exists:
            raise JobError(
                f"{self.spec.directory} already exists: "
                f"choose another {self.spec.option}, or pass --overwrite"
            )

    def build_creation_error(self, cause: object) -> JobError:
        """Return the error for a staging directory that could not be created."""
        return JobError(f"cannot create output directory '{self.spec.directory}': {cause}")

    # The steps of `commit_outputs`

    def prepare_rename(self, target: DirectoryListing, staged: DirectoryListing) -> None:
        """Check the output directory `target` again, and complete the directory `staged`."""
        file_system = self.file_system
        self._is_replacing = bool(target.status)
        if target.status:  # it may have been created or modified since `check_target`
            self._check_replaceable(target)
        has_marker = any(file.name == SUCCESS_MARKER for file in staged.children)
        if file_system.has_atomic_rename() and not has_marker:
            file_system.create_empty_file(f"{staged.path}/{SUCCESS_MARKER}")
        if target.status:
            file_system.sync_files(staged)  # the only other copy is about to be deleted
            file_system.copy_permissions(target, staged)

    def rename_output(self, staged_path: str) -> None:
        """Move any previous output aside, and rename `staged_path` to the output directory."""
        if self._is_replacing:
            backup_path = f"{self.staging.path}/{self.base_name}"
            self.file_system.rename_directory(self.path, backup_path)
            self._backup_path = backup_path
        self.file_system.rename_directory(staged_path, self.path)
        self._is_renamed = True

    def roll_back(self, staged_path: str) -> None:
        """Undo as much of `rename_output` as has been done."""
        if self._is_renamed:
            self.file_system.rename_directory(self.path, staged_path)
            self._is_renamed = False
        if self._backup_path:
            self.file_system.rename_directory(self._backup_path, self.path)
            self._backup_path = None

    def finish_commit(self) -> None:
        """Discard the previous output, and write the marker if that must follow the rename."""
        try:
            if self._backup_path:
                self.file_system.discard_directory(self._backup_path)
        except JobError as error:
            self.staging.cancel_cleanup()
            log.warning("The previous output is still in %s: %s", self._backup_path, error)
        if not self.file_system.has_atomic_rename():  # only the marker shows that it is complete
            self.file_system.create_empty_file(f"{self.path}/{SUCCESS_MARKER}")

    def describe_kept_output(self, staged_path: str) -> str:
        """Say where the new and the previous output are after a failed commit."""
        name = "output" if self.spec.option == OUTPUT_OPTION else f"{self.spec.option} output"
        description = f"the {name} is kept in {self.path if self._is_renamed else staged_path}"
        if self._backup_path:
            description += f", and the previous {name} in {self._backup_path}"
        return description

    def _reject_overlap(self, input_path: str | None) -> None:
        if input_path:
            raise JobError(
                f"the output directory {self.spec.directory} overlaps the input {input_path}: "
                "choose another"
            )

    def _check_replaceable(self, target: DirectoryListing) -> None:
        name = self.spec.directory
        if not self.spec.overwrite:
            raise FileExistsError(self.path)
        formats = "|".join(map(re.escape, [self.spec.format_suffix, *_KNOWN_FORMAT_SUFFIXES]))
        part = rf"part-(\w-)?\d{{5,}}({formats})?(\.(gz|zst|bz2|deflate))?"
        output_file_name = re.compile(rf"\.?({SUCCESS_MARKER}|{part})(\.crc)?")
        has_other_files = any(
            file.is_directory or not output_file_name.fullmatch(file.name)
            for file in target.children
        )
        if has_other_files or not (target.status and target.status.is_directory):
            raise JobError(
                f"{name} contains more than a job's output, so --overwrite will not replace it"
            )
        if target.parts and not self._has_input:
            raise JobError(
                f"the input has no files, so --overwrite will not replace {name}: "
                "check the input's path, or delete that output first"
            )
        if self.file_system.is_read_only(self.path):
            raise JobError(f"{name} cannot be replaced: it is read-only")


def check_targets(
    committers: Sequence[OutputCommitter], inputs: InputListing, existing_paths: Collection[str]
) -> None:
    """Raise JobError if an output directory overlaps `inputs` or another, or cannot be replaced."""
    for first, second in zip(committers, committers[1:]):
        first_path = first.file_system.resolve_path(first.path)
        if find_nested_path(first_path, [second.file_system.resolve_path(second.path)]):
            raise JobError(
                f"{second.spec.option} {second.spec.directory} overlaps "
                f"{first.spec.option} {first.spec.directory}: choose another"
            )
    for committer in committers:
        committer.check_target(inputs, committer.path in existing_paths)


def commit_outputs(outputs: Mapping[OutputCommitter, StagedParts]) -> None:
    """Verify each of `outputs`, and rename all or none. The first, which is -o, is renamed last.

    After any error but InvalidPartsError, the staged output is kept, and the message names it.
    """
    if not outputs:
        return
    first = next(iter(outputs))
    with keep_outputs_on_error(first, outputs):
        paths = [committer.path for committer in outputs]
        paths += [parts.directory for parts in outputs.values()]
        listings = first.file_system.start_listing(*paths)()
    targets, staged_listings = listings[: len(outputs)], listings[len(outputs) :]
    for staged, parts in zip(staged_listings, outputs.values()):
        verify_parts(staged, parts)
    for committer, target, staged in zip(outputs, targets, staged_listings):
        with keep_outputs_on_error(committer, outputs):
            committer.prepare_rename(target, staged)
    with defer_signals():
        for committer in reversed(list(outputs)):
            with keep_outputs_on_error(committer, outputs):
                committer.rename_output(outputs[committer].directory)
        for committer in reversed(list(outputs)):
            committer.finish_commit()


@contextmanager
def keep_outputs_on_error(
    current: OutputCommitter, outputs: Mapping[OutputCommitter, StagedParts]
) -> Iterator[None]:
    """After an error in a step of `current`, roll back all `outputs`, and keep them staged."""
    try:
        yield
    except (JobError, OSError) as error:
        cause = "it already exists" if isinstance(error, FileExistsError) else describe_error(error)
        clauses = [f"cannot commit output directory '{current.spec.directory}': {cause}"]
        for committer, parts in outputs.items():
            committer.staging.cancel_cleanup()
            with suppress(JobError, OSError):  # the message says what is where
                committer.roll_back(parts.directory)
            clauses.append(committer.describe_kept_output(parts.directory))
        raise JobError("; ".join(clauses)) from error
