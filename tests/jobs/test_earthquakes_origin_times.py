"""Conflicting date sources, 24:00:00, zone abbreviations, and times in scientific notation."""

import itertools

import pytest

from earthquakes import Earthquakes
from helpers.catalog_buffers import use_small_buffers
from helpers.event_listings import list_events
from helpers.running import FORCE_ARROW_ARG, SPLIT_SIZE, get_job_output, run_job


def encode_lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def list_times(*args, stdin=b""):
    return [row[0] for row in list_events(*args, stdin=stdin)]


def build_catalog(header, row_format):
    """Return an event for every third hour of 14 March 2021."""
    return encode_lines(header, *(row_format.format(hour=hour) for hour in range(1, 24, 3)))


@pytest.mark.parametrize(
    ("header", "row_format", "names"),
    [
        ("Date,Yr,Mo,Dy,Hr,Mn", "3/15/2021,2021,3,14,{hour},5", "'Date' and 'Yr,Mo,Dy'"),
        ("date,year,month,day", "2021-03-13,2021.0,3.0,14.0", "'date' and 'year,month,day'"),
        ("time,year,month,day", "2021-04-14 {hour}:05Z,2021,3,14", "'time' and 'year,month,day'"),
        ("time,datetime", "2021-03-14 12:00,2021-03-15 12:00", "'time' and 'datetime'"),
        ("date,datetime", "2021-03-14,2021-03-15 {hour}:05", "'date' and 'datetime'"),
    ],
)
def test_disagreeing_date_sources_are_rejected(header, row_format, names):
    error = run_job(Earthquakes, stdin=build_catalog(header, row_format)).get_error_line()
    assert f"standard input has dates in {names} that disagree in most rows" in error
    assert error.endswith("name the event's with --date-column")


def test_date_column_option_resolves_disagreement_and_keeps_time_of_day():
    catalog = encode_lines("Date,YR_,MO_,DY_,HOUR_,MINUTE_,SECOND_", "3/15/2021,2021,3,14,1,2,3.5")
    times = list_times("--date-column", "YR_,MO_,DY_", stdin=catalog)
    assert times == ["2021-03-14T01:02:03.500"]


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("time,year,month,day", "2021-03-14T22:{hour:02}Z,2021,3,15"),
        ("UTC date,Local date", "2021-03-14,2021-03-15"),
        ("time,updated,created,Date felt", "2021-03-14 {hour}:05,2021-04-01,2021-04-02,2021-04-03"),
        ("date,year,month,day", "2021-03-14,2077,12,1"),
        ("date,year,month,day", "2021-03-14,1399,12,24"),
        ("date,time", "2021-03-14,1899-12-30 {hour}:05"),
        ("date,time", "2021-03-14,2024-06-01 {hour}:05"),
    ],
)
def test_zones_calendars_and_other_dates_are_not_a_disagreement(header, row_format):
    output = get_job_output(Earthquakes, stdin=build_catalog(header, row_format))
    assert output == b"2021-03-14\t8\n"


@pytest.mark.parametrize("args", [[], ["--all-rows"], ["--all-rows", FORCE_ARROW_ARG]])
@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("time", "2021-12-31T{}:{}:{}Z"),
        ("time", "2021-12-31 {}:{}:{}"),
        ("date,time", "2021-12-31,{}:{}:{}"),
        ("year,month,day,hour,minute,second", "2021,12,31,{},{},{}"),
    ],
)
def test_hour_24_is_next_day_and_leap_second_is_not(header, row_format, args):
    times = [("24", "00", "00"), ("23", "59", "60"), ("24", "00", "01")]
    rows = [row_format.format(*time) + "," + "x" * 200 for time in times] * 120
    output = get_job_output(Earthquakes, *args, stdin=encode_lines(f"{header},note", *rows))
    assert output == b"2021-12-31\t240\n2022-01-01\t120\n"


