"""Format results as Markdown tables."""

from __future__ import annotations

from model import Benchmark, Case, Total
from results import ResultStore, format_label

CONTAINER_MEMORY_LIMIT_MIB = 1024
COLUMN_NAMES = ("Case", "Benchmark", "Runs", "Seconds", "Peak MiB", "Baseline", "Ratio", "Target")
ALIGNMENT_ROW = "|---|---|--:|--:|--:|---|--:|---|"
TOTAL_COLUMN_NAMES = ("In total", "Cases", "Seconds", "Baseline", "Seconds", "Ratio", "Target")
TOTAL_ALIGNMENT_ROW = "|---|--:|--:|---|--:|--:|---|"
# metric: column name
ACCURACY_COLUMNS = {
    "input_mb": "MB",
    "records": "Records",
    "expected_drops": "Expected drops",
    "drops": "Drops",
    "missed_drops": "Missed",
    "drops_without_earlier_match": "Dropped, no earlier match",
    "kept_with_kept_match": "Kept, with a kept match",
    "drops_without_match": "Dropped, no match at all",
}
SAMPLING_FOOTNOTE = (
    "A time with (1/N) is extrapolated from 1/N of the input: the job's start-up time, measured on"
    " a few lines, plus N times the remainder. `--full-mrjob` measures the whole input."
)


def _join_fields(*fields: str) -> str:
    return f"| {' | '.join(fields)} |"


def _format_memory(peak_mib: float, limit_mib: int | None) -> str:
    if limit_mib and peak_mib > limit_mib:
        return f"{peak_mib:.0f} (**over {limit_mib}**)"
    return f"{peak_mib:.0f}"


def _format_target(
    ratio: float | None, min_ratio: float | None, max_ratio: float | None = None
) -> str:
    if ratio is not None and min_ratio:
        bound, is_met = f"≥ {min_ratio:g}", ratio >= min_ratio
    elif ratio is not None and max_ratio:
        bound, is_met = f"≤ {max_ratio:g}", ratio <= max_ratio
    else:
        return ""
    return f"{bound} {'met' if is_met else '**missed**'}"


def _format_row(results: ResultStore, suite_name: str, case: Case, benchmark: Benchmark) -> str:
    label = format_label(suite_name, case.name, benchmark.name)
    row = results.rows[label]
    if "failure" in row:
        return _join_fields(case.name, benchmark.name, *[""] * 5, f"**failed**, {row['failure']}")
    seconds = f"{results.get_median_seconds(label):.2f}"
    if row["sampled"] > 1:
        seconds += f" (1/{row['sampled']})"
    memory = _format_memory(results.get_maximum(label, "peak_mib"), benchmark.memory_limit_mib)
    if container_mib := results.get_maximum(label, "container_mib"):
        memory += f", container {_format_memory(container_mib, CONTAINER_MEMORY_LIMIT_MIB)}"
    ratio = results.get_ratio(suite_name, case.name, benchmark)
    return _join_fields(
        case.name,
        benchmark.name,
        str(len(row["runs"])),
        seconds,
        memory,
        benchmark.baseline,
        f"{ratio:.2f}" if ratio else "",
        _format_target(ratio, benchmark.min_ratio, benchmark.max_ratio),
    )


def format_table(results: ResultStore, suite_name: str, cases: list[Case]) -> str:
    """Return a table of the benchmarks in `cases` that have results, or "" if none has."""
    rows = [
        _format_row(results, suite_name, case, benchmark)
        for case in cases
        for benchmark in case.benchmarks
        if format_label(suite_name, case.name, benchmark.name) in results.rows
    ]
    return "\n".join([_join_fields(*COLUMN_NAMES), ALIGNMENT_ROW, *rows]) if rows else ""


def _format_accuracy_row(case: Case, benchmark: Benchmark, metrics: dict) -> str:
    counts = [f"{metrics[name]:,}" if name in metrics else "" for name in ACCURACY_COLUMNS]
    recall = 1 - metrics["missed_drops"] / max(metrics["expected_drops"], 1)
    target = _format_target(recall, benchmark.min_recall)
    return _join_fields(case.name, benchmark.name, *counts, f"{recall:.4f}", target)


def format_accuracy_table(results: ResultStore, suite_name: str, cases: list[Case]) -> str:
    """Return a table of the last run of each benchmark with `evaluate_output`, or "" if none."""
    rows = []
    for case in cases:
        for benchmark in case.benchmarks:
            row = results.rows.get(format_label(suite_name, case.name, benchmark.name), {})
            if benchmark.evaluate_output and "runs" in row:
                rows.append(_format_accuracy_row(case, benchmark, row["runs"][-1]))
    header = _join_fields("Case", "Benchmark", *ACCURACY_COLUMNS.values(), "Recall", "Target")
    alignment_row = f"|---|---|{'--:|' * len(ACCURACY_COLUMNS)}--:|---|"
    return "\n".join([header, alignment_row, *rows]) if rows else ""


def format_totals(results: ResultStore, suite_name: str, totals: list[Total]) -> str:
    """Return a table of the `totals` whose cases all have results, or "" if there is none."""
    rows = []
    for total in totals:
        if sums := results.get_total_seconds(suite_name, total):
            peer_seconds, baseline_seconds = sums
            ratio = peer_seconds / baseline_seconds
            row = _join_fields(
                total.peer_name,
                str(len(total.case_names)),
                f"{peer_seconds:.2f}",
                total.baseline,
                f"{baseline_seconds:.2f}",
                f"{ratio:.2f}",
                _format_target(ratio, total.min_ratio),
            )
            rows.append(row)
    if not rows:
        return ""
    return "\n".join([_join_fields(*TOTAL_COLUMN_NAMES), TOTAL_ALIGNMENT_ROW, *rows])
