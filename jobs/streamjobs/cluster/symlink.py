"""The shell-safe home: the cluster's home under a path that needs no quoting or escaping.

YARN interpolates paths into shell commands unquoted, and commas, dollar signs and percent signs
are special in Hadoop's configuration. While the cluster is up, a home with any such character in
its path is therefore accessed through a symbolic link in a private temporary directory. Any other
home is its own shell-safe home.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamjobs.cluster.home import Home

_JARS_SYMLINK_NAME = "jars"


def is_shell_safe(path: str | Path) -> bool:
    """
    >>> is_shell_safe("/home/ann/.local"), is_shell_safe("/home/Ann Lee")
    (True, False)
    """
    return re.fullmatch(r"[A-Za-z0-9_./-]+", str(path)) is not None


def find_shell_safe_home(home: Home) -> Home | None:
    """Return the shell-safe home, or None if its symlink is missing or belongs to another user."""
    if is_shell_safe(home.root):
        return home
    try:
        symlink = home.symlink_pointer.readlink()
        if symlink.parent.lstat().st_uid == os.getuid() and symlink.readlink() == home.root:
            return Home(symlink)
    except OSError:
        pass
    return None


def ensure_shell_safe_home(home: Home) -> Home:
    """Return the shell-safe home, and create its symlink if necessary."""
    if safe_home := find_shell_safe_home(home):
        return safe_home
    try:
        # Reuse the previous path, because the class archive refers to its jars through it.
        symlink = home.symlink_pointer.readlink()
        symlink.parent.mkdir(0o700)
    except OSError:
        temp_root = tempfile.gettempdir() if is_shell_safe(tempfile.gettempdir()) else "/tmp"
        symlink = Path(tempfile.mkdtemp(prefix="streamjobs-", dir=temp_root), "cluster")
        home.symlink_pointer.unlink(missing_ok=True)
        home.symlink_pointer.symlink_to(symlink)
    symlink.with_name(_JARS_SYMLINK_NAME).symlink_to(home.lib)
    symlink.symlink_to(home.root)
    return Home(symlink)


@contextmanager
def materialize_jars(safe_home: Home) -> Iterator[Path]:
    """Yield a directory of Hadoop's jars whose real path is shell-safe.

    The JVM resolves symlinks when it dumps a class archive, and fails to match a jar whose real
    path needs URL escaping. When it loads the archive, it accepts any path to the same jar. So the
    directory may be a temporary copy, which is replaced by a symlink to `safe_home.lib` on exit.
    """
    if not safe_home.root.is_symlink():
        yield safe_home.lib
        return
    directory = safe_home.root.with_name(_JARS_SYMLINK_NAME)
    directory.unlink()
    try:
        yield shutil.copytree(safe_home.lib, directory)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        directory.symlink_to(safe_home.lib.resolve())


def remove_symlink(home: Home) -> None:
    """Remove the symlink to `home` and its temporary directory, if they exist."""
    safe_home = find_shell_safe_home(home)
    if safe_home and safe_home is not home:
        shutil.rmtree(safe_home.root.parent)
