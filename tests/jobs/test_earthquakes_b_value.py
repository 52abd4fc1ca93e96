"""The b-value of earthquakes --magnitude-bins, and its `b_value` object in --stats."""

import json
import math
import random
import struct

import pytest

from earthquakes import Earthquakes
from helpers.running import FORCE_ARROW_ARG, SPLIT_SIZE, run_job

MEMBERS = ["value", "standard_error", "completeness", "rounding", "event_count"]


def generate_magnitudes(steps, count=4000, lowest=1.5):
    """Return magnitudes with a true b-value of 1, rounded to each of `steps` in turn."""
    rng = random.Random(1)
    magnitudes = []
    for index in range(count):
        magnitude, step = lowest - math.log10(1 - rng.random()), steps[index % len(steps)]
        magnitudes.append(round(round(magnitude / step) * step, 3) if step else magnitude)
    return magnitudes


def to_float32(magnitudes):
    return [struct.unpack("f", struct.pack("f", magnitude))[0] for magnitude in magnitudes]


@pytest.fixture
def run_fit(tmp_path):
    def run(magnitudes, options, width=0.1):
        """Return the members of `b_value` in order, and the JobResult."""
        rows = "".join(f"2021-03-13T09:30:00Z,{magnitude}\n" for magnitude in magnitudes)
        (tmp_path / "in.csv").write_text(f"time,mag\n{rows}")
        args = [f"--magnitude-bins={width}", "--stats", tmp_path / "stats", *options.split()]
        result = run_job(Earthquakes, *args, tmp_path / "in.csv")
        assert result.exit_status == 0, result.stderr
        fit = json.loads((tmp_path / "stats").read_text())["b_value"]
        assert list(fit) == MEMBERS
        return list(fit.values()), result

    return run


# From SeismoStats 1.0.1: ClassicBValueEstimator, with `mc` and `delta_m` as in the expected value,
# on `bin_to_precision(magnitudes, delta_m)`. For unrounded magnitudes, `delta_m` was 0.
SEISMOSTATS_RESULTS = [
    ([1], [0.989980, 0.012465, 2.0, 1.0, 4000]),
    ([0.5], [0.982776, 0.019086, 2.0, 0.5, 2243]),
    ([0.25], [0.981714, 0.022920, 2.0, 0.25, 1691]),
    ([0.1], [0.982796, 0.025103, 2.0, 0.1, 1415]),
    ([0.05], [0.979936, 0.025679, 2.0, 0.05, 1340]),
    ([0.01], [0.979253, 0.026202, 2.0, 0.01, 1279]),
    ([0], [0.978931, 0.026322, 2.0, 0.0001, 1264]),
    ([0.1] * 9 + [0.01], [0.983871, 0.025134, 2.0, 0.1, 1418]),
    ([0.1, 0.01, 0.01], [0.985615, 0.025089, 2.0, 0.1, 1431]),
    ([0.5, 0.1], [0.982776, 0.019086, 2.0, 0.5, 2243]),
]


@pytest.mark.parametrize(("steps", "expected"), SEISMOSTATS_RESULTS)
def test_fit_matches_seismostats(run_fit, steps, expected):
    fit, _ = run_fit(generate_magnitudes(steps), "--completeness 2")
    assert fit == pytest.approx(expected, rel=3e-4 if steps == [0] else 0, abs=1e-6)


@pytest.mark.parametrize("step", [0.1, 0.01])
def test_fit_does_not_depend_on_bin_width_or_float_error(run_fit, step):
    magnitudes = generate_magnitudes([step], 1000)
    expected, _ = run_fit(magnitudes, "")
    for width in 0.01, 0.25, 0.5, 1:
        assert run_fit(magnitudes, "", width)[0] == expected
    assert run_fit(to_float32(magnitudes), "")[0] == expected


def test_fit_is_the_same_on_every_runner(run_fit):
    magnitudes = generate_magnitudes([0.01])
    expected_fit, expected_result = run_fit(magnitudes, "")
    for options in FORCE_ARROW_ARG, f"-r local -D{SPLIT_SIZE}=40000":
        fit, result = run_fit(magnitudes, options)
        assert (fit, result.stdout) == (expected_fit, expected_result.stdout)


@pytest.mark.parametrize(
    ("steps", "options", "expected_completeness"),
    [
        ([0.1, 0.01], "--min-magnitude 1.7 --completeness 1.7", 1.7),
        ([0.1, 0.01], "--min-magnitude 1.63 --completeness 1.6", 1.7),
        ([0.01], "--min-magnitude 1.63 --completeness 0", 1.63),
        ([0.5], "", 2.0),
    ],
)
def test_partial_first_bin_causes_no_bias(run_fit, steps, options, expected_completeness):
    (value, error, completeness, _, _), _ = run_fit(generate_magnitudes(steps, 20_000), options)
    assert completeness == expected_completeness
    assert abs(value - 1) < 2 * error


def test_min_magnitude_keeps_a_32_bit_float_that_is_just_below_it(run_fit):
    magnitudes = generate_magnitudes([0.1], 1000, lowest=4)
    fit, _ = run_fit(to_float32(magnitudes), "--min-magnitude 4.2 --completeness 4.2")
    assert fit == run_fit(magnitudes, "--completeness 4.2")[0]


@pytest.mark.parametrize(
    ("magnitudes", "options", "expected"),
    [
        ("-0.3 0 0 0.1 0.3", "--completeness 0", [3.0103, 1.475436, 0, 0.1, 4]),
        ("-0.6 -0.3 -0.3 -0.2 0", "--completeness -0.3", [3.0103, 1.475436, -0.3, 0.1, 4]),
        ("2.2 2.3 2.3 2.4 2.6", "--completeness 2.21", [3.0103, 1.475436, 2.3, 0.1, 4]),
        ("2.2 2.3 2.4", "--completeness 9", [None, None, 9, 0.1, 0]),
        ("2.2 2.3 2.4", "--completeness 2.4", [None, None, 2.4, 0.1, 1]),
        ("2.2 2.7 2.7", "--completeness 2.4", [None, None, 2.4, 0.1, 2]),
        ("2.2", "--since 2022", [None, None, None, None, 0]),
        ("2.2", "--since 2022 --completeness 1", [None, None, 1, None, 0]),
    ],
)
def test_completeness_option_and_too_few_events(run_fit, magnitudes, options, expected):
    assert run_fit(magnitudes.split(), options)[0] == pytest.approx(expected, abs=1e-6)


def test_summary_gives_the_fit(run_fit):
    _, result = run_fit([2.3, 2.3, 2.4, 2.6], "--completeness 2.3", width=1)
    assert result.stdout == b"2.0\t3\t4\n3.0\t1\t1\n"
    assert result.stderr.splitlines() == [
        "earthquakes: 4 records read, 2 written",
        "  magnitude of completeness 2.3, b-value 3.010 ± 1.475 from 4 events rounded to 0.1",
    ]
