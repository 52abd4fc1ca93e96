"""Divides a split into large buffers, and leaves those that are irregular to the row reader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import build_array
from streamjobs.io.blocks import coalesce_blocks, from_bytes, split_block
from streamjobs.io.csv_reader import has_single_line_records
from streamjobs.seismic.columnar import arrays
from streamjobs.seismic.schema.header import CatalogTable

BUFFER_BYTES = 2 << 20
MIN_BUFFER_BYTES = 64 << 10  # for less, the fixed cost of a buffer exceeds what it saves
# A hit adds 1 to the hit score, and any other buffer subtracts 1. At 0, the row reader gets the
# rest of the split.
_MAX_HIT_SCORE = 4


def is_supported_delimiter(delimiter: str) -> bool:
    return delimiter != " " and delimiter.isascii()


class BufferResult(NamedTuple):
    is_hit: bool  # the buffer took less time than the row reader would
    other_lines: bytes = b""  # whole records that the row reader must read


class BufferLines:
    """The lines of `buffer`, each with its LF. They are located only if some are taken."""

    def __init__(self, buffer: bytes) -> None:
        self.buffer = buffer

    @cached_property
    def _lines(self) -> pa.BinaryArray:
        line_ends = np.flatnonzero(np.frombuffer(self.buffer, np.uint8) == ord("\n"))
        return build_array(np.append(0, line_ends + 1), self.buffer)

    def take_lines(self, indexes: Any) -> pa.BinaryArray:
        return arrays.take_values(self._lines, indexes)


def read_buffers(
    blocks: Iterable[bytes],
    table: CatalogTable,
    is_first_split: bool,
    read_buffer: Callable[[bytes], BufferResult | None],
) -> Iterator[bytes]:
    """Yield the blocks for the row reader: at least one, perhaps empty, for each buffer.

    :param read_buffer: returns None if it has read none of a buffer's rows
    """
    blocks = iter(blocks)
    header_line_count = table.data_start if is_first_split else 0
    delimiter, hit_score = table.dialect.delimiter, _MAX_HIT_SCORE
    is_applicable = is_supported_delimiter(delimiter)
    for buffer in coalesce_blocks(blocks, BUFFER_BYTES) if is_applicable else ():
        if header_line_count:
            *lines, buffer = buffer.split(b"\n", header_line_count)
            header_line_count -= len(lines)
            yield b"\n".join([*lines, b""])
        if len(buffer) >= MIN_BUFFER_BYTES and (result := read_buffer(buffer)):
            hit_score = min(_MAX_HIT_SCORE, hit_score + (1 if result.is_hit else -1))
            yield from split_block(result.other_lines) if result.other_lines else [b""]
        else:
            hit_score -= 1
            for block in split_block(buffer):
                yield block
                # After an open quote, the next buffer may start inside a record.
                if hit_score > 0 and not has_single_line_records(from_bytes(block), delimiter):
                    hit_score = 0
        if hit_score <= 0:
            break
    yield from blocks
