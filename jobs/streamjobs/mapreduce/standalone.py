"""One phase of a job with no driver: in a shell pipeline, or under a plain Streaming command.

The phase is planned as a stage that reads or prints pairs as text, and `Task` executes it. The
mapper gets every record by itself, in input order, so that the combiner has something to combine.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from streamjobs.errors import JobError, RestartRequired, UnsplittableInputError, describe_error
from streamjobs.io.binary_tables import peek_is_parquet
from streamjobs.io.blocks import read_blocks, read_chunks, split_lines, to_bytes
from streamjobs.io.splits import (
    FileSplit,
    InputFile,
    ParquetSplitReader,
    SplitReader,
    get_display_name,
)
from streamjobs.io.streams import open_seekable
from streamjobs.mapreduce.batches import Batches, Pair, RecordBatch, batch_by_size, iter_pairs
from streamjobs.mapreduce.config import (
    JobContext,
    create_config,
    get_file_encoding,
    get_job_name,
    set_unmatched_globs,
)
from streamjobs.mapreduce.counters import EXAMPLES, OUTPUT_TYPES
from streamjobs.mapreduce.formats import OutputFormat
from streamjobs.mapreduce.hadoop_env import get_jobconf
from streamjobs.mapreduce.mappers import LineMapperFormat, map_pairs
from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.planner import StagePlanner
from streamjobs.mapreduce.spills import shuffle_locally
from streamjobs.mapreduce.stage import ArrowStep, BlockStep, Stage
from streamjobs.mapreduce.stdio import redirect_prints
from streamjobs.mapreduce.streaming import open_stdin_split, report_counters
from streamjobs.mapreduce.task import Task
from streamjobs.mapreduce.text_pairs import format_metadata, format_pair, parse_pairs

PairFunction = Callable[[Iterator[Pair]], Iterable[Pair]]


def run_standalone(job: JobContext, phase: str, step_index: int) -> None:
    """Run `phase` of a step, from the job's input to its standard output. Exit after an error."""
    output = job.stdout
    try:
        with redirect_prints() as original_stdout:
            if sys.__stdout__ and output is sys.__stdout__.buffer:
                output = original_stdout
            _run_phase(job, phase, step_index, output.write)
            output.flush()
    except BrokenPipeError:  # a reader such as head has exited
        os._exit(128 + signal.SIGPIPE)
    except (JobError, OSError, UnsplittableInputError, RestartRequired) as error:
        if isinstance(error, RestartRequired):
            message = f"{error}, which a single phase cannot do: run the whole job"
        elif isinstance(error, UnsplittableInputError):
            message = describe_error(error.__cause__ or error)
        else:
            message = describe_error(error)
        job.stderr.write(to_bytes(f"{get_job_name(job)}: {message}\n"))
        sys.exit(1)


def _run_phase(job: JobContext, phase: str, step_index: int, write: Write) -> None:
    config = create_config(job, job._streamjobs_given_args)
    task = Task(job, config, 0, lambda job: _PhasePlanner(job).plan_phase(phase, step_index))
    splits = _open_splits(job, task, is_job_input=(phase, step_index) == ("mapper", 0))
    if phase == "reducer":
        # The input is sorted again, because `sort` ordered its text, and in the user's locale.
        with ExitStack() as stack:
            write_runs = partial(task.run_mapper, splits, 1, phase=phase)
            records = stack.enter_context(shuffle_locally(write_runs))
            while task.next_stage:
                task, records = stack.enter_context(task.chain_next_task(records))
            task.run_reducer(records, 0, write)
    else:
        task.run_map_only(splits, write, phase)
        for line in format_metadata(task.context):
            write(to_bytes(line + "\n"))
    if get_jobconf("mapreduce.task.attempt.id"):
        report_counters(job, {**task.context.counters, EXAMPLES: {}, OUTPUT_TYPES: {}})


def _open_splits(job: JobContext, task: Task, is_job_input: bool) -> Iterator[SplitReader]:
    """Yield the input: the job's own if `is_job_input`, and otherwise an earlier phase's output."""
    paths = job.options.args or ["-"]
    uri = is_job_input and get_jobconf("mapreduce.map.input.file")
    # An unmatched glob is no error here, because another task may read its files.
    set_unmatched_globs(job, [uri] if uri else paths)
    if uri:
        file = InputFile(0, uri, 0, get_file_encoding(job, uri))
        yield open_stdin_split(job.stdin, file, task.stage.reads_tables)
        return
    for file_index, path in enumerate(paths):
        name = get_display_name(path)
        encoding = get_file_encoding(job, path) if is_job_input else "utf-8"
        with nullcontext(job.stdin) if path == "-" else open(path, "rb") as stream:
            is_parquet, content = peek_is_parquet(stream, name)
            split = FileSplit.for_whole_file(InputFile(file_index, name, is_parquet=is_parquet))
            if is_parquet:
                yield ParquetSplitReader(split, partial(open_seekable, content))
            else:
                chunks = read_chunks(content, name)
                yield SplitReader(
                    split, read_blocks(chunks, name, encoding, starts_file=is_job_input)
                )


