"""Production conditions: nodes without packages, an installed wheel, and the user's settings."""

import importlib.metadata
import json
import re
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from helpers import installation
from helpers.job_files import build_environment, write_job_file
from helpers.one_node_cluster import NO_UBER
from helpers.running import FIXTURES, spawn_job, write_files
from helpers.table_files import EVENT_TIME, EVENTS, write_parquet, write_xls
from streamjobs.runners.distributions import Distribution
from streamjobs.runners.hadoop.library_cache import CACHE_DIRECTORY


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A Python interpreter with no packages."""
    python = installation.create_bare_python(tmp_path_factory.mktemp("bare"))
    for module in ("mrjob", "streamjobs"):
        argv = [python, "-E", "-c", f"import {module}"]
        assert subprocess.run(argv, capture_output=True).returncode != 0
    return python


def test_an_installed_wheel_uses_hadoop_home_and_the_users_conf(cluster, bare_python, tmp_path):
    bin_directory = installation.install_wheel(tmp_path, installation.build_wheel(tmp_path))
    runner_options = {
        "python_bin": str(bare_python),
        "hadoop_tmp_dir": "/scratch/mine",
        "jobconf": {"mapreduce.job.name": "<mine> & $(yours)"},
    }
    (tmp_path / ".mrjob.conf").write_text(json.dumps({"runners": {"hadoop": runner_options}}))
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "HADOOP_HOME": str(cluster.home.hadoop)}

    def run_installed(program, job, stdin):
        argv = [bin_directory / program, job, "-r", "hadoop"]
        return subprocess.check_output(argv, input=stdin, env=env, cwd=tmp_path)

    job_path, stdin, expected = installation.save_example_job(tmp_path)
    assert run_installed("python", job_path, stdin) == expected
    assert run_installed("streamjobs", "dedup", b"b\na\nb\n") == b"a\nb\n"
    applications = cluster.run_client("yarn", "application", "-list", "-appStates", "ALL")
    assert applications.count(b"<mine> & $(yours)") == 2
    assert cluster.hdfs.list_recursively("/scratch") == ["mine"]


def test_the_one_node_cluster_is_found_and_setup_runs_once_per_directory(cluster, bare_python):
    env = {"PATH": "/usr/bin:/bin", "STREAMJOBS_HOME": cluster.env["STREAMJOBS_HOME"]}
    # mkdir would fail if it ran a second time, as it would for a combiner.
    args = ["--no-conf", "--python-bin", bare_python, "--setup=mkdir data", "--setup=cd data"]
    result = cluster.run_job("wordcount", *args, FIXTURES / "wordcount", env=env)
    inline = spawn_job("wordcount", FIXTURES / "wordcount")
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    assert result.stdout == inline.stdout != b""
    assert "(the one-node cluster)" in result.stderr


def test_a_node_without_python(cluster):
    error = cluster.run_job(
        "dedup", "-q", "--python-bin", "python0", FIXTURES / "dedup"
    ).get_error_line()
    assert "python0 is missing or older than 3.9" in error and "--python-bin" in error


@pytest.mark.extended
def test_parquet_and_workbooks_are_read_with_shipped_libraries(cluster, bare_python, tmp_path):
    """The name 000000_0 hides that the file is Parquet, so the job restarts with more libraries."""
    write_parquet(tmp_path / "000000_0", {"Data": EVENTS})
    write_xls(tmp_path / "b.xls", {"Data": [EVENTS[2], [3, EVENT_TIME, "z"]]})
    args = ["--field=place", "--python-bin", bare_python, cluster.upload_input(tmp_path)]
    result = cluster.run_job("wordcount", *args)
    assert result.stdout.decode() == "x\t2\ny\t1\nz\t1\né,\t2\n", result.stderr
    assert "cannot be cached" not in result.stderr


LIBRARY_JOB = """
import os
import sample
from streamjobs import Job

class Locating(Job):
    LIBRARIES = ["sample"]

    def mapper(self, _, line):
        yield os.path.realpath(sample.__file__), 1

