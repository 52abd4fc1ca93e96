"""The reducer that counts an event once, however many files have it, and however often.

It reads one day at a time, and a day with many origins in time windows. Each window is associated
together with the origins within WINDOW_OVERLAP_MICROS of it, and counts the events starting in it.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress, count, groupby, islice, starmap
from operator import ne

from streamjobs.errors import JobError
from streamjobs.io.days import DAY_MICROS, MIN_DAY_NUMBER
from streamjobs.mapreduce.batches import Batches
from streamjobs.seismic import periods
from streamjobs.seismic.association import bundles, copies, matching, origins
from streamjobs.seismic.association.day_buffer import DayBuffer
from streamjobs.seismic.association.identical_rows import drop_identical_origins
from streamjobs.seismic.association.matching import AssociatedEvent, TooManyCandidatesError
from streamjobs.seismic.association.origins import (
    CLASSIFICATION,
    DAY,
    FILE,
    RECORD,
    TIME,
    WINDOW_OVERLAP_MICROS,
    Token,
)

MAX_BUFFERED_ORIGINS = 50_000  # within twice the overlap, or with one date and no time
BATCH_SIZE = 5000  # the origins to read for a window, and the classifications to emit at once
_MAX_BUFFERED_CHARACTERS = 32 << 20
_DAY_START = WINDOW_OVERLAP_MICROS  # midnight, as a token's time


def associate_origins(batches: Batches) -> Batches:
    """Reduce sorted batches of origin tokens and counts to classifications and counts."""
    tokens = chain.from_iterable(starmap(origins.split_tokens, batches))
    totals: Counter[str] = Counter()
    for day, windows in _iter_day_windows(tokens, totals):
        try:
            for _ in windows:
                if len(totals) > BATCH_SIZE:
                    yield list(totals), list(totals.values())
                    totals.clear()
        except TooManyCandidatesError:
            date = periods.format_period(24 * (int(day) + MIN_DAY_NUMBER), "day")
            raise JobError(
                f"too many rows on {date} are too close together to be matched across files: "
                "pass --all-rows, or run one file at a time"
            ) from None
    if totals:
        yield list(totals), list(totals.values())


def _iter_day_windows(
    tokens: Iterator[Token], totals: Counter[str]
) -> Iterator[tuple[str, Iterator[None]]]:
    """Yield each day, and an iterator that adds it to `totals`. A buffered day may come twice."""
    day_buffer = DayBuffer(totals)

    def drain_buffer() -> Iterator[tuple[str, Iterator[None]]]:
        other_tokens, schemas = day_buffer.drain_days()
        for day, day_tokens in _group_by_day(other_tokens):
            yield day, _DayAssociator(totals, schemas).count_windows(day_tokens)

    for day, day_tokens in _group_by_day(tokens):
        yield day, _DayAssociator(totals, {}).count_day(day_tokens, day_buffer)
        if day_buffer.is_full:
            yield from drain_buffer()
    yield from drain_buffer()


def _group_by_day(tokens: Iterable[Token]) -> Iterator[tuple[str, Iterator[Token]]]:
    return groupby(tokens, lambda token: token[0][DAY])


class _DayAssociator:
    """Adds the events of one day to `totals`, by classification."""

    def __init__(self, totals: Counter[str], schemas: dict[str, origins.OriginSchema]) -> None:
        self._totals, self._schemas = totals, schemas
        self._files: set[str] = set()
        self._date_only_tokens: list[Token] = []
        # Their events that no timed event has matched yet. None until they have to be parsed.
        self._date_only_events: list[AssociatedEvent] | None = None

    def count_day(self, tokens: Iterator[Token], day_buffer: DayBuffer) -> Iterator[None]:
        """Count the day's sorted `tokens`, or add them to `day_buffer`. Yield to flush `totals`."""
        tokens = drop_identical_origins(self._read_schemas(tokens), self._schemas, self._totals)
        if len(self._files) == 1:
            yield from self._count_single_file(tokens)
            return
        tokens = self._read_date_only_tokens(tokens)
        if not self._date_only_tokens:
            first_tokens, is_whole_day = _read_first_tokens(tokens)
            if is_whole_day and self._use_fast_path(first_tokens, day_buffer):
                yield
                return
            tokens = chain(first_tokens, tokens)
        yield from self.count_windows(tokens)

    def count_windows(self, tokens: Iterator[Token]) -> Iterator[None]:
        """Associate the day's sorted timed `tokens`. Yield after each window."""
        tokens = bundles.expand_bundles(tokens)
        buffer = list(islice(tokens, 1))
        start, day_end = _DAY_START, _DAY_START + DAY_MICROS
        while buffer and start < day_end:
            read_count = max(BATCH_SIZE, len(buffer))
            new_tokens = list(islice(tokens, read_count))
            buffer += new_tokens
            times = [int(fields[TIME]) for fields, _ in buffer]
            is_last = len(new_tokens) < read_count
            stop = day_end if is_last else min(day_end, times[-1] - WINDOW_OVERLAP_MICROS)
            if stop > start:
                self._count_window(buffer, times, start, stop)
                buffer, start = buffer[bisect_left(times, stop - WINDOW_OVERLAP_MICROS) :], stop
                yield
            _check_buffer_size(buffer)
        if self._date_only_events is None and len(self._get_date_only_files()) < 2:
            self._count_tokens(self._date_only_tokens)
        else:
            self._count_events(self._get_date_only_events())
        yield

    def _use_fast_path(self, tokens: list[Token], day_buffer: DayBuffer) -> bool:
        """Count or buffer all the day's `tokens`, or return False."""
        schema, *other_schemas = self._schemas.values()
        if not other_schemas and (totals := copies.count_exact_copies(tokens, schema)):
            self._totals.update(totals)
            return True
        if bundles.sum_origins(tokens) > BATCH_SIZE:  # removing origins would move its windows
            return False
        day_buffer.add_day(tokens, self._schemas)
        return True

    def _read_schemas(self, tokens: Iterator[Token]) -> Iterator[Token]:
        """Store the schemas, which sort first, and return the other `tokens`."""
        for token in tokens:
            if token[0][TIME] != origins.SCHEMA_MARKER:
                return chain([token], tokens)
            file_rank, schema_id, schema_json = token[0][FILE:]
            self._files.add(file_rank)
            self._schemas[schema_id] = origins.decode_schema(schema_json)
        return tokens

    def _read_date_only_tokens(self, tokens: Iterator[Token]) -> Iterator[Token]:
        """Store the date-only origins, which sort next, and return the other `tokens`."""
        for token in tokens:
            if token[0][TIME] != origins.DATE_ONLY_MARKER:
                return chain([token], tokens)
            self._date_only_tokens.append(token)
            if len(self._date_only_tokens) % BATCH_SIZE == 0:
                _check_buffer_size(self._date_only_tokens)
        return tokens

    def _count_single_file(self, tokens: Iterator[Token]) -> Iterator[None]:
        """Count each origin but the copies from adjacent days, since none has a candidate."""
        totals = self._totals
        for fields, row_count in tokens:
            if origins.is_in_day(fields[TIME]):
                bundles.count_classifications(fields, row_count, totals)
                if len(totals) > BATCH_SIZE:
                    yield

    def _count_window(self, tokens: list[Token], times: list[int], start: int, stop: int) -> None:
        """Count the events from `start` up to `stop`. `tokens` also covers the overlaps."""
        files = [fields[FILE] for fields, _ in tokens]
        has_date_only_candidates = (
            self._date_only_tokens and len(self._get_date_only_files().union(files)) > 1
        )
        if has_date_only_candidates:
            is_isolated = bytearray(len(tokens))
        else:
            is_isolated = _find_isolated_origins(files, times)
        window = slice(bisect_left(times, start), bisect_left(times, stop))
        self._count_tokens(compress(tokens[window], is_isolated[window]))
        if all(is_isolated):
            return
        candidates = [token for token, isolated in zip(tokens, is_isolated) if not isolated]
        events = matching.associate_by_time(self._decode_origins(candidates))
        window_events = [event for event in events if start <= min(event.times) < stop]
        if has_date_only_candidates:
            # The previous day counts an event that spans midnight, but lacks these origins.
            spanning_events = [
                event
                for event in (events if start == _DAY_START else ())
                if min(event.times) < start <= max(event.times)
            ]
            window_events = self._merge_date_only_events(window_events, spanning_events, start)
        self._count_events(window_events)

    def _merge_date_only_events(
        self,
        window_events: list[AssociatedEvent],
        spanning_events: list[AssociatedEvent],
        start: int,
    ) -> list[AssociatedEvent]:
        """Merge date-only events into the others, and return those that count from `start`."""
        for event in spanning_events:
            event.merge_reasons = []  # the previous day has counted these
        events = matching.associate_by_date(
            spanning_events + window_events + self._get_date_only_events()
        )
        self._date_only_events, window_events = [], []
        for event in events:
            if not (times := event.times):
                self._date_only_events.append(event)
            elif min(times) < start:
                self._totals.update(event.merge_reasons)
            else:
                window_events.append(event)
        return window_events

    def _get_date_only_files(self) -> set[str]:
        return {fields[FILE] for fields, _ in self._date_only_tokens}

    def _get_date_only_events(self) -> list[AssociatedEvent]:
        if self._date_only_events is None:
            events = list(map(AssociatedEvent, self._decode_origins(self._date_only_tokens)))
            self._date_only_events = matching.associate_by_date(events)
        return self._date_only_events

    def _decode_origins(self, tokens: list[Token]) -> list[origins.Origin]:
        if sum([row_count for _, row_count in tokens]) > 2 * MAX_BUFFERED_ORIGINS:
            raise TooManyCandidatesError
        return origins.decode_origins(tokens, self._schemas)

    def _count_tokens(self, tokens: Iterable[Token]) -> None:
        totals = self._totals
        for fields, row_count in tokens:
            totals[fields[CLASSIFICATION]] += row_count

    def _count_events(self, events: list[AssociatedEvent]) -> None:
        totals = self._totals
        for event in events:
            for classification in event.get_classification(), *event.merge_reasons:
                totals[classification] += 1
            event.origins.clear()  # breaks the reference cycles, since a task rarely collects them


