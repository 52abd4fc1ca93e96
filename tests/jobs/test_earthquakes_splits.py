"""The earthquakes job's output and errors are independent of the split size."""

import re

import pytest

from earthquakes import Earthquakes
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job, write_files


def build_jobconf(split_size):
    return ["-D", f"{SPLIT_SIZE}={split_size}", "-D", f"{REDUCER_COUNT}=3"]


@pytest.mark.parametrize("split_size", [1, 17, 30, 45, 64, 1000])
def test_quoted_line_break_stays_in_its_record(tmp_path, split_size):
    rows = b'2021-03-13,"felt on\n2021-01-01,too\n2021-01-02,""and""\n"\n2021-03-14,plain\n'
    write_files(tmp_path, {"a.csv": b"date,note\n" + rows * 3})
    output = get_job_output(Earthquakes, *build_jobconf(split_size), tmp_path)
    assert output == b"2021-03-13\t3\n2021-03-14\t3\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("split_size", [30_000, 10**9])
@pytest.mark.parametrize(
    ("last_date", "expected_date"), [("13/03/2021", b"2021-02-01"), ("03/13/2021", b"2021-01-02")]
)
def test_last_row_determines_day_month_order_of_whole_file(
    tmp_path, runner, split_size, last_date, expected_date
):
    (tmp_path / "a.csv").write_text("date,mag\n" + "01/02/2021,4\n" * 9000 + f"{last_date},4\n")
    output = get_job_output(Earthquakes, "-r", runner, *build_jobconf(split_size), tmp_path)
    assert output == expected_date + b"\t9000\n2021-03-13\t1\n"


@pytest.mark.parametrize("split_size", [1, 100, 10**9])
def test_conflicting_day_month_orders_in_one_file_fail(tmp_path, split_size):
    (tmp_path / "a.csv").write_text("date\n" + "13/03/2021\n" * 9 + "03/14/2021\n" * 9)
    error = run_job(Earthquakes, *build_jobconf(split_size), tmp_path).get_error_line()
    assert "day-first ('13/03/2021') and month-first ('03/14/2021')" in error


def test_day_month_order_is_detected_per_file(tmp_path):
    write_files(tmp_path, {"a.csv": b"date\n13/03/2021\n", "b.csv": b"date\n01/02/2021\n"})
    assert (
        "b.csv never shows whether '01/02/2021'" in run_job(Earthquakes, tmp_path).get_error_line()
    )


@pytest.mark.parametrize("split_size", [1, 40, 10**9])
def test_unparsable_rows_are_counted_and_located_across_whole_file(tmp_path, split_size):
    path = tmp_path / "a.csv"
    path.write_text("#\n" * 30 + "date,mag\n" + "2021-03-13,4\n" * 6 + "2021,4\n" * 5)
    args = [*build_jobconf(split_size), path]
    result = run_job(Earthquakes, *args)
    assert (result.exit_status, result.stdout) == (0, b"2021-03-13\t6\n")
    assert "5 rows with no readable date" in result.stderr
    assert "a.csv, line 38 has no" in run_job(Earthquakes, "--strict", *args).get_error_line()


@pytest.mark.parametrize("split_size", [1, 30, 10**9])
@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ["D,4,Here", 'D,4,"', 'D,4,"', 'D,4,"', 'D,4,"'],
        ["D,4,Here", 'D,",', 'D,","', "D,4,There", 'D,",There'],
        ['D,4,"Old town', "D,4,Here", 'D,4,a 5" crack', 'D,4,"', "D,4"],
        ['D,4,"two\nlines"', 'D,"4\n",x', 'D,4,"\nlate"', 'D,4,"a,b"', 'D,4,"'],
    ],
    ids=["lone_quote_in_last_field", "lone_quote_in_any_field", "unclosed", "quoted_line_breaks"],
)
def test_stray_quote_does_not_merge_rows(tmp_path, rows, delimiter, split_size):
    """In `rows`, `D` is a placeholder for the date and `,` for `delimiter`."""
    text = "\n".join(["date,mag,place", *rows]).replace(",", delimiter).replace("D", "2021-03-13")
    (tmp_path / "a.txt").write_text(text)
    result = run_job(Earthquakes, "-q", *build_jobconf(split_size), tmp_path)
    assert result == (0, b"2021-03-13\t5\n", "")


def test_local_file_is_split_outside_quoted_fields_without_restart(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"date,note\n" + b'2021-03-13,"one\ntwo\nthree"\n' * 900)
    result = run_job(Earthquakes, "-v", *build_jobconf(1000), tmp_path)
    assert (result.exit_status, result.stdout) == (0, b"2021-03-13\t900\n")
    # A restart with unsplit files would log a second map phase.
    [map_task_count] = re.findall(r"Running (\d+) map tasks", result.stderr)
    assert int(map_task_count) > 1
