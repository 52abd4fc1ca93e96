"""The default protocols, which serialize a key and a value as a line, and parse one."""

from __future__ import annotations

import json
from itertools import repeat
from typing import Any

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.escaping import escape_key, unescape_key


class PlainTextProtocol:
    r"""Reads a line as the value. Writes key and value with a tab between, omitting a None.

    >>> PlainTextProtocol().write("a", {"b": (1, "c\n")})
    b'a\t{"b": [1, "c\\n"]}'
    """

    def read(self, line: bytes) -> tuple[None, str]:
        return None, from_bytes(line.removesuffix(b"\n"))  # parse_output keeps the line end

    def write(self, key: object, value: object) -> bytes:
        line = _join_fields(key, value)
        if _has_line_break(line):
            raise JobError(
                f"{quote_excerpt(line)} has a line break, so it would print as two records: remove "
                "the break, or set OUTPUT_PROTOCOL to one that escapes it, such as JSONProtocol"
            )
        return to_bytes(line)


class RecordProtocol(PlainTextProtocol):
    """For output that consists of input records, which may have a quoted line break."""

    def write(self, key: object, value: object) -> bytes:
        return to_bytes(_join_fields(key, value))


def is_plain_text(protocol: object) -> bool:
    """Return whether `protocol` is the default. A subclass may read or write differently."""
    return type(protocol) is PlainTextProtocol


def serialize_pairs(protocol: Any, keys: list[Any], values: list[Any] | None) -> list[str]:
    """Return the line that `protocol` writes for each pair, in bulk for strings and numbers."""
    if values is None:
        if type(protocol) is RecordProtocol:
            return keys
        if is_plain_text(protocol) and not _has_line_break("".join(keys)):
            return keys
    elif is_plain_text(protocol) and {*map(type, keys), *map(type, values)} <= {str, int, float}:
        lines = [f"{key}\t{value}" for key, value in zip(keys, values)]
        if not _has_line_break("".join(lines)):
            return lines
    return list(map(from_bytes, map(protocol.write, keys, values or repeat(None))))


def _join_fields(key: object, value: object) -> str:
    return "\t".join([_format_field(field) for field in (key, value) if field is not None])


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _format_field(field: object) -> str:
    if isinstance(field, (dict, list, tuple, set, frozenset)):
        return json.dumps(field, ensure_ascii=False, default=_to_json_value)
    return from_bytes(field) if isinstance(field, bytes) else str(field)


def _to_json_value(value: object) -> object:
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=_format_field)
    return _format_field(value)


class OrderedJSONProtocol:
    r"""JSON, except that a string key is written so that it sorts in byte order.

    >>> protocol = OrderedJSONProtocol()
    >>> protocol.read(protocol.write("a\tb", [1]))
    ('a\tb', [1])
    """

    def read(self, line: bytes) -> tuple[Any, Any]:
        return self.parse_pair(from_bytes(line))

    def write(self, key: object, value: object) -> bytes:
        return to_bytes(self.format_pair(key, value))

    @staticmethod
    def parse_pair(line: str) -> tuple[Any, Any]:
        key_text, _, value_text = line.partition("\t")
        value = int(value_text) if value_text.isdecimal() else json.loads(value_text)
        if key_text.startswith('"'):
            return unescape_key(key_text[1:]), value
        return json.loads(key_text), value

    @staticmethod
    def format_pair(key: object, value: object) -> str:
        if type(key) is str and key.isprintable():  # the usual case, which needs no escaping
            return f'"{key}\t{value if type(value) is int else json.dumps(value)}'
        key_text = '"' + escape_key(key) if isinstance(key, str) else json.dumps(key)
        return from_bytes(to_bytes(f"{key_text}\t{json.dumps(value)}"))
