"""Reads any input stream as blocks of whole lines.

A chunk is any run of a file's bytes. A block is UTF-8 in which every line ends in LF. `from_bytes`
decodes an invalid byte as a lone surrogate, and `to_bytes` restores it.
"""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from streamjobs.errors import JobError, build_file_changed_error
from streamjobs.io import compression
from streamjobs.io.binary_tables import WORKBOOK_SUFFIXES, is_workbook
from streamjobs.io.signatures import RECOMPRESS_REMEDY, check_signature
from streamjobs.io.streams import open_seekable, split_chunks

MAX_LINE_BYTES = 128 << 20
BLOCK_BYTES = 32 << 10  # small enough that a block and the objects made from it fit the CPU cache
PREFIX_BYTES = 64 << 10

HADOOP_CODEC_SUFFIXES = (".lzo", ".lzo_deflate")  # a cluster may have a codec for these
_UNSUPPORTED_SUFFIXES = (".lzo_deflate", ".br")  # these formats have no signature to detect
# In these encodings, the meaning of a byte can depend on an earlier line.
_STATEFUL_ENCODINGS = ("iso2022", "hz", "utf-7", "idna")
_UNENCODABLE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def replace_lone_surrogates(text: str) -> str:
    """Replace with U+FFFD the surrogates that JSON can escape but `to_bytes` cannot encode."""
    try:
        text.encode()  # several times as fast as a search
    except UnicodeEncodeError:
        return _UNENCODABLE_SURROGATE.sub("\ufffd", text)
    return text


def is_splittable_encoding(encoding: str) -> bool:
    """Return whether bytes in `encoding` can be split into lines that decode independently."""
    return _has_ascii_line_ends(encoding) and not encoding.startswith(_STATEFUL_ENCODINGS)


def _has_ascii_line_ends(encoding: str) -> bool:
    return "\r\n".encode(encoding) == b"\r\n"


def is_compressed(file_name: str) -> bool:
    """Return whether a file is compressed or a workbook, and so cannot be split."""
    return file_name.lower().endswith(compression.SUFFIXES + WORKBOOK_SUFFIXES)


def read_chunks(stream: IO[bytes], name: str, length: int | None = None) -> Iterator[bytes]:
    """Yield the content of `stream` in chunks of at most BLOCK_BYTES.

    :param name: the file's name, whose suffix selects decompression or conversion to CSV
    :param length: the number of bytes to read from an uncompressed file; by default, all
    """
    suffix = os.path.splitext(name)[1].lower()
    if is_workbook(name):
        from streamjobs.io import excel

        with open_seekable(stream) as file:
            yield from split_chunks(excel.read_as_csv(file, name), BLOCK_BYTES)
    elif suffix in compression.SUFFIXES:
        yield from compression.decompress_stream(stream, name, suffix, BLOCK_BYTES)
    elif name.lower().endswith(_UNSUPPORTED_SUFFIXES):
        raise JobError(
            f"{name} is compressed in a way that streamjobs cannot read: {RECOMPRESS_REMEDY}"
        )
    else:
        yield from _read_uncompressed(stream, name, length)


def _read_uncompressed(stream: IO[bytes], name: str, length: int | None) -> Iterator[bytes]:
    # A terminal reports EOF only once, and a short buffered read has already consumed it.
    is_terminal = isinstance(stream, io.BufferedReader) and stream.isatty()
    try:
        while chunk := stream.read(BLOCK_BYTES if length is None else min(length, BLOCK_BYTES)):
            yield chunk
            if length is not None:
                length -= len(chunk)
            if is_terminal and len(chunk) < BLOCK_BYTES:
                break
    except OSError as error:
        raise JobError(f"{name} cannot be read: {error.strerror or error}") from error
    if length:
        raise build_file_changed_error(name)


