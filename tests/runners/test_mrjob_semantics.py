"""A job's methods, protocols and counters mean what they mean in mrjob."""

import io
import json
from datetime import date

import pytest
from mrjob.job import MRJob
from mrjob.protocol import JSONValueProtocol, PickleProtocol

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.running import REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job
from streamjobs import Job
from streamjobs.formats import Top, Words
from wordcount import WordCount

every_runner = pytest.mark.parametrize("runner_name", ["inline", "local"])


def run_and_parse(job_class, stdin, *args):
    job = job_class(["--no-conf", *args]).sandbox(io.BytesIO(stdin))
    with job.make_runner() as runner:
        runner.run()
        return list(job.parse_output(runner.cat_output()))


class LowercaseDedup(Dedup):
    def mapper(self, row, count):
        key, rank, line = row
        yield key.lower(), (rank, line, count)


class UppercaseDedup(Dedup):
    def reducer(self, key, duplicates):
        for rank, line in super().reducer(key, duplicates):
            yield rank, line.upper()


class DedupWithFooter(Dedup):
    def reducer_final(self):
        yield None, "end"


@every_runner
@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (LowercaseDedup, b"a\nb\n"),
        (UppercaseDedup, b"B\nA\nB\n"),
        (DedupWithFooter, b"B\na\nb\nend\n"),
    ],
)
def test_a_subclass_of_dedup_has_its_methods_called(runner_name, job, expected):
    assert get_job_output(job, "-r", runner_name, stdin=b"b\na\nB\nb\n") == expected


@pytest.mark.parametrize("name", ["map_pairs", "reduce_pairs", "pick_protocols", "run_mapper"])
def test_a_hook_that_no_runner_calls_is_rejected(name):
    job = type("Hooked", (WordCount,), {name: lambda *_: None, "__module__": __name__})
    assert f"cannot override {name}" in run_job(job).get_error_line()


def test_an_input_protocol_with_an_input_format_is_rejected():
    attributes = {"INPUT_PROTOCOL": JSONValueProtocol, "__module__": __name__}
    job = type("Mixed", (WordCount,), attributes)
    assert "cannot also have an input protocol" in run_job(job).get_error_line()


class YieldLiterals:
    def reducer(self, _, lines):
        for line in lines:
            yield eval(line)


class StreamjobsLiterals(YieldLiterals, Job):
    pass


class MrjobLiterals(YieldLiterals, MRJob):
    pass


@every_runner
@pytest.mark.parametrize(
    "pairs",
    [
        [("a", 2), ("12", 3)],
        [(12, "3"), (13, "a\tb")],
        [("a\tb", 1.5), ("", -1.0)],
        [(None, "a\t1"), (None, "2")],
        [("a\t1", None)],
        [(["a", 1], {"é": [None]}), (["b", 2], [])],
        [("word", "count"), ("a", 1), ("b", None)],
        [("True", True), ("1e3", False)],
    ],
)
def test_parse_output_gives_the_pairs_that_mrjob_gives(runner_name, pairs):
    stdin = "\n".join(map(repr, pairs)).encode()
    expected = run_and_parse(MrjobLiterals, stdin)
    actual = run_and_parse(StreamjobsLiterals, stdin, "-r", runner_name)
    assert sorted(map(repr, actual)) == sorted(map(repr, expected)) == sorted(map(repr, pairs))


@pytest.mark.parametrize(
    ("job", "args", "stdin", "expected"),
    [
        (WordCount, [], b"b 12 b", [("12", 1), ("b", 2)]),
        (WordCount, ["--top=1"], b"b 12 b", [("b", 2)]),
        (Earthquakes, ["--per=year"], b"time\n2021-03-13\n", [("2021", 1)]),
        (Dedup, [], b"a\t1\n", [(None, "a\t1")]),
        (Dedup, ["--key=1"], b"a\t1\n", [(None, "a\t1")]),
    ],
)
def test_parse_output_of_the_three_jobs(job, args, stdin, expected):
    assert run_and_parse(job, stdin, *args) == expected


def test_parse_output_of_a_stored_result():
    assert list(WordCount([]).parse_output([b"12\t1\nb", b"\t2\n"])) == [("12", 1), ("b", 2)]


GROUPS = ["records", "warnings", "examples", "Job Counters", "streamjobs", "job: records"]


class ReservedCounters(Job):
    def mapper(self, _, line):
        for group in GROUPS:
            self.increment_counter(group, "read", 10)
        yield line, 1


@every_runner
def test_a_jobs_counters_are_separate_from_the_engines(tmp_path, runner_name):
    args = ["--no-conf", "-r", runner_name, f"--stats={tmp_path}/stats.json"]
    summary, *lines = run_job(ReservedCounters, *args, stdin=b"a\nb\n").stderr.splitlines()
    assert summary.endswith(": 2 records read, 2 written")
    assert sorted(lines) == sorted(f"  20 {group}: read" for group in GROUPS)
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["records_read"], stats["warnings"]) == (2, [])
    assert stats["counters"] == {group: {"read": 20} for group in GROUPS}
    with ReservedCounters(args).sandbox(io.BytesIO(b"a\n")).make_runner() as runner:
        runner.run()
        assert [runner.counters()[0][group]["read"] for group in GROUPS] == [10] * len(GROUPS)


class DateKeys(Job):
    INTERNAL_PROTOCOL = PickleProtocol

    def input_format(self):
        return Words()

    def mapper(self, word, count):
        yield (date.fromisoformat(word).replace(day=1),), count

    def combiner(self, key, counts):
        yield key, sum(counts)

    def reducer(self, key, counts):
        yield f"{type(key).__name__} {key[0]:%B}", sum(counts)

    def output_format(self):
        return Top(2)


@every_runner
@pytest.mark.parametrize("config", [[], [f"-D{SPLIT_SIZE}=9", f"-D{REDUCER_COUNT}=3"]])
def test_internal_protocol_with_an_input_format_and_a_combiner(runner_name, config):
    stdin = b"2021-03-13\n2021-04-01\n2021-03-14\n"
    actual = get_job_output(DateKeys, "-r", runner_name, *config, stdin=stdin)
    assert actual == b"tuple March\t2\ntuple April\t1\n"
