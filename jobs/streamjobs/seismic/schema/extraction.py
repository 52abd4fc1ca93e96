"""Extracts one value of each row from the fields of one or more columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from streamjobs.io.cache import BoundedCache
from streamjobs.seismic.blast_labels import extract_blast_label, may_have_labels
from streamjobs.seismic.magnitude_scales import (
    UNSPECIFIED_SCALE,
    extract_scale_name,
    select_magnitude,
)

FieldsByColumn = dict[int, list[str]]  # a batch of rows

UNIT_SEPARATOR = "\x1f"  # joins fields that a conversion splits again
# The conversions that give a type from a location, which is the last of their columns
BLAST_LABEL, TYPE_OR_BLAST_LABEL = "blast label", "type or blast label"
_LOCATION_CONVERSIONS = (BLAST_LABEL, TYPE_OR_BLAST_LABEL, "words")


class ValueColumns(NamedTuple):
    """The one or more columns that give one value of each row. It is JSON-serializable."""

    columns: tuple[int, ...]
    delimiter: str = "|"  # joins the fields of several columns
    conversion: str = ""  # of the joined fields; a key of _CONVERSIONS
    arguments: tuple[str, ...] = ()  # of the conversion

    def extract_values(self, fields: FieldsByColumn) -> list[str]:
        if len(self.columns) == 1:
            return self.convert_values(fields[self.columns[0]])
        rows = zip(*(fields[column] for column in self.columns))
        return self.convert_values(list(map(self.delimiter.join, rows)))

    def convert_values(self, joined_fields: list[str]) -> list[str]:
        if not self.conversion:
            return joined_fields
        if self.conversion == BLAST_LABEL and not may_have_labels(joined_fields):
            return [""] * len(joined_fields)
        if self.conversion in _LOCATION_CONVERSIONS:  # too many and too long to cache
            return BoundedCache(partial(_CONVERSIONS[self.conversion], ())).get_many(joined_fields)
        return _get_cache(self.conversion, tuple(self.arguments)).get_many(joined_fields)


def _get_type_or_blast_label(text: str) -> str:
    """Return the type in `text`, which joins a type and a location, or else the blast label."""
    event_type, location = text.split(UNIT_SEPARATOR)[:2]
    return event_type if event_type.strip() else extract_blast_label(location)


def _get_scale_or_type(scales: Sequence[str], text: str) -> str:
    """Return the scale that counts. `text` joins magnitudes, and then the general one's type."""
    *fields, magnitude_type = text.split(UNIT_SEPARATOR)
    scale = select_magnitude(fields, scales)[1]
    return magnitude_type if scale == UNSPECIFIED_SCALE else scale


_CONVERSIONS: dict[str, Callable[[Sequence[str], str], str]] = {
    "hemisphere": lambda letters, text: text.rstrip(letters[0]) + letters[0],
    "unit": lambda units, text: f"{text} {units[0]}",  # a unit in `text` takes precedence
    "magnitude": lambda scales, text: select_magnitude(text.split(UNIT_SEPARATOR), scales)[0],
    "scale": lambda scales, text: select_magnitude(text.split(UNIT_SEPARATOR), scales)[1],
    "scale or type": _get_scale_or_type,
    "stated scale": lambda _, text: extract_scale_name(text),
    "words": lambda _, text: " ".join(text.split()),
    BLAST_LABEL: lambda _, text: extract_blast_label(text),
    TYPE_OR_BLAST_LABEL: lambda _, text: _get_type_or_blast_label(text),
}


@lru_cache(8)
def _get_cache(conversion: str, arguments: tuple[str, ...]) -> BoundedCache[str, str]:
    return BoundedCache(partial(_CONVERSIONS[conversion], arguments))
