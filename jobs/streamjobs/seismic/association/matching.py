"""Decides which origins of different files are one event.

Candidate pairs are merged in order of increasing cost. A pair is skipped if it would give an event
two origins from one file, so origins match one to one.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, combinations_with_replacement, compress, product
from typing import NamedTuple

from streamjobs.io.days import MICROS_PER_SECOND
from streamjobs.seismic.association.origins import Origin
from streamjobs.seismic.classifier import MERGED_BY_ID, MERGED_BY_PROXIMITY, split_classification
from streamjobs.seismic.quantities import compute_distance_km
from streamjobs.seismic.reporting.event_list import encode_merged_ids

_Pair = tuple[Origin, Origin]


class AssociationWindow(NamedTuple):
    """How far apart two origins of one event may be."""

    micros: int
    km: float


# a revision can move an event by 150 km
SAME_ID_WINDOW = AssociationWindow(60 * MICROS_PER_SECOND, 250)
DEFAULT_WINDOW = AssociationWindow(16 * MICROS_PER_SECOND, 100)  # between two agencies' solutions
# its two ids mostly mean two events
SAME_AGENCY_WINDOW = AssociationWindow(2 * MICROS_PER_SECOND, 20)
MAX_MAGNITUDE_DIFFERENCE = 1.0
_MAX_COMPARISONS, _MAX_CANDIDATE_PAIRS = 20_000_000, 500_000
_SAME_ID, _NEARBY, _EQUAL_FIELDS = range(3)  # the evidence for a pair, strongest first


class TooManyCandidatesError(Exception):
    """So many origins are so close together that associating them would take too long."""


def get_merge_reason(event_id: str) -> str:
    """Return the classification of an exact copy of an origin that has `event_id`."""
    return MERGED_BY_ID if event_id else MERGED_BY_PROXIMITY


def append_merged_ids(classification: str, event_ids: Iterable[str]) -> str:
    """Return an event's `classification` under --events, with its last column filled in."""
    prefix, suffix, is_counted = split_classification(classification)
    return prefix + encode_merged_ids(event_ids) + suffix if is_counted else classification


class AssociatedEvent:
    """The origins of one event. It starts with a single `origin`."""

    __slots__ = ("file_ranks", "merge_reasons", "origins")

    def __init__(self, origin: Origin) -> None:
        self.origins = [origin]
        self.file_ranks = set(origin.classifications)
        # The classification of each row but one.
        self.merge_reasons = [get_merge_reason(origin.event_id)] * (len(self.file_ranks) - 1)
        origin.event = self

    @property
    def times(self) -> list[int]:
        return [origin.time for origin in self.origins if origin.time is not None]

    def get_classification(self) -> str:
        """Return that of the preferred origin, with the other rows' ids for --events."""
        origins = self.origins
        preferred = origins[0]
        if len(origins) > 1 and (
            preferred.schema.lists_events  # otherwise equal classifications need no update time
            or len({origin.get_classification() for origin in origins}) > 1
        ):
            preferred = max(origins, key=Origin.get_version_order)
        if not preferred.schema.lists_events:
            return preferred.get_classification()
        event_ids = [
            origin.event_id
            for origin in origins
            if origin is not preferred or len(origin.classifications) > 1
        ]
        return append_merged_ids(preferred.get_classification(), event_ids)


def associate_by_time(origins: list[Origin]) -> list[AssociatedEvent]:
    """Return the events of `origins`, which are sorted by time."""
    for origin in origins:
        AssociatedEvent(origin)
    if origins:
        same_id_pairs = _pair_by_id(origins, SAME_ID_WINDOW.micros)
        _merge_pairs(chain(same_id_pairs, _pair_by_time(origins, DEFAULT_WINDOW.micros)))
    return _get_distinct_events(origins)


def associate_by_date(events: list[AssociatedEvent]) -> list[AssociatedEvent]:
    """Merge the date-only `events` of one day with each other and with those that have a time."""
    origins = [origin for event in events for origin in event.origins]
    for pairs in _pair_by_id(origins, None), _pair_by_fields(origins):
        _merge_pairs(pair for pair in pairs if pair[0].time is None or pair[1].time is None)
    return _get_distinct_events(origins)


def _get_distinct_events(origins: list[Origin]) -> list[AssociatedEvent]:
    return list(dict.fromkeys(origin.event for origin in origins))


