"""Which files a job reads, and how it decodes them into lines."""

import bz2
import gzip
import io
import lzma
import os
import random
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS, RunConfig
from helpers.running import (
    SPLIT_SIZE,
    build_command,
    get_job_output,
    run_job,
    spawn_job,
    write_files,
)
from streamjobs.io import blocks
from wordcount import WordCount

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
NUMBERS = b"".join(b"%d\n" % n for n in random.Random(3).sample(range(10**9), 3000))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_named_files(*names):
    """Write files that each contain their own name."""
    write_files(Path(), {name: os.fsencode(name) + b"\n" for name in names})


def read_in_order(*args, stdin=b""):
    """Return each distinct input line in input order, preceded by its count."""
    output = get_job_output(Dedup, "--keep-order", "--count", *args, stdin=stdin)
    return os.fsdecode(output).replace("\t", " ").splitlines()


def test_input_order_is_argument_order_and_then_name_order():
    write_named_files("z", "in/b", "in/a/x", "in/B", "in/a.txt", "y")
    assert read_in_order("z", "in", "-", "y", "z", stdin=b"piped") == [
        "2 z", "1 in/B", "1 in/a/x", "1 in/a.txt", "1 in/b", "1 piped", "1 y"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("arg", "expected"),
    [
        ("in", ["in/a.txt", "in/sub/b.txt"]),
        ("in/", ["in/a.txt", "in/sub/b.txt"]),
        ("in/*", ["in/a.txt", "in/sub/b.txt"]),
        ("in/*.txt", ["in/a.txt"]),
        ("in/**", ["in/a.txt", "in/sub/b.txt"]),
        ("in/**/*", ["in/a.txt", "in/sub/b.txt"]),
        ("**/*.txt", ["in/a.txt", "in/sub/b.txt"]),
        ("i?/**/**/b.txt", ["in/sub/b.txt"]),
        ("in/**/sub", ["in/sub/b.txt"]),
        ("in/_SUCCESS", ["in/_SUCCESS"]),
        ("in/_S*", ["in/_SUCCESS"]),
        ("in/.a*", ["in/.a.crc"]),
        ("in/_tmp", ["in/_tmp/c.txt"]),
    ],
)
def test_directories_and_globs_skip_hidden_names(arg, expected):
    write_named_files(
        "in/a.txt", "in/sub/b.txt", "in/_SUCCESS", "in/.a.crc", "in/.git/x", "in/_tmp/c.txt"
    )
    assert read_in_order(arg) == [f"1 {name}" for name in expected]


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    "name",
    [
        "a[1].txt",
        "*",
        "a b,c:d#e%20",
        "地震 é",
        'it\'s "x"',
        "$(touch x)`y`;",
        "-n",
        "\udcff",
        "s3:/a",
    ],
)
def test_an_existing_path_is_taken_literally(runner, name):
    write_named_files(name, "a1.txt")
    assert read_in_order("-r", runner, "--", name) == [f"1 {name}"]


def test_a_file_uri(tmp_path):
    write_named_files("a b")
    assert read_in_order((tmp_path / "a b").as_uri()) == ["1 a b"]


@pytest.mark.parametrize("runner", RUNNERS)
def test_empty_input(runner, tmp_path):
    write_files(tmp_path / "empty", {})
    write_files(tmp_path, {"nothing": b"", "bom": b"\xef\xbb\xbf", "a.gz": gzip.compress(b"")})
    assert run_job(Dedup, "-r", runner, "empty") == (0, b"", "dedup: 0 records read, 0 written\n")
    assert get_job_output(Dedup, "-r", runner, "nothing", "bom", "a.gz", "-") == b""


@pytest.mark.parametrize(
    "args", ["<(cat a) <(cat b)", "a /dev/stdin <b", "a /proc/self/fd/0 <b", "- a <b", "a b <&-"]
)
def test_pipes_and_redirections(args):
    write_named_files("a", "b")
    script = f"{shlex.join(build_command('dedup', '-q', '-r', 'local'))} {args}"
    assert subprocess.check_output(["bash", "-c", script]) == b"a\nb\n"


def test_a_pipe_is_not_split_into_a_task_per_line():
    result = run_job(Dedup, "-v", "-r", "local", stdin=NUMBERS)
    assert "Running 1 map tasks" in result.stderr


