"""Standalone tasks: the pipeline --mapper | sort | --combiner | --reducer equals a full run."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup import Dedup
from earthquakes import Earthquakes
from helpers import block_jobs, format_jobs, per_line_jobs
from helpers.running import FIXTURES, get_job_output, run_job
from streamjobs.mapreduce.text_pairs import format_value, parse_value
from wordcount import WordCount

TEXT = b"id\tname\n10 b\t'a'\n9 B\t<note>\n10 b\tcaf\xe9\n\nNone\t\\n\n9 B\t<note>\n"
CATALOG = (FIXTURES / "earthquakes/network.csv").read_bytes()


def run_standalone_tasks(job_class, args, data, use_combiner):
    """Pipe `data` through a standalone task for each phase of each step, and return the output."""
    phases = ["--mapper", "--combiner", "--reducer"] if use_combiner else ["--mapper", "--reducer"]
    for step_index in range(len(job_class(args).steps())):
        for phase in phases:
            if phase != "--mapper":
                # Descending, because a reducer must not depend on the order of its input.
                data = b"".join(sorted(io.BytesIO(data), reverse=True))
            data = get_job_output(job_class, *args, phase, f"--step-num={step_index}", stdin=data)
    return data


@pytest.mark.parametrize("use_combiner", [False, True], ids=["no-combiner", "combiner"])
@pytest.mark.parametrize(
    ("job_class", "options"),
    [
        (Dedup, ""),
        (Dedup, "--header"),
        (Dedup, "--header --key name --count --keep-order"),
        (WordCount, ""),
        (WordCount, "--ignore-case --top 3"),
        (Earthquakes, ""),
        (Earthquakes, "--fill --output-date-format %d.%m"),
        (per_line_jobs.CountWithCombiner, ""),
        (per_line_jobs.MostFrequentWord, ""),
        (per_line_jobs.MaxWordLength, ""),
        (format_jobs.CountByTupleKey, ""),
        (format_jobs.TwoSteps, ""),
        (block_jobs.AllBlockMethods, ""),
        (block_jobs.NamedTupleValues, ""),
        (block_jobs.TotalCount, ""),
    ],
)
def test_pipeline_output_equals_job_output(job_class, options, use_combiner):
    data = CATALOG if job_class is Earthquakes else TEXT
    args = options.split()
    expected = get_job_output(job_class, *args, stdin=data)
    assert expected != b""
    assert run_standalone_tasks(job_class, args, data, use_combiner) == expected


def test_reducer_rejects_input_that_is_not_mapper_output():
    assert (
        "is not key<TAB>value" in run_job(WordCount, "--reducer", stdin=b"a b\n").get_error_line()
    )


strings = st.text("a1'\"<(),. \t\n\\-\udce9") | st.sampled_from(["None", "<pickle>", "1e3"])
scalars = strings | st.none() | st.integers() | st.floats(allow_nan=False)


@given(st.recursive(scalars, st.tuples))
def test_value_round_trips_through_one_printable_field(value):
    field = format_value(value)
    assert field.isprintable()
    assert repr(parse_value(field)) == repr(value)
