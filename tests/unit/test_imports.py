"""Rules on the structure of the code: the direction of imports, and the methods of a job file."""

import ast

import pytest

from helpers.running import ROOT

JOBS_DIRECTORY = ROOT / "jobs"
# A module of one of these subpackages may import only from that one and from earlier ones.
LAYERS = ["io", "mapreduce", "cluster", "runners", "formats", "job", "seismic", "similarity"]


def parse_file(path):
    return ast.parse(path.read_text("utf-8"))


def find_imports(path):
    """Yield the dotted name of each import in the file `path`. `from a import b` yields "a.b"."""
    for node in ast.walk(parse_file(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def get_layer_index(dotted_name):
    """Return the index in LAYERS of the layer that contains `dotted_name`, or -1 if none does."""
    for index, layer in enumerate(LAYERS):
        if dotted_name.split(".")[:2] == ["streamjobs", layer]:
            return index
    return -1


def test_no_layer_imports_a_later_layer():
    violations = []
    for path in JOBS_DIRECTORY.glob("streamjobs/**/*.py"):
        module_name = ".".join(path.relative_to(JOBS_DIRECTORY).with_suffix("").parts)
        for imported_name in find_imports(path):
            if 0 <= get_layer_index(module_name) < get_layer_index(imported_name):
                violations.append((module_name, imported_name))
    assert violations == []


def test_no_test_module_is_imported():
    """Code that test modules share belongs in tests/helpers/."""
    test_module_names = {path.stem for path in ROOT.glob("tests/**/test_*.py")}
    violations = []
    for path in ROOT.glob("tests/**/*.py"):
        for imported_name in find_imports(path):
            if test_module_names.intersection(imported_name.split(".")):
                violations.append((path.name, imported_name))
    assert violations == []


@pytest.mark.parametrize("job_name", ["dedup", "wordcount", "earthquakes"])
def test_job_file_has_one_mapper_one_combiner_and_one_reducer(job_name):
    phases = ["mapper", "combiner", "reducer"]
    nodes = ast.walk(parse_file(JOBS_DIRECTORY / f"{job_name}.py"))
    function_names = [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
    assert [name for name in function_names if any(phase in name for phase in phases)] == phases
