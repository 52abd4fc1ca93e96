"""Lists the input files that URIs name on the cluster."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache

from streamjobs.mapreduce.hadoop_env import escape_glob, get_uri_path
from streamjobs.runners.files import FileStatus
from streamjobs.runners.globs import RECURSIVE_WILDCARD, GlobMatcher, get_path_sort_key, split_path
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.fs_shell import FsShellQuery, parse_listing
from streamjobs.runners.inputs import build_not_found_error

_GLOB_CHARACTER = re.compile(r"[*?\[{]")
_FROM_RECURSIVE_WILDCARD = re.compile(r"(?<=/)\*\*(/.*)?$")
_INNERMOST_BRACES = re.compile(r"(?<!\\)\{([^{}]*)\}")


class InputQuery:
    """Starts one command that lists each of `uris`, both as a literal path and as a glob.

    :param output_uris: the same command tests whether these exist, which saves a JVM
    """

    def __init__(
        self, client: HadoopClient, uris: Sequence[str], output_uris: Sequence[str]
    ) -> None:
        self._uris = list(dict.fromkeys(uris))
        self._globs = [uri for uri in self._uris if _GLOB_CHARACTER.search(uri)]
        self._output_uris = output_uris
        self.existing_outputs: list[str] = []  # set by `get_files`
        patterns = [escape_glob(uri) for uri in self._uris]
        # Hadoop treats ** as *, so it must list everything below that point.
        patterns += [_FROM_RECURSIVE_WILDCARD.sub("", glob) for glob in self._globs]
        patterns += map(escape_glob, output_uris)
        self._query = FsShellQuery(client, ["-ls", "-R"], patterns)

    def get_files(self, may_be_missing: Callable[[str], bool]) -> dict[str, list[FileStatus]]:
        """Wait, and return the files of each URI in name order. An existing path is not a glob."""
        results = self._query.get_results(ignored_errors=["Illegal file pattern"])
        output_results = zip(self._output_uris, results[len(self._uris) + len(self._globs) :])
        self.existing_outputs = [uri for uri, lines in output_results if lines is not None]
        glob_results = dict(zip(self._globs, results[len(self._uris) :]))
        files_by_uri = {}
        for uri, literal_lines in zip(self._uris, results):
            if literal_lines:
                files = select_files(escape_glob(uri), literal_lines)
            elif glob_lines := glob_results.get(uri):
                files = select_files(uri, glob_lines)
            else:
                files = []
            is_missing = literal_lines is None and not glob_results.get(uri)
            is_missing |= not files and RECURSIVE_WILDCARD in _split_uri_path(uri)
            if is_missing and not may_be_missing(uri):
                raise build_not_found_error(uri)
            files_by_uri[uri] = files
        return files_by_uri


def select_files(pattern: str, listing_lines: list[str]) -> list[FileStatus]:
    """Return the listed files that are at or below a match of `pattern`, in name order."""
    matcher = GlobMatcher(_split_uri_path(pattern), match_name)
    files = []
    for file in parse_listing(listing_lines):
        names = _split_uri_path(file.path)
        if not file.is_directory and matcher.matches_path(names):
            subdirectories = names[matcher.count_matched_names(names) : -1]
            files.append(file._replace(subdirectories=tuple(subdirectories)))
    return sorted(files, key=lambda file: get_path_sort_key(file.path))


def _split_uri_path(uri: str) -> list[str]:
    return split_path(posixpath.normpath(get_uri_path(uri)))


def match_name(name: str, pattern: str) -> bool:
    return any(fnmatchcase(name, alternative) for alternative in _translate_pattern(pattern))


@cache
def _translate_pattern(pattern: str) -> list[str]:
    r"""Return the ``fnmatch`` patterns that together match what Hadoop's `pattern` matches.

    >>> _translate_pattern(r"[^a]\*.{txt,csv}")
    ['[!a][*].txt', '[!a][*].csv']
    """
    if braces := _INNERMOST_BRACES.search(pattern):
        prefix, suffix = pattern[: braces.start()], pattern[braces.end() :]
        translated = []
        for alternative in braces[1].split(","):
            translated += _translate_pattern(prefix + alternative + suffix)
        return translated
    return [re.sub(r"\\(.)", r"[\1]", pattern.replace("[^", "[!"))]
