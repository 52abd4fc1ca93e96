"""Counts a day without association, if one file has an exact copy of each of its origins.

That is the case where two downloads of a catalog overlap. Exact copies are one origin, and origins
that share a file are never merged, so each origin is an event.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from operator import add

from streamjobs.seismic.association import bundles
from streamjobs.seismic.association.matching import append_merged_ids, get_merge_reason
from streamjobs.seismic.association.origins import FILE, TIME_DIGITS, OriginSchema, Token, is_in_day


def count_exact_copies(tokens: list[Token], schema: OriginSchema) -> Counter[str] | None:
    """Return the rows of one day by classification, or None if they need association.

    :param tokens: all the day's origins and bundles, which have times of day and the same `schema`
    """
    # Each file's classifications, by time and record
    files: defaultdict[int, dict[str, str]] = defaultdict(dict)
    row_count, adjacent_keys = 0, set()
    for fields, count in tokens:
        times, classifications, records = bundles.unpack_token(fields)
        files[int(fields[FILE])].update(zip(map(add, times, records), classifications))
        row_count += count * len(times)
        if not is_in_day(times[0]):
            adjacent_keys.add(times[0] + records[0])
    preferred: dict[str, str] = {}
    for file_rank in sorted(files):
        preferred.update(files[file_rank])
    sizes = list(map(len, files.values()))
    if sum(sizes) < row_count or max(sizes, default=0) < len(preferred):
        return None

    merged_keys: list[str] = []  # once for each copy but the first
    seen_keys: set[str] = set()
    for keys in files.values():
        merged_keys += seen_keys.intersection(keys) - adjacent_keys
        seen_keys.update(keys)
    for key in adjacent_keys:
        del preferred[key]
    event_ids = schema.parse_ids([key[TIME_DIGITS:] for key in merged_keys])
    if schema.lists_events:
        for key, event_id in dict(zip(merged_keys, event_ids)).items():
            preferred[key] = append_merged_ids(preferred[key], [event_id])
    totals = Counter(preferred.values())
    totals.update(map(get_merge_reason, event_ids))
    return totals
