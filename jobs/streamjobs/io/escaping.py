"""Order-preserving escaping, so that keys can be joined with tabs and written as lines."""

from __future__ import annotations

import re

_ESCAPE = "\x0e"
EMPTY_VALUE_KEY = _ESCAPE  # differs from a null's key, which is "", and from any escaped text
_CODE_OFFSET = 64  # an escaped control character is _ESCAPE and then its caret-notation letter
_CONTROL_CHARACTER = re.compile(f"[\0-{_ESCAPE}]")
_ESCAPE_SEQUENCE = re.compile(f"{_ESCAPE}(.)")


def escape_key(key: str) -> str:
    r"""Escape U+0000 to U+000E, which include tab, LF and CR. Escaped keys keep their order.

    >>> escape_key("a") + "\t" < escape_key("a\0") < escape_key("a\t") < escape_key("a ")
    True
    """
    return _CONTROL_CHARACTER.sub(lambda match: _ESCAPE + chr(ord(match[0]) + _CODE_OFFSET), key)


def escape_keys(keys: list[str]) -> list[str]:
    """Escape each of `keys`. Return the same list if none needs it."""
    return list(map(escape_key, keys)) if _CONTROL_CHARACTER.search("".join(keys)) else keys


def split_key(key: str) -> list[str]:
    r"""Return the fields of `key`, which are escaped and joined with tabs.

    >>> split_key("\t".join([escape_key("a\tb"), EMPTY_VALUE_KEY]))
    ['a\tb', '']
    """
    return ["" if field == EMPTY_VALUE_KEY else unescape_key(field) for field in key.split("\t")]


def unescape_key(key: str) -> str:
    if _ESCAPE not in key:
        return key
    return _ESCAPE_SEQUENCE.sub(lambda match: chr(ord(match[1]) - _CODE_OFFSET), key)
