"""Infers a column's role and time zone from its name."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from streamjobs.io import time_zones
from streamjobs.io.timestamps import normalize_letters
from streamjobs.seismic.magnitude_scales import SCALES, UNSPECIFIED_SCALE, is_moment_scale
from streamjobs.seismic.quantities import LENGTH_UNITS


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(normalize_letters(text).split())


_NAMES_BY_ROLE = {
    # A date, a time of day, or both: the values show which.
    "time": _parse_words("""
        date time datetime timestamp origintime eventtime eventdate origindate otime ot t0 datum
        zeit uhrzeit zeitpunkt herdzeit fecha hora fechahora data ora tempo dataora heure horario
        tarih tarihi saat saati zaman zamani tanggal tgl waktu jam tijd dato tid czas cas dags timi
        дата время
        ημερομηνία ώρα χρόνος 日付 日時 時刻 時間 年月日 发震时刻 发震时间 日期 时间 발생시각 날짜
        発生日 發震時間 lokalzeit ortszeit
    """),
    "year": _parse_words(
        "year yr yyyy yyy yy jahr año ano année anno yıl tahun jaar rok год έτος 年 년"
    ),
    "month": _parse_words("month mo mon mm monat mes mois mese ay bulan maand месяц μήνας 月 월"),
    "day": _parse_words("day dy dd da tag día jour giorno gün hari dag день ημέρα 日 일"),
    "hour": _parse_words("hour hr hh ho h stunde час 時 时"),
    "minute": _parse_words("minute min mn mi minuto dakika menit минута 分"),
    "second": _parse_words(
        "second sec ss ssss se sekunde segundo seconde secondo saniye detik секунда 秒"
    ),
    "magnitude": _parse_words("""
        magnitude mag magn magnitud magnitudo magnituda prefmag büyüklük stärke richter m
        магнитуда μέγεθος マグニチュード 震级 規模 규모
    """).union(SCALES),
    "latitude": _parse_words("""
        latitude lat latitud latitudine breite breitengrad enlem lintang широта πλάτος 緯度 纬度
        위도 breidd
    """),
    "longitude": _parse_words("""
        longitude lon long lng longitud longitudine länge längengrad boylam bujur долгота μήκος
        経度 经度 經度 경도 lengd
    """),
    "depth": _parse_words("""
        depth dep der derinlik profundidad profundidade profondeur profondita prof tiefe kedalaman
        глубина βάθος 深度 深さ 깊이
    """),
    "status": _parse_words("status evaluationstatus quality"),
    "type": _parse_words("type eventtype etype evtype et typ ereignistyp tipo tip tür jenis тип"),
    "id": _parse_words("id eventid evid eqid publicid earthquakeid quakeid unid identifier kodu"),
}
# For these, one word in a longer name is enough: PAGER_lat is a latitude, but station_id is no id.
_KEYWORD_ROLES = ("time", "magnitude", "latitude", "longitude", "depth")
_UTC_WORDS = _parse_words("utc gmt ut tu z universal")
_LOCAL_WORDS = _parse_words("""
    local lokal locale lokalzeit ortszeit yerel setempat местное τοπική lt cet cest mez mesz eet
    wib jst kst ist nzst nzdt aest aedt pst pdt mst cst est edt
""")
_SCALES_BY_WORD = {  # in the name of a magnitude column
    **SCALES,
    **dict.fromkeys(("moment", "momento"), "Mw"),
    **dict.fromkeys(("local", "locale", "richter"), "ML"),
    **{"body": "mb", "surface": "Ms", "duration": "Md"},
}
_STOP_WORDS = (
    _UTC_WORDS
    | _LOCAL_WORDS
    | _parse_words("""
    event evento ev eq earthquake quake origin origine origen oluş of de del la pref preferred
    properties value deg degrees epicenter epicentre wgs84 def d evenement deprem
""")
)
# With one of these, a name such as "mag error" describes another column.
_ATTRIBUTE_WORDS = _parse_words("""
    type typ tipo tip error err unc uncertainty sigma std nst stations source author agency count
    zone offset station sd stdev stddev sig diff
""")
_UPDATED = re.compile(
    "updat|(?<!un)modif|(?<!un)(?<!p)revis|actualiz|atualiz|aktualis|aggiorn|guncel|miseajour|lddate"
)
# With one of these, a name such as "Modified Mercalli" or "Revised depth" is not that of a time.
_NON_TIME_WORDS = _parse_words("mercalli intensity intensidad mmi by").union(
    *(_NAMES_BY_ROLE[role] - {"m", "ms", "der"} for role in _KEYWORD_ROLES if role != "time")
)
_MAGNITUDE_TYPE_NAME = re.compile(
    "(mag[a-z]*|m)(type?|scale)|magt|(type?|tipo?|scale)(de|di|of)?mag[a-z]*"
)
_LOCATION_WORDS = _parse_words("""
    place location locality region localización localização localidad ubicación referencia lugar
    lieu localisation località luogo ort yer lokasi wilayah регион место 位置 参考位置 震央地名 위치
