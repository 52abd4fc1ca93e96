"""Validates a job's methods and their results, so that a mistake fails on every runner."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from operator import le
from typing import Any

from mrjob.job import MRJob
from mrjob.step import MRStep

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.batches import Batches, RecordBatch, batch_by_size, encode_sort_keys
from streamjobs.mapreduce.protocols import is_plain_text
from streamjobs.mapreduce.stage import ArrowStep, BlockMapper, BlockStep, Reducer

_INTEGER_KEY_LIMIT = 1 << 160  # a shuffle block has its first key in forty hexadecimal digits
_PHASES = ("mapper", "combiner", "reducer")
RECORD_METHODS = [phase + suffix for phase in _PHASES for suffix in ("", "_init", "_final")]
# Only mrjob's own runners call these.
_UNCALLED_HOOKS = ["pick_protocols", "map_pairs", "combine_pairs", "reduce_pairs"]
_UNCALLED_HOOKS += [f"run_{phase}" for phase in _PHASES]
_UNSUPPORTED_STEP_ARGUMENTS = ["mapper_raw"]
_UNSUPPORTED_STEP_ARGUMENTS += [
    f"{p}_{suffix}" for p in _PHASES for suffix in ("cmd", "pre_filter")
]


def defines_method(job: MRJob, name: str) -> bool:
    """Return whether `job` overrides the base classes' method `name`."""
    module = getattr(getattr(type(job), name), "__module__", "")
    return module not in ("streamjobs.job", "mrjob.job")


def validate_job(job: MRJob) -> None:
    """Raise JobError for what no runner supports, or for a method that would never be called."""
    if job.hadoop_input_format() or job.hadoop_output_format() or job.partitioner():
        raise JobError("a job cannot choose a Java input format, output format or partitioner")
    steps = job.steps()
    are_block_steps = any(
        all(isinstance(step, step_type) for step in steps) for step_type in (BlockStep, ArrowStep)
    )
    if not steps or not (are_block_steps or all(map(_is_supported_step, steps))):
        raise JobError(
            "a job's steps must be all BlockStep or all MRStep, and Python methods only: "
            "no commands, pre-filters, mapper_raw, jars or Spark"
        )
    for name in _UNCALLED_HOOKS:
        if defines_method(job, name):
            raise JobError(f"a job cannot override {name}: no runner would call it")
    for name, other in _find_conflicts(job, steps):
        raise JobError(f"a job with {other} cannot also have {name}: one would never be called")


def _is_supported_step(step: Any) -> bool:
    return type(step) is MRStep and not any(step[name] for name in _UNSUPPORTED_STEP_ARGUMENTS)


def _find_conflicts(job: MRJob, steps: list[MRStep]) -> Iterator[tuple[str, str]]:
    """Yield each thing that `job` defines in vain, and what takes precedence over it."""

    def select_defined(*names: str) -> list[str]:
        return [name for name in names if defines_method(job, name)]

    record_methods = select_defined(*RECORD_METHODS, "input_format", "output_format")
    if isinstance(steps[0], BlockStep):
        step_functions = [step[phase] for step in steps for phase in _PHASES]
        for name in record_methods:
            if getattr(job, name) not in step_functions:
                yield name, "block steps"
    elif defines_method(job, "block_mapper"):
        for name in select_defined("mapper", "input_format"):
            yield name, "block_mapper"
        for name in record_methods:
            if name.startswith("combiner") and defines_method(job, "block_combiner"):
                yield name, "block_combiner"
            if defines_method(job, "block_reducer"):
                yield name, "block_reducer"
    else:
        for name in select_defined("key_mapper", "block_combiner", "block_reducer"):
            yield name, "no block_mapper"
    if not is_plain_text(job.input_protocol()):
        for name in select_defined("input_format", "block_mapper"):
            yield "an input protocol", name


def iter_token_lists(
    block_mapper: BlockMapper, splits: Iterable[SplitReader]
) -> Iterator[list[str]]:
    """Yield the tokens that `block_mapper` gives for each of `splits`, in lists."""
    for split in splits:
        for tokens in block_mapper(split):
            if isinstance(tokens, list):
                yield tokens
            elif isinstance(tokens, (str, bytes, Mapping)):
                name, type_name = _get_name(block_mapper), type(tokens).__name__
                raise JobError(f"{name} must yield lists of tokens, not a {type_name}")
            else:
                yield from batch_by_size(tokens)


def validate_batch(function: Any, result: Any, value_name: str = "values") -> RecordBatch:
    """Return the `result` of `function` as two lists of one length.

    `value_name` describes the second list in an error. Only "values" may be None.
    """
    keys, values = result
    keys = keys if isinstance(keys, list) else list(keys)
    if values is None and value_name == "values":
        return keys, None
    values = values if isinstance(values, list) else list(values)
    if len(keys) != len(values):
        raise JobError(
            f"{_get_name(function)} gave {len(keys):,} keys but {len(values):,} {value_name}: "
            "what is dropped from one list must be dropped from the other"
        )
    return keys, values


def validate_shuffle_batch(function: Any, result: Any, needs_values: bool = False) -> RecordBatch:
    """Like `validate_batch`, but also require keys that the shuffle can sort."""
    keys, values = validate_batch(function, result)
    if needs_values and keys and values is None:
        raise JobError(f"{_get_name(function)} gave no values, which a step with a combiner needs")
    key_types = set(map(type, keys))
    if key_types == {int} and min(keys) >= 0 and max(keys) < _INTEGER_KEY_LIMIT:
        return keys, values
    if all(issubclass(key_type, str) for key_type in key_types):
        return keys, values
    invalid_key = min((key for key in keys if not isinstance(key, str)), key=repr)
    raise JobError(
        f"{_get_name(function)} gave the key {quote_excerpt(repr(invalid_key))[1:-1]}: keys must "
        "be all text or all non-negative integers"
    )


def validate_output(reducer: Reducer, results: Batches) -> Batches:
    """Yield the last `reducer`'s keys and lines. Parts are merged by key, so order is required."""
    previous: list[Any] = []
    for result in results:
        keys, lines = validate_shuffle_batch(reducer, validate_batch(reducer, result, "lines"))
        sort_keys = previous + encode_sort_keys(keys)
        if not all(map(le, sort_keys, islice(sort_keys, 1, None))):
            raise JobError(
                f"{_get_name(reducer)} gave its keys out of order: yield the keys that it was "
                "given, or sort by others in a second step"
            )
        previous = sort_keys[-1:]
        yield keys, lines


def _get_name(function: Any) -> str:
    return str(getattr(function, "__name__", "a step's function"))
