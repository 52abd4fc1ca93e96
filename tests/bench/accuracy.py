"""Compare the records that a near-duplicate filter kept with the exact similarity join."""

import json
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from data.inputs import MB, Input
from data.near_duplicates import NGRAM_LENGTH
from measure import BenchmarkError
from paths import PAIRS_DIRECTORY
from similarity_join import find_similar_pairs

THRESHOLD = "0.8"
OUTPUT_DIRECTORY_NAME = "out"


def _read_lines(directory: Path, pattern: str = "*") -> Iterator[bytes]:
    for path in sorted(directory.glob(pattern)):
        with open(path, "rb") as file:
            yield from file


def _get_similar_pairs(source: Input, one_per_record: bool) -> np.ndarray:
    """Return rows of indexes (earlier, later), cached on disk by input modification time."""
    cache_key = f"{source.path.name}-{source.path.stat().st_mtime_ns}-{THRESHOLD}"
    cache_path = PAIRS_DIRECTORY / f"{cache_key}-{'one' if one_per_record else 'all'}.npy"
    if not cache_path.exists():
        is_json = source.extension == "jsonl"
        lines = _read_lines(source.path)
        texts = (json.loads(line)["text"] if is_json else line.decode() for line in lines)
        pairs = list(find_similar_pairs(texts, Fraction(THRESHOLD), NGRAM_LENGTH, one_per_record))
        PAIRS_DIRECTORY.mkdir(exist_ok=True)
        np.save(cache_path, np.array(pairs, int).reshape(-1, 2))
    return np.load(cache_path)


def _compute_kept_mask(input_keys: Iterator, output_keys: Iterator) -> np.ndarray:
    """Return whether each of `input_keys` is in `output_keys`. Of equal keys, the first are."""
    remaining_counts, kept_mask = Counter(output_keys), []
    for key in input_keys:
        kept_mask.append(remaining_counts[key] > 0)
        remaining_counts[key] -= 1
    if unknown_count := (+remaining_counts).total():
        raise BenchmarkError(f"{unknown_count} output records are not in the input")
    return np.array(kept_mask)


def _count_errors(source: Input, kept_mask: np.ndarray, has_all_pairs: bool) -> dict:
    """Return the metrics of `ACCURACY_COLUMNS` in tables.py. The last two need `has_all_pairs`."""
    pairs = _get_similar_pairs(source, one_per_record=not has_all_pairs)
    expected_indexes, dropped_indexes = np.unique(pairs[:, 1]), np.flatnonzero(~kept_mask)
    metrics = {
        "input_mb": round(sum(path.stat().st_size for path in source.path.iterdir()) / MB),
        "records": len(kept_mask),
        "expected_drops": len(expected_indexes),
        "drops": len(dropped_indexes),
        "missed_drops": len(np.setdiff1d(expected_indexes, dropped_indexes)),
        "drops_without_earlier_match": len(np.setdiff1d(dropped_indexes, expected_indexes)),
    }
    if has_all_pairs:
        metrics["kept_with_kept_match"] = len(np.unique(pairs[kept_mask[pairs].all(axis=1)]))
        metrics["drops_without_match"] = len(np.setdiff1d(dropped_indexes, pairs))
    return metrics


def evaluate_streamjobs_output(source: Input, has_all_pairs: bool, run_directory: Path) -> dict:
    """Return the accuracy. Raise `BenchmarkError` for a changed record or an unmatched drop."""
    output_lines = _read_lines(run_directory / OUTPUT_DIRECTORY_NAME, "part-*")
    kept_mask = _compute_kept_mask(_read_lines(source.path), output_lines)
    metrics = _count_errors(source, kept_mask, has_all_pairs)
    if error_count := metrics["drops_without_earlier_match"]:
        raise BenchmarkError(f"{error_count} dropped records have no earlier match")
    return metrics


def evaluate_datatrove_output(source: Input, run_directory: Path) -> dict:
    """Return the accuracy. datatrove serializes documents again, so they are compared by id."""
    input_ids, output_ids = (
        (json.loads(line)["id"] for line in _read_lines(directory))
        for directory in (source.path, run_directory / OUTPUT_DIRECTORY_NAME)
    )
    return _count_errors(source, _compute_kept_mask(input_ids, output_ids), has_all_pairs=True)
