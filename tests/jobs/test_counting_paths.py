"""PyArrow and the standard library give the same output and summary."""

import subprocess
import sys
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers import installation
from helpers.running import (
    FIXTURES,
    FORCE_ARROW_ARG,
    build_command,
    run_job,
    spawn_job,
    write_files,
)
from streamjobs.seismic.columnar import buffers

MORE_EXAMPLES = settings(max_examples=3 * settings.default.max_examples)


def check_equal_results(expected, *others):
    """Assert that all runs succeeded, or all rejected standard input with the same one line."""
    for other in others:
        assert other == expected
    if expected.exit_status != 0:
        assert expected.get_error_line().partition(": ")[2].startswith("standard input")


def get_success_fraction(results):
    return sum(result.exit_status == 0 and result.stdout != b"" for result in results) / len(
        results
    )


# Each header, and a row in which # stands for a digit and @ for an event type.
TEMPLATES = {
    "csv": (
        b"time,mag,place,type,status",
        b'2021-03-1#T0#:00:00.12#Z,#.5,"Near, town",@,reviewed',
    ),
    "date and time": (b"Date,Time,Type,Magnitude", b"03/1#/2021,1#:00:00,@,#"),
    "tab-delimited": (b'"Year"\t"Mo"\t"Dy"\t"Place"\t"Mag"', b'202#\t3\t1#\t"A:  b"\t#'),
    "quoted offsets": (b"time;type;mag", b'"2021-03-1# 23:#0:00+0#:00";"@";#,5'),
}
EVENT_TYPES = [b"earthquake"] * 5 + [b"quarry blast", b"new kind", b""]
MUTATIONS = [
    *(bytes([byte]) for byte in b'",;\t\n\r 9-T#\0\xff'),
    *(b"", b'""', b' "', b"\xef\xbb\xbf", b"deleted"),
]
OPTION_SETS = ["", "--min-magnitude=3", "--per=month --by=2", "--strict", "--all-rows"]


@st.composite
def generate_mutated_catalog(draw):
    header, template = draw(st.sampled_from(list(TEMPLATES.values())))
    rng = draw(st.randoms(use_true_random=True))
    rows = []
    for _ in range(120):
        first, *parts = template.replace(b"@", rng.choice(EVENT_TYPES)).split(b"#")
        rows.append(first + b"".join(b"%d%s" % (rng.choice([3, 4]), part) for part in parts))
    data = b"\n".join([*rows, b""])
    for mutation in draw(st.lists(st.sampled_from(MUTATIONS), max_size=4)):
        index = rng.randrange(len(data))
        data = data[:index] + mutation + data[index + rng.choice([0, 0, 1, 8]) :]
    return header + b"\n" + data


def buffer_every_block():
    return patch.multiple(buffers, BUFFER_BYTES=1, MIN_BUFFER_BYTES=1)


@pytest.mark.slow
def test_earthquakes_paths_agree_on_mutated_catalogs():
    results = []

    @MORE_EXAMPLES
    @given(
        data=generate_mutated_catalog(),
        options=st.sampled_from(OPTION_SETS),
        block_bytes=st.sampled_from([900, 9000]),
    )
    def compare_paths(data, options, block_bytes):
        args = options.split()
        with patch.multiple("streamjobs.io.blocks", BLOCK_BYTES=block_bytes):
            by_row = run_job(Earthquakes, *args, stdin=data)
            with buffer_every_block():
                with_arrow = run_job(Earthquakes, FORCE_ARROW_ARG, *args, stdin=data)
        check_equal_results(by_row, with_arrow)
        results.append(by_row)

    compare_paths()
    assert get_success_fraction(results) > 0.5


@pytest.mark.parametrize("status", ["deleted", "REJECTED"])
def test_every_path_drops_withdrawn_rows(status):
    rows = f"2021-03-13T10:00:00Z,reviewed\n2021-03-14T10:00:00Z,{status}\n"
    data = b"time,status\n" + rows.encode() * 50
    by_row = run_job(Earthquakes, stdin=data)
    with buffer_every_block():
        assert run_job(Earthquakes, FORCE_ARROW_ARG, stdin=data) == by_row
    assert (by_row.exit_status, by_row.stdout) == (0, b"2021-03-13\t50\n")
    assert f"50 left out: {status.lower()}" in by_row.stderr


@pytest.mark.slow
def test_tasks_without_pyarrow_use_the_standard_library(tmp_path):
    args = ["-v", "-r", "local", FORCE_ARROW_ARG, FIXTURES / "wordcount"]
    with_arrow = spawn_job("wordcount", *args)
    python = installation.create_bare_python(tmp_path)
    without_arrow = spawn_job("wordcount", *args, "--python-bin", python)
    assert (with_arrow.exit_status, without_arrow.exit_status) == (0, 0)
    assert "Counted with PyArrow" in with_arrow.stderr
    assert "Counted with the standard library" in without_arrow.stderr
    assert without_arrow.stdout == with_arrow.stdout != b""


@pytest.mark.parametrize("job", ["dedup", "wordcount", "earthquakes"])
def test_small_input_never_imports_pyarrow(tmp_path, job):
    directory = write_files(tmp_path, {"a.csv": b"date\n" + b"2021-03-13\n" * 99_999})
    argv = [sys.executable, "-X", "importtime", *build_command(job, directory)[1:]]
    imports = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert "mrjob" in imports
    assert "pyarrow" not in imports
