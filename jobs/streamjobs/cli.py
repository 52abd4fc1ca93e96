"""The ``streamjobs`` command."""

from __future__ import annotations

import importlib
import sys

from streamjobs import paths
from streamjobs.errors import JobError, describe_error

_JOBS = {"dedup": "Dedup", "wordcount": "WordCount", "earthquakes": "Earthquakes"}
_USAGE = """\
usage: streamjobs COMMAND [options]

  dedup         print each distinct line once
  wordcount     count words
  earthquakes   count earthquakes per date in catalog files
  cluster       start, inspect or stop a one-node Hadoop cluster

Each command takes --help."""


def main() -> int:
    command, *args = sys.argv[1:] or [""]
    if command in ("-h", "--help"):
        print(_USAGE)
        return 0
    if command == "cluster":
        return _run_cluster_command(args)
    if command not in _JOBS:
        print(_USAGE, file=sys.stderr)
        return 2
    sys.argv = [command, *args]
    sys.path.insert(0, str(paths.JOBS))
    getattr(importlib.import_module(command), _JOBS[command]).run()
    return 0


def _run_cluster_command(args: list[str]) -> int:
    from streamjobs.cluster.command import main

    try:
        return main(args)
    except (JobError, OSError) as error:
        print(f"cluster: {describe_error(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
