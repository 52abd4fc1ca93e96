"""An event that is in several files counts once."""

import math
import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import product
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers.run_configs import run_configs
from helpers.running import get_job_output, run_job, write_files
from streamjobs.seismic.association import reducer

HEADER_A = "time,lat,lon,mag,id\n"
HEADER_B = "Origin time,Latitude,Longitude,Mw,Event ID,Agency\n"


def count_events(directory, catalogs):
    """Return the job's total for `catalogs`, in which ~ is a date and @ a date and an hour."""
    files = {
        f"{index}.csv": text.replace("@", "2021-03-13T10:").replace("~", "2021-03-13").encode()
        for index, text in enumerate(catalogs)
    }
    output = get_job_output(Earthquakes, write_files(directory, files))
    return sum(int(line.split()[-1]) for line in output.splitlines())


@pytest.mark.parametrize(
    ("catalogs", "expected"),
    [
        # By id
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@01:00,2,1,6,a,x"], 1),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@01:00.1,1,1,4,a,x"], 2),
        ([HEADER_A + "@00:00,1,1,4,NA", HEADER_A + "@00:00,40,1,4,NA"], 2),
        (["time,id\n@00:00,a", "time,id,mag\n@00:30,a,4"], 1),
        ([HEADER_A + "~T23:59:40,1,1,4,a", HEADER_A + "2021-03-14T00:00:20,1,1,4,a"], 1),
        # By time and epicenter
        ([HEADER_A + "@00:00,1,1,4.4,a", HEADER_B + "@00:16,1.89,1,5.4,b,x"], 1),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@00:16.1,1,1,4,b,x"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@00:00,1.91,1,4,b,x"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@00:00,1,1,5.1,b,x"], 2),
        ([HEADER_A + "@00:00,1,179.9,99.9,a", HEADER_B + "@00:00,1,-179.9,7,b,x"], 1),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_A + "@00:02,1.17,1,4,b"], 1),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_A + "@00:03,1,1,4,b"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_A + "@00:00,1.19,1,4,b"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_A + "@00:10,1,1,4,"], 1),
        ([HEADER_A + "@00:00,1,1,4,a", "Time (JST),lat,lon\n~ 19:00:05,1,1"], 1),
        # One to one
        ([HEADER_A + "@00:00,1,1,4,a\n@00:00,1,1,4,a", HEADER_A + "@00:00,1,1,4,a"], 1),
        ([HEADER_A + "@00:00,,,4,a\n@00:00,,,4,a", HEADER_A + "@00:00,,,4,a"], 2),
        ([HEADER_A + "@00:00,1,1,4,a\n@00:01,1,1,4,b", HEADER_B + "@00:00,1,1,4,c,x"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", HEADER_B + "@00:05,1,1,4,b,x",
          HEADER_A + "@00:10,1,1,4,c"], 2),
        # With no time of day
        ([HEADER_A + "~,1,1,4,a", HEADER_B + "~,1,1,5,a,x"], 1),
        ([HEADER_A + "~,1,1,4,1", HEADER_A + "~,30,1,4,1"], 2),
        ([HEADER_A + "~,1,1,4,a", HEADER_A + "~,1,1,4,b"], 2),
        ([HEADER_A + "~,1,1,4,a", "date;Lat;Lon;Mag\n13.03.2021;1,0;1,00;4"], 1),
        ([HEADER_A + "~,1,1,4,a", "date,lat,lon,mag\n~,1,1,4.1"], 2),
        ([HEADER_A + "@00:00,1,1,4,a", "date,lat,lon,mag\n~,1,1,4"], 1),
        ([HEADER_A + "~T23:59:59,1,1,4,a", HEADER_A + "2021-03-14T00:00:01,1,1,4,a",
          HEADER_A + "2021-03-14,1,1,4,a"], 1),
        ([HEADER_A + "~ 00:00,1,1,4,\n~ 00:00,2,1,4,\n~ 00:00,3,1,4,",
          HEADER_A + "~ 00:00,1.1,1,4,"], 4),
        # With no epicenter
        (["time,mag\n@00:00,4", "time,mag,depth\n@00:00.4,4.0,9"], 1),
        (["time,mag\n@00:00,4", "time,mag\n@00:05,4"], 2),
        (["time,mag,place\n@00:00,4,Here", "time,mag,place\n@00:00,4,There"], 2),
        (["date,id\n~,a\n~,b", "date,id,mag\n~,b,4\n~,a,4\n~,c,4"], 3),
        (["date,mag\n~,4\n~,4\n~,5", "date,mag,x\n~,4,1\n~,4,2\n~,4,3"], 4),
        (["~,4", "date,place\n~,Here"], 2),
    ],
)  # fmt: skip
def test_event_count_in_either_file_order(tmp_path, catalogs, expected):
    assert count_events(tmp_path, catalogs) == expected
    assert count_events(tmp_path, catalogs[::-1]) == expected


