"""How a task's counters reach the driver on Hadoop.

Hadoop allows a job 120 counters, truncates names at 64 characters, and takes no commas in them. So
a mapper's counters cross the shuffle to the first reducer. A reducer reports its own to Hadoop if
they are within those limits, and otherwise writes them to a file. Warnings always go in a file,
because Hadoop's client may print no counters.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from streamjobs.mapreduce.counters import (
    COUNTER_FILES,
    DUPLICATES,
    EXAMPLES,
    LEFT_OUT,
    OUTPUT_TYPES,
    PART_BYTES,
    RECORDS,
    SIDE_PART_BYTES,
    WARNINGS,
    WRITTEN,
    Counters,
    TaskContext,
    sum_counters,
)
from streamjobs.mapreduce.hadoop_env import get_jobconf, get_partition, get_reducer_count
from streamjobs.mapreduce.hadoop_fs import write_report_file
from streamjobs.mapreduce.serialization import serialize_metadata

FILE_PATTERN = "_counters-*.json"
_METADATA_CATEGORY = "counters"
_COMMON_COUNTERS = {(RECORDS, WRITTEN), (LEFT_OUT, DUPLICATES), PART_BYTES, SIDE_PART_BYTES}
_MAX_OTHER_COUNTERS = 16  # in the first reducer, and again in all the others together
_SAFE_NAME = re.compile(r"(?! )[ -+\--~]{1,63}(?<! )")


def serialize_mapper_counters(counters: Counters, stage_index: int) -> bytes:
    """Return a metadata record that takes a mapper's `counters` to the first reducer."""
    key = _METADATA_CATEGORY, stage_index, get_partition()
    return serialize_metadata({key: json.dumps(counters)}, 0, get_reducer_count())


def add_mapper_counters(context: TaskContext, stage_index: int) -> None:
    """Add to a reducer's `context` the counters that the mappers of a stage have sent it."""
    for (mapper_stage_index, _), text in context.get_metadata(_METADATA_CATEGORY).items():
        if mapper_stage_index == stage_index:
            context.add_counters(json.loads(text))


def select_for_hadoop(counters: Counters) -> Counters:
    """Return a reducer's `counters` or, after writing them to a file, a counter that says so."""
    if _are_within_limits(counters) and not {WARNINGS, EXAMPLES} & counters.keys():
        return counters
    name = FILE_PATTERN.replace("*", get_jobconf("mapreduce.task.attempt.id"))
    write_report_file(name, json.dumps([get_partition(), counters]).encode() + b"\n")
    return {COUNTER_FILES[0]: {COUNTER_FILES[1]: 1}}


def _are_within_limits(counters: Counters) -> bool:
    max_count = _MAX_OTHER_COUNTERS
    if get_partition():
        max_count //= get_reducer_count() - 1
    groups = counters.keys() - {OUTPUT_TYPES}  # that group has a fixed set of names
    others = {(group, name) for group in groups for name in counters[group]} - _COMMON_COUNTERS
    return len(others) <= max_count and all(
        _SAFE_NAME.fullmatch(group)
        and _SAFE_NAME.fullmatch(name)
        and type(counters[group][name]) is int
        for group, name in others
    )


def add_counter_files(counters: Counters, lines: Iterable[str]) -> Counters:
    """Return Hadoop's `counters` plus the files' `lines`. Two attempts at a task count once."""
    counters_by_partition = dict(map(json.loads, lines))
    total = sum_counters([counters, *counters_by_partition.values()])
    total.pop(COUNTER_FILES[0], None)
    return total
