"""Shell commands and benchmarks that more than one suite uses."""

import shlex
import sys
from dataclasses import replace

from data.inputs import Input, get_tiny_input
from model import Benchmark, Case, SuiteConfig
from paths import JOBS_DIRECTORY, PEERS_DIRECTORY
from queries import build_job_query

STREAMJOBS = "streamjobs"
PLAIN_MRJOB = "plain mrjob"
DUCKDB = "DuckDB"
WITHOUT_PYARROW = "without PyArrow"
WITHOUT_PYARROW_OPTION = f"-Dstreamjobs.pyarrow.bytes={2**60}"
PROCESS_MEMORY_LIMIT_MIB = 512
STARTUP_LINE_COUNT = 100  # enough for mrjob to start as many tasks as it does for a large input
SORT_COMMAND = "LC_ALL=C sort"

CASE_NAMES = {
    "words": "wordcount",
    "repeated": "dedup 3% distinct",
    "distinct": "dedup 79% distinct",
    "comcat": "earthquakes ComCat",
    "kaggle": "earthquakes Kaggle",
    "noaa": "earthquakes NOAA",
}
MAIN_DATASETS = ("words", "repeated", "distinct", "comcat")


def join_args(*args) -> str:
    """Return `args`, which may be paths, as a quoted shell command line."""
    return shlex.join(map(str, args))


def build_peer_command(script_name: str, *args) -> str:
    """Return the command that runs the Python script `script_name` in peers/ with `args`."""
    return join_args(sys.executable, PEERS_DIRECTORY / script_name, *args)


def build_sql_command(query: str) -> str:
    return build_peer_command("duckdb_query.py", query)


def build_duckdb_command(source: Input, **clauses) -> str:
    """Return the command that prints the expected output of the job on `source`."""
    return build_sql_command(build_job_query(source, **clauses))


def build_job_command(job_name: str, runner: str) -> str:
    """Return the streamjobs command for `job_name`, without its options and input."""
    return join_args(sys.executable, JOBS_DIRECTORY / f"{job_name}.py", "-r", runner)


def make_streamjobs_benchmark(
    name: str,
    source: Input,
    options: str = "",
    runner: str = "local",
    use_stdin: bool = False,
    **fields,
) -> Benchmark:
    """Return a benchmark of the job on `source`. `fields` override those of the `Benchmark`."""
    command = f"{build_job_command(source.job_name, runner)} {options}"
    path = join_args(source.path)
    defaults = {
        "command": f"cat {path} | {command}" if use_stdin else f"{command} {path}",
        "expected_command": build_duckdb_command(source),
        "memory_limit_mib": PROCESS_MEMORY_LIMIT_MIB,
    }
    return Benchmark(name, source, **(defaults | fields))


def make_unordered_benchmark(
    name: str, source: Input, job_args: str, query: str, **fields
) -> Benchmark:
    """Return a benchmark of `job_args` (the job's name, then options), verified by `query`.

    Their output orders differ, so both outputs are sorted, outside the timed command.
    `fields` override those of the `Benchmark`.
    """
    job_name, _, options = job_args.partition(" ")
    defaults = {
        "command": f"{build_job_command(job_name, 'local')} {join_args(source.path)} {options}",
        "expected_command": f"{build_sql_command(query)} | {SORT_COMMAND}",
        "actual_command": f"{SORT_COMMAND} stdout",
        "memory_limit_mib": PROCESS_MEMORY_LIMIT_MIB,
    }
    return Benchmark(name, source, **(defaults | fields))


def build_duckdb_case(
    name: str, source: Input, job_args: str, query: str, min_ratio: float | None = None, **fields
) -> Case:
    """Return a case of streamjobs with `job_args` and `fields`, against DuckDB with `query`."""
    job = make_unordered_benchmark(STREAMJOBS, source, job_args, query, **fields)
    peer = Benchmark(
        DUCKDB,
        source,
        build_sql_command(query),
        job.expected_command,
        f"{SORT_COMMAND} stdout",
        baseline=STREAMJOBS,
        min_ratio=min_ratio,
    )
    return Case(name, [job, peer])


def make_mrjob_benchmark(source: Input, runner: str = "local", **fields) -> Benchmark:
    """Return a benchmark of the mrjob peer on `source`. `fields` are passed to `Benchmark`.

    The peer's output is unordered. It is sorted for the comparison, outside the timed command.
    """
    args = ["--no-conf", "-r", runner]
    if source.job_name == "earthquakes":
        args += ["--schema", source.base_dataset]
    command = build_peer_command(f"mrjob_{source.job_name}.py", *args, source.path)
    expected_command, actual_command = build_duckdb_command(source), f"{SORT_COMMAND} stdout"
    return Benchmark(PLAIN_MRJOB, source, command, expected_command, actual_command, **fields)


def make_sampled_mrjob_benchmark(
    source: Input, config: SuiteConfig, sample_factor: int, **fields
) -> Benchmark:
    """Return the mrjob benchmark on 1/`sample_factor` of `source`, unless `config.full_mrjob`."""
    if config.full_mrjob:
        return make_mrjob_benchmark(source, **fields)
    startup_input = get_tiny_input(source.base_dataset, records_per_file=STARTUP_LINE_COUNT)
    return make_mrjob_benchmark(
        replace(source, size=source.size // sample_factor),
        sample_factor=sample_factor,
        startup_benchmark=make_mrjob_benchmark(startup_input),
        **fields,
    )
