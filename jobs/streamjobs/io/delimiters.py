"""Delimiter detection for every job.

`find_best_candidates` is the one search. A caller passes a scoring function for what it knows of
the file: nothing (`detect_delimiter`), that the first line is the header
(`detect_header_delimiter`), or what the header should hold (`tables.detect_table`).
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Generic, TypeVar

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.blocks import split_lines
from streamjobs.io.csv_reader import Dialect

T = TypeVar("T")

_QUOTED_FIELD = re.compile(r'(?<![^,;|\n]) *"[^"]*(?:""[^"]*)*" *(?![^,;|\n])')


class Candidate(Generic[T]):
    """The result of reading a file with one delimiter.

    :param score: the highest wins
    :param ends_search: no later delimiter need be tried
    :param excludes_spaces: the file is a table with this delimiter, so a space is not tried
    """

    def __init__(
        self,
        result: T,
        score: tuple[float, ...],
        *,
        ends_search: bool = False,
        excludes_spaces: bool = True,
    ) -> None:
        self.result, self.score = result, score
        self.ends_search, self.excludes_spaces = ends_search, excludes_spaces


def find_best_candidates(
    file_prefix: str,
    file_name: str,
    evaluate: Callable[[str], Candidate[T] | None],
    delimiter: str | None = None,
    *,
    is_free_form: bool = False,
) -> list[T]:
    """Try each possible delimiter, and return the results that share the highest score.

    :param evaluate: returns the candidate for a delimiter, or None if it does not fit
    :param delimiter: the user's, which is then the only one tried
    :param is_free_form: the file may start with Excel's ``sep=`` line, or be aligned with spaces
    """
    if is_workbook(file_name):  # it has been converted to CSV
        delimiters = [","]
    elif delimiter:
        delimiters = [delimiter]
    elif not is_free_form:
        delimiters = ["\t", ",", ";", "|"]
    elif directive := re.match(r'"?sep=(.)"?\n', file_prefix, re.I):
        delimiters = [directive[1], " "]
    else:
        present = [character for character in ",\t;|" if character in file_prefix] or [","]
        delimiters = [*sorted(present, key=file_prefix.count, reverse=True), " "]
    candidates: list[Candidate[T]] = []
    for character in delimiters:
        if character == " " and any(candidate.excludes_spaces for candidate in candidates):
            break
        if candidate := evaluate(character):
            candidates.append(candidate)
            if candidate.ends_search:
                break
    best_score = max((candidate.score for candidate in candidates), default=())
    return [candidate.result for candidate in candidates if candidate.score == best_score]


def detect_header_delimiter(header_line: str, file_name: str) -> str:
    r"""Return a tab if `header_line` has one, or else the delimiter that gives the most fields.

    The delimiter of a single column is a comma in a ``.csv`` file, and otherwise a tab.

    >>> [detect_header_delimiter(line, "example") for line in ("a;b;c,d", "a\tb,c,d", "a")]
    [';', '\t', '\t']
    """

    def evaluate_delimiter(delimiter: str) -> Candidate[str] | None:
        if delimiter != "\t":
            return Candidate(
                delimiter, (len(next(Dialect(delimiter).parse_records([header_line]), ())),)
            )
        if "\t" in header_line:
            return Candidate(delimiter, (), ends_search=True)
        return None if ".csv" in file_name.lower() else Candidate(delimiter, (1,))

    return find_best_candidates(header_line, file_name, evaluate_delimiter)[0]


def detect_delimiter(file_prefix: str, file_name: str) -> str | None:
    r"""Return the delimiter of most rows of a headerless file, or None if they have one field.

    Raises JobError if several delimiters fit.

    >>> [detect_delimiter(text, "example") for text in ("1,a\n", "1\ta,b\n", "1;a,b\n2;c\n", "a\n")]
    [',', '\t', ';', None]
    """
    lines = [line for line in split_lines(file_prefix) if line.strip()]
    # Quotes are ordinary characters in a tab-delimited file, but hide a tab in any other.
    has_tab = "\t" in _QUOTED_FIELD.sub("", file_prefix)

    def evaluate_delimiter(delimiter: str) -> Candidate[str] | None:
        if delimiter == "\t":
            fits = has_tab and 2 * sum("\t" in line for line in lines) > len(lines)
            return Candidate(delimiter, (), ends_search=True) if fits else None
        if delimiter not in file_prefix:
            return None
        widths = [
            len(row) for row in Dialect(delimiter, skip_initial_space=True).create_reader(lines)
        ]
        if 2 * widths.count(1) >= len(widths):
            return None
        complete_widths = widths[:-1] if len(widths) > 9 else widths  # the last may be partial
        return Candidate(delimiter, (len(set(complete_widths)) == 1,))

    delimiters = find_best_candidates(file_prefix, file_name, evaluate_delimiter)
    if has_tab and "\t" not in delimiters:  # a tab in a few rows cannot be ruled out
        delimiters.append("\t")
    if len(delimiters) > 1:
        choices = " or ".join(map(repr, delimiters))
        raise JobError(
            f"{file_name} has no header, and its delimiter may be {choices}, "
            f"as in {quote_excerpt(lines[0])}: pass --delimiter"
        )
    return delimiters[0] if delimiters else None
