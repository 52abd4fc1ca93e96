"""A lake of orders in Parquet, its nightly load, and DuckDB's result for that load."""

import json
import random
from collections import Counter
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

OPTIONS = ["--key", "customer.id", "--latest", "updated_at", "--keep-updates", "--overwrite"]
OPTIONS += ["--output-format", "parquet"]
DAYS = ["2027-01-04", "2027-01-05"]
SCHEMA = pa.schema(
    {
        "customer": pa.struct({"id": pa.int64(), "name": pa.string()}),
        "updated_at": pa.timestamp("us", "UTC"),
        "total": pa.decimal128(12, 2),
        "token": pa.binary(),
        "items": pa.list_(pa.struct({"sku": pa.string(), "weight": pa.float32()})),
        "labels": pa.map_(pa.string(), pa.int32()),
    }
)


def write_orders(root, row_count=300):
    """Write two files for each of DAYS below `root`/orders. Like Hive's, they have no suffix."""
    generator = random.Random(22)
    start = datetime(2027, 1, 1, tzinfo=timezone.utc)
    # No two rows have the same time, so DuckDB needs no rule for ties.
    offsets = generator.sample(range(10**11), 4 * row_count)
    for day in DAYS:
        directory = root / f"orders/dt={day}"
        directory.mkdir(parents=True)
        for file_index in range(2):
            rows = [
                {
                    "customer": {"id": generator.randrange(row_count), "name": "Zoë\r\nLee"},
                    "updated_at": start + timedelta(microseconds=offsets.pop()),
                    "total": Decimal(generator.randrange(-999, 10**6)) / 100,
                    "token": generator.choice([None, b"", generator.randbytes(8)]),
                    "items": [{"sku": "a", "weight": 0.1}, None][: generator.randrange(3)],
                    "labels": generator.choice([None, [], [("x", 1), ("y", None)]]),
                }
                for _ in range(row_count)
            ]
            table = pa.Table.from_pylist(rows, SCHEMA)
            pq.write_table(table, directory / f"00000{file_index}_0", row_group_size=row_count // 3)


def build_args(root, day):
    """Return the arguments of the load of `day`, for a lake at the path or URI `root`."""
    paths = ["--exclude", f"{root}/clean/", f"{root}/orders/dt={day}"]
    paths += ["-o", f"{root}/clean/dt={day}", "--dropped-output", f"{root}/audit/dt={day}"]
    return [*OPTIONS, *paths]


def check_load(root, day):
    """Assert that the output for `day` below `root` is DuckDB's. Return the dropped counts."""

    def read_directory(name):
        return f"read_parquet('{root}/{name}/[0-9p]*', hive_partitioning=false)"

    orders, clean = read_directory(f"orders/dt={day}"), read_directory(f"clean/dt={day}")
    query = f"""FROM {orders} AS new
        QUALIFY row_number() OVER (PARTITION BY customer.id ORDER BY updated_at DESC) = 1"""
    if day != DAYS[0] and (root / f"clean/dt={DAYS[0]}").exists():
        query = f"""FROM ({query}) AS new WHERE NOT EXISTS (
            FROM {read_directory(f"clean/dt={DAYS[0]}")} AS old
            WHERE old.customer.id = new.customer.id AND old.updated_at >= new.updated_at)"""
    expected, actual = duckdb.sql(query), duckdb.sql(f"FROM {clean}")
    assert (actual.columns, actual.types) == (expected.columns, expected.types)
    assert 0 < len(actual) == len(expected) == len(actual.intersect(expected))
    assert pq.read_schema(root / f"clean/dt={day}/part-00000.parquet") == SCHEMA

    parts = sorted((root / f"audit/dt={day}").glob("part-*.jsonl"))
    dropped = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
    dropped_ids = duckdb.sql(f"SELECT customer.id FROM (FROM {orders} EXCEPT ALL FROM {clean})")
    assert Counter((row["record"]["customer"]["id"],) for row in dropped) == Counter(
        dropped_ids.fetchall()
    )
    assert {row["file"].rpartition("orders/")[2] for row in dropped} == {
        f"dt={day}/000000_0",
        f"dt={day}/000001_0",
    }
    return Counter(row["reason"] for row in dropped)


def write_columns(path, row_group_size=None, **columns):
    """Write a Parquet file of `columns`, and any missing directories. Return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path
