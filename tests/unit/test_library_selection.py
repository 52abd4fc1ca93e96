"""A task imports the node's own copy of a library if that works, and else the shipped one."""

import importlib
import re
import sys

import pytest

from helpers.running import ROOT, write_files
from streamjobs.errors import JobError
from streamjobs.mapreduce.library_selection import MINIMUM_VERSIONS, Library, select_libraries

WORKING = b"__version__ = '10.0'"
OLD = b"__version__ = '1.26.4'"
BROKEN = b"raise RuntimeError('built for X86_V3')"
CRASHING = b"import os; os.kill(os.getpid(), 9)"


@pytest.fixture
def select_sample(tmp_path, monkeypatch):
    """Return a function that starts a task with two copies of `sample`, and returns its choice."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(MINIMUM_VERSIONS, "sample", "2")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module_path = [str(tmp_path / "own"), *sys.path]

    def start_task(own=None, shipped=None, needed_by="a.parquet"):
        files = {"own/sample.py": own, "shipped/sample.py": shipped}
        write_files(tmp_path, {path: source for path, source in files.items() if source})
        monkeypatch.setattr(sys, "path", module_path.copy())
        importlib.invalidate_caches()
        try:
            select_libraries([Library("sample", needed_by, ["shipped"], "cp399-linux")])
            return importlib.import_module("sample").__file__.split("/")[-2]
        finally:
            sys.modules.pop("sample", None)

    return start_task


@pytest.mark.parametrize(
    ("own", "expected"),
    [(WORKING, "own"), *((source, "shipped") for source in (None, OLD, BROKEN, CRASHING))],
)
def test_the_nodes_own_copy_comes_first_if_it_works(select_sample, own, expected):
    assert select_sample(own, WORKING) == expected


@pytest.mark.parametrize(
    ("own", "shipped", "causes"),
    [
        (None, None, "it is not installed, and the driver has no copy"),
        (OLD, BROKEN, "1.26.4 is older than 2.*for cp399-linux.*RuntimeError: built for X86_V3"),
    ],
)
def test_without_a_working_copy_the_error_has_both_causes(select_sample, own, shipped, causes):
    pattern = f"^a.parquet needs sample, .*{causes}.*--python-bin.*pip install 'sample>=2'"
    with pytest.raises(JobError, match=pattern):
        select_sample(own, shipped)


def test_an_optional_library_that_is_too_old_cannot_be_imported(select_sample):
    with pytest.raises(ImportError):
        select_sample(OLD, CRASHING, needed_by="")
    with pytest.raises(JobError, match="killed by SIGKILL"):  # and not the stored choice
        select_sample()


def test_a_node_probes_again_only_when_its_own_copy_changes(select_sample, tmp_path):
    counting = WORKING + b"\nwith open('imports', 'a') as file: file.write('x')"
    assert select_sample(OLD, counting) == "shipped"
    assert select_sample() == "shipped"
    assert (tmp_path / "imports").read_text() == "xxx"  # one probe and two tasks
    assert select_sample(WORKING) == "own"


def test_minimum_versions_are_those_of_the_package():
    declared = dict(re.findall(r"([\w-]+)>=([\d.]+)", (ROOT / "setup.cfg").read_text()))
    for module_name, version in MINIMUM_VERSIONS.items():
        assert declared[module_name] == version
