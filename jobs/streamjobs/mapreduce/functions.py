"""Library functions, which the engine can run on whole batches instead of a job's methods.

A job declares with `runs_as` that a method gives the same pairs as one of them. The method remains
the definition: it is called on small input, on nodes without PyArrow and in a standalone phase.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Optional, TypeVar, Union

from streamjobs.errors import JobError

F = TypeVar("F", bound=Callable[..., Any])
GetDropReasons = Callable[[int, bool], tuple[Optional[str], str]]

EXCLUDED = "\r"  # the line of a key from side input. A row has CR only inside quotes.
_ATTRIBUTE = "_streamjobs_function"


@dataclass(frozen=True)
class PassRecord:
    """A mapper that passes its record on.

    For a line or a word it yields ``record, count``, with an n-gram's words joined by spaces. For
    a row it yields ``key, (rank, line, count)``. Another input format defines the
    pair in its `read_arrow_pairs`.
    """


@dataclass(frozen=True)
class Sum:
    """A combiner or reducer that yields ``key, sum(counts)``.

    :param get_drop_reason: only in a reducer. It takes a sum, and returns why the key is dropped
        and that many records are left out, or None.
    """

    get_drop_reason: Callable[[int], str | None] | None = None


@dataclass(frozen=True)
class LeastRank:
    """A combiner or reducer of ``(rank, line, count)``, which keeps the line of least rank.

    A combiner yields ``key, (rank, line, total count)``, and a reducer ``rank, line``. The
    parameters apply only to a reducer.

    :param get_drop_reasons: takes a key's count, and whether its line is EXCLUDED. It returns why
        that line is left out, or None, and why the key's other lines are.
    :param get_prefix: takes a key's count, and returns what to put before its line
    :param writes_dropped_rows: the reducer passes the copies of ``Rows(copies_rows=True)`` to a
        `DroppedRowWriter`, with the reasons from `get_drop_reasons`
    """

    get_drop_reasons: GetDropReasons | None = None
    get_prefix: Callable[[int], str | bytes] | None = None
    writes_dropped_rows: bool = False


LibraryFunction = Union[PassRecord, Sum, LeastRank]
_FUNCTION_TYPES = PassRecord, Sum, LeastRank


def runs_as(
    function: LibraryFunction | Callable[[Any], Optional[LibraryFunction]],  # noqa: UP045
) -> Callable[[F], F]:
    """Return a decorator which declares that a mapper, combiner or reducer is `function`.

    `function` may instead take the job, and return the library function for its options, or None.
    A method that overrides the decorated one is not declared, and so is always called.
    """
    if isinstance(function, type):
        raise TypeError(f"runs_as takes an instance, such as {function.__name__}()")

    def declare_method(method: F) -> F:
        # `functools.wraps` copies attributes, so the declaration names the method that it is for.
        setattr(method, _ATTRIBUTE, (method, function))
        return method

    return declare_method


def get_library_function(method: Any, phase: str) -> LibraryFunction | None:
    """Return what the bound `method`, which a step has as its `phase`, is declared to be."""
    declared_method, function = getattr(method, _ATTRIBUTE, (None, None))
    if function is None or declared_method is not getattr(method, "__func__", None):
        return None
    if callable(function) and (function := function(method.__self__)) is None:
        return None
    is_mapper = isinstance(function, PassRecord)
    if not isinstance(function, _FUNCTION_TYPES) or is_mapper != (phase == "mapper"):
        raise JobError(f"{method.__name__} is a {phase}, which cannot run as {function!r}")
    return function
