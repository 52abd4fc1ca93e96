"""The planner turns a job's steps and formats into immutable stages."""

from dataclasses import FrozenInstanceError

import pytest

from dedup import Dedup
from earthquakes import Earthquakes
from streamjobs import Job
from streamjobs.mapreduce.config import create_config
from streamjobs.mapreduce.planner import plan_stages
from wordcount import WordCount


class BlockJob(Job):
    def block_mapper(self, split):
        return map(str.split, split)


class BlockMapperJob(BlockJob):
    def reducer(self, word, counts):
        yield word, sum(counts)


def plan_job(job, file_count=1):
    create_config(job, []).file_count = file_count
    return plan_stages(job)


def test_block_methods_are_the_functions_of_a_stage():
    job = BlockJob([])
    [stage] = plan_job(job)
    functions = stage.block_mapper, stage.key_mapper, stage.aggregator.merge_values, stage.reducer
    assert functions == (job.block_mapper, job.key_mapper, job.block_combiner, job.block_reducer)


def test_block_methods_before_a_reducer_are_the_functions_of_its_stage():
    job = BlockMapperJob([])
    [stage] = plan_job(job)
    functions = stage.block_mapper, stage.key_mapper, stage.aggregator.merge_values
    assert functions == (job.block_mapper, job.key_mapper, job.block_combiner)


def test_a_stage_is_immutable():
    [stage] = plan_job(WordCount([]))
    with pytest.raises(FrozenInstanceError):
        stage.one_reducer = True


@pytest.mark.parametrize(
    ("job_class", "options", "file_count", "expected_one_reducer"),
    [
        (Dedup, "", 2, [False]),
        (Dedup, "--keep-order", 1, [False, True]),
        (WordCount, "--top 3", 1, [False, True]),
        (Earthquakes, "", 1, [False]),
        (Earthquakes, "", 2, [False, False]),
        (Earthquakes, "--fill", 2, [False, True]),
        (Earthquakes, "--all-rows", 2, [False]),
    ],
)
def test_formats_add_stages(job_class, options, file_count, expected_one_reducer):
    stages = plan_job(job_class(options.split()), file_count)
    assert [stage.one_reducer for stage in stages] == expected_one_reducer
