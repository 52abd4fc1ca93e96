"""The word count of mrjob's tutorial as a `streamjobs.Job`, with no input format."""

from streamjobs import Job


class WordCount(Job):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


if __name__ == "__main__":
    WordCount.run()
