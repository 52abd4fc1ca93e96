"""--dropped-output writes the same bytes from Arrow batches as from lists."""

import json
import random
import tempfile
import zlib
from json.encoder import encode_basestring

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from helpers.data_lake import write_columns
from helpers.running import FORCE_ARROW_ARG, REDUCER_COUNT, SPLIT_SIZE, run_job, write_files
from streamjobs import LeastRank, runs_as
from streamjobs.formats import DroppedRowWriter, dropped_columns
from streamjobs.io.arrow_bytes import to_strings
from streamjobs.io.arrow_escaping import escape_json_column, escape_key_column
from streamjobs.io.escaping import escape_key
from streamjobs.mapreduce import arrow_backend

SPECIAL_BYTES = [b"a", b"\\", b'"', b"\t", b"\0", b"\x0e", b"\x1f", b"\x7f", b"\xff", "é".encode()]


def assert_same_output(directory, monkeypatch, *args):
    """Compare dedup's result and parts with and without Arrow. Return the dropped records."""

    def get_result(*other_args):
        outputs = ["-o", directory / "kept", "--dropped-output", directory / "dropped"]
        result = run_job(Dedup, *args, *outputs, "--overwrite", *other_args)
        return result, [
            b"".join(path.read_bytes() for path in sorted(directory.glob(f"{name}/part-*")))
            for name in ("kept", "dropped")
        ]

    expected = get_result()
    monkeypatch.delattr(DroppedRowWriter, "write_copy")
    assert get_result(FORCE_ARROW_ARG) == expected
    return list(map(json.loads, expected[1][1].splitlines()))


@given(st.lists(st.lists(st.sampled_from(SPECIAL_BYTES) | st.binary(max_size=2)).map(b"".join)))
def test_columns_are_escaped_as_strings_are(values):
    column = pa.array([b"\t", *values], pa.binary())[1:]
    texts = to_strings(column)
    assert to_strings(escape_key_column(column)) == list(map(escape_key, texts))
    assert to_strings(escape_json_column(column)) == [encode_basestring(t)[1:-1] for t in texts]


@pytest.mark.parametrize("batch_bytes", [1, 900, 1 << 20])
@pytest.mark.parametrize("options", ["--skip-blank", "--only=single --keep=last --count"])
def test_keys_may_span_batches(options, batch_bytes, tmp_path, monkeypatch):
    rng = random.Random(0)
    hash_of_blank_line = b"%08x" % zlib.crc32(b'""')
    lines = [b"".join(rng.choices(SPECIAL_BYTES, k=rng.randrange(3))) for _ in range(40)]
    lines += [hash_of_blank_line, b"\xed\xa0\x80", b"\xc0\x80", b"", b" "] * 3
    files = {name: b"\n".join([*rng.sample(lines, 40), b""]) for name in ['in/"a"', "in/é", "old"]}
    write_files(tmp_path, {**files, "old": b"a\na\nz\n\xff\n"})
    monkeypatch.setattr(arrow_backend, "_SORTED_BATCH_BYTES", batch_bytes)
    args = [*options.split(), tmp_path / "in", "--exclude", tmp_path / "old"]
    assert assert_same_output(tmp_path, monkeypatch, *args, f"-D{SPLIT_SIZE}=90")


def test_a_hot_key_is_spilled_until_its_latest_row_is_known(tmp_path, monkeypatch):
    rows = [f"k,{index * 37 % 500}" for index in range(500)]
    (tmp_path / "in").write_text("\n".join(["a,1", *rows, "z,1", ""]))
    monkeypatch.setattr(arrow_backend, "_SORTED_BATCH_BYTES", 4000)
    monkeypatch.setattr(dropped_columns, "_MAX_SPOOLED_BYTES", 8000)
    spills, rollover = [], tempfile.SpooledTemporaryFile.rollover
    monkeypatch.setattr(
        tempfile.SpooledTemporaryFile, "rollover", lambda file: spills.append(rollover(file))
    )
    args = ["--key=1", "--latest=2", f"-D{REDUCER_COUNT}=3", tmp_path / "in"]
    dropped = assert_same_output(tmp_path, monkeypatch, *args)
    assert [row["record"] for row in dropped] == [row for row in rows if row != "k,499"]
    assert spills


@pytest.mark.parametrize(
    "options",
    [
        "--skip-blank",
        "--key=id --keep=last --keep-order",
        "--key=id --latest=ts --output-format=parquet --count",
    ],
)
def test_rows_of_parquet_are_the_same(options, tmp_path, monkeypatch):
    rng = random.Random(0)
    (tmp_path / "in").mkdir()
    for name, keys in ("in/a", ["a", 'b"\n', "é"]), ("in/b", ["a", " ", None]), ("old", ["é"]):
        columns = {"id": rng.choices(keys, k=30)}
        if "--key" in options:
            columns |= {"ts": rng.choices([1, 2, None], k=30), name[-1]: [[1.5]] * 30}
        write_columns(tmp_path / name, **columns)
    args = [*options.split(), tmp_path / "in", "--exclude", tmp_path / "old"]
    assert assert_same_output(tmp_path, monkeypatch, *args)


def test_a_reducer_that_does_not_declare_the_copies_gets_them_as_lists(tmp_path, monkeypatch):
    def reducer(self, key, groups):
        yield from original_reducer(self, key, groups)

    original_reducer = Dedup.reducer
    monkeypatch.setattr(Dedup, "reducer", runs_as(LeastRank())(reducer))
    result = run_job(Dedup, "--dropped-output", tmp_path / "out", FORCE_ARROW_ARG, stdin=b"a\na\n")
    assert result.stdout == b"a\n"
    assert json.loads((tmp_path / "out/part-00000.jsonl").read_text())["record"] == "a"
