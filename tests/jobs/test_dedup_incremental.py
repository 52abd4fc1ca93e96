"""The options for incremental deduplication: --json, --keep, --latest, --exclude and --stats."""

import json
import tempfile
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from helpers import incremental_dedup
from helpers.run_configs import RUNNERS, run_configs
from helpers.running import get_job_output, run_job, spawn_job, write_files


def encode_lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.mark.parametrize(
    ("first", "second", "are_equal"),
    [
        ('{"a":1,"b":[2,"é"]}', ' { "b" : [2, "\\u00e9"], "a" : 1 } ', True),
        ("100", "1.00e2", True),
        ("0", "-0.0", True),
        ("1", '"1"', False),
        ("1", "true", False),
        ("[1]", '[[NaN,"1"]]', False),
        ("9007199254740993", "9007199254740992", False),
        ("1" * 5000, "1" * 4999 + "2", False),
        ("0.1", "0.10000000000000000001", False),
        ("1e999", "1e998", False),
        ("[1,2]", "[2,1]", False),
        ('"\\ud800"', '"\\ud801"', False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_json_is_compared_by_value_not_by_serialization(first, second, are_equal):
    for options, template in ([], "%s"), (["--key", "k.v"], '{"k": {"v": %s}}'):
        lines = [template % first, template % second]
        expected = lines[:1] if are_equal else lines
        args = ["--json", "--keep-order", *options]
        assert get_job_output(Dedup, *args, stdin=encode_lines(*lines)) == encode_lines(*expected)


def test_line_without_json_key_is_compared_whole_with_warning():
    lines = ['{"x":1}', '{"x":2}', '{"id":null}', '{"id":"","x":1}', '{"id":""}', "{", "1,2", "[3]"]
    data = encode_lines(*lines, "", *lines)
    result = run_job(Dedup, "-q", "--json", "--key=id", "--keep-order", stdin=data)
    assert (result.exit_status, result.stdout) == (0, encode_lines(*lines))
    assert result.stderr.splitlines() == [
        """dedup: 4 rows with a blank key were compared whole, such as '{"id":"","x":1}'""",
        """dedup: 8 rows with a missing or null key were compared whole, such as '{"x":1}'""",
        "dedup: 4 rows with no valid JSON were compared whole, such as '{'",
    ]


@pytest.mark.parametrize(
    ("lesser", "greater"),
    [
        ("9", "10"),
        ("-1e3", "-999.5"),
        ("9007199254740992", "9007199254740993"),
        ("0.1", "0.10000000000000000001"),
        ("2027-01-04T10:00:00+02:00", "2027-01-04T08:30:00Z"),
        ("2027-01-04", "2027-01-04 00:00:00.000000001"),
        ("2027-01-04T08:00:00.5Z", "20270104T033000.51-0430"),
        ("v10", "v9"),
        ("v", "v\0"),
        ("z", "é"),
        ("", "a"),
        ("N/A", "0"),
    ],
)
def test_greater_version_is_kept_in_either_input_order(lesser, greater):
    expected = encode_lines("id,ts", f"1,{greater}")
    for first, second in (lesser, greater), (greater, lesser):
        table = encode_lines("id,ts", f"1,{first}", f"1,{second}")
        assert get_job_output(Dedup, "--key=id", "--latest=ts", stdin=table) == expected


JSON_IDS = ["1", "1.0", '"1"', "2", '"a"', '"\\u0061"', "null", "[1]", "1" * 30]
TIMES = ["2027-01-04T10:00:00+02:00", "2027-01-04T08:00:00+00:00", "2027-01-04T09:00:00+00:00"]
# Versions of different types are incomparable, so each example uses only one of these lists.
JSON_VERSION_LISTS = [[f'"{time}"' for time in TIMES], ["9", "10", "1e1", "-2"], ['"a"', '"B"']]


def build_lines_strategy(versions):
    """Return a strategy for lists of JSON lines whose `ts` is null or one of `versions`."""
    lines = st.builds(
        '{{"e": {{"id": {}}}, "ts": {}, "n": {}}}'.format,
        st.sampled_from(JSON_IDS),
        st.sampled_from([*versions, "null"]),
        st.integers(0, 1),
    )
    return st.lists(lines)


def parse_event(line):
    return json.loads(line, parse_float=Fraction, parse_int=Fraction)


def get_key(line):
    """Return the key of a JSON line: its `e.id`, or the whole value if that is null."""
    event = parse_event(line)
    return repr(event if event["e"]["id"] is None else event["e"])


def get_version_order(line):
    """Return a sort key for the `ts` of a JSON line. Null sorts first."""
    version = parse_event(line)["ts"]
    if version is None:
        return (0,)
    return 1, datetime.fromisoformat(version) if version in TIMES else version


def compute_expected_lines(lines, excluded_lines, keep, use_latest):
    """Return the lines that dedup keeps, in input order. `keep` is "first" or "last"."""

    def get_priority(index):
        version_order = get_version_order(lines[index]) if use_latest else ()
        return version_order, index if keep == "last" else -index

    indexes_by_key = {}
    for index, line in enumerate(lines):
        indexes_by_key.setdefault(get_key(line), []).append(index)
    for line in excluded_lines:
        indexes_by_key.pop(get_key(line), None)
    kept_indexes = [max(indexes, key=get_priority) for indexes in indexes_by_key.values()]
    return [lines[index] for index in sorted(kept_indexes)]


@pytest.mark.slow
@given(
    keep=st.sampled_from(["first", "last"]),
    use_latest=st.booleans(),
    keep_order=st.booleans(),
    run_config=run_configs,
    data=st.data(),
)
def test_output_matches_reference_implementation(keep, use_latest, keep_order, run_config, data):
    line_lists = build_lines_strategy(data.draw(st.sampled_from(JSON_VERSION_LISTS)))
    files = data.draw(st.lists(line_lists, min_size=1, max_size=3))
    excluded_lines = data.draw(line_lists)[:2]
    args = ["--json", "--key=e.id", f"--keep={keep}"]
    if use_latest:
        args.append("--latest=ts")
    if keep_order:
        args.append("--keep-order")
    with tempfile.TemporaryDirectory() as directory:
        for index, line in enumerate(excluded_lines):
            excluded_path = Path(directory, str(index))
            excluded_path.write_bytes(encode_lines(line))
            args += ["--exclude", excluded_path]
        stats_path = Path(directory, "stats.json")
        contents = [encode_lines(*file_lines) for file_lines in files]
        output = run_config.get_output(Dedup, contents, *args, "--stats", stats_path)
        stats = json.loads(stats_path.read_text())

    input_lines = [line for file_lines in files for line in file_lines]
    expected = compute_expected_lines(input_lines, excluded_lines, keep, use_latest)
    actual = output.decode().splitlines()
    if not keep_order:
        actual, expected = sorted(actual), sorted(expected)
    assert actual == expected
    assert stats["records_written"] == output.count(b"\n")
    assert stats["records_read"] == stats["records_written"] + sum(stats["left_out"].values())
    assert stats["records_read"] == len(input_lines)


def test_excluded_tables_require_only_the_key_column(tmp_path):
    write_files(tmp_path, {"a.csv": b"Seen\nwhen;EMAIL\n1;a@x\n", "b.tsv": b"email\nb@x\n"})
    table = encode_lines("email,name", "a@x,Ann", "b@x,Bob", "c@x,Cy")
    output = get_job_output(Dedup, "--key=email", "--exclude", tmp_path, stdin=table)
    assert output == b"email,name\nc@x,Cy\n"
    assert get_job_output(Dedup, "--exclude", tmp_path, stdin=b"b@x\nd@x\n") == b"d@x\n"


def test_stats_file_has_counts_and_warnings(tmp_path):
    stats_path = tmp_path / "stats.json"
    get_job_output(Dedup, "--key=2", "--stats", stats_path, stdin=b"a\tb\nc\tb\nd\n")
    stats = json.loads(stats_path.read_text())
    assert stats.pop("seconds") > 0
    assert stats == {
        "job": "dedup",
        "records_read": 3,
        "records_written": 2,
        "left_out": {"duplicates": 1},
        "warnings": ["1 row with too few fields was compared whole, such as 'd'"],
        "counters": {},
    }


@pytest.mark.parametrize(
    ("stats_name", "message"),
    [("stats.json", "part of the input"), ("missing/stats.json", "cannot be written")],
)
def test_invalid_stats_path_fails(tmp_path, stats_name, message):
    write_files(tmp_path, {"stats.json": b"{}\n"})
    assert message in run_job(Dedup, "--stats", tmp_path / stats_name, tmp_path).get_error_line()


@pytest.mark.parametrize("runner", RUNNERS)
def test_incremental_run_on_compressed_logs_matches_duckdb(tmp_path, runner):
    log_directory, excluded_directory = incremental_dedup.write_input(tmp_path)
    args = [*incremental_dedup.OPTIONS, "--exclude", excluded_directory, "-o", tmp_path / "new"]
    result = spawn_job("dedup", "-r", runner, *args, log_directory, cwd=tmp_path)
    assert result.exit_status == 0, result.stderr
    incremental_dedup.check_output(tmp_path)
