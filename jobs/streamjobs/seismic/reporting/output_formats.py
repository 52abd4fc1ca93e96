"""The output formats of the earthquakes job."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, repeat, starmap
from typing import Any

from streamjobs.formats import OutputFormat
from streamjobs.io.blocks import read_blocks, split_lines
from streamjobs.mapreduce.batches import Pair
from streamjobs.mapreduce.counters import RECORDS, WRITTEN
from streamjobs.mapreduce.formats import get_statistics
from streamjobs.seismic import periods
from streamjobs.seismic.query import Query
from streamjobs.seismic.reporting import (
    event_list,
    event_rows,
    magnitude_frequency,
    quakeml_output,
    titles,
)
from streamjobs.seismic.reporting.b_value import BValue, estimate_b_value
from streamjobs.seismic.reporting.figure import Plot
from streamjobs.seismic.reporting.magnitude_frequency import MagnitudeBin

_B_VALUE_STATISTIC = "b_value"


def create_output_format(query: Query, options: Namespace) -> OutputFormat:
    if options.output_format == "quakeml":
        return QuakeMLFormat(query, options)
    if query.lists_events:
        return EventListFormat(query, options)
    if query.bin_width:
        return MagnitudeBinFormat(query.bin_width, query, options)
    return CountFormat(query, options)


def _read_output_lines(output: Iterable[bytes]) -> Iterator[str]:
    for block in read_blocks(output, "the output", starts_file=False):
        yield from split_lines(block.decode("utf-8", "replace"))


class _PlottedFormat(OutputFormat):
    """A format whose `finish_output` draws the --plot."""

    def __init__(self, query: Query, options: Namespace, header: str | None = None) -> None:
        super().__init__(header)
        self.report_paths = {"--plot": options.plot} if options.plot else {}
        self._query, self._options = query, options

    def _create_plot(self) -> Plot | None:
        options = self._options
        if not options.plot:
            return None
        return Plot(options.plot, options.title, titles.describe_run(options, self.run_counters))


class CountFormat(_PlottedFormat):
    """A period, a value of the --by column or both, and then the count."""

    def __init__(self, query: Query, options: Namespace) -> None:
        super().__init__(query, options)
        self.single_part = options.fill  # `transform_pairs` runs only for a single part
        self._date_format: str | None = options.output_date_format

    def transform_pairs(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        """Add a count of 0 for each missing period, out to --since and --until."""
        unit, (first_hour, last_hour) = self._query.period_unit or "day", self._query.hour_bounds
        next_start = None
        if math.isfinite(first_hour):
            next_start = periods.get_period_start(int(first_hour), unit)
        for key, count in pairs:
            start = periods.parse_period(key) or 0
            yield from _generate_zero_counts(next_start, start, unit)
            yield key, count
            next_start = periods.get_next_period(start, unit)
        if math.isfinite(last_hour):
            yield from _generate_zero_counts(next_start, int(last_hour) + 1, unit)

    def lines(self, keys: list[str], values: Any) -> list[str]:
        return [f"{self._format_key(key)}\t{count}" for key, count in zip(keys, values)]

    def _format_key(self, key: str) -> str:
        unit = self._query.period_unit
        if not unit:
            return _escape_whitespace(key)
        period, _, value = key.partition(" ")
        if self._date_format or not period[0].isdigit():
            start = periods.parse_period(period) or 0
            period = periods.format_period(start, unit, self._date_format)
        return f"{period}\t{_escape_whitespace(value)}" if self._query.group_column else period

    def finish_output(self, output: Iterable[bytes]) -> None:
        if plot := self._create_plot():
            from streamjobs.seismic.reporting.plots import plot_counts

            lines, query = _read_output_lines(output), self._query
            plot_counts(plot, lines, query.period_unit, self._date_format, query.group_column)


def _generate_zero_counts(start: int | None, stop: int, unit: str) -> Iterator[Pair]:
    while start is not None and start < stop:
        yield periods.encode_period_key(start, unit), 0
        start = periods.get_next_period(start, unit)


def _escape_whitespace(value: str) -> str:
    return value.replace("\t", "\\t").replace("\n", "\\n")


class MagnitudeBinFormat(_PlottedFormat):
    """``magnitude<TAB>count<TAB>count at or above``. The reducer also estimates the b-value."""

    def __init__(self, bin_width: Decimal, query: Query, options: Namespace) -> None:
        super().__init__(query, options)
        self.single_part = True
        self._bin_width = bin_width

    def transform_pairs(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        bin_counts, magnitude_counts = magnitude_frequency.sum_key_counts(pairs)
        min_magnitude = self._query.magnitude_bounds[0]
        fit = estimate_b_value(magnitude_counts, self._options.completeness, min_magnitude)
        self.put_statistic(_B_VALUE_STATISTIC, fit._asdict())
        return zip(repeat(None), magnitude_frequency.build_bins(bin_counts, self._bin_width))

    def lines(self, keys: list[None], values: Any) -> list[str]:
        return [f"{magnitude:f}\t{count}\t{cumulative}" for magnitude, count, cumulative in values]

    def finish_output(self, output: Iterable[bytes]) -> str | None:
        # It is missing only if Hadoop's counter files cannot be read.
        members = get_statistics(self.run_counters).get(_B_VALUE_STATISTIC)
        fit = BValue(**members) if members else None
        if plot := self._create_plot():
            from streamjobs.seismic.reporting.magnitude_plot import plot_magnitude_frequency

            bins = [
                MagnitudeBin(Decimal(magnitude), int(count), int(cumulative))
                for magnitude, count, cumulative in map(str.split, _read_output_lines(output))
            ]
            plot_magnitude_frequency(plot, bins, self._bin_width, fit)
        return fit.format_summary() if fit and fit.rounding else None


class EventListFormat(_PlottedFormat):
    """A CSV row for each event."""

    needs_only_order = True

    def __init__(self, query: Query, options: Namespace) -> None:
        super().__init__(query, options, event_list.HEADER)

    def transform_pairs(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        return zip(_repeat_keys(pairs), repeat(1))

    def lines(self, keys: list[str], values: Any) -> list[str]:
        return [key[event_list.SORT_PREFIX_LENGTH :] for key in keys]

    def transform_arrow_batches(self, batches: Iterable[Any]) -> Iterable[Any]:
        from streamjobs.seismic.columnar.pairs import repeat_keys

        return chain.from_iterable(map(repeat_keys, batches))

    def get_arrow_lines(self, batch: Any) -> Any:
        import pyarrow.compute as pc

        return pc.binary_slice(batch["key"], event_list.SORT_PREFIX_LENGTH, 2**31 - 1)

    def finish_output(self, output: Iterable[bytes]) -> None:
        if plot := self._create_plot():
            from streamjobs.seismic.reporting.event_plot import plot_events

            plot_events(plot, event_rows.read_points(_read_output_lines(output)))


class QuakeMLFormat(_PlottedFormat):
    """One QuakeML document, with a line for each event."""

    prints_keys = False

    def __init__(self, query: Query, options: Namespace) -> None:
        super().__init__(query, options, quakeml_output.HEADER)

    def transform_pairs(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        serializer = quakeml_output.EventSerializer(self.task_context)
        for key in _repeat_keys(pairs):
            event = event_rows.parse_row(key[event_list.SORT_PREFIX_LENGTH :])
            yield None, serializer.serialize_event(event)
        self.task_context.increment(RECORDS, WRITTEN, -1)  # the footer is not a record
        yield None, quakeml_output.FOOTER

    def lines(self, keys: list[None], values: Any) -> list[str]:
        return list(values)

    def finish_output(self, output: Iterable[bytes]) -> None:
        if plot := self._create_plot():
            from streamjobs.seismic.reporting.event_plot import plot_events

            points = quakeml_output.read_points(_read_output_lines(output))
            plot_events(plot, points, self._query.output_zone)


def _repeat_keys(pairs: Iterable[Pair]) -> Iterator[str]:
    return chain.from_iterable(starmap(repeat, pairs))
