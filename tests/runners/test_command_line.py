"""--help, usage errors, and the messages on standard error."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS
from helpers.running import FIXTURES, ROOT, build_command, run_job, spawn_job
from wordcount import WordCount

WORDS = FIXTURES / "wordcount"


@pytest.mark.parametrize("job", ["dedup", "wordcount"])
def test_help_starts_with_an_example_and_every_option_is_documented(job):
    status, stdout, stderr = spawn_job(job, "--help")
    job_help, _, common_help = stdout.decode().partition("options of every job:")
    assert (status, stderr) == (0, "")
    assert job_help.index("example: ") < job_help.index("\n  --")
    assert "--overwrite" in common_help
    page = (ROOT / "docs" / f"{job}.md").read_text("utf-8")
    documented_options = set(re.findall(r"\n\| `(--[\w-]+)", page))
    assert set(re.findall(r"\n  (--[\w-]+)", job_help)) == documented_options


def test_help_for_a_runner_adds_mrjobs_options():
    assert b"--local-tmp-dir" in spawn_job("dedup", "--help", "-r", "local").stdout


def test_a_usage_error_is_one_line_and_status_2():
    assert spawn_job("dedup", "--bogus") == (
        2, b"", "dedup: unrecognized arguments: --bogus (see --help)\n"
    )  # fmt: skip


@pytest.mark.parametrize(
    ("job", "args", "message"),
    [
        (Dedup, "-r spark", "-r must be inline, local or hadoop"),
        (Dedup, "--output-dir=", "-o needs a directory's name"),
        (Dedup, "--num-cores 0", "--num-cores must be at least 1"),
        (Dedup, "--kee", "unrecognized arguments: --kee"),
        (Dedup, "--encoding rot13", "argument --encoding: 'rot13' is not a text encoding"),
        (Dedup, "--delimiter ,", "--delimiter needs --key or --header"),
        (Dedup, "--latest ts", "--latest needs a field, and --key"),
        (Dedup, "--json --header", "--json takes no --header or --delimiter"),
        (Dedup, "--compress gz", "--compress needs -o"),
        (WordCount, "--json", "--field needs a name, and --json needs --field"),
        (Dedup, "--key", "argument --key: expected one argument"),
        (Dedup, "--key 0", "argument --key: '0' is not a list of names or of numbers from 1"),
        (Dedup, "--key ０", "argument --key: '０' is not a list of names or of numbers from 1"),
        (Dedup, "--key 1,", "argument --key: '1,' is not a list of names or of numbers from 1"),
        (
            Dedup,
            "--key 1 --delimiter ab",
            "argument --delimiter: 'ab' is not one character (or '\\t'), other than a quote",
        ),
        (WordCount, "--top 0", "argument --top: '0' is not a whole number from 1"),
        (WordCount, "--min-count -1", "argument --min-count: '-1' is not a whole number from 1"),
        (WordCount, "--min-length x", "argument --min-length: 'x' is not a whole number from 1"),
        (
            WordCount,
            "--words --pattern a",
            "choose one of --words, --segment, --pattern and --delimiter",
        ),
        (
            WordCount,
            "--words --delimiter ,",
            "choose one of --words, --segment, --pattern and --delimiter",
        ),
        (WordCount, "--pattern -- a", "argument --pattern: expected one argument"),
        (WordCount, "--pattern=--", "argument --pattern: expected one argument"),
        (WordCount, "--pattern=", "argument --pattern: an empty pattern matches no word"),
        (
            WordCount,
            "--pattern [[:alpha:]]+",
            "argument --pattern: Python has no classes like [:alpha:]: use \\w, \\d or a range",
        ),
        (
            WordCount,
            "--pattern a{99999999999}",
            "argument --pattern: 'a{99999999999}' is not a regular expression: "
            "the repetition number is too large",
        ),
        (
            WordCount,
            "--pattern *",
            "argument --pattern: '*' is not a regular expression: nothing to repeat at position 0",
        ),
    ],
)
def test_usage_errors(job, args, message):
    with pytest.raises(ValueError) as error_info:
        job(args.split())
    assert str(error_info.value) == message


@pytest.mark.parametrize("value", ["0", "-1", "many"])
def test_an_invalid_reducer_count(value):
    assert run_job(Dedup, "-D", f"mapreduce.job.reduces={value}").get_error_line() == (
        f"dedup: mapreduce.job.reduces must be a positive integer, not '{value}'"
    )


@pytest.mark.parametrize("runner", RUNNERS)
def test_quiet_hides_the_summary_but_no_failure(runner, tmp_path):
    (tmp_path / "a").write_bytes(b"PK\x03\x04")
    assert run_job(Dedup, "-q", "-r", runner, stdin=b"a") == (0, b"a\n", "")
    assert "is a zip or xlsx file" in run_job(Dedup, "-q", "-r", runner, tmp_path).get_error_line()


@pytest.mark.parametrize("runner", RUNNERS)
def test_verbose_adds_the_traceback(runner, tmp_path):
    (tmp_path / "a").write_bytes(b"PK\x03\x04")
    status, _, stderr = run_job(Dedup, "-v", "-r", runner, tmp_path)
    assert (status, "Traceback" in stderr, "in read_blocks" in stderr) == (1, True, True)


@pytest.mark.parametrize(
    ("args", "status", "stdout"),
    [
        (["wordcount", "--top", "1", WORDS], 0, b"Car\t5\n"),
        (["dedup", "--key", "0"], 2, b""),
        (["nothing"], 2, b""),
        ([], 2, b""),
    ],
)
def test_the_streamjobs_command(args, status, stdout):
    argv = [sys.executable, "-m", "streamjobs", *args]
    process = subprocess.run(argv, cwd=ROOT / "jobs", capture_output=True)
    assert (process.returncode, process.stdout) == (status, stdout)


def run_on_terminal(*args, keystrokes=b""):
    """Run wordcount with a terminal as stdin and stderr. Return stdout and the terminal's text."""
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    os.write(controller, keystrokes)
    argv = build_command("wordcount", *args)
    stdout = subprocess.check_output(argv, stdin=terminal, stderr=terminal, timeout=30)
    os.close(terminal)
    terminal_text = b""
    with open(controller, "rb", 0) as file, suppress(OSError):
        while chunk := file.read(4096):
            terminal_text += chunk
    return stdout, terminal_text.decode()


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_terminal_gets_a_progress_bar_and_then_the_summary(runner):
    stdout, terminal_text = run_on_terminal("-r", runner, "--top", "1", WORDS)
    assert stdout == b"Car\t5\n"
    assert re.search(r"\rmap +\d+% \|.*\rreduce +\d+% \|", terminal_text)
    assert terminal_text.endswith(
        " \rwordcount: 5 records read, 1 written\r\n  19 words in total\r\n"
    )


def test_quiet_hides_the_progress_bar():
    assert run_on_terminal("-q", "--top", "1", WORDS) == (b"Car\t5\n", "")


def test_one_ctrl_d_ends_typed_input():
    stdout, terminal_text = run_on_terminal(keystrokes=b"a a\n\x04")
    assert stdout == b"a\t2\n"
    assert "Reading standard input; Ctrl-D ends it" in terminal_text
