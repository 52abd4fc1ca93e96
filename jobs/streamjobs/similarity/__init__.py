"""The search for near duplicates that dedup runs for --similarity.

Its modules need NumPy and PyArrow, so they are imported only by these functions.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mrjob.step import MRStep

from streamjobs.io.keys import KeyRule
from streamjobs.io.libraries import import_library, load_arrow
from streamjobs.mapreduce.stage import ArrowStep

if TYPE_CHECKING:
    from fractions import Fraction

    from streamjobs.similarity.rows import SimilarRows


def create_rows(
    threshold: Fraction, ngram_length: int, rule: KeyRule, **settings: Any
) -> SimilarRows:
    """Return the input format, which is the first step's mapper."""
    if not load_arrow():
        for module_name in "numpy", "pyarrow.compute":
            import_library(module_name, "--similarity")
    from streamjobs.similarity.rows import SimilarRows

    return SimilarRows(rule, threshold, ngram_length, **settings)


def create_steps(rows: Any, writes_one_part: bool) -> list[MRStep]:
    """Return the steps for `rows`, which are from `create_rows`."""
    from streamjobs.similarity.search import NearDuplicateSearch

    search = NearDuplicateSearch(rows)
    return [
        ArrowStep(search.propose_pairs),
        ArrowStep(search.request_keys),
        ArrowStep(search.send_keys),
        ArrowStep(search.verify_pairs, writes_side_output=True, one_reducer=writes_one_part),
    ]
