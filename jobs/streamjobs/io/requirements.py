"""Finds the libraries, outside the standard library, that reading a file needs."""

from __future__ import annotations

from collections.abc import Iterable

from streamjobs.io.libraries import ZSTD_BACKPORT
from streamjobs.io.splits import InputFile

ARROW_MODULES = ["pyarrow", "numpy"]
_MODULES_BY_SUFFIX = {
    (".lz4", ".snappy"): ["pyarrow"],
    (".zst",): [ZSTD_BACKPORT],  # a node with Python 3.14 or later ignores it
    (".xls",): ["xlrd"],
}


def find_required_libraries(files: Iterable[InputFile]) -> dict[str, str]:
    """Return the name of each module that `files` need, with the first file that needs it."""
    required: dict[str, str] = {}
    for file in files:
        if file.is_parquet:
            required = dict.fromkeys(ARROW_MODULES, file.name) | required
        for suffixes, modules in _MODULES_BY_SUFFIX.items():
            if file.name.lower().endswith(suffixes):
                required = dict.fromkeys(modules, file.name) | required
    return required
