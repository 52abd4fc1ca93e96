"""Aggregation: of equal tokens before the mapper, and of the values of equal keys after it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import islice, repeat
from operator import add, itemgetter
from typing import Any

from streamjobs.errors import JobError
from streamjobs.mapreduce.batches import MAX_BATCH_CHARACTERS, MAX_BATCH_ITEMS, estimate_size

# What an entry occupies besides its key: a slot in a hash table, or in the lists that sort it
ENTRY_OVERHEAD_BYTES = 80


class Aggregator:
    """Merges the values of equal keys.

    :param merge_values: returns one value for two, in either order, as `Job.block_combiner` does
    """

    def __init__(self, merge_values: Callable[[Any, Any], Any] = add) -> None:
        self.merge_values = merge_values

    def merge_groups(self, sort_keys: list[Any], groups: Iterable[list[Any]]) -> Iterable[Any]:
        """Return one value for each of `sort_keys`, given a list of its values in `groups`."""
        return [reduce(self.merge_values, values) for values in groups]


class SumAggregator(Aggregator):
    def merge_groups(self, sort_keys: list[Any], groups: Iterable[list[int]]) -> Iterable[int]:
        return map(sum, groups)


class LeastRankAggregator(Aggregator):
    def merge_groups(self, sort_keys: list[Any], groups: Iterable[list[Any]]) -> Iterable[Any]:
        get_count = itemgetter(2)
        return [(*min(rows)[:2], sum(map(get_count, rows))) for rows in groups]


class HashAggregator:
    """Counts a map task's tokens in a hash table of about `memory_limit` bytes."""

    def __init__(self, memory_limit: int) -> None:
        self._counts: Counter[str] = Counter()
        self._memory_limit = memory_limit
        self._buffered_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._buffered_bytes > self._memory_limit

    def add_tokens(self, tokens: list[str]) -> None:
        previous_length = len(self._counts)
        try:
            self._counts.update(tokens)
            new_count = len(self._counts) - previous_length
            token_bytes = sum(map(str.__sizeof__, islice(reversed(self._counts), new_count)))
        except TypeError:
            invalid = next(token for token in tokens if not isinstance(token, str))
            raise JobError(f"a token must be text, not {invalid!r:.60}") from None
        self._buffered_bytes += token_bytes + new_count * ENTRY_OVERHEAD_BYTES

    def drain_table(self) -> Iterator[tuple[list[str], list[int]]]:
        """Empty the table. Yield batches of its tokens and counts, in order of first occurrence."""
        tokens, counts = list(self._counts), list(self._counts.values())
        self._counts.clear()
        self._buffered_bytes = start = 0
        while batch := tokens[start : start + MAX_BATCH_ITEMS]:
            while len(batch) > 1 and sum(map(len, batch)) > MAX_BATCH_CHARACTERS:
                batch = batch[: len(batch) // 2]
            stop = start + len(batch)
            tokens[start:stop] = repeat("", len(batch))  # so that the batch is freed after use
            yield batch, counts[start:stop]
            start = stop


class DuplicateFilter:
    """Drops repeated tokens where nothing is counted, with a set of about `memory_limit` bytes.

    >>> duplicate_filter = DuplicateFilter(1 << 20)
    >>> duplicate_filter.drop_duplicates(["a", "a"]), duplicate_filter.drop_duplicates(["a", "b"])
    (['a'], ['b'])
    """

    def __init__(self, memory_limit: int) -> None:
        self._seen: set[str] = set()
        self._memory_limit, self._buffered_bytes = memory_limit, 0

    def drop_duplicates(self, tokens: list[str]) -> list[str]:
        """Return every one of `tokens` that is new, and perhaps duplicates, in any order."""
        if self._buffered_bytes > self._memory_limit:
            self._seen, self._buffered_bytes = set(), 0
        new_tokens = list(set(tokens) - self._seen)
        self._seen.update(new_tokens)
        self._buffered_bytes += estimate_size(new_tokens) + ENTRY_OVERHEAD_BYTES * len(new_tokens)
        return new_tokens
