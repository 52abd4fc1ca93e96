"""Splits a table into rows and fields a column at a time, where `RowReader` provably agrees.

A row is regular if each of its quotes is as in RFC 4180, it has every requested field, and it has
no data past the header's last column. The caller leaves any other row to `RowReader`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import (
    BUFFER_BYTES,
    from_strings,
    get_buffers,
    get_bytes,
    split_lines,
    to_strings,
)
from streamjobs.io.arrow_scan import (
    MAX_SCAN_BYTES,
    Indexes,
    Mask,
    count_preceding,
    escape_pattern,
    filter_values,
    get_edge_bytes,
    locate_values,
    match_candidates,
    slice_data,
    to_mask,
)
from streamjobs.io.blocks import coalesce_blocks, from_bytes, split_block, to_bytes
from streamjobs.io.non_data import ABOVE_HEADER, BOM
from streamjobs.io.rows import RowReader
from streamjobs.io.splits import SplitReader
from streamjobs.io.tables import skip_lines

_QUOTE = ord('"')


def read_data_rows(reader: RowReader, split: SplitReader) -> Iterator[pa.BinaryArray]:
    """Yield the rows that `reader.read_rows` would, and likewise add to `reader.dropped_rows`."""
    blocks = coalesce_blocks(split.iter_bytes(), BUFFER_BYTES)
    if split.is_first and reader.data_start:
        reader.dropped_rows += [(ABOVE_HEADER, line) for line in reader.preamble_lines]
        # The header is in the file's prefix, which is shorter than BUFFER_BYTES.
        text = from_bytes(next(blocks, b""))
        [text] = skip_lines([text], reader.data_start, reader.name, split.is_last)
        blocks = chain([to_bytes(text)], blocks)
    for block in blocks:
        if (lines := _split_records(block, reader)) is not None:
            yield _drop_non_data(lines, reader)
            continue
        for records in _read_records(chain([block], blocks), reader, split.is_last):
            yield _drop_non_data(records, reader)


def read_fields(
    block: bytes, reader: RowReader, column_indexes: Sequence[int]
) -> list[pa.BinaryArray] | None:
    r"""Return the columns of `block`, or None unless each of its lines is a regular data row.

    `block` starts outside quotes and below the header.

    >>> read_fields(b'1,"a,""b"" c"\n2,d\n', RowReader("example", ","), [1])[0].to_pylist()
    [b'a,"b" c', b'd']
    """
    if reader.must_read_block(block):
        return None
    lines = split_lines(block)
    columns, is_regular = extract_fields(lines, reader, column_indexes)
    return columns if is_regular.all() and not _classify_non_data(lines, reader) else None


def extract_fields(
    rows: pa.BinaryArray, reader: RowReader, column_indexes: Sequence[int]
) -> tuple[list[pa.BinaryArray], Mask]:
    """Return the values in each of `column_indexes` of the regular `rows`, and which those are."""
    offsets, data = get_buffers(rows)
    if reader.has_aligned_columns or not reader.delimiter.isascii() or len(data) > MAX_SCAN_BYTES:
        return [rows[:0] for _ in column_indexes], np.zeros(len(rows), bool)
    delimiters = np.flatnonzero(data == ord(reader.delimiter))
    quotes, is_regular = _find_quotes(rows, reader)
    if len(quotes):
        is_quoted = _find_enclosed(delimiters, quotes)
        if reader.has_lenient_quotes:  # the quote next to such a delimiter may be a whole field
            is_regular[locate_values(offsets, delimiters[is_quoted])] = False
        delimiters = delimiters[~is_quoted]
    bounds = count_preceding(delimiters, offsets)
    first_indexes, delimiter_counts = bounds[:-1], np.diff(bounds)
    starts, stops = offsets[:-1], offsets[1:]
    is_regular &= (delimiter_counts >= max(column_indexes)) & (starts < stops)
    if width := len(reader.header):
        indexes = np.flatnonzero(delimiter_counts >= width)
        extra_lengths = stops[indexes] - delimiters[first_indexes[indexes] + width - 1]
        # Empty fields may follow the last column, unless it is the only one.
        is_regular[indexes] &= (extra_lengths == delimiter_counts[indexes] - width + 1) & (
            width > 1
        )
    if not is_regular.all():
        starts, stops = starts[is_regular], stops[is_regular]
        first_indexes, delimiter_counts = first_indexes[is_regular], delimiter_counts[is_regular]
    delimiters = np.append(delimiters, 0)  # read, but not used, for the last field of the last row
    columns = []
    for index in column_indexes:
        field_starts = delimiters[first_indexes + (index - 1)] + 1 if index else starts
        field_stops = np.where(delimiter_counts > index, delimiters[first_indexes + index], stops)
        if len(quotes):
            is_quoted = data.take(field_starts, mode="clip") == _QUOTE
            is_quoted &= field_starts < field_stops
            field_starts, field_stops = field_starts + is_quoted, field_stops - is_quoted
        column = slice_data(data, field_starts, field_stops)
        if len(quotes) and _QUOTE in get_bytes(column):
            column = pc.replace_substring(column, b'""', b'"')
        columns.append(column)
    return columns, is_regular


def _find_enclosed(positions: Indexes, quotes: Indexes) -> Mask:
    """Return whether each of `positions` is between a pair of `quotes`."""
    run_lengths = np.diff(np.searchsorted(positions, quotes), prepend=0, append=len(positions))
    return np.repeat((np.arange(len(run_lengths)) & 1).astype(bool), run_lengths)


def _find_quotes(rows: pa.BinaryArray, reader: RowReader) -> tuple[Indexes, Mask]:
    """Return the positions of pairs of quotes, and whether each row's quotes are all regular.

    An escaped quote counts as a closing quote and an opening quote.
    """
    offsets, data = get_buffers(rows)
    quotes = np.flatnonzero(data == _QUOTE) if reader.is_csv else offsets[:0]
    if not len(quotes):
        return quotes, np.ones(len(rows), bool)
    quote_counts = np.diff(bounds := count_preceding(quotes, offsets))
    is_regular = quote_counts & 1 == 0
    if not is_regular.all():
        quotes = quotes[np.repeat(is_regular, quote_counts)]
        bounds = np.searchsorted(quotes, offsets)
    # The position before each opening quote, and after each closing quote
    neighbors = quotes + 1
    neighbors[::2] -= 2
    neighbor_bytes = data.take(neighbors, mode="clip")
    is_valid = (neighbor_bytes == ord(reader.delimiter)) | (neighbor_bytes == _QUOTE)
    indexes = np.flatnonzero(bounds[:-1] < bounds[1:])
    firsts, lasts = bounds[indexes], bounds[indexes + 1] - 1
    is_valid[firsts] |= quotes[firsts] == offsets[indexes]
    is_valid[lasts] |= quotes[lasts] + 1 == offsets[indexes + 1]
    is_regular[locate_values(offsets, quotes[~is_valid])] = False
    return quotes, is_regular


def _split_records(block: bytes, reader: RowReader) -> pa.BinaryArray | None:
    """Return the lines of `block`, or None unless each is a record."""
    if reader.must_read_block(block):
        return None
    if not (reader.is_csv and _QUOTE in block):
        return split_lines(block)
    if not reader.delimiter.isascii() or len(block) > MAX_SCAN_BYTES:
        return None
    lines = split_lines(block)
    return lines if _find_quotes(lines, reader)[1].all() else None


def _read_records(
    blocks: Iterable[bytes], reader: RowReader, is_last_split: bool
) -> Iterator[pa.BinaryArray]:
    """Yield the records of `blocks`, up to the first block that ends outside quotes."""
    pending_length = 0  # of the text that `reader` has not yet returned

    def decode_blocks() -> Iterator[str]:
        nonlocal pending_length
        for block in blocks:
            for text in map(from_bytes, split_block(block)):
                pending_length += len(text)
                yield text
            if not pending_length:
                return

    buffer: list[str] = []
    buffered_length = 0
    for records in reader.read_records(decode_blocks(), is_last_split):
        length = sum(map(len, records)) + len(records)
        pending_length -= length
        buffered_length += length
        buffer += records
        if buffered_length >= BUFFER_BYTES:
            array, buffer, buffered_length = from_strings(buffer), [], 0
            yield array
    if buffer:
        yield from_strings(buffer)


def _drop_non_data(records: pa.BinaryArray, reader: RowReader) -> pa.BinaryArray:
    if not (dropped_rows := _classify_non_data(records, reader)):
        return records
    reader.dropped_rows += dropped_rows.values()
    is_data = np.ones(len(records), bool)
    is_data[list(dropped_rows)] = False
    return records.filter(is_data)


def _classify_non_data(records: pa.BinaryArray, reader: RowReader) -> dict[int, tuple[str, str]]:
    """Return the reason and the text of each of `records` that is not data, by its index."""
    if not (rule := reader.non_data_rule):
        return {}
    empty_bytes, bom = to_bytes(rule.empty_characters), to_bytes(BOM)
    is_prefix = np.zeros(256, bool)
    is_prefix[list(empty_bytes + b"#" + bom[:1])] = True
    pattern = f"^(?:#|{escape_pattern(bom)}|[{escape_pattern(empty_bytes)}]*$)"
    is_candidate = match_candidates(records, is_prefix[get_edge_bytes(records)], pattern)
    is_candidate |= to_mask(pc.equal(records, to_bytes(reader.header_line or "")))
    if not is_candidate.any():
        return {}
    candidates = to_strings(filter_values(records, is_candidate))
    return {
        index: (reason, record)
        for index, record in zip(np.flatnonzero(is_candidate).tolist(), candidates)
        if (reason := rule.classify_record(record))
    }
