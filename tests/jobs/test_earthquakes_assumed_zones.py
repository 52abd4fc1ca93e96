"""The summary's list of the files whose time zone was assumed."""

import pytest

from earthquakes import Earthquakes
from helpers.running import FORCE_ARROW_ARG, SPLIT_SIZE, run_job, write_files


def get_zone_lines(*args):
    result = run_job(Earthquakes, *args)
    assert result.exit_status == 0, result.stderr
    return [line.strip() for line in result.stderr.splitlines() if " dated " in line]


@pytest.mark.parametrize(
    "args", [[], ["--all-rows"], [FORCE_ARROW_ARG], ["-r", "local", f"-D{SPLIT_SIZE}=30000"]]
)
def test_summary_names_only_files_with_rows_that_state_no_zone(tmp_path, monkeypatch, args):
    monkeypatch.chdir(tmp_path)
    utc_rows = b"".join(b"2021-03-01T10:00:00.%04dZ,4\n" % index for index in range(3000))
    files = {
        "header.csv": b"time (UTC),mag\n2021-03-02 10:00,4\n",
        "india.csv": b"time,mag\n" + b"2021-03-03 10:00:00 IST,4\n" * 3000,
        "mixed.csv": b"time,mag\n" + utc_rows + b"2021-03-04 10:00,4\n",
        "naive.csv": b"time,mag\n2021-03-05 10:00,4\n2021-03-06 10:00,4\n",
        "utc.csv": b"time,mag\n2021-03-07T10:00Z,4\nunknown,4\n",
    }
    write_files(tmp_path, files)
    args = [*args, "--input-timezone", "india*=asia/kolkata", *files]
    assert get_zone_lines(*args) == [
        "3 dated as written: no time zone is given (mixed.csv, naive.csv)",
        "3,000 dated by --input-timezone: Asia/Kolkata (india.csv)",
    ]
    assert get_zone_lines("--input-timezone", "UTC", *args) == [
        "3,000 dated by --input-timezone: Asia/Kolkata (india.csv)",
        "3 dated by --input-timezone: UTC (mixed.csv, naive.csv)",
    ]


@pytest.mark.parametrize("args", [[], ["-r", "local", f"-D{SPLIT_SIZE}=200"]])
def test_summary_lists_the_first_ten_files(tmp_path, monkeypatch, args):
    monkeypatch.chdir(tmp_path)
    files = {f"\x1b{index}": b"time\n2021-03-01 10:00\n" for index in range(40, 9, -1)}
    write_files(tmp_path, files)
    names = ", ".join(f"\\x1b{index}" for index in range(10, 20))
    assert get_zone_lines(*args, *files) == [
        f"31 dated as written: no time zone is given ({names}, ...)"
    ]
