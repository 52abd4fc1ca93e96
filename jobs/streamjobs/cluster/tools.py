"""Runs the external tools that set up the cluster, and describes their failures."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Union

from streamjobs.errors import JobError

Argv = Sequence[Union[str, Path]]

_EXCEPTION = r"[\w.$]*(?:Exception|Error)\b.*"
# An ERROR or FATAL log record with any exception on the next line, or an exception by itself.
_ERROR = re.compile(rf"\b(?:ERROR|FATAL)\]? +(\S.*(?:\n{_EXCEPTION})?)|^({_EXCEPTION})", re.M)


def run_tool(
    action: str,
    argv: Argv,
    log_path: Path,
    env: Mapping[str, str],
    cwd: Path | None = None,
    timeout_seconds: float | None = 300,
) -> None:
    """Run `argv` with its output in `log_path`. On failure, raise JobError("could not ACTION")."""
    with log_path.open("wb") as log_file:
        try:
            subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                env=env,
                cwd=cwd,
                timeout=timeout_seconds,
                check=True,
            )
        except subprocess.CalledProcessError:
            raise JobError(f"could not {action}: {describe_failure(log_path)}") from None
        except subprocess.TimeoutExpired:
            cause = describe_failure(log_path)
            raise JobError(f"could not {action} within {timeout_seconds} s: {cause}") from None


def describe_failure(*log_paths: Path) -> str:
    """Return one line with the first error in `log_paths`, if any, and the path of its log."""
    existing_paths = [path for path in log_paths if path.exists()]
    for path in existing_paths:
        if match := _ERROR.search(path.read_text("utf-8", "replace")):
            cause = " ".join((match[1] or match[2]).split())
            return f"{cause[:300]} (see {path})"
    return f"see {(existing_paths or log_paths)[-1]}"
