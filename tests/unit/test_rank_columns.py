"""Encoded versions keep their order, and ranking a column equals ranking its rows in Python."""

import random
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.errors import JobError, RestartRequired
from streamjobs.formats.row_batches import RowBatch
from streamjobs.formats.row_ranks import RowRanker
from streamjobs.io import digit_patterns, version_encoding
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.column_text import format_values
from streamjobs.io.keys import RowKeys
from streamjobs.io.ranks import SIDE_INPUT_VERSION, decode_rank, encode_rank
from streamjobs.io.version_columns import encode_text_versions, encode_typed_versions
from streamjobs.io.versions import VersionRanker
from streamjobs.mapreduce.config import JobConfig
from streamjobs.mapreduce.counters import TaskContext

# Each letter of FIELD_VALUES in braces is replaced with one of its values.
FIELD_VALUES = {
    "Y": ["0000", "0001", "1969", "2024", "2027", "9999"],
    "M": ["01", "02", "02", "11", "12", "12", "13", "00"],
    "D": ["01", "02", "12", "13", "29", "31"],
    "h": ["00", "01", "09", "12", "23", "24"],
    "m": ["00", "00", "30", "59", "59", "60"],
    "n": list("0000123456789"),
}
TIME_TEMPLATES = [
    "{Y}-{M}-{D}",
    "{Y}-{M}-{D} {h}:{m}:{m}",
    " {Y}-{M}-{D}T{h}:{m}:{m}.{n}{n}{n}Z\xa0",
    "{Y}-{M}-{D}T{h}:{m}:{m}.{n}99999999999999{n}-{h}:{m}",
    "{Y}-{M}-{D}T{h}:{m}+{h}{m}[Europe/Paris]",
    "{Y}-{M}-{D} {h}:{m} CST",
    "{Y}-{M}-{D} {h}:{m} [Asia/Tokyo]",
    "{Y}-{M}-{D} {h};{m}",
    "{D}/{M}/{Y} {n}:{m}:{m}.{n} PM",
    "{M}/{D}/{Y} {h}:{m}:{m} am",
    "{D}.{M}.{Y}",
    "{Y}年{M}月{D}日 {h}時{m}分",
    "Sat May {D} {h}:{m}:{m} UTC {Y}",
    "{Y}{M}{D}",
    "{Y}{M}{D}{h}{m}{m}",
]
NUMBER_TEMPLATES = [
    "{n}",
    "-{n}{n}",
    "+{n}.{n}{n} ",
    "-.{n}",
    "{n}.",
    "{n},{n}",
    "{n}e-{n}",
    "{Y}{M}{D}",
    "90071992547409{n}{n}",
    "-{n}{n}00000000000000{n}{n}{n}",
    "1844674407370955{n}{n}{n}{n}",
    "1700000000.{n}0000{n}",
    "{n}{n}{n}{n}{n}{n}.{n}{n}{n}{n}{n}{n}{n}{n}{n}{n}",
]
OTHER_TEMPLATES = ["", " ", "NULL", "0000-00-00", "v{n}", "a{n}", "{n}{n}", "{n}%", "\udcff{n}\n"]


def generate_values(rng, templates, row_count):
    class Fields:
        def __getitem__(self, name):
            return rng.choice(FIELD_VALUES[name])

    return [rng.choice(templates).format_map(Fields()) for _ in range(row_count)]


def rank_batches(batches, use_arrow, date_format, hint, keeps_last, is_side_input, start):
    """Return the encoded ranks of `batches` of versions, and all that the ranker reported."""
    context, ranks = TaskContext(), []
    config = JobConfig(input_hints={"version": hint})
    ranker = RowRanker(context, config, "ts", date_format, is_side_input == "ranked")
    for versions in batches:
        indexes = range(start, start := start + len(versions))
        if use_arrow:
            ranks += ranker.rank_column(
                from_strings(["padding", *versions])[1:],
                indexes,
                keeps_last=keeps_last,
                is_side_input=bool(is_side_input),
                get_text=versions.__getitem__,
            ).to_pylist()
            continue
        batch = RowBatch.from_text(RowKeys(versions, {}, versions), versions, versions)
        if is_side_input:
            ranks += map(encode_rank, islice(ranker.rank_side_rows(batch, indexes), len(indexes)))
        else:
            positions = [-index if keeps_last else index for index in indexes]
            counts = [1] * len(versions)
            ranks += map(encode_rank, ranker.rank_rows(batch, counts, indexes, positions))
    outcome = None
    try:
        ranker.validate_versions()
    except (JobError, RestartRequired) as error:
        outcome = repr(error)
    return ranks, context.counters, context.metadata, outcome


