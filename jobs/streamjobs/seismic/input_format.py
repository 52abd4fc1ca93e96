"""The input format of the earthquakes job."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from streamjobs.errors import quote_excerpt
from streamjobs.formats import InputFormat
from streamjobs.io.blocks import from_bytes, peek_prefix
from streamjobs.io.escaping import unescape_key
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.stage import Reducer, TokenCounts
from streamjobs.seismic.association import split_filter
from streamjobs.seismic.association.origins import OriginEncoder
from streamjobs.seismic.association.reducer import associate_origins
from streamjobs.seismic.assumed_zones import AssumedZones, annotate_zone_counters
from streamjobs.seismic.classifier import Event, RowClassifier, parse_classification
from streamjobs.seismic.query import ParseOptions, PerFileOptions, Query
from streamjobs.seismic.readers import documents
from streamjobs.seismic.readers.catalog import CatalogReader
from streamjobs.seismic.readers.origin_times import build_mixed_order_error

_DATE_ORDER_KEY, _TYPE_KEY = "date order", "type"  # of task metadata
_UNKNOWN_TYPE_COUNTER = "counted", "unknown types"
_MAX_LISTED_TYPES = 10


class Catalogs(InputFormat):
    """Gives the mapper each distinct `Event` that counts. An event in two files counts once."""

    reads_tables = can_use_arrow = True

    def __init__(
        self,
        query: Query,
        parse_options: ParseOptions,
        per_file_options: PerFileOptions | None = None,
    ) -> None:
        self.map_side_combine = not query.lists_events
        self.has_distinct_keys = query.lists_events
        self._query, self._parse_options = query, parse_options
        self._per_file_options = per_file_options or PerFileOptions()
        self._get_classifier = cache(partial(RowClassifier, query))  # by `max_day`
        self._assumed_zones = AssumedZones()
        self._unknown_types: list[str] = []  # the first few, in byte order

    @property
    def _associates_events(self) -> bool:
        config = self.config
        is_needed = config.file_count > 1 or split_filter.UNORDERED_HINT in config.input_hints
        return is_needed and not self._query.all_rows

    @property
    def has_arrow_pairs(self) -> bool:  # type: ignore[override]
        """Whether each row is a key. Counts and bundles are few, so lists cost less for them."""
        return self._query.lists_events and not self._associates_events

    def get_pre_stages(self) -> Sequence[Reducer]:
        return [associate_origins] if self._associates_events else []

    @property
    def query(self) -> Query:
        return self._query

    def read_table(self, split: SplitReader) -> tuple[str, Iterator[bytes], ParseOptions]:
        """Return the prefix and the blocks of `split` as delimited text, and its file's options."""
        options = self._per_file_options.apply_values(
            self._parse_options, split.name, self.config.unmatched_globs
        )
        file_prefix, blocks = split.read_prefix(), split.iter_bytes()
        split.record_count = 0
        if csv_blocks := documents.convert_to_csv(split):
            file_prefix, blocks = peek_prefix(csv_blocks)
        if csv_blocks or split.is_parquet:
            options = options._replace(delimiter=",")
        return file_prefix, blocks, options

    def read_for_upload(self, split: SplitReader) -> Iterable[bytes]:
        csv_blocks = documents.convert_to_csv(split)
        return csv_blocks if csv_blocks and documents.needs_obspy(split) else split.iter_bytes()

    def tokens(self, split: SplitReader) -> Iterator[list[str]]:
        return self._tokenize_split(split, None)

    def tokenize_splits(self, splits: Iterable[SplitReader]) -> Iterator[Any]:
        should_use_arrow = cache(self.should_use_arrow)
        for split in splits:
            for output in self._tokenize_split(split, should_use_arrow):
                if isinstance(output, (list, TokenCounts)):
                    yield output
                else:  # EventKeys, where a subclass has its own mapper
                    yield from output.iter_token_counts()

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[Any]:
        from streamjobs.seismic.columnar import pairs

        for split in splits:
            for output in self._tokenize_split(split, lambda: True):
                yield pairs.build_event_batch(output, self.parse_records)

    def _tokenize_split(
        self, split: SplitReader, should_use_arrow: Callable[[], bool] | None
    ) -> Iterator[Any]:
        """Yield lists of classifications or, for association, of encoded origins.

        Unless `should_use_arrow` is None, regular buffers give the outputs of a ColumnarReader.
        """
        file_prefix, blocks, options = self.read_table(split)
        associates, compares_rows = self._associates_events, not self._query.all_rows
        classifier = self._get_classifier(options.max_day)
        reader = CatalogReader(file_prefix, split.name, classifier, options)
        encoder = OriginEncoder(reader, split.file_index) if compares_rows else None
        row_filter = fast_path = None
        if encoder and not associates:
            if encoder.get_schema().has_epicenters:
                row_filter = split_filter.SplitFilter(encoder, self.config.memory_limit // 4)
            encoder = None
        if should_use_arrow and should_use_arrow():
            from streamjobs.seismic.columnar.reader import ColumnarReader

            fast_path = ColumnarReader(reader, encoder, row_filter)
            blocks = fast_path.read_blocks(blocks, split.is_first)
        batches = reader.read_batches(map(from_bytes, blocks), split.is_first, split.is_last)
        for records, rows in batches:
            if encoder:
                yield encoder.encode_rows(records, rows)
            else:
                if row_filter:
                    row_filter.mark_identical_rows(records, rows)
                yield rows.drop_undated(rows.classifications)
            if fast_path:
                yield from fast_path.take_outputs()
        if fast_path:
            fast_path.flush_counts()
            yield from fast_path.take_outputs()
        if row_filter and not split.is_whole_file:
            row_filter.report_time_range(self.context, split.first_record_index)
        self._report_split(split, reader, options)

    def _report_split(
        self, split: SplitReader, reader: CatalogReader, options: ParseOptions
    ) -> None:
        split.record_count = reader.row_count
        if reader.time_parser.input_zone is options.input_zone:  # the header states no zone
            zone_name = str(options.input_zone or "")
            self._assumed_zones.add_rows(self.context, zone_name, split.name, reader.naive_count)
        if reader.undated_count:
            self.context.warn(
                "with no readable date",
                "left out",
                reader.undated_count,
                f"{reader.undated_example} in {split.name}",
                split.first_record_index,
            )
        parser = reader.time_parser
        if parser.date_order is not None and not split.is_whole_file:
            key = _DATE_ORDER_KEY, split.name, parser.date_order
            self.context.put_metadata(key, (split.first_record_index, parser.date_order_evidence))

    def parse_records(
        self, tokens: list[str], counts: Any, record_indexes: range
    ) -> tuple[list[Event], Any]:
        """Return the events that count, with their `counts`. Report the others as dropped."""
        events, event_counts = [], []
        for classification, count in zip(tokens, counts):
            group_key, drop_reason, unknown_type = parse_classification(classification)
            if drop_reason:
                self.context.count_dropped(drop_reason, count)
                continue
            events.append(Event(group_key))
            event_counts.append(count)
            if unknown_type:
                self._report_unknown_type(unknown_type, count)
        return events, event_counts

    def _report_unknown_type(self, event_type: str, count: int) -> None:
        self.context.increment(*_UNKNOWN_TYPE_COUNTER, count)
        self._unknown_types = sorted({*self._unknown_types, event_type})[: _MAX_LISTED_TYPES + 1]
        if event_type in self._unknown_types:
            self.context.put_metadata((_TYPE_KEY, event_type), 0)

    def validate_metadata(self) -> None:
        """Check that the splits of each file agree, and list assumed zones and unknown types."""
        orders = self.context.get_metadata(_DATE_ORDER_KEY)
        for file_name, _ in orders:
            if (file_name, 0) in orders and (file_name, 1) in orders:
                evidence = {order: orders[file_name, order][1] for order in (0, 1)}
                raise build_mixed_order_error(file_name, evidence)
        split_filter.validate_time_ranges(self.context)
        annotate_zone_counters(self.context)
        if types := sorted(name for (name,) in self.context.get_metadata(_TYPE_KEY)):
            names = [quote_excerpt(unescape_key(name)) for name in types[:_MAX_LISTED_TYPES]]
            if len(types) > _MAX_LISTED_TYPES:
                names.append("...")
            self.context.annotate_counter(*_UNKNOWN_TYPE_COUNTER, ", ".join(names))
