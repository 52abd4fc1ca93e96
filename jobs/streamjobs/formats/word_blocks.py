"""Reads the blocks of text that `Words` tokenizes: whole lines, or the values of one field."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from streamjobs.errors import JobError
from streamjobs.formats.field_reader import FieldReader
from streamjobs.io.binary_tables import is_workbook
from streamjobs.io.blocks import count_lines, from_bytes, to_bytes
from streamjobs.io.splits import ParquetSplitReader, SplitReader
from streamjobs.io.tokenizer import INNER_LINE_END
from streamjobs.mapreduce.formats import InputFormat

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class BlockReader:
    """Reads the lines of a split or, with `field`, each of its values as the start of a line."""

    input_format: InputFormat  # its context gets the counters and warnings
    field: str | None
    is_json: bool
    line_break_replacement: str | None  # inside a value, so that an n-gram can cross it
    marks_records: bool  # only a record's last line ends in LF, and the others in INNER_LINE_END

    def read_blocks(self, split: SplitReader) -> Iterable[str]:
        self._check_split(split)
        if not self.field:
            return split
        if isinstance(split, ParquetSplitReader):
            return map(from_bytes, self._read_parquet_column(split, self.field))
        return map(self._join_values, self._create_field_reader(split, self.field).read_values())

    def read_encoded_blocks(self, split: SplitReader) -> Iterable[bytes]:
        """As `read_blocks`, in UTF-8 and with PyArrow. The records may be in another order."""
        self._check_split(split)
        if not self.field:
            return split.iter_bytes()
        if isinstance(split, ParquetSplitReader):
            return self._read_parquet_column(split, self.field)
        from streamjobs.formats.field_arrays import read_value_batches

        reader = self._create_field_reader(split, self.field)
        return map(self._encode_values, read_value_batches(reader))

    def _check_split(self, split: SplitReader) -> None:
        if (split.is_parquet or is_workbook(split.name)) and (self.is_json or not self.field):
            raise JobError(f"{split.name} is a table: name a column with --field, and no --json")

    def _create_field_reader(self, split: SplitReader, field: str) -> FieldReader:
        return FieldReader(
            split, field, self.is_json, self.input_format.context, self.marks_records
        )

    def _join_values(self, values: list[Any]) -> str:
        """Return the block of `values`. With `marks_records`, a record may be a list of them."""
        if not self.marks_records:
            return self._join_lines(values)
        records = (self._join_lines([item] if isinstance(item, str) else item) for item in values)
        return "".join([record[:-1].replace("\n", INNER_LINE_END) + "\n" for record in records])

    def _join_lines(self, texts: list[str]) -> str:
        if self.line_break_replacement:
            texts = [_replace_cr(text).replace("\n", self.line_break_replacement) for text in texts]
        return _replace_cr("\n".join([*texts, ""]))

    def _encode_values(self, values: pa.BinaryArray | list[Any]) -> bytes:
        """As `_join_values`, in UTF-8. An array's nulls are skipped."""
        if isinstance(values, list):
            return to_bytes(self._join_values(values))
        from streamjobs.io.arrow_bytes import join_lines, to_strings

        values = values.drop_null()
        block = join_lines(values)
        keeps_line_breaks = not (self.line_break_replacement or self.marks_records)
        if b"\r" in block or (not keeps_line_breaks and count_lines(block) > len(values)):
            texts = [from_bytes(block)] if keeps_line_breaks else to_strings(values)
            return to_bytes(self._join_values(texts))
        return block

    def _read_parquet_column(self, split: ParquetSplitReader, field: str) -> Iterator[bytes]:
        """Yield blocks of the scalars at or below the dotted path `field`."""
        split.record_count = 0
        with split.open_table() as table:
            from streamjobs.io.column_text import format_leaves
            from streamjobs.io.row_leaves import group_leaves

            read_leaves = group_leaves if self.marks_records else format_leaves
            for column in table.read_column(table.get_path(field)):
                split.record_count += len(column)
                yield from map(self._encode_values, read_leaves(column))


def _replace_cr(text: str) -> str:
    """A value in JSON, Parquet or a workbook may contain CR, which ends a line, as in text."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
