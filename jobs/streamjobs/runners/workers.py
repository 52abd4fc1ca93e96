"""Runs tasks in forked processes, which avoids the startup time of a new Python."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from streamjobs.errors import JobError, describe_exit
from streamjobs.signals import STOP_SIGNALS, defer_signals

T = TypeVar("T")

_POLL_INTERVAL_SECONDS = 0.1


def capture_result(task: Callable[[], T]) -> tuple[T | None, Exception | None, str]:
    """Call `task`, and return its result, exception and traceback in a picklable form."""
    try:
        return task(), None, ""
    except Exception as error:
        return None, error, traceback.format_exc()


def run_forked(
    tasks: Sequence[Callable[[], T]], max_workers: int, on_poll: Callable[[], None]
) -> list[T]:
    """Return the result of each of `tasks`. The first failure kills the others and is raised.

    :param on_poll: called periodically while tasks run
    """
    context = multiprocessing.get_context("fork")
    pending = deque(enumerate(tasks))
    running: dict[Any, tuple[int, Any]] = {}  # each task's index and process, by its pipe
    results: dict[int, T] = {}
    try:
        while pending or running:
            while pending and len(running) < max_workers:
                index, task = pending.popleft()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_run_worker, args=(task, sender))
                with defer_signals(), sender:
                    process.start()
                    running[receiver] = index, process
            for ready in wait(list(running), _POLL_INTERVAL_SECONDS):
                index, process = running[ready]
                results[index] = _receive_result(ready, process)
                del running[ready]
                _kill_worker(ready, process)
            on_poll()
    finally:
        with defer_signals():
            for receiver, (_, process) in running.items():
                _kill_worker(receiver, process)
    return [results[index] for index in range(len(tasks))]


def _run_worker(task: Callable[[], object], sender: Connection) -> None:
    # In a new process group, only the driver gets Ctrl-C, and it can kill the task's children.
    os.setpgid(0, 0)
    for signal_number in STOP_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, signal.SIG_DFL)
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    sender.send(capture_result(task))


def _exit_with_driver() -> None:
    if driver := multiprocessing.parent_process():
        driver.join()
        os.killpg(0, signal.SIGKILL)


def _receive_result(receiver: Any, process: Any) -> Any:
    try:
        result, error, traceback_text = receiver.recv()
    except (EOFError, OSError):  # OSError if the worker died in the middle of a message
        process.join()
        message = f"a task {describe_exit(process.exitcode)}"
        if process.exitcode == -signal.SIGKILL:
            message += "; the machine may be out of memory"
        raise JobError(message) from None
    if error:
        raise error from JobError(f"in the task:\n{traceback_text}")
    return result


def _kill_worker(receiver: Any, process: Any) -> None:
    receiver.close()
    process.kill()
    with suppress(OSError):  # its children may outlive it, or its group may not exist yet
        os.killpg(process.pid, signal.SIGKILL)
    process.join()
