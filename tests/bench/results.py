"""The latest metrics of every benchmark, stored as JSON under the value of `--scale`."""

from __future__ import annotations

import json
from statistics import median

from model import Benchmark, Total
from paths import RESULTS_PATH


def format_label(suite_name: str, case_name: str, benchmark_name: str) -> str:
    """Return the unique name of a benchmark, which `--list` prints and `--only` matches."""
    return f"{suite_name}/{case_name}/{benchmark_name}"


def _load_results() -> dict:
    return json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}


class ResultStore:
    """`rows` maps a label to `runs` and `sampled` (the sample factor), or to a `failure`."""

    def __init__(self, scale: float):
        self._scale_key = f"{scale:g}"
        self.rows: dict[str, dict] = _load_results().get(self._scale_key, {})

    def record_runs(self, label: str, runs: list[dict], sample_factor: int) -> None:
        self._save_row(label, {"runs": runs, "sampled": sample_factor})

    def record_failure(self, label: str, message: str) -> None:
        self._save_row(label, {"failure": message})

    def _save_row(self, label: str, row: dict) -> None:
        self.rows[label] = row
        stored_results = _load_results()
        stored_results.setdefault(self._scale_key, {})[label] = row
        RESULTS_PATH.parent.mkdir(exist_ok=True)
        temp_path = RESULTS_PATH.with_suffix(".tmp")
        temp_path.write_text(json.dumps(stored_results, indent=1))
        temp_path.replace(RESULTS_PATH)

    def _get_values(self, label: str, metric: str) -> list[float]:
        return [run[metric] for run in self.rows.get(label, {}).get("runs", []) if metric in run]

    def get_median_seconds(self, label: str) -> float | None:
        times = self._get_values(label, "seconds")
        return median(times) if times else None

    def get_maximum(self, label: str, metric: str) -> float | None:
        return max(self._get_values(label, metric), default=None)

    def get_ratio(self, suite_name: str, case_name: str, benchmark: Benchmark) -> float | None:
        """Return the time per byte of `benchmark` over its baseline's, if both are measured."""
        seconds, baseline_seconds = (
            self.get_median_seconds(format_label(suite_name, case_name, name))
            for name in (benchmark.name, benchmark.baseline)
        )
        if not seconds or not baseline_seconds:
            return None
        return seconds / baseline_seconds / benchmark.size_ratio

    def get_total_seconds(self, suite_name: str, total: Total) -> tuple[float, float] | None:
        """Return the sums for the peer and the baseline, if both are measured in every case."""
        peer_times, baseline_times = (
            [
                self.get_median_seconds(format_label(suite_name, case_name, name))
                for case_name in total.case_names
            ]
            for name in (total.peer_name, total.baseline)
        )
        if not all(peer_times + baseline_times):
            return None
        return sum(peer_times), sum(baseline_times)
