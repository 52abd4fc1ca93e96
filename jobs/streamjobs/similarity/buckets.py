"""Turns the sorted entries of buckets into messages that propose pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.similarity import messages
from streamjobs.similarity.candidates import EXHAUSTIVE_LENGTH, CandidateFinder
from streamjobs.similarity.groups import find_changes, find_group_starts
from streamjobs.similarity.messages import CANDIDATE, ENTRY, LIMIT_REACHED
from streamjobs.similarity.sketches import IDENTICAL_SCORE

_MAX_BUCKET_LENGTH = 1 << 16  # a longer bucket is scanned in overlapping slices
_CHUNK_LENGTH = 1 << 14  # at most _MAX_BUCKET_LENGTH, so only a chunk's first bucket can be longer


class BucketScanner:
    """Yields CANDIDATE and LIMIT_REACHED messages, which do not depend on the batches' lengths."""

    def __init__(self, threshold: float, keeps_last: bool) -> None:
        self._threshold, self._keeps_last = threshold, keeps_last
        self._pending = np.empty(0, ENTRY)  # of the last bucket, which may continue

    def add_entries(self, entries: Any) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(entries), _CHUNK_LENGTH):
            chunk = messages.concat_entries(self._pending, entries[start : start + _CHUNK_LENGTH])
            # Of identical sets, the earliest is the others' match, and represents them.
            is_first = find_changes(chunk["bucket"]) | find_changes(chunk["set_hash"])
            if len(copies := np.flatnonzero(~is_first)):
                originals = find_group_starts(is_first)[copies]
                scores = np.full(len(copies), IDENTICAL_SCORE)
                yield from self._build_candidates(chunk["rank"], copies, originals, scores)
                chunk = messages.take_entries(chunk, np.flatnonzero(is_first))
            while np.count_nonzero(chunk["bucket"] == chunk["bucket"][0]) > _MAX_BUCKET_LENGTH:
                yield from self._scan_buckets(chunk[:_MAX_BUCKET_LENGTH])
                # The earliest row stays, so that one row is kept of any number of similar ones.
                earliest = messages.sort_ranks(chunk["rank"][:_MAX_BUCKET_LENGTH])[:1]
                remaining = np.arange(_MAX_BUCKET_LENGTH - EXHAUSTIVE_LENGTH, len(chunk))
                chunk = messages.take_entries(chunk, np.union1d(earliest, remaining))
            last_start = np.flatnonzero(find_changes(chunk["bucket"]))[-1]
            yield from self._scan_buckets(chunk[:last_start])
            self._pending = chunk[last_start:]

    def finish_bucket(self) -> Iterator[pa.RecordBatch]:
        return self._scan_buckets(self._pending)

    def _scan_buckets(self, entries: Any) -> Iterator[pa.RecordBatch]:
        is_first = find_changes(entries["bucket"])
        shared = np.flatnonzero(~(is_first & np.roll(is_first, -1)))  # most buckets have one entry
        if not len(shared):
            return
        entries = messages.take_entries(entries, shared)
        later, earlier, scores, limited = CandidateFinder(entries, self._threshold).find_pairs()
        yield from self._build_candidates(entries["rank"], later, earlier, scores)
        if len(limited):
            addresses = messages.format_addresses(entries["rank"][limited], self._keeps_last)
            yield messages.build_messages(addresses, LIMIT_REACHED)

    def _build_candidates(
        self, ranks: Any, later: Any, earlier: Any, scores: Any
    ) -> Iterator[pa.RecordBatch]:
        """Yield a message for each pair of indexes in `ranks`, unless both are of side input."""
        pairs = np.flatnonzero(messages.find_main_input(ranks)[later])
        for start in range(0, len(pairs), _CHUNK_LENGTH):
            part = pairs[start : start + _CHUNK_LENGTH]
            later_addresses, earlier_addresses = (
                messages.format_addresses(ranks[indexes[part]], self._keeps_last)
                for indexes in (later, earlier)
            )
            priorities = (IDENTICAL_SCORE - scores[part]).astype(">u2")
            yield messages.build_messages(later_addresses, CANDIDATE, priorities, earlier_addresses)
