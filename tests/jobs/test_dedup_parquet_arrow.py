"""dedup gives one result for Parquet input, whether its rows are Arrow arrays or lists."""

import random
from datetime import datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dedup import Dedup
from helpers.running import FORCE_ARROW_ARG, get_job_output, run_job
from streamjobs.formats import parquet_rows
from streamjobs.formats.row_ranks import RowRanker

ROW_COUNT = 600


@pytest.fixture
def table_path(tmp_path, monkeypatch):
    """Write a table with a few blank and null keys, beside a table of keys to exclude."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet_rows, "_MIN_ARROW_ROWS", 20)
    rng = random.Random(1)
    users = [
        rng.choice(["user", "User", " é\t"]) + str(rng.randrange(40)) for _ in range(ROW_COUNT)
    ]
    for index in 0, 1, 100, 105, 126, 400, ROW_COUNT - 1:
        users[index] = rng.choice([None, "", " "])
    times = [datetime(2027, 1, 1) + timedelta(hours=rng.randrange(60)) for _ in users]
    times[50] = times[101] = None
    table = pa.table(
        {
            "user": users,
            "time": times,
            "text_time": [time and time.isoformat() for time in times],
            "note": [rng.choice([None, "", 'a "b"', "c,d", "e"]) for _ in users],
        }
    )
    pq.write_table(table, "in.parquet")
    pq.write_table(table[90:110], "old.parquet")
    return "in.parquet"


@pytest.mark.parametrize(
    "options",
    [
        "--key user --latest time",
        "--key user --latest text_time --keep last --keep-order",
        "--key user,note --ignore-case --trim --count",
        "--key user --latest time --exclude old.parquet",
        "--key user --latest text_time --exclude old.parquet --keep-updates",
        "--ignore-case --exclude old.parquet",
        "--key user --strict",
    ],
)
def test_arrays_equal_lists(table_path, options):
    args = [*options.split(), table_path]
    assert run_job(Dedup, FORCE_ARROW_ARG, *args) == run_job(Dedup, *args)


def test_rows_between_key_errors_are_ranked_as_arrays(table_path, monkeypatch):
    rank_column, row_counts = RowRanker.rank_column, []

    def count_rows(ranker, versions, record_indexes, **options):
        row_counts.append(len(record_indexes))
        return rank_column(ranker, versions, record_indexes, **options)

    monkeypatch.setattr(RowRanker, "rank_column", count_rows)
    options = ["--key", "user", "--latest", "text_time", "-o", "out.parquet"]
    get_job_output(Dedup, FORCE_ARROW_ARG, *options, table_path)
    assert row_counts == [98, 20, 273, 198]
    expected = duckdb.sql("""
        SELECT * EXCLUDE file_row_number FROM read_parquet('in.parquet', file_row_number=true)
        WHERE trim(user) != ''
        QUALIFY row_number() OVER (PARTITION BY user ORDER BY time DESC, file_row_number) = 1
        ORDER BY user
    """)
    actual = duckdb.sql("FROM 'out.parquet/*.parquet' WHERE trim(user) != '' ORDER BY user")
    assert actual.fetchall() == expected.fetchall()
