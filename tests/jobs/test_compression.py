"""Compressed input with multiple frames, compressed output, and lazy imports of codecs."""

import bz2
import gzip
import struct
import sys
import zlib
from functools import partial

import pyarrow
import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, get_job_output, run_job, spawn_job

SORTED_LINES = b"".join(b"%06d\n" % number for number in range(30_000))
COMPRESS_PROPERTY = "mapreduce.output.fileoutputformat.compress"


def compress_frame(codec, data):
    return pyarrow.compress(data, codec, asbytes=True)


def compress_hadoop_block(codec, data):
    """Return `data` as one block of Hadoop's BlockCompressorStream, in two compressed chunks."""
    chunks = [compress_frame(codec, data[:70_001]), compress_frame(codec, data[70_001:])]
    body = b"".join(struct.pack(">I", len(chunk)) + chunk for chunk in chunks)
    return struct.pack(">I", len(data)) + body


def decompress_zstd(data):
    with pyarrow.CompressedInputStream(pyarrow.BufferReader(data), "zstd") as stream:
        return stream.read()


def build_codec_jobconf(codec_class):
    return [
        f"-D{COMPRESS_PROPERTY}=true",
        f"-D{COMPRESS_PROPERTY}.codec=org.apache.hadoop.io.compress.{codec_class}",
    ]


@pytest.mark.parametrize(
    ("file_name", "compress"),
    [
        pytest.param("a.zst", partial(compress_frame, "zstd"), id="zstd"),
        pytest.param("a.LZ4", partial(compress_frame, "lz4"), id="lz4_frame"),
        pytest.param("a.lz4", partial(compress_hadoop_block, "lz4_raw"), id="hadoop_lz4"),
        pytest.param("a.snappy", partial(compress_hadoop_block, "snappy"), id="hadoop_snappy"),
        pytest.param("a.deflate", zlib.compress, id="deflate"),
    ],
)
def test_every_frame_is_read_and_truncated_frame_fails(tmp_path, file_name, compress):
    first_frame = compress(SORTED_LINES[:100_003])
    content = first_frame + compress(SORTED_LINES[100_003:])
    path = tmp_path / file_name
    path.write_bytes(content)
    assert get_job_output(Dedup, path) == SORTED_LINES
    for length in 0, 3, len(first_frame) // 2, len(first_frame) + 2, len(content) - 1:
        path.write_bytes(content[:length])
        assert f"{file_name} is truncated or damaged" in run_job(Dedup, path).get_error_line()


def test_background_gzip_decompression_reads_every_member_and_detects_truncation(tmp_path):
    content = gzip.compress(SORTED_LINES * 20, compresslevel=1) * 2
    (tmp_path / "a.gz").write_bytes(content)
    expected = b"".join(b"40\t" + line for line in SORTED_LINES.splitlines(keepends=True))
    assert get_job_output(Dedup, "--count", tmp_path) == expected
    (tmp_path / "a.gz").write_bytes(content[:-9])
    assert "a.gz is truncated or damaged" in run_job(Dedup, tmp_path).get_error_line()


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("options", "suffix", "decompress"),
    [
        pytest.param(["--compress", "gz"], ".gz", gzip.decompress, id="gz"),
        pytest.param(["--compress", "zst"], ".zst", decompress_zstd, id="zst"),
        pytest.param(build_codec_jobconf("GzipCodec"), ".gz", gzip.decompress, id="GzipCodec"),
        pytest.param(build_codec_jobconf("BZip2Codec"), ".bz2", bz2.decompress, id="BZip2Codec"),
        pytest.param(["-Dmapred.output.compress=true"], ".deflate", zlib.decompress, id="default"),
        pytest.param([f"-D{COMPRESS_PROPERTY}=false"], "", bytes, id="uncompressed"),
    ],
)
def test_compressed_output_round_trips(tmp_path, runner, options, suffix, decompress):
    output_directory = tmp_path / "out"
    args = ["-r", runner, *options, f"-D{REDUCER_COUNT}=2", "-o", output_directory]
    part_paths = [output_directory / f"part-{partition:05}{suffix}" for partition in (0, 1)]
    for data in b"", SORTED_LINES:
        assert get_job_output(Dedup, *args, "--overwrite", "--cat-output", stdin=data) == data
        assert b"".join(decompress(path.read_bytes()) for path in part_paths) == data
        assert get_job_output(Dedup, output_directory) == data


def test_unsupported_output_codec_is_rejected(tmp_path):
    error = run_job(
        Dedup, *build_codec_jobconf("SnappyCodec"), "-o", tmp_path / "out"
    ).get_error_line()
    assert "cannot write with org.apache.hadoop.io.compress.SnappyCodec" in error


def test_error_names_missing_codec_library(tmp_path, monkeypatch):
    (tmp_path / "a.zst").write_bytes(compress_frame("zstd", b"a\n"))
    (tmp_path / "a.lz4").write_bytes(compress_frame("lz4", b"a\n"))
    zstd_module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    for module_name in zstd_module, "pyarrow":
        monkeypatch.setitem(sys.modules, module_name, None)
    assert "pip install pyarrow" in run_job(Dedup, tmp_path / "a.lz4").get_error_line()
    assert f"a.zst needs {zstd_module}" in run_job(Dedup, tmp_path / "a.zst").get_error_line()
    error = run_job(Dedup, "--compress=zst", "-o", tmp_path / "out").get_error_line()
    assert f"writing .zst needs {zstd_module}" in error


@pytest.mark.parametrize("job_name", ["dedup", "wordcount", "earthquakes"])
def test_small_text_input_imports_no_optional_library(job_name):
    result = spawn_job(job_name, stdin=b"2021-03-13\n", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.exit_status == 0, result.stderr
    assert "streamjobs.job" in result.stderr  # The import profile was printed.
    assert [name for name in ("pyarrow", "xlrd", "numpy") if name in result.stderr] == []
