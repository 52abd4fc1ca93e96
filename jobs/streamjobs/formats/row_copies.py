"""Builds the Arrow batches of ``Rows(copies_rows=True)``, which `dropped_columns` reduces.

Each row crosses the shuffle once, as a *copy*. Its key is the row's escaped key, a tab and a suffix
that starts with the record index, so copies are never combined and sort as in `dropped_output`.
The column RECORD has the row as a JSON value, or null if that value is its line as a string.

A row that was dropped before it had a key has a RECORD but no line, and its reason as its rank.
A row of side input has neither.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.formats.dropped_output import format_file_name, format_text_records, hash_record
from streamjobs.formats.lines import DroppedRows
from streamjobs.io.arrow_bytes import from_strings
from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.arrow_counts import COUNT, KEY
from streamjobs.io.arrow_escaping import escape_key_column
from streamjobs.io.ranks import POSITION_BYTES
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.arrow_backend import RANK
from streamjobs.mapreduce.arrow_output import encode_record_indexes
from streamjobs.mapreduce.arrow_reducers import LINE, ROW
from streamjobs.mapreduce.batches import MAX_BATCH_ITEMS
from streamjobs.mapreduce.counters import BROADCAST, TaskContext

RECORD = "record"
FILE_NAME = "file name"  # in broadcast metadata, followed by the file's index
SUFFIX_BYTES = POSITION_BYTES + 1  # the last byte is 1 for a row that had no key


class RowCopier:
    """Builds the copies of the rows of `split`, and sends its name to every reducer."""

    def __init__(self, split: SplitReader, context: TaskContext, encodes_rows: bool) -> None:
        self.dropped_rows: DroppedRows = []  # a reader appends the rows that it drops
        self._is_parquet, self._next_index = split.is_parquet, split.first_record_index + 1
        self._names = [KEY, COUNT, RANK, RECORD, ROW if encodes_rows else LINE]
        context.put_metadata((BROADCAST, FILE_NAME, split.file_index), format_file_name(split.name))

    def copy_rows(
        self, pairs: pa.RecordBatch, format_records: Callable[[], Any] | None
    ) -> pa.RecordBatch:
        """Return the copies for `pairs`, which are from `PairBuilder`.

        :param format_records: returns the rows as JSON values, in a list or an array. It is None
            if each row is its line.
        """
        lines = pairs.columns[-1]
        records = pa.nulls(len(pairs), pa.binary())
        if format_records and not lines.null_count:
            records = format_records()
            records = from_strings(records) if isinstance(records, list) else records
        keys = _add_suffixes(escape_key_column(pairs[KEY]), encode_record_indexes(pairs[RANK]), 0)
        return pa.record_batch([keys, pairs[COUNT], pairs[RANK], records, lines], self._names)

    def drain_dropped_rows(self) -> Iterator[pa.RecordBatch]:
        """Yield the copies of `dropped_rows`, and clear it."""
        for start in range(0, len(self.dropped_rows), MAX_BATCH_ITEMS):
            reasons, texts = map(list, zip(*self.dropped_rows[start : start + MAX_BATCH_ITEMS]))
            records = texts if self._is_parquet else format_text_records(texts)
            indexes = range(self._next_index, self._next_index + len(records))
            self._next_index = indexes.stop
            keys = _add_suffixes(
                from_strings(list(map(hash_record, records))),
                pa.array([index.to_bytes(POSITION_BYTES, "big") for index in indexes]),
                1,
            )
            counts, lines = np.zeros(len(keys), np.int64), pa.nulls(len(keys), pa.binary())
            columns = [keys, counts, from_strings(reasons), from_strings(records), lines]
            yield pa.record_batch(columns, self._names)
        self.dropped_rows.clear()


def _add_suffixes(keys: pa.BinaryArray, indexes: pa.BinaryArray, last_byte: int) -> pa.BinaryArray:
    tabs, last_bytes = (np.full(len(keys), byte, np.uint8) for byte in (ord("\t"), last_byte))
    return concat_columns([keys, tabs, indexes, last_bytes])
