"""Install datatrove in a virtual environment of its own, and build its command.

It needs orjson, which has no wheel for Python 3.15. The environment variable DATATROVE_PYTHON names
the interpreter.
"""

import os
import subprocess
import sys
from pathlib import Path

from commands import join_args
from measure import BenchmarkError
from paths import DATATROVE_VENV, PEERS_DIRECTORY

DEFAULT_PYTHON = "python3.14"
# datatrove's extras install far more than MinHash on English imports, such as TensorFlow.
REQUIREMENTS = ("datatrove", "orjson", "regex", "spacy", "tokenizers", "xxhash<4")
OFFLINE_ENVIRONMENT = ("HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_DATASETS_OFFLINE=1")
VENV_PYTHON = DATATROVE_VENV / "bin" / "python"


def _install_if_missing() -> None:
    stamp_path, stamp = DATATROVE_VENV / "requirements", join_args(*REQUIREMENTS)
    if stamp_path.exists() and stamp_path.read_text() == stamp:
        return
    print(f"Installing datatrove in {DATATROVE_VENV}", file=sys.stderr)
    python = os.environ.get("DATATROVE_PYTHON", DEFAULT_PYTHON)
    pip_args = ["-m", "pip", "install", "-q", "--disable-pip-version-check", *REQUIREMENTS]
    try:
        subprocess.run([python, "-m", "venv", "--clear", DATATROVE_VENV], check=True)
        subprocess.run([VENV_PYTHON, *pip_args], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        message = f"cannot install datatrove with DATATROVE_PYTHON={python}: {error}"
        raise BenchmarkError(message) from error
    stamp_path.write_text(stamp)


def build_datatrove_command(input_path: Path, output_directory: str, worker_count: int) -> str:
    """Return the command that runs the MinHash pipeline. Install datatrove on first use."""
    _install_if_missing()
    args = [PEERS_DIRECTORY / "datatrove_minhash.py", input_path, output_directory, worker_count]
    return join_args("env", *OFFLINE_ENVIRONMENT, VENV_PYTHON, *args)
