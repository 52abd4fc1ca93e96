"""A reducer's JVM, Python and Hadoop's client together fit a stock container."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from helpers.running import REDUCER_COUNT

LINE_COUNT = 12_000_000


def measure_reducer_mib():
    """Return the resident memory of the running reducer's process tree, as YARN counts it."""
    for process in psutil.process_iter(["name", "cmdline"]):
        args = process.info["cmdline"] or []
        if process.info["name"] == "java" and any("_r_000000_" in arg for arg in args[-3:]):
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                return sum(member.memory_info().rss for member in tree) >> 20
    return 0


def test_a_large_reducer_fits_1_gib(cluster, tmp_path):
    with open(tmp_path / "in", "wb") as file:
        file.writelines(b"%064d\n" % (n * 7919 % LINE_COUNT) for n in range(LINE_COUNT))
    uri = cluster.upload_input(tmp_path / "in")
    (tmp_path / "in").unlink()
    peak_mib = 0
    with ThreadPoolExecutor(1) as pool:
        args = [f"-D{REDUCER_COUNT}=1", uri, "-o", "large"]
        future = pool.submit(cluster.run_job, "dedup", *args)
        while wait([future], 0.3).not_done:
            peak_mib = max(peak_mib, measure_reducer_mib())
    cluster.run_fs_shell("-rm", "-r", "-f", "-skipTrash", uri, "large")
    print(f"Hadoop {cluster.version}: {peak_mib} MiB")
    result = future.result()
    assert result.exit_status == 0 and f"{LINE_COUNT:,} written" in result.stderr, result.stderr
    assert 0 < peak_mib < 900
