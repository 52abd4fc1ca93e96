"""Opens input files in the driver, as streams that need not be read to their end."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import IO, NamedTuple

from streamjobs.io.binary_tables import is_workbook, peek_is_parquet
from streamjobs.io.blocks import HADOOP_CODEC_SUFFIXES, read_blocks, read_chunks
from streamjobs.io.splits import FileSplit, InputFile, ParquetSplitReader, SplitReader


class InspectedFile(NamedTuple):
    """A file whose `path` is empty is on the cluster, and Hadoop's codecs decompress it."""

    file: InputFile
    open_stream: Callable[[], AbstractContextManager[IO[bytes]]]

    @contextmanager
    def open_split(self) -> Iterator[SplitReader]:
        """Yield a reader of the whole file."""
        file = self.file
        with ExitStack() as stack:
            is_parquet, stream = peek_is_parquet(stack.enter_context(self.open_stream()), file.name)
            has_footer = is_parquet or is_workbook(file.name) or file.name.lower().endswith(".zip")
            if has_footer and not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            split = FileSplit.for_whole_file(file._replace(is_parquet=is_parquet))
            if is_parquet:
                yield ParquetSplitReader(split, lambda: nullcontext(stream))
                return
            content_name = file.name
            if not file.path and file.name.endswith(HADOOP_CODEC_SUFFIXES):
                content_name = file.name.rpartition(".")[0]
            chunks = read_chunks(stream, content_name)
            yield SplitReader(split, read_blocks(chunks, file.name, file.encoding))
