"""Downloads Java 8, Kerberos and Hadoop for the stock clusters, whose tests have no network."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE_DIRECTORY = ROOT / ".clusters"
TOOLS_PREFIX = CACHE_DIRECTORY / "tools"  # a conda environment with Java 8 and MIT Kerberos
# The version of hadoop-streaming for each version of Hadoop.
STREAMING_VERSIONS = {"2.10.2": "2.10.2", "3.1.1": "3.1.1", "3.3.6": "3.3.5"}


def fetch_hadoop(version, streaming_version):
    """Download the jars of Hadoop `version` with the one-node cluster's POM, unless cached."""
    share_directory = CACHE_DIRECTORY / version / "share" / "hadoop"
    if (share_directory / "hdfs" / "webapps").exists():
        return
    share_directory.mkdir(parents=True, exist_ok=True)
    pom = shutil.copy(ROOT / "conf" / "cluster" / "pom.xml", CACHE_DIRECTORY / version)
    properties = [f"-Dhadoop={version}", f"-Dtools={streaming_version}"]
    subprocess.run(["mvn", "-q", "-B", "-itr", "-f", pom, *properties, "validate"], check=True)


def main():
    if not all(shutil.which(program) for program in ["micromamba", "mvn", "ip", "unshare"]):
        sys.exit("The stock clusters need micromamba, mvn, ip and unshare on PATH.")
    if not TOOLS_PREFIX.exists():
        argv = ["micromamba", "create", "-qy", "-p", TOOLS_PREFIX, "-c", "conda-forge"]
        subprocess.run([*argv, "openjdk=8", "krb5"], check=True)
    for version, streaming_version in STREAMING_VERSIONS.items():
        fetch_hadoop(version, streaming_version)


if __name__ == "__main__":
    main()
