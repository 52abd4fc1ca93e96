"""Signals, killed tasks and I/O errors on one machine: each gives one line, and is cleaned up."""

import ctypes
import os
import resource
import signal
import stat
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from helpers.run_configs import RUNNERS
from helpers.running import REDUCER_COUNT, ROOT, SPLIT_SIZE, build_command, spawn_job, write_files

# In the phase that --pause names, a task creates a sentinel file named by its process id, and
# blocks until the test creates one named "resume".
BLOCKING_JOB = """
import os, pathlib, time
from streamjobs import Job

class Blocking(Job):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--pause")
        self.add_passthru_arg("--times", type=int, default=1)

    def pause_in(self, phase):
        directory = pathlib.Path(os.environ["SENTINEL_DIRECTORY"])
        if phase == self.options.pause:
            (directory / str(os.getpid())).touch()
            while not (directory / "resume").exists():
                time.sleep(0.01)

    def mapper(self, _, line):
        self.pause_in("map")
        yield line, None

    def reducer(self, line, _):
        self.pause_in("reduce")
        yield line * self.options.times, None

Blocking.run()
"""
TWO_TASKS = ["--num-cores=2", f"-D{SPLIT_SIZE}=2", f"-D{REDUCER_COUNT}=2"]
OUTPUT_ARGS = ["-o", "results/out"]
TIMEOUT_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_exit(process):
    """Return the exit status and the standard error of `process`."""
    return process.wait(TIMEOUT_SECONDS), process.stderr.read().decode()


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class JobSandbox:
    """A directory with BLOCKING_JOB, its input, and subdirectories for all that it writes."""

    def __init__(self, directory):
        self.directory = write_files(directory, {"job.py": BLOCKING_JOB.encode(), "in": b"b\na\n"})
        self.temp_directory = write_files(directory / "temp [1]", {})
        self.results_directory = write_files(directory / "results", {})
        self.sentinel_directory = write_files(directory / "sentinels", {})
        environment = {
            **os.environ,
            "TMPDIR": str(self.temp_directory),
            "SENTINEL_DIRECTORY": str(self.sentinel_directory),
            "PYTHONPATH": str(ROOT / "jobs"),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.popen_options = {"cwd": directory, "env": environment}
        self.processes = []

    def run_job(self, *args, **options):
        return spawn_job(Path("job.py"), *args, **self.popen_options, **options)

    def start_job(self, *args, ignored_signals=()):
        """Start the job as a shell does: in its own process group, with default signal handlers."""

        def prepare_process():
            os.setsid()
            for signal_number in (signal.SIGINT, signal.SIGHUP):
                is_ignored = signal_number in ignored_signals
                signal.signal(signal_number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)

        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = build_command(Path("job.py"), *args)
        process = subprocess.Popen(argv, preexec_fn=prepare_process, **pipes, **self.popen_options)
        self.processes.append(process)
        return process

    def get_task_pids(self):
        return [int(name) for name in os.listdir(self.sentinel_directory) if name != "resume"]

    def wait_for_tasks(self, count=1):
        """Wait until `count` tasks are paused, and return their process ids."""
        wait_until(lambda: len(self.get_task_pids()) >= count)
        return self.get_task_pids()

    def resume_tasks(self):
        (self.sentinel_directory / "resume").touch()

    def list_remaining_files(self):
        """Wait until every task has exited, and list the temporary and the results directory."""
        wait_until(lambda: all(map(has_exited, self.get_task_pids())))
        return os.listdir(self.temp_directory) + os.listdir(self.results_directory)


@pytest.fixture
def sandbox(tmp_path):
    sandbox = JobSandbox(tmp_path)
    yield sandbox
    sandbox.resume_tasks()
    for process in sandbox.processes:
        with process:
            process.kill()


@pytest.mark.parametrize("runner", RUNNERS)
def test_success_leaves_only_the_output(sandbox, runner):
    assert sandbox.run_job("-r", runner, *TWO_TASKS, "in")[:2] == (0, b"a\nb\n")
    assert sandbox.run_job("-r", runner, "in", *OUTPUT_ARGS).exit_status == 0
    assert sandbox.list_remaining_files() == ["out"]


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("phase", ["read", "map", "reduce", "print"])
def test_a_signal_in_each_phase(sandbox, runner, stop_signal, phase):
    args = ["-r", runner, "--pause", phase, *TWO_TASKS]
    if phase == "print":
        process = sandbox.start_job(*args, "--times=1000000", "in")
        process.stdout.read(1)
    elif phase == "read":
        process = sandbox.start_job(*args, *OUTPUT_ARGS)
        wait_until(lambda: list(sandbox.temp_directory.glob("*/stream-0")))
    else:
        process = sandbox.start_job(*args, *OUTPUT_ARGS, "in")
        sandbox.wait_for_tasks()
    send_signal = os.killpg if stop_signal == signal.SIGINT else os.kill
    send_signal(process.pid, stop_signal)
    expected_stderr = f"job: interrupted by {stop_signal.name}\n"
    assert wait_for_exit(process) == (128 + stop_signal, expected_stderr)
    assert sandbox.list_remaining_files() == []


@pytest.mark.parametrize("runner", RUNNERS)
def test_repeated_sigint_does_not_interrupt_cleanup(sandbox, runner):
    process = sandbox.start_job("-r", runner, "--pause=reduce", *TWO_TASKS, *OUTPUT_ARGS, "in")
    sandbox.wait_for_tasks()
    while process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGINT)
    status, stderr = wait_for_exit(process)
    assert status in (130, -signal.SIGINT)
    assert stderr.splitlines()[0] == "job: interrupted by SIGINT"
    assert sandbox.list_remaining_files() == []


