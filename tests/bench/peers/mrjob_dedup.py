"""Print each distinct line, in the style of mrjob's tutorial."""

from mrjob_base import TextOutputJob


class Dedup(TextOutputJob):
    def mapper(self, _, line):
        yield line, None

    def combiner(self, line, _):
        yield line, None

    def reducer(self, line, _):
        yield None, line


if __name__ == "__main__":
    Dedup.run()
