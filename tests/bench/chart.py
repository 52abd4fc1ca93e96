"""Draw docs/performance.svg: the speedup over each peer, and the cost of the options."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from commands import CASE_NAMES, DUCKDB, MAIN_DATASETS, STREAMJOBS, WITHOUT_PYARROW
from keyed_jobs import KEEP_LATEST
from model import Case
from results import ResultStore, format_label
from suites.cluster import EMPTY_JOB, SHIPPED_LIBRARIES

# The suites of each row of the main cases, by the row's title
ROW_SUITES = {"Hadoop,\n1,280 MB": ["cluster"], "One machine,\n320 MB": ["local", "nightly"]}
COLUMN_TITLES = [*(CASE_NAMES[dataset] for dataset in MAIN_DATASETS), KEEP_LATEST.name]
NON_PEER_NAMES = (EMPTY_JOB, SHIPPED_LIBRARIES, WITHOUT_PYARROW)
SLOWEST_OPTION_COUNT = 16
BAR_INCHES = 0.3
FASTER_COLOR, SLOWER_COLOR = "#2a6fb0", "#d9730d"


class Bar(NamedTuple):
    case_name: str
    benchmark_name: str
    ratio: float  # the benchmark's time over its baseline's
    is_estimate: bool


def _collect_bars(
    results: ResultStore, suites: dict[str, list[Case]], *suite_names: str
) -> Iterator[Bar]:
    for suite_name in suite_names:
        for case in suites.get(suite_name, []):
            for benchmark in case.benchmarks:
                if ratio := results.get_ratio(suite_name, case.name, benchmark):
                    row = results.rows[format_label(suite_name, case.name, benchmark.name)]
                    yield Bar(case.name, benchmark.name, ratio, row["sampled"] > 1)


def _list_peer_names(bars: list[Bar]) -> list[str]:
    return list(dict.fromkeys(bar.benchmark_name for bar in bars))


def _compute_x_limits(bars: list[Bar], margin: float) -> tuple[float, float]:
    """Return limits that leave a factor of `margin` beyond the longest bars, for their labels."""
    ratios = [1, *(bar.ratio for bar in bars)]
    return min(ratios) / margin, max(ratios) * margin


def _format_bar_label(bar: Bar) -> str:
    precision = 0 if bar.ratio >= 10 else 1 if bar.ratio >= 1 else 2
    return f"{bar.ratio:.{precision}f}×{'*' if bar.is_estimate else ''}"


def _format_option_label(bar: Bar) -> str:
    """Return the case and the benchmark's name, without the values of several options."""
    options = [word for word in bar.benchmark_name.split() if word.startswith("--")]
    return f"{bar.case_name}: {' '.join(options) if len(options) > 1 else bar.benchmark_name}"


