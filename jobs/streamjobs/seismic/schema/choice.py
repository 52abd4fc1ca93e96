"""The columns that were chosen for a role, and why."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from streamjobs.seismic.schema.extraction import ValueColumns

GIVEN_EVIDENCE = "given by --column"


class ColumnChoice(NamedTuple):
    """The result of detecting one role. Columns are indexes from 0."""

    value_columns: ValueColumns | None
    evidence: str
    other_columns: Sequence[int] = ()  # the candidates that were not chosen
    tied_columns: Sequence[int] = ()  # those with equal claim, including the chosen one
    error: str = ""  # why the chosen columns cannot be read; it follows the file's name

    @property
    def columns(self) -> tuple[int, ...]:
        return self.value_columns.columns if self.value_columns else ()


def choose_first(columns: Sequence[int], evidence: str) -> ColumnChoice:
    if not columns:
        return ColumnChoice(None, "no column has a known name and suitable values")
    return ColumnChoice(ValueColumns((columns[0],)), evidence, columns[1:])
