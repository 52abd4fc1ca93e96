"""Merges the shuffle blocks of many sorted runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from streamjobs.errors import ShuffleOrderError
from streamjobs.mapreduce.backend import B, Backend


def merge_batches(backend: Backend[B], batches: Iterable[B]) -> Iterator[B]:
    """Merge sorted `batches`, given in order of their first keys, into ones that do not overlap.

    No later batch has a key below the next batch's first, so every key below that one is final.
    """
    pending: list[B] = []
    carried_bytes = new_bytes = 0  # of the pending batches from before the last merge, and after it
    previous_key = b""
    for batch in batches:
        first_key = backend.get_key(batch, 0)
        if first_key < previous_key:
            raise ShuffleOrderError("the keys are out of order")
        previous_key = first_key
        # Waiting until new records outweigh carried ones keeps the time linear.
        if new_bytes > max(backend.merge_bytes, 2 * carried_bytes):
            merged_batches, pending = backend.sort_batches(pending), []
            for merged in merged_batches:
                record_count = backend.count_records(merged)
                if final_count := backend.count_keys_below(merged, first_key):
                    yield backend.slice_batch(merged, 0, final_count)
                if final_count < record_count:
                    pending.append(backend.slice_batch(merged, final_count, record_count))
            carried_bytes, new_bytes = sum(map(backend.estimate_size, pending)), 0
        pending.append(batch)
        new_bytes += backend.estimate_size(batch)
    if pending:
        yield from backend.sort_batches(pending)
