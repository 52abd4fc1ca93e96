"""Dictionary-encodes the tokens of a block, with no Python object for a token of up to 64 bytes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_buffers
from streamjobs.io.hash_table import HashTable, pack_keys

_KEY_SIZES = (16, 32, 64)  # in bytes; a token goes to the first table whose keys can hold it
# Bytes are stored XORed with LF. No token has LF, so a zero byte is always padding.
_LF = np.uint8(ord("\n"))
_DICT_ENTRY_BYTES = 120


class TokenDictionary:
    r"""Gives consecutive indexes to distinct tokens, which are not empty and contain no LF.

    >>> dictionary = TokenDictionary()
    >>> indexes = dictionary.encode_tokens(b"a bc a\n", np.array([0, 2, 5]), np.array([1, 2, 1]))
    >>> len(dictionary), dictionary.decode_tokens(indexes).to_pylist()
    (2, [b'a', b'bc', b'a'])
    """

    def __init__(self) -> None:
        self._table = _PackedTable(_KEY_SIZES)

    def __len__(self) -> int:
        return len(self._table)

    def estimate_size(self) -> int:
        return self._table.estimate_size()

    def encode_tokens(self, text: bytes, starts: Any, lengths: Any) -> Any:
        """Return the index of each token, which has one of `lengths` from its start in `text`."""
        data = np.empty(len(text) + _KEY_SIZES[-1], np.uint8)  # a key is read past a token's end
        np.bitwise_xor(np.frombuffer(text, np.uint8), _LF, out=data[: len(text)])
        return self._table.encode_tokens(data, starts, lengths)

    def get_lengths(self, indexes: Any) -> Any:
        """Return an upper bound on the length of the token at each of `indexes`."""
        return self._table.get_lengths(indexes)

    def decode_tokens(self, indexes: Any) -> pa.BinaryArray:
        tokens = self._table.decode_tokens(indexes)
        offsets, data = get_buffers(tokens)
        return build_array(offsets, data ^ _LF)


class _PackedTable:
    """Stores a token as a zero-padded key of ``key_sizes[0]`` bytes.

    A longer token goes to an overflow table. Its key here is a zero, followed by its index there.
    """

    def __init__(self, key_sizes: Sequence[int]) -> None:
        self._key_size = size = key_sizes[0]
        self._table = HashTable(size // 8)
        self._overflow: _PackedTable | _BytesTable = (
            _PackedTable(key_sizes[1:]) if key_sizes[1:] else _BytesTable()
        )

    def __len__(self) -> int:
        return len(self._table)

    def estimate_size(self) -> int:
        return self._table.estimate_size() + self._overflow.estimate_size()

    def encode_tokens(self, data: Any, starts: Any, lengths: Any) -> Any:
        size = self._key_size
        keys = pack_keys(data, starts, lengths, size)
        if len(rows := (lengths > size).nonzero()[0]):
            keys[rows, 1] = self._overflow.encode_tokens(data, starts[rows], lengths[rows])
        return self._table.encode_keys(keys)

    def get_lengths(self, indexes: Any) -> Any:
        keys = self._table.keys.take(indexes, axis=0)
        lengths = np.full(len(keys), self._key_size)
        if (is_long := keys[:, 0] == 0).any():
            lengths[is_long] = self._overflow.get_lengths(keys[is_long, 1].astype(np.intp))
        return lengths

    def decode_tokens(self, indexes: Any) -> pa.BinaryArray:
        keys = self._table.keys.take(indexes, axis=0)
        tokens = pa.array(keys.view(f"S{self._key_size}").ravel(), pa.binary())  # drops padding
        if not (is_long := keys[:, 0] == 0).any():
            return tokens
        long_tokens = self._overflow.decode_tokens(keys[is_long, 1].astype(np.intp))
        return pc.replace_with_mask(tokens, pa.array(is_long), long_tokens)


class _BytesTable:
    """Stores tokens of any length in a `dict`."""

    def __init__(self) -> None:
        self._indexes: dict[bytes, int] = {}
        self._tokens: list[bytes] = []
        self._size = 0

    def estimate_size(self) -> int:
        return self._size

    def encode_tokens(self, data: Any, starts: Any, lengths: Any) -> list[int]:
        text, table = data.tobytes(), self._indexes
        bounds = zip(starts.tolist(), (starts + lengths).tolist())
        indexes = [table.setdefault(text[start:stop], len(table)) for start, stop in bounds]
        new_tokens = list(islice(reversed(table), len(table) - len(self._tokens)))
        self._tokens += reversed(new_tokens)
        self._size += sum(map(len, new_tokens)) + _DICT_ENTRY_BYTES * len(new_tokens)
        return indexes

    def get_lengths(self, indexes: Any) -> list[int]:
        return [len(self._tokens[index]) for index in indexes.tolist()]

    def decode_tokens(self, indexes: Any) -> pa.BinaryArray:
        return pa.array([self._tokens[index] for index in indexes.tolist()], pa.binary())
