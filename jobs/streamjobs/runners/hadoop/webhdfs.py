"""Sends a run's metadata operations to the NameNode's REST API, where each saves a JVM.

This is only a fast path. After a WebHdfsError the caller runs ``hadoop fs``, which has Kerberos,
failover and retries, and which reports every error.
"""

from __future__ import annotations

import getpass
import json
import logging
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlencode

from streamjobs.mapreduce.webhdfs_reader import OPEN_URL_VARIABLE, PORTABLE_PATH, REQUEST_HEADERS
from streamjobs.runners.files import FileStatus
from streamjobs.runners.filesystem import DirectoryListing
from streamjobs.runners.hadoop.uris import split_uri
from streamjobs.runners.permissions import Permissions

log = logging.getLogger(__name__)

_ADDRESS_SETTING = "dfs.namenode.http-address"  # with HA, followed by a name service and a node
_ADDRESS = re.compile(r"[\w.-]+:\d{1,5}", re.ASCII)
_WILDCARD_HOST = re.compile(r"^0\.0\.0\.0(?=:)")
_DEFAULT_ADDRESSES = ["0.0.0.0:9870", "0.0.0.0:50070"]  # of Hadoop 3 and Hadoop 2
_DEFAULT_FILE_SYSTEM_URIS = ("", "hdfs:", "hdfs://")
_CONNECT_TIMEOUT_SECONDS = 0.3  # a firewall may drop the packets
_RESPONSE_TIMEOUT_SECONDS = 10


class WebHdfsError(Exception):
    """The operation cannot be sent, or has failed."""


class ResponseLostError(WebHdfsError):
    """The connection failed, so the operation may or may not have been executed."""


