"""Builds and installs the project offline, and extracts the example jobs from the docs."""

import re
import shutil
import subprocess
import sys
import sysconfig

from helpers.running import ROOT, write_files

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE_OPTIONS = ["--no-deps", "--no-index", "--no-build-isolation"]
JOB_GUIDE = ROOT / "docs/writing-a-job.md"


def copy_source(directory):
    """Copy the files that a build needs to `directory`, and return `directory`."""
    for name in ("jobs", "conf"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    return directory


def build_wheel(directory, requirement=None):
    """Build a wheel under `directory`, and return its path.

    `requirement` is a pip requirement such as a git URL. The default is a copy of the checkout.
    """
    requirement = requirement or copy_source(directory / "source")
    wheel_directory = directory / "dist"
    subprocess.run(
        [*PIP, "wheel", *OFFLINE_OPTIONS, "-w", wheel_directory, requirement], check=True
    )
    [wheel] = wheel_directory.iterdir()
    return wheel


def create_bare_python(directory):
    """Create a virtual environment with no packages in `directory`, and return its interpreter."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    return directory / "bin/python"


def install_wheel(directory, wheel):
    """Install `wheel` in a new virtual environment under `directory`, and return its bin/.

    A .pth file gives the environment the dependencies of the one that runs the tests.
    """
    venv = directory / "venv"
    python = create_bare_python(venv)
    subprocess.run([*PIP, "--python", python, "install", *OFFLINE_OPTIONS, wheel], check=True)
    [site_packages] = venv.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


def install_distribution(directory, name, files, version="1.0", requirements=()):
    """Write `files` to `directory`, with the metadata that pip would give them. Return it."""
    metadata = [f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requirements]
    prefix = f"{name.replace('-', '_')}-{version}.dist-info"
    files = {
        **files,
        f"{prefix}/METADATA": "\n".join(metadata).encode(),
        f"{prefix}/WHEEL": b"Tag: py3-none-any\n",
    }
    record = "".join(f"{path},,\n" for path in files)
    return write_files(directory, {**files, f"{prefix}/RECORD": record.encode()})


def save_documented_jobs(directory):
    """Write each Python block of JOB_GUIDE to `directory`, under the `NAME.py` that precedes it."""
    guide = JOB_GUIDE.read_text("utf-8")
    for file_name, source in re.findall(r"`(\w+\.py)`[^`]*```python\n(.*?)```", guide, re.S):
        (directory / file_name).write_text(source)


def save_example_job(directory):
    """Write JOB_GUIDE's jobs to `directory`. Return hosts.py's path, stdin and expected stdout."""
    save_documented_jobs(directory)
    guide = JOB_GUIDE.read_text("utf-8")
    line, expected = re.search(r"\$ echo '(.*)' \| python hosts.py.*\n([^`]*)```", guide).groups()
    return directory / "hosts.py", f"{line}\n".encode(), expected.encode()
