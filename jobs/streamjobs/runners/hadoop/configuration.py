"""Builds the settings of one Streaming job."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from streamjobs.io.splits import InputFile
from streamjobs.mapreduce.framing import RAW_BYTES
from streamjobs.mapreduce.hadoop_env import get_uri_path
from streamjobs.mapreduce.streaming import LAST_STAGE, MAP_OUTPUT_FORMAT
from streamjobs.runners.archive import JobArchive
from streamjobs.runners.hadoop.sizing import MAX_UBER_BYTES, MIB
from streamjobs.runners.inputs import is_uri
from streamjobs.runners.jobconf import (
    COMPRESS_OUTPUT,
    MAP_COUNT,
    MAX_SPLIT_SIZE,
    MIN_SPLIT_SIZE,
    REDUCER_COUNT,
    REQUIRED_JOBCONF,
    SORT_BUFFER_MB,
    UBER_MODE,
)

JobConf = dict[str, str]

_MAX_MAP_COUNT = 100_000


def build_general_conf(job_name: str, options: Namespace) -> JobConf:
    """Return the defaults that do not depend on the input. `options` has --owner and --queue."""
    if options.owner:
        job_name += f" for {options.owner}"
    conf = {
        # Streaming puts every setting in a task's environment, where a long input list won't fit.
        "stream.jobconf.truncate.limit": "20000",
        "mapreduce.job.name": f"streamjobs {job_name}",
    }
    if options.queue:
        conf["mapreduce.job.queuename"] = options.queue
    return conf


def build_size_conf(input_bytes: int, split_bytes: int) -> JobConf:
    """Return the defaults that give splits of `split_bytes`, and uber mode for small input."""
    conf = {
        # Streaming's input format aims at the number of maps, but never goes below the minimum.
        MAP_COUNT: str(min(input_bytes // split_bytes + 1, _MAX_MAP_COUNT)),
        MIN_SPLIT_SIZE: str(split_bytes),
        MAX_SPLIT_SIZE: str(split_bytes),
    }
    if input_bytes <= MAX_UBER_BYTES:
        conf |= {UBER_MODE: "true", SORT_BUFFER_MB: str(4 + 2 * input_bytes // MIB)}
    return conf


def build_token_conf(files: Sequence[InputFile]) -> JobConf:
    """Return the setting that gets tasks delegation tokens for `files` on a secured cluster."""
    roots = sorted({file.name.removesuffix(get_uri_path(file.name)) + "/" for file in files})
    return {"mapreduce.job.hdfs-servers": ",".join(["${fs.defaultFS}", *roots])} if roots else {}


def build_required_conf(reducer_count: int, last_stage_index: int, runs_combiner: bool) -> JobConf:
    """Return the settings that override the user's. Reducers compress their own parts."""
    record_format, key_class = (
        ("keyonlytext", "Text") if runs_combiner else (RAW_BYTES, "BytesWritable")
    )
    comparator = f"org.apache.hadoop.io.{key_class}$Comparator"  # both compare bytes
    return {
        **REQUIRED_JOBCONF,
        MAP_OUTPUT_FORMAT: record_format,
        "stream.reduce.input": record_format,
        "mapreduce.job.output.key.comparator.class": comparator,
        "mapreduce.job.output.group.comparator.class": comparator,
        "mapreduce.job.combiner.group.comparator.class": comparator,
        COMPRESS_OUTPUT: "false",
        REDUCER_COUNT: str(reducer_count),
        LAST_STAGE: str(last_stage_index),
    }


def build_input_conf(patterns: list[str]) -> tuple[str, JobConf]:
    r"""Return the first of `patterns` as the value of -input, and a setting with the others.

    Hadoop splits the value of -input at commas that are outside braces.

    >>> first, conf = build_input_conf([r"a\,b", r"c\,d", "e"])
    >>> print(first, *conf.values())
    a{\,}b c\\\,d,e
    """
    others = ",".join(re.sub(r"[\\,]", r"\\\g<0>", pattern) for pattern in patterns[1:])
    conf = {"mapreduce.input.fileinputformat.inputdir": others} if others else {}
    return patterns[0].replace("\\,", "{\\,}"), conf


def build_cache_conf(archive: JobArchive, library_uris: Mapping[str, str]) -> JobConf:
    """Return the settings that ship `archive`. The -files switch fails on a space in a path."""
    conf = {}
    for setting, paths, other_uris in (
        ("tmpfiles", archive.files, {}),
        ("tmparchives", archive.archives, library_uris),
    ):
        if uris := {**{name: _to_uri(path) for name, path in paths.items()}, **other_uris}:
            conf[setting] = ",".join(f"{uri}#{name}" for name, uri in uris.items())
    return conf


def _to_uri(path: str) -> str:
    return quote(path, safe="/:@") if is_uri(path) else Path(path).absolute().as_uri()


def select_non_ascii(conf: JobConf) -> JobConf:
    """Return the settings that a JVM's locale could change, except those that Hadoop expands."""
    return {name: value for name, value in conf.items() if not (value.isascii() or "${" in value)}


def write_configuration(conf: Mapping[str, str], path: str) -> None:
    """Write `conf` as Hadoop's XML. A file has no length limit, and is not in the process list."""
    root = ElementTree.Element("configuration")
    for name, value in conf.items():
        element = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(element, "name").text = name
        ElementTree.SubElement(element, "value").text = value
    ElementTree.ElementTree(root).write(path, "utf-8")
