"""Reads and writes compressed files. A file's suffix selects the codec."""

from __future__ import annotations

import importlib
import io
import sys
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import IO, Any

from streamjobs.errors import JobError
from streamjobs.io import binary_tables
from streamjobs.io.libraries import import_library, import_zstd
from streamjobs.io.streams import CountingWriter, split_chunks

SUFFIXES = (".gz", ".bz2", ".xz", ".lzma", ".deflate", ".zst", ".lz4", ".snappy", ".zip")

_LZ4_FRAME_SIGNATURES = (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18")
_LZ4_SKIPPABLE_SIGNATURE = b"\x2a\x4d\x18"  # after one variable byte
_MAX_HADOOP_BLOCK_BYTES = 256 << 20
_COMPRESSED_CHUNK_BYTES, _DECOMPRESSED_CHUNK_BYTES = 256 << 10, 1 << 20
_PREFETCH_CHUNK_COUNT = 8
_SWITCH_INTERVAL_SECONDS = 0.0002  # how long the prefetch thread waits for the GIL after each call
_ZLIB_LEVEL = 4  # twice as fast as zlib's default, for 10% more bytes
_ZSTD_LEVEL = 1
_TRUNCATED = "it ends too soon"


def decompress_stream(
    stream: IO[bytes], file_name: str, suffix: str, chunk_size: int
) -> Iterator[bytes]:
    """Yield the content of every member or frame of `stream`, in chunks of at most `chunk_size`.

    Raises JobError if the stream is not complete, valid data of the codec for `suffix`.
    """
    stream = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    try:
        signature = stream.peek(4)[:4]
        if not signature:
            raise EOFError("it is empty")
        if suffix == ".zip":
            from streamjobs.io.zip_files import read_only_member

            binary_suffixes = SUFFIXES + binary_tables.SUFFIXES
            yield from read_only_member(stream, file_name, chunk_size, binary_suffixes)
        elif suffix in (".lz4", ".snappy"):
            arrow = import_library("pyarrow", f"reading {file_name}")
            if suffix == ".lz4" and _is_lz4_frame(signature):
                file = arrow.PythonFile(_NonClosingReader(stream), "r")
                frames = arrow.CompressedInputStream(file, "lz4")
                yield from iter(partial(frames.read, chunk_size), b"")
            else:
                codec = arrow.Codec("lz4_raw" if suffix == ".lz4" else "snappy")
                yield from split_chunks(_read_hadoop_blocks(stream, codec), chunk_size)
        else:
            with closing(_prefetch_chunks(_read_members(stream, file_name, suffix))) as chunks:
                yield from split_chunks(chunks, chunk_size)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise JobError(f"{file_name} is truncated or damaged: {error}") from error


def _is_lz4_frame(signature: bytes) -> bool:
    return signature in _LZ4_FRAME_SIGNATURES or signature[1:] == _LZ4_SKIPPABLE_SIGNATURE


class _NonClosingReader(io.RawIOBase):
    """Protects `file` from PyArrow, which closes the file that it reads."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)


def _prefetch_chunks(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """Yield `chunks`. After the first _DECOMPRESSED_CHUNK_BYTES, another thread reads ahead."""
    byte_count = 0
    while byte_count < _DECOMPRESSED_CHUNK_BYTES:
        if not (chunk := next(chunks, b"")):
            return
        yield chunk
        byte_count += len(chunk)
    from concurrent.futures import ThreadPoolExecutor

    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    try:
        with ThreadPoolExecutor(1) as pool:
            futures = deque(pool.submit(next, chunks, b"") for _ in range(_PREFETCH_CHUNK_COUNT))
            while chunk := futures.popleft().result():
                futures.append(pool.submit(next, chunks, b""))
                yield chunk
    finally:
        sys.setswitchinterval(previous_interval)


def _read_members(stream: IO[bytes], file_name: str, suffix: str) -> Iterator[bytes]:
    """Yield non-empty decompressed chunks of each concatenated member of `stream`.

    ``bz2.open`` and ``lzma.open`` would stop silently at NUL padding or a damaged later member.
    """
    create_decompressor, error_type = _get_decompressor_factory(file_name, suffix)
    compressed_chunks = iter(partial(stream.read, _COMPRESSED_CHUNK_BYTES), b"")
    data = next(compressed_chunks, b"")
    while data:
        decompressor = create_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or next(compressed_chunks, b"")):
                raise EOFError(_TRUNCATED)
            try:
                chunk, data = decompressor.decompress(data, _DECOMPRESSED_CHUNK_BYTES), b""
            except error_type as error:
                raise OSError(str(error)) from error
            if chunk:
                yield chunk
        data = decompressor.unused_data.lstrip(b"\0")
        while not data and (padded := next(compressed_chunks, b"")):
            data = padded.lstrip(b"\0")


def _get_decompressor_factory(
    file_name: str, suffix: str
) -> tuple[Callable[[], Any], type[Exception]]:
    """Return a factory of decompressors for `suffix`, and their exception for damaged data."""
    if suffix == ".bz2":
        return importlib.import_module("bz2").BZ2Decompressor, OSError
    if suffix in (".xz", ".lzma"):
        lzma = importlib.import_module("lzma")
        return lzma.LZMADecompressor, lzma.LZMAError
    if suffix == ".zst":
        zstd = import_zstd(f"reading {file_name}")
        window_log = zstd.DecompressionParameter.window_log_max
        options = {window_log: window_log.bounds()[1]}  # for input from zstd --long
        return partial(zstd.ZstdDecompressor, options=options), zstd.ZstdError
    return partial(_ZlibDecompressor, _get_zlib_wbits(suffix)), zlib.error


def _get_zlib_wbits(suffix: str) -> int:
    """Return zlib's `wbits` argument, in which 16 selects the gzip container."""
    return zlib.MAX_WBITS + 16 if suffix == ".gz" else zlib.MAX_WBITS


class _ZlibDecompressor:
    """Gives ``zlib`` the decompressor interface of ``bz2`` and ``lzma``."""

    def __init__(self, wbits: int) -> None:
        self._zlib = zlib.decompressobj(wbits)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        chunk = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        self.needs_input = len(chunk) < max_length
        return chunk


def _read_hadoop_blocks(stream: IO[bytes], codec: Any) -> Iterator[bytes]:
    """Decompress the format of Hadoop's BlockCompressorStream with the PyArrow `codec`.

    A block is its decompressed length and then one or more compressed chunks, each preceded by its
    length. Unlike Hadoop's reader, this raises EOFError for a truncated file.
    """
    while first_byte := stream.read(1):
        remaining_bytes = _parse_length(first_byte + _read_exactly(stream, 3))
        while remaining_bytes:
            chunk = _read_exactly(stream, _parse_length(_read_exactly(stream, 4)))
            size = _find_decompressed_size(codec, chunk, remaining_bytes)
            yield codec.decompress(chunk, size, asbytes=True)
            remaining_bytes -= size


def _read_exactly(stream: IO[bytes], length: int) -> bytes:
    if len(data := stream.read(length)) < length:
        raise EOFError(_TRUNCATED)
    return data


def _parse_length(data: bytes) -> int:
    if (length := int.from_bytes(data, "big")) > _MAX_HADOOP_BLOCK_BYTES:
        raise OSError("it is not in the format of Hadoop's codec")
    return length


def _find_decompressed_size(codec: Any, chunk: bytes, max_size: int) -> int:
    """Return the smallest buffer size that `chunk` decompresses into, by binary search.

    The format does not store this size. It is nearly always `max_size`, so that is tested first.
    """

    def is_large_enough(size: int) -> bool:
        try:
            codec.decompress(chunk, size)
        except (OSError, ValueError):
            return False
        return True

    if not is_large_enough(max_size - 1):
        return max_size
    too_small, large_enough = 0, max_size - 1
    while large_enough - too_small > 1:
        middle = (too_small + large_enough) // 2
        if is_large_enough(middle):
            large_enough = middle
        else:
            too_small = middle
    return large_enough


@contextmanager
def open_compressed_writer(
    file: IO[bytes] | CountingWriter, suffix: str
) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes to `file` with the codec for `suffix`, or "" for none."""
    if not suffix:
        yield file.write
        return
    compressor = create_compressor(suffix)
    yield lambda data: file.write(compressor.compress(data))
    file.write(compressor.flush())


def create_compressor(suffix: str) -> Any:
    """Return an object with ``compress`` and ``flush`` whose output has a checksum."""
    if suffix == ".zst":
        zstd = import_zstd("writing .zst")
        parameter = zstd.CompressionParameter
        options = {parameter.compression_level: _ZSTD_LEVEL, parameter.checksum_flag: 1}
        return zstd.ZstdCompressor(options=options)
    if suffix == ".bz2":
        return importlib.import_module("bz2").BZ2Compressor()
    return zlib.compressobj(_ZLIB_LEVEL, wbits=_get_zlib_wbits(suffix))
