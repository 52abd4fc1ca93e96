"""A task's environment on one machine: its streams, directory, variables and settings."""

import json

import pytest
from mrjob.compat import jobconf_from_env

from helpers.job_files import PRINTING_JOB, build_environment, write_job_file
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, spawn_job, write_files
from streamjobs import Job

TWO_TASKS_EACH = [f"-D{SPLIT_SIZE}=2", f"-D{REDUCER_COUNT}=2"]
RUNNER_ARGS = [["-r", "inline"], ["-r", "local"], ["-r", "local", "--setup=true"]]
every_runner = pytest.mark.parametrize("runner", RUNNER_ARGS, ids=["inline", "local", "setup"])

EVALUATING_JOB = """
import importlib, os, time
from streamjobs import Job

class Evaluating(Job):
    def mapper(self, _, line):
        yield None, eval(line)

if __name__ == "__main__":
    Evaluating.run()
"""


def evaluate_in_mapper(directory, expression, *args):
    job = write_job_file(directory, EVALUATING_JOB)
    return spawn_job(job, "-q", *args, stdin=expression.encode(), env=build_environment())


@every_runner
def test_prints_go_to_standard_error(tmp_path, runner):
    job = write_job_file(tmp_path, PRINTING_JOB)
    result = spawn_job(job, *runner, stdin=b"a\na\n", env=build_environment())
    assert (result.exit_status, result.stdout) == (0, b"a\t2\n")
    for source in "prepare", "print", "the buffer", "job.stdout", "the descriptor", "a child":
        assert f"noise from {source}\n" in result.stderr


@pytest.mark.parametrize(
    ("phase", "stdin"), [("--mapper", b"a\n"), ("--combiner", b"a\t1\n"), ("--reducer", b"a\t1\n")]
)
def test_prints_of_a_standalone_task_go_to_standard_error(tmp_path, phase, stdin):
    job = write_job_file(tmp_path, PRINTING_JOB)
    result = spawn_job(job, phase, stdin=stdin, env=build_environment())
    assert result.stdout == b"a\t1\n" and "noise from print" in result.stderr


@every_runner
def test_each_task_has_its_own_directory(tmp_path, runner):
    lines = "os.mkdir('data') or 1\n" * 3
    assert evaluate_in_mapper(tmp_path, lines, *runner, *TWO_TASKS_EACH) == (0, b"1\n" * 3, "")


def test_setup_runs_in_each_tasks_own_directory(tmp_path):
    args = ["-r", "local", "--setup=mkdir data", *TWO_TASKS_EACH]
    result = evaluate_in_mapper(tmp_path, "os.path.isdir('data')\n" * 2, *args)
    assert result.stdout == b"True\n" * 2


@every_runner
def test_cmdenv_sets_the_module_path_and_the_time_zone(tmp_path, runner):
    library = write_files(tmp_path / "lib", {"helper.py": b"VALUE = 7"})
    args = [*runner, f"--cmdenv=PYTHONPATH={library}", "--cmdenv=TZ=JST-9"]
    expression = "importlib.import_module('helper').VALUE, time.localtime(0).tm_hour"
    assert evaluate_in_mapper(tmp_path, expression, *args) == (0, b"[7, 9]\n", "")


@pytest.mark.slow
def test_cmdenv_configures_the_interpreter_of_a_local_task(tmp_path):
    write_files(tmp_path, {"sibling.py": b""})
    expression = "[importlib.import_module(name) for name in ('sibling', 'sys')][1].flags.optimize"
    result = evaluate_in_mapper(tmp_path, expression, "-r", "local", "--cmdenv=PYTHONOPTIMIZE=1")
    assert result == (0, b"1\n", "")


def test_an_import_that_fails_in_a_task_is_reported(tmp_path):
    source = "import os\nif 'IN_TASK' in os.environ: import absent\n" + EVALUATING_JOB
    args = ["-q", "-r", "local", "--setup=export IN_TASK=1"]
    result = spawn_job(write_job_file(tmp_path, source), *args, env=build_environment())
    assert result.exit_status == 1
    assert "No module named 'absent': ship the module" in result.stderr.splitlines()[-1]


def test_a_job_class_runs_in_tasks_although_its_file_does_not_run_it(tmp_path):
    write_job_file(tmp_path, EVALUATING_JOB.partition("if __name__")[0], "library.py")
    driver = write_job_file(tmp_path, "import library\nlibrary.Evaluating.run()\n")
    result = spawn_job(
        driver, "-q", "-r", "local", "--setup=true", stdin=b"1+1", env=build_environment()
    )
    assert result == (0, b"2\n", "")


class TaskIdentifiers(Job):
    def describe_task(self):
        names = "job.id", "task.id", "task.attempt.id", "task.ismap", "task.partition"
        return [jobconf_from_env(f"mapreduce.{name}") for name in names]

    def mapper(self, _, line):
        yield line, self.describe_task()

    def reducer(self, _, map_tasks):
        for map_task in map_tasks:
            yield None, [map_task, self.describe_task()]


@pytest.mark.parametrize("runner_name", ["inline", "local"])
def test_task_identifiers(runner_name):
    args = ["-r", runner_name, "--label=nightly", "--owner=ann", *TWO_TASKS_EACH]
    lines = get_job_output(TaskIdentifiers, *args, stdin=b"a\nb\n").splitlines()
    tasks = [task for line in lines for task in json.loads(line)]
    job_ids, task_ids, attempt_ids, is_maps, partitions = zip(*tasks)
    assert len(set(job_ids)) == 1 and job_ids[0].startswith("nightly.ann.")
    assert len(set(task_ids)) == len(set(attempt_ids)) == 4
    assert (is_maps, partitions) == (("true", "false") * 2, ("0", "0", "1", "1"))
