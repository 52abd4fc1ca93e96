"""Describes how a catalog's origin times are interpreted, for --explain."""

from __future__ import annotations

from datetime import timedelta, timezone
from typing import NamedTuple

from streamjobs.io.timestamp_columns import get_zone_text
from streamjobs.io.timestamps import parse_utc_offset
from streamjobs.seismic.query import ParseOptions
from streamjobs.seismic.readers.documents import is_utc_format
from streamjobs.seismic.schema.date_encodings import OriginTimeColumns
from streamjobs.seismic.schema.date_sources import find_other_date_columns
from streamjobs.seismic.schema.header import CatalogTable
from streamjobs.seismic.schema.time_columns import get_header_utc_offset, is_fdsn_text


class TimeEvidence(NamedTuple):
    other_date_columns: list[tuple[int, ...]]  # each is one column, or year, month and day
    zone: str  # such as "UTC", "UTC+09:00" or "Asia/Kolkata"; "" if it is not known
    # "in the field", "in the column's name", "by the format", "from --input-timezone" or "none"
    zone_evidence: str


def describe_origin_times(
    table: CatalogTable, columns: OriginTimeColumns, options: ParseOptions, format_name: str = ""
) -> TimeEvidence:
    """Describe the origin time `columns` of `table`. `format_name` is from `get_format_name`."""
    other_columns = find_other_date_columns(table, columns, options)
    if columns.is_epoch or is_utc_format(format_name):
        return TimeEvidence(other_columns, "UTC", "by the format")
    if offsets := _sample_field_offsets(table, columns):
        return TimeEvidence(other_columns, ", ".join(map(_format_offset, offsets)), "in the field")
    if (offset := get_header_utc_offset(table, columns)) is not None:
        is_implied = is_fdsn_text(table) or not table.header_lines  # ZMAP's header is implied
        evidence = "by the format" if is_implied else "in the column's name"
        return TimeEvidence(other_columns, _format_offset(offset), evidence)
    if options.input_zone:
        return TimeEvidence(other_columns, str(options.input_zone), "from --input-timezone")
    return TimeEvidence(other_columns, "", "none")


def _sample_field_offsets(table: CatalogTable, columns: OriginTimeColumns) -> list[int]:
    """Return the distinct UTC offsets of the sampled times, or [] unless most of them state one."""
    is_time_only = len(columns.time) == 1
    fields = table.sample_column(columns.time[0] if is_time_only else columns.date[0])
    if columns.convert_date and not is_time_only:
        fields = list(map(columns.convert_date, fields))
    offsets = [parse_utc_offset(get_zone_text(field, is_time_only)) for field in fields]
    known_offsets = [offset for offset in offsets if offset is not None]
    return sorted(set(known_offsets)) if 2 * len(known_offsets) > len(fields) else []


def _format_offset(offset_seconds: int) -> str:
    return str(timezone(timedelta(seconds=offset_seconds)))
