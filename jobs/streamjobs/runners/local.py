"""The ``inline`` and ``local`` runners."""

from __future__ import annotations

import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from mrjob.conf import combine_dicts, load_opts_from_mrjob_confs
from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner

from streamjobs.cores import count_usable_cores
from streamjobs.errors import JobError, UnsplittableInputError
from streamjobs.io.libraries import load_arrow
from streamjobs.io.splits import InputFile
from streamjobs.mapreduce.counters import SIDE_PART_BYTES, Counters, sum_counters
from streamjobs.mapreduce.spills import Spill, sample_key_ranges
from streamjobs.mapreduce.task import get_part_name
from streamjobs.runners.base import Runner
from streamjobs.runners.committer import OutputCommitter, OutputSpec, check_targets, commit_outputs
from streamjobs.runners.inputs import InputListing, to_local_path
from streamjobs.runners.jobconf import MAX_SPLIT_SIZE
from streamjobs.runners.local_filesystem import (
    LocalFileSystem,
    LocalStagingDirectory,
    list_directory,
)
from streamjobs.runners.local_tasks import LocalTask, MapTask, ReduceTask, TaskResult
from streamjobs.runners.output_location import LocalOutputLocation
from streamjobs.runners.parts import StagedParts, read_output, verify_parts
from streamjobs.runners.progress import Progress, ProgressCallback
from streamjobs.runners.splits import compute_splits, estimate_cost
from streamjobs.runners.task_environment import TaskEnvironment

if TYPE_CHECKING:
    from streamjobs.runners.archive import JobArchive

log = logging.getLogger(__name__)

_MIN_TASK_BYTES = 1 << 20
_STARTUP_VARIABLE = re.compile("PYTHON|LD_|DYLD_")  # a process reads these only when it starts

_PhaseResult = tuple[list[Spill], Counters]


def _create_committer(spec: OutputSpec | None) -> OutputCommitter | None:
    if not spec:
        return None
    directory = to_local_path(spec.directory)
    path = os.path.realpath(directory)
    staging = LocalStagingDirectory(os.path.dirname(path))
    return OutputCommitter(LocalFileSystem(), spec._replace(directory=directory), path, staging)


def _get_location(spec: OutputSpec, part_name: str) -> LocalOutputLocation:
    return LocalOutputLocation(to_local_path(spec.directory), part_name)


@contextmanager
def _stage_output(committer: OutputCommitter) -> Iterator[str]:
    """Yield an empty directory in the staging directory of `committer`, which is then removed."""
    staging = committer.staging
    try:
        try:
            staging.create_directory()
        except OSError as error:
            raise committer.build_creation_error(error.strerror) from error
        staged_path = staging.generate_path()
        os.mkdir(staged_path)
        yield staged_path
    finally:
        staging.cleanup()


