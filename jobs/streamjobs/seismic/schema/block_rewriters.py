"""Rewrites a space-delimited table so that each of its values is one word."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from streamjobs.seismic.magnitude_scales import UNSPECIFIED_SCALE, is_moment_scale
from streamjobs.seismic.schema.column_names import infer_role

BlockRewriter = Callable[[str], str]


def _compile_at_column(column: int, pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match at the word with index `column`. Group 1 is the words before."""
    return re.compile(rf"^( *(?:[^ \n]+ +){{{column}}}){pattern}", re.M)


def find_block_rewriter(
    names: list[str], header_line: str, data_lines: list[str]
) -> BlockRewriter | None:
    """Return a rewriter after which `data_lines` have one word for each name, if one is known."""
    roles = [infer_role(name).role for name in names]
    text = "\n".join(data_lines)
    if "latitude" in roles:
        column = roles.index("latitude")
        if roles[column + 1 : column + 2] == ["longitude"]:
            # Degrees and minutes, where a minus sign may replace a space: 35 15.96-118 31.68
            position = _compile_at_column(
                column, r"(-?\d\d?) +(\d\d?\.\d+)(?= |-) *(-?\d{1,3}) +(\d\d?\.\d+)"
            )
            if 2 * len(position.findall(text)) > len(data_lines):
                return partial(position.sub, r"\1\2°\3 \4°\5")
    return _find_magnitude_padder(names, header_line, data_lines)


def _find_magnitude_padder(
    names: list[str], header_line: str, data_lines: list[str]
) -> BlockRewriter | None:
    """Return a rewriter that writes "-" for a blank magnitude, which would shift later words."""
    scales = [infer_role(name).scale for name in names]
    columns = [index for index, scale in enumerate(scales) if scale not in ("", UNSPECIFIED_SCALE)]
    count = len(columns)
    if count < 2 or columns[-1] - columns[0] >= count or columns[-1] + 1 == len(names):
        return None
    pattern = _compile_at_column(columns[0], rf"((?:[-\d.]+ +){{1,{count}}})(?=[^\W\d])")
    matches = list(pattern.finditer("\n".join(data_lines)))
    if 2 * len(matches) <= len(data_lines):
        return None
    header_match = re.search(
        " +".join(f"({re.escape(names[column])})" for column in columns), header_line
    )
    name_spans = [header_match.span(index + 1) for index in range(count)] if header_match else []
    if "  " not in header_line.strip() or not all(_locate_words(m, name_spans) for m in matches):
        name_spans = []  # the values are not aligned with the names
    # With no alignment, Mw is the first to be taken as blank, so that the largest value counts.
    fill_order = sorted(range(count), key=lambda index: is_moment_scale(scales[columns[index]]))

    def pad_magnitudes(match: re.Match[str]) -> str:
        words = match[2].split()
        if len(words) == count:
            return match[0]
        indexes = _locate_words(match, name_spans) or sorted(fill_order[: len(words)])
        words_by_index = dict(zip(indexes, words))
        return match[1] + "".join(words_by_index.get(index, "-") + " " for index in range(count))

    return partial(pattern.sub, pad_magnitudes)


def _locate_words(match: re.Match[str], name_spans: list[tuple[int, int]]) -> list[int]:
    """Return the index of the one span above each word of group 2, or [] if that is ambiguous."""
    indexes: list[int] = []
    for word in re.finditer("[^ ]+", match[2]):
        start, stop = (len(match[1]) + offset for offset in word.span())
        above = [i for i, span in enumerate(name_spans) if span[0] < stop and start < span[1]]
        if len(above) != 1 or above[0] in indexes:
            return []
        indexes += above
    return indexes
