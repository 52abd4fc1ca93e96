"""Turns a job's steps and formats into the stages that tasks execute."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from inspect import isgeneratorfunction
from typing import Any

from mrjob.step import MRStep

from streamjobs.errors import JobError
from streamjobs.mapreduce.aggregation import Aggregator, SumAggregator
from streamjobs.mapreduce.arrow_planner import ArrowPlanner
from streamjobs.mapreduce.batches import Batches, RecordBatch, iter_pairs
from streamjobs.mapreduce.config import JobContext, clone_job
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.formats import InputFormat, OutputFormat, RankedFormat
from streamjobs.mapreduce.mappers import (
    LineMapperFormat,
    has_mapper,
    map_batches,
    map_pairs,
    map_tokens,
)
from streamjobs.mapreduce.output import TieAggregator, reduce_to_lines, take_ranked_lines
from streamjobs.mapreduce.protocols import OrderedJSONProtocol
from streamjobs.mapreduce.shuffle import CombiningShuffle, SecondarySortShuffle, Shuffle
from streamjobs.mapreduce.stage import ArrowStep, BlockStep, Reducer, Stage, TokenCounts
from streamjobs.mapreduce.validation import defines_method, validate_job


def plan_stages(job: JobContext) -> list[Stage]:
    return StagePlanner(job).plan_job()


class StagePlanner:
    """Plans a stage for each step, and those that the formats need before and after them."""

    def __init__(self, job: JobContext) -> None:
        # A combiner runs inside the map task, and the next step's mapper inside the reduce task.
        # In mrjob each has its own process, so here each gets its own clone of this job.
        self.job_template = copy(job)
        validate_job(job)
        self.job = job
        self.steps: list[MRStep] = job.steps()
        self.context = job._streamjobs_context or TaskContext()
        # Through the class, because a job may have an attribute of either name.
        self.input_format: InputFormat | None = type(job).input_format(job)
        self.output_format: OutputFormat | None = type(job).output_format(job)
        if self.input_format:
            self.input_format.context = self.context
            self.input_format.config = job._streamjobs_config
        self.maps_lines = not (self.input_format or defines_method(job, "block_mapper"))

    def plan_job(self) -> list[Stage]:
        if isinstance(self.steps[0], ArrowStep):
            formats: dict[str, Any] = {
                "input_format": self.input_format,
                "output_format": self.output_format,
            }
            return [replace(step.stage, **formats) for step in self.steps]
        first_step, *later_steps = map(self.plan_step, range(len(self.steps)))
        stages = [*self._add_pre_stages(first_step), *later_steps, *self.plan_sort_stage()]
        if self.input_format and isinstance(self.choose_shuffle(0), CombiningShuffle):
            arrow_planner = ArrowPlanner(self.job, self.input_format, self.output_format)
            return arrow_planner.add_arrow_reducers(self.steps, stages)
        return stages

    def plan_step(self, step_index: int) -> Stage:
        step = self.steps[step_index]
        if isinstance(step, BlockStep):
            return step.stage
        shuffle = self.choose_shuffle(step_index)
        one_reducer = bool(step["reducer_final"]) or isgeneratorfunction(step["reducer_init"])
        reducer: Reducer = partial(self._reduce_and_map, step_index)
        needs_only_order = False
        if step_index == len(self.steps) - 1:
            reducer = partial(self._reduce_to_lines, shuffle)
            if self.output_format and not isinstance(self.output_format, RankedFormat):
                needs_only_order = self.output_format.needs_only_order and not one_reducer
                one_reducer |= bool(self.output_format.single_part)
        stage = Stage(
            reducer,
            shuffle.aggregator,
            input_format=self.input_format,
            output_format=self.output_format,
            jobconf=step["jobconf"] or {},
            one_reducer=one_reducer,
            needs_only_order=needs_only_order,
            partitions_by_prefix=shuffle.partitions_by_prefix,
        )
        return stage if step_index else self._add_map_phase(stage, shuffle)

    def plan_sort_stage(self) -> list[Stage]:
        """Return the stage that sorts the lines of a RankedFormat, or none."""
        if not isinstance(self.output_format, RankedFormat):
            return []
        stage = Stage(
            partial(take_ranked_lines, self.output_format.limit),
            TieAggregator(),
            input_format=self.input_format,
            output_format=self.output_format,
            one_reducer=True,
            is_sort_only=True,
        )
        return [stage]

    def choose_shuffle(self, step_index: int) -> Shuffle:
        """Return a CombiningShuffle where that gives the result that mrjob would."""
        step, protocol = self.steps[step_index], self.job.internal_protocol()
        keeps_every_value = has_mapper(step) and not step["combiner"]
        has_own_protocol = step["combiner"] and type(protocol) is not OrderedJSONProtocol
        has_combiner_state = step["combiner_init"] or step["combiner_final"]
        maps_pairs = step_index > 0 or self.maps_lines
        if maps_pairs or keeps_every_value or has_own_protocol or has_combiner_state:
            return SecondarySortShuffle(step, protocol)
        if not self.input_format:
            return CombiningShuffle(step, Aggregator(self.job.block_combiner))
        return CombiningShuffle(step, SumAggregator() if self.input_format.is_counted else None)

    def _add_map_phase(self, stage: Stage, shuffle: Shuffle) -> Stage:
        """Return the first step's `stage` with the functions that read and map the input."""
        input_format = self.input_format
        record_mapper: Callable[[Any], Iterable[RecordBatch]]
        map_side_combine = False
        if isinstance(shuffle, CombiningShuffle):
            record_mapper = partial(map_batches, self.steps[0], shuffle)
            map_side_combine = bool(input_format and input_format.map_side_combine)
        else:
            record_mapper = partial(self._map_and_combine, shuffle)
            if self.maps_lines:
                input_format = LineMapperFormat(self.job_template, shuffle.encode_pair)
        if input_format and not input_format.is_counted and stage.aggregator:
            raise JobError("an input format that does not count takes no mapper or combiner")
        return replace(
            stage,
            block_mapper=input_format.tokens if input_format else self.job.block_mapper,
            key_mapper=input_format.parse_records if input_format else self.job.key_mapper,
            record_mapper=record_mapper,
            input_format=input_format,
            map_side_combine=map_side_combine,
            partitions_by_prefix=stage.partitions_by_prefix
            or bool(input_format and input_format.partitions_by_prefix),
        )

    def _add_pre_stages(self, first_step: Stage) -> list[Stage]:
        """Return the input format's stages, then `first_step`, whose mapper runs in the last."""
        if not self.input_format or not (reducers := list(self.input_format.get_pre_stages())):
            return [first_step]
        last_reducer = reducers.pop()

        def reduce_and_map(batches: Batches) -> Batches:
            token_counts = (TokenCounts(*batch) for batch in last_reducer(batches))
            return iter(map_tokens(first_step, token_counts))

        pre_stages = [
            Stage(
                reducer,
                SumAggregator(),
                first_step.block_mapper,
                input_format=self.input_format,
                partitions_by_prefix=True,
            )
            for reducer in [*reducers, reduce_and_map]
        ]
        return [*pre_stages, first_step]

    # The functions of an MRStep's stage

    def _map_and_combine(
        self, shuffle: SecondarySortShuffle, batches: Iterable[RecordBatch]
    ) -> Iterable[RecordBatch]:
        step = self.steps[0]
        if not self.maps_lines:  # a LineMapperFormat has already run the mapper
            batches = shuffle.encode_pairs(map_pairs(step, iter_pairs(batches)))
        if step.has_explicit_combiner:
            return shuffle.combine_batches(clone_job(self.job_template).steps()[0], batches)
        return batches

    def _reduce_and_map(self, step_index: int, batches: Batches) -> Batches:
        """Run a step's reducer and the next step's mapper, as Hadoop's ChainReducer does."""
        next_step = clone_job(self.job_template).steps()[step_index + 1]
        pairs = map_pairs(next_step, self.choose_shuffle(step_index).reduce_pairs(batches))
        return self.choose_shuffle(step_index + 1).encode_pairs(pairs)

    def _reduce_to_lines(self, shuffle: Shuffle, batches: Batches) -> Batches:
        protocol = self.job.output_protocol()
        return reduce_to_lines(shuffle, self.output_format, protocol, self.context, batches)
