"""The configuration of a run, and how it is attached to a job."""

from __future__ import annotations

import os
import pickle
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any

from mrjob.job import MRJob

from streamjobs.errors import JobError, describe_error
from streamjobs.io import file_globs
from streamjobs.io.splits import InputFile
from streamjobs.mapreduce.counters import TaskContext

DEFAULT_MEMORY_LIMIT = 192 << 20
_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES, _MERGE_BYTES = 1 << 10, 512 << 10, 32 << 20
NO_ARROW_HINT = "no PyArrow"  # in JobConfig.input_hints: only some nodes can load it
TASK_SWITCH = "--streamjobs-task"  # tells a job that a driver has already validated its options


@dataclass
class JobConfig:
    """What the driver sends to every task of a run."""

    name: str = ""
    args: list[str] = field(default_factory=list)  # the command line of a task's job
    prepared: Any = None  # the result of `Job.prepare`
    file_count: int = 1  # without side input
    unmatched_globs: Collection[str] = ()  # of the options that take a GLOB: they match no input
    has_binary_tables: bool = False  # some input is Parquet or a workbook, whose values may have CR
    header_per_part: bool = False  # the output stays in a directory, and is not printed
    compression_suffix: str = ""  # from --compress
    part_format_suffix: str | None = None  # None if the parts are text
    side_output_suffix: str | None = None  # None if the job has no side output
    side_output_stage: int = 0  # the index of the stage whose reducers write it
    use_arrow: bool = False  # each map task has enough input to justify importing PyArrow
    memory_limit: int = DEFAULT_MEMORY_LIMIT  # of a task's hash table, and of its output buffer
    run_count: int = 1  # about how many sorted runs a reducer merges, at a shuffle ratio of 1
    current_year: int = field(default_factory=lambda: date.today().year)  # on the driver
    # From each RestartRequired that ended an earlier attempt at the job
    input_hints: dict[str, str] = field(default_factory=dict)

    # Only on Hadoop
    compresses_shuffle: bool = False
    merges_parts: bool = False  # the driver does, if the last stage has several reducers
    uses_side_files: bool = False  # reducers write parts through FsShell, and not through Streaming
    # The modules without which tasks cannot read the input, each with a file that needs it
    required_libraries: dict[str, str] = field(default_factory=dict)
    # The files that Hadoop's own reader splits, by `normalize_ascii_path`
    direct_inputs: dict[str, InputFile] = field(default_factory=dict)
    # For each stage, the user's settings that a JVM's locale could change in the environment
    non_ascii_jobconf: list[dict[str, str]] = field(default_factory=list)

    def get_block_bytes(self, shuffle_ratio: int = 1) -> int:
        """Return the size of a shuffle block in memory. A reducer buffers one for each run."""
        block_bytes = max(_MIN_BLOCK_BYTES, _MERGE_BYTES // (self.run_count * shuffle_ratio))
        return min(block_bytes, _MAX_BLOCK_BYTES, self.memory_limit // 8)

    @property
    def part_compression_suffix(self) -> str:
        """Selects the codec that wraps each part. A PartFormat compresses inside its parts."""
        return self.compression_suffix if self.part_format_suffix is None else ""

    @property
    def part_suffix(self) -> str:
        return (self.part_format_suffix or "") + self.part_compression_suffix

    @property
    def side_part_suffix(self) -> str:
        return (self.side_output_suffix or "") + self.compression_suffix


class JobContext(MRJob):
    """The engine's state in a job, under names that cannot clash with the job's own attributes."""

    _streamjobs_given_args: list[str]
    _streamjobs_config = JobConfig()  # the default serves a test that calls a job's methods
    _streamjobs_context: TaskContext | None = None  # set while the job is running as a task
    _streamjobs_output_types: Collection[str] = ()  # the OUTPUT_TYPES counters of its last run


def attach_config(job: JobContext, config: JobConfig, context: TaskContext | None = None) -> None:
    job._streamjobs_config, job._streamjobs_context = config, context


def get_job_name(job: JobContext) -> str:
    script = os.path.basename(str(job.mr_job_script()))
    return job._streamjobs_config.name or os.path.splitext(script)[0]


def create_config(job: JobContext, task_args: list[str]) -> JobConfig:
    """Call `job.prepare`, and return a new configuration, which is also attached to `job`."""
    prepared = job.prepare()
    try:  # so that a value that cannot be sent to a cluster fails on every runner
        prepared = pickle.loads(pickle.dumps(prepared, 4))
    except Exception as error:
        raise JobError(
            f"what prepare returns cannot be sent to tasks: {describe_error(error)}"
        ) from error
    attach_config(job, JobConfig(get_job_name(job), [*task_args, TASK_SWITCH], prepared))
    return job._streamjobs_config


def get_per_file_arguments(job: JobContext) -> list[file_globs.PerFileArgument]:
    """Return the arguments of all options of `job` that take a GLOB."""
    lists = [value for value in vars(job.options).values() if isinstance(value, list)]
    return [item for items in lists for item in items if type(item) is file_globs.PerFileArgument]


def set_unmatched_globs(job: JobContext, file_names: Collection[str]) -> None:
    """Record in the configuration of `job` which of its globs match none of `file_names`."""
    globs = file_globs.get_globs(get_per_file_arguments(job))
    job._streamjobs_config.unmatched_globs = file_globs.find_unmatched_globs(globs, file_names)


def get_file_encoding(job: JobContext, file_name: str) -> str:
    arguments, config = job.options.streamjobs_encodings, job._streamjobs_config
    values = file_globs.select_values(arguments, file_name, config.unmatched_globs)
    return str(values[-1] if values else job.options.encoding)


def has_only_utf8_input(job: JobContext) -> bool:
    """Return whether --encoding gives no file another encoding than UTF-8."""
    values = [argument.candidates[0] for argument in job.options.streamjobs_encodings]
    return {job.options.encoding, *(name for glob, name in values if glob)} == {"utf-8"}


def create_task_job(job: JobContext) -> JobContext:
    """Return a new instance of the class of `job`, with its streams, configuration and context."""
    new_job = type(job)(job._streamjobs_config.args)
    new_job.sandbox(job.stdin, job.stdout, job.stderr)
    attach_config(new_job, job._streamjobs_config, job._streamjobs_context)
    return new_job


def clone_job(job_template: JobContext) -> JobContext:
    """Return a job that shares no mutable state with `job_template`, which has not run."""
    own_attributes = vars(job_template).keys() - _get_mrjob_attributes()
    if all(name.startswith("_streamjobs_") for name in own_attributes):
        return copy(job_template)  # far faster than parsing the options again
    return create_task_job(job_template)


@cache
def _get_mrjob_attributes() -> frozenset[str]:
    return frozenset(vars(MRJob([])))
