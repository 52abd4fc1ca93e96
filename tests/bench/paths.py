"""Paths of the code under test and of the benchmark's cache."""

from pathlib import Path

BENCH_DIRECTORY = Path(__file__).resolve().parent
PEERS_DIRECTORY = BENCH_DIRECTORY / "peers"
JOBS_DIRECTORY = BENCH_DIRECTORY.parents[1] / "jobs"

CACHE_DIRECTORY = BENCH_DIRECTORY.parents[1] / ".bench"
INPUT_DIRECTORY = CACHE_DIRECTORY / "inputs"
DIGEST_DIRECTORY = CACHE_DIRECTORY / "expected"
PAIRS_DIRECTORY = CACHE_DIRECTORY / "similar-pairs"
VERIFIED_DIRECTORY = CACHE_DIRECTORY / "verified"
FAILED_RUN_DIRECTORY = CACHE_DIRECTORY / "failures"
CLUSTER_HOME = CACHE_DIRECTORY / "cluster"
DATATROVE_VENV = CACHE_DIRECTORY / "datatrove-venv"
RESULTS_PATH = CACHE_DIRECTORY / "results.json"
