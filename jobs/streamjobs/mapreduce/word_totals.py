"""The counters behind wordcount's total of words, and behind its advice to use --segment."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from operator import mul
from typing import TYPE_CHECKING, Any

from streamjobs.io.blocks import to_bytes
from streamjobs.io.scripts import SPACELESS_CHARACTERS
from streamjobs.mapreduce.counters import TaskContext

if TYPE_CHECKING:
    import pyarrow as pa

WORD_TOTALS = "streamjobs words"  # a counter group, which is not shown as such
TOTAL = "total"
_BYTES, _SPACELESS_BYTES = "bytes", "bytes in scripts without spaces"
# Flags. `_HAS_TOTAL` distinguishes a total of 0, which is not transmitted, from no total.
_HAS_TOTAL, _HAS_NGRAMS, _IS_PER_RECORD = "has a total", "has n-grams", "is per record"
_MIN_SPACELESS_LEAD_BYTE = 0xE0  # in UTF-8, each of SPACELESS_CHARACTERS has 3 bytes or more


class WordTotals:
    """Adds to the counters of `context`. Each is a sum over words, so splits cannot change it."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context

    def set_flags(self, has_ngrams: bool, is_per_record: bool) -> None:
        flags = {_HAS_TOTAL: 1, _HAS_NGRAMS: int(has_ngrams), _IS_PER_RECORD: int(is_per_record)}
        self._context.add_counters({WORD_TOTALS: flags})

    def add_count(self, count: int) -> None:
        self._context.increment(WORD_TOTALS, TOTAL, count)

    def measure_text(self, text: str) -> None:
        """Add the sizes of the words in `text`, which are separated by spaces and LFs."""
        size = len(to_bytes(text).translate(None, b" \n"))
        self._add_sizes(size, _count_spaceless_bytes(text))

    def measure_words(self, words: list[str], counts: list[int]) -> None:
        """Add the size of each of `words`, times its item of `counts`."""
        sizes = map(len, words) if "".join(words).isascii() else map(len, map(to_bytes, words))
        self._add_sizes(sum(map(mul, sizes, counts)), _sum_spaceless_bytes(words, counts))

    def measure_array(self, words: pa.BinaryArray, counts: Any) -> None:
        """As `measure_words`, for an Arrow array of `words` and a NumPy array of `counts`."""
        from streamjobs.io.arrow_bytes import get_offsets, to_strings
        from streamjobs.io.arrow_scan import find_bytes

        offsets = get_offsets(words)
        mask = find_bytes(words, lambda data: data >= _MIN_SPACELESS_LEAD_BYTE)
        spaceless_size = _sum_spaceless_bytes(to_strings(words.filter(mask)), counts[mask].tolist())
        self._add_sizes(int((offsets[1:] - offsets[:-1]) @ counts), spaceless_size)

    def _add_sizes(self, size: int, spaceless_size: int) -> None:
        self._context.add_counters({WORD_TOTALS: {_BYTES: size, _SPACELESS_BYTES: spaceless_size}})


def format_total(amounts: Mapping[str, int]) -> list[str]:
    """Return the summary's line, if any, for the `amounts` of the group WORD_TOTALS."""
    if _HAS_TOTAL not in amounts:
        return []
    total = amounts.get(TOTAL, 0)
    noun = ("n-gram" if _HAS_NGRAMS in amounts else "word") + ("" if total == 1 else "s")
    suffix = ", counted once per record" if _IS_PER_RECORD in amounts else ""
    return [f"  {total:,} {noun} in total{suffix}"]


def format_advice(amounts: Mapping[str, int]) -> list[str]:
    """Return the line that names --segment, if `amounts` call for it."""
    if 2 * amounts.get(_SPACELESS_BYTES, 0) <= amounts.get(_BYTES, 0):
        return []
    return ["  most of the text is in scripts without spaces: use --segment instead of --words"]


@cache
def _compile_spaceless_pattern() -> re.Pattern[str]:
    """Compiling takes milliseconds, which a job on ASCII text need not spend."""
    return re.compile(f"[{SPACELESS_CHARACTERS}]+")


def _count_spaceless_bytes(text: str) -> int:
    if text.isascii():
        return 0
    return len("".join(_compile_spaceless_pattern().findall(text)).encode())


def _sum_spaceless_bytes(words: list[str], counts: list[int]) -> int:
    if not _count_spaceless_bytes("".join(words)):
        return 0
    return sum(map(mul, map(_count_spaceless_bytes, words), counts))
