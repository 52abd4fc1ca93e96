"""Explains one catalog, by reading its start with the job's own reader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io import compression
from streamjobs.io.blocks import from_bytes
from streamjobs.io.splits import SplitReader
from streamjobs.io.timestamps import DATE_ORDERS
from streamjobs.seismic.classifier import RowClassifier
from streamjobs.seismic.explain.layout import Explanation, shorten_text, wrap_items
from streamjobs.seismic.explain.rows import RowSample
from streamjobs.seismic.input_format import Catalogs
from streamjobs.seismic.query import ParseOptions, Query
from streamjobs.seismic.readers import documents
from streamjobs.seismic.readers.catalog import CatalogReader
from streamjobs.seismic.readers.origin_times import OriginTimeParser
from streamjobs.seismic.readers.time_evidence import describe_origin_times
from streamjobs.seismic.schema.date_encodings import OriginTimeColumns
from streamjobs.seismic.schema.detection import detect_catalog_table
from streamjobs.seismic.schema.header import CatalogTable
from streamjobs.seismic.schema.value_columns import ROLES, choose_columns, find_depth_unit

_MAX_DATED_ROWS = 10_000  # more are read only while the date order is unknown
_MAX_LISTED_COLUMNS = 200
_DELIMITER_NAMES = {",": "comma", "\t": "tab", ";": "semicolon", " ": "runs of spaces"}
_BINARY_FORMATS = ("Parquet", "Excel")


def explain_catalog(
    explanation: Explanation, catalogs: Catalogs, split: SplitReader, encoding: str
) -> None:
    """Fill `explanation` with what is known of `split`, and raise any error that the job would."""
    lines = explanation.file_lines
    lines.append(("encoding", encoding))
    format_name = documents.get_format_name(split)
    suffix = os.path.splitext(split.name)[1].lower()
    is_compressed = suffix in compression.SUFFIXES and not split.is_parquet
    lines.insert(0, ("format", f"{format_name}, in {suffix}" if is_compressed else format_name))
    if format_name in _BINARY_FORMATS:
        lines.pop()  # --encoding does not apply

    file_prefix, blocks, options = catalogs.read_table(split)
    table, time_columns = detect_catalog_table(file_prefix, split.name, options)
    is_text = format_name not in _BINARY_FORMATS and file_prefix == split.read_prefix()
    if is_text and table.has_undecodable_header:
        lines[-1] = "encoding", f"{encoding}, but the header is not valid in it; see --encoding"
    lines += _describe_text_layout(table) if is_text else []
    _explain_columns(explanation, table)
    if isinstance(time_columns, JobError):
        raise time_columns

    _explain_times(explanation, table, time_columns, options, format_name)

    def create_reader(query: Query, reader_options: ParseOptions) -> CatalogReader:
        classifier = RowClassifier(query, options.max_day)
        return CatalogReader(file_prefix, split.name, classifier, reader_options)

    query = catalogs.query
    try:
        reader = create_reader(query, options)
    except JobError:  # a role has no usable column, but the other values can still be shown
        with suppress(JobError):
            query = Query(all_rows=True, output_zone=query.output_zone)
            reader = create_reader(query, options._replace(column_names={}))
            _explain_rows(explanation, reader, blocks, options, RowSample(table, False))
        raise
    _explain_rows(explanation, reader, blocks, options, RowSample(table, True))


def _describe_text_layout(table: CatalogTable) -> list[tuple[str, str]]:
    delimiter = table.dialect.delimiter
    header = "none; the format implies the columns" if table.header else "none"
    if table.header_lines:
        header = f"line {table.header_lines.start + 1}"
    return [("delimiter", _DELIMITER_NAMES.get(delimiter, repr(delimiter))), ("header", header)]


def _explain_columns(explanation: Explanation, table: CatalogTable) -> None:
    """List the columns of `table`, and the choice for each role but the origin time."""
    names = [_format_columns(table, [column]) for column in range(table.width)]
    if len(names) > _MAX_LISTED_COLUMNS:
        names[_MAX_LISTED_COLUMNS:] = [f"{len(names) - _MAX_LISTED_COLUMNS:,} more"]
    explanation.file_lines += wrap_items("columns", names or ["none"])
    for role in ROLES:
        choice = choose_columns(table, role)
        text = f"{_format_columns(table, choice.columns) or 'none'}: {choice.evidence}"
        if choice.error:
            text += f"; unreadable, because the file {choice.error}"
        explanation.role_lines.append((role, text))
        explanation.role_lines += _list_candidates(table, [[each] for each in choice.other_columns])
    if depth_unit := find_depth_unit(table):
        unit = "not known" if depth_unit.is_ambiguous else depth_unit.unit
        explanation.unit_lines.append(("depth unit", f"{unit}: {depth_unit.evidence}"))


def _explain_times(
    explanation: Explanation,
    table: CatalogTable,
    columns: OriginTimeColumns,
    options: ParseOptions,
    format_name: str,
) -> None:
    evidence = describe_origin_times(table, columns, options, format_name)
    source = ": given by --date-column" if options.date_column else ""
    lines = [("date", _format_columns(table, columns.date) + source)]
    lines += _list_candidates(table, evidence.other_date_columns)
    if columns.time:
        lines.append(("time of day", _format_columns(table, columns.time)))
    explanation.role_lines[:0] = lines
    zone = f"{evidence.zone}: {evidence.zone_evidence}"
    if not evidence.zone:
        zone = "not known: the file states no unambiguous zone; see --input-timezone"
    explanation.unit_lines.insert(0, ("time zone", zone))


def _explain_rows(
    explanation: Explanation,
    reader: CatalogReader,
    blocks: Iterable[bytes],
    options: ParseOptions,
    sample: RowSample,
) -> None:
    """Read the first rows, and add them and their date order, even if `reader` raises JobError."""
    try:
        extent = "all"
        for records, rows in reader.read_batches(map(from_bytes, blocks), True, True):
            sample.add_rows(records, rows, bool(reader.classifier.query.output_zone))
            explanation.sample_rows = sample.rows
            if reader.row_count - reader.undated_count >= _MAX_DATED_ROWS:
                extent = "the first"
                break
    finally:
        order = _describe_date_order(reader.time_parser, options)
        explanation.unit_lines.insert(0, ("date order", order))
    text = f"{extent} {reader.row_count:,}"
    if reader.undated_count:
        text += f"; no readable date in {reader.undated_count:,}, such as {reader.undated_example}"
    explanation.file_lines.append(("rows checked", text))


def _describe_date_order(parser: OriginTimeParser, options: ParseOptions) -> str:
    if options.date_format:
        order = "" if parser.date_order is None else f"{DATE_ORDERS[parser.date_order]}: "
        return f"{order}given by --date-format {options.date_format.format!r}"
    if parser.date_order is not None:
        evidence = quote_excerpt(parser.date_order_evidence)
        return f"{DATE_ORDERS[parser.date_order]}: proved by {evidence}"
    if parser.ambiguous_date:
        return f"not known: {quote_excerpt(parser.ambiguous_date)} can be read both ways"
    return "unambiguous: no checked date can be read both day-first and month-first"


def _list_candidates(
    table: CatalogTable, candidates: Sequence[Sequence[int]]
) -> list[tuple[str, str]]:
    """Return the lines for `candidates`, each of which has one or more columns."""
    names = [_format_columns(table, columns) for columns in candidates[:_MAX_LISTED_COLUMNS]]
    return wrap_items("", [f"other candidates: {names[0]}", *names[1:]]) if names else []


def _format_columns(table: CatalogTable, columns: Iterable[int]) -> str:
    """Return the name and the number of each of `columns`. An option takes either."""
    return " + ".join(
        f"{shorten_text(table.get_name(column))} [{column + 1}]".lstrip() for column in columns
    )
