"""Makes the earthquakes job read a small catalog as it would a large one."""

from contextlib import contextmanager
from unittest.mock import patch

from streamjobs.seismic.association import bundles
from streamjobs.seismic.columnar import buffers, bundle_encoder


@contextmanager
def use_small_buffers(block_bytes):
    with (
        patch.multiple(buffers, BUFFER_BYTES=1, MIN_BUFFER_BYTES=1),
        patch.multiple("streamjobs.io.blocks", BLOCK_BYTES=block_bytes),
        patch.object(bundle_encoder, "BUNDLE_BYTES", 300),
        patch.object(bundles, "_MIN_PENDING_CHARACTERS", 500),
    ):
        yield
