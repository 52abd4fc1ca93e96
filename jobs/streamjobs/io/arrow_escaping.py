"""Applies a rule that escapes single characters to all the values of a binary array."""

from __future__ import annotations

from json.encoder import encode_basestring

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import build_array, get_buffers
from streamjobs.io.arrow_scan import count_preceding
from streamjobs.io.escaping import escape_key

_ASCII = list(map(chr, range(0x80)))


def _build_escapes(texts: list[str]) -> dict[bytes, bytes]:
    """Return the escape sequences among `texts`, which are those of _ASCII, by their character.

    The character that starts each sequence is first, so that no sequence is escaped again.
    """
    escapes = [(old.encode(), new.encode()) for old, new in zip(_ASCII, texts) if old != new]
    return dict(sorted(escapes, key=lambda escape: not escape[1].startswith(escape[0])))


_KEY_ESCAPES = _build_escapes(list(map(escape_key, _ASCII)))
_JSON_ESCAPES = _build_escapes([encode_basestring(character)[1:-1] for character in _ASCII])


def escape_key_column(keys: pa.BinaryArray) -> pa.BinaryArray:
    """Return `escape_key` of each of `keys`."""
    return _replace_bytes(keys, _KEY_ESCAPES)


def escape_json_column(texts: pa.BinaryArray) -> pa.BinaryArray:
    r"""Return each of `texts` as a JSON string, without its quotes.

    >>> print(escape_json_column(pa.array([b'\\"\t\0']))[0].as_py().decode())
    \\\"\t\u0000
    """
    return _replace_bytes(texts, _JSON_ESCAPES)


def _replace_bytes(values: pa.BinaryArray, replacements: dict[bytes, bytes]) -> pa.BinaryArray:
    offsets, data = get_buffers(values)
    text = original = data.tobytes()
    new_offsets = offsets.copy()
    for old, new in replacements.items():
        if old in original:
            positions = np.flatnonzero(data == ord(old))
            new_offsets += (len(new) - 1) * count_preceding(positions, offsets)
            text = text.replace(old, new)
    return values if text is original else build_array(new_offsets, text)
