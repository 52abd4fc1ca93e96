"""Earthquakes per date: the mapper emits each event's date, and the reducer sums the counts."""

from __future__ import annotations

from collections.abc import Iterator

from streamjobs import Job, PassRecord, Sum, runs_as
from streamjobs.formats import OutputFormat
from streamjobs.seismic import options
from streamjobs.seismic.classifier import Event
from streamjobs.seismic.input_format import Catalogs
from streamjobs.seismic.reporting.output_formats import create_output_format

Totals = Iterator[tuple[str, int]]


class Earthquakes(Job):
    """Print date<TAB>count for earthquake catalogs, in any mix of formats.

    example: python jobs/earthquakes.py -r local --min-magnitude 5 --per month catalogs/
    """

    def configure_args(self) -> None:
        super().configure_args()
        options.add_options(self)

    def check_options(self) -> None:
        if message := options.find_usage_error(self.options):
            self.arg_parser.error(message)

    def prepare(self) -> options.BroadcastValues:
        return options.prepare_broadcast(self.options)

    def input_format(self) -> Catalogs:
        broadcast = self.plan.prepared
        return Catalogs(
            options.build_query(self.options, broadcast),
            options.build_parse_options(self.options, broadcast),
            options.build_per_file_options(broadcast),
        )

    @runs_as(PassRecord())
    def mapper(self, event: Event, count: int) -> Totals:
        # Catalogs has left out blasts, and whatever is outside the filters.
        yield event.group_key, count

    @runs_as(Sum())
    def combiner(self, date: str, counts: Iterator[int]) -> Totals:
        yield date, sum(counts)

    @runs_as(Sum())
    def reducer(self, date: str, counts: Iterator[int]) -> Totals:
        yield date, sum(counts)

    def output_format(self) -> OutputFormat:
        query = options.build_query(self.options, self.plan.prepared)
        return create_output_format(query, self.options)

    def run_job(self) -> None:
        if self.options.explain:
            from streamjobs.seismic.explain.command import run_explain

            run_explain(self)
        else:
            super().run_job()


if __name__ == "__main__":
    Earthquakes.run()
