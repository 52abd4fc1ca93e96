"""Runners, split sizes, reducer counts, memory limits and backends. None may change the output."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

from helpers.running import (
    FORCE_ARROW_ARG,
    MEMORY_LIMIT,
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_job_output,
    write_files,
)

RUNNERS = ["inline", "local"]


class RunConfig(NamedTuple):
    """The execution settings of one run."""

    split_size: int = 1 << 20  # maximum split size, in bytes
    reducer_count: int = 1
    memory_limit: int = 1 << 20  # a task's memory limit, in bytes
    uses_output_directory: bool = False
    uses_arrow: bool = False  # as large input does

    def get_output(self, job_class, file_contents, *args):
        """Run `job_class` with one input file per item of `file_contents`, and assert success.

        Return its stdout or, with `uses_output_directory`, its concatenated part files.
        """
        jobconf = {
            SPLIT_SIZE: self.split_size,
            REDUCER_COUNT: self.reducer_count,
            MEMORY_LIMIT: self.memory_limit,
        }
        args = [*args, *(f"-D{key}={value}" for key, value in jobconf.items())]
        args += [FORCE_ARROW_ARG] * self.uses_arrow
        files = {f"{index:03}": content for index, content in enumerate(file_contents)}
        with tempfile.TemporaryDirectory() as temp_directory:
            args.append(write_files(Path(temp_directory, "in"), files))
            if not self.uses_output_directory:
                return get_job_output(job_class, *args)
            output_directory = Path(temp_directory, "out")
            assert get_job_output(job_class, *args, "-o", output_directory) == b""
            parts = [path.read_bytes() for path in sorted(output_directory.glob("part-*"))]
        if "--header" in args:  # every part starts with the header; keep only the first copy
            header = parts[0].partition(b"\n")[0]
            assert {part.partition(b"\n")[0] for part in parts} == {header}
            parts[1:] = [part.partition(b"\n")[2] for part in parts[1:]]
        return b"".join(parts)


MANY_SPLITS = RunConfig(split_size=9, reducer_count=3, memory_limit=1)

run_configs = st.builds(
    RunConfig,
    split_size=st.sampled_from([1 << 20, 600, 40, 17]),
    reducer_count=st.integers(1, 4),
    memory_limit=st.sampled_from([1 << 20, 2000, 1]),
    uses_output_directory=st.booleans(),
    uses_arrow=st.booleans(),
)
# Weighted towards inline, because the local runner forks the pytest process, which is slow.
runner_names = st.sampled_from(["inline", "inline", "local"])


def decode_text(data):
    return data.decode("utf-8", "surrogateescape")


def encode_text(text):
    return text.encode("utf-8", "surrogateescape")
