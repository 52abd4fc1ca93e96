"""Reads QuakeML incrementally, as one row for each event."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from streamjobs.errors import JobError
from streamjobs.io import timestamp_columns
from streamjobs.io.days import DAY_SECONDS
from streamjobs.seismic.readers.event_model import HEADER, Event, Magnitude, Origin, build_row

_CREATION_TIME = "creationInfo/creationTime"
_USED_EVENT_CHILDREN = {
    *("origin", "magnitude", "type", "description", "creationInfo", "comment"),
    *("preferredOriginID", "preferredMagnitudeID"),
}
_ORIGIN_TAGS = "time", "latitude", "longitude", "depth"
_UNDECODABLE_BYTE = re.compile("[\udc80-\udcff]")
_FEED_LENGTH = 1 << 16  # the whole file may be one line, and so one block


class _EventParser:
    """Builds a tree for each event, without namespaces and unused elements such as picks."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._events: list[Element] = []
        self._builder = TreeBuilder()
        self._open_tags: list[str] = []
        self._tree_depth = 0  # how many of the open elements are in the event's tree
        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._add_text
        parser.StartDoctypeDeclHandler = self._reject_doctype

    def feed_text(self, text: str, is_final: bool = False) -> list[Element]:
        """Parse `text`, and return the events that end in it."""
        try:
            self._parser.Parse(text, is_final)
        except expat.ExpatError as error:
            raise JobError(f"{self._file_name} is truncated or damaged XML: {error}") from None
        events, self._events = self._events, []
        return events

    def _reject_doctype(self, *_: object) -> None:
        raise JobError(
            f"{self._file_name} has a DOCTYPE, which QuakeML never needs: entities are not allowed"
        )

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        namespace, _, tag = name.rpartition(" ")
        if not self._open_tags and tag != "quakeml":
            raise JobError(f"{self._file_name} is XML, but not QuakeML: its root is <{tag[:40]}>")
        depth = len(self._open_tags) - 2  # below quakeml and eventParameters
        self._open_tags.append(tag)
        if depth != self._tree_depth or (namespace and "quakeml.org" not in namespace):
            return
        if depth == 0:
            is_used = tag == "event"
        else:
            is_used = tag in _USED_EVENT_CHILDREN if depth == 1 else tag != "arrival"
        if is_used:
            self._tree_depth += 1
            self._builder.start(tag, attributes)

    def _add_text(self, text: str) -> None:
        if self._tree_depth == len(self._open_tags) - 2 > 1:
            self._builder.data(text)

    def _end_element(self, _: str) -> None:
        tag = self._open_tags.pop()
        if self._tree_depth == len(self._open_tags) - 1 > 0:
            self._tree_depth -= 1
            element = self._builder.end(tag)
            if not self._tree_depth:
                self._events.append(element)
                self._builder = TreeBuilder()


def _get_text(element: Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())


def _convert_origin(origin: Element) -> Origin:
    time, *hypocenter = (_get_text(origin, f"{tag}/value") for tag in _ORIGIN_TAGS)
    if _get_text(origin, "time/upperUncertainty") == str(DAY_SECONDS):  # a date alone
        time = time.removesuffix("T00:00:00Z")
    if ":" in time and not timestamp_columns.get_zone_text(time):
        time += "Z"  # QuakeML's times are in UTC
    return Origin(
        origin.get("publicID", "").strip(),
        _get_text(origin, "evaluationStatus").lower(),
        _get_text(origin, "evaluationMode").lower(),
        time,
        tuple(hypocenter),
        _get_text(origin, "creationInfo/agencyID") or _get_text(origin, "creationInfo/author"),
        _get_text(origin, _CREATION_TIME),
    )


def _parse_comments(event: Element) -> Origin:
    """Return the values that `reporting.quakeml_output` writes where an origin would be invalid."""
    texts = (_get_text(comment, "text").partition(": ") for comment in event.findall("comment"))
    values = {name: value for name, _, value in texts}
    time, *hypocenter = (values.get(tag, "") for tag in _ORIGIN_TAGS)
    return Origin(time=time, hypocenter=tuple(hypocenter))


def _convert_magnitude(magnitude: Element) -> Magnitude:
    return Magnitude(
        magnitude.get("publicID", "").strip(),
        _get_text(magnitude, "evaluationStatus").lower(),
        *(_get_text(magnitude, path) for path in ("originID", "mag/value", "type")),
    )


def _convert_event(event: Element) -> list[str]:
    return build_row(
        Event(
            event.get("publicID", ""),
            _get_text(event, "type"),
            _get_text(event, "description/text"),
            _get_text(event, _CREATION_TIME),
            list(map(_convert_origin, event.findall("origin"))) or [_parse_comments(event)],
            list(map(_convert_magnitude, event.findall("magnitude"))),
            _get_text(event, "preferredOriginID"),
            _get_text(event, "preferredMagnitudeID"),
        )
    )


def read_rows(blocks: Iterable[str], file_name: str) -> Iterator[list[str]]:
    """Yield HEADER, and then a row for each event."""
    parser = _EventParser(file_name)
    yield HEADER
    for index, block in enumerate(blocks):
        text = _UNDECODABLE_BYTE.sub("\ufffd", block if index else block.lstrip())
        for start in range(0, len(text), _FEED_LENGTH):
            yield from map(_convert_event, parser.feed_text(text[start : start + _FEED_LENGTH]))
    yield from map(_convert_event, parser.feed_text("", is_final=True))
