"""The input format of the search, which is its map phase."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count, repeat
from typing import Any, NamedTuple

import pyarrow as pa

from streamjobs.formats import dropped_output
from streamjobs.formats.field_reader import format_json_leaves
from streamjobs.formats.keyed_rows import KeyedRows
from streamjobs.formats.lines import DroppedRows
from streamjobs.formats.row_batches import RowBatch
from streamjobs.io import jsonl
from streamjobs.io.escaping import split_key
from streamjobs.io.keys import KeyRule, join_columns
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.batches import MAX_BATCH_ITEMS, batch_by_size
from streamjobs.similarity import messages
from streamjobs.similarity.bands import build_entries
from streamjobs.similarity.bitmaps import Bitmap, build_bitmaps
from streamjobs.similarity.hashing import hash_ngrams
from streamjobs.similarity.words import encode_exact_key, extract_words

_MIN_CHUNK_BYTES = 128 << 10  # for less, NumPy's cost per call is too great
_MIN_RATIO_BYTES = 1 << 20  # so that a few short rows do not determine the shuffle ratio


class Row(NamedTuple):
    """The value of a ROW or EXCLUDED_ROW message."""

    text: str | None  # of its key, or None if `SimilarRows.get_text` can parse it from `line`
    exact_key: str | None  # what is compared instead, if the key has no words or has an error
    line: Any  # what the job prints
    file_name: str  # as JSON. This and `record` are for --dropped-output.
    record: str | None  # as JSON, or None if that is `line` as a string
    bitmap: Bitmap


class _PendingRow(NamedTuple):
    words: bytes
    fields: tuple[Any, ...]  # of a `Row`, without the last
    record_index: int


def deserialize_row(data: bytes) -> Row:
    return Row._make(pickle.loads(data))


class SimilarRows(KeyedRows):
    """Gives each row a message with its contents, and an entry in each of its buckets.

    :param threshold: the least similarity of a match
    :param settings: as for `KeyedRows`
    """

    has_distinct_keys = True

    def __init__(
        self, rule: KeyRule, threshold: Fraction, ngram_length: int, **settings: Any
    ) -> None:
        super().__init__(rule, **settings)
        self.threshold, self.ngram_length = threshold, ngram_length
        self._word_bytes = _MIN_RATIO_BYTES
        self._entry_bytes = 0

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[pa.RecordBatch]:
        for split in splits:
            self._check_format(split)
            yield from self._map_split(split)

    def get_text(self, row: Row) -> str:
        return self._parse_json_texts([row.line])[0] if row.text is None else row.text

    def _map_split(self, split: SplitReader) -> Iterator[pa.RecordBatch]:
        is_side_input = self._is_side_input(split)
        file_name = dropped_output.format_file_name(split.name) if self.copies_rows else ""
        skipped_rows: DroppedRows = []  # those that are not data, such as blank lines
        skipped_indexes = count(split.first_record_index)
        needs_skipped_rows = self.copies_rows and not is_side_input
        batches = self._read_batches(split, skipped_rows if needs_skipped_rows else None)
        pending: list[_PendingRow] = []
        pending_bytes = 0
        for batch, indexes in batches:
            self._build_records(split, batch, indexes)  # this reports the key errors
            words, fields = self._build_rows(split, batch, file_name)
            pending += map(_PendingRow, words, fields, indexes)
            pending_bytes += sum(map(len, batch.lines or words))
            if pending_bytes > _MIN_CHUNK_BYTES or len(pending) >= MAX_BATCH_ITEMS:
                yield from self._map_rows(pending, is_side_input)
                pending, pending_bytes = [], 0
            yield from messages.batch_messages(
                _build_skipped_row(reason, text, split.is_parquet, file_name, next(skipped_indexes))
                for reason, text in skipped_rows
            )
            skipped_rows.clear()
        yield from self._map_rows(pending, is_side_input)

    def _build_rows(
        self, split: SplitReader, batch: RowBatch, file_name: str
    ) -> tuple[list[bytes], Iterator[tuple[Any, ...]]]:
        """Return the words of each row of `batch`, and the fields of its `Row`."""
        keys, key_errors = batch.row_keys[:2]
        texts = self._extract_texts(batch)
        words = list(map(extract_words, texts))
        stored_texts: list[str | None] = [None] * len(keys) if self._rule.json else list(texts)
        exact_keys: list[str | None] = [None] * len(keys)
        for index in key_errors:
            stored_texts[index], words[index] = batch.get_text(index), b""
        for index, key in enumerate(keys):
            if not words[index]:
                exact_keys[index], words[index] = key, encode_exact_key(key)
        lines = batch.lines or repeat(None)
        has_records = self.copies_rows and (split.is_parquet or self.headers.united)
        records = batch.format_records() if has_records else repeat(None)
        return words, zip(stored_texts, exact_keys, lines, repeat(file_name), records)

    def _extract_texts(self, batch: RowBatch) -> list[str]:
        """Return the text of each key. Several fields, or a field's scalars, are joined by tabs."""
        if self._rule.json:
            return self._parse_json_texts(batch.lines)
        if not self._rule.fields:
            return batch.row_keys.keys
        columns = list(map(list, zip(*map(split_key, batch.row_keys.keys))))
        for index in batch.nested_fields if columns else ():
            documents, invalid_indexes = jsonl.parse_lines(columns[index])
            for row_index in invalid_indexes:  # --normalize may have produced a quote
                documents[row_index] = columns[index][row_index]
            columns[index] = _format_json_column(documents)
        return join_columns(columns[: len(self._rule.fields)])

    def _parse_json_texts(self, lines: list[str]) -> list[str]:
        if self._rule.fields:
            documents, _ = jsonl.parse_lines(lines)
            columns = [jsonl.select_path(documents, path) for path in self._rule.fields]
            lines = join_columns(list(map(_format_json_column, columns)))
        return self._rule.normalize_keys(lines)

    def _map_rows(self, rows: list[_PendingRow], is_side_input: bool) -> Iterator[pa.RecordBatch]:
        message_type = messages.EXCLUDED_ROW if is_side_input else messages.ROW
        for chunk in batch_by_size(rows, lambda row: len(row.words)):
            words, fields, record_indexes = zip(*chunk)
            sets = hash_ngrams(words, self.ngram_length)
            values = [
                messages.serialize_value((*row_fields, bitmap))
                for row_fields, bitmap in zip(fields, build_bitmaps(sets))
            ]
            ranks = messages.encode_ranks(record_indexes, is_side_input, self.keeps_last)
            addresses = messages.format_addresses(ranks, self.keeps_last)
            yield messages.build_messages(addresses, message_type, values=values)
            entries = build_entries(sets, ranks, self.threshold)
            self._word_bytes += sum(map(len, words))
            self._entry_bytes += entries.nbytes
            self.context.report_shuffle_ratio(1 + self._entry_bytes // self._word_bytes)
            yield messages.pack_entries(entries)


def format_dropped_line(
    reason: str, file_name: str, record: str, similarity: float | None, match: str | None
) -> bytes:
    """Return a line of --dropped-output. `file_name` and `record` are JSON."""
    line = "".join(dropped_output.format_line_parts(reason, file_name, record))
    members = {"similarity": similarity, "match": match}
    return dropped_output.append_members(dropped_output.encode_line(line), members)


def _format_json_column(values: list[Any]) -> list[str]:
    """Return the text of each of `values`: its scalars at any depth, joined by tabs."""
    if set(map(type, values)) == {str}:
        return format_json_leaves(values)
    return ["\t".join(format_json_leaves([value])) for value in values]


def _build_skipped_row(
    reason: str, text: str, is_json: bool, file_name: str, record_index: int
) -> tuple[bytes, bytes]:
    [record] = [text] if is_json else dropped_output.format_text_records([text])
    address = messages.format_hash_address(dropped_output.hash_record(record))
    key = b"%s%s%040x" % (address, messages.SKIPPED_ROW, record_index)
    return key, format_dropped_line(reason, file_name, record, None, None)
