"""Resolves command-line arguments to input files, in input order."""

from __future__ import annotations

import glob
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import IO
from urllib.parse import unquote, urlsplit

from streamjobs.errors import JobError
from streamjobs.io.binary_tables import peek_is_parquet
from streamjobs.io.blocks import read_blocks, read_chunks, to_bytes
from streamjobs.io.partitions import PartitionColumn, parse_partitions
from streamjobs.io.splits import InputFile, get_display_name
from streamjobs.runners.files import (
    FileStatus,
    create_file,
    get_file_id,
    get_file_version,
    is_descriptor_path,
)
from streamjobs.runners.globs import (
    DOT_NAMES,
    RECURSIVE_WILDCARD,
    GlobMatcher,
    States,
    get_path_sort_key,
    is_hidden,
    split_path,
)
from streamjobs.runners.output_location import OutputLocation

_Ancestors = tuple[tuple[int, int], ...]  # the file id of each directory above a path


class InputListing:
    """The input files of a run. Local ones are listed at once; a cluster's are added later.

    :param main_args: the job's input arguments
    :param side_args: the arguments that name side input, which follows the main input
    :param output: -o. If it is nested in side input, its files are not part of that.
    """

    def __init__(
        self,
        main_args: Sequence[str],
        side_args: Sequence[str],
        stdin: IO[bytes],
        output: OutputLocation | None = None,
    ) -> None:
        self._output = output
        self._main_args, self._args = main_args, [*main_args, *side_args]
        self._side_only_args = set(side_args).difference(main_args)
        self.uris = [arg for arg in self._args if is_uri(arg)]
        self._cluster_files: Mapping[str, list[FileStatus]] = {uri: [] for uri in self.uris}
        self._local_files: dict[str, list[FileStatus]] = {}
        # What the output must not overlap. It may be inside a directory of side input, but must
        # not replace any file of it.
        self.protected_paths: list[str] = []
        self.protected_uris = [arg for arg in main_args if arg in self._cluster_files]
        for index, arg in enumerate(self._args):
            if arg not in self._cluster_files:
                paths = resolve_argument(arg, self.may_be_missing(arg))
                files = [file for path in paths for file in _list_files(path, stdin)]
                files = self._omit_output(arg, files)
                self._local_files[arg] = files
                is_main = index < len(main_args)
                self.protected_paths += paths if is_main else [file.path for file in files]

    def set_cluster_files(self, files_by_uri: Mapping[str, list[FileStatus]]) -> None:
        self._cluster_files = {
            uri: self._omit_output(uri, files) for uri, files in files_by_uri.items()
        }

    def may_be_missing(self, arg: str) -> bool:
        """Return whether `arg` is side input that does not exist before the first run's output."""
        output = self._output
        return bool(output and arg in self._side_only_args and output.is_selected_by(to_path(arg)))

    def _omit_output(self, arg: str, files: list[FileStatus]) -> list[FileStatus]:
        output = self._output
        if output and arg in self._side_only_args and output.is_nested_in(to_path(arg)):
            return [file for file in files if not output.contains_file(file.path)]
        return files

    @property
    def main_file_count(self) -> int:
        return sum(len(self._get_files(arg)) for arg in self._main_args)

    @property
    def local_files(self) -> dict[int, FileStatus]:
        """The files on this machine, by their index in input order."""
        return self._select_files(self._local_files)

    @property
    def cluster_files(self) -> dict[int, FileStatus]:
        """The files on the cluster, by their index in input order."""
        return self._select_files(self._cluster_files)

    def find_partition_columns(self) -> dict[int, tuple[PartitionColumn, ...]]:
        """Return each file's partition columns, by its index. Side input has types of its own."""
        files = sorted({**self.local_files, **self.cluster_files}.items())
        directories, main_count = [file.subdirectories for _, file in files], self.main_file_count
        columns = parse_partitions(directories[:main_count])
        return dict(enumerate(columns + parse_partitions(directories[main_count:])))

    def _get_files(self, arg: str) -> list[FileStatus]:
        return self._local_files[arg] if arg in self._local_files else self._cluster_files[arg]

    def _select_files(self, files_by_arg: Mapping[str, list[FileStatus]]) -> dict[int, FileStatus]:
        selected: dict[int, FileStatus] = {}
        first_index = 0
        for arg in self._args:
            selected.update(enumerate(files_by_arg.get(arg, ()), first_index))
            first_index += len(self._get_files(arg))
        return selected


def is_uri(arg: str) -> bool:
    """Return whether `arg` names something that only Hadoop can reach."""
    scheme, delimiter, _ = arg.partition(":/")
    has_scheme = bool(delimiter) and scheme.replace("+", "").replace("-", "").isalnum()
    return has_scheme and scheme != "file" and not os.path.lexists(arg)


def to_local_path(arg: str) -> str:
    """Return `arg`, or its path if it is a ``file:`` URI. Raise JobError for any other URI."""
    if is_uri(arg):
        raise JobError(f"{arg} is not on this machine: use -r hadoop")
    if arg.startswith("file:/") and not os.path.lexists(arg):
        return unquote(urlsplit(arg).path)
    return arg


def to_path(arg: str) -> str:
    """Like `to_local_path`, but return a cluster's URI unchanged."""
    return arg if is_uri(arg) else to_local_path(arg)


def build_not_found_error(arg: str) -> JobError:
    return JobError(f"{arg}: no such file or directory")


