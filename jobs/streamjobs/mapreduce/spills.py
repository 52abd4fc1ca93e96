"""The shuffle on one machine: spill files of sorted runs, merged as each reducer reads them.

Unlike Hadoop's shuffle, it has every run before it partitions, so each reducer gets a range of
keys. No key is hashed, and the concatenated parts are in key order.
"""

from __future__ import annotations

import heapq
import tempfile
from array import array
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, NamedTuple, Optional

from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.serialization import END_OF_RUN, get_first_key, is_metadata

KeyRange = tuple[Optional[bytes], Optional[bytes]]  # an inclusive and an exclusive bound
_MAX_SAMPLED_BLOCKS = 128


class SortedRun(NamedTuple):
    """Consecutive shuffle blocks of a spill file, in key order."""

    path: str
    offsets: Sequence[int]  # of each block, and of the end

    @property
    def block_count(self) -> int:
        return len(self.offsets) - 1

    def get_block_size(self, index: int) -> int:
        return self.offsets[index + 1] - self.offsets[index]

    def read_block(self, index: int) -> bytes:
        # The file is not kept open, so that no number of runs exhausts the file descriptors.
        with open(self.path, "rb", 0) as file:
            file.seek(self.offsets[index])
            return file.read(self.get_block_size(index))

    def read_first_key(self, index: int) -> bytes:
        return get_first_key(self.read_block(index))

    def read_range(self, low_key: bytes | None, high_key: bytes | None) -> Iterator[bytes]:
        """Return each block that may have a key from `low_key` to `high_key`."""
        start = 0 if low_key is None else max(0, self._count_blocks_below(low_key) - 1)
        stop = self.block_count if high_key is None else self._count_blocks_below(high_key)
        return map(self.read_block, range(start, stop))

    def _count_blocks_below(self, key: bytes) -> int:
        low, high = 0, self.block_count
        while low < high:
            middle = (low + high) // 2
            if self.read_first_key(middle) < key:
                low = middle + 1
            else:
                high = middle
        return low


class Spill:
    """The index of one task's output file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.metadata_records: list[bytes] = []
        self.runs: list[SortedRun] = []
        self.size = 0


class SpillWriter:
    """Writes a task's shuffle blocks to `file`, and indexes them in `spill`."""

    def __init__(self, file: IO[bytes]) -> None:
        self.spill = Spill(file.name)
        self._file = file
        self._run_offsets: array[int] | None = None

    def write(self, record: bytes) -> None:
        spill = self.spill
        if record == END_OF_RUN:
            self._run_offsets = None
        elif is_metadata(record):
            spill.metadata_records.append(record)
        else:
            if self._run_offsets is None:
                self._run_offsets = array("q", [spill.size])
                spill.runs.append(SortedRun(spill.path, self._run_offsets))
            spill.size += self._file.write(record)
            self._run_offsets.append(spill.size)


def sample_key_ranges(
    spills: Sequence[Spill], reducer_count: int, by_prefix: bool
) -> list[KeyRange]:
    """Return a key range for each reducer, each with about the same amount of data.

    With `by_prefix`, keys that are equal up to their first tab are in one range.
    """
    runs = [run for spill in spills for run in spill.runs]
    blocks = [(run, index) for run in runs for index in range(run.block_count)]
    if reducer_count == 1 or not blocks:
        return [(None, None)] * reducer_count
    sample = sorted(
        (run.read_first_key(index), run.get_block_size(index))
        for run, index in blocks[:: 1 + len(blocks) // _MAX_SAMPLED_BLOCKS]
    )
    cumulative_sizes = list(accumulate(size for _, size in sample))
    boundaries = []
    for partition in range(1, reducer_count):
        key, _ = sample[bisect(cumulative_sizes, cumulative_sizes[-1] * partition // reducer_count)]
        boundaries.append(b"".join(key.partition(b"\t")[:2]) if by_prefix else key)
    boundaries.sort()
    return list(zip([None, *boundaries], [*boundaries, None]))


def merge_spills(spills: Sequence[Spill], key_range: KeyRange) -> Iterator[bytes]:
    """Yield the metadata records, then each block that may have a key in `key_range`, in order."""
    for spill in spills:
        yield from spill.metadata_records
    yield from heapq.merge(*(run.read_range(*key_range) for spill in spills for run in spill.runs))


@contextmanager
def shuffle_locally(
    write_runs: Callable[[Write], object], directory: str | None = None
) -> Iterator[Iterator[bytes]]:
    """Spill what `write_runs` writes to a temporary file in `directory`, and yield it merged."""
    with tempfile.NamedTemporaryFile(dir=directory) as file:
        writer = SpillWriter(file)
        write_runs(writer.write)
        file.flush()
        yield merge_spills([writer.spill], (None, None))
