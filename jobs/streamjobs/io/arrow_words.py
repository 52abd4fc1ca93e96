"""Counts raw tokens in arrays, and extracts the words of only the distinct ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import get_offsets
from streamjobs.io.arrow_counts import COUNT, KEY, build_count_batch, build_key_batch, sum_counts
from streamjobs.io.arrow_scan import slice_by_size
from streamjobs.io.arrow_tokenizer import ArrowTokenizer, Chunk, Run, decode_dictionary
from streamjobs.io.hash_table import grow_array
from streamjobs.io.token_dictionary import TokenDictionary

# If a full table had fewer occurrences per token than this, counting is bypassed for
# _BYPASS_FACTOR times as many tokens as filled the table.
_MIN_MEAN_COUNT, _BYPASS_FACTOR = 1.25, 16
_MAX_MEAN_PACKED_BYTES = 24  # Arrow's hash aggregation is faster for a chunk of longer tokens
_MIN_AGGREGATION_BYTES = 8 << 20
_MAX_MEAN_AGGREGATED_BYTES = 1 << 20  # longer tokens are too few to be worth their copies
_AGGREGATION_COPY_COUNT = 4  # of each token, while Arrow aggregates


def count_words(
    blocks: Iterable[bytes], tokenizer: ArrowTokenizer, memory_limit: int
) -> Iterator[Run]:
    r"""Count the words of `blocks`. A word may be in several rows.

    Yields a run whenever the counts exceed `memory_limit` bytes, and one at the end of the input.
    Exhaust a run before requesting the next.

    >>> from streamjobs.io.tokenizer import WordRule
    >>> runs = count_words([b"a a\n", b"A\n"], ArrowTokenizer(WordRule(ignore_case=True)), 1 << 20)
    >>> [batch.to_pydict() for run in runs for batch in run]
    [{'key': [b'a', b'a'], 'count': [2, 1]}]
    """
    chunks = tokenizer.split_blocks(blocks)
    counter = _TokenCounter(tokenizer)
    for chunk in chunks:
        counter.add_chunk(chunk)
        if counter.estimate_size() > memory_limit:
            yield counter.decode_counts()
            token_count, distinct_count = counter.token_count, len(counter)
            counter = _TokenCounter(tokenizer)
            if token_count < _MIN_MEAN_COUNT * distinct_count:
                yield _list_words(chunks, tokenizer, _BYPASS_FACTOR * token_count)
    yield counter.decode_counts()


def _list_words(chunks: Iterator[Chunk], tokenizer: ArrowTokenizer, token_count: int) -> Run:
    """Yield each word with a count of 1, until `token_count` tokens of `chunks` are consumed."""
    for chunk in chunks:
        words, _ = tokenizer.extract_words(chunk.get_tokens())
        yield build_key_batch(words)
        token_count -= len(chunk.starts)
        if token_count <= 0:
            return


class _TokenCounter:
    """Counts chunks of short tokens in a dictionary, and those of long tokens in Arrow."""

    def __init__(self, tokenizer: ArrowTokenizer) -> None:
        self._tokenizer = tokenizer
        self.token_count = 0
        self._dictionary, self._counts = TokenDictionary(), np.zeros(0, np.int64)
        self._batches: list[pa.RecordBatch] = []  # of long tokens and their counts
        self._buffered_bytes = self._aggregated_bytes = 0

    def __len__(self) -> int:
        return len(self._dictionary) + sum(map(len, self._batches))

    def estimate_size(self) -> int:
        dictionary_bytes = self._dictionary.estimate_size() + self._counts.nbytes
        return dictionary_bytes + _AGGREGATION_COPY_COUNT * self._buffered_bytes

    def add_chunk(self, chunk: Chunk) -> None:
        token_count = len(chunk.starts)
        self.token_count += token_count
        if chunk.lengths.sum() <= _MAX_MEAN_PACKED_BYTES * token_count:
            indexes = self._dictionary.encode_tokens(*chunk)
            self._counts = grow_array(self._counts, len(self._dictionary))
            np.add.at(self._counts, indexes, 1)
            return
        self._batches.append(build_key_batch(chunk.get_tokens()))
        self._buffered_bytes += self._batches[-1].nbytes
        if self._buffered_bytes > 2 * self._aggregated_bytes + _MIN_AGGREGATION_BYTES:
            self._aggregate_batches()

    def decode_counts(self) -> Run:
        for tokens, counts in self._decode_tokens():
            words, token_indexes = self._tokenizer.extract_words(tokens)
            yield build_count_batch(words, counts.take(token_indexes))

    def _decode_tokens(self) -> Iterator[tuple[pa.BinaryArray, Any]]:
        counts = self._counts
        for tokens in decode_dictionary(self._dictionary):
            yield tokens, counts[: len(tokens)]
            counts = counts[len(tokens) :]
        if self._buffered_bytes > self._aggregated_bytes:
            self._aggregate_batches()
        for batch in self._batches:
            for rows in slice_by_size(np.diff(get_offsets(batch[KEY]))):
                tokens = batch[KEY][rows]
                if len(tokens) < len(batch):  # the slice would keep all of `batch` in memory
                    tokens = pa.concat_arrays([tokens])
                yield tokens, batch[COUNT][rows].to_numpy()

    def _aggregate_batches(self) -> None:
        if sum(map(len, self._batches)) * _MAX_MEAN_AGGREGATED_BYTES < self._buffered_bytes:
            return
        totals = sum_counts(self._batches)
        self._batches = totals.to_batches()
        self._buffered_bytes = self._aggregated_bytes = totals.nbytes
