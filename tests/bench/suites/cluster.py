"""`-r hadoop` on the one-node cluster, on 1,280 MB in HDFS unless the case names another input.

Where the baseline is streamjobs, a ratio over 1 means that streamjobs is faster. Peak memory is
that of the job client.
"""

from __future__ import annotations

import os
import re
import venv
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from commands import (
    CASE_NAMES,
    MAIN_DATASETS,
    SORT_COMMAND,
    STREAMJOBS,
    WITHOUT_PYARROW,
    WITHOUT_PYARROW_OPTION,
    build_duckdb_command,
    build_job_command,
    build_sql_command,
    join_args,
    make_mrjob_benchmark,
    make_streamjobs_benchmark,
)
from data.inputs import Input, get_tiny_input
from keyed_jobs import KEEP_LATEST
from measure import BenchmarkError
from model import Benchmark, Case, SuiteConfig, Total
from one_node_cluster import (
    OUTPUT_URI,
    build_peer_jar,
    monitor_container_memory,
    run_shell,
    upload_input,
)
from paths import CACHE_DIRECTORY
from spark import build_spark_command
from webhdfs import checksum_parts, delete_path

INPUT_MEGABYTES = 1280
TUNED_JAVA = "Java with our settings"
SPARK = "Spark"
EMPTY_JOB = "the empty job"
SHIPPED_LIBRARIES = "shipped libraries"

TUNED_JAVA_MIN_RATIOS = {"words": 3.8, "repeated": 1.5, "distinct": 1.3, "comcat": 0.9}
SPARK_MIN_RATIOS = {
    "words": 2.2,
    "repeated": 1.6,
    "distinct": 1.7,
    "comcat": 1.4,
    KEEP_LATEST.dataset: 1.6,
}
EMPTY_JOB_MIN_RATIOS = {"repeated": 0.74, "comcat": 0.74}  # at most 1.35 times its time

_DEFAULT_JOB_CASE_NAMES = [CASE_NAMES[dataset] for dataset in MAIN_DATASETS]
TOTALS = [
    Total(TUNED_JAVA, STREAMJOBS, _DEFAULT_JOB_CASE_NAMES, min_ratio=2),
    Total(SPARK, STREAMJOBS, [*_DEFAULT_JOB_CASE_NAMES, KEEP_LATEST.name], min_ratio=1.75),
]

# The tuned Java job gets the jobconf of streamjobs, except for keys that are specific to the job.
COPIED_JOBCONF_PREFIXES = ("mapreduce.", "yarn.")
JOB_SPECIFIC_JOBCONF_SUBSTRINGS = ("partition", "comparator", "inputdir", "job.name")

EXAMPLES_JAR = '"$(find -L "$HADOOP_HOME" -name "hadoop-mapreduce-examples*.jar" | head -n 1)"'
STREAMING_JAR = '"$(find -L "$HADOOP_HOME" -name "hadoop-streaming*.jar" | head -n 1)"'
DRIVER_LOG_PATH = CACHE_DIRECTORY / "last-hadoop-job.log"
EMPTY_VENV_DIRECTORY = CACHE_DIRECTORY / "empty-venv"
DOWNLOAD_COMMAND = f"hadoop fs -get {OUTPUT_URI} out"


def _make_hdfs_benchmark(
    name: str, source: Input, build_command: Callable[[str], str], **fields
) -> Benchmark:
    """Return a benchmark of a job that reads `source` from HDFS and writes sorted parts to HDFS.

    `build_command` takes the input's URI, and returns a command that writes to OUTPUT_URI.
    `fields` override those of the `Benchmark`.
    """

    def prepare_run() -> str:
        delete_path(OUTPUT_URI)
        return build_command(upload_input(source))

    defaults = {
        "expected_command": build_duckdb_command(source),
        "actual_command": f"{DOWNLOAD_COMMAND} && {SORT_COMMAND} -m out/part-*",
        "get_output_checksum": partial(checksum_parts, OUTPUT_URI),
    }
    return Benchmark(name, source, prepare_run, **(defaults | fields))


