"""Example-based tests of the earthquakes job's options, usage errors and summary."""

import pytest

from earthquakes import Earthquakes
from helpers.run_configs import RUNNERS
from helpers.running import (
    FIXTURES,
    MEMORY_LIMIT,
    REDUCER_COUNT,
    ROOT,
    SPLIT_SIZE,
    get_job_output,
    run_job,
    spawn_job,
)

CATALOG = b"""\
time,latitude,longitude,mag,net,type
2019-12-31T23:30:00Z,35.0,139.0,5.0,b,earthquake
2020-01-01T00:00:00Z,-20.0,179.5,4.9,a,earthquake
2020-01-01T10:00:00Z,-20.0,-179.5,,B,
2020-01-01T11:00:00Z,10.0,10.0,6.0,a,quarry blast
2020-01-03T03:00:00Z,,,-0.5,,earthquake
2020-03-01T08:00:00+09:00,10.0,10.0,7.1,a,unheard of
"""
MANY_SPLITS_JOBCONF = [f"-D{SPLIT_SIZE}=50", f"-D{REDUCER_COUNT}=3", f"-D{MEMORY_LIMIT}=1"]


def expand_to_tsv(text):
    """Return TSV bytes for `text`, which has ", " between rows and a space between fields."""
    return "".join(row.replace(" ", "\t") + "\n" for row in text.split(", ") if row).encode()


@pytest.mark.parametrize("jobconf", [[], MANY_SPLITS_JOBCONF], ids=["one_split", "many_splits"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "2019-12-31 1, 2020-01-01 2, 2020-01-03 1, 2020-02-29 1"),
        ("--strict", "2019-12-31 1, 2020-01-01 2, 2020-01-03 1, 2020-02-29 1"),
        ("--all-rows", "2019-12-31 1, 2020-01-01 3, 2020-01-03 1, 2020-02-29 1"),
        ("--min-magnitude 5", "2019-12-31 1, 2020-02-29 1"),
        ("--min-magnitude 0 --per year", "2019 1, 2020 2"),
        ("--min-magnitude -0.5 --per year", "2019 1, 2020 3"),
        ("--min-magnitude 9", ""),
        ("--since 2020-01-03", "2020-01-03 1, 2020-02-29 1"),
        ("--until 2020-01-01", "2019-12-31 1, 2020-01-01 2"),
        ("--since 2020 --until 2020-01", "2020-01-01 2, 2020-01-03 1"),
        ("--bbox 10,10,139,35", "2019-12-31 1, 2020-02-29 1"),
        ("--bbox 179.5,-20,-179.5,-20", "2020-01-01 2"),
        ("--bbox 179,-30,181,0", "2020-01-01 2"),
        ("--bbox -180,-90,180,90 --per year", "2019 1, 2020 3"),
        ("--timezone Asia/Tokyo", "2020-01-01 3, 2020-01-03 1, 2020-03-01 1"),
        ("--timezone america/lima --until 2019", "2019-12-31 2"),
        ("--per month", "2019-12 1, 2020-01 3, 2020-02 1"),
        ("--max-magnitude 4.9", "2020-01-01 1, 2020-01-03 1"),
        ("--near -20,180,53", "2020-01-01 2"),
        ("--near -20,180,52", ""),
        ("--near 35,139,0", "2019-12-31 1"),
        ("--per week", "2020-W01 4, 2020-W09 1"),
        ("--per week --fill --since 2019-12-29 --until 2020-01-06",
         "2019-W52 0, 2020-W01 4, 2020-W02 0"),
        ("--per hour --until 2020-01-01", "2019-12-31T23 1, 2020-01-01T00 1, 2020-01-01T10 1"),
        ("--per hour --timezone Asia/Kolkata --until 2020-01-01",
         "2020-01-01T05 2, 2020-01-01T15 1"),
        ("--per year --by net", "2019 b 1, 2020  1, 2020 B 1, 2020 a 2"),
        ("--magnitude-bins 2", "0.0 1 4, 2.0 0 3, 4.0 1 3, 6.0 1 2, 8.0 1 1"),
        ("--magnitude-bins 0.05 --max-magnitude 5 --min-magnitude 0",
         "4.90 1 2, 4.95 0 1, 5.00 1 1"),
        ("--by net", " 1, B 1, a 2, b 1"),
        ("--by NET --since 2020-01-02", " 1, a 1"),
        ("--by 6 --all-rows --until 2020-01-01 --min-magnitude 4.9 --bbox 100,-90,180,90",
         "earthquake 2"),
        ("--fill --until 2020-01-04",
         "2019-12-31 1, 2020-01-01 2, 2020-01-02 0, 2020-01-03 1, 2020-01-04 0"),
        ("--fill --per month --min-magnitude 5", "2019-12 1, 2020-01 0, 2020-02 1"),
        ("--fill --per year --since 2021 --until 2022", "2021 0, 2022 0"),
        ("--output-date-format %d-%m-%Y", "31-12-2019 1, 01-01-2020 2, 03-01-2020 1, 29-02-2020 1"),
        ("--output-date-format %b%y --per month", "Dec19 1, Jan20 3, Feb20 1"),
    ],
)  # fmt: skip
def test_options_produce_expected_counts(tmp_path, options, expected, jobconf):
    (tmp_path / "a.csv").write_bytes(CATALOG)
    output = get_job_output(Earthquakes, *jobconf, *options.split(), tmp_path)
    assert output == expand_to_tsv(expected)


