"""The two files that run a task on a machine with nothing but Python: a zip and a shell script."""

from __future__ import annotations

import os
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrjob

from streamjobs import paths
from streamjobs.errors import JobError, describe_exit
from streamjobs.io.blocks import from_bytes
from streamjobs.io.libraries import ZSTD_BACKPORT
from streamjobs.mapreduce import bootstrap, failures, streaming
from streamjobs.mapreduce.library_selection import Library
from streamjobs.runners.base import Runner
from streamjobs.runners.inputs import is_uri

if TYPE_CHECKING:
    from streamjobs.runners.distributions import Distribution

# The exit statuses for a Python that is too old, not executable, or not found
PYTHON_UNAVAILABLE_STATUSES = (failures.OLD_PYTHON, 126, 127)

_SCRIPT_NAME, _ZIP_NAME = "streamjobs-task.sh", "streamjobs-task.zip"
_PICKLE_PROTOCOL = 4  # a task's Python may be older than the driver's
# Any Python 3 can parse this, and so can report that it is too old.
_MAIN_TEMPLATE = """\
import sys
if sys.version_info < (3, 9):
    sys.exit({old_python})
import {bootstrap}
{bootstrap}.main({args!a}, {module!a}, {class_name!a}, {libraries!a})
"""
# The directories of streamjobs and mrjob from which no task imports. `runners` is not one: a local
# task unpickles `local_tasks`, and a job's file may import `report_files`.
_EXCLUDED_DIRECTORIES = {"cluster", "conf", "examples", "hadoop", "jobs", "spark", "tools"}
_REMOTE_VARIABLES = {
    "PYTHONUTF8": "1",
    # YARN limits virtual memory. PyArrow's own allocator reserves 1 GiB of it, and NumPy's OpenBLAS
    # 40 MiB for each of a node's cores.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
}


