"""Output formats, which order and print a reducer's pairs."""

from __future__ import annotations

import heapq
import struct
from typing import Any

from streamjobs.io.blocks import to_bytes
from streamjobs.mapreduce.formats import OutputFormat, RankedFormat, has_current_hook
from streamjobs.mapreduce.functions import LeastRank, LibraryFunction


class Text(OutputFormat):
    """Prints each pair with the job's OUTPUT_PROTOCOL: by default, ``key<TAB>value``."""


class Values(OutputFormat):
    """Prints only the values, which must be strings, unchanged."""

    prints_keys = False

    def lines(self, keys: list[Any], values: Any) -> list[str]:
        return list(values)

    def get_arrow_lines(self, batch: Any) -> Any:
        return batch.columns[-1] if "rank" in batch.schema.names else None


class InputOrder(RankedFormat):
    """Prints only the values, in input order. Each key must be a rank from `Rows`."""

    prints_keys = False

    def get_sort_keys(self, keys: list[Any], values: list[Any]) -> tuple[list[Any], list[str]]:
        # A rank is, or ends in, a record index, which `keep_last` negates.
        return [abs(key[-1] if isinstance(key, (tuple, list)) else key) for key in keys], values

    def has_arrow_sort_keys(self, function: LibraryFunction | None) -> bool:
        is_current = has_current_hook(self, "get_arrow_sort_keys", "get_sort_keys")
        return is_current and isinstance(function, LeastRank) and self.limit is None

    def get_arrow_sort_keys(self, batch: Any) -> Any:
        from streamjobs.mapreduce.arrow_output import encode_record_indexes

        return encode_record_indexes(batch["rank"])


class Top(RankedFormat):
    """Prints the `limit` pairs with the greatest values, in descending order.

    Ties are in byte order of their keys.
    """

    limit: int

    def __init__(self, limit: int, header: str | None = None) -> None:
        super().__init__(header)
        self.limit = limit
        self._top_values: list[Any] = []  # a min-heap of the `limit` greatest values so far
        self._max_emitted_key = b""

    def get_sort_keys(self, keys: list[Any], values: list[Any]) -> tuple[list[Any], list[str]]:
        """Return the sort keys and lines of only those pairs that may be among the top `limit`."""
        top_values, candidate_indexes = self._top_values, []
        for index, value in enumerate(values):
            if len(top_values) < self.limit:
                heapq.heappush(top_values, value)
            elif value < top_values[0]:
                continue
            elif value == top_values[0] and to_bytes(str(keys[index])) > self._max_emitted_key:
                continue  # every emitted pair with this value sorts before it
            else:
                heapq.heappushpop(top_values, value)
            candidate_indexes.append(index)
            self._max_emitted_key = max(self._max_emitted_key, to_bytes(str(keys[index])))
        keys = [keys[index] for index in candidate_indexes]
        values = [values[index] for index in candidate_indexes]
        sort_keys = [f"{_encode_descending(value)}{key}" for key, value in zip(keys, values)]
        return sort_keys, self.lines(keys, values)

    def select_candidates(self, batch: Any) -> Any:
        if len(self._top_values) < self.limit or "rank" in batch.schema.names:
            return batch
        # Keys come in ascending order, so a record loses a tie with every earlier one.
        return batch.filter(batch["count"].to_numpy() > self._top_values[0])


def _encode_descending(number: float) -> str:
    """Return fixed-width text that sorts in descending order of `number`.

    >>> sorted([-2, 0, 10, 1.5], key=_encode_descending)
    [10, 1.5, 0, -2]
    """
    (bits,) = struct.unpack(">Q", struct.pack(">d", number + 0.0))  # -0.0 + 0.0 is 0.0
    return f"{bits if number < 0 else bits ^ (2**63 - 1):016x}"
