"""A method that is declared to be a library function gives the same result, and is not called."""

import functools
import itertools
from collections import Counter
from io import BytesIO

import pytest
from mrjob.protocol import JSONProtocol

from dedup import Dedup
from helpers.running import FORCE_ARROW_ARG, REDUCER_COUNT, SPLIT_SIZE, get_job_output, run_job
from streamjobs import Job, LeastRank, MRStep, PassRecord, Sum, runs_as
from streamjobs.formats import InputOrder, KeyRule, Lines, Rows, Text, Top, Values
from streamjobs.mapreduce import formats
from wordcount import WordCount

LINES = b"b\t1\n\0\t2\na\t3\nb\t1\n\xff\t4\nb\t5\na\t3\nb\t1\n"
calls = Counter()


@pytest.fixture(autouse=True)
def clear_calls():
    calls.clear()


class LineCount(Job):
    def input_format(self):
        return Lines()

    @runs_as(PassRecord())
    def mapper(self, line, count):
        calls["mapper"] += 1
        yield line, count

    @runs_as(Sum())
    def combiner(self, line, counts):
        calls["combiner"] += 1
        yield line, sum(counts)

    @runs_as(Sum())
    def reducer(self, line, counts):
        calls["reducer"] += 1
        yield line, sum(counts)


class FirstRow(Job):
    def input_format(self):
        return Rows(KeyRule(["1"], delimiter="\t"))

    @runs_as(PassRecord())
    def mapper(self, row, count):
        calls["mapper"] += 1
        yield row[0], (*row[1:], count)

    @runs_as(LeastRank())
    def combiner(self, key, rows):
        rows = list(rows)
        yield key, (*min(rows)[:2], sum(row[2] for row in rows))

    @runs_as(LeastRank())
    def reducer(self, key, rows):
        calls["reducer"] += 1
        yield min(rows)[:2]


def derive_job(base, **attributes):
    return type(base.__name__, (base,), attributes)


def get_arrow_output(job_class, *args, stdin=LINES):
    """Return the output with PyArrow, which must equal that without. `calls` counts only its."""
    expected = get_job_output(job_class, *args, stdin=stdin)
    calls.clear()
    assert get_job_output(job_class, FORCE_ARROW_ARG, *args, stdin=stdin) == expected
    return expected


class UpperText(Text):
    def lines(self, keys, values):
        return [line.upper() for line in super().lines(keys, values)]


@pytest.mark.parametrize(
    ("base", "create_format", "expected"),
    [
        (LineCount, Text, b"\0\t2\t1\na\t3\t2\nb\t1\t3\nb\t5\t1\n\xff\t4\t1\n"),
        (LineCount, UpperText, b"\0\t2\t1\nA\t3\t2\nB\t1\t3\nB\t5\t1\n\xff\t4\t1\n"),
        (LineCount, lambda: Top(3, "top"), b"top\nb\t1\t3\na\t3\t2\n\0\t2\t1\n"),
        (FirstRow, Values, b"\0\t2\na\t3\nb\t1\n\xff\t4\n"),
        (FirstRow, InputOrder, b"b\t1\n\0\t2\na\t3\n\xff\t4\n"),
    ],
)
def test_declared_methods_are_not_called_on_large_input(base, create_format, expected):
    job_class = derive_job(base, output_format=lambda self: create_format())
    assert get_arrow_output(job_class) == expected
    assert calls == {}


def test_another_output_protocol_is_used():
    job_class = derive_job(LineCount, OUTPUT_PROTOCOL=JSONProtocol)
    assert get_arrow_output(job_class, stdin=b"a\na\n") == b'"a"\t2\n'


@pytest.mark.parametrize("base", [LineCount, WordCount, Dedup, FirstRow])
@pytest.mark.parametrize("phase", ["mapper", "combiner", "reducer"])
def test_an_overriding_method_is_always_called(base, phase):
    @functools.wraps(getattr(base, phase))  # which copies the method's attributes
    def call_base(self, key, value):
        calls["override"] += 1
        return getattr(base, phase)(self, key, value)

    job_class = derive_job(base, **{phase: call_base})
    if base is FirstRow:
        job_class.output_format = lambda self: Values()
    get_arrow_output(job_class, f"-D{SPLIT_SIZE}=9")
    assert calls["override"] > 0


def test_a_reducer_of_the_jobs_own_gets_the_combined_rows():
    def reduce_rows(self, key, rows):
        [(rank, line, count)] = rows
        yield line[0], [isinstance(rank, int), line[-1], count]

    assert get_arrow_output(derive_job(FirstRow, reducer=reduce_rows)) == (
        b'\0\t[true, "2", 1]\na\t[true, "3", 2]\nb\t[true, "1", 4]\n\xff\t[true, "4", 1]\n'
    )
    assert calls == {}


def test_a_rank_by_version_passes_through_the_json_protocol():
    class LatestRow(Job):
        def input_format(self):
            return Rows(KeyRule(["1"], delimiter="\t"), latest="2")

        def mapper(self, row, count):
            yield row[0], row[1:]

        def reducer(self, key, rows):
            yield None, min(rows)[1]

    assert get_job_output(LatestRow, stdin=b"a\t9\na\t10\na\t2\n") == b"a\t10\n"


def test_a_later_step_gets_the_pairs():
    class Histogram(LineCount):
        def steps(self):
            first = MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.reducer)
            return [first, MRStep(mapper=lambda _, count: [(count, 1)], reducer=self.reducer)]

    assert get_arrow_output(Histogram, f"-D{REDUCER_COUNT}=2") == b"1\t3\n2\t1\n3\t1\n"
    assert "mapper" not in calls


def test_a_formats_overriding_hook_is_always_called():
    class FirstCharacters(Lines):
        def parse_records(self, tokens, counts, record_indexes):
            return [token[0] for token in tokens], counts

    job_class = derive_job(LineCount, input_format=lambda self: FirstCharacters())
    assert get_arrow_output(job_class) == b"\0\t1\na\t2\nb\t4\n\xff\t1\n"


@pytest.mark.parametrize("failing_call", [0, 1])
def test_the_job_restarts_if_only_some_tasks_can_load_pyarrow(monkeypatch, failing_call):
    call_indexes = itertools.count()
    monkeypatch.setattr(formats, "load_arrow", lambda: next(call_indexes) != failing_call)
    result = run_job(Dedup, FORCE_ARROW_ARG, f"-D{SPLIT_SIZE}=9", stdin=LINES)
    assert result.stdout == b"".join(sorted(set(LINES.splitlines(keepends=True))))
    assert "without PyArrow, which only some nodes can load" in result.stderr
    assert "3 left out: duplicates" in result.stderr


def test_parse_output_gives_the_types_that_were_written():
    job = LineCount(["--no-conf", FORCE_ARROW_ARG]).sandbox(stdin=BytesIO(b"12\n12\n"))
    with job.make_runner() as runner:
        runner.run()
        assert list(job.parse_output(runner.cat_output())) == [("12", 2)]


@pytest.mark.parametrize(
    ("phase", "function", "message"),
    [
        ("mapper", Sum(), "is a mapper, which cannot run as Sum"),
        ("combiner", PassRecord(), "is a combiner, which cannot run as PassRecord"),
        ("reducer", LeastRank(), "rows need LeastRank, and counts need Sum"),
    ],
)
def test_a_declaration_that_cannot_hold_fails_on_any_input(phase, function, message):
    job_class = derive_job(LineCount, **{phase: runs_as(function)(lambda self, key, value: ())})
    assert message in run_job(job_class, stdin=b"a\n").get_error_line()
