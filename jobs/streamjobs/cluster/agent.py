"""Builds the Java agent that rejects connections from other machines and other accounts."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from streamjobs.cluster import tools
from streamjobs.cluster.home import SOURCE_DIRECTORY, Home
from streamjobs.errors import JobError

AGENT_SOURCE = SOURCE_DIRECTORY / "agent" / "LoopbackAgent.java"
PEER_CHECK_SOURCE = SOURCE_DIRECTORY / "agent" / "PeerCheck.java"
SOCKET_TABLE = Path("/proc/net/tcp")
_UID_AND_INODE_FIELDS = slice(7, 10, 2)


def build_jar(staging_home: Home, java_home: Path, log_path: Path) -> None:
    """Compile the agent into `staging_home.agent_jar`. Its `lib` must already contain ASM."""
    root = staging_home.root
    agent_classes, manifest = root / "agent", root / "manifest"
    # The manifest names ASM because a non-MapReduce container has no Hadoop jar on its class path.
    asm_jar = next(staging_home.lib.glob("asm-[0-9]*.jar"))
    manifest.write_text(
        f"Premain-Class: {AGENT_SOURCE.stem}\n"
        "Can-Retransform-Classes: true\n"
        f"Class-Path: lib/{asm_jar.name}\n"
    )
    javac: tools.Argv = [java_home / "bin/javac", "-proc:none", "-XDstringConcat=inline"]
    jar: tools.Argv = [java_home / "bin/jar", "--create", "--file", staging_home.agent_jar]
    patch_option = f"--patch-module=java.base={PEER_CHECK_SOURCE.parent}"
    commands: list[tools.Argv] = [
        [*javac, "-cp", asm_jar, "-d", agent_classes, AGENT_SOURCE],
        [*javac, patch_option, "-d", root, PEER_CHECK_SOURCE],
        [*jar, "-m", manifest, "-C", agent_classes, ".", "-C", root / "sun/nio/ch", "."],
    ]
    for argv in commands:
        tools.run_tool("build the cluster's Java agent", argv, log_path, {"LANG": "C.UTF-8"})


def check_socket_table() -> None:
    """Raise JobError unless SOCKET_TABLE gives the UID of each socket, which the agent needs."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        expected = [str(os.geteuid()), str(os.fstat(probe.fileno()).st_ino)]
        try:
            lines = SOCKET_TABLE.read_text().splitlines()
        except OSError:
            lines = []
    if not any(line.split()[_UID_AND_INODE_FIELDS] == expected for line in lines):
        raise JobError(
            f"this system has no {SOCKET_TABLE} that lists socket owners, so other accounts"
            " could read HDFS and run programs as you: to accept that, pass --allow-other-accounts"
        )
