"""The reducers of the four stages. `messages` has the format of what they exchange.

A row's contents cross each shuffle once, and a copy of its key goes to each row that requests it.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from itertools import chain, groupby

import pyarrow as pa

from streamjobs.formats.dropped_output import format_text_records
from streamjobs.io.arrow_counts import KEY
from streamjobs.mapreduce.batches import Batches, batch_by_size
from streamjobs.similarity import messages
from streamjobs.similarity.bitmaps import may_be_similar
from streamjobs.similarity.buckets import BucketScanner
from streamjobs.similarity.messages import ADDRESS_BYTES, VALUE
from streamjobs.similarity.rows import Row, SimilarRows, deserialize_row, format_dropped_line
from streamjobs.similarity.sketches import CONFIDENT_SCORE, IDENTICAL_SCORE, compute_score
from streamjobs.similarity.verification import Key, Match, find_match

# For one row. The second applies while estimates exceed the threshold by _LIKELY_MARGIN: most such
# candidates are matches, and each match sends its key.
_MAX_REQUESTS, _MAX_LIKELY_REQUESTS, _LIKELY_MARGIN = 32, 8, 0.03
_LIMIT_COUNTER = "kept", "records that reached the limit on comparisons"
_DETAILS_START = ADDRESS_BYTES + 1

ArrowBatches = Iterator[pa.RecordBatch]
Message = tuple[bytes, bytes]  # a key and a value


class NearDuplicateSearch:
    """Each public method is the reducer of a stage, for the output of `input_format`."""

    def __init__(self, input_format: SimilarRows) -> None:
        self._format = input_format

    def propose_pairs(self, batches: ArrowBatches) -> ArrowBatches:
        """By bucket: tell each row which earlier rows may be similar to it."""
        scanner = BucketScanner(float(self._format.threshold), self._format.keeps_last)
        for entries, rows in map(messages.unpack_entries, batches):
            yield from scanner.add_entries(entries)
            yield rows
        yield from scanner.finish_bucket()

    def request_keys(self, batches: ArrowBatches) -> ArrowBatches:
        """By later row: request the keys of its best candidates, from all of its buckets."""
        likely_score = compute_score(self._format.threshold + _LIKELY_MARGIN)
        return messages.batch_messages(_select_candidates(batches, likely_score))

    def send_keys(self, batches: ArrowBatches) -> ArrowBatches:
        """By earlier row: send its key to each requesting row whose bitmap is near its own."""
        return messages.batch_messages(self._answer_requests(batches))

    def verify_pairs(self, batches: ArrowBatches) -> Batches:
        """By later row: drop it if a candidate is really similar, and otherwise print it."""
        for kept in batch_by_size(self._select_rows(batches), lambda pair: len(pair[1])):
            yield [address.decode() for address, _ in kept], [line for _, line in kept]

    def _answer_requests(self, batches: ArrowBatches) -> Iterator[Message]:
        for first, others in _group_messages(batches):
            is_excluded = _get_type(first[0]) == messages.EXCLUDED_ROW
            if not is_excluded:
                yield first
            row, response = None, b""
            for key, value in others:
                if _get_type(key) != messages.REQUEST:
                    yield key, value
                    continue
                row = row or deserialize_row(first[1])
                if may_be_similar(row.bitmap, pickle.loads(value), self._format.threshold):
                    response = response or messages.serialize_value(self._get_key(row, is_excluded))
                    address, priority = key[_DETAILS_START:-1], key[-1:]
                    yield address + messages.RESPONSE + priority, response

    def _select_rows(self, batches: ArrowBatches) -> Iterator[tuple[bytes, str | bytes]]:
        """Yield the address and the line of each row to keep, and report the others."""
        context = self._format.context
        for (key, value), others in _group_messages(batches):
            if _get_type(key) == messages.SKIPPED_ROW:
                for _, line in chain([(key, value)], others):
                    context.write_side_output(line)
                continue
            row, message = deserialize_row(value), next(others, None)
            has_reached_limit = message and _get_type(message[0]) == messages.LIMIT_REACHED
            if has_reached_limit:
                message = next(others, None)
            if message and (match := self._find_match(row, chain([message], others))):
                self._drop_row(row, match)
                continue
            if has_reached_limit:
                context.increment(*_LIMIT_COUNTER, 1)
            yield key[:ADDRESS_BYTES], row.line

    def _get_key(self, row: Row, is_excluded: bool = False) -> Key:
        return Key(self._format.get_text(row), row.exact_key, is_excluded)

    def _find_match(self, row: Row, responses: Iterator[Message]) -> Match | None:
        candidates = (Key._make(pickle.loads(value)) for _, value in responses)
        threshold, ngram_length = self._format.threshold, self._format.ngram_length
        return find_match(self._get_key(row), candidates, threshold, ngram_length)

    def _drop_row(self, row: Row, match: Match) -> None:
        context = self._format.context
        reason = "in --exclude" if match.key.is_excluded else "near duplicates"
        context.count_dropped(reason)
        if self._format.copies_rows:
            [record] = [row.record] if row.record else format_text_records([row.line])
            context.write_side_output(
                format_dropped_line(reason, row.file_name, record, match.similarity, match.key.text)
            )


def _select_candidates(batches: ArrowBatches, likely_score: float) -> Iterator[Message]:
    """Replace each row's CANDIDATE messages, the best of which is first, with a few requests."""
    for first, others in _group_messages(batches):
        yield first
        address, bitmap, request_count = first[0][:ADDRESS_BYTES], b"", 0
        for key, value in others:
            if _get_type(key) != messages.CANDIDATE:
                yield key, value
                continue
            score = IDENTICAL_SCORE - int.from_bytes(key[_DETAILS_START:-ADDRESS_BYTES], "big")
            if request_count == (_MAX_LIKELY_REQUESTS if score >= likely_score else _MAX_REQUESTS):
                yield address + messages.LIMIT_REACHED, b""
                break
            bitmap = bitmap or messages.serialize_value(deserialize_row(first[1]).bitmap)
            yield key[-ADDRESS_BYTES:] + messages.REQUEST + address + bytes([request_count]), bitmap
            request_count += 1
            if score >= CONFIDENT_SCORE:
                break


def _get_type(key: bytes) -> bytes:
    return key[ADDRESS_BYTES:_DETAILS_START]


def _group_messages(batches: ArrowBatches) -> Iterator[tuple[Message, Iterator[Message]]]:
    """Yield the first message to each address, and the others."""
    all_messages = chain.from_iterable(
        zip(batch[KEY].to_numpy(False), batch[VALUE].to_numpy(False)) for batch in batches
    )
    for _, group in groupby(all_messages, lambda message: message[0][:ADDRESS_BYTES]):
        yield next(group), group  # noqa: B031
