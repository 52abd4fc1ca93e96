"""Splits text into tokens and words in NumPy and Arrow arrays.

A raw token is a run of bytes between ASCII separators. `WordRule` defines the words in it, and
sees only the distinct raw tokens that it may change.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import (
    from_strings,
    get_buffers,
    get_offsets,
    join_lines,
    to_strings,
)
from streamjobs.io.arrow_scan import slice_by_size, slice_data
from streamjobs.io.blocks import coalesce_blocks, from_bytes, to_bytes
from streamjobs.io.token_dictionary import TokenDictionary
from streamjobs.io.tokenizer import WordRule

_CHUNK_BYTES = 512 << 10  # of text to split in one call
_MAX_BATCH_ROWS = 1 << 16
_LIST_BYTES, _STRING_OVERHEAD_BYTES = 256 << 10, 100  # of a batch of Python objects, and of one

# Batches with the columns "key" and "count". A run holds a table until it is exhausted.
Run = Iterator[pa.RecordBatch]


class Chunk(NamedTuple):
    """Text that ends in a separator, and the offset and length of each raw token in it."""

    text: bytes
    starts: Any
    lengths: Any

    def get_tokens(self) -> pa.BinaryArray:
        data = np.frombuffer(self.text, np.uint8)
        return slice_data(data, self.starts, self.starts + self.lengths)


class ArrowTokenizer:
    """Applies `rule`, which `is_separable`, to arrays.

    :param normalizes: give the results of `rule.extract_words`, and not of `rule.split_tokens`
    """

    def __init__(self, rule: WordRule, normalizes: bool = True) -> None:
        self._rule, self._normalizes = rule, normalizes
        self._delimiter = to_bytes(rule.delimiter or "")
        if self._delimiter:  # a block has no CR, so that can replace a delimiter of several bytes
            self._separators = b"\n" + (self._delimiter if len(self._delimiter) == 1 else b"\r")
        elif rule.pattern is None:
            self._separators = bytes(byte for byte in range(128) if chr(byte).isspace())
        else:
            self._separators = b"\n "
        self._separator_pattern = re.compile(b"[%s]" % re.escape(self._separators))
        # The rule leaves a token of only these bytes unchanged.
        self._plain_bytes = bytes(byte for byte in range(128) if self._is_plain_byte(byte))

    def split_blocks(self, blocks: Iterable[bytes]) -> Iterator[Chunk]:
        """Yield `blocks` in chunks. A long line is divided between chunks."""
        for block in coalesce_blocks(blocks, _CHUNK_BYTES):
            if len(self._delimiter) > 1:
                block = block.replace(self._delimiter, b"\r")
            start = 0
            while start < len(block):
                stop = len(block)
                if stop - start > 2 * _CHUNK_BYTES:
                    separator = self._separator_pattern.search(block, start + _CHUNK_BYTES)
                    stop = separator.end() if separator else stop
                yield self._split_text(block[start:stop])
                start = stop

    def extract_words(self, tokens: pa.BinaryArray) -> tuple[pa.BinaryArray, Any]:
        """Return the words in the raw `tokens`, and for each the index of its token.

        The words of one token are adjacent and in order.
        """
        offsets, data = get_buffers(tokens)
        text = data.tobytes()
        if not text.translate(None, self._plain_bytes):
            return tokens, np.arange(len(tokens))
        flags = text.translate(bytes(byte in self._plain_bytes for byte in range(256)))
        is_plain = np.logical_and.reduceat(np.frombuffer(flags, bool), offsets[:-1])
        block = from_bytes(join_lines(tokens.filter(~is_plain)))
        words, indexes = self._apply_rule(block, np.flatnonzero(~is_plain).tolist())
        return (
            pa.concat_arrays([tokens.filter(is_plain), from_strings(words)]),
            np.concatenate([np.flatnonzero(is_plain), np.array(indexes, np.intp)]),
        )

    def _apply_rule(self, block: str, indexes: list[int]) -> tuple[list[str], list[int]]:
        tokens, indexes = self._rule.resplit_tokens(block, indexes)
        if tokens and self._normalizes:
            return self._rule.extract_words(tokens, indexes)
        return tokens, indexes

    def _is_plain_byte(self, byte: int) -> bool:
        if byte in self._separators or (self._rule.pattern is not None and not self._delimiter):
            return False
        return self._apply_rule(f"{byte:c}\n", [0])[0] == [chr(byte)]

    def _split_text(self, text: bytes) -> Chunk:
        data = np.frombuffer(text, np.uint8)
        flags = np.ones(len(data) + 1, bool)  # as if a separator preceded the text
        is_separator = np.equal(data, ord("\n"), out=flags[1:])
        for separator in self._separators.replace(b"\n", b""):
            if separator in text:  # far faster than the comparison
                is_separator |= data == separator
        edges = (flags[1:] != flags[:-1]).nonzero()[0]  # each token's start, and then its end
        starts = edges[::2].copy()
        return Chunk(text, starts, edges[1::2] - starts)


def to_lists(run: Run) -> Iterator[tuple[list[str], list[int]]]:
    """Yield the keys and the counts of `run` as short lists."""
    for batch in run:
        keys, counts = batch.columns
        sizes = np.diff(get_offsets(keys)) + _STRING_OVERHEAD_BYTES
        for rows in slice_by_size(sizes, _LIST_BYTES):
            yield to_strings(keys[rows]), counts[rows].to_numpy().tolist()


def decode_dictionary(dictionary: TokenDictionary, start: int = 0) -> Iterator[pa.BinaryArray]:
    """Yield the tokens of `dictionary` from the index `start`, in batches."""
    for batch_start in range(start, len(dictionary), _MAX_BATCH_ROWS):
        indexes = np.arange(batch_start, min(batch_start + _MAX_BATCH_ROWS, len(dictionary)))
        for rows in slice_by_size(dictionary.get_lengths(indexes)):
            yield dictionary.decode_tokens(indexes[rows])
