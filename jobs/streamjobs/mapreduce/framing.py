"""Frames shuffle records for Hadoop Streaming: as raw bytes, or as lines where it needs text.

Streaming writes a reducer's output as text, and reads a combiner's in the same format. So lines
carry the records between two stages, and those of a shuffle on which Hadoop runs the combiner.
"""

from __future__ import annotations

import struct
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from typing import IO

from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.serialization import END_OF_RUN, find_payload

RAW_BYTES = "rawbytes"  # Streaming's name for a key and a value that each follow their length
_LENGTH = struct.Struct(">i")


def write_raw(write: Write, record: bytes) -> None:
    """Write the header of `record` as the key, and its payload as the value."""
    if record != END_OF_RUN:
        start = find_payload(record)
        write(_LENGTH.pack(start) + record[:start] + _LENGTH.pack(len(record) - start))
        write(record[start:])


def read_raw(stream: IO[bytes]) -> Iterator[bytes]:
    def read_exactly(length: int) -> bytes:
        if len(data := stream.read(length)) < length:
            raise EOFError("the shuffle's output ends inside a record")
        return data

    while key_length := stream.read(_LENGTH.size):
        key = read_exactly(*_LENGTH.unpack(key_length))
        yield key + read_exactly(*_LENGTH.unpack(read_exactly(_LENGTH.size)))


def write_line(write: Write, record: bytes) -> None:
    """Write `record` with its payload in Base64."""
    if record != END_OF_RUN:
        start = find_payload(record)
        write(record[:start] + b2a_base64(memoryview(record)[start:]))


def read_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        start = find_payload(line)
        yield line[:start] + a2b_base64(memoryview(line)[start:])
