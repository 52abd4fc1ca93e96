"""Selects the copy of each library that a task imports: the node's own, else the shipped one.

A copy is first imported in a subprocess, because one for another CPU can crash the interpreter.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import platform
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamjobs.errors import describe_exit
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.libraries import (
    ZSTD_BACKPORT,
    LibraryUnavailableError,
    get_package_name,
    get_zstd_module_name,
)

MINIMUM_VERSIONS = {"numpy": "2", "pyarrow": "21"}  # as in setup.cfg

_SUBMODULES = {"pyarrow": ["compute", "csv", "parquet"]}  # a build may lack any of these
_MAX_CAUSE_LENGTH = 160
_OWN, _SHIPPED = "own", "shipped"
_PROBE_TEMPLATE = """\
import importlib, re, sys
sys.path[:] = {module_path!a}
name, minimum = {module_name!a}, {minimum_version!a}
def parse_version(text):
    return [int(number) for number in re.findall("[0-9]+", text)]
try:
    module = importlib.import_module(name)
    if minimum and parse_version(module.__version__) < parse_version(minimum):
        sys.exit("version " + module.__version__ + " is older than " + minimum)
    for submodule in {submodules!a}:
        importlib.import_module(name + "." + submodule)
except Exception as error:
    sys.exit(type(error).__name__ + ": " + " ".join(str(error.__cause__ or error).split()))
"""


class Library(NamedTuple):
    module_name: str
    needed_by: str  # such as a file's name, or "" if the job also runs without the library
    # In a task's working directory: the shipped distribution, then those that it depends on
    directories: list[str]
    wheel_tag: str  # of the shipped distribution, such as cp315-cp315-manylinux_2_28_x86_64


def select_libraries(libraries: Iterable[Library]) -> None:
    """Make each library import from a copy that works, or else raise ImportError on import.

    Raise LibraryUnavailableError if no copy of a needed library works.
    """
    shipped_path: list[str] = []
    problems: dict[str, str] = {}  # of the needed libraries
    for library in libraries:
        name = library.module_name
        if name == ZSTD_BACKPORT and get_zstd_module_name() != ZSTD_BACKPORT:
            continue
        directories = [os.path.realpath(path) for path in library.directories]
        if not all(map(os.path.isdir, directories)):
            directories = []
        choice = _choose_copy_cached(library, directories, shipped_path)
        if choice == _SHIPPED:
            shipped_path += directories
            sys.path[:0] = directories
        elif choice != _OWN:
            print(f"Cannot import {name}: {choice}", file=sys.stderr)
            sys.modules[name] = None  # type: ignore[assignment]
            if library.needed_by:
                problems[name] = _describe_problem(library, choice)
    if problems:
        raise LibraryUnavailableError(
            f"{next(iter(problems.values()))}. Start the job with the nodes' version of Python, "
            "name another for them with --python-bin, or on each run pip install "
            + " ".join(map(_format_requirement, problems))
        )


def _describe_problem(library: Library, cause: str) -> str:
    return (
        f"{library.needed_by} needs {get_package_name(library.module_name)}, which "
        f"{sys.executable} (Python {platform.python_version()}, {platform.machine()}) cannot "
        f"import on a node: {cause}"
    )


def _format_requirement(module_name: str) -> str:
    package, minimum = get_package_name(module_name), MINIMUM_VERSIONS.get(module_name)
    return f"'{package}>={minimum}'" if minimum else package


def _choose_copy_cached(library: Library, directories: list[str], shipped_path: list[str]) -> str:
    """Store the result in the unpacked archive, which the user's tasks on this node share."""
    if not directories:
        return _choose_copy(library, directories)
    paths = [sys.executable, *_find_own_copy(library.module_name)]
    versions = [(os.path.realpath(path), os.path.getmtime(path)) for path in paths]
    key = ascii([library.module_name, versions, directories, shipped_path])
    cache_path = Path(directories[0], f".choice-{hashlib.sha256(key.encode()).hexdigest()}")
    with suppress(OSError):
        choice, newline, _ = from_bytes(cache_path.read_bytes()).partition("\n")
        # Another task may still be writing the file. A stored failure may have been transient.
        if newline and (choice in (_OWN, _SHIPPED) or not library.needed_by):
            return choice
    choice = _choose_copy(library, directories)
    with suppress(OSError):
        cache_path.write_bytes(to_bytes(f"{choice}\n"))
    return choice


def _choose_copy(library: Library, directories: list[str]) -> str:
    """Return _OWN, _SHIPPED, or a line that says why neither copy works."""
    name = library.module_name
    own_problem = "it is not installed"
    if _find_own_copy(name):
        if not (cause := _probe_import(name, sys.path)):
            return _OWN
        own_problem = f"its own copy is unusable ({cause})"
    if not directories:
        return f"{own_problem}, and the driver has no copy from a wheel to ship"
    if not (cause := _probe_import(name, [*directories, *sys.path])):
        return _SHIPPED
    return f"{own_problem}, and the shipped copy, for {library.wheel_tag}, does not load ({cause})"


def _find_own_copy(module_name: str) -> list[str]:
    """Return the paths of the top-level package of `module_name`, without importing it."""
    spec = importlib.util.find_spec(module_name.partition(".")[0])
    if not spec:
        return []
    paths = [spec.origin or "", *(spec.submodule_search_locations or ())]
    return list(filter(os.path.exists, paths)) or [sys.executable]  # built in, or in a zip


def _probe_import(module_name: str, module_path: list[str]) -> str:
    """Import the module in a subprocess. Return why that failed, or "" if it succeeded."""
    source = _PROBE_TEMPLATE.format(
        module_path=module_path,
        module_name=module_name,
        minimum_version=MINIMUM_VERSIONS.get(module_name),
        submodules=_SUBMODULES.get(module_name, []),
    )
    process = subprocess.run([sys.executable, "-"], input=source.encode(), capture_output=True)
    if process.returncode == 0:
        return ""
    if process.returncode == 1 and (lines := process.stderr.decode(errors="replace").splitlines()):
        return lines[-1][:_MAX_CAUSE_LENGTH]
    return f"Python {describe_exit(process.returncode)}"
