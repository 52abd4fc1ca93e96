"""Typical batch pipeline steps on JSON, CSV, Parquet and compressed output: `-r local` on 320 MB.

A ratio over 1 means that streamjobs is faster.
"""

from collections.abc import Iterator
from dataclasses import replace

from commands import (
    PLAIN_MRJOB,
    SORT_COMMAND,
    STREAMJOBS,
    build_duckdb_case,
    build_peer_command,
    build_sql_command,
    join_args,
)
from data.inputs import Input
from keyed_jobs import EVENT_ID_SQL, KEEP_LAST, KEEP_LATEST
from model import Benchmark, Case, SuiteConfig
from queries import build_arg_max_query, build_count_query, build_line_scan

MRJOB_MIN_RATIO = 4
DUCKDB_MIN_RATIOS = {
    KEEP_LATEST.name: 0.6,
    KEEP_LAST.name: 0.6,
    "Parquet keep-latest": 0.5,
    "--field, Parquet": 0.5,
    "--ngrams 2": 0.35,
}


def _build_case(name: str, source: Input, job_args: str, query: str, **fields) -> Case:
    return build_duckdb_case(name, source, job_args, query, DUCKDB_MIN_RATIOS.get(name), **fields)


def _add_mrjob_benchmark(case: Case) -> Case:
    """Return the keep-latest `case` with the mrjob peer appended."""
    baseline = case.benchmarks[0]
    # The peer breaks ties differently, so only the timestamps and keys are compared.
    projection = f"cut -d, -f1,2 | {SORT_COMMAND}"
    peer = Benchmark(
        PLAIN_MRJOB,
        baseline.source,
        build_peer_command("mrjob_latest.py", "--no-conf", "-r", "local", baseline.source.path),
        expected_command=f"{baseline.expected_command} | {projection}",
        actual_command=f"cat stdout | {projection}",
        baseline=STREAMJOBS,
        min_ratio=MRJOB_MIN_RATIO,
    )
    return replace(case, benchmarks=[*case.benchmarks, peer])


def _build_json_cases(config: SuiteConfig) -> Iterator[Case]:
    source = config.get_input("distinct-json")
    job_args, query = KEEP_LATEST.job_args, KEEP_LATEST.build_query(source)
    yield _add_mrjob_benchmark(_build_case(KEEP_LATEST.name, source, job_args, query))

    excluded = config.get_input("distinct-json", 32)
    job_args += f" --exclude {join_args(excluded.path)}"
    where = f"({EVENT_ID_SQL}) NOT IN (SELECT {EVENT_ID_SQL} FROM {build_line_scan(excluded)})"
    query = KEEP_LATEST.build_query(source, where)
    yield _build_case("--exclude", source, job_args, query, side_input=excluded)

    query = build_arg_max_query(source, "json(line)", "-record_index")
    yield _build_case("--json, whole values", source, "dedup --json", query)

    query = build_count_query("string_split(line ->> '$.note', ' ')", build_line_scan(source))
    yield _build_case("--json --field", source, "wordcount --json --field note", query)


def _build_log_cases(config: SuiteConfig) -> Iterator[Case]:
    source = config.get_input("distinct")
    yield _build_case(KEEP_LAST.name, source, KEEP_LAST.job_args, KEEP_LAST.build_query(source))

    line_scan = build_line_scan(source)
    query = f"SELECT DISTINCT line FROM {line_scan}"
    for codec in "gz", "zst":
        option = f"--compress {codec}"
        output_scan = line_scan.replace(str(source.path), f"out/part-*.{codec}")
        command = f"{build_sql_command(f'FROM {output_scan}')} | {SORT_COMMAND}"
        yield _build_case(option, source, f"dedup -o out {option}", query, actual_command=command)


def _build_parquet_case(config: SuiteConfig) -> Case:
    """Keep each user's latest row. Both tools write Parquet."""
    source = config.get_input("distinct-csv", file_format="parquet")
    query = (
        "SELECT * EXCLUDE file_row_number "
        f"FROM read_parquet('{source.path}', file_row_number=true) "
        "QUALIFY row_number() OVER (PARTITION BY user ORDER BY time DESC, file_row_number) = 1"
    )

    def build_scan_command(pattern: str) -> str:
        return f"{build_sql_command(f'FROM read_parquet({pattern!r})')} | {SORT_COMMAND}"

    job_args = "dedup --key user --latest time -o out.parquet"
    actual_command = build_scan_command("out.parquet/*.parquet")
    case = _build_case(
        "Parquet keep-latest", source, job_args, query, actual_command=actual_command
    )
    job, peer = case.benchmarks
    command = build_peer_command("duckdb_query.py", query, "out.parquet")
    peer = replace(peer, command=command, actual_command=build_scan_command("out.parquet"))
    return replace(case, benchmarks=[job, peer])


def _build_wordcount_cases(config: SuiteConfig) -> Iterator[Case]:
    source = config.get_input("distinct-csv")
    query = build_count_query("string_split(note, ' ')", f"read_csv('{source.path}')")
    yield _build_case("--field", source, "wordcount --field note", query)

    source = config.get_input("distinct-csv", file_format="parquet")
    query = build_count_query("string_split(note, ' ')", f"read_parquet('{source.path}')")
    yield _build_case("--field, Parquet", source, "wordcount --field note", query)

    source = config.get_input("words")
    table = f"(SELECT string_split(line, ' ') AS words FROM {build_line_scan(source)})"
    bigrams = "[words[i] || ' ' || words[i + 1] FOR i IN range(1, len(words))]"
    query = build_count_query(bigrams, table)
    yield _build_case("--ngrams 2", source, "wordcount --ngrams 2", query)


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    yield from _build_json_cases(config)
    yield from _build_log_cases(config)
    yield _build_parquet_case(config)
    yield from _build_wordcount_cases(config)
