"""Gives a task on this machine the environment and working directory that it has on Hadoop."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mrjob.conf import combine_local_envs
from mrjob.util import save_current_environment, save_cwd, save_sys_path, unarchive

from streamjobs.errors import JobError
from streamjobs.mapreduce.hadoop_env import export_jobconf
from streamjobs.mapreduce.stdio import redirect_prints
from streamjobs.runners.base import Runner
from streamjobs.runners.local_tasks import LocalTask, MapTask


class TaskEnvironment:
    """Creates `cache_directory`, whose files are linked into every task's working directory.

    :param output_directory: where the last stage writes its parts
    """

    def __init__(self, runner: Runner, job_id: str, output_directory: str) -> None:
        self._runner = runner
        self._job_id = job_id
        self._output_directory = output_directory
        self.cache_directory = runner.create_temp_directory("cache")
        files = runner.get_uploads("file")
        for path in [*files.values(), *runner.opts["py_files"]]:
            if not os.path.exists(path):
                raise JobError(f"{path}: no such file")
        for name, path in files.items():
            os.symlink(os.path.abspath(path), os.path.join(self.cache_directory, name))
        for name, path in runner.get_uploads("archive").items():
            unarchive(path, os.path.join(self.cache_directory, name))

    @contextmanager
    def enter_task(self, task: LocalTask) -> Iterator[None]:
        """Set this process's variables, working directory and module path for `task`."""
        runner = self._runner
        directory = runner.create_temp_directory("task")
        for name in os.listdir(self.cache_directory):
            os.symlink(os.path.join(self.cache_directory, name), os.path.join(directory, name))
        cmdenv = {name: str(value) for name, value in runner.opts["cmdenv"].items()}
        module_paths = [os.path.abspath(path) for path in runner.opts["py_files"]]
        for path in cmdenv.get("PYTHONPATH", "").split(os.pathsep):
            if path:
                module_paths.append(os.path.join(directory, path))
        try:
            with save_current_environment(), save_sys_path(), save_cwd(), redirect_prints():
                export_jobconf(runner.get_user_jobconf(runner.stages[task.stage_index].jobconf))
                export_jobconf(self._build_task_jobconf(task, directory))
                os.environ.update(combine_local_envs(os.environ, cmdenv))
                time.tzset()
                sys.path[:0] = [*module_paths, directory]
                os.chdir(directory)
                yield
        finally:
            time.tzset()

    def _build_task_jobconf(self, task: LocalTask, directory: str) -> dict[str, str]:
        """Return the settings with which Hadoop describes `task`, which runs in `directory`."""
        is_map = isinstance(task, MapTask)
        task_type = "m" if is_map else "r"
        task_id = f"{self._job_id}_{task.stage_index:04}_{task_type}_{task.task_index:06}"
        jobconf = {
            "mapreduce.job.id": self._job_id,
            "mapreduce.job.local.dir": directory,
            "mapreduce.task.id": f"task_{task_id}",
            "mapreduce.task.attempt.id": f"attempt_{task_id}_0",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(task.task_index),
            "mapreduce.task.output.dir": self._output_directory,
        }
        for kind in "file", "archive":
            uploads = sorted(self._runner.get_uploads(kind).items())
            uris = (f"{path}#{name}" for name, path in uploads)
            local_paths = (os.path.join(directory, name) for name, _ in uploads)
            jobconf[f"mapreduce.job.cache.{kind}s"] = ",".join(uris)
            jobconf[f"mapreduce.job.cache.local.{kind}s"] = ",".join(local_paths)
        return jobconf
