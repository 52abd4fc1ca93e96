"""Writes the rows that a job drops, as JSON Lines.

Combining leaves a key only one row, so each row also crosses the shuffle as a *copy*: a record
with a key of its own, which sorts after the row's key and goes to the same reducer.
`dropped_columns` writes the same output from Arrow batches.
"""

from __future__ import annotations

import json
from binascii import b2a_base64
from collections.abc import Callable, Iterable, Sequence
from json.encoder import encode_basestring
from typing import Any, TypeVar
from zlib import crc32

from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.escaping import escape_keys

Record = tuple[str, Any, Any]  # a key, a rank and a line
T = TypeVar("T")


def format_text_records(lines: Iterable[str]) -> list[str]:
    return list(map(encode_basestring, lines))


def add_copies(
    records: Sequence[Record], json_values: Iterable[str], file_name: str, record_indexes: range
) -> list[Record]:
    """Return `records`, with keys that keep their order, and then a copy of each."""
    keys = [key + "\t" for key in escape_keys([key for key, _, _ in records])]
    texts = _format_copies(file_name, json_values)
    return [
        *((key, rank, line) for key, (_, rank, line) in zip(keys, records)),
        *(
            (f"{key}{index:040x}", rank, text)
            for key, index, (_, rank, _), text in zip(keys, record_indexes, records, texts)
        ),
    ]


def copy_dropped_rows(
    reasons: Iterable[str], json_values: Sequence[str], file_name: str, first_index: int
) -> list[Record]:
    """Return copies of rows that were dropped before they had a key. Their rank is the reason."""
    rows = zip(reasons, json_values, _format_copies(file_name, json_values))
    return [
        (f"{hash_record(value)}\t{index:040x}-", reason, text)
        for index, (reason, value, text) in enumerate(rows, first_index)
    ]


def hash_record(json_value: str) -> str:
    """Return the key of a row that was dropped before it had one."""
    return f"{crc32(to_bytes(json_value)):08x}"


def _format_copies(file_name: str, json_values: Iterable[str]) -> list[str]:
    prefix = format_file_name(file_name) + "\t"  # the JSON has no literal tab
    return [prefix + value for value in json_values]


def format_file_name(file_name: str) -> str:
    return _escape_invalid_bytes(encode_basestring(file_name))


def format_line_parts(reason: T, file_name: T, record: T) -> tuple[T | str, ...]:
    """Return the parts whose concatenation is a line of the output, with its LF.

    The arguments are all strings or all Arrow columns. `file_name` and `record` are JSON.
    """
    return '{"reason": "', reason, '", "file": ', file_name, ', "record": ', record, "}\n"


def encode_line(line: str) -> bytes:
    """Return `line` as UTF-8. If its record is not UTF-8, another member has the exact bytes."""
    try:
        return line.encode()
    except UnicodeEncodeError:
        record = json.loads(line)["record"]
        text = record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)
        encoded = from_bytes(b2a_base64(to_bytes(text), newline=False))
        members = _escape_invalid_bytes(line.removesuffix("}\n"))
        return f'{members}, "record_base64": "{encoded}"}}\n'.encode()


def append_members(line: bytes, members: dict[str, Any]) -> bytes:
    r"""Return the result of `encode_line` with more `members`.

    >>> append_members(b'{"a": 1}\n', {"b": None})
    b'{"a": 1, "b": null}\n'
    """
    text = _escape_invalid_bytes(json.dumps(members, ensure_ascii=False))
    return b"%s, %s\n" % (line.removesuffix(b"}\n"), text.removeprefix("{").encode())


def _escape_invalid_bytes(json_text: str) -> str:
    r"""Escape each byte that is not UTF-8 as ``\xNN`` inside its JSON string.

    >>> json.loads(_escape_invalid_bytes('"caf\udce9"'))
    'caf\\xe9'
    """
    return json_text.translate(_INVALID_BYTE_ESCAPES)


_INVALID_BYTE_ESCAPES = {0xDC00 + byte: f"\\\\x{byte:02x}" for byte in range(128, 256)}


class DroppedRowWriter:
    """Takes a reducer's keys and copies in order, and passes the dropped ones to `write`."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._least_rank: Any = None
        self._reasons: tuple[str | None, str] = None, ""

    @staticmethod
    def is_copy(key: str) -> bool:
        return not key.endswith("\t")

    def start_key(self, least_rank: Any, least_reason: str | None, other_reason: str) -> None:
        """Say why the row with `least_rank` is dropped, if it is, and why the key's others are."""
        self._least_rank, self._reasons = least_rank, (least_reason, other_reason)

    def write_copy(self, rank: Any, text: str) -> None:
        reason = rank if isinstance(rank, str) else self._reasons[rank != self._least_rank]
        if reason is not None:
            file_name, _, record = text.partition("\t")
            self._write(encode_line("".join(format_line_parts(reason, file_name, record))))
