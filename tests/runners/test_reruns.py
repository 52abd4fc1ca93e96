"""A nightly run whose output is inside its --exclude directory, or whose input has no files."""

import os
from pathlib import Path

import pytest

from dedup import Dedup
from helpers.output_job import DropRepeats
from helpers.running import get_job_output, run_job, write_files
from helpers.trees import read_tree


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_night(exclude, output, stdin):
    args = [arg.replace("CWD", os.getcwd()) for arg in (f"--exclude={exclude}", "-o", output)]
    get_job_output(Dedup, *args, "--overwrite", stdin=stdin)


@pytest.mark.parametrize(
    ("exclude", "parent"),
    [
        ("clean", "clean"),
        ("clean/", "CWD/clean"),
        ("CWD/clean//", "./x/../clean/"),
        ("file://CWD/clean", "file://CWD/clean"),
        ("link", "clean"),
        ("clean", "link"),
        ("clean/dt=*", "clean"),
        ("link/dt=[0-9]/", "CWD/clean"),
        ("c*/*/part-*", "clean"),
        ("clean/**", "clean"),
        ("clean/**/part-0000?", "clean"),
    ],
)
def test_each_night_can_be_rerun(exclude, parent):
    os.symlink("clean", "link")
    for _ in range(2):
        run_night(exclude, f"{parent}/dt=1/", b"a\nb\n")
    for _ in range(2):
        run_night(exclude, f"{parent}/dt=10", b"b\nc\n")
    run_night(exclude.replace("[0-9]", "*"), f"{parent}/dt=1", b"a\nb\nc\n")
    parts = {name: data for name, data in read_tree("clean").items() if data}
    assert parts == {"dt=1/part-00000": b"a\nb\n", "dt=10/part-00000": b"c\n"}


def test_links_to_the_output_are_not_side_input(tmp_path):
    write_files(tmp_path, {"clean/dt=0/part-00000": b"a\n", "disk/1/part-00000": b"b\n"})
    os.symlink("../disk/1", "clean/dt=1")
    os.symlink("dt=1/part-00000", "clean/latest")
    run_night("clean", "clean/dt=1", b"a\nb\n")
    assert read_tree("disk/1") == {"_SUCCESS": b"", "part-00000": b"b\n"}


def test_a_directory_with_glob_characters_is_literal():
    for _ in range(2):
        run_night("clean[1]", "clean[1]/dt=1", b"a\n")
    assert read_tree("clean[1]/dt=1")["part-00000"] == b"a\n"


@pytest.mark.parametrize("exclude", ["clean", "link/", "clean/*", "clean/**", "clean/part-00000"])
def test_output_that_is_the_exclude_directory_is_not_replaced(exclude):
    os.symlink("clean", "link")
    run_night("clean", "clean", b"a\n")
    result = run_job(Dedup, "--exclude", exclude, "-o", "clean", "--overwrite", stdin=b"b\n")
    assert "the output directory clean overlaps the input" in result.get_error_line()
    assert read_tree("clean")["part-00000"] == b"a\n"


@pytest.mark.parametrize(
    "exclude", ["clea", "clean/dt=0", "clean/day=*", "clean/*/*.csv", "clean/dt=1/a", "other/**"]
)
def test_a_missing_path_that_would_not_read_the_output_is_an_error(exclude):
    error = run_job(Dedup, "--exclude", exclude, "-o", "clean/dt=1").get_error_line()
    assert error == f"dedup: {exclude}: no such file or directory"


@pytest.mark.parametrize("main_input", ["clean", "clean/dt=1", "clean/dt=*"])
def test_main_input_is_still_protected(main_input):
    run_night("clean", "clean/dt=1", b"a\n")
    result = run_job(Dedup, main_input, "--exclude=clean", "-o", "clean/dt=1", "--overwrite")
    assert "overlaps the input" in result.get_error_line()


@pytest.mark.parametrize("side_input", ["clean", "link/", "clean/*", "clean/**/*.jsonl"])
def test_a_side_output_inside_side_input_is_refused(side_input):
    os.symlink("clean", "link")
    args = ["--side-input", side_input, "-o", "clean/dt=1", "--dropped=clean/audit/dt=1"]
    assert run_job(DropRepeats, *args).get_error_line() == (
        f"output_job: --dropped clean/audit/dt=1 is inside {side_input}, so a later run would read "
        "it as input: choose another"
    )


def test_a_side_output_may_have_a_name_that_side_input_skips():
    args = ["--side-input=clean", "-o", "clean/dt=1", "--dropped=clean/_audit", "--overwrite"]
    for _ in range(2):
        get_job_output(DropRepeats, *args, stdin=b"1\n1\n")
    assert read_tree("clean/_audit")["part-00000.jsonl"] == b"1\r\n"


@pytest.mark.parametrize("input_files", [{}, {"_SUCCESS": b""}])
@pytest.mark.parametrize("existing", ["out", "side"])
def test_input_with_no_files_replaces_nothing(tmp_path, input_files, existing):
    write_files(tmp_path / "in", input_files)
    write_files(tmp_path, {"keys": b"1\n", f"{existing}/part-00000": b"old\n"})
    args = ["in", "--side-input=keys", "-o", "out", "--dropped=side", "--overwrite"]
    error = run_job(DropRepeats, *args).get_error_line()
    assert f"the input has no files, so --overwrite will not replace {existing}: " in error
    assert read_tree(existing) == {"part-00000": b"old\n"}
    Path(existing, "part-00000").unlink()
    get_job_output(DropRepeats, *args)
    assert read_tree("side") == {"_SUCCESS": b"", "part-00000.jsonl": b""}
