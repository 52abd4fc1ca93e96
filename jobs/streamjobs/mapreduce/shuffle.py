"""The two ways in which an MRStep's pairs cross the shuffle.

Both encode a mapper's pairs as record batches, and run the reducer on sorted batches. Each pair
that a reducer yields gets a *merge key*: a string that sorts as the reducer's input did, by which
the output of several reducers is merged.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, repeat, starmap
from operator import itemgetter
from typing import Any, Union

from mrjob.step import MRStep

from streamjobs.errors import JobError, add_error_context, quote_value
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.mapreduce.aggregation import Aggregator, LeastRankAggregator, SumAggregator
from streamjobs.mapreduce.batches import (
    MAX_BATCH_PAIRS,
    Batches,
    Pair,
    RecordBatch,
    batch_by_size,
    batch_pairs,
    decode_sort_keys,
    get_key_prefix,
    iter_pairs,
)
from streamjobs.mapreduce.functions import LeastRank, Sum, get_library_function
from streamjobs.mapreduce.protocols import OrderedJSONProtocol

ReducedBatches = Iterator[tuple[list[str], list[Any], Any]]  # merge keys, keys and values
# Starts the JSON of a key that is not a string, and escapes itself at the start of a string
_NON_STRING_KEY_PREFIX = "\0"
_LIBRARY_AGGREGATORS: dict[type, Aggregator] = {
    Sum: SumAggregator(),
    LeastRank: LeastRankAggregator(),
}


def call_hook(step: MRStep, name: str) -> Iterable[Pair]:
    """Call the _init or _final method `name`, if `step` has it, and return its pairs."""
    return (step[name] and step[name]()) or ()


def _get_reducer(step: MRStep, phase: str = "reducer") -> Callable[[Any, Any], Any]:
    return step[phase] or (lambda key, values: zip(repeat(key), values))


class ValueList(list[Any]):
    """The values of one key, where combining has not left exactly one."""


def flatten_values(values: Iterable[Any]) -> Iterator[Any]:
    """Yield `values`, with the items of each ValueList in its position."""
    for value in values:
        if type(value) is ValueList:
            yield from value
        else:
            yield value


class CombinerAggregator(Aggregator):
    """Merges values with an MRStep's `combiner`."""

    def __init__(self, combiner: Callable[[Any, Any], Any]) -> None:
        self._combiner = combiner

    def merge_groups(self, sort_keys: list[str], groups: Iterable[list[Any]]) -> Iterator[Any]:
        combiner = self._combiner
        for key, values in zip(_decode_keys(decode_sort_keys(sort_keys)), groups):
            iterator = flatten_values(values) if ValueList in map(type, values) else iter(values)
            results = []
            for new_key, value in combiner(key, iterator) or ():
                if new_key != key:
                    raise JobError(
                        f"the combiner changed the key {quote_value(key)}: it must keep its key"
                    )
                results.append(value)
            yield results[0] if len(results) == 1 else ValueList(results)


class CombiningShuffle:
    """Sorts by key alone, and leaves each key one value. No protocol serializes the pairs.

    :param default_aggregator: for a step with no combiner
    """

    partitions_by_prefix = False

    def __init__(self, step: MRStep, default_aggregator: Aggregator | None) -> None:
        self._step = step
        self.aggregator = default_aggregator
        if combiner := step["combiner"]:
            function = get_library_function(combiner, "combiner")
            library_aggregator = _LIBRARY_AGGREGATORS.get(type(function))
            self.aggregator = library_aggregator or CombinerAggregator(combiner)

    def encode_pairs(self, pairs: Iterable[Pair]) -> Iterator[RecordBatch]:
        for keys, values in batch_pairs(pairs):
            yield encode_keys(keys), values if self.aggregator else None

    def reduce_pairs(self, batches: Batches) -> Iterator[Pair]:
        return iter_pairs((keys, values) for _, keys, values in self.reduce_batches(batches))

    def reduce_batches(self, batches: Batches) -> ReducedBatches:
        step, last_merge_key = self._step, ""
        for keys, values in batch_pairs(call_hook(step, "reducer_init")):
            yield [last_merge_key] * len(keys), keys, values
        for merge_keys, combined_values in batches:
            yield from self._reduce_batch(merge_keys, combined_values)
            last_merge_key = merge_keys[-1]
        for keys, values in batch_pairs(call_hook(step, "reducer_final")):
            yield [last_merge_key] * len(keys), keys, values

    def _reduce_batch(self, merge_keys: list[str], values: list[Any] | None) -> ReducedBatches:
        keys, reducer = _decode_keys(merge_keys), _get_reducer(self._step)
        if values is not None and ValueList in map(type, values):
            groups = (
                (merge_key, key, flatten_values([value]))
                for merge_key, key, value in zip(merge_keys, keys, values)
                if type(value) is not ValueList or value  # the combiner may have dropped the key
            )
            yield from _reduce_groups(reducer, groups)
        elif self._step["reducer"]:
            single_value_iterators = map(iter, zip(values or repeat(None)))
            yield from _reduce_groups(reducer, zip(merge_keys, keys, single_value_iterators))
        else:
            yield merge_keys, keys, values


