"""Reads a directory tree, to compare it with a literal."""

from pathlib import Path


def read_tree(directory="."):
    """Return the content of each file below `directory`, by relative path in name order."""
    files = (path for path in sorted(Path(directory).rglob("*")) if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}
