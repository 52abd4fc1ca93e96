"""Verifies and reads the part files of a stage's output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from streamjobs.errors import JobError
from streamjobs.io.blocks import read_chunks
from streamjobs.mapreduce.counters import PART_BYTES, Counters
from streamjobs.runners.filesystem import DirectoryListing

_READ_BYTES = 1 << 20


class InvalidPartsError(JobError):
    """The output differs from what the reducers wrote."""


class StagedParts(NamedTuple):
    """The parts that a stage's reducers have written to `directory`."""

    directory: str
    names: Sequence[str]  # one for each reducer
    byte_count: int | None  # as the reducers reported it, unless Hadoop printed no counters

    @classmethod
    def from_counters(
        cls,
        directory: str,
        names: Sequence[str],
        counters: Counters,
        counter: tuple[str, str] = PART_BYTES,
    ) -> StagedParts:
        return cls(directory, names, counters.get(counter[0], {}).get(counter[1]))


def verify_parts(listing: DirectoryListing, parts: StagedParts) -> None:
    """Raise InvalidPartsError unless `listing` contains `parts`."""
    sizes = {file.name: file.size for file in listing.children}
    for name in parts.names:
        if name not in sizes:
            raise InvalidPartsError(
                f"the output is incomplete, and was not committed: {name} is missing"
            )
    actual_bytes = sum(sizes[name] for name in parts.names)
    if parts.byte_count not in (None, actual_bytes):
        raise InvalidPartsError(
            "the output is corrupt, and was not committed: the reducers wrote "
            f"{parts.byte_count:,} bytes, but the parts contain {actual_bytes:,}"
        )


def read_output(stream: IO[bytes], name: str, is_compressed: bool) -> Iterator[bytes]:
    """Yield the bytes of `stream`. If `is_compressed`, the suffix of `name` selects the codec."""
    if is_compressed:
        yield from read_chunks(stream, name)
    else:
        while chunk := stream.read(_READ_BYTES):
            yield chunk
