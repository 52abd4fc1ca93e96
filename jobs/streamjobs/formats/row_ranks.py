"""Ranks the rows that share a key, and reports those with an unreliable key or no version."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

from streamjobs.errors import RestartRequired, quote_excerpt
from streamjobs.formats.row_batches import RowBatch
from streamjobs.formats.validation import JsonPathValidator
from streamjobs.io.ranks import SIDE_INPUT_POSITION, SIDE_INPUT_VERSION
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import TaskContext

if TYPE_CHECKING:
    import pyarrow as pa

    from streamjobs.io.versions import VersionRanker

_VERSION_EVIDENCE, _VERSION_HINT = "version evidence", "version"
_MAIN_PREFIX, _SIDE_PREFIX = "with", "of --exclude with"  # of a warning's condition
_NO_VERSION, _NO_VERSION_ACTION = "no value for --latest", "ranked last"


class RowRanker:
    """A rank is a row's position or, with `version_field`, its encoded version and its position.

    :param ranks_side_versions: side input is ranked by version too, and not before every row
    """

    def __init__(
        self,
        context: TaskContext,
        config: JobConfig,
        version_field: str | None,
        date_format: str | None,
        ranks_side_versions: bool,
    ) -> None:
        self._context, self._config = context, config
        self._version_field, self._date_format = version_field, date_format
        self._ranks_side_versions = ranks_side_versions

    def rank_rows(
        self,
        batch: RowBatch,
        counts: list[int],
        record_indexes: Sequence[int],
        positions: Iterable[int],
    ) -> Iterable[Any]:
        """Return the rank of each row of the main input. It occurs as often as `counts` says."""
        report = _BatchReport(self._context, batch, counts, record_indexes, _MAIN_PREFIX)
        report.add_keys("the input")
        if not self._version_field:
            return positions
        return self._rank_versions(batch, record_indexes, positions, report)

    def rank_side_rows(self, batch: RowBatch, record_indexes: Sequence[int]) -> Iterable[Any]:
        """Return the rank of each row of side input, which wins a tie with the main input."""
        counts, positions = [1] * len(record_indexes), repeat(SIDE_INPUT_POSITION)
        report = _BatchReport(self._context, batch, counts, record_indexes, _SIDE_PREFIX)
        report.add_keys("--exclude")
        if self._ranks_side_versions:
            return self._rank_versions(batch, record_indexes, positions, report)
        version = SIDE_INPUT_VERSION.hex()
        return zip(repeat(version), positions) if self._version_field else positions

    def rank_column(
        self,
        versions: pa.Array | None,
        record_indexes: Sequence[int],
        *,
        keeps_last: bool,
        is_side_input: bool,
        get_text: Callable[[int], str],
        is_typed: bool = False,
    ) -> pa.BinaryArray:
        """Return the encoded ranks of consecutive rows that have no key errors.

        :param versions: each row's version field as binary text or, with `is_typed`, as a column
            of Parquet. It is None if the rows have no such field.
        :param get_text: returns the row at an index, for a warning
        """
        import pyarrow as pa

        from streamjobs.io.rank_columns import build_ranks

        row_count, encoded = len(record_indexes), None
        if self._version_field and is_side_input and not self._ranks_side_versions:
            encoded = pa.repeat(SIDE_INPUT_VERSION, row_count)
        elif self._version_field and row_count:
            from streamjobs.io.version_columns import encode_text_versions, encode_typed_versions

            encode_versions = encode_typed_versions if is_typed else encode_text_versions
            column = pa.nulls(row_count, pa.binary()) if versions is None else versions
            encoded, is_missing = encode_versions(column, self._version_ranker, record_indexes)
            self._record_evidence()
            if is_missing.any():
                index = int(is_missing.argmax())
                self._context.warn(
                    f"{_SIDE_PREFIX if is_side_input else _MAIN_PREFIX} {_NO_VERSION}",
                    _NO_VERSION_ACTION,
                    int(is_missing.sum()),
                    quote_excerpt(get_text(index)),
                    record_indexes[index],
                )
        if is_side_input:
            return build_ranks(encoded, row_count, SIDE_INPUT_POSITION, 0)
        step = -1 if keeps_last else 1
        return build_ranks(encoded, row_count, step * record_indexes[0] if row_count else 0, step)

    def validate_versions(self) -> None:
        """Raise JobError if versions cannot be compared, or RestartRequired if misread."""
        if self._version_field:
            evidence = self._context.get_metadata(_VERSION_EVIDENCE)
            if hint := self._version_ranker.validate_evidence(evidence):
                raise RestartRequired(_VERSION_HINT, hint, f"as {hint}")

    def _rank_versions(
        self,
        batch: RowBatch,
        record_indexes: Sequence[int],
        positions: Iterable[int],
        report: _BatchReport,
    ) -> list[Any]:
        versions, missing = batch.rank_versions(self._version_ranker, record_indexes)
        self._record_evidence()
        missing = [index for index in missing if index not in batch.row_keys.key_errors]
        report.warn_of_rows(dict.fromkeys(missing, _NO_VERSION), _NO_VERSION_ACTION)
        return list(zip(map(bytes.hex, versions), positions))

    def _record_evidence(self) -> None:
        for key, example in self._version_ranker.evidence.items():
            self._context.put_metadata((_VERSION_EVIDENCE, *key), example)

    @cached_property
    def _version_ranker(self) -> VersionRanker:
        # Imported here because compiling the timestamp patterns would slow every job's start.
        from streamjobs.io.timestamps import DateFormat
        from streamjobs.io.versions import VersionRanker

        pattern, hint = self._date_format, self._config.input_hints.get(_VERSION_HINT, "")
        date_format = DateFormat(pattern, self._config.current_year) if pattern else None
        return VersionRanker(self._version_field or "", date_format, hint)


class _BatchReport:
    """Reports on the rows of `batch`. `condition_prefix` starts each warning's condition."""

    def __init__(
        self,
        context: TaskContext,
        batch: RowBatch,
        counts: list[int],
        record_indexes: Sequence[int],
        condition_prefix: str,
    ) -> None:
        self._context, self._batch, self._counts = context, batch, counts
        self._record_indexes, self._condition_prefix = record_indexes, condition_prefix

    def add_keys(self, input_name: str) -> None:
        """Record which JSON paths the rows have, and warn of their key errors."""
        row_keys = self._batch.row_keys
        if row_keys.has_paths:
            first_line, first_index = self._batch.get_text(0), self._record_indexes[0]
            validator = JsonPathValidator(self._context)
            validator.add_rows(row_keys.has_paths, [first_line], first_index, input_name)
        self.warn_of_rows(row_keys.key_errors, "compared whole")

    def warn_of_rows(self, errors: dict[int, str], action: str) -> None:
        """Add a warning for each type of `errors`, with its row count and its first row."""
        row_counts: Counter[str] = Counter()
        first_indexes: dict[str, int] = {}
        for index, error in sorted(errors.items()):
            row_counts[error] += self._counts[index]
            first_indexes.setdefault(error, index)
        for error, index in first_indexes.items():
            self._context.warn(
                f"{self._condition_prefix} {error}",
                action,
                row_counts[error],
                quote_excerpt(self._batch.get_text(index)),
                self._record_indexes[index],
            )
