"""Decides whether side input, such as ``--exclude clean/``, covers a run's output."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from fnmatch import fnmatchcase
from pathlib import Path

from streamjobs.runners.globs import RECURSIVE_WILDCARD, GlobMatcher, split_path

_FROM_FIRST_WILDCARD = re.compile(r"[^/]*[*?\[{].*", re.DOTALL)


class OutputLocation(ABC):
    """An output directory, which need not exist. An `arg` is a URI, a local path or a glob.

    :param part_name: the name of the first part that the run will write there
    """

    def __init__(self, part_name: str) -> None:
        self._part_name = part_name

    def is_selected_by(self, arg: str) -> bool:
        """Return whether a later run would read this output as part of `arg`."""
        return self._find_selected_names(arg) is not None

    def is_nested_in(self, arg: str) -> bool:
        """Return whether `arg` selects this output, and may select other directories too."""
        return bool(self._find_selected_names(arg))

    @abstractmethod
    def contains_file(self, path: str) -> bool:
        """Return whether `path`, a file of an `arg` that selects this output, is inside it."""

    @abstractmethod
    def get_names_below(self, root: str) -> list[str] | None:
        """Return the path components from `root` to this directory, or None if it is elsewhere."""

    def match_name(self, name: str, pattern: str) -> bool:
        return fnmatchcase(name, pattern)

    def _find_selected_names(self, arg: str) -> list[str] | None:
        """If `arg` selects the first part, return `get_names_below` of its literal prefix."""
        names, pattern = self.get_names_below(arg), ""
        if names is None and (match := _FROM_FIRST_WILDCARD.search(arg)):
            names, pattern = self.get_names_below(arg[: match.start()] or "."), match[0]
        if names is None:
            return None
        # A GlobMatcher tests only the components after a **. No file is named "/".
        matcher = GlobMatcher([RECURSIVE_WILDCARD, "/", *split_path(pattern)], self.match_name)
        return names if matcher.matches_path(["/", *names, self._part_name]) else None


class LocalOutputLocation(OutputLocation):
    """:param directory: unresolved, since a link may lead out of side input"""

    def __init__(self, directory: str, part_name: str) -> None:
        super().__init__(part_name)
        self._real_path = Path(os.path.realpath(directory))
        self._equivalent_paths = [self._real_path]
        if os.path.realpath(absolute_path := os.path.abspath(directory)) == str(self._real_path):
            self._equivalent_paths.insert(0, Path(absolute_path))

    def contains_file(self, path: str) -> bool:
        return os.path.realpath(path).startswith(f"{self._real_path}{os.sep}")

    def get_names_below(self, root: str) -> list[str] | None:
        real_root = os.path.realpath(root)
        for path in self._equivalent_paths:
            for ancestor in [path, *path.parents]:
                if os.path.realpath(ancestor) == real_root:
                    return list(path.relative_to(ancestor).parts)
        return None
