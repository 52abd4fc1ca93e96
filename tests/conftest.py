"""Settings for every test. STREAMJOBS_EXAMPLES is the number of examples per property test."""

import os

from hypothesis import HealthCheck, settings

import streamjobs  # noqa: F401  (lets a test module import mrjob on Python 3.12 and later)

settings.register_profile(
    "deterministic",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("STREAMJOBS_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("deterministic")
