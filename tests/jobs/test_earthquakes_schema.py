"""Schema detection: how a catalog's dates and columns are found, and which files are rejected."""

import math

import pytest

from earthquakes import Earthquakes
from helpers.running import get_job_output, run_job
from streamjobs.seismic.quantities import parse_coordinate, parse_magnitude

ONE_EVENT = b"2021-03-13\t1\n"
UTC_TO_LIMA = ["--input-timezone", "UTC", "--timezone", "America/Lima"]


def count_events(catalog, *options):
    return get_job_output(Earthquakes, *options, stdin=catalog.encode())


@pytest.mark.parametrize(
    "field",
    [
        "2021-03-13", "2021/3/13", "2021.03.13", "20210313", "13.03.2021", "3/13/2021",
        "13-Mar-2021", "March 13th, 2021", "13 de marzo de 2021", "13. März 2021", "13 Mart 2021",
        "13 марта 2021 г.", "2021年3月13日", "２０２１／０３／１３", "Sat Mar 13 23:30:10 UTC 2021",
        "Saturday, March 13, 2021 23:30:10 UTC", "3/13/2021 11:30:10 PM", "20210313T233010Z",
        "20210313233010", "2021-03-13T23:59:60Z", "2021-03-14T08:30:10+09:00",
        "2021-03-12 20:30-0330", "2021-03-14 06:30:10 WIB", "2021-03-14 07:30 GMT+8",
        "1615678210", "1615678210000", "1615678210000000000", "20210313.0", "20210313_2330",
        "2021年3月13日23时30分10秒", "13/03/2021 à 23h30", "13/03/2021 23:30 hrs",
        "2021 03 13 23 30 10.1",
    ],
)  # fmt: skip
def test_date_formats(field):
    assert count_events(f'time,mag\n"{field}",4\n') == ONE_EVENT


@pytest.mark.parametrize(
    "catalog",
    [
        "4.5,2021-03-13 23:30\n",
        "a,b,c,d\n4.5,2021,3,13\n",
        "p,q\n2021-03-20 10:01:07,2021-03-13 23:30:10\n",
        "updated,time\n2021-03-20,2021-03-13\n",
        "id,x\n20210101,2021-03-13\n",
        "date,time\n2021-03-14,08:30+09:00\n",
        "time (UTC+9),time\n2021-03-14 08:30,2021-03-13 23:30\n",
        "Beijing time,Universal time\n2021-03-14 07:30,2021-03-13 23:30\n",
        "date,timestamp\n2021-03-13,2021-03-14T08:30:10+09:00\n",
        "date,timestamp\n2021-03-14,2021-03-13T23:30:10Z\n",
        "date,time,timestamp\n2021-03-14,08:30:10,1615678210\n",
        "p,q\n2021-03-14 08:30:10,2021-03-13T23:30:10Z\n",
        "date,time,UTC\n2021-03-14,08:30,2021-03-13 23:30\n",
        "Year,Month,Day,Date felt\n2021,3,13,2021-05-05\n",
        "Year,Month,Day,Hour,Minute,Local time\n2021,3,13,23,30,2021-03-14 08:30\n",
        "date,time\n2021-03-14\0,06:30:10 WIB\0\n",
        "date,x\n2078-11-29,2021-03-13\n",
        "Year,Mo,Da\n2021.000,3.000,13.000\n",
        "date,status\n2021-03-13,reviewed\n2021-03-14,Deleted\n",
        "sep=;\ndate;mag\n2021-03-13;4,5\n",
        "Made on 2021-04-01\n\ndate,lat,mag\n,,\n-----\n2021-03-13,1,4\n# end\ndate,lat,mag\n",
        'lat,date\n"1",2021-03-13,5\n',
    ],
)
def test_origin_date_column_is_detected(catalog):
    assert run_job(Earthquakes, "-q", stdin=catalog.encode()) == (0, ONE_EVENT, "")