@pytest.mark.parametrize("seed", range(10))
def test_column_equals_rows(seed, monkeypatch):
    monkeypatch.setattr(digit_patterns, "MIN_GROUP_ROWS", 2)
    rng = random.Random(seed)
    for _ in range(40):
        templates = rng.sample(rng.choice([TIME_TEMPLATES, NUMBER_TEMPLATES]), rng.randint(1, 3))
        if rng.random() < 0.4:
            templates.append(rng.choice(OTHER_TEMPLATES + TIME_TEMPLATES))
        batches = [generate_values(rng, templates, rng.choice([0, 2, 4, 30])) for _ in range(3)]
        options = (
            rng.choice([None, None, None, None, "%d/%m/%Y", "%Y%m%d%H%M%S"]),
            rng.choice(["", "", "", "", "a time, month-first", "a number", "text"]),
            rng.random() < 0.5,
            rng.choice([False, False, False, "ranked", "first"]),
            rng.choice([1, (1 << 64) - 20, 7 << 96]),
        )
        assert rank_batches(batches, True, *options) == rank_batches(batches, False, *options)


@pytest.mark.parametrize("first_index", [0, 1, (1 << 64) - 2, 1 << 64, 3 << 96])
@pytest.mark.parametrize("sign", [1, -1])
def test_positions(first_index, sign):
    indexes = range(first_index, first_index + 4)
    ranks = RowRanker(TaskContext(), JobConfig(), None, None, False).rank_column(
        None, indexes, keeps_last=sign < 0, is_side_input=False, get_text=str
    )
    assert list(map(decode_rank, ranks.to_pylist())) == [sign * index for index in indexes]


@pytest.mark.parametrize(
    "format_time",
    [
        datetime.isoformat,
        lambda time: f"{time:%d/%m/%Y %I:%M:%S %p}",
        lambda time: f"{time:%Y-%m-%d %H:%M:%S}.250+05:30",
        lambda time: f"{time:%Y%m%d%H%M%S}",
        lambda time: f"{time.timestamp():.3f}",
        lambda time: f"{time.timestamp():.0f}000000001",
    ],
)
def test_regular_column_bypasses_general_rule(format_time, monkeypatch):
    rng, ranker, general_values = random.Random(1), VersionRanker("ts", None, ""), []
    times = [datetime(2020, 1, 13) + timedelta(seconds=rng.randrange(10**8)) for _ in range(500)]
    texts = from_strings([*map(format_time, times), "", ""])
    encode_text_versions(texts, ranker, range(len(texts)))
    rank_fields = ranker.rank_fields

    def record_fields(fields, record_indexes):
        general_values.extend(fields)
        return rank_fields(fields, record_indexes)

    monkeypatch.setattr(ranker, "rank_fields", record_fields)
    versions, is_missing = encode_text_versions(texts, ranker, range(len(texts)))
    assert len(general_values) < 10
    assert is_missing.nonzero()[0].tolist() == [500, 501]
    order = sorted(range(500), key=versions.to_pylist().__getitem__)
    assert [times[index] for index in order] == sorted(times, reverse=True)


@given(st.data())
@pytest.mark.parametrize(
    ("data_type", "values"),
    [
        (pa.int8(), st.integers(-128, 127)),
        (pa.int64(), st.integers(-(2**63), 2**63 - 1) | st.just(-(2**63))),
        (pa.uint64(), st.integers(0, 2**64 - 1) | st.just(2**64 - 1)),
        (pa.float64(), st.floats(allow_infinity=False)),
        (pa.float32(), st.floats(allow_infinity=False, width=32)),
        (pa.decimal128(20, 3), st.decimals(-(10**16), 10**16, places=3)),
        (pa.timestamp("us"), st.datetimes()),
        (pa.date32(), st.dates()),
    ],
)
def test_typed_column_equals_its_text(data_type, values, data):
    column = pa.array(data.draw(st.lists(values | st.none(), min_size=1, max_size=5)), data_type)
    texts, indexes = to_strings(format_values(column)), range(len(column))
    hint = "a time" if pa.types.is_temporal(data_type) else "a number"
    versions, is_missing = encode_typed_versions(column, VersionRanker("ts", None, hint), indexes)
    expected = VersionRanker("ts", None, hint).rank_fields(texts, indexes)
    assert (versions.to_pylist(), is_missing.nonzero()[0].tolist()) == expected


def assert_descending_and_prefix_free(values, versions):
    for first, first_version in zip(values, versions):
        assert SIDE_INPUT_VERSION < first_version[:1] < version_encoding.MISSING_VERSION
        for second, second_version in zip(values, versions):
            assert (first_version < second_version) == (first > second)
            assert first_version.startswith(second_version) == (first == second)


def test_number_encoding_has_the_order_of_decimal():
    mantissas = ["0", "1", "1.0", "10", "0.1", "0.10000000000000001", "9007199254740993"]
    mantissas += ["0." + "9" * 30, "1." + "0" * 400 + "1", "1" + "0" * 23, "9" * 23]
    texts = [
        sign + mantissa + exponent
        for sign in ("", "-")
        for mantissa in mantissas
        for exponent in ("", "e23", "E299", "e300", "e400", "e-324", "e-999999999999999")
    ]
    versions = version_encoding.encode_numbers(texts)
    assert_descending_and_prefix_free(list(map(Decimal, texts)), versions)


@given(st.lists(st.text("\0\1a\xff", max_size=3), max_size=10))
def test_text_encoding_has_byte_order(texts):
    assert_descending_and_prefix_free(texts, list(map(version_encoding.encode_text, texts)))
