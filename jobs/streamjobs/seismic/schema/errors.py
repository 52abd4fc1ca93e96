"""Errors that say why a catalog's dates cannot be read, and which option helps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import tzinfo

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.zone_abbreviations import fits_zone
from streamjobs.seismic.schema.header import CatalogTable

_SAVE_ADVICE = "download it again, or save it with full dates"
_DIAGNOSES = {  # by the pattern of a field
    r"\d\d?:\d\d\.\d": (
        f"a spreadsheet has truncated its timestamps to minutes and seconds; {_SAVE_ADVICE}"
    ),
    r"\d\d?[-/. ](\d\d?|[^\W\d]{3,})[-/. ]\d\d([ T].*)?|[^\W\d]{3,} \d\d?,? \d\d( .*)?": (
        "its years have two digits; pass --date-format, such as %d/%m/%y or %m/%d/%y"
    ),
    r".*\d:\d\d.* (?!UTC|GMT)[A-Z]{2,3}T": (
        "its time zone's name is unknown or has several meanings; pass --input-timezone, "
        "such as Asia/Kolkata"
    ),
}
_DATE_COLUMN_DIAGNOSES = {  # these would match other numbers too
    **_DIAGNOSES,
    r"-?\d([.,]\d+)?[eE]\+?(0?[89]|1\d)": (
        f"its times have been rounded to too few digits to give the day; {_SAVE_ADVICE}"
    ),
    r"[1-6]\d{4}([.,]\d+)?": f"its dates look like a spreadsheet's day numbers; {_SAVE_ADVICE}",
}


class FatalSchemaError(JobError):
    """An error which shows that the delimiter is right, so that no other is tried."""


def diagnose_dates(fields: list[str], is_date_column: bool) -> str:
    """Return the well-known reason that most `fields` are not readable dates, or ""."""
    for pattern, diagnosis in (_DATE_COLUMN_DIAGNOSES if is_date_column else _DIAGNOSES).items():
        matches = [
            field for field in fields if len(field) < 100 and re.fullmatch(pattern, field.strip())
        ]
        if 2 * len(matches) > len(fields):
            return f"{diagnosis} (it has {quote_excerpt(matches[0])})"
    return ""


def build_no_dates_error(table: CatalogTable, file_name: str) -> JobError:
    time_columns = table.get_columns("time")
    for column in [*time_columns, *range(table.width)]:
        if diagnosis := diagnose_dates(table.sample_column(column), column in time_columns):
            return table.build_error(f"{file_name} has no readable dates: {diagnosis}")
    return table.build_error(
        f"{file_name} has no readable dates: it starts {quote_excerpt(table.first_line)}; "
        "pass --date-column, --date-format or --delimiter"
    )


def build_ambiguous_column_error(
    table: CatalogTable, file_name: str, columns: list[int]
) -> JobError:
    names = " and ".join(_quote_names(table, [column]) for column in columns)
    message = f"{file_name} has dates in columns {names}: name the event's with --date-column"
    return table.build_error(message, FatalSchemaError)


def build_disagreement_error(
    table: CatalogTable, file_name: str, sources: Sequence[Sequence[int]], example: Sequence[str]
) -> JobError:
    """Return the error for two `sources`, each of one or three columns, whose dates differ."""
    names = " and ".join(_quote_names(table, columns) for columns in sources)
    return table.build_error(
        f"{file_name} has dates in {names} that disagree in most rows, such as "
        f"{' and '.join(example)}: name the event's with --date-column",
        FatalSchemaError,
    )


def _quote_names(table: CatalogTable, columns: Sequence[int]) -> str:
    """Return `columns` as the argument of --date-column."""
    if max(columns) >= len(table.header):
        return ",".join(str(column + 1) for column in columns)
    return repr(",".join(table.header[column] for column in columns))


def check_zone(file_name: str, abbreviation: str, zone: tzinfo, days: Sequence[int]) -> None:
    """Raise FatalSchemaError unless `abbreviation` fits `zone`, at present or on one of `days`."""
    if not fits_zone(abbreviation, zone, days):
        raise FatalSchemaError(
            f"{file_name} has times in {quote_excerpt(abbreviation.strip(' ()'))}, which is not an "
            f"abbreviation of the time zone {zone}: pass --input-timezone with a zone that uses it"
        )


def build_future_dates_error(table: CatalogTable, file_name: str) -> JobError:
    return table.build_error(
        f"{file_name} has dates that mostly lie in the future, as those of another calendar do: "
        "convert them or, if they are meant, name their column with --date-column",
        FatalSchemaError,
    )
