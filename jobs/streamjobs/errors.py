"""The errors of a job, and functions that describe one in a single line."""

from __future__ import annotations

import re
import signal

# C0 and C1 controls, line and paragraph separators, and bidirectional overrides
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class JobError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class UsageError(JobError):
    """Options conflict, in a way that only the job's formats show."""


class MissingColumnError(JobError):
    """A table lacks a column that the job names."""


class ShuffleOrderError(JobError):
    """A task's input is not sorted or partitioned as the shuffle promises."""

    def __str__(self) -> str:
        return (
            f"the shuffle's output is invalid, because {self.args[0]}: remove any comparator or "
            "partitioner from the job's and the cluster's settings"
        )


class UnsplittableInputError(Exception):
    """A task with part of a file cannot verify its result. The job restarts with whole files."""


class RestartRequired(Exception):
    """Map tasks made an assumption about the input that their combined metadata disproves.

    The runner runs the job again with `hint` in ``JobConfig.input_hints[hint_name]``.
    """

    def __init__(self, hint_name: str, hint: str, reason: str) -> None:
        super().__init__(hint_name, hint, reason)
        self.hint_name, self.hint, self.reason = hint_name, hint, reason

    def __str__(self) -> str:
        return f"the input must be read again {self.reason}"


class RetryableError(OSError):
    """An I/O failure outside the job's code, which another task attempt may not meet."""


def build_file_changed_error(name: str) -> JobError:
    return JobError(f"{name} changed while it was being read: run the job when it is complete")


def describe_error(error: BaseException) -> str:
    """Return a one-line message for `error`.

    >>> describe_error(PermissionError(13, "Permission denied", "in/a.txt"))
    'in/a.txt: Permission denied'
    >>> describe_error(KeyError("x"))
    "KeyError: 'x'"
    """
    if isinstance(error, JobError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        text = f"{type(error).__name__}: {' '.join(str(error).splitlines())}".removesuffix(": ")
    return escape_controls(text)


def describe_exit(return_code: int) -> str:
    """Describe a process's `return_code`, which is negative if a signal ended the process.

    >>> describe_exit(3), describe_exit(-9)
    ('exited with 3', 'was killed by SIGKILL')
    """
    if -return_code in list(signal.Signals):
        return f"was killed by {signal.Signals(-return_code).name}"
    return f"exited with {return_code}"


def escape_controls(text: str) -> str:
    r"""Return `text` with each character that a terminal would interpret as an escape sequence.

    >>> print(escape_controls("a\x1b[2J\n.txt"))
    a\x1b[2J\n.txt
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def quote_excerpt(text: str, length: int = 60) -> str:
    """Return the first `length` characters of a user's `text`, quoted for a message.

    >>> quote_excerpt("a\\tb" + "c" * 10, 5)
    "'a\\\\tbcc...'"
    """
    return repr(text if len(text) <= length else text[:length] + "...")


def quote_value(value: object) -> str:
    """Like `quote_excerpt`, for a key or a record of any type."""
    return quote_excerpt(value) if isinstance(value, str) else repr(value)[:60]


def quote_difference(first: str, second: str, length: int = 60) -> tuple[str, str]:
    """Quote about `length` characters of two texts, including their first difference.

    >>> quote_difference("x" * 20 + "a", "x" * 20 + "b", 10)
    ("'...xxxxxa'", "'...xxxxxb'")
    """
    differences = (index for index, (a, b) in enumerate(zip(first, second)) if a != b)
    common_length = next(differences, min(len(first), len(second)))
    if common_length >= length - length // 4 and max(len(first), len(second)) > length:
        first, second = ("..." + text[common_length - length // 2 :] for text in (first, second))
    return quote_excerpt(first, length), quote_excerpt(second, length)


def add_error_context(error: BaseException, description: str) -> None:
    """Attach to `error` a `description` of the line, record or key that caused it."""
    vars(error).setdefault("streamjobs_context", description)


def get_error_context(error: BaseException) -> str | None:
    return vars(error).get("streamjobs_context")
