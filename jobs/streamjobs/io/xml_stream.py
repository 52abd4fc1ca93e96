"""Streams the elements of an XML document that may be larger than memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

_CHUNK_BYTES = 16 << 10
_DOCTYPE = re.compile(rb"[^<]*(?:<\?[^>]*>\s*)?<!DOCTYPE")


class ElementSizeError(Exception):
    """One element exceeds the caller's limit."""


def iter_children(
    stream: IO[bytes], depth: int, max_bytes: int
) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each element at `depth`, where the root is at 0, with batches of its children.

    Unlike ``iterparse``, this runs no Python code per element. Raises ElementSizeError if a child
    has more than about `max_bytes` of XML.

    >>> from io import BytesIO
    >>> batches = iter_children(BytesIO(b"<a><b/><c><d/><e/></c></a>"), 1, 100)
    >>> [(parent.tag, child.tag) for parent, children in batches for child in children]
    [('c', 'd'), ('c', 'e')]
    """
    builder = TreeBuilder()
    document = builder.start("document", {})  # gives access to the tree while it is incomplete
    parser = XMLParser(target=builder)
    pending_bytes = 0
    while chunk := stream.read(_CHUNK_BYTES):
        if not len(document) and _DOCTYPE.match(chunk):  # its entities could expand without limit
            raise ParseError("unexpected DOCTYPE")
        parser.feed(chunk)
        pending_bytes += len(chunk)
        for parent, children in _detach_children(document, depth + 1, is_complete=False):
            if children:
                pending_bytes = 0
            yield parent, children
        if pending_bytes > max_bytes:
            raise ElementSizeError
    parser.close()
    yield from _detach_children(document, depth + 1, is_complete=True)


def _detach_children(
    element: Element, depth: int, is_complete: bool
) -> Iterator[tuple[Element, list[Element]]]:
    """Remove and yield the complete children of the elements `depth` levels below `element`."""
    stop = None if is_complete else -1  # the parser may be inside the last child
    children = element[:stop]
    del element[:stop]
    if not depth:
        yield element, children
        return
    for child in children:
        yield from _detach_children(child, depth - 1, is_complete=True)
    if len(element):
        yield from _detach_children(element[0], depth - 1, is_complete=False)