def _reduce_groups(reducer: Any, groups: Iterable[tuple[str, Any, Any]]) -> ReducedBatches:
    """Call `reducer` for each of `groups`: a merge key, a key and an iterator of its values."""
    merge_keys: list[str] = []
    keys: list[Any] = []
    values: list[Any] = []
    input_key = None
    try:
        for merge_key, input_key, input_values in groups:
            for key, value in reducer(input_key, input_values) or ():
                merge_keys.append(merge_key)
                keys.append(key)
                values.append(value)
                if len(keys) == MAX_BATCH_PAIRS:
                    yield merge_keys, keys, values
                    merge_keys, keys, values = [], [], []
    except Exception as error:
        add_error_context(error, f"key {quote_value(input_key)}")
        raise
    if keys:
        yield merge_keys, keys, values


def encode_keys(keys: list[Any]) -> list[str]:
    """Return `keys`, of any JSON type, as strings for a CombiningShuffle."""
    try:
        if _NON_STRING_KEY_PREFIX not in "".join(keys):
            return keys
    except TypeError:
        pass
    return [_encode_key(key) for key in keys]


def _encode_key(key: Any) -> str:
    if isinstance(key, str):
        return _NON_STRING_KEY_PREFIX + key if key.startswith(_NON_STRING_KEY_PREFIX) else key
    return _NON_STRING_KEY_PREFIX + json.dumps(key)


def _decode_keys(sorted_keys: list[str]) -> list[Any]:
    # Only the empty string sorts before a prefixed key.
    if any(key.startswith(_NON_STRING_KEY_PREFIX) for key in sorted_keys[:2]):
        return [_decode_key(key) for key in sorted_keys]
    return sorted_keys


def _decode_key(text: str) -> Any:
    if not text.startswith(_NON_STRING_KEY_PREFIX):
        return text
    return text[1:] if text.startswith(_NON_STRING_KEY_PREFIX, 1) else json.loads(text[1:])


class SecondarySortShuffle:
    """Sorts by key and value: a pair becomes one token, the line that `protocol` writes for it.

    Equal tokens are counted. A key's values come in the same order on every runner, and need not
    fit in memory.
    """

    partitions_by_prefix = True
    aggregator = SumAggregator()

    def __init__(self, step: MRStep, protocol: Any) -> None:
        self._step, self._protocol = step, protocol
        self.encode_pair: Callable[[Any, Any], str] = self._encode_with_protocol
        self._decode_token = self._decode_with_protocol
        if type(protocol) is OrderedJSONProtocol:  # which can skip the conversion to bytes
            self.encode_pair, self._decode_token = protocol.format_pair, self._decode_json

    def encode_pairs(self, pairs: Iterable[Pair]) -> Iterator[RecordBatch]:
        for tokens in batch_by_size(self.encode_pair(key, value) for key, value in pairs):
            yield tokens, [1] * len(tokens)

    def combine_batches(self, step: MRStep, batches: Iterable[Any]) -> Iterator[RecordBatch]:
        """Run the combiner of `step` on each of `batches` of tokens and counts."""
        for tokens, counts in batches:
            results = self._run_phase(step, "combiner", sorted(zip(tokens, counts)))
            yield from self.encode_pairs(pair for _, pair in results)

    def reduce_with_merge_keys(self, batches: Batches) -> Iterator[tuple[str, Pair]]:
        """Return the reducer's pairs one at a time, since it may change a value that it yielded."""
        return self._run_phase(self._step, "reducer", iter_pairs(batches))

    def reduce_pairs(self, batches: Batches) -> Iterator[Pair]:
        return map(itemgetter(1), self.reduce_with_merge_keys(batches))

    def reduce_batches(self, batches: Batches) -> ReducedBatches:
        for merge_keys, pairs in batch_pairs(self.reduce_with_merge_keys(batches)):
            yield merge_keys, [key for key, _ in pairs], [value for _, value in pairs]

    def _run_phase(
        self, step: MRStep, phase: str, token_counts: Iterable[tuple[str, int]]
    ) -> Iterator[tuple[str, Pair]]:
        """Run the combiner or reducer on sorted `token_counts`. Yield merge keys and pairs."""
        function, merge_key = _get_reducer(step, phase), ""
        yield from zip(repeat(merge_key), call_hook(step, f"{phase}_init"))
        for prefix, group in groupby(token_counts, lambda item: get_key_prefix(item[0])):
            decoded = starmap(self._decode_token, group)
            key, first_values = next(decoded)
            other_values = chain.from_iterable(map(itemgetter(1), decoded))
            merge_key = prefix + "\t"
            try:
                pairs = function(key, chain(first_values, other_values))
                yield from zip(repeat(merge_key), pairs or ())
            except Exception as error:
                add_error_context(error, f"key {quote_value(key)}")
                raise
        yield from zip(repeat(merge_key), call_hook(step, f"{phase}_final"))

    def _encode_with_protocol(self, key: Any, value: Any) -> str:
        return from_bytes(self._protocol.write(key, value))

    def _decode_with_protocol(self, token: str, count: int) -> tuple[Any, Iterator[Any]]:
        """Return the key of `token`, and `count` copies of its value, which a method may change."""
        line = to_bytes(token)
        key, value = self._protocol.read(line)
        copies = (self._protocol.read(line)[1] for _ in range(count - 1))
        return key, chain([value], copies)

    def _decode_json(self, token: str, count: int) -> tuple[Any, Iterator[Any]]:
        key, value = OrderedJSONProtocol.parse_pair(token)
        if isinstance(value, (list, dict)) and count > 1:
            return self._decode_with_protocol(token, count)
        return key, repeat(value, count)


Shuffle = Union[CombiningShuffle, SecondarySortShuffle]
