"""What a task reports besides its records: counters, and metadata for the reducers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streamjobs.errors import JobError

# Counter groups. Counters in WARNINGS are shown even with -q, each with its entry in EXAMPLES,
# whose names are "warning<TAB>example".
RECORDS, LEFT_OUT, WARNINGS, EXAMPLES = "records", "left out", "warnings", "examples"
TASKS = "streamjobs tasks"  # by the library that counted their tokens
OUTPUT_TYPES = "streamjobs output types"
# A group and a counter
PART_BYTES = "streamjobs parts", "bytes"
SIDE_PART_BYTES = PART_BYTES[0], "bytes of side output"
COUNTER_FILES = "streamjobs", "reducers with a file of counters"
# Counters
READ, WRITTEN = "read", "written"
DUPLICATES = "duplicates"
STANDARD_LIBRARY = "the standard library"

INTERNAL_GROUPS = (TASKS, OUTPUT_TYPES, PART_BYTES[0], COUNTER_FILES[0])
_HADOOP_GROUPS = (
    "File Input Format Counters",
    "File Output Format Counters",
    "File System Counters",
    "Job Counters",
    "Map-Reduce Framework",
    "Shuffle Errors",
)
RESERVED_GROUPS = frozenset([RECORDS, WARNINGS, EXAMPLES, *INTERNAL_GROUPS, *_HADOOP_GROUPS])
JOB_GROUP_PREFIX = "job: "  # distinguishes a job's own group from a reserved one of that name
BROADCAST = "for all"  # the category of metadata that goes to every reducer
_SHUFFLE_RATIO = BROADCAST, "shuffle ratio"  # negated, so that the greatest is kept

Counters = dict[str, dict[str, int]]  # amounts by group and name, as in mrjob
MetadataKey = tuple[Any, ...]  # its first item is its category


class TaskContext:
    """A task's counters, and its metadata: values that mappers send to the first reducer."""

    def __init__(self) -> None:
        self._counters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.metadata: dict[MetadataKey, Any] = {}
        self.side_writer: Callable[[bytes], object] | None = None  # the task sets it

    @property
    def counters(self) -> Counters:
        """The counters that are not zero."""
        counters = {}
        for group, amounts in sorted(self._counters.items()):
            if nonzero := {name: amount for name, amount in amounts.items() if amount}:
                counters[group] = nonzero
        return counters

    def increment(self, group: str, name: str, amount: int) -> None:
        self._counters[group][name] += amount

    def increment_job_counter(self, group: str, name: str, amount: int) -> None:
        """Like `increment`, for a `group` that a job has chosen."""
        if group in RESERVED_GROUPS or group.startswith(JOB_GROUP_PREFIX):
            group = JOB_GROUP_PREFIX + group
        self._counters[group][name] += amount

    def count_dropped(self, reason: str, amount: int = 1) -> None:
        self._counters[LEFT_OUT][reason] += amount

    def add_counters(self, counters: Mapping[str, Mapping[str, int]]) -> None:
        for group, amounts in counters.items():
            self._counters[group].update(amounts)

    def write_side_output(self, data: bytes) -> None:
        """Append `data` to this reducer's part of `OutputFormat.side_output`. It is buffered."""
        if not self.side_writer:
            raise JobError(
                "write_side_output needs an output format with a side_output, "
                "and only the reducer of the first stage can call it"
            )
        self.side_writer(data)

    def put_metadata(self, key: MetadataKey, value: Any) -> None:
        """Set `key` to `value`. Of all tasks' values for one key, the least is kept."""
        self.metadata[key] = min(self.metadata.get(key, value), value)

    def get_metadata(self, category: str) -> dict[MetadataKey, Any]:
        """Return the metadata whose key starts with `category`, by the rest of the key."""
        return {key[1:]: value for key, value in self.metadata.items() if key[0] == category}

    @property
    def broadcast_metadata(self) -> dict[MetadataKey, Any]:
        return {key: value for key, value in self.metadata.items() if key[0] == BROADCAST}

    @property
    def shuffle_ratio(self) -> int:
        """About how many bytes a shuffle has for each byte of input. More need smaller blocks."""
        return -int(self.metadata.get(_SHUFFLE_RATIO, -1))

    def report_shuffle_ratio(self, ratio: int) -> None:
        """Raise `shuffle_ratio` to `ratio`, for this task and those of later stages."""
        self.put_metadata(_SHUFFLE_RATIO, -max(ratio, 1))

    def warn(
        self, condition: str, action: str, amount: int, example: str, record_index: int
    ) -> None:
        """Report that `amount` rows met `condition` ("with no date") and `action` ("left out").

        The user is shown the `example` with the least `record_index`.
        """
        warning = f"{condition}: {action}"
        self.increment(WARNINGS, warning, amount)
        self.put_metadata((EXAMPLES, warning), (record_index, example))

    def annotate_counter(self, group: str, name: str, text: str) -> None:
        """Add `text` to a counter's line in the summary. Call it in `validate_metadata`."""
        self.increment(EXAMPLES, f"{group}: {name}\t{text}", 1)

    def count_examples(self) -> None:
        """Make each warning's example the name of a counter, since only those reach the driver."""
        for (warning,), (_, example) in self.get_metadata(EXAMPLES).items():
            self.increment(EXAMPLES, f"{warning}\t{example}", 1)


def sum_counters(all_counters: Iterable[Counters]) -> Counters:
    """Return the sum of `all_counters`, without the counters that are zero."""
    total = TaskContext()
    for counters in all_counters:
        total.add_counters(counters)
    return total.counters
