"""Fits the Gutenberg-Richter law at the magnitudes' own rounding, whatever bins are printed."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from streamjobs.seismic.reporting.magnitude_frequency import RESOLUTION, get_bin_index

_CURVATURE_BIN_WIDTH = Decimal("0.1")
_CURVATURE_CORRECTION = Decimal("0.2")  # maximum curvature underestimates completeness by this
# The rounding is the first step here whose multiples exceed the given fraction of the events. Each
# fraction is more than a later step would give by chance. A low one detects a mixed catalog, which
# takes its coarser step: at the finer one, the b-value would be biased upwards.
_ROUNDING_TESTS = [
    *(("1", 0.9), ("0.5", 0.85), ("0.25", 0.9), ("0.2", 0.85), ("0.5", 0.5)),
    *(("0.1", 0.7), ("0.05", 0.9), ("0.1", 0.13), ("0.01", 0.13), ("0.001", 0.13)),
]

MagnitudeCounts = Mapping[Decimal, int]


class BValue(NamedTuple):
    """The `b_value` object of --stats. A member is None if there are too few events for it."""

    value: float | None
    standard_error: float | None
    completeness: float | None  # the magnitude of completeness, a multiple of `rounding`
    rounding: float | None
    event_count: int  # at or above `completeness`

    def format_value(self) -> str:
        return f"b-value {self.value:.3f} ± {self.standard_error:.3f}"

    def format_summary(self) -> str:
        text = f"magnitude of completeness {self.completeness}"
        if self.value is None:
            return f"{text}, with too few events above it for a b-value"
        return (
            f"{text}, {self.format_value()} from {self.event_count:,} events "
            f"rounded to {self.rounding:g}"
        )


def estimate_b_value(
    counts: MagnitudeCounts, completeness: Decimal | None, min_magnitude: float
) -> BValue:
    """Estimate the b-value as Tinti and Mulargia (1987), and its error as Shi and Bolt (1982).

    :param completeness: None to estimate it. It is raised to `min_magnitude`, below which the
        events have been filtered out, and then to a multiple of the rounding.
    """
    if not counts:
        return BValue(None, None, None if completeness is None else float(completeness), None, 0)
    if completeness is None:
        completeness = _estimate_completeness(counts)
    completeness = max(completeness, Decimal(repr(min_magnitude)))
    complete_counts = {each: count for each, count in counts.items() if each >= completeness}
    rounding = _detect_rounding(complete_counts or counts)
    first_index = math.ceil(completeness / rounding)
    completeness = first_index * rounding
    # If the catalog starts inside the first bin, that bin would lack the values that round up to
    # it. Rounding down instead gives bins of equal width.
    is_truncated = min(counts) > completeness - rounding / 2
    step_counts: Counter[int] = Counter()  # by the number of steps above `completeness`
    for magnitude, count in counts.items():
        index = get_bin_index(magnitude - rounding / 2 if is_truncated else magnitude, rounding)
        if index >= first_index:
            step_counts[index - first_index] += count
    value, standard_error = _fit_steps(step_counts, float(rounding))
    event_count = sum(step_counts.values())
    return BValue(value, standard_error, float(completeness), float(rounding), event_count)


def _estimate_completeness(counts: MagnitudeCounts) -> Decimal:
    """Estimate the magnitude of completeness by maximum curvature. A tie goes to the lower bin."""
    bin_counts: Counter[int] = Counter()
    for magnitude, count in counts.items():
        bin_counts[get_bin_index(magnitude, _CURVATURE_BIN_WIDTH)] += count
    modal_index = max(sorted(bin_counts), key=bin_counts.__getitem__)
    return modal_index * _CURVATURE_BIN_WIDTH + _CURVATURE_CORRECTION


def _detect_rounding(counts: MagnitudeCounts) -> Decimal:
    event_count = sum(counts.values())
    for text, fraction in _ROUNDING_TESTS:
        step = Decimal(text)
        multiple_count = sum(count for magnitude, count in counts.items() if not magnitude % step)
        standard_deviation = math.sqrt(event_count * fraction * (1 - fraction))
        if multiple_count >= fraction * event_count + 2 * standard_deviation:
            return step
    return RESOLUTION


def _fit_steps(
    step_counts: Mapping[int, int], rounding: float
) -> tuple[float | None, float | None]:
    """Return the b-value and its standard error, or None for both without two distinct steps."""
    if len(step_counts) < 2:
        return None, None
    event_count, step_sum, square_sum = (
        sum(step**power * count for step, count in step_counts.items()) for power in range(3)
    )
    value = math.log10(1 + event_count / step_sum) / rounding
    variance = (event_count * square_sum - step_sum**2) / event_count**2
    standard_error = math.log(10) * value**2 * rounding * math.sqrt(variance / (event_count - 1))
    return value, standard_error