@pytest.mark.parametrize("runner", RUNNERS)
def test_ten_thousand_small_files_are_grouped_into_few_tasks(runner, tmp_path):
    write_files(tmp_path / "in", {f"{n}.txt": b"w%d all" % (n % 2) for n in range(10_000)})
    result = run_job(WordCount, "-v", "-r", runner, "--num-cores", "2", "in")
    assert result.stdout == b"all\t10000\nw0\t5000\nw1\t5000\n"
    assert f"Running {2 if runner == 'local' else 1} map tasks" in result.stderr


@pytest.mark.parametrize(
    ("arg", "message"),
    [
        ("missing", "missing: no such file or directory"),
        ("*.csv", "*.csv: no such file or directory"),
        ("two\nlines", "two\\nlines: no such file or directory"),
        ("hdfs:///a", "hdfs:///a is not on this machine: use -r hadoop"),
        ("dangling", "dangling: No such file or directory"),
        ("self", "self: Too many levels of symbolic links"),
        ("in", "in/up is a link to a directory that contains it: remove the link"),
        ("in/**/*.txt", "in/up is a link to a directory that contains it: remove the link"),
    ],
)
def test_input_that_cannot_be_found(arg, message):
    write_named_files("in/a.txt")
    for link, target in {"dangling": "missing", "self": "self", "in/up": "."}.items():
        os.symlink(target, link)
    assert run_job(Dedup, arg).get_error_line() == f"dedup: {message}"


def test_links_are_followed():
    write_named_files("data/a")
    os.mkdir("in")
    os.symlink("../data", "in/directory")
    os.symlink("../data/a", "in/file")
    assert read_in_order("in") == ["2 data/a"]


@pytest.mark.parametrize("split_size", [1, 2, 3, 5, 1000])
def test_line_ends_and_boms(split_size):
    files = [b"\xef\xbb\xbfa\r\nb\rc\n\xef\xbb\xbfa\r\r\nd", b"\xef\xbb\xbfd\x0b\x0c\xc2\x85e\r"]
    output = RunConfig(split_size).get_output(Dedup, files, "--count", "--keep-order")
    assert output == b"1\ta\n1\tb\n1\tc\n1\t\xef\xbb\xbfa\n1\t\n1\td\n1\td\x0b\x0c\xc2\x85e\n"


@pytest.mark.parametrize("line_end", ["\r\n", "é\n", "😀\n"])
def test_a_block_boundary_splits_no_character_or_crlf(line_end):
    line = "a" * (blocks.BLOCK_BYTES - 1) + line_end
    output = get_job_output(Dedup, "--count", stdin=line.encode() * 2)
    assert output == f"2\t{line.rstrip()}\n".encode()


@pytest.mark.parametrize("suffix", ["gz", "GZ", "bz2", "Bz2", "xz", "XZ"])
def test_every_member_of_a_compressed_file_is_read(suffix):
    members = [b"\xef\xbb\xbfa\nb", b"", b"c\n", b"a\n" * 50_000]
    Path(f"a.{suffix}").write_bytes(b"".join(map(COMPRESSORS[suffix.lower()], members)))
    assert read_in_order(f"-D{SPLIT_SIZE}=10", f"a.{suffix}") == ["50001 a", "1 bc"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_members_may_be_padded_with_zeros(suffix):
    Path(f"a.{suffix}").write_bytes((COMPRESSORS[suffix](b"a\n") + bytes(40_000)) * 2)
    assert read_in_order(f"a.{suffix}") == ["2 a"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data + data[:3],
        lambda data: data + data[:5] + b"\xff" * 8 + data[13:],
        lambda data: data + b"appended text\n",
        lambda data: NUMBERS,
    ],
    ids=["empty", "half", "last byte", "second truncated", "second corrupt", "appended", "text"],
)
def test_a_corrupt_compressed_file_fails(suffix, corrupt):
    Path(f"a.{suffix}").write_bytes(corrupt(COMPRESSORS[suffix](NUMBERS)))
    error = run_job(Dedup, f"a.{suffix}").get_error_line()
    assert error.startswith(f"dedup: a.{suffix} is truncated or damaged: ")


