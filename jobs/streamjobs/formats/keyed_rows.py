"""The general rule of `Rows`, which makes a record of each row of a table or of JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import count, repeat
from typing import Any

from streamjobs.errors import JobError, RestartRequired, quote_excerpt
from streamjobs.formats.dropped_output import (
    Record,
    add_copies,
    copy_dropped_rows,
    format_text_records,
)
from streamjobs.formats.lines import DroppedRows, Lines, read_rows
from streamjobs.formats.row_batches import RowBatch
from streamjobs.formats.row_ranks import RowRanker
from streamjobs.formats.validation import (
    DelimiterValidator,
    JsonPathValidator,
    KeyTypeValidator,
    VersionColumnValidator,
)
from streamjobs.io import jsonl
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.key_types import TEXT, create_key_parser
from streamjobs.io.keys import KeyParsers, KeyRule
from streamjobs.io.rows import RowReader
from streamjobs.io.splits import ParquetSplitReader, SplitReader
from streamjobs.mapreduce.functions import EXCLUDED
from streamjobs.mapreduce.stage import Flush, TokenCounts

_KEY_TYPES_HINT = "key types"


class KeyedRows(Lines):
    """Gives the mapper each row as ``(key, rank, line)``, and its count.

    Among rows with equal keys, the row to keep has the least rank: by default, the first row.

    Identical lines of text are counted first, and `parse_records` makes one record for them all.
    Where a row's file matters, as its columns or its name do, `tokens` makes each row's record.

    :param rule: defines the key
    :param keep_last: the last row has the least rank
    :param latest: the row with the greatest value in this field has the least rank. Input order
        breaks ties.
    :param date_format: the ``strptime`` format of `latest`
    :param exclude: paths of side input. Each key there becomes a record with the least possible
        rank, the line EXCLUDED and a count of 0.
    :param keep_updates: such a record is instead ranked by `latest`, and wins ties
    :param strict: a row whose key is unreliable fails the job
    :param encodes_rows: the input must be Parquet, and a line is a row's bytes, for `ParquetParts`
    :param copies_rows: each row is followed by a copy, for `DroppedRowWriter`
    """

    has_ranks = True
    has_arrow_pairs = True  # in the subclass `Rows`

    def __init__(
        self,
        rule: KeyRule,
        *,
        header: bool = False,
        skip_blank: bool = False,
        keep_last: bool = False,
        latest: str | None = None,
        date_format: str | None = None,
        exclude: Sequence[str] = (),
        keep_updates: bool = False,
        strict: bool = False,
        encodes_rows: bool = False,
        copies_rows: bool = False,
    ) -> None:
        super().__init__(header=header, skip_blank=skip_blank or rule.json, table=rule)
        self.side_input_paths = exclude
        self.expects_parquet = encodes_rows
        self.partitions_by_prefix = self.copies_rows = copies_rows
        self.keeps_last, self._keeps_updates, self._is_strict = keep_last, keep_updates, strict
        self._version_field, self._date_format = latest, date_format
        if not rule.json:
            self._fields = [*rule.fields, latest] if latest else rule.fields
        has_names = not all(field.isdecimal() for field in self._fields)
        self.reads_tables |= has_names or bool(self._fields and rule.delimiter is None)
        self._reader = RowReader("", "\t")  # splits the lines that `parse_records` gets
        # Counting keeps only the order of first occurrences, so `keep_last` needs this.
        self._last_record_indexes: dict[str, int] = {}

    def tokens(self, split: SplitReader) -> Iterator[list[Any]]:
        self._check_format(split)
        return self._read_lines(split) if self._counts_lines(split) else self._read_records(split)

    def tokenize_splits(
        self, splits: Iterable[SplitReader]
    ) -> Iterator[list[str] | TokenCounts | Flush]:
        for split in splits:
            if self._counts_lines(split):
                yield from self.tokens(split)
            else:
                row_count = 0 if self._is_side_input(split) else 1
                for records in self.tokens(split):
                    yield TokenCounts(records, [row_count] * len(records))

    def parse_records(
        self, tokens: list[Any], counts: Any, record_indexes: range
    ) -> tuple[Any, Any]:
        if not tokens or not isinstance(tokens[0], str):
            return tokens, counts
        positions: Iterable[int] = record_indexes
        if self.keeps_last:
            pop_index = self._last_record_indexes.pop
            positions = [-pop_index(line, index) for line, index in zip(tokens, record_indexes)]
        return self._parse_lines(tokens, counts, record_indexes, positions), counts

    def validate_metadata(self) -> None:
        VersionColumnValidator(self.context).validate_column()
        super().validate_metadata()
        DelimiterValidator(self.context).validate_delimiters()
        JsonPathValidator(self.context).validate_paths()
        key_types = KeyTypeValidator(self.context, self._rule.fields).validate_types()
        if key_types and _KEY_TYPES_HINT not in self.config.input_hints:
            hint = json.dumps(list(key_types.items()))
            raise RestartRequired(_KEY_TYPES_HINT, hint, "with the key types of its Parquet files")
        self._ranker.validate_versions()

    def _is_side_input(self, split: SplitReader) -> bool:
        return bool(self.side_input_paths) and split.file_index >= self.config.file_count

    def _check_format(self, split: SplitReader) -> None:
        if self._rule.json and (split.is_parquet or is_workbook(split.name)):
            raise JobError(f"{split.name} is a table, not JSON Lines: leave out --json")
        needs_schema = self.expects_parquet and not self._is_side_input(split)
        if needs_schema and not split.is_parquet and split.read_prefix():
            raise JobError(
                f"{split.name} is not Parquet, so it has no schema for Parquet output: "
                "pass --output-format text"
            )

    def _get_version_field(self, split: SplitReader) -> str | None:
        needs_version = self._keeps_updates or not self._is_side_input(split)
        return self._version_field if needs_version else None

    def _counts_lines(self, split: SplitReader) -> bool:
        """Return whether identical lines of `split` are counted before they become records."""
        needs_file = self._is_strict or self.copies_rows or self.expects_parquet
        has_other_columns = self.config.has_binary_tables or self.headers.united
        return not (
            needs_file or has_other_columns or split.is_parquet or self._is_side_input(split)
        )

    def _read_lines(self, split: SplitReader) -> Iterator[list[str]]:
        """Yield the lines of `split`. `parse_records` extracts the keys of the distinct ones."""
        if not (reader := self._open_counted_text(split)):
            return
        record_index = split.first_record_index + 1  # not 0, which negation would not change
        for lines in self._read_text_rows(reader, split, None):
            if self.keeps_last:
                self._last_record_indexes.update(zip(lines, count(record_index)))
                record_index += len(lines)
            yield lines

    def _open_counted_text(self, split: SplitReader) -> RowReader | None:
        """Return the reader of `split`, or None if the job will fail or restart."""
        reader, version_field = self._open_text(split)
        if version_field != self._version_field:
            return None
        # An empty file has no header, and a file with a single column shows no delimiter.
        if reader.header or (reader.is_csv and not self._reader.header):
            self._reader = reader
        return reader

    def _parse_lines(
        self,
        lines: list[str],
        counts: list[int],
        record_indexes: Sequence[int],
        positions: Iterable[int],
    ) -> Iterator[Record]:
        row_keys = self._rule.extract_keys(lines, self._reader, self._version_field)
        batch = RowBatch.from_text(row_keys, lines, lines)
        ranks = self._ranker.rank_rows(batch, counts, record_indexes, positions)
        return zip(row_keys.keys, ranks, lines)

    def _read_records(self, split: SplitReader) -> Iterator[list[Record]]:
        is_side_input = self._is_side_input(split)
        dropped_rows: DroppedRows | None = [] if self.copies_rows and not is_side_input else None
        dropped_index = split.first_record_index + 1
        for batch, record_indexes in self._read_batches(split, dropped_rows):
            records = self._build_records(split, batch, record_indexes)
            if self.copies_rows:
                json_values = () if is_side_input else batch.format_records()
                records = add_copies(records, json_values, split.name, record_indexes)
            if dropped_rows:
                reasons, texts = zip(*dropped_rows)
                json_values = texts if split.is_parquet else format_text_records(texts)
                records += copy_dropped_rows(reasons, json_values, split.name, dropped_index)
                dropped_index += len(dropped_rows)
                dropped_rows.clear()
            yield records

    def _read_batches(
        self, split: SplitReader, dropped_rows: DroppedRows | None
    ) -> Iterator[tuple[RowBatch, range]]:
        """Yield each batch of `split`, with the record indexes of its rows."""
        if isinstance(split, ParquetSplitReader):
            batches = self._read_parquet_batches(split, dropped_rows)
        else:
            batches = self._read_text_batches(split, dropped_rows)
        next_index = split.first_record_index + 1
        for batch in batches:
            yield batch, range(next_index, next_index := next_index + len(batch.row_keys.keys))

    def _read_parquet_batches(
        self, split: ParquetSplitReader, dropped_rows: DroppedRows | None, use_arrow: bool = False
    ) -> Iterator[Any]:
        """Yield a `RowBatch` or, with `use_arrow`, perhaps an `ArrowRowBatch` for each batch."""
        rule, is_side_input = self._rule, self._is_side_input(split)
        with split.open_table() as table:
            from streamjobs.formats.parquet_rows import ParquetRowReader

            context = None if is_side_input else self.context
            reader = ParquetRowReader(table, split, self.headers, context)
            KeyTypeValidator(self.context, rule.fields).add_file(split, reader.get_key_types(rule))
            version_path = None
            if version_field := self._get_version_field(split):
                with VersionColumnValidator(self.context).find_column(split, is_side_input):
                    version_path = table.get_path(version_field)
            if is_side_input:
                yield from reader.read_keys(
                    rule, version_path, self._skip_blank, use_arrow=use_arrow
                )
            else:
                yield from reader.read_keyed_rows(
                    rule,
                    version_path,
                    self.expects_parquet,
                    self._skip_blank,
                    dropped_rows,
                    use_arrow=use_arrow,
                )

    def _read_text_batches(
        self, split: SplitReader, dropped_rows: DroppedRows | None
    ) -> Iterator[RowBatch]:
        reader, version_field = self._open_text(split)
        convert_lines = self.headers.create_line_converter(reader, self._is_side_input(split))
        parse_rows = partial(self._parse_text, split, reader, version_field, convert_lines)
        return map(parse_rows, self._read_text_rows(reader, split, dropped_rows))

    def _parse_text(
        self,
        split: SplitReader,
        reader: RowReader,
        version_field: str | None,
        convert_lines: Callable[[list[str]], list[str]],
        rows: list[str],
    ) -> RowBatch:
        if rows:
            self._add_text_key_types(split)
        lines = convert_lines(rows)
        row_keys = self._rule.extract_keys(rows, reader, version_field, lines, self._key_parsers)
        return RowBatch.from_text(row_keys, rows, lines)

    def _open_text(self, split: SplitReader) -> tuple[RowReader, str | None]:
        """Return the reader of `split`, and the version field if its file has one to read."""
        is_side_input, reader = self._is_side_input(split), None
        version_field = self._get_version_field(split)
        key_fields = () if self._rule.json else self._rule.fields
        if version_field and key_fields:
            # Unless something else shows that there is a header, the column must exist.
            may_be_absent = self._has_header or not all(map(str.isdecimal, key_fields))
            validator = VersionColumnValidator(self.context)
            with validator.find_column(split, is_side_input) if may_be_absent else nullcontext():
                reader = self._create_reader(split, [*key_fields, version_field])
        if not (reader or self._rule.json):
            version_field = None
        reader = reader or self._create_reader(split, key_fields)
        self.headers.add_header(reader, split, is_side_input)
        return reader, version_field

    def _create_reader(self, split: SplitReader, fields: Sequence[str]) -> RowReader:
        reader = super()._create_reader(split, fields)
        if fields and not (self._rule.delimiter or is_workbook(split.name)):
            validator = DelimiterValidator(self.context)
            reader = validator.resolve_reader(reader, split, fields, self._is_side_input(split))
        if reader.header:
            for field in fields:
                reader.get_column_index(field)  # fails early if the column is missing
        return reader

    def _read_text_rows(
        self, reader: RowReader, split: SplitReader, dropped_rows: DroppedRows | None
    ) -> Iterator[list[str]]:
        context = None if self._is_side_input(split) else self.context
        for rows in read_rows(reader, split, context, self._skip_blank, dropped_rows):
            if self._rule.json:
                jsonl.check_depth(rows, split.name)
            yield rows

    @cached_property
    def _key_parsers(self) -> KeyParsers:
        key_types = json.loads(self.config.input_hints.get(_KEY_TYPES_HINT, "[]"))
        return {field_index: create_key_parser(key_type) for field_index, key_type in key_types}

    def _build_records(
        self, split: SplitReader, batch: RowBatch, record_indexes: Sequence[int]
    ) -> list[Record]:
        keys, key_errors = batch.row_keys[:2]
        if self._is_strict and key_errors:
            index = min(key_errors)
            raise JobError(
                f"{split.name} has a row with {key_errors[index]}, which --strict rejects: "
                + quote_excerpt(batch.get_text(index))
            )
        counts = [1] * len(keys)
        self._count_side_rows(split, len(keys))
        if self._is_side_input(split):
            ranks = self._ranker.rank_side_rows(batch, record_indexes)
            return list(zip(keys, ranks, repeat(EXCLUDED)))
        positions = (-index for index in record_indexes) if self.keeps_last else record_indexes
        return list(
            zip(keys, self._ranker.rank_rows(batch, counts, record_indexes, positions), batch.lines)
        )

    def _count_side_rows(self, split: SplitReader, row_count: int) -> None:
        if self._is_side_input(split):
            self.context.increment("read", "rows of --exclude", row_count)

    def _add_text_key_types(self, split: SplitReader) -> None:
        if self.config.has_binary_tables:
            KeyTypeValidator(self.context, self._rule.fields).add_file(split, repeat(TEXT))

    @cached_property
    def _ranker(self) -> RowRanker:
        return self._create_ranker()

    def _create_ranker(self) -> RowRanker:
        return RowRanker(
            self.context, self.config, self._version_field, self._date_format, self._keeps_updates
        )
