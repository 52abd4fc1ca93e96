"""Valid and unique QuakeML resource identifiers, in constant memory."""

from __future__ import annotations

import re
import struct
from hashlib import blake2b

from streamjobs.io.blocks import to_bytes

CATALOG_ID = "smi:local/catalog"
ORIGIN_SUFFIX, MAGNITUDE_SUFFIX = ";origin", ";magnitude"  # follow the id of their event
# The schema's pattern, within ASCII. A URI can have only one "#".
_VALID_ID = re.compile(
    r"(?!.*#.*#)(?:smi|quakeml):[^\W_][-\w.*()~']{2,}/[-\w.*()~'][-\w.*()+?~'=,;#/&]*", re.ASCII
)
_RESERVED_ID = re.compile(rf"(?:{ORIGIN_SUFFIX}|{MAGNITUDE_SUFFIX}|;\d+|^{CATALOG_ID})$")
_UNSAFE_BYTE = re.compile(rb"[^-\w.]")
_FILTER_BYTES = 32 << 20


class ResourceIdGenerator:
    """Keeps an id that is valid, and escapes any other. A repeated one gets the event's number.

    A Bloom filter finds the repeats, so among millions of ids a few get a needless number.

    >>> generator = ResourceIdGenerator()
    >>> [generator.generate_id(text) for text in ("smi:isc/1", "a b", "a b")]
    ['smi:isc/1', 'smi:local/event/a~20b', 'smi:local/event/a~20b;3']
    """

    def __init__(self) -> None:
        self._filter = bytearray(_FILTER_BYTES)
        self._event_count = 0

    def generate_id(self, event_id: str) -> str:
        self._event_count += 1
        if not _VALID_ID.fullmatch(event_id):
            escaped = _UNSAFE_BYTE.sub(lambda match: b"~%02X" % match[0][0], to_bytes(event_id))
            event_id = f"smi:local/event/{escaped.decode()}"
        if self._add_to_filter(event_id) and not _RESERVED_ID.search(event_id):
            return event_id
        return f"{event_id};{self._event_count}"

    def _add_to_filter(self, resource_id: str) -> bool:
        """Add `resource_id`, and return whether it is certainly new."""
        is_new = False
        for code in struct.unpack("<4I", blake2b(resource_id.encode(), digest_size=16).digest()):
            index, mask = (code >> 3) % _FILTER_BYTES, 1 << (code & 7)
            if not self._filter[index] & mask:
                self._filter[index] |= mask
                is_new = True
        return is_new
