"""A hash table of fixed-width keys in NumPy arrays, which looks up a whole array of keys per call.

Arrow's hash kernels start with an empty table on each call. This table persists, so a key keeps
its index from one block to the next, and no partial results have to be merged.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_EMPTY_SLOT = -1
_MIN_SLOTS_PER_KEY = 2
_REHASH_BATCH_KEYS = 1 << 15


def grow_array(array: Any, min_length: int) -> Any:
    """Return `array`, or a copy that is padded with zeros if it has under `min_length` rows."""
    if len(array) >= min_length:
        return array
    grown = np.zeros((max(min_length, 2 * len(array)), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def pack_keys(data: Any, starts: Any, lengths: Any, key_size: int) -> Any:
    """Return a key of `key_size` bytes for each slice of `data`, padded with zeros.

    A longer slice gives only zeros. `data` has `key_size` bytes from each of `starts`.
    """
    windows: Any = np.ndarray(len(data) - key_size + 1, f"V{key_size}", data, strides=(1,))
    keys = windows[starts].view(np.uint64).reshape(-1, key_size // 8)
    keys &= _build_masks(key_size).take(lengths, axis=0, mode="clip")
    return keys


@cache
def _build_masks(key_size: int) -> Any:
    """Row n keeps the first n bytes of a key. The last row, for a longer slice, keeps none."""
    masks = (np.tri(key_size + 2, key_size, -1, np.uint8) * np.uint8(0xFF)).view(np.uint64)
    masks[-1] = 0
    return masks


class HashTable:
    """Gives consecutive indexes to distinct keys. A key is a row of `width` uint64 values.

    It uses open addressing with quadratic probing. The first `capacity` keys are never copied, and
    their memory is resident only once they are inserted.

    >>> table = HashTable(2)
    >>> table.encode_keys(np.uint64([[1, 2], [1, 2]])).tolist()
    [0, 0]
    >>> table.encode_keys(np.uint64([[1, 3], [1, 2]])).tolist(), table.keys.tolist()
    ([1, 0], [[1, 2], [1, 3]])
    """

    def __init__(self, width: int, capacity: int = 0) -> None:
        self._keys = np.zeros((capacity, width), np.uint64)
        self._key_count = 0
        self._slots = np.full(2, _EMPTY_SLOT, np.int32)  # the index of a key; a power of two long

    @staticmethod
    def compute_capacity(width: int, memory_limit: int) -> int:
        """Return the `capacity` at which the keys and the int32 slots take `memory_limit` bytes."""
        return memory_limit // (8 * width + 4 * 2 * _MIN_SLOTS_PER_KEY)

    def __len__(self) -> int:
        return self._key_count

    @property
    def keys(self) -> Any:
        return self._keys[: self._key_count]

    def estimate_size(self) -> int:
        """Return the peak size in bytes. Growing copies the keys, and halves the load factor."""
        return int(2 * (self.keys.nbytes + _MIN_SLOTS_PER_KEY * self._slots.itemsize * len(self)))

    def encode_keys(self, keys: Any) -> Any:
        """Return the index of each row of `keys`, after inserting those that are new."""
        self._reserve_capacity(self._key_count + len(keys))
        slot_indexes = self._hash_keys(keys)
        indexes = self._probe_slots(slot_indexes, keys).astype(np.intp)
        pending = collisions = _find_unequal_rows(self._keys.take(indexes, axis=0), keys)
        step = 0
        while len(pending):
            step += 1
            keys = keys.take(collisions, axis=0)
            slot_indexes = (slot_indexes.take(collisions) + step) & (len(self._slots) - 1)
            indexes[pending] = candidates = self._probe_slots(slot_indexes, keys)
            collisions = _find_unequal_rows(self._keys.take(candidates, axis=0), keys)
            pending = pending.take(collisions)
        return indexes

    def _probe_slots(self, slot_indexes: Any, keys: Any) -> Any:
        """Return the key index in each slot. An empty slot first gets one of its `keys`."""
        indexes = self._slots.take(slot_indexes)
        rows = (indexes == _EMPTY_SLOT).nonzero()[0]
        if len(rows):
            empty_slots = slot_indexes.take(rows)
            self._slots[empty_slots] = rows  # of the rows that share a slot, one is stored
            new_rows = rows[self._slots.take(empty_slots) == rows]
            start, self._key_count = self._key_count, self._key_count + len(new_rows)
            self._keys[start : self._key_count] = keys.take(new_rows, axis=0)
            self._slots[slot_indexes.take(new_rows)] = np.arange(start, self._key_count)
            indexes[rows] = self._slots.take(empty_slots)
        return indexes

    def _hash_keys(self, keys: Any) -> Any:
        """Return the first slot to probe for each of `keys`."""
        width = keys.shape[1]
        if width > 2:  # one dot product is faster than a pass over each column
            mixed = keys >> np.uint64(32)
            mixed ^= keys
            hashes = np.einsum("ij,j->i", mixed, np.full(width, _MULTIPLIER).cumprod())
        else:
            hashes = keys[:, 0] * _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        if width == 2:
            hashes += keys[:, 1]
        hashes *= _MULTIPLIER
        hashes >>= np.uint64(65 - len(self._slots).bit_length())
        return hashes.view(np.int64)

    def _reserve_capacity(self, key_count: int) -> None:
        self._keys = grow_array(self._keys, key_count)
        min_slot_count = _MIN_SLOTS_PER_KEY * key_count
        if len(self._slots) >= min_slot_count:
            return
        self._slots = np.full(1 << min_slot_count.bit_length(), _EMPTY_SLOT, np.int32)
        # The earliest keys are likely the most frequent, so they are inserted first.
        for start in range(0, self._key_count, _REHASH_BATCH_KEYS):
            keys = self.keys[start : start + _REHASH_BATCH_KEYS]
            indexes = np.arange(start, start + len(keys), dtype=np.int32)
            slot_indexes, step = self._hash_keys(keys), 0
            while len(indexes):
                occupants = self._slots.take(slot_indexes)
                self._slots[slot_indexes] = np.where(occupants == _EMPTY_SLOT, indexes, occupants)
                collisions = (self._slots.take(slot_indexes) != indexes).nonzero()[0]
                step += 1
                indexes = indexes.take(collisions)
                slot_indexes = (slot_indexes.take(collisions) + step) & (len(self._slots) - 1)


def _find_unequal_rows(left: Any, right: Any) -> Any:
    is_unequal = left != right
    width = is_unequal.shape[1]
    # Reading a row of booleans as one integer is far faster than `any` along a short axis.
    flags = is_unequal.view(f"u{width}") if width in (1, 2, 4, 8) else is_unequal.any(axis=1)
    return np.flatnonzero(flags.astype(bool))
