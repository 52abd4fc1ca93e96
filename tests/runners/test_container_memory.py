"""On an existing cluster, a task's JVM leaves memory for Python and for Hadoop's client."""

import pytest

from helpers.fake_cluster import run_on_fake_cluster

HEAP_RATIO, CONTAINER_SIZE = "mapreduce.job.heap.memory-mb.ratio", "mapreduce.reduce.memory.mb"
USAGE = "Current usage: 1.0 GB of 1 GB physical memory used; 2.6 GB of 2.1 GB virtual memory used."
PHYSICAL_LIMIT = f"Container [pid=1] is running 4096B beyond the 'PHYSICAL' memory limit. {USAGE}"
VIRTUAL_LIMIT = f"Container [pid=1] is running beyond virtual memory limits. {USAGE}"
HEAP_LIMIT = "Error: Java heap space"


@pytest.mark.parametrize(
    ("args", "log_lines", "expected"),
    [
        ([], [], [("0.3", None)]),
        ([f"-D{HEAP_RATIO}=0.5"], [], [("0.5", None)]),
        (["-Dmapreduce.task.io.sort.mb=400"], [], [(None, None)]),
        ([], [HEAP_LIMIT], [("0.3", None), (None, None)]),
        ([], [PHYSICAL_LIMIT], [("0.3", None), ("0.3", "2048")]),
        ([], [VIRTUAL_LIMIT], [("0.3", None), ("0.27", "3072")]),
        ([f"-D{CONTAINER_SIZE}=1024"], [PHYSICAL_LIMIT], [("0.3", "1024")]),
    ],
)
def test_heap_ratio_and_container_size_of_each_submission(tmp_path, args, log_lines, expected):
    result = run_on_fake_cluster(tmp_path, "dedup", *args, log_lines=log_lines)
    assert result.exit_status == 0, result.stderr
    jobconfs = [job["settings"] for job in result.jobs]
    assert [(conf.get(HEAP_RATIO), conf.get(CONTAINER_SIZE)) for conf in jobconfs] == expected


def test_containers_are_enlarged_only_once(tmp_path):
    result = run_on_fake_cluster(tmp_path, "dedup", log_lines=[PHYSICAL_LIMIT] * 2)
    assert (result.exit_status, len(result.jobs)) == (1, 2)
    assert "exceeding its physical memory limit: raise mapreduce.map.memory.mb" in result.stderr
