"""Magnitude scales, and which value counts in a row that has a column for each."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from streamjobs.seismic.quantities import parse_magnitude

UNSPECIFIED_SCALE, LARGEST_SCALE = "M", "xM"
SCALES = {  # by the name in lower case
    scale.lower(): scale
    for scale in (
        *("Mw", "Mww", "Mwc", "Mwb", "Mwr", "Mwp"),
        *("ML", "MLv", "mb", "mbLg", "Ms", "Md", "Mj", LARGEST_SCALE),
    )
}
_SCALE_NAME = re.compile(r"m([wlbs][a-z\d_()]{0,5}|[cdehjntv]|jma)?", re.IGNORECASE)


def is_moment_scale(scale: str) -> bool:
    return scale.startswith("Mw")


def is_scale_name(field: str) -> bool:
    """Return whether `field` is a magnitude type, such as ``ML``, ``mb_lg`` or ``Mw(mB)``."""
    return bool(_SCALE_NAME.fullmatch(field))


def extract_scale_name(field: str) -> str:
    """Return the scale that a magnitude `field` states beside its number, or "".

    >>> [extract_scale_name(field) for field in ("3.1 Ml GUC", "4.5[mb]", "Mw6.1", "M 4")]
    ['Ml', 'mb', 'Mw', '']
    """
    words = re.findall("[A-Za-z]{2,}", field)
    return next(filter(is_scale_name, words), "")


def select_magnitude(fields: Sequence[str], scales: Sequence[str]) -> tuple[str, str]:
    """Return the one of a row's `fields` that counts and its scale, or two empty strings.

    That is the first moment magnitude, or else the catalog's plain ``M``, or else the largest.

    >>> [select_magnitude(["4.4", mw, "4.6"], ["ML", "Mw", "mb"]) for mw in ("4.1", "0.0", "-.-")]
    [('4.1', 'Mw'), ('4.6', 'mb'), ('4.6', 'mb')]
    """
    best, best_key = ("", ""), (False, -math.inf, False)
    for field, scale in zip(fields, scales):
        value = parse_magnitude(field)
        if math.isnan(value):
            continue
        is_preferred = is_moment_scale(scale) or scale == UNSPECIFIED_SCALE
        if is_moment_scale(scale) and len(scales) > 1 and value == 0:
            continue  # a placeholder
        is_preferred = is_preferred and value not in (0, -1)  # which may be placeholders
        if is_preferred and is_moment_scale(scale):
            return field, scale
        if (key := (is_preferred, value, scale != LARGEST_SCALE)) > best_key:
            best, best_key = (field, scale), key
    return best