@pytest.mark.parametrize("runner", RUNNERS)
def test_demo_fixtures_produce_expected_counts(runner):
    result = spawn_job("earthquakes", "-r", runner, FIXTURES / "earthquakes")
    assert result.exit_status == 0, result.stderr
    assert result.stdout == b"2021-03-01\t3\n2021-03-02\t3\n2021-03-04\t1\n2021-03-13\t1\n"


def test_summary_counts_dropped_rows_by_reason():
    options = ["--min-magnitude", "0", "--since", "2020", "--bbox", "0,0,150,50"]
    result = run_job(Earthquakes, *options, stdin=CATALOG)
    assert result.exit_status == 0, result.stderr
    assert sorted(result.stderr.splitlines()) == [
        "  1 counted: unknown types ('unheard of')",
        "  1 left out: before --since",
        "  1 left out: below --min-magnitude",
        "  1 left out: no magnitude",
        "  1 left out: not earthquakes",
        "  1 left out: outside --bbox",
        "earthquakes: 6 records read, 1 written",
    ]


@pytest.mark.parametrize(
    ("options", "catalog", "expected"),
    [
        ("--input-timezone UTC --timezone America/New_York",
         "time\n2021-03-14 04:59\n2021-03-14 05:00\n2021-03-15 03:59\n2021-03-15 04:00",
         "2021-03-13 1, 2021-03-14 2, 2021-03-15 1"),
        ("--timezone America/Lima", "date\n2021-03-14", "2021-03-14 1"),
        ("--per hour", "time\n2021-03-14\n2021-03-14 07:10", "2021-03-14T07 1"),
        ("--per year", "year,month,day\n1906,,\n1906,4,\n-480,,", "-0480 1, 1906 2"),
        ("--per year", "year,mag\n1906,7\n1906,6", "1906 2"),
        ("--per month", "date\n1906-04\n1906-04-18\n1906", "1906-04 2"),
        ("--per year --since 1906-02", "date\n1906-04\n1906-04-18\n1906", "1906 2"),
        ("--min-depth 10 --max-depth 30", "date,Depth (km)\n2021-03-01,10\n2021-03-02,30\n"
         "2021-03-03,30.1\n2021-03-04,\n2021-03-05,-999", "2021-03-01 1, 2021-03-02 1"),
        ("--max-depth 8.1", "date,depth_m\n2021-03-01,8100\n2021-03-02,8101", "2021-03-01 1"),
        ("--min-magnitude -5", "date,mag\n2021-03-01,99.9\n2021-03-02,4", "2021-03-02 1"),
        ("--max-magnitude 9", "date,mag\n2021-03-01,-999", ""),
        ("--bbox 0,30,9,40", "date,lat,lon\n2021-03-01,3.5e+001,1\n2021-03-02,,", "2021-03-01 1"),
        ("--magnitude-bins 0.1", "date,mag\n2021-03-01,4.35\n2021-03-01,4.45", "4.4 1 2, 4.5 1 1"),
        ("--date-column felt", "time,felt\n2021-03-01,2021-04-01", "2021-04-01 1"),
        ("--date-column 2", "2021-03-01,2021-04-01", "2021-04-01 1"),
        ("--date-column c,b,a", "a,b,c\n1,2,2021", "2021-02-01 1"),
        ("--date-format %d/%m/%Y", "date\n01/02/2021 10:00\n2021-05-06",
         "2021-02-01 1, 2021-05-06 1"),
        ("--date-format %m/%d/%Y", "date\n01/02/2021", "2021-01-02 1"),
        ("--date-format %d.%m.%y", "date\n01.02.21\n01.02.65", "1965-02-01 1, 2021-02-01 1"),
        ("--date-format %y-%m-%d", "yr,mo,dy\n98,2,1", "1998-02-01 1"),
        ("--date-format %Y.%j", "date\n2021.032", "2021-02-01 1"),
        ("--delimiter ~", "mag~date\n4~2021-02-01", "2021-02-01 1"),
        ("--encoding utf-16", "date\n2021-02-01", "2021-02-01 1"),
        ("--by place", 'date,place\n2021-02-01,"a\tb\nc"', "a\\tb\\nc 1"),
        ("", "year,month,day\n-480,9,29\n79,8,24\n-1250,1,2",
         "-1250-01-02 1, -0480-09-29 1, 0079-08-24 1"),
        ("--since -0500 --per year", "year,month,day\n-480,9,29\n-1250,1,2", "-0480 1"),
    ],
)  # fmt: skip
def test_options_produce_expected_counts_for_edge_case_catalogs(options, catalog, expected):
    content = catalog.encode("utf-16" if "utf-16" in options else "utf-8")
    assert get_job_output(Earthquakes, *options.split(), stdin=content) == expand_to_tsv(expected)


