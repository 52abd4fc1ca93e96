"""Installs Hadoop's jars and the Java agent."""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

from streamjobs.cluster import agent, tools
from streamjobs.cluster.home import SOURCE_DIRECTORY, Home
from streamjobs.errors import JobError

_POM = SOURCE_DIRECTORY / "pom.xml"
_DIGEST_NAME = "sources.sha256"
_MAVEN_OPTIONS = ("--batch-mode", "--strict-checksums", "--ignore-transitive-repositories")


def is_current(home: Home) -> bool:
    """Return whether a complete installation was made from this release's POM and agent."""
    digest_path = home.share / _DIGEST_NAME
    return digest_path.exists() and digest_path.read_text() == _compute_source_digest()


def install_jars(home: Home, java_home: Path) -> None:
    """Build `home.share` in a staging directory, and replace the old one once that is complete."""
    maven = shutil.which("mvn")
    if maven is None:
        raise JobError(
            "the cluster needs Maven 3.10 to fetch Hadoop: install it and put mvn on PATH"
        )
    staging_home = Home(home.tmp / "install")
    staging_home.hadoop.mkdir(parents=True)
    shutil.copyfile(_POM, staging_home.hadoop / "pom.xml")
    tools.run_tool(
        "fetch Hadoop with Maven; check the network and ~/.m2/settings.xml",
        [maven, *_MAVEN_OPTIONS, "validate"],
        home.logs / "maven.log",
        {**os.environ, "JAVA_HOME": str(java_home)},
        cwd=staging_home.hadoop,
        timeout_seconds=None,
    )
    agent.build_jar(staging_home, java_home, home.logs / "agent.log")
    (staging_home.share / _DIGEST_NAME).write_text(_compute_source_digest())
    home.share.parent.mkdir(parents=True, exist_ok=True)
    if home.share.exists():
        home.share.rename(staging_home.root / "replaced")
    staging_home.share.rename(home.share)
    shutil.rmtree(staging_home.root)


def _compute_source_digest() -> str:
    sources = (_POM, agent.AGENT_SOURCE, agent.PEER_CHECK_SOURCE)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