class _SingleMachineRunner(Runner):
    """Runs the stages on this machine. A subclass decides in which process each task runs."""

    core_count = 1

    def run_tasks(self, tasks: Sequence[LocalTask], progress: Progress) -> list[TaskResult]:
        raise NotImplementedError

    def execute_job(self) -> str:
        for arg in [*self.input_args, *self.side_input_args]:
            to_local_path(arg)  # rejects a cluster's URI
        output, side_output = map(_create_committer, [self.output_spec, self.side_output_spec])
        committers = [committer for committer in (output, side_output) if committer]
        paths = [committer.path for committer in committers]
        inputs = self.list_inputs(_get_location)
        self.validate_reports(inputs, paths)
        check_targets(committers, inputs, list(filter(os.path.lexists, paths)))
        with ExitStack() as stack:
            staged_paths = {each: stack.enter_context(_stage_output(each)) for each in committers}
            directory = staged_paths[output] if output else self.create_temp_directory("output")
            self._side_directory = staged_paths[side_output] if side_output else None
            self._write_parts(inputs, directory)
            parts = StagedParts.from_counters(directory, self._part_names, self.stage_counters[-1])
            outputs = {}
            if output:
                outputs[output] = parts
            else:
                verify_parts(list_directory(directory), parts)
            if side_output:
                outputs[side_output] = StagedParts.from_counters(
                    staged_paths[side_output],
                    self._side_part_names,
                    self.stage_counters[self.config.side_output_stage],
                    SIDE_PART_BYTES,
                )
            commit_outputs(outputs)
        return output.path if output else directory

    def cat_output(self) -> Iterator[bytes]:
        if not self.has_run:
            raise ValueError("Run the job before streaming output")
        for name in self._part_names:
            path = os.path.join(self.get_output_dir(), name)  # type: ignore[attr-defined]
            with open(path, "rb") as file:
                yield from read_output(file, path, bool(self.config.part_compression_suffix))

    def _write_parts(self, inputs: InputListing, directory: str) -> None:
        """Run the job, write its output to `directory`, and set `_part_names`."""
        files = self.prepare_local_files(inputs)
        total_cost = sum(map(estimate_cost, files))
        self.configure_stages(inputs.main_file_count)
        self.configure_input_size(total_cost, self.core_count)
        job_id = self.get_job_key()  # type: ignore[attr-defined]
        self._environment = TaskEnvironment(self, job_id, directory)
        parts = self.run_with_restart(partial(self._run_stages, files, total_cost, directory))
        self._part_names = [os.path.basename(part.path) for part in parts]

    def _run_stages(self, files: list[InputFile], total_cost: int, directory: str) -> list[Spill]:
        for path in filter(None, [directory, self._side_directory]):
            shutil.rmtree(path)  # an earlier attempt may have left parts
            os.mkdir(path)
        self._side_part_names: list[str] = []
        try:
            spills, map_counters = self._run_mappers(files, total_cost, split_files=True)
        except UnsplittableInputError:
            log.debug("A file cannot be split, so the job restarts with whole files")
            spills, map_counters = self._run_mappers(files, total_cost, split_files=False)
        for stage_index in range(len(self.stages)):
            spills, counters = self._run_reducers(stage_index, spills, directory)
            if stage_index == 0:  # only the first stage has map tasks
                counters = sum_counters([map_counters, counters])
            self.stage_counters.append(counters)
        return spills

    def _run_mappers(
        self, files: list[InputFile], total_cost: int, split_files: bool
    ) -> _PhaseResult:
        stage = self.stages[0]
        default_cost = total_cost // self._get_task_count(total_cost) + 1
        task_cost = self.get_int_setting(stage, MAX_SPLIT_SIZE) or default_cost
        directory = self.create_temp_directory("map")
        task_splits = compute_splits(files, task_cost, split_files, stage.reads_tables)
        tasks = [
            MapTask(
                self.config,
                0,
                index,
                f"{directory}/{index}",
                False,
                None,
                splits,
                stage.reads_tables,
            )
            for index, splits in enumerate(task_splits)
        ]
        return self._run_phase("map", tasks, sum(file.size for file in files))

    def _run_reducers(
        self, stage_index: int, spills: list[Spill], output_directory: str
    ) -> _PhaseResult:
        """Reduce and then delete `spills`. Only the last stage writes to `output_directory`."""
        stage, is_last = self.stages[stage_index], stage_index == len(self.stages) - 1
        input_bytes = sum(spill.size for spill in spills)
        reducer_count = self._get_task_count(input_bytes)
        if self.output_spec or not stage.needs_only_order:  # printing concatenates the parts
            reducer_count = self.get_reducer_count(stage, reducer_count)
        if is_last:
            directory, suffix = output_directory, self.config.part_suffix
        else:
            directory, suffix = self.create_temp_directory(f"reduce-{stage_index}"), ""
        key_ranges = sample_key_ranges(spills, reducer_count, stage.partitions_by_prefix)
        tasks = []
        for index, key_range in enumerate(key_ranges):
            path = f"{directory}/{get_part_name(index, suffix)}"
            side_path = None
            if stage_index == self.config.side_output_stage and self._side_directory:
                self._side_part_names.append(get_part_name(index, self.config.side_part_suffix))
                side_path = f"{self._side_directory}/{self._side_part_names[-1]}"
            tasks.append(
                ReduceTask(
                    self.config, stage_index, index, path, is_last, side_path, spills, key_range
                )
            )
        result = self._run_phase("reduce", tasks, input_bytes)
        for spill in spills:
            os.remove(spill.path)
        return result

    def _run_phase(self, phase: str, tasks: Sequence[LocalTask], input_bytes: int) -> _PhaseResult:
        log.debug("Running %d %s tasks", len(tasks), phase)
        with self.track_progress(phase, input_bytes, len(tasks)) as progress:
            results = self.run_tasks(tasks, progress)
        return [spill for spill, _ in results], sum_counters(counters for _, counters in results)

    def _get_task_count(self, input_bytes: int) -> int:
        return max(1, min(self.core_count, input_bytes // _MIN_TASK_BYTES))

    def _run_in_process(self, task: LocalTask, on_progress: ProgressCallback) -> TaskResult:
        with self._environment.enter_task(task):
            return task.run_task(type(self.job)(task.config.args), on_progress)


class InlineRunner(_SingleMachineRunner, InlineMRJobRunner):
    """Runs every task in the driver's process."""

    def get_inherited_opts(self) -> dict[str, Any]:
        sections = load_opts_from_mrjob_confs("local", self.conf_paths)
        inherited = dict(combine_dicts(*(opts for _, opts in sections)))
        inherited.pop("setup", None)
        return inherited

    def execute_job(self) -> str:
        if self.opts["setup"]:
            raise JobError("setup needs -r local or -r hadoop: -r inline starts no task process")
        return super().execute_job()

    def run_tasks(self, tasks: Sequence[LocalTask], progress: Progress) -> list[TaskResult]:
        return [self._run_in_process(task, partial(progress.add_completed, 0)) for task in tasks]


class LocalRunner(_SingleMachineRunner, LocalMRJobRunner):
    """Runs one task per core, each in a forked process."""

    @cached_property
    def core_count(self) -> int:  # type: ignore[override]
        return int(self.opts["num_cores"] or count_usable_cores())

    def run_tasks(self, tasks: Sequence[LocalTask], progress: Progress) -> list[TaskResult]:
        from streamjobs.runners.workers import run_forked

        log.debug("Tasks find their files in %s", self._environment.cache_directory)
        if self._needs_new_interpreter():
            calls = [partial(self._run_in_new_interpreter, self._archive, task) for task in tasks]
        else:
            if self.config.use_arrow and self.stages[0].can_use_arrow:
                load_arrow()  # once, and not in the tasks of each phase
            calls = [
                partial(self._run_in_process, task, partial(progress.add_completed, index))
                for index, task in enumerate(tasks)
            ]
        return run_forked(calls, self.core_count, progress.refresh_bar)

    def _needs_new_interpreter(self) -> bool:
        if any(self.opts[name] for name in ("setup", "python_bin", "task_python_bin")):
            return True
        return any(_STARTUP_VARIABLE.match(name) for name in self.opts["cmdenv"])

    @cached_property
    def _archive(self) -> JobArchive:
        from streamjobs.runners.archive import JobArchive

        return JobArchive(self, self._environment.cache_directory, [sys.executable])

    def _run_in_new_interpreter(self, archive: JobArchive, task: LocalTask) -> TaskResult:
        # A forked task can import the modules beside the job's file, so this one must too.
        job_directory = os.path.dirname(os.path.abspath(self.script_path))
        with self._environment.enter_task(task):
            module_paths = filter(None, [os.environ.get("PYTHONPATH"), job_directory])
            os.environ["PYTHONPATH"] = os.pathsep.join(module_paths)
            result: TaskResult = archive.call_in_subprocess(task.run_and_save)
        return result