def _draw_panel(
    axes: Axes,
    bars_by_label: dict[str, Bar | None],
    x_limits: tuple[float, float],
    is_speedup: bool = True,
) -> None:
    """Draw each bar from 1 to its ratio. A label whose bar is None gets an empty y position."""
    axes.set_xscale("log")
    axes.set_xlim(*x_limits)
    axes.axvline(1, color="black", linewidth=0.8)
    for index, bar in enumerate(bars_by_label.values()):
        if bar:
            color = FASTER_COLOR if (bar.ratio >= 1) == is_speedup else SLOWER_COLOR
            container = axes.barh(index, bar.ratio - 1, height=0.65, left=1, color=color)
            axes.bar_label(container, [_format_bar_label(bar)], padding=3)
    axes.set_yticks(range(len(bars_by_label)), list(bars_by_label))
    axes.set_ylim(len(bars_by_label) - 0.5, -0.5)
    axes.tick_params(which="both", length=0, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.set_facecolor("#f4f4f4")


def _draw_main_cases(figure: SubFigure, bars_by_row: dict[str, list[Bar]]) -> None:
    """Draw a row of panels for each of `bars_by_row`, with a column per main case."""
    x_limits = _compute_x_limits([bar for bars in bars_by_row.values() for bar in bars], 10)
    row_heights = [len(_list_peer_names(bars)) for bars in bars_by_row.values()]
    grid = figure.subplots(
        len(row_heights), len(COLUMN_TITLES), squeeze=False, sharey="row", height_ratios=row_heights
    )
    for row, (title, bars) in zip(grid, bars_by_row.items()):
        for axes, case_name in zip(row, COLUMN_TITLES):
            case_bars = {bar.benchmark_name: bar for bar in bars if bar.case_name == case_name}
            _draw_panel(axes, dict.fromkeys(_list_peer_names(bars)) | case_bars, x_limits)
        row[0].set_ylabel(title, weight="bold", rotation=0, ha="right", va="center")
    for axes, case_name in zip(grid[0], COLUMN_TITLES):
        axes.set_title(case_name, size=11)
    figure.align_ylabels()


def _draw_options(figure: SubFigure, duckdb_bars: list[Bar], option_bars: list[Bar]) -> None:
    """Draw the speedups `duckdb_bars` beside the slowdowns `option_bars`. Either may be empty."""
    left_axes, right_axes = figure.subplots(1, 2)
    left_axes.set_visible(bool(duckdb_bars))
    right_axes.set_visible(bool(option_bars))
    if duckdb_bars:
        bars_by_label = {bar.case_name: bar for bar in duckdb_bars}
        _draw_panel(left_axes, bars_by_label, _compute_x_limits(duckdb_bars, 2))
        left_axes.set_title(f"Options, against {DUCKDB}", size=11)
    if option_bars:
        bars_by_label = {_format_option_label(bar): bar for bar in option_bars}
        _draw_panel(right_axes, bars_by_label, _compute_x_limits(option_bars, 1.5), False)
        right_axes.set_title("Slowest options: time over the default's", size=11, loc="right")


def draw_chart(results: ResultStore, suites: dict[str, list[Case]], path: Path) -> None:
    """Write the chart to `path`: the main cases above, and the options below."""
    bars_by_row = {}
    for title, suite_names in ROW_SUITES.items():
        if bars := [
            bar
            for bar in _collect_bars(results, suites, *suite_names)
            if bar.case_name in COLUMN_TITLES and bar.benchmark_name not in NON_PEER_NAMES
        ]:
            bars_by_row[title] = bars
    if not bars_by_row:
        raise SystemExit("No results to draw: run the cluster or local suite first.")
    nightly_bars = _collect_bars(results, suites, "nightly", "shapes")
    duckdb_bars = [bar for bar in nightly_bars if bar.benchmark_name == DUCKDB]
    option_bars = sorted(_collect_bars(results, suites, "options"), key=lambda bar: -bar.ratio)
    option_bars = option_bars[:SLOWEST_OPTION_COUNT]

    bar_counts = [sum(len(_list_peer_names(bars)) for bars in bars_by_row.values())]
    if duckdb_bars or option_bars:
        bar_counts.append(max(len(duckdb_bars), len(option_bars)))
    heights = [0.6 + BAR_INCHES * count for count in bar_counts]
    figure = Figure(figsize=(13, 0.8 + sum(heights)), layout="constrained")
    sections = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw_main_cases(sections[0], bars_by_row)
    if duckdb_bars or option_bars:
        _draw_options(sections[1], duckdb_bars, option_bars)
    figure.suptitle(f"How many times as fast {STREAMJOBS} is (orange: it is slower)", weight="bold")
    caption = "Logarithmic scales."
    if any(bar.is_estimate for bars in bars_by_row.values() for bar in bars):
        caption += " * Estimated from a sample."
    figure.supxlabel(caption, size=9)
    with rc_context({"svg.hashsalt": STREAMJOBS}):
        figure.savefig(path, dpi=120, metadata={"Date": None})