def _compute_cost(first: Origin, second: Origin) -> tuple[int, float] | None:
    """Return the evidence and the scaled distance of a pair, or None if it is two events."""
    has_same_id = bool(first.event_id) and first.event_id == second.event_id
    km = None
    if first.epicenter and second.epicenter:
        km = compute_distance_km(first.epicenter, second.epicenter)
    if first.time is None or second.time is None:
        if has_same_id and km is not None and km <= SAME_AGENCY_WINDOW.km:
            return _SAME_ID, km
        return (_EQUAL_FIELDS, 0) if first.has_equal_fields(second) else None
    micros = abs(first.time - second.time)
    distance = micros / DEFAULT_WINDOW.micros + (km or 0) / DEFAULT_WINDOW.km
    if has_same_id and micros <= SAME_ID_WINDOW.micros and (km or 0) <= SAME_ID_WINDOW.km:
        return _SAME_ID, distance
    if km is None:  # one file may have dropped the fraction of a second
        is_match = micros < MICROS_PER_SECOND and first.has_equal_fields(second)
        return (_EQUAL_FIELDS, distance) if is_match else None
    is_same_agency = (
        first.event_id
        and second.event_id
        and first.schema.column_names == second.schema.column_names
    )
    window = SAME_AGENCY_WINDOW if is_same_agency else DEFAULT_WINDOW
    difference = round(abs(first.magnitude - second.magnitude), 6)  # NaN if either has none
    if micros > window.micros or km > window.km or difference > MAX_MAGNITUDE_DIFFERENCE:
        return None
    return _NEARBY, distance + (0 if math.isnan(difference) else difference / 1e6)  # breaks a tie


def _rank_comparability(first: Origin, second: Origin) -> tuple[bool, bool, bool]:
    return (
        first.time is not None and second.time is not None,
        bool(first.epicenter and second.epicenter),
        first.schema.column_names == second.schema.column_names,
    )


def _can_merge(event: AssociatedEvent, other: AssociatedEvent) -> bool:
    """Return whether the events have no file in common, and their most comparable origins match.

    Otherwise an origin with no time or epicenter could join two that are clearly different events.
    """
    if not event.file_ranks.isdisjoint(other.file_ranks):
        return False
    if len(event.origins) == len(other.origins) == 1:
        return True
    pairs = list(product(event.origins, other.origins))
    best_rank = max(_rank_comparability(*pair) for pair in pairs)
    return any(_compute_cost(*pair) for pair in pairs if _rank_comparability(*pair) == best_rank)


def _merge_pairs(pairs: Iterable[_Pair]) -> None:
    candidates = []
    for index, (first, second) in enumerate(pairs):
        if first.event.file_ranks.isdisjoint(second.event.file_ranks) and (
            cost := _compute_cost(first, second)
        ):
            candidates.append((cost, index, first, second))
        if index > _MAX_COMPARISONS or len(candidates) > _MAX_CANDIDATE_PAIRS:
            raise TooManyCandidatesError
    for _, _, first, second in sorted(candidates):
        event, other = first.event, second.event
        if _can_merge(event, other):
            has_same_id = first.event_id and first.event_id == second.event_id
            event.origins += other.origins
            event.file_ranks |= other.file_ranks
            event.merge_reasons += other.merge_reasons
            event.merge_reasons.append(MERGED_BY_ID if has_same_id else MERGED_BY_PROXIMITY)
            for origin in other.origins:
                origin.event = event


def _pair_by_time(origins: list[Origin], max_micros: int | None) -> Iterator[_Pair]:
    """Yield the pairs within `max_micros` (all, for None), but none within the largest file.

    They are in the order of `origins`, which breaks ties, whichever file is the largest.
    """
    times = [origin.time or 0 for origin in origins] if max_micros else [0] * len(origins)
    max_micros = max_micros or 0
    origin_counts = Counter(chain.from_iterable(origin.classifications for origin in origins))
    ((largest_file, _),) = origin_counts.most_common(1)
    is_other = [largest_file not in origin.classifications for origin in origins]
    other_origins, other_times = list(compress(origins, is_other)), list(compress(times, is_other))
    other_start = 0  # the index in `other_origins` of the first that follows `origin`
    for index, origin in enumerate(origins):
        max_time = times[index] + max_micros
        if is_other[index]:
            other_start += 1
            later_origins = origins[index + 1 : bisect_right(times, max_time)]
        else:
            later_origins = other_origins[other_start : bisect_right(other_times, max_time)]
        for later in later_origins:
            yield origin, later


def _group_origins(origins: Iterable[Origin], keys: Iterable[Hashable]) -> list[list[Origin]]:
    groups = defaultdict(list)
    for origin, key in zip(origins, keys):
        groups[key].append(origin)
    return list(groups.values())


def _pair_by_id(origins: list[Origin], max_micros: int | None) -> Iterator[_Pair]:
    for group in _group_origins(origins, (origin.event_id for origin in origins)):
        if group[0].event_id and len(group) > 1:
            yield from _pair_by_time(group, max_micros)


def _pair_by_fields(origins: list[Origin]) -> Iterator[_Pair]:
    """Yield pairs with equal fields: one file's nth such origin with another file's nth."""
    field_names = (frozenset(origin.normalized_fields) for origin in origins)
    for first, second in combinations_with_replacement(_group_origins(origins, field_names), 2):
        members = first if first is second else first + second
        if all(origin.time is not None for origin in members):
            continue
        names = sorted(first[0].normalized_fields.keys() & second[0].normalized_fields.keys())
        occurrences: Counter[Hashable] = Counter()
        keys = []
        for origin in members:
            values = tuple(origin.normalized_fields[name] for name in names)
            values_in_files = values, frozenset(origin.event.file_ranks)
            occurrences[values_in_files] += 1
            keys.append((values, occurrences[values_in_files]))
        for group in _group_origins(members, keys):
            if len(group) > 1:
                yield from _pair_by_time(group, None)
