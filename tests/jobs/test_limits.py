"""Extreme input is processed within 512 MiB, or rejected with an error that names the file."""

import json

import pytest

from dedup import Dedup
from helpers.memory import measure_peak_mib
from helpers.running import get_job_output, run_job
from wordcount import WordCount


@pytest.mark.slow
def test_long_ngrams_of_long_line_use_bounded_memory(tmp_path):
    line = " ".join(f"word{index % 10}" for index in range(145_000))
    assert measure_peak_mib(tmp_path, "wordcount", [line], "--ngrams=1000") < 512
    counts = [int(row.rpartition("\t")[2]) for row in (tmp_path / "out").read_text().splitlines()]
    assert sorted(counts) == [14_400] * 9 + [14_401]


@pytest.mark.slow
def test_daily_plot_of_two_thousand_years_uses_bounded_memory(tmp_path):
    args = ["--fill", "--since=0001", "--plot", tmp_path / "plot.png"]
    assert measure_peak_mib(tmp_path, "earthquakes", ["time", "2021-03-13"], *args) < 256
    assert (tmp_path / "out").read_bytes().count(b"\n") == 737_862
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def build_nested_line(depth):
    return b'{"a":' + b"[" * (depth - 1) + b'"x"' + b"]" * (depth - 1) + b"}\n"


@pytest.mark.parametrize(
    ("job_class", "options"),
    [
        (Dedup, "--json"),
        (Dedup, "--json --trim"),
        (Dedup, "--json --key=a --ignore-case"),
        (WordCount, "--json --field=a"),
    ],
)
def test_json_nesting_is_limited_to_256_levels(tmp_path, job_class, options):
    line = build_nested_line(256)
    expected = line if job_class is Dedup else b"x\t1\n"
    assert get_job_output(job_class, *options.split(), stdin=line) == expected
    for depth in 257, 1000, 100_000:
        (tmp_path / "deep.jsonl").write_bytes(build_nested_line(depth))
        error = run_job(job_class, *options.split(), tmp_path / "deep.jsonl").get_error_line()
        assert "deep.jsonl has JSON nested more than 256 levels deep" in error


def test_brackets_in_strings_and_sibling_arrays_do_not_count_as_nesting():
    line = json.dumps({"a": '\\"' + "[{" * 300, "b": [[]] * 300}).encode() + b"\n"
    assert get_job_output(Dedup, "--json", "--trim", stdin=line) == line
