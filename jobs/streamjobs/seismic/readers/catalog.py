"""Reads one split of a tabular catalog into batches of classified rows."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import timedelta, timezone
from typing import IO

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io import non_data
from streamjobs.io.cache import BoundedCache
from streamjobs.io.csv_reader import RecordReader
from streamjobs.seismic.classifier import ClassifiedRows, RowClassifier, may_have_withdrawn_rows
from streamjobs.seismic.query import ParseOptions
from streamjobs.seismic.readers.origin_times import OriginTimeParser, OriginTimes
from streamjobs.seismic.schema import errors
from streamjobs.seismic.schema.detection import detect_schema
from streamjobs.seismic.schema.extraction import FieldsByColumn, ValueColumns
from streamjobs.seismic.schema.header import count_roles
from streamjobs.seismic.schema.time_columns import get_header_utc_offset

_Batch = tuple[list[str], FieldsByColumn]  # a block's records, and the fields that the query uses

_MAX_UNDATED_SAMPLES = 20
_NO_ROWS = ClassifiedRows([], OriginTimes([], ()), (), (), ())
ZERO_PADDED_TIMES = BoundedCache[str, str](
    lambda field: field.strip().zfill(6) if field.strip().isdecimal() else field
)


class CatalogReader:
    """Detects a catalog's schema from `file_prefix`, and reads one split of it."""

    def __init__(
        self,
        file_prefix: str,
        file_name: str,
        classifier: RowClassifier,
        options: ParseOptions,
    ) -> None:
        query = classifier.query
        self.file_name = file_name
        self.schema = detect_schema(file_prefix, file_name, query, options)
        table, time_columns = self.schema.table, self.schema.time_columns
        offset = get_header_utc_offset(table, time_columns)
        self.time_parser = OriginTimeParser(
            file_name,
            options.date_format,
            options.input_zone if offset is None else timezone(timedelta(seconds=offset)),
            query.output_zone,
            classifier.resolve_partial_date,
        )
        self.row_count = self.undated_count = self.naive_count = 0
        self.undated_example = ""
        self.classifier, self.is_strict = classifier, options.strict
        self._non_data_rule = non_data.NonDataRule(
            table.dialect.delimiter, table.header, self._parse_record, lenient=True
        )
        self._future_count = self._annotation_count = 0
        self._undated_samples: list[str] = []  # of the date field
        self._line_count: int | None = None  # read so far; known only for --strict's message

    def get_projection(self, with_status: bool) -> list[int]:
        """Return the columns that `classify_fields` needs, in order."""
        columns = {*self.schema.time_columns.date, *self.schema.time_columns.time}
        for value_columns in self.schema.value_columns.values():
            columns.update(value_columns.columns)
        if with_status and self.schema.status_column is not None:
            columns.add(self.schema.status_column)
        return sorted(columns)

    def classify_fields(self, fields: FieldsByColumn) -> ClassifiedRows | None:
        """Classify a batch of rows. Return None while the file's date order is ambiguous."""
        schema, time_columns = self.schema, self.schema.time_columns
        dates = ValueColumns(time_columns.date).extract_values(fields)
        if time_columns.convert_date:
            dates = list(map(time_columns.convert_date, dates))
        times_of_day = None
        if time_columns.time:
            times_of_day = ValueColumns(time_columns.time, ":").extract_values(fields)
            if time_columns.needs_zero_padding:
                times_of_day = ZERO_PADDED_TIMES.get_many(times_of_day)
        if (times := self.time_parser.parse_times(dates, times_of_day)) is None:
            return None
        values = {
            role: columns.extract_values(fields) for role, columns in schema.value_columns.items()
        }
        if schema.status_column is not None and schema.status_column in fields:
            values["status"] = fields[schema.status_column]
        return self.classifier.classify_rows(times, values, self.file_name)

    def add_dated_rows(self, row_count: int, naive_count: int, future_count: int) -> None:
        """Add `row_count` rows to the totals, as one line each."""
        self.row_count += row_count
        self.naive_count += naive_count
        self._future_count += future_count
        if self._line_count is not None:
            self._line_count += row_count

    def read_batches(
        self, blocks: Iterable[str], is_first_split: bool, is_last_split: bool
    ) -> Iterator[tuple[list[str], ClassifiedRows]]:
        """Yield each block's records and their classifications. The split starts outside quotes."""
        if is_first_split and self.is_strict:
            self._line_count = self.schema.table.data_start
        with ExitStack() as stack:
            spill = None  # the batches that wait for a later row to determine the date order
            for batch in self._parse_blocks(blocks, is_first_split, is_last_split):
                if not batch[0]:
                    yield [], _NO_ROWS
                    continue
                rows = self.classify_fields(batch[1])
                if rows is None:
                    spill = spill or stack.enter_context(tempfile.TemporaryFile())
                    pickle.dump(batch, spill)
                    continue
                if spill:
                    for records, fields in _read_spill(spill):
                        spilled_rows = self.classify_fields(fields)
                        assert spilled_rows
                        self._count_batch(records, fields, spilled_rows)
                        yield records, spilled_rows
                    spill = None
                self._count_batch(*batch, rows)
                yield batch[0], rows
        self._validate_totals(is_first_split and is_last_split)

    def _parse_blocks(
        self, blocks: Iterable[str], is_first_split: bool, is_last_split: bool
    ) -> Iterator[_Batch]:
        table, status_column = self.schema.table, self.schema.status_column
        reader = RecordReader(table.dialect, self.file_name)
        projection = self.get_projection(with_status=False)
        for block in table.read_data_blocks(blocks, self.file_name, is_first_split, is_last_split):
            records, columns = reader.read_columns(block, projection)
            fields = dict(zip(projection, columns))
            if status_column is not None and may_have_withdrawn_rows("".join(records)):
                fields[status_column] = [
                    row[status_column] if status_column < len(row) else ""
                    for row in table.dialect.parse_records(records)
                ]
            yield records, fields
        reader.check_complete()

    def _parse_record(self, record: str) -> list[str]:
        return next(self.schema.table.dialect.parse_records([record]), [])

    def _count_batch(
        self, records: list[str], fields: FieldsByColumn, rows: ClassifiedRows
    ) -> None:
        dates = fields[self.schema.time_columns.date[0]]
        for index in rows.undated_indexes:
            record = records[index]
            if self._non_data_rule.classify_record(record):
                continue
            self._reject_second_header(record)
            if self.is_strict:
                raise self._build_undated_error(records, index)
            self._add_undated_row(record, dates[index])
        dated_count = len(records) - len(rows.undated_indexes)
        self.add_dated_rows(dated_count, len(rows.naive_indexes), len(rows.future_indexes))
        if self._line_count is not None:
            self._line_count += _count_lines(records) - dated_count

    def _reject_second_header(self, record: str) -> None:
        if any(map(str.isdigit, record)):
            return
        if count_roles(self._parse_record(record.lstrip("\ufeff"))) > 2:
            raise JobError(
                f"{self.file_name} has a second, different header, {quote_excerpt(record)}: "
                "give each catalog as a file of its own"
            )

    def _build_undated_error(self, records: list[str], index: int) -> JobError:
        location = self.file_name
        if self._line_count is not None:
            location += f", line {self._line_count + _count_lines(records[:index]) + 1}"
        return JobError(f"{location} has no readable date: {quote_excerpt(records[index])}")

    def _add_undated_row(self, record: str, date_field: str) -> None:
        self.row_count += 1
        self.undated_count += 1
        self.undated_example = self.undated_example or quote_excerpt(record)
        if self.undated_count <= _MAX_UNDATED_SAMPLES:
            self._undated_samples.append(date_field)
            if non_data.is_annotation(self._parse_record(record), self.schema.table.width):
                self._annotation_count += 1

    def _validate_totals(self, is_whole_file: bool) -> None:
        """Raise JobError if the date order is unknown, or most dates are unreadable or future."""
        if ambiguous_date := self.time_parser.ambiguous_date:
            raise JobError(
                f"{self.file_name} never shows whether {quote_excerpt(ambiguous_date)} is "
                "day-first or month-first: pass --date-format, such as %d/%m/%Y or %m/%d/%Y"
            )
        dated_count = self.row_count - self.undated_count
        # A few footnotes under a short catalog do not make it unreadable.
        annotation_count = self._annotation_count if is_whole_file and dated_count else 0
        if self.undated_count - annotation_count > dated_count:
            diagnosis = errors.diagnose_dates(self._undated_samples, is_date_column=True)
            advice = f"one is {self.undated_example}; see --date-column and --date-format"
            raise self.schema.table.build_error(
                f"{self.file_name} has no readable date in {self.undated_count:,} of "
                f"{self.row_count:,} rows: {diagnosis or advice}"
            )
        if 2 * self._future_count > dated_count:
            raise errors.build_future_dates_error(self.schema.table, self.file_name)


def _read_spill(spill: IO[bytes]) -> Iterator[_Batch]:
    size = spill.tell()
    spill.seek(0)
    while spill.tell() < size:
        yield pickle.load(spill)


def _count_lines(records: list[str]) -> int:
    return len(records) + "".join(records).count("\n")