@pytest.mark.parametrize("from_file", [True, False])
@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("latin-1", b"\xe9\r\nb\n\xe9"),
        ("cp1252", b"\xe9\nb\n"),
        ("utf-8-sig", "é\nb\n".encode("utf-8-sig")),
        ("UTF16", "é\r\nb\r\né".encode("utf-16")),
        ("utf-16-be", "\ufeffé\nb\n".encode("utf-16-be")),
        ("utf-32", "é\nb\n".encode("utf-32")),
        ("cp037", "é\nb\n".encode("cp037")),
    ],
)
def test_other_encodings_are_printed_as_utf_8(encoding, data, from_file):
    Path("a").write_bytes(data)
    args = ["--encoding", encoding, f"-D{SPLIT_SIZE}=2", "a" if from_file else "-"]
    assert get_job_output(Dedup, *args, stdin=data) == "b\né\n".encode()


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("encoding", ["iso2022_kr", "iso2022_jp", "hz", "utf-7"])
def test_a_stateful_encoding_is_not_split(runner, encoding):
    lines = "".join(f"{n:03} 地震\n" for n in range(200))
    Path("a").write_bytes(lines.encode(encoding))
    args = ["-r", runner, "--encoding", encoding, f"-D{SPLIT_SIZE}=500", "a"]
    assert get_job_output(Dedup, *args) == lines.encode()


def test_lzma_is_decompressed():
    Path("a.lzma").write_bytes(lzma.compress(b"b a b\n", lzma.FORMAT_ALONE))
    assert get_job_output(WordCount, "a.lzma") == b"a\t1\nb\t2\n"


@pytest.mark.parametrize("name", ["a.lzo_deflate", "a.BR"])
def test_compression_with_no_signature_is_detected_by_suffix(name):
    Path(name).write_bytes(b"x\x9c binary")
    error = run_job(Dedup, name).get_error_line()
    assert f"{name} is compressed in a way that streamjobs cannot read" in error


@pytest.mark.parametrize(("encoding", "data"), [("ascii", b"\xe9"), ("utf-16", b"\xff\xfea")])
def test_text_that_is_not_in_the_named_encoding(encoding, data):
    error = run_job(Dedup, "--encoding", encoding, stdin=data).get_error_line()
    assert error.startswith(f"dedup: standard input is not {encoding} text (")
    assert error.endswith("): check --encoding")


def build_tar_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "file_type", "remedy"),
    [
        ("a", "a".encode("utf-16"), "UTF-16 text", "pass --encoding utf-16"),
        ("a", "a".encode("utf-32"), "UTF-32 text", "pass --encoding utf-32"),
        ("a.gz", gzip.compress("a".encode("utf-16")), "UTF-16 text", "pass --encoding utf-16"),
        (
            "a",
            b"PK\x03\x04",
            "a zip or xlsx file",
            "extract it, or give it a name that ends in .zip or .xlsx",
        ),
        (
            "a",
            b"\x28\xb5\x2f\xfd",
            "zstd data",
            "decompress it, or give it a name that ends in .zst",
        ),
        ("a.lzo", b"\x89LZO\0\r\n\x1a\n", "lzo data", "decompress it with lzop -d"),
        (
            "a",
            lzma.compress(b"a", lzma.FORMAT_ALONE),
            "lzma data",
            "decompress it, or give it a name that ends in .lzma",
        ),
        ("a.Z", b"\x1f\x9d\x90a", "compressed data", "decompress it, or recompress it as .gz"),
        (
            "a.gz",
            gzip.compress(b"PAR1\x15\x04"),
            "a Parquet file",
            "decompress it, and give it as input",
        ),
        (
            "a",
            gzip.compress(b"a"),
            "gzip data",
            "decompress it, or give it a name that ends in .gz",
        ),
        (
            "a.tar.gz",
            gzip.compress(build_tar_archive()),
            "a tar archive",
            "extract it with tar -xf",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_format_is_rejected_with_the_remedy(name, data, file_type, remedy):
    Path(name).write_bytes(data)
    assert (
        run_job(Dedup, name).get_error_line()
        == f"dedup: {name} is {file_type}, not plain lines: {remedy}"
    )


@pytest.mark.parametrize("line", [b"PK\n", b"PAR1\n", b"ORCID\n", b"SEQ\t1\n", b"BZh9\n", b"Obj\n"])
def test_text_that_only_resembles_a_signature(line):
    assert get_job_output(Dedup, stdin=line) == line


@pytest.mark.parametrize("locale", ["C", "POSIX", "en_US.ISO-8859-1"])
def test_the_locale_changes_nothing(locale):
    write_files(Path(), {"é": "É é Z".encode()})
    result = spawn_job("wordcount", "--ignore-case", "é", env={**os.environ, "LC_ALL": locale})
    assert result.stdout == "z\t1\né\t2\n".encode()