def test_sighup_stays_ignored_under_nohup(sandbox):
    args = ["-q", "-r", "local", "--pause=map", "in"]
    process = sandbox.start_job(*args, ignored_signals=[signal.SIGHUP])
    for pid in [process.pid, *sandbox.wait_for_tasks()]:
        os.kill(pid, signal.SIGHUP)
    sandbox.resume_tasks()
    assert (*wait_for_exit(process), process.stdout.read()) == (0, "", b"a\nb\n")


def test_a_signal_kills_tasks_that_run_in_a_new_interpreter(sandbox):
    process = sandbox.start_job("-r", "local", "--setup=true", "--pause=map", *TWO_TASKS, "in")
    sandbox.wait_for_tasks(2)
    process.terminate()
    assert (wait_for_exit(process)[0], sandbox.list_remaining_files()) == (143, [])


@pytest.mark.parametrize("phase", ["map", "reduce"])
@pytest.mark.parametrize(
    ("kill_signal", "description"),
    [(signal.SIGKILL, "SIGKILL; the machine may be out of memory"), (signal.SIGTERM, "SIGTERM")],
)
def test_a_killed_task(sandbox, phase, kill_signal, description):
    process = sandbox.start_job("-q", "-rlocal", "--pause", phase, *TWO_TASKS, *OUTPUT_ARGS, "in")
    os.kill(sandbox.wait_for_tasks(2)[0], kill_signal)
    assert wait_for_exit(process) == (1, f"job: a task was killed by {description}\n")
    assert sandbox.list_remaining_files() == []


def test_the_children_of_a_killed_task_are_killed(sandbox):
    process = sandbox.start_job("-r", "local", "--setup=true", "--pause=map", "in")
    psutil.Process(sandbox.wait_for_tasks()[0]).parent().kill()
    assert (process.wait(TIMEOUT_SECONDS), sandbox.list_remaining_files()) == (1, [])


@pytest.mark.parametrize(("runner", "task_count"), [("inline", 1), ("local", 2)])
def test_sigkill_leaves_no_task_and_no_committed_output(sandbox, runner, task_count):
    process = sandbox.start_job("-r", runner, "--pause=reduce", *TWO_TASKS, *OUTPUT_ARGS, "in")
    sandbox.wait_for_tasks(task_count)
    process.kill()
    process.wait()
    assert "out" not in sandbox.list_remaining_files()
    assert list(sandbox.directory.rglob("_SUCCESS")) == []
    assert sandbox.run_job("results")[:2] == (0, b"")
    assert sandbox.run_job("in", *OUTPUT_ARGS).exit_status == 0


