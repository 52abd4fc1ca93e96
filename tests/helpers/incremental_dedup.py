"""An incremental dedup run over 200 zstd log files, with DuckDB as the reference implementation.

Call `write_input(directory)`, then run dedup in `directory` with `OPTIONS`, `--exclude` and
`-o directory/new`, then call `check_output(directory)`.
"""

import json
import random

import duckdb
import pyarrow

from helpers.running import write_files

OPTIONS = [
    "--json",
    "--key=event.id",
    "--latest=ts",
    "--compress=zst",
    "--stats=run.json",
    "-Dmapreduce.job.reduces=2",
]
_LOG_FILE_COUNT = 200
_EVENTS_PER_LOG_FILE = 50
_LOG_EVENT_COUNT = _LOG_FILE_COUNT * _EVENTS_PER_LOG_FILE
_EXCLUDED_EVENT_COUNT = 1000


def write_input(directory):
    """Write the input under `directory`. Return the log directory and the --exclude directory."""
    rng = random.Random(1)
    # Event times are distinct, so each id has exactly one latest event.
    seconds_of_day = iter(rng.sample(range(36_000), _LOG_EVENT_COUNT + _EXCLUDED_EVENT_COUNT))

    def build_event_line():
        minutes, second = divmod(next(seconds_of_day), 60)
        utc_hour, minute = divmod(minutes, 60)
        offset_hours = rng.randrange(10)
        local_time = f"{utc_hour + offset_hours:02}:{minute:02}:{second:02}"
        timestamp = f"2027-01-04T{local_time}+{offset_hours:02}:00"
        return json.dumps({"ts": timestamp, "event": {"id": rng.randrange(5000)}}) + "\n"

    def build_compressed_file(event_count):
        text = "".join(build_event_line() for _ in range(event_count))
        return pyarrow.compress(text.encode(), "zstd", asbytes=True)

    log_files = {
        f"{index}.jsonl.zst": build_compressed_file(_EVENTS_PER_LOG_FILE)
        for index in range(_LOG_FILE_COUNT)
    }
    excluded_files = {"2027-01-03/part-00000.zst": build_compressed_file(_EXCLUDED_EVENT_COUNT)}
    return (
        write_files(directory / "logs", log_files),
        write_files(directory / "clean", excluded_files),
    )


def check_output(directory):
    """Assert that `directory` has the expected part files in `new` and counts in `run.json`."""

    def build_query(glob):
        columns = "{ts: 'TEXT', event: 'STRUCT(id INT)'}"
        return (
            f"SELECT event.id AS id, ts FROM read_ndjson('{directory}/{glob}', columns={columns})"
        )

    latest_query = (
        f"SELECT id, arg_max(ts, ts::TIMESTAMPTZ) FROM ({build_query('logs/*')}) GROUP BY id"
    )
    expected_query = f"FROM ({latest_query}) ANTI JOIN ({build_query('clean/*/*')}) USING (id)"
    expected = sorted(duckdb.sql(expected_query).fetchall())
    assert sorted(duckdb.sql(build_query("new/part-*.zst")).fetchall()) == expected

    file_names = sorted(path.name for path in (directory / "new").glob("[!.]*"))
    assert file_names == ["_SUCCESS", "part-00000.zst", "part-00001.zst"]

    stats = json.loads((directory / "run.json").read_text())
    assert stats["records_written"] == len(expected) > 1000
    assert stats["records_read"] == len(expected) + sum(stats["left_out"].values())
    assert stats["records_read"] == _LOG_EVENT_COUNT
