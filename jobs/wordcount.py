"""Word count as one MapReduce step.

The mapper emits (word, count), and the combiner and the reducer sum the counts. Unlike in the
textbook job, the input format tokenizes the text and counts equal tokens first (in-mapper
combining), so the mapper gets each word with a partial count instead of getting each line.

`runs_as` names the library function that a method equals, which the engine runs on large input.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from streamjobs import Job, PassRecord, Sum, runs_as
from streamjobs.arguments import parse_delimiter, parse_pattern, parse_positive_int
from streamjobs.formats import OutputFormat, Text, Top, WordRule, Words
from streamjobs.io.segmenter import ICU_MODULE, load_word_breaker
from streamjobs.io.tokenizer import StopWords
from streamjobs.mapreduce.config import has_only_utf8_input


class WordCount(Job):
    """Print word<TAB>count for each word, in byte order.

    example: python jobs/wordcount.py -r local --words --ignore-case --top 20 books/
    """

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_passthru_arg
        add("--field", metavar="NAME", help="count the words of this column only")
        add("--json", action="store_true", help="lines are JSON, and --field is a dotted path")
        add("--ngrams", type=parse_positive_int, metavar="N", help="count sequences of N words")
        add(
            "--document-frequency",
            action="store_true",
            help="count a word once for each line or record",
        )
        add("--ignore-case", action="store_true", help="case-fold words")
        add("--words", action="store_true", help="remove punctuation")
        add("--segment", action="store_true", help="find words with ICU, as in Chinese or Thai")
        add("--pattern", type=parse_pattern, metavar="RE", help="words are the matches of RE")
        add(
            "--delimiter",
            type=parse_delimiter,
            metavar="C",
            help="split words at C, not at whitespace",
        )
        self.add_launcher_arg("--stop-words", metavar="FILE", help="drop the words in FILE")
        add("--min-length", type=parse_positive_int, metavar="N", help="drop words shorter than N")
        add(
            "--min-count",
            type=parse_positive_int,
            metavar="N",
            help="drop words with a count below N",
        )
        add(
            "--top",
            type=parse_positive_int,
            metavar="N",
            help="only the N most frequent, in that order",
        )

    def check_options(self) -> None:
        options = self.options
        if sum(map(bool, (options.words, options.segment, options.pattern, options.delimiter))) > 1:
            self.arg_parser.error("choose one of --words, --segment, --pattern and --delimiter")
        if options.field in ("", "0") or (options.json and not options.field):
            self.arg_parser.error("--field needs a name, and --json needs --field")

    def prepare(self) -> StopWords | None:
        """Read --stop-words once, in the driver. Every task gets the result as `plan.prepared`."""
        if self.options.segment:
            load_word_breaker()  # fails before any work if the library is missing
            self.LIBRARIES = [*self.LIBRARIES, ICU_MODULE]
        path = self.options.stop_words
        return None if path is None else StopWords(path, self.word_rule, has_only_utf8_input(self))

    def input_format(self) -> Words:
        options = self.options
        return Words(
            self.word_rule,
            ngrams=options.ngrams or 1,
            field=options.field,
            json=options.json,
            document_frequency=options.document_frequency,
            reports_total=True,
        )

    @runs_as(lambda job: None if job.stop_words or job.options.min_length else PassRecord())
    def mapper(self, words: tuple[str, ...], count: int) -> Iterator[tuple[str, int]]:
        """`words` is an n-gram, which has one word unless --ngrams is given."""
        min_length = self.options.min_length
        if self.stop_words and any(word in self.stop_words for word in words):
            self.leave_out("stop words", count)
        elif min_length and min(map(len, words)) < min_length:
            self.leave_out("short words", count)
        else:
            yield " ".join(words), count

    @runs_as(Sum())
    def combiner(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    @runs_as(lambda job: Sum(job.get_drop_reason))
    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        count = sum(counts)
        if reason := self.get_drop_reason(count):  # only the reducer has the total
            self.leave_out(reason, count)
        else:
            yield word, count

    def get_drop_reason(self, count: int) -> str | None:
        return "rare words" if count < (self.options.min_count or 0) else None

    def output_format(self) -> OutputFormat:
        return Top(self.options.top) if self.options.top else Text()

    @cached_property
    def word_rule(self) -> WordRule:
        return WordRule(
            ignore_case=self.options.ignore_case,
            letters_only=self.options.words,
            pattern=self.options.pattern,
            delimiter=self.options.delimiter,
            segment=self.options.segment,
        )

    @cached_property
    def stop_words(self) -> StopWords | None:
        return self.plan.prepared  # type: ignore[no-any-return]


if __name__ == "__main__":
    WordCount.run()
