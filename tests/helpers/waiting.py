"""Polling for a condition that another process brings about."""

import time


def wait_until(predicate, timeout_seconds=120):
    """Call `predicate` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate} was false for {timeout_seconds} s"
        time.sleep(0.1)
    return result
