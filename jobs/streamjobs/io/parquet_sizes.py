"""Predicts the memory that PyArrow needs to decode a Parquet column chunk, and for which rows.

PyArrow reads a given number of rows whatever their size, and the footer has only encoded sizes.
The header of a page usually bounds its decoded size well enough. Otherwise its levels and value
lengths are decoded, which gives the size of each row without building any value.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from streamjobs.io.parquet_footer import BYTE_ARRAY, Chunk, Leaf, RefusedFileError, Source
from streamjobs.io.parquet_pages import (
    DELTA_BYTE_ARRAY,
    DICTIONARY_PAGE,
    PLAIN,
    Integers,
    Page,
    check_page_memory,
    find_pages,
    open_indexes,
    open_lengths,
    open_levels,
    read_page,
)

MAX_ROW_BYTES = 32 << 20
READ_BUFFER_BYTES = 1 << 16  # for each column
_COLUMN_READER_BYTES = 16 << 10
_LEVEL_BYTES = 4  # PyArrow buffers two 16-bit levels for each value of a list
_SHORT_VALUE_BYTES = 256  # if no dictionary entry is longer, each value counts as the longest
_MIN_MEASURED_BYTES, _MAX_UNMEASURED_BYTES = 4 << 20, 24 << 20
_BLOCK_VALUE_COUNT = 1 << 16
_RESOLUTION_BYTES = 1 << 16  # of the profile of a measured page


def check_row_size(byte_count: float) -> None:
    if byte_count > MAX_ROW_BYTES:
        raise RefusedFileError(
            f"needs more than {MAX_ROW_BYTES >> 20} MiB of memory for one row: write a copy "
            "without that row, or without its longest column"
        )


class ChunkProfile:
    """The decoded size of the first rows of a column chunk, as a piecewise linear function.

    The first ``row_counts[i]`` rows take at most about ``sizes[i]`` bytes. Interpolation errs by at
    most `max_error` bytes. `memory_bytes` is that plus what PyArrow holds between batches. `chunk`
    has the actual size of the pages, which old writers misstate.
    """

    def __init__(self, source: Source, leaf: Leaf, chunk: Chunk, row_count: int) -> None:
        self._source, self._leaf, self.chunk = source, leaf, chunk
        self._value_size = leaf.value_size + _LEVEL_BYTES * bool(leaf.max_repetition_level)
        self._chunk_row_count = row_count
        self.row_counts, self.sizes = array("d", [0]), array("d", [0])
        self._entry_lengths: Integers = np.zeros(0, np.int32)
        self._max_entry_length = self.max_error = 0
        dictionary_bytes = self.max_page_size = end = 0
        for page in find_pages(source, leaf, chunk):
            self.max_page_size = max(self.max_page_size, page.size)
            if page.page_type == DICTIONARY_PAGE:
                dictionary_bytes = page.size + 24 * page.value_count * self._has_byte_arrays
                check_page_memory(page.size + dictionary_bytes, leaf)  # PyArrow copies it
            if page.value_count:
                self._add_page(page)
            end = page.offset + page.compressed_size
        if self.row_counts[-1] != row_count:
            raise ValueError(f"column {leaf.path!r} does not have the {row_count} rows expected")
        del self._entry_lengths
        self.chunk = chunk._replace(size=end - chunk.offset)
        buffer_bytes = _COLUMN_READER_BYTES + min(READ_BUFFER_BYTES, self.chunk.size)
        self.memory_bytes = buffer_bytes + dictionary_bytes + self.max_page_size + self.max_error

    @property
    def _has_byte_arrays(self) -> bool:
        return self._leaf.physical_type == BYTE_ARRAY

    def _add_page(self, page: Page) -> None:
        if page.page_type == DICTIONARY_PAGE:
            if self._has_byte_arrays:
                values = read_page(self._source, self._leaf, self.chunk, page).values
                count = page.value_count
                self._entry_lengths = open_lengths(values, PLAIN, count)(count)
                self._max_entry_length = int(self._entry_lengths.max())
            return
        size_bound = page.value_count * self._value_size
        is_uniform = not self._leaf.max_repetition_level
        if self._has_byte_arrays and page.has_indexes:
            size_bound += page.value_count * self._max_entry_length
            is_uniform &= self._max_entry_length <= _SHORT_VALUE_BYTES
        elif self._has_byte_arrays:
            size_bound += page.size * (page.value_count if page.encoding == DELTA_BYTE_ARRAY else 1)
            is_uniform = False
        if is_uniform:
            check_row_size(self._value_size)
        elif size_bound <= min(max(_MIN_MEASURED_BYTES, 3 * page.size), _MAX_UNMEASURED_BYTES):
            self.max_error = max(self.max_error, size_bound)
        else:
            self._measure_rows(page)
            return
        self._add_point(self.row_counts[-1] + self._count_rows(page), self.sizes[-1] + size_bound)

    def _count_rows(self, page: Page) -> int:
        """Return the number of rows that start in `page`."""
        if not self._leaf.max_repetition_level:
            return page.value_count
        if page.value_count == self.chunk.value_count:
            return self._chunk_row_count
        data = read_page(self._source, self._leaf, self.chunk, page).repetition_levels
        read_levels = open_levels(data, self._leaf.max_repetition_level, page.value_count)
        return sum(
            count - int(np.count_nonzero(read_levels(count))) for count in _split_values(page)
        )

    def _measure_rows(self, page: Page) -> None:
        leaf, value_size = self._leaf, self._value_size
        data = read_page(self._source, leaf, self.chunk, page)
        repetition = open_levels(
            data.repetition_levels, leaf.max_repetition_level, page.value_count
        )
        definition = open_levels(
            data.definition_levels, leaf.max_definition_level, page.value_count
        )
        read_lengths = None
        if self._has_byte_arrays and page.has_indexes:
            read_lengths = open_indexes(data.values, self._entry_lengths, page.value_count)
        elif self._has_byte_arrays:
            read_lengths = open_lengths(data.values, page.encoding, page.value_count)
            if page.encoding == DELTA_BYTE_ARRAY:  # its suffixes count as equally long
                value_size += page.size // page.value_count
                self.max_error = max(self.max_error, page.size)
        self.max_error = max(self.max_error, _RESOLUTION_BYTES)
        for count in _split_values(page):
            value_sizes = np.full(count, value_size, np.int64)
            if read_lengths:
                is_present = definition(count) == leaf.max_definition_level
                if present_count := int(np.count_nonzero(is_present)):
                    value_sizes[is_present] += read_lengths(present_count)
            self._add_values(value_sizes, np.flatnonzero(repetition(count) == 0))

    def _add_values(self, value_sizes: Integers, row_starts: Integers) -> None:
        """Add values of which those at the indexes `row_starts` start a row."""
        first_row, first_size = self.row_counts[-1], self.sizes[-1]
        boundaries = np.concatenate([[0], value_sizes.cumsum()])
        boundaries = boundaries[np.append(row_starts, len(value_sizes))]
        crossing_rows = np.flatnonzero(np.diff(boundaries // _RESOLUTION_BYTES))
        rows = sorted({0, len(row_starts), *crossing_rows.tolist(), *(crossing_rows + 1).tolist()})
        for row, size in zip(rows, boundaries[rows].tolist()):
            self._add_point(first_row + row, first_size + size)

    def _add_point(self, row_count: float, size: float) -> None:
        row_counts, sizes = self.row_counts, self.sizes
        if row_count == row_counts[-1]:  # the last row continues, so it gets a segment of its own
            if len(row_counts) > 1 and (segment_length := row_count - row_counts[-2]) > 1:
                sizes[-1] -= (sizes[-1] - sizes[-2]) / segment_length
                row_counts[-1] -= 1
            else:
                del row_counts[-1], sizes[-1]
        if row_counts:
            check_row_size((size - sizes[-1]) / (row_count - row_counts[-1]) - self.max_error)
        row_counts.append(row_count)
        sizes.append(size)


def _split_values(page: Page) -> Iterator[int]:
    for start in range(0, page.value_count, _BLOCK_VALUE_COUNT):
        yield min(_BLOCK_VALUE_COUNT, page.value_count - start)


def plan_row_counts(
    profiles: Sequence[ChunkProfile], max_bytes: int, max_row_count: int
) -> Iterator[int]:
    """Yield the row count of each batch of the chunks with `profiles`, of one row group."""
    row_counts = np.sort(np.concatenate([profile.row_counts for profile in profiles]))
    row_counts = row_counts[np.diff(row_counts, prepend=-1) > 0]
    sizes = np.zeros(len(row_counts))
    for profile in profiles:
        sizes += np.interp(row_counts, profile.row_counts, profile.sizes)
    max_error = sum(profile.max_error for profile in profiles)
    check_row_size((np.diff(sizes) / np.diff(row_counts)).max() - max_error)
    start = 0
    while start < row_counts[-1]:
        end = np.interp(np.interp(start, row_counts, sizes) + max_bytes, sizes, row_counts)
        row_count = min(max(int(end) - start, 1), max_row_count)
        yield row_count
        start += row_count
