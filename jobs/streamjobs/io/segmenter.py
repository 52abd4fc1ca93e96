"""Finds words with ICU's word breaker, which has dictionaries for scripts without spaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, chain
from typing import Any

from streamjobs.io.cache import BoundedCache
from streamjobs.io.libraries import import_library

ICU_MODULE = "icu4py.breakers"
_LOCALE = "root"  # has no language's tailoring
_MAX_CACHED_TOKEN_LENGTH = 32
# A surrogate is a byte that is not UTF-8, most likely a letter in another encoding.
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD_CHARACTER = re.compile("[^\\W_]|[\ud800-\udfff]")


@cache
def load_word_breaker() -> Any:
    """Return the class `WordBreaker`. Raise JobError if icu4py is not installed."""
    word_breaker = import_library(ICU_MODULE, "--segment").WordBreaker
    # ICU loads a dictionary at the first letter of its script. Until then, it would treat a run
    # that starts with a character of several scripts, such as U+30FC, as having no dictionary.
    list(word_breaker("日本", _LOCALE))
    return word_breaker


def segment_text(text: str) -> str:
    """Return `text` with only the words of each line, separated by whitespace."""
    return "\n".join([" ".join(map(_get_words, line.split())) for line in text.split("\n")])


def _get_words(token: str) -> str:
    return _WORDS_BY_TOKEN[token] if len(token) <= _MAX_CACHED_TOKEN_LENGTH else _find_words(token)


def _find_words(token: str) -> str:
    """Return the segments of `token` that have a letter or a digit, joined by spaces.

    Each token gets a new breaker, because a breaker's results depend on the scripts it has seen.
    """
    if token.isascii() and token.isalnum():
        return token
    text, surrogate_count = _SURROGATE.subn("a", token)  # ICU accepts no surrogates
    segments: Iterable[str] = load_word_breaker()(text, _LOCALE)
    if surrogate_count:
        ends = list(accumulate(map(len, segments)))
        segments = [token[start:end] for start, end in zip(chain([0], ends), ends)]
    return " ".join(filter(_WORD_CHARACTER.search, segments))


_WORDS_BY_TOKEN = BoundedCache(_find_words)
