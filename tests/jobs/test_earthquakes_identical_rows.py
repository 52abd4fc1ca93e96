"""Identical rows of one file count once, at any split size and memory limit."""

import csv
import io
import json
import random
from collections import Counter
from datetime import datetime, timedelta
from unittest.mock import patch

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers.catalog_buffers import use_small_buffers
from helpers.event_listings import list_events
from helpers.running import (
    FORCE_ARROW_ARG,
    MEMORY_LIMIT,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_data_directory,
    get_job_output,
    run_job,
    write_files,
)
from streamjobs.seismic.association import identical_rows

HEADER = "time,lat,lon,mag,place,type\n"
ROW = "2021-03-13T10:00:00Z,1.5,2.5,3,a,earthquake\n"
REASON = "identical to another row of the same file"
OTHER_FILE = b"time,lat,lon\n2021-03-13T20:00:00Z,50,50\n2021-03-14T20:00:00Z,50,50\n"


def generate_catalog(rng, order):
    """Return a catalog with tied times, rows near midnight, and copies that are saved otherwise."""
    rows, time = [], datetime(2021, 3, 13, 23)
    for _ in range(80):
        time += timedelta(seconds=rng.choice([0, 0, 1, 290, 3000]))
        text = time.strftime("%Y-%m-%d" if rng.random() < 0.05 else "%Y-%m-%dT%H:%M:%SZ")
        latitude, event_type = rng.choice(["", "1", "1", "2"]), rng.choice(["eq", "eq", "qb"])
        row = [text, latitude, "2", "3", rng.choice(["a", "b c"]), event_type]
        for _ in range(rng.choice([1, 1, 2, 3])):
            template = rng.choice(["{}", "{}", '"{}"', "{} "])
            rows.append(",".join([*row[:4], template.format(row[4]), row[5]]) + "\n")
    if order == "descending":
        rows.reverse()
    elif order == "shuffled":
        rng.shuffle(rows)
    elif order == "one late copy":
        rows.append(rng.choice(rows))
    return HEADER + "".join(rows)


def count_reference(catalog):
    """Return the count of each date, and the number of identical rows."""
    _, *rows = (tuple(map(str.strip, row)) for row in csv.reader(io.StringIO(catalog)))
    comparable = [row for row in rows if "T" in row[0] and row[1]]
    kept = [*set(comparable), *(row for row in rows if row not in comparable)]
    return Counter(row[0][:10] for row in kept if row[5] == "eq"), len(rows) - len(kept)


@pytest.mark.slow
@given(seed=st.integers(0, 10**9))
def test_counts_match_a_reference(tmp_path_factory, seed):
    rng, directory = random.Random(seed), tmp_path_factory.mktemp("catalogs")
    order = rng.choice(["ascending", "descending", "shuffled", "one late copy"])
    catalog = generate_catalog(rng, order)
    expected, identical_count = count_reference(catalog)
    files = {"a.csv": catalog.encode()}
    if rng.random() < 0.3:
        files["b.csv"] = OTHER_FILE
        expected.update(["2021-03-13", "2021-03-14"])
    settings = [FORCE_ARROW_ARG, f"-D{MEMORY_LIMIT}=20000", f"-D{REDUCER_COUNT}=2"]
    settings.append(f"-D{SPLIT_SIZE}={rng.randrange(900, 4000)}")
    args = [setting for setting in settings if rng.random() < 0.5]
    args += ["--stats", directory / "stats.json", write_files(directory / "in", files)]
    with use_small_buffers(400), patch("streamjobs.mapreduce.batches.MAX_BATCH_ITEMS", 9):
        if rng.random() < 0.3:
            actual = Counter(row[0][:10] for row in list_events(*args))
        else:
            lines = get_job_output(Earthquakes, *args).decode().splitlines()
            actual = {date: int(count) for date, count in map(str.split, lines)}
    assert actual == expected
    assert json.loads((directory / "stats.json").read_text())["left_out"][REASON] == identical_count


@pytest.mark.parametrize(
    ("catalog", "expected_count"),
    [
        (HEADER + ROW * 3, 1),
        (HEADER + ROW + ROW.replace(",a,", ', "a" ,').replace('" ', '"'), 1),
        (HEADER + ROW + ROW.replace("\n", ",,\r\n"), 1),
        (HEADER + ROW + HEADER + ROW, 1),
        (HEADER + ROW + ROW.replace(",a,", ",b,"), 2),
        (HEADER + ROW.replace("1.5", "") * 2, 2),
        (HEADER + ROW.replace("1.5", "-999") * 2, 2),
        (HEADER + ROW.replace("T10:00:00Z", "") * 2, 2),
        (HEADER + ROW.replace("T10", "T00") * 3, 3),
        ("time,mag\n" + "2021-03-13T10:00:00Z,3\n" * 2, 2),
        ("Year Mo Dy Hr Mn Lat Lon\n" + "2021 3 13 10 0 1 2\n" + "2021  3 13 10 0 1  2 \n", 1),
    ],
)
def test_only_rows_with_a_time_and_an_epicenter_are_compared(catalog, expected_count):
    assert get_job_output(Earthquakes, stdin=catalog.encode()) == b"2021-03-13\t%d\n" % (
        expected_count
    )


@pytest.mark.parametrize("header, time", [("date", " 00:00"), ("date,time", ",00:00:00")])
def test_midnight_of_a_spreadsheet_is_no_time_in_any_zone(header, time):
    catalog = f"{header},lat,lon\n" + f"2021-03-13{time},1,2\n" * 3
    output = get_job_output(Earthquakes, "--input-timezone=America/Lima", stdin=catalog.encode())
    assert output == b"2021-03-13\t3\n"


def test_all_rows_counts_identical_rows():
    data = (HEADER + ROW * 3).encode()
    assert f"2 left out: {REASON}" in run_job(Earthquakes, stdin=data).stderr
    assert get_job_output(Earthquakes, "--all-rows", stdin=data) == b"2021-03-13\t3\n"


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]], ids=["rows", "arrow"])
@pytest.mark.parametrize("step", [1, -1], ids=["ascending", "descending"])
def test_ordered_file_is_read_once(tmp_path, args, step):
    rows = [
        f"2021-03-13T10:{index // 3:02}:00Z,{index},2,3,a,earthquake\n" for index in range(90)
    ]  # three in each minute, so that splits end inside a minute
    write_files(tmp_path, {"a.csv": (HEADER + "".join(rows[::step])).encode()})
    with use_small_buffers(200):
        result = run_job(
            Earthquakes, *args, f"-D{SPLIT_SIZE}=1700", f"-D{MEMORY_LIMIT}=9000", tmp_path
        )
    assert result.stdout == b"2021-03-13\t90\n"
    assert "restarts" not in result.stderr


def test_too_many_rows_with_one_time_are_refused():
    rows = "".join(ROW.replace(",a,", f",{index},") for index in range(6))
    with patch.object(identical_rows, "MAX_TIED_ROWS", 5):
        result = run_job(Earthquakes, stdin=(HEADER + rows).encode())
    assert "have the same time, which is too many to compare: pass --all-rows" in (
        result.get_error_line()
    )


def test_published_catalog_matches_duckdb():
    path = get_data_directory() / "catalogs/bmkg_katalog_excel.csv"
    query = "select count(*) from (select distinct * from read_csv(?, all_varchar = true))"
    [(expected_count,)] = duckdb.execute(query, [str(path)]).fetchall()
    assert len(list_events(path)) == expected_count == 18_505
    assert len(list_events("--min-magnitude=7", path)) == 3
