"""The commands in the docs print what the docs show, and every option and link is valid."""

import os
import re
import subprocess
import sys

import pytest

from helpers import installation
from helpers.job_files import build_environment
from helpers.running import ROOT, spawn_job
from streamjobs.formats import InputFormat, OutputFormat, RankedFormat

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
SLOW_PAGE_NAMES = {"by-hand.md", "writing-a-job.md"}


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def find_options(text):
    """Return the set of long options in `text`, except --help."""
    return set(re.findall(r"--[a-z-]+", text)) - {"--help"}


def find_examples(page):
    """Return the (command, output) pairs of the console blocks in the Markdown file `page`.

    Commands that run make or need Hadoop are excluded.
    """
    examples = []
    for block in re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.S):
        for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            if not command.startswith("make") and "-r hadoop" not in command:
                examples.append((command, output))
    return examples


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if page.name in SLOW_PAGE_NAMES else ())
        for page in PAGES
        if find_examples(page)
    ],
    ids=lambda page: page.name,
)
def test_examples_print_the_documented_output(tmp_path, page):
    for name in ("jobs", "fixtures"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "docs").mkdir()
    installation.save_documented_jobs(tmp_path)
    env = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    for command, expected in find_examples(page):
        script = f"{{ {command.replace('.venv/bin/', '')}; }} 2>&1"
        output = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, env=env)
        assert output.decode() == expected, command


def test_make_demo_prints_the_output_in_the_readme(tmp_path):
    # A stub of an up-to-date virtual environment, so that make installs nothing.
    (tmp_path / "has-base").touch()
    python = tmp_path / "bin/python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    argv = ["make", "--no-print-directory", "demo", f"VENV={tmp_path}"]
    output = subprocess.check_output(argv, cwd=ROOT, stderr=subprocess.STDOUT, text=True)

    readme = README.read_text("utf-8")
    expected = re.search(r"\$ make demo\n(.*?)(?:^\$ |```)", readme, re.S | re.M)[1]
    pattern = ".*".join(map(re.escape, expected.split("...\n")))  # "..." stands for omitted lines
    assert re.fullmatch(pattern, output.replace(str(tmp_path), ".venv"), re.S)


def test_documented_make_targets_exist():
    documented_targets = set()
    for page in PAGES:
        text = page.read_text("utf-8")
        documented_targets.update(re.findall(r"(?:`|^|\$ )make ([a-z0-9-]+)", text, re.M))
    makefile = (ROOT / "Makefile").read_text("utf-8")
    phony_targets = " ".join(re.findall(r"^\.PHONY: (.*)", makefile, re.M)).split()
    assert documented_targets <= set(phony_targets)


@pytest.mark.parametrize("job_name", ["dedup", "wordcount", "earthquakes"])
def test_job_options_are_documented(job_name):
    result = spawn_job(job_name, "--help")
    assert (result.exit_status, result.stderr) == (0, "")
    options = find_options(result.stdout.decode())
    assert {"--delimiter", "--overwrite"} <= options
    assert options - find_options(read_page(job_name) + read_page("running")) == set()


def test_cluster_options_are_documented():
    argv = [sys.executable, "-m", "streamjobs", "cluster", "up", "--help"]
    options = find_options(subprocess.check_output(argv, env=build_environment(), text=True))
    assert options != set()
    assert options - find_options(read_page("one-node-cluster")) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("format_class", [InputFormat, OutputFormat, RankedFormat])
def test_every_format_hook_is_documented(format_class):
    page = (ROOT / "docs/writing-a-job.md").read_text("utf-8")
    hooks = [name for name in vars(format_class) if not name.startswith("_")]
    assert hooks and [name for name in hooks if not re.search(rf"[`.]{name}[`(.]", page)] == []


def test_the_architecture_page_names_existing_code():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    references = re.findall(r"`(\w+)[\w.]*` in `([\w/]+\.py)`", page)
    assert len(references) > 10
    for name, path in references:
        directory = "jobs/streamjobs" if "/" in path else "jobs/streamjobs/mapreduce"
        source = (ROOT / directory / path).read_text("utf-8")
        assert re.search(rf"^(class|def) {name}\b", source, re.M), (name, path)
