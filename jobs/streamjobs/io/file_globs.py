"""Matches the GLOB of an option against input files' names, and selects each file's value."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import translate
from functools import lru_cache
from typing import Any, NamedTuple

from streamjobs.io.splits import get_display_name

_URI_PREFIX = re.compile(r"\A[a-zA-Z][\w+.-]*:(//[^/]*)?(?=/)")  # the scheme and the authority


class GlobValue(NamedTuple):
    glob: str | None  # None matches every file
    value: Any


class PerFileArgument(NamedTuple):
    """One ``[GLOB=]VALUE`` argument. Both parts may contain "=", so the input resolves it."""

    option: str
    candidates: tuple[GlobValue, ...]  # the first whose glob matches an input file applies

    def resolve_value(self, unmatched_globs: Collection[str]) -> GlobValue | None:
        return next((each for each in self.candidates if each.glob not in unmatched_globs), None)

    def map_values(self, convert: Callable[[Any], Any]) -> PerFileArgument:
        candidates = (GlobValue(glob, convert(value)) for glob, value in self.candidates)
        return self._replace(candidates=tuple(candidates))


def matches_glob(glob: str, file_name: str) -> bool:
    """Return whether `glob` matches the path of `file_name`, or a directory that contains it.

    The match may start at any component, and ``*`` also matches a slash. A URI's scheme and
    authority are ignored. The glob ``-`` matches standard input.

    >>> globs = ["*india*", "a.csv", "india/a.csv", "/data/india", "ndia/*", "/india", "*host*"]
    >>> [matches_glob(glob, "hdfs://host:8020/data/india/a.csv") for glob in globs]
    [True, True, True, True, False, False, False]
    """
    path = "-" if file_name == get_display_name("-") else _normalize_path(file_name)
    return bool(glob) and bool(_compile_glob(glob)(f"/{path}/"))


def find_unmatched_globs(globs: Iterable[str], file_names: Collection[str]) -> list[str]:
    """Return those of `globs` that match none of `file_names`."""
    return [glob for glob in globs if not any(matches_glob(glob, name) for name in file_names)]


def get_globs(arguments: Iterable[PerFileArgument]) -> set[str]:
    return {glob for argument in arguments for glob, _ in argument.candidates if glob}


def select_values(
    arguments: Iterable[PerFileArgument], file_name: str, unmatched_globs: Collection[str] = ()
) -> list[Any]:
    """Return the values for `file_name` by rising precedence: first those that have no glob.

    :param unmatched_globs: the globs that match no input file of the job
    """
    resolved = filter(None, (argument.resolve_value(unmatched_globs) for argument in arguments))
    return [
        value
        for glob, value in sorted(resolved, key=lambda each: each.glob is not None)
        if glob is None or matches_glob(glob, file_name)
    ]


def _normalize_path(path: str) -> str:
    return posixpath.normpath(_URI_PREFIX.sub("", path))


@lru_cache(maxsize=1024)
def _compile_glob(glob: str) -> Callable[[str], object]:
    """Return a function that tests a normalized path with a slash added at each end."""
    glob = _normalize_path(glob)
    # A name may contain brackets, and ** also matches no directory at all.
    variants = {glob, glob.replace("[", "[[]"), re.sub(r"(?<![^/])\*\*/", "", glob)}
    start = "/" if glob.startswith("/") else "*/"
    patterns = [re.compile(translate(f"{start}{variant}/*")) for variant in variants]
    return lambda path: any(pattern.match(path) for pattern in patterns)
