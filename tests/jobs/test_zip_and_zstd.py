"""Single-file zip archives, and zstd checksums, long windows and skippable frames."""

import io
import random
import sys
import zipfile

import pyarrow
import pytest

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.running import SPLIT_SIZE, get_data_directory, get_job_output, run_job
from wordcount import WordCount

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TABLE = b"time,place\r\n2021-03-13,a\r\n2021-03-14,a\r\n"


def build_zip(members, compression=zipfile.ZIP_DEFLATED):
    """Return the bytes of a zip archive. `members` maps member names to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "compression",
    [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA],
    ids=["stored", "deflated", "lzma"],
)
@pytest.mark.parametrize(
    "runner_args", [[], ["-r", "local", f"-D{SPLIT_SIZE}=9"]], ids=["default", "small_split_size"]
)
def test_every_job_reads_single_file_zip(tmp_path, runner_args, compression):
    members = {"data/": b"", "data/a.csv": TABLE, "__MACOSX/._a.csv": b"x", "data/.DS_Store": b"x"}
    path = tmp_path / "a.ZIP"
    path.write_bytes(build_zip(members, compression))
    args = [*runner_args, path]
    assert get_job_output(Dedup, "--key=place", *args) == b"time,place\n2021-03-13,a\n"
    assert get_job_output(WordCount, "--field=place", *args) == b"a\t2\n"
    assert get_job_output(Earthquakes, *args) == b"2021-03-13\t1\n2021-03-14\t1\n"


def test_published_zip_catalog_produces_expected_counts():
    directory = get_data_directory() / "hard-catalogs"
    expected = (directory / "expected/usgs_month.tsv").read_bytes()
    assert get_job_output(Earthquakes, directory / "usgs_month.zip") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_zip({"a.csv": TABLE, "README": b""}), "holds 2 files ('a.csv', 'README')"),
        (build_zip({}), "is a zip archive with no files"),
        (build_zip({"a.xlsx": b"PK"}), "holds 'a.xlsx', not text"),
        (build_zip({"a.csv": TABLE})[:-9], "is truncated or damaged"),
        (
            build_zip({"a": TABLE}, zipfile.ZIP_STORED).replace(b"03-13", b"03-15"),
            "is truncated or damaged",
        ),
    ],
    ids=["multiple_files", "empty", "workbook", "truncated", "checksum_mismatch"],
)
def test_unsupported_or_corrupt_zip_is_rejected(tmp_path, content, message):
    (tmp_path / "a.zip").write_bytes(content)
    assert f"a.zip {message}" in run_job(Dedup, tmp_path / "a.zip").get_error_line()


def test_bit_flip_in_zstd_output_is_detected(tmp_path):
    rng = random.Random(1)
    lines = b"".join(sorted(b"%030x\n" % rng.getrandbits(120) for _ in range(50)))
    get_job_output(Dedup, "--compress=zst", "-o", tmp_path / "out", stdin=lines)
    part_path = tmp_path / "out/part-00000.zst"
    compressed = part_path.read_bytes()
    assert pyarrow.decompress(compressed, len(lines), "zstd", asbytes=True) == lines
    for offset in range(100, len(compressed), 61):
        corrupted = bytearray(compressed)
        corrupted[offset] ^= 0b100
        part_path.write_bytes(corrupted)
        assert "is truncated or damaged" in run_job(Dedup, part_path).get_error_line()


def test_zstd_with_long_window_and_skippable_frame_is_read(tmp_path):
    skippable_frame = b"\x50\x2a\x4d\x18\x01\0\0\0x"
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    data_frame = compressor.compress(b"b\na\n") + compressor.flush()
    (tmp_path / "a.zst").write_bytes(skippable_frame + data_frame)
    assert get_job_output(Dedup, tmp_path / "a.zst") == b"a\nb\n"
