"""A task under Hadoop Streaming: data on standard input and output, counters on standard error."""

from __future__ import annotations

import os
import pickle
import pkgutil
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

from streamjobs.errors import JobError, RestartRequired, ShuffleOrderError, UnsplittableInputError
from streamjobs.io.blocks import BLOCK_BYTES, read_blocks, read_chunks
from streamjobs.io.signatures import UnexpectedParquetError
from streamjobs.io.splits import FileSplit, InputFile, SplitReader
from streamjobs.mapreduce import counter_transport, failures, framing, hadoop_fs, input_containers
from streamjobs.mapreduce.config import JobConfig, JobContext, attach_config
from streamjobs.mapreduce.counters import Counters
from streamjobs.mapreduce.hadoop_env import (
    export_jobconf,
    get_jobconf,
    get_partition,
    get_reducer_count,
    normalize_ascii_path,
)
from streamjobs.mapreduce.heartbeat import Heartbeat
from streamjobs.mapreduce.serialization import get_partition_prefix, serialize_metadata
from streamjobs.mapreduce.task import Task, get_part_name

CONFIG_FILE = "job_config.pickle"  # in the job archive
UNNAMED_PARQUET_HINT = "Parquet"  # in JobConfig.input_hints: a file with any name may be Parquet
LAST_STAGE = "streamjobs.last.stage"  # a Hadoop job's single reducer runs the stages up to this
MAP_OUTPUT_FORMAT = "stream.map.output"
SIDE_OUTPUT_DIRECTORY = "_side"  # in its stage's output. The next stage skips this name.


def run_task(job: JobContext, phase: str, stage_index: int, entry_point: Any) -> None:
    """Run `phase` of a stage in a process that started in `entry_point`, the bootstrap module."""
    entry_point.has_run_task = True
    try:
        if failures.CALL_VARIABLE in os.environ:  # the local runner, with --setup or --python-bin
            with open(os.environ[failures.CALL_VARIABLE], "rb") as file:
                pickle.load(file)(job)
            return
        config: JobConfig = pickle.loads(pkgutil.get_data("streamjobs", CONFIG_FILE) or b"")
        with entry_point.task_output as stdout:
            counters = _run_phase(job, config, phase, stage_index, entry_point.task_input, stdout)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        failures.exit_with_error(error)
    report_counters(job, counters)


def _run_phase(
    job: JobContext,
    config: JobConfig,
    phase: str,
    stage_index: int,
    stdin: IO[bytes],
    stdout: IO[bytes],
) -> Counters:
    """Return the counters to report to Hadoop. A mapper's go through the shuffle instead."""
    export_jobconf(config.non_ascii_jobconf[stage_index])
    task = Task(job, config, stage_index)
    hadoop_fs.set_pipe_size(stdin)
    is_raw = get_jobconf(MAP_OUTPUT_FORMAT) == framing.RAW_BYTES
    if phase == "reducer":
        records = framing.read_raw(stdin) if is_raw else framing.read_lines(stdin)
        counters = _run_reducers(task, config, stage_index, records, stdout)
        return counter_transport.select_for_hadoop(counters)
    write = partial(framing.write_raw if is_raw else framing.write_line, stdout.write)
    if phase == "combiner":
        task.run_combiner(framing.read_lines(stdin), write)
        return {}
    if stage_index == 0:
        with _restart_for_unnamed_parquet(config):
            splits = _open_splits(stdin, config, task.stage.reads_tables)
            task.run_mapper(splits, get_reducer_count(), write)
    else:
        task.run_partitioner(framing.read_lines(stdin), get_reducer_count(), write)
    if get_partition() == 0:  # Streaming drops the output and counters of a reducer with no input
        for partition in range(1, get_reducer_count()):
            write(serialize_metadata({}, partition, get_reducer_count()))
    write(counter_transport.serialize_mapper_counters(task.context.counters, stage_index))
    return {}


@contextmanager
def _restart_for_unnamed_parquet(config: JobConfig) -> Iterator[None]:
    """The driver sees only a file's name, and must plan the job again if it is Parquet."""
    try:
        yield
    except (UnexpectedParquetError, UnsplittableInputError) as error:
        is_parquet = isinstance(error.__cause__ or error, UnexpectedParquetError)
        if is_parquet and UNNAMED_PARQUET_HINT not in config.input_hints:
            raise RestartRequired(UNNAMED_PARQUET_HINT, "", "as Parquet") from error
        raise