class _PhasePlanner(StagePlanner):
    """Plans a step's stage as for a whole job, but with text pairs as its input or its output."""

    def plan_phase(self, phase: str, step_index: int) -> list[Stage]:
        if isinstance(self.steps[0], ArrowStep):
            raise JobError("a single phase cannot print these steps' batches: run the whole job")
        # A later BlockStep has no mapper, so the first step's reducer phase runs it too.
        step_count = 1 if isinstance(self.steps[0], BlockStep) else len(self.steps)
        if not 0 <= step_index < step_count:
            raise JobError(f"there is no step {step_index} to run")
        if self.input_format and self.input_format.side_input_paths:
            raise JobError(
                "a single phase reads no side input such as --exclude: run the whole job"
            )
        output_format = self.output_format or OutputFormat()
        if output_format.part_format:
            suffix = output_format.part_format.suffix
            raise JobError(f"a single phase cannot print {suffix} output: run the whole job")
        if output_format.side_output:
            option = output_format.side_output.option
            raise JobError(f"a single phase cannot write {option}: run the whole job")
        stage = replace(self.plan_step(step_index), is_standalone=True)
        if (phase, step_index) != ("mapper", 0):
            stage = replace(stage, block_mapper=_read_lines, key_mapper=self._parse_lines)
        if phase == "reducer":
            return self._plan_reducer(stage, step_index)
        step = self.steps[step_index]
        function: PairFunction
        if phase == "combiner":
            function = partial(self._combine_pairs, stage, step_index)
        elif isinstance(step, BlockStep):
            function = iter
        elif self.maps_lines and step_index == 0:
            line_mapper = LineMapperFormat(self.job_template, format_pair)
            return [replace(stage, block_mapper=line_mapper.tokens, record_mapper=iter)]
        else:
            function = partial(map_pairs, step)
        return [replace(stage, record_mapper=partial(_print_pairs, function))]

    def _plan_reducer(self, stage: Stage, step_index: int) -> list[Stage]:
        if isinstance(self.steps[0], BlockStep):
            return [stage, *self.plan_job()[1:]]
        shuffle = self.choose_shuffle(step_index)
        stage = replace(
            stage, record_mapper=lambda batches: shuffle.encode_pairs(iter_pairs(batches))
        )
        if step_index == len(self.steps) - 1:
            return [stage, *self.plan_sort_stage()]

        def reduce_to_text_pairs(batches: Batches) -> Batches:
            for key, value in shuffle.reduce_pairs(batches):
                yield [""], [format_pair(key, value)]

        return [replace(stage, reducer=reduce_to_text_pairs, input_format=None, output_format=None)]

    def _combine_pairs(
        self, stage: Stage, step_index: int, pairs: Iterator[Pair]
    ) -> Iterator[Pair]:
        step = self.steps[step_index]
        if isinstance(step, BlockStep):
            for key, group in groupby(pairs, itemgetter(0)):
                groups = [[value for _, value in group]]
                [value] = (
                    stage.aggregator.merge_groups([key], groups) if stage.aggregator else [None]
                )
                yield key, value
        else:
            yield from self.job.combine_pairs(pairs, step_index) if step["combiner"] else pairs

    def _parse_lines(self, lines: list[str], counts: Any, record_indexes: range) -> RecordBatch:
        pairs = parse_pairs(lines, self.context)
        # Only a stage with an aggregator has counts, and only it keeps values.
        return [key for key, _ in pairs], None if counts is None else [value for _, value in pairs]


def _read_lines(split: SplitReader) -> Iterator[list[str]]:
    split.record_count = 0  # pairs are not records of the job's input
    return map(split_lines, split)


def _print_pairs(function: PairFunction, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
    """Yield batches whose keys are the lines for the pairs that `function` makes of `batches`."""
    pairs = function(iter_pairs(batches))
    for lines in batch_by_size(format_pair(key, value) for key, value in pairs):
        yield lines, None
