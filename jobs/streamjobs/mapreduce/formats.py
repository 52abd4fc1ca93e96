"""The base classes of input and output formats."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from streamjobs.io.libraries import load_arrow
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.batches import Pair
from streamjobs.mapreduce.config import NO_ARROW_HINT, JobConfig
from streamjobs.mapreduce.counters import EXAMPLES, STANDARD_LIBRARY, TASKS, Counters, TaskContext
from streamjobs.mapreduce.functions import GetDropReasons, LibraryFunction
from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.protocols import PlainTextProtocol, serialize_pairs
from streamjobs.mapreduce.stage import Flush, Reducer, TokenCounts
from streamjobs.mapreduce.validation import iter_token_lists

# Starts a counter's name in EXAMPLES, a group that reaches the driver whatever Hadoop prints.
_STATISTICS_PREFIX = "statistics\t"


def get_statistics(counters: Counters) -> dict[str, Any]:
    """Return the values that `OutputFormat.put_statistic` has put in `counters`, by name."""
    return dict(
        json.loads(counter_name.removeprefix(_STATISTICS_PREFIX))
        for counter_name in counters.get(EXAMPLES, ())
        if counter_name.startswith(_STATISTICS_PREFIX)
    )


def has_current_hook(instance: object, hook: str, *general_hooks: str) -> bool:
    """Return whether no subclass has replaced one of `general_hooks` and left the faster `hook`."""
    for base in type(instance).__mro__:
        if hook in vars(base):
            return True
        if not vars(base).keys().isdisjoint(general_hooks):
            break
    return False


class InputFormat:
    """Splits input into records, so that a mapper is called once for each distinct one."""

    is_counted = True  # if not, duplicates are dropped, and every count is None
    map_side_combine = False  # there are far fewer distinct records than records
    has_distinct_keys = False  # so few keys repeat that hashing a full buffer cannot shrink it
    # `tokens` calls `read_prefix`, or reads quoted line breaks. If it raises JobError on a part of
    # a file, the job restarts with whole files.
    reads_tables = False
    # `tokens` calls `open_table` on a Parquet split, so such a file is not converted for upload.
    reads_columns = False
    can_use_arrow = False  # it calls `should_use_arrow`, so PyArrow is shipped for large input
    has_arrow_pairs = False  # `read_arrow_pairs` serves this instance's options
    has_ranks = False  # a record is ``(key, rank, line)``
    copies_rows = False  # `read_arrow_pairs` keeps every row distinct, for `reduce_arrow_copies`
    expects_parquet = False  # so that Hadoop need not restart the job to read it under any name
    partitions_by_prefix = False  # keys that are equal up to their first tab share a reducer
    # More input, named as on the command line. Its file indexes start at `config.file_count`.
    side_input_paths: Sequence[str] = ()

    # The planner sets these.
    context: TaskContext
    config = JobConfig()

    def tokens(self, split: SplitReader) -> Iterable[Iterable[str]]:
        """Return a list of string tokens for each block of `split`. Equal tokens are counted."""
        raise NotImplementedError

    def parse_records(
        self, tokens: list[str], counts: Any, record_indexes: range
    ) -> tuple[Iterable[Any], Any]:
        """Return the mapper's records and their counts. Costly work on a token belongs here.

        :param tokens: distinct tokens, in order of first occurrence
        :param counts: how often each occurred
        :param record_indexes: a number for each, which rises through the input
        """
        return tokens, counts

    def tokenize_splits(
        self, splits: Iterable[SplitReader]
    ) -> Iterable[list[str] | TokenCounts | Flush]:
        """Return the tokens of all `splits`. Override it to count faster than the task would."""
        return iter_token_lists(self.tokens, splits)

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterable[Any]:
        """Return, as Arrow record batches, what a `PassRecord` mapper yields for all `splits`.

        The columns are the binary `key` and, if the format is counted, the int64 `count`. With
        `has_ranks`, there follow `rank`, from `encode_rank`, and `line`, which is null for
        EXCLUDED, and is named `row` if it is not text.
        """
        raise NotImplementedError

    def reduce_arrow_copies(
        self, batches: Iterator[Any], get_drop_reasons: GetDropReasons | None
    ) -> Iterator[Any]:
        """Write the dropped rows of the sorted `batches`, and yield each key's combined record."""
        raise NotImplementedError

    def should_use_arrow(self) -> bool:
        """Return whether the input is large enough for PyArrow and NumPy, and they load."""
        config = self.config
        uses_arrow = config.use_arrow and NO_ARROW_HINT not in config.input_hints and load_arrow()
        self.context.increment(TASKS, "PyArrow" if uses_arrow else STANDARD_LIBRARY, 1)
        return uses_arrow

    def read_for_upload(self, split: SplitReader) -> Iterable[bytes]:
        """Return the blocks to upload for a local `split`. Nodes may lack a reader's library."""
        return split.iter_bytes()

    def get_pre_stages(self) -> Sequence[Reducer]:
        """Return the reducers of stages that compare tokens across files, before `parse_records`.

        Each takes sorted batches of tokens and counts, and yields new ones. It gets all tokens
        that are equal up to their first tab.
        """
        return ()

    def validate_metadata(self) -> None:
        """Raise JobError if `context.metadata`, from all map tasks, shows invalid input.

        It runs once, before any output is written.
        """