class WebHdfs:
    """Every operation raises WebHdfsError until `find_namenode` has succeeded."""

    def __init__(self) -> None:
        self._address = self._user = ""
        self._root_uri = self._root_path = ""  # the staging directory's parent, with a final slash

    def find_namenode(self, settings: Mapping[str, str], staging_uri: str) -> None:
        """Select the NameNode in `settings` on which this user owns the directory `staging_uri`.

        ``hadoop fs`` has created that under a random name, so this proves that both interfaces
        reach the same file system as the same user. Only the first directory in HDFS is tried.
        """
        file_system_uri, staging_path = split_uri(staging_uri)
        if self._root_uri or file_system_uri.partition(":")[0] not in ("", "hdfs"):
            return
        with suppress(KeyError, OSError):  # the account may have no name
            self._user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        staging_path = posixpath.normpath(posixpath.join("/user", self._user, staging_path))
        name = posixpath.basename(staging_path)
        self._root_uri = staging_uri.removesuffix(name)
        self._root_path = staging_path.removesuffix(name)
        for address in _list_addresses(settings):
            self._address = address
            with suppress(WebHdfsError):
                status = self._get_status(staging_path)
                if status and status["owner"] == self._user:
                    return
        self._address = ""

    def list_directory(self, uri: str) -> DirectoryListing:
        path = self._resolve_output_path(uri)
        if not (status := self._get_status(path)):
            return DirectoryListing(uri, None, [])
        children = []
        if status["type"] == "DIRECTORY":
            response = self._send_request("GET", "LISTSTATUS", path)
            for child in response["FileStatuses"]["FileStatus"]:
                children.append(_to_file_status(f"{uri}/{child['pathSuffix']}", child))
        return DirectoryListing(uri, _to_file_status(uri, status), children)

    def get_version(self, uri: str) -> str:
        """Return a file's size and modification time, as `start_version_query` does."""
        if not self._is_same_file_system(uri):
            raise WebHdfsError(f"{uri} may be on another file system")
        status = self._send_request("GET", "GETFILESTATUS", split_uri(uri)[1])["FileStatus"]
        return f"{status['length']} {status['modificationTime']}"

    def rename_path(self, source_uri: str, destination_uri: str) -> None:
        """Rename atomically. With `renameoptions`, HDFS rejects a destination that exists."""
        source, destination = map(self._resolve_output_path, (source_uri, destination_uri))
        _check_portable(destination)
        self._send_request("PUT", "RENAME", source, destination=destination, renameoptions="NONE")

    def delete_path(self, uri: str) -> None:
        """Delete `uri` recursively if it exists, without the trash."""
        self._send_request("DELETE", "DELETE", self._resolve_output_path(uri), recursive="true")

    def build_task_variables(self, input_uris: Iterable[str]) -> dict[str, str]:
        """Return the variables that let tasks use the NameNode, if it has all of `input_uris`."""
        if self._address and all(map(self._is_same_file_system, input_uris)):
            return {OPEN_URL_VARIABLE: f"http://{self._address}{self._build_url('OPEN', '{path}')}"}
        return {}

    def _is_same_file_system(self, uri: str) -> bool:
        file_system_uris = {split_uri(uri)[0], split_uri(self._root_uri)[0]}
        return len(file_system_uris) == 1 or file_system_uris.issubset(_DEFAULT_FILE_SYSTEM_URIS)

    def _build_url(self, operation: str, path: str, **query: str) -> str:
        return f"/webhdfs/v1{path}?{urlencode({'op': operation, 'user.name': self._user, **query})}"

    def _resolve_output_path(self, uri: str) -> str:
        """Serve only paths below `_root_uri`, since a mount table may map others elsewhere."""
        relative_path = uri.removeprefix(self._root_uri)
        if relative_path == uri or ".." in relative_path.split("/"):
            raise WebHdfsError(f"{uri} is not below {self._root_uri}")
        return self._root_path + relative_path

    def _get_status(self, path: str) -> Any:
        """Return the JSON FileStatus of `path`, or None if it does not exist."""
        response = self._send_request("GET", "GETFILESTATUS", path, may_be_missing=True)
        return response.get("FileStatus")

    def _send_request(
        self, method: str, operation: str, path: str, may_be_missing: bool = False, **query: str
    ) -> Any:
        """Return the JSON response. After a ResponseLostError, no more requests are sent."""
        if not self._address:
            raise WebHdfsError("no NameNode is known")
        _check_portable(path)
        url = self._build_url(operation, path, **query)
        log.debug("WebHDFS: %s %s%s", method, self._address, url)
        try:
            connection = HTTPConnection(self._address, timeout=_CONNECT_TIMEOUT_SECONDS)
            with closing(connection):
                connection.connect()
                connection.sock.settimeout(_RESPONSE_TIMEOUT_SECONDS)
                connection.request(method, url, headers=REQUEST_HEADERS)
                response = connection.getresponse()
                body = response.read()
            if response.status == HTTPStatus.OK:
                return json.loads(body or "{}")
        except (OSError, HTTPException, ValueError) as error:
            log.debug("  %r", error)
            self._address = ""
            raise ResponseLostError(error) from error
        if may_be_missing and b"FileNotFoundException" in body:
            return {}
        log.debug("  status %d: %.500r", response.status, body)
        raise WebHdfsError(f"status {response.status} from {operation}")


def _list_addresses(settings: Mapping[str, str]) -> list[str]:
    """Return the NameNodes' HTTP addresses. A wildcard means the default file system's host.

    >>> _list_addresses({"fs.defaultFS": "hdfs://nn:9000"}), _list_addresses({})
    (['nn:9870', 'nn:50070'], [])
    >>> _list_addresses({"fs.defaultFS": "hdfs://nn", _ADDRESS_SETTING: "0.0.0.0:80"})
    ['nn:80']
    """
    if settings.get("hadoop.security.authentication", "").lower() == "kerberos":
        return []
    match = re.match(r"hdfs://([\w.-]+)", settings.get("fs.defaultFS", ""))
    default_host = match[1] if match else ""
    addresses = [value for name, value in settings.items() if name.startswith(_ADDRESS_SETTING)]
    addresses = [
        _WILDCARD_HOST.sub(default_host, address) for address in addresses or _DEFAULT_ADDRESSES
    ]
    return list(filter(_ADDRESS.fullmatch, addresses))


def _check_portable(path: str) -> None:
    if not PORTABLE_PATH.fullmatch(path):
        raise WebHdfsError(f"{path} is relative, or has special characters")


def _to_file_status(uri: str, status: Mapping[str, Any]) -> FileStatus:
    """As in `parse_listing`, an ACL is only "+"."""
    mode, acl = int(status["permission"], 8) & 0o1777, "+" if status.get("aclBit") else ()
    permissions = Permissions(mode, status["owner"], status["group"], acl)
    return FileStatus(uri, status["length"], status["type"] == "DIRECTORY", permissions)
