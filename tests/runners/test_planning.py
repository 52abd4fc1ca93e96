"""The plans for a terabyte on 3,200 slots, which docs/existing-cluster.md describes."""

import pytest

from helpers.fake_cluster import TERABYTE, run_on_fake_cluster
from helpers.running import REDUCER_COUNT, SPLIT_SIZE

MIN_SPLIT_SIZE = "mapreduce.input.fileinputformat.split.minsize"


def run_successfully(directory, job, *args, **cluster):
    result = run_on_fake_cluster(directory, job, *args, **cluster)
    assert result.exit_status == 0, result.stderr
    return result


def get_reducer_counts(result):
    return [int(job["settings"][REDUCER_COUNT]) for job in result.jobs]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "args", "reducer_counts"),
    [
        ("dedup", ["--key=email"], [999]),
        ("wordcount", [], [931]),
        ("earthquakes", [], [999, 465]),
    ],
)
def test_ten_files_are_split_and_100_000_are_grouped(tmp_path, job, args, reducer_counts):
    few_files = run_successfully(tmp_path, job, *args, file_count=10)
    assert get_reducer_counts(few_files) == reducer_counts
    settings = few_files.jobs[0]["settings"]
    assert int(settings[MIN_SPLIT_SIZE]) == int(settings[SPLIT_SIZE]) == TERABYTE // 6400 + 1

    many_files = run_successfully(tmp_path, job, *args, file_count=100_000)
    assert get_reducer_counts(many_files) == reducer_counts
    assert sum(call.get("manifest_count", 0) for call in many_files.calls) == 6400
    assert len(many_files.calls) <= len(few_files.calls) <= 13
    assert int(many_files.stderr) >> 10 < 512  # the driver's peak memory in MiB
    assert all(submitted["shipped_bytes"] < 4 << 20 for submitted in many_files.jobs)


@pytest.mark.parametrize(
    ("job", "option", "reducer_count"),
    [("dedup", "--keep-order", 999), ("wordcount", "--top=9", 931)],
)
def test_only_the_total_order_stage_has_one_reducer(tmp_path, job, option, reducer_count):
    assert get_reducer_counts(run_successfully(tmp_path, job, option)) == [reducer_count, 1]


@pytest.mark.parametrize(
    ("file_system", "is_atomic"), [("hdfs://nn", True), ("s3a://bucket", False)]
)
def test_success_is_marked_last_on_an_object_store(tmp_path, file_system, is_atomic):
    result = run_successfully(tmp_path, "dedup", file_system=file_system)
    [job] = result.jobs
    marks_success = job["settings"]["mapreduce.fileoutputcommitter.marksuccessfuljobs"]
    commands = [call["args"][1] for call in result.calls]
    assert marks_success == str(is_atomic).lower()
    assert ("-touchz" in commands[commands.index("-mv") :]) != is_atomic