def read_blocks(
    chunks: Iterable[bytes],
    name: str,
    encoding: str = "utf-8",
    *,
    starts_file: bool = True,
    read_by_hadoop: bool = False,
) -> Iterator[bytes]:
    r"""Convert `chunks` of the file `name`, which start at the beginning of a line, to blocks.

    :param starts_file: `chunks` start at offset 0, where there may be a signature or a BOM
    :param read_by_hadoop: Hadoop's record reader has already removed the BOM and buffered each
        line, so MAX_LINE_BYTES does not apply

    >>> list(read_blocks([b"\xef\xbb\xbfa\r", b"\nb\rc"], "example"))
    [b'a\n', b'b\n', b'c\n']
    """
    encoding = "utf-8" if is_workbook(name) else encoding
    chunks = iter(chunks)
    first_chunk = next(chunks, b"")
    if starts_file and _has_ascii_line_ends(encoding):
        check_signature(first_chunk, name)
        if not read_by_hadoop:
            first_chunk = first_chunk.removeprefix(codecs.BOM_UTF8)
    elif starts_file and encoding.endswith(("-le", "-be")):
        first_chunk = first_chunk.removeprefix("\ufeff".encode(encoding))
    chunks = chain([first_chunk], chunks)
    if encoding != "utf-8":
        chunks = map(to_bytes, codecs.iterdecode(chunks, encoding))
    if not is_workbook(name):  # there, a CR is part of a cell
        chunks = _normalize_line_ends(chunks)
    partial_line: list[bytes] = []
    line_length = 0
    try:
        for chunk in chunks:
            block_end = chunk.rfind(b"\n") + 1
            line_length += chunk.find(b"\n") if block_end else len(chunk)
            if line_length > MAX_LINE_BYTES and not read_by_hadoop:
                raise build_size_limit_error(name, "line")
            if block_end:
                block = b"".join([*partial_line, memoryview(chunk)[:block_end]])
                partial_line, line_length = [chunk[block_end:]], len(chunk) - block_end
                yield block
            else:
                partial_line.append(chunk)
    except UnicodeError as error:
        raise JobError(f"{name} is not {encoding} text ({error}): check --encoding") from error
    if line_length:
        yield b"".join([*partial_line, b"\n"])


def _normalize_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Convert CR and CRLF to LF, including a CRLF that is divided between two chunks."""
    follows_cr = False
    for chunk in filter(None, chunks):
        data = chunk.removeprefix(b"\n") if follows_cr else chunk
        follows_cr = chunk.endswith(b"\r")
        yield replace_cr(data)


def replace_cr(data: bytes) -> bytes:
    """Convert CR and CRLF to LF."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def build_size_limit_error(file_name: str, record_type: str) -> JobError:
    return JobError(
        f"{file_name} has a {record_type} of more than {MAX_LINE_BYTES >> 20} MiB, "
        "which is the limit"
    )


def coalesce_blocks(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Join `blocks` into blocks of at least `size` bytes, for code with a high cost per call."""
    buffer: list[bytes] = []
    buffered_bytes = 0
    for block in blocks:
        buffer.append(block)
        buffered_bytes += len(block)
        if buffered_bytes >= size:
            block, buffer, buffered_bytes = b"".join(buffer), [], 0  # free the parts first
            yield block
    if buffer:
        yield b"".join(buffer)


def split_block(block: bytes) -> Iterator[bytes]:
    """Split a coalesced `block` into blocks of about BLOCK_BYTES."""
    start = 0
    while start < len(block):
        stop = block.find(b"\n", start + BLOCK_BYTES) + 1 or len(block)
        yield block[start:stop]
        start = stop


def peek_prefix(blocks: Iterable[bytes]) -> tuple[str, Iterator[bytes]]:
    """Return the lines that start in the first PREFIX_BYTES, and an iterator of all `blocks`."""
    blocks = iter(blocks)
    first_block = next(coalesce_blocks(blocks, PREFIX_BYTES), b"")
    prefix_end = first_block.find(b"\n", PREFIX_BYTES - 1) + 1 or len(first_block)
    return from_bytes(first_block[:prefix_end]), chain(split_block(first_block), blocks)


def count_lines(block: bytes) -> int:
    # Several times as fast as bytes.count, which does not use memchr.
    return len(block) - len(block.replace(b"\n", b""))


def split_lines(block: str) -> list[str]:
    """Return the lines of `block`. Unlike ``str.splitlines``, split only at LF."""
    lines = block.split("\n")
    lines.pop()
    return lines


def read_text(path: str, strict: bool = False) -> str:
    """Return a small UTF-8 file as one decoded block. If `strict`, reject invalid UTF-8."""
    with open(path, "rb") as file:
        data = b"".join(read_chunks(file, path))
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf16 or (strict and data.decode("utf-8", "ignore").encode() != data):
        raise JobError(f"{path} is not UTF-8 text: save it as UTF-8")
    return from_bytes(b"".join(read_blocks([data], path)))
