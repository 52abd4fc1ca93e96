"""The base class of every job."""

from __future__ import annotations

import argparse
import inspect
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import add
from typing import Any

from mrjob.step import MRStep

from streamjobs import arguments, compat
from streamjobs.errors import JobError, escape_controls
from streamjobs.internals import JobInternals
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce import bootstrap, streaming
from streamjobs.mapreduce.batches import Batches, RecordBatch
from streamjobs.mapreduce.config import TASK_SWITCH, JobConfig, JobContext, get_job_name
from streamjobs.mapreduce.counters import LEFT_OUT
from streamjobs.mapreduce.failures import CALL_VARIABLE
from streamjobs.mapreduce.formats import InputFormat, OutputFormat
from streamjobs.mapreduce.output_types import OutputParser
from streamjobs.mapreduce.protocols import OrderedJSONProtocol, PlainTextProtocol, is_plain_text
from streamjobs.mapreduce.stage import BlockStep
from streamjobs.mapreduce.validation import RECORD_METHODS, defines_method, validate_job

_COMMON_HELP = """\
options of every job:
  INPUT...              files, directories, globs or - for standard input (the default)
  -r inline|local|hadoop
                        one process (the default), every core, or a cluster
  -o DIR                write part files to a new directory, not to standard output
  --overwrite           let -o replace an earlier job's output
  --compress gz|zst     compress the parts that -o writes
  --stats FILE          also write the summary as JSON
  --encoding [GLOB=]NAME
                        the encoding of the input, or of the matching files (default: utf-8)
  --queue NAME          the YARN queue, with -r hadoop
  -c FILE, -D KEY=VALUE, --num-cores N, -q, -v
                        as in mrjob; --help -r RUNNER lists the rest
"""


def _replace_closed_streams() -> None:
    """Open the null device for each standard stream that is closed, as by ``2>&-``.

    Python sets such a stream to None, which mrjob does not accept, and the next file opened would
    get the stream's descriptor, and with it any message.
    """
    streams = (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    )
    for name, mode, access in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


class _ConfigDescriptor:
    """Returns the job's JobConfig. Unlike a property, it lets a job assign that attribute."""

    def __get__(self, job: Job, _owner: type) -> JobConfig:
        return (job or JobContext)._streamjobs_config


