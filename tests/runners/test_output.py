"""The output directory, and standard output."""

import os
import resource
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from dedup import Dedup
from helpers.output_job import DropRepeats
from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, build_command, get_job_output, run_job, write_files
from helpers.trees import read_tree
from wordcount import WordCount

LINES = b"".join(b"%06d\n" % n for n in range(30_000))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("name", ["out", "out/", "a/b/out", "-o", "it's $(a) [1]"])
def test_the_output_directory_contains_parts(runner, name):
    assert get_job_output(Dedup, "-r", runner, "-o", name, stdin=b"b\na\nb\n") == b""
    assert read_tree(name) == {"_SUCCESS": b"", "part-00000": b"a\nb\n"}
    assert os.listdir() == [name.split("/")[0]]


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("setting", [REDUCER_COUNT, "mapred.reduce.tasks"])
def test_the_reducer_count_is_honoured(runner, setting):
    get_job_output(Dedup, "-r", runner, "-D", f"{setting}=3", "-o", "out", stdin=LINES)
    files = read_tree("out")
    assert list(files) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    assert b"".join(files.values()) == LINES
    assert all(len(part) > len(LINES) // 6 for part in list(files.values())[1:])


@pytest.mark.parametrize(("job", "option"), [(Dedup, "--keep-order"), (WordCount, "--top=2")])
def test_options_that_write_one_part(job, option):
    get_job_output(job, option, f"-D{REDUCER_COUNT}=3", "-o", "out", stdin=b"a\nb\nc\n")
    assert list(read_tree("out")) == ["_SUCCESS", "part-00000"]


def test_the_output_has_the_permissions_of_the_umask():
    subprocess.run(build_command("dedup", "-q", "-o", "out"), input=b"a", umask=0o027, check=True)
    modes = [stat.S_IMODE(os.stat(path).st_mode) for path in ("out", "out/part-00000")]
    assert modes == [0o750, 0o640]


def test_one_jobs_output_is_the_next_ones_input():
    get_job_output(Dedup, f"-D{REDUCER_COUNT}=2", "-o", "out", stdin=b"a b\na b\nb\n")
    assert get_job_output(WordCount, "out") == b"a\t1\nb\t2\n"


def test_cat_output_prints_as_well():
    assert get_job_output(Dedup, "-o", "out", "--cat-output", stdin=b"a") == b"a\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("in -o old", "old already exists: choose another -o, or pass --overwrite"),
        ("in -o in/out", "the output directory in/out overlaps the input CWD/in: choose another"),
        ("in -o link/x", "the output directory link/x overlaps the input CWD/in: choose another"),
        (
            "old -o old --overwrite",
            "the output directory old overlaps the input CWD/old: choose another",
        ),
        (
            "old/p* -o old --overwrite",
            "the output directory old overlaps the input CWD/old/part-00007: choose another",
        ),
        (
            "in -o user --overwrite",
            "user contains more than a job's output, so --overwrite will not replace it",
        ),
        (
            "in -o file --overwrite",
            "file contains more than a job's output, so --overwrite will not replace it",
        ),
        ("in -o file/a/out", "cannot create output directory 'file/a/out': Not a directory"),
    ],
)
def test_an_invalid_target_is_rejected_before_any_work(args, message, tmp_path):
    files = {"file": b"x", "in/a.gz": b"damaged", "user/notes": b"x", "old/part-00007": b"x"}
    write_files(tmp_path, files)
    os.symlink("in", "link")
    error = run_job(Dedup, *args.split()).get_error_line()
    assert error == f"dedup: {message}".replace("CWD", os.getcwd())
    os.remove("link")
    assert read_tree() == files


@pytest.mark.parametrize(
    "old_files", [{}, {"_SUCCESS": b"", "part-00007": b"x", ".part-00007.crc": b""}]
)
def test_overwrite_leaves_no_old_part(old_files):
    write_files(Path("out"), old_files)
    get_job_output(Dedup, "-o", "out", "--overwrite", stdin=b"a")
    assert read_tree() == {"out/_SUCCESS": b"", "out/part-00000": b"a\n"}


