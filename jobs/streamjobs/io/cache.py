"""Memoization of functions that are called for each field of a column."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_CAPACITY = 100_000


class BoundedCache(dict[Key, Value]):
    """Caches the results of `function`, and is cleared when full.

    Unlike with ``lru_cache``, a hit costs one dictionary lookup.

    >>> BoundedCache(str.upper).get_many(["a", "b", "a"])
    ['A', 'B', 'A']
    """

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) >= _CAPACITY:
            self.clear()
        value = self[key] = self._function(key)
        return value

    def get_many(self, keys: Iterable[Key]) -> list[Value]:
        return list(map(self.__getitem__, keys))