""")
_WEAK_LOCATION_WORDS = _parse_words("epicenter epicentre epicentro area zona remark description")
_LOCATION_STOP_WORDS = _parse_words("event name geográfica geographic epicentral flynn properties")
_OTHER_TIME = re.compile("creat|download|publish|insert|retriev|export|review")
_NAME_PREFIXES = _parse_words("event origin earthquake oluş deprem")

EXACT_MATCH_RANK = 6  # of a name that gives its role and nothing else
KEYWORD_MATCH_RANK = 3
UTC_ZONE, NO_ZONE, LOCAL_ZONE = 1, 0, -1  # in order of preference
_ZONE_BONUS = {UTC_ZONE: 4, NO_ZONE: 0, LOCAL_ZONE: -2}


class ColumnRole(NamedTuple):
    """What a column's name says about its values."""

    role: str = ""
    rank: int = 0  # of several columns with one role, the highest wins
    zone: int = NO_ZONE
    scale: str = ""  # of a magnitude, if the name gives one, such as "Mw"
    utc_offset: int | None = None  # in seconds, if the name determines it


def is_name_prefix(word: str) -> bool:
    """Return whether `word` can only be the start of a longer name, as "event" can."""
    return normalize_letters(word) in _NAME_PREFIXES


def _normalize_name(name: str) -> str:
    return normalize_letters(re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200]))  # splits camelCase


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def find_length_unit(name: str) -> str:
    """Return the unit of length in the column `name`, or "".

    >>> [find_length_unit(name) for name in ("Depth (mi)", "depth_m", "DepthInFeet", "Depth")]
    ['mi', 'm', 'ft', '']
    """
    words = _split_words(_normalize_name(name))[1:]
    return next((LENGTH_UNITS[word] for word in words if word in LENGTH_UNITS), "")


def is_magnitude_type_name(name: str) -> bool:
    """Return whether the column `name` is like ``magType`` or ``Tipo Mag.``."""
    words = _split_words(_normalize_name(name))
    return any(_MAGNITUDE_TYPE_NAME.fullmatch("".join(words[i:])) for i in range(len(words)))


def rank_location_name(name: str) -> int:
    """Return how well the column `name` fits the name of a place or region, or 0 if it does not.

    >>> [rank_location_name(name) for name in ("EventLocationName", "remark", "locationSource")]
    [2, 1, 0]
    """
    words = _split_words(_normalize_name(name))
    stem = "".join(word for word in words if word not in _LOCATION_STOP_WORDS)
    stem = stem.removeprefix("event").removesuffix("name")
    return 2 if stem in _LOCATION_WORDS else int(stem in _WEAK_LOCATION_WORDS)


def _find_scale(stem: str, words: list[str]) -> str:
    """Return the scale in the name of a magnitude column, or ""."""
    scale = next((_SCALES_BY_WORD[word] for word in [stem, *words] if word in _SCALES_BY_WORD), "")
    return scale or (UNSPECIFIED_SCALE if stem == "m" else "")


@lru_cache(4096)
def infer_role(name: str) -> ColumnRole:
    """Return what the column `name` says. Its role is "" if it is not recognized.

    >>> [infer_role(name).role for name in ("PAGER_prefMag", "magType", "Fecha UTC", "Last Update")]
    ['magnitude', '', 'time', 'updated']
    """
    text = _normalize_name(name)
    words = _split_words(text)
    if _UPDATED.search("".join(words)) and _NON_TIME_WORDS.isdisjoint(words):
        return ColumnRole("updated", 1)
    if _OTHER_TIME.search("".join(words)):
        return ColumnRole("other time")
    if words in (["event"], ["evento"]):
        return ColumnRole("id")
    if words in (["utc"], ["gmt"]):
        return ColumnRole("time", EXACT_MATCH_RANK + _ZONE_BONUS[UTC_ZONE], UTC_ZONE, utc_offset=0)
    offset = time_zones.find_offset_in_name(unicodedata.normalize("NFKC", text).replace("−", "-"))
    if offset is None:
        zone = NO_ZONE if _LOCAL_WORDS.isdisjoint(words) else LOCAL_ZONE
    else:
        zone = LOCAL_ZONE if offset else UTC_ZONE
    bonus = _ZONE_BONUS[zone] + (1 if "pref" in text else 0)
    words_without_unit = _split_words(re.sub(r"[(\[].*|/.*", "", text))
    stem = "".join(word for word in words_without_unit if word not in _STOP_WORDS)
    for role, names in _NAMES_BY_ROLE.items():
        if stem in names:
            scale = _find_scale(stem, words) if role == "magnitude" else ""
            penalty = 1 if scale or stem == "quality" else 0  # "mag" is before "ML"
            return ColumnRole(role, EXACT_MATCH_RANK + bonus - penalty, zone, scale, offset)
    if len(words) == 2 and words[0] in _NAMES_BY_ROLE["depth"] and words[1] in LENGTH_UNITS:
        return ColumnRole("depth", EXACT_MATCH_RANK - 1)
    if _ATTRIBUTE_WORDS.isdisjoint(words):
        keywords = [word for word in words if len(word) > 2 or word > "~"]
        for word in words:
            if word > "\u3000":  # Chinese and Japanese put no spaces in a name, and the noun last
                keywords += [word[-length:] for length in (2, 3) if len(word) > length]
        for role in _KEYWORD_ROLES:
            if not _NAMES_BY_ROLE[role].isdisjoint(keywords):
                scale = _find_scale(stem, words) if role == "magnitude" else ""
                return ColumnRole(role, KEYWORD_MATCH_RANK + bonus, zone, scale, offset)
        if words and is_moment_scale(scale := SCALES.get(words[0], "")):  # as in Mw_GCMT
            return ColumnRole("magnitude", KEYWORD_MATCH_RANK - 1, zone, scale, offset)
    return ColumnRole("", 0, zone, "", offset)
