"""Counts n-grams as rows of word indexes, and joins only the distinct ones into text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import get_offsets
from streamjobs.io.arrow_counts import build_count_batch
from streamjobs.io.arrow_scan import slice_by_size
from streamjobs.io.arrow_tokenizer import ArrowTokenizer, Chunk, Run
from streamjobs.io.arrow_vocabulary import Vocabulary
from streamjobs.io.blocks import coalesce_blocks, to_bytes
from streamjobs.io.hash_table import HashTable, grow_array
from streamjobs.io.tokenizer import INNER_LINE_END

_MAX_BATCH_WORDS = 1 << 17  # in the n-grams that are looked up, or decoded, in one call
_RECORD_BLOCK_BYTES = 256 << 10  # of whole records, after which the table may be emptied


def count_ngrams(
    blocks: Iterable[bytes],
    tokenizer: ArrowTokenizer,
    memory_limit: int,
    length: int,
    delimiter: bytes,
    is_per_record: bool = False,
    on_words: Callable[[pa.BinaryArray, Any], None] | None = None,
) -> Iterator[Run]:
    r"""Count each sequence of `length` words in a line of `blocks`, joined by `delimiter`.

    The runs are as in `count_words`.

    :param is_per_record: count as `WordRule.extract_distinct_ngrams` does
    :param on_words: gets all words and their counts, in several calls

    >>> from streamjobs.io.tokenizer import WordRule
    >>> runs = count_ngrams([b"a a a\nb\n"], ArrowTokenizer(WordRule()), 1 << 20, 2, b" ")
    >>> [batch.to_pydict() for run in runs for batch in run]
    [{'key': [b'a a'], 'count': [2]}]
    """
    create_counter = partial(
        _RecordCounter if is_per_record else _NgramCounter, tokenizer, length, on_words
    )
    counter = create_counter(pa.array([], pa.binary()))
    for part in counter.split_input(blocks, tokenizer):
        counter.add_part(part)
        if counter.estimate_size() > memory_limit:
            run = counter.decode_counts(delimiter)
            counter = create_counter(counter.get_pending_words())
            yield run
    run = counter.decode_counts(delimiter)
    del counter  # frees the hash tables before the output buffer fills
    yield run


class _NgramCounter:
    """Counts n-grams of `length` words. The first chunk continues a line of `pending_words`."""

    _merges_words = False

    def __init__(
        self,
        tokenizer: ArrowTokenizer,
        length: int,
        on_words: Callable[[pa.BinaryArray, Any], None] | None,
        pending_words: pa.BinaryArray,
    ) -> None:
        self._tokenizer, self._length, self._on_words = tokenizer, length, on_words
        self._batch_length = max(1, _MAX_BATCH_WORDS // length)
        self._vocabulary = Vocabulary(tokenizer, self._merges_words)
        self._word_counts = np.zeros(0, np.int64)  # only for `on_words`
        self._pending_indexes = self._vocabulary.append_words(pending_words)
        self._width = (length + 1) // 2  # a uint64 holds two word indexes
        self._table, self._counts = HashTable(self._width), np.zeros(0, np.int64)

    @staticmethod
    def split_input(blocks: Iterable[bytes], tokenizer: ArrowTokenizer) -> Iterator[Any]:
        """Return the arguments of `add_part`. A new counter can take over after any of them."""
        return tokenizer.split_blocks(blocks)

    def estimate_size(self) -> int:
        count_bytes = self._counts.nbytes + self._word_counts.nbytes
        return self._vocabulary.estimate_size() + self._table.estimate_size() + count_bytes

    def get_pending_words(self) -> pa.BinaryArray:
        """Return the words of an unfinished line that start an n-gram with the next chunk's."""
        return self._vocabulary.words.take(self._pending_indexes)

    def add_part(self, part: Any) -> None:
        word_indexes, starts, _ = self._find_ngrams(part)
        for start in range(0, len(starts), self._batch_length):
            indexes = self._encode_ngrams(word_indexes, starts[start : start + self._batch_length])
            np.add.at(self._counts, indexes, 1)

    def decode_counts(self, delimiter: bytes) -> Run:
        """Call `on_words`. Return a run that keeps no reference to this counter."""
        words = self._vocabulary.words
        if self._on_words:
            word_counts = grow_array(self._word_counts, len(words))
            for rows in slice_by_size(np.diff(get_offsets(words))):
                self._on_words(words[rows], word_counts[: len(words)][rows])
        if self._length == 1:
            ngrams = np.arange(len(words), dtype=np.int32)[:, np.newaxis]
        else:
            ngrams = self._table.keys.view(np.int32)[:, : self._length]
        return _join_ngrams(ngrams, self._counts, words, delimiter)

    def _find_ngrams(self, chunk: Chunk) -> tuple[Any, Any, Any]:
        """Return the indexes of the words, and the offsets there of n-grams and of line ends."""
        word_indexes, line_ends = self._vocabulary.encode_chunk(chunk)
        if self._on_words:
            self._word_counts = grow_array(self._word_counts, len(self._vocabulary))
            np.add.at(self._word_counts, word_indexes, 1)
        if self._length == 1:
            return word_indexes, np.arange(len(word_indexes)), line_ends
        word_indexes = np.concatenate([self._pending_indexes, word_indexes], dtype=np.int32)
        line_ends += len(self._pending_indexes)
        last_line = word_indexes[line_ends[-1] if len(line_ends) else 0 :]
        self._pending_indexes = last_line[1 - self._length :]
        # No n-gram starts in a line's last `length` - 1 words.
        is_start = np.ones(len(word_indexes), bool)
        is_start[1 - self._length :] = False
        for distance in range(1, self._length):
            is_start[line_ends[line_ends >= distance] - distance] = False
        return word_indexes, is_start.nonzero()[0], line_ends

    def _encode_ngrams(self, word_indexes: Any, starts: Any) -> Any:
        """Return the index in `_counts` of the n-gram at each of `starts`."""
        if self._length == 1:
            self._counts = grow_array(self._counts, len(self._vocabulary))
            return word_indexes.take(starts)
        keys = np.zeros((len(starts), 2 * self._width), np.int32)
        for offset in range(self._length):
            keys[:, offset] = word_indexes[offset:].take(starts)
        indexes = self._table.encode_keys(keys.view(np.uint64))
        self._counts = grow_array(self._counts, len(self._table))
        return indexes


