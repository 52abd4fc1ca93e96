"""--stats and --plot destroy no other file, and are replaced atomically."""

import json
import os
import resource
import subprocess

import pytest

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.running import build_command, get_job_output, run_job, spawn_job, write_files
from wordcount import WordCount

FILES = {"in.svg": b"time\n2021-03-13\n", "other.png": b"a\n", "my.conf": b"runners: {}\n"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, FILES))
    os.symlink("in.svg", "link.svg")
    os.link("in.svg", "hard.svg")


@pytest.mark.parametrize(
    ("job", "args", "message"),
    [
        (Earthquakes, "--plot in.svg", "is part of the input: choose another --plot"),
        (Earthquakes, "--magnitude-bins 1 --plot link.svg", "is part of the input"),
        (Earthquakes, "--plot hard.svg", "is part of the input"),
        (Earthquakes, "--plot new.png --stats ./new.png", "--plot and --stats both name"),
        (WordCount, "--stop-words other.png --stats other.png", "is part of the input"),
        (Dedup, "--exclude other.png --stats other.png", "is part of the input"),
        (Dedup, "--files other.png#list --stats other.png", "is part of the input"),
        (Dedup, "-c my.conf --stats my.conf", "is part of the input"),
        (Dedup, "-o out --stats out", "is in the output directory"),
        (Earthquakes, "-o out --plot out/a.png", "is in the output directory"),
    ],
)
def test_a_report_replaces_no_file_of_the_run(tmp_path, job, args, message):
    names = sorted(os.listdir())
    assert message in run_job(job, *args.split(), "in.svg").get_error_line()
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES
    assert sorted(os.listdir()) == names


def test_a_report_does_not_replace_redirected_output(tmp_path):
    with open("out.txt", "wb") as file:
        argv = build_command("dedup", "--stats=out.txt", "in.svg")
        process = subprocess.run(argv, stdout=file, stderr=subprocess.PIPE)
        assert b"is also standard output" in process.stderr
        subprocess.run(
            build_command("dedup", "-q", "--stats=/dev/stdout", "other.png"), stdout=file
        )
    line, _, stats = (tmp_path / "out.txt").read_text().partition("\n")
    assert (line, json.loads(stats)["records_read"]) == ("a", 1)


@pytest.mark.parametrize("option", ["--stats", pytest.param("--plot", marks=pytest.mark.slow)])
def test_a_failed_write_leaves_the_old_file_or_none(tmp_path, option):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (120, 120))

    names = sorted(os.listdir())
    for path in "other.png", "new.png":
        result = spawn_job("earthquakes", "-q", option, path, "in.svg", preexec_fn=limit_file_size)
        assert result.exit_status == 1 and result.stderr.endswith(f"{path}: File too large\n")
    assert (tmp_path / "other.png").read_bytes() == FILES["other.png"]
    assert sorted(os.listdir()) == names


def test_a_replaced_report_keeps_its_mode_and_its_link(tmp_path):
    os.chmod("other.png", 0o600)
    os.symlink("other.png", "stats.json")
    get_job_output(Dedup, "--stats=stats.json", "in.svg")
    assert json.loads((tmp_path / "other.png").read_text())["records_read"] == 2
    assert os.stat("other.png").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("runner_name", ["inline", "local"])
def test_make_runner_writes_reports_and_logs_warnings(tmp_path, caplog, runner_name):
    (tmp_path / "in.svg").write_text("time,id\n2021-03-13,a\n2021-03-13,b\nsoon,c\n")
    job = Earthquakes(["--no-conf", "-r", runner_name, "--stats=s.json", "--plot=p.png", "in.svg"])
    with job.make_runner() as runner:
        runner.run()
    assert json.loads((tmp_path / "s.json").read_text())["records_read"] == 3
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "1 row with no readable date was left out" in caplog.text


def test_control_characters_in_file_names_are_escaped(tmp_path):
    name, escaped = "a\x1b[2J\n\r\x9b\u202e.csv", r"a\x1b[2J\n\r\x9b\u202e.csv"
    assert run_job(Dedup, name).get_error_line().startswith(f"dedup: {escaped}: no such file")
    (tmp_path / name).write_text("time,id\n2021-03-13,a\n2021-03-13,b\nsoon,c\n")
    assert run_job(Earthquakes, "-q", name).stderr.endswith(f" in {escaped}\n")
    assert (
        run_job(Dedup, "--key=x", name)
        .get_error_line()
        .startswith(f"dedup: {escaped} has no column")
    )
    assert escaped in spawn_job("dedup", f"--{name}").stderr
