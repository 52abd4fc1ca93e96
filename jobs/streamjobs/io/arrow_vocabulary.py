"""Encodes the words of a chunk of text as indexes, and normalizes only each distinct token."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import build_array, get_buffers
from streamjobs.io.arrow_tokenizer import ArrowTokenizer, Chunk, decode_dictionary
from streamjobs.io.hash_table import grow_array
from streamjobs.io.token_dictionary import TokenDictionary


class Vocabulary:
    """Maps raw tokens to the indexes of their words.

    :param merges_words: give one index to equal words of unequal tokens
    """

    def __init__(self, tokenizer: ArrowTokenizer, merges_words: bool) -> None:
        self._tokenizer = tokenizer
        self._word_dictionary = TokenDictionary() if merges_words else None
        self._dictionary = TokenDictionary()
        # For each token, the index of its first entry and the number of its entries. An entry is
        # a word of one token, and has that word's index unless words are merged.
        self._spans = np.zeros((0, 2), np.int32)
        self._has_one_word_per_token = True
        self._offsets, self._data = np.zeros(1, np.int32), np.zeros(0, np.uint8)
        self._entry_words = np.zeros(0, np.int32)  # the word index of each entry, if they differ
        self._entry_count = self._word_count = 0

    def __len__(self) -> int:
        return self._word_count

    @property
    def words(self) -> pa.BinaryArray:
        return build_array(self._offsets[: self._word_count + 1], self._data)

    def estimate_size(self) -> int:
        arrays = self._spans, self._offsets, self._data, self._entry_words
        size = self._dictionary.estimate_size() + sum(array.nbytes for array in arrays)
        if self._word_dictionary is not None:
            size += self._word_dictionary.estimate_size()
        return size

    def append_words(self, words: pa.BinaryArray) -> Any:
        """Return the indexes that `words` get."""
        offsets, data = get_buffers(words)
        start, data_start = self._word_count, int(self._offsets[self._word_count])
        self._word_count += len(words)
        self._offsets = grow_array(self._offsets, self._word_count + 1)
        self._offsets[start : self._word_count + 1] = offsets + data_start
        self._data = grow_array(self._data, data_start + len(data))
        self._data[data_start : data_start + len(data)] = data
        return np.arange(start, self._word_count, dtype=np.int32)

    def encode_chunk(self, chunk: Chunk) -> tuple[Any, Any]:
        """Return the index of each word in `chunk`, and the number of words before each LF."""
        known_count = len(self._dictionary)
        token_indexes = self._dictionary.encode_tokens(*chunk)
        self._add_tokens(known_count)
        indexes, word_counts = self._spans.take(token_indexes, axis=0).T
        line_ends = chunk.starts.searchsorted(
            np.flatnonzero(np.frombuffer(chunk.text, np.uint8) == ord("\n"))
        )
        if not self._has_one_word_per_token:
            offsets = np.append(0, word_counts.cumsum())
            indexes = np.repeat(indexes - offsets[:-1], word_counts) + np.arange(offsets[-1])
            line_ends = offsets.take(line_ends)
        if self._word_dictionary is not None:
            indexes = self._entry_words.take(indexes)
        return indexes, line_ends

    def _add_entries(self, words: pa.BinaryArray) -> Any:
        """Return the consecutive indexes of new entries for `words`."""
        if (dictionary := self._word_dictionary) is None:
            return self.append_words(words)
        offsets, data = get_buffers(words)
        word_indexes = dictionary.encode_tokens(data.tobytes(), offsets[:-1], np.diff(offsets))
        for new_words in decode_dictionary(dictionary, self._word_count):
            self.append_words(new_words)
        start, self._entry_count = self._entry_count, self._entry_count + len(words)
        self._entry_words = grow_array(self._entry_words, self._entry_count)
        self._entry_words[start : self._entry_count] = word_indexes
        return np.arange(start, self._entry_count)

    def _add_tokens(self, start: int) -> None:
        """Extract the words of the dictionary's tokens from the index `start`."""
        self._spans = grow_array(self._spans, len(self._dictionary))
        for tokens in decode_dictionary(self._dictionary, start):
            words, token_indexes = self._tokenizer.extract_words(tokens)
            spans = self._spans[start : start + len(tokens)]
            is_first = np.diff(token_indexes, prepend=-1) != 0
            spans[token_indexes[is_first], 0] = self._add_entries(words)[is_first]
            spans[:, 1] = np.bincount(token_indexes, minlength=len(tokens))
            self._has_one_word_per_token &= bool((spans[:, 1] == 1).all())
            start += len(tokens)
