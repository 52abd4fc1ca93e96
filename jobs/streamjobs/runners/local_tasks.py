"""The map and reduce tasks of the inline and local runners. They can be pickled."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from streamjobs.io.splits import FileSplit
from streamjobs.mapreduce.config import JobConfig, JobContext
from streamjobs.mapreduce.counters import Counters
from streamjobs.mapreduce.output_buffer import Write
from streamjobs.mapreduce.spills import KeyRange, Spill, SpillWriter, merge_spills
from streamjobs.mapreduce.task import Task
from streamjobs.runners.files import create_file
from streamjobs.runners.progress import ProgressCallback
from streamjobs.runners.splits import add_prefix, open_split

TaskResult = tuple[Spill, Counters]


@dataclass
class LocalTask:
    config: JobConfig
    stage_index: int
    task_index: int  # among the stage's map tasks, or among its reduce tasks
    output_path: str
    writes_part: bool  # its output is the job's output, not records for a shuffle
    side_output_path: str | None

    def run_phase(self, task: Task, write: Write, on_progress: ProgressCallback) -> None:
        raise NotImplementedError

    def run_task(self, job: JobContext, on_progress: ProgressCallback) -> TaskResult:
        """Write `output_path`, and return the spill that describes it and the task's counters."""
        task = Task(job, self.config, self.stage_index)
        side_path = self.side_output_path
        with (
            create_file(side_path) if side_path else nullcontext() as task.side_file,
            create_file(self.output_path) as file,
        ):
            spill_writer = SpillWriter(file)
            if self.writes_part:
                with task.open_part(file) as write:
                    self.run_phase(task, write, on_progress)
            else:
                self.run_phase(task, spill_writer.write, on_progress)
        return spill_writer.spill, task.context.counters

    def run_and_save(self, result_path: str, job: JobContext) -> None:
        """Run in a Python that was started for this task, and pickle the result or the error."""
        from streamjobs.runners.workers import capture_result

        with open(result_path, "wb") as file:
            pickle.dump(capture_result(lambda: self.run_task(job, lambda _: None)), file)


@dataclass
class MapTask(LocalTask):
    splits: list[FileSplit]
    needs_prefix: bool  # the input format reads each file's first lines

    def run_phase(self, task: Task, write: Write, on_progress: ProgressCallback) -> None:
        readers = (
            open_split(add_prefix(split) if self.needs_prefix else split, on_progress)
            for split in self.splits
        )
        task.run_mapper(readers, 1, write)


@dataclass
class ReduceTask(LocalTask):
    spills: list[Spill]
    key_range: KeyRange

    def run_phase(self, task: Task, write: Write, on_progress: ProgressCallback) -> None:
        def read_records() -> Iterator[bytes]:
            for record in merge_spills(self.spills, self.key_range):
                on_progress(len(record))
                yield record

        task.run_reducer(read_records(), self.task_index, write, key_range=self.key_range)
