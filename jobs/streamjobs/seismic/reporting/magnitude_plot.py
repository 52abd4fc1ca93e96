"""Plots the magnitude-frequency distribution, with the fitted Gutenberg-Richter law."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from streamjobs.seismic.reporting.b_value import BValue
from streamjobs.seismic.reporting.figure import (
    DARK_COLOR,
    LIGHT_COLOR,
    LINE_COLOR,
    Plot,
    open_figure,
)
from streamjobs.seismic.reporting.magnitude_frequency import MagnitudeBin
from streamjobs.seismic.reporting.titles import format_event_count


def plot_magnitude_frequency(
    plot: Plot, bins: list[MagnitudeBin], bin_width: Decimal, fit: BValue | None
) -> None:
    with open_figure(plot.path) as figure:
        event_count = bins[0].cumulative_count if bins else 0
        plot.draw_title(figure, format_event_count(event_count))
        axes = figure.subplots()
        axes.set(yscale="log", xlabel="magnitude", ylabel="earthquakes")
        axes.set_ylim(0.7, 2 * max(5, event_count))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        axes.spines.right.set_visible(False)
        if not bins:
            axes.set_xticks([], [])
            return
        magnitudes, counts, cumulative_counts = zip(*(each for each in bins if each.event_count))
        for heights, marker, color, label in (
            (cumulative_counts, "s", DARK_COLOR, "at or above"),
            (counts, "o", LIGHT_COLOR, "in the bin"),
        ):
            axes.plot(magnitudes, heights, marker, color=color, markersize=4, label=label)
        if fit:
            _draw_fit(axes, fit, bin_width, float(bins[-1].magnitude))
        axes.legend(frameon=False)


def _draw_fit(axes: Any, fit: BValue, bin_width: Decimal, last_magnitude: float) -> None:
    axes.axvline(
        fit.completeness, color="grey", linestyle=":", label=f"completeness {fit.completeness}"
    )
    if fit.value is None or fit.completeness is None:
        return
    # A bin's cumulative count is drawn at its center, but starts at its lowest magnitude.
    rounding = Decimal(repr(fit.rounding))
    first_magnitude = fit.completeness + float(bin_width / 2 // rounding * rounding)
    magnitudes = first_magnitude, max(last_magnitude, first_magnitude + float(rounding))
    counts = [fit.event_count * 10 ** (fit.value * (first_magnitude - m)) for m in magnitudes]
    axes.plot(magnitudes, counts, color=LINE_COLOR, label=fit.format_value())
