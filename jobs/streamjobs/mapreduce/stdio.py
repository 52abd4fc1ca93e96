"""Keeps what a job prints out of its output."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO

_STDOUT_FD, _STDERR_FD = 1, 2


@contextmanager
def redirect_prints() -> Iterator[IO[bytes]]:
    """Send the standard output of Python code, C libraries and child processes to standard error.

    Yields a stream to the original standard output.
    """
    _flush_standard_streams()
    with open(os.dup(_STDOUT_FD), "wb") as original:
        os.dup2(_STDERR_FD, _STDOUT_FD)
        try:
            with redirect_stdout(sys.stderr):
                yield original
        finally:
            try:
                _flush_standard_streams()
            finally:
                os.dup2(original.fileno(), _STDOUT_FD)


def _flush_standard_streams() -> None:
    for stream in filter(None, [sys.stdout, sys.stderr]):
        stream.flush()