class PartFormat:
    """Writes parts that are not text. Such parts need -o, and cannot be printed."""

    suffix: str  # of each part's name, such as ".parquet"

    def write_part(
        self, record_lists: Iterable[list[Any]], write: Write, compression_suffix: str
    ) -> None:
        """Pass one part's bytes to `write`. The task has its metadata, but may have no records.

        :param record_lists: the output format's lines, in order and without a header
        :param compression_suffix: from --compress, such as ".gz", or "". Nothing else applies it.
        """
        raise NotImplementedError


class SideOutput(NamedTuple):
    """A second output directory, for `TaskContext.write_side_output`. It is committed with -o."""

    option: str  # names it in messages, such as "--dropped-output"
    directory: str  # a local path or a URI, as for -o
    suffix: str  # of each part's name, before that of --compress


class OutputFormat:
    """Serializes the last reducer's pairs as lines.

    :param header: the first line, or a function that returns it once the input has been read
    :param each_part: start each part with the header. Otherwise a header implies a single part.
    """

    protocol: Any = PlainTextProtocol()  # the planner sets it to the job's OUTPUT_PROTOCOL
    prints_keys = True
    needs_only_order = False  # parts of ascending key ranges can replace its `single_part`
    report_paths: Mapping[str, str] = {}  # the files that `finish_output` writes, by option
    part_format: PartFormat | None = None
    side_output: SideOutput | None = None
    task_context: TaskContext  # the reducer's, set for `transform_pairs`
    run_counters: Counters  # the totals of all stages, set for `finish_output`

    def __init__(
        self, header: str | Callable[[], str | None] | None = None, *, each_part: bool = False
    ) -> None:
        self.header = header
        self.single_part = header is not None and not each_part

    def transform_pairs(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        """Add, drop or change `pairs`, which are all of them in key order. Needs `single_part`."""
        return pairs

    def put_statistic(self, name: str, value: Any) -> None:
        """Add the JSON `value` to --stats as `name`. Call it in `transform_pairs`."""
        self.task_context.increment(EXAMPLES, _STATISTICS_PREFIX + json.dumps([name, value]), 1)

    def transform_arrow_batches(self, batches: Iterable[Any]) -> Iterable[Any]:
        """Like `transform_pairs`, for a library reducer's Arrow `batches`."""
        return batches

    def lines(self, keys: list[Any], values: Any) -> list[str]:
        """Return a line for each key and its value."""
        return serialize_pairs(self.protocol, keys, values)

    def get_arrow_lines(self, batch: Any) -> Any:
        """Return `lines` as a binary array for a library reducer's Arrow `batch`, or else None."""
        from streamjobs.mapreduce import arrow_output

        return arrow_output.serialize_pairs(self.protocol, batch)

    def finish_output(self, output: Iterable[bytes]) -> str | None:
        """Process the committed `output`, once, in the driver. May return a line of summary."""
        return None


class RankedFormat(OutputFormat):
    """An output format with its own sort order, which takes another stage."""

    limit: int | None = None  # how many lines to print

    def get_sort_keys(self, keys: list[Any], values: list[Any]) -> tuple[list[Any], list[str]]:
        """Return sort keys, all strings or all non-negative integers, and a line for each."""
        raise NotImplementedError

    def has_arrow_sort_keys(self, function: LibraryFunction | None) -> bool:
        """Return whether `get_arrow_sort_keys` serves a reducer that runs as `function`."""
        return False

    def get_arrow_sort_keys(self, batch: Any) -> Any:
        """Return a distinct binary sort key for each line of an Arrow `batch` of rows."""
        raise NotImplementedError

    def select_candidates(self, batch: Any) -> Any:
        """Return the records of an Arrow `batch` that `get_sort_keys` may keep."""
        return batch