def test_temporary_files_are_private(sandbox):
    sandbox.start_job("-r", "local", "--pause=reduce", *OUTPUT_ARGS, "in")
    sandbox.wait_for_tasks()
    directories = [*sandbox.temp_directory.iterdir(), *sandbox.results_directory.iterdir()]
    assert [stat.S_IMODE(directory.stat().st_mode) for directory in directories] == [0o700, 0o700]


def test_only_one_of_two_concurrent_runs_commits(sandbox):
    args = ["-q", "--pause=reduce", *OUTPUT_ARGS, "in"]
    processes = [sandbox.start_job(*args, f"--times={times}") for times in (1, 2)]
    sandbox.wait_for_tasks(2)
    sandbox.resume_tasks()
    runs = sorted(zip(map(wait_for_exit, processes), [b"a\nb\n", b"aa\nbb\n"]))
    (success, committed_bytes), ((status, message), kept_bytes) = runs
    assert (success, status, message.count("\n")) == ((0, ""), 1, 1)
    prefix, _, kept_path = message.strip().partition("; the output is kept in ")
    assert prefix == "job: cannot commit output directory 'results/out': it already exists"
    assert (sandbox.results_directory / "out/part-00000").read_bytes() == committed_bytes
    assert Path(kept_path, "part-00000").read_bytes() == kept_bytes


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("change", ["replaced", "rewritten", "appended to"])
def test_a_file_that_changes_during_the_run_fails_the_job(sandbox, runner, change):
    path = sandbox.directory / "second"
    path.write_bytes(b"old\n")
    process = sandbox.start_job("-q", "-r", runner, "--num-cores=1", "--pause=map", "in", "second")
    sandbox.wait_for_tasks()
    if change == "replaced":
        path.unlink()
    with path.open("ab" if change == "appended to" else "wb") as file:
        file.write(b"new\n" if change == "rewritten" else b"a longer line\n")
    sandbox.resume_tasks()
    status, stderr = wait_for_exit(process)
    assert (status, process.stdout.read()) == (1, b"")
    assert stderr.startswith("job: second changed while it was being read")


def test_a_closed_pipe_ends_the_job_without_a_message(sandbox):
    process = sandbox.start_job("--times=1000000", "in")
    process.stdout.read(1)
    process.stdout.close()
    assert (wait_for_exit(process), sandbox.list_remaining_files()) == ((141, ""), [])


def limit_file_size():
    """Make a write fail as on a full disk, which only root could set up."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("args", "full_directory"),
    [(["-"], "temp [1]"), (["long"], "temp [1]"), (["in", "--times=20000"], "results")],
    ids=["stream", "shuffle", "output"],
)
def test_a_full_disk(sandbox, runner, args, full_directory):
    line = b"a" * 20_000
    write_files(sandbox.directory, {"long": line})
    args = ["-r", runner, *OUTPUT_ARGS, *args]
    error = sandbox.run_job(*args, stdin=line, preexec_fn=limit_file_size).get_error_line()
    assert error.startswith(f"job: {sandbox.directory / full_directory}/")
    assert error.endswith(": File too large")
    assert sandbox.list_remaining_files() == []


def enforce_permissions():
    """Drop the two capabilities with which root bypasses a file's mode."""
    if os.geteuid() == 0:
        pr_capbset_drop, cap_dac_override, cap_dac_read_search = 24, 1, 2
        for capability in (cap_dac_override, cap_dac_read_search):
            ctypes.CDLL(None).prctl(pr_capbset_drop, capability, 0, 0, 0)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("denied_path", "args", "subject"),
    [
        ("data/a", "data", "data/a"),
        ("data", "data", "data"),
        ("data", "data/a", "data/a"),
        ("data", "in -o data/out", "cannot create output directory 'data/out'"),
    ],
)
def test_permission_denied(sandbox, runner, denied_path, args, subject):
    write_files(sandbox.directory, {"data/a": b"a"})
    (sandbox.directory / denied_path).chmod(0)
    result = sandbox.run_job("-r", runner, *args.split(), preexec_fn=enforce_permissions)
    (sandbox.directory / denied_path).chmod(0o700)
    assert result.get_error_line() == f"job: {subject}: Permission denied"
    assert sandbox.list_remaining_files() == []
