"""Ranks the values of a version field, so that the latest or greatest sorts first.

Whether the field holds times, numbers or text, and whether its dates are day-first, is a property
of the whole input. A map task ranks by the evidence that it has seen so far, and records what it
assumed. `VersionRanker.validate_evidence` then checks that against the evidence of all tasks.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io import version_values
from streamjobs.io.cache import BoundedCache
from streamjobs.io.key_types import NUMBER, TEXT, TIME
from streamjobs.io.timestamps import DATE_ORDERS, DateCandidates, DateFormat
from streamjobs.io.version_encoding import (
    MISSING_VERSION,
    encode_number,
    encode_numbers,
    encode_text,
)
from streamjobs.io.version_values import MISSING_VALUES, ParsedTimes

# For each (category, name) that was observed, the record index and text of the first example
Evidence = dict[tuple[Any, ...], tuple[int, str]]

# Categories of evidence
_TYPE = "type"
_COMPACT_TIME = "compact time"  # both a number and a time, such as 20270601; by its length
_HEX_WIDTH = "hexadecimal width"  # 0 for a value that is not hexadecimal
_DATE_ORDER = "date order"
_UNORDERED = "unordered text"  # text whose byte order differs from the order of its values
_ASSUMED = "assumed"
_AMBIGUOUS = "ambiguous"
_MAX_EVIDENCE_COUNT = 50  # reached only by input that fails validation

_HEX_PATTERN = re.compile("[0-9A-Fa-f]+")


def _classify_date_order(candidates: DateCandidates) -> str:
    """Return the order that a date proves, _AMBIGUOUS, or "" if the order does not matter."""
    if candidates[0] == candidates[1]:
        return ""
    return DATE_ORDERS[1 - candidates.index(None)] if None in candidates else _AMBIGUOUS


def _classify_types(is_number: list[bool], times: ParsedTimes) -> list[str]:
    """Return the type of each value, or "" for one that is both a number and a time."""
    types = []
    for is_numeric, seconds, zone_name in zip(is_number, times.seconds, times.zone_names):
        if seconds is None:
            types.append(NUMBER if is_numeric else TEXT)
        elif is_numeric:
            types.append("")
        else:
            types.append(f"{TIME} in the zone {zone_name!r}" if zone_name else TIME)
    return types


def _get_names(evidence: Evidence, category: str) -> list[Any]:
    """Return the names observed in `category`, in order of their first examples."""
    return [key[1] for key in sorted(evidence, key=evidence.__getitem__) if key[0] == category]


def _infer_type(evidence: Evidence) -> str | None:
    """Return the type that fits every value in `evidence`, or None if there is no such type."""
    types, compact_lengths = _get_names(evidence, _TYPE), _get_names(evidence, _COMPACT_TIME)
    widths = _get_names(evidence, _HEX_WIDTH)
    if TEXT in types:  # among hashes, some look like numbers
        is_hexadecimal = len(widths) == 1 and widths != [0]
        return TEXT if is_hexadecimal or (len(types) == 1 and not compact_lengths) else None
    if not types:  # compact times of one length are in the same order as numbers
        return TIME if len(compact_lengths) > 1 else NUMBER
    if len(types) > 1:
        return None
    return NUMBER if types == [NUMBER] else TIME


class VersionRanker:
    """Ranks the values of `field_name`.

    With `date_format`, every value must be a time. `input_hint` is what `validate_evidence`
    returned in an earlier attempt at the job, or "".
    """

    def __init__(self, field_name: str, date_format: DateFormat | None, input_hint: str) -> None:
        self.evidence: Evidence = {}
        self._field_name, self.date_format = field_name, date_format
        self._known_type, _, self._known_order = input_hint.partition(", ")
        self._known_type = TIME if date_format else self._known_type
        self._time_parser = version_values.TimeParser(date_format)
        self.slices_times = self._time_parser.slices_times
        self._date_orders = BoundedCache(_classify_date_order)

    def rank_fields(
        self, fields: list[str], record_indexes: Sequence[int]
    ) -> tuple[list[bytes], list[int]]:
        """Return the encoding of each of `fields`, and the indexes of those that have no value.

        >>> ranks, missing = VersionRanker("ts", None, "").rank_fields(["9", "", "10"], range(3))
        >>> sorted(range(3), key=ranks.__getitem__), missing
        ([2, 0, 1], [1])
        """
        values = list(map(str.strip, fields))
        if MISSING_VALUES.isdisjoint(values):
            return self._rank_values(values, record_indexes), []
        missing = [index for index, value in enumerate(values) if value in MISSING_VALUES]
        ranks = [MISSING_VERSION] * len(values)
        present = [index for index, value in enumerate(values) if value not in MISSING_VALUES]
        present_ranks = self._rank_values(
            [values[index] for index in present], [record_indexes[index] for index in present]
        )
        for index, rank in zip(present, present_ranks):
            ranks[index] = rank
        return ranks, missing

    def has_type(self, value_type: str) -> bool:
        """Return whether a value so far is of `value_type`, and of no other type."""
        return (_TYPE, value_type) in self.evidence

    def get_assumed_type(self) -> str | None:
        """Return the type that values are ranked as, or None if no type fits them all."""
        return self._known_type or _infer_type(self.evidence)

    def add_typed_evidence(self, value_type: str, record_index: int, example: str) -> None:
        """Record a value that a file's schema shows to be a TIME, a NUMBER or TEXT."""
        for key in (_TYPE, value_type), (_HEX_WIDTH, 0):
            self.evidence.setdefault(key, (record_index, quote_excerpt(example)))

    def _rank_values(self, values: list[str], record_indexes: Sequence[int]) -> list[bytes]:
        """Rank `values` as the assumed type. Any other type ranks last, and fails validation."""
        if not values:
            return []
        is_number = version_values.find_numbers(values)
        times = self._collect_evidence(values, is_number, record_indexes)
        value_type = self.get_assumed_type()
        self.evidence.setdefault((_ASSUMED, value_type), (0, ""))
        if value_type == TEXT:
            return list(map(encode_text, values))
        if value_type == NUMBER:
            if all(is_number):
                return encode_numbers(values)
            return [
                encode_number(value) if is_valid else MISSING_VERSION
                for value, is_valid in zip(values, is_number)
            ]
        if times is None:
            return [MISSING_VERSION] * len(values)
        return times.encode_versions(self.assume_date_order())

    def _collect_evidence(
        self, values: list[str], is_number: list[bool], record_indexes: Sequence[int]
    ) -> ParsedTimes | None:
        """Add `values` to the evidence. Return them as times, unless parsing could add nothing."""

        def add_evidence(category: str, names: list[Any]) -> None:
            """Keep the first example of each new name. `names` has one for each value, or ""."""
            for name in dict.fromkeys(names):
                is_new = name != "" and (category, name) not in self.evidence
                if is_new and len(self.evidence) < _MAX_EVIDENCE_COUNT:
                    index = names.index(name)
                    example = record_indexes[index], quote_excerpt(values[index])
                    self.evidence[category, name] = example

        if len(_get_names(self.evidence, _HEX_WIDTH)) < 2 and (_HEX_WIDTH, 0) not in self.evidence:
            is_hexadecimal = _HEX_PATTERN.fullmatch("".join(values))
            add_evidence(_HEX_WIDTH, list(map(len, values)) if is_hexadecimal else [0])
        if self.has_type(NUMBER) and all(is_number):
            return None
        may_be_text = self.has_type(TEXT) and not any(is_number)
        if may_be_text and version_values.is_ordinary_text(values):
            return None
        times = self._time_parser.parse_values(values)
        types = _classify_types(is_number, times)
        add_evidence(_TYPE, types)
        if "" in types:
            lengths = ["" if name else len(value) for name, value in zip(types, values)]
            add_evidence(_COMPACT_TIME, lengths)
        if TEXT in types:
            reasons = [
                version_values.explain_unordered(value) if name == TEXT else ""
                for name, value in zip(types, values)
            ]
            add_evidence(_UNORDERED, reasons)
        add_evidence(_DATE_ORDER, self._date_orders.get_many(times.days))
        return times

    def assume_date_order(self) -> int:
        """Return an index into DATE_ORDERS: the proved order, or else the likelier one."""
        observed = _get_names(self.evidence, _DATE_ORDER)
        order = self._known_order or next((name for name in observed if name != _AMBIGUOUS), "")
        if _AMBIGUOUS in observed:
            example = self.evidence[_DATE_ORDER, _AMBIGUOUS][1]
            order = order or DATE_ORDERS[0 if re.search(r"\d\. ?\d+\. ?\d{4}", example) else 1]
            self.evidence.setdefault((_ASSUMED, order), (0, ""))
        return DATE_ORDERS.index(order) if order else 0

    def validate_evidence(self, evidence: Evidence) -> str:
        """Check the `evidence` of all map tasks. Raises JobError if values cannot be compared.

        Returns "" if each task's assumptions were correct, and otherwise the `input_hint` with
        which to run the job again.
        """
        conclusions = [self._validate_type(evidence), *self._validate_date_order(evidence)]
        assumptions_hold = set(_get_names(evidence, _ASSUMED)) <= set(conclusions)
        return "" if assumptions_hold else ", ".join(conclusions)

    def _validate_type(self, evidence: Evidence) -> str:
        subject = f"--latest {self._field_name}"
        examples = [(name, evidence[_TYPE, name][1]) for name in _get_names(evidence, _TYPE)]
        if self.date_format:
            for name, example in examples:
                if name in (NUMBER, TEXT):
                    pattern = self.date_format.format
                    raise JobError(f"{subject}: {example} does not match --date-format {pattern}")
        value_type = _infer_type(evidence)
        if value_type is None:
            if len(examples) < 2 and (lengths := _get_names(evidence, _COMPACT_TIME)):
                examples.append((NUMBER, evidence[_COMPACT_TIME, lengths[0]][1]))
            types = " with ".join(f"{name} ({example})" for name, example in examples[:4])
            remedy = "give the values one type"
            if TEXT in dict(examples):
                remedy += ", or pass --date-format if they are all times"
            raise JobError(f"{subject} cannot compare {types}: {remedy}")
        if reasons := _get_names(evidence, _UNORDERED):
            raise JobError(f"{subject}: {evidence[_UNORDERED, reasons[0]][1]} {reasons[0]}")
        return TIME if self.date_format else value_type

    def _validate_date_order(self, evidence: Evidence) -> list[str]:
        """Return the date order that `evidence` proves, if any, as a list."""
        examples = {
            name: evidence[_DATE_ORDER, name][1] for name in _get_names(evidence, _DATE_ORDER)
        }
        proved = [order for order in DATE_ORDERS if order in examples]
        subject = f"--latest {self._field_name}"
        if len(proved) > 1:
            orders = " and ".join(f"{order} ({examples[order]})" for order in proved)
            raise JobError(
                f"{subject} has dates that are {orders}: correct them, or pass --date-format"
            )
        if examples and not proved:
            raise JobError(
                f"{subject} has no date that shows whether {examples[_AMBIGUOUS]} is day-first or "
                "month-first: pass --date-format, such as %d/%m/%Y or %m/%d/%Y"
            )
        return proved
