"""Submits a stage as a Streaming job, and resubmits it if other settings can avoid its failure."""

from __future__ import annotations

import logging
import os
import shlex
import uuid
from collections.abc import Callable
from typing import NamedTuple

from streamjobs.mapreduce.counters import Counters
from streamjobs.runners.archive import JobArchive
from streamjobs.runners.base import Runner
from streamjobs.runners.filesystem import StagingDirectory
from streamjobs.runners.hadoop.application import (
    Application,
    PythonUnavailableError,
    UberTaskFailedError,
)
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.configuration import (
    JobConf,
    build_cache_conf,
    build_input_conf,
    write_configuration,
)
from streamjobs.runners.hadoop.library_cache import LibraryCache
from streamjobs.runners.hadoop.memory import ContainerMemory, MemoryLimitError
from streamjobs.runners.jobconf import UBER_MODE

log = logging.getLogger(__name__)

_JOB_TAGS = "mapreduce.job.tags"
_PARTITIONER = "org.apache.hadoop.mapred.lib.BinaryPartitioner"
_PROGRESS_TOTAL = 200  # the percentages of map and reduce, added


class StreamingJob(NamedTuple):
    stage_index: int
    archive: JobArchive
    input_patterns: list[str]
    output_name: str  # the base name of its output directory
    conf: JobConf  # the runner's defaults and the user's settings
    required_conf: JobConf  # passed with -D, which overrides `conf` under deprecated names too
    runs_combiner: bool
    uses_side_files: bool  # reducers write their own parts, so Hadoop must not create any
    on_maps_finished: Callable[[], None]


class JobSubmitter:
    def __init__(self, runner: Runner, client: HadoopClient, staging: StagingDirectory) -> None:
        self._runner = runner
        self._client = client
        self._staging = staging
        self.memory = ContainerMemory()
        self.library_cache = LibraryCache(client, staging)

    def run_job(self, job: StreamingJob) -> tuple[str, Counters]:
        """Run `job` to completion, and return its output directory and its counters."""
        required_conf = job.required_conf
        while True:
            try:
                return self._run_attempt(job, required_conf | self.memory.get_jobconf())
            except UberTaskFailedError:
                log.info("The job failed in uber mode, which has one attempt, so it restarts")
                required_conf = {**required_conf, UBER_MODE: "false"}
            except MemoryLimitError as error:
                log.info("%s, so the job restarts with more memory", error)
            except PythonUnavailableError:
                raise job.archive.build_python_error() from None

    def _run_attempt(self, job: StreamingJob, required_conf: JobConf) -> tuple[str, Counters]:
        runner = self._runner
        output_uri = f"{self._staging.generate_path()}/{job.output_name}"
        tag = f"streamjobs-{uuid.uuid4().hex}"
        application = Application(
            self._client,
            tag,
            output_uri,
            is_uber={**job.conf, **required_conf}.get(UBER_MODE) == "true",
            reads_logs=runner.opts["read_logs"] is not False,
        )
        args = self._build_args(job, required_conf, tag, output_uri)
        try:
            with runner.track_progress(runner.job_name, _PROGRESS_TOTAL) as progress:
                counters = application.run_to_completion(
                    args, progress, job.on_maps_finished, self.memory.inspect_log_line
                )
        finally:
            self._staging.cleanup_paths += application.cleanup_paths
        self._client.retries_connections = True
        runner.has_counters &= application.has_all_counters
        return output_uri, counters

    def _build_args(
        self, job: StreamingJob, required_conf: JobConf, tag: str, output_uri: str
    ) -> list[str]:
        """Write the job's configuration file, and return the arguments for ``hadoop``."""
        runner, opts = self._runner, self._runner.opts
        first_input, input_conf = build_input_conf(job.input_patterns)
        library_uris = self.library_cache.publish_archives(job.archive)
        conf = {**job.conf, **input_conf, **build_cache_conf(job.archive, library_uris)}
        conf[_JOB_TAGS] = f"{conf[_JOB_TAGS]},{tag}" if conf.get(_JOB_TAGS) else tag
        conf_path = os.path.join(runner.create_temp_directory("job"), "job.xml")
        write_configuration(conf, conf_path)

        jar = runner.get_hadoop_streaming_jar()  # type: ignore[attr-defined]
        args = ["jar", jar, "-conf", conf_path]
        if opts["libjars"]:
            args += ["-libjars", ",".join(opts["libjars"])]
        args += [f"-D{name}={value}" for name, value in required_conf.items()]
        args += [*opts["hadoop_extra_args"], "-input", first_input]
        if job.uses_side_files:
            args.append("-lazyOutput")
        args += ["-output", output_uri, "-partitioner", _PARTITIONER]

        for phase in ["mapper", "reducer", *["combiner"] * job.runs_combiner]:
            args += [f"-{phase}", shlex.join(job.archive.build_command(phase, job.stage_index))]
        return args
