"""Passes Arrow rows to a SplitFilter. In an ordered file, only rows with tied times are decoded."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.days import DAY_MICROS
from streamjobs.seismic.association.identical_rows import RowSet
from streamjobs.seismic.association.split_filter import SplitFilter, TimedRows, TimeRange
from streamjobs.seismic.columnar.buffers import BufferLines
from streamjobs.seismic.columnar.times import TimeArrays


def find_identical_rows(
    row_filter: SplitFilter, times: TimeArrays, lines: BufferLines, line_indexes: Any
) -> Any:
    """Return the indexes of the rows that are identical to an earlier one.

    :param line_indexes: each row's index in `lines`
    """
    is_timed = ~times.is_date_only
    if row_filter.encoder.midnight_is_date_only:
        is_timed &= times.utc_micros % DAY_MICROS != 0
    indexes = np.flatnonzero(is_timed)
    if not len(indexes):
        return indexes
    micros, line_indexes = times.utc_micros[indexes], line_indexes[indexes]
    time_range = TimeRange(int(micros.min()), int(micros.max()))
    load_rows = partial(_load_rows, micros, lines, line_indexes)
    batch = TimedRows(time_range, len(indexes), len(lines.buffer), load_rows)
    if not row_filter.defer_batch(batch):
        return indexes[row_filter.add_batch(batch)]
    tied = _find_tied_indexes(micros)
    if not len(tied):
        return tied
    tied_rows = _load_rows(micros[tied], lines, line_indexes[tied])
    return indexes[tied[RowSet[int](row_filter.schema).add_rows(*tied_rows)]]


def _load_rows(micros: Any, lines: BufferLines, line_indexes: Any) -> tuple[list[int], list[str]]:
    return micros.tolist(), to_strings(lines.take_lines(line_indexes))


def _find_tied_indexes(micros: Any) -> Any:
    """Return the indexes of the `micros` that occur more than once.

    >>> _find_tied_indexes(np.array([5, 1, 5, 3])).tolist()
    [0, 2]
    """
    order = micros.argsort(kind="stable")  # takes linear time if they are ordered
    ties = np.flatnonzero(np.diff(micros[order]) == 0)
    return np.union1d(order[ties], order[ties + 1]) if len(ties) else ties
