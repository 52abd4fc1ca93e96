"""dedup --latest keeps each key's newest row in any date format, or fails if it cannot compare."""

import hashlib
import json
from datetime import datetime, timedelta, timezone

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.run_configs import RUNNERS, run_configs
from helpers.running import MEMORY_LIMIT, REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job

LATEST_OPTIONS = ["-q", "--key=id", "--latest=ts"]
MANY_SPLITS_JOBCONF = [f"-D{SPLIT_SIZE}=9", f"-D{REDUCER_COUNT}=3", f"-D{MEMORY_LIMIT}=1"]
parametrize_jobconf = pytest.mark.parametrize(
    "jobconf", [[], MANY_SPLITS_JOBCONF], ids=["one_split", "many_splits"]
)


def build_table(*rows):
    """Return TSV bytes with the header `id`, `ts` and one line for each (key, version) row."""
    return "".join(f"{key}\t{version}\n" for key, version in [("id", "ts"), *rows]).encode()


def run_latest(rows, *args):
    return run_job(Dedup, *LATEST_OPTIONS, *args, stdin=build_table(*rows))


def get_latest_output(rows, *args):
    return get_job_output(Dedup, *LATEST_OPTIONS, *args, stdin=build_table(*rows))


def assert_newer_row_is_kept(older, newer, *args):
    """Assert that version `newer` is kept over version `older`, in both input orders."""
    assert get_latest_output([(1, older), (1, newer)], *args) == build_table((1, newer))
    assert get_latest_output([(1, newer), (1, older)], *args) == build_table((1, newer))


@parametrize_jobconf
@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("12/30/2025 09:00", "01/15/2026 09:00"),
        ("12/30/2025 09:00", "01/02/2026 09:00"),
        ("30/12/2025", "01/02/2026"),
        ("28.12.2025", "03.01.2026"),
        ("28 Dec 2025", "03 Jan 2026"),
        ("Sun, 28 Dec 2025 09:00:00 GMT", "Fri Jan  2 08:00:00 UTC 2026"),
        ("28/Dec/2025:09:00:00 +0000", "03/Jan/2026:09:00:00 +0000"),
        ("2026-01-16 9:05", "2026-01-16 10:00"),
        ("2026-01-16 09:00", "2026-01-16 9:05"),
        ("2026-01-16 11:00 AM", "2026-01-16 1:00 PM"),
        ("2026-01-16 09+02", "2026-01-16 08"),
        ("2027-05-01", "20270601"),
        ("20270531235959", "20270601"),
        ("20270601", "20279999"),
        ("2026-01-15", "2026-W03-5"),
        ("2026W035T0900", "2026-01-16T09:01"),
        ("2026-01-15T23:00", "2026-016"),
        ("2026-01-16T08:30Z", "2026-01-16T11:00+02:00[Europe/Paris]"),
        ("2026-01-16T10:00+02:00[Europe/Paris]", "2026-01-16T08:30Z[UTC]"),
        ("2026-01-16T08:30Z", "2026-01-16 09:00:00 +0000 UTC"),
        ("2026-01-16 09:30:00.5 +0100 CET", "2026-01-16 09:00:00 +0000 UTC"),
        ("2026-01-16 9:00 IST", "2026-01-16 10:00 IST"),
        ("2016-12-31T23:59:59.5Z", "2016-12-31T23:59:60Z"),
        ("1", "1e1000000"),
        ("1e1000000", "1e1000001"),
        ("1e-1000001", "1e-1000000"),
        ("1" * 1200 + "1", "1" * 1200 + "2"),
        ("9,5", "10,25"),
        ("00e1", "00f0"),
        ("1e999999", "a0000000"),
        ("NULL", "2026-01-16"),
    ],
    ids=lambda value: value[:30],
)
def test_newer_row_is_kept_in_either_input_order(jobconf, older, newer):
    assert_newer_row_is_kept(older, newer, *jobconf)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("options", [[], ["--keep-order"]], ids=["sorted", "keep_order"])
@parametrize_jobconf
@pytest.mark.parametrize("delimiter", "/.")
@pytest.mark.parametrize(("unambiguous", "expected"), [("13/01", "01/02"), ("01/13", "02/01")])
def test_later_unambiguous_date_determines_day_month_order(
    runner, options, jobconf, delimiter, unambiguous, expected
):
    def format_date(day_and_month):
        return f"{day_and_month}/2026".replace("/", delimiter)

    rows = [(1, format_date("01/02")), (1, format_date("02/01")), (2, format_date(unambiguous))]
    result = run_latest(rows, "-r", runner, *options, *jobconf)
    assert result == (0, build_table((1, format_date(expected)), rows[2]), "")


