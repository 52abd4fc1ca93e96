"""Maps a catalog's event type to the EventType enumeration of QuakeML 1.2."""

from __future__ import annotations

import re

from streamjobs.seismic import event_types

_ENUMERATION = """
    not existing, not reported, earthquake, anthropogenic event, collapse, cavity collapse,
    mine collapse, building collapse, explosion, accidental explosion, chemical explosion,
    controlled explosion, experimental explosion, industrial explosion, mining explosion,
    quarry blast, road cut, blasting levee, nuclear explosion, induced or triggered event,
    rock burst, reservoir loading, fluid injection, fluid extraction, crash, plane crash,
    train crash, boat crash, other event, atmospheric event, sonic boom, sonic blast,
    acoustic noise, thunder, avalanche, snow avalanche, debris avalanche, hydroacoustic event,
    ice quake, slide, landslide, rockslide, meteorite, volcanic eruption
"""
# Patterns for other names, translations and agencies' codes, as `normalize_type` returns them.
# The first that matches applies.
_NON_EARTHQUAKE_PATTERNS = {
    "quarry blast": "quarry|carriere|^qb$",
    "nuclear explosion": "nuclear|^(nt|[ks]n)$",
    "chemical explosion": "^[ks]h$",
    "mining explosion": "^[ks]m$",
    "experimental explosion": "^[ks]x$",
    "explosion": f"{event_types.EXPLOSION_KEYWORDS}|^ex$",
    "rock burst": "^[ks]r$",
    "landslide": "erdrutsch|glissement|frana|^(ls|[ks]l)$",
    "rockslide": "rockfall|bergsturz|^rs$",
    "meteorite": "meteor|^[ks]c$",
    "building collapse": "^bc$",
    "thunder": "^th$",
    "other event": "",
}
_EARTHQUAKE_PATTERNS = {"induced or triggered event": "induced|triggered|^[ks]i$"}
_TYPES_BY_NAME = {
    event_types.normalize_type(name): name.strip() for name in _ENUMERATION.split(",")
}


def get_quakeml_type(event_type: str) -> str:
    """Return the member of the enumeration for `event_type`, or "" if it is blank or unknown.

    >>> [get_quakeml_type(name) for name in ("Ice_Quake", "qb", "duplicate", "Séisme", "ki", "lp")]
    ['ice quake', 'quarry blast', 'other event', 'earthquake', 'induced or triggered event', '']
    """
    name = event_types.normalize_type(event_type)
    if name in _TYPES_BY_NAME:
        return _TYPES_BY_NAME[name]
    is_other = event_types.is_non_earthquake(event_type)
    for member, pattern in (_NON_EARTHQUAKE_PATTERNS if is_other else _EARTHQUAKE_PATTERNS).items():
        if re.search(pattern, name):
            return member
    is_earthquake = "earthquake" in name or event_types.is_event_type(event_type, allow_codes=True)
    return "earthquake" if is_earthquake else ""
