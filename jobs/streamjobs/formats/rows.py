"""The input format for the keyed rows of tables and JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from streamjobs.formats.headers import keep_lines
from streamjobs.formats.keyed_rows import KeyedRows
from streamjobs.formats.row_batches import ArrowRowBatch
from streamjobs.formats.validation import (
    JsonPathValidator,
)
from streamjobs.io.splits import ParquetSplitReader, SplitReader

if TYPE_CHECKING:
    import pyarrow as pa

    from streamjobs.formats.row_copies import RowCopier
    from streamjobs.formats.row_pairs import PairBuilder
    from streamjobs.io.extraction_policy import ExtractionPolicy
    from streamjobs.io.row_counter import RowCounter
    from streamjobs.mapreduce.functions import GetDropReasons

_COUNTER_MEMORY_DIVISOR = 6  # merging copies the counter's rows, and the task has its own buffer
# After an array with a smaller fraction of regular rows, this many go straight to the general rule.
_MIN_REGULAR_FRACTION, _BYPASSED_ARRAY_COUNT = 0.1, 7


class Rows(KeyedRows):
    """Gives the mapper each row as ``(key, rank, line)``. `KeyedRows` has the parameters.

    On large input, regular rows are read a column at a time, and `KeyedRows` parses the others.
    """

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[pa.RecordBatch]:
        from streamjobs.formats.row_pairs import PairBuilder
        from streamjobs.io.extraction_policy import ExtractionPolicy
        from streamjobs.io.row_counter import RowCounter

        # A ranker takes rows in input order, so regular and other rows have one each, as tasks do.
        builder = PairBuilder(self._create_ranker(), self.keeps_last, self.expects_parquet)
        counter = RowCounter(self.config.memory_limit // _COUNTER_MEMORY_DIVISOR)
        # Finding a field skips long strings, but canonicalizing a whole value scans them.
        policy = ExtractionPolicy(self._rule.json and not self._rule.fields)
        for split in splits:
            self._check_format(split)
            if isinstance(split, ParquetSplitReader):
                yield from self._read_parquet_pairs(split, builder)
            else:
                yield from self._read_text_pairs(split, builder, counter, policy)
        yield from self._drain_counter(counter, builder)

    def reduce_arrow_copies(
        self, batches: Iterator[pa.RecordBatch], get_drop_reasons: GetDropReasons | None
    ) -> Iterator[pa.RecordBatch]:
        from streamjobs.formats.dropped_columns import CopyReducer

        return CopyReducer(self.context, get_drop_reasons).reduce_batches(batches)

    def _read_parquet_pairs(
        self, split: ParquetSplitReader, builder: PairBuilder
    ) -> Iterator[pa.RecordBatch]:
        is_side_input, next_index = self._is_side_input(split), split.first_record_index + 1
        copier = self._create_copier(split)
        dropped_rows = copier.dropped_rows if copier and not is_side_input else None
        for batch in self._read_parquet_batches(split, dropped_rows, use_arrow=True):
            if copier:
                yield from copier.drain_dropped_rows()
            is_arrow = isinstance(batch, ArrowRowBatch)
            row_count = len(batch.keys if is_arrow else batch.row_keys.keys)
            record_indexes = range(next_index, next_index := next_index + row_count)
            if not row_count:
                continue
            if is_arrow:
                self._count_side_rows(split, row_count)
                pairs = builder.build_from_parquet(batch, record_indexes, is_side_input)
            else:
                records = self._build_records(split, batch, record_indexes)
                pairs = builder.build_from_records(records, None, is_side_input)
            yield copier.copy_rows(pairs, batch.format_records) if copier else pairs

    def _read_text_pairs(
        self,
        split: SplitReader,
        builder: PairBuilder,
        counter: RowCounter,
        policy: ExtractionPolicy,
    ) -> Iterator[pa.RecordBatch]:
        from streamjobs.formats import row_arrays, row_pairs
        from streamjobs.io.arrow_keys import extract_key_columns

        is_side_input, counts_lines = self._is_side_input(split), self._counts_lines(split)
        if not counts_lines:
            reader, version_field = self._open_text(split)
        elif counted_reader := self._open_counted_text(split):
            reader, version_field = counted_reader, self._version_field
        else:
            return
        convert_lines = self.headers.create_line_converter(reader, is_side_input)
        has_plain_keys = convert_lines is keep_lines and not self._key_parsers
        context, next_index = None if is_side_input else self.context, split.first_record_index + 1
        copier, bypass_count = self._create_copier(split), 0
        dropped_rows = copier.dropped_rows if copier and not is_side_input else None
        arrays = row_arrays.read_row_arrays(reader, split, context, self._skip_blank, dropped_rows)
        for rows in arrays:
            if copier:
                yield from copier.drain_dropped_rows()
            if not len(rows):
                continue
            record_indexes = range(next_index, next_index := next_index + len(rows))
            columns = None
            if bypass_count:
                bypass_count -= 1
            elif has_plain_keys and policy.prefers_columns(rows, counts_lines):
                columns = extract_key_columns(self._rule, rows, reader, version_field)
                if not columns or len(columns.keys) < _MIN_REGULAR_FRACTION * len(rows):
                    bypass_count = _BYPASSED_ARRAY_COUNT
            if columns:
                self._report_regular_rows(split, len(columns.keys), version_field)
                pairs = builder.build_from_text(rows, columns, record_indexes, is_side_input)
                yield copier.copy_rows(pairs, None) if copier else pairs
                if len(columns.keys) == len(rows):
                    continue
            is_irregular = row_pairs.find_irregular_rows(rows, columns)
            if self._rule.json:
                row_arrays.check_json_depth(rows, is_irregular, split.name)
            if counts_lines:
                if counter.add_rows(rows, is_irregular, record_indexes.start):
                    yield from self._drain_counter(counter, builder)
                continue
            for texts, indexes in row_pairs.select_rows(rows, record_indexes, is_irregular):
                batch = self._parse_text(split, reader, version_field, convert_lines, texts)
                records = self._build_records(split, batch, indexes)
                pairs = builder.build_from_records(records, None, is_side_input)
                format_records = None if convert_lines is keep_lines else batch.format_records
                yield copier.copy_rows(pairs, format_records) if copier else pairs

    def _create_copier(self, split: SplitReader) -> RowCopier | None:
        if not self.copies_rows:
            return None
        from streamjobs.formats.row_copies import RowCopier

        return RowCopier(split, self.context, self.expects_parquet)

    def _report_regular_rows(
        self, split: SplitReader, row_count: int, version_field: str | None
    ) -> None:
        """Record what `_parse_text` and `_build_records` would for rows with no key errors."""
        self._count_side_rows(split, row_count)
        self._add_text_key_types(split)
        if self._rule.json:
            paths = [*self._rule.fields, version_field] if version_field else self._rule.fields
            input_name = "--exclude" if self._is_side_input(split) else "the input"
            JsonPathValidator(self.context).add_rows(
                dict.fromkeys(paths, True), [""], 0, input_name
            )

    def _drain_counter(self, counter: RowCounter, builder: PairBuilder) -> Iterator[pa.RecordBatch]:
        for lines, counts, first_indexes, last_indexes in counter.drain_rows():
            positions = [-index for index in last_indexes] if self.keeps_last else first_indexes
            records = self._parse_lines(lines, counts, first_indexes, positions)
            yield builder.build_from_records(records, counts, False)
