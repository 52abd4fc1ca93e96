"""No process exceeds 512 MiB, however long the lines and however much a mapper yields."""

import random

import pyarrow as pa
import pytest

from helpers.data_lake import write_columns
from helpers.memory import measure_peak_mib, run_and_measure
from helpers.running import FORCE_ARROW_ARG

pytestmark = pytest.mark.slow

INVERTED_INDEX_JOB = """
from streamjobs import Job

class Index(Job):
    def mapper(self, _, line):
        for word in line.split():
            yield word, line

    def reducer(self, word, lines):
        yield word, sum(map(len, lines))

Index.run()
"""


@pytest.fixture(autouse=True)
def delete_large_files(tmp_path):
    yield
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]])
def test_words_in_long_lines_with_no_spaces(tmp_path, args):
    numbers, rng = [str(n) for n in range(1000, 9999)], random.Random(1)
    lines = (",".join(rng.choices(numbers, k=5800)) for _ in range(800))
    assert measure_peak_mib(tmp_path, "wordcount", lines, "--words", *args) < 512
    assert sum(map(int, (tmp_path / "out").read_text().split()[1::2])) == 800 * 5800


def test_a_mapper_that_yields_far_more_than_it_reads(tmp_path):
    (tmp_path / "index.py").write_text(INVERTED_INDEX_JOB)
    lines = (" ".join(f"{row}w{n:05}" for n in range(300)) for row in range(1000))
    assert measure_peak_mib(tmp_path, tmp_path / "index.py", lines) < 512
    assert (tmp_path / "out").read_text().count("\n") == 300_000


@pytest.mark.parametrize(("width", "line_count"), [(100_000, 1900), (1_000_000, 150)])
def test_long_lines_with_four_bytes_per_character(tmp_path, width, line_count):
    lines = (f"{n * 7919 % line_count:06}😀" + "A" * width for n in range(line_count))
    assert measure_peak_mib(tmp_path, "dedup", lines, "--ignore-case", "--keep-order") < 512
    assert (tmp_path / "out").stat().st_size == (tmp_path / "in").stat().st_size


def test_six_million_distinct_words(tmp_path):
    lines = (
        " ".join(f"{n * 7919 % 6_000_000:x}" for n in range(start, start + 10))
        for start in range(0, 6_000_000, 10)
    )
    assert measure_peak_mib(tmp_path, "wordcount", lines) < 512
    assert (tmp_path / "out").read_bytes().count(b"\t1\n") == 6_000_000


def test_a_parquet_dictionary_of_long_values(tmp_path):
    values = [random.Random(seed).randbytes(25_000).hex() for seed in range(20)]
    column = pa.DictionaryArray.from_arrays([index % 20 for index in range(9000)], values)
    write_columns(tmp_path / "in", id=range(9000), text=column)
    assert run_and_measure(tmp_path, "dedup") < 450
    assert (tmp_path / "out").stat().st_size > 9000 * 50_000
