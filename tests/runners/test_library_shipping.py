"""Which libraries the driver ships to a cluster, what their archives hold, and where they go."""

import importlib.metadata
import re
import sys
import zipfile

import pytest

from helpers.fake_cluster import run_on_fake_cluster
from helpers.installation import install_distribution
from helpers.job_files import build_environment, write_job_file
from helpers.running import run_job
from streamjobs import Job
from streamjobs.runners.distributions import Distribution, find_distributions
from streamjobs.runners.hadoop.library_cache import CACHE_DIRECTORY

JOB_TEMPLATE = """
from streamjobs import Job
from streamjobs.mapreduce.formats import InputFormat

class Format(InputFormat):
    can_use_arrow = {can_use_arrow}

class Sample(Job):
    LIBRARIES = {libraries}

    def input_format(self):
        return Format()

Sample.run()
"""


@pytest.fixture
def plan_job(tmp_path, monkeypatch):
    """Return a function that runs a job on the fake cluster, and returns its archives and run."""
    site = install_distribution(tmp_path / "site", "sample", {"sample.py": b""})
    monkeypatch.setenv("PYTHONPATH", build_environment({}, site)["PYTHONPATH"])

    def run_sample_job(*args, libraries=(), can_use_arrow=False, **cluster):
        source = JOB_TEMPLATE.format(libraries=libraries, can_use_arrow=can_use_arrow)
        run = run_on_fake_cluster(tmp_path, write_job_file(tmp_path, source), *args, **cluster)
        assert run.exit_status == 0, run.stderr
        archives = run.jobs[0]["settings"].get("tmparchives", "")
        uris = {
            name: uri for uri, name in re.findall(r"([^,]+)#streamjobs-library-(\w+)", archives)
        }
        return uris, run

    return run_sample_job


@pytest.mark.slow
def test_cached_libraries_cost_one_command(plan_job):
    no_uris, plain_run = plan_job()
    assert no_uris == {}
    uris, run = plan_job(libraries=["sample"], can_use_arrow=True)
    assert list(uris) == ["numpy", "sample", "pyarrow"]
    assert all(uri.startswith(f"{CACHE_DIRECTORY}/{name}-") for name, uri in uris.items())
    assert len(run.calls) == len(plain_run.calls) + 1
    small_input_uris, _ = plan_job(f"-Dstreamjobs.pyarrow.bytes={1 << 40}", can_use_arrow=True)
    assert small_input_uris == {}


@pytest.mark.parametrize(
    ("statuses", "cause"),
    [
        ({".": "755/bob/ann"}, "your home directory belongs to bob"),
        ({CACHE_DIRECTORY: "770/ann/name"}, f"other users can write to {CACHE_DIRECTORY}"),
        ({".": None}, "Permission denied"),
    ],
)
def test_without_a_private_cache_the_job_carries_what_it_needs(plan_job, statuses, cause):
    uris, run = plan_job(libraries=["sample"], can_use_arrow=True, statuses=statuses)
    assert list(uris) == ["sample"] and uris["sample"].startswith("file:")
    assert cause in run.stderr


@pytest.mark.parametrize("libraries", ["numpy", ["numpy>=2"], [sys]])
def test_libraries_must_be_module_names(libraries):
    class Sample(Job):
        LIBRARIES = libraries

        def mapper(self, _, line):
            yield line, 1

    assert "LIBRARIES must be a list of module names" in run_job(Sample).get_error_line()


def test_an_archive_has_the_wheels_files_and_dependencies_have_their_own(tmp_path, monkeypatch):
    shipped = ["ns/first/__init__.py", "ns/first/tests/util.py", "first.libs/libz-1.so"]
    omitted = ["ns/first/tests/test_a.py", "ns/first/a.h", "ns/first/a.pyc", "../bin/first"]
    site, files = tmp_path / "site", dict.fromkeys(shipped + omitted, b"")
    requirements = ["Second.Lib>=1", "pytest; extra == 'test'", "absent; python_version < '3'"]
    install_distribution(site, "first", files, requirements=requirements)
    install_distribution(site, "second-lib", {"second.py": b""}, requirements=["first"])
    monkeypatch.syspath_prepend(site)
    first, second = find_distributions("ns.first")
    del sys.modules["ns"]
    assert (first.name, second.name) == ("first", "second-lib")
    with zipfile.ZipFile(first.write_zip(tmp_path)) as archive:
        metadata = ["first-1.0.dist-info/METADATA", "first-1.0.dist-info/WHEEL"]
        assert archive.namelist() == sorted(shipped + metadata)


def test_a_module_that_no_wheel_installed_has_no_distribution():
    for module_name in "json", "sys", "streamjobs", "absent", "absent.module":
        assert find_distributions(module_name) == []


def test_an_archives_name_depends_on_the_files_and_not_on_their_directory(tmp_path):
    def get_zip_name(directory_name, source):
        site = install_distribution(tmp_path / directory_name, "a", {"a.py": source}, "1!2+x")
        [metadata] = importlib.metadata.distributions(path=[str(site)])
        return Distribution(metadata).zip_name

    assert get_zip_name("x", b"") == get_zip_name("y", b"") != get_zip_name("z", b"edited")
    assert re.fullmatch(r"a-1_2_x-py3-none-any-\w{16}\.zip", get_zip_name("x", b""))
