"""Stock clusters with two NodeManagers and Hadoop's defaults. Run with `make test-clusters`."""

import socket
import subprocess
import time
import uuid

import kerberos
import pytest
from fetch import CACHE_DIRECTORY, STREAMING_VERSIONS, TOOLS_PREFIX

from helpers import installation, running
from helpers.job_files import build_environment
from streamjobs.runners.hadoop.configuration import write_configuration

KERBERIZED_VERSION = "3.3.6"
HADOOP_SCRIPT = b"""#!/bin/sh
main=$1; shift
case $main in fs) main=org.apache.hadoop.fs.FsShell;; jar) main=org.apache.hadoop.util.RunJar;; esac
# The C2 compiler is worth its time only where much data is encrypted.
case $main$1 in *DataNode|*-put) options=;; *) options=-XX:TieredStopAtLevel=1;; esac
exec "$JAVA_HOME/bin/java" -XX:+UseSerialGC $options $HADOOP_OPTS "$main" "$@"
"""
LOG4J_PROPERTIES = b"""log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
"""
SCHEDULER_PROPERTIES = {
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": "100",
}


class StockCluster:
    """A cluster of Hadoop `version` whose HADOOP_HOME, data and logs are in `directory`."""

    def __init__(self, version, directory):
        self.version = version
        self.directory = directory
        self.is_kerberized = version == KERBERIZED_VERSION
        self._user = "ann" if self.is_kerberized else "root"
        self._hadoop = directory / "bin/hadoop"
        self._processes = []
        self.python = installation.create_bare_python(directory / "python")
        files = {"bin/hadoop": HADOOP_SCRIPT, "conf/log4j.properties": LOG4J_PROPERTIES}
        running.write_files(directory, files)
        self._hadoop.chmod(0o700)
        (directory / "share").symlink_to(CACHE_DIRECTORY / version / "share")
        share_directory = directory / "share/hadoop"
        # No variable sets a locale, so the nodes run in the C locale.
        self.env = {
            "PATH": f"{self.python.parent}:/usr/bin:/bin",
            "JAVA_HOME": str(TOOLS_PREFIX),
            "MALLOC_ARENA_MAX": "4",  # as in Hadoop's own scripts
            "HADOOP_HOME": str(directory),
            "HADOOP_CONF_DIR": f"{directory}/conf",
            "CLASSPATH": f"{directory}/conf:{share_directory}/hdfs:{share_directory}/lib/*",
        }

    def start_daemons(self):
        """Configure, format and start the cluster. With Kerberos, also get the user a ticket."""
        self._write_site_files(kerberos.start_realm(self) if self.is_kerberized else {})
        user_directory = f"/user/{self._user}"
        if self.is_kerberized:
            self._run_class("crypto.key.KeyShell", "create", "key")
            kerberos.obtain_ticket(self, "hadoop/localhost")
        self._run_class("hdfs.server.namenode.NameNode", "-format")
        self._start_daemon("hdfs.server.namenode.NameNode")
        self._start_daemon("yarn.server.resourcemanager.ResourceManager")
        self._wait_for_ports(9000, 8032)
        self._start_daemon("hdfs.server.datanode.DataNode")
        for node in 1, 2:
            self._start_daemon("yarn.server.nodemanager.NodeManager", node)
        self.run_fs_shell("-mkdir", "-p", "/tmp/hadoop-yarn/staging/history", user_directory)
        self.run_fs_shell("-chmod", "-R", "1777", "/tmp")
        self.run_fs_shell("-chown", self._user, user_directory)
        self._start_daemon("mapreduce.v2.hs.JobHistoryServer")
        self._wait_for_ports(10020, 8241, 8242)
        if self.is_kerberized:
            zone_args = ["-keyName", "key", "-path", user_directory]
            self._run_class("hdfs.tools.CryptoAdmin", "-createZone", *zone_args)
            kerberos.obtain_ticket(self, self._user)

    def kill_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def run_program(self, *argv):
        """Run `argv` in the cluster's environment, assert success, and return its stdout."""
        env = {**self.env, "LC_ALL": "C.UTF-8"}
        result = subprocess.run(argv, env=env, capture_output=True, timeout=300)
        assert result.returncode == 0, result.stderr.decode(errors="replace")[-3000:]
        return result.stdout

    def run_fs_shell(self, *args):
        return self.run_program(self._hadoop, "fs", *args)

    def start_process(self, log_name, *argv, **variables):
        """Start `argv` with the extra environment `variables`, and return its Popen."""
        with open(self.directory / f"{log_name}.log", "wb") as log:
            process = subprocess.Popen(argv, env=self.env | variables, stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def upload_input(self, local_path):
        """Copy a file or directory to a unique path in HDFS, and return its URI."""
        uri = f"hdfs:///user/{self._user}/{uuid.uuid4().hex}"
        self.run_fs_shell("-put", local_path.as_uri(), uri)
        return uri

    def run_job(self, job, *args, **spawn_options):
        """Run `job`, a job's name or the path of a job file, with -r hadoop. Return a JobResult."""
        env = build_environment({**self.env, "LC_ALL": "C.UTF-8"})
        return running.spawn_job(job, "-r", "hadoop", "--no-conf", *args, env=env, **spawn_options)

    def _write_site_files(self, security_properties):
        directory = self.directory
        class_path = self.env["CLASSPATH"].replace(":", ",")
        # ${nm} is the NodeManager's number, a system property that _start_daemon sets.
        properties = {
            "fs.defaultFS": "hdfs://localhost:9000",
            "hadoop.tmp.dir": directory / "data",
            "dfs.replication": 1,
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": class_path,
            "mapreduce.shuffle.port": "1356${nm}",
            "yarn.application.classpath": class_path,
            "yarn.node-attribute.fs-store.root-dir": (directory / "attributes").as_uri(),
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.localizer.address": "localhost:814${nm}",
            "yarn.nodemanager.webapp.address": "localhost:824${nm}",
            "yarn.nodemanager.local-dirs": directory / "local${nm}",
            "yarn.nodemanager.log-dirs": directory / "logs${nm}",
            # With the default, true, Hadoop 3 on Java 8 kills even the containers of a Java job.
            "yarn.nodemanager.vmem-check-enabled": str(self.version < "3").lower(),
            # The default of each is a second, which a job waits several times.
            "mapreduce.client.progressmonitor.pollinterval": 250,
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 250,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 250,
            **security_properties,
        }
        properties = {name: str(value) for name, value in properties.items()}
        for component in "core", "hdfs", "mapred", "yarn":
            write_configuration(properties, f"{directory}/conf/{component}-site.xml")
        write_configuration(SCHEDULER_PROPERTIES, f"{directory}/conf/capacity-scheduler.xml")

    def _run_class(self, class_name, *args):
        return self.run_program(self._hadoop, f"org.apache.hadoop.{class_name}", *args)

    def _start_daemon(self, class_name, node=0):
        log_name = f"{class_name}{node}"
        jvm_options = f"{self.env.get('HADOOP_OPTS', '')} -Dnm={node}"
        self.start_process(
            log_name, self._hadoop, f"org.apache.hadoop.{class_name}", HADOOP_OPTS=jvm_options
        )

    def _wait_for_ports(self, *ports):
        for port in ports:
            while not is_listening(port):
                for process in self._processes:
                    assert process.poll() is None, f"{process.args} exited: see {self.directory}"
                time.sleep(0.2)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session", params=STREAMING_VERSIONS)
def cluster(request, tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run make test-clusters"
    stock_cluster = StockCluster(request.param, tmp_path_factory.mktemp(request.param))
    try:
        stock_cluster.start_daemons()
        yield stock_cluster
    finally:
        stock_cluster.kill_processes()
