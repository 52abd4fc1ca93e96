"""A suite is a list of cases, and a case is a list of benchmarks that are compared."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from data.inputs import MB, Input

DEFAULT_MEGABYTES = 320


@dataclass(frozen=True)
class SuiteConfig:
    """The values of `--scale` and `--full-mrjob`."""

    scale: float
    full_mrjob: bool

    def get_input(self, dataset: str, megabytes: float = DEFAULT_MEGABYTES, **fields) -> Input:
        """Return `megabytes` times `scale` of `dataset`. `fields` are passed to `Input`."""
        return Input(dataset, round(megabytes * MB * self.scale), **fields)


@dataclass(frozen=True)
class Benchmark:
    """One timed command, and one row of a results table.

    Commands are Bash. `command` runs in an empty directory, with its standard output redirected
    to the file `stdout`. Only `command` is timed.
    """

    name: str
    source: Input
    command: str | Callable[[], str]  # a callable is called before each run to build the command
    expected_command: str = ""  # prints the expected output
    actual_command: str = "cat stdout"  # prints the actual output, in the run's directory

    # Called after a run. Output with the checksum of verified output is not read again.
    get_output_checksum: Callable[[], str] | None = None

    # For approximate output, this replaces `expected_command`. It takes the run's directory, and
    # returns extra metrics or raises `BenchmarkError`.
    evaluate_output: Callable[[Path], dict] | None = None
    min_recall: float | None = None  # the fraction of the expected drops

    side_input: Input | None = None
    runs_once: bool = False  # whatever the value of `--runs`

    baseline: str = ""  # the name of the benchmark whose time is the ratio's denominator
    min_ratio: float | None = None
    max_ratio: float | None = None
    size_ratio: float = 1  # this input's size over the baseline's, which makes the ratio per byte
    memory_limit_mib: int | None = None

    # If `sample_factor` is N, `source` is 1/N of the input, and the time is extrapolated.
    # `startup_benchmark` runs the same job on a few lines to measure the time that does not scale.
    sample_factor: int = 1
    startup_benchmark: Benchmark | None = None

    # A context manager around each run. It yields a dict of extra metrics, complete on exit.
    monitor: Callable[[], AbstractContextManager] = field(default=lambda: nullcontext({}))


@dataclass(frozen=True)
class Case:
    """Benchmarks whose runs are interleaved. Each is listed after its baseline."""

    name: str
    benchmarks: list[Benchmark]
    temporary_input: Input | None = None  # deleted from the cache after the case has run


@dataclass(frozen=True)
class Total:
    """The sum of a peer's median times in `case_names`, over the sum of those of `baseline`."""

    peer_name: str
    baseline: str
    case_names: list[str]
    min_ratio: float | None = None
