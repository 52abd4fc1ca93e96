"""Only the reducers' complete output is committed."""

import gzip
import shlex
import zipfile

import pytest

from helpers.job_files import PRINTING_JOB
from helpers.one_node_cluster import NO_UBER, REAL_HADOOP
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, write_files

JOBCONF_JOB = """
from streamjobs import Job
from mrjob.compat import jobconf_from_env

class ReadJobconf(Job):
    def reducer(self, _, lines):
        yield next(lines), jobconf_from_env("my.city")

ReadJobconf.run()
"""

# The environment that a JVM in the C locale gives a task. Such a JVM cannot run on this cluster,
# whose own directory has a non-ASCII name. tests/clusters has nodes that are really in that locale.
C_LOCALE_SETUP = """export LC_ALL=C my_city='??'
for name in mapreduce_task_output_dir mapreduce_output_fileoutputformat_outputdir; do
    export "$name=$(printenv "$name" | tr -cs ' -~\\n' '?')"
done"""


def test_non_ascii_output_directory_and_jobconf_in_the_c_locale(cluster, tmp_path):
    args = ["-o", "hdfs:///Zürich", "--compress=gz", "-Dmy.city=東京", NO_UBER]
    args.append(f"--setup=eval {shlex.quote(C_LOCALE_SETUP)}")
    result = cluster.run_job_source(tmp_path, JOBCONF_JOB, *args, stdin=b"a\n")
    assert result.exit_status == 0, result.stderr
    hdfs = cluster.hdfs
    assert [name for name in hdfs.list_directory("/") if name.startswith("Z")] == ["Zürich"]
    assert hdfs.list_recursively("/Zürich") == ["_SUCCESS", "part-00000.gz"]
    assert gzip.decompress(hdfs.read_file("/Zürich/part-00000.gz")).decode() == "a\t東京\n"


def test_output_with_a_missing_part_is_not_committed(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path / "out", {"part-00000": b"old\n"}))
    remove_part = f"{REAL_HADOOP} fs -rm '/.streamjobs-*/*/{uri.rpartition('/')[2]}/part-00000'"
    script = f'case $1 in jar) {REAL_HADOOP} "$@"; {remove_part}; exit;; esac'
    args = [*cluster.wrap_hadoop(tmp_path, script), "-q", "-o", uri, "--overwrite"]
    error = cluster.run_job("dedup", *args, stdin=b"a\n").get_error_line()
    assert "was not committed: part-00000 is missing" in error
    assert cluster.hdfs.read_parts(uri) == [b"old\n"]


def test_prints_and_reserved_counter_groups_do_not_affect_the_output(cluster, tmp_path):
    result = cluster.run_job_source(tmp_path, PRINTING_JOB, stdin=b"a\nb\na\n")
    assert result.stdout == b"a\t2\nb\t1\n", result.stderr
    assert result.stderr.endswith("my_job: 3 records read, 2 written\n  200 records: read\n")


def test_a_reducer_fails_if_the_cluster_forces_another_comparator(cluster, tmp_path):
    comparator = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
    definitions = (
        f"-Dmapreduce.job.output.key.comparator.class={comparator}"
        " -Dmapreduce.partition.keycomparator.options=-k1,1r"
    )
    script = f"""for arg; do
        shift
        case $arg in -input) set -- "$@" {definitions};; esac
        set -- "$@" "$arg"
    done"""
    stdin = b"".join(b"%d\n" % number for number in range(20_000))
    result = cluster.run_job("dedup", "-q", *cluster.wrap_hadoop(tmp_path, script), stdin=stdin)
    assert "the shuffle's output is invalid" in result.get_error_line()


@pytest.mark.extended
def test_a_restart_for_day_first_dates_from_a_zip_in_hdfs(cluster, tmp_path):
    directory = write_files(tmp_path / "in", {"a.csv": b"id,ts\n1,01/02/2026\n1,02/01/2026\n"})
    with zipfile.ZipFile(directory / "b.zip", "w") as archive:
        archive.writestr("b.csv", "id,ts\n2,13/01/2026\n")
    args = ["--key=id", "--latest=ts", f"-D{SPLIT_SIZE}=600", f"-D{REDUCER_COUNT}=2"]
    result = cluster.run_job("dedup", *args, cluster.upload_input(directory))
    assert result.stdout == b"id,ts\n1,01/02/2026\n2,13/01/2026\n", result.stderr
    assert "job restarts" in result.stderr and "dedup: 3 records read, 2 written" in result.stderr
