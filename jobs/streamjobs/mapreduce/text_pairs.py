"""Pairs as ``key<TAB>value`` lines for a person to read, which standalone tasks exchange."""

from __future__ import annotations

import ast
import warnings
from contextlib import suppress
from typing import Any

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.mapreduce.batches import Pair
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.mapreduce.serialization import deserialize_object, serialize_object

_METADATA_KEY, _PICKLE_PREFIX = "<note>", "<pickle>"
_LITERAL_PREFIXES = (*"'\"([{-+.0123456789", "b'", 'b"', "None", "True", "False", "set()")


def format_value(value: Any) -> str:
    r"""Return an unambiguous string unchanged, and anything else as a Python literal or a pickle.

    >>> print(*map(format_value, ["2021-03-01", "12", 12, "a\tb", (1, None)]))
    2021-03-01 '12' 12 'a\tb' (1, None)
    """
    if type(value) is str:
        text: str = value
        is_unambiguous = (
            text.isprintable() and not text.startswith("<") and parse_value(text) is text
        )
        return text if is_unambiguous else repr(text)
    literal = repr(value)
    if value is None or type(value) is int:
        return literal
    if not literal.startswith("<"):
        parsed = parse_value(literal)
        if type(parsed) is type(value) and parsed == value:
            return literal
    return _PICKLE_PREFIX + serialize_object(value).decode()


def parse_value(text: str) -> Any:
    """Return the value for which `format_value` gave `text`."""
    if text.startswith(_PICKLE_PREFIX):
        return deserialize_object(text.removeprefix(_PICKLE_PREFIX).encode())
    if text.startswith(_LITERAL_PREFIXES):
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.literal_eval(text)
    return text


def format_pair(key: Any, value: Any) -> str:
    return f"{format_value(key)}\t{format_value(value)}"


def format_metadata(context: TaskContext) -> list[str]:
    return [f"{_METADATA_KEY}\t{format_value(item)}" for item in context.metadata.items()]


def parse_pairs(lines: list[str], context: TaskContext) -> list[Pair]:
    """Return the pairs among `lines`, and put the metadata among them in `context`."""
    pairs = []
    for line in lines:
        key, tab, value = line.partition("\t")
        if not tab:
            raise JobError(f"{quote_excerpt(line)} is not key<TAB>value, as --mapper prints it")
        if key == _METADATA_KEY:
            context.put_metadata(*parse_value(value))
        else:
            pairs.append((parse_value(key), parse_value(value)))
    return pairs
