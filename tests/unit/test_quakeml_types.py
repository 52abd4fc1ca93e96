"""Each type that earthquakes recognizes has its own member of QuakeML's enumeration."""

import pytest

from streamjobs.seismic import blast_labels, event_types
from streamjobs.seismic.reporting.quakeml_types import get_quakeml_type


@pytest.mark.parametrize(
    "event_type",
    [
        *("blast", "Explosão", "exploded mine", "esplosione", "Sprengung", "Dynamitage"),
        *("dynamitage soupçonné", "voladura", "PATLATMA", "Взрыв", "爆破", "ＢＬＡＳＴ", "ex"),
        *blast_labels._NOUNS,
    ],
)
def test_blast_words_are_explosions(event_type):
    assert get_quakeml_type(event_type) == "explosion"


@pytest.mark.parametrize(
    "event_type", ["Tir de carrière", "TIR DE CARRIERE", "tir_de_carrie\u0300re"]
)
def test_accents_do_not_change_the_type(event_type):
    assert get_quakeml_type(event_type) == "quarry blast"


def test_only_unspecific_names_are_other_events():
    names = event_types._OTHER_TYPES | event_types._OTHER_CODES
    other_names = {name for name in names if get_quakeml_type(name) == "other event"}
    assert other_names == {"otherevent", "duplicate"}
