"""Sample jobs that use the block methods."""

import re
from typing import NamedTuple

from streamjobs import BlockStep, Job


class CountTokens(Job):
    def block_mapper(self, split):
        return map(str.split, split)


class AllBlockMethods(Job):
    def block_mapper(self, split):
        for block in split:
            yield (match[0] for match in re.finditer(r"\w+", block))

    def key_mapper(self, tokens, counts, record_indexes):
        return [token.upper() for token in tokens], counts

    def block_combiner(self, first, second):
        return first + second

    def block_reducer(self, batches):
        for words, counts in batches:
            yield words, [f"{count} {word}" for word, count in zip(words, counts)]


class SortByCount(CountTokens):
    def steps(self):
        def key_by_count(batches):
            return ((counts, words) for words, counts in batches)

        return [
            self.block_step(reducer=key_by_count, map_side_combine=True),
            BlockStep(reducer=lambda batches: batches, one_reducer=True),
        ]


class TokenStats(NamedTuple):
    occurrences: int
    length: int


class NamedTupleValues(CountTokens):
    def key_mapper(self, tokens, counts, record_indexes):
        return tokens, [TokenStats(count, len(token)) for token, count in zip(tokens, counts)]

    def block_combiner(self, first, second):
        return first._replace(occurrences=first.occurrences + second.occurrences)

    def block_reducer(self, batches):
        for words, values in batches:
            yield words, [str(stats.occurrences * stats.length) for stats in values]


class MixedTypeValues(CountTokens):
    """Emits tuples of two lengths, and strings, in one batch."""

    def key_mapper(self, tokens, counts, record_indexes):
        tuples = {"cat": ("c",), "dog": ("d", "o", "g")}
        return tokens, [tuples.get(token, "text") for token in tokens]

    def block_combiner(self, first, second):
        return first


class MaxWordPerLength(CountTokens):
    """Follows the block methods with an mrjob combiner."""

    def key_mapper(self, tokens, counts, record_indexes):
        return [len(token) for token in tokens], tokens

    def combiner(self, length, words):
        yield length, max(words)


class TotalCount(CountTokens):
    """Follows `block_mapper` with a stateful mrjob reducer."""

    def reducer_init(self):
        self.total = 0

    def reducer(self, word, counts):
        self.total += sum(counts)

    def reducer_final(self):
        yield "total", self.total


class DropStopWord(CountTokens):
    """Reads state from `mapper_init` in `block_mapper`."""

    def mapper_init(self):
        self.stop_word = "the"

    def block_mapper(self, split):
        for block in split:
            yield [word for word in block.split() if word != self.stop_word]