Locating.run()
"""


@pytest.fixture
def sample_library(cluster, bare_python, tmp_path):
    """Return a function that installs the module `sample` on the driver, in a new version.

    That function returns one that runs LIBRARY_JOB, and the path of the archive in the cache.
    """

    def install_sample(source=b""):
        version = f"1+{uuid.uuid4().hex}"
        site = installation.install_distribution(
            tmp_path / "site", "sample", {"sample.py": source}, version
        )
        [metadata] = importlib.metadata.distributions(path=[str(site)])
        args = [write_job_file(tmp_path, LIBRARY_JOB), "--python-bin", bare_python]
        env = build_environment(cluster.env, site)
        run_job = partial(cluster.run_job, *args, env=env, stdin=b"a\n")
        return run_job, f"{CACHE_DIRECTORY}/{Distribution(metadata).zip_name}"

    return install_sample


@pytest.mark.extended
def test_concurrent_runs_upload_one_private_archive_that_is_unpacked_once(cluster, sample_library):
    run_job, archive_path = sample_library()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run_job, ["-v", NO_UBER]))
    assert [result.exit_status for result in results] == [0, 0], results
    assert results[0].stdout == results[1].stdout
    assert re.search(rb"/usercache/[^/]+/filecache/", results[0].stdout)  # YARN's private cache
    assert cluster.hdfs.get_acl_status(CACHE_DIRECTORY)["permission"] == "700"
    assert cluster.hdfs.get_acl_status(archive_path)["permission"] == "600"
    upload_path = re.search(r"\S+/upload-\w+", results[0].stderr + results[1].stderr)[0]
    with pytest.raises(FileNotFoundError):
        cluster.hdfs.get_acl_status(upload_path)


def test_an_archive_of_another_user_is_not_used(cluster, sample_library):
    run_job, archive_path = sample_library()
    cluster.hdfs.call_operation("PUT", "MKDIRS", CACHE_DIRECTORY, permission="700")
    cluster.hdfs.write_file(archive_path, b"not a zip")
    cluster.hdfs.call_operation("PUT", "SETOWNER", archive_path, owner="bob")
    result = run_job()
    assert result.stdout.endswith(b".zip/sample.py\t1\n"), result.stderr
    assert f"{archive_path} belongs to bob" in result.stderr


def test_a_library_that_crashes_on_the_node_fails_the_job_at_once(sample_library):
    source = b"import os\nif 'mapreduce_job_id' in os.environ: os.kill(os.getpid(), 4)"
    run_job, _ = sample_library(source)
    result = run_job("-v")
    assert result.exit_status == 1 and result.stderr.count("Submitted application") == 1
    pattern = "the job needs sample, .*Python was killed by SIGILL.* --python-bin"
    assert re.search(pattern, result.stderr.splitlines()[-1])


TAGGING_JOB = """
import os
from streamjobs import Job

class Tagging(Job):
    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--prefix-file")

    def mapper(self, _, line):
        self.increment_counter("own, group", "lines")
        prefix, suffix = open(self.options.prefix_file).read(), open("extra/x").read()
        yield line, prefix + os.environ["TAG"] + suffix

    def reducer(self, line, tags):
        yield line, "".join(tags)

if __name__ == "__main__":
    Tagging.run()
"""


def test_files_directories_and_variables_reach_the_tasks(cluster, tmp_path):
    prefix_file = 'a "$(b)",c\'.txt'
    write_files(tmp_path, {prefix_file: b"<", "extra/x": b">"})
    args = ["--prefix-file", prefix_file, "--cmdenv", "TAG=x $y", "--dirs", "extra"]
    result = cluster.run_job_source(tmp_path, TAGGING_JOB, *args, stdin=b"b\na\nb\n", cwd=tmp_path)
    assert result.stdout == b"a\t<x $y>\nb\t<x $y><x $y>\n", result.stderr
    assert "group: lines" in result.stderr
