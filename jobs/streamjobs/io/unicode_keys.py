"""The text that dedup compares under --normalize."""

from __future__ import annotations

import re
from unicodedata import normalize

# What ``str.strip`` removes, except the space and the characters that NFKC replaces with it
_OTHER_WHITESPACE = "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029"
_SPACE_RUN = re.compile("  +")


def normalize_text(text: str, ignore_case: bool) -> str:
    r"""Return `text` in NFKC, with each run of whitespace as one space.

    :param ignore_case: also fold case, as in Unicode's compatibility caseless match (D146)

    >>> normalize_text("\t\ufb01\xa0 \u2121", False), normalize_text("\u2121", True)
    (' fi TEL', 'tel')
    """
    if not text.isascii():
        if ignore_case:
            # U+0345 folds to a letter, so marks are ordered first. NFKD can produce capitals.
            text = normalize("NFKD", normalize("NFD", text).casefold()).casefold()
        text = normalize("NFKC", text)
    elif ignore_case:
        text = text.lower()
    if not text.isprintable():
        for character in _OTHER_WHITESPACE:  # several times faster than one regular expression
            text = text.replace(character, " ")
    return _SPACE_RUN.sub(" ", text) if "  " in text else text