def test_hour_24_does_not_depend_on_offsets_in_same_split(tmp_path):
    path = tmp_path / "catalog.csv"
    path.write_bytes(encode_lines("time", "2021-03-13T24:00:00Z", "2021-03-14T12:00:00+01:00"))
    for split_size in 20, 1000:
        output = get_job_output(Earthquakes, "--all-rows", f"-D{SPLIT_SIZE}={split_size}", path)
        assert output == b"2021-03-14\t2\n"


@pytest.mark.parametrize("second", ["NA", "NaN", "-9", "-", "", "1e-09"])
def test_placeholder_for_second_is_not_a_zone(second):
    catalog = encode_lines("year,month,day,hour,minute,second", f"2021,3,14,23,30,{second}")
    assert list_times(stdin=catalog) == ["2021-03-14T23:30:00.000"]


@pytest.mark.parametrize("layout", ["time\n{time} {name}", "Time ({name})\n{time}"])
@pytest.mark.parametrize(
    ("name", "zone", "expected_time"),
    [
        ("IST", "Asia/Kolkata", "06:30"),
        ("IST", "Asia/Colombo", "06:30"),
        ("IST", "Asia/Jerusalem", "10:00"),
        ("CST", "America/Chicago", "18:00"),
        ("CST", "Asia/Taipei", "04:00"),
        ("PST", "Asia/Manila", "04:00"),
        ("EST", "America/New_York", "17:00"),
        ("NPT", "Asia/Kathmandu", "06:15"),
        ("BJT", "Asia/Shanghai", "04:00"),
        ("LT", "Asia/Tokyo", "03:00"),
        ("IST", "UTC", None),
        ("IST", "Europe/Berlin", None),
        ("IST", "Asia/Dhaka", None),
        ("CST", "America/New_York", None),
        ("NPT", "Asia/Bangkok", None),
    ],
)
def test_input_timezone_must_fit_abbreviation(layout, name, zone, expected_time):
    catalog = layout.format(time="2021-01-14 12:00", name=name).encode()
    args = ["--input-timezone", zone]
    if expected_time:
        assert list_times(*args, stdin=catalog) == [f"2021-01-14T{expected_time}:00.000Z"]
    else:
        assert run_job(Earthquakes, *args, stdin=catalog).get_error_line() == (
            f"earthquakes: standard input has times in '{name}', which is not an abbreviation of "
            f"the time zone {zone}: pass --input-timezone with a zone that uses it"
        )


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]])
def test_abbreviation_is_checked_beyond_prefix(args):
    rows = [f"2021-03-14 12:00 {name},{'x' * 200}" for name in ["IST"] * 400 + ["CST"]]
    catalog = encode_lines("time,note", *rows)
    result = run_job(Earthquakes, "--input-timezone=Asia/Kolkata", *args, stdin=catalog)
    assert "has times in 'CST'" in result.get_error_line()


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]])
def test_abbreviation_gives_the_offset_in_any_season(args):
    times = [
        "01-14 12:00 EDT",
        "03-14 12:00 EST",
        "07-14 12:00 EST",
        "07-15 12:00 EDT",
        "07-16 12:00",
    ]
    catalog = encode_lines("time", *(f"2021-{time}" for time in times))
    with use_small_buffers(1000):
        actual = list_times("--input-timezone=America/New_York", *args, stdin=catalog)
    assert [time[11:16] for time in actual] == ["16:00", "17:00", "17:00", "16:00", "16:00"]


def test_abbreviation_in_date_format_is_checked():
    args = ["--input-timezone=UTC", "--date-format=%Y-%m-%d %H:%M IST"]
    result = run_job(Earthquakes, *args, stdin=b"time\n2021-03-14 12:00 IST\n")
    assert "has times in 'IST'" in result.get_error_line()


def format_matlab_rows(*rows):
    """Return ZMAP as ``save -ascii`` writes it, from (year, month, day, hour, minute, second)."""
    rows = [(22.3, -38.4, *row[:3], 4.5, 10, *row[3:]) for row in rows]
    return encode_lines(*("".join(f"{value:16.7e}" for value in row) for row in rows))