@cache
def _prepare_shipped_libraries() -> str:
    """Return the option that runs tasks on a Python with no packages, so that they are shipped.

    A tiny job first uploads and unpacks them, which a user's cluster does only once.
    """
    venv.create(EMPTY_VENV_DIRECTORY, symlinks=True)
    option = join_args("--python-bin", EMPTY_VENV_DIRECTORY / "bin/python")
    source = get_tiny_input("words")
    source.generate_if_missing()
    job_command = build_job_command(source.job_name, "hadoop")
    run_shell(f"{job_command} {option} -Dstreamjobs.pyarrow.bytes=1 {join_args(source.path)}")
    return option


def _make_streamjobs_hdfs_benchmark(
    name: str, source: Input, options: str = "", ships_libraries: bool = False, **fields
) -> Benchmark:
    def build_command(input_uri: str) -> str:
        python_option = _prepare_shipped_libraries() if ships_libraries else ""
        return (  # -v logs the jobconf
            f"{build_job_command(source.job_name, 'hadoop')} -v {options} {python_option}"
            f" {input_uri} -o {OUTPUT_URI} 2>&1 | tee {join_args(DRIVER_LOG_PATH)} >&2"
        )

    return _make_hdfs_benchmark(
        name, source, build_command, monitor=monitor_container_memory, **fields
    )


def _make_library_benchmarks(source: Input, options: str = "", **fields) -> list[Benchmark]:
    """Return the benchmarks of streamjobs on nodes that have no PyArrow of their own."""
    fields |= {"baseline": STREAMJOBS, "runs_once": True}
    return [
        _make_streamjobs_hdfs_benchmark(
            SHIPPED_LIBRARIES, source, options, ships_libraries=True, **fields
        ),
        _make_streamjobs_hdfs_benchmark(
            WITHOUT_PYARROW, source, f"{options} {WITHOUT_PYARROW_OPTION}", **fields
        ),
    ]


def _make_spark_benchmark(source: Input, **fields) -> Benchmark:
    return _make_hdfs_benchmark(
        SPARK,
        source,
        lambda input_uri: build_spark_command(source.dataset, input_uri, OUTPUT_URI),
        baseline=STREAMJOBS,
        min_ratio=SPARK_MIN_RATIOS[source.dataset],
        **fields,
    )


def _make_streamjobs_stdout_benchmark(
    name: str, source: Input, is_in_hdfs: bool = False, **fields
) -> Benchmark:
    """Return a benchmark that prints its output. It reads local files unless `is_in_hdfs`."""
    if is_in_hdfs:
        job_command = build_job_command(source.job_name, "hadoop")
        fields["command"] = lambda: f"{job_command} {upload_input(source)}"
    return make_streamjobs_benchmark(
        name, source, runner="hadoop", monitor=monitor_container_memory, **fields
    )


def _make_empty_job_benchmark(source: Input, min_ratio: float | None) -> Benchmark:
    """Return the lower bound for a Streaming job: `wc -c` as the mapper, and one split per core."""

    def build_command(input_uri: str) -> str:
        split_size = source.path.stat().st_size // os.cpu_count() + 1
        return (
            f"hadoop jar {STREAMING_JAR} -Dmapreduce.input.fileinputformat.split.minsize="
            f"{split_size} -input {input_uri} -output {OUTPUT_URI} -mapper 'wc -c' -reducer cat"
        )

    benchmark = _make_hdfs_benchmark(
        EMPTY_JOB, source, build_command, baseline=STREAMJOBS, min_ratio=min_ratio, runs_once=True
    )
    sum_command = """awk '{ n += $1 } END { printf "%.0f\\n", n }'"""
    return replace(
        benchmark,
        expected_command=f"wc -c < {join_args(source.path)} | {sum_command}",
        actual_command=f"{benchmark.actual_command} | {sum_command}",
    )


def _read_logged_jobconf() -> list[str]:
    """Return the jobconf that the preceding streamjobs run logged, as `-D` arguments."""
    log_text = DRIVER_LOG_PATH.read_text(errors="replace")
    jobconf = dict(re.findall(r"\bjobconf ([^=\s]+)=(.*)", log_text))
    if not jobconf:
        raise BenchmarkError(f"no jobconf lines in {DRIVER_LOG_PATH}")
    return [
        f"-D{key}={value}"
        for key, value in jobconf.items()
        if key.startswith(COPIED_JOBCONF_PREFIXES)
        and not any(substring in key for substring in JOB_SPECIFIC_JOBCONF_SUBSTRINGS)
    ]


