"""Untimed metadata operations on the one-node cluster's HDFS, which start no JVM."""

import getpass
import hashlib
import json
import os
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

from measure import BenchmarkError


def _send_request(method: str, url: str) -> dict | None:
    """Return the JSON response after any redirect to the DataNode, or None for a missing path."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}", headers={"X-XSRF-HEADER": "1"})
        response = connection.getresponse()
        body = response.read()
    if response.status == HTTPStatus.TEMPORARY_REDIRECT:
        return _send_request(method, response.headers["Location"])
    if response.status == HTTPStatus.NOT_FOUND:
        return None
    if response.status != HTTPStatus.OK:
        raise BenchmarkError(f"status {response.status} from {method} {url}: {body[:500]!r}")
    return json.loads(body)


def _call_operation(method: str, operation: str, uri: str, **parameters: str) -> dict | None:
    site = ElementTree.parse(Path(os.environ["HADOOP_HOME"], "etc/hadoop/hdfs-site.xml"))
    address = site.findtext("property[name='dfs.namenode.http-address']/value")
    query = urlencode({"op": operation, "user.name": getpass.getuser(), **parameters})
    return _send_request(method, f"http://{address}/webhdfs/v1{quote(urlsplit(uri).path)}?{query}")


def path_exists(uri: str) -> bool:
    return _call_operation("GET", "GETFILESTATUS", uri) is not None


def create_directory(uri: str) -> None:
    _call_operation("PUT", "MKDIRS", uri)


def rename_path(source_uri: str, destination_uri: str) -> None:
    _call_operation("PUT", "RENAME", source_uri, destination=urlsplit(destination_uri).path)


def delete_path(uri: str) -> None:
    _call_operation("DELETE", "DELETE", uri, recursive="true")


def checksum_parts(directory_uri: str) -> str:
    """Return a digest of the parts' sizes and HDFS checksums, which the DataNode has stored."""
    listing = _call_operation("GET", "LISTSTATUS", directory_uri)
    if not listing:
        raise BenchmarkError(f"the output directory {directory_uri} does not exist")
    digest = hashlib.sha1()
    for status in listing["FileStatuses"]["FileStatus"]:
        if (name := status["pathSuffix"]).startswith("part-"):
            response = _call_operation("GET", "GETFILECHECKSUM", f"{directory_uri}/{name}")
            digest.update(f"{status['length']} {response['FileChecksum']['bytes']}\n".encode())
    return digest.hexdigest()
