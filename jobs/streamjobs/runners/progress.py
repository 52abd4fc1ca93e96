"""A progress bar on standard error, when that is a terminal."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

ProgressCallback = Callable[[int], None]  # receives the number of bytes since its last call


class Progress:
    """The completed work of one phase. Each forked task has a counter in shared memory.

    :param bar: a tqdm bar, or None to show nothing
    """

    def __init__(self, bar: Any, task_count: int) -> None:
        self._bar = bar
        self._completed = memoryview(mmap.mmap(-1, 8 * task_count)).cast("q")
        self._driver_pid = os.getpid()

    def add_completed(self, task_index: int, amount: int) -> None:
        self._completed[task_index] += amount
        if os.getpid() == self._driver_pid:
            self.refresh_bar()

    def refresh_bar(self) -> None:
        self.set_completed(sum(self._completed))

    def clear_bar(self) -> None:
        """Erase the bar before a log message. The next update draws it again."""
        if self._bar is not None:
            self._bar.clear()

    def set_completed(self, amount: int, detail: str | None = None) -> None:
        if self._bar is not None:
            if detail is not None:
                self._bar.set_postfix_str(detail, refresh=False)
            self._bar.update(min(amount, self._bar.total) - self._bar.n)


@contextmanager
def open_progress(label: str, total: int, is_visible: bool, task_count: int) -> Iterator[Progress]:
    if not is_visible:
        yield Progress(None, task_count)
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no monitor thread, because the driver forks
    bar_format = "{desc} {percentage:3.0f}% |{bar}| {elapsed}{postfix}"
    with tqdm(desc=label, total=total or 1, bar_format=bar_format, leave=False, miniters=0) as bar:
        yield Progress(bar, task_count)
