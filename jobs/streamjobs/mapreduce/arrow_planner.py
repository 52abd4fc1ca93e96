"""Decides which stages can run on Arrow batches. It imports PyArrow only when one does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mrjob.step import MRStep

from streamjobs.errors import JobError
from streamjobs.mapreduce.config import JobContext
from streamjobs.mapreduce.formats import InputFormat, OutputFormat, RankedFormat, has_current_hook
from streamjobs.mapreduce.functions import LeastRank, Sum, get_library_function
from streamjobs.mapreduce.mappers import has_mapper
from streamjobs.mapreduce.output import transforms_pairs
from streamjobs.mapreduce.shuffle import encode_keys
from streamjobs.mapreduce.stage import Reducer, Stage

_GENERAL_HOOKS = "tokens", "tokenize_splits", "parse_records"


class ArrowPlanner:
    """Plans for a job whose first step has `input_format` and a CombiningShuffle."""

    def __init__(
        self, job: JobContext, input_format: InputFormat, output_format: OutputFormat | None
    ) -> None:
        self._job, self._input_format = job, input_format
        self._output_format = output_format or OutputFormat()

    def add_arrow_reducers(self, steps: list[MRStep], stages: list[Stage]) -> list[Stage]:
        """Return `stages`, which are those of `steps`, with each possible `arrow_reducer`."""
        input_format, output_format, step = self._input_format, self._output_format, steps[0]
        first, *later = stages
        if not input_format.has_arrow_pairs:
            return stages
        if not has_current_hook(input_format, "read_arrow_pairs", *_GENERAL_HOOKS):
            return stages
        if input_format.get_pre_stages() or not self._maps_in_arrow(step):
            return stages
        function = self._get_function(step, "reducer")
        has_hooks = step["reducer_init"] or step["reducer_final"]
        is_library = function or not (step["reducer"] or input_format.has_ranks)
        needs_lists = transforms_pairs(output_format) and not has_current_hook(
            output_format, "transform_arrow_batches", "transform_pairs"
        )
        reduces_lists = len(steps) > 1 or has_hooks or not is_library or needs_lists
        writes_copies = isinstance(function, LeastRank) and function.writes_dropped_rows
        if input_format.copies_rows and (reduces_lists or not writes_copies):
            return stages  # only the input format can reduce its copies in Arrow batches
        if reduces_lists:
            return [replace(first, arrow_reducer=partial(_reduce_lists, first.reducer)), *later]
        if isinstance(output_format, RankedFormat) and output_format.has_arrow_sort_keys(function):
            later = [replace(later[0], arrow_reducer=iter)]
        return [replace(first, arrow_reducer=partial(self._reduce_to_output, function)), *later]

    def _maps_in_arrow(self, step: MRStep) -> bool:
        """Return whether the input format can replace the mapper, and the backend the combiner."""
        if step["mapper_init"] or step["mapper_final"]:
            return False
        if not self._input_format.is_counted:
            return not has_mapper(step)
        has_library_mapper = get_library_function(step["mapper"], "mapper")
        return bool(has_library_mapper and self._get_function(step, "combiner"))

    def _get_function(self, step: MRStep, phase: str) -> Sum | LeastRank | None:
        """Return what a combiner or reducer runs as, if the mapper passes its record on."""
        function: Any = get_library_function(step[phase], phase)
        if not function or not get_library_function(step["mapper"], "mapper"):
            return None
        if isinstance(function, LeastRank) != self._input_format.has_ranks:
            raise JobError(
                f"{step[phase].__name__} cannot run as {type(function).__name__} on the records "
                f"of {type(self._input_format).__name__}: rows need LeastRank, and counts need Sum"
            )
        return function  # type: ignore[no-any-return]

    def _reduce_to_output(
        self, function: Sum | LeastRank | None, batches: Iterator[Any]
    ) -> Iterator[Any]:
        from streamjobs.mapreduce.arrow_output import reduce_to_output

        if self._input_format.copies_rows and isinstance(function, LeastRank):
            batches = self._input_format.reduce_arrow_copies(batches, function.get_drop_reasons)
        self._output_format.protocol = self._job.output_protocol()
        return reduce_to_output(function, self._output_format, self._input_format.context, batches)


def _reduce_lists(reducer: Reducer, batches: Iterator[Any]) -> Iterator[Any]:
    from streamjobs.mapreduce.arrow_reducers import to_reducer_input

    return reducer((encode_keys(keys), values) for keys, values in to_reducer_input(batches))
