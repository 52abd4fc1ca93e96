"""The input format for words and n-grams."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, starmap
from typing import TYPE_CHECKING, Any

from streamjobs.formats.validation import JsonPathValidator
from streamjobs.formats.word_blocks import BlockReader
from streamjobs.io.blocks import to_bytes
from streamjobs.io.splits import SplitReader
from streamjobs.io.tokenizer import NGRAM_DELIMITER, WordRule
from streamjobs.mapreduce.formats import InputFormat
from streamjobs.mapreduce.stage import FLUSH, Flush, TokenCounts
from streamjobs.mapreduce.word_totals import WordTotals

if TYPE_CHECKING:
    import pyarrow as pa

    from streamjobs.io.arrow_tokenizer import Run
    from streamjobs.mapreduce.arrow_backend import ArrowBackend

_MAX_ARROW_NGRAM_LENGTH = 64  # the Arrow path makes several calls for each word of an n-gram
_MAX_ARROW_TABLE_BYTES = 1 << 30  # its indexes and offsets have 32 bits


class Words(InputFormat):
    """Gives the mapper each distinct word and its count.

    :param rule: defines a word
    :param ngrams: each record is instead a tuple of this many consecutive words
    :param field: read only this column of a table
    :param json: the input is JSON Lines, and `field` is a dotted path
    :param document_frequency: count a word once for each line, or with `field` for each row
    :param reports_total: add wordcount's lines to the summary, and `words` to --stats
    """

    map_side_combine = True

    def __init__(
        self,
        rule: WordRule | None = None,
        *,
        ngrams: int | None = None,
        field: str | None = None,
        json: bool = False,
        document_frequency: bool = False,
        reports_total: bool = False,
    ) -> None:
        self._rule = rule or WordRule()
        self._ngram_length = ngrams or 1
        self._emits_tuples = bool(ngrams)
        replacement = (self._rule.delimiter or " ") if self._ngram_length > 1 else None
        self._block_reader = BlockReader(self, field, json, replacement, document_frequency)
        self._is_per_record, self._reports_total = document_frequency, reports_total
        # Otherwise `parse_records` normalizes each distinct token.
        self._has_normalized_tokens = self._ngram_length > 1 or document_frequency
        self._measures_scripts = reports_total and self._rule.letters_only
        self.reads_tables = self.reads_columns = bool(field) and not json
        self.map_side_combine = self._ngram_length <= 1
        # If words contain spaces, different sequences of words can be one n-gram of a record.
        has_ambiguous_ngrams = self._ngram_length > 1 and bool(self._rule.delimiter)
        self.can_use_arrow = self.has_arrow_pairs = (
            type(self).tokens is Words.tokens
            and self._ngram_length <= _MAX_ARROW_NGRAM_LENGTH
            and self._rule.is_separable
            and not (document_frequency and has_ambiguous_ngrams)
        )

    def tokens(self, split: SplitReader) -> Iterator[Iterable[str]]:
        rule, blocks = self._rule, self._block_reader.read_blocks(split)
        if not self._has_normalized_tokens:
            return map(rule.split_tokens, blocks)
        extract = rule.extract_distinct_ngrams if self._is_per_record else rule.extract_ngrams
        on_text = WordTotals(self.context).measure_text if self._measures_scripts else None
        return map(partial(extract, length=self._ngram_length, on_text=on_text), blocks)

    def tokenize_splits(
        self, splits: Iterable[SplitReader]
    ) -> Iterable[list[str] | TokenCounts | Flush]:
        if self.can_use_arrow and self.should_use_arrow():
            return self._tokenize_with_arrow(splits)
        return super().tokenize_splits(splits)

    def read_arrow_pairs(self, splits: Iterable[SplitReader]) -> Iterator[pa.RecordBatch]:
        for batch in chain.from_iterable(self._count_with_arrow(splits, as_tokens=False)):
            if self._reports_total:
                totals, counts = WordTotals(self.context), batch["count"].to_numpy()
                totals.add_count(int(counts.sum()))
                if self._measures_scripts and not self._has_normalized_tokens:
                    totals.measure_array(batch["key"], counts)
            yield batch

    def parse_records(
        self, tokens: list[str], counts: Any, record_indexes: range
    ) -> tuple[Any, Any]:
        if not self._has_normalized_tokens:
            tokens, counts = self._rule.extract_words(tokens, counts)
            if self._measures_scripts:
                WordTotals(self.context).measure_words(tokens, counts)
        if self._reports_total:
            WordTotals(self.context).add_count(sum(counts))
        if self._ngram_length > 1:
            return (tuple(token.split(NGRAM_DELIMITER)) for token in tokens), counts
        return zip(tokens) if self._emits_tuples else tokens, counts

    def validate_metadata(self) -> None:
        JsonPathValidator(self.context).validate_paths()
        if self._reports_total:
            WordTotals(self.context).set_flags(self._ngram_length > 1, self._is_per_record)

    def _tokenize_with_arrow(self, splits: Iterable[SplitReader]) -> Iterator[TokenCounts | Flush]:
        """Yield sorted runs, which make the task's own sort cheap and its strings contiguous."""
        from streamjobs.io.arrow_tokenizer import to_lists
        from streamjobs.mapreduce.arrow_backend import ArrowBackend

        backend = ArrowBackend()
        for run in self._count_with_arrow(splits, as_tokens=True):
            while batches := _take_batches(run, backend, self.config.memory_limit // 4):
                yield from starmap(TokenCounts, to_lists(backend.sort_batches(batches)))
                yield FLUSH

    def _count_with_arrow(self, splits: Iterable[SplitReader], as_tokens: bool) -> Iterator[Run]:
        """Count the keys of `read_arrow_pairs` or, if `as_tokens`, the results of `tokens`."""
        from streamjobs.io.arrow_ngrams import count_ngrams
        from streamjobs.io.arrow_tokenizer import ArrowTokenizer
        from streamjobs.io.arrow_words import count_words

        blocks = chain.from_iterable(map(self._block_reader.read_encoded_blocks, splits))
        memory_limit = min(self.config.memory_limit, _MAX_ARROW_TABLE_BYTES)
        if self._ngram_length == 1:  # the table coexists with a full output buffer
            memory_limit //= 2
        if not self._has_normalized_tokens:
            tokenizer = ArrowTokenizer(self._rule, normalizes=not as_tokens)
            return count_words(blocks, tokenizer, memory_limit)
        return count_ngrams(
            blocks,
            ArrowTokenizer(self._rule),
            memory_limit,
            self._ngram_length,
            to_bytes(NGRAM_DELIMITER if as_tokens else " "),
            is_per_record=self._is_per_record,
            on_words=WordTotals(self.context).measure_array if self._measures_scripts else None,
        )


def _take_batches(run: Run, backend: ArrowBackend, max_bytes: int) -> list[pa.RecordBatch]:
    """Return the next non-empty batches of `run`, until they exceed `max_bytes`."""
    batches, buffered_bytes = [], 0
    for batch in filter(len, run):
        batches.append(batch)
        buffered_bytes += backend.estimate_size(batch)
        if buffered_bytes > max_bytes:
            break
    return batches
