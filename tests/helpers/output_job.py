"""A sample job with a side output, and parts that are not text. It also runs as a script."""

import atexit
import json
import os
from functools import cached_property

from streamjobs import Job
from streamjobs.errors import RestartRequired
from streamjobs.formats import InputOrder, Lines, Values
from streamjobs.mapreduce.counters import BROADCAST
from streamjobs.mapreduce.formats import PartFormat, SideOutput
from streamjobs.mapreduce.hadoop_env import get_jobconf


class NumberLines(Lines):
    """Broadcasts a schema. The line "restart" restarts the job, and "invalid" fails it."""

    def parse_records(self, tokens, counts, record_indexes):
        self.context.put_metadata((BROADCAST, "schema"), "numbers")
        for token in {"restart", "invalid"}.intersection(tokens):
            self.context.put_metadata(("commands", token), True)
        return tokens, counts

    def validate_metadata(self):
        commands = self.context.get_metadata("commands")
        if ("invalid",) in commands:
            raise ValueError("invalid input")
        if ("restart",) in commands and not self.config.input_hints:
            raise RestartRequired("type", "numbers", "as numbers")


class JsonPart(PartFormat):
    """A part is one JSON document between bytes that Streaming would change."""

    suffix = ".bin"

    def __init__(self, input_format):
        self._input_format = input_format

    def write_part(self, record_lists, write, compression_suffix):
        schema = self._input_format.context.metadata[BROADCAST, "schema"]
        records = [record.decode() for records in record_lists for record in records]
        write(b"\r\xff" + json.dumps([schema, compression_suffix, records]).encode() + b"\0")


def parse_json_part(data):
    """Return the schema, the compression suffix and the records of a JsonPart."""
    assert data.startswith(b"\r\xff") and data.endswith(b"\0")
    return json.loads(data[2:-1])


class DropRepeats(Job):
    """Prints each distinct number, and writes each repeat to --dropped."""

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--dropped")
        self.add_passthru_arg("--side-input", action="append", default=[])
        self.add_passthru_arg("--cr", action="store_true", help="end each line with a CR")
        self.add_passthru_arg("--fail-once", action="store_true", help="only on Hadoop")
        self.add_passthru_arg("--binary", action="store_true")
        self.add_passthru_arg("--numeric-order", action="store_true")

    @cached_property
    def lines(self):
        return NumberLines()

    def input_format(self):
        self.lines.side_input_paths = self.options.side_input
        if self.options.cr:
            self.plan.has_binary_tables = True
        return self.lines

    def reducer_init(self):
        attempt_id = get_jobconf("mapreduce.task.attempt.id")
        if self.options.fail_once and attempt_id.endswith("_r_000000_0"):
            self.lines.context.write_side_output(b"failed\n")
            atexit.register(os._exit, 1)  # after the side file has been uploaded

    def reducer(self, line, counts):
        for _ in range(sum(counts) - 1):
            self.lines.context.write_side_output(f"{line}\r\n".encode())
        if line.isdecimal():
            text = f"{line}\r" if self.options.cr else line
            yield int(line), text.encode() if self.options.binary else text

    def output_format(self):
        options = self.options
        header = "header" if options.binary else None
        output_format = (
            InputOrder(header) if options.numeric_order else Values(header, each_part=True)
        )
        if options.binary:
            output_format.part_format = JsonPart(self.lines)
        if options.dropped is not None:
            output_format.side_output = SideOutput("--dropped", options.dropped, ".jsonl")
        return output_format


if __name__ == "__main__":
    DropRepeats.run()
