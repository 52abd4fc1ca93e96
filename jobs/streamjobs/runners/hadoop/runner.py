"""The ``hadoop`` runner."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import IO, Any

from mrjob.hadoop import HadoopJobRunner

from streamjobs.io.binary_tables import has_parquet_suffix
from streamjobs.io.splits import InputFile
from streamjobs.mapreduce.config import get_file_encoding
from streamjobs.mapreduce.hadoop_env import get_uri_path
from streamjobs.mapreduce.task import get_part_name
from streamjobs.runners.base import Runner
from streamjobs.runners.committer import check_targets
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.fs_shell import open_file_lazily
from streamjobs.runners.hadoop.install import find_hadoop, find_streaming_jar
from streamjobs.runners.hadoop.listing import InputQuery
from streamjobs.runners.hadoop.outputs import HadoopOutputs
from streamjobs.runners.hadoop.sizing import CapacityQuery
from streamjobs.runners.hadoop.stage_output import StageOutput
from streamjobs.runners.hadoop.stages import StageScheduler
from streamjobs.runners.inputs import InputListing

log = logging.getLogger(__name__)


class HadoopRunner(Runner, HadoopJobRunner):
    """Runs the stages as Hadoop Streaming jobs."""

    default_arrow_threshold = 24 << 20  # it must also be shipped

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._outputs: HadoopOutputs | None = None
        self._output: StageOutput | None = None

    def get_hadoop_bin(self) -> list[str]:
        return self._client.hadoop_bin

    def get_hadoop_streaming_jar(self) -> str:
        return str(
            self.opts["hadoop_streaming_jar"] or find_streaming_jar(self.get_hadoop_bin()[0])
        )

    @cached_property
    def _client(self) -> HadoopClient:
        hadoop_bin, origin = find_hadoop(self.opts["hadoop_bin"])
        log.info("Using %s (%s)", shlex.join(hadoop_bin), origin)
        self.opts["hadoop_bin"] = hadoop_bin  # for mrjob's `fs`
        return HadoopClient(hadoop_bin, self.get_temp_directory())

    def execute_job(self) -> str:
        client = self._client
        self._outputs = outputs = HadoopOutputs(self, client)
        part_name = get_part_name(0, self.config.part_suffix)
        self.side_input_args += outputs.find_cluster_side_input(self.side_input_args, part_name)
        inputs = self.list_inputs(outputs.get_location)
        capacity_query = CapacityQuery(client)
        self._list_and_validate(inputs, outputs, capacity_query)
        self.opts["cmdenv"] = client.webhdfs.build_task_variables(inputs.uris) | self.opts["cmdenv"]
        local_files = self.prepare_local_files(inputs)
        partition_columns = inputs.find_partition_columns()
        cluster_files = [
            InputFile(
                index,
                file.path,
                file.size,
                get_file_encoding(self.job, file.path),
                is_parquet=has_parquet_suffix(file.path),
                partition_columns=partition_columns[index],
            )
            for index, file in inputs.cluster_files.items()
        ]
        self.configure_stages(inputs.main_file_count)
        scheduler = StageScheduler(self, client, outputs, capacity_query)
        output = self.run_with_restart(lambda: scheduler.run_stages(local_files, cluster_files))
        outputs.commit_parts(output.parts, scheduler.side_parts)
        if outputs.output:
            output = output._replace(directory=outputs.output.path)
        if not self.has_counters:
            log.warning(
                "%s: Hadoop gave no counters, so there is no summary: its client must log at INFO, "
                "and its history server be up",
                self.job_name,
            )
        self._output = output
        return output.directory

    def _list_and_validate(
        self, inputs: InputListing, outputs: HadoopOutputs, capacity_query: CapacityQuery
    ) -> None:
        """Add the cluster's files to `inputs`, and check every output path against them."""
        uris = [committer.path for committer in outputs.committers]
        new_uris = [] if self.job.options.overwrite else uris
        input_query = InputQuery(self._client, inputs.uris, new_uris)
        if inputs.uris:  # their size is not known yet, so query the capacity concurrently
            capacity_query.start_query()
        # An upload would create the staging directory, but large files on the cluster need none.
        needs_upload = inputs.local_files or outputs.side_output or not inputs.uris
        with nullcontext() if needs_upload else outputs.staging.create_concurrently():
            inputs.set_cluster_files(input_query.get_files(inputs.may_be_missing))
        local_paths = [get_uri_path(uri) for uri in uris if uri.startswith("file:/")]
        self.validate_reports(inputs, local_paths)
        check_targets(outputs.committers, inputs, input_query.existing_outputs)

    def list_cluster_files(self, inputs: InputListing) -> None:
        input_query = InputQuery(self._client, inputs.uris, [])
        inputs.set_cluster_files(input_query.get_files(inputs.may_be_missing))

    def open_cluster_file(self, uri: str) -> AbstractContextManager[IO[bytes]]:
        return open_file_lazily(self._client, uri)

    def cat_output(self) -> Iterator[bytes]:
        if not self._output:
            raise ValueError("Run the job before streaming output")
        return self._output.read_bytes()

    def cleanup_cluster_files(self) -> None:
        if self._outputs:
            self._outputs.cleanup()

    def cleanup(self, mode: list[str] | None = None) -> None:
        try:
            super().cleanup(mode)
        finally:
            if "_client" in vars(self):  # it is created on first use
                self._client.close_commands()
