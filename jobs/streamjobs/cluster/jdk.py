"""Finds the JDK that the cluster runs on."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from streamjobs.errors import JobError

REQUIRED_VERSION = 25
SEARCH_PATTERNS = (
    "/usr/lib/jvm/*",
    "/usr/lib64/jvm/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "~/.sdkman/candidates/java/*",
)


def find_java_home() -> Path:
    """Return the first JDK of REQUIRED_VERSION in JAVA_HOME, on PATH or in SEARCH_PATTERNS."""
    for java_home in _list_candidates():
        has_compiler = os.access(java_home / "bin" / "javac", os.X_OK)
        if has_compiler and _read_major_version(java_home) == REQUIRED_VERSION:
            return java_home.absolute()
    raise JobError(
        f"the cluster needs JDK {REQUIRED_VERSION}: install it"
        f" (apt install openjdk-{REQUIRED_VERSION}-jdk-headless,"
        f" brew install openjdk@{REQUIRED_VERSION}) or point JAVA_HOME at it"
    )


def _list_candidates() -> Iterator[Path]:
    if java_home := os.environ.get("JAVA_HOME"):
        yield Path(java_home)
    if javac := shutil.which("javac"):
        yield Path(javac).resolve().parent.parent
    for pattern in SEARCH_PATTERNS:
        for path in sorted(glob.glob(os.path.expanduser(pattern))):
            yield Path(path)


def _read_major_version(java_home: Path) -> int | None:
    try:
        release = (java_home / "release").read_bytes()
    except OSError:
        return None
    match = re.search(rb'^JAVA_VERSION="(\d+)', release, re.MULTILINE)
    return int(match[1]) if match else None
