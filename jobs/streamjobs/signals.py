"""Ctrl-C, SIGTERM and SIGHUP as an exception, so that every ``finally`` runs."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number  # of the signal


@contextmanager
def _install_handler(handler: Callable[[int, Any], None]) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that is ignored stays ignored, which nohup depends on.
    numbers = [n for n in STOP_SIGNALS if on_main_thread and signal.getsignal(n) != signal.SIG_IGN]
    previous_handlers = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in previous_handlers.items():
            signal.signal(number, previous)


@contextmanager
def raise_on_signals() -> Iterator[None]:
    """Raise Interrupted in the block when one of STOP_SIGNALS arrives."""
    # While one exception propagates, a second would abort the cleanup.
    raised: WeakSet[Interrupted] = WeakSet()

    def track_exception(interruption: Interrupted) -> Interrupted:
        raised.add(interruption)
        return interruption

    def handle_signal(number: int, _frame: Any) -> None:
        if not raised:
            raise track_exception(Interrupted(number))

    with _install_handler(handle_signal):
        yield


@contextmanager
def defer_signals() -> Iterator[None]:
    """Block STOP_SIGNALS in the block, and raise the first of them after it."""
    pending: list[int] = []
    try:
        with _install_handler(lambda number, _frame: pending.append(number)):
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])
