"""Chooses the output's compression codec, from --compress or from Hadoop's own settings."""

from __future__ import annotations

from mrjob.compat import jobconf_from_dict

from streamjobs.errors import JobError
from streamjobs.runners.jobconf import COMPRESS_OUTPUT

_SUFFIXES_BY_CODEC = {
    "GzipCodec": ".gz",
    "ZStandardCodec": ".zst",
    "BZip2Codec": ".bz2",
    "DefaultCodec": ".deflate",
    "DeflateCodec": ".deflate",
}


def get_compression_suffix(compress_option: str | None, jobconf: dict[str, str]) -> str:
    """Return the suffix of the part files, or "" if they are not compressed.

    >>> get_compression_suffix("gz", {})
    '.gz'
    >>> get_compression_suffix(None, {"mapred.output.compress": "TRUE"})
    '.deflate'
    """
    if compress_option:
        return f".{compress_option}"
    if (jobconf_from_dict(jobconf, COMPRESS_OUTPUT) or "").strip().lower() != "true":
        return ""
    codec = jobconf_from_dict(jobconf, f"{COMPRESS_OUTPUT}.codec") or "DefaultCodec"
    class_name = codec.strip().removeprefix("org.apache.hadoop.io.compress.")
    if class_name not in _SUFFIXES_BY_CODEC:
        raise JobError(f"streamjobs cannot write with {codec}: use --compress gz or zst")
    return _SUFFIXES_BY_CODEC[class_name]