def test_restarted_job_counts_and_writes_each_row_once(tmp_path):
    rows = [(1, "01/02/2026"), (1, "02/01/2026"), (2, "13/01/2026")]
    args = ["-r", "local", "-o", tmp_path / "out", "--stats", tmp_path / "stats.json"]
    assert run_latest(rows, *MANY_SPLITS_JOBCONF, *args).exit_status == 0
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["records_read"], stats["records_written"]) == (3, 2)
    assert len(list(tmp_path.glob("out/part-*"))) == 3


@parametrize_jobconf
@pytest.mark.parametrize(
    ("versions", "message"),
    [
        (
            ["01/02/2026", "02/01/2026"],
            "whether '01/02/2026' is day-first or month-first: pass --date-format",
        ),
        (["13/01/2026", "01/13/2026"], "day-first ('13/01/2026') and month-first ('01/13/2026')"),
        (
            ["2026-01-16T09:00Z", "2026-01-17", "1768554000000"],
            "a time ('2026-01-16T09:00Z') with a number ('1768554000000')",
        ),
        (["9", "10", "unknown"], "a number ('9') with text ('unknown')"),
        (["20270601", "soon"], "text ('soon') with a number ('20270601')"),
        (["2026-01-16", "2026-02-30"], "a time ('2026-01-16') with text ('2026-02-30')"),
        (
            ["2026-01-16 09:00 IST", "2026-01-16 08:00Z"],
            "a time in the zone 'IST' ('2026-01-16 09:00 IST') with a time",
        ),
        (["2026-01-16T09:00[Asia/Tokyo]", "2026-01-16T08:00Z"], "in the zone 'ASIA/TOKYO'"),
        (
            ["12/30/25", "01/15/26"],
            "'12/30/25' is not a complete date in a known format: pass --date-format",
        ),
        (["28.12.25", "03.01.26"], "'28.12.25' is not a complete date"),
        (["28-Dec-25", "03-Jan-26"], "'28-Dec-25' is not a complete date"),
        (["Dec 2025", "Jan 2026"], "'Dec 2025' is not a complete date"),
        (["12/2025", "01/2026"], "'12/2025' is not a complete date"),
        (["9:05", "10:00"], "'9:05' is not a complete date"),
        (["9,000", "10,000"], "'9,000' is a formatted number"),
        (["９．５", "１０．５"], "'９．５' is a formatted number"),
        (['{"s": 9}', '{"s": 10}'], "is an array or an object"),
    ],
)
def test_incomparable_versions_fail(jobconf, versions, message):
    assert message in run_latest(enumerate(versions), *jobconf).get_error_line()


@parametrize_jobconf
@pytest.mark.parametrize(
    ("date_format", "older", "newer"),
    [
        ("%d/%m/%Y", "02/01/2026", "01/02/2026"),
        ("%m/%d/%Y", "01/02/2026 23:00", "02/01/2026 01:00"),
        ("%m/%d/%y %H:%M", "12/30/25 09:00", "01/15/26 08:00"),
        ("%d/%m/%y", "31/12/99", "2000-01-01"),
        ("%d%m%Y", "31122025", "01012026"),
        ("%Y-%d-%m %H-%M", "2026-02-01 09-05", "2026-01-02 09-04"),
        ("%b %Y", "Dec 2025", "Jan 2026"),
        ("%Y%j", "2025365", "2026001"),
    ],
)
def test_date_format_determines_version_order(jobconf, date_format, older, newer):
    assert_newer_row_is_kept(older, newer, "--date-format", date_format, *jobconf)


def test_version_that_does_not_match_date_format_fails():
    error = run_latest(
        [(1, "01/02/2026"), (2, "01/13/2026")], "--date-format=%d/%m/%Y"
    ).get_error_line()
    assert error == "dedup: --latest ts: '01/13/2026' does not match --date-format %d/%m/%Y"


def test_date_format_requires_latest():
    with pytest.raises(ValueError, match="--date-format needs --latest"):
        Dedup(["--date-format=%Y"])


@parametrize_jobconf
def test_md5_digests_compare_as_text_even_if_they_parse_as_numbers(jobconf):
    digests = [hashlib.md5(b"%d" % number).hexdigest() for number in range(40)]
    digests += ["9" * 32, "9" * 23 + "e99999999", "0" * 31 + "1"]
    rows = [(index % 7, digest) for index, digest in enumerate(digests)]
    expected = [max(row for row in rows if row[0] == key) for key in range(7)]
    assert get_latest_output(rows, *jobconf) == build_table(*expected)


