"""A batch of rows with their keys, in one form for text and for Parquet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from streamjobs.formats.dropped_output import format_text_records
from streamjobs.io.keys import RowKeys

if TYPE_CHECKING:
    import pyarrow as pa

    from streamjobs.io.versions import VersionRanker


class RowBatch(NamedTuple):
    row_keys: RowKeys
    lines: list[Any]  # what the job prints for each row; empty for side input
    get_text: Callable[[int], str]  # of the row at an index, for a message
    # Takes the rows' record indexes, and returns what `VersionRanker.rank_fields` does
    rank_versions: Callable[[VersionRanker, Sequence[int]], tuple[list[bytes], list[int]]]
    format_records: Callable[[], list[str]]  # each row as a JSON value
    nested_fields: Sequence[int] = ()  # the indexes of the key fields whose text is JSON

    @classmethod
    def from_text(cls, row_keys: RowKeys, rows: list[str], lines: list[str]) -> RowBatch:
        """Return the batch for `rows` as they were read, which are printed as `lines`."""

        def rank_versions(
            ranker: VersionRanker, indexes: Sequence[int]
        ) -> tuple[list[bytes], list[int]]:
            versions = list(row_keys.versions) or [""] * len(rows)
            for index in row_keys.key_errors:  # it is compared whole; its fields may be shifted
                versions[index] = ""
            return ranker.rank_fields(versions, indexes)

        return cls(
            row_keys, lines, rows.__getitem__, rank_versions, partial(format_text_records, rows)
        )


class ArrowRowBatch(NamedTuple):
    """Rows of Parquet with no key errors, as arrays."""

    keys: pa.BinaryArray
    lines: pa.BinaryArray | None  # None for side input
    versions: pa.Array | None  # the version field's typed column, if the rows have one
    get_text: Callable[[int], str]
    format_records: Callable[[], pa.BinaryArray]  # each row as a JSON value