class _RecordCounter(_NgramCounter):
    """Counts the records that have each n-gram."""

    _merges_words = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._record_count = 0
        # For each n-gram, the number, from 1, of the latest record that had it and ended a batch
        self._last_records = np.zeros(0, np.int64)

    @staticmethod
    def split_input(blocks: Iterable[bytes], tokenizer: ArrowTokenizer) -> Iterator[Any]:
        return coalesce_blocks(blocks, _RECORD_BLOCK_BYTES)

    def estimate_size(self) -> int:
        return super().estimate_size() + self._last_records.nbytes

    def add_part(self, part: Any) -> None:
        """Count the block `part`. A record may be divided between its chunks and batches."""
        data, inner_line_end = np.frombuffer(part, np.uint8), to_bytes(INNER_LINE_END)
        is_record_end = data[(data == ord("\n")) | (data == ord(inner_line_end))] == ord("\n")
        line_records = np.append(0, is_record_end.cumsum())  # the record index of each line
        for chunk in self._tokenizer.split_blocks([part.replace(inner_line_end, b"\n")]):
            word_indexes, starts, line_ends = self._find_ngrams(chunk)
            line_lengths = np.diff(line_ends, prepend=0, append=len(word_indexes))
            word_records = line_records[: len(line_lengths)].repeat(line_lengths)
            line_records = line_records[len(line_ends) :]
            for start in range(0, len(starts), self._batch_length):
                batch = starts[start : start + self._batch_length]
                self._count_distinct(self._encode_ngrams(word_indexes, batch), word_records[batch])
        self._record_count += int(line_records[0])

    def _count_distinct(self, indexes: Any, records: Any) -> None:
        """Count each of `indexes` once for each of its `records`, which are ascending."""
        first_record, last_record = int(records[0]), int(records[-1])
        pairs = records << 32 | indexes
        pairs.sort()
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        indexes = pairs & 0xFFFFFFFF
        np.add.at(self._counts, indexes, 1)
        # Only the first record can have been in an earlier batch, and only the last in a later one.
        self._last_records = grow_array(self._last_records, len(self._counts))
        first = indexes[: pairs.searchsorted((first_record + 1) << 32)]
        self._counts[first] -= self._last_records[first] == self._record_count + first_record + 1
        last = indexes[pairs.searchsorted(last_record << 32) :]
        self._last_records[last] = self._record_count + last_record + 1


def _join_ngrams(ngrams: Any, counts: Any, words: pa.BinaryArray, delimiter: bytes) -> Run:
    """Yield the text and the count of each row of `ngrams`, which has indexes into `words`."""
    length = ngrams.shape[1]
    word_sizes = np.diff(get_offsets(words)) + len(delimiter)
    batch_length = max(1, _MAX_BATCH_WORDS // length)
    for start in range(0, len(ngrams), batch_length):
        batch = ngrams[start : start + batch_length]
        for rows in slice_by_size(word_sizes.take(batch).sum(axis=1)):
            ngram_words = words.take(batch[rows].ravel())
            offsets = np.arange(0, len(ngram_words) + 1, length, dtype=np.int32)
            texts = pc.binary_join(pa.ListArray.from_arrays(offsets, ngram_words), delimiter)
            yield build_count_batch(texts, counts[start:][rows])
