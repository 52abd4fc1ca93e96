"""mrjob's methods, which process one record per call, in subclasses of `streamjobs.Job`."""

import ast
import os
import shlex
import sys

import pytest
from mrjob.protocol import JSONProtocol, PickleProtocol

from helpers import per_line_jobs as jobs
from helpers.job_files import build_environment, write_job_file
from helpers.run_configs import MANY_SPLITS, RUNNERS, RunConfig
from helpers.running import ROOT, get_job_output, run_job, spawn_job, write_files
from streamjobs import Job

TEXT = b"b a b\nc b a\ncaf\xe9 b\n"
WORD_COUNTS = b"a\t2\nb\t4\nc\t1\ncaf\xe9\t1\n"


class CustomProtocols(jobs.CountWithCombiner):
    INTERNAL_PROTOCOL = PickleProtocol
    OUTPUT_PROTOCOL = JSONProtocol

    def mapper(self, _, line):
        yield None, len(line)


class Grep(Job):
    def mapper(self, _, line):
        if "c" in line:
            yield None, line


class HeaderFromReducerInit(jobs.CountWords):
    def reducer_init(self):
        yield "word", "count"


class FirstValue(Job):
    """Its reducer does not exhaust the iterator of values."""

    def mapper(self, _, line):
        for word in line.split():
            yield ("key", len(word)), word

    def reducer(self, key, words):
        yield key[1], ascii(next(words))


class EvaluateLines(Job):
    """Outputs the value of each input line, which is a Python literal."""

    def reducer(self, _, lines):
        for line in lines:
            yield "key", ast.literal_eval(line)


def spawn_job_file(directory, job_class, *args, stdin=b""):
    """Run a subclass of `job_class` from a job file in `directory`, and return its JobResult.

    TMPDIR's name has glob and shell metacharacters. Assert that the run leaves it empty.
    """
    source = (
        f"import streamjobs, {job_class.__module__}\n"
        f"class MyJob({job_class.__module__}.{job_class.__name__}): pass\n"
        "MyJob.run()\n"
    )
    script = write_job_file(directory, source)
    temp_directory = directory / "a [b] 'c' $(d)"
    temp_directory.mkdir()
    env = build_environment({**os.environ, "TMPDIR": str(temp_directory)}, ROOT / "tests")
    result = spawn_job(script, *args, stdin=stdin, cwd=directory, env=env)
    assert os.listdir(temp_directory) == []
    return result


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    "config",
    [RunConfig(), RunConfig(memory_limit=1), MANY_SPLITS],
    ids=["one-split", "low-memory", "many-splits"],
)
@pytest.mark.parametrize(
    ("job_class", "expected"),
    [
        (jobs.CountWords, WORD_COUNTS),
        (jobs.CountWithCombiner, WORD_COUNTS),
        (CustomProtocols, b"null\t16\n"),
        (jobs.MostFrequentWord, b"4\tb\n"),
        (Grep, b"c b a\ncaf\xe9 b\n"),
        (jobs.MaxWordLength, b"longest\t4\n"),
        (HeaderFromReducerInit, b"word\tcount\n" + WORD_COUNTS),
        (FirstValue, b"1\t'a'\n4\t'caf\\udce9'\n"),
        (jobs.SameAttributeInEveryPhase, b"mrM\t1200\n"),
        (jobs.ReducerAfterBlockMapper, b"2\ta\n4\tb\n1\tc\n1\tcaf\xe9\n"),
    ],
)
def test_job_output(runner, config, job_class, expected):
    assert config.get_output(job_class, [TEXT], "-r", runner) == expected


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("config", [RunConfig(), MANY_SPLITS], ids=["one-split", "many-splits"])
def test_mapper_init_and_final_run_once_per_split(runner, config):
    files = [b"header\n" + b"row\n" * row_count for row_count in (9, 0, 2)] + [b""]
    output = config.get_output(jobs.CountRowsPerFile, files, "-r", runner)
    assert output == b"000\t9\n001\t0\n002\t2\n003\t0\n"


@pytest.mark.parametrize("runner", RUNNERS)
def test_summary_includes_job_counters(runner):
    assert run_job(jobs.CountWithCombiner, "-r", runner, stdin=TEXT) == (
        0,
        WORD_COUNTS,
        "per_line_jobs: 3 records read, 4 written\n  4 words: combined\n  8 words: seen\n",
    )


