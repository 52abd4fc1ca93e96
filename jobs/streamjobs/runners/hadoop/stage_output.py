"""Reads a stage's output from the cluster, with one JVM for any number of parts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO, NamedTuple

from streamjobs.mapreduce import framing, serialization
from streamjobs.mapreduce.counters import Counters
from streamjobs.mapreduce.hadoop_env import escape_glob
from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.spills import shuffle_locally
from streamjobs.mapreduce.task import merge_keyed_output
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.filesystem import start_listing
from streamjobs.runners.hadoop.fs_shell import open_files
from streamjobs.runners.parts import StagedParts, read_output, verify_parts


class StageOutput(NamedTuple):
    client: HadoopClient
    directory: str
    part_names: list[str]
    counters: Counters  # of the reducers that wrote the parts
    compression_suffix: str
    has_merge_keys: bool = False  # the parts contain records to merge, not plain lines
    keeps_cr: bool = False  # in those records' lines

    @property
    def parts(self) -> StagedParts:
        return StagedParts.from_counters(self.directory, self.part_names, self.counters)

    def verify_parts(self) -> None:
        """Raise InvalidPartsError unless the directory contains what the reducers reported."""
        [listing] = start_listing(self.client, self.directory)()
        verify_parts(listing, self.parts)

    def read_bytes(self) -> Iterator[bytes]:
        """Yield the job's output, merged if it has merge keys."""
        if self.has_merge_keys:
            with self.open_records() as records:
                yield from merge_keyed_output(records, self.keeps_cr)
        else:
            suffix = self.compression_suffix
            with self._open_parts() as pipe:
                yield from read_output(pipe, self.directory + suffix, bool(suffix))

    def open_records(self) -> AbstractContextManager[Iterator[bytes]]:
        """Download parts that contain sorted runs of shuffle records, and merge the runs."""

        def download_runs(write: Write) -> None:
            previous = b""
            with self._open_parts() as pipe:
                for record in framing.read_lines(pipe):
                    if record < previous:  # the next run starts
                        write(serialization.END_OF_RUN)
                    write(record)
                    previous = record

        return shuffle_locally(download_runs, self.client.temp_directory)

    def _open_parts(self) -> AbstractContextManager[IO[bytes]]:
        # Unlike a glob, explicit names make the command fail if a part is missing.
        directory = escape_glob(self.directory)
        return open_files(self.client, [f"{directory}/{name}" for name in self.part_names])
