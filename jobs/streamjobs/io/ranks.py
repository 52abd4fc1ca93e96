"""Encodes the rank of a row as bytes, whose byte order is the order of the ranks.

A rank is a row's position or, with a version field, its encoded version and its position. Encoded
versions are non-empty and prefix-free, so a position is never compared with part of a version.
A rank has its version in hexadecimal, so that a job can pass it through a JSON protocol.
"""

from __future__ import annotations

from typing import Union

Rank = Union[int, tuple[str, int]]

POSITION_BYTES = 16
POSITION_BIAS = 1 << (8 * POSITION_BYTES - 1)
SIDE_INPUT_POSITION = -POSITION_BIAS  # less than any negated record index
SIDE_INPUT_VERSION = b"\0"  # less than any encoded version


def encode_rank(rank: Rank) -> bytes:
    """Return the version of `rank`, if it has one, followed by its position in POSITION_BYTES.

    >>> encode_rank(-1) < encode_rank(0) < encode_rank(256)
    True
    """
    version, position = ("", rank) if isinstance(rank, int) else rank
    return bytes.fromhex(version) + (position + POSITION_BIAS).to_bytes(POSITION_BYTES, "big")


def decode_rank(data: bytes) -> Rank:
    """Return the rank that `encode_rank` encoded as `data`.

    >>> decode_rank(encode_rank(-7)), decode_rank(encode_rank(("0a", 7)))
    (-7, ('0a', 7))
    """
    position = int.from_bytes(data[-POSITION_BYTES:], "big") - POSITION_BIAS
    return (data[:-POSITION_BYTES].hex(), position) if len(data) > POSITION_BYTES else position
