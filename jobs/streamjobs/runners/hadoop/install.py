"""Finds the ``hadoop`` command and its Streaming jar, and reads its settings."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

from streamjobs.cluster.home import get_hadoop_home
from streamjobs.errors import JobError

# Relative to an ancestor of the command, in Apache's, Bigtop's, Cloudera's and Homebrew's packages
_JAR_DIRECTORIES = [
    "share/hadoop/tools/lib",
    "lib/hadoop-mapreduce",
    "hadoop-mapreduce",
    "libexec/share/hadoop/tools/lib",
    ".",
]
# Relative to the parent of the command's directory, in Apache's, Bigtop's and Homebrew's packages
_CONF_DIRECTORIES = ["etc/hadoop", "lib/hadoop/etc/hadoop", "libexec/etc/hadoop"]


def find_hadoop(hadoop_bin: list[str] | None) -> tuple[list[str], str]:
    """Return the command, which is `hadoop_bin` if that is set, and where it was found."""
    if hadoop_bin:
        if not shutil.which(hadoop_bin[0]):
            raise JobError(f"hadoop_bin names {hadoop_bin[0]}, which is not a program")
        return hadoop_bin, "from hadoop_bin"
    if home := os.environ.get("HADOOP_HOME"):
        if not (program := shutil.which(os.path.join(home, "bin", "hadoop"))):
            raise JobError(f"HADOOP_HOME is {home}, which has no bin/hadoop: correct or unset it")
        return [program], "from HADOOP_HOME"
    if program := shutil.which("hadoop"):
        return [program], "from PATH"
    if one_node_home := get_hadoop_home():
        return [str(one_node_home / "bin" / "hadoop")], "the one-node cluster"
    raise JobError("no Hadoop found: set HADOOP_HOME, or start one with 'streamjobs cluster up'")


def find_streaming_jar(hadoop_program: str) -> str:
    """Return the path of the Streaming jar that is installed with `hadoop_program`."""
    program = Path(shutil.which(hadoop_program) or hadoop_program)
    roots = [*program.resolve().parent.parents, *program.absolute().parent.parents]
    for variable in ("HADOOP_MAPRED_HOME", "HADOOP_HOME"):
        if variable in os.environ:
            roots.append(Path(os.environ[variable]))
    for root in roots:
        for directory in _JAR_DIRECTORIES:
            for jar in sorted((root / directory).glob("hadoop-streaming*.jar")):
                if not jar.stem.endswith(("sources", "tests")):
                    return str(jar)
    raise JobError(f"no Streaming jar found near {program}: name it with --hadoop-streaming-jar")


def find_conf_directory(hadoop_bin: list[str]) -> Path | None:
    """Return the command's configuration directory. That of a wrapper is not known."""
    program = Path(shutil.which(hadoop_bin[0]) or hadoop_bin[0])
    if program.name != "hadoop" or len(hadoop_bin) > 1:
        return None
    if directory := os.environ.get("HADOOP_CONF_DIR"):
        return Path(directory)
    candidates = (program.resolve().parent.parent / name for name in _CONF_DIRECTORIES)
    return next(filter(os.path.isdir, candidates), None)


def read_site_file(conf_directory: Path | None, name: str) -> dict[str, str]:
    """Return the settings in the file `name`, without includes or variables, if it is readable."""
    if not conf_directory:
        return {}
    try:
        elements = ElementTree.parse(conf_directory / name).iter("property")
    except (OSError, ElementTree.ParseError):
        return {}
    return {
        element.findtext("name", "").strip(): element.findtext("value", "").strip()
        for element in elements
    }
