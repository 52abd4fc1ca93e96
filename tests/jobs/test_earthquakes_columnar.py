"""Reading a column at a time gives the same output and summary as reading row by row."""

import json
import random
import re
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers.catalog_buffers import use_small_buffers
from helpers.running import (
    FORCE_ARROW_ARG,
    REDUCER_COUNT,
    SPLIT_SIZE,
    run_job,
    spawn_job,
    write_files,
)
from streamjobs.io import timestamp_columns
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.escaping import escape_keys
from streamjobs.seismic import quantities
from streamjobs.seismic.association import copies
from streamjobs.seismic.association.origins import OriginSchema
from streamjobs.seismic.columnar import (
    arrays,
    epicenters,
    event_keys,
    times,
)
from streamjobs.seismic.readers.catalog import CatalogReader
from streamjobs.seismic.reporting import event_list

# Each header, and a row. Daylight saving time ends in Los Angeles on 2021-11-07.
TEMPLATES = {
    "ISO 8601": (
        "time,lat,lon,depth,mag,id,place,type,status",
        '2021-11-{day:02}T{time}.{millis}Z,{point},{depth},{mag},{id},"a, b",{type},{status}',
    ),
    "date and time": (
        "Date,Time,Latitude,Longitude,Type,Depth,Magnitude,ID",
        "11/{day:02}/2021,{time},{point},{type},{depth},{mag},{id}",
    ),
    "components": (
        "Year\tMo\tDy\tHr\tMn\tSec\tLat\tLon\tDepth (m)\tML\tMw\tPlace",
        '2021\t11\t{day}\t{hour}\t{minute}\t{second}\t{lat}\t{lon}\t{depth}\t{mag}\t3\t"a b"',
    ),
    "zones": (
        "time, lat, lon, depth, mag, type",
        "2021年11月{day}日 {time}{zone}, {lat}, {lon}, {depth}, {mag}, {type}",
    ),
    "epoch": ("time,lat,lon,depth,mag", "{epoch},{point},{depth},{mag}"),
}
# Each placeholder's unusual values.
UNUSUAL_VALUES = {
    "time": ["", "25:00:00", "23:59:60", "1:02:03", "10:30", "9:00:01 PM", "1:2:61", "24:00:01"],
    "day": [13, 31],
    "hour": ["", "7.0"],
    "millis": ["1", "1234567"],
    "zone": ["", "Z", " PST", " JST", "-08:00", " (XYZ)"],
    "lat": ["", "91", "nan", "-0", "1e-5", "0.00005", "+3", "12.5S", "1_0", "7.", "inf", "３"],
    "lon": ["", "-361", "360", "-170", "170", "100.10", "0x1", "1e"],
    "depth": ["", "-999", "50", "9 km"],
    "mag": ["", "M 3", "99.9", "3"],
    "id": ["", "a b ", "é", "a\x01b", "a\udcffb", '"a,""b"', '" a"', '"a\nb"'],
    "type": ["quarry blast", "new kind", "", "Earthquake "],
    "status": ["deleted", ""],
}
ZONE_OPTIONS = "--input-timezone=America/Los_Angeles --timezone=America/New_York"
OPTION_SETS = [
    *("", "--events", "--per=hour", "--magnitude-bins=0.5", "--per=month --by=3"),
    *(ZONE_OPTIONS, f"--events {ZONE_OPTIONS}", "--input-timezone=Asia/Tokyo"),
    *("--near=10,175,900 --events", "--bbox=170,0,-170,10 --near=0,180,1500"),
    *("--max-magnitude=3 --max-depth=50 --since=2021-11-07", "--strict --per=hour"),
    *("--timezone=Asia/Tokyo", "--all-rows --events"),
]


def generate_values(rng, unusual_fraction):
    hour, minute, second = rng.choice([0, 1, 2, 9, 23]), rng.choice([0, 30, 59]), rng.randrange(60)
    day = rng.choice([6, 7, 8, 20])
    values = {
        **{"day": day, "hour": hour, "minute": minute, "second": second, "zone": "+09:00"},
        "time": f"{hour:02}:{minute:02}:{second:02}",
        "millis": f"{rng.randrange(1000):03}",
        "epoch": 1_635_724_800 + 86_400 * day + 3600 * hour + 60 * minute + second,
        "lat": round(rng.uniform(-1, 12), rng.randrange(5)),
        "lon": round(rng.choice([-1, 1]) * rng.uniform(168, 180), 3),
        "depth": rng.randrange(1000) / 10,
        "mag": rng.randrange(20, 40) / 10,
        **{"id": f"us{rng.randrange(99)}", "type": "earthquake", "status": "reviewed"},
    }
    if rng.random() < unusual_fraction:
        name = rng.choice(list(UNUSUAL_VALUES))
        values[name] = rng.choice(UNUSUAL_VALUES[name])
    return {**values, "point": "{lat},{lon}".format(**values)}


