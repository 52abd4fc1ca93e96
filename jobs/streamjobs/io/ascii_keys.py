"""Applies the case and whitespace options of a `KeyRule` to an Arrow array, by ASCII's rules."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamjobs.io.arrow_bytes import build_array, get_buffers, get_bytes
from streamjobs.io.arrow_scan import (
    ASCII_WHITESPACE,
    MAX_SCAN_BYTES,
    Mask,
    find_bytes,
    get_edge_bytes,
    get_whitespace_pattern,
    match_candidates,
)
from streamjobs.io.keys import KeyRule

_SPACE, _MAX_ASCII_BYTE = 0x20, 0x7F
_WHITESPACE_TO_SPACE = bytes.maketrans(ASCII_WHITESPACE.encode(), b" " * len(ASCII_WHITESPACE))


def normalize_ascii(rule: KeyRule, texts: pa.BinaryArray) -> tuple[pa.BinaryArray, Mask]:
    r"""Return `texts` normalized as ASCII, and whether `rule.normalize_keys` may differ for each.

    >>> rule = KeyRule(ignore_case=True, normalize=True)
    >>> keys, is_irregular = normalize_ascii(rule, pa.array([b"A\t b ", b"  ", b"\xc2\xa0"]))
    >>> keys.to_pylist(), is_irregular.tolist()
    ([b'a b ', b' ', b'\xc2\xa0'], [False, False, True])
    """
    is_irregular = np.zeros(len(texts), bool)
    if rule.normalize:
        if len(get_bytes(texts)) > MAX_SCAN_BYTES:
            return texts, ~is_irregular
        texts = _collapse_whitespace(texts)
    if rule.trim:
        edge_bytes = get_edge_bytes(texts), get_edge_bytes(texts, is_last=True)
        if (np.minimum(*edge_bytes) <= _SPACE).any():
            texts = pc.ascii_trim(texts.view(pa.string()), ASCII_WHITESPACE).view(pa.binary())
            edge_bytes = get_edge_bytes(texts), get_edge_bytes(texts, is_last=True)
        whitespace = get_whitespace_pattern()
        is_irregular |= match_candidates(texts, edge_bytes[0] > _MAX_ASCII_BYTE, f"^{whitespace}")
        is_irregular |= match_candidates(texts, edge_bytes[1] > _MAX_ASCII_BYTE, f"{whitespace}$")
    if rule.ignore_case or rule.normalize:
        is_irregular |= find_bytes(texts, lambda data: data > _MAX_ASCII_BYTE)
    return lower_ascii(texts) if rule.ignore_case else texts, is_irregular


def lower_ascii(texts: pa.BinaryArray) -> pa.BinaryArray:
    return pc.ascii_lower(texts.view(pa.string())).view(pa.binary())


def _collapse_whitespace(texts: pa.BinaryArray) -> pa.BinaryArray:
    """Return `texts` with each run of ASCII whitespace as one space."""
    offsets, data = get_buffers(texts)
    if (data < _SPACE).any():
        data = np.frombuffer(data.tobytes().translate(_WHITESPACE_TO_SPACE), np.uint8)
    is_space = data == _SPACE
    is_repeat = np.zeros(len(data) + 1, bool)  # the last offset is also an index
    is_repeat[1:-1] = is_space[1:] & is_space[:-1]
    is_repeat[offsets] = False  # a run does not continue from the previous value
    if is_repeat.any():
        offsets = offsets - np.searchsorted(np.flatnonzero(is_repeat), offsets)
        data = data[~is_repeat[:-1]]
    return build_array(offsets, data)
