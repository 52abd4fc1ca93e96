"""earthquakes --plot draws the job's output."""

import sys
from xml.etree import ElementTree

import pytest

from earthquakes import Earthquakes
from helpers.running import FIXTURES, REDUCER_COUNT, get_job_output, run_job, spawn_job

# matplotlib 3.9, the last release for Python 3.9, uses names that pyparsing has deprecated.
pytestmark = pytest.mark.filterwarnings(r"ignore:'\w+' (argument is )?deprecated")

DEMO_DIRECTORY = FIXTURES / "earthquakes"


def read_svg_labels(path):
    """Return the content of each `<text>` element of the SVG file, in document order."""
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(
    ("file_name", "magic_bytes"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_extension_selects_image_format_and_output_is_unchanged(tmp_path, file_name, magic_bytes):
    output = get_job_output(Earthquakes, "--plot", tmp_path / file_name, DEMO_DIRECTORY)
    assert output == get_job_output(Earthquakes, DEMO_DIRECTORY) != b""
    assert (tmp_path / file_name).read_bytes().startswith(magic_bytes)


@pytest.mark.parametrize(
    ("options", "dates", "expected_ticks", "expected_title"),
    [
        ("", "2021,3,13", ["2021-03-13"], "1 earthquake"),
        ("--since 2022", "2021,3,13", [], "0 earthquakes"),
        ("--output-date-format %d.%m.%Y", "2021,3,1 2021,3,20",
         ["2021-03-01", "2021-03-08", "2021-03-15"], "2 earthquakes"),
        ("--per month --fill", "2020,12,9 2021,2,1", ["2020-12", "2021-01", "2021-02"],
         "2 earthquakes"),
        ("", "1965,1,2 2005,6,7", ["1970", "1975", "1980", "1985", "1990", "1995", "2000", "2005"],
         "2 earthquakes"),
        ("--per year", "-1250,1,2 479,8,24", ["-1000", "-0500", "0000"], "2 earthquakes"),
    ],
)  # fmt: skip
def test_time_axis_has_expected_ticks(tmp_path, options, dates, expected_ticks, expected_title):
    catalog = "\n".join(["year,month,day", *dates.split()]).encode()
    get_job_output(Earthquakes, "--plot", tmp_path / "a.svg", *options.split(), stdin=catalog)
    labels = read_svg_labels(tmp_path / "a.svg")
    # The ticks of the time axis precede those of the count axis, which starts at 0.
    assert labels[: labels.index("0")] == expected_ticks
    assert expected_title in labels


def test_labels_from_input_are_not_interpreted_as_markup(tmp_path):
    literal_values = ["$\\nonsense{$", "<b>&amp;</b>", "_hidden", "東京"]
    rows = [f"2021-03-13,{value}\n" for value in [*literal_values, "", "bell\a"]]
    catalog = "".join(["date,$a$\n", *rows]).encode()
    args = ["-q", "--by", "$a$", "--plot", tmp_path / "a.svg"]
    result = spawn_job("earthquakes", *args, stdin=catalog)
    assert (result.exit_status, result.stderr) == (0, "")
    expected_labels = {*literal_values, "(blank)", "bell\ufffd", "Earthquakes by $a$"}
    assert expected_labels <= set(read_svg_labels(tmp_path / "a.svg"))


def test_plot_includes_every_part_file(tmp_path):
    args = ["-r", "local", "-D", f"{REDUCER_COUNT}=3", "-o", tmp_path / "out"]
    get_job_output(Earthquakes, *args, "--plot", tmp_path / "a.svg", DEMO_DIRECTORY)
    assert "8 earthquakes" in read_svg_labels(tmp_path / "a.svg")


def test_missing_matplotlib_error_names_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run_job(Earthquakes, "--plot", tmp_path / "a.png", DEMO_DIRECTORY).get_error_line() == (
        'earthquakes: --plot needs matplotlib: run pip install ".[plot]" in the checkout'
    )


@pytest.mark.parametrize("plot_name", ["missing/a.png", "directory.png"])
def test_unwritable_plot_path_fails_before_job_runs(tmp_path, plot_name):
    (tmp_path / "directory.png").mkdir()
    error = run_job(Earthquakes, "--plot", tmp_path / plot_name, DEMO_DIRECTORY).get_error_line()
    assert "cannot be written" in error


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        (
            "--magnitude-bins 0.1",
            {"at or above", "in the bin", "completeness 4.2", "b-value 3.010 ± 2.087"},
        ),
        ("--magnitude-bins 0.1 --since 2022", {"0 earthquakes"}),
        ("--per hour", {"2021-03-13T09", "per hour"}),
        ("--per week --output-date-format %G/%V", {"2021-W10", "per week"}),
        ("--per day --by mag", {"4.0", "4.4", "Earthquakes by mag"}),
    ],
)
def test_labels_reflect_grouping_options(tmp_path, options, expected_labels):
    rows = [f"2021-03-13 09:30,{magnitude}\n" for magnitude in (4.0, 4.0, 4.2, 4.4)]
    catalog = "".join(["time,mag\n", *rows]).encode()
    get_job_output(Earthquakes, "--plot", tmp_path / "a.svg", *options.split(), stdin=catalog)
    assert expected_labels <= set(read_svg_labels(tmp_path / "a.svg"))
