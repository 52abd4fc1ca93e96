"""Runs blocking_job.py on a cluster, so that a test can inject a fault while a task is running."""

import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

from helpers.job_files import build_environment
from helpers.running import FIXTURES, JobResult, build_command, write_files
from helpers.waiting import wait_until

EXPECTED_COUNTS = b"Bear\t2\nCar\t5\nDear\t5\nRiver\t3\nSpark\t4\n"


class BlockingRun:
    def __init__(self, driver, sentinel_directory):
        self.driver = driver
        self._sentinel_directory = sentinel_directory
        self._seen_sentinels = set()

    def wait_for_task(self):
        """Wait until another task attempt blocks, and return its Python process."""

        def find_new_sentinels():
            assert self.driver.poll() is None, self.driver.stderr.read()
            return set(self._sentinel_directory.glob("[0-9]*")) - self._seen_sentinels

        [sentinel] = wait_until(find_new_sentinels)
        self._seen_sentinels.add(sentinel)
        return psutil.Process(int(sentinel.name))

    def wait_for_exit(self, timeout_seconds=180):
        """Return the driver's JobResult."""
        stdout, stderr = self.driver.communicate(timeout=timeout_seconds)
        return JobResult(self.driver.returncode, stdout, stderr.decode())

    def release_and_wait(self):
        """Unblock the tasks, and return the driver's JobResult."""
        (self._sentinel_directory / "release").touch()
        return self.wait_for_exit()


@contextmanager
def start_blocking_run(cluster, sentinel_directory, *args):
    """Yield a BlockingRun of fixtures/wordcount. Assert that it leaves no local temporary file."""
    temp_directory = write_files(sentinel_directory / "tmp", {})
    argv = build_command(
        Path(__file__).with_name("blocking_job.py"),
        *("-r", "hadoop", "--sentinel-directory", sentinel_directory),
        *args,
        FIXTURES / "wordcount",
    )
    with subprocess.Popen(
        argv,
        env={**build_environment(cluster.env), "TMPDIR": str(temp_directory)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background ignores SIGINT, and the driver would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        try:
            yield BlockingRun(driver, sentinel_directory)
        finally:
            driver.terminate()
    assert list(temp_directory.iterdir()) == []
