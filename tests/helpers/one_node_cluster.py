"""The one-node cluster of the tests in tests/hadoop."""

import json
import os
import subprocess
import sys
import uuid
from functools import cached_property

from helpers import running
from helpers.job_files import build_environment, write_job_file
from helpers.webhdfs import WebHdfs, send_request
from streamjobs import paths
from streamjobs.cluster import daemons, ports
from streamjobs.cluster.home import Home

NO_UBER = "-Dmapreduce.job.ubertask.enable=false"
ONE_ATTEMPT = ["-Dmapreduce.map.maxattempts=1", "-Dmapreduce.reduce.maxattempts=1"]

# For the scripts of `wrap_hadoop`.
REAL_HADOOP = '"$HADOOP_HOME/bin/hadoop"'
LOG_ONLY_WARNINGS = "export HADOOP_OPTS=-Dhadoop.root.logger=WARN,console"

# WebHDFS opens new connections for each file, so for more files than this a JVM is faster.
_MAX_WEBHDFS_UPLOAD_FILES = 20


class OneNodeCluster:
    """The cluster whose STREAMJOBS_HOME is `directory`."""

    def __init__(self, directory):
        self.home = Home(directory / "cluster")
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("HADOOP_")},
            "STREAMJOBS_HOME": str(directory),
            "MRJOB_CONF": str(running.ROOT / "tests/hadoop/mrjob.conf"),
            # This takes precedence over any other Hadoop on the machine.
            "HADOOP_HOME": str(self.home.hadoop),
        }

    @cached_property
    def ports(self):
        return ports.load_ports(self.home)

    @cached_property
    def hdfs(self):
        return WebHdfs(self.ports["namenode_web"])

    def upload_input(self, local_path, block_size=1 << 20):
        """Copy a file or directory to a unique path in HDFS, and return its URI."""
        suffix = "".join(local_path.suffixes) if local_path.is_file() else ""
        uri = f"hdfs:///in-{uuid.uuid4().hex}{suffix}"
        if len(list(local_path.rglob("*"))) <= _MAX_WEBHDFS_UPLOAD_FILES:
            self.hdfs.copy_from_local(local_path, uri, block_size)
        else:
            block_option = f"-Ddfs.blocksize={block_size}"
            self.run_client("hadoop", "fs", block_option, "-put", local_path.as_uri(), uri)
        return uri

    def run_client(self, program, *args):
        """Run `program` (hadoop, hdfs, yarn or mapred), assert success, and return its stdout."""
        argv = [self.home.bin / program, *args]
        result = subprocess.run(argv, env=self.env, capture_output=True, timeout=300)
        assert result.returncode == 0, result.stderr.decode(errors="replace")
        return result.stdout

    def run_job(self, job, *args, env=None, **spawn_options):
        """Run `job`, a job's name or the path of a job file, with -r hadoop. Return a JobResult."""
        if env is None:
            env = self.env if isinstance(job, str) else build_environment(self.env)
        return running.spawn_job(job, "-r", "hadoop", *args, env=env, **spawn_options)

    def run_job_source(self, directory, source, *args, **spawn_options):
        """Save `source` as my_job.py in `directory`, and run it as `run_job` does."""
        return self.run_job(write_job_file(directory, source), *args, **spawn_options)

    def wrap_hadoop(self, directory, script):
        """Return job arguments that run the shell `script` before each hadoop command."""
        path = directory / "wrapper"
        path.write_text(f'#!/bin/sh\n{script}\nexec {REAL_HADOOP} "$@"\n')
        path.chmod(0o700)
        return ["--hadoop-bin", path, "--hadoop-streaming-jar", self.home.find_streaming_jar()]

    def start_command(self, *args):
        """Start `streamjobs cluster ARGS`, and return its Popen."""
        return subprocess.Popen(
            [sys.executable, "-m", "streamjobs", "cluster", *args],
            env=self.env,
            cwd=paths.PACKAGE.parent,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run_command(self, *args, check=True):
        """Run `streamjobs cluster ARGS`, and return a CompletedProcess with text output."""
        with self.start_command(*args) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == 0 or not check, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def find_daemon(self, name):
        """Return the process of the daemon `name`, a key of daemons.MAIN_CLASSES."""
        return daemons.find_running(self.home)[name]

    def get_application_state(self, application_id):
        path = f"/ws/v1/cluster/apps/{application_id}/state"
        return json.loads(send_request(self.ports["resourcemanager_web"], "GET", path))["state"]
