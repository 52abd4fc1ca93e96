"""Reads the start of a file over WebHDFS, which saves a map task the start of a JVM."""

from __future__ import annotations

import os
import re

from streamjobs.mapreduce.hadoop_env import get_uri_path

# The driver sets this if one NameNode has all input: the URL of OPEN, with a {path} field.
OPEN_URL_VARIABLE = "STREAMJOBS_WEBHDFS_OPEN_URL"
REQUEST_HEADERS = {"X-XSRF-HEADER": "streamjobs"}
# Hadoop's releases differ in how they decode other characters.
PORTABLE_PATH = re.compile(r"/[\w./=-]*", re.ASCII)

_TIMEOUT_SECONDS = 2


def read_first_bytes(uri: str, byte_count: int) -> bytes | None:
    """Return exactly the first `byte_count` bytes of the input `uri`, or None on any failure."""
    url_template, path = os.environ.get(OPEN_URL_VARIABLE), get_uri_path(uri)
    if not (url_template and PORTABLE_PATH.fullmatch(path)):
        return None
    from http.client import HTTPException  # slow to import
    from urllib.error import HTTPError
    from urllib.request import ProxyHandler, Request, build_opener

    url = f"{url_template.format(path=path)}&length={byte_count}"
    request, opener = Request(url, headers=REQUEST_HEADERS), build_opener(ProxyHandler({}))
    try:
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            data: bytes = response.read()
    except HTTPError as error:
        error.close()
        return None
    except (OSError, HTTPException):
        return None
    return data if len(data) == byte_count else None