class JobArchive:
    """Writes the zip and the script for `runner`'s job to `directory`.

    :param default_python: the tasks' Python, unless the user has configured one
    :param is_remote: the tasks run on a cluster, and so inherit no variables, files or config
    """

    def __init__(
        self, runner: Runner, directory: str, default_python: list[str], is_remote: bool = False
    ) -> None:
        opts = runner.opts
        self._runner = runner
        self._directory = directory
        self._is_remote = is_remote
        self._python = opts["task_python_bin"] or opts["python_bin"] or default_python
        self._shell = opts["sh_bin"] or ["/bin/sh", "-e"]
        # The paths for Hadoop's distributed cache, by their names in a task's working directory
        self.files = {name: os.path.join(directory, name) for name in (_SCRIPT_NAME, _ZIP_NAME)}
        self.archives: dict[str, str] = {}
        # The libraries' archives, likewise by name. `LibraryCache` uploads them.
        self.distributions: dict[str, Distribution] = {}
        self._libraries: list[Library] = []
        uses_driver_python = self._python is default_python and default_python == [sys.executable]
        if is_remote and not uses_driver_python:
            for module_name, needed_by in _list_libraries(runner).items():
                self._add_library(module_name, needed_by)
        self._write_zip()
        self._write_script()

    def build_command(self, phase: str, stage_index: int) -> list[str]:
        """Return the command that runs a "mapper", "combiner" or "reducer" task."""
        return [*self._shell, _SCRIPT_NAME, f"--{phase}", f"--step-num={stage_index}"]

    def list_needed_directories(self) -> list[str]:
        """Return the keys of `distributions` without which the job cannot run."""
        needed_libraries = (library for library in self._libraries if library.needed_by)
        return sorted({name for library in needed_libraries for name in library.directories})

    def build_python_error(self) -> JobError:
        return JobError(
            f"{shlex.join(self._python)} is missing or older than 3.9 where tasks run: "
            "name another with --python-bin"
        )

    def call_in_subprocess(self, function: Callable[[str, Any], None]) -> Any:
        """Make the tasks' Python call ``function(result_path, job)``, and return the result.

        The working directory must be a task's. `function` pickles the value of `capture_result`.
        """
        with tempfile.TemporaryDirectory(dir=".") as directory:
            call_path = os.path.abspath(f"{directory}/call")
            result_path = os.path.abspath(f"{directory}/result")
            call = pickle.dumps(partial(function, result_path), _PICKLE_PROTOCOL)
            Path(call_path).write_bytes(call)
            environment = {**os.environ, failures.CALL_VARIABLE: call_path}
            command = self.build_command("mapper", 0)
            status = subprocess.call(command, env=environment, stdin=subprocess.DEVNULL)
            if os.path.exists(failures.LOCAL_REPORT):
                raise JobError(from_bytes(Path(failures.LOCAL_REPORT).read_bytes()))
            if status in PYTHON_UNAVAILABLE_STATUSES:
                raise self.build_python_error()
            if status or not os.path.exists(result_path):
                raise JobError(f"a task or its --setup {describe_exit(status)}")
            result, error, _ = pickle.loads(Path(result_path).read_bytes())
        if error:
            raise error
        return result

    def _add_library(self, module_name: str, needed_by: str) -> None:
        from streamjobs.runners.distributions import find_distributions  # slow to import

        found = find_distributions(module_name)
        distributions = {f"streamjobs-library-{item.name}": item for item in found}
        self.distributions |= distributions
        wheel_tag = found[0].wheel_tag if found else ""
        self._libraries.append(Library(module_name, needed_by, list(distributions), wheel_tag))

    def _write_zip(self) -> None:
        runner = self._runner
        job_class = type(runner.job)
        main_source = _MAIN_TEMPLATE.format(
            old_python=failures.OLD_PYTHON,
            bootstrap=bootstrap.MODULE_NAME,
            args=runner.config.args,
            module=job_class.__module__,
            class_name=job_class.__qualname__,
            libraries=list(map(tuple, self._libraries)),
        )
        compression = zipfile.ZIP_DEFLATED if self._is_remote else zipfile.ZIP_STORED
        with zipfile.ZipFile(
            self.files[_ZIP_NAME], "w", compression, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.writestr("__main__.py", main_source)
            archive.write(bootstrap.__file__, f"{bootstrap.MODULE_NAME}.py")
            archive.write(runner.script_path, f"{bootstrap.JOB_MODULE_NAME}.py")
            for path, name in _list_modules(runner.opts["bootstrap_mrjob"] is not False):
                archive.write(path, name)
            archive.writestr("streamjobs/jobs/__init__.py", b"")
            if self._is_remote:
                config = pickle.dumps(runner.config, _PICKLE_PROTOCOL)
                archive.writestr(f"streamjobs/{streaming.CONFIG_FILE}", config)

    def _write_script(self) -> None:
        runner, lines = self._runner, []
        if self._is_remote:
            # The script sets these, because Streaming's -cmdenv truncates a value at a space.
            for name, value in {**_REMOTE_VARIABLES, **runner.opts["cmdenv"]}.items():
                lines.append(f"export {shlex.quote(f'{name}={value}')}")
        for path in runner.opts["py_files"]:
            cache_name = self._add_to_cache(path, self.files)
            lines.append(f'export PYTHONPATH="$PWD"/{cache_name}:"$PYTHONPATH"')
        if self._is_remote:
            for kind, cache_paths in (("file", self.files), ("archive", self.archives)):
                for name, path in runner.get_uploads(kind).items():
                    cache_name = self._add_to_cache(path, cache_paths)
                    lines.append(f"ln -sfn {cache_name} {shlex.quote('./' + name)}")
        python_command = f"{shlex.join(self._python)} {_ZIP_NAME}"
        if commands := runner.get_setup_commands():
            lines += _wrap_setup(commands, python_command if self._is_remote else None)
        lines.append(f'exec {python_command} "$@"\n')
        Path(self.files[_SCRIPT_NAME]).write_bytes(os.fsencode("\n".join(lines)))

    def _add_to_cache(self, path: str, cache_paths: dict[str, str]) -> str:
        """Add a user's file to `cache_paths`, and return its name there.

        The name is generated, because YARN inserts names into a shell script without quoting.
        """
        suffix = re.search(r"(\.tar)?\.[a-zA-Z0-9]+\Z", path)
        name = f"streamjobs-{len(self.files) + len(self.archives)}{suffix[0] if suffix else ''}"
        if is_uri(path):
            cache_paths[name] = path
        else:
            os.stat(path)  # reports a missing file by its own name
            cache_paths[name] = os.path.join(self._directory, name)
            os.symlink(os.path.abspath(path), cache_paths[name])
        return name


def _list_libraries(runner: Runner) -> dict[str, str]:
    """Return the modules to ship, each with what needs it, or "" if it only makes the job faster.

    Tasks select them in this order. NumPy is first, because PyArrow and others import it.
    """
    config = runner.config
    libraries = dict.fromkeys(runner.job.LIBRARIES, "the job") | config.required_libraries
    has_text_parts = config.part_format_suffix is None or config.side_output_suffix is not None
    if config.compression_suffix == ".zst" and has_text_parts:  # a PartFormat has its own codecs
        libraries.setdefault(ZSTD_BACKPORT, "writing .zst")
    if config.use_arrow and runner.stages[0].can_use_arrow:
        libraries.setdefault("pyarrow", "")
    return {"numpy": "", **libraries} if libraries.keys() & {"numpy", "pyarrow"} else libraries


def _wrap_setup(commands: list[str], report_command: str | None) -> list[str]:
    """Return the script lines that run `commands`. If one fails, `report_command` runs."""
    save_directory, restore_directory = "task_directory=$PWD", 'cd "$task_directory"'
    if not report_command:
        return [save_directory, "{ :", *commands, "} </dev/null >&2", restore_directory]
    log_name = bootstrap.SETUP_LOG
    report = f'{report_command} {bootstrap.REPORT_SETUP_SWITCH} "$status"'
    handler = f"status=$?; exec >&9 2>&9; {restore_directory}; cat {log_name}; {report}; exit 1"
    return [
        save_directory,
        "exec 9>&2",
        f"trap {shlex.quote(handler)} EXIT",
        "{ :",
        *commands,
        f"}} </dev/null >{log_name} 2>&1",
        "trap - EXIT",
        restore_directory,
        f"cat {log_name} >&2",
    ]


def _list_modules(include_mrjob: bool) -> Iterator[tuple[Path, str]]:
    """Yield the path of each library file for the zip, and its name there."""
    packages = [paths.PACKAGE]
    if include_mrjob:
        packages.append(Path(mrjob.__file__).parent)
    for package in packages:
        for directory, subdirectories, names in os.walk(package):
            subdirectories[:] = sorted(set(subdirectories) - _EXCLUDED_DIRECTORIES)
            for path in (Path(directory, name) for name in names if name.endswith(".py")):
                archive_name = path.relative_to(package.parent).as_posix()
                yield path, archive_name
                # A task cannot cache bytecode in a zip. Python ignores this file if it is stale.
                if (bytecode_path := Path(cache_from_source(str(path)))).is_file():
                    yield bytecode_path, archive_name + "c"
    for path in paths.JOBS.glob("[a-z]*.py"):
        yield path, f"streamjobs/jobs/{path.name}"