@pytest.mark.parametrize(
    "catalog",
    [
        "date,time\n2021-03-14,4:30 AM\n",
        "date,x\n2021-03-14,04:30:10\n",
        "date,time\n2021-03-14,1899-12-30 04:30:10\n",
        "date,time\n2021-03-14 00:00:00,04:30:10\n",
        "year,mo,dy,hr,mn,sec\n2021.0,3.0,14.0,4.0,30.0,10.0\n",
        "yyyy,mm,dd,hh,mm,ss\n2021,03,14,04,30,10\n",
        "2021 MAR 14 04 30 10.1 38.2\n",
        "date,time UTC,local time\n2021-03-14,04:30,13:30\n",
    ],
)
def test_time_of_day_columns_are_detected(catalog):
    assert count_events(catalog, *UTC_TO_LIMA) == ONE_EVENT


def test_named_numbers_after_the_day_are_not_a_time():
    assert count_events("year,month,day,deaths,hurt\n2021,3,13,2,30\n", *UTC_TO_LIMA) == ONE_EVENT


def test_times_without_leading_zeros():
    catalog = "date,time\n20210314,1520\n20210314,7\n20210314,120030\n"
    assert count_events(catalog, *UTC_TO_LIMA) == b"2021-03-13\t2\n2021-03-14\t1\n"


@pytest.mark.parametrize(
    ("field", "date_format"),
    [("2021-03-13 23:30 CST", "%Y-%m-%d %H:%M CST"), ("210313233010", "%y%m%d%H%M%S")],
)
def test_date_format_reads_otherwise_rejected_dates(field, date_format):
    assert count_events(f"time,mag\n{field},4\n", "--date-format", date_format) == ONE_EVENT


@pytest.mark.parametrize("catalog", ["", "\n\n", "time,mag\n"])
def test_empty_catalog_prints_nothing(catalog):
    assert count_events(catalog) == b""


