"""The hadoop runner writes the same output as the inline runner."""

import random
import re
import string

import pytest

from helpers.edge_case_inputs import SMALL_SPLITS, get_report_lines, write_edge_case_input
from helpers.running import (
    FIXTURES,
    FORCE_ARROW_ARG,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_data_directory,
    spawn_job,
    write_files,
)


@pytest.mark.parametrize(
    "file_system, reducer_count",
    [pytest.param("local", 1, marks=pytest.mark.extended), ("hdfs", 3)],
)
@pytest.mark.parametrize("job", ["dedup", "wordcount", "earthquakes"])
def test_edge_case_input_and_fixtures(cluster, tmp_path, job, file_system, reducer_count):
    is_local = file_system == "local"
    directory = write_edge_case_input(job, tmp_path / "in", is_local)
    local_paths = [directory, FIXTURES / job] if is_local else [directory]
    input_paths = local_paths if is_local else [cluster.upload_input(directory)]
    settings = [SMALL_SPLITS, f"-D{REDUCER_COUNT}={reducer_count}"]
    settings += [] if is_local else [FORCE_ARROW_ARG]  # so that each backend crosses the shuffle
    result = cluster.run_job(job, *settings, *input_paths)
    inline = spawn_job(job, *local_paths)
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    assert get_report_lines(result) == get_report_lines(inline)
    assert result.stdout == inline.stdout != b""
    hadoop_line, tracking_line, *_ = result.stderr.splitlines()
    assert re.fullmatch(r"Using .*bin/hadoop'? \(from HADOOP_HOME\)", hadoop_line)
    assert re.fullmatch(r"Follow application_\S+ at http://\S+", tracking_line)


def test_empty_input(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path / "in", {}))
    result = cluster.run_job("dedup", uri, "-", "-o", "empty")
    assert (result.exit_status, result.stdout) == (0, b""), result.stderr
    assert get_report_lines(result) == ["dedup: 0 records read, 0 written"]
    assert cluster.hdfs.list_recursively("empty") == ["_SUCCESS", "part-00000"]


def test_input_order_is_kept_across_stdin_globs_and_hidden_files(cluster, tmp_path):
    files = {"_x": b"1\n", "${user.name}": b"2\n", "a[1]": b"3\n", "a1": b"5\n", "b": b"6\n"}
    uri = cluster.upload_input(write_files(tmp_path / "in", files | {"_y1": b"hidden\n"}))
    names = ["_x", "${user.name}", "a[1]", "-", "*1", "b", "b"]
    input_paths = [name if name == "-" else f"{uri}/{name}" for name in names]
    result = cluster.run_job("dedup", "--keep-order", "--count", *input_paths, stdin=b"4\n")
    assert result.stdout == b"1\t1\n1\t2\n1\t3\n1\t4\n1\t5\n2\t6\n", result.stderr


@pytest.mark.extended
def test_many_small_files_need_no_extra_jvms_or_map_tasks(cluster, tmp_path):
    directory = write_files(tmp_path / "in", {f"{n % 7}/{n}": b"w%d" % (n % 3) for n in range(300)})
    result = cluster.run_job("wordcount", "-v", cluster.upload_input(directory), directory)
    assert result.stdout == b"w0\t200\nw1\t200\nw2\t200\n", result.stderr
    assert result.stderr.count("\n> ") <= 8 and "Launched map tasks=2\n" in result.stderr
    assert len(re.findall(r"\n> .* fs -(?:cat|get|text) ", result.stderr)) == 1  # for the output


@pytest.mark.extended
def test_a_recursive_glob_of_utf16_files(cluster, tmp_path):
    names = ["a.txt", "x/b.txt", "x/y/c.txt", "x/y/d.csv", "x/_z/e.txt", "x/y/.f.txt"]
    directory = write_files(tmp_path / "in", {name: name.encode("utf-16") for name in names})
    pattern = f"{cluster.upload_input(directory)}/**/*.txt"
    result = cluster.run_job("dedup", "--encoding", "utf-16", f"-D{SPLIT_SIZE}=2000", pattern)
    assert result.stdout == b"a.txt\nx/b.txt\nx/y/c.txt\n", result.stderr


