"""Divides input files into splits for map tasks, and reads a split of a local file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from streamjobs.errors import build_file_changed_error
from streamjobs.io.blocks import (
    HADOOP_CODEC_SUFFIXES,
    MAX_LINE_BYTES,
    PREFIX_BYTES,
    build_size_limit_error,
    is_compressed,
    is_splittable_encoding,
    peek_prefix,
    read_blocks,
    read_chunks,
)
from streamjobs.io.splits import FileSplit, InputFile, ParquetSplitReader, SplitReader
from streamjobs.runners.files import get_file_version
from streamjobs.runners.progress import ProgressCallback

_COMPRESSION_RATIO = 4
_FILE_OPEN_COST_BYTES = 512
_CHUNKS_PER_PROGRESS_UPDATE = 32
_SCAN_BYTES = 4096
_LINE_END = re.compile(rb"\r\n|\r(?=.)|\n", re.DOTALL)
_OPENING_QUOTE = re.compile(rb'[,;|\t\n]"[^",;|\t\r\n]')
_QUOTED_TEXT_OR_LINE_END = re.compile(rb'"[^"]*"?|\n')


def estimate_cost(file: InputFile) -> int:
    """Return about how many bytes of plain text take as long to read as `file`."""
    if file.is_parquet or _needs_decompression(file) or file.name.endswith(HADOOP_CODEC_SUFFIXES):
        return file.size * _COMPRESSION_RATIO + _FILE_OPEN_COST_BYTES
    return file.size + _FILE_OPEN_COST_BYTES


def compute_splits(
    files: Iterable[InputFile],
    task_cost: int,
    split_files: bool,
    is_tabular: bool = False,
    split_parquet: bool = True,
) -> list[list[FileSplit]]:
    """Return the splits of each map task, in input order. There is always at least one task.

    :param task_cost: the target for each task, in the unit of `estimate_cost`
    :param split_files: if false, every split is a whole file
    :param is_tabular: avoid boundaries inside quoted CSV fields
    :param split_parquet: if false, a Parquet file is one split
    """
    splits_by_task: dict[int, list[FileSplit]] = {}
    preceding_cost = 0
    for file in files:
        starts = [0]
        file_cost, first_offset = estimate_cost(file), -preceding_cost % task_cost
        cost_per_byte = _COMPRESSION_RATIO if file.is_parquet else 1
        if file.is_parquet:
            if split_files and split_parquet:  # any offset will do between row groups
                offsets = range(first_offset, file.size * cost_per_byte, task_cost)
                starts = sorted({0, *(offset // cost_per_byte for offset in offsets)})
        elif (
            split_files and not _needs_decompression(file) and is_splittable_encoding(file.encoding)
        ):
            starts += _find_boundaries(file, first_offset, task_cost, is_tabular)
        for start, stop in zip(starts, [*starts[1:], file.size]):
            midpoint = (start + stop) * cost_per_byte // 2 if len(starts) > 1 else file_cost // 2
            task_key = (preceding_cost + midpoint) // task_cost
            splits_by_task.setdefault(task_key, []).append(FileSplit(file, start, stop))
        preceding_cost += file_cost
    return list(splits_by_task.values()) or [[]]


def _find_boundaries(
    file: InputFile, first_offset: int, split_bytes: int, is_tabular: bool
) -> Iterator[int]:
    """Yield the start of a line near `first_offset`, and near every `split_bytes` after it."""
    min_split_bytes = split_bytes // 8
    boundary = 0
    for offset in range(first_offset, file.size - min_split_bytes, split_bytes):
        if offset > boundary + min_split_bytes:
            boundary = _find_line_start(
                file, _guess_row_end(file, offset) if is_tabular else offset
            )
            if boundary == file.size:
                return
            yield boundary


def _guess_row_end(file: InputFile, offset: int) -> int:
    """Return an offset from `offset` on that seems to be outside quotes. The tasks verify it."""
    with _open_unchanged(file) as stream:
        stream.seek(offset)
        data = stream.read(PREFIX_BYTES)
    if opening_quote := _OPENING_QUOTE.search(data):
        for match in _QUOTED_TEXT_OR_LINE_END.finditer(data, opening_quote.start() + 1):
            if match[0] == b"\n":
                return offset + match.end()
    return offset


def _find_line_start(file: InputFile, offset: int) -> int:
    """Return the offset of the first line that starts at or after `offset`, or the file's size."""
    with _open_unchanged(file) as stream:
        for start in range(offset - 1, file.size, _SCAN_BYTES):
            if start - offset > MAX_LINE_BYTES:
                raise build_size_limit_error(file.name, "line")
            stream.seek(start)
            data = stream.read(_SCAN_BYTES + 1)  # the extra byte shows whether LF follows a CR
            if (b"\n" in data or b"\r" in data) and (match := _LINE_END.search(data)):
                return start + match.end()
    return file.size


def open_split(split: FileSplit, on_progress: ProgressCallback) -> SplitReader:
    """Return a reader of a local `split`, which reports the bytes it has read to `on_progress`."""
    if split.file.is_parquet:
        return ParquetSplitReader(split, partial(open_whole_file, split, on_progress))
    return SplitReader(split, _read_split(split, on_progress))


@contextmanager
def open_whole_file(split: FileSplit, on_progress: ProgressCallback) -> Iterator[IO[bytes]]:
    """Yield the file of `split`, undecoded. Afterwards, report the split to `on_progress`."""
    with _open_unchanged(split.file) as stream:
        yield stream
    on_progress(split.stop - split.start)


def add_prefix(split: FileSplit) -> FileSplit:
    """Return `split` with its file's first lines, if it starts after them."""
    if not split.start or split.file.is_parquet:  # its reader fetches the prefix if it is needed
        return split
    prefix, _ = peek_prefix(_read_split(FileSplit.for_whole_file(split.file), lambda _: None))
    return split._replace(prefix=prefix)


def _read_split(split: FileSplit, on_progress: ProgressCallback) -> Iterator[bytes]:
    starts_file = not (split.start or split.file.is_decoded)
    chunks = _read_split_chunks(split, on_progress)
    return read_blocks(chunks, split.file.name, split.file.encoding, starts_file=starts_file)


def _read_split_chunks(split: FileSplit, on_progress: ProgressCallback) -> Iterator[bytes]:
    file = split.file
    with _open_unchanged(file) as stream:
        reported_offset = stream.seek(split.start)
        length = None if _needs_decompression(file) else split.stop - split.start
        name = file.path if file.is_decoded else file.name
        for chunk_count, chunk in enumerate(read_chunks(stream, name, length), 1):
            yield chunk
            if chunk_count % _CHUNKS_PER_PROGRESS_UPDATE == 0:
                on_progress(stream.tell() - reported_offset)
                reported_offset = stream.tell()
        on_progress(split.stop - reported_offset)


@contextmanager
def _open_unchanged(file: InputFile) -> Iterator[IO[bytes]]:
    """Open `file`. Splits are valid only for the listed version, so check it before and after."""
    try:
        stream = open(file.path, "rb")  # noqa: SIM115
    except OSError as error:
        error.filename = file.name
        raise

    def check_version() -> None:
        if file.version and get_file_version(os.fstat(stream.fileno())) != file.version:
            raise build_file_changed_error(file.name)

    with stream:
        check_version()
        yield stream
        check_version()


def _needs_decompression(file: InputFile) -> bool:
    return is_compressed(file.name) and not (file.is_decoded or file.is_parquet)
