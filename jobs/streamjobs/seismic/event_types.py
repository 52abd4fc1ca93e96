"""Which event types are earthquakes."""

from __future__ import annotations

import re
from functools import lru_cache

from streamjobs.io.timestamps import normalize_letters


@lru_cache(4096)
def normalize_type(event_type: str) -> str:
    """Return `event_type` case-folded, and without accents, spaces, underscores or hyphens."""
    return re.sub(r"[\s_-]", "", normalize_letters(event_type))


def _parse_types(comma_separated: str) -> frozenset[str]:
    return frozenset(normalize_type(comma_separated).split(","))


_EARTHQUAKE_TYPES = _parse_types("""
    earthquake, induced or triggered event, induced earthquake, triggered earthquake, induced,
    triggered, reservoir loading, fluid injection, fluid extraction,
    erdbeben, séisme, sismo, terremoto, deprem, землетрясение
""")
# The ISC's codes are k (known), s (suspected), f (felt) or d (damaging), and then e (earthquake)
# or i (induced). The others are those of the Californian data centres.
_EARTHQUAKE_CODES = _parse_types("ke, se, fe, de, ki, si, eq, le, re, ts")
# QuakeML's other types; then those that agencies have added; then translations.
_OTHER_TYPES = _parse_types("""
    not existing, anthropogenic event, collapse, cavity collapse, mine collapse,
    building collapse, explosion, accidental explosion, chemical explosion,
    controlled explosion, experimental explosion, industrial explosion, mining explosion,
    quarry blast, road cut, blasting levee, nuclear explosion, rock burst, crash, plane crash,
    train crash, boat crash, other event, atmospheric event, sonic boom, sonic blast,
    acoustic noise, thunder, avalanche, snow avalanche, debris avalanche, hydroacoustic event,
    ice quake, slide, landslide, rockslide, meteorite, volcanic eruption,
    quarry, blast, meteor, meteor impact, rockfall, duplicate,
    sprengung, erdrutsch, bergsturz, tir de carrière, glissement de terrain, voladura,
    esplosione, frana, explosão, patlatma, взрыв
""")
_OTHER_CODES = _parse_types("qb, ex, nt, ls, rs, bc, th") | {
    # Meteoritic, chemical, landslide, mining, nuclear, rock burst and experimental, at the ISC.
    certainty + cause
    for certainty in "ks"
    for cause in "chlmnrx"
}
EXPLOSION_KEYWORDS = "blast|explo[sd]|esplos|sprengung|dynamitage|voladura|patlat|взрыв|爆"
_OTHER_KEYWORD = re.compile(f"{EXPLOSION_KEYWORDS}|quarry|nuclear|duplicat")
_EARTHQUAKE_KEYWORD = re.compile("earthquake|induced|triggered")
_UNSPECIFIED = re.compile(r"|notreported|m[\w()]{0,5}")  # "Type" may be the magnitude type


def is_non_earthquake(event_type: str) -> bool:
    """Return whether `event_type` is known to be something other than an earthquake.

    >>> [is_non_earthquake(t) for t in ("Probable_Quarry_Blast", "kn", "induced earthquake", "ML")]
    [True, True, False, False]
    """
    name = normalize_type(event_type)
    return name in _OTHER_TYPES or name in _OTHER_CODES or bool(_OTHER_KEYWORD.search(name))


def is_unknown_type(event_type: str) -> bool:
    """Return whether `event_type` is specified, but is in none of the lists."""
    name = normalize_type(event_type)
    return not (
        name in _EARTHQUAKE_TYPES
        or name in _EARTHQUAKE_CODES
        or _EARTHQUAKE_KEYWORD.search(name)
        or _UNSPECIFIED.fullmatch(name)
        or is_non_earthquake(event_type)
    )


def is_event_type(field: str, allow_codes: bool) -> bool:
    """Return whether `field` is a known type's name or, with `allow_codes`, a code or a phrase."""
    name = normalize_type(field)
    if allow_codes and (name in _EARTHQUAKE_CODES or is_non_earthquake(field)):
        return True
    return name in _EARTHQUAKE_TYPES or name in _OTHER_TYPES
