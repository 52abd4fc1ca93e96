"""Recognizes the rows of a table that are not data, for every job.

`NonDataRule` covers the rows below the header: empty rows, repeated headers and comments. The
functions cover a file's prefix while its header is being detected: titles and footnotes too.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from operator import itemgetter

from streamjobs.io.columns import normalize_column_name

# The reasons under which such rows are counted.
ABOVE_HEADER = "lines above the header"
EMPTY_ROW = "empty rows"
REPEATED_HEADER = "the header again"
COMMENT = "comments"

BOM = "\ufeff"
_BLANK_CHARACTERS = " \t\x1a"  # the last ends a DOS file
_RULER_CHARACTERS = "-=_+"
_EXPLICIT_COMMENT = re.compile(r" *#(?:[ #]|$)")  # unlike a field that starts with #
_ERROR_VALUE_PATTERN = r"#(?:N/A\b|[A-Z]+(?:/0)?[!?])"  # a spreadsheet's #N/A, #DIV/0! or #NAME?
_MAX_INDEX_LEVELS = 5  # a name after more blank fields is a title
_MAX_INDEX_HEADER_ROW = 100
# A number, a date or time in digits, or a field with a day and a year. It is compiled on first use.
_VALUE_PATTERN = r"[\s'=\"]*[-+]?\.?\d[-+\d.,:/ TZ\"]*$|.{0,30}\b\d\d?\b\D{1,14}\d{4}\b"


class NonDataRule:
    """Classifies the records below a table's header.

    :param parse_record: returns the fields of one record
    :param header_line: the header as it is written
    :param lenient: for a job that has already failed to read the record as data. A ruler such as
        ``-----`` is then empty, any record that starts with ``#`` is a comment, and a repeated
        header may differ in case, quoting and spacing. Without it, whatever may be data is data.
    """

    def __init__(
        self,
        delimiter: str,
        header: Sequence[str],
        parse_record: Callable[[str], Sequence[str]],
        *,
        header_line: str | None = None,
        lenient: bool = False,
    ) -> None:
        self._delimiter, self._header, self._header_line = delimiter, header, header_line
        self._parse_record = parse_record
        self._lenient = lenient
        self.empty_characters = f'{_BLANK_CHARACTERS}"{delimiter}'
        if lenient:
            self.empty_characters += _RULER_CHARACTERS

    def may_match_any(self, records: list[str]) -> bool:
        """Return False if a quick test shows that all of `records` are data."""
        first_characters = set(map(itemgetter(slice(1)), records))  # runs for every record
        return (
            not first_characters.isdisjoint(["", "#", BOM, *self.empty_characters])
            or self._header_line in records
            or self._lenient
        )

    def classify_record(self, record: str) -> str | None:
        """Return why `record` is not data, or None if it is data.

        >>> rule = NonDataRule(",", ["a", "b"], lambda record: record.split(","), header_line="a,b")
        >>> [rule.classify_record(record) for record in (" ,", "a,b", "# end", "#1,2")]
        ['empty rows', 'the header again', 'comments', None]
        """
        if not record.strip(self.empty_characters) and self._has_only_blank_fields(record):
            return EMPTY_ROW
        if self._lenient:
            is_header = self._has_header_names(record)
        else:
            is_header = record.lstrip(BOM) == self._header_line and len(self._header) > 1
        if is_header:
            return REPEATED_HEADER
        return COMMENT if "#" in record and self._is_comment(record) else None

    def _has_only_blank_fields(self, record: str) -> bool:
        # A quoted delimiter or quote is data.
        return self._lenient or not "".join(self._parse_record(record)).strip(_BLANK_CHARACTERS)

    def _has_header_names(self, record: str) -> bool:
        if any(field.isdecimal() for field in record.split(self._delimiter, 2)[:2]):
            return False  # saves parsing the many rows of a catalog that have only a year
        return _join_names(self._parse_record(record.lstrip(BOM))) == _join_names(self._header)

    def _is_comment(self, record: str) -> bool:
        if self._lenient:
            return has_comment_prefix(record)
        if record[0] != "#" or len(self._header) < 2 or not has_comment_prefix(record):
            return False
        # A field may start with # too, so a comment must not have the header's width.
        width = len(self._parse_record(record))
        return width != len(self._header) and (width == 1 or record[1] in " #")


def _join_names(row: Sequence[str]) -> str:
    return " ".join(filter(None, map(normalize_column_name, row)))


def has_comment_prefix(text: str) -> bool:
    text = text.lstrip(' "')
    return text.startswith("#") and not re.match(_ERROR_VALUE_PATTERN, text)


def is_sep_directive(row: list[str]) -> bool:
    """Return whether `row` is Excel's ``sep=`` line."""
    return row[0].lower().startswith("sep=")


