"""Parses plain-text output back into pairs.

Text does not show whether ``12`` was a number or a string. So reducers report the types that they
wrote, as counters, and the parser tries only those.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from streamjobs.io.blocks import to_bytes
from streamjobs.mapreduce.counters import OUTPUT_TYPES, TaskContext

_TYPE_NAMES: list[tuple[Any, str]] = [
    (type(None), "none"),
    (bool, "bool"),
    (int, "int"),
    (float, "float"),
    (bytes, "bytes"),
    ((dict, list, tuple, set, frozenset), "json"),
    (object, "str"),
]
# For each type, a parser and the function that wrote the text
_CODECS: dict[str, tuple[Callable[[str], Any], Callable[[Any], str]]] = {
    "int": (int, str),
    "float": (float, str),
    "bool": (lambda text: text == "True", str),
    "json": (json.loads, lambda value: json.dumps(value, ensure_ascii=False)),
}
_UNKNOWN_KEY_TYPES = frozenset(["none", "str"])
_UNKNOWN_VALUE_TYPES = frozenset(["int", "float", "json", "str"])


def record_output_types(
    context: TaskContext, key_types: Iterable[type], value_types: Iterable[type]
) -> None:
    for role, types in ("key", key_types), ("value", value_types):
        for written_type in types:
            name = next(name for base, name in _TYPE_NAMES if issubclass(written_type, base))
            context.increment(OUTPUT_TYPES, f"{role} {name}", 1)


class OutputParser:
    """Parses the lines of PlainTextProtocol, given the names of a run's OUTPUT_TYPES counters.

    With no names, keys are strings, and values are numbers or containers where they can be.

    >>> OutputParser([]).parse_line("12\\t3")
    ('12', 3)
    >>> OutputParser(["key int", "value str"]).parse_line("12\\t3")
    (12, '3')
    """

    def __init__(self, counter_names: Collection[str]) -> None:
        names = [name.split() for name in counter_names]
        self._key_types = {name for role, name in names if role == "key"} or _UNKNOWN_KEY_TYPES
        self._value_types = {
            name for role, name in names if role == "value"
        } or _UNKNOWN_VALUE_TYPES

    def parse_line(self, line: str) -> tuple[Any, Any]:
        key_types, value_types = self._key_types, self._value_types
        has_tab = "\t" in line
        if value_types == {"none"} or (not has_tab and "none" in value_types - key_types):
            return _parse_field(line, key_types), None
        if key_types == {"none"} or not has_tab:
            return None, _parse_field(line, value_types)
        # Only a string can hold a tab. If the value is one, the key is taken to hold none.
        key, _, value = line.rpartition("\t")
        if isinstance(_parse_field(value, value_types), (str, bytes)):
            key, _, value = line.partition("\t")
        return _parse_field(key, key_types), _parse_field(value, value_types)


def _parse_field(text: str, type_names: Collection[str]) -> Any:
    for name, (parse, serialize) in _CODECS.items():
        if name in type_names and (name != "json" or text.startswith(("[", "{"))):
            with suppress(ValueError):
                if serialize(value := parse(text)) == text:
                    return value
    return to_bytes(text) if "bytes" in type_names and "str" not in type_names else text
