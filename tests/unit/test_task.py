"""The jobconf that a task gives a mapper."""

import pytest
from mrjob.compat import jobconf_from_env

from helpers.running import get_job_output
from streamjobs import Job


@pytest.mark.parametrize("setting", ["mapreduce.map.input.file", "map.input.file"])
def test_streamings_input_file_is_replaced_by_the_splits(monkeypatch, setting):
    class InputFileName(Job):
        def mapper(self, _, line):
            yield jobconf_from_env(setting), line

    monkeypatch.setenv(setting.replace(".", "_"), "streamjobs-input-container-0.gz")
    assert get_job_output(InputFileName, stdin=b"a\n") == b"standard input\ta\n"