def _make_java_benchmark(name: str, source: Input, is_tuned: bool, **fields) -> Benchmark:
    """Run the Java peer with the jobconf of streamjobs if `is_tuned`, else with the defaults."""

    def build_command(input_uri: str) -> str:
        jobconf_args = _read_logged_jobconf() if is_tuned else []
        args = join_args(build_peer_jar(), source.job_name.capitalize(), *jobconf_args, input_uri)
        return f"hadoop jar {args} {OUTPUT_URI}"

    return _make_hdfs_benchmark(name, source, build_command, baseline=STREAMJOBS, **fields)


def _build_main_case(dataset: str, config: SuiteConfig) -> Case:
    source, java_ratio = config.get_input(dataset, INPUT_MEGABYTES), TUNED_JAVA_MIN_RATIOS[dataset]
    benchmarks = [
        _make_streamjobs_hdfs_benchmark(STREAMJOBS, source),
        _make_java_benchmark(TUNED_JAVA, source, is_tuned=True, min_ratio=java_ratio),
        _make_spark_benchmark(source),
        _make_java_benchmark("Java as typed", source, is_tuned=False, runs_once=True),
        _make_empty_job_benchmark(source, EMPTY_JOB_MIN_RATIOS.get(dataset)),
        *_make_library_benchmarks(source),
    ]
    return Case(CASE_NAMES[dataset], benchmarks)


def _build_keep_latest_case(config: SuiteConfig) -> Case:
    """The parts are ordered by key, not by line, so they are sorted for the comparison."""
    source = config.get_input(KEEP_LATEST.dataset, INPUT_MEGABYTES)
    sql_command = build_sql_command(KEEP_LATEST.build_query(source))
    verification = {
        "expected_command": f"{sql_command} | {SORT_COMMAND}",
        "actual_command": f"{DOWNLOAD_COMMAND} && {SORT_COMMAND} out/part-*",
    }
    benchmarks = [
        _make_streamjobs_hdfs_benchmark(STREAMJOBS, source, KEEP_LATEST.options, **verification),
        _make_spark_benchmark(source, **verification),
        *_make_library_benchmarks(source, KEEP_LATEST.options, **verification),
    ]
    return Case(KEEP_LATEST.name, benchmarks)


def _build_small_wordcount_case(config: SuiteConfig) -> Case:
    source = config.get_input("words")
    gzip_input = replace(source, file_format="gz", file_count=200)
    benchmarks = [
        _make_streamjobs_hdfs_benchmark(STREAMJOBS, source),
        _make_hdfs_benchmark(
            "Hadoop's example",
            source,
            lambda input_uri: f"hadoop jar {EXAMPLES_JAR} wordcount {input_uri} {OUTPUT_URI}",
            baseline=STREAMJOBS,
            min_ratio=1,
        ),
        _make_streamjobs_hdfs_benchmark("200 .gz", gzip_input, baseline=STREAMJOBS, max_ratio=3),
    ]
    return Case("320 MB of words", benchmarks)


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    for dataset in MAIN_DATASETS:
        yield _build_main_case(dataset, config)
    yield _build_keep_latest_case(config)
    yield _build_small_wordcount_case(config)

    source = get_tiny_input("words", records_per_file=5)
    peer = make_mrjob_benchmark(source, runner="hadoop", baseline=STREAMJOBS, min_ratio=3)
    yield Case("five lines", [_make_streamjobs_stdout_benchmark(STREAMJOBS, source), peer])

    one_file, many_files = get_tiny_input("words"), get_tiny_input("words", file_count=1000)
    for location, is_in_hdfs in ("local", False), ("in HDFS", True):
        benchmarks = [
            _make_streamjobs_stdout_benchmark("one file", one_file, is_in_hdfs),
            _make_streamjobs_stdout_benchmark(
                "1,000 files", many_files, is_in_hdfs, baseline="one file", max_ratio=3
            ),
        ]
        yield Case(f"tiny files, {location}", benchmarks)
