"""Builds the batches that `Rows.read_arrow_pairs` yields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.formats.row_batches import ArrowRowBatch
from streamjobs.formats.row_ranks import RowRanker
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.arrow_keys import KeyColumns
from streamjobs.io.arrow_scan import Mask, filter_values, iter_slices
from streamjobs.io.blocks import from_bytes
from streamjobs.io.rank_columns import build_ranks
from streamjobs.io.ranks import POSITION_BYTES, encode_rank
from streamjobs.io.row_counter import PYTHON_BATCH_BYTES


class PairBuilder:
    """Ranks columns of rows with `ranker`, which must get them in input order."""

    def __init__(self, ranker: RowRanker, keeps_last: bool, encodes_rows: bool) -> None:
        self._ranker, self._keeps_last, self._encodes_rows = ranker, keeps_last, encodes_rows

    def build_from_records(
        self, records: Iterable[tuple[str, Any, Any]], counts: list[int] | None, is_side_input: bool
    ) -> pa.RecordBatch:
        """Return the batch for the mapper's `records`, of which there is at least one.

        :param counts: how often each occurs, or None for once
        """
        keys, ranks, lines = map(list, zip(*records))
        key_column, line_column = from_strings(keys), None
        if not is_side_input:
            line_column = (
                pa.array(lines, pa.binary()) if self._encodes_rows else from_strings(lines)
            )
        rank_column = pa.array(list(map(encode_rank, ranks)), pa.binary())
        return self._build_batch(key_column, counts, rank_column, line_column)

    def build_from_parquet(
        self, batch: ArrowRowBatch, record_indexes: range, is_side_input: bool
    ) -> pa.RecordBatch:
        ranks = self._rank_rows(batch.versions, record_indexes, is_side_input, batch.get_text, True)
        return self._build_batch(batch.keys, None, ranks, None if is_side_input else batch.lines)

    def build_from_text(
        self, rows: pa.BinaryArray, columns: KeyColumns, record_indexes: range, is_side_input: bool
    ) -> pa.RecordBatch:
        """Return the batch for the regular ones of `rows`, all of which have `record_indexes`."""
        lines = filter_values(rows, columns.is_regular)
        is_consecutive = len(lines) == len(rows)
        ranks = self._rank_rows(
            columns.versions,
            record_indexes
            if is_consecutive
            else _SelectedIndexes(record_indexes.start, columns.is_regular),
            is_side_input,
            lambda index: from_bytes(lines[index].as_py()),
        )
        if not (is_consecutive or is_side_input):  # the ranker has given consecutive positions
            step = -1 if self._keeps_last else 1
            positions = build_ranks(None, len(rows), step * record_indexes.start, step)
            versions = pc.binary_slice(ranks, 0, -POSITION_BYTES)
            ranks = pc.binary_join_element_wise(versions, positions.filter(columns.is_regular), b"")
        return self._build_batch(columns.keys, None, ranks, None if is_side_input else lines)

    def _rank_rows(
        self,
        versions: pa.Array | None,
        record_indexes: Sequence[int],
        is_side_input: bool,
        get_text: Callable[[int], str],
        is_typed: bool = False,
    ) -> pa.BinaryArray:
        return self._ranker.rank_column(
            versions,
            record_indexes,
            keeps_last=self._keeps_last,
            is_side_input=is_side_input,
            get_text=get_text,
            is_typed=is_typed,
        )

    def _build_batch(
        self,
        keys: pa.BinaryArray,
        counts: list[int] | None,
        ranks: pa.BinaryArray,
        lines: pa.BinaryArray | None,
    ) -> pa.RecordBatch:
        """Return a batch, of side input if `lines` is None."""
        count_column = np.full(len(keys), counts or lines is not None, np.int64)
        line_column = pa.nulls(len(keys), pa.binary()) if lines is None else lines
        names = ["key", "count", "rank", "row" if self._encodes_rows else "line"]
        return pa.record_batch([keys, count_column, ranks, line_column], names=names)


def find_irregular_rows(rows: pa.BinaryArray, columns: KeyColumns | None) -> Mask:
    return ~columns.is_regular if columns else np.ones(len(rows), bool)


def select_rows(
    rows: pa.BinaryArray, record_indexes: range, mask: Mask
) -> Iterator[tuple[list[str], list[int]]]:
    """Yield batches of the `rows` that `mask` selects, as strings, with their record indexes."""
    selected_rows = filter_values(rows, mask)
    indexes = list(compress(record_indexes, mask.tolist()))
    for part in iter_slices(selected_rows, PYTHON_BATCH_BYTES):
        yield to_strings(selected_rows[part]), indexes[part]


class _SelectedIndexes(Sequence[int]):
    """The record indexes that `mask` selects. One can exceed 64 bits, so it is computed lazily."""

    def __init__(self, start: int, mask: Mask) -> None:
        self._start, self._offsets = start, np.flatnonzero(mask)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: Any) -> Any:
        return self._start + int(self._offsets[index])
