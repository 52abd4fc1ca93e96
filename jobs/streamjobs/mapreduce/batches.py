"""Record batches: keys and values as two lists, so that no Python code need run for each record.

Between mapper and reducer, a string key is held as its *sort key*: its UTF-8 bytes decoded as
Latin-1. Sort keys are in byte order even where the bytes are not valid UTF-8, and ``list.sort``
compares them with ``memcmp``. An ASCII string or an integer is its own sort key.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import Any, Optional, TypeVar

# Keys are all strings or all non-negative integers. A stage with no aggregator has no values.
RecordBatch = tuple[list[Any], Optional[list[Any]]]
Batches = Iterator[tuple[list[Any], Any]]
Pair = tuple[Any, Any]
T = TypeVar("T")

# Limits on a batch, of which an operator may hold several copies
MAX_BATCH_ITEMS, MAX_BATCH_CHARACTERS = 2048, 256 << 10
MAX_BATCH_PAIRS = 512  # for a job's own keys and values, whose size is unknown


def batch_by_size(items: Iterable[T], get_size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """Group `items` into lists, each of which ends at MAX_BATCH_ITEMS or MAX_BATCH_CHARACTERS."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += get_size(item)
        if size > MAX_BATCH_CHARACTERS or len(batch) == MAX_BATCH_ITEMS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def batch_pairs(pairs: Iterable[Pair]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Yield the keys and the values of MAX_BATCH_PAIRS `pairs` at a time."""
    pairs = iter(pairs)
    while batch := list(islice(pairs, MAX_BATCH_PAIRS)):
        yield [key for key, _ in batch], [value for _, value in batch]


def iter_pairs(batches: Iterable[RecordBatch]) -> Iterator[Pair]:
    """Return each key of `batches` with its value, which is None in a batch with no values."""
    return chain.from_iterable(zip(keys, values or repeat(None)) for keys, values in batches)


def get_key_prefix(key: str) -> str:
    """Return `key` up to its first tab."""
    return key.partition("\t")[0]


def concat_batches(batches: Iterable[RecordBatch]) -> RecordBatch:
    all_keys: list[Any] = []
    all_values: list[Any] = []
    for keys, values in batches:
        all_keys += keys
        all_values += values or ()
    return all_keys, all_values or None


def encode_sort_keys(keys: list[Any]) -> list[Any]:
    return _transcode_keys(keys, "utf-8", "latin-1")


def decode_sort_keys(sort_keys: list[Any]) -> list[Any]:
    return _transcode_keys(sort_keys, "latin-1", "utf-8")


def _transcode_keys(keys: list[Any], encode_as: str, decode_as: str) -> list[Any]:
    if not keys or not isinstance(keys[0], str) or all(map(str.isascii, keys)):
        return keys

    def transcode_text(text: str) -> str:
        return text.encode(encode_as, "surrogateescape").decode(decode_as, "surrogateescape")

    transcoded = transcode_text("\n".join(keys)).split("\n")  # one call, unless a key has an LF
    return transcoded if len(transcoded) == len(keys) else [transcode_text(key) for key in keys]


def estimate_size(column: list[Any] | None) -> int:
    """Return about how many bytes the objects in `column` occupy."""
    if not column:
        return 0
    with suppress(TypeError, IndexError, ArithmeticError):  # an item differs in type from the first
        if isinstance(column[0], str):
            return sum(map(str.__sizeof__, column))
        if isinstance(column[0], bytes):
            return sum(map(len, column)) + 40 * len(column)
        if isinstance(column[0], tuple):
            size = 64 * len(column)
            for index in range(len(column[0])):
                size += estimate_size(list(map(itemgetter(index), column)))
            return size
        if isinstance(column[0], (int, float)):
            sum(column)  # raises unless every item is a number
            return 40 * len(column)
    return 64 * len(column) + 8 * len(pickle.dumps(column, 4))
