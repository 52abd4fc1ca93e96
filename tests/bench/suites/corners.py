"""Corner cases on 320 MB: other I/O modes and unusual data. Then 1,000 tiny files against one."""

from collections.abc import Iterator

from commands import CASE_NAMES, MAIN_DATASETS, SORT_COMMAND, make_streamjobs_benchmark
from data.inputs import DATASETS, get_tiny_input
from model import DEFAULT_MEGABYTES, Benchmark, Case, SuiteConfig

BASELINE = "default"
MAX_RATIO = 3

# benchmark name: (dataset suffix, `Input` fields, `make_streamjobs_benchmark` arguments)
CORNER_CASES = {
    "one .gz": ("", {"file_format": "gz"}, {}),
    "200 .gz": ("", {"file_format": "gz", "file_count": 200}, {}),
    "one .zst": ("", {"file_format": "zst"}, {}),
    "standard input": ("", {}, {"use_stdin": True}),
    "-o DIR": ("", {}, {"options": "-o out", "actual_command": f"{SORT_COMMAND} out/part-*"}),
    "inline": ("", {}, {"runner": "inline"}),
    "non-ASCII": ("-unicode", {}, {}),
    "long lines": ("-long", {}, {}),
    "huge vocabulary": ("-rare", {}, {}),
}
# file format: the fraction of the baseline's rows that it is measured on
CATALOG_ROW_FRACTIONS = {"parquet": 1, "geojson": 0.1, "xml": 0.1, "xlsx": 0.1}


def _make_benchmarks(dataset: str, config: SuiteConfig) -> Iterator[Benchmark]:
    yield make_streamjobs_benchmark(BASELINE, config.get_input(dataset))
    target = {"baseline": BASELINE, "max_ratio": MAX_RATIO}
    for name, (suffix, input_fields, benchmark_args) in CORNER_CASES.items():
        if dataset + suffix in DATASETS:
            source = config.get_input(dataset + suffix, **input_fields)
            yield make_streamjobs_benchmark(name, source, **target, **benchmark_args)
    if dataset == "comcat":
        for file_format, fraction in CATALOG_ROW_FRACTIONS.items():
            name = f"{file_format}, {fraction:.0%} of the rows"
            source = config.get_input(
                dataset, DEFAULT_MEGABYTES * fraction, file_format=file_format
            )
            yield make_streamjobs_benchmark(name, source, size_ratio=fraction, **target)


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    for dataset in MAIN_DATASETS:
        yield Case(CASE_NAMES[dataset], list(_make_benchmarks(dataset, config)))

    for dataset in ("words", "distinct", "comcat"):
        one_file, many_files = get_tiny_input(dataset), get_tiny_input(dataset, file_count=1000)
        for runner in ("inline", "local"):
            target = {"baseline": "one file", "max_ratio": MAX_RATIO}
            benchmarks = [
                make_streamjobs_benchmark("one file", one_file, runner=runner),
                make_streamjobs_benchmark("1,000 files", many_files, runner=runner, **target),
            ]
            yield Case(f"tiny files, {one_file.job_name}, {runner}", benchmarks)
