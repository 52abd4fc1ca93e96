"""Writes a reducer's parts, and counts their bytes so that the committer can verify them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from streamjobs.errors import RetryableError
from streamjobs.io.compression import open_compressed_writer
from streamjobs.io.streams import CountingWriter
from streamjobs.mapreduce.counters import SIDE_PART_BYTES, TaskContext
from streamjobs.mapreduce.output_buffer import Write

_SIDE_BUFFER_BYTES = 256 << 10


@contextmanager
def open_part_writer(
    file: IO[bytes], compression_suffix: str, context: TaskContext, counter: tuple[str, str]
) -> Iterator[Write]:
    """Yield a function that writes to `file`. On exit, add the bytes in `file` to `counter`."""
    part = CountingWriter(file)
    with open_compressed_writer(part, compression_suffix) as write:
        yield write
    context.increment(*counter, part.byte_count)


@contextmanager
def open_side_writer(
    file: IO[bytes] | None, compression_suffix: str, context: TaskContext
) -> Iterator[None]:
    """Direct `context.write_side_output` to `file`, if there is one."""
    if file is None:
        yield
        return
    buffer = bytearray()
    with open_part_writer(file, compression_suffix, context, SIDE_PART_BYTES) as write:

        def flush_buffer() -> None:
            try:
                write(bytes(buffer))
            except OSError as error:  # the job's reducer is in the traceback, but is not the cause
                raise RetryableError(error.errno, error.strerror, file.name) from error
            buffer.clear()

        def write_buffered(data: bytes) -> None:
            buffer.extend(data)
            if len(buffer) >= _SIDE_BUFFER_BYTES:
                flush_buffer()

        context.side_writer = write_buffered
        try:
            yield
        finally:
            context.side_writer = None
        flush_buffer()
