"""The executor of a stage's phases, for every runner and for standalone tasks."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain, groupby, islice
from typing import IO, Any

from streamjobs.errors import (
    JobError,
    RestartRequired,
    RetryableError,
    ShuffleOrderError,
    UnsplittableInputError,
)
from streamjobs.io.compression import create_compressor
from streamjobs.io.libraries import ARROW_ALLOCATOR_SETTING, load_arrow
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce import serialization
from streamjobs.mapreduce.aggregation import Aggregator
from streamjobs.mapreduce.backend import ARROW_TAG, Backend
from streamjobs.mapreduce.batches import RecordBatch, decode_sort_keys, encode_sort_keys
from streamjobs.mapreduce.config import (
    NO_ARROW_HINT,
    JobConfig,
    JobContext,
    attach_config,
    create_task_job,
)
from streamjobs.mapreduce.counters import DUPLICATES, PART_BYTES, RECORDS, WRITTEN, TaskContext
from streamjobs.mapreduce.job_errors import wrap_job_error
from streamjobs.mapreduce.list_backend import ListBackend
from streamjobs.mapreduce.mappers import map_tokens
from streamjobs.mapreduce.merging import merge_batches
from streamjobs.mapreduce.output import LineAggregator, encode_lines, to_list_batches
from streamjobs.mapreduce.output_buffer import MapOutputBuffer, Partitioning, Write
from streamjobs.mapreduce.part_writers import open_part_writer, open_side_writer
from streamjobs.mapreduce.planner import plan_stages
from streamjobs.mapreduce.spills import KeyRange, shuffle_locally
from streamjobs.mapreduce.stage import Stage
from streamjobs.mapreduce.token_reader import TokenReader
from streamjobs.mapreduce.validation import (
    validate_output,
    validate_shuffle_batch,
)

# By default, the collector would traverse a table of a million entries again and again.
_GC_THRESHOLD = 2_000_000


def get_part_name(partition: int, suffix: str = "") -> str:
    return f"part-{partition:05}{suffix}"


class Task:
    """Runs one phase of stage `stage_index`, of the stages that `plan` returns for `job`.

    Each `run_` method takes splits or shuffle records, and passes its output to `write`.
    """

    def __init__(
        self,
        job: JobContext,
        config: JobConfig,
        stage_index: int,
        plan: Callable[[JobContext], list[Stage]] = plan_stages,
    ) -> None:
        for name, value in ARROW_ALLOCATOR_SETTING.items():  # a reader may import PyArrow itself
            os.environ.setdefault(name, value)
        self.context = TaskContext()
        attach_config(job, config, self.context)
        self._job, self._config, self._stage_index, self._plan = job, config, stage_index, plan
        self.stage, *later_stages = plan(job)[stage_index:]
        self.next_stage = later_stages[0] if later_stages else None
        self.side_file: IO[bytes] | None = None  # receives the side output of `run_reducer`
        self._reader = TokenReader(self.stage, config.memory_limit, self.context)

    # The map phase

    def run_mapper(
        self,
        splits: Iterable[SplitReader],
        partition_count: int,
        write: Write,
        phase: str = "mapper",
    ) -> None:
        """Map `splits` to sorted runs. `phase` names the task in an error message."""
        stage = self.stage
        with self._run_job_code(phase):
            config = self._config
            has_text_parts = config.part_format_suffix is None or config.side_output_suffix
            if config.compression_suffix and has_text_parts:
                create_compressor(config.compression_suffix)  # reports a missing library early
            input_format = stage.input_format if stage.arrow_reducer else None
            if input_format and (stage.requires_arrow or input_format.should_use_arrow()):
                buffer = self._create_buffer(_create_arrow_backend(), partition_count, write)
                can_shrink = not input_format.has_distinct_keys
                buffer.write_batches(self._reader.read_arrow_pairs(splits), can_shrink)
            else:
                buffer = self._create_buffer(ListBackend(stage.aggregator), partition_count, write)
                if stage.is_standalone:
                    token_counts = self._reader.read_each_token(splits)
                else:
                    token_counts = self._reader.read_distinct_tokens(splits, buffer.spill_runs)
                buffer.write_batches(_encode_batches(map_tokens(stage, token_counts)))
            self._write_metadata(partition_count, write)

    def run_map_only(self, splits: Iterable[SplitReader], write: Write, phase: str) -> None:
        """Map `splits` in a standalone stage whose keys are its output lines, with no shuffle."""
        with self._run_job_code(phase):
            batches = map_tokens(self.stage, self._reader.read_each_token(splits))
            for block in encode_lines((None, lines) for lines, _ in batches):
                write(block)

    def run_partitioner(self, records: Iterable[bytes], partition_count: int, write: Write) -> None:
        """Repartition the previous stage's output. This is the map phase of a later stage."""
        backend, batches = self._read_batches(records)
        buffer = self._create_buffer(backend, partition_count, write)
        for batch in batches:
            buffer.write_sorted(batch)
        self._write_metadata(partition_count, write)

    # The combine and reduce phases

    def run_combiner(self, records: Iterable[bytes], write: Write) -> None:
        """Merge the blocks of each partition in one of Hadoop's sorted spills."""

        def get_group(record: bytes) -> tuple[bytes, bool]:
            return record[: serialization.PARTITION_PREFIX_BYTES], serialization.is_metadata(record)

        with self._run_job_code("combiner"):
            for (prefix, is_metadata), group in groupby(records, get_group):
                if not is_metadata:
                    backend, batches = self._read_batches(group)
                    run = merge_batches(backend, batches)
                    group = serialization.serialize_run(backend, run, prefix, self._config)
                for record in group:
                    write(record)

    def run_reducer(
        self,
        records: Iterable[bytes],
        partition: int,
        write: Write,
        *,
        emits_merge_keys: bool = False,
        key_range: KeyRange = (None, None),
    ) -> None:
        """Reduce the keys in `key_range` of the sorted `records`.

        The output is sorted runs for the next stage, if there is one. Otherwise it is the job's
        output or, with `emits_merge_keys`, runs for `merge_keyed_output`.
        """
        stage = self.stage
        with (
            open_side_writer(self.side_file, self._config.compression_suffix, self.context),
            self._run_job_code("reducer"),
        ):
            backend, batches = self._read_batches(_require_metadata_first(records))
            batches = self._select_keys(backend, merge_batches(backend, batches), key_range)
            is_arrow = backend.tag == ARROW_TAG
            if is_arrow and stage.arrow_reducer:
                output = stage.arrow_reducer(batches)
            else:
                output = stage.reducer((decode_sort_keys(keys), values) for keys, values in batches)
            if not self.next_stage:
                self._write_output(output, partition, write, emits_merge_keys)
                return
            if is_arrow and self.next_stage.arrow_reducer:
                self._create_buffer(backend, 1, write).write_batches(output, can_shrink=False)
            else:
                self._write_lists(output, self.next_stage.aggregator, write)
            self._write_metadata(1, write)

    def _write_lists(
        self, output: Iterable[RecordBatch], aggregator: Aggregator | None, write: Write
    ) -> None:
        """Write a reducer's `output` as sorted runs."""
        if self.stage.validates_keys:
            reducer = self.stage.reducer
            output = (validate_shuffle_batch(reducer, batch, bool(aggregator)) for batch in output)
        buffer = self._create_buffer(ListBackend(aggregator), 1, write)
        buffer.write_batches(_encode_batches(output))

    def _write_output(
        self, output: Iterator[Any], partition: int, write: Write, emits_merge_keys: bool
    ) -> None:
        """Write the last reducer's batches of keys and lines."""
        stage, config = self.stage, self._config
        if partition == 0:
            self.context.count_examples()
            if stage.input_format:
                stage.input_format.validate_metadata()
        output = self._count_written(output)
        if stage.output_format and (part_format := stage.output_format.part_format):
            record_lists = (records for _, records in to_list_batches(output) if records)
            part_format.write_part(record_lists, write, config.compression_suffix)
            return
        output = chain(self._get_header(partition), output)
        if emits_merge_keys:
            self._write_lists(to_list_batches(output), LineAggregator(), write)
        else:
            for block in encode_lines(output, config.has_binary_tables):
                write(block)

    def open_part(self, file: IO[bytes]) -> AbstractContextManager[Write]:
        """Return the `write` for `run_reducer` that makes `file` a part, and counts its bytes."""
        suffix = "" if self.next_stage else self._config.part_compression_suffix
        return open_part_writer(file, suffix, self.context, PART_BYTES)

    @contextmanager
    def chain_next_task(
        self, records: Iterable[bytes], directory: str | None = None
    ) -> Iterator[tuple[Task, Iterator[bytes]]]:
        """Reduce all `records` to a file in `directory`, for a next stage that has one reducer too.

        Yields that stage's task, which takes over this one's counters, and its sorted input.
        """
        with shuffle_locally(partial(self.run_reducer, records, 0), directory) as next_records:
            task = Task(create_task_job(self._job), self._config, self._stage_index + 1, self._plan)
            task.context.add_counters(self.context.counters)
            yield task, next_records

    def _select_keys(
        self, backend: Backend[Any], batches: Iterable[Any], key_range: KeyRange
    ) -> Iterator[Any]:
        """Yield the reducer's input: the part of each batch in `key_range`."""
        low_key, high_key = key_range
        for batch in batches:
            length = backend.count_records(batch)
            start = 0 if low_key is None else backend.count_keys_below(batch, low_key)
            stop = length if high_key is None else backend.count_keys_below(batch, high_key)
            if start < stop:
                if self.stage.counts_duplicates and self.stage.aggregator is None:
                    self.context.count_dropped(DUPLICATES, start - stop)
                yield batch if stop - start == length else backend.slice_batch(batch, start, stop)

    def _get_header(self, partition: int) -> list[RecordBatch]:
        """Return a batch with the header line, or none if part `partition` has no header."""
        output_format = self.stage.output_format
        if output_format and (partition == 0 or self._config.header_per_part):
            header = output_format.header
            if (line := header() if callable(header) else header) is not None:
                return [([""], [line])]
        return []

    def _count_written(self, output: Iterator[Any]) -> Iterator[Any]:
        stage = self.stage
        for batch in validate_output(stage.reducer, output) if stage.validates_keys else output:
            self.context.increment(RECORDS, WRITTEN, len(batch[1]))
            yield batch

    # Shared by the phases

    def _create_buffer(
        self, backend: Backend[Any], partition_count: int, write: Write
    ) -> MapOutputBuffer[Any]:
        partitioning = Partitioning(partition_count, self.stage.partitions_by_prefix)
        return MapOutputBuffer(backend, partitioning, self._config, write, self.context)

    def _write_metadata(self, partition_count: int, write: Write) -> None:
        # It is written even if empty, because Hadoop drops the output of a reducer with no input.
        write(serialization.serialize_metadata(self.context.metadata, 0, partition_count))
        if broadcast := self.context.broadcast_metadata:
            for partition in range(1, partition_count):
                write(serialization.serialize_metadata(broadcast, partition, partition_count))

    def _read_batches(self, records: Iterable[bytes]) -> tuple[Backend[Any], Iterator[Any]]:
        """Return the backend that wrote the blocks among `records`, and their batches.

        The metadata among `records` goes in the context. Any before the first block is read now.
        """
        blocks = self._read_blocks(records)
        first_blocks = list(islice(blocks, 1))
        backend: Backend[Any] = ListBackend(self.stage.aggregator)
        if ARROW_TAG in map(serialization.get_backend_tag, first_blocks) and load_arrow():
            backend = _create_arrow_backend()
        return backend, map(partial(_deserialize_block, backend), chain(first_blocks, blocks))

    def _read_blocks(self, records: Iterable[bytes]) -> Iterator[bytes]:
        for record in records:
            if serialization.is_metadata(record):
                for key, value in serialization.deserialize_metadata(record).items():
                    self.context.put_metadata(key, value)
            else:
                yield record

    @contextmanager
    def _run_job_code(self, phase: str) -> Iterator[None]:
        """Tune the garbage collector, and turn an error of the job's code into a JobError."""
        thresholds = gc.get_threshold()
        gc.set_threshold(_GC_THRESHOLD, *thresholds[1:])
        try:
            yield
        except JobError as error:
            split = self._reader.current_split
            if split and not split.is_whole_file and self.stage.reads_tables:
                raise UnsplittableInputError from error
            raise
        except (UnsplittableInputError, RestartRequired, RetryableError):
            raise
        except (Exception, SystemExit) as error:
            if job_error := wrap_job_error(self._job, error, phase, self._reader.current_split):
                raise job_error from error
            raise
        finally:
            gc.set_threshold(*thresholds)


def _create_arrow_backend() -> Backend[Any]:
    from streamjobs.mapreduce.arrow_backend import ArrowBackend

    return ArrowBackend()


def _encode_batches(batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
    return ((encode_sort_keys(keys), values) for keys, values in batches)


def _deserialize_block(backend: Backend[Any], block: bytes) -> Any:
    if serialization.get_backend_tag(block) != backend.tag:
        raise RestartRequired(NO_ARROW_HINT, "", "without PyArrow, which only some nodes can load")
    return serialization.deserialize_block(backend, block)


def _require_metadata_first(records: Iterable[bytes]) -> Iterator[bytes]:
    has_blocks = False
    for record in records:
        if not serialization.is_metadata(record):
            has_blocks = True
        elif has_blocks:
            raise ShuffleOrderError("task metadata follows the keys")
        yield record


def merge_keyed_output(blocks: Iterable[bytes], keeps_cr: bool) -> Iterator[bytes]:
    """Return the job's output, from the sorted `blocks` of reducers that emitted merge keys."""
    backend = ListBackend(LineAggregator())
    batches = map(partial(serialization.deserialize_block, backend), blocks)
    return encode_lines(merge_batches(backend, batches), keeps_cr)
