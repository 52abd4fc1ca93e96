"""Finds the label with which a location marks a blast, as in ``Blast, 3 km S of Oneford, ON``."""

from __future__ import annotations

import re

_NOUNS = ("blast", "explosion", "dynamitage")
_QUALIFIERS = (
    *("suspected", "probable", "possible", "likely", "presumed", "confirmed", "known"),
    *("quarry", "mine", "mining", "construction", "industrial", "controlled", "chemical"),
    "nuclear",
)
FIRST_WORDS = _NOUNS + _QUALIFIERS  # after any spaces, a label starts with one, in any letter case
_QUALIFIER = f"(?:{'|'.join(_QUALIFIERS)})"
_FRENCH_QUALIFIER = r"(?:soup[cçÇ]onn|pr[eéÉ]sum|contr[oôÔ]l|confirm|suspect)[eéÉ]e?"
_LABEL = re.compile(
    rf" *((?:{_QUALIFIER} ){{0,2}}(?:{'|'.join(_NOUNS)})"
    rf"(?: \(?(?:{_QUALIFIER}|{_FRENCH_QUALIFIER})\)?)?)"
    r"(?: *$| *[,:;/]| +- |(?= +(?:\d+(?:[.,]\d+)? ?km|near |pr[eèÈ]s )))",
    re.IGNORECASE | re.ASCII,
)
_REGION_NAME = re.compile(r"(?! *(?:near|pr[eèÈ]s) )[^\d,]+", re.IGNORECASE)


def may_have_labels(locations: list[str]) -> bool:
    """Return False if none of `locations` has a label. It is far faster than extracting each."""
    text = "".join(locations).lower()
    return any(noun in text for noun in _NOUNS)


def extract_blast_label(location: str) -> str:
    """Return the label at the start of `location`, in lower case, or "" if it has none.

    >>> [extract_blast_label(text) for text in ("Suspected blast, 2 km N of Two", "Blastville, ON")]
    ['suspected blast', '']
    """
    if not (match := _LABEL.match(location)):
        return ""
    label, rest = match[1].lower(), location[match.end() :].partition("/")[0]
    may_be_town = label in _NOUNS and match[0].endswith(",") and _REGION_NAME.fullmatch(rest)
    return "" if may_be_town else label  # as in "Blast, TX"
