"""Selects an event's origin and magnitude, for every format that has QuakeML's data model."""

from __future__ import annotations

from typing import NamedTuple

HEADER = [
    *("time", "latitude", "longitude", "depth", "mag", "magType"),
    *("type", "id", "updated", "place", "agency", "status"),
]
_REJECTED = "rejected"
_STATUS_RANKS = {"final": 3, "reviewed": 2, "confirmed": 1}  # any other is 0


class Origin(NamedTuple):
    public_id: str = ""
    status: str = ""  # QuakeML's evaluationStatus
    mode: str = ""  # QuakeML's evaluationMode
    time: str = ""
    hypocenter: tuple[str, ...] = ("", "", "")  # latitude, longitude, and depth in metres
    agency: str = ""
    creation_time: str = ""

    @property
    def is_provisional(self) -> bool:
        return self.status == "preliminary" or (self.mode == "automatic" and not self.status)


class Magnitude(NamedTuple):
    public_id: str = ""
    status: str = ""
    origin_id: str = ""
    value: str = ""
    magnitude_type: str = ""


class Event(NamedTuple):
    public_id: str
    event_type: str
    description: str
    creation_time: str
    origins: list[Origin]
    magnitudes: list[Magnitude]
    preferred_origin_id: str
    preferred_magnitude_id: str


def build_row(event: Event) -> list[str]:
    """Return the fields of HEADER. The status is "rejected" if the event does not count."""
    origin = _select_origin(event)
    magnitude = _select_magnitude(event, origin)
    latitude, longitude, depth = origin.hypocenter
    return [
        origin.time,
        latitude,
        longitude,
        depth and f"{depth} m",  # so that --depth-unit does not apply
        magnitude.value,
        magnitude.magnitude_type,
        event.event_type,
        event.public_id,
        event.creation_time or origin.creation_time,
        event.description,
        origin.agency,
        _REJECTED if event.event_type == "not existing" else origin.status,
    ]


def _select_origin(event: Event) -> Origin:
    """Return the preferred origin, or else the first of those with the most advanced status."""
    candidates = [origin for origin in event.origins if origin.status != _REJECTED]
    for origin in event.origins:
        if event.preferred_origin_id and origin.public_id == event.preferred_origin_id:
            # An analyst who rejects a false event leaves its earlier, provisional origins as is.
            candidates = [candidate for candidate in candidates if not candidate.is_provisional]
            if origin.status != _REJECTED or not candidates:
                return origin
    return max(
        candidates or event.origins,
        key=lambda origin: _STATUS_RANKS.get(origin.status, 0),
        default=Origin(),
    )


def _select_magnitude(event: Event, origin: Origin) -> Magnitude:
    """Return the preferred magnitude, or else the first of `origin`, or else the first.

    Only a rejected event gets a rejected one. That of a rejected origin is the last choice.
    """
    rejected_ids = {each.public_id for each in event.origins if each.status == _REJECTED}
    rejected_ids -= {"", origin.public_id}

    def rank_magnitude(magnitude: Magnitude) -> tuple[bool, ...]:
        return (
            magnitude.origin_id not in rejected_ids,
            magnitude.public_id == event.preferred_magnitude_id != "",
            magnitude.origin_id == origin.public_id != "",
        )

    candidates = event.magnitudes
    if origin.status != _REJECTED:
        candidates = [magnitude for magnitude in candidates if magnitude.status != _REJECTED]
    return max(candidates, key=rank_magnitude, default=Magnitude())
