"""Decides whether a regular expression can be applied to each space-separated token on its own."""

from __future__ import annotations

import re

# A character class, an escape for one character, or a word boundary
_ATOM = re.compile(
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\(?:[bdDsSwW]|x..|u....|[^0-9A-Za-z])", flags=re.DOTALL
)
# Outside an atom: what may match a space, an anchor, any other escape, or an extension
_CONTEXT_SYNTAX = re.compile(r"[ .^$\\]|\(\?(?!:)")


def is_token_local(pattern: re.Pattern[str]) -> bool:
    r"""Return whether the matches in a line are those in its parts between spaces.

    It is conservative: the result is false for any syntax that it does not recognize.

    >>> [is_token_local(re.compile(text)) for text in (r"\b[a-z]+(?:'\w)?", "[^,]+", "^a")]
    [True, False, False]
    """
    if pattern.flags & re.VERBOSE or _CONTEXT_SYNTAX.search(_ATOM.sub("a", pattern.pattern)):
        return False
    atoms = _ATOM.findall(pattern.pattern)
    return not any(re.fullmatch(atom, " ", pattern.flags) for atom in atoms)
