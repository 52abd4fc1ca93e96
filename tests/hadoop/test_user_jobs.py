"""Jobs that users write, and the Streaming commands in the docs."""

import os
import re
import subprocess
import sys

import pytest

from helpers import installation
from helpers.edge_case_inputs import COUNTING_JOB, get_report_lines
from helpers.job_files import build_environment, write_job_file
from helpers.one_node_cluster import ONE_ATTEMPT
from helpers.running import FIXTURES, REDUCER_COUNT, ROOT, spawn_job, write_files

NAMED_TUPLE_JOB = """
from typing import NamedTuple
from streamjobs import Job

class Suffix(NamedTuple):
    repeat_count: int
    text: str

class AppendSuffixes(Job):
    def configure_args(self):
        super().configure_args()
        self.add_launcher_arg("--suffix", required=True)

    def prepare(self):
        return Suffix(0, self.options.suffix)

    def block_mapper(self, split):
        return (block.split() for block in split)

    def key_mapper(self, tokens, counts, record_indexes):
        return tokens, [self.plan.prepared._replace(repeat_count=count) for count in counts]

    def block_combiner(self, first, second):
        return first._replace(repeat_count=first.repeat_count + second.repeat_count)

    def block_reducer(self, batches):
        for words, suffixes in batches:
            yield words, [word + s.text * s.repeat_count for word, s in zip(words, suffixes)]

if __name__ == "__main__":
    AppendSuffixes.run()
"""


def test_named_tuples_and_a_required_driver_option(cluster, tmp_path):
    args = ["--suffix", "!", f"-D{REDUCER_COUNT}=2"]
    result = cluster.run_job_source(tmp_path, NAMED_TUPLE_JOB, *args, stdin=b"b a b c")
    assert result.stdout == b"a!\nb!!\nc!\n", result.stderr


def test_tasks_have_the_drivers_packages_and_unlimited_counters(cluster, tmp_path):
    job_path = write_job_file(tmp_path, "import psutil" + COUNTING_JOB)
    stdin = b"".join(b"%d\n" % number for number in range(150))
    inline = spawn_job(job_path, stdin=stdin, env=build_environment(cluster.env))
    result = cluster.run_job(job_path, f"-D{REDUCER_COUNT}=2", stdin=stdin)
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    assert (result.stdout, get_report_lines(result)) == (inline.stdout, get_report_lines(inline))
    assert len(get_report_lines(result)) == 301


@pytest.mark.extended
def test_the_documented_join_and_the_location_of_its_error(cluster, tmp_path):
    installation.save_documented_jobs(tmp_path)
    files = {"customers": b"1,Ann\n2,Bob\n", "orders": b"2,ink\n1,pen\n", "_bad": b"1,a\n2\n"}
    uri = cluster.upload_input(write_files(tmp_path / "in", files))
    result = cluster.run_job(tmp_path / "join.py", uri)
    assert result.stdout == b"Ann\tpen\nBob\tink\n", result.stderr
    error = cluster.run_job(
        tmp_path / "join.py", "-q", *ONE_ATTEMPT, f"{uri}/_bad"
    ).get_error_line()
    assert error.endswith("(join.py, line 12; input line 2: '2')") and f"{uri}/_bad" in error


@pytest.mark.extended
def test_the_documented_streaming_commands(cluster, tmp_path):
    for name in ("jobs", "fixtures"):
        (tmp_path / name).symlink_to(ROOT / name)
    page = (ROOT / "docs/by-hand.md").read_text("utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    env = build_environment(cluster.env)
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{env['PATH']}"
    result = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True)
    inline = spawn_job("wordcount", FIXTURES / "wordcount")
    assert (result.returncode, inline.exit_status) == (0, 0), result.stderr
    count_lines = [line for line in result.stdout.splitlines(keepends=True) if b"\t" in line]
    assert b"".join(count_lines) == inline.stdout * 2
