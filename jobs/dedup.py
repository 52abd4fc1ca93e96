"""Deduplication as one MapReduce step.

The mapper emits each line under its key, so the shuffle groups the duplicates. The combiner and the
reducer merge a group into its lowest-ranked line and a count, and the reducer prints that line.

The input format extracts the keys and assigns the ranks, which is how --key, --keep and --latest
take effect. It also counts identical lines, so the mapper gets a count with each record.

With --similarity, the job is instead the four steps of `streamjobs.similarity`.

`runs_as` names the library function that a method equals, which the engine runs on large input.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from typing import Any

from streamjobs import Job, LeastRank, MRStep, PassRecord, runs_as, similarity
from streamjobs.arguments import (
    parse_date_format,
    parse_delimiter,
    parse_field_list,
    parse_positive_int,
    parse_similarity,
)
from streamjobs.formats import (
    EXCLUDED,
    DroppedRowWriter,
    InputOrder,
    KeyRule,
    Lines,
    OutputFormat,
    ParquetParts,
    RecordProtocol,
    Rows,
    SideOutput,
    Text,
    Values,
)
from streamjobs.io.binary_tables import has_parquet_suffix

MAX_NGRAM_LENGTH = 100  # a key's set of n-grams takes this many times its memory

# A partial aggregate of lines with one key: the least rank, the line with that rank, the line count
Group = tuple[Any, Any, int]


def merge_groups(first: Group, second: Group) -> Group:
    rank, line, _ = first if first < second else second
    return rank, line, first[2] + second[2]


class Dedup(Job):
    """Print each distinct line once, in byte order.

    example: python jobs/dedup.py -r local --key email --latest updated people/
    """

    OUTPUT_PROTOCOL = RecordProtocol

    def configure_args(self) -> None:
        super().configure_args()
        add = self.add_passthru_arg
        add(
            "--key",
            type=parse_field_list,
            metavar="A,B",
            help="compare only these column names or numbers",
        )
        add("--json", action="store_true", help="lines are JSON, and keys are dotted paths")
        add(
            "--delimiter",
            type=parse_delimiter,
            metavar="C",
            help="the delimiter (default: detected)",
        )
        add("--header", action="store_true", help="print each file's first line once, first")
        add("--ignore-case", action="store_true", help="compare case-folded")
        add("--trim", action="store_true", help="compare without outer whitespace")
        add("--normalize", action="store_true", help="compare in NFKC, with whitespace collapsed")
        add(
            "--similarity",
            type=parse_similarity,
            metavar="T",
            help="drop near duplicates: Jaccard similarity from T (0.5 to 1)",
        )
        add("--ngrams", type=parse_positive_int, metavar="N", help="words per n-gram (default: 5)")
        add("--skip-blank", action="store_true", help="drop empty and whitespace-only lines")
        add("--keep", choices=["first", "last"], help="the line to keep (default: first)")
        add("--latest", metavar="FIELD", help="keep the row with the greatest value in FIELD")
        add("--date-format", type=parse_date_format, metavar="F", help="FIELD's strptime format")
        add("--exclude", action="append", metavar="PATH", help="drop the keys that occur in PATH")
        add("--keep-updates", action="store_true", help="keep rows newer than --exclude's")
        add("--strict", action="store_true", help="fail on a row whose key is unreliable")
        add("--count", action="store_true", help="print each line after its count")
        add("--only", choices=["repeated", "single"], help="only repeated, or only unique, lines")
        add("--keep-order", action="store_true", help="print the kept lines in input order")
        add("--output-format", choices=["text", "parquet"], help="the format of -o's parts")
        add("--dropped-output", metavar="DIR", help="write the dropped records as JSON Lines")

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        if self.writes_parquet:
            args.append("--output-format=parquet")  # tasks do not see -o, which may imply it

    def check_options(self) -> None:
        options = self.options
        self.check_similarity_options()
        if options.json and (options.header or options.delimiter):
            self.arg_parser.error("--json takes no --header or --delimiter")
        if options.delimiter and not (options.key or options.header):
            self.arg_parser.error("--delimiter needs --key or --header")
        if options.latest is not None and not (options.key and options.latest.strip("0 ")):
            self.arg_parser.error("--latest needs a field, and --key")
        if options.date_format and not options.latest:
            self.arg_parser.error("--date-format needs --latest")
        if options.keep_updates and not (options.latest and options.exclude):
            self.arg_parser.error("--keep-updates needs --latest and --exclude")
        if self.writes_parquet and (options.json or not options.output_dir):
            self.arg_parser.error("Parquet output needs -o, and Parquet input without --json")
        if options.dropped_output == "":
            self.arg_parser.error("--dropped-output needs a directory's name")
        if (self.writes_parquet or options.dropped_output) and self.overrides_methods(Dedup):
            self.arg_parser.error("Parquet output and --dropped-output need dedup's own methods")

    def check_similarity_options(self) -> None:
        options = self.options
        if not options.similarity:
            if options.ngrams:
                self.arg_parser.error("--ngrams needs --similarity")
            return
        for name in "count", "only", "latest", "date_format", "keep_updates":
            if getattr(options, name) not in (None, False):
                self.arg_parser.error(f"--similarity takes no --{name.replace('_', '-')}")
        if options.ignore_case or options.trim:
            self.arg_parser.error("--similarity always ignores case, and the spaces around words")
        if (options.ngrams or 0) > MAX_NGRAM_LENGTH:
            self.arg_parser.error(f"--ngrams can be at most {MAX_NGRAM_LENGTH}")
        if self.overrides_methods(Dedup):
            self.arg_parser.error("--similarity needs dedup's own methods")

    def input_format(self) -> Lines:
        return self.line_format

    @runs_as(PassRecord())
    def mapper(self, row: tuple[str, Any, Any], count: int) -> Iterator[tuple[str, Group]]:
        key, rank, line = row
        yield key, (rank, line, count)

    @runs_as(LeastRank())
    def combiner(self, key: str, groups: Iterator[Group]) -> Iterator[tuple[str, Group]]:
        yield key, reduce(merge_groups, groups)

    @runs_as(lambda job: job.get_library_function())
    def reducer(self, key: str, groups: Iterator[Group]) -> Iterator[tuple[Any, Any]]:
        rank, line, count = reduce(merge_groups, groups)
        dropped_rows = self.dropped_rows
        if dropped_rows and dropped_rows.is_copy(key):  # a copy of each row follows its key
            dropped_rows.write_copy(rank, line)
            return
        least_reason, other_reason = self.get_drop_reasons(count, line == EXCLUDED)
        if dropped_rows:
            dropped_rows.start_key(rank, least_reason, other_reason)
        if count > 1:
            self.leave_out(other_reason, count - 1)
        if least_reason:
            self.leave_out(least_reason, min(count, 1))  # a key may be only in --exclude
        else:
            yield rank, self.format_count(count) + line if self.options.count else line

    def get_library_function(self) -> LeastRank:
        get_prefix = self.format_count if self.options.count else None
        return LeastRank(self.get_drop_reasons, get_prefix, bool(self.options.dropped_output))

    def format_count(self, count: int) -> Any:
        """Return what --count puts before a line: text or, for Parquet output, bytes."""
        if self.writes_parquet:
            return ParquetParts.prepend_count(count, b"")
        return f"{count}{self.output_delimiter}"

    def get_drop_reasons(self, count: int, is_excluded: bool) -> tuple[str | None, str]:
        """Return why a key's least-ranked line is dropped, or None, and why its others are."""
        if is_excluded:
            return "in --exclude", "in --exclude"
        only = self.options.only
        if only and only != ("repeated" if count > 1 else "single"):
            return f"lines that are not {only}", "duplicates"
        return None, "duplicates"

    def output_format(self) -> OutputFormat:
        options = self.options
        count_column = "count" if options.count else None
        get_header = partial(self.line_format.header, count_column)
        output_format: OutputFormat
        if options.keep_order and not options.similarity:
            output_format = InputOrder(get_header)  # adds a stage that sorts by rank
        elif self.is_shuffle_only:
            output_format = Text(get_header, each_part=True)  # the key is the line
        else:
            output_format = Values(get_header, each_part=True)
        if self.writes_parquet:
            output_format.part_format = ParquetParts(self.line_format, count_column)
        if directory := options.dropped_output:
            output_format.side_output = SideOutput("--dropped-output", directory, ".jsonl")
        return output_format

    def steps(self) -> list[MRStep]:
        if self.options.similarity:
            return similarity.create_steps(self.line_format, self.options.keep_order)
        if self.is_shuffle_only:
            return [MRStep(mapper=None, combiner=None, reducer=None)]
        return super().steps()

    @cached_property
    def is_shuffle_only(self) -> bool:
        """Whether each line is its own key and needs no count or rank.

        The shuffle alone then removes the duplicates, and the three methods above are not called.
        """
        options = self.options
        changes_text = options.ignore_case or options.trim or options.normalize
        has_key = options.key or options.json or changes_text or options.similarity
        needs_reducer = options.exclude or options.count or options.only or options.keep_order
        needs_rows = self.writes_parquet or options.dropped_output
        return not (has_key or needs_reducer or needs_rows or self.overrides_methods(Dedup))

    @cached_property
    def writes_parquet(self) -> bool:
        options = self.options
        is_implied = has_parquet_suffix((options.output_dir or "").rstrip("/"))
        return bool(options.output_format == "parquet" if options.output_format else is_implied)

    @cached_property
    def line_format(self) -> Lines:
        """The input format, cached because the reducer and the output format need its header."""
        options = self.options
        rule = KeyRule(
            fields=options.key or (),
            delimiter=options.delimiter,
            ignore_case=options.ignore_case,
            trim=options.trim,
            json=options.json,
            normalize=options.normalize,
        )
        if self.is_shuffle_only:
            return Lines(
                header=options.header, skip_blank=options.skip_blank, counted=False, table=rule
            )
        create_rows: Callable[..., Lines] = Rows
        if options.similarity:
            create_rows = partial(similarity.create_rows, options.similarity, options.ngrams or 5)
        return create_rows(
            rule,
            header=options.header,
            skip_blank=options.skip_blank,
            keep_last=options.keep == "last",
            latest=options.latest,
            date_format=options.date_format,
            exclude=options.exclude or (),
            keep_updates=options.keep_updates,
            strict=options.strict,
            encodes_rows=self.writes_parquet,
            copies_rows=bool(options.dropped_output),
        )

    @cached_property
    def dropped_rows(self) -> DroppedRowWriter | None:
        if not self.options.dropped_output:
            return None
        return DroppedRowWriter(self.line_format.context.write_side_output)

    @cached_property
    def output_delimiter(self) -> str:
        return self.line_format.get_delimiter()


if __name__ == "__main__":
    Dedup.run()
