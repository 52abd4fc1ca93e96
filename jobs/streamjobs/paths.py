"""The paths of the project's own files, in a checkout and once installed."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (PACKAGE / "conf").is_dir()

JOBS = PACKAGE / "jobs" if _INSTALLED else PACKAGE.parent
CONF = PACKAGE / "conf" if _INSTALLED else PACKAGE.parents[1] / "conf"