@pytest.mark.parametrize("file_system", ["hdfs", pytest.param("local", marks=pytest.mark.extended)])
def test_a_quoted_line_break_at_a_split_boundary(cluster, tmp_path, file_system):
    row = b'2020-01-01,"%s"\n' % (b"\n2019-01-01,a" * 1000)
    path = write_files(tmp_path, {"a.csv": b"date,comment\n" + row * 100}) / "a.csv"
    input_path = path if file_system == "local" else cluster.upload_input(path)
    result = cluster.run_job("earthquakes", f"-D{SPLIT_SIZE}=700000", input_path)
    assert (result.exit_status, result.stdout) == (0, b"2020-01-01\t100\n"), result.stderr
    assert "restarts with whole files" in result.stderr
    assert "could not be removed" not in result.stderr


def generate_prose(line_count):
    """Return ASCII text with Zipf-distributed words, punctuation, mixed case and blank lines."""
    rng = random.Random(1)
    vocabulary = [
        "".join(rng.choices(string.ascii_letters + "0123456789,.;'\"-_", k=rng.randint(1, 9)))
        for _ in range(30_000)
    ]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    words = iter(rng.choices(vocabulary, weights, k=20 * line_count))
    lines = []
    for _ in range(line_count):
        delimiter = rng.choice([" ", " ", "  ", "\t"])
        line = delimiter.join(next(words) for _ in range(rng.randrange(20)))
        lines.append(rng.choice(["", " "]) + line + rng.choice(["\n", "\r\n"]))
    return "".join(lines).encode("ascii")


def test_wordcount_equals_hadoops_java_example_and_runs_a_combiner(cluster, tmp_path):
    uri = cluster.upload_input(write_files(tmp_path, {"prose": generate_prose(20_000)}) / "prose")
    [examples_jar] = cluster.home.share.glob("mapreduce/*-examples-*.jar")
    uber = "-Dmapreduce.job.ubertask.enable=true"
    cluster.run_client("hadoop", "jar", examples_jar, "wordcount", uber, uri, f"{uri}-java")
    [expected] = cluster.hdfs.read_parts(f"{uri}-java")
    result = cluster.run_job("wordcount", "-v", uri, env={**cluster.env, "A_SECRET": "hunter2"})
    assert result.exit_status == 0, result.stderr
    assert result.stdout == expected and expected.count(b"\n") > 10_000
    assert re.search(r"Combine input records=[1-9]", result.stderr)
    assert "hunter2" not in result.stderr


@pytest.mark.extended
def test_published_catalogs(cluster):
    """Merge the catalogs and list their events. The inline runner's tests check each file."""
    data_directory = get_data_directory()
    paths = [*data_directory.glob("catalogs/*.*"), *data_directory.glob("more-catalogs/*.*")]
    paths = sorted(path for path in paths if not path.stem.startswith(("ncedc", "taiwan")))
    args = ["--events", "--input-timezone=*india*=Asia/Kolkata", f"-D{REDUCER_COUNT}=2", *paths]
    inline, result = spawn_job("earthquakes", *args), cluster.run_job("earthquakes", *args)
    assert (result.exit_status, inline.exit_status) == (0, 0), result.stderr
    assert result.stdout == inline.stdout and inline.stdout.count(b"\n") > 90_000
    assert set(inline.stderr.splitlines()) <= set(result.stderr.splitlines())


@pytest.mark.extended
def test_unsplittable_catalogs_that_exceed_the_split_size(cluster):
    uri = cluster.upload_input(FIXTURES / "catalogs/documents")
    result = cluster.run_job("earthquakes", f"-D{SPLIT_SIZE}=700", uri)
    assert result.stdout == b"2021-03-13\t1\n2021-03-14\t2\n", result.stderr


@pytest.mark.extended
def test_a_100_mb_line(cluster, tmp_path):
    long_word = b"a" + b"x" * 96
    path = write_files(tmp_path, {"line": b"%s b " % long_word * 1_000_000}) / "line"
    uri = cluster.upload_input(path, block_size=128 << 20)
    result = cluster.run_job("wordcount", "--no-conf", uri)
    assert result.stdout == b"%s\t1000000\nb\t1000000\n" % long_word, result.stderr
