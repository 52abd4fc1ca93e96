"""Files that a run writes besides its output, such as those of --stats and --plot."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

from streamjobs.errors import JobError
from streamjobs.runners.files import get_file_id, is_descriptor_path
from streamjobs.runners.permissions import apply_permissions, read_permissions


def validate_report_paths(
    report_paths: Mapping[str, str],
    input_statuses: Iterable[os.stat_result],
    stream_statuses: Iterable[os.stat_result],
    output_directories: Iterable[str],
) -> None:
    """Raise JobError if a report cannot be written, or would replace another file of the run.

    :param report_paths: each report's path, by its option
    :param input_statuses: of every file that the run reads
    :param stream_statuses: of standard output and standard error
    :param output_directories: those that are on this machine
    """
    input_ids = {get_file_id(status) for status in input_statuses}
    stream_ids = {get_file_id(status) for status in stream_statuses}
    real_directories = set(map(os.path.realpath, output_directories))
    options_by_path: dict[str, str] = {}
    for option, path in report_paths.items():
        real_path = os.path.realpath(path)
        if real_directories.intersection(_get_ancestors(real_path)):
            raise JobError(
                f"{path} is in the output directory, which is only for parts: "
                f"choose another {option}"
            )
        _validate_writable(path, option)
        if os.path.isfile(path):
            file_id = get_file_id(os.stat(path))
            if file_id in input_ids:
                raise JobError(f"{path} is part of the input: choose another {option}")
            if file_id in stream_ids and not _is_stream(path):
                raise JobError(f"{path} is also standard output or error: choose another {option}")
        other_option = options_by_path.setdefault(real_path, option)
        if other_option != option:
            raise JobError(f"{other_option} and {option} both name {path}: choose another")


def _get_ancestors(path: str) -> Iterator[str]:
    """Yield `path` and each directory above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def _validate_writable(path: str, option: str) -> None:
    directory = os.path.dirname(os.path.realpath(path))
    is_writable = not os.path.isdir(path) and (os.access(path, os.W_OK) or not os.path.exists(path))
    has_directory = os.path.isdir(directory) and os.access(directory, os.W_OK)
    if not is_writable or path.endswith(os.sep) or not (has_directory or _is_stream(path)):
        raise JobError(
            f"{path} cannot be written: {option} needs a writable file in a writable directory"
        )


def _is_stream(path: str) -> bool:
    return is_descriptor_path(path) or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def open_report(path: str) -> Iterator[IO[bytes]]:
    """Yield a file that atomically replaces `path`. After an error, `path` is unchanged."""
    try:
        with open(path, "ab") if _is_stream(path) else _open_replacement(path) as file:
            yield file
    except OSError as error:
        error.filename, error.filename2 = path, None
        raise


@contextmanager
def _open_replacement(path: str) -> Iterator[IO[bytes]]:
    target = os.path.realpath(path)
    temp_path = os.path.join(os.path.dirname(target), f".streamjobs-{uuid.uuid4().hex}")
    try:
        with open(temp_path, "xb") as file:
            if os.path.exists(target):
                apply_permissions(temp_path, read_permissions(target))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temp_path, target)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temp_path)
