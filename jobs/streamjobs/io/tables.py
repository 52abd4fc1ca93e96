"""Detects a table's delimiter and header from a file's prefix, for every job."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from streamjobs.errors import JobError, MissingColumnError, quote_excerpt
from streamjobs.io import non_data
from streamjobs.io.blocks import split_lines
from streamjobs.io.columns import find_column, normalize_column_name
from streamjobs.io.csv_reader import Dialect
from streamjobs.io.delimiters import Candidate, find_best_candidates
from streamjobs.io.quotes import UNQUOTED_DELIMITERS, LenientQuoteParser

T = TypeVar("T")
Row = list[str]
HeaderFinder = Callable[[list[Row]], "int | None"]  # from the non-empty rows, the header's index


@dataclass(frozen=True)
class Table:
    """A file's prefix, parsed with one delimiter."""

    dialect: Dialect
    header: Row  # empty if there is none
    header_lines: range  # the header's line indexes
    rows: list[Row]  # those below the header, without empty rows and comments
    first_line: str
    has_row_numbers: bool = False  # in a first column that the header omits, as R writes them

    @property
    def data_start(self) -> int:
        """The index of the first line below the header."""
        return self.header_lines.stop

    @property
    def width(self) -> int:
        return max([len(self.header), *map(len, self.rows[:50])])

    @property
    def has_undecodable_header(self) -> bool:
        return bool(re.search("[\udc80-\udcff]", "".join(self.header) or self.first_line))

    def sample_column(self, column: int, max_count: int = 40) -> list[str]:
        """Return up to `max_count` evenly spaced fields of `column`, stripped and not blank."""
        rows = self.rows[:: 1 + len(self.rows) // max_count]
        return [field for row in rows if column < len(row) and (field := row[column].strip())]

    def find_column(self, column: str, file_name: str) -> int | None:
        """Return the index of `column`, a name or a number from 1, if the table has it."""
        index = find_column(self.header, column, file_name)
        return index if index is not None and index < self.width else None

    def build_error(self, message: str, error_type: type[JobError] = JobError) -> JobError:
        if self.has_undecodable_header:
            message += "; its header is not UTF-8, so pass --encoding"
        return error_type(message)

    def build_missing_column_error(self, file_name: str, description: str) -> JobError:
        if any(self.header):
            context = f"its header is {quote_excerpt(', '.join(self.header), 200)}"
        else:
            context = f"it starts {quote_excerpt(self.first_line, 200)}"
        return self.build_error(
            f"{file_name} has no column for {description}: {context}", MissingColumnError
        )


def detect_table(
    file_prefix: str,
    file_name: str,
    delimiter: str | None,
    find_header: HeaderFinder,
    evaluate: Callable[[Table], Candidate[T] | None],
) -> T | None:
    """Parse `file_prefix` with each possible delimiter, and return the best candidate's result.

    :param delimiter: the user's, or None to detect it
    :param evaluate: scores a parsed table, or returns None if it does not fit
    """

    def evaluate_delimiter(character: str) -> Candidate[T] | None:
        return evaluate(_parse_table(file_prefix, character, find_header))

    results = find_best_candidates(
        file_prefix, file_name, evaluate_delimiter, delimiter, is_free_form=True
    )
    return results[0] if results else None


def _parse_table(file_prefix: str, delimiter: str, find_header: HeaderFinder) -> Table:
    r"""Parse `file_prefix` with `delimiter`.

    >>> table = _parse_table("Events of May\n\n#Datum;Mag\n2011-05-21;1,4\n", ";", lambda rows: 1)
    >>> table.header, table.data_start, table.rows
    (['Datum', 'Mag'], 3, [['2011-05-21', '1,4']])
    """
    dialect = Dialect(delimiter, skip_initial_space=True)
    lines = split_lines(file_prefix.replace("\0", " "))
    first_line = next((line for line in lines if line.strip()), "")
    if "#" in file_prefix:  # an unbalanced quote in a comment does not open a field
        lines = [
            line.replace('"', "") if line[:1] == "#" and line.count('"') % 2 else line
            for line in lines
        ]
    if delimiter in UNQUOTED_DELIMITERS and '"' in file_prefix:
        counts = sorted(line.count(delimiter) for line in lines if delimiter in line) or [0]
        parser = LenientQuoteParser(delimiter, counts[3 * len(counts) // 4] + 1)
        lines = split_lines("".join(parser.escape_stray_quotes(["\n".join([*lines, ""])], True)))
    reader = dialect.create_reader([line + "\n" for line in lines])
    rows, line_ranges, start = [], [], 0
    for row in reader:
        if "".join(row).strip():
            rows.append(row)
            line_ranges.append(range(start, reader.line_num))
        start = reader.line_num
    header_index = find_header(non_data.name_index_columns(rows))
    data_rows = rows if header_index is None else rows[header_index + 1 :]
    data_rows = [row for row in data_rows if not non_data.has_comment_prefix(row[0])]
    if header_index is None:
        return Table(dialect, [], range(0), data_rows, first_line)
    first_name, *other_names = rows[header_index]
    header = [name.strip() for name in [first_name.lstrip("# "), *other_names]]
    has_row_numbers = delimiter != " " and _has_row_numbers(header, data_rows)
    if has_row_numbers:
        header.insert(0, "")
    return Table(dialect, header, line_ranges[header_index], data_rows, first_line, has_row_numbers)


def _has_row_numbers(header: Row, rows: list[Row]) -> bool:
    return (
        all(len(row) == len(header) + 1 and row[0].isdecimal() for row in rows)
        and any(row[-1] for row in rows)
        and int(rows[0][0][:9]) == 1
    )


def detect_table_with_columns(
    file_prefix: str, file_name: str, delimiter: str | None, column_names: Sequence[str]
) -> Table:
    """Return the table whose header has all of `column_names`. Raises JobError if there is none."""

    def evaluate_table(table: Table) -> Candidate[Table] | None:
        candidate = _score_regularity(table)
        # Any title has spaces, so they delimit only if every row then has the header's width.
        is_irregular = table.dialect.delimiter == " " != delimiter and candidate.score[1] < 1
        return None if is_irregular or not table.header else candidate

    find_header = partial(_find_header_with_names, set(map(normalize_column_name, column_names)))
    if table := detect_table(file_prefix, file_name, delimiter, find_header, evaluate_table):
        return table
    # Report the header that the file most likely has.
    find_header = partial(_find_header_with_names, set())
    table = detect_table(file_prefix, file_name, delimiter, find_header, _score_regularity)
    assert table
    present_names = set(map(normalize_column_name, table.header))
    missing = [name for name in column_names if normalize_column_name(name) not in present_names]
    raise table.build_missing_column_error(file_name, repr((missing or column_names)[0]))


def _score_regularity(table: Table) -> Candidate[Table]:
    """Score `table` by the fraction of its rows that have the header's width."""
    width = len(table.header)
    fraction = sum(len(row) == width for row in table.rows) / (len(table.rows) or 1)
    return Candidate(table, (width > 1, round(fraction, 1), width))


def _find_header_with_names(names: set[str], rows: list[Row]) -> int | None:
    """Return the index of the row that has all of the normalized `names` and starts the table."""
    matches = [
        index for index, row in enumerate(rows) if names.issubset(map(normalize_column_name, row))
    ]
    if not matches:
        return None
    typical_count = non_data.get_typical_field_count(rows)
    header_index = matches[0]
    for index in matches:  # a title may equal one of the names, but has few fields
        row, next_row = rows[index], rows[min(index + 1, len(rows) - 1)]
        full_count = typical_count
        if len(next_row) == len(row) > 2 and not non_data.has_numeric_value(next_row):
            # Where most fields are blank, only the header below a title is full.
            full_count = max(full_count, non_data.count_nonblank_fields(next_row))
        if not (non_data.is_sparse_row(row, full_count) or non_data.is_sep_directive(row)):
            header_index = index
            break
    width = max(non_data.count_nonblank_fields(row) for row in [rows[header_index], *rows[-9:]])
    for index, row in enumerate(rows[:header_index]):
        if not non_data.is_preamble(row, width, typical_count):  # no later row is the header
            return index if index in matches else None
    return header_index


def skip_lines(
    blocks: Iterable[str], line_count: int, file_name: str, is_last_split: bool
) -> Iterator[str]:
    """Yield `blocks` without their first `line_count` lines, which must lie in this split."""
    for block in blocks:
        if line_count:
            *skipped, block = block.split("\n", line_count)
            line_count -= len(skipped)
        yield block
    if line_count and not is_last_split:
        raise JobError(f"the first split of {file_name} ends above its header")