class Job(JobInternals, JobContext):
    """An MRJob with fast runners. Define `mapper`, `combiner` and `reducer`, as in mrjob."""

    INPUT_PROTOCOL = PlainTextProtocol
    INTERNAL_PROTOCOL = OrderedJSONProtocol
    OUTPUT_PROTOCOL = PlainTextProtocol

    # The installed modules that the job imports, such as "numpy". They are shipped to a cluster.
    LIBRARIES: Sequence[str] = ()

    plan = _ConfigDescriptor()

    def __init__(self, args: list[str] | None = None) -> None:
        given_args = sys.argv[1:] if args is None else list(args)
        self._streamjobs_given_args = given_args
        self._streamjobs_is_task = TASK_SWITCH in given_args
        self._streamjobs_options = argparse.ArgumentParser(usage=argparse.SUPPRESS, add_help=False)
        self._streamjobs_valued_switches = ["--output-dir", "-o"]
        super().__init__(given_args)

    # What a job may define, besides mrjob's methods

    def input_format(self) -> InputFormat | None:
        """Return the input format, which gives the mapper each distinct record and its count."""
        return None

    def output_format(self) -> OutputFormat | None:
        """Return the output format, which orders and serializes the last reducer's pairs."""
        return None

    def check_options(self) -> None:
        """Call ``self.arg_parser.error`` for options that conflict."""

    def prepare(self) -> Any:
        """Return the value that tasks get as ``self.plan.prepared``. Runs once, in the driver."""

    # The block methods, which are a stage's own functions

    def block_mapper(self, split: SplitReader) -> Iterable[Iterable[str]]:
        """Yield a list of tokens for each block of `split`. Equal tokens are counted."""
        raise NotImplementedError

    def key_mapper(self, tokens: list[str], counts: Any, record_indexes: range) -> RecordBatch:
        """Return keys and values for distinct `tokens`. Costly work on a token belongs here."""
        return tokens, counts

    def block_combiner(self, first: Any, second: Any) -> Any:
        """Return one value for two that have the same key, and that come in either order."""
        return add(first, second)

    def block_reducer(self, batches: Batches) -> Batches:
        """Yield keys and output lines for `batches` of keys and combined values, in key order."""
        for keys, values in batches:
            yield keys, [f"{key}\t{value}" for key, value in zip(keys, values)]

    def steps(self) -> list[MRStep]:
        if steps := super().steps():
            return list(steps)
        if defines_method(self, "block_mapper") and not defines_method(self, "output_format"):
            return [self.block_step()]
        has_format = defines_method(self, "input_format") or defines_method(self, "block_mapper")
        return [MRStep(mapper=None)] if has_format else []

    # What a job calls

    def block_step(self, **overrides: Any) -> BlockStep:
        """Return a step of the four block methods. `overrides` are arguments of BlockStep."""
        methods = {
            "mapper": self.block_mapper,
            "key_mapper": self.key_mapper,
            "combiner": self.block_combiner,
            "reducer": self.block_reducer,
        }
        return BlockStep(**{**methods, **overrides})

    def overrides_methods(self, base: type) -> bool:
        """Return whether this job replaces a mapper, combiner or reducer method of class `base`."""
        return any(getattr(type(self), name) is not getattr(base, name) for name in RECORD_METHODS)

    def add_passthru_arg(self, *switches: str, **settings: Any) -> None:
        super().add_passthru_arg(*switches, **settings)
        _add_to_help(self, switches, settings)

    def add_file_arg(self, *switches: str, **settings: Any) -> None:
        super().add_file_arg(*switches, **settings)
        _add_to_help(self, switches, settings)

    def add_launcher_arg(self, *switches: str, **settings: Any) -> None:
        """Add an option that tasks do not see."""
        if self._streamjobs_is_task:
            settings.pop("required", None)
        self.arg_parser.add_argument(*switches, **settings)
        _add_to_help(self, switches, settings)

    def increment_counter(self, group: str, counter: str, amount: int = 1) -> None:
        if context := self._streamjobs_context:
            context.increment_job_counter(str(group), str(counter), amount)
        else:
            super().increment_counter(group, counter, amount)

    def set_status(self, msg: str) -> None:
        on_hadoop = self.is_task() and CALL_VARIABLE not in os.environ
        if on_hadoop or not self._streamjobs_context:  # a local run has nothing that would read it
            super().set_status(msg)

    def leave_out(self, reason: str, amount: int = 1) -> None:
        """Count `amount` records as dropped for `reason`, in the summary."""
        if context := self._streamjobs_context:
            context.count_dropped(reason, amount)
        else:
            self.increment_counter(LEFT_OUT, reason, amount)

    # mrjob's hooks

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[tuple[Any, Any]]:
        """Yield the key and value of each line in `chunks`, as from ``runner.cat_output()``."""
        pairs: Iterator[tuple[Any, Any]] = super().parse_output(chunks)
        if not is_plain_text(self.output_protocol()):
            yield from pairs
            return
        parser = OutputParser(self._streamjobs_output_types)
        for _, line in pairs:
            yield parser.parse_line(line)

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.allow_abbrev = False
        self.add_passthru_arg(
            "--encoding",
            dest="streamjobs_encodings",
            help=argparse.SUPPRESS,
            **arguments.build_per_file_settings("--encoding", arguments.parse_encoding),
        )
        self.add_launcher_arg("--overwrite", action="store_true", help=argparse.SUPPRESS)
        self.add_launcher_arg("--queue", help=argparse.SUPPRESS)
        self.add_launcher_arg(TASK_SWITCH, action="store_true", help=argparse.SUPPRESS)

    def load_args(self, args: list[str]) -> None:
        self.arg_parser.set_defaults(streamjobs_compress=None, streamjobs_stats=None)
        for name, choices in ("compress", ["gz", "zst"]), ("stats", None):
            with suppress(argparse.ArgumentError):  # a job's own option of that name comes first
                settings = {"dest": f"streamjobs_{name}", "help": argparse.SUPPRESS}
                self.add_launcher_arg(f"--{name}", choices=choices, **settings)
        # In place, because mrjob parses the same list again to find what tasks need.
        args[:] = arguments.escape_leading_dashes(args, self._streamjobs_valued_switches)
        super().load_args(args)
        options = self.options
        encodings = [argument.candidates[0] for argument in options.streamjobs_encodings]
        # of the files that match no glob
        options.encoding = ["utf-8", *(name for glob, name in encodings if glob is None)][-1]
        if options.runner not in (None, "inline", "local", "hadoop"):
            self.arg_parser.error("-r must be inline, local or hadoop")
        if options.output_dir == "":
            self.arg_parser.error("-o needs a directory's name")
        if options.streamjobs_compress and not options.output_dir:
            self.arg_parser.error("--compress needs -o")
        if options.num_cores is not None and options.num_cores < 1:
            self.arg_parser.error("--num-cores must be at least 1")
        if not self._streamjobs_is_task:
            from streamjobs.runners.mrjob_options import find_unsupported_switch

            if message := find_unsupported_switch(args, options):
                self.arg_parser.error(message)
            self.check_options()

    def _streamjobs_help(self) -> str:
        usage = f"usage: {get_job_name(self)} [options] INPUT..."
        description = inspect.cleandoc(type(self).__doc__ or "")
        job_options = self._streamjobs_options.format_help()
        sections = [usage, description, job_options.strip(), _COMMON_HELP.strip()]
        return "\n\n".join(filter(None, sections))

    @classmethod
    def run(cls) -> None:
        _replace_closed_streams()
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback before or after the run
        try:
            job = cls()
        except ValueError as error:
            if TASK_SWITCH in sys.argv:  # the task's entry point reports it to the driver
                raise
            name = os.path.splitext(os.path.basename(sys.argv[0]))[0]
            print(escape_controls(f"{name}: {error} (see --help)"), file=sys.stderr)
            sys.exit(2)
        job.execute()

    def run_mapper(self, step_num: int = 0) -> None:
        _run_task(self, "mapper", step_num)

    def run_combiner(self, step_num: int = 0) -> None:
        _run_task(self, "combiner", step_num)

    def run_reducer(self, step_num: int = 0) -> None:
        _run_task(self, "reducer", step_num)

    # The runners are imported only here, so that a task never loads them.

    def _streamjobs_runner(self) -> type:
        compat.import_mrjob_runner()
        if self.options.runner == "hadoop":
            from streamjobs.runners.hadoop.runner import HadoopRunner

            return HadoopRunner
        from streamjobs.runners.local import InlineRunner, LocalRunner

        return LocalRunner if self.options.runner == "local" else InlineRunner

    def make_runner(self) -> Any:
        if TASK_SWITCH in sys.argv:
            raise JobError(
                "a task ran the job's file, which called make_runner(): call it from another file"
            )
        validate_job(self)  # before mrjob suggests another runner
        _validate_libraries(self.LIBRARIES)
        return self._streamjobs_runner()(self, **self._streamjobs_runner_arguments())

    def run_job(self) -> None:
        from streamjobs.runners.console import run_and_report

        run_and_report(self)


def _validate_libraries(names: Sequence[str]) -> None:
    if isinstance(names, str) or not all(
        isinstance(name, str) and all(map(str.isidentifier, name.split("."))) for name in names
    ):
        raise JobError(f"LIBRARIES must be a list of module names, as in import, not {names!r}")


def _run_task(job: Job, phase: str, step_num: int) -> None:
    if entry_point := sys.modules.get(bootstrap.MODULE_NAME):  # a runner started this process
        streaming.run_task(job, phase, step_num, entry_point)
    else:
        from streamjobs.mapreduce.standalone import run_standalone

        run_standalone(job, phase, step_num)


def _add_to_help(job: Job, switches: tuple[str, ...], settings: dict[str, Any]) -> None:
    if job._streamjobs_options.add_argument(*switches, **settings).nargs is None:
        job._streamjobs_valued_switches += switches