@pytest.mark.parametrize(
    ("catalog", "cause"),
    [
        ("date\n01/02/2021\n", "is day-first or month-first: pass --date-format"),
        ("date\n13/02/2021\n02/13/2021\n", "day-first ('13/02/2021') and month-first"),
        ("date\n13/02/21\n", "its years have two digits; pass --date-format"),
        ("yr,mo,dy\n98,2,1\n", "has two-digit years"),
        ("date,mag\n44268.5,4\n", "a spreadsheet's day numbers"),
        ("time,updated\n30:10.1,2021-03-20\n", "a spreadsheet has truncated its timestamps"),
        ("p,q\n2021-03-14 08:30,2021-03-13 23:30\n", "columns 'p' and 'q'"),
        ("time,datetime\n2021-03-14 08:30,2021-03-13 23:30\n", "columns 'time' and 'datetime'"),
        ("time,mag\n2021-03-13 23:30 CST,4\n", "time zone's name is unknown or has several"),
        ("time,mag\n210313233010,4\n", "has no readable dates"),
        ("time,mag\n2021031323,4\n", "has no readable dates"),
        ("time,mag\n2021-03-13,4\n2021-02-30,4\n,4\n", "no readable date in 2 of 3 rows"),
        ('time,place\n2021-03-13,"open\n2021-03-14,b\n', "a quote that is never closed"),
        ("time,lat,mag\n2021-03-13,1,4\nmag,date,lon\n", "a second, different header"),
        ("Call me, a poem.\nOf two, lines.\n", "no readable dates: it starts 'Call me, a poem.'"),
        ("date,mag\n2564-03-13,4\n", "mostly lie in the future"),
        ("year,month,day\n2564,3,13\n", "mostly lie in the future"),
        ('{"message":"no data"}\n', "is JSON, but has no array of objects"),
        ("time=2021-03-13T10:00:00Z,mag=3\n", "has no readable dates"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, catalog, cause):
    (tmp_path / "a.csv").write_text(catalog)
    error = run_job(Earthquakes, tmp_path / "a.csv").get_error_line()
    assert error.startswith(f"earthquakes: {tmp_path / 'a.csv'} ")
    assert cause in error


def test_unreadable_rows_are_reported_even_when_quiet(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('time,x\n2021-03-13,"a\nb"\n2021-13-13,c\n2021-03-13,d\n')
    result = run_job(Earthquakes, "-q", path)
    assert result[:2] == (0, b"2021-03-13\t2\n")
    assert f"no readable date was left out, such as '2021-13-13,c' in {path}" in result.stderr
    assert run_job(Earthquakes, "--strict", path).get_error_line() == (
        f"earthquakes: {path}, line 4 has no readable date: '2021-13-13,c'"
    )


@pytest.mark.parametrize(
    ("field", "is_counted"),
    [
        ("Earthquake", True), ("", True), ("not reported", True), ("ML", True), ("new", True),
        ("Quarry_Blast", False), ("ice quake", False), ("Nuclear Explosion", False), ("qb", False),
        ("kn", False), ("km", False), ("sm", False), ("kh", False), ("kx", False), ("kr", False),
        ("ls", False), ("probable quarry blast", False), ("Suspected Explosion", False),
        ("duplicate", False), ("ke", True), ("se", True), ("ki", True), ("fe", True),
        ("induced or triggered event", True), ("Induced Earthquake", True),
        ("Sprengung", False), ("Tir de carrière", False),
    ],
)  # fmt: skip
def test_event_type_filter(field, is_counted):
    expected = ONE_EVENT if is_counted else b""
    assert count_events(f"date,type\n2021-03-13,{field}\n") == expected


@pytest.mark.parametrize(
    "catalog",
    [
        "date,type,type\n2021-03-13,ML,\n2021-03-13,Mw,new\n2021-03-14,ML,explosion\n",
        "date,x\n2021-03-13,earthquake\n2021-03-13,earthquake\n2021-03-14,explosion\n",
        "date,x\n2021-03-13,\n2021-03-13,earthquake\n2021-03-14,explosion\n",
    ],
)
def test_event_type_column_is_detected(catalog):
    assert count_events(catalog) == b"2021-03-13\t2\n"


@pytest.mark.parametrize(
    "catalog",
    [
        "date,magError,mag\n2021-03-13,0.1,5\n2021-03-14,6,4\n",
        "date,ML,Mw\n2021-03-13,,5\n2021-03-14,4,\n",
        "date,MD,ML\n2021-03-13,0.0,5\n2021-03-14,4,0.0\n",
        "date,Mw,magnitude\n2021-03-13,4,5\n2021-03-14,5,4\n",
        "date,ms,ML\n2021-03-13,2,5\n2021-03-14,250,4\n",
    ],
)
def test_magnitude_columns_are_detected(catalog):
    assert count_events(catalog, "--min-magnitude", "5") == ONE_EVENT


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("4,5", 4.5),
        ("M4.5", 4.5),
        ("4.5 w", 4.5),
        ("4.5[ML]", 4.5),
        ("4.5E+00", 4.5),
        ("−.5", -0.5),
    ],
)
def test_parse_magnitude(field, expected):
    assert parse_magnitude(field) == expected


@pytest.mark.parametrize(
    "field", ["-70,5", "70.5W", "S 70.5", "70°30′S", "70 29 60 W", "(70.5)", "70.5-", "-7.05E+01",
             "－７０．５", "70.5 BB"],
)  # fmt: skip
def test_parse_coordinate(field):
    assert parse_coordinate(field) == pytest.approx(-70.5)


@pytest.mark.parametrize("field", ["", "n/a", "#N/A", "1.2.3", "12.5 km 3"])
def test_invalid_numbers_are_nan(field):
    assert math.isnan(parse_magnitude(field))
    assert math.isnan(parse_coordinate(field))


def test_hemisphere_in_the_header():
    catalog = "date,Lat (S),Lon (°W)\n2021-03-13,12.5,70.5\n"
    assert count_events(catalog, "--bbox", "-71,-13,-70,-12") == ONE_EVENT


def test_ambiguous_hemisphere_o_is_rejected():
    result = run_job(Earthquakes, "--bbox", "0,0,9,9", stdin=b"date,lat,lon\n2021-03-13,1 N,7 O\n")
    assert "O is west in some languages and east in others" in result.get_error_line()


def test_unknown_types_are_listed():
    event_types = ["tremor", "earthquake", "lp", "lp", "ML", ""]
    rows = "".join(f"2021-03-13,{event_type}\n" for event_type in event_types)
    summary = run_job(Earthquakes, stdin=f"date,type\n{rows}".encode()).stderr
    assert "  3 counted: unknown types ('lp', 'tremor')\n" in summary


def test_future_dates_count_when_their_column_is_named():
    assert count_events("date\n2564-03-13\n", "--date-column", "date") == b"2564-03-13\t1\n"
