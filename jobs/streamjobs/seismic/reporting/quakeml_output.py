"""Serializes the rows of --events as QuakeML 1.2, with one line for each event."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal

from streamjobs.errors import JobError
from streamjobs.io.cache import BoundedCache
from streamjobs.io.days import DAY_SECONDS
from streamjobs.mapreduce.counters import TaskContext
from streamjobs.seismic.reporting import event_list, resource_ids
from streamjobs.seismic.reporting.event_rows import Point, parse_time
from streamjobs.seismic.reporting.quakeml_types import get_quakeml_type

HEADER = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<q:quakeml xmlns="http://quakeml.org/xmlns/bed/1.2" \
xmlns:q="http://quakeml.org/xmlns/quakeml/1.2">
<eventParameters publicID="{resource_ids.CATALOG_ID}">"""
FOOTER = "</eventParameters>\n</q:quakeml>"

_MAX_MAGNITUDE_TYPE_LENGTH = 32  # in the schema
_NO_ORIGIN_COUNTER = "written with no origin"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_UNSAFE_CHARACTER = re.compile("[&<>\0-\x1f\ud800-\udfff\ufffe\uffff]")
_POINT_FIELDS = [
    re.compile(rf"<(?:{tag}><value>|text>{tag}: )([^<]*)")
    for tag in ("time", "latitude", "longitude", "mag")
]


def _escape_text(text: str) -> str:
    """Escape `text`, and replace the characters that XML forbids with U+FFFD."""
    return _UNSAFE_CHARACTER.sub(lambda match: _ENTITIES.get(match[0], "\ufffd"), text)


class EventSerializer:
    """Serializes the events of one document."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._id_generator = resource_ids.ResourceIdGenerator()
        self._types = BoundedCache(get_quakeml_type)

    def serialize_event(self, event: dict[str, str]) -> str:
        """Return the element for `event`, which has the fields of --events by column name."""
        time, day = _convert_time(event)
        event_id = self._id_generator.generate_id(event["id"] or time.replace(":", ""))
        event_id = _escape_text(event_id)
        children, comments = [], {}
        # An origin must have an epicenter, and ObsPy reads the year -480 as 480.
        if event["latitude"] and 1 <= day <= date.max.toordinal():
            children.append(_serialize_origin(event, event_id + resource_ids.ORIGIN_SUFFIX, time))
        else:
            reason = "year outside 1 to 9999" if event["latitude"] else "no position"
            self._context.increment(_NO_ORIGIN_COUNTER, reason, 1)
            comments = {name: event[name] for name in ("latitude", "longitude")}
            comments |= {"time": time, "depth": _convert_depth(event["depth"])}
        if event["magnitude"]:
            children.append(_serialize_magnitude(event, event_id + resource_ids.MAGNITUDE_SUFFIX))
        if event_type := self._types[event["type"]]:
            children.append(f"<type>{event_type}</type>")
        if event["type"].lower() != event_type:
            comments["type"] = event["type"]
        if location := _escape_text(event["location"]):
            children.append(
                f"<description><text>{location}</text><type>region name</type></description>"
            )
        comments |= {"file": event["file"], "merged ids": event["merged_ids"]}
        children += [
            f"<comment><text>{name}: {_escape_text(text)}</text></comment>"
            for name, text in comments.items()
            if text
        ]
        return f'<event publicID="{event_id}">{"".join(children)}</event>'


def _convert_time(event: dict[str, str]) -> tuple[str, int]:
    """Return the time of `event` in UTC, and its day number. A date alone is not converted."""
    text = event["time"]
    time = parse_time(text)
    if time.zone == "":
        raise JobError(
            f"{event['file']} gives no time zone for {text}, and times in QuakeML are UTC: "
            "pass --input-timezone"
        )
    day, second = divmod(time.utc_seconds, DAY_SECONDS)
    if time.zone not in (None, "Z"):
        time_of_day = event_list.MINUTES[second // 60] + event_list.SECONDS[second % 60]
        text = f"{event_list.DATES[day]}{time_of_day}{time.fraction}Z"
    return text, day


def _convert_depth(kilometres: str) -> str:
    """Return the depth in metres. In binary, 1.001 * 1000 would be 1000.9999999999999."""
    return kilometres and f"{Decimal(kilometres).scaleb(3):f}"


def _serialize_origin(event: dict[str, str], origin_id: str, time: str) -> str:
    if "T" in time:
        time = f"<value>{time}</value>"
    else:
        time = (
            f"<value>{time}T00:00:00Z</value><lowerUncertainty>0</lowerUncertainty>"
            f"<upperUncertainty>{DAY_SECONDS}</upperUncertainty>"
        )
    depth = event["depth"] and f"<depth><value>{_convert_depth(event['depth'])}</value></depth>"
    return (
        f'<preferredOriginID>{origin_id}</preferredOriginID><origin publicID="{origin_id}">'
        f"<time>{time}</time><latitude><value>{event['latitude']}</value></latitude>"
        f"<longitude><value>{event['longitude']}</value></longitude>{depth}</origin>"
    )


def _serialize_magnitude(event: dict[str, str], magnitude_id: str) -> str:
    magnitude_type = _escape_text(event["magnitude_type"][:_MAX_MAGNITUDE_TYPE_LENGTH])
    return (
        f"<preferredMagnitudeID>{magnitude_id}</preferredMagnitudeID>"
        f'<magnitude publicID="{magnitude_id}"><mag><value>{event["magnitude"]}</value></mag>'
        f"{magnitude_type and f'<type>{magnitude_type}</type>'}</magnitude>"
    )


def read_points(lines: Iterable[str]) -> Iterator[Point]:
    """Yield the events in the `lines` of a document that this module has written."""
    for line in lines:
        if line.startswith("<event "):
            # A location is in a <text> element too, and may start like a comment.
            head, _, tail = line.partition("<description>")
            text = head + tail.partition("</description>")[2]
            matches = [pattern.search(text) for pattern in _POINT_FIELDS]
            time, latitude, longitude, magnitude = (match[1] if match else "" for match in matches)
            is_date = "<upperUncertainty>" in text
            yield time.partition("T")[0] if is_date else time, latitude, longitude, magnitude
