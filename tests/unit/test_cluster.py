"""The one-node cluster, as far as it can be tested without Java."""

import os
import re
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers.running import ROOT
from streamjobs import paths
from streamjobs.cluster import (
    agent,
    command,
    hdfs,
    jdk,
    ports,
    processes,
    symlink,
    templates,
    tools,
)
from streamjobs.cluster.home import Home, get_hadoop_home
from streamjobs.cores import count_usable_cores
from streamjobs.errors import JobError

SHELL_UNSAFE_NAME = 'Ann "Lee" & <$(touch x)>, 100% {{root}}'


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMJOBS_HOME", str(tmp_path / SHELL_UNSAFE_NAME))
    home = Home.locate()
    yield home
    symlink.remove_symlink(home)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)


def create_fake_jdk(java_home, version="25.0.2"):
    """Create a JDK whose java prints its arguments and its class path. Return `java_home`."""
    write_script(java_home / "bin/java", 'printf "%s\\n" "$@" "$CLASSPATH"')
    write_script(java_home / "bin/javac", "exit 1")
    (java_home / "release").write_text(f'IMPLEMENTOR="x"\nJAVA_VERSION="{version}"\n')
    return java_home


@pytest.fixture
def isolated_bin(tmp_path, monkeypatch):
    """The only directory on PATH. Maven is hidden, as is every JDK outside tmp_path/jvm."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(jdk, "SEARCH_PATTERNS", (str(tmp_path / "jvm/*"),))
    return tmp_path / "bin"


@pytest.fixture
def run_client(home, tmp_path):
    """A function that runs a client script on a fake JDK, and returns the lines of its output."""
    write_script(home.share / "tools/lib/hadoop-streaming-1.jar", "")
    home.etc.mkdir(parents=True)
    templates.write_client_scripts(home, create_fake_jdk(tmp_path / "a jdk"))

    def run_script(program, *args, **env):
        argv = [home.bin / program, *args]
        return subprocess.check_output(argv, env=env, cwd=tmp_path, text=True).splitlines()

    return run_script


def test_the_default_home_is_in_the_xdg_data_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("STREAMJOBS_HOME", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Home.locate().hdfs == tmp_path / ".local/share/streamjobs/cluster/hdfs"
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert Home.locate().hdfs == tmp_path / "data/streamjobs/cluster/hdfs"


def test_state_files_and_the_cluster_id_are_those_of_earlier_releases():
    home = Home(Path("/cluster"))
    state_paths = [
        home.ports_file,
        home.pending_removals_file,
        home.symlink_pointer,
        home.lock_file,
    ]
    assert [path.name for path in state_paths] == ["ports.json", "discarded", "link", "lock"]
    assert processes.build_environment(home)["STREAMJOBS_CLUSTER"] == "76d574b011616c96"


def test_locating_the_cluster_does_not_import_psutil():
    code = "import sys, streamjobs.cluster.home; sys.exit('psutil' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code], cwd=paths.PACKAGE.parent) == 0


def test_actions_before_the_first_start(home, capsys):
    assert get_hadoop_home() is None
    assert command.main(["status"]) == 1
    assert command.main(["down"]) == 0
    assert capsys.readouterr().out == (
        "The cluster is down. Start it with 'streamjobs cluster up'.\n"
        "The cluster was not running.\n"
    )
    with pytest.raises(JobError, match="run 'streamjobs cluster up'"):
        command.main(["env"])
    assert not home.root.parent.exists()


def test_an_old_java_home_and_a_jre_are_skipped(isolated_bin, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(create_fake_jdk(tmp_path / "old", "17")))
    (create_fake_jdk(tmp_path / "jvm/a jre") / "bin/javac").unlink()
    expected = create_fake_jdk(tmp_path / "jvm/b")
    assert jdk.find_java_home() == expected


def test_up_without_java(home, isolated_bin):
    with pytest.raises(JobError, match="needs JDK 25: install it"):
        command.main(["up"])


def test_up_without_maven(home, isolated_bin, tmp_path):
    create_fake_jdk(tmp_path / "jvm/25")
    with pytest.raises(JobError, match="needs Maven"):
        command.main(["up", "--free-ports"])
    assert stat.S_IMODE(home.root.stat().st_mode) == 0o700


def test_a_failed_download_is_reported_and_installs_nothing(home, isolated_bin, tmp_path):
    create_fake_jdk(tmp_path / "jvm/25")
    write_script(isolated_bin / "mvn", "echo '[INFO] Scanning'; echo '[ERROR] No route'; exit 1")
    with pytest.raises(JobError, match=r"could not fetch Hadoop.*: No route \(see .*maven.log\)"):
        command.main(["up", "--free-ports"])
    assert get_hadoop_home() is None


@pytest.mark.parametrize("name", ["a:b", "o'clock"])
def test_a_home_that_hadoop_cannot_use_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setenv("STREAMJOBS_HOME", str(tmp_path / name))
    with pytest.raises(JobError, match="set STREAMJOBS_HOME to a path with no colon"):
        command.main(["up"])


def test_a_port_that_is_in_use_is_reported(home, isolated_bin, tmp_path):
    create_fake_jdk(tmp_path / "jvm/25")
    home.root.mkdir(parents=True)
    cluster_ports = ports.choose_free_ports()
    ports.save_ports(home, cluster_ports)
    port = cluster_ports["nodemanager_shuffle"]
    message = f"port {port}, which the nodemanager needs, is in use.*--free-ports"
    with socket.create_server(("127.0.0.1", port)), pytest.raises(JobError, match=message):
        command.main(["up"])


@pytest.mark.parametrize(
    "socket_table", [None, "sl local remote st queue timer uid inode"], ids=["missing", "no rows"]
)
def test_up_fails_if_socket_owners_are_unknown(home, isolated_bin, monkeypatch, socket_table):
    monkeypatch.setattr(agent, "SOCKET_TABLE", home.root.parent / "tcp")
    if socket_table:
        agent.SOCKET_TABLE.parent.mkdir(exist_ok=True)
        agent.SOCKET_TABLE.write_text(socket_table)
    with pytest.raises(JobError, match=r"other accounts could read HDFS.*--allow-other-accounts"):
        command.main(["up"])
    with pytest.raises(JobError, match="needs JDK 25"):
        command.main(["up", "--allow-other-accounts"])


def test_an_incomplete_file_system_is_never_formatted(home):
    assert not hdfs.is_formatted(home)
    write_script(home.hdfs / "data/current/blk_1", "")
    with pytest.raises(JobError, match="holds HDFS data"):
        hdfs.is_formatted(home)


def test_the_configuration_has_every_port_and_only_shell_safe_paths(home):
    home.root.mkdir(parents=True)
    cluster_ports = ports.choose_free_ports()
    templates.write_configuration(symlink.ensure_shell_safe_home(home), cluster_ports)
    properties = {
        element.findtext("name"): element.findtext("value")
        for path in home.etc.glob("*.xml")
        for element in ElementTree.parse(path).getroot()
    }
    text = "".join(path.read_text() for path in home.etc.iterdir())
    assert "{{" not in text and "Ann" not in text
    assert [name for name, port in cluster_ports.items() if str(port) not in text] == []
    assert properties["yarn.nodemanager.resource.cpu-vcores"] == str(count_usable_cores())
    assert Path(properties["hadoop.tmp.dir"]).resolve() == home.tmp


def test_the_symlink_is_private_and_reuses_its_path(home):
    home.root.mkdir(parents=True)
    symlink_path = symlink.ensure_shell_safe_home(home).root
    assert stat.S_IMODE(symlink_path.parent.stat().st_mode) == 0o700
    symlink.remove_symlink(home)
    assert not symlink_path.parent.exists() and home.root.is_dir()
    assert symlink.ensure_shell_safe_home(home).root == symlink_path


def test_another_directory_at_the_symlinks_former_path_is_not_used(home):
    home.root.mkdir(parents=True)
    former_directory = symlink.ensure_shell_safe_home(home).root.parent
    symlink.remove_symlink(home)
    former_directory.mkdir()
    assert symlink.ensure_shell_safe_home(home).root.parent != former_directory
    symlink.remove_symlink(home)
    former_directory.rmdir()


def test_client_scripts_pass_arguments_without_expansion(home, run_client):
    *argv, class_path = run_client("hdfs", "dfs", "-ls", "a b", "*", "$(x)", "")
    assert argv[-6:] == ["org.apache.hadoop.fs.FsShell", "-ls", "a b", "*", "$(x)", ""]
    assert class_path == f"{home.lib}/*:{home.etc}"
    assert f"-Djdk.net.hosts.file={home.etc}/hosts" in argv
    assert get_hadoop_home() == home.hadoop


def test_client_scripts_use_hadoops_environment_variables(home, run_client):
    *argv, class_path = run_client(
        *("yarn", "application", "-list"),
        HADOOP_OPTS="-Da=* -XX:+UseG1GC",
        HADOOP_CLIENT_OPTS="-Db=2",
        HADOOP_CLASSPATH="my.jar",
        HADOOP_CONF_DIR="/other conf",
    )
    assert argv[-6:] == [
        *("-Da=*", "-XX:+UseG1GC", "-Db=2"),
        *("org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application", "-list"),
    ]
    assert not [option for option in argv if "Serial" in option or "hosts" in option]
    assert class_path == f"{home.lib}/*:/other conf:my.jar"


def test_an_unknown_subcommand_prints_the_usage(run_client, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        run_client("hdfs", "namenode")
    assert "dfs, dfsadmin" in capfd.readouterr().err


def test_the_output_of_env_can_be_evaluated(home, run_client, capsys):
    assert command.main(["env"]) == 0
    script = capsys.readouterr().out + 'printf "%s\\n" "$HADOOP_HOME"; command -v yarn'
    stdout = subprocess.check_output(["sh", "-c", script], text=True)
    assert stdout == f"{home.hadoop}\n{home.bin}/yarn\n"


def test_down_stops_only_this_clusters_processes(home, tmp_path):
    def start_process(cluster_home=None):
        env = dict(os.environ)
        if cluster_home:
            env[processes.CLUSTER_ID_VARIABLE] = processes.get_cluster_id(cluster_home)
        argv = [sys.executable, "-c", "import sys; sys.stdin.read()"]
        return subprocess.Popen(argv, stdin=subprocess.PIPE, env=env)

    with (
        start_process(home) as in_this_cluster,
        start_process(Home(tmp_path)) as in_another_cluster,
        start_process() as in_no_cluster,
    ):
        assert command.main(["down"]) == 0
        assert in_this_cluster.poll() == -signal.SIGTERM
        assert (in_another_cluster.poll(), in_no_cluster.poll()) == (None, None)


@pytest.mark.parametrize(
    ("log", "expected_cause"),
    [
        ("1:02 INFO a: started\n1:03 ERROR a.B: first\n1:04 ERROR a.B: second", "a.B: first"),
        ("java.io.IOException: disk full\n\tat a.B", "java.io.IOException: disk full"),
        ("1:03 ERROR Failed.\na.IOException: full\n\tat a", "Failed. a.IOException: full"),
        ("Error opening zip file", "Error opening zip file"),
    ],
    ids=["log record", "exception", "log record with exception", "JVM error"],
)
def test_the_first_error_in_a_log_is_quoted(tmp_path, log, expected_cause):
    log_path = tmp_path / "log"
    log_path.write_text(log)
    description = tools.describe_failure(tmp_path / "absent", log_path)
    assert description == f"{expected_cause} (see {log_path})"


def test_every_action_and_option_is_documented(capsys):
    page = (ROOT / "docs/one-node-cluster.md").read_text()
    with pytest.raises(SystemExit):
        command.main(["up", "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    actions = re.search(r"\{(.*?)\}", command.build_parser().format_usage())[1].split(",")
    names = [*options, *(f"cluster {action}" for action in actions)]
    assert [name for name in names if name not in page] == []
