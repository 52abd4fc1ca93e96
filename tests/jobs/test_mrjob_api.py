"""Running and configuring the jobs through mrjob's documented API."""

import io
import os
import subprocess
import sys

import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS
from helpers.running import (
    FIXTURES,
    FORCE_ARROW_ARG,
    REDUCER_COUNT,
    ROOT,
    get_job_output,
    spawn_job,
)
from wordcount import WordCount


@pytest.mark.parametrize("runner_name", RUNNERS)
def test_make_runner_cat_output_and_counters(runner_name):
    job = Dedup(["--no-conf", "-r", runner_name, f"-D{REDUCER_COUNT}=2"])
    job.sandbox(io.BytesIO(b"b\na\nb\n"))
    with job.make_runner() as runner:
        runner.run()
        assert list(job.parse_output(runner.cat_output())) == [(None, "a"), (None, "b")]
        assert runner.counters() == [
            {"left out": {"duplicates": 1}, "records": {"read": 3, "written": 2}}
        ]
        output_directory = runner.get_output_dir()
        assert sorted(os.listdir(output_directory)) == ["part-00000", "part-00001"]
    assert not os.path.exists(output_directory)
    assert (job.stdout.getvalue(), job.stderr.getvalue()) == (b"", b"")


def test_counters_are_reported_per_step():
    with WordCount(["--no-conf", "--top=2", str(FIXTURES / "wordcount")]).make_runner() as runner:
        runner.run()
        assert runner.counters() == [{"records": {"read": 5}}, {"records": {"written": 2}}]


def test_runner_rejects_cat_output_before_run_and_a_second_run():
    with Dedup(["--no-conf"]).sandbox().make_runner() as runner:
        with pytest.raises(ValueError, match="Run the job before"):
            list(runner.cat_output())
        runner.run()
        with pytest.raises(ValueError, match="already ran"):
            runner.run()


@pytest.mark.parametrize("runner_name", RUNNERS)
def test_run_restores_environment_working_directory_and_sys_path(runner_name):
    initial_state = dict(os.environ), os.getcwd(), list(sys.path)
    get_job_output(Dedup, "-r", runner_name, "--cmdenv", "A=1", "-D", "b=2", stdin=b"a")
    assert (dict(os.environ), os.getcwd(), sys.path) == initial_state


@pytest.mark.parametrize("job_name", ["dedup", "wordcount", "earthquakes"])
def test_local_runner_forks_from_a_single_threaded_driver(job_name):
    # setup.cfg ignores fork's DeprecationWarning, because the pytest process has other threads.
    env = {**os.environ, "PYTHONWARNINGS": "always:This process:DeprecationWarning"}
    result = spawn_job(job_name, "-q", "-r", "local", FORCE_ARROW_ARG, FIXTURES / job_name, env=env)
    assert (result.exit_status, result.stderr) == (0, "")


@pytest.mark.parametrize("runner_name", RUNNERS)
@pytest.mark.parametrize("conf_source", ["option", "environment"])
def test_local_conf_section_applies_to_both_runners(runner_name, conf_source, tmp_path):
    conf_path = tmp_path / "mrjob.conf"
    conf_path.write_text(f"runners:\n  local:\n    jobconf:\n      {REDUCER_COUNT}: 2\n")
    args = ["-r", runner_name, "-o", tmp_path / "out"]
    env = {**os.environ, "MRJOB_CONF": ""}
    if conf_source == "option":
        args += ["-c", conf_path]
    else:
        env["MRJOB_CONF"] = str(conf_path)
    assert spawn_job("dedup", *args, env=env) == (0, b"", "dedup: 0 records read, 0 written\n")
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001"]


def test_default_conf_is_found_from_any_working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streamjobs.runners.base.find_mrjob_conf", lambda: None)
    with Dedup([]).sandbox().make_runner() as runner:
        assert runner.conf_paths == [str(ROOT / "conf" / "mrjob.conf")]


def test_import_leaves_no_distutils_stub_in_sys_modules():
    code = "import sys, streamjobs; print([m for m in sys.modules if m.startswith('distutils')])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "jobs") == b"[]\n"
