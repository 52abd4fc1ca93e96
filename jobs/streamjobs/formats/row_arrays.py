"""Reads the data rows of a split of text as Arrow arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamjobs.formats.lines import BLANK_LINES, DroppedRows
from streamjobs.io import jsonl
from streamjobs.io.arrow_bytes import get_offsets, to_strings
from streamjobs.io.arrow_fields import read_data_rows
from streamjobs.io.arrow_scan import Mask, find_blank_values, iter_slices
from streamjobs.io.rows import RowReader
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.counters import TaskContext

_MAX_ARRAY_BYTES = 3 << 20  # divides a block of very short rows


def read_row_arrays(
    reader: RowReader,
    split: SplitReader,
    context: TaskContext | None,
    skip_blank: bool = False,
    dropped_rows: DroppedRows | None = None,
) -> Iterator[pa.BinaryArray]:
    """Like `lines.read_rows`. An array is empty only if it adds to `dropped_rows`."""
    split.record_count = 0
    for block_rows in read_data_rows(reader, split):
        for part in list(iter_slices(block_rows, _MAX_ARRAY_BYTES)) or [slice(0)]:
            rows = block_rows[part]
            record_count = len(rows) + len(reader.dropped_rows)
            dropped_counts = Counter(reason for reason, _ in reader.dropped_rows)
            if skip_blank and (is_blank := find_blank_values(rows)).any():
                dropped_counts[BLANK_LINES] = int(is_blank.sum())
                if dropped_rows is not None:
                    blank_lines = to_strings(rows.filter(is_blank))
                    reader.dropped_rows += [(BLANK_LINES, line) for line in blank_lines]
                rows = rows.filter(~is_blank)
            if context is not None:
                split.record_count += record_count
                for reason, count in dropped_counts.items():
                    context.count_dropped(reason, count)
            if dropped_rows is not None:
                dropped_rows += reader.dropped_rows
            reader.dropped_rows.clear()
            if len(rows) or dropped_rows:
                yield rows


def check_json_depth(lines: pa.BinaryArray, mask: Mask, file_name: str) -> None:
    """Apply `jsonl.check_depth` to the `lines` that `mask` selects."""
    if (is_long := mask & (np.diff(get_offsets(lines)) > jsonl.MAX_DEPTH)).any():
        jsonl.check_depth(to_strings(lines.filter(is_long)), file_name)