@pytest.mark.parametrize(
    ("options", "missing_column"),
    [
        ("--min-magnitude 1", "magnitude"),
        ("--bbox 0,0,1,1", "latitude"),
        ("--max-depth 1", "depth"),
        ("--by net", "'net'"),
        ("--date-column when", "when"),
    ],
)
def test_option_fails_if_required_column_is_missing(options, missing_column):
    error = run_job(
        Earthquakes, *options.split(), stdin=b"date,magType\n2021-03-01,ml\n"
    ).get_error_line()
    assert f"has no column for {missing_column}: its header is 'date, magType'" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--min-magnitude nan", "'nan' is not a number"),
        ("--since 2021-02-29", "is not a date such as"),
        ("--until 01/02/2021", "is not a date such as"),
        ("--since 2021 --until 2020", "--since is after --until"),
        ("--bbox 1,2,3", "WEST,SOUTH,EAST,NORTH"),
        ("--bbox 0,10,5,5", "south below north"),
        ("--timezone Mars/Olympus", "is not an IANA time zone"),
        ("--input-timezone IST", "is not an IANA time zone"),
        ("--per decade", "invalid choice"),
        ("--by net --output-date-format %Y", "--by prints no dates"),
        ("--by net --per year --fill", "--by takes no --fill"),
        ("--events --per day", "--events takes no --per"),
        ("--magnitude-bins 0.1 --by net", "--magnitude-bins takes no --by"),
        ("--magnitude-bins 0", "is not a width"),
        ("--near 91,0,5", "LATITUDE,LONGITUDE,KILOMETRES"),
        ("--min-depth 5 --max-depth 0", "--min-depth is above --max-depth"),
        ("--by=", "--by needs a column's name"),
        ("--date-format %d/%m", "--date-format: '%d/%m' needs a year"),
        ("--delimiter ab", "is not one character"),
        ("--plot a.gif", "does not end in .png, .svg or .pdf"),
        ("--plot a.png --output-date-format %d", "that identifies the period"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        Earthquakes(options.split())


def test_usage_error_prints_one_line_and_exits_with_status_2():
    assert spawn_job("earthquakes", "--since", "2021", "--until", "2020") == (
        2,
        b"",
        "earthquakes: --since is after --until (see --help)\n",
    )


def test_every_option_is_documented():
    help_text = spawn_job("earthquakes", "--help").stdout.decode()
    job_help_lines = help_text.partition("options of every job")[0].splitlines()
    options = {line.split()[0] for line in job_help_lines if line.startswith("  --")}
    documentation = (ROOT / "docs" / "earthquakes.md").read_text("utf-8")
    assert len(options) == 29
    assert [option for option in options if f"`{option}" not in documentation] == []
