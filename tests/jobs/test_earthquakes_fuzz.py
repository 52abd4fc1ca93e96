"""A mutated catalog gives a result or a one-line error, and never a crash."""

import os
import random
from collections import Counter
from datetime import timedelta, timezone
from decimal import Decimal

import pytest

from helpers.running import FIXTURES
from streamjobs.errors import JobError
from streamjobs.io.blocks import to_bytes
from streamjobs.io.splits import FileSplit, InputFile, SplitReader
from streamjobs.io.timestamps import DateFormat
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.seismic.association import matching
from streamjobs.seismic.association.reducer import associate_origins
from streamjobs.seismic.classifier import MERGED_BY_ID, MERGED_BY_PROXIMITY
from streamjobs.seismic.input_format import Catalogs
from streamjobs.seismic.periods import parse_period
from streamjobs.seismic.query import ParseOptions, Query

SHARD_COUNT = 4
EXAMPLES_PER_SHARD = 10 * int(os.environ.get("STREAMJOBS_EXAMPLES", 40))
SEED_CATALOGS = [path.read_text("utf-8") for path in sorted(FIXTURES.glob("catalogs/*/*"))]
MUTATIONS = [
    *',;|\t "\n#:-+./TZ0019\0\xa0²٣３°é\udce9\x0c\u2028',
    *["", "  ", "9" * 5000, "0000", "-9999", "1e999", "nan", "inf", " PM", " UTC", "+99:99"],
    *["24:00", "01/02/2021", "0001-01-01T00:00+14", "9999-12-31 23:59-12", "1615678210", "Mar"],
    *["date", "time", "year,month,day", "id", "updated", "mag", "lat", "hh", "mm", "type"],
]  # fmt: skip
QUERIES = [
    Query(),
    Query(output_zone=timezone(timedelta(hours=-11)), period_unit="month"),
    Query(
        magnitude_bounds=(3, 8),
        depth_bounds=(0, 90),
        bounding_box=(-80, -20, 30, 40),
        circle=(0, 0, 9000),
    ),
    Query(period_unit="hour"),
    Query(period_unit=None, group_column="2"),
    Query(period_unit=None, lists_events=True),
    Query(period_unit=None, bin_width=Decimal("0.1")),
]
DATE_FORMATS = ["%d/%m/%Y", "%y%m%d", "%Y-%m-%dT%H:%M:%S%z", "%Y %", "%Y%Y", "%G"]
PARSE_OPTIONS = [
    *[ParseOptions(), ParseOptions(input_zone=timezone(timedelta(hours=9)))] * 6,
    ParseOptions(strict=True),
    *[ParseOptions(delimiter=delimiter) for delimiter in " ,:"],
    *[ParseOptions(date_column=column) for column in ("1", "3,2,1", "²", "9" * 5000)],
    *[ParseOptions(date_format=DateFormat(pattern, 2026)) for pattern in DATE_FORMATS],
]


def mutate_catalog(rng):
    text = rng.choice(SEED_CATALOGS) if rng.random() < 0.9 else ""
    for _ in range(rng.choice([1, 2, 5, 20])):
        index = rng.randint(0, len(text))
        if rng.random() < 0.2:  # the same mutation in every row
            target = text[index : index + rng.randint(1, 4)] or "x"
            text = text.replace(target, rng.choice(MUTATIONS), 30)
        else:
            text = text[:index] + rng.choice(MUTATIONS) + text[index + rng.choice([0, 1, 4, 60]) :]
    return text[:20_000] + "\n"


def count_tokens(input_format, text, file_count):
    """Count the tokens of `file_count` files that each contain `text`."""
    input_format.config = JobConfig(file_count=file_count)
    counts = Counter()
    for file_index in range(file_count):
        split = SplitReader(FileSplit(InputFile(file_index, "a.csv"), 0, 0), [to_bytes(text)])
        for tokens in input_format.tokens(split):
            counts.update(tokens)
    return counts


def run_example(seed):
    """Check that a file and its copy give that file's events. Return how the example ended."""
    rng = random.Random(seed)
    text, query = mutate_catalog(rng), rng.choice(QUERIES)
    input_format = Catalogs(query, rng.choice(PARSE_OPTIONS))
    input_format.context = TaskContext()
    try:
        expected = count_tokens(input_format, text, 1)
        origin_counts = count_tokens(input_format, text, 2)
    except JobError as error:
        return "rejected" if "a.csv" in str(error) and "\n" not in str(error) else "failed"
    tokens, actual = sorted(origin_counts), Counter()
    for batch in associate_origins([(tokens, [origin_counts[token] for token in tokens])]):
        actual.update(dict(zip(*batch)))
    del actual[MERGED_BY_ID], actual[MERGED_BY_PROXIMITY]
    events, _ = input_format.parse_records(list(expected), list(expected.values()), range(0))
    has_valid_keys = not query.period_unit or all(
        parse_period(event.group_key) is not None for event in events
    )
    if actual != expected or not has_valid_keys:
        return "failed"
    return "counted" if expected else "empty"


@pytest.mark.parametrize("shard", range(SHARD_COUNT))
def test_mutated_catalogs(shard, monkeypatch):
    monkeypatch.setattr(matching, "encode_merged_ids", lambda event_ids: "")  # one file has none
    seeds = range(shard, SHARD_COUNT * EXAMPLES_PER_SHARD, SHARD_COUNT)
    results = {seed: run_example(seed) for seed in seeds}
    assert [seed for seed, result in results.items() if result == "failed"] == []
    assert list(results.values()).count("counted") > EXAMPLES_PER_SHARD // 4
