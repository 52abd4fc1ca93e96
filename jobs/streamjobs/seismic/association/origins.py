"""Origins, and their encoding for the shuffle. An *origin* is one file's row for an event.

An origin is shuffled as one token, which sorts by day and then by time::

    day <TAB> time <TAB> file rank <TAB> schema id <TAB> classification <TAB> record

A file's rank is its index, plus its priority under --prefer in the high bits.
The day selects the reducer. An origin within WINDOW_OVERLAP_MICROS of midnight is also sent to the
adjacent day, so times count from that long before midnight. Few origins have a candidate in another
file, so few records are parsed again. For those, each day also gets a token for each file::

    day <TAB> SCHEMA_MARKER <TAB> file rank <TAB> schema id <TAB> JSON
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING

from streamjobs.errors import JobError
from streamjobs.io import timestamp_columns
from streamjobs.io.cache import BoundedCache
from streamjobs.io.columns import normalize_column_name
from streamjobs.io.csv_reader import Dialect
from streamjobs.io.days import DAY_MICROS, MICROS_PER_SECOND, MIN_DAY_NUMBER
from streamjobs.io.file_globs import matches_glob
from streamjobs.seismic import quantities
from streamjobs.seismic.classifier import ClassifiedRows
from streamjobs.seismic.readers.catalog import CatalogReader
from streamjobs.seismic.readers.origin_times import OriginTimes
from streamjobs.seismic.schema.extraction import ValueColumns
from streamjobs.seismic.schema.time_columns import is_always_midnight
from streamjobs.seismic.schema.value_columns import find_value_columns

if TYPE_CHECKING:
    from streamjobs.seismic.association.matching import AssociatedEvent

WINDOW_OVERLAP_MICROS = 600 * MICROS_PER_SECOND
SCHEMA_MARKER, DATE_ONLY_MARKER = "!", "*"  # replace the time, and sort before any time
DAY_DIGITS, TIME_DIGITS = 7, 11
DAY, TIME, FILE, SCHEMA_ID, CLASSIFICATION, RECORD = range(6)  # the fields of a token
Token = tuple[list[str], int]  # a token's fields, and how many times it occurred
VersionOrder = tuple[int, float, int]

_FILE_INDEX_BITS = 32
_MAX_ANNOUNCED_DAYS = 100_000
_ROLES = ("id", "latitude", "longitude", "magnitude", "depth", "updated")
_NUMBER_PARSERS = {
    "latitude": quantities.parse_coordinate,
    "longitude": quantities.parse_coordinate,
    "magnitude": quantities.parse_magnitude,
    "depth": quantities.parse_depth,
}
MAGNITUDE_CACHE = BoundedCache(quantities.parse_magnitude)


def split_tokens(texts: list[str], counts: list[int]) -> Iterator[Token]:
    # text.split("\t", 5), with no Python-level step per token
    return zip(map(str.split, texts, repeat("\t"), repeat(5)), counts)


def is_in_day(time: str) -> bool:
    """Return whether a token with `time` is not a copy from an adjacent day."""
    return time == DATE_ONLY_MARKER or 0 <= int(time) - WINDOW_OVERLAP_MICROS < DAY_MICROS


def _get_priority(file_name: str, preferred_globs: tuple[str, ...]) -> int:
    """Return a number that is higher the earlier the glob that matches, and 0 if none does."""
    matches = [matches_glob(glob, file_name) for glob in preferred_globs]
    return len(matches) - matches.index(True) if any(matches) else 0


class OriginEncoder:
    """Encodes the rows of one file as tokens."""

    def __init__(self, reader: CatalogReader, file_index: int) -> None:
        self._time_parser, query = reader.time_parser, reader.classifier.query
        priority = _get_priority(reader.file_name, query.preferred_globs)
        self._file_rank = priority << _FILE_INDEX_BITS | file_index
        table, time_columns = reader.schema.table, reader.schema.time_columns
        self.midnight_is_date_only = is_always_midnight(table, time_columns)
        value_columns = {}
        for role in _ROLES:
            with suppress(JobError):  # an unreadable epicenter is not compared
                value_columns[role] = find_value_columns(table, role, reader.file_name)
        self._schema = [
            table.dialect.delimiter,
            [normalize_column_name(name) for name in table.header],
            table.width,
            time_columns.date + time_columns.time,
            value_columns,
            query.lists_events,
            self.midnight_is_date_only
            and ((time_columns.time or time_columns.date)[0], bool(time_columns.time)),
        ]
        self._announced_source = ""
        self._announced_days: set[int] = set()  # that have a schema token with that source

    def get_schema(self) -> OriginSchema:
        return decode_schema(self.encode_source()[1])

    def find_date_only_indexes(self, times: OriginTimes) -> set[int]:
        indexes = set(times.date_only_indexes)
        if self.midnight_is_date_only:
            indexes.update(
                i for i, micros in enumerate(times.utc_micros) if not micros % DAY_MICROS
            )
        return indexes

    def encode_source(self) -> tuple[str, str]:
        """Return the part of a token between its time and its classification, and the schema."""
        schema_json = json.dumps([*self._schema, self._time_parser.date_order])
        schema_id = hashlib.blake2s(schema_json.encode(), digest_size=8).hexdigest()
        return f"\t{self._file_rank}\t{schema_id}\t", schema_json

    def encode_schema_tokens(self, days: Iterable[int]) -> list[str]:
        """Return a schema token for each new one of `days`, which count from MIN_DAY_NUMBER."""
        source, schema_json = self.encode_source()
        if source != self._announced_source or len(self._announced_days) > _MAX_ANNOUNCED_DAYS:
            self._announced_source, self._announced_days = source, set()
        days = [day for day in days if day >= 0 and day not in self._announced_days]
        self._announced_days.update(days)
        return [f"{day:07}\t{SCHEMA_MARKER}{source}{schema_json}" for day in days]

    def encode_rows(self, records: list[str], rows: ClassifiedRows) -> list[str]:
        """Return the tokens for the dated `records`, their copies near midnight, and the schema."""
        source, _ = self.encode_source()
        overlap = WINDOW_OVERLAP_MICROS
        days = [micros // DAY_MICROS - MIN_DAY_NUMBER for micros in rows.times.utc_micros]
        times = [micros % DAY_MICROS for micros in rows.times.utc_micros]
        tokens = [
            f"{day:07}\t{time + overlap:011}{source}{classification}\t{record}"
            for day, time, classification, record in zip(days, times, rows.classifications, records)
        ]
        date_only_indexes = self.find_date_only_indexes(rows.times)
        for index in date_only_indexes:
            payload = f"{source}{rows.classifications[index]}\t{records[index]}"
            tokens[index] = f"{days[index]:07}\t{DATE_ONLY_MARKER}{payload}"
        copies, covered_days, overlap_start = [], set(days), DAY_MICROS - overlap
        for index, time in enumerate(times):
            if overlap <= time < overlap_start or index in date_only_indexes or days[index] < 0:
                continue
            step = -1 if time < overlap else 1
            day, payload = days[index] + step, tokens[index].split("\t", 2)[2]
            copies.append(f"{day:07}\t{time - step * DAY_MICROS + overlap:011}\t{payload}")
            covered_days.add(day)
        return rows.drop_undated(tokens) + copies + self.encode_schema_tokens(covered_days)


class OriginSchema:
    """What a reducer needs to parse one file's records, from `OriginEncoder`'s JSON."""

    def __init__(self, schema_json: str) -> None:
        delimiter, header, self.width, time_columns, roles, *flags = json.loads(schema_json)
        self.lists_events, self._midnight_column, self.date_order = flags
        self.dialect = Dialect(delimiter, skip_initial_space=True)
        self.value_columns = {role: ValueColumns(*args) for role, args in roles.items() if args}
        self.has_header = bool(header)
        names = header or [f"#{column}" for column in range(self.width)]
        self.column_names = frozenset(name for name in names if name)
        # The time is compared as a time, and a column with a role under the name of the role.
        used_columns = set(time_columns)
        for role, value_columns in self.value_columns.items():
            if role != "updated":
                used_columns.update(value_columns.columns)
        columns = [column for values in self.value_columns.values() for column in values.columns]
        self._padding = [""] * max(len(names), max(columns, default=0) + 1)
        self.other_columns = {
            name: column for column, name in enumerate(names) if name and column not in used_columns
        }

    @property
    def has_epicenters(self) -> bool:
        return {"latitude", "longitude"} <= self.value_columns.keys()

    def parse_records(self, records: list[str]) -> list[list[str]]:
        """Return the fields of each record, padded so that no column is missing."""
        padding, rows = self._padding, self.dialect.parse_records(records)
        return [row if len(row) >= len(padding) else row + padding for row in rows]

    def parse_ids(self, records: list[str]) -> list[str]:
        """Return the stripped event id of each of `records`, or "" if it has none."""
        if not (id_columns := self.value_columns.get("id")):
            return [""] * len(records)
        delimiter, [column] = self.dialect.delimiter, id_columns.columns
        if delimiter == " " or '"' in "".join(records):
            return list(map(str.strip, self.extract_values(self.parse_records(records), "id")))
        # With no quotes, splitting gives the fields that csv would, twice as fast.
        rows = map(str.split, records, repeat(delimiter), repeat(column + 1))
        return [row[column].strip() if len(row) > column else "" for row in rows]

    def parse_epicenters(self, rows: list[list[str]]) -> list[quantities.Epicenter | None]:
        return quantities.parse_epicenters(
            self.extract_values(rows, "latitude"), self.extract_values(rows, "longitude")
        )

    def find_comparable_rows(self, rows: list[list[str]]) -> list[bool]:
        """Return whether each row has an epicenter, and not just the 00:00 that a spreadsheet adds.

        That time is not midnight in UTC if --input-timezone has moved it.
        """
        has_epicenter = list(map(bool, self.parse_epicenters(rows)))
        if not self._midnight_column:
            return has_epicenter
        column, is_time_only = self._midnight_column
        times = timestamp_columns.parse_times_of_day([row[column] for row in rows], is_time_only)
        return [flag and time != 0 for flag, time in zip(has_epicenter, times)]

    def extract_values(self, rows: list[list[str]], role: str) -> list[str]:
        """Return each row's value for `role`, or "" if the file has no such column."""
        if not (value_columns := self.value_columns.get(role)):
            return [""] * len(rows)
        fields = {column: [row[column] for row in rows] for column in value_columns.columns}
        return value_columns.extract_values(fields)


