"""Every use of mrjob's private names. They are those of 0.7.4, which setup.cfg pins."""

from __future__ import annotations

import os
import shlex
import tempfile
from typing import IO, Any

from mrjob.conf import combine_dicts
from mrjob.job import MRJob
from mrjob.options import _RUNNER_OPTS

Options = dict[str, Any]


def get_runner_switches() -> dict[str, str]:
    """Return the option name of each command-line switch of mrjob's runners."""
    return {
        switch: name
        for name, definition in _RUNNER_OPTS.items()
        for switches, _ in definition.get("switches", ())
        for switch in switches
    }


class JobInternals(MRJob):
    """Forwards mrjob's private hooks to methods whose names cannot collide with a job's own."""

    def _streamjobs_runner(self) -> type:
        raise NotImplementedError

    def _streamjobs_help(self) -> str:
        raise NotImplementedError

    def _streamjobs_runner_arguments(self) -> Options:
        return dict(self._runner_kwargs())

    def _runner_class(self) -> type:
        return self._streamjobs_runner()

    def _print_help(self, options: Any) -> None:
        print(self._streamjobs_help())
        if options.runner or options.verbose:
            super()._print_help(options)


class RunnerInternals:
    """A mixin that must precede one of mrjob's runner classes in the list of bases."""

    _opts: Options
    _input_paths: list[str]
    _stdin: IO[bytes]
    _script_path: str
    _output_dir: str | None
    _local_tmp_dir: str | None
    _ran_job: bool
    _working_dir_mgr: Any

    @property
    def opts(self) -> Options:
        return self._opts

    @property
    def input_args(self) -> list[str]:
        return self._input_paths

    @property
    def stdin(self) -> IO[bytes]:
        return self._stdin

    @property
    def script_path(self) -> str:
        return self._script_path

    @property
    def has_run(self) -> bool:
        return self._ran_job

    def mark_completed(self, output_directory: str) -> None:
        self._output_dir, self._ran_job = output_directory, True

    def get_temp_directory(self) -> str:
        return self._get_local_tmp_dir()

    def get_task_args(self) -> list[str]:
        return list(self._mrjob._mr_job_extra_args())

    def get_user_jobconf(self, step_jobconf: Options) -> dict[str, str]:
        """Return the settings from mrjob.conf and -D, overridden by `step_jobconf`, as strings."""
        settings = combine_dicts(self._opts["jobconf"], step_jobconf)
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in settings.items()
            if value is not None
        }

    def get_uploads(self, kind: str) -> dict[str, str]:
        """Return the path of each "file" or "archive", by its name in a task's directory."""
        if kind == "archive":
            self._mrjob._create_dir_archives()
        paths = self._working_dir_mgr.name_to_path(kind)
        return {name: path for name, path in paths.items() if path != self._script_path}

    def get_setup_commands(self) -> list[str]:
        """Return the --setup commands as shell code for a task's working directory."""

        def format_token(token: Any) -> str:
            if isinstance(token, dict):
                return '"$PWD"/' + shlex.quote(self._working_dir_mgr.name(**token))
            return str(token)

        return ["".join(map(format_token, command)) for command in getattr(self, "_setup", [])]

    def cleanup_cluster_files(self) -> None:
        """Delete the run's temporary files on the cluster, when --cleanup includes them."""

    def get_inherited_opts(self) -> Options:
        """Return options with lower precedence than the runner's own section of mrjob.conf."""
        return {}

    @property
    def _mrjob(self) -> Any:
        return super()

    @classmethod
    def _default_opts(cls) -> Options:
        defaults: Options = super()._default_opts()  # type: ignore[misc]
        return {**defaults, "cleanup_on_failure": ["ALL"]}

    def _combine_confs(self, sources: list[tuple[str | None, Options]]) -> Any:
        blank, defaults, *overrides = sources
        _, supported_names = blank
        options = self.get_inherited_opts().items()
        inherited = {name: value for name, value in options if name in supported_names}
        return self._mrjob._combine_confs([blank, defaults, (None, inherited), *overrides])

    def _obfuscate_opt(self, name: str, value: Any) -> Any:
        is_secret = name in ("cmdenv", "jobconf", "hadoop_extra_args", "setup")
        return "(not shown)" if is_secret and value else value

    def _get_local_tmp_dir(self) -> str:
        if not self._local_tmp_dir:
            parent = self._opts["local_tmp_dir"] or None
            if parent:
                os.makedirs(parent, exist_ok=True)
            self._local_tmp_dir = os.path.abspath(tempfile.mkdtemp("", "streamjobs-", parent))
        return self._local_tmp_dir

    def _cleanup_hadoop_tmp(self) -> None:
        self.cleanup_cluster_files()
