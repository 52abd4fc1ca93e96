"""Reads buffers of a catalog into counts, event keys or bundles of origins."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamjobs.errors import JobError
from streamjobs.io.arrow_bytes import from_strings, get_bytes, to_strings
from streamjobs.mapreduce.batches import batch_by_size
from streamjobs.mapreduce.stage import TokenCounts
from streamjobs.seismic.association.origins import OriginEncoder
from streamjobs.seismic.association.split_filter import SplitFilter
from streamjobs.seismic.classifier import IDENTICAL_ROW, split_classification
from streamjobs.seismic.columnar import arrays, bundle_encoder, csv_columns, event_keys
from streamjobs.seismic.columnar.buffers import BufferLines, BufferResult, read_buffers
from streamjobs.seismic.columnar.classifier import ClassifiedGroups, GroupClassifier
from streamjobs.seismic.columnar.epicenters import parse_epicenters
from streamjobs.seismic.columnar.identical_rows import find_identical_rows
from streamjobs.seismic.columnar.times import TimeArrays, parse_times
from streamjobs.seismic.readers.catalog import ZERO_PADDED_TIMES, CatalogReader
from streamjobs.seismic.schema.extraction import ValueColumns

_Fields = dict[int, pa.BinaryArray]  # by column index
_MAX_COUNTED_TOKENS, _MAX_COUNTED_CHARACTERS = 100_000, 16 << 20


class EventKeys(NamedTuple):
    """Rows for --events."""

    groups: ClassifiedGroups
    keys: pa.BinaryArray  # escaped, and one for each row, even if it is dropped

    def build_classifications(self) -> pa.BinaryArray:
        """Return the classification of each row."""
        prefixes, suffixes, takes_key = zip(*map(split_classification, self.groups.classifications))
        indexes = self.groups.group_indexes
        return arrays.join_fields(
            [
                arrays.take_values(from_strings(list(prefixes)), indexes),
                arrays.clear_fields(self.keys, ~np.array(takes_key)[indexes]),
                arrays.take_values(from_strings(list(suffixes)), indexes),
            ]
        )

    def iter_token_counts(self) -> Iterator[TokenCounts]:
        return _batch_tokens(to_strings(self.build_classifications()))


class ColumnarReader:
    """Reads the regular rows of the split whose other rows `reader` reads.

    It outputs the bundles for `encoder`, if given, or else EventKeys or counts.
    """

    def __init__(
        self, reader: CatalogReader, encoder: OriginEncoder | None, row_filter: SplitFilter | None
    ) -> None:
        self._reader, self._encoder, self._row_filter = reader, encoder, row_filter
        self._query = reader.classifier.query
        self._classifier = GroupClassifier(reader.classifier, reader.file_name)
        self._outputs: list[Any] = []
        self._counts: Counter[str] = Counter()
        self._counted_characters = 0

    def read_blocks(self, blocks: Iterable[bytes], is_first_split: bool) -> Iterator[bytes]:
        """Yield the part of `blocks` that is left to the row reader."""
        return read_buffers(blocks, self._reader.schema.table, is_first_split, self._read_buffer)

    def take_outputs(self) -> list[Any]:
        """Return what has been read since the last call. Call it after each block."""
        outputs, self._outputs = self._outputs, []
        return outputs

    def flush_counts(self) -> None:
        """Move the sums of the counts to the outputs."""
        if self._counts:
            self._outputs.append(TokenCounts(list(self._counts), list(self._counts.values())))
        self._counts, self._counted_characters = Counter(), 0

    def _read_buffer(self, buffer: bytes) -> BufferResult | None:
        """Read the rows of `buffer`, and add them to the row reader's totals, or return None."""
        reader = self._reader
        if reader.time_parser.ambiguous_date:
            return None
        projection = reader.get_projection(with_status=True)
        fields = csv_columns.read_columns(buffer, reader.schema.table.dialect, projection)
        if fields is None or (times := self._parse_times(fields)) is None:
            return None
        is_read = times.is_regular
        if reader.is_strict and not is_read.all():  # its error has a line number
            return None
        if self._encoder:
            is_read = is_read & bundle_encoder.find_bundled_rows(times)
        row_indexes, other_lines = np.flatnonzero(is_read), b""
        if not len(row_indexes):
            return None
        lines = BufferLines(buffer)
        if not is_read.all():
            other_lines = get_bytes(lines.take_lines(np.flatnonzero(~is_read))).tobytes()
        values = self._extract_values(fields)
        if other_lines:
            times = times.take_rows(row_indexes)
            values = {role: values[role].filter(arrays.wrap_mask(is_read)) for role in values}

        groups, keys = self._classify_rows(times, values)
        if self._row_filter:
            indexes = find_identical_rows(self._row_filter, times, lines, row_indexes)
            if len(indexes):
                groups = groups.reclassify_rows(indexes, IDENTICAL_ROW)
        events = None if keys is None else EventKeys(groups, keys)
        if self._encoder:
            self._add_bundles(self._encoder, times, groups, events, lines.take_lines(row_indexes))
        elif events:
            self._outputs.append(events)
        else:
            self._add_counts(groups.classifications, groups.row_counts.tolist())
        reader.add_dated_rows(len(row_indexes), int(times.lacks_zone.sum()), groups.future_count)
        return BufferResult(2 * len(row_indexes) > len(is_read), other_lines)

    def _parse_times(self, fields: _Fields) -> TimeArrays | None:
        reader, time_columns = self._reader, self._reader.schema.time_columns
        dates = csv_columns.join_columns(ValueColumns(time_columns.date), fields)
        if convert_date := time_columns.convert_date:
            dates = arrays.transform_fields(dates, lambda texts: list(map(convert_date, texts)))
        times_of_day = [fields[column] for column in time_columns.time]
        if time_columns.needs_zero_padding:
            times_of_day = [arrays.transform_fields(times_of_day[0], ZERO_PADDED_TIMES.get_many)]
        try:
            return parse_times(reader.time_parser, dates, times_of_day)
        except JobError:  # the row reader raises it again, unless an earlier row has an error
            return None

    def _extract_values(self, fields: _Fields) -> dict[str, pa.BinaryArray]:
        schema = self._reader.schema
        values = {
            role: csv_columns.join_columns(columns, fields)
            for role, columns in schema.value_columns.items()
        }
        if schema.status_column is not None:
            values["status"] = fields[schema.status_column]
        return values

    def _classify_rows(
        self, times: TimeArrays, values: dict[str, pa.BinaryArray]
    ) -> tuple[ClassifiedGroups, pa.BinaryArray | None]:
        query, epicenters = self._query, None
        if "latitude" in values and "longitude" in values:
            epicenters = parse_epicenters(values["latitude"], values["longitude"])
        groups = self._classifier.classify_groups(times, values, epicenters)
        if not query.lists_events:
            return groups, None
        keys = event_keys.encode_event_keys(
            times, values, epicenters, self._reader.file_name, bool(query.output_zone)
        )
        return groups, keys

    def _add_counts(self, classifications: list[str], row_counts: Iterable[int]) -> None:
        counts = self._counts
        for classification, row_count in zip(classifications, row_counts):
            counts[classification] = counts.get(classification, 0) + row_count
        self._counted_characters += sum(map(len, classifications))
        if len(counts) > _MAX_COUNTED_TOKENS or self._counted_characters > _MAX_COUNTED_CHARACTERS:
            self.flush_counts()

    def _add_bundles(
        self,
        encoder: OriginEncoder,
        times: TimeArrays,
        groups: ClassifiedGroups,
        events: EventKeys | None,
        records: pa.BinaryArray,
    ) -> None:
        if events:
            classifications, indexes = events.build_classifications(), np.arange(len(records))
        else:
            classifications, indexes = arrays.encode_dictionary(
                from_strings(groups.classifications)
            )
            indexes = indexes[groups.group_indexes]
        tokens = bundle_encoder.encode_bundles(
            encoder, times.utc_micros, classifications, indexes, records
        )
        self._outputs += _batch_tokens(tokens)


def _batch_tokens(tokens: list[str]) -> Iterator[TokenCounts]:
    return (TokenCounts(batch, [1] * len(batch)) for batch in batch_by_size(tokens))