@pytest.mark.parametrize(
    ("update_times", "expected"),
    [
        (["", ""], 0),
        (["2021-04-02", "2021-04-01"], 1),
        (["1617321600000", "2021-04-01T23:59:59Z"], 1),
        (["2021-04-01T10:00:00.1Z", "2021-04-01T10:00:00.2Z"], 0),
    ],
)
def test_filters_apply_to_the_last_updated_origin(tmp_path, update_times, expected):
    catalogs = [
        f"time,id,status,updated\n@00:00,a,{status},{updated}"
        for status, updated in zip(["reviewed", "deleted"], update_times)
    ]
    assert count_events(tmp_path, catalogs) == expected


@pytest.mark.parametrize("time_template", ["~", "~T{:02}:{:02}:00"])
def test_row_numbers_as_ids_do_not_merge_distant_events(tmp_path, time_template):
    def build_catalog(latitude):
        return HEADER_A + "\n".join(
            f"{time_template.format(n % 24, n % 60)},{latitude},1,4,{n}" for n in range(3000, 0, -1)
        )

    assert count_events(tmp_path, [build_catalog(10), build_catalog(40)]) == 6000


def test_summary_counts_merged_rows_by_reason(tmp_path):
    template = HEADER_A + "2021-03-13T10:00:00Z,1,1,4,a\n2021-03-13T11:00:00Z,1,1,4,{}\n"
    files = {event_id: template.format(event_id).encode() for event_id in "bc"}
    assert run_job(Earthquakes, write_files(tmp_path, files)).stderr.splitlines() == [
        "earthquakes: 4 records read, 1 written",
        "  1 left out: merged by id",
        "  1 left out: merged by time and place",
    ]


class Origin(NamedTuple):
    time: datetime
    latitude: float
    magnitude: float
    event_id: str


def compute_expected_output(first_file, second_file):
    """Associate the origins of two agencies by brute force. The second file's is preferred."""
    candidates = []
    for (first_index, first), (second_index, second) in product(
        enumerate(first_file), enumerate(second_file)
    ):
        seconds = abs((first.time - second.time).total_seconds())
        km = math.radians(abs(first.latitude - second.latitude)) * 6371
        distance = seconds / 16 + km / 100
        if first.event_id and first.event_id == second.event_id and seconds <= 60 and km <= 250:
            candidates.append((0, distance, first_index, second_index))
        elif seconds <= 16 and km <= 100 and abs(first.magnitude - second.magnitude) <= 1:
            candidates.append((1, distance, first_index, second_index))
    matches = {}
    for *_, first_index, second_index in sorted(candidates):
        if first_index not in matches and second_index not in matches.values():
            matches[first_index] = second_index
    unmatched = [origin for index, origin in enumerate(first_file) if index not in matches]
    counts = Counter(origin.time.date() for origin in second_file + unmatched)
    return "".join(f"{day}\t{count}\n" for day, count in sorted(counts.items())).encode()


def generate_catalogs(seed, max_row_count, max_seconds):
    """Return two lists of origins within `max_seconds` of a midnight, and the CSV file of each."""
    rng = random.Random(seed)

    def generate_origin():
        time = datetime(2021, 3, 14) + timedelta(seconds=rng.uniform(-max_seconds, max_seconds))
        return Origin(
            time, rng.uniform(0, 3), rng.uniform(3, 5), rng.choice(["", "", "a", "b", "c"])
        )

    origin_lists, files = [], []
    for header in HEADER_A, HEADER_B:
        origins = [generate_origin() for _ in range(rng.randint(max_row_count // 2, max_row_count))]
        rows = ["{:%FT%T.%f},{},1,{},{}\n".format(*origin) for origin in origins]
        origin_lists.append(origins)
        files.append((header + "".join(rows)).encode())
    return origin_lists, files


@pytest.mark.slow
@given(
    seed=st.integers(0, 10**6), max_seconds=st.sampled_from([20, 90, 900]), run_config=run_configs
)
def test_association_equals_the_reference(seed, max_seconds, run_config):
    origin_lists, files = generate_catalogs(seed, 14, max_seconds)
    assert run_config.get_output(Earthquakes, files) == compute_expected_output(*origin_lists)


def test_association_in_many_windows_equals_the_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(reducer, "BATCH_SIZE", 20)
    origin_lists, files = generate_catalogs(1, 700, 6000)
    write_files(tmp_path, dict(zip("ab", files)))
    assert get_job_output(Earthquakes, tmp_path) == compute_expected_output(*origin_lists)


def test_too_many_origins_in_one_window_fail_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(reducer, "BATCH_SIZE", 20)
    monkeypatch.setattr(reducer, "MAX_BUFFERED_ORIGINS", 100)
    _, files = generate_catalogs(1, 700, 60)
    write_files(tmp_path, dict(zip("ab", files)))
    assert (
        "too close together to be matched across files"
        in run_job(Earthquakes, tmp_path).get_error_line()
    )
