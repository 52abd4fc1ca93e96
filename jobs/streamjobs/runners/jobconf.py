"""Names Hadoop's settings, and rejects values that would corrupt the shuffle or drop records."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from mrjob.compat import translate_jobconf

from streamjobs.errors import JobError
from streamjobs.mapreduce.serialization import PARTITION_PREFIX_BYTES

MAP_COUNT = "mapreduce.job.maps"
REDUCER_COUNT = "mapreduce.job.reduces"
MIN_SPLIT_SIZE = "mapreduce.input.fileinputformat.split.minsize"
MAX_SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
COMPRESS_OUTPUT = "mapreduce.output.fileoutputformat.compress"
MARK_SUCCESS = "mapreduce.fileoutputcommitter.marksuccessfuljobs"
UBER_MODE = "mapreduce.job.ubertask.enable"
SORT_BUFFER_MB = "mapreduce.task.io.sort.mb"
MEMORY_LIMIT = "streamjobs.table.bytes"
ARROW_THRESHOLD = "streamjobs.pyarrow.bytes"

# Every Hadoop job gets these values, which also override the cluster's defaults.
REQUIRED_JOBCONF = {
    # A record's first bytes choose its reducer.
    "stream.reduce.output": "keyonlytext",
    "mapreduce.partition.binarypartitioner.left.offset": "0",
    "mapreduce.partition.binarypartitioner.right.offset": str(PARTITION_PREFIX_BYTES - 1),
    # No line, record or task may be skipped.
    "mapreduce.input.linerecordreader.line.maxlength": str(2**31 - 1),
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "mapreduce.map.skip.maxrecords": "0",
    "mapreduce.reduce.skip.maxgroups": "0",
    "stream.non.zero.exit.is.failure": "true",
}
_RESERVED_NAME = re.compile(
    r"""
    stream\.(map|reduce|combine)\.(input|output|streamprocessor).*
    | stream\.(num\.(map|reduce)\.output\.key\.fields|io\.identifier\..*|recordreader\..*)
    | stream\.stderr\.reporter\.prefix
    | mapreduce\.(partition|fieldsel)\..*
    | mapreduce\.job\.(output|combiner)\.group\.comparator\.class
    | mapreduce\.(job|map)\.output\.(key|value)\..*
    | mapreduce\.job\.(partitioner|map|reduce|combine|inputformat|outputformat)\.class
    | mapred\.(partitioner|mapper|reducer|combiner|map\.runner|(in|out)put\.format)\.class
    | mapred\.(mapper|reducer)\.new-api
    | mapreduce\.input\.(pathFilter\.class|fileinputformat\.inputdir)
    | mapreduce\.output\.(fileoutputformat\.outputdir|textoutputformat\.separator)
    | textinputformat\.record\.delimiter
    | streamjobs\.last\.stage
    """,
    re.VERBOSE,
)
_RESERVED_STREAMING_SWITCHES = {
    *("input", "output", "mapper", "combiner", "reducer", "numReduceTasks", "lazyOutput"),
    *("inputformat", "outputformat", "partitioner", "inputreader", "io", "background"),
}
# The runner derives its plan from these, so it must see them in the jobconf.
_PLANNED_NAMES = {REDUCER_COUNT, MIN_SPLIT_SIZE, COMPRESS_OUTPUT, MARK_SUCCESS}


def validate_jobconf(jobconf: Mapping[str, str]) -> None:
    """Raise JobError if the user's `jobconf` changes a setting that the result depends on."""
    for name, value in jobconf.items():
        current_name = _get_current_name(name)
        if current_name in REQUIRED_JOBCONF:
            is_allowed = value.strip() == REQUIRED_JOBCONF[current_name]
        else:
            is_allowed = not _RESERVED_NAME.fullmatch(current_name)
        if not is_allowed:
            raise JobError(
                f"the setting {name} would change how records are read, shuffled or written, "
                "which the result depends on: remove it"
            )


def validate_hadoop_args(args: Sequence[str]) -> None:
    """Apply the same rule to `args` from --hadoop-args, which override every other setting."""
    for arg in args:
        switch = arg.lstrip("-").partition("=")[0]
        if arg.startswith("-") and switch in _RESERVED_STREAMING_SWITCHES:
            raise JobError(f"--hadoop-args cannot contain {arg}: the runner sets that itself")
    jobconf = dict(_parse_definitions(args))
    validate_jobconf(jobconf)
    for name in jobconf:
        if _get_current_name(name) in _PLANNED_NAMES:
            raise JobError(f"--hadoop-args cannot set {name}: pass it with -D")


def _parse_definitions(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each setting that `args` defines.

    >>> list(_parse_definitions(["-D", "a=1", "-Db=2", "-jobconf", "c=3", "-cmdenv", "d=4"]))
    [('a', '1'), ('b', '2'), ('c', '3')]
    """
    for previous, arg in zip(["", *args], args):
        if previous.lstrip("-") in ("D", "jobconf") or (arg.startswith("-D") and arg != "-D"):
            name, _, value = arg.removeprefix("-D").partition("=")
            yield name, value


def _get_current_name(name: str) -> str:
    """Return Hadoop 3's name for a setting, which `name` may give in a deprecated form."""
    return str(translate_jobconf(name.strip(), "3.0"))
