"""The entry point of a task that runs in a new Python process.

It is shipped as a top-level module and imports only the standard library, so that it can report a
failure to import anything else.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import traceback
from functools import reduce
from types import ModuleType
from typing import IO, Any

MODULE_NAME, JOB_MODULE_NAME = "streamjobs_bootstrap", "streamjobs_job"
REPORT_SETUP_SWITCH = "--report-setup-failure"
SETUP_LOG = "streamjobs-setup.log"

# The shuffle's streams. They are private, so that nothing that a job prints or starts touches them.
task_input: IO[bytes]
task_output: IO[bytes]
has_run_task = False


def main(job_args: list[str], module_name: str, class_name: str, libraries: list[Any]) -> None:
    """Run the task that ``sys.argv`` names, of the job class `class_name` in `module_name`.

    :param libraries: the fields of each `library_selection.Library`
    """
    if sys.argv[1] == REPORT_SETUP_SWITCH:
        _report_setup_failure(sys.argv[2])
    _isolate_standard_streams()
    sys.path.insert(1, os.getcwd())
    sys.argv[1:1] = job_args
    try:
        if libraries:  # before the job's file, which may import them
            _select_libraries(libraries)
        module = _execute_job_file(module_name)
        if not has_run_task:
            job_class: Any = reduce(getattr, class_name.split("."), module)
            job_class.run()
    except (Exception, SystemExit) as error:
        if has_run_task and isinstance(error, SystemExit):
            raise
        traceback.print_exc()
        _report_start_failure(error)


def _isolate_standard_streams() -> None:
    global task_input, task_output
    task_input = open(os.dup(0), "rb", 1 << 17)  # noqa: SIM115
    task_output = open(os.dup(1), "wb")  # noqa: SIM115
    with open(os.devnull, "rb") as empty:
        os.dup2(empty.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def _select_libraries(libraries: list[Any]) -> None:
    from streamjobs.mapreduce.library_selection import Library, select_libraries

    select_libraries(map(Library._make, libraries))


def _execute_job_file(module_name: str) -> ModuleType:
    """The module gets the name that it has in the driver, which pickled objects refer to."""
    spec: Any = importlib.util.find_spec(JOB_MODULE_NAME)
    sys.modules[module_name] = module = ModuleType(module_name)
    module.__file__ = sys.argv[0] = spec.origin
    exec(spec.loader.get_code(spec.name), vars(module))
    return module


def _import_failures() -> Any:
    if "streamjobs" not in sys.modules:  # skip its __init__, whose import of mrjob may have failed
        spec: Any = importlib.util.find_spec("streamjobs")
        sys.modules["streamjobs"] = importlib.util.module_from_spec(spec)
    return importlib.import_module("streamjobs.mapreduce.failures")


def _report_start_failure(error: BaseException) -> None:
    failures = _import_failures()
    failures.exit_with_error(error if has_run_task else failures.build_start_error(error))


def _report_setup_failure(exit_status: str) -> None:
    failures = _import_failures()
    failures.exit_with_error(failures.build_setup_error(exit_status, SETUP_LOG))
