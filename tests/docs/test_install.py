"""The project can be installed from a wheel or a git URL, and runs outside the checkout."""

import subprocess
import zipfile

import pytest

from helpers import installation
from helpers.run_configs import RUNNERS
from helpers.running import FIXTURES, ROOT, spawn_job

pytestmark = pytest.mark.slow  # the fixtures build and install a wheel


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    return installation.build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def bin_directory(wheel_path, tmp_path_factory):
    """The bin/ of a virtual environment in which the wheel is installed."""
    return installation.install_wheel(tmp_path_factory.mktemp("installed"), wheel_path)


def list_wheel(path):
    with zipfile.ZipFile(path) as wheel:
        return wheel.namelist()


def test_wheel_has_every_source_file_in_one_top_level_package(wheel_path):
    expected = {"streamjobs/py.typed"}
    for path in [*ROOT.glob("jobs/**/*.py"), *ROOT.glob("conf/**/*")]:
        if path.is_file():
            relative_path = path.relative_to(ROOT).as_posix()
            expected.add("streamjobs/" + relative_path.removeprefix("jobs/streamjobs/"))
    assert {name for name in list_wheel(wheel_path) if ".dist-info/" not in name} == expected


def test_wheel_from_a_git_url_has_the_same_files(wheel_path, tmp_path):
    repository = installation.copy_source(tmp_path / "source")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for args in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *args], check=True, capture_output=True)
    git_wheel_path = installation.build_wheel(tmp_path, f"git+{repository.as_uri()}")
    assert list_wheel(git_wheel_path) == list_wheel(wheel_path)


@pytest.mark.parametrize("job_name", ["dedup", "wordcount", "earthquakes"])
def test_installed_command_matches_the_job_file(bin_directory, tmp_path, job_name):
    expected = spawn_job(job_name, FIXTURES / job_name)
    assert expected.exit_status == 0, expected.stderr
    assert expected.stdout != b""
    argv = [bin_directory / "streamjobs", job_name, "-r", "local", FIXTURES / job_name]
    assert subprocess.check_output(argv, cwd=tmp_path) == expected.stdout


@pytest.mark.parametrize("runner", RUNNERS)
def test_documented_job_runs_with_the_installed_package(bin_directory, tmp_path, runner):
    script, stdin, expected = installation.save_example_job(tmp_path)
    argv = [bin_directory / "python", script, "-r", runner]
    assert subprocess.check_output(argv, input=stdin, cwd=tmp_path) == expected
