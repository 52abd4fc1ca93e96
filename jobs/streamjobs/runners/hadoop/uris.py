"""Parses the URIs and paths that Hadoop's client accepts."""

from __future__ import annotations

import posixpath
import re

from streamjobs.mapreduce.hadoop_env import get_uri_path


def split_uri(uri: str) -> tuple[str, str]:
    """Return the file system, which is "" for the default one, and the normalized path.

    >>> split_uri("hdfs://host:9000/a//b/"), split_uri("a/b")
    (('hdfs://host:9000', '/a/b'), ('', 'a/b'))
    """
    path = get_uri_path(uri) if re.match(r"[\w+.-]+:/", uri) else uri
    return uri[: len(uri) - len(path)], posixpath.normpath(re.sub("/+", "/", path) or "/")


def get_parent_uri(uri: str) -> str:
    """Unlike `posixpath.dirname`, keep the root: to Hadoop, an empty path is the home directory.

    >>> get_parent_uri("hdfs://host/a"), get_parent_uri("a")
    ('hdfs://host/', '.')
    """
    file_system_uri, path = split_uri(uri)
    return file_system_uri + (posixpath.dirname(path) or ".")