def test_mapper_can_be_called_without_a_runner():
    job = jobs.CountWords([]).sandbox()
    assert list(job.mapper(None, "a")) == [("a", 1)]
    assert job.stderr.getvalue() == b"reporter:counter:words,seen,1\n"


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("{'é': (1, None), 'b': 'x\\ny'}", '{"é": [1, null], "b": "x\\ny"}'),
        ("{2, 1}", "[1, 2]"),
        ("b'bytes'", "bytes"),
    ],
)
def test_containers_are_written_as_json(literal, expected):
    output = get_job_output(EvaluateLines, stdin=literal.encode())
    assert output.decode() == f"key\t{expected}\n"


@pytest.mark.parametrize("literal", [rb"'a\nb'", rb"'a\rb'"])
def test_line_break_in_an_output_value_is_rejected(literal):
    assert "set OUTPUT_PROTOCOL" in run_job(EvaluateLines, stdin=literal).get_error_line()


def test_text_keys_are_sorted_in_byte_order():
    output = get_job_output(jobs.CountWords, stdin='é z "q a\\ a\x01 a 10 9'.encode())
    assert output.decode().split()[::2] == ['"q', "10", "9", "a", "a\x01", "a\\", "z", "é"]


@pytest.mark.parametrize(
    "runner_args",
    [["-r", "inline"], ["-r", "local"], ["-r", "local", "--setup", "true"]],
    ids=["inline", "local", "setup"],
)
def test_files_options_and_jobconf_reach_tasks_without_shell_expansion(runner_args, tmp_path):
    value = '-it\'s "$(touch x)" `y` é;*'
    write_files(tmp_path, {"in": b'{"id": "a"}', value: b"Ann"})
    args = ["--names", value, "--caption", value, "--cmdenv", f"MY_VARIABLE={value}"]
    assert spawn_job_file(tmp_path, jobs.ReportTaskSettings, "-q", *runner_args, *args, "in") == (
        0,
        f"a\tAnn\nfile\tin\noption\t{value}\nsetting\tfrom the job\nvariable\t{value}\n".encode(),
        "",
    )


def test_setup_commands_run_before_each_task(tmp_path):
    write_files(tmp_path, {"env.sh": b"export GREETING=hello; echo noise"})
    args = ["-r", "local", "--setup", ". env.sh#"]
    result = spawn_job_file(tmp_path, jobs.AppendGreeting, *args, stdin=b"a")
    assert (result.exit_status, result.stdout) == (0, b"a\thello\n"), result.stderr


def test_python_bin_runs_the_tasks(tmp_path):
    args = ["-r", "local", "--python-bin", shlex.join(["env", "GREETING=hi there", sys.executable])]
    result = spawn_job_file(tmp_path, jobs.AppendGreeting, *args, stdin=b"a")
    assert (result.exit_status, result.stdout) == (0, b"a\thi there\n"), result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--setup", "exit 3"], "a task or its --setup exited with 3"),
        (["--setup", "true"], "the mapper failed on standard input: KeyError: 'GREETING' ("),
        (["--files", "missing"], "missing: no such file"),
        (
            ["--python-bin", "no-python"],
            "no-python is missing or older than 3.9 where tasks run: "
            "name another with --python-bin",
        ),
    ],
    ids=["setup-fails", "mapper-fails-after-setup", "missing-file", "missing-python"],
)
def test_task_startup_failure_is_reported(args, message, tmp_path):
    result = spawn_job_file(tmp_path, jobs.AppendGreeting, "-r", "local", *args, stdin=b"a")
    assert (result.exit_status, result.stdout) == (1, b"")
    assert result.stderr.splitlines()[-1].startswith(f"my_job: {message}")


class FailingJob(Job):
    def mapper(self, _, line):
        if line == "exit":
            sys.exit()
        yield int(line), None

    def reducer(self, number, _):
        yield 1 // number, None


class CommandMapper(Job):
    def mapper_cmd(self):
        return "cat"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("job_class", "line", "message"),
    [
        (FailingJob, b"x", "the mapper failed on standard input: ValueError: invalid literal"),
        (FailingJob, b"exit", "the mapper failed on standard input: SystemExit"),
        (FailingJob, b"0", "the reducer failed: ZeroDivisionError: "),
        (CommandMapper, b"", "a job's steps must be all BlockStep or all MRStep"),
    ],
)
def test_job_error_is_reported_in_one_line(runner, job_class, line, message):
    error = run_job(job_class, "-r", runner, stdin=line).get_error_line()
    assert error.startswith(f"test_per_line_jobs: {message}")


def test_error_includes_the_source_line_and_the_input_record():
    error = run_job(FailingJob, stdin=b"1\n2\nthree\n").get_error_line()
    line_number = FailingJob.mapper.__code__.co_firstlineno + 3
    assert error.endswith(f"(test_per_line_jobs.py, line {line_number}; input line 3: 'three')")
    assert run_job(FailingJob, stdin=b"0").get_error_line().endswith("; key 0)")
