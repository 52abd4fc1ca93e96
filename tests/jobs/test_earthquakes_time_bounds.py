"""--since and --until with a time of day."""

import random
from datetime import datetime, timedelta, timezone

import pytest

from earthquakes import Earthquakes
from helpers.running import FORCE_ARROW_ARG, SPLIT_SIZE, get_job_output, run_job, write_files

SEQUENCE = [
    "2019-07-05T23:59:59.999999Z",
    "2019-07-06T03:19:52.999Z",
    "2019-07-06T03:19:53.040Z",
    "2019-07-06T03:19:53.500Z",
    "2019-07-06T03:19:59.999999Z",
    "2019-07-06T03:20:00.000Z",
    "2019-07-07T00:00:00.000Z",
]


def build_catalog(times):
    return "".join(["time,id\n", *(f"{time},e{i}\n" for i, time in enumerate(times))]).encode()


def select_rows(times, *args):
    """Return the indexes of the `times` that count under `args`."""
    output = get_job_output(Earthquakes, "--by", "id", *args, stdin=build_catalog(times))
    return [int(line[1:].split(b"\t")[0]) for line in output.splitlines()]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--since", "2019-07-06T03:19:53"], [2, 3, 4, 5, 6]),
        (["--since", "2019-07-06 03:19:53.040001"], [3, 4, 5, 6]),
        (["--since", "2019-07-06T12:20+09:00", "--until", "2019-07-06"], [5]),
        (["--since", "2019-07-06T12:20", "--timezone", "Asia/Tokyo"], [5, 6]),
        (["--since", "2019-07-06T03:20Z", "--timezone", "America/Lima"], [5, 6]),
        (["--until", "2019-07-06T03:19"], [0, 1, 2, 3, 4]),
        (["--until", "2019-07-06T03:19:53"], [0, 1, 2, 3]),
        (["--until", "2019-07-06 03:19:53,0 UTC"], [0, 1, 2]),
        (["--until", "2019-07-05T20:19:52.9990000-0700"], [0, 1]),
        (["--since", "2019-07-06T03", "--until", "2019-07-06T03"], [1, 2, 3, 4, 5]),
    ],
)
def test_bound_includes_the_whole_period_that_it_names(args, expected):
    assert select_rows(SEQUENCE, *args) == expected


@pytest.mark.parametrize("zone_args", [[], ["--timezone", "America/New_York"]])
def test_time_from_the_event_list_selects_its_event(zone_args):
    # A local mean time has seconds in its offset, and 01:30 occurs twice on 3 November.
    times = ["-0480-09-29T01:00Z", "1857-01-09T16:24:00.1234567Z", "2019-11-03T05:30Z"]
    times.append("2019-11-03T06:30Z")
    output = get_job_output(Earthquakes, "--events", *zone_args, stdin=build_catalog(times))
    printed_times = [line.split(",")[0] for line in output.decode().splitlines()[1:]]
    assert [
        select_rows(times, "--since", time, "--until", time, *zone_args) for time in printed_times
    ] == [[0], [1], [2], [3]]


def test_repeated_local_time_spans_both_occurrences():
    times = [f"2019-11-03T{time}Z" for time in ("05:29", "05:30", "06:10", "06:30", "06:31")]
    args = ["--since", "2019-11-03T01:30", "--until", "2019-11-03T01:30"]
    assert select_rows(times, *args, "--timezone", "America/New_York") == [1, 2, 3]


def test_date_alone_counts_only_if_its_whole_day_is_within_the_bounds():
    dates = ["2019-07-05", "2019-07-06", "2019-07-07"]
    assert select_rows(dates, "--since", "2019-07-06T00:00", "--until", "2019-07-06T23:59") == [1]
    assert select_rows(dates, "--until", "2019-07-07T12:00+02") == [0, 1]
    result = run_job(Earthquakes, "--since", "2019-07-06T03:19", stdin=build_catalog(dates))
    assert result.stdout == b"2019-07-07\t1\n"
    assert "  1 left out: before --since\n  1 left out: no time of day\n" in result.stderr


