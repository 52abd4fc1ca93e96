"""Time the jobs against other tools and against their own defaults.

    run.py [SUITE...] [--only TEXT]    measure, and merge the results into .bench/results.json
    run.py report [SUITE...] [CHART]   print the stored results, and draw them to an SVG or PNG

Every measurement is of a whole command. The runs of a case's benchmarks are interleaved. A table
gives each one's median wall time and the peak RSS of its largest process. Every run's output must
equal DuckDB's, byte for byte, except in the similarity suite, which compares it with an exact join.
The exit status is 1 after a failed command or an output mismatch. A missed target does not affect
it.

--only also selects the baseline of each match. So this runs only streamjobs, tuned Java and Spark,
in the five main cases:

    run.py cluster --only 'our settings' --only Spark
"""

import argparse
import compileall
import signal
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from measure import BenchmarkError, measure_benchmark
from model import Case, SuiteConfig
from one_node_cluster import use_cluster
from paths import JOBS_DIRECTORY
from results import ResultStore, format_label
from suites import cluster, corners, local, nightly, options, scale, shapes, similarity
from tables import SAMPLING_FOOTNOTE, format_accuracy_table, format_table, format_totals

SUITES = {
    "local": local,
    "options": options,
    "nightly": nightly,
    "shapes": shapes,
    "corners": corners,
    "scale": scale,
    "similarity": similarity,
    "cluster": cluster,
}
TOTALS = {"local": local.TOTALS, "cluster": cluster.TOTALS}


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_arg = parser.add_argument
    add_arg("operands", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add_arg("--only", action="append", metavar="TEXT", help="labels that contain TEXT; repeatable")
    add_arg("--list", action="store_true", help="print the benchmarks' labels, and run nothing")
    add_arg("--runs", type=int, default=3, metavar="N", help="runs of each command (default: 3)")
    add_arg("--scale", type=float, default=1, metavar="F", help="multiply the input sizes by F")
    add_arg("--full-mrjob", action="store_true", help="give plain mrjob whole inputs, not samples")
    args = parser.parse_intermixed_args()

    operands = args.operands
    args.report_only = operands[:1] == ["report"]
    args.chart_path = None
    if args.report_only:
        operands = operands[1:]
        if operands and Path(operands[-1]).suffix in (".svg", ".png"):
            args.chart_path = Path(operands.pop())
    if unknown_names := set(operands) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown_names))}")
    args.suite_names = operands or list(SUITES)
    return args


def select_cases(suite_name: str, config: SuiteConfig, substrings: list[str]) -> list[Case]:
    """Return a suite's cases, reduced to the benchmarks that match `substrings`, and baselines."""
    cases = []
    for case in SUITES[suite_name].build_cases(config):
        selected_names = set()
        for benchmark in reversed(case.benchmarks):
            label = format_label(suite_name, case.name, benchmark.name)
            if benchmark.name in selected_names or any(text in label for text in substrings):
                selected_names |= {benchmark.name, benchmark.baseline}
        if selected_names:
            selected = [entry for entry in case.benchmarks if entry.name in selected_names]
            cases.append(replace(case, benchmarks=selected))
    return cases


def run_case(results: ResultStore, suite_name: str, case: Case, run_count: int) -> bool:
    """Run each benchmark `run_count` times or until it fails. Return whether none failed."""
    runs = {benchmark.name: [] for benchmark in case.benchmarks}
    failed_names = set()
    try:
        for benchmark in case.benchmarks * run_count:
            if benchmark.name in failed_names or (benchmark.runs_once and runs[benchmark.name]):
                continue
            label = format_label(suite_name, case.name, benchmark.name)
            try:
                metrics = measure_benchmark(benchmark, label)
            except BenchmarkError as error:
                failed_names.add(benchmark.name)
                results.record_failure(label, str(error))
                print(f"{label}: FAILED, {error}", file=sys.stderr)
            else:
                runs[benchmark.name].append(metrics)
                results.record_runs(label, runs[benchmark.name], benchmark.sample_factor)
                print(f"{label}: {metrics['seconds']:.2f} s", file=sys.stderr)
    finally:
        if case.temporary_input:
            case.temporary_input.path.unlink(missing_ok=True)
    print(f"\n{format_table(results, suite_name, [case])}\n", flush=True)
    return not failed_names


def run_suites(results: ResultStore, suites: dict[str, list[Case]], run_count: int) -> bool:
    """Run every case in `suites`, also after a failure. Return whether none failed."""
    compileall.compile_dir(JOBS_DIRECTORY, quiet=1)  # as pip has done for the peers' libraries
    succeeded = True
    for suite_name, cases in suites.items():
        with use_cluster() if suite_name == "cluster" else nullcontext():
            for case in cases:
                succeeded &= run_case(results, suite_name, case, run_count)
    return succeeded


def print_labels(suites: dict[str, list[Case]]) -> None:
    for suite_name, cases in suites.items():
        for case in cases:
            for benchmark in case.benchmarks:
                print(format_label(suite_name, case.name, benchmark.name))


def print_report(results: ResultStore, suites: dict[str, list[Case]]) -> None:
    for suite_name, cases in suites.items():
        if table := format_table(results, suite_name, cases):
            print(f"## {suite_name}\n\n{SUITES[suite_name].__doc__.strip()}\n\n{table}\n")
            if totals := format_totals(results, suite_name, TOTALS.get(suite_name, [])):
                print(f"{totals}\n")
            if accuracy_table := format_accuracy_table(results, suite_name, cases):
                print(f"{accuracy_table}\n")
            if " (1/" in table:
                print(f"{SAMPLING_FOOTNOTE}\n")


def main() -> int:
    args = parse_args()
    config, results = SuiteConfig(args.scale, args.full_mrjob), ResultStore(args.scale)
    suites = {}
    for suite_name in args.suite_names:
        if cases := select_cases(suite_name, config, args.only or [""]):
            suites[suite_name] = cases
    if not suites:
        sys.exit("No benchmark's label matches --only. See --list.")
    if args.list:
        print_labels(suites)
        return 0

    succeeded = args.report_only or run_suites(results, suites, args.runs)
    print_report(results, suites)
    if args.chart_path:
        from chart import draw_chart

        draw_chart(results, suites, args.chart_path)
    return 0 if succeeded else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is stopped
    sys.exit(main())