@pytest.mark.parametrize(
    ("rows", "expected_times"),
    [
        (
            [(2012.2585, 4, 4, 14, 21, 42.3), (2012.99999, 12, 31, 23, 55, 0.05)],
            ["2012-04-04T14:21:42.300Z", "2012-12-31T23:55:00.050Z"],
        ),
        (
            [(2012.99999, 12, 31, 23, 55, 0), (2013.00001, 1, 1, 0, 5, float("nan"))],
            ["2012-12-31T23:55:00.000Z", "2013-01-01T00:05:00.000Z"],
        ),
        (
            [(2012, 7, 1, 0, 0, 1), (2012, 12, 31, 23, 55, 0)],
            ["2012-07-01T00:00:01.000Z", "2012-12-31T23:55:00.000Z"],
        ),
    ],
    ids=["decimal_years", "only_new_year", "whole_years"],
)
def test_zmap_in_scientific_notation(rows, expected_times):
    events = list_events(stdin=format_matlab_rows(*rows))
    assert [row[:5] for row in events] == [
        [time, "-38.4", "22.3", "10.0", "4.5"] for time in expected_times
    ]


@pytest.mark.parametrize(
    ("field", "expected_time"),
    [
        ("1.6156368e+09", "2021-03-13T12:00:00.000Z"),
        ("1615636800.0", "2021-03-13T12:00:00.000Z"),
        ("1.615636800123E12", "2021-03-13T12:00:00.123Z"),
        ("1.615636800123e+18", "2021-03-13T12:00:00.123Z"),
        ("2.0210313E7", "2021-03-13"),
    ],
)
def test_time_stored_as_double(field, expected_time):
    assert list_times(stdin=encode_lines("time,mag", f"{field},4")) == [expected_time]


def test_epoch_time_in_parquet_double_column(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "catalog.parquet"
    parquet.write_table(pa.table({"time": [1.6e12, 1615636800123.0], "mag": [4.0, 5.0]}), path)
    assert list_times(path) == ["2020-09-13T12:26:40.000Z", "2021-03-13T12:00:00.123Z"]


@pytest.mark.parametrize("args", [[], ["--date-column=time"]])
@pytest.mark.parametrize("field", ["1.62E+12", "1.61564E+12", "1,62E+12", "1.6e+09"])
def test_rounded_epoch_time_is_rejected(field, args):
    catalog = encode_lines("time;mag", f"{field};4", f"{field};5")
    error = run_job(Earthquakes, *args, stdin=catalog).get_error_line()
    assert "its times have been rounded to too few digits to give the day" in error


def test_rounded_epoch_time_among_exact_ones_is_undated():
    catalog = encode_lines("time,mag", "1615636800123,4", "1.6E12,4", "1.62E+12,5")
    result = run_job(Earthquakes, stdin=catalog)
    assert result.stdout == b"2020-09-13\t1\n2021-03-13\t1\n"
    assert "1 row with no readable date" in result.stderr


@pytest.mark.parametrize("column_count", [2, 3])
@pytest.mark.parametrize("args", [[], ["--input-timezone=Asia/Tokyo"]])
def test_arrow_path_reads_time_parts_as_row_reader_does(column_count, args):
    parts = [["", "0", "07", "23", "24"], ["", "0", "5", "59"], ["", "0", "7.", "09.25", "60"]]
    header = ",".join(["year,month,day", *["hour", "minute", "second"][:column_count], "note"])
    rows = [
        ",".join(["2021,3,14", *time[:column_count], "x" * 700])
        for time in itertools.product(*parts)
    ]
    catalog = encode_lines(header, *rows)
    expected = run_job(Earthquakes, "--events", *args, stdin=catalog)
    assert expected.exit_status == 0
    assert run_job(Earthquakes, "--events", FORCE_ARROW_ARG, *args, stdin=catalog) == expected


def test_date_stored_as_double_keeps_separate_time_of_day():
    assert list_times(stdin=b"date,time\n2.0210313E7,10:30\n") == ["2021-03-13T10:30:00.000"]
