"""Three common catalog schemas produce the same counts in every CSV dialect and date format."""

import csv
import re
from datetime import datetime
from typing import NamedTuple

import pytest

from earthquakes import Earthquakes
from helpers.running import run_job
from helpers.table_files import format_csv, map_fields


class Event(NamedTuple):
    time: datetime
    lat: str
    lon: str
    mag: str
    type: str


class Schema(NamedTuple):
    """A publisher's columns. `header` and `row_template` have `|` between fields."""

    header: str
    row_template: str
    date_format: str


EVENTS = [
    Event(datetime(2021, 3, 2, 23, 30, 10), "-12.5", "-70.5", "4.5", "earthquake"),
    Event(datetime(2021, 3, 3, 1, 15, 20), "38.4", "22.3", "2.1", "earthquake"),
    Event(datetime(2021, 3, 14, 12, 0, 30), "38.2", "22.1", "5.0", "earthquake"),
    Event(datetime(2021, 3, 15, 2, 0, 0), "38.2", "22.1", "4.6", "explosion"),
]
SCHEMAS = {
    "comcat": Schema(
        "time|latitude|longitude|depth|mag|magType|id|updated|place|type|magError",
        "{date}T{time:%H:%M:%S}.120Z|{lat}|{lon}|9.5|{mag}|ml|xx{time:%H:%M:%S}|"
        "2021-04-01T10:00:00Z|N of A, B|{type}|0.1",
        "%Y-%m-%d",
    ),
    "emsc": Schema(
        "Date|Time UTC|Latitude|Longitude|Depth Type|Magnitude Type|Magnitude|Region|Last Update|",
        "{date}|{time:%H:%M:%S}|{lat}|{lon}| |Mw|{mag}|A REGION, B|2021-04-01 10:00|",
        "%Y-%m-%d",
    ),
    "kaggle": Schema(
        "Date|Time|Latitude|Longitude|Type|Magnitude Error|Magnitude|Magnitude Type|ID|Status",
        "{date}|{time:%H:%M:%S}|{lat}|{lon}|{type}||{mag}|MW|XX{time:%H:%M:%S}|Reviewed",
        "%m/%d/%Y",
    ),
}


def build_rows(schema, date_format):
    """Return the header and `EVENTS` as lists of fields.

    A schema without a type column gets only the earthquakes.
    """
    lines = [
        schema.row_template.format(date=event.time.strftime(date_format), **event._asdict())
        for event in EVENTS
        if event.type == "earthquake" or "{type}" in schema.row_template
    ]
    return [line.split("|") for line in [schema.header, *lines]]


def use_decimal_comma(field):
    return re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", field)


# Each function serializes a list of rows, of which the first is the header.
SERIALIZERS = {
    "commas": format_csv,
    "tabs": lambda rows: format_csv(rows, delimiter="\t"),
    "pipes": lambda rows: format_csv(rows, delimiter="|"),
    "decimal_commas": lambda rows: format_csv(map_fields(rows, use_decimal_comma), delimiter=";"),
    "bom_and_crlf": lambda rows: "\ufeff" + format_csv(rows, lineterminator="\r\n"),
    "cr_line_endings": lambda rows: format_csv(rows, lineterminator="\r"),
    "all_quoted": lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL),
    "padded_fields": lambda rows: format_csv(map_fields(rows, " {} ".format)),
    "uppercase": lambda rows: format_csv(map_fields(rows, str.upper)),
    "reversed_columns": lambda rows: format_csv(row[::-1] for row in rows),
    "reversed_rows": lambda rows: format_csv([rows[0], *reversed(rows[1:])]),
    "title_rows": lambda rows: format_csv(
        [["Earthquakes, by date"], ["Saved", "2021-05-01"], [], *rows]
    ),
    "blank_rows": lambda rows: format_csv(
        output_row for row in rows for output_row in (row, [], [""] * len(row))
    ),
    "empty_first_column": lambda rows: format_csv(["", *row] for row in rows),
    "pandas_index": lambda rows: format_csv(
        [index - 1 if index else "", *row] for index, row in enumerate(rows)
    ),
    "r_row_names": lambda rows: format_csv(
        [index, *row, "x"] if index else [*row, "x"] for index, row in enumerate(rows)
    ),
    "repeated_header": lambda rows: format_csv([*rows[:2], rows[0], *rows[2:]]),
}


def assert_expected_counts(catalog):
    """Assert that the text `catalog` is read as `EVENTS`, with and without filters."""
    result = run_job(Earthquakes, "-q", stdin=catalog.encode())
    assert result == (0, b"2021-03-02\t1\n2021-03-03\t1\n2021-03-14\t1\n", "")
    options = ["--min-magnitude", "4.5", "--bbox", "-71,-13,22.2,40"]
    options += ["--input-timezone", "UTC", "--timezone", "Asia/Tokyo"]
    result = run_job(Earthquakes, "-q", *options, stdin=catalog.encode())
    assert result == (0, b"2021-03-03\t1\n2021-03-14\t1\n", "")


@pytest.mark.parametrize("dialect", SERIALIZERS)
@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=list(SCHEMAS))
def test_counts_are_independent_of_csv_dialect(schema, dialect):
    assert_expected_counts(SERIALIZERS[dialect](build_rows(schema, schema.date_format)))


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%m/%d/%Y", "%Y%m%d", "%d-%b-%Y", "%B %d, %Y"])
@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=list(SCHEMAS))
def test_counts_are_independent_of_date_format(schema, date_format):
    assert_expected_counts(format_csv(build_rows(schema, date_format)))
