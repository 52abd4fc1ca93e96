"""Imports mrjob without modules that newer Pythons have removed, or that are slow to load."""

from __future__ import annotations

import importlib.util
import re
import shlex
import shutil
import sys
from types import ModuleType
from typing import Any


def _create_module(name: str, **members: object) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members)
    return module


def _parse_version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def import_mrjob() -> None:
    if "pipes" not in sys.modules and not importlib.util.find_spec("pipes"):
        sys.modules["pipes"] = _create_module("pipes", quote=shlex.quote)
    # These are used on every version, since the real distutils is slow to load, and only while
    # mrjob is being imported, so that other code can import the real one.
    substitutes = [
        _create_module("distutils.spawn", find_executable=shutil.which),
        _create_module("distutils.version", LooseVersion=_parse_version),
    ]
    _import_with_substitutes(["mrjob.compat", "mrjob.util"], {m.__name__: m for m in substitutes})


def import_mrjob_runner() -> None:
    """Import the base of mrjob's runners without pyspark, which only its Spark steps need."""
    _import_with_substitutes(["mrjob.bin"], {"pyspark": None})


def _import_with_substitutes(module_names: list[str], substitutes: dict[str, Any]) -> None:
    """`substitutes` has modules by name. Importing one that is None raises ImportError."""
    missing = {name: module for name, module in substitutes.items() if name not in sys.modules}
    sys.modules.update(missing)
    try:
        for name in module_names:
            importlib.import_module(name)
    finally:
        for name in missing:
            del sys.modules[name]
