"""The trailing columns of --events, its text in a spreadsheet, and --prefer."""

from pathlib import Path

import pytest

from earthquakes import Earthquakes
from helpers.catalog_buffers import use_small_buffers
from helpers.event_listings import list_events
from helpers.running import FORCE_ARROW_ARG, get_job_output, write_files

pytestmark = pytest.mark.parametrize("path_args", [[], [FORCE_ARROW_ARG]], ids=["rows", "arrow"])

AGENCIES = {
    "global.csv": b"time,lat,lon,mag,magType,id,updated,place\n"
    b'2021-03-13T10:00:01Z,1,2,5.1,mww,g1,2021-05-01T00:00:00Z,"Near A, B"\n'
    b"2021-03-13T11:00:00Z,8,9,4.0,mb,g2,2021-05-01T00:00:00Z,Far\n",
    "national.csv": b"Origin time (UTC);Latitude;Longitude;ML;Event ID;Region\n"
    b"2021-03-13 10:00:03;1,1;2,1;4,6;n1;A\n",
    "regional.csv": b"time,latitude,longitude,mag,id\n2021-03-13T10:00:02Z,1,2.1,4.9,r1\n",
}


@pytest.fixture(autouse=True)
def run_in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with use_small_buffers(10_000):
        yield


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        ([], ["g1", "global.csv", "mww", "Near A, B", "n1;r1"]),
        (["nat*"], ["n1", "national.csv", "ML", "A", "g1;r1"]),
        (["reg*", "nat*"], ["r1", "regional.csv", "", "", "g1;n1"]),
        (["*al.csv"], ["g1", "global.csv", "mww", "Near A, B", "n1;r1"]),
    ],
)
def test_preferred_file_represents_a_merged_event(path_args, globs, expected):
    write_files(Path(), AGENCIES)
    rows = list_events(*path_args, *(f"--prefer={glob}" for glob in globs), *AGENCIES)
    assert [row[6:] for row in rows] == [expected, ["g2", "global.csv", "mb", "Far", ""]]


def test_filters_apply_to_the_preferred_row(path_args):
    write_files(Path(), AGENCIES)
    args = [*path_args, "--min-magnitude=5", *AGENCIES]
    assert get_job_output(Earthquakes, *args) == b"2021-03-13\t1\n"
    assert get_job_output(Earthquakes, "--prefer=national.csv", *args) == b""


def test_prefer_chooses_among_exact_copies(path_args):
    files = dict.fromkeys(["a.csv", "b.csv"], AGENCIES["regional.csv"])
    write_files(Path(), files)
    assert [row[6:] for row in list_events(*path_args, *files)] == [["r1", "b.csv", "", "", "r1"]]
    assert [row[7] for row in list_events(*path_args, "--prefer=a.csv", *files)] == ["a.csv"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", "'=1", '=A1&",""'])
def test_formulas_stay_text(path_args, text):
    field = '" {}"'.format(text.replace('"', '""'))
    row = f"2021-03-13T10:00:00Z,-1,-2,-0.5,-0.3,{field},{field},{field},{field}\n"
    catalog = "time,lat,lon,depth,mag,type,id,magType,place\n" + row
    catalog += "2021-03-14T10:00:00Z,1,2,3,4,earthquake,a,ml,b\n" * 2
    write_files(Path(), {"a.csv": catalog.encode(), "=b.csv": catalog.encode()})
    escaped = "'" + text
    assert list_events(*path_args, "a.csv", "=b.csv")[0][1:] == [
        *["-1.0", "-2.0", "-0.5", "-0.3"],
        *[escaped, escaped, "'=b.csv", escaped, escaped, escaped],
    ]
