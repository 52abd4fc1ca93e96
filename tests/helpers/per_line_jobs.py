"""Sample jobs that use mrjob's methods, whose mapper receives one line per call."""

import os

from mrjob.compat import jobconf_from_env
from mrjob.protocol import JSONValueProtocol
from mrjob.step import MRStep

from streamjobs import Job


class CountWords(Job):
    def mapper(self, _, line):
        for word in line.split():
            self.increment_counter("words", "seen")
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)


class CountWithCombiner(CountWords):
    def combiner(self, word, counts):
        self.increment_counter("words", "combined")
        yield word, sum(counts)


class MostFrequentWord(CountWithCombiner):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.reducer),
            MRStep(mapper=lambda word, count: [(None, (count, word))]),
            MRStep(reducer=lambda _, pairs: [max(pairs)]),
        ]


class MaxWordLength(Job):
    """Yields only from `mapper_final` and `reducer_final`."""

    def mapper_init(self):
        self.max_length = 0

    def mapper(self, _, line):
        for word in line.split():
            self.max_length = max(self.max_length, len(word))

    def mapper_final(self):
        yield self.max_length, None

    def reducer_init(self):
        self.max_length = 0

    def reducer(self, length, _):
        self.max_length = max(self.max_length, length)

    def reducer_final(self):
        yield "longest", self.max_length


class SameAttributeInEveryPhase(CountWords):
    """mrjob runs each phase in its own process, so phases must not share instance attributes."""

    def steps(self):
        def make_init(phase):
            return lambda: setattr(self, "phase", phase)

        return [
            MRStep(
                mapper_init=make_init("m"),
                mapper=lambda _, line: [(self.phase, 1)] * 200,
                combiner_init=make_init("c"),
                combiner=self.reducer,
                reducer_init=make_init("r"),
                reducer=lambda key, counts: [(key + self.phase, sum(counts))] * 2,
            ),
            MRStep(
                mapper_init=make_init("M"),
                mapper=lambda key, count: [(key + self.phase, count)],
                reducer=self.reducer,
            ),
        ]


class ReducerAfterBlockMapper(Job):
    def block_mapper(self, split):
        return map(str.split, split)

    def reducer(self, word, counts):
        yield sum(counts), word


class CountRowsPerFile(Job):
    """Counts the lines after each file's header.

    It initializes state in the class body, in `__init__` and in `mapper_init`. `plan`, `context`
    and `finish` are also names in the engine, which must not conflict with a job's attributes.
    """

    is_first_line = True

    def __init__(self, args):
        super().__init__(args)
        self.plan = []

    def mapper_init(self):
        self.file_name = os.path.basename(jobconf_from_env("mapreduce.map.input.file"))
        self.context = self.finish = jobconf_from_env("mapreduce.map.input.start")

    def mapper(self, _, line):
        is_header = self.is_first_line and self.context == "0"
        if not is_header:
            self.plan.append(line)
        self.is_first_line = False

    def mapper_final(self):
        yield self.file_name, len(self.plan)

    def reducer(self, file_name, counts):
        yield file_name, sum(counts)


class ReportTaskSettings(Job):
    """Outputs the file, option, jobconf and environment values that its mapper sees."""

    INPUT_PROTOCOL = JSONValueProtocol
    JOBCONF = {"my.setting": "from the job"}

    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--names")
        self.add_passthru_arg("--caption")

    def mapper(self, _, record):
        self.set_status("mapping")
        with open(self.options.names) as file:
            yield record["id"], file.read()
        yield "file", jobconf_from_env("mapreduce.map.input.file")
        yield "option", self.options.caption
        yield "setting", jobconf_from_env("my.setting")
        yield "variable", os.environ["MY_VARIABLE"]


class AppendGreeting(Job):
    """Fails unless the task's environment defines GREETING."""

    def mapper(self, _, line):
        yield line, os.environ["GREETING"]
