"""Finds the words of a key: those of wordcount --words --ignore-case, or single characters."""

from __future__ import annotations

import re

from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.scripts import SPACELESS_CHARACTERS
from streamjobs.io.tokenizer import WordRule

_WORD_RULE = WordRule(ignore_case=True, letters_only=True)
_SPACELESS_CHARACTER = re.compile(f"([{SPACELESS_CHARACTERS}])")
_MAX_BYTES_PER_CHARACTER = 1.05  # with more, too many tokens need the general rule

# The classes of bytes. Those of a token that is ASCII with no apostrophe translate one at a time.
_WHITESPACE, _PLAIN, _CONTEXTUAL = range(3)
_BYTE_CLASSES = bytes(
    _WHITESPACE if byte in b" \t\n" else _PLAIN if byte < 128 and byte != ord("'") else _CONTEXTUAL
    for byte in range(256)
)
_PLAIN_TRANSLATION = bytes(
    ord(_WORD_RULE.normalize_text(chr(byte))) if byte_class == _PLAIN else ord(" ")
    for byte, byte_class in enumerate(_BYTE_CLASSES)
)


def extract_words(text: str) -> bytes:
    """Return the words of `text` in UTF-8, with ASCII whitespace between them and none outside.

    >>> extract_words("It’s 東京, OK?").decode().split()
    ["it's", '東', '京', 'ok']
    """
    data = to_bytes(text)
    if len(data) > _MAX_BYTES_PER_CHARACTER * len(text):
        return _apply_general_rule(text).strip()
    classes, translated = data.translate(_BYTE_CLASSES), data.translate(_PLAIN_TRANSLATION)
    parts, stop = [], 0  # translated text, alternating with tokens for the general rule
    while (index := classes.find(_CONTEXTUAL, stop)) >= 0:
        start = classes.rfind(_WHITESPACE, 0, index) + 1
        parts.append(translated[stop:start])
        if (stop := classes.find(_WHITESPACE, index)) < 0:
            stop = len(data)
        parts.append(data[start:stop])
    if parts:
        parts[1::2] = _apply_general_rule(from_bytes(b"\n".join(parts[1::2]))).split(b"\n")
    return b"".join([*parts, translated[stop:]]).strip()


def encode_exact_key(key: str) -> bytes:
    """Return `key` as one word, which equals no word of a text and no other key's."""
    return b"#" + to_bytes(key).hex().encode()


def _apply_general_rule(text: str) -> bytes:
    return to_bytes(" ".join(_SPACELESS_CHARACTER.split(_WORD_RULE.normalize_text(text))))
