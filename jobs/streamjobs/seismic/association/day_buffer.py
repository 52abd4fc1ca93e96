"""Buffers whole days for `columnar.cliques`, whose cost per call exceeds that of a small day."""

from __future__ import annotations

from collections import Counter
from functools import cache

from streamjobs.io.libraries import load_arrow
from streamjobs.seismic.association import bundles
from streamjobs.seismic.association.origins import OriginSchema, Token

MIN_ORIGINS_PER_SCHEMA = 200  # for fewer, `matching` takes less time
_MAX_ORIGINS, _MAX_CHARACTERS = 8000, 4 << 20
_BYPASS_COUNT = 8  # of buffers, after one in which most origins were ambiguous
_can_use_arrow = cache(load_arrow)


class DayBuffer:
    """Adds the unambiguous events of its days to `totals`, by classification."""

    def __init__(self, totals: Counter[str]) -> None:
        self._totals = totals
        self._tokens: list[Token] = []
        self._schemas: dict[str, OriginSchema] = {}
        self._origin_count = self._character_count = self._remaining_bypass_count = 0

    @property
    def is_full(self) -> bool:
        return self._origin_count > _MAX_ORIGINS or self._character_count > _MAX_CHARACTERS

    def add_day(self, tokens: list[Token], schemas: dict[str, OriginSchema]) -> None:
        """Add all of a day's `tokens`, which have times of day. `schemas` is keyed by schema id."""
        self._tokens += tokens
        self._schemas.update(schemas)
        self._origin_count += bundles.sum_origins(tokens)
        self._character_count += sum(count * len(fields[-1]) for fields, count in tokens)

    def drain_days(self) -> tuple[list[Token], dict[str, OriginSchema]]:
        """Empty the buffer. Return the sorted tokens that need association, and their schemas."""
        tokens, schemas, origin_count = self._tokens, self._schemas, self._origin_count
        self._tokens, self._schemas, self._origin_count, self._character_count = [], {}, 0, 0
        if self._remaining_bypass_count:
            self._remaining_bypass_count -= 1
        elif (
            origin_count >= MIN_ORIGINS_PER_SCHEMA * len(schemas)
            # Only mappers that use PyArrow make bundles, so a small job never imports it.
            and any(bundles.is_bundle(fields) for fields, _ in tokens)
            and _can_use_arrow()
        ):
            from streamjobs.seismic.columnar.cliques import count_cliques

            tokens = count_cliques(tokens, schemas, self._totals)
            if 2 * len(tokens) > origin_count:
                self._remaining_bypass_count = _BYPASS_COUNT
        return tokens, schemas
