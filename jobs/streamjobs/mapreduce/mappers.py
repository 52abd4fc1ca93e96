"""Calls a job's mappers: on each line, on each distinct record, or on a reducer's pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from operator import length_hint
from typing import Any

from mrjob.step import MRStep

from streamjobs.errors import add_error_context, quote_excerpt, quote_value
from streamjobs.io.blocks import split_lines, to_bytes
from streamjobs.io.splits import FileSplit, InputFile, SplitReader
from streamjobs.mapreduce.batches import Pair, RecordBatch, batch_by_size
from streamjobs.mapreduce.config import JobContext, clone_job
from streamjobs.mapreduce.formats import InputFormat
from streamjobs.mapreduce.protocols import is_plain_text
from streamjobs.mapreduce.shuffle import CombiningShuffle, call_hook, encode_keys
from streamjobs.mapreduce.stage import Stage, TokenCounts
from streamjobs.mapreduce.validation import validate_batch, validate_shuffle_batch

_MAX_BUFFERED_CHARACTERS = 16 << 10


def map_tokens(stage: Stage, token_counts: Iterable[TokenCounts]) -> Iterable[RecordBatch]:
    """Return the output of the key mapper and then the record mapper of `stage`."""
    return stage.record_mapper(_map_keys(stage, batch) for batch in token_counts)


def _map_keys(stage: Stage, batch: TokenCounts) -> RecordBatch:
    result = stage.key_mapper(*batch) if stage.key_mapper else (batch.tokens, batch.counts)
    if stage.validates_keys:
        return validate_shuffle_batch(stage.key_mapper, result, bool(stage.aggregator))
    return validate_batch(stage.key_mapper, result)


class LineMapperFormat(InputFormat):
    """The input format of a job that has none. Its tokens are the mapper's pairs for each line.

    :param job_template: a job that has not run. As in mrjob, each split gets a new job.
    :param encode_pair: returns the token for a key and a value
    """

    def __init__(self, job_template: JobContext, encode_pair: Callable[[Any, Any], str]) -> None:
        self._job_template, self._encode_pair = job_template, encode_pair

    def tokenize_splits(self, splits: Iterable[SplitReader]) -> Iterator[list[str]]:
        split = None
        for split in splits:
            yield from self.tokens(split)
        if split is None:  # mapper_init and mapper_final run even with no input
            yield from self.tokens(SplitReader(FileSplit.for_whole_file(InputFile(0, "")), ()))

    def tokens(self, split: SplitReader) -> Iterator[list[str]]:
        job = clone_job(self._job_template)
        step, protocol, encode_pair = job.steps()[0], job.input_protocol(), self._encode_pair
        yield from self._encode_hook_output(step, "mapper_init")
        mapper, is_text = step["mapper"], is_plain_text(protocol)
        tokens: list[str] = []
        buffered_characters = 0
        for line_number, line in enumerate(chain.from_iterable(map(split_lines, split)), 1):
            try:
                pairs = mapper(None, line) if is_text else mapper(*protocol.read(to_bytes(line)))
                for key, value in pairs or ():
                    token = encode_pair(key, value)
                    tokens.append(token)
                    buffered_characters += len(token)
                    if buffered_characters > _MAX_BUFFERED_CHARACTERS:
                        yield tokens
                        tokens, buffered_characters = [], 0
            except Exception as error:
                offset = "" if split.is_first else f" after byte {split.start:,}"
                location = f"input line {line_number:,}{offset}"
                add_error_context(error, f"{location}: {quote_excerpt(line)}")
                raise
        yield tokens
        yield from self._encode_hook_output(step, "mapper_final")

    def _encode_hook_output(self, step: MRStep, name: str) -> Iterator[list[str]]:
        return batch_by_size(self._encode_pair(key, value) for key, value in call_hook(step, name))


def map_pairs(step: MRStep, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Yield the output of the mapper of `step` for `pairs`, with that of its _init and _final."""
    yield from call_hook(step, "mapper_init")
    mapper = step["mapper"]
    for key, value in pairs:
        try:
            yield from mapper(key, value) or ()
        except Exception as error:
            add_error_context(error, f"record {quote_value(key)}")
            raise
    yield from call_hook(step, "mapper_final")


def map_batches(
    step: MRStep, shuffle: CombiningShuffle, batches: Iterable[RecordBatch]
) -> Iterator[RecordBatch]:
    """Like `map_pairs`, from records and counts to encoded batches, with less work per record."""
    yield from shuffle.encode_pairs(call_hook(step, "mapper_init"))
    mapper = step["mapper"] if has_mapper(step) else None
    for records, counts in batches:
        if mapper is None:
            yield encode_keys(records), counts
            continue
        # Only the mapper's own code runs in Python. After an error, `remaining` shows the record.
        remaining = iter(records)
        pairs = chain.from_iterable(filter(None, map(mapper, remaining, counts or repeat(None))))
        try:
            yield from shuffle.encode_pairs(pairs)
        except Exception as error:
            add_error_context(error, f"record {quote_value(records[-1 - length_hint(remaining)])}")
            raise
    yield from shuffle.encode_pairs(call_hook(step, "mapper_final"))


def has_mapper(step: MRStep) -> bool:
    """Return whether `step` has a mapper other than mrjob's default, the identity."""
    return step["mapper"] is not MRStep(reducer=None)["mapper"]
