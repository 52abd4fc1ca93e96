"""Plans how each input file reaches a map task.

Hadoop's reader provides locality and splits, so it gets the large files that it reads correctly.
Tasks read the cluster's other files themselves, from manifests. Local files are uploaded in input
container files.
"""

from __future__ import annotations

import gzip
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from streamjobs.errors import JobError, UnsplittableInputError, build_file_changed_error
from streamjobs.io.blocks import HADOOP_CODEC_SUFFIXES, is_compressed, is_splittable_encoding
from streamjobs.io.splits import FileSplit, InputFile
from streamjobs.mapreduce import input_containers
from streamjobs.mapreduce.hadoop_env import normalize_ascii_path
from streamjobs.mapreduce.stage import Stage
from streamjobs.runners.files import create_file
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.fs_shell import start_version_query
from streamjobs.runners.hadoop.sizing import MIN_SPLIT_BYTES
from streamjobs.runners.progress import ProgressCallback
from streamjobs.runners.splits import (
    add_prefix,
    compute_splits,
    estimate_cost,
    open_split,
    open_whole_file,
)

# Each file that Hadoop reads needs a YARN container, and its name is sent to every task. Above this
# number, Hadoop gets only the files that must be split.
_MAX_DIRECT_FILE_COUNT = 1000
_UPLOAD_CHUNK_BYTES = 512 << 10


class InputPlan(NamedTuple):
    local_files: list[InputFile]
    direct_files: list[InputFile]  # on the cluster, read by Hadoop
    manifest_files: list[InputFile]  # on the cluster, read by the tasks
    input_bytes: int  # of all three, by `estimate_cost`
    split_bytes: int

    def write_task_inputs(
        self, stage: Stage, split_files: bool, directory: str, on_progress: ProgressCallback
    ) -> bool:
        """Write each map task's manifest or input container to the local `directory`.

        Return whether there are any. If `split_files` is false, no local file is split.
        """
        manifests, containers = [], []
        if self.manifest_files:
            manifests = compute_splits(self.manifest_files, self.split_bytes, split_files=False)
        # Hadoop requires some input, so a job with none gets one empty container.
        if self.local_files or not self.input_bytes:
            containers = compute_splits(
                self.local_files, self.split_bytes, split_files, stage.reads_tables, False
            )
        for index, splits in enumerate(manifests):
            lines = input_containers.serialize_manifest(split.file for split in splits)
            _write_task_input(directory, f"{input_containers.MANIFEST_PREFIX}{index}", [lines])
        for index, splits in enumerate(containers):
            sections = (_serialize_split(split, stage, on_progress) for split in splits)
            _write_task_input(directory, f"{input_containers.CONTAINER_PREFIX}{index}", sections)
        return bool(manifests or containers)


def plan_input(
    local_files: list[InputFile],
    cluster_files: list[InputFile],
    input_bytes: int,
    split_bytes: int,
    may_be_parquet: bool,
) -> InputPlan:
    """Divide `cluster_files` between Hadoop's reader and the tasks.

    :param may_be_parquet: any file may be Parquet, which Hadoop's reader would misread
    """
    path_counts = Counter(normalize_ascii_path(file.name) for file in cluster_files)

    def select_direct_files(min_bytes: int) -> list[InputFile]:
        # A task identifies a direct file by its normalized path, which must therefore be unique.
        return [
            file
            for file in cluster_files
            if path_counts[normalize_ascii_path(file.name)] == 1
            and _suits_hadoop_reader(file, min_bytes)
            and (not may_be_parquet or file.name.endswith(HADOOP_CODEC_SUFFIXES))
        ]

    direct_files = select_direct_files(min(split_bytes, MIN_SPLIT_BYTES))
    if len(direct_files) > _MAX_DIRECT_FILE_COUNT:
        direct_files = select_direct_files(2 * split_bytes)
    direct_indexes = {file.file_index for file in direct_files}
    manifest_files = [file for file in cluster_files if file.file_index not in direct_indexes]
    return InputPlan(local_files, direct_files, manifest_files, input_bytes, split_bytes)


def _suits_hadoop_reader(file: InputFile, min_bytes: int) -> bool:
    # Hadoop must accept the file as input, and pass its name to a task unchanged.
    if not file.size or file.is_parquet or posixpath.basename(file.name).startswith(("_", ".")):
        return False
    if "${" in file.name or not file.name.isprintable():
        return False
    if file.name.endswith(HADOOP_CODEC_SUFFIXES):
        return True
    # Hadoop silently skips a corrupt .bz2 block, and recognizes neither .xz nor uppercase suffixes.
    if is_compressed(file.name) and not file.name.endswith(".gz"):
        return False
    return estimate_cost(file) >= min_bytes and is_splittable_encoding(file.encoding)


def _serialize_split(
    split: FileSplit, stage: Stage, on_progress: ProgressCallback
) -> Iterator[bytes]:
    if split.file.is_parquet and stage.reads_columns:
        return input_containers.serialize_split(split, _read_undecoded(split, on_progress))
    if stage.reads_tables:
        split = add_prefix(split)
    reader = open_split(split, on_progress)
    try:
        blocks = stage.read_for_upload(reader)
    except JobError as error:
        if stage.reads_tables and not reader.is_whole_file:
            raise UnsplittableInputError from error
        raise
    text_file = split.file._replace(is_parquet=False)
    return input_containers.serialize_split(split._replace(file=text_file), blocks)


def _read_undecoded(split: FileSplit, on_progress: ProgressCallback) -> Iterator[bytes]:
    with open_whole_file(split, on_progress) as stream:
        yield from iter(partial(stream.read, _UPLOAD_CHUNK_BYTES), b"")


def _write_task_input(directory: str, name: str, sections: Iterable[Iterable[bytes]]) -> None:
    """Write one map task's input as gzip, which Hadoop never splits. Level 0 costs little."""
    path = os.path.join(directory, f"{name}.gz")
    with create_file(path) as file, gzip.open(file, "wb", compresslevel=0) as gzip_file:
        for lines in sections:
            gzip_file.writelines(lines)


class InputChangeDetector:
    """Hadoop splits a file by its size at submission, so it would misread one that changes."""

    def __init__(self, client: HadoopClient, files: Sequence[InputFile]) -> None:
        self._client, self._files = client, files
        self._wait_for_initial = self._start_query()
        self._wait_for_final: Callable[[], list[str]] | None = None

    def start_final_query(self) -> None:
        """Call this when the map tasks have finished. Later calls do nothing."""
        self._wait_for_final = self._wait_for_final or self._start_query()

    def check_unchanged(self) -> None:
        """Raise JobError if a file's size or modification time has changed since it was listed."""
        wait_for_final = self._wait_for_final or self._start_query()
        for file, initial, final in zip(self._files, self._wait_for_initial(), wait_for_final()):
            if initial != final or not final.startswith(f"{file.size} "):
                raise build_file_changed_error(file.name)

    def _start_query(self) -> Callable[[], list[str]]:
        return start_version_query(self._client, [file.name for file in self._files])
