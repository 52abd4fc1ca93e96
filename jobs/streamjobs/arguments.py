"""Parses command-line values. Each `parse_` function is an argparse ``type``."""

from __future__ import annotations

import codecs
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from streamjobs.io.file_globs import GlobValue, PerFileArgument

if TYPE_CHECKING:
    from fractions import Fraction

# Text before "=" that is never taken for the start of a value: it has a wildcard, or it ends in a
# file name's suffix or a slash.
_CERTAIN_GLOB = re.compile(r"[*?]|(\.[a-zA-Z]\w*|/)$")


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return min(int(text), sys.maxsize)


def parse_similarity(text: str) -> Fraction:
    """Return the number `text` exactly, so that 4 of 5 reaches 0.8."""
    from fractions import Fraction  # slow to import

    if not re.fullmatch(r"[0-9]?\.[0-9]{1,20}|[0-9]\.?", text) or not 0.5 <= Fraction(text) <= 1:
        raise ArgumentTypeError(f"{text!r} is not a number from 0.5 to 1")
    return Fraction(text)


def parse_delimiter(text: str) -> str:
    character = "\t" if text in ("\\t", "tab") else text
    if len(character) != 1 or character in '\r\n"':
        raise ArgumentTypeError(f"{text!r} is not one character (or '\\t'), other than a quote")
    return character


def parse_field_list(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(int(name) if name.isdecimal() else name for name in names):
        raise ArgumentTypeError(f"{text!r} is not a list of names or of numbers from 1")
    return names


def parse_pattern(text: str) -> re.Pattern[str]:
    if not text:
        raise ArgumentTypeError("an empty pattern matches no word")
    if posix := re.search(r"\[[^]]*(\[:[a-z]+:\])", text):
        raise ArgumentTypeError(f"Python has no classes like {posix[1]}: use \\w, \\d or a range")
    try:
        return re.compile(text)
    except (re.error, OverflowError) as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def parse_date_format(text: str) -> str:
    """Return `text` if it is a ``strptime`` format that has a year."""
    if not any(f"%{year}" in text for year in "YyG"):
        raise ArgumentTypeError(f"{text!r} needs a year, as in %d/%m/%Y")
    return text


def parse_encoding(text: str) -> str:
    if "=" not in text:  # `codecs` ignores punctuation
        with suppress(LookupError):
            "".encode(text)
            return codecs.lookup(text).name.removesuffix("-sig")
    raise ArgumentTypeError(f"{text!r} is not a text encoding")


def build_per_file_settings(option: str, parse_value: Callable[[str], Any]) -> dict[str, Any]:
    """Return the argparse settings that make `option` a list of PerFileArgument."""
    parse = partial(parse_per_file_argument, option, parse_value)
    return {"type": parse, "action": "append", "default": []}


def parse_per_file_argument(
    option: str, parse_value: Callable[[str], Any], text: str
) -> PerFileArgument:
    """Return each valid way to parse `text` as ``[GLOB=]VALUE``, with the longest glob first.

    >>> [tuple(each) for each in parse_per_file_argument("--a", str, "b=c=d").candidates]
    [('b=c', 'd'), ('b', 'c=d'), (None, 'b=c=d')]
    >>> [tuple(each) for each in parse_per_file_argument("--a", str, "b=*=d").candidates]
    [('b=*', 'd')]
    """
    candidates, errors = [], []
    for glob in [text[:index] for index in range(len(text) - 1, 0, -1) if text[index] == "="]:
        try:
            candidates.append(GlobValue(glob, parse_value(text[len(glob) + 1 :])))
        except ArgumentTypeError as error:
            errors += [error] if _CERTAIN_GLOB.search(glob) else []
    if any(_CERTAIN_GLOB.search(glob or "") for glob, _ in candidates):
        candidates = [each for each in candidates if _CERTAIN_GLOB.search(each.glob or "")]
        return PerFileArgument(option, tuple(candidates))
    try:
        candidates.append(GlobValue(None, parse_value(text)))
    except ArgumentTypeError as error:
        if not candidates:
            raise (errors[-1] if errors else error) from None
    return PerFileArgument(option, tuple(candidates))


def escape_leading_dashes(args: list[str], switches_with_values: Collection[str]) -> list[str]:
    """Return `args` in a form where argparse takes no value or path with a dash for a switch.

    >>> escape_leading_dashes(["--bbox", "-125,32,-114,42", "--", "-a.csv", "-"], ["--bbox"])
    ['--bbox=-125,32,-114,42', './-a.csv', '-']
    """
    result = []
    remaining_args = iter(args)
    for arg in remaining_args:
        if arg == "--":
            result += [
                f"./{path}" if path.startswith("-") and path != "-" else path
                for path in remaining_args
            ]
            break
        switch, equals, attached = arg.partition("=")
        if switch not in switches_with_values:
            result.append(arg)
            continue
        value = attached if equals else next(remaining_args, "--")
        if value == "--":  # most versions of argparse would drop it, and leave an empty list
            raise ValueError(f"argument {switch}: expected one argument")
        result += [f"{switch}={value}"] if value.startswith("-") else [switch, value]
    return result