decode_schema = lru_cache(256)(OriginSchema)


def get_version_order(updated: str, schema: OriginSchema, file_rank: int) -> VersionOrder:
    """Return a sort key for the rows of one event: by --prefer, update time and file index."""
    instant = timestamp_columns.parse_instant(updated, schema.date_order) if updated else None
    return file_rank >> _FILE_INDEX_BITS, -math.inf if instant is None else instant, file_rank


class Origin:
    """One row, and its exact copies in other files. `time` is None if it has only a date."""

    __slots__ = (
        *("_normalized_fields", "classifications", "epicenter", "event", "event_id"),
        *("magnitude", "record", "schema", "time", "updated"),
    )
    event: AssociatedEvent
    event_id: str
    epicenter: quantities.Epicenter | None
    magnitude: float
    updated: str

    def __init__(self, time: int | None, schema: OriginSchema, record: str) -> None:
        self.time, self.schema, self.record = time, schema, record
        self.classifications: dict[int, str] = {}  # by file rank
        self._normalized_fields: dict[str, str] | None = None

    def get_classification(self) -> str:
        """Return that of the copy in the file with the highest rank."""
        return self.classifications[max(self.classifications)]

    def get_version_order(self) -> VersionOrder:
        return get_version_order(self.updated, self.schema, max(self.classifications))

    @property
    def normalized_fields(self) -> dict[str, str]:
        """The fields by role or name, independent of how they were saved. A blank id is omitted."""
        if self._normalized_fields is None:
            schema = self.schema
            (row,) = schema.parse_records([self.record])
            fields = {
                name: _normalize_field(row[column]) for name, column in schema.other_columns.items()
            }
            for role, parse in _NUMBER_PARSERS.items():
                if role in schema.value_columns:
                    fields[role] = repr(parse(schema.extract_values([row], role)[0]))
            if self.event_id:
                fields["id"] = self.event_id
            self._normalized_fields = fields
        return self._normalized_fields

    def has_equal_fields(self, other: Origin) -> bool:
        """Return whether the origins are equal in every column that both of their files have."""
        if self.schema.has_header != other.schema.has_header and None in (self.time, other.time):
            return False  # the common columns are unknown
        other_fields = other.normalized_fields
        return all(
            other_fields.get(name, value) == value for name, value in self.normalized_fields.items()
        )


