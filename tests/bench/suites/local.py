"""`-r local` on 320 MB against other tools. A ratio over 1 means that streamjobs is faster."""

import shutil
from collections.abc import Iterator

from commands import (
    CASE_NAMES,
    DUCKDB,
    MAIN_DATASETS,
    SORT_COMMAND,
    STREAMJOBS,
    WITHOUT_PYARROW,
    WITHOUT_PYARROW_OPTION,
    build_duckdb_command,
    build_peer_command,
    join_args,
    make_mrjob_benchmark,
    make_sampled_mrjob_benchmark,
    make_streamjobs_benchmark,
)
from data.inputs import get_tiny_input
from model import Benchmark, Case, SuiteConfig, Total

MRJOB_SAMPLE_FACTOR = 10
MRJOB_MIN_RATIOS = {
    "words": 35,
    "repeated": 30,
    "distinct": 10,
    "comcat": 15,
    "kaggle": 8,
    "noaa": 8,
}
PEER_MIN_RATIOS = {
    "sort -u": {"repeated": 1.5, "distinct": 0.6},
    DUCKDB: {"words": 0.8, "repeated": 0.75, "distinct": 0.9, "comcat": 0.5},
}
TOTALS = [Total(DUCKDB, STREAMJOBS, [CASE_NAMES[dataset] for dataset in MAIN_DATASETS])]

AWK = "mawk" if shutil.which("mawk") else "awk"  # mawk is faster
_PRINT_COUNTS = r' END { for (key in n) print key "\t" n[key] }'
AWK_ARGS = {
    "words": ["{ for (i = 1; i <= NF; i++) n[$i]++ }" + _PRINT_COUNTS],
    "repeated": ["!seen[$0]++"],
    "distinct": ["!seen[$0]++"],
    # The type is indexed from the last field, because the `place` column has quoted commas.
    "comcat": ["-F,", '$(NF - 7) == "earthquake" { n[substr($1, 1, 10)]++ }' + _PRINT_COUNTS],
    "kaggle": [
        "-F,",
        '$5 == "Earthquake" { n[substr($1, 7) "-" substr($1, 1, 2) "-" substr($1, 4, 2)]++ }'
        + _PRINT_COUNTS,
    ],
    "noaa": [r"-F\t", 'NR > 2 { n[sprintf("%d-%02d-%02d", $2, $3, $4)]++ }' + _PRINT_COUNTS],
}


def _make_benchmarks(dataset: str, config: SuiteConfig) -> Iterator[Benchmark]:
    source = config.get_input(dataset)
    yield make_streamjobs_benchmark(STREAMJOBS, source)
    yield make_sampled_mrjob_benchmark(
        source,
        config,
        MRJOB_SAMPLE_FACTOR,
        baseline=STREAMJOBS,
        min_ratio=MRJOB_MIN_RATIOS[dataset],
    )

    duckdb_command = build_duckdb_command(source)
    peer_commands = {}
    if source.job_name == "dedup":
        peer_commands["sort -u"] = f"{SORT_COMMAND} -u {join_args(source.path)}"
    peer_commands |= {
        "awk": f"LC_ALL=C {join_args(AWK, *AWK_ARGS[dataset], source.path)} | {SORT_COMMAND}",
        DUCKDB: duckdb_command,
        "Polars": build_peer_command("polars_jobs.py", dataset, source.path),
    }
    for name, command in peer_commands.items():
        ratio = PEER_MIN_RATIOS.get(name, {}).get(dataset)
        yield Benchmark(name, source, command, duckdb_command, baseline=STREAMJOBS, min_ratio=ratio)
    if dataset in MAIN_DATASETS:
        yield make_streamjobs_benchmark(
            WITHOUT_PYARROW, source, WITHOUT_PYARROW_OPTION, baseline=STREAMJOBS, runs_once=True
        )


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    for dataset, case_name in CASE_NAMES.items():
        yield Case(case_name, list(_make_benchmarks(dataset, config)))

    source = config.get_input("words", 16)
    command = build_peer_command("per_line_wordcount.py", source.path)
    benchmarks = [
        make_streamjobs_benchmark(STREAMJOBS, source, command=command),
        make_mrjob_benchmark(source, runner="inline", baseline=STREAMJOBS, min_ratio=2.5),
    ]
    yield Case("a per-line job, inline, 16 MB", benchmarks)

    source = get_tiny_input("words")
    benchmarks = [
        make_streamjobs_benchmark(STREAMJOBS, source),
        make_mrjob_benchmark(source, baseline=STREAMJOBS, min_ratio=2),
    ]
    yield Case("three lines", benchmarks)
