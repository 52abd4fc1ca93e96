r"""The one format of the data between tasks, on every runner.

Hadoop's cost is per record, so a sorted run travels as a few large records, the *shuffle blocks*::

    PPPP 1 first key \t tag batch

``PPPP`` selects the partition, and the escaped first key orders the blocks under any sort that
compares bytes. The tag names the backend that serialized the batch. A record with ``0`` for ``1``
has a task's metadata, and sorts before every block.
"""

from __future__ import annotations

import pickle
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from typing import Any

from streamjobs.io.escaping import escape_key, unescape_key
from streamjobs.mapreduce.backend import B, Backend
from streamjobs.mapreduce.config import JobConfig

PARTITION_PREFIX_BYTES = 4
END_OF_RUN = b""  # written after each sorted run; only a SpillWriter detects it
_METADATA_TAG, _BLOCK_TAG = b"0", b"1"


def get_partition_prefix(partition: int, partition_count: int) -> bytes:
    """Return four letters that Hadoop's BinaryPartitioner hashes to `partition`."""
    base_hash = 1
    for _ in range(PARTITION_PREFIX_BYTES):
        base_hash = 31 * base_hash + ord("A")
    offset = (partition - base_hash) % partition_count
    powers = reversed(range(PARTITION_PREFIX_BYTES))
    return bytes(ord("A") + offset // 31**power % 31 for power in powers)


def serialize_object(value: object) -> bytes:
    """Return `value` pickled, in Base64, which can be part of a line."""
    return b2a_base64(pickle.dumps(value, 4), newline=False)


def deserialize_object(data: bytes) -> Any:
    return pickle.loads(a2b_base64(data))


def find_payload(record: bytes) -> int:
    """Return the index of the byte after the tab that ends the header of `record`."""
    return record.index(b"\t") + 1


def serialize_metadata(metadata: dict[Any, Any], partition: int, partition_count: int) -> bytes:
    prefix = get_partition_prefix(partition, partition_count)
    return prefix + _METADATA_TAG + b"\t" + pickle.dumps(metadata, 4)


def is_metadata(record: bytes) -> bool:
    return record.startswith(_METADATA_TAG, PARTITION_PREFIX_BYTES)


def deserialize_metadata(record: bytes) -> dict[Any, Any]:
    return dict(pickle.loads(record[find_payload(record) :]))


def serialize_run(
    backend: Backend[B], run: Iterable[B], prefix: bytes, config: JobConfig, shuffle_ratio: int = 1
) -> Iterator[bytes]:
    """Yield the sorted `run` as shuffle blocks, each with the partition `prefix`."""
    for batch in run:
        for block in backend.split_batch(batch, config.get_block_bytes(shuffle_ratio)):
            first_key = escape_key(backend.get_key(block, 0).decode("latin-1")).encode("latin-1")
            data = backend.serialize_batch(block, config.compresses_shuffle)
            yield b"".join([prefix, _BLOCK_TAG, first_key, b"\t", backend.tag, data])


def get_first_key(block: bytes) -> bytes:
    escaped_key = block[PARTITION_PREFIX_BYTES + 1 : find_payload(block) - 1]
    return unescape_key(escaped_key.decode("latin-1")).encode("latin-1")


def get_backend_tag(block: bytes) -> bytes:
    start = find_payload(block)
    return block[start : start + 1]


def deserialize_block(backend: Backend[B], block: bytes) -> B:
    return backend.deserialize_batch(block[find_payload(block) + 1 :])
