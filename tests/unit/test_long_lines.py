"""Lines up to MAX_LINE_BYTES are processed, and longer ones are rejected in bounded memory."""

import gzip
import resource

import pytest

from dedup import Dedup
from helpers.run_configs import RUNNERS
from helpers.running import SPLIT_SIZE, get_job_output, run_job, spawn_job
from streamjobs.io import blocks

ADDRESS_SPACE_BYTES = 600 * 10**6


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


@pytest.fixture
def line_limit(monkeypatch):
    """Lower MAX_LINE_BYTES to 1 MiB, and return it."""
    monkeypatch.setattr(blocks, "MAX_LINE_BYTES", 1 << 20)
    return blocks.MAX_LINE_BYTES


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("file_name", ["line", "line.gz"])
def test_a_1_gib_line_is_rejected_in_bounded_memory(runner, file_name, tmp_path):
    with open(tmp_path / file_name, "wb") as file:
        if file_name.endswith(".gz"):
            file.write(gzip.compress(b"a" * 2**20) * 1024)
        else:
            file.truncate(2**30)
    result = spawn_job(
        "dedup", "-r", runner, file_name, cwd=tmp_path, preexec_fn=limit_address_space
    )
    assert (
        result.get_error_line()
        == f"dedup: {file_name} has a line of more than 128 MiB, which is the limit"
    )


@pytest.mark.slow
def test_a_100_mb_line_is_processed(tmp_path):
    words = [b"a" * 49, b"b" * 49]
    corpus = tmp_path / "corpus"
    corpus.write_bytes(b"%s %s " % tuple(words) * 10**6)
    wordcount_result = spawn_job("wordcount", "-r", "local", f"-D{SPLIT_SIZE}=100000", corpus)
    dedup_result = spawn_job("dedup", "-r", "local", corpus)
    # Compared outside the assertion, so that a failure does not make pytest diff 100 MB.
    is_unchanged = dedup_result.stdout == corpus.read_bytes() + b"\n"
    corpus.unlink()
    assert wordcount_result.stdout == b"".join(word + b"\t1000000\n" for word in words)
    assert is_unchanged


@pytest.mark.parametrize("line_end", [b"", b"\n", b"\r", b"\r\n"])
@pytest.mark.parametrize("character", ["a", "é"])
def test_the_line_limit_is_exact_and_in_bytes(line_limit, character, line_end):
    line = character.encode() * (line_limit // len(character.encode()))
    assert get_job_output(Dedup, stdin=b"0\n" + line + line_end) == b"0\n" + line + b"\n"
    error = run_job(Dedup, stdin=b"0\n" + line + b"a" + line_end).get_error_line()
    assert error == "dedup: standard input has a line of more than 1 MiB, which is the limit"


def test_the_line_limit_applies_to_a_record_with_an_unclosed_quote(line_limit):
    record = b'"' + b"a,b\n" * line_limit
    error = run_job(Dedup, "--delimiter", ",", "--key", "1", stdin=record).get_error_line()
    assert error == "dedup: standard input has a CSV record of more than 1 MiB, which is the limit"