def count_nonblank_fields(row: list[str]) -> int:
    return len(_find_nonblank_columns(row))


def get_typical_field_count(rows: list[list[str]]) -> int:
    """Return the median count of non-blank fields in the last few of `rows`."""
    counts = sorted(count_nonblank_fields(row) for row in rows[-9:])
    return counts[len(counts) // 2] if counts else 0


def is_sparse_row(row: list[str], typical_count: int) -> bool:
    """Return whether `row` has at most half of `typical_count` non-blank fields, like a title."""
    return 2 * count_nonblank_fields(row) <= typical_count


def is_preamble(row: list[str], width: int, typical_count: int) -> bool:
    """Return whether `row` may lie above a header: it is a title, a comment or a ``sep=`` line.

    `width` is the table's column count, and `typical_count` a data row's non-blank field count.
    """
    if is_sep_directive(row):
        return True
    if has_comment_prefix(row[0]) and (len(row) != width or _EXPLICIT_COMMENT.match(row[0])):
        return True
    count = count_nonblank_fields(row)
    if len(row) == width and not row[0].strip():  # an index column has no name
        count += 1
    return 2 * count <= width or (len(row) < width and count < typical_count)


def name_index_columns(rows: list[list[str]]) -> list[list[str]]:
    r"""Return `rows` with a placeholder for each name that pandas omits above a table's index.

    Such a header has few non-blank fields, and would otherwise be taken for a title.

    >>> name_index_columns([["Cities", "", ""], ["", "", "city"], ["a", "1", "Oslo"]])[1]
    ['\x00', '\x00', 'city']
    """
    max_count = 0  # of the non-blank fields in an earlier row
    for index, row in enumerate(rows[:_MAX_INDEX_HEADER_ROW]):
        count = count_nonblank_fields(row)
        columns = _find_index_columns(row, rows[index + 1 : index + 10])
        if columns and count + len(columns) > max_count:
            header = ["\0" if column in columns else name for column, name in enumerate(row)]
            return [*rows[:index], header, *rows[index + 1 :]]
        if not has_comment_prefix(row[0]):
            max_count = max(max_count, count)
    return rows


def _find_index_columns(row: list[str], next_rows: list[list[str]]) -> set[int]:
    """Return the leading columns of `next_rows` that `row` does not name, if it names the rest."""
    if row[0].strip() or not next_rows:
        return set()
    name_columns = _find_nonblank_columns(row)
    data_columns = [_find_nonblank_columns(next_row) for next_row in next_rows]
    index_columns = set(range(name_columns[0])) & set().union(*data_columns)
    last_column = sorted(columns[-1] for columns in data_columns)[(len(next_rows) - 1) // 2]
    # A title may be aligned to the right. Then the next row has names, and later rows have values.
    is_title = len(index_columns) > _MAX_INDEX_LEVELS or (
        len(data_columns[0]) == max(map(len, data_columns))
        and not has_numeric_value(next_rows[0])
        and all(map(has_numeric_value, next_rows[1:] or next_rows))
    )
    return set() if is_title or name_columns[-1] < last_column else index_columns


def _find_nonblank_columns(row: list[str]) -> list[int]:
    return [column for column, field in enumerate(row) if field.strip()]


def has_numeric_value(row: list[str]) -> bool:
    """Return whether a field of `row` is a number, a date or a time, which no header has."""
    return any(map(re.compile(_VALUE_PATTERN).match, row))


def is_annotation(row: list[str], width: int) -> bool:
    """Return whether `row` is a footnote or the units in a numeric table of `width` columns."""
    return not has_numeric_value(row) or (count_nonblank_fields(row) == 1 and width > 2)
