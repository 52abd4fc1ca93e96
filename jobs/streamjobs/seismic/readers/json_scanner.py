"""Reads a JSON text incrementally. A number is returned as its text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.blocks import MAX_LINE_BYTES

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_WHITESPACE = re.compile(r"[\s\x1e]*")
_MAX_PARTIAL_TOKEN_LENGTH = len(r"\ud83d\ude00")  # from an error to the end of a chunk


class JsonScanner:
    """Scans the outer levels of a JSON text, since ``json`` decodes only complete values."""

    def __init__(self, chunks: Iterable[str], file_name: str) -> None:
        self._chunks, self._file_name = iter(chunks), file_name
        self._buffer, self._position = "", 0

    def _fill_buffer(self) -> bool:
        """Double the unread text, so that a long value is retried seldom. Return False at EOF."""
        texts = [self._buffer[self._position :]]
        remaining_length = len(texts[0])
        for chunk in self._chunks:
            texts.append(chunk)
            remaining_length -= len(chunk)
            if remaining_length < 0:
                break
        self._buffer, self._position = "".join(texts), 0
        return len(texts) > 1

    def peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at EOF."""
        while True:
            self._position = _WHITESPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._fill_buffer():
                return self._buffer[self._position : self._position + 1]

    def accept_character(self, character: str) -> bool:
        if self.peek_character() != character:
            return False
        self._position += 1
        return True

    def expect_character(self, character: str) -> None:
        if not self.accept_character(character):
            raise self._build_syntax_error()

    def read_value(self) -> Any:
        self.peek_character()
        while True:
            try:
                value, stop = _DECODER.raw_decode(self._buffer, self._position)
                length = stop - self._position
                # A number at the end of the buffer may continue in the next chunk.
                if len(self._buffer) - stop > _MAX_PARTIAL_TOKEN_LENGTH or not self._fill_buffer():
                    self._position += length
                    return value
            except json.JSONDecodeError as error:
                # More input can only fix an error in the buffer's last token.
                is_incomplete = len(
                    self._buffer
                ) - error.pos <= _MAX_PARTIAL_TOKEN_LENGTH or error.msg.startswith(
                    "Unterminated string"
                )
                error_offset = error.pos - self._position
                is_too_long = len(self._buffer) - self._position > MAX_LINE_BYTES
                if not is_incomplete or is_too_long or not self._fill_buffer():
                    self._position += error_offset
                    raise self._build_syntax_error() from None
            except RecursionError:
                raise self._build_syntax_error() from None

    def iter_items(self, opening: str, closing: str) -> Iterator[None]:
        """Yield before each item of an array or an object. The caller reads the item."""
        self.expect_character(opening)
        if not self.accept_character(closing):
            yield
            while self.accept_character(","):
                yield
            self.expect_character(closing)

    def read_array(self) -> Iterator[Any]:
        return (self.read_value() for _ in self.iter_items("[", "]"))

    def iter_keys(self) -> Iterator[str]:
        """Yield each key of an object. The caller reads its value."""
        for _ in self.iter_items("{", "}"):
            key = str(self.read_value())
            self.expect_character(":")
            yield key

    def _build_syntax_error(self) -> JobError:
        excerpt = self._buffer[self._position : self._position + 100].strip() or "its end"
        return JobError(
            f"{self._file_name} is truncated or damaged JSON, at {quote_excerpt(excerpt)}"
        )


def format_field(value: Any) -> str:
    """Return a JSON `value` as a table's field. Null is blank."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