def _normalize_field(field: str) -> str:
    text = " ".join(field.casefold().split())
    with suppress(ValueError):
        if len(text) < 16:  # a float would round a longer number
            return repr(float(text.replace(",", ".")))
    return text


def decode_origins(tokens: Iterable[Token], schemas: dict[str, OriginSchema]) -> list[Origin]:
    """Return the origins of `tokens`, in order. `schemas` is keyed by schema id."""
    origins: dict[tuple[str, str, str, int], Origin] = {}
    origins_by_schema: dict[str, list[Origin]] = {}
    for (_, time, file_rank, schema_id, classification, record), count in tokens:
        for occurrence in range(count):
            key = time, schema_id, record, occurrence
            if (origin := origins.get(key)) is None:
                micros = None if time == DATE_ONLY_MARKER else int(time)
                origin = origins[key] = Origin(micros, schemas[schema_id], record)
                origins_by_schema.setdefault(schema_id, []).append(origin)
            origin.classifications[int(file_rank)] = classification
    for schema_id, batch in origins_by_schema.items():
        schema = schemas[schema_id]
        rows = schema.parse_records([origin.record for origin in batch])
        ids, magnitudes, update_times = (
            schema.extract_values(rows, role) for role in ("id", "magnitude", "updated")
        )
        epicenters = schema.parse_epicenters(rows)
        for origin, event_id, epicenter, magnitude, updated in zip(
            batch, ids, epicenters, MAGNITUDE_CACHE.get_many(magnitudes), update_times
        ):
            origin.event_id, origin.epicenter = event_id.strip(), epicenter
            origin.magnitude, origin.updated = magnitude, updated
    return list(origins.values())
