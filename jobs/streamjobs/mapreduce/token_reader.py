"""The input side of a map task: from splits to the tokens that its mapper gets."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, starmap
from typing import Any

from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.aggregation import DuplicateFilter, HashAggregator
from streamjobs.mapreduce.counters import DUPLICATES, READ, RECORDS, TaskContext
from streamjobs.mapreduce.stage import FLUSH, Flush, Stage, TokenCounts
from streamjobs.mapreduce.validation import iter_token_lists

_ARROW_FILTER_FRACTION = 0.75  # of the memory limit; the output buffer has its own


class TokenReader:
    """Tokenizes splits for `stage`, and counts equal tokens in about `memory_limit` bytes."""

    def __init__(self, stage: Stage, memory_limit: int, context: TaskContext) -> None:
        self._stage, self._memory_limit, self._context = stage, memory_limit, context
        self.current_split: SplitReader | None = None

    def read_distinct_tokens(
        self, splits: Iterable[SplitReader], spill: Callable[[], None]
    ) -> Iterator[TokenCounts]:
        """Yield the distinct tokens of `splits`, numbered in order of first occurrence.

        `spill` is called after the tokens of each full hash table have been consumed.
        """
        for record_index, group in _group_consecutive_splits(splits):
            for item in self._count_tokens(self._track_splits(group)):
                if isinstance(item, Flush):
                    spill()
                elif item.tokens:
                    record_indexes = range(record_index, record_index + len(item.tokens))
                    record_index = record_indexes.stop
                    yield TokenCounts(item.tokens, item.counts, record_indexes)

    def read_each_token(self, splits: Iterable[SplitReader]) -> Iterator[TokenCounts]:
        """Yield every token of `splits` in input order, each with a count of 1."""
        for split in self._track_splits(splits):
            record_index = split.first_record_index
            for tokens in iter_token_lists(self._stage.block_mapper, [split]):
                counts = [1] * len(tokens) if self._stage.aggregator else None
                yield TokenCounts(tokens, counts, range(record_index, record_index + len(tokens)))
                record_index += len(tokens)

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[Any]:
        """Yield the mapper's pairs for `splits` as Arrow batches, without calling it."""
        from streamjobs.io.arrow_counts import build_key_batch
        from streamjobs.mapreduce.arrow_filter import ArrowDuplicateFilter

        assert self._stage.input_format
        duplicate_filter = ArrowDuplicateFilter(int(self._memory_limit * _ARROW_FILTER_FRACTION))
        for batch in self._stage.input_format.read_arrow_pairs(self._track_splits(splits)):
            if self._stage.counts_duplicates:
                self._context.count_dropped(DUPLICATES, len(batch))
            if batch.num_columns == 1:
                batch = build_key_batch(duplicate_filter.drop_duplicates(batch.column(0)), False)
            yield batch

    def _count_tokens(self, splits: Iterable[SplitReader]) -> Iterator[TokenCounts | Flush]:
        stage, table = self._stage, HashAggregator(self._memory_limit)
        duplicate_filter = DuplicateFilter(self._memory_limit)
        if stage.input_format:
            items = stage.input_format.tokenize_splits(splits)
        else:
            items = iter_token_lists(stage.block_mapper, splits)
        for item in items:
            if isinstance(item, (TokenCounts, Flush)):
                yield item
                continue
            if stage.counts_duplicates:
                self._context.count_dropped(DUPLICATES, len(item))
            if stage.aggregator is None:
                yield TokenCounts(duplicate_filter.drop_duplicates(item), None)
                continue
            table.add_tokens(item)
            if table.is_full:
                yield from starmap(TokenCounts, table.drain_table())
                yield FLUSH
        yield from starmap(TokenCounts, table.drain_table())

    def _track_splits(self, splits: Iterable[SplitReader]) -> Iterator[SplitReader]:
        """Yield `splits`. Describe each in the jobconf while it is read, then count its records."""
        for split in splits:
            self.current_split = split
            for name, value in (
                ("file", split.name),
                ("start", split.start),
                ("length", split.length),
            ):
                os.environ[f"mapreduce_map_input_{name}"] = str(value)
                # Streaming sets this too, perhaps to an input container, and mrjob would prefer it.
                os.environ.pop(f"map_input_{name}", None)
            yield split
            self._context.increment(RECORDS, READ, split.records_read)
        self.current_split = None


def _group_consecutive_splits(
    splits: Iterable[SplitReader],
) -> Iterator[tuple[int, Iterator[SplitReader]]]:
    """Yield at least one group of `splits`, each with its first record index.

    Record indexes continue across splits with consecutive `file_index`. After a gap, where another
    task has the input, they restart at `split.first_record_index`.
    """
    group_start = file_index = -2

    def get_group_start(split: SplitReader) -> int:
        nonlocal group_start, file_index
        if split.file_index > file_index + 1:
            group_start = split.first_record_index
        file_index = split.file_index
        return group_start

    yield from groupby(splits, get_group_start)
    if group_start < 0:
        yield 0, iter(())
