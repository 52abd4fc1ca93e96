"""An input file, a byte range of one, and the reader that a mapper gets for that range."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, TYPE_CHECKING, NamedTuple

from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.blocks import count_lines, from_bytes, peek_prefix, split_block
from streamjobs.io.libraries import import_library

if TYPE_CHECKING:
    from streamjobs.io.parquet import ParquetTable
    from streamjobs.io.partitions import PartitionColumn


class InputFile(NamedTuple):
    """A file of a job's input, on this machine or on a cluster."""

    file_index: int  # its position in input order
    name: str  # the path as the user gave it, or the URI of a file on a cluster
    size: int = 0  # in bytes, as stored
    encoding: str = "utf-8"
    path: str = ""  # where this machine can read it; empty for a file on a cluster
    is_decoded: bool = False  # `path` is a copy of a stream, already decompressed and in UTF-8
    version: tuple[int, ...] = ()  # the inode, size and modification time of `path` when listed
    is_parquet: bool = False  # on a cluster, only a task can find this out from the content
    partition_columns: tuple[PartitionColumn, ...] = ()  # only Parquet uses them


def get_display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def has_binary_tables(files: Iterable[InputFile]) -> bool:
    return any(file.is_parquet or is_workbook(file.name) for file in files)


class FileSplit(NamedTuple):
    """The lines or row groups of `file` that start in the byte range from `start` to `stop`."""

    file: InputFile
    start: int
    stop: int
    prefix: str | None = None  # the file's first lines, if `start` > 0 and the format needs them

    @classmethod
    def for_whole_file(cls, file: InputFile) -> FileSplit:
        return cls(file, 0, file.size)


class SplitReader:
    """Iterate over it, once, for the split's blocks: strings of whole lines that each end in LF.

    :param blocks: the same blocks as UTF-8, from `read_blocks`
    """

    def __init__(self, split: FileSplit, blocks: Iterable[bytes]) -> None:
        self.file_index, self.name = split.file.file_index, split.file.name
        self.is_parquet = split.file.is_parquet
        self.start, self.length = split.start, split.stop - split.start
        self.is_first, self.is_last = split.start == 0, split.stop >= split.file.size
        self.is_whole_file = self.is_first and self.is_last
        # Record indexes rise through the input. Each split has room for 2**48 records.
        self.first_record_index = self.file_index << 96 | self.start << 48
        # A format that counts its own records sets this. Otherwise lines are counted.
        self.record_count: int | None = None
        self._line_count = 0
        self._blocks = blocks
        self._prefix = split.prefix

    def __iter__(self) -> Iterator[str]:
        return map(from_bytes, self.iter_bytes())

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the blocks as UTF-8."""
        for block in self._blocks:
            if self.record_count is None:
                self._line_count += count_lines(block)
            yield block

    @property
    def records_read(self) -> int:
        return self._line_count if self.record_count is None else self.record_count

    def read_prefix(self) -> str:
        """Return the file's first lines, wherever the split starts. Call it before iterating."""
        if self._prefix is None:
            self._prefix, self._blocks = peek_prefix(self._blocks)
        return self._prefix


class ParquetSplitReader(SplitReader):
    """Gives typed columns through `open_table`. Iterate over it instead for the table as CSV.

    :param open_file: returns a context manager for the seekable file
    :param on_batch: called for each batch that is read
    """

    def __init__(
        self,
        split: FileSplit,
        open_file: Callable[[], AbstractContextManager[IO[bytes]]],
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(split, self._read_csv_blocks(split))
        self._split, self._open_file, self._on_batch = split, open_file, on_batch

    def open_table(self) -> AbstractContextManager[ParquetTable]:
        return self._open_table(self._split)

    def read_prefix(self) -> str:
        if self._prefix is None and not self.is_first:
            whole_file = FileSplit.for_whole_file(self._split.file)
            self._prefix, _ = peek_prefix(self._read_csv_blocks(whole_file))
        return super().read_prefix()

    @contextmanager
    def _open_table(self, split: FileSplit) -> Iterator[ParquetTable]:
        for module_name in "pyarrow.parquet", "numpy":
            import_library(module_name, f"reading {self.name}")
        from streamjobs.io.parquet import ParquetTable

        with self._open_file() as file:
            yield ParquetTable(file, split, self._on_batch)

    def _read_csv_blocks(self, split: FileSplit) -> Iterator[bytes]:
        with self._open_table(split) as table:
            for block in table.read_csv_blocks():
                yield from split_block(block)
