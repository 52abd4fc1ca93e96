"""Finds the installed distributions that provide a module, and packs each as a zip."""

from __future__ import annotations

import csv
import hashlib
import importlib.metadata
import importlib.util
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

_EXCLUDED_PATH = re.compile(
    r"""
    ^(\.\.)?/                                # scripts, which are outside site-packages
    | \.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json)$  # these vary by installer
    | \.(pyc|h|hpp|cc|a|pxd|pxi|pyx)$        # unpacking changes the times that bytecode records
    | /tests/(.*/)?(test_|data/)             # some packages import other files of their tests
    | ^pyarrow/.*flight
    """,
    re.VERBOSE,
)
_REQUIREMENT_NAME = re.compile(r"[\w.-]+")
_EXTRA_MARKER = re.compile(r";.*\bextra\b")


class Distribution:
    """The files that a wheel installed, as its RECORD lists them."""

    def __init__(self, metadata: importlib.metadata.Distribution) -> None:
        self._metadata = metadata
        self._root = Path(str(metadata.locate_file("")))
        rows = csv.reader((metadata.read_text("RECORD") or "").splitlines())
        self._hashes = {
            path: file_hash
            for path, file_hash, *_ in sorted(filter(None, rows))
            if not _EXCLUDED_PATH.search(path) and (self._root / path).is_file()
        }
        self.name = _sanitize_name(metadata.metadata["Name"]).lower()
        tag = re.search(r"^Tag: (\S+)", metadata.read_text("WHEEL") or "", re.MULTILINE)
        self.wheel_tag = tag[1] if tag else "unknown"
        # The sizes distinguish most files that were edited after their installation.
        files = [(*item, os.path.getsize(self._root / item[0])) for item in self._hashes.items()]
        digest = hashlib.sha256(ascii(files).encode()).hexdigest()[:16]
        self.zip_name = _sanitize_name(
            f"{self.name}-{metadata.version}-{self.wheel_tag}-{digest}.zip"
        )

    def list_dependencies(self) -> list[Distribution]:
        """Return the direct dependencies that are installed, except those of extras."""
        dependencies = []
        for requirement in self._metadata.requires or ():
            name = _REQUIREMENT_NAME.match(requirement)
            if name and not _EXTRA_MARKER.search(requirement):
                with suppress(importlib.metadata.PackageNotFoundError):
                    dependencies.append(Distribution(importlib.metadata.distribution(name[0])))
        return dependencies

    def write_zip(self, directory: str) -> str:
        """Write the files to `zip_name` in `directory`, for the owner only. Return its path."""
        zip_path = Path(directory, self.zip_name)
        zip_path.touch(0o600)
        with zipfile.ZipFile(
            zip_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for path in self._hashes:
                archive.write(self._root / path, path)
        return str(zip_path)


def find_distributions(module_name: str) -> list[Distribution]:
    """Return the distribution that provides `module_name`, then all that it depends on.

    The result is empty if no RECORD lists the module, as for an editable or a system package.
    """
    provider = _find_provider(module_name)
    distributions = [provider] if provider else []
    for distribution in distributions:  # the list grows
        for dependency in distribution.list_dependencies():
            if all(dependency.name != other.name for other in distributions):
                distributions.append(dependency)
    return distributions


def _find_provider(module_name: str) -> Distribution | None:
    try:
        spec = importlib.util.find_spec(module_name)
    except ImportError:  # of a parent package
        return None
    if not (spec and spec.origin and spec.has_location):
        return None
    origin = Path(spec.origin)
    root = origin.parents[module_name.count(".") + bool(spec.submodule_search_locations)]
    row_start = f"\n{origin.relative_to(root).as_posix()},"
    for metadata in importlib.metadata.distributions(path=[str(root)]):
        if row_start in f"\n{metadata.read_text('RECORD')}":
            return Distribution(metadata)
    return None


def _sanitize_name(name: str) -> str:
    """Return `name` with only the characters that need no quoting in a URI, a glob or a shell."""
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