@pytest.mark.parametrize("target", ["../out", "../out/part-00000", None])
def test_overwrite_never_replaces_its_own_input(target):
    get_job_output(Dedup, "-o", "out", stdin=b"a a\n")
    os.mkdir("in")
    if target:
        os.symlink(target, "in/link")
    with open("out/part-00000", "rb") as stdin:
        argv = build_command("wordcount", "in" if target else "-", "-o", "out", "--overwrite")
        process = subprocess.run(argv, stdin=stdin, capture_output=True)
    assert (
        process.returncode == 1 and b"the output directory out overlaps the input" in process.stderr
    )
    assert read_tree("out")["part-00000"] == b"a a\n"


def build_denying_acl(uid):
    """Return Linux's encoding of u::rwx,u:UID:---,g::r-x,m::r-x,o::r-x."""
    entries = [(1, 7, -1), (2, 0, uid), (4, 5, -1), (16, 5, -1), (32, 5, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def get_permissions(path):
    status = os.stat(path)
    acls = {name: os.getxattr(path, name) for name in os.listxattr(path) if "acl" in name}
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acls


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("restriction", ["modes", "group", "acl", "a parent with a default acl"])
def test_overwrite_preserves_permissions(runner, restriction):
    get_job_output(Dedup, "-o", "out", stdin=b"a")
    old_paths = ["out", "out/part-00000"]
    try:
        for path, mode in zip(old_paths, (0o750, 0o640)):
            os.chmod(path, mode & 0o700 if restriction == "modes" else mode)
            if restriction == "group":
                os.chown(path, -1, 4321)
            if restriction == "acl":
                os.setxattr(path, "system.posix_acl_access", build_denying_acl(4321))
        if "parent" in restriction:
            os.setxattr(".", "system.posix_acl_default", build_denying_acl(4321))
    except OSError as error:
        pytest.skip(f"cannot set that here: {error}")
    directory, part = map(get_permissions, old_paths)
    get_job_output(
        Dedup, "-r", runner, f"-D{REDUCER_COUNT}=2", "-o", "out", "--overwrite", stdin=b"b\nc"
    )
    assert list(map(get_permissions, [*old_paths, "out/part-00001"])) == [directory, part, part]


def test_new_parts_get_the_intersection_of_the_old_parts_permissions():
    get_job_output(Dedup, f"-D{REDUCER_COUNT}=2", "-o", "out", stdin=b"a\nb")
    os.chmod("out/part-00001", 0o600)
    get_job_output(Dedup, "-o", "out", "--overwrite", stdin=b"a")
    assert get_permissions("out/part-00000")[0] == 0o600


def test_a_failed_overwrite_keeps_the_old_output():
    get_job_output(Dedup, "-o", "out", "--overwrite", stdin=b"a")
    assert run_job(Dedup, "-o", "out", "--overwrite", stdin=b"\xff\xfe").exit_status == 1
    assert read_tree() == {"out/_SUCCESS": b"", "out/part-00000": b"a\n"}


def test_a_failure_removes_the_parents_created_for_the_output():
    os.mkdir("a")
    assert run_job(Dedup, "-o", "a/b/c/out", stdin=b"\xff\xfe").exit_status == 1
    assert list(Path().rglob("*")) == [Path("a")]


def run_with_stdout(stdout, data, unbuffered="", **options):
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    process = subprocess.run(
        build_command("dedup"),
        input=data,
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=environment,
        **options,
    )
    return process.returncode, process.stderr.decode()


@pytest.mark.parametrize("data", [b"a\n", LINES], ids=["short", "long"])
def test_standard_output_on_a_full_disk(data):
    with open("/dev/full", "wb") as full:
        assert run_with_stdout(full, data) == (
            1,
            "dedup: standard output: No space left on device\n",
        )


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_short_write_to_standard_output_is_detected(unbuffered):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    with open("out", "wb") as file:
        file.seek(10**6 - 10)
        result = run_with_stdout(file, LINES, unbuffered, preexec_fn=limit_file_size)
    assert result == (1, "dedup: standard output: File too large\n")


def test_closed_standard_output():
    result = run_with_stdout(None, b"a", preexec_fn=lambda: os.close(1))
    assert result == (1, "dedup: standard output: Bad file descriptor\n")


def test_closed_standard_error():
    stdout = subprocess.check_output(
        build_command("dedup"), input=b"a", preexec_fn=lambda: os.close(2)
    )
    assert stdout == b"a\n"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("order", [[], ["--numeric-order"]])
def test_a_cr_from_a_binary_table_is_written_unchanged(runner, order):
    assert get_job_output(DropRepeats, "-r", runner, "--cr", *order, stdin=b"2\n1") == b"1\r\n2\r\n"
