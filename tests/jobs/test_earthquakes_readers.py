"""The readers of GeoJSON, QuakeML, ZMAP and ObsPy's formats, and the --events listing.

The fixtures have the same three earthquakes as those in fixtures/catalogs/agencies.
"""

import json
import sys

import pytest

from earthquakes import Earthquakes
from helpers.event_listings import assert_events_match_obspy, import_obspy, list_events
from helpers.running import FIXTURES, REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job

CATALOG_DIRECTORY = FIXTURES / "catalogs/documents"
GEOJSON_PATH = CATALOG_DIRECTORY / "feed.geojson"
QUAKEML_PATH = CATALOG_DIRECTORY / "events.xml"
EXPECTED_COUNTS = b"2021-03-13\t1\n2021-03-14\t2\n"
# Time, latitude, longitude, depth and magnitude: the first five columns of --events.
EXPECTED_EVENTS = [
    ["2021-03-13T23:30:10.120Z", "-12.5", "-70.5", "33.0", "4.5"],
    ["2021-03-14T01:15:20.000Z", "38.4", "22.3", "8.1", "2.1"],
    ["2021-03-14T12:00:30.500Z", "38.2", "22.1", "12.0", "5.0"],
]


@pytest.mark.parametrize(
    "runner_args",
    [[], ["-r", "local", f"-D{SPLIT_SIZE}=90", f"-D{REDUCER_COUNT}=3"]],
    ids=["default", "small_split_size"],
)
@pytest.mark.parametrize("path", sorted(CATALOG_DIRECTORY.iterdir()), ids=lambda path: path.name)
def test_every_reader_produces_the_same_events(path, runner_args):
    args = [*runner_args, path]
    assert get_job_output(Earthquakes, *args) == EXPECTED_COUNTS
    assert get_job_output(Earthquakes, "--timezone", "Asia/Tokyo", *args) == b"2021-03-14\t3\n"
    assert [row[:5] for row in list_events(*args)] == EXPECTED_EVENTS


def test_events_are_associated_across_formats_and_with_events_output(tmp_path):
    (tmp_path / "all.csv").write_bytes(get_job_output(Earthquakes, "--events", CATALOG_DIRECTORY))
    assert get_job_output(Earthquakes, tmp_path) == EXPECTED_COUNTS
    assert get_job_output(Earthquakes, CATALOG_DIRECTORY, tmp_path) == EXPECTED_COUNTS


def test_quakeml_events_match_obspy():
    assert_events_match_obspy(QUAKEML_PATH)


@pytest.mark.parametrize(
    "serialize",
    [
        json.dumps,
        lambda collection: json.dumps(collection, indent=2000, sort_keys=True),
        lambda collection: json.dumps(collection["features"], indent=1),
        lambda collection: "\n".join(map(json.dumps, collection["features"])),
    ],
    ids=["single_line", "large_indent", "feature_array", "json_lines"],
)
def test_geojson_is_read_in_every_serialization(serialize):
    text = serialize(json.loads(GEOJSON_PATH.read_bytes()))
    assert [row[:5] for row in list_events(stdin=text.encode())] == EXPECTED_EVENTS


def test_geojson_times_around_unix_epoch_are_milliseconds():
    feature = '{"properties": {"time": %d, "updated": 1615678210000}, "geometry": null}'
    text = f'{{"features": [{feature % -86_400_001}, {feature % 5}]}}'
    assert get_job_output(Earthquakes, stdin=text.encode()) == b"1969-12-30\t1\n1970-01-01\t1\n"


def test_geojson_without_features_produces_no_output():
    assert get_job_output(Earthquakes, stdin=b'{"features": []}') == b""


@pytest.mark.parametrize("path", [GEOJSON_PATH, QUAKEML_PATH], ids=["geojson", "quakeml"])
def test_truncated_document_is_rejected(path):
    content = path.read_bytes().strip()
    for length in range(120, len(content), 37):
        assert (
            "truncated or damaged" in run_job(Earthquakes, stdin=content[:length]).get_error_line()
        )


def test_xml_entities_and_non_quakeml_xml_are_rejected():
    declaration, body = QUAKEML_PATH.read_bytes().split(b"\n", 1)
    with_entity = declaration + b'<!DOCTYPE q [<!ENTITY a "x">]>' + body
    assert "entities are not allowed" in run_job(Earthquakes, stdin=with_entity).get_error_line()
    assert (
        "is XML, but not QuakeML"
        in run_job(Earthquakes, stdin=declaration + b"<kml/>").get_error_line()
    )


def format_nordic_event(day, time_of_day, hypocenter, magnitude):
    """Return an event of March 2021 in Nordic format: a type 1 line and a blank line."""
    line = f" 2021  3{day} {time_of_day} L {hypocenter}  TES  3 0.1 {magnitude}LTES"
    return line.ljust(79) + "1\n" + " " * 80 + "\n"


NORDIC_CATALOG = (
    format_nordic_event(13, "2330 10.1", "-12.500 -70.500 33.0", 4.5)
    + format_nordic_event(14, " 115 20.0", " 38.400  22.300  8.1", 2.1)
).encode()


def test_nordic_format_is_read_deterministically_through_obspy():
    import_obspy()
    rows = list_events(stdin=NORDIC_CATALOG)
    assert [row[:5] for row in rows] == [
        ["2021-03-13T23:30:10.100Z", *EXPECTED_EVENTS[0][1:]],
        EXPECTED_EVENTS[1],
    ]
    # ObsPy generates new ids on each read. They must not reach the output.
    assert list_events(stdin=NORDIC_CATALOG) == rows


def test_missing_obspy_error_names_format_and_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "obspy", None)
    error = run_job(Earthquakes, stdin=NORDIC_CATALOG).get_error_line()
    assert 'is a Nordic file, which needs ObsPy: run pip install ".[obspy]"' in error


def test_events_output_is_csv_sorted_by_time():
    catalog = b'time,id,mag\n2021-03-14 10:00,"a,""b",\n2021-03-14,c,4\n2021-03-14,c,4\n'
    assert get_job_output(Earthquakes, "--events", stdin=catalog).decode().splitlines() == [
        "time,latitude,longitude,depth,magnitude,type,id,file,magnitude_type,location,merged_ids",
        "2021-03-14,,,,4.0,,c,standard input,,,",
        "2021-03-14,,,,4.0,,c,standard input,,,",
        '2021-03-14T10:00:00.000,,,,,,"a,""b",standard input,,,',
    ]


def test_events_output_uses_utc_offset_of_timezone_option():
    first_row = list_events("--timezone", "Asia/Kolkata", GEOJSON_PATH)[0]
    assert first_row[0] == "2021-03-14T05:00:10.120+05:30"


@pytest.mark.parametrize("unit", ["km", "mi"])
def test_depth_unit_does_not_apply_to_quakeml(unit):
    assert list_events(f"--depth-unit={unit}", QUAKEML_PATH) == list_events(QUAKEML_PATH)
