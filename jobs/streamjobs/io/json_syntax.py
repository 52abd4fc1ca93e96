"""Patterns and scans for JSON's scalars, in UTF-8. Each pattern suits both RE2 and ``re``."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamjobs.io.arrow_scan import Indexes

QUOTE, BACKSLASH, SPACE = b'"\\ '
UNESCAPED_CHARACTER = r'[^"\\\x00-\x1f]'
STRING = rf'"(?:{UNESCAPED_CHARACTER}|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*"'
# Decimal limits a number's exponent.
NON_STRING = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?|true|false|null"
SCALAR = f"{STRING}|{NON_STRING}"
CANONICAL_INTEGER = r"0|-?[1-9]\d{0,38}"


def find_quotes(data: NDArray[np.uint8]) -> Indexes:
    """Return the positions at which strings start and end in `data`, which is valid JSON."""
    is_quote = data == QUOTE
    backslashes = np.flatnonzero(data == BACKSLASH)
    starts_run = np.diff(backslashes, prepend=-2) > 1
    run_starts = np.maximum.accumulate(np.where(starts_run, backslashes, 0))
    is_quote[backslashes[(backslashes - run_starts) & 1 == 0] + 1] = False
    return np.flatnonzero(is_quote)
