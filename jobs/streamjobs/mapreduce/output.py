"""Turns the last reducer's pairs into the job's output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from streamjobs.io.blocks import from_bytes, replace_cr, to_bytes
from streamjobs.mapreduce.aggregation import Aggregator
from streamjobs.mapreduce.batches import Batches, Pair, batch_by_size, batch_pairs
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.formats import OutputFormat, RankedFormat
from streamjobs.mapreduce.output_types import record_output_types
from streamjobs.mapreduce.protocols import is_plain_text
from streamjobs.mapreduce.shuffle import (
    ReducedBatches,
    SecondarySortShuffle,
    Shuffle,
    ValueList,
    flatten_values,
)
from streamjobs.mapreduce.validation import validate_batch, validate_shuffle_batch


def reduce_to_lines(
    shuffle: Shuffle,
    output_format: OutputFormat | None,
    protocol: Any,
    context: TaskContext,
    batches: Batches,
) -> Batches:
    """Run the reducer of `shuffle` on `batches`, and return merge keys and output lines.

    With a RankedFormat, the keys are its sort keys, for the next stage.
    """
    if isinstance(shuffle, SecondarySortShuffle) and not output_format:
        return _serialize_each_pair(shuffle.reduce_with_merge_keys(batches), protocol, context)
    output_format = output_format or OutputFormat()
    output_format.protocol = protocol
    if transforms_pairs(output_format):
        output_format.task_context = context
        # A single part is never merged with another, so its merge keys are empty.
        transformed = batch_pairs(output_format.transform_pairs(shuffle.reduce_pairs(batches)))
        reduced: ReducedBatches = (([""] * len(keys), keys, values) for keys, values in transformed)
    else:
        reduced = shuffle.reduce_batches(batches)
    return format_batches(reduced, output_format, context)


def transforms_pairs(output_format: OutputFormat) -> bool:
    if isinstance(output_format, RankedFormat) or not output_format.single_part:
        return False
    return type(output_format).transform_pairs is not OutputFormat.transform_pairs


def format_batches(
    reduced: ReducedBatches, output_format: OutputFormat, context: TaskContext
) -> Batches:
    for merge_keys, keys, values in reduced:
        record_pair_types(context, output_format, keys, values)
        if isinstance(output_format, RankedFormat):
            result = output_format.get_sort_keys(keys, values or [None] * len(keys))
            yield validate_shuffle_batch(output_format.get_sort_keys, result)
        else:
            lines = output_format.lines(keys, values)
            yield validate_batch(output_format.lines, (merge_keys, lines), "lines")


def record_pair_types(
    context: TaskContext, output_format: OutputFormat, keys: list[Any], values: Any
) -> None:
    if keys and is_plain_text(output_format.protocol):
        key_types = set(map(type, keys if output_format.prints_keys else [None]))
        record_output_types(context, key_types, set(map(type, values or [None])))


def _serialize_each_pair(
    results: Iterable[tuple[str, Pair]], protocol: Any, context: TaskContext
) -> Batches:
    """Serialize each pair before the reducer resumes, as mrjob does."""
    key_types: set[type] = set()
    value_types: set[type] = set()

    def iter_keyed_lines() -> Iterator[tuple[str, str]]:
        for index, (merge_key, (key, value)) in enumerate(results):
            key_types.add(type(key))
            value_types.add(type(value))
            yield f"{merge_key}{index:016x}", from_bytes(protocol.write(key, value))

    for batch in batch_by_size(iter_keyed_lines(), lambda item: len(item[0]) + len(item[1])):
        yield [merge_key for merge_key, _ in batch], [line for _, line in batch]
    record_output_types(context, key_types, value_types)


class TieAggregator(Aggregator):
    """Keeps all the lines to which a RankedFormat gave one sort key, in sorted order."""

    def merge_groups(self, sort_keys: list[Any], groups: Iterable[list[Any]]) -> list[ValueList]:
        return [ValueList(sorted(flatten_values(lines))) for lines in groups]


def take_ranked_lines(limit: int | None, batches: Batches) -> Batches:
    """Yield the first `limit` lines of `batches`, or all. This is the reducer of a sort stage."""
    remaining_count = limit
    for _, lines in batches:
        if ValueList in map(type, lines):
            lines = list(flatten_values(lines))
        if remaining_count is not None:
            lines = lines[:remaining_count]
            remaining_count -= len(lines)
        yield [""] * len(lines), lines
        if remaining_count == 0:
            return


class LineAggregator(Aggregator):
    """Joins the output lines that have one merge key."""

    def merge_groups(self, sort_keys: list[Any], groups: Iterable[list[str]]) -> list[str]:
        return ["\n".join(lines) for lines in groups]


def to_list_batches(batches: Iterable[Any]) -> Batches:
    """Yield the keys and lines of `batches` as lists. Some may be Arrow batches."""
    for batch in batches:
        if isinstance(batch, tuple):
            yield batch
        else:
            from streamjobs.mapreduce.arrow_reducers import to_output_lines

            yield from to_output_lines(batch)


def encode_lines(batches: Iterable[Any], keeps_cr: bool = False) -> Iterator[bytes]:
    """Yield the lines of each of `batches`, which may be an Arrow batch, as a block of output.

    Streaming ends a line at a CR. So every runner turns a CR into LF, unless `keeps_cr`.
    """
    for batch in batches:
        if not len(lines := batch[1]):
            continue
        if isinstance(batch, tuple):
            block = to_bytes("\n".join(lines) + "\n")
        else:
            from streamjobs.io.arrow_bytes import join_lines

            block = join_lines(lines)
        yield block if keeps_cr else replace_cr(block)
