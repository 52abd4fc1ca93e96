"""3.2 GB against 320 MB. The ratio is of the time per byte."""

from collections.abc import Iterator

from commands import CASE_NAMES, MAIN_DATASETS, make_streamjobs_benchmark, make_unordered_benchmark
from keyed_jobs import DOCUMENTS_BY_TEXT, KEEP_LAST, KEEP_LATEST, KeyedJob
from model import DEFAULT_MEGABYTES, Case, SuiteConfig

SIZE_RATIO = 10
MAX_RATIO = 1.6


def _build_keyed_case(job: KeyedJob, config: SuiteConfig) -> Case:
    small_input = config.get_input(job.dataset)
    large_input = config.get_input(job.dataset, DEFAULT_MEGABYTES * SIZE_RATIO)
    baseline = "local, 320 MB"
    target = {"baseline": baseline, "max_ratio": MAX_RATIO, "size_ratio": SIZE_RATIO}
    benchmarks = [
        make_unordered_benchmark(baseline, small_input, job.job_args, job.build_query(small_input)),
        make_unordered_benchmark(
            "local, 3.2 GB", large_input, job.job_args, job.build_query(large_input), **target
        ),
    ]
    return Case(job.name, benchmarks, temporary_input=large_input)


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    for dataset in MAIN_DATASETS:
        small_input = config.get_input(dataset)
        large_input = config.get_input(dataset, DEFAULT_MEGABYTES * SIZE_RATIO)
        benchmarks = []
        for runner in ("local", "inline"):
            baseline = f"{runner}, 320 MB"
            target = {"baseline": baseline, "max_ratio": MAX_RATIO, "size_ratio": SIZE_RATIO}
            benchmarks += [
                make_streamjobs_benchmark(baseline, small_input, runner=runner),
                make_streamjobs_benchmark(
                    f"{runner}, 3.2 GB", large_input, runner=runner, **target
                ),
            ]
        yield Case(CASE_NAMES[dataset], benchmarks, temporary_input=large_input)

    for job in KEEP_LATEST, KEEP_LAST, DOCUMENTS_BY_TEXT:
        yield _build_keyed_case(job, config)