def _read_first_tokens(tokens: Iterator[Token]) -> tuple[list[Token], bool]:
    """Return the `tokens` that fit in a buffer, and whether that is all of them."""
    first_tokens, origin_count, character_count = [], 0, 0
    for fields, row_count in tokens:
        first_tokens.append((fields, row_count))
        origin_count += row_count * bundles.count_origins(fields)
        character_count += row_count * len(fields[RECORD])
        if origin_count > MAX_BUFFERED_ORIGINS or character_count > _MAX_BUFFERED_CHARACTERS // 4:
            return first_tokens, False
    return first_tokens, True


def _check_buffer_size(tokens: list[Token]) -> None:
    if (
        len(tokens) > MAX_BUFFERED_ORIGINS
        or sum(len(fields[RECORD]) for fields, _ in tokens) > _MAX_BUFFERED_CHARACTERS
    ):
        raise TooManyCandidatesError


def _find_isolated_origins(files: list[str], times: list[int]) -> bytearray:
    """Return a 1 for each origin that has no origin of another file in its association window."""
    is_isolated, max_micros = bytearray([1]) * len(files), matching.SAME_ID_WINDOW.micros
    # Each index where files[index] != files[index + 1], with no Python-level step for the others.
    for index in compress(count(), map(ne, files, islice(files, 1, None))):
        if times[index + 1] - times[index] <= max_micros:
            start = bisect_left(times, times[index + 1] - max_micros)
            stop = bisect_right(times, times[index] + max_micros)
            is_isolated[start:stop] = bytes(stop - start)
    return is_isolated
