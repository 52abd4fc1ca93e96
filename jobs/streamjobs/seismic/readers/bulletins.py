"""Reads ndk, ISF and the other bulletin formats with ObsPy, as one row for each event."""

from __future__ import annotations

import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from streamjobs.errors import JobError, describe_error
from streamjobs.io.blocks import split_lines, to_bytes
from streamjobs.seismic.readers.event_model import HEADER, Event, Magnitude, Origin, build_row

_MAX_FILE_SIZE = 8 << 20  # ObsPy loads a whole file, in some fifty times its size
_NDK_LINES_PER_EVENT, _NDK_EVENTS_PER_BATCH = 5, 500
_ISF_ORIGIN_LINE = re.compile(r"^\d{4}/[ \d]\d/[ \d]\d [ \d]\d:.*", re.MULTILINE)
_ISF_TYPE_CODE = slice(115, 117)  # of an origin line
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # ObsPy's differ in every run


def read_rows(
    blocks: Iterable[str], file_name: str, obspy_format: str, format_description: str
) -> Iterator[list[str]]:
    """Yield QuakeML's header, and then a row for each event."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from obspy import read_events
    except ImportError:
        raise JobError(
            f"{file_name} is {format_description} file, which needs ObsPy: run pip install "
            '".[obspy]" in the checkout, and give the file from that machine'
        ) from None
    yield HEADER
    texts = _batch_ndk(blocks) if obspy_format == "NDK" else [_read_whole_file(blocks, file_name)]
    for text in texts:
        if obspy_format == "SC3ML" and "<!DOCTYPE" in text:
            raise JobError(f"{file_name} has a DOCTYPE: entities are not allowed")
        with tempfile.NamedTemporaryFile() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            file.write(to_bytes(text))
            file.flush()
            try:
                events = read_events(file.name, format=obspy_format, check_compression=False)
            except Exception as error:
                raise JobError(
                    f"ObsPy cannot read {file_name}: {describe_error(error)[:200]}"
                ) from error
        # ObsPy skips an invalid ndk event.
        if obspy_format == "NDK" and len(events) * _NDK_LINES_PER_EVENT != text.count("\n"):
            raise JobError(f"{file_name} has an event that ObsPy cannot read")
        if obspy_format == "IMS10BULLETIN":
            _apply_prime_origins(events, text)
        yield from map(_convert_event, events)


def _batch_ndk(blocks: Iterable[str]) -> Iterator[str]:
    lines = (line for block in blocks for line in split_lines(block) if line.strip())
    while batch := list(islice(lines, _NDK_LINES_PER_EVENT * _NDK_EVENTS_PER_BATCH)):
        yield "\n".join(batch) + "\n"


def _read_whole_file(blocks: Iterable[str], file_name: str) -> str:
    text = ""
    for block in blocks:
        text += block
        if len(text) > _MAX_FILE_SIZE:
            raise JobError(
                f"{file_name} has more than {_MAX_FILE_SIZE >> 20} MiB, the limit for its format: "
                "download it in parts, or as QuakeML or CSV"
            )
    return text


def _apply_prime_origins(events: Any, text: str) -> None:
    """Give the `events` of the ISF `text` their prime origin's type and its author's magnitude.

    ObsPy keeps a type only if all origins agree on it, and prefers no magnitude.
    """
    from obspy.io.iaspei.core import EVENT_TYPE_CERTAINTY

    lines = (match[0] for match in _ISF_ORIGIN_LINE.finditer(text))
    for event in events:
        for origin, line in zip(event.origins, lines):
            if origin.resource_id != event.preferred_origin_id:
                continue
            event.event_type = EVENT_TYPE_CERTAINTY[line[_ISF_TYPE_CODE].strip().lower()][0]
            magnitudes = [each for each in event.magnitudes if _has_same_author(each, origin)]
            if magnitudes:
                event.preferred_magnitude_id = max(magnitudes, key=_is_moment_magnitude).resource_id


def _has_same_author(magnitude: Any, origin: Any) -> bool:
    if _get_agency(magnitude) and _get_agency(origin):
        return _get_agency(magnitude) == _get_agency(origin)
    return bool(magnitude.origin_id == origin.resource_id)


def _is_moment_magnitude(magnitude: Any) -> bool:
    return _get_text(magnitude, "magnitude_type").lower().startswith("mw")


def _get_text(item: Any, attribute: str) -> str:
    value = getattr(item, attribute, None)
    return "" if value is None else str(value)


def _get_agency(item: Any) -> str:
    return _get_text(item.creation_info, "agency_id") or _get_text(item.creation_info, "author")


def _convert_origin(origin: Any) -> Origin:
    return Origin(
        _get_text(origin, "resource_id"),
        _get_text(origin, "evaluation_status"),
        _get_text(origin, "evaluation_mode"),
        _get_text(origin, "time"),
        tuple(_get_text(origin, name) for name in ("latitude", "longitude", "depth")),
        _get_agency(origin),
    )


def _convert_magnitude(magnitude: Any) -> Magnitude:
    names = "resource_id", "evaluation_status", "origin_id", "mag", "magnitude_type"
    return Magnitude(*(_get_text(magnitude, name) for name in names))


def _convert_event(event: Any) -> list[str]:
    # A centroid is the middle of the rupture, in time too. Other catalogs give its start.
    origins = [origin for origin in event.origins if origin.origin_type != "centroid"]
    return build_row(
        Event(
            _UUID.split(str(event.resource_id))[-1].lstrip("/"),
            _get_text(event, "event_type"),
            _get_text(next(iter(event.event_descriptions), None), "text"),
            "",  # ObsPy would give the time at which it read the file
            list(map(_convert_origin, origins or event.origins)),
            list(map(_convert_magnitude, event.magnitudes)),
            _get_text(event, "preferred_origin_id"),
            _get_text(event, "preferred_magnitude_id"),
        )
    )