def generate_files(rng, template_names, unusual_fraction):
    """Return a catalog for each of `template_names`. They share events, and repeat some."""
    events = [generate_values(rng, unusual_fraction) for _ in range(120)]
    files = {}
    for index, name in enumerate(template_names):
        header, template = TEMPLATES[name]
        sample = rng.choices(events, k=100)
        if rng.random() < 0.5:
            sample.sort(key=lambda values: values["epoch"])
        lines = [header, *(template.format(**values) for values in sample), ""]
        files[f"{index},.csv"] = "\n".join(lines).encode("utf-8", "surrogateescape")
    return files


@pytest.mark.slow
def test_columns_and_rows_agree(tmp_path_factory):
    results = []

    @given(seed=st.integers(0, 10**9))
    def compare_paths(seed):
        rng = random.Random(seed)
        names = rng.choices(list(TEMPLATES), k=rng.choice([1, 1, 2, 3]))
        directory = tmp_path_factory.mktemp("catalogs")
        write_files(directory, generate_files(rng, names, rng.choice([0, 0.1, 0.5])))
        args = [*rng.choice(OPTION_SETS).split(), directory]
        expected = run_job(Earthquakes, *args)
        jobconf = rng.choice([[], [f"-D{SPLIT_SIZE}=4000", f"-D{REDUCER_COUNT}=2"]])
        with use_small_buffers(rng.choice([700, 20_000])):
            actual = run_job(Earthquakes, FORCE_ARROW_ARG, *jobconf, *args)
        assert actual._replace(stderr=re.sub("The job restarts.*\n", "", actual.stderr)) == expected
        results.append(expected.exit_status == 0)

    compare_paths()
    assert sum(results) > 0.7 * len(results)


@pytest.mark.parametrize("file_count", [1, 2])
@pytest.mark.parametrize("options", ["--events", f"--near=0,180,900 --per=hour {ZONE_OPTIONS}"])
@pytest.mark.parametrize("template_name", TEMPLATES)
def test_regular_rows_bypass_the_row_reader(tmp_path, template_name, options, file_count):
    header, template = TEMPLATES[template_name]
    values = generate_values(random.Random(1), 0) | {"day": 20, "hour": 12, "time": "12:30:00"}
    row = template.format(**values | {"epoch": 1_637_411_400})
    data = (header + "\n" + (row + "\n") * 30).encode()
    write_files(tmp_path, dict.fromkeys("ab"[:file_count], data))
    expected = run_job(Earthquakes, *options.split(), tmp_path)
    with use_small_buffers(20_000), patch.object(CatalogReader, "classify_fields") as by_row:
        assert run_job(Earthquakes, FORCE_ARROW_ARG, *options.split(), tmp_path) == expected
    assert expected.exit_status == 0
    by_row.assert_not_called()


