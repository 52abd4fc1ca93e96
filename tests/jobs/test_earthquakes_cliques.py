"""Counting unambiguous events a column at a time gives the same result as associating each row."""

import math
import random
from collections import Counter
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers.running import FORCE_ARROW_ARG, run_job, write_files
from streamjobs.seismic.association import day_buffer, matching
from streamjobs.seismic.columnar import buffers, cliques
from streamjobs.seismic.quantities import EARTH_RADIUS_KM

TEMPLATES = [  # each header, and a row
    ("time,lat,lon,mag,id,updated,place", '{time},{lat},{lon},{mag},{id},{updated},"a, b"'),
    ("EventID|Time|Latitude|Longitude|Magnitude", "{id}|{time}|{lat}|{lon}|{mag}"),
    ("time, lat, lon, ML, Mw", "{time}, {lat}, {lon}, {mag}, 1"),
    ("time,mag,id", "{time},{mag},{id}"),
]
DEGREES_PER_KM = math.degrees(1 / EARTH_RADIUS_KM)
# Each field's deviations from the event, at and around the limits of association
SECOND_OFFSETS = [0.5, 1, -1, 2, 2.001, 16, -16.001, 60, 60.001]
KM_OFFSETS = [5, -5, 19.999, 20, 20.001, 99.999, 100, 100.001, 249.999, 250.001]
MAGNITUDE_OFFSETS = [0.1, 1, 1.0000004, 1.000001, 1.1]
UNUSUAL_VALUES = [("lat", ""), ("lat", "1N"), ("mag", ""), ("id", " "), ("id", '"a\nb"')]


def generate_files(rng, templates, deviation_fraction):
    """Return a catalog for each of `templates`, with most of the same events around a midnight."""

    def choose_offset(offsets):
        return rng.choice(offsets) if rng.random() < deviation_fraction else 0

    lines = [[header] for header, _ in templates]
    time = datetime(2021, 3, 13, 23, 15)
    for event_index in range(40):
        time += timedelta(seconds=rng.choice([0, 3, 30, 120, 300]))
        longitude = rng.choice([1, 179.9, rng.randrange(170)])
        for file_index, (_, template) in enumerate(templates):
            origin_time = time + timedelta(seconds=choose_offset(SECOND_OFFSETS))
            values = {
                "time": origin_time.isoformat(timespec="milliseconds"),
                "lat": 1 + choose_offset(KM_OFFSETS) * DEGREES_PER_KM,
                "lon": longitude,
                "mag": 3.4 + choose_offset(MAGNITUDE_OFFSETS),
                "id": rng.choice([f"e{event_index}", f"e{event_index} ", f"{file_index}f"]),
                "updated": rng.choice(["2021-04-01T00:00:00Z", "2021-05-01T00:00:00Z", ""]),
            }
            if rng.random() < deviation_fraction / 10:
                values.update([rng.choice(UNUSUAL_VALUES)])
            lines[file_index] += [template.format(**values)] * rng.choice([0, *[1] * 8, 2])
    return {f"{index}.csv": "\n".join([*rows, ""]).encode() for index, rows in enumerate(lines)}


@settings(max_examples=settings.default.max_examples // 2)
@given(seed=st.integers(0, 10**9))
def test_cliques_count_as_association_counts_them(tmp_path_factory, seed):
    rng = random.Random(seed)
    templates = rng.choices(TEMPLATES, [8, 4, 4, 1], k=rng.choice([2, 3, 4]))
    files = generate_files(rng, templates, rng.choice([0.1, 0.5]))
    options = rng.choice(["--events", "--events --prefer=0.csv", "--min-magnitude=3.5"])
    args = *options.split(), write_files(tmp_path_factory.mktemp("catalogs"), files)
    with patch.object(day_buffer, "_can_use_arrow", return_value=False):
        expected = run_job(Earthquakes, *args)
    assert expected.exit_status == 0
    with (
        patch.object(buffers, "MIN_BUFFER_BYTES", 1),
        patch.multiple(day_buffer, MIN_ORIGINS_PER_SCHEMA=1, _MAX_ORIGINS=rng.choice([1, 1000])),
        patch.object(cliques, "_MAX_NEIGHBORS", rng.choice([12, 48, 48])),
    ):
        assert run_job(Earthquakes, FORCE_ARROW_ARG, *args) == expected


@pytest.mark.parametrize("has_shared_ids", [False, True])
def test_unambiguous_events_bypass_matching(tmp_path, monkeypatch, has_shared_ids):
    times = [datetime(2021, 3, 13, 1) + timedelta(seconds=400 * index) for index in range(400)]
    for file_index, (header, template) in enumerate(TEMPLATES[:2]):
        rows = [
            template.format(
                time=(time + timedelta(seconds=file_index)).isoformat(),
                id=index if has_shared_ids else f"{file_index}-{index}",
                **{"lat": 1 + file_index / 10, "lon": 2, "mag": 3, "updated": ""},
            )
            for index, time in enumerate(times)
        ]
        (tmp_path / f"{file_index}.csv").write_text("\n".join([header, *rows, ""]))
    monkeypatch.setattr(buffers, "MIN_BUFFER_BYTES", 1)
    with patch.object(matching, "associate_by_time") as associate_by_time:
        result = run_job(Earthquakes, FORCE_ARROW_ARG, tmp_path)
    associate_by_time.assert_not_called()
    counts = Counter(time.date() for time in times)
    assert result.stdout.decode() == "".join(f"{day}\t{count}\n" for day, count in counts.items())
    assert f"400 left out: merged by {'id' if has_shared_ids else 'time'}" in result.stderr
