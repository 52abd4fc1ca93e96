"""When the driver uses WebHDFS, and when it must use ``hadoop fs``. The NameNode is a mock."""

import json
import os
import socket
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from streamjobs.errors import JobError
from streamjobs.runners.hadoop.client import HadoopClient
from streamjobs.runners.hadoop.filesystem import HadoopFileSystem
from streamjobs.runners.hadoop.install import find_conf_directory, read_site_file
from streamjobs.runners.hadoop.webhdfs import WebHdfs, WebHdfsError

ADDRESS = "dfs.namenode.http-address"
STAGING_URI = "hdfs:///data/.staging"


@pytest.fixture
def start_namenode(monkeypatch):
    """Return a function that starts a mock, and returns its address and its requests' paths.

    Every path is a file of `owner`. The mock closes the connection of a RENAME without a response.
    """
    monkeypatch.setenv("HADOOP_USER_NAME", "ann")

    def start_server(status=200, owner="ann"):
        paths = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                assert parse_qs(url.query)["user.name"] == ["ann"]
                paths.append(url.path.removeprefix("/webhdfs/v1"))
                file_status = {"owner": owner, "length": 5, "modificationTime": 7}
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps({"FileStatus": file_status}).encode())

            def do_PUT(self):
                pass

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.shutdown)
        return f"127.0.0.1:{server.server_port}", paths

    with ExitStack() as stack:
        yield start_server


def connect_webhdfs(hdfs_site, staging_uri=STAGING_URI):
    webhdfs = WebHdfs()
    webhdfs.find_namenode(hdfs_site, staging_uri)
    return webhdfs


def test_the_active_namenode_is_selected(start_namenode):
    (standby, _), (active, paths) = start_namenode(403), start_namenode()
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        stopped = f"127.0.0.1:{unlistening_socket.getsockname()[1]}"
        site = {f"{ADDRESS}.ns.a": stopped, f"{ADDRESS}.ns.b": standby, f"{ADDRESS}.ns.c": active}
        assert connect_webhdfs(site, "./.staging").get_version("hdfs:///in/a") == "5 7"
    assert paths == ["/user/ann/.staging", "/in/a"]


@pytest.mark.parametrize(
    ("status", "owner"),
    [(401, "ann"), (404, "ann"), (200, "bob")],
    ids=["Kerberos", "another cluster", "another user"],
)
def test_a_namenode_without_the_users_staging_directory_is_not_used(start_namenode, status, owner):
    address, paths = start_namenode(status, owner)
    with pytest.raises(WebHdfsError):
        connect_webhdfs({ADDRESS: address}).delete_path(STAGING_URI)
    assert paths == ["/data/.staging"]


@pytest.mark.parametrize("staging_uri", ["s3a://bucket/.s", "file:///.s", "hdfs:///a+b/.s"])
def test_other_file_systems_and_special_characters_get_no_request(start_namenode, staging_uri):
    address, paths = start_namenode()
    with pytest.raises(WebHdfsError):
        connect_webhdfs({ADDRESS: address}, staging_uri).delete_path(staging_uri)
    assert paths == []


def test_paths_that_the_staging_directory_does_not_identify_get_no_request(start_namenode):
    address, paths = start_namenode()
    webhdfs = connect_webhdfs({ADDRESS: address})
    for uri in ("hdfs:///other/a", "hdfs:///data/../a", "hdfs://other/data/a", "hdfs:///data/%41"):
        with pytest.raises(WebHdfsError):
            webhdfs.list_directory(uri)
    for uri in ("hdfs://other/data/a", "s3a://bucket/a"):
        with pytest.raises(WebHdfsError):
            webhdfs.get_version(uri)
    assert paths == ["/data/.staging"]


# `fs -mv` fails, and `fs -ls` finds only the sentinel and the path in the first argument.
FAKE_HADOOP_SOURCE = """
import sys
existing_path, _, command, *args = sys.argv[1:]
if command == "-mv":
    sys.exit("mv: injected failure")
for path in args[1:]:
    if path in ("file:///dev/null", existing_path):
        print("drwxr-xr-x - ann staff 0 2024-05-01 10:00", path)
"""


@pytest.mark.parametrize("is_executed", [True, False])
def test_a_rename_with_a_lost_response_is_decided_by_a_listing(
    start_namenode, tmp_path, is_executed
):
    source, destination = f"{STAGING_URI}/out", "hdfs:///data/out"
    hadoop_bin = [sys.executable, "-c", FAKE_HADOOP_SOURCE, destination if is_executed else source]
    client = HadoopClient(hadoop_bin, str(tmp_path))
    client.webhdfs = connect_webhdfs({ADDRESS: start_namenode()[0]})
    with ExitStack() as stack:
        stack.callback(client.close_commands)
        if not is_executed:
            stack.enter_context(pytest.raises(JobError, match="injected failure"))
        HadoopFileSystem(client, destination).rename_directory(source, destination)


def test_the_settings_of_a_wrapper_are_unknown(tmp_path, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    directory = tmp_path.resolve() / "etc/hadoop"
    directory.mkdir(parents=True)
    (directory / "site.xml").write_text(
        "<configuration><property><name>a</name><value> 1 </value></property></configuration>"
    )
    hadoop = os.path.join(tmp_path, "bin/hadoop")
    assert read_site_file(find_conf_directory([hadoop]), "site.xml") == {"a": "1"}
    assert read_site_file(directory, "absent.xml") == {}
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert find_conf_directory([hadoop]) == tmp_path
    assert find_conf_directory([hadoop, "--config", "other"]) is None
    assert find_conf_directory([f"{hadoop}-wrapper"]) is None
