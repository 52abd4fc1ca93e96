"""The unit that tasks execute, and the step that is written directly in its terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from mrjob.step import MRStep

from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.aggregation import Aggregator
from streamjobs.mapreduce.batches import Batches, RecordBatch

if TYPE_CHECKING:
    from streamjobs.mapreduce.formats import InputFormat, OutputFormat

BlockMapper = Callable[[SplitReader], Iterable[Iterable[str]]]
KeyMapper = Callable[[list[str], Any, range], tuple[Any, Any]]
Reducer = Callable[[Batches], Batches]


class TokenCounts(NamedTuple):
    """Distinct tokens, and how often each occurred."""

    tokens: list[str]
    counts: Any  # a list of integers, or None if the stage has no aggregator
    record_indexes: range = range(0)  # the task sets these; they rise through the input


class Flush:
    """The type of FLUSH."""


# `InputFormat.tokenize_splits` yields this after emptying a table of its own, and the task spills.
FLUSH = Flush()


@dataclass(frozen=True)
class Stage:
    """One round of map, shuffle and reduce. Its functions are those of a `BlockStep`.

    Only a job's first stage maps. The input of a later one is what the previous reducer yields.
    """

    reducer: Reducer
    aggregator: Aggregator | None = None  # None if keys have no values
    block_mapper: BlockMapper = iter
    key_mapper: KeyMapper | None = None
    # Runs an MRStep's mapper on the output of `key_mapper`
    record_mapper: Callable[[Iterable[RecordBatch]], Iterable[RecordBatch]] = iter
    # Like `reducer`, for Arrow batches. If it is set, a first stage's map task may read such
    # batches from `input_format`, and then calls none of the three functions above.
    arrow_reducer: Callable[[Iterator[Any]], Iterator[Any]] | None = None
    input_format: InputFormat | None = None
    output_format: OutputFormat | None = None
    jobconf: dict[str, Any] = field(default_factory=dict)

    one_reducer: bool = False
    needs_only_order: bool = False  # reducers of ascending key ranges can replace `one_reducer`
    partitions_by_prefix: bool = False  # keys that are equal up to their first tab share a reducer
    map_side_combine: bool = False  # combining leaves far less data than the input
    validates_keys: bool = False  # keys come from the job's own code, and are not yet encoded
    is_sort_only: bool = False  # it calls none of the job's methods, so it can run in the driver
    is_standalone: bool = False  # each token reaches `key_mapper` by itself, in input order
    requires_arrow: bool = False  # it has no `reducer` for lists, except for empty input
    writes_side_output: bool = False  # if no stage of a job says so, the first does

    @property
    def reads_tables(self) -> bool:
        return bool(self.input_format and self.input_format.reads_tables)

    @property
    def reads_columns(self) -> bool:
        return bool(self.input_format and self.input_format.reads_columns)

    @property
    def can_use_arrow(self) -> bool:
        return bool(self.arrow_reducer or (self.input_format and self.input_format.can_use_arrow))

    @property
    def counts_duplicates(self) -> bool:
        """Whether to report as duplicates the tokens read, less the distinct keys reduced."""
        return bool(
            self.input_format and not self.input_format.is_counted and not self.is_standalone
        )

    def read_for_upload(self, split: SplitReader) -> Iterable[bytes]:
        """Return the blocks to send to a cluster for a local `split`."""
        return self.input_format.read_for_upload(split) if self.input_format else split.iter_bytes()


class BlockStep(MRStep):
    """A step whose functions take many records at a time.

    :param reducer: takes batches in key order, each key once. In the last step it yields keys and
        their output lines, in key order; in an earlier one, keys and values for the next step.
    :param mapper: first step only. Yields lists of tokens, which are counted in a hash table.
    :param key_mapper: takes distinct tokens, their counts and their record indexes, and returns
        keys and values. Without one, the tokens are the keys and the counts are the values.
    :param combiner: returns one value for two with the same key. Without one, nothing is counted.
    :param one_reducer: the reducer must get every key.
    :param map_side_combine: combining leaves far less data than the input. Hadoop then also runs
        the combiner on each spill, and needs few reducers.
    """

    def __init__(
        self,
        *,
        reducer: Reducer,
        mapper: BlockMapper | None = None,
        key_mapper: KeyMapper | None = None,
        combiner: Callable[[Any, Any], Any] | None = None,
        one_reducer: bool = False,
        map_side_combine: bool = False,
    ) -> None:
        super().__init__(mapper=mapper, combiner=combiner, reducer=reducer)
        self.stage = Stage(
            reducer,
            Aggregator(combiner) if combiner else None,
            mapper or iter,
            key_mapper,
            one_reducer=one_reducer,
            map_side_combine=map_side_combine,
            validates_keys=True,
        )


class ArrowStep(MRStep):
    """A step on Arrow batches, at any input size. The input format's `read_arrow_pairs` maps.

    :param reducer: takes batches in order of their binary column `key`, each key once, and gets all
        keys that are equal up to their first tab. It yields batches for the next step or, in the
        last, lists of keys and of their output lines.
    :param settings: fields of `Stage`
    """

    def __init__(self, reducer: Callable[[Iterator[Any]], Iterator[Any]], **settings: Any) -> None:
        super().__init__(reducer=reducer)
        self.stage = Stage(
            iter, arrow_reducer=reducer, requires_arrow=True, partitions_by_prefix=True, **settings
        )