def _run_reducers(
    task: Task, config: JobConfig, stage_index: int, records: Iterable[bytes], output: IO[bytes]
) -> Counters:
    """Run the reducer of each stage from `stage_index` to LAST_STAGE. Return their counters."""
    partition, reducer_count = get_partition(), get_reducer_count()
    emits_merge_keys = config.merges_parts and reducer_count > 1
    records = _require_partition(records, get_partition_prefix(partition, reducer_count))
    # Hadoop sees no progress in a chained stage's input, nor in a side file.
    heartbeat = Heartbeat("reducing")
    with ExitStack() as stack:
        for index in range(stage_index, int(get_jobconf(LAST_STAGE)) + 1):
            if index > stage_index:
                task, records = stack.enter_context(task.chain_next_task(records, "."))
                records = heartbeat.track_lines(records)
            if index == config.side_output_stage and config.side_output_suffix is not None:
                name = get_part_name(partition, config.side_part_suffix)
                side_file = _spool_side_file(f"{SIDE_OUTPUT_DIRECTORY}/{name}", heartbeat)
                task.side_file = stack.enter_context(side_file)
        if config.uses_side_files and not task.next_stage and not emits_merge_keys:
            name = get_part_name(partition, config.part_suffix)
            output = stack.enter_context(hadoop_fs.open_side_file(name))
        write = stack.enter_context(task.open_part(output))
        if task.next_stage or emits_merge_keys:
            write = partial(framing.write_line, write)

        def write_with_progress(data: bytes) -> None:
            write(data)
            heartbeat.report_progress()

        task.run_reducer(records, partition, write_with_progress, emits_merge_keys=emits_merge_keys)
    counter_transport.add_mapper_counters(task.context, stage_index)
    return task.context.counters


@contextmanager
def _spool_side_file(name: str, heartbeat: Heartbeat) -> Iterator[IO[bytes]]:
    """Yield a local file that is uploaded on exit, so that a task runs one FsShell at a time."""
    with tempfile.NamedTemporaryFile(dir=".") as spool:
        yield spool
        spool.seek(0)
        with hadoop_fs.open_side_file(name) as side_file:
            while chunk := spool.read(BLOCK_BYTES):
                side_file.write(chunk)
                heartbeat.report_progress()


def _require_partition(records: Iterable[bytes], prefix: bytes) -> Iterator[bytes]:
    for record in records:
        if not record.startswith(prefix):
            raise ShuffleOrderError("a reducer got the keys of another")
        yield record


def report_counters(job: JobContext, counters: Counters) -> None:
    """Write `counters` to standard error, in Streaming's format."""
    print(file=sys.stderr, flush=True)  # ends any line that the job has left unfinished
    attach_config(job, job._streamjobs_config)  # with no task context, mrjob prints each counter
    for group, amounts in counters.items():
        for name, amount in amounts.items():
            job.increment_counter(group, name, amount)


def _open_splits(stdin: IO[bytes], config: JobConfig, needs_prefix: bool) -> Iterable[SplitReader]:
    """Return a map task's splits. `stdin` has a split's lines, a container or a manifest."""
    uri = get_jobconf("mapreduce.map.input.file")
    if file := config.direct_inputs.get(normalize_ascii_path(uri)):
        return [open_stdin_split(stdin, file, needs_prefix)]
    if os.path.basename(uri).startswith(input_containers.CONTAINER_PREFIX):
        return input_containers.open_container(stdin)
    if os.path.basename(uri).startswith(input_containers.MANIFEST_PREFIX):
        files = input_containers.deserialize_manifest(stdin)
        return hadoop_fs.open_whole_files(files, UNNAMED_PARQUET_HINT in config.input_hints)
    raise JobError(f"Hadoop gave a task {uri}, which is not among the input files")


def open_stdin_split(stdin: IO[bytes], file: InputFile, needs_prefix: bool) -> SplitReader:
    """Return a reader of the split of `file` whose lines Hadoop writes to `stdin`."""
    start = int(get_jobconf("mapreduce.map.input.start") or 0)
    length = int(get_jobconf("mapreduce.map.input.length") or 0)
    prefix = hadoop_fs.read_prefix(file) if start and needs_prefix else None
    chunks = read_chunks(stdin, "standard input")
    blocks = read_blocks(
        chunks, file.name, file.encoding, starts_file=not start, read_by_hadoop=True
    )
    return SplitReader(FileSplit(file, start, start + length, prefix), blocks)
