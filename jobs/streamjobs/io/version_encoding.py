"""Encodes versions as bytes that sort with the latest or greatest first.

No encoding is a prefix of another. Each starts with a tag, so that any two are comparable:

    side input  nothing: see `ranks.SIDE_INPUT_VERSION`
    time        7 bytes that decrease with its seconds, then its fraction as an inverted float
    number      the magnitude of its nearest float, inverted unless negative, then its remainder
    text        its inverted bytes, with 0xFF escaped, then a terminator
    missing     nothing
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import lru_cache
from itertools import repeat
from struct import Struct

from streamjobs.io.blocks import replace_lone_surrogates, to_bytes

_TIME_TAG, NON_NEGATIVE_TAG, NEGATIVE_TAG, _TEXT_TAG, _MISSING_TAG = range(1, 6)
MISSING_VERSION = bytes([_MISSING_TAG])
TIME_BASE = _TIME_TAG << 56 | 1 << 55  # the first 8 bytes of a time are this minus its seconds
FLOAT_DIGITS = 15  # a float represents any number with this many digits distinctly
MIN_INEXACT_FLOAT = 2.0**53  # from here on, a float may be the nearest one to several integers
_POSITIVE_REMAINDER, NO_REMAINDER, _NEGATIVE_REMAINDER = b"\1", b"\2", b"\3"

_MAX_FLOAT_DIGITS = 309  # of a float as an integer
_INVERTED_BYTES = bytes(range(255, -1, -1))
_INVERTED_TAG, _INVERTED_END = 255 - NON_NEGATIVE_TAG, NO_REMAINDER.translate(_INVERTED_BYTES)
_TEXT_PREFIX = bytes([_TEXT_TAG])
_pack_time, _pack_integer, _pack_float = (Struct(form).pack for form in (">QQ", ">BQc", ">Bdc"))


def _invert_floats(floats: Iterable[float]) -> Iterable[int]:
    """Return the inverted bits of each of the non-negative `floats`, which reverses their order."""
    return array("Q", array("d", floats).tobytes().translate(_INVERTED_BYTES))


def encode_times(seconds: Iterable[int], fractions: Iterable[float]) -> list[bytes]:
    """Encode the times with whole `seconds` from day number 0, and `fractions` of a second."""
    high_words = [TIME_BASE - second for second in seconds]
    return list(map(_pack_time, high_words, _invert_floats(fractions)))


def encode_numbers(texts: list[str]) -> list[bytes]:
    """Return `encode_number` of each of `texts`."""
    is_positional = "".join(texts).replace(".", "").isdecimal()
    if not is_positional or max(map(len, texts)) > FLOAT_DIGITS:
        return list(map(encode_number, texts))
    magnitudes = _invert_floats(list(map(float, texts)))
    return list(map(_pack_integer, repeat(NON_NEGATIVE_TAG), magnitudes, repeat(NO_REMAINDER)))


def encode_number(text: str) -> bytes:
    """Encode the number `text` exactly, at any precision.

    >>> encode_number("1e1000001") < encode_number("1e1000000") < encode_number("9,5")
    True
    """
    text = text.replace(",", ".")
    rounded = float(text)
    if rounded < 0:
        encoded = _pack_float(NEGATIVE_TAG, -rounded, NO_REMAINDER)
    else:
        encoded = _pack_float(_INVERTED_TAG, abs(rounded), _INVERTED_END).translate(_INVERTED_BYTES)
    if len(text) <= FLOAT_DIGITS and "e" not in text and "E" not in text:
        return encoded
    # The remainder decides between two numbers with one nearest float. It is measured from the
    # number that `column_text` prints for that float.
    base: int | str = 0
    if abs(rounded) < MIN_INEXACT_FLOAT:
        if (base := repr(rounded)) == text:
            return encoded
    elif math.isfinite(rounded):
        base = int(rounded)
        if text.isdecimal() and len(text) <= _MAX_FLOAT_DIGITS:
            return encoded[:-1] + encode_integer_remainder(int(text) - base)
    context = Context(prec=len(text) + _MAX_FLOAT_DIGITS, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
    return encoded[:-1] + _encode_remainder(context.subtract(Decimal(text), Decimal(base)))


def _encode_remainder(remainder: Decimal | int) -> bytes:
    """Return the end of a number's encoding: the sign, exponent and digits of `remainder`."""
    if not remainder:
        return NO_REMAINDER
    digits, _, exponent = f"{Decimal(remainder):e}".partition("e")
    digits = digits.replace(".", "").strip("-0")
    magnitude = (int(exponent) + (1 << 63)).to_bytes(8, "big") + digits.encode() + b"\0"
    if remainder < 0:
        return _NEGATIVE_REMAINDER + magnitude
    return _POSITIVE_REMAINDER + magnitude.translate(_INVERTED_BYTES)


encode_integer_remainder = lru_cache(4096)(_encode_remainder)


def encode_text(text: str) -> bytes:
    r"""Encode `text` in descending order of its bytes, so that it sorts before its own prefix.

    >>> encode_text("b") < encode_text("a\0") < encode_text("a")
    True
    """
    inverted = to_bytes(replace_lone_surrogates(text)).translate(_INVERTED_BYTES)
    return _TEXT_PREFIX + inverted.replace(b"\xff", b"\xff\0") + b"\xff\xff"
