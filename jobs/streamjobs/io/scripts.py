"""The scripts that are written without spaces between words."""

from __future__ import annotations

_SPACELESS_RANGES = [
    "\u0e00-\u0eff",  # Thai and Lao
    "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f",  # Myanmar
    "\u1780-\u17ff",  # Khmer
    "\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf",  # the Tai scripts
    "\u1b00-\u1b7f\ua980-\ua9df",  # Balinese and Javanese
    "\u3041-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001aff0-\U0001b16f",  # kana
    "\u3105-\u312f\u31a0-\u31bf",  # Bopomofo
    "\u3005-\u3007\u3021-\u3029\u3031-\u3035\u3038-\u303c",  # Han numerals and iteration marks
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff",  # Han
    "\ua000-\ua48f",  # Yi
]
# The contents of a regular expression's character class. Some of the characters are punctuation.
SPACELESS_CHARACTERS = "".join(_SPACELESS_RANGES)
