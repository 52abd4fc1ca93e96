"""Input formats, which give a mapper its records, and output formats, which print the result."""

from streamjobs.formats.dropped_output import DroppedRowWriter
from streamjobs.formats.lines import Lines
from streamjobs.formats.outputs import InputOrder, Text, Top, Values
from streamjobs.formats.parquet_parts import ParquetParts
from streamjobs.formats.rows import Rows
from streamjobs.formats.words import Words
from streamjobs.io.keys import KeyRule
from streamjobs.io.tokenizer import WordRule
from streamjobs.mapreduce.formats import (
    InputFormat,
    OutputFormat,
    PartFormat,
    RankedFormat,
    SideOutput,
)
from streamjobs.mapreduce.functions import EXCLUDED
from streamjobs.mapreduce.protocols import RecordProtocol
from streamjobs.mapreduce.stage import FLUSH, TokenCounts

__all__ = [
    "EXCLUDED",
    "FLUSH",
    "DroppedRowWriter",
    "InputFormat",
    "InputOrder",
    "KeyRule",
    "Lines",
    "OutputFormat",
    "ParquetParts",
    "PartFormat",
    "RankedFormat",
    "RecordProtocol",
    "Rows",
    "SideOutput",
    "Text",
    "TokenCounts",
    "Top",
    "Values",
    "WordRule",
    "Words",
]
