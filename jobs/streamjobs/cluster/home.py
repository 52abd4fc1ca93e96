"""The paths in the cluster's home directory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from streamjobs import paths

SOURCE_DIRECTORY = paths.CONF / "cluster"


class Home:
    """The paths under `root`, one cluster's directory. All but `hdfs` can be rebuilt.

    Existing clusters depend on these file names, so they must not change.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.hdfs = root / "hdfs"
        self.logs = root / "logs"
        self.tmp = root / "tmp"
        self.yarn = root / "yarn"
        self.lock_file = root / "lock"
        self.ports_file = root / "ports.json"
        self.pending_removals_file = root / "discarded"  # NUL-terminated HDFS glob patterns
        self.symlink_pointer = root / "link"  # points to the last shell-safe symlink to `root`
        self.hadoop = root / "hadoop"
        self.bin = self.hadoop / "bin"
        self.etc = self.hadoop / "etc" / "hadoop"
        self.jdk = self.hadoop / "jdk"
        self.java = self.jdk / "bin" / "java"
        self.share = self.hadoop / "share" / "hadoop"
        self.lib = self.share / "lib"
        self.agent_jar = self.share / "loopback-agent.jar"

    @classmethod
    def locate(cls) -> Home:
        """Return the home in $STREAMJOBS_HOME, or else in the user's XDG data directory."""
        directory = os.environ.get("STREAMJOBS_HOME")
        if not directory:
            data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
            directory = os.path.join(data_home, "streamjobs")
        return cls(Path(os.path.realpath(directory), "cluster"))

    def schedule_removal(self, patterns: Iterable[str]) -> None:
        """Schedule HDFS paths for removal at the next start. `patterns` are `hadoop fs` globs."""
        with self.pending_removals_file.open("ab") as file:
            file.writelines(os.fsencode(pattern) + b"\0" for pattern in patterns)

    def find_streaming_jar(self) -> Path:
        return next(self.share.glob("tools/lib/hadoop-streaming-*.jar"))


def get_hadoop_home() -> Path | None:
    """Return the cluster's HADOOP_HOME if it is installed, whether or not it is running."""
    home = Home.locate()
    return home.hadoop if os.path.isfile(home.bin / "hadoop") else None
