"""A glob selects the same files on this machine and in a cluster's listing."""

import os
from pathlib import Path

import pytest

from helpers.running import write_files
from streamjobs.runners.hadoop.listing import select_files
from streamjobs.runners.inputs import InputListing

PATHS = ["t/.a.txt", "t/_x/_b.txt", "t/_x/a.txt", "t/a.txt", "t/c.log", "t/d.txt/e", "t/x/y/b.csv"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, dict.fromkeys(PATHS, b"")))


def list_local_files(pattern):
    return [file.path for file in InputListing([pattern], [], None).local_files.values()]


def list_cluster_files(pattern):
    lines = [f"-rw-r--r-- 3 ann staff 0 2024-05-01 10:00 hdfs:///{path}" for path in PATHS[::-1]]
    files = select_files(f"hdfs:///{pattern}", lines)
    return [file.path.removeprefix("hdfs:///") for file in files]


@pytest.mark.parametrize("list_files", [list_local_files, list_cluster_files])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("t/*", ["t/a.txt", "t/c.log", "t/d.txt/e", "t/x/y/b.csv"]),
        ("t/**", ["t/a.txt", "t/c.log", "t/d.txt/e", "t/x/y/b.csv"]),
        ("t/**/*.txt", ["t/a.txt", "t/d.txt/e"]),
        ("t/**/**/y", ["t/x/y/b.csv"]),
        ("t/**/_*", ["t/_x/a.txt"]),
        ("t/**/_x/_*", ["t/_x/_b.txt"]),
        ("t/**/.*", ["t/.a.txt"]),
        ("*/**/x/**/?.csv", ["t/x/y/b.csv"]),
    ],
)
def test_common_syntax(list_files, pattern, expected):
    assert list_files(pattern) == expected


def test_braces_and_negated_classes_on_a_cluster():
    assert list_cluster_files("t/**/[^d].{txt,csv}") == ["t/a.txt", "t/x/y/b.csv"]


def test_trailing_slash_and_dot_names_in_a_local_pattern():
    assert list_local_files("t/**/*.txt/") == ["t/d.txt/e"]
    assert list_local_files("t/**/../c.log") == ["t/d.txt/../c.log", "t/x/../c.log"]


def test_a_link_loop_in_a_hidden_directory_is_ignored():
    os.symlink("..", Path("t/_x/parent"))
    assert list_local_files("t/**/*.log") == ["t/c.log"]
