"""Detects catalogs that are not tables, and converts them to CSV for `CatalogReader`."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator

from streamjobs.errors import JobError
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.blocks import BLOCK_BYTES, replace_lone_surrogates, to_bytes
from streamjobs.io.csv_writer import format_csv_rows
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.batches import batch_by_size

# By ObsPy's name for a format: its name in messages, and the pattern of a file's prefix. Without a
# format, ObsPy would also try to unpickle the file.
_OBSPY_FORMATS = {
    "NDK": ("a Global CMT ndk", r".{4} \d{4}/\d\d/\d\d .*\n.*\nCENTROID:"),
    "CMTSOLUTION": ("a CMTSOLUTION", r".*\d{4} .*\nevent name:"),
    "IMS10BULLETIN": ("an ISF", r"(?i:(.*\n){0,40}?DATA_TYPE (BULLETIN|EVENT) I[MS][SF])"),
    "GSE2": ("a GSE2", r"(?i:\s*BEGIN GSE2)"),
    "NORDIC": ("a Nordic", r" \d{4} [ \d]{4}.[ \d]{4} [ \d.]{4}.[LRD].{57}1\n"),
    "MCHEDR": ("an NEIC mchedr", r"(B.*\n)?HY\d{8} \d{6}"),
    "NLLOC_HYP": ("a NonLinLoc", r"NLLOC "),
    "HYPODDPHA": ("a HypoDD phase", r"# *\d{4}( +[-\d.]+){13} *\n"),
    "SC3ML": ("a SeisComP XML", r"\s*(<\?xml[^>]*>\s*)?<seiscomp\b"),
}


def _detect_format(file_prefix: str) -> str | None:
    """Return "JSON", "QuakeML" or a key of _OBSPY_FORMATS, or None for a table."""
    for file_format, (_, pattern) in _OBSPY_FORMATS.items():
        if re.match(pattern, file_prefix):
            return file_format
    if re.match(r'[\s\x1e]*((\[\s*)?\{\s*"|\[\s*\]\s*\Z)', file_prefix):
        return "JSON"
    is_xml = re.match(r"\s*<(\?xml|!DOCTYPE|!--|(\w+:)?quakeml)", file_prefix)
    return "QuakeML" if is_xml else None


def get_format_name(split: SplitReader) -> str:
    """Return the name of the format of `split`, such as "QuakeML" or "delimited text"."""
    if split.is_parquet:
        return "Parquet"
    if is_workbook(split.name):
        return "Excel"
    file_format = _detect_format(split.read_prefix())
    if file_format in _OBSPY_FORMATS:
        return _OBSPY_FORMATS[file_format][0].partition(" ")[2]  # without the article
    return _detect_json_format(split) if file_format == "JSON" else file_format or "delimited text"


def _detect_json_format(split: SplitReader) -> str:
    from streamjobs.seismic.readers import geojson, json_tables

    file_prefix = split.read_prefix()[: json_tables.LOOKAHEAD_LENGTH]  # it may be one long line
    if geojson.is_geojson(file_prefix):
        return "GeoJSON"
    return "JSON Lines" if json_tables.is_json_lines(file_prefix) else "JSON"


def is_utc_format(format_name: str) -> bool:
    """Return whether the format with this `get_format_name` defines its times as UTC."""
    obspy_names = [description.partition(" ")[2] for description, _ in _OBSPY_FORMATS.values()]
    return format_name == "QuakeML" or format_name in obspy_names


def needs_obspy(split: SplitReader) -> bool:
    return _detect_format(split.read_prefix()) in _OBSPY_FORMATS


def _decode_chunks(split: SplitReader) -> Iterator[str]:
    """Decode `split` in short chunks, since the whole file may be one line, and so one block."""
    chunks = (
        block[start : start + BLOCK_BYTES]
        for block in split.iter_bytes()
        for start in range(0, len(block), BLOCK_BYTES)
    )
    return codecs.iterdecode(chunks, "utf-8", "surrogateescape")


def convert_to_csv(split: SplitReader) -> Iterator[bytes] | None:
    """Return the blocks of a CSV file with the events of `split`, or None if it is a table."""
    if not (file_format := _detect_format(split.read_prefix())):
        return None
    if not split.is_whole_file:
        raise JobError(f"{split.name} is not splittable")
    rows: Iterable[list[str]]
    if file_format == "JSON":
        from streamjobs.seismic.readers import geojson, json_tables

        reader = geojson if _detect_json_format(split) == "GeoJSON" else json_tables
        rows = reader.read_rows(_decode_chunks(split), split.name)
    elif file_format == "QuakeML":
        from streamjobs.seismic.readers import quakeml

        rows = quakeml.read_rows(split, split.name)
    else:
        from streamjobs.seismic.readers import bulletins

        rows = bulletins.read_rows(split, split.name, file_format, _OBSPY_FORMATS[file_format][0])
    batches = batch_by_size(rows, lambda row: len(row) + sum(map(len, row)))
    return (to_bytes(replace_lone_surrogates(format_csv_rows(batch))) for batch in batches)
