"""Reads a zip archive that holds one file."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from typing import IO

from streamjobs.errors import JobError, describe_error, quote_excerpt
from streamjobs.io.streams import open_seekable

_MAX_LISTED_MEMBERS = 10
_ENCRYPTED_FLAG = 1


def read_only_member(
    stream: IO[bytes], file_name: str, chunk_size: int, binary_suffixes: tuple[str, ...]
) -> Iterator[bytes]:
    """Yield the content of the only file in the archive `stream`, in chunks of `chunk_size`.

    Raises JobError if there is not exactly one file, or if its name has one of `binary_suffixes`.
    """
    try:
        with open_seekable(stream) as file, zipfile.ZipFile(file) as archive:
            member = _get_only_member(archive, file_name)
            if member.filename.lower().endswith(binary_suffixes):
                raise JobError(
                    f"{file_name} holds {quote_excerpt(member.filename)}, not text: unzip it"
                )
            if member.flag_bits & _ENCRYPTED_FLAG:
                raise JobError(f"{file_name} is encrypted: unzip it")
            with archive.open(member) as content:
                while chunk := content.read(chunk_size):
                    yield chunk
    except JobError:
        raise
    except NotImplementedError as error:
        raise JobError(
            f"{file_name} uses a zip feature that Python lacks ({error}): unzip it"
        ) from error
    except Exception as error:  # each compression method has its own exception type
        raise JobError(f"{file_name} is truncated or damaged: {describe_error(error)}") from error


def _get_only_member(archive: zipfile.ZipFile, file_name: str) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not _is_macos_metadata(member.filename)
    ]
    if len(members) == 1:
        return members[0]
    if not members:
        raise JobError(f"{file_name} is a zip archive with no files")
    names = [quote_excerpt(member.filename, 200) for member in members[:_MAX_LISTED_MEMBERS]]
    if len(members) > _MAX_LISTED_MEMBERS:
        names.append("...")
    raise JobError(f"{file_name} holds {len(members):,} files ({', '.join(names)}): unzip it first")


def _is_macos_metadata(path: str) -> bool:
    return path.startswith("__MACOSX/") or path.rpartition("/")[2] == ".DS_Store"
