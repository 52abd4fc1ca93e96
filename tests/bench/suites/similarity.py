"""`dedup --similarity 0.8` with `-r local`, against datatrove's default MinHash pipeline.

datatrove's ratio is its time over that of streamjobs, and the goal is 15. The other ratios are of
the time per byte.

The second table compares each output with an exact join. A drop is expected if an earlier record is
at 0.8 or above. datatrove aims at about 0.72 and keeps an arbitrary member of each cluster, so the
last two counts, which ignore the order of records, are the fair ones for it. The first of them
counts both records of a pair.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from accuracy import (
    OUTPUT_DIRECTORY_NAME,
    THRESHOLD,
    evaluate_datatrove_output,
    evaluate_streamjobs_output,
)
from commands import PROCESS_MEMORY_LIMIT_MIB, STREAMJOBS, build_job_command, join_args
from data.inputs import MB, Input
from data.near_duplicates import DOCUMENT_BYTES, LINE_BYTES
from datatrove_peer import build_datatrove_command
from model import Benchmark, Case, SuiteConfig

DATATROVE_MIN_RATIO = 6
SIZE_RATIO = 10
MAX_RATIO = 1.5
MIN_RECALL = 0.995
CORE_COUNT = os.process_cpu_count()
FILE_COUNT = 4 * CORE_COUNT  # datatrove does not split a file between tasks


def _get_input(
    config: SuiteConfig, dataset: str, record_count: int, record_bytes: int = DOCUMENT_BYTES
) -> Input:
    return config.get_input(dataset, record_count * record_bytes / MB, file_count=FILE_COUNT)


def _make_job_benchmark(
    name: str, source: Input, has_all_pairs: bool = False, **fields
) -> Benchmark:
    """Return a benchmark of dedup on `source`. `fields` are passed to `Benchmark`."""
    key_args = ["--json", "--key", "text"] if source.extension == "jsonl" else []
    args = join_args(*key_args, "--similarity", THRESHOLD, source.path, "-o", OUTPUT_DIRECTORY_NAME)
    return Benchmark(
        name,
        source,
        f"{build_job_command('dedup', 'local')} {args}",
        evaluate_output=partial(evaluate_streamjobs_output, source, has_all_pairs),
        min_recall=MIN_RECALL,
        memory_limit_mib=PROCESS_MEMORY_LIMIT_MIB,
        **fields,
    )


def _make_large_benchmark(small_input: Input) -> Benchmark:
    large_input = replace(small_input, size=small_input.size * SIZE_RATIO)
    target = {"baseline": STREAMJOBS, "max_ratio": MAX_RATIO, "size_ratio": SIZE_RATIO}
    return _make_job_benchmark("ten times the input", large_input, **target)


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    source = _get_input(config, "corpus", 20_000)
    job = _make_job_benchmark(STREAMJOBS, source, has_all_pairs=True)
    peer = Benchmark(
        "datatrove",
        source,
        partial(build_datatrove_command, source.path, OUTPUT_DIRECTORY_NAME, CORE_COUNT),
        evaluate_output=partial(evaluate_datatrove_output, source),
        baseline=STREAMJOBS,
        min_ratio=DATATROVE_MIN_RATIO,
    )
    yield Case("documents", [job, peer, _make_large_benchmark(source)])

    for case_name, dataset in ("one template", "corpus-template"), ("one footer", "corpus-footer"):
        source = _get_input(config, dataset, 10_000)
        benchmarks = [_make_job_benchmark(STREAMJOBS, source), _make_large_benchmark(source)]
        yield Case(case_name, benchmarks)

    source = _get_input(config, "corpus-lines", 300_000, LINE_BYTES)
    yield Case("short lines", [_make_job_benchmark(STREAMJOBS, source)])
