"""Reports the progress of slow steps."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def report_step(description: str) -> Iterator[None]:
    """Print `description` to stderr. On a terminal, show the elapsed time until the block ends."""
    if not sys.stderr.isatty():
        print(description, file=sys.stderr, flush=True)
        yield
        return
    finished = threading.Event()
    with tqdm(desc=description, bar_format="{elapsed} {desc}") as progress_bar:

        def refresh_until_finished() -> None:
            while not finished.wait(0.5):
                progress_bar.refresh()

        refresh_thread = threading.Thread(target=refresh_until_finished, daemon=True)
        refresh_thread.start()
        try:
            yield
        finally:
            finished.set()
            refresh_thread.join()
