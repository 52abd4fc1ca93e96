"""NumPy operations on groups of consecutive items."""

from __future__ import annotations

from typing import Any

import numpy as np


def find_changes(values: Any) -> Any:
    """Return whether each of `values` differs from the previous one. The first does."""
    return np.append(np.ones(len(values[:1]), bool), values[1:] != values[:-1])


def find_group_starts(is_first: Any) -> Any:
    """Return, for each item, the index of the first item of its group."""
    return np.flatnonzero(is_first)[is_first.cumsum() - 1]


def find_group_lengths(is_first: Any) -> Any:
    """Return, for each item, the length of its group."""
    lengths = np.diff(np.flatnonzero(is_first), append=len(is_first))
    return lengths.repeat(lengths)


def expand_ranges(starts: Any, lengths: Any) -> Any:
    """Return the concatenated integers of each ``range(start, start + length)``.

    >>> expand_ranges(np.array([5, 1]), np.array([2, 3])).tolist()
    [5, 6, 1, 2, 3]
    """
    return np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)