@settings(max_examples=settings.default.max_examples // 4)
@given(seed=st.integers(0, 10**9))
def test_exact_copies_count_as_association_counts_them(tmp_path_factory, seed):
    rng = random.Random(seed)
    header, template = TEMPLATES["ISO 8601"]
    events = [generate_values(rng, 0.3) | {"id": rng.choice(["a", " "])} for _ in range(60)]
    lines = [template.format(**values) + "\n" for values in events]
    samples = [lines, rng.sample(lines, 40), rng.sample(lines, 20) + rng.choice([[], lines[:1]])]
    names = rng.sample("abc", 3)
    files = {name: f"{header}\n{''.join(sample)}".encode() for name, sample in zip(names, samples)}
    args = "--events", write_files(tmp_path_factory.mktemp("catalogs"), files)
    with patch.object(copies, "count_exact_copies", return_value=None):
        expected = run_job(Earthquakes, *args)
    assert "merged by id" in expected.stderr
    assert run_job(Earthquakes, *args) == expected
    with use_small_buffers(2000):
        assert run_job(Earthquakes, FORCE_ARROW_ARG, *args) == expected


def test_overriding_mapper_gets_every_event(tmp_path):
    class UpperCase(Earthquakes):
        def mapper(self, event, count):
            yield from super().mapper(event._replace(group_key=event.group_key.upper()), count)

    write_files(tmp_path, generate_files(random.Random(1), ["ISO 8601"], 0.5))
    expected = run_job(UpperCase, "--events", tmp_path)
    with use_small_buffers(700):
        assert run_job(UpperCase, "--events", FORCE_ARROW_ARG, tmp_path) == expected
    assert b",EARTHQUAKE,US" in expected.stdout


def test_rows_at_the_radius_are_classified_one_by_one():
    radius_km = quantities.compute_distance_km((10, 20), (11, 21))
    rows = [f"2021-03-13T10:00:00Z,11,{21 + step * 1e-8!r}\n" for step in range(-20, 21)]
    args, data = [f"--near=10,20,{radius_km}"], "".join(["time,lat,lon\n", *rows]).encode()
    with use_small_buffers(20_000):
        result = run_job(Earthquakes, FORCE_ARROW_ARG, *args, stdin=data)
    assert result == run_job(Earthquakes, *args, stdin=data)
    assert result.stdout == b"2021-03-13\t21\n"


def test_seconds_equal_the_time_of_day_rule():
    numbers = ["0", "7", "00", "23", "24", "25", "59", "60", "61"]
    fields = [":".join(parts) for parts in product(numbers, repeat=3)]
    fields += ["10:30", "9:00:01 PM", "103000", "１０:３０:００", ""]
    expected = timestamp_columns.parse_times(fields).parse_seconds()
    actual = times.TimestampArray(from_strings(fields), timestamp_columns.TIME_SLICES)
    assert actual.parse_seconds().tolist() == [-1 if value is None else value for value in expected]


def test_fields_of_one_pattern_equal_the_time_of_day_rule():
    numbers = ["00", "07", "23", "24", "25", "59", "60", "61"]
    fields = [f"{':'.join(parts)}.{parts[0]}5" for parts in product(numbers, repeat=3)]
    for sample in fields[:100], fields, fields[::-1]:  # new, partly cached and cached
        expected = timestamp_columns.parse_times(sample)
        actual = times.TimestampArray(
            from_strings(["", *sample])[1:], timestamp_columns.TIME_SLICES
        )
        seconds = [None if value < 0 else value for value in actual.parse_seconds()]
        assert seconds == expected.parse_seconds()
        assert actual.parse_micros().tolist() == expected.parse_micros()


@settings(max_examples=100)
@given(st.lists(st.text("a ~,\"'=\t\x01\x7f\xa0", max_size=3), min_size=1, max_size=3))
def test_texts_equal_the_python_rule(fields):
    actual = to_strings(event_keys._format_texts(from_strings(fields)))
    assert actual == escape_keys(event_list.format_texts(fields))


@settings(max_examples=100)
@given(st.sampled_from(", \t"), st.lists(st.text('a, \t"', max_size=6), max_size=1))
def test_split_ids_equal_parsed_ids(delimiter, records):
    schema = OriginSchema(json.dumps([delimiter, [], 2, [], {"id": [[1]]}, False, False, None]))
    expected = schema.extract_values(schema.parse_records(records), "id")
    assert schema.parse_ids(records) == list(map(str.strip, expected))


DECIMALS = st.from_regex(r"-?[01]?[0-9]{0,2}\.[0-9]{0,16}-?", fullmatch=True)


@settings(max_examples=100)
@given(
    st.lists(DECIMALS | st.floats(-90, 90).map(repr), min_size=1, max_size=4)
    | st.text("0123456789+-.eE_ xdnaif()", max_size=6).map(lambda field: [field])
)
def test_coordinates_equal_the_python_rule(fields):
    latitudes = ["0"] * len(fields)
    points = quantities.parse_epicenters(latitudes, fields)
    is_valid, _, longitudes = epicenters.parse_epicenters(*map(from_strings, [latitudes, fields]))
    texts = event_keys.format_coordinates(from_strings(fields), longitudes, is_valid)
    assert to_strings(texts) == [repr(point[1]) if point else "" for point in points]


def test_full_cache_is_cleared(monkeypatch):
    monkeypatch.setattr(arrays, "_MAX_CACHED_FIELDS", 2)
    cache = arrays.IntegerCache(lambda field: int(field) if re.fullmatch(r"\d", field) else None)
    for fields in "12", "2x31", "41":
        expected = [-1 if field == "x" else int(field) for field in fields]
        assert cache.get_many(from_strings(list(fields))).tolist() == expected


def test_grouping_does_not_overflow():
    columns = [np.array([0, 1, 0, 2**32 - 1]), *[np.array([0, 0, 0, 2**32 - 1])] * 2]
    assert arrays.group_rows(columns)[1].tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("arrow_args", [[], [FORCE_ARROW_ARG]])
def test_printed_events_keep_their_order_across_local_reducers(tmp_path, arrow_args):
    expected = [
        f"{year}-01-{day:02}T00:00:01.000Z" for year in range(1000, 2020) for day in range(1, 9)
    ]
    rows = [f"{time},{'x' * 300}" for time in random.Random(0).sample(expected, len(expected))]
    (tmp_path / "a.csv").write_text("\n".join(["time,id", *rows, ""]))
    args = ["-r", "local", "--num-cores=2", "-v", "--events", *arrow_args, tmp_path / "a.csv"]
    result = spawn_job("earthquakes", *args)
    assert "Running 2 reduce tasks" in result.stderr
    times = [line.partition(",")[0] for line in result.stdout.decode().splitlines()]
    assert times == ["time", *expected]
    assert spawn_job("earthquakes", *args, "-o", tmp_path / "out").exit_status == 0
    assert [path.read_bytes() for path in tmp_path.glob("out/part-*")] == [result.stdout]
