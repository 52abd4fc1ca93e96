"""Time zone detection in headers and timestamps, and conversion to the output time zone."""

from collections import Counter
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earthquakes import Earthquakes
from helpers.running import get_job_output, run_job


@pytest.mark.parametrize(
    "catalog",
    [
        "Time (UTC+8)\n2021-03-14 07:30",
        "Origin Time (JST)\n2021-03-14 08:30",
        "北京时间\n2021-03-14 07:30",
        "发震时刻（北京时间）\n2021-03-14 07:30",
        "Date,Time (GMT+05:30)\n2021-03-14,05:00",
        "Local date,time_wib\n2021-03-14,06:30",
        "Fecha (UTC-5),Hora\n2021-03-13,18:30",
        "Year,Month,Day,Hour (JST),Minute\n2021,3,14,8,30",
        "Time (UTC+8)\n2021-03-13T23:30Z",
        "time,Time (JST)\n2021-03-13 23:30,2021-03-14 08:30",
        "#EventID|Time|Latitude|Longitude|Depth/Km\n1|2021-03-13T23:30:00|1|1|1",
    ],
)
def test_declared_time_zone_is_applied_once_and_overrides_input_timezone(catalog):
    """Each `catalog` has one event, at 2021-03-13 23:30 UTC."""
    content = catalog.encode()
    result = run_job(Earthquakes, stdin=content)
    assert result == (0, b"2021-03-13\t1\n", "earthquakes: 1 record read, 1 written\n")
    options = ["--per", "hour", "--timezone", "Asia/Tokyo", "--input-timezone", "America/Lima"]
    assert get_job_output(Earthquakes, *options, stdin=content) == b"2021-03-14T08\t1\n"


@pytest.mark.parametrize("header", ["time", "Time (IST)", "Local time"])
def test_naive_times_are_converted_only_with_input_timezone(header):
    catalog = f"{header}\n2021-03-14 05:00".encode()
    result = run_job(Earthquakes, stdin=catalog)
    assert (result.exit_status, result.stdout) == (0, b"2021-03-14\t1\n")
    assert "1 dated as written: no time zone is given" in result.stderr
    assert (
        "pass --input-timezone"
        in run_job(Earthquakes, "--timezone", "UTC", stdin=catalog).get_error_line()
    )
    output = get_job_output(Earthquakes, "--input-timezone", "Asia/Kolkata", stdin=catalog)
    assert output == b"2021-03-13\t1\n"


def test_ambiguous_zone_abbreviation_requires_input_timezone():
    catalog = b"time\n2021-11-07 01:30 CDT\n2021-11-07 01:30 CST\n"
    assert "pass --input-timezone" in run_job(Earthquakes, stdin=catalog).get_error_line()
    options = ["--input-timezone=America/Chicago", "--per=hour"]
    output = get_job_output(Earthquakes, *options, stdin=catalog)
    assert output == b"2021-11-07T06\t1\n2021-11-07T07\t1\n"


@pytest.mark.parametrize("invalid_time", ["25:61:00", "1O:30:00", "10;30", "10:60:64.29"])
@pytest.mark.parametrize(
    ("header", "delimiter"), [("time", " "), ("date,time", ",")], ids=["one_column", "two_columns"]
)
def test_invalid_time_of_day_is_counted_unless_conversion_is_required(
    invalid_time, header, delimiter
):
    rows = [f"2021-03-13{delimiter}{time},4" for time in ("12:00:00", "13:00:00", invalid_time)]
    catalog = "\n".join([f"{header},mag", *rows]).encode()
    assert run_job(Earthquakes, "-q", stdin=catalog) == (0, b"2021-03-13\t3\n", "")
    result = run_job(Earthquakes, "--input-timezone", "Asia/Tokyo", stdin=catalog)
    assert (result.exit_status, result.stdout) == (0, b"2021-03-13\t2\n")
    assert "1 row with no readable date" in result.stderr


zone_names = st.sampled_from(["UTC", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"])
# Daylight saving time ended on 4 April 2021 in Santiago and on Lord Howe Island.
times_near_dst_transition = st.datetimes(datetime(2021, 4, 2), datetime(2021, 4, 6))


@given(
    times=st.lists(times_near_dst_transition, min_size=1, max_size=30),
    input_zone=zone_names,
    output_zone=zone_names,
)
def test_conversion_matches_zoneinfo(times, input_zone, output_zone):
    counts = Counter()
    for time in times:
        utc_time = time.replace(tzinfo=ZoneInfo(input_zone), fold=0).astimezone(timezone.utc)
        counts[f"{utc_time.astimezone(ZoneInfo(output_zone)):%Y-%m-%dT%H}"] += 1
    expected = "".join(f"{hour}\t{count}\n" for hour, count in sorted(counts.items()))
    catalog = "\n".join(["time", *map(str, times)]).encode()
    options = ["--per", "hour", "--input-timezone", input_zone, "--timezone", output_zone]
    assert get_job_output(Earthquakes, *options, stdin=catalog).decode() == expected
