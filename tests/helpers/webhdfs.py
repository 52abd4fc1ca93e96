"""A WebHDFS client for the one-node cluster. It saves the JVM start of each `hadoop fs` command."""

import http.client
import json
import os
import posixpath
import pwd
import re
from contextlib import closing
from urllib.parse import quote, urlencode, urlsplit


def send_request(port, method, path, query="", body=None):
    """Send an HTTP request to `port` on loopback, and return the response body.

    `body` is sent only after a redirect, as WebHDFS specifies. Raise FileNotFoundError for 404.
    """
    response, content = _fetch_response(port, method, path, query)
    if response.status == 307:
        # The DataNode's URL has the same path, but without percent-encoding of non-ASCII names.
        location = urlsplit(response.headers["Location"])
        response, content = _fetch_response(location.port, method, path, location.query, body)
        if response.status >= 400 and b"java.io.EOFException" in content:
            # The DataNode has used, and now closed, its connection to a NameNode that was killed.
            response, content = _fetch_response(location.port, method, path, location.query, body)
    if response.status == 404:
        raise FileNotFoundError(path)
    assert response.status in (200, 201), content.decode(errors="replace")
    return content


def _fetch_response(port, method, path, query, body=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, f"{quote(path)}?{query}", body, {"X-XSRF-HEADER": "1"})
        response = connection.getresponse()
        return response, response.read()


class WebHdfs:
    """A `path` is an hdfs:// URI, an absolute path, or relative to `user_directory`; no glob."""

    def __init__(self, namenode_port):
        self._namenode_port = namenode_port
        self.user = pwd.getpwuid(os.getuid()).pw_name
        self.user_directory = f"/user/{self.user}"

    def call_operation(self, method, operation, path, body=None, **parameters):
        """Call the WebHDFS `operation` on `path`, and return the response body."""
        absolute_path = posixpath.join(self.user_directory, re.sub("^hdfs://[^/]*", "", path))
        query = urlencode({"op": operation, "user.name": self.user, **parameters})
        return send_request(self._namenode_port, method, f"/webhdfs/v1{absolute_path}", query, body)

    def write_file(self, path, data, block_size=1 << 20):
        self.call_operation("PUT", "CREATE", path, data, blocksize=block_size, overwrite="true")

    def copy_from_local(self, local_path, path, block_size=1 << 20):
        """Copy the file or directory tree `local_path` to `path`."""
        if local_path.is_file():
            self.write_file(path, local_path.read_bytes(), block_size)
            return
        self.call_operation("PUT", "MKDIRS", path)
        for child in local_path.iterdir():
            self.copy_from_local(child, f"{path}/{child.name}", block_size)

    def read_file(self, path):
        return self.call_operation("GET", "OPEN", path)

    def read_parts(self, directory):
        """Return the contents of each part-* file in `directory`, in name order."""
        names = [name for name in self.list_directory(directory) if name.startswith("part-")]
        return [self.read_file(f"{directory}/{name}") for name in names]

    def list_directory(self, directory):
        """Return each entry's FileStatus by name, in name order. A missing directory is empty."""
        try:
            listing = json.loads(self.call_operation("GET", "LISTSTATUS", directory))
        except FileNotFoundError:
            return {}
        return {status["pathSuffix"]: status for status in listing["FileStatuses"]["FileStatus"]}

    def list_recursively(self, directory):
        """Return the paths of all entries under `directory`, relative to it, in preorder."""
        paths = []
        for name, status in self.list_directory(directory).items():
            paths.append(name)
            if status["type"] == "DIRECTORY":
                paths += [f"{name}/{path}" for path in self.list_recursively(f"{directory}/{name}")]
        return paths

    def get_acl_status(self, path):
        """Return the owner, group, permission and ACL entries of `path`."""
        return json.loads(self.call_operation("GET", "GETACLSTATUS", path))["AclStatus"]
