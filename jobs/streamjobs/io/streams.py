"""Helpers for byte streams."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

_CHUNK_BYTES = 32 << 10


class CountingWriter:
    """Forwards writes to `stream`, and counts their bytes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.byte_count = 0

    def write(self, data: bytes) -> int:
        self.byte_count += len(data)
        return self._stream.write(data)


class ChunkReader(io.RawIOBase):
    """A stream of the bytes in `chunks`."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._chunk = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._chunk or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(chunk))
        buffer[:size], self._chunk = chunk[:size], chunk[size:]
        return size


def peek_bytes(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """Return the next `size` bytes of `stream`, and a stream that still starts with them.

    Nothing is read from a terminal, which reports the end of its input only once.
    """
    if stream.isatty():
        return b"", stream
    prefix = stream.read(size)
    if stream.seekable():
        stream.seek(-len(prefix), os.SEEK_CUR)
        return prefix, stream
    chunks = chain([prefix], iter(partial(stream.read, _CHUNK_BYTES), b""))
    return prefix, io.BufferedReader(ChunkReader(chunks), _CHUNK_BYTES)


@contextmanager
def open_seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield `stream` if it can seek, and otherwise a temporary copy in the working directory."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile(dir=".") as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def split_chunks(chunks: Iterable[bytes], chunk_size: int) -> Iterator[bytes]:
    """Yield the bytes of `chunks` in chunks of at most `chunk_size`."""
    for chunk in chunks:
        for start in range(0, len(chunk), chunk_size):
            yield chunk[start : start + chunk_size]
