"""Sample jobs that use input and output formats."""

from streamjobs import Job, MRStep
from streamjobs.formats import Top, Words


class CountWords(Job):
    """Has an input format, and no mapper, combiner or reducer."""

    def input_format(self):
        return Words()


class CountByTupleKey(CountWords):
    def mapper(self, word, count):
        yield (len(word), word < "c"), count

    def combiner(self, key, counts):
        yield key, sum(counts)

    def reducer(self, key, counts):
        yield key, sum(counts)


class TwoSteps(CountWords):
    def steps(self):
        return [
            MRStep(reducer=lambda word, counts: [(sum(counts) > 1, len(word))]),
            MRStep(reducer=lambda is_repeated, lengths: [(is_repeated, -sum(lengths) / 2)]),
        ]

    def output_format(self):
        return Top(5, header="repeated\tscore")
