"""Runs a job's stages in order, in as few Streaming jobs as possible."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mrjob.compat import jobconf_from_dict

from streamjobs.errors import UnsplittableInputError
from streamjobs.io.requirements import ARROW_MODULES, find_required_libraries
from streamjobs.io.splits import InputFile, has_binary_tables
from streamjobs.mapreduce import input_containers
from streamjobs.mapreduce.counters import SIDE_PART_BYTES
from streamjobs.mapreduce.hadoop_env import escape_glob, normalize_ascii_path
from streamjobs.mapreduce.stage import Stage
from streamjobs.mapreduce.streaming import SIDE_OUTPUT_DIRECTORY, UNNAMED_PARQUET_HINT
from streamjobs.mapreduce.task import Task, get_part_name
from streamjobs.runners.archive import JobArchive
from streamjobs.runners.base import Runner
from streamjobs.runners.committer import SUCCESS_MARKER
from streamjobs.runners.files import create_file
from streamjobs.runners.hadoop import configuration
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.configuration import JobConf
from streamjobs.runners.hadoop.inputs import InputChangeDetector, InputPlan, plan_input
from streamjobs.runners.hadoop.outputs import HadoopOutputs
from streamjobs.runners.hadoop.sizing import MAX_UBER_BYTES, MIB, CapacityQuery
from streamjobs.runners.hadoop.stage_output import StageOutput
from streamjobs.runners.hadoop.submission import JobSubmitter, StreamingJob
from streamjobs.runners.jobconf import MAP_COUNT, MARK_SUCCESS, MAX_SPLIT_SIZE, MIN_SPLIT_SIZE
from streamjobs.runners.parts import StagedParts
from streamjobs.runners.splits import estimate_cost

log = logging.getLogger(__name__)

_MIN_SIDE_FILE_BYTES = 256 * MIB  # for less input, the JVM that writes a side file is not worth it
_UNLIMITED_SPLIT_BYTES = 1 << 62


class StageScheduler:
    """Runs `runner.stages`, and appends to `runner.stage_counters`."""

    side_parts: StagedParts  # where reducers have written any side output

    def __init__(
        self,
        runner: Runner,
        client: HadoopClient,
        outputs: HadoopOutputs,
        capacity_query: CapacityQuery,
    ) -> None:
        self._runner = runner
        self._client = client
        self._outputs = outputs
        self._committer = committer = outputs.output  # None if the run has no -o
        self._capacity_query = capacity_query
        self._submitter = JobSubmitter(runner, client, outputs.staging)
        # Hadoop's client can rename a directory safely only if its base name stays the same.
        self._output_name = committer.base_name if committer else "output"

    @property
    def _stages(self) -> list[Stage]:
        return self._runner.stages

    def run_stages(
        self, local_files: list[InputFile], cluster_files: list[InputFile]
    ) -> StageOutput:
        """Run every stage on the files, and return the last stage's uncommitted output."""
        runner = self._runner
        input_bytes = sum(map(estimate_cost, [*local_files, *cluster_files]))
        split_bytes = self._get_split_size(self._stages[0], input_bytes)
        if (input_format := self._stages[0].input_format) and input_format.expects_parquet:
            runner.config.input_hints[UNNAMED_PARQUET_HINT] = ""
        may_be_parquet = UNNAMED_PARQUET_HINT in runner.config.input_hints
        plan = plan_input(local_files, cluster_files, input_bytes, split_bytes, may_be_parquet)
        self._configure_readers(plan, may_be_parquet)
        map_count = max(input_bytes // split_bytes, len(plan.direct_files), 1)
        runner.configure_input_size(input_bytes, map_count)
        try:
            output = self._run_first_stage(plan, split_files=True)
        except UnsplittableInputError:
            log.info("A file cannot be split, so the job restarts with whole files")
            output = self._run_first_stage(plan, split_files=False)
        while (stage_index := len(runner.stage_counters)) < len(self._stages):
            stage = self._stages[stage_index]
            file_counters = output.counters.get("File Output Format Counters", {})
            input_bytes = file_counters.get(
                "Bytes Written", 0 if runner.has_counters else input_bytes
            )
            if stage.is_sort_only and input_bytes <= MAX_UBER_BYTES:
                output = self._run_last_stage_in_driver(output)
            else:
                output.verify_parts()
                split_bytes = self._get_split_size(stage, input_bytes)
                default_conf = configuration.build_size_conf(input_bytes, split_bytes)
                patterns = [escape_glob(output.directory)]
                output = self._submit_stage(stage_index, patterns, input_bytes, default_conf, {})
        return output

    def _configure_readers(self, plan: InputPlan, may_be_parquet: bool) -> None:
        """Set the fields of the job's config that depend on the files that tasks decode."""
        config, files = self._runner.config, plan.manifest_files
        if may_be_parquet:
            files = [file._replace(is_parquet=True) for file in files] + files
        if self._stages[0].reads_columns:
            files = [*files, *(file for file in plan.local_files if file.is_parquet)]
        config.has_binary_tables |= has_binary_tables(files)
        config.required_libraries = find_required_libraries(files)
        if self._stages[0].requires_arrow:
            config.required_libraries |= dict.fromkeys(ARROW_MODULES, "the job")

    def _run_first_stage(self, plan: InputPlan, split_files: bool) -> StageOutput:
        stage = self._stages[0]
        patterns = [escape_glob(file.name) for file in plan.direct_files]
        self._archive = self._build_archive(plan)
        self._submitter.library_cache.start_query(self._archive)  # concurrently with the upload
        patterns += self._upload_input(plan, split_files)
        default_conf = configuration.build_size_conf(plan.input_bytes, plan.split_bytes)
        default_conf |= configuration.build_token_conf(plan.manifest_files)
        required_conf = {}
        if stage.reads_tables:
            # A split that starts inside a file costs a fetch of the file's prefix.
            user_minimum = self._runner.get_int_setting(stage, MIN_SPLIT_SIZE) or 0
            minimum = max(plan.split_bytes, user_minimum) if split_files else _UNLIMITED_SPLIT_BYTES
            required_conf[MIN_SPLIT_SIZE] = str(minimum)
        detector = InputChangeDetector(self._client, plan.direct_files)
        output = self._submit_stage(
            0, patterns, plan.input_bytes, default_conf, required_conf, detector.start_final_query
        )
        detector.check_unchanged()
        return output

    def _upload_input(self, plan: InputPlan, split_files: bool) -> list[str]:
        """Upload the manifests and input containers, and return their glob if there are any."""
        directory = self._runner.create_temp_directory("input")
        total_bytes = sum(file.size for file in plan.local_files)
        with self._runner.track_progress("upload", total_bytes) as progress:
            on_progress = partial(progress.add_completed, 0)
            has_files = plan.write_task_inputs(self._stages[0], split_files, directory, on_progress)
            uri = self._outputs.upload_input(directory)
        return [f"{escape_glob(uri)}/{input_containers.NAME_PREFIX}*"] if has_files else []

    def _build_archive(self, plan: InputPlan) -> JobArchive:
        """Set the fields of the job's config that only Hadoop uses, and write the archive."""
        runner, config = self._runner, self._runner.config
        is_combining = any(stage.map_side_combine for stage in self._stages)
        has_large_output = plan.input_bytes > _MIN_SIDE_FILE_BYTES and not is_combining
        # Streaming carries only lines of text, and ends a line at a CR.
        is_text = config.part_format_suffix is None and not config.compression_suffix
        config.uses_side_files = has_large_output or config.has_binary_tables or not is_text
        config.compresses_shuffle = True
        config.merges_parts = not self._committer
        config.direct_inputs = {normalize_ascii_path(file.name): file for file in plan.direct_files}
        config.non_ascii_jobconf = [
            configuration.select_non_ascii(runner.get_user_jobconf(stage.jobconf))
            for stage in self._stages
        ]
        python = [sys.executable] if self._client.is_one_node_cluster else ["python3"]
        return JobArchive(runner, runner.create_temp_directory("archive"), python, is_remote=True)

    def _submit_stage(
        self,
        stage_index: int,
        input_patterns: list[str],
        input_bytes: int,
        default_conf: JobConf,
        required_conf: JobConf,
        on_maps_finished: Callable[[], None] = lambda: None,
    ) -> StageOutput:
        """Run stage `stage_index`, and the following stages that can be chained in its reducer.

        Precedence: `required_conf`, the user's jobconf, `default_conf`.
        """
        runner, stage = self._runner, self._stages[stage_index]
        reducer_count = self._get_reducer_count(stage, input_bytes)
        last_index = stage_index
        while reducer_count == 1 and self._can_chain_stage(last_index + 1, input_bytes):
            last_index += 1
        is_final = last_index == len(self._stages) - 1
        committer = self._committer if is_final else None

        job_name = runner.opts["label"] or runner.job_name
        if stage_index or not is_final:
            job_name += f" {stage_index + 1}/{len(self._stages)}"
        user_conf = runner.get_user_jobconf(stage.jobconf)
        default_conf = configuration.build_general_conf(job_name, runner.job.options) | default_conf
        default_conf = {
            name: value
            for name, value in default_conf.items()
            if jobconf_from_dict(user_conf, name) is None  # this also finds deprecated names
        }
        # A combiner would run --setup again, in its mapper's directory. Mappers combine anyway.
        runs_combiner = (
            bool(stage.map_side_combine and stage.aggregator) and not runner.opts["setup"]
        )
        shuffle_conf = configuration.build_required_conf(reducer_count, last_index, runs_combiner)
        required_conf = shuffle_conf | required_conf
        if committer:
            required_conf[MARK_SUCCESS] = str(committer.file_system.has_atomic_rename()).lower()
        for name, value in (default_conf | required_conf).items():
            log.debug("jobconf %s=%s", name, value)

        has_merge_keys = not committer and reducer_count > 1
        uses_side_files = runner.config.uses_side_files and is_final and not has_merge_keys
        # The one-node cluster's own settings already leave memory beside a task's JVM.
        limits_heap = input_bytes > MAX_UBER_BYTES and not self._client.is_one_node_cluster
        self._submitter.memory.start_stage(user_conf, limits_heap)
        directory, counters = self._submitter.run_job(
            StreamingJob(
                stage_index,
                self._archive,
                input_patterns,
                self._output_name if is_final else "records",
                default_conf | user_conf,
                required_conf,
                runs_combiner,
                uses_side_files,
                on_maps_finished,
            )
        )
        # The counters of chained stages are all attributed to the last of them.
        runner.stage_counters += [*({} for _ in range(stage_index, last_index)), counters]
        config = runner.config
        if stage_index <= config.side_output_stage <= last_index:
            names = [
                get_part_name(index, config.side_part_suffix) for index in range(reducer_count)
            ]
            side_directory = f"{directory}/{SIDE_OUTPUT_DIRECTORY}"
            self.side_parts = StagedParts.from_counters(
                side_directory, names, counters, SIDE_PART_BYTES
            )
        suffix = config.part_suffix if is_final else ""
        return StageOutput(
            self._client,
            directory,
            [get_part_name(partition, suffix) for partition in range(reducer_count)],
            counters,
            config.part_compression_suffix if is_final else "",
            has_merge_keys,
            config.has_binary_tables,
        )

    def _run_last_stage_in_driver(self, previous: StageOutput) -> StageOutput:
        """Sort the small output `previous` on this machine, which is faster than another job."""
        runner, config = self._runner, self._runner.config
        part_name = get_part_name(0, config.part_suffix)
        parent = runner.create_temp_directory("output")
        directory = os.path.join(parent, self._output_name)
        os.mkdir(directory)
        task = Task(type(runner.job)(config.args), config, len(self._stages) - 1)
        with (
            previous.open_records() as records,
            create_file(os.path.join(directory, part_name)) as file,
            task.open_part(file) as write,
        ):
            task.run_reducer(records, 0, write)
        if self._committer and self._committer.file_system.has_atomic_rename():
            Path(directory, SUCCESS_MARKER).touch()  # saves the committer a command
        counters = task.context.counters
        runner.stage_counters.append(counters)
        uri = f"{self._outputs.staging.upload_output(parent)}/{self._output_name}"
        return StageOutput(self._client, uri, [part_name], counters, config.part_compression_suffix)

    def _get_split_size(self, stage: Stage, input_bytes: int) -> int:
        if split_bytes := self._runner.get_int_setting(stage, MAX_SPLIT_SIZE):
            return split_bytes
        if map_count := self._runner.get_int_setting(stage, MAP_COUNT):
            return input_bytes // map_count + 1
        return self._capacity_query.get_capacity(input_bytes).compute_split_size(input_bytes)

    def _get_reducer_count(self, stage: Stage, input_bytes: int) -> int:
        if stage is self._stages[-1] and self._committer and self._runner.prints_output:
            return 1  # committed parts have no merge keys, so several cannot be printed in order
        capacity = self._capacity_query.get_capacity(input_bytes)
        default = capacity.compute_reducer_count(input_bytes, stage.map_side_combine)
        return self._runner.get_reducer_count(stage, default)

    def _can_chain_stage(self, stage_index: int, input_bytes: int) -> bool:
        """Return whether a stage can run inside the single reducer of the stage before it."""
        if stage_index == len(self._stages):
            return False
        stage, previous = self._stages[stage_index], self._stages[stage_index - 1]
        return (
            stage.jobconf == previous.jobconf and self._get_reducer_count(stage, input_bytes) == 1
        )
