"""What the driver uploads as a map task's input: a container of splits, or a manifest of files.

A container has input that the driver has read itself: blocks of text, or the bytes of a Parquet
file. Each block is one line, so Hadoop's line reader neither misreads it nor does work for each
line in it. A split's header precedes its blocks.
"""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedReader
from itertools import groupby, islice

from streamjobs.io.splits import FileSplit, InputFile, ParquetSplitReader, SplitReader
from streamjobs.io.streams import ChunkReader, open_seekable
from streamjobs.mapreduce.heartbeat import Heartbeat
from streamjobs.mapreduce.serialization import deserialize_object, serialize_object

NAME_PREFIX = "streamjobs-input-"
CONTAINER_PREFIX, MANIFEST_PREFIX = f"{NAME_PREFIX}container-", f"{NAME_PREFIX}manifest-"
_HEADER_TAG, _TEXT_TAG, _BASE64_TAG = b"S", b"T", b"B"  # the first byte of a line
_CONTINUED_TAG, _FINAL_TAG = b"+", b"."  # the second byte of a block's line
_ESCAPED_LINE_END = b"\x1f"
_MAX_LINE_BYTES = 1 << 20  # a longer block takes several lines, which bounds Hadoop's memory


def serialize_manifest(files: Iterable[InputFile]) -> Iterator[bytes]:
    return (serialize_object(tuple(file)) + b"\n" for file in files)


def deserialize_manifest(lines: Iterable[bytes]) -> list[InputFile]:
    return [InputFile(*deserialize_object(line)) for line in lines]


def serialize_split(split: FileSplit, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines of a container for `split`, whose content is `blocks`."""
    yield _HEADER_TAG + serialize_object(split) + b"\n"
    for block in blocks:
        for start in range(0, len(block), _MAX_LINE_BYTES):
            data = block[start : start + _MAX_LINE_BYTES]
            tag = _CONTINUED_TAG if start + _MAX_LINE_BYTES < len(block) else _FINAL_TAG
            if _ESCAPED_LINE_END in data or b"\r" in data:
                yield _BASE64_TAG + tag + b2a_base64(data)
            else:
                yield b"".join([_TEXT_TAG, tag, data.replace(b"\n", _ESCAPED_LINE_END), b"\n"])


def open_container(lines: Iterable[bytes]) -> Iterator[SplitReader]:
    r"""Yield a reader for each split in the `lines` of a container.

    >>> lines = serialize_split(FileSplit(InputFile(0, "a"), 0, 0), [b"x\n", b"\x1f\n"])
    >>> [(split.name, list(split)) for split in open_container(lines)]
    [('a', ['x\n', '\x1f\n'])]
    """
    current_header, heartbeat = b"", Heartbeat("reading files")

    def get_header(line: bytes) -> bytes:
        nonlocal current_header
        if line.startswith(_HEADER_TAG):
            current_header = line
        return current_header

    for header, group in groupby(lines, get_header):
        split, blocks = deserialize_object(header[1:]), _decode_blocks(islice(group, 1, None))
        if split.file.is_parquet:
            stream = BufferedReader(ChunkReader(blocks))
            yield ParquetSplitReader(
                split, partial(open_seekable, stream), heartbeat.report_progress
            )
        else:
            yield SplitReader(split, blocks)


def _decode_blocks(lines: Iterable[bytes]) -> Iterator[bytes]:
    fragments = []
    for line in lines:
        data = line[2:-1]
        is_text = line.startswith(_TEXT_TAG)
        fragments.append(data.replace(_ESCAPED_LINE_END, b"\n") if is_text else a2b_base64(data))
        if line.startswith(_FINAL_TAG, 1):
            yield b"".join(fragments)
            fragments = []