def test_version_of_row_with_too_many_fields_is_not_compared():
    rows = [(1, "2026-01-16"), (1, "shifted\t2026-01-17")]
    assert get_latest_output(rows) == build_table(*rows)


JSON_EVENTS = b'{"id":1,"ts":2}\n{"id":1}\n{"id":1}\n{"id":2,"ts":null}\n'


@parametrize_jobconf
def test_rows_without_version_are_counted_in_warning(jobconf):
    assert run_job(Dedup, "--json", *LATEST_OPTIONS, *jobconf, stdin=JSON_EVENTS) == (
        0,
        b'{"id":1,"ts":2}\n{"id":2,"ts":null}\n',
        """dedup: 3 rows with no value for --latest were ranked last, such as '{"id":1}'\n""",
    )


@parametrize_jobconf
@pytest.mark.parametrize("options", ["--key=id --latest=time", "--key=time", "--key=id,time"])
def test_json_path_missing_from_every_row_fails_unless_input_is_blank(jobconf, options):
    args = ["--json", *options.split(), *jobconf]
    assert run_job(Dedup, *args, stdin=JSON_EVENTS).get_error_line() == (
        "dedup: no row of the input has the JSON path 'time': "
        """the first row is '{"id":1,"ts":2}'"""
    )
    assert get_job_output(Dedup, *args, stdin=b"\n") == b""


def test_json_path_missing_from_every_excluded_row_fails(tmp_path):
    (tmp_path / "seen").write_text('{"event_id":1}\n')
    result = run_job(Dedup, "--json", "--key=id", "--exclude", tmp_path / "seen", stdin=JSON_EVENTS)
    assert "no row of --exclude has the JSON path 'id'" in result.get_error_line()


UNAMBIGUOUS_FORMATS = [
    "%Y-%m-%dT%H:%M:%S%z",
    "%d %b %Y %H:%M:%S %z",
    "%G-W%V-%uT%H:%M:%S%z",
    "%Y-%jT%H%M%S%z",
]
aware_datetimes = st.builds(
    lambda seconds, offset_hours: (
        datetime(2025, 12, 1, tzinfo=timezone(timedelta(hours=offset_hours)))
        + timedelta(seconds=seconds)
    ),
    st.integers(0, 10**7),
    st.integers(-11, 12),
)


@given(
    numeric_format=st.sampled_from(["%d/%m/%Y %H:%M:%S %z", "%m/%d/%Y %I:%M:%S %p %z"]),
    run_config=run_configs,
    data=st.data(),
)
def test_mixed_date_formats_are_ordered_like_datetimes(numeric_format, run_config, data):
    def serialize_rows(rows):
        return build_table(*((key, time.strftime(date_format)) for key, time, date_format in rows))

    date_formats = st.sampled_from(UNAMBIGUOUS_FORMATS) | st.just(numeric_format)
    rows = data.draw(st.lists(st.tuples(st.integers(0, 3), aware_datetimes, date_formats)))
    # Day 31 determines whether `numeric_format` is day-first or month-first.
    rows = [*rows, (4, datetime(2026, 1, 31, tzinfo=timezone.utc), numeric_format)]
    expected_rows = [
        max((row for row in rows if row[0] == key), key=lambda row: row[1])
        for key in sorted({row[0] for row in rows})
    ]
    run_config = run_config._replace(uses_output_directory=False)
    output = run_config.get_output(Dedup, [serialize_rows(rows)], "--key=id", "--latest=ts")
    assert output == serialize_rows(expected_rows)


def test_sorted_day_first_dates_match_duckdb(tmp_path):
    times = (datetime(2026, 1, 1) + timedelta(minutes=7 * index) for index in range(9000))
    rows = [(index * 7919 % 4001, f"{time:%d/%m/%Y %H:%M}") for index, time in enumerate(times)]
    (tmp_path / "in.tsv").write_bytes(build_table(*rows))
    expected = duckdb.sql(
        "SELECT id, arg_max(ts, strptime(ts, '%d/%m/%Y %H:%M')) "
        f"FROM read_csv('{tmp_path}/in.tsv', all_varchar=true) GROUP BY id ORDER BY id"
    ).fetchall()
    assert get_latest_output(rows, "-r", "local", f"-D{SPLIT_SIZE}=20000") == build_table(*expected)


@pytest.mark.parametrize("time", ["2026-W03-5", "2026-016T09:00Z", "2026-01-17 00:30:00 +0100 CET"])
def test_earthquakes_parses_the_same_date_formats(time):
    assert get_job_output(Earthquakes, stdin=f"time,mag\n{time},4\n".encode()) == b"2026-01-16\t1\n"
