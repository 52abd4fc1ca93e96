"""--keep-updates, --dropped-output and --strict, on each input format."""

import base64
import json
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from helpers.data_lake import write_columns
from helpers.run_configs import run_configs
from helpers.running import (
    FORCE_ARROW_ARG,
    MEMORY_LIMIT,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_job_output,
    run_job,
    write_files,
)
from helpers.table_files import format_csv, write_xlsx

COLUMNS = ["id", "ts", "n"]
FILE_FORMATS = ["csv", "jsonl", "parquet", "xlsx"]


def write_rows(path, rows):
    """Write `rows` of COLUMNS in the format that the suffix of `path` names. Return its options."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        types = pa.string(), pa.int64(), pa.int64()
        columns = [pa.array([row[i] for row in rows], types[i]) for i in range(3)]
        write_columns(path, **dict(zip(COLUMNS, columns)))
    elif path.suffix == ".xlsx":
        write_xlsx(path, {"Data": [COLUMNS, *rows]})
    elif path.suffix == ".csv":
        path.write_text(format_csv([COLUMNS, *rows]))
    else:
        path.write_text("".join(json.dumps(dict(zip(COLUMNS, row))) + "\n" for row in rows))
        return ["--json"]
    return []


def get_row_number(record):
    """Return the column n of a record, as it is printed or as it is in the dropped output."""
    if isinstance(record, str) and not record.startswith("{"):
        return int(record.rpartition(",")[2])
    return (json.loads(record) if isinstance(record, str) else record)["n"]


def read_dropped(directory):
    parts = sorted(directory.glob("part-*.jsonl"))
    return [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]


versioned_keys = st.lists(
    st.tuples(st.sampled_from(["a", "a\tb", "a\x0e", "b"]), st.sampled_from([None, 1, 2, 10])),
    min_size=1,
    max_size=8,
)


@given(
    st.sampled_from(["csv", "jsonl", "parquet"]),
    st.lists(versioned_keys, min_size=1, max_size=2),
    versioned_keys,
    st.fixed_dictionaries(
        {
            "--keep-updates": st.booleans(),
            "--keep=last": st.booleans(),
            "--keep-order": st.booleans(),
        }
    ),
    st.sampled_from([None, "single", "repeated"]),
    run_configs,
)
def test_kept_and_dropped_rows_match_a_reference(file_format, files, excluded, flags, only, config):
    rows = [(index, key, version) for index, file in enumerate(files) for key, version in file]
    reasons = {}
    for key in {key for _, key, _ in rows}:
        numbers = [number for number, row in enumerate(rows) if row[1] == key]
        best = max(numbers[:: -1 if flags["--keep=last"] else 1], key=lambda n: rows[n][2] or 0)
        old_versions = [version or 0 for old_key, version in excluded if old_key == key]
        if old_versions and not (
            flags["--keep-updates"] and (rows[best][2] or 0) > max(old_versions)
        ):
            reasons |= dict.fromkeys(numbers, "in --exclude")
            continue
        reasons |= {number: "duplicates" for number in numbers if number != best}
        if only and (only == "single") != (len(numbers) == 1):
            reasons[best] = f"lines that are not {only}"

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        paths = [directory / f"in/{index}.{file_format}" for index in range(len(files))]
        for index, path in enumerate(paths):
            write_rows(path, [(*row[1:], n) for n, row in enumerate(rows) if row[0] == index])
        old_path = directory / f"old.{file_format}"
        args = write_rows(old_path, [(*row, -1) for row in excluded])
        args += ["--key=id", "--latest=ts", "--exclude", old_path, *paths]
        args += [*filter(flags.get, flags), *([f"--only={only}"] if only else [])]
        args += [
            f"-D{SPLIT_SIZE}={config.split_size * 20}",
            f"-D{MEMORY_LIMIT}={config.memory_limit}",
        ]
        args += [f"-D{REDUCER_COUNT}={config.reducer_count}", "--stats", directory / "stats"]
        args += [FORCE_ARROW_ARG] * config.uses_arrow
        output = get_job_output(Dedup, *args)
        assert get_job_output(Dedup, *args, "--dropped-output", directory / "dropped") == output
        dropped = read_dropped(directory / "dropped")
        left_out = json.loads((directory / "stats").read_text())["left_out"]

    lines = output.decode().split("\n")[file_format != "jsonl" : -1]
    assert sorted(map(get_row_number, lines)) == [n for n in range(len(rows)) if n not in reasons]
    assert sorted(
        (get_row_number(row["record"]), row["reason"], row["file"]) for row in dropped
    ) == [
        (number, reason, str(paths[rows[number][0]])) for number, reason in sorted(reasons.items())
    ]
    assert left_out == Counter(reasons.values())


@pytest.mark.parametrize("side_format", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("main_format", ["csv", "parquet", "xlsx"])
def test_updates_are_kept_across_formats(tmp_path, main_format, side_format):
    main_path, side_path = tmp_path / f"a.{main_format}", tmp_path / f"b.{side_format}"
    write_rows(main_path, [("a", 10, 0), ("b", 10, 1), ("c", 9, 2), ("d", 1, 3)])
    write_rows(side_path, [("a", 9, 0), ("b", 10, 0), ("c", 1, 0), ("c", 10, 0)])
    args = ["--key=id", "--latest=ts", "--keep-updates", "--exclude", side_path, main_path]
    assert get_job_output(Dedup, *args) == b"id,ts,n\na,10,0\nd,1,3\n"


def test_keep_updates_needs_the_version_in_the_excluded_files(tmp_path):
    write_files(tmp_path, {"a": b"id,ts\n1,2\n", "old": b"id\n1\n"})
    args = ["--key=id", "--latest=ts", "--exclude", tmp_path / "old", tmp_path / "a"]
    assert get_job_output(Dedup, *args) == b"id,ts\n"
    assert "old has no column for 'ts'" in run_job(Dedup, *args, "--keep-updates").get_error_line()


def test_rows_that_are_not_data_are_in_the_dropped_output(tmp_path):
    table = b'Title\n\nid,note\n1,"a\nb"\n# end\n,\nid,note\n1,"x\ny"\n1,caf\xe9\n'
    args = ["--key=id", "--dropped-output", tmp_path / "dropped", "--stats", tmp_path / "stats"]
    assert get_job_output(Dedup, *args, stdin=table) == b'id,note\n1,"a\nb"\n'
    query = f"SELECT reason, record, file FROM '{tmp_path}/dropped/*.jsonl' ORDER BY ALL"
    rows = duckdb.sql(query).fetchall()
    assert [row[:2] for row in rows] == [
        ("comments", "# end"),
        ("duplicates", '1,"x\ny"'),
        ("duplicates", r"1,caf\xe9"),
        ("empty rows", ","),
        ("lines above the header", ""),
        ("lines above the header", "Title"),
        ("the header again", "id,note"),
    ]
    assert {row[2] for row in rows} == {"standard input"}
    left_out = json.loads((tmp_path / "stats").read_text())["left_out"]
    assert left_out == Counter(row[0] for row in rows)
    [encoded] = filter(
        None, (row.get("record_base64") for row in read_dropped(tmp_path / "dropped"))
    )
    assert base64.b64decode(encoded) == b"1,caf\xe9"


def test_each_identical_line_is_dropped_from_its_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"a": b"x\n \nx\n", 'b"\n': b"x\n"}))
    write_columns(tmp_path / "c", only=["x", None])
    args = ["--skip-blank", "--dropped-output=dropped", "a", 'b"\n', "c"]
    assert get_job_output(Dedup, *args) == b"only\nx\n"
    assert sorted(read_dropped(tmp_path / "dropped"), key=json.dumps) == [
        {"reason": "blank lines", "file": "a", "record": " "},
        {"reason": "blank lines", "file": "c", "record": {"only": None}},
        {"reason": "duplicates", "file": "a", "record": "x"},
        {"reason": "duplicates", "file": 'b"\n', "record": "x"},
        {"reason": "duplicates", "file": "c", "record": {"only": "x"}},
    ]


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_strict_names_the_file_of_an_unreliable_key(tmp_path, file_format):
    good_path, bad_path = (tmp_path / f"{name}.{file_format}" for name in ("good", "bad"))
    options = [*write_rows(good_path, [("a", 1, 1)]), "--key=id", "--strict"]
    write_rows(bad_path, [("b", 1, 1), (" ", 1, 77)])
    assert get_job_output(Dedup, *options, good_path) == get_job_output(
        Dedup, *options[:-1], good_path
    )
    for paths in [bad_path, good_path], [good_path, "--exclude", bad_path]:
        message = run_job(Dedup, *options, *paths).get_error_line()
        assert f"{bad_path} has a row with a blank key, which --strict rejects" in message
        assert "77" in message


@pytest.mark.parametrize(
    ("options", "data", "error"),
    [
        ("--key=b", b"a,b\n1,2\n3\n", "too few fields"),
        ("--key=b", b"a,b\n1,2\n3,4,5\n", "too many fields"),
        ("--key=b", b'a,b\n1,2\n3,"4"x\n', "a stray quote"),
        ("--json --key=a", b'{"a": 1}\n{}\n', "a missing or null key"),
        ("--json", b'{"a": 1}\n{\n', "no valid JSON"),
    ],
)
def test_strict_rejects_each_key_error(options, data, error):
    result = run_job(Dedup, "--strict", *options.split(), f"-D{SPLIT_SIZE}=6", stdin=data)
    assert f"standard input has a row with {error}," in result.get_error_line()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--keep-updates --key=a --latest=b", "--keep-updates needs --latest and --exclude"),
        ("--output-format=parquet", "Parquet output needs -o"),
        ("--json -o a.parquet", "Parquet input without --json"),
        ("--dropped-output=", "needs a directory's name"),
    ],
)
def test_options_that_conflict_are_usage_errors(options, message):
    with pytest.raises(ValueError, match=message):
        Dedup(options.split())
