"""Formats and prepares the cluster's HDFS.

`safe_home` is the cluster's shell-safe home: see `symlink`.
"""

from __future__ import annotations

import os

from streamjobs.cluster import daemons, processes, tools
from streamjobs.cluster.home import Home
from streamjobs.errors import JobError


def is_formatted(home: Home) -> bool:
    """Return whether HDFS exists. Raise JobError if it is incomplete, so as never to format it."""
    if (home.hdfs / "name" / "current" / "VERSION").exists():
        return True
    if any(path.is_file() for path in home.hdfs.rglob("*")):
        raise JobError(
            f"{home.hdfs} holds HDFS data but no name/current/VERSION: restore that from a backup,"
            " or move the directory away to start with an empty HDFS"
        )
    return False


def format_namenode(safe_home: Home) -> None:
    """Create an empty file system atomically."""
    temp_path = safe_home.tmp / "name"
    argv = [
        *daemons.build_command(safe_home, "namenode", log_appender="console"),
        *(f"-Ddfs.namenode.name.dir=file://{temp_path}", "-format", "-nonInteractive"),
    ]
    env = processes.build_environment(safe_home)
    tools.run_tool("format HDFS", argv, safe_home.logs / "format.log", env)
    safe_home.hdfs.mkdir(exist_ok=True)
    temp_path.rename(safe_home.hdfs / "name")


def create_user_directory(safe_home: Home) -> None:
    _run_fs_shell(
        safe_home, "create your home directory in HDFS", ["-mkdir", "-p", "."], "mkdir.log"
    )


def remove_pending_paths(safe_home: Home) -> None:
    """Remove the temporary files of runs that ended while the cluster was down."""
    pending_file = safe_home.pending_removals_file
    if pending_file.exists():
        patterns = os.fsdecode(pending_file.read_bytes()).split("\0")[:-1]
        pending_file.unlink()
        args = ["-rm", "-r", "-f", "-skipTrash", *patterns]
        _run_fs_shell(safe_home, "remove the temporary files of earlier runs", args, "discard.log")


def _run_fs_shell(safe_home: Home, action: str, args: list[str], log_name: str) -> None:
    argv: tools.Argv = [safe_home.bin / "hadoop", "fs", *args]
    tools.run_tool(action, argv, safe_home.logs / log_name, processes.build_environment(safe_home))
