"""Recognizes the tables that are not text: Parquet files and Excel workbooks."""

from __future__ import annotations

from typing import IO

from streamjobs.io.streams import peek_bytes

PARQUET_SUFFIX = ".parquet"
PARQUET_MAGIC = b"PAR1"
# The magic number, then Thrift's tag for the first field of a page header or a footer
PARQUET_SIGNATURE = PARQUET_MAGIC + b"\x15"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (PARQUET_SUFFIX, *WORKBOOK_SUFFIXES)


def is_workbook(file_name: str) -> bool:
    return file_name.lower().endswith(WORKBOOK_SUFFIXES)


def has_parquet_suffix(file_name: str) -> bool:
    return file_name.lower().endswith(PARQUET_SUFFIX)


def peek_is_parquet(stream: IO[bytes], file_name: str) -> tuple[bool, IO[bytes]]:
    """Return whether `stream` is Parquet, by name or by content, and a stream of all of it."""
    prefix, stream = peek_bytes(stream, len(PARQUET_SIGNATURE))
    return prefix == PARQUET_SIGNATURE or has_parquet_suffix(file_name), stream
