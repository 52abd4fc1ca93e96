"""Imports optional libraries on first use, and reports a missing one as a JobError."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from streamjobs.errors import JobError

ZSTD_BACKPORT = "backports.zstd"
# PyArrow's own allocator keeps about 100 MiB more than it uses.
ARROW_ALLOCATOR_SETTING = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
_ARROW_SETTINGS = {
    # A task has one core, and a process with threads cannot fork safely.
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    **ARROW_ALLOCATOR_SETTING,
}
_MMAP_THRESHOLD_BYTES = 12 << 20


class LibraryUnavailableError(JobError):
    """A task can import neither the node's copy of a library nor the shipped one."""


def import_library(module_name: str, purpose: str) -> Any:
    """Return the module `module_name`. `purpose`, such as "reading a.zst", starts the error."""
    try:
        return importlib.import_module(module_name)
    except ImportError:
        if module_name.startswith("compression."):  # part of the standard library
            raise JobError(
                f"{purpose} needs {module_name}, which {sys.executable} was built without: name "
                "another Python with --python-bin"
            ) from None
        package = get_package_name(module_name)
        raise JobError(
            f"{purpose} needs {package}, which {sys.executable} lacks: run pip install {package} "
            "wherever tasks run, or name another Python with --python-bin"
        ) from None


def get_package_name(module_name: str) -> str:
    """Return the name by which pip probably knows the module."""
    is_backport = module_name.startswith("backports.")
    return (module_name if is_backport else module_name.partition(".")[0]).replace("_", "-")


def get_zstd_module_name() -> str:
    return "compression.zstd" if sys.version_info >= (3, 14) else ZSTD_BACKPORT


def import_zstd(purpose: str) -> Any:
    return import_library(get_zstd_module_name(), purpose)


def load_arrow() -> bool:
    """Import NumPy and PyArrow, and return whether both work. They then start no threads."""
    # Freeing this raises glibc's dynamic mmap and trim thresholds (see mallopt). Otherwise each
    # batch's temporary arrays are returned to the kernel, and page faults take a sixth of the time.
    bytes(_MMAP_THRESHOLD_BYTES)
    new_settings = {
        name: value for name, value in _ARROW_SETTINGS.items() if name not in os.environ
    }
    os.environ.update(new_settings)
    try:
        importlib.import_module("numpy")
        importlib.import_module("pyarrow.compute").pa.default_memory_pool()
    except ImportError:
        return False
    finally:
        for name in new_settings:
            del os.environ[name]
    return True
