"""Compares the output of `earthquakes --events` with the events that ObsPy reads."""

import csv
import io
import warnings

import pytest

from earthquakes import Earthquakes
from helpers.running import get_job_output


def import_obspy():
    """Return the obspy module, or skip the test if it is not installed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing ObsPy can emit deprecation warnings.
        return pytest.importorskip("obspy")


def list_events(*args, stdin=b""):
    """Run `earthquakes --events` with `args`. Return its CSV rows, without the header."""
    output = get_job_output(Earthquakes, "--events", *args, stdin=stdin)
    _header, *rows = csv.reader(io.StringIO(output.decode()))
    return rows


def assert_events_match_obspy(path):
    """Assert that the job and ObsPy read the same time, hypocenter, magnitude, type and id."""
    obspy = import_obspy()
    expected = []
    for event in obspy.read_events(str(path)):
        origin = event.preferred_origin() or event.origins[0]
        magnitude = event.preferred_magnitude() or event.magnitudes[0]
        hypocenter = [origin.latitude, origin.longitude, origin.depth / 1000]
        expected.append(
            [origin.time, *hypocenter, magnitude.mag, event.event_type, str(event.resource_id)]
        )
    assert expected, f"ObsPy read no events from {path}"
    actual = [
        [obspy.UTCDateTime(time), *map(float, numbers), event_type, event_id]
        for time, *numbers, event_type, event_id in (
            row[:7] for row in list_events("--all-rows", path)
        )
    ]
    assert actual == sorted(expected), (actual, expected)
