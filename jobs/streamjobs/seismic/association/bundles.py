"""Bundles: tokens that each replace many origins of one file and day, for a cheaper shuffle.

A bundle has the fields of an origin's token, and sorts at the time of its earliest origin::

    day <TAB> time <TAB> file rank <TAB> schema id <TAB> BUNDLE_MARKER origin count <TAB> payload

The payload is all the classifications and then all the records, each followed by LF, and
then the concatenated times. An empty classification stands for the first one. A bundle has no
date-only origin and no copy from an adjacent day.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress

from streamjobs.io.blocks import to_bytes
from streamjobs.seismic.association.origins import (
    CLASSIFICATION,
    FILE,
    RECORD,
    TIME,
    TIME_DIGITS,
    Token,
    split_tokens,
)

BUNDLE_MARKER = "#"  # no classification starts with it
_MIN_PENDING_CHARACTERS = 1 << 20
split_times = re.compile("." * TIME_DIGITS).findall


def is_bundle(fields: list[str]) -> bool:
    return fields[CLASSIFICATION][0] == BUNDLE_MARKER


def count_origins(fields: list[str]) -> int:
    return int(fields[CLASSIFICATION][1:]) if is_bundle(fields) else 1


def sum_origins(tokens: Iterable[Token]) -> int:
    return sum(count * count_origins(fields) for fields, count in tokens)


def count_classifications(fields: list[str], count: int, totals: Counter[str]) -> None:
    """Add to `totals` the origins in `count` copies of the token, bundle or not, with `fields`."""
    if not is_bundle(fields):
        totals[fields[CLASSIFICATION]] += count
        return
    origin_count = count_origins(fields)
    first, *others, _ = fields[RECORD].split("\n", origin_count)
    for classification in filter(None, others):
        totals[classification] += count
        origin_count -= 1
    totals[first] += count * origin_count


def split_token(fields: list[str]) -> tuple[str, list[str], list[str]]:
    """Like `unpack_token`, but return the times concatenated."""
    if not is_bundle(fields):
        return fields[TIME], [fields[CLASSIFICATION]], [fields[RECORD]]
    items, origin_count = fields[RECORD].split("\n"), count_origins(fields)
    classifications = [item or items[0] for item in items[:origin_count]]
    return items[-1], classifications, items[origin_count:-1]


def unpack_token(fields: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the times, classifications and records in the token, bundle or not, with `fields`."""
    times, classifications, records = split_token(fields)
    return split_times(times), classifications, records


def get_times(fields: list[str]) -> str:
    """Return the concatenated times in the token, bundle or not, with `fields`."""
    return (
        fields[RECORD][-TIME_DIGITS * count_origins(fields) :]
        if is_bundle(fields)
        else fields[TIME]
    )


def remove_origins(fields: list[str], indexes: list[int]) -> list[str]:
    """Return the fields of a bundle without the origins at `indexes`. It sorts as before."""
    is_kept = [True] * count_origins(fields)
    for index in indexes:
        is_kept[index] = False
    times, classifications, records = (
        list(compress(items, is_kept)) for items in unpack_token(fields)
    )
    payload = "\n".join([*classifications, *records, "".join(times)])
    return [*fields[:CLASSIFICATION], f"{BUNDLE_MARKER}{len(times)}", payload]


def expand_bundles(tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield one day's sorted timed `tokens` as if its origins had been shuffled one by one."""
    pending: Counter[str] = Counter()  # tokens that a later bundle's origins may precede
    pending_characters, max_characters = 0, _MIN_PENDING_CHARACTERS
    for fields, count in tokens:
        if pending_characters > max_characters:
            yield from _take_sorted(pending, "\t".join(fields[:FILE]))
            pending_characters = sum(map(len, pending))
            max_characters = max(_MIN_PENDING_CHARACTERS, 2 * pending_characters)
        pending_characters += sum(map(len, fields))
        if not is_bundle(fields):
            pending["\t".join(fields)] += count
        elif count == 1:
            pending.update(_expand_bundle(fields))
        else:
            for text in _expand_bundle(fields):
                pending[text] += count
    yield from _take_sorted(pending, None)


def _expand_bundle(fields: list[str]) -> list[str]:
    day, _, file_rank, schema_id, *_ = fields
    return [
        f"{day}\t{time}\t{file_rank}\t{schema_id}\t{classification}\t{record}"
        for time, classification, record in zip(*unpack_token(fields))
    ]


def _take_sorted(pending: Counter[str], stop_prefix: str | None) -> Iterator[Token]:
    """Remove the tokens that sort before `stop_prefix`, or all, and return them in byte order."""
    texts = sorted(pending, key=None if all(map(str.isascii, pending)) else to_bytes)
    if stop_prefix:
        del texts[bisect_left(texts, stop_prefix) :]
    return split_tokens(texts, list(map(pending.pop, texts)))
