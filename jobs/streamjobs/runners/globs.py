"""Matches paths against a glob pattern, by the same rules on every file system.

``**`` matches any number of directories. No wildcard matches a hidden name. A pattern that matches
a directory selects everything below it that is not hidden.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from streamjobs.io.blocks import to_bytes

RECURSIVE_WILDCARD = "**"
DOT_NAMES = (".", "..")

# The indexes of the pattern's components that the next name of a path may match
States = set[int]


def is_hidden(name: str) -> bool:
    """As in Spark, a partition directory such as ``_day=1`` is not hidden."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def get_path_sort_key(path: str) -> list[bytes]:
    """Return the key for name order: component by component, as bytes."""
    return to_bytes(path).split(b"/")


def split_path(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


class GlobMatcher:
    """Consumes a path one name at a time, so that a directory walk can stop early.

    The file system's own globbing expands the components before the first ``**``. To those, the
    matcher applies only the rule for hidden names.

    >>> matcher = GlobMatcher(["t", "**", "*.txt"])
    >>> paths = ["t/a.txt", "t/x/y/b.txt", "t/_x/a.txt", "t/c.log", "t/d.txt/e", "t/d.txt/_e"]
    >>> [matcher.matches_path(path.split("/")) for path in paths]
    [True, True, False, False, True, False]

    :param components: the pattern, split at slashes
    :param match_name: tests a name against one component, in the file system's syntax
    """

    def __init__(
        self, components: Sequence[str], match_name: Callable[[str, str], bool] = fnmatchcase
    ) -> None:
        self.components = list(components)
        if self.components[-1:] == [RECURSIVE_WILDCARD]:
            self.components.append("*")
        self._match_name = match_name
        self._final_state = len(self.components)
        self._recursive_states = {
            index for index, text in enumerate(self.components) if text == RECURSIVE_WILDCARD
        }
        self._expanded_count = min(self._recursive_states, default=self._final_state)
        self._initial_states: States = set()
        self._add_state(self._initial_states, 0)

    def matches_path(self, names: Iterable[str]) -> bool:
        """Return whether the path with the components `names` is at or below a match."""
        return self.is_match(self.consume_path(names))

    def count_matched_names(self, names: Sequence[str]) -> int:
        """Return the length of the shortest start of `names` that matches. One must."""
        return next(count for count in range(len(names) + 1) if self.matches_path(names[:count]))

    def consume_path(self, names: Iterable[str]) -> States:
        """Return the states after the path with the components `names`."""
        states = self._initial_states
        for name in names:
            states = self.consume_name(states, name)
        return states

    def consume_name(self, states: States, name: str) -> States:
        """Return the states of the entry `name` in a directory that has `states`."""
        next_states: States = set()
        for state in states:
            if state == self._final_state or state in self._recursive_states:
                if not is_hidden(name):
                    self._add_state(next_states, state)
            elif self._matches_component(state, name):
                self._add_state(next_states, state + 1)
        return next_states

    def is_match(self, states: States) -> bool:
        return self._final_state in states

    def is_recursive(self, states: States) -> bool:
        """Return whether a ``**`` covers the subdirectories of a directory that has `states`."""
        return not self._recursive_states.isdisjoint(states)

    def is_partial_match(self, states: States) -> bool:
        """Return whether components remain to be matched below a directory that has `states`."""
        return bool(states) and states != {self._final_state}

    def _add_state(self, states: States, state: int) -> None:
        states.add(state)
        if state in self._recursive_states:  # ** also matches no directory at all
            self._add_state(states, state + 1)

    def _matches_component(self, index: int, name: str) -> bool:
        component = self.components[index]
        if is_hidden(name) and not component.startswith(("_", ".")):
            return False
        if index < self._expanded_count:
            return True
        return name == component if name in DOT_NAMES else self._match_name(name, component)
