"""Formats the counters of a finished run as a summary, warnings and the --stats file."""

from __future__ import annotations

import json
from collections.abc import Iterable

from streamjobs.errors import escape_controls
from streamjobs.mapreduce.counters import (
    EXAMPLES,
    INTERNAL_GROUPS,
    JOB_GROUP_PREFIX,
    LEFT_OUT,
    READ,
    RECORDS,
    RESERVED_GROUPS,
    WARNINGS,
    WRITTEN,
    Counters,
    sum_counters,
)
from streamjobs.mapreduce.formats import get_statistics
from streamjobs.mapreduce.word_totals import TOTAL, WORD_TOTALS, format_advice, format_total
from streamjobs.runners.report_files import open_report


def to_mrjob_counters(counters: Counters) -> Counters:
    """Return a stage's `counters` under their public names. A job's own counter takes precedence.

    >>> to_mrjob_counters({"records": {"read": 5, "written": 1}, "job: records": {"read": 2}})
    {'records': {'read': 2, 'written': 1}}
    """
    public: Counters = {}
    for group in sorted(counters, key=lambda group: group.startswith(JOB_GROUP_PREFIX)):
        if group not in (*INTERNAL_GROUPS, WORD_TOTALS):
            public.setdefault(group.removeprefix(JOB_GROUP_PREFIX), {}).update(counters[group])
    return public


class Report:
    """The totals of a run.

    :param is_complete: false if Hadoop printed no counters, so that only the warnings are known
    """

    def __init__(
        self, job_name: str, stage_counters: Iterable[Counters], is_complete: bool
    ) -> None:
        self.counters = sum_counters(stage_counters)
        self._job_name, self._is_complete = job_name, is_complete
        self._records = self.counters.get(RECORDS, {})
        self._word_totals = self.counters.get(WORD_TOTALS, {})
        self._dropped = dict(sorted(self.counters.get(LEFT_OUT, {}).items()))
        self._examples: dict[str, str] = {}
        for counter_name in self.counters.get(EXAMPLES, {}):
            subject, _, example = counter_name.partition("\t")
            self._examples[subject] = example
        self._job_counters = {
            group.removeprefix(JOB_GROUP_PREFIX): amounts
            for group, amounts in self.counters.items()
            if is_complete and group not in (*RESERVED_GROUPS, LEFT_OUT, WORD_TOTALS)
        }

    def format_summary(self) -> list[str]:
        if not self._is_complete:
            return []
        read, written = self._records.get(READ, 0), self._records.get(WRITTEN, 0)
        noun = "record" if read == 1 else "records"
        lines = [f"{self._job_name}: {read:,} {noun} read, {written:,} written"]
        lines += format_total(self._word_totals)
        lines += [f"  {amount:,} left out: {reason}" for reason, amount in self._dropped.items()]
        for group, amounts in self._job_counters.items():
            for name, amount in sorted(amounts.items()):
                line = f"  {amount:,} {group}: {name}"
                example = self._examples.get(f"{group}: {name}")
                lines.append(f"{line} ({example})" if example else line)
        lines += format_advice(self._word_totals)
        return [escape_controls(line) for line in lines]

    def format_warnings(self) -> list[str]:
        lines = []
        for warning, amount in sorted(self.counters.get(WARNINGS, {}).items()):
            example = f", such as {self._examples[warning]}" if warning in self._examples else ""
            condition, _, action = warning.partition(": ")
            noun, verb = ("row", "was") if amount == 1 else ("rows", "were")
            lines.append(escape_controls(f"{amount:,} {noun} {condition} {verb} {action}{example}"))
        return lines

    def write_stats(self, path: str, elapsed_seconds: float) -> None:
        record_counts = {
            "records_read": self._records.get(READ, 0),
            "records_written": self._records.get(WRITTEN, 0),
            **({"words": self._word_totals.get(TOTAL, 0)} if self._word_totals else {}),
            "left_out": self._dropped,
        }
        stats = {
            "job": self._job_name,
            **(record_counts if self._is_complete else dict.fromkeys(record_counts)),
            "warnings": self.format_warnings(),
            "counters": self._job_counters,
            **get_statistics(self.counters),
            "seconds": round(elapsed_seconds, 3),
        }
        with open_report(path) as file:
            file.write(json.dumps(stats, indent=2).encode() + b"\n")
