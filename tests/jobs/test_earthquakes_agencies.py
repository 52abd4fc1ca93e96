"""Schema detection on the catalog formats of seismological agencies.

Each file in fixtures/catalogs/agencies has the same three synthetic earthquakes. Some also have an
explosion, which is not counted.

2021-03-13 23:30:10 UTC   12.5 S  70.5 W   magnitude 4.5
2021-03-14 01:15:20 UTC   38.4 N  22.3 E   magnitude 2.1
2021-03-14 12:00:30 UTC   38.2 N  22.1 E   magnitude 5.0
"""

import pytest

from earthquakes import Earthquakes
from helpers.running import FIXTURES, get_job_output

CATALOG_PATHS = sorted((FIXTURES / "catalogs/agencies").iterdir())
EXPECTED_BY_OPTIONS = {
    "": b"2021-03-13\t1\n2021-03-14\t2\n",
    "--min-magnitude 4.5": b"2021-03-13\t1\n2021-03-14\t1\n",
    "--bbox -71,-13,-70,-12": b"2021-03-13\t1\n",
    "--bbox 22,38.1,22.2,38.3": b"2021-03-14\t1\n",
    "--input-timezone UTC --timezone Asia/Tokyo": b"2021-03-14\t3\n",
    "--input-timezone UTC --timezone America/Lima": b"2021-03-13\t2\n2021-03-14\t1\n",
}


@pytest.mark.parametrize("path", CATALOG_PATHS, ids=lambda path: path.name)
def test_every_agency_format_produces_the_same_counts(path):
    output_by_options = {
        options: get_job_output(Earthquakes, *options.split(), path)
        for options in EXPECTED_BY_OPTIONS
    }
    assert output_by_options == EXPECTED_BY_OPTIONS


def test_events_are_associated_across_agency_formats():
    # This agency publishes no seconds, which is too coarse for association.
    paths = [path for path in CATALOG_PATHS if path.stem != "phivolcs"]
    assert get_job_output(Earthquakes, *paths) == EXPECTED_BY_OPTIONS[""]


@pytest.mark.parametrize(
    ("catalog", "expected_time"),
    [
        ("year,month,day,,,,lat,lon\n2021,3,13,23,30,10.1,38.4,22.3\n", b"23:30:10.100"),
        ("year,month,day,,,lat,lon\n2021,3,13,23,30,38.4,22.3\n", b"23:30:00.000"),
        ("year,month,day,,,rms,lat,lon\n2021,3,13,23,30,0.4,38.4,22.3\n", b"23:30:00.000"),
        ("2021,3,13,23,30,38.4,22.3\n", b"23:30:00.000"),
    ],
    ids=["unnamed seconds", "latitude", "other named column", "no header"],
)
def test_the_column_after_an_unnamed_minute(catalog, expected_time):
    output = get_job_output(Earthquakes, "--events", stdin=catalog.encode())
    assert output.splitlines()[1].startswith(b"2021-03-13T" + expected_time)
