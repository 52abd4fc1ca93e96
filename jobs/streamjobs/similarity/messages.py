r"""The records that the stages exchange, as Arrow batches of a binary key and a binary value.

A key is partitioned by what precedes its first tab. An *entry* puts a row in a bucket, and a
*message* is addressed to a row, whose messages arrive together and in the order of their types::

    b bucket \t fingerprints set_hash rank    size sketch
    r position \t type details                a value that depends on the type

A *rank* orders the rows from the earliest, as the definition means it. A *position* is a rank in
hexadecimal, complemented with --keep last, so that it orders them as in the input.
"""

from __future__ import annotations

import pickle
from binascii import hexlify
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamjobs.io.arrow_bytes import get_bytes
from streamjobs.io.arrow_concat import concat_columns
from streamjobs.io.arrow_counts import KEY
from streamjobs.io.arrow_scan import get_edge_bytes
from streamjobs.mapreduce.batches import batch_by_size
from streamjobs.similarity.sketches import SKETCH_BITS

VALUE = "value"
RANK_BYTES = 16
ADDRESS_BYTES = 2 + 2 * RANK_BYTES  # a message's key up to its type
FINGERPRINT_COUNT = 24

# The types of message
ROW, EXCLUDED_ROW = b"0", b"1"  # the value is a serialized `Row`
SKIPPED_ROW = b"2"  # a row that is not data; the value is its line of --dropped-output
LIMIT_REACHED = b"3"  # the row was not compared with all of its candidates
CANDIDATE = b"4"  # the details are a two-byte priority and an earlier row's address
REQUEST = b"5"  # the details are a later row's address and a priority; the value is its `Bitmap`
RESPONSE = b"6"  # the details are that priority; the value is the earlier row's serialized `Key`

_ENTRY_KEY_FIELDS: list[Any] = [
    ("tag", "S1"),
    ("bucket", "<u8"),
    ("tab", "S1"),
    ("fingerprints", "<u2", FINGERPRINT_COUNT),  # of a sample of the n-grams
    ("set_hash", "<u8"),  # equal for identical sets of n-grams
    ("rank", f"V{RANK_BYTES}"),
]
ENTRY = np.dtype([*_ENTRY_KEY_FIELDS, ("size", "<u4"), ("sketch", "<u8", SKETCH_BITS // 64)])
_ENTRY_KEY_BYTES = np.dtype(_ENTRY_KEY_FIELDS).itemsize
_ENTRY_PARTS = np.dtype(
    [(KEY, f"V{_ENTRY_KEY_BYTES}"), (VALUE, f"V{ENTRY.itemsize - _ENTRY_KEY_BYTES}")]
)
_ENTRY_TAG, _MESSAGE_TAG = b"b", b"r"
_MAIN_INPUT_BIT = 0x80  # in a rank's first byte


def encode_ranks(record_indexes: Sequence[int], is_side_input: bool, keeps_last: bool) -> Any:
    """Return an array of ranks. Every rank of side input is less than those of the main input."""
    mask = 0 if is_side_input else _MAIN_INPUT_BIT << 8 * (RANK_BYTES - 1)
    if keeps_last and not is_side_input:
        mask = (1 << 8 * RANK_BYTES) - 1
    data = b"".join([(index ^ mask).to_bytes(RANK_BYTES, "big") for index in record_indexes])
    return np.frombuffer(data, ENTRY["rank"])


def find_main_input(ranks: Any) -> Any:
    """Return whether each of `ranks` is that of a row of the main input."""
    return np.frombuffer(ranks.tobytes(), np.uint8)[::RANK_BYTES] >= _MAIN_INPUT_BIT


def sort_ranks(ranks: Any, *groups: Any) -> Any:
    """Return the indexes of `ranks` in ascending order, within any `groups`."""
    high_words, low_words = np.frombuffer(ranks.tobytes(), ">u8").reshape(-1, 2).T
    return np.lexsort([low_words, high_words, *groups])


def format_addresses(ranks: Any, keeps_last: bool) -> Any:
    """Return an array with the start of the key of a message to each of `ranks`."""
    data = np.frombuffer(ranks.tobytes(), np.uint8)
    addresses = np.empty(len(ranks), f"S1,S{2 * RANK_BYTES},S1")
    addresses["f0"], addresses["f2"] = _MESSAGE_TAG, b"\t"
    addresses["f1"] = np.frombuffer(
        hexlify(bytes(~data if keeps_last else data)), addresses.dtype[1]
    )
    return addresses.view(f"S{ADDRESS_BYTES}")


def format_hash_address(hash_digits: str) -> bytes:
    """Return an address for a message that belongs to no row. It sorts after those of rows."""
    return f"s{hash_digits:0>{2 * RANK_BYTES}}\t".encode()


def pack_entries(entries: Any) -> pa.RecordBatch:
    entries["tag"], entries["tab"] = _ENTRY_TAG, b"\t"
    entries["bucket"] |= 0x80808080  # a tab in the first bytes would skew the partitions
    parts = entries.view(_ENTRY_PARTS)
    return pa.record_batch({name: concat_columns([parts[name]]) for name in (KEY, VALUE)})


def unpack_entries(batch: pa.RecordBatch) -> tuple[Any, pa.RecordBatch]:
    """Return the entries of the sorted `batch` as an array of ENTRY, and then its messages."""
    count = int(np.count_nonzero(get_edge_bytes(batch[KEY]) == ord(_ENTRY_TAG)))
    parts = np.empty(count, _ENTRY_PARTS)
    for name in KEY, VALUE:
        parts[name] = get_bytes(batch[name][:count]).view(_ENTRY_PARTS[name])
    return parts.view(ENTRY), batch[count:]


def serialize_value(value: tuple[Any, ...]) -> bytes:
    return pickle.dumps(tuple(value), 4)  # a named tuple would carry its class


def build_messages(
    addresses: Any, message_type: bytes, *details: Any, values: Sequence[bytes] = ()
) -> pa.RecordBatch:
    """Return a message for each of `addresses`. `details` are arrays."""
    keys = concat_columns([addresses, np.full(len(addresses), message_type), *details])
    column = pa.array(values, pa.binary()) if values else pa.repeat(b"", len(keys))
    return pa.record_batch({KEY: keys, VALUE: column})


def batch_messages(messages: Iterable[tuple[bytes, bytes]]) -> Iterator[pa.RecordBatch]:
    """Yield batches of `messages`, each of which is a key and a value."""
    for batch in batch_by_size(messages, lambda message: len(message[1])):
        yield pa.record_batch([pa.array(part, pa.binary()) for part in zip(*batch)], [KEY, VALUE])


# NumPy copies a structured item a field at a time, and an opaque one many times as fast.


def take_entries(entries: Any, indexes: Any) -> Any:
    return entries.view(f"V{ENTRY.itemsize}").take(indexes).view(ENTRY)


def concat_entries(*arrays: Any) -> Any:
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(ENTRY)
