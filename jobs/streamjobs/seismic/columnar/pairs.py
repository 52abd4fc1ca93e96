"""Converts the rows of --events to the engine's Arrow batches of keys and counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import BUFFER_BYTES, from_strings, get_bytes, get_offsets
from streamjobs.io.arrow_counts import COUNT, KEY, build_key_batch
from streamjobs.io.escaping import escape_key, unescape_key
from streamjobs.seismic.classifier import Event, split_classification
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.columnar.reader import EventKeys

_ESCAPE_BYTE = ord(escape_key("\0")[0])  # starts each escape sequence
ParseRecords = Callable[[list[str], list[int], range], tuple[list[Event], Any]]


def build_event_batch(rows: list[str] | EventKeys, parse_records: ParseRecords) -> pa.RecordBatch:
    """Return the mapper's pairs for --events. A list of `rows` has their classifications."""
    if isinstance(rows, list):
        events, _ = parse_records(rows, [1] * len(rows), range(0))
        return build_key_batch(from_strings([event.group_key for event in events]))
    groups = rows.groups
    parse_records(groups.classifications, groups.row_counts.tolist(), range(0))  # for its counters
    is_counted = np.array([split_classification(text)[2] for text in groups.classifications])
    keys = rows.keys.filter(arrays.wrap_mask(is_counted[groups.group_indexes]))
    if (get_bytes(keys) == _ESCAPE_BYTE).any():
        keys = arrays.transform_fields(keys, lambda texts: list(map(unescape_key, texts)))
    return build_key_batch(keys)


def repeat_keys(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Yield each key of `batch` as often as its count says, in batches of a bounded size.

    >>> batch = pa.record_batch({KEY: [b"a", b"b"], COUNT: [2, 1]})
    >>> [part[KEY].to_pylist() for part in repeat_keys(batch)]
    [[b'a', b'a', b'b']]
    """
    stops = arrays.view_numbers(batch[COUNT], np.int64).cumsum()
    if not len(batch) or stops[-1] == len(batch):
        yield batch
        return
    step = 1 + BUFFER_BYTES // int(np.diff(get_offsets(batch[KEY])).max())
    for start in range(0, stops[-1], step):
        indexes = stops.searchsorted(np.arange(start, min(start + step, stops[-1])), "right")
        yield build_key_batch(arrays.take_values(batch[KEY], indexes))