def test_month_alone_does_not_count_if_a_bound_is_inside_it():
    catalog = b"year,month,day\n2019,5,1\n2019,6,\n2019,7,\n"
    args = ["--per", "month", "--until", "2019-07-31T12:00"]
    assert get_job_output(Earthquakes, *args, stdin=catalog) == b"2019-05\t1\n2019-06\t1\n"


def test_naive_times_are_compared_as_written_but_not_with_an_offset():
    times = ["2019-07-06 03:00", "2019-07-06 12:00"]
    assert select_rows(times, "--since", "2019-07-06T12:00") == [1]
    assert select_rows(times, "--since", "2019-07-06T12:00Z") == [1]
    args = ["--since", "2019-07-06T12:00+09:00"]
    assert select_rows(times, *args, "--input-timezone", "Asia/Tokyo") == [1]
    for backend_args in [], [FORCE_ARROW_ARG]:
        result = run_job(Earthquakes, *args, *backend_args, stdin=build_catalog(times * 2000))
        assert result.get_error_line() == (
            "earthquakes: standard input does not say what zone its times are in, so they cannot "
            "be compared with the offset in --since or --until: pass --input-timezone, or omit "
            "the offset"
        )


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("--per hour", "2019-07-06T02 0,2019-07-06T03 5,2019-07-06T04 0"),
        ("--per hour --timezone Asia/Kolkata", "2019-07-06T08 5,2019-07-06T09 0"),
        ("--timezone America/Noronha", "2019-07-06 5"),
    ],
)
def test_fill_extends_to_the_periods_of_the_bounds(args, expected):
    bounds = ["--since", "2019-07-06T02:59Z", "--until", "2019-07-06T04:00Z"]
    catalog = build_catalog(SEQUENCE)
    output = get_job_output(Earthquakes, "--fill", *bounds, *args.split(), stdin=catalog)
    assert output.decode().replace("\t", " ").splitlines() == expected.split(",")


def test_bound_applies_to_the_preferred_origin(tmp_path):
    template = "time,latitude,longitude\n2019-07-06T03:19:{}Z,35.7,-117.6\n"
    write_files(tmp_path, {"a": template.format(52).encode(), "b": template.format(53).encode()})
    args = ["--since", "2019-07-06T03:19:53"]
    assert get_job_output(Earthquakes, *args, tmp_path / "a", tmp_path / "b") == b"2019-07-06\t1\n"
    assert get_job_output(Earthquakes, *args, tmp_path / "b", tmp_path / "a") == b""


@pytest.mark.parametrize("args", [[], ["--per", "hour"], ["--events"]])
def test_arrow_path_equals_the_general_path_and_datetime(tmp_path, args):
    rng, start = random.Random(1), datetime(2019, 7, 5, tzinfo=timezone.utc)
    times = sorted(start + timedelta(milliseconds=rng.randrange(3 * 10**8)) for _ in range(3000))
    texts = [time.isoformat(timespec="milliseconds") for time in times]
    write_files(tmp_path, {"a.csv": build_catalog([*texts, "2019-07-05", "2019-07-07"])})
    args = [*args, "--since", texts[100], "--until", texts[2900], tmp_path]
    expected = run_job(Earthquakes, *args, f"-D{SPLIT_SIZE}=30000")
    assert "100 left out: before --since" in expected.stderr
    assert "99 left out: after --until" in expected.stderr
    assert run_job(Earthquakes, *args, FORCE_ARROW_ARG) == expected


@pytest.mark.parametrize(
    "text", ["2019-07T03", "2019-07-06T24:00", "2019-07-06T03:60", "2019-07-06T03:19 JST", "03:19"]
)
def test_invalid_time_is_rejected(text):
    with pytest.raises(ValueError, match="or a time such as 2020-02-29T03:19:53"):
        Earthquakes(["--since", text])


@pytest.mark.parametrize(
    "args",
    [
        "--since 2019-07-06T03:20 --until 2019-07-06T03:19",
        "--since 2019-07-06T23:00-05 --until 2019-07-06",
        "--since 2019-07-06T03:00Z --until 2019-07-06T11:00 --timezone Asia/Tokyo",
    ],
)
def test_since_after_until_is_rejected(args):
    with pytest.raises(ValueError, match="--since is after --until"):
        Earthquakes(args.split())
