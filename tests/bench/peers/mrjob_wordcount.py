"""Count words, in the style of mrjob's tutorial."""

from mrjob_base import CountingJob


class WordCount(CountingJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1


if __name__ == "__main__":
    WordCount.run()
