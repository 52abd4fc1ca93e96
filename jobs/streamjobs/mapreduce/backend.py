"""The operators on record batches: aggregate, sort, partition and serialize.

`ListBackend` needs only the standard library, and takes any key and value. `ArrowBackend` runs the
stages whose methods are library functions. To both, a key is only a sequence of bytes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

B = TypeVar("B")

LIST_TAG, ARROW_TAG = b"L", b"A"


class Backend(ABC, Generic[B]):
    """Operators on batches of type B. One that takes a list empties it, to free its memory."""

    tag: bytes  # marks the shuffle blocks that it serializes
    copy_count: int  # a task's memory limit covers this many copies of a buffer
    merge_bytes: int  # a reducer merges at least this much at a time

    @abstractmethod
    def aggregate_batches(self, batches: list[B]) -> B:
        """Return one record for each key of `batches`, in any order."""

    @abstractmethod
    def sort_batches(self, batches: list[B]) -> Iterator[B]:
        """Yield one record for each key of `batches`, in key order, in batches of some records."""

    @abstractmethod
    def partition_batch(self, batch: B, partition_count: int, by_prefix: bool) -> dict[int, B]:
        """Return the records of each partition that has any.

        The partition is the CRC-32 of a key or, with `by_prefix`, of its bytes before the first
        tab, modulo `partition_count`.
        """

    @abstractmethod
    def serialize_batch(self, batch: B, compress: bool) -> bytes:
        """Return `batch` as bytes. A backend with no fast codec ignores `compress`."""

    @abstractmethod
    def deserialize_batch(self, data: bytes) -> B: ...

    # Access to a batch

    @abstractmethod
    def count_records(self, batch: B) -> int: ...

    @abstractmethod
    def estimate_size(self, batch: B) -> int:
        """Return about how many bytes `batch` occupies while it is sorted."""

    @abstractmethod
    def slice_batch(self, batch: B, start: int, stop: int) -> B: ...

    @abstractmethod
    def get_key(self, batch: B, index: int) -> bytes: ...

    def count_keys_below(self, sorted_batch: B, key: bytes) -> int:
        low, high = 0, self.count_records(sorted_batch)
        if high and self.get_key(sorted_batch, high - 1) < key:
            return high
        while low < high:
            middle = (low + high) // 2
            if self.get_key(sorted_batch, middle) < key:
                low = middle + 1
            else:
                high = middle
        return low

    def split_batch(self, batch: B, max_bytes: int) -> Iterator[B]:
        """Yield slices of about `max_bytes`. One of over twice that has a single record."""
        record_count, size = self.count_records(batch), self.estimate_size(batch)
        if size > 2 * max_bytes and record_count > 1:
            step = max(1, record_count * max_bytes // size)
            for start in range(0, record_count, step):
                yield from self.split_batch(self.slice_batch(batch, start, start + step), max_bytes)
        elif record_count:
            yield batch
