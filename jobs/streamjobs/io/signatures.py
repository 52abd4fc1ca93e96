"""Recognizes files that are not lines of text by their signatures (magic numbers)."""

from __future__ import annotations

import re

from streamjobs.errors import JobError
from streamjobs.io.binary_tables import PARQUET_SIGNATURE

RECOMPRESS_REMEDY = "decompress it, or recompress it as .gz"
_EXPORT_REMEDY = "export it as plain text or CSV"
_RENAME = "give it a name that ends in"

# The pattern that a file starts with, the file's type, and the remedy
_SIGNATURES = [
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "UTF-32 text", "pass --encoding utf-32"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text", "pass --encoding utf-16"),
    (rb"PK(\x03\x04|\x05\x06)", "a zip or xlsx file", f"extract it, or {_RENAME} .zip or .xlsx"),
    (rb"(?s:.{257})ustar(\x0000|  \0)", "a tar archive", "extract it with tar -xf"),
    (rb"\xd0\xcf\x11\xe0", "an xls file", f"{_RENAME} .xls"),
    (rb"\x28\xb5\x2f\xfd", "zstd data", f"decompress it, or {_RENAME} .zst"),
    (rb"\x1f\x8b\x08", "gzip data", f"decompress it, or {_RENAME} .gz"),
    (rb"BZh[1-9]1AY&SY", "bzip2 data", f"decompress it, or {_RENAME} .bz2"),
    (rb"\xfd7zXZ\0", "xz data", f"decompress it, or {_RENAME} .xz"),
    (rb"\x5d\0\0", "lzma data", f"decompress it, or {_RENAME} .lzma"),
    (rb"\x89LZO\0", "lzo data", "decompress it with lzop -d"),
    (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "lz4 data", f"decompress it, or {_RENAME} .lz4"),
    (rb"\x1f\x9d|LZIP\x01|\xff\x06\0\0sNaPpY|\x82SNAPPY\0", "compressed data", RECOMPRESS_REMEDY),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "an archive", "extract it"),
    (PARQUET_SIGNATURE, "a Parquet file", "decompress it, and give it as input"),
    (rb"SEQ[\x01-\x06]", "a SequenceFile", _EXPORT_REMEDY),
    (rb"(?s:ORC.{0,2}[\0-\x08])", "an ORC file", _EXPORT_REMEDY),
    (rb"Obj\x01", "an Avro file", _EXPORT_REMEDY),
]
_ANY_SIGNATURE = re.compile(b"|".join(pattern for pattern, _, _ in _SIGNATURES))


class UnexpectedParquetError(JobError):
    """Data that was to be read as text is Parquet."""


def check_signature(file_prefix: bytes, file_name: str) -> None:
    """Raise JobError if `file_prefix` starts with the signature of a known binary format."""
    if not _ANY_SIGNATURE.match(file_prefix):
        return
    for pattern, file_type, remedy in _SIGNATURES:
        if re.match(pattern, file_prefix):
            error_type = UnexpectedParquetError if pattern == PARQUET_SIGNATURE else JobError
            raise error_type(f"{file_name} is {file_type}, not plain lines: {remedy}")
