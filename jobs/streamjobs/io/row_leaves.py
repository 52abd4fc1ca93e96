"""Groups the scalars of a nested Arrow column by row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_layouts import to_plain_array
from streamjobs.io.column_text import format_leaves, locate_leaves


def group_leaves(column: Any) -> Iterator[pa.BinaryArray | list[list[str]]]:
    """As `format_leaves`, but with an item for each row: a list, if `column` is nested.

    >>> list(group_leaves(pa.array([{"a": [1, 2], "b": "x"}, None, {"a": None, "b": "y"}])))
    [[['1', '2', 'x'], [], ['y']]]
    """
    if not pa.types.is_nested(to_plain_array(column).type):
        yield from format_leaves(column)
        return
    rows: list[list[str]] = [[] for _ in range(len(column))]
    for texts, row_indexes in locate_leaves(column, np.arange(len(column))):
        for text, row_index in zip(to_strings(texts), row_indexes.tolist()):
            if text:
                rows[row_index].append(text)
    yield rows
