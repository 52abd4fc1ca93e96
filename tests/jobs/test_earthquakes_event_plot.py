"""earthquakes --events --plot, and the titles of all plots."""

import shlex
from xml.etree import ElementTree

import pytest

from earthquakes import Earthquakes
from helpers.running import get_job_output
from streamjobs.seismic.reporting import event_list, event_plot, event_rows

# matplotlib 3.9, the last release for Python 3.9, uses names that pyparsing has deprecated.
pytestmark = pytest.mark.filterwarnings(r"ignore:'\w+' (argument is )?deprecated")

COLUMNS = "time,latitude,longitude,depth,mag,place\n"
SEQUENCE = (
    '2021-03-04T13:27:00Z,-37.5,179.5,10,7.3,"time: 1\nand a second line"\n'
    "2021-03-04T17:41:00Z,-36.7,-179.2,40,-0.5,\n"
    "2021-03-04T19:28:00Z,-36,181,20,,\n"
    "2021-03-04T20:00:00Z,,,20,4,time: 2\n"
)


@pytest.fixture
def get_labels(tmp_path):
    def draw_plot(rows, options):
        args = ["--plot", tmp_path / "a.svg", *shlex.split(options)]
        get_job_output(Earthquakes, *args, stdin=(COLUMNS + rows).encode())
        return [text.text for text in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")]

    return draw_plot


def test_both_output_formats_give_one_plot_across_the_antimeridian(get_labels):
    labels = get_labels(SEQUENCE, "--events --timezone Pacific/Auckland")
    assert [label for label in labels if label.endswith(("°", "°E", "°W"))] == [
        *("179.5°E", "180°", "179.5°W", "179°W")
    ]
    assert labels[labels.index("4 earthquakes") :] == [
        *("4 earthquakes", "times in Pacific/Auckland", "1 with no position, not on the map"),
        *("M 0", "M 2", "M 4", "M 6", "no magnitude"),
    ]
    assert {"04:00", "2021-03-05"} <= set(labels)
    options = "--events --timezone Pacific/Auckland --output-format quakeml"
    assert get_labels(SEQUENCE, options) == labels


@pytest.mark.parametrize(
    ("rows", "options", "expected_labels"),
    [
        (SEQUENCE, "--since 2022", {"0 earthquakes", "no epicenters"}),
        (SEQUENCE, "--min-magnitude 7", {"1 earthquake", "M 7.3", "13:27", "37.4°S"}),
        ("-0480-09-29,38,23,,,\n0079-08-24,90,14,,,\n", "--output-format quakeml", {"-0400"}),
    ],
)
def test_edge_cases(get_labels, rows, options, expected_labels):
    assert expected_labels <= set(get_labels(rows, f"--events {options}"))


def test_only_the_largest_of_many_events_are_drawn(get_labels, monkeypatch):
    monkeypatch.setattr(event_plot, "_MAX_EVENTS", 2)
    labels = get_labels(SEQUENCE, "--events")
    note = "only the 2 largest are drawn, from M 4.0; 1 with no position, not on the map"
    assert {"4 earthquakes", "M 7", note} <= set(labels)


def test_header_of_each_part_is_skipped():
    lines = [event_list.HEADER, "2021-03-04,1.0,2.0,3.0,4.0,,,a,,,"] * 2
    assert list(event_rows.read_points(lines)) == [("2021-03-04", "1.0", "2.0", "4.0")] * 2


@pytest.mark.parametrize(
    ("rows", "options", "expected_title"),
    [
        (
            SEQUENCE,
            "--min-magnitude 0 --max-magnitude 8 --max-depth 70.5 --since 2021-03-04T13:27 "
            "--until 2021 --bbox 170,-50,-170,0 --near=-37,180,500 --all-rows",
            [
                "1 earthquake",
                "magnitude 0 to 8; depth ≤ 70.5 km; since 2021-03-04T13:27; until 2021",
                "170°E to 170°W, 50°S to 0°; within 500 km of 37°S 180°; all rows; times in UTC",
            ],
        ),
        (
            "2021-03-04 13:27,,,,4,\n",
            "--magnitude-bins 1 --min-magnitude 4",
            ["1 earthquake", "magnitude ≥ 4; times as written"],
        ),
        (
            SEQUENCE + "2021-03-04 13:27,,,,,\n",
            "--by mag",
            ["Earthquakes by mag", "times in UTC, or as written where no zone is given"],
        ),
        (SEQUENCE, "--title '$\\x{$ <b>\a\n2'", ["running total", "$\\x{$ <b>\ufffd", "2"]),
        (SEQUENCE, "--title ''", ["running total"]),
    ],
)
def test_title(get_labels, rows, options, expected_title):
    assert get_labels(rows, options)[-len(expected_title) :] == expected_title
