"""Rejects the switches of mrjob that would have no effect."""

from __future__ import annotations

from argparse import Namespace

from streamjobs.internals import get_runner_switches

# As in mrjob, every runner accepts the options that only configure another runner.
_SUPPORTED_OPTIONS = {
    *("bootstrap_mrjob", "cleanup", "cleanup_on_failure", "cmdenv", "jobconf", "label", "owner"),
    *("local_tmp_dir", "num_cores", "py_files", "upload_archives", "upload_dirs", "upload_files"),
    *("hadoop_bin", "hadoop_extra_args", "hadoop_streaming_jar", "hadoop_tmp_dir", "libjars"),
    *("read_logs", "check_input_paths"),
}
_TASK_PROCESS_OPTIONS = {"python_bin", "task_python_bin", "setup", "sh_bin"}
_UNSUPPORTED_REASONS = {
    "--hadoop-log-dirs": "logs are read through YARN",
    "--hadoop-version": "no runner simulates another version of Hadoop",
    "--no-check-input-paths": "the input is always listed before the job runs",
    "--sort-bin": "the shuffle sorts records itself",
    "--step-output-dir": "steps exchange binary records; use --mapper and --reducer to see pairs",
    "--spark": "Spark steps are not supported",
}


def find_unsupported_switch(args: list[str], options: Namespace) -> str | None:
    """Return an error message for the first of `args` that the selected runner would ignore."""
    option_names = get_runner_switches()
    is_inline = options.runner in (None, "inline")
    is_standalone_task = options.run_mapper or options.run_combiner or options.run_reducer
    for switch in (arg.partition("=")[0] for arg in args):
        name = option_names.get(switch)
        if switch in _UNSUPPORTED_REASONS:
            return f"{switch} is not supported: {_UNSUPPORTED_REASONS[switch]}"
        if switch == "--step-num" and not is_standalone_task:
            return "--step-num needs --mapper, --combiner or --reducer"
        if name in _TASK_PROCESS_OPTIONS:
            if is_inline:
                return f"{switch} needs -r local or -r hadoop: -r inline starts no task process"
        elif name and name not in _SUPPORTED_OPTIONS:
            return f"{switch} is not supported: it is for Spark, EMR or Dataproc"
    return None
