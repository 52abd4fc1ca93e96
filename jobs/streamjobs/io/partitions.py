"""Hive's partition directories, whose names such as ``dt=2027-01-05`` are columns of a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamjobs.io.blocks import to_bytes

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


class PartitionColumn(NamedTuple):
    """A column that has one value for a whole file."""

    name: str
    type_name: str  # Arrow's
    value: Any


def parse_partitions(
    directories_by_file: Sequence[Sequence[str]],
) -> list[tuple[PartitionColumn, ...]]:
    """Return the columns of each file, given the names of the directories above it.

    A column is an integer or a date only if that keeps the text of all its values.

    >>> parse_partitions([["n=1", "x"], ["n=__HIVE_DEFAULT_PARTITION__"]])[0]
    (PartitionColumn(name='n', type_name='int32', value=1),)
    >>> [column.value for [column] in parse_partitions([["n=1"], ["n=01"], ["n=a%2Fb"]])]
    ['1', '01', 'a/b']
    """
    texts_by_file = [dict(_split_directory_names(names)) for names in directories_by_file]
    texts_by_name: dict[str, set[str]] = {}
    for texts in texts_by_file:
        for name, text in texts.items():
            texts_by_name.setdefault(name, set()).add(text)
    types = {name: _infer_type(texts - {_NULL_VALUE}) for name, texts in texts_by_name.items()}
    return [
        tuple(
            PartitionColumn(name, types[name], _parse_value(text, types[name]))
            for name, text in texts.items()
        )
        for texts in texts_by_file
    ]


def _split_directory_names(directory_names: Iterable[str]) -> Iterable[tuple[str, str]]:
    for directory_name in directory_names:
        name, equals, text = directory_name.partition("=")
        if name and equals:
            yield unquote(to_bytes(name)), unquote(text, errors="surrogateescape")


def _infer_type(texts: set[str]) -> str:
    if texts and all(map(_INTEGER.fullmatch, texts)):
        bit_count = 1 + max(max(number, ~number).bit_length() for number in map(int, texts))
        if bit_count <= 64:
            return "int32" if bit_count <= 32 else "int64"
    try:
        if texts and all(str(date.fromisoformat(text)) == text for text in texts):
            return "date32"
    except ValueError:
        pass
    return "string"


def _parse_value(text: str, type_name: str) -> Any:
    if text == _NULL_VALUE:
        return None
    if type_name == "string":
        return text
    return date.fromisoformat(text) if type_name == "date32" else int(text)
