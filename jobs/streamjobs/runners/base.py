"""The base class of the three runners."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import IO, Any, TypeVar

from mrjob.compat import jobconf_from_dict
from mrjob.conf import find_mrjob_conf

from streamjobs import paths
from streamjobs.errors import JobError, RestartRequired, UsageError, build_file_changed_error
from streamjobs.internals import RunnerInternals
from streamjobs.io.splits import InputFile, get_display_name, has_binary_tables
from streamjobs.mapreduce.config import (
    DEFAULT_MEMORY_LIMIT,
    JobContext,
    create_config,
    get_file_encoding,
    get_job_name,
    get_per_file_arguments,
    set_unmatched_globs,
)
from streamjobs.mapreduce.counters import OUTPUT_TYPES, STANDARD_LIBRARY, TASKS, Counters
from streamjobs.mapreduce.formats import OutputFormat
from streamjobs.mapreduce.planner import plan_stages
from streamjobs.mapreduce.stage import Stage
from streamjobs.mapreduce.task import get_part_name
from streamjobs.runners.committer import OUTPUT_OPTION, OutputSpec
from streamjobs.runners.inputs import InputListing, to_input_file, to_local_path, to_path
from streamjobs.runners.inspection import InspectedFile
from streamjobs.runners.jobconf import (
    ARROW_THRESHOLD,
    MEMORY_LIMIT,
    REDUCER_COUNT,
    validate_hadoop_args,
    validate_jobconf,
)
from streamjobs.runners.output_codec import get_compression_suffix
from streamjobs.runners.output_location import OutputLocation
from streamjobs.runners.progress import Progress, open_progress
from streamjobs.runners.report import Report, to_mrjob_counters
from streamjobs.runners.report_files import validate_report_paths
from streamjobs.signals import defer_signals

log = logging.getLogger(__name__)

T = TypeVar("T")


class Runner(RunnerInternals):
    """A mixin that must precede one of mrjob's runner classes in the list of bases."""

    default_arrow_threshold = 4 << 20  # bytes per map task; for less, the imports take longer

    def __init__(self, job: JobContext, conf_paths: list[str] | None = None, **kwargs: Any) -> None:
        if conf_paths is None:
            conf_paths = [find_mrjob_conf() or str(paths.CONF / "mrjob.conf")]
        self.job = job
        self.job_name = get_job_name(job)
        self.conf_paths = conf_paths
        self.stage_counters: list[Counters] = []  # of the stages that have finished
        self.has_counters = True  # false if Hadoop printed none for some stage
        self.stream_statuses: list[os.stat_result] = []  # of files that the console writes to
        self._start_time = time.monotonic()
        super().__init__(conf_paths=conf_paths, **kwargs)  # type: ignore[call-arg]

    # mrjob's interface

    def run(self) -> None:
        self.run_and_commit()
        try:
            self.write_summary(self.finish_output())
        finally:
            self.log_warnings()

    def counters(self) -> list[Counters]:
        return [to_mrjob_counters(counters) for counters in self.stage_counters]

    def cleanup(self, mode: list[str] | None = None) -> None:
        with defer_signals():
            super().cleanup(mode)  # type: ignore[misc]

    # The steps of `run`, between which the console prints the output

    def run_and_commit(self) -> None:
        """Run every stage and commit the output."""
        if self.has_run:
            raise ValueError("Job already ran!")
        self._validate_settings()
        self.config = create_config(self.job, self.get_task_args())
        input_format = type(self.job).input_format(self.job)
        self.side_input_args: list[str] = list(
            input_format.side_input_paths if input_format else ()
        )
        if "-" in self.side_input_args and "-" in self.input_args:
            raise JobError("standard input cannot be read twice")
        self._configure_outputs()
        self.mark_completed(self.execute_job())
        self._report = Report(self.job_name, self.stage_counters, self.has_counters)
        counters = self._report.counters
        self.job._streamjobs_output_types = list(counters.get(OUTPUT_TYPES, ()))
        log.debug("Counted with %s", " and ".join(counters.get(TASKS, [STANDARD_LIBRARY])))

    def _validate_settings(self) -> None:
        for step in self.job.steps():
            validate_jobconf(self.get_user_jobconf(step["jobconf"] or {}))
        validate_hadoop_args(self.opts.get("hadoop_extra_args") or [])
        if self.opts.get("sort_bin"):
            raise JobError("sort_bin is not supported, because the shuffle sorts records itself")

    def _configure_outputs(self) -> None:
        """Set `output_spec` and `side_output_spec`, each of which is None if there is none."""
        config, options = self.config, self.job.options
        output_format = type(self.job).output_format(self.job) or OutputFormat()
        self.output_spec = self.side_output_spec = None
        if part_format := output_format.part_format:
            config.part_format_suffix = part_format.suffix
            if self.prints_output or not options.output_dir:
                raise JobError(
                    f"{part_format.suffix} output cannot be printed: pass -o, and no --cat-output"
                )
        if options.output_dir:
            jobconf = self.get_user_jobconf(self.job.steps()[-1]["jobconf"] or {})
            config.compression_suffix = get_compression_suffix(options.streamjobs_compress, jobconf)
            config.header_per_part = not self.prints_output
            suffix = config.part_format_suffix or ""
            self.output_spec = OutputSpec(
                OUTPUT_OPTION, options.output_dir, suffix, options.overwrite
            )
        if side_output := output_format.side_output:
            if not side_output.directory:
                raise JobError(f"{side_output.option} needs a directory's name")
            config.side_output_suffix = side_output.suffix
            option, directory, suffix = side_output
            self.side_output_spec = OutputSpec(option, directory, suffix, options.overwrite)
        if options.overwrite and not (self.output_spec or self.side_output_spec):
            raise UsageError("--overwrite needs -o")

    def finish_output(self) -> str | None:
        """Pass the output to the output format, and return the format's line for the summary."""

        def read_output() -> Iterator[bytes]:  # lazily, since most formats do not need it
            yield from self.cat_output()  # type: ignore[attr-defined]

        output_format: OutputFormat = type(self.job).output_format(self.job) or OutputFormat()
        output_format.run_counters = self._report.counters
        return output_format.finish_output(read_output())

    def write_summary(self, extra_line: str | None) -> None:
        """Log the summary, followed by `extra_line`, and write the --stats file."""
        lines = self._report.format_summary()
        if extra_line:
            lines.append(f"  {extra_line}")
        if lines:
            log.info("%s", "\n".join(lines))
        if stats_path := self.job.options.streamjobs_stats:
            self._report.write_stats(stats_path, time.monotonic() - self._start_time)

    def log_warnings(self) -> None:
        for line in self._report.format_warnings():
            log.warning("%s: %s", self.job_name, line)

    @property
    def prints_output(self) -> bool:
        options = self.job.options
        return not options.output_dir if options.cat_output is None else bool(options.cat_output)

    # Instead of `run`

    def inspect_input(self) -> list[InspectedFile]:
        """Return the input files, in order, for the driver to read. No output is created."""
        self.config = create_config(self.job, self.get_task_args())
        inputs = InputListing(self.input_args, [], self.stdin)
        if inputs.uris:
            self.list_cluster_files(inputs)
        self._resolve_globs(inputs)
        local_files, partition_columns = inputs.local_files, inputs.find_partition_columns()
        files = []
        for index, status in sorted({**local_files, **inputs.cluster_files}.items()):
            path, is_local = status.path, index in local_files
            file = InputFile(
                index,
                get_display_name(path),
                encoding=get_file_encoding(self.job, path),
                path=path if is_local else "",
                partition_columns=partition_columns[index],
            )
            open_file = self._open_local_file if is_local else self.open_cluster_file
            files.append(InspectedFile(file, partial(open_file, path)))
        return files

    def _open_local_file(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(self.stdin) if path == "-" else open(path, "rb")

    # For subclasses

    def list_cluster_files(self, inputs: InputListing) -> None:
        """Add the files of `inputs.uris` to `inputs`, for `inspect_input`."""
        to_local_path(inputs.uris[0])  # rejects a cluster's URI

    def open_cluster_file(self, uri: str) -> AbstractContextManager[IO[bytes]]:
        raise NotImplementedError

    def execute_job(self) -> str:
        """List the input, run the stages and commit their output. Return the output directory."""
        raise NotImplementedError

    def list_inputs(
        self, get_location: Callable[[OutputSpec, str], OutputLocation]
    ) -> InputListing:
        """List the local input, and raise JobError if side input covers the side output.

        :param get_location: takes an output directory and the name of its first part
        """
        output_location = None
        if spec := self.output_spec:
            output_location = get_location(spec, get_part_name(0, self.config.part_suffix))
        if spec := self.side_output_spec:
            location = get_location(spec, get_part_name(0, self.config.side_part_suffix))
            for arg in self.side_input_args:
                if location.is_selected_by(to_path(arg)):
                    raise JobError(
                        f"{spec.option} {spec.directory} is inside {arg}, so a later run would "
                        "read it as input: choose another"
                    )
        return InputListing(self.input_args, self.side_input_args, self.stdin, output_location)

    def validate_reports(self, inputs: InputListing, output_directories: list[str]) -> None:
        """Raise JobError if --stats or --plot cannot be written, or would destroy a file.

        :param output_directories: those that are on this machine
        """
        options = vars(self.job.options).copy()
        output_format = type(self.job).output_format(self.job)
        report_paths = dict(output_format.report_paths) if output_format else {}
        for option in report_paths:
            options.pop(option.lstrip("-").replace("-", "_"), None)
        if stats_path := options.pop("streamjobs_stats"):
            report_paths["--stats"] = stats_path
        if not report_paths:
            return
        # Any other option that names a file, such as --stop-words, is assumed to read it.
        candidates = [self.script_path, *self.conf_paths, *self.get_uploads("file").values()]
        for value in options.values():
            candidates += value if isinstance(value, list) else [value]
        statuses = [file.local_stat for file in inputs.local_files.values() if file.local_stat]
        for candidate in candidates:
            if isinstance(candidate, (str, os.PathLike)):
                with suppress(OSError, ValueError):
                    statuses.append(os.stat(candidate))
        validate_report_paths(report_paths, statuses, self.stream_statuses, output_directories)

    def prepare_local_files(self, inputs: InputListing) -> list[InputFile]:
        """Return the local files of `inputs`, after copying each stream to a temporary file."""
        self._resolve_globs(inputs)
        files, partition_columns = [], inputs.find_partition_columns()
        for index, file in inputs.local_files.items():
            if file.path == "-" and self.stdin.isatty():
                log.info("Reading standard input; Ctrl-D ends it")
            encoding = get_file_encoding(self.job, file.path)
            input_file = to_input_file(index, file, encoding, self.stdin, self.get_temp_directory())
            files.append(input_file._replace(partition_columns=partition_columns[index]))
        self.config.has_binary_tables = has_binary_tables(files)
        return files

    def _resolve_globs(self, inputs: InputListing) -> None:
        """Set `config.unmatched_globs`. Raise UsageError if an argument applies to no file."""
        files = [*inputs.local_files.values(), *inputs.cluster_files.values()]
        set_unmatched_globs(self.job, [file.path for file in files])
        for argument in get_per_file_arguments(self.job):
            if not argument.resolve_value(self.config.unmatched_globs):
                glob = argument.candidates[0].glob
                raise UsageError(f"{argument.option}: the glob {glob!r} matches no input file")

    def configure_stages(self, file_count: int) -> None:
        """Set `stages`, and the fields of `config` that depend on them.

        :param file_count: the number of input files, without side input
        """
        config = self.config
        config.file_count = file_count
        self.stages = plan_stages(self.job)
        config.side_output_stage = next(
            (index for index, stage in enumerate(self.stages) if stage.writes_side_output), 0
        )

    def configure_input_size(self, input_bytes: int, map_count: int) -> None:
        """Set the fields of `config` that depend on the input and on the number of map tasks."""
        config = self.config
        # The readers of Parquet and of workbooks take the other half, and more.
        default_limit = DEFAULT_MEMORY_LIMIT // (2 if config.has_binary_tables else 1)
        config.memory_limit = self.get_int_setting(self.stages[0], MEMORY_LIMIT) or default_limit
        threshold = self.get_int_setting(self.stages[0], ARROW_THRESHOLD)
        config.use_arrow = input_bytes >= (threshold or self.default_arrow_threshold) * map_count
        config.run_count = map_count + 8 * input_bytes // config.memory_limit

    def run_with_restart(self, run_stages: Callable[[], T]) -> T:
        """Call `run_stages`, and call it again for each hint that a task finds it needs."""
        while True:
            try:
                return run_stages()
            except RestartRequired as restart:
                if restart.hint_name in self.config.input_hints:
                    raise build_file_changed_error("the input") from restart
                log.info("The job restarts, because %s", restart)
                self.config.input_hints[restart.hint_name] = restart.hint
                self.stage_counters.clear()
                self.configure_stages(self.config.file_count)  # a hint may add a stage

    def get_int_setting(self, stage: Stage, name: str) -> int | None:
        """Return the positive integer `name` from -D, mrjob.conf or the job, or None if unset."""
        value = jobconf_from_dict(self.get_user_jobconf(stage.jobconf), name)
        if value is None:
            return None
        if not value.isdecimal() or int(value) == 0:
            raise JobError(f"{name} must be a positive integer, not {value!r}")
        return int(value)

    def get_reducer_count(self, stage: Stage, default: int) -> int:
        return 1 if stage.one_reducer else self.get_int_setting(stage, REDUCER_COUNT) or default

    def create_temp_directory(self, prefix: str) -> str:
        """Create a directory inside the run's local temporary directory, and return its path."""
        return tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.get_temp_directory())

    def track_progress(
        self, label: str, total: int, task_count: int = 1
    ) -> AbstractContextManager[Progress]:
        is_visible = not self.job.options.quiet and self.job.stderr.isatty() and sys.stderr.isatty()
        return open_progress(label, total, is_visible, task_count)