def resolve_argument(arg: str, may_be_missing: bool = False) -> list[str]:
    """Return the local files and directories that `arg` names. An existing path is never a glob."""
    path = to_local_path(arg)
    if path == "-":
        return [path]
    if _path_exists(path):  # even as a link to what is missing
        return [] if may_be_missing and not os.path.exists(path) else [path]
    if (paths := sorted(_expand_glob(path), key=get_path_sort_key)) or may_be_missing:
        return paths
    raise build_not_found_error(arg)


def _path_exists(path: str) -> bool:
    try:
        os.lstat(path)
    except PermissionError:
        raise
    except OSError:
        return False
    return True


def _expand_glob(pattern: str) -> Iterator[str]:
    """Yield the paths that match `pattern`, but none below another, which would be read twice."""
    matcher = GlobMatcher(split_path(pattern))
    components = pattern.split("/")
    if RECURSIVE_WILDCARD not in components:
        yield from (path for path in glob.glob(pattern) if matcher.matches_path(split_path(path)))
        return
    root_pattern = "/".join([*components[: components.index(RECURSIVE_WILDCARD)], ""])
    needs_directory = pattern.endswith("/") and split_path(pattern)[-1] != RECURSIVE_WILDCARD
    for root in glob.glob(root_pattern) if root_pattern else [""]:
        for path in _find_matches(matcher, root, matcher.consume_path(split_path(root))):
            if not needs_directory or os.path.isdir(path):
                yield path


def _find_matches(
    matcher: GlobMatcher, directory: str, states: States, ancestors: _Ancestors = ()
) -> Iterator[str]:
    """Yield the outermost matches below `directory`, for which `matcher` has `states`."""
    if not matcher.is_partial_match(states):
        return
    if matcher.is_recursive(states):
        ancestors = _add_ancestor(ancestors, directory)
        names = _list_names(directory)
    else:
        try:
            names = _list_names(directory)
        except OSError:  # as in `glob`, only a literal component can match in such a directory
            names = [name for name in matcher.components if os.path.lexists(f"{directory}/{name}")]
    for name in dict.fromkeys([*names, *DOT_NAMES]):
        path, path_states = os.path.join(directory, name), matcher.consume_name(states, name)
        if matcher.is_match(path_states) and not matcher.is_match(states):
            yield path
        if matcher.is_partial_match(path_states) and os.path.isdir(path):
            # No ** spans a hidden name, so a link behind one closes no loop with those above.
            path_ancestors = () if is_hidden(name) else ancestors
            yield from _find_matches(matcher, path, path_states, path_ancestors)


def _list_names(directory: str) -> list[str]:
    return sorted(os.listdir(directory or "."), key=to_bytes)


def _add_ancestor(ancestors: _Ancestors, directory: str) -> _Ancestors:
    """Return `ancestors` with `directory`. Raise JobError if it is already one of them."""
    file_id = get_file_id(os.stat(directory or "."))
    if file_id in ancestors:
        raise JobError(f"{directory} is a link to a directory that contains it: remove the link")
    return (*ancestors, file_id)


def _list_files(path: str, stdin: IO[bytes], ancestors: _Ancestors = ()) -> Iterator[FileStatus]:
    """Yield each file at or below `path` in name order, without the hidden ones below it."""
    if path == "-":
        try:
            yield FileStatus.from_stat(path, os.fstat(stdin.fileno()))
        except (OSError, AttributeError):  # a sandboxed job's standard input has no descriptor
            yield FileStatus(path)
        return
    status = FileStatus.from_stat(path, os.stat(path))
    if not status.is_directory:
        yield status
        return
    ancestors = _add_ancestor(ancestors, path)
    for name in _list_names(path):
        if not is_hidden(name):
            child_path = os.path.join(path, name)
            for file in _list_files(child_path, stdin, ancestors):
                is_child = file.path == child_path
                yield (
                    file if is_child else file._replace(subdirectories=(name, *file.subdirectories))
                )


def to_input_file(
    file_index: int, file: FileStatus, encoding: str, stdin: IO[bytes], temp_directory: str
) -> InputFile:
    """Return the InputFile for a local `file`.

    A stream is copied to `temp_directory`, so that it can be split. Text is decoded on the way.
    """
    path, local_stat = file.path, file.local_stat
    is_stream = path == "-" or is_descriptor_path(path)
    # A file under /proc is regular, but has no size.
    if local_stat and stat.S_ISREG(local_stat.st_mode) and file.size and not is_stream:
        with open(path, "rb", 0) as stream:
            is_parquet, _ = peek_is_parquet(stream, path)
        input_file = InputFile(file_index, path, file.size, encoding, os.path.abspath(path))
        return input_file._replace(version=get_file_version(local_stat), is_parquet=is_parquet)
    name = get_display_name(path)
    copy_path = os.path.join(temp_directory, f"stream-{file_index}")
    with (
        nullcontext(stdin) if path == "-" else open(path, "rb") as stream,
        create_file(copy_path) as copy,
    ):
        is_parquet, content = peek_is_parquet(stream, name)
        if is_parquet:
            shutil.copyfileobj(content, copy)
        else:
            copy.writelines(read_blocks(read_chunks(content, name), name, encoding))
    size = os.path.getsize(copy_path)
    return InputFile(file_index, name, size, "utf-8", copy_path, True, is_parquet=is_parquet)
