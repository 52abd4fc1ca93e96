"""Decides whether a time zone fits an abbreviation that has no single UTC offset, such as IST."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache


def _parse_table(text: str) -> dict[str, list[float]]:
    entries = map(str.split, text.split(","))
    return {name: list(map(float, hours)) for name, *hours in entries}


# The UTC offsets, in hours, for which each abbreviation is used. The time zone database has these
# for some zones, so they are matched by offset only in a zone that it names by number, such as +06.
_DATABASE_ABBREVIATIONS = _parse_table("""
    ACDT 10.5, ACST 9.5, ADT -3, AST -4 3, BST 1 6 11, CAT 2, CDT -5 -4, CHST 10, CST -6 -5 8,
    EAT 3, EST -5, HDT -9, HKT 8, IDT 3, IST 1 2 3.5 5.5, MSK 3, MST -7 6.5 8, NDT -2.5,
    NST -3.5 5.75 8, PKT 5, PST -8 5 8, SAST 2, SST -11 8, WAT 1, WEST 1, WET 0
""")
_OTHER_ABBREVIATIONS = _parse_table("""
    AFT 4.5, ALMT 5 6, AMT -4 4, ART -3, AZOST 0, AZOT -1, AZT 4, BJT 8, BOT -4, BRST -2, BRT -3,
    BTT 6, CLST -3, CLT -4, COT -5, CT -6 -5, ECT -5, ET -5 -4, FJT 12, GET 4, GST 4, HAE -4,
    HAP -7, HLV -4 -4.5, HNE -5, HNP -8, HOA -3, ICT 7, IRDT 4.5, IRST 3.5, KGT 6, MEST 2, MET 1,
    MMT 6.5, MT -7 -6, MYT 8, NPT 5.75, NZT 12, OESZ 3, OEZ 2, PET -5, PGT 10, PHST 8, PT -8 -7,
    PYT -4 -3, SBT 11, SGT 8, SLST 5.5, TJT 5, TMT 5, TOT 13, TSI 3, TST 8, ULAT 8, UYT -3, UZT 5,
    VET -4 -4.5, VUT 11
""")
_ABBREVIATIONS = {**_DATABASE_ABBREVIATIONS, **_OTHER_ABBREVIATIONS}
_LOCAL_TIME_WORDS = ("LOCAL", "LOC", "LCL", "LST", "LDT", "LMT", "DST", "STD")
_REFERENCE_YEAR = 2025  # fixed, so that a result does not depend on the clock


def fits_zone(zone_text: str, zone: tzinfo, days: Iterable[int] = ()) -> bool:
    """Return whether `zone` may be meant by `zone_text`, at present or in the year of any `days`.

    >>> from zoneinfo import ZoneInfo
    >>> [fits_zone("IST", ZoneInfo(key)) for key in ("Asia/Kolkata", "Asia/Colombo", "UTC")]
    [True, True, False]
    """
    years = (date.fromordinal(min(max(day, 1), date.max.toordinal())).year for day in days)
    text = zone_text.strip().strip(" ()")
    return any(_fits_zone_in_year(text, zone, year) for year in {_REFERENCE_YEAR, *years})


@lru_cache(4096)
def _fits_zone_in_year(text: str, zone: tzinfo, year: int) -> bool:
    name = text.upper()
    if name not in _ABBREVIATIONS and (len(text) < 3 or text != name or name in _LOCAL_TIME_WORDS):
        return True  # it is not a zone's abbreviation
    for month in range(1, 13):
        time = datetime(year, month, 15, tzinfo=zone)
        zone_name = (time.tzname() or "").upper()
        hours = (time.utcoffset() or timedelta()) / timedelta(hours=1)
        if zone_name == name or hours in _OTHER_ABBREVIATIONS.get(name, ()):
            return True
        # Nothing contradicts an unknown abbreviation in a zone that has none of its own.
        if not zone_name.isalpha() and hours in _ABBREVIATIONS.get(name, [hours]):
            return True
    return False


def find_abbreviations_in_name(column_name: str) -> list[str]:
    """Return the abbreviations in `column_name`. One that may be a word must be in brackets.

    >>> [find_abbreviations_in_name(name) for name in ("time_ist", "Time (CAT)", "cat_time")]
    [['IST'], ['CAT'], []]
    """
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", column_name).upper()  # splits camelCase
    bracketed_words = re.findall("[A-Z]+", " ".join(re.findall(r"[(\[][^()\[\]]*", name)))
    return [
        word
        for word in re.findall(r"[^\W\d_]+", name)
        if word in _ABBREVIATIONS and (word in bracketed_words or re.fullmatch(".[SD]T", word))
    ]
