"""Splits text into words for wordcount.

`WordRule.split_tokens` processes all of the text, so it does as little as possible. Normalization
is left to `WordRule.extract_words`, which runs once for each distinct token.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain, islice

from streamjobs.io.blocks import read_text, split_lines, to_bytes
from streamjobs.io.cache import BoundedCache
from streamjobs.io.patterns import is_token_local
from streamjobs.io.segmenter import segment_text

NGRAM_DELIMITER = "\r"  # a word may contain spaces, but a block never contains CR
INNER_LINE_END = "\r"  # ends a line that is not its record's last, where records are marked
_MAX_NGRAM_LIST_CHARACTERS = 1 << 20
_MAX_UNHASHED_NGRAM_CHARACTERS = 128
_normalize_nfc = partial(unicodedata.normalize, "NFC")

# The apostrophe, and the zero-width joiners of Persian and Indic scripts, count only inside a word.
_JOINERS = "'\u200c\u200d"
_OUTER_JOINERS = re.compile(f"[{_JOINERS}](?:(?<![^ \n].)|(?![^ \n{_JOINERS}]))[{_JOINERS}]*")


def _translate_character(code_point: int) -> str | None:
    """Return the character to keep in a word, a space for punctuation, or None to delete it."""
    character = chr(code_point)
    if character == "’":
        return "'"
    if character == "\xad" or "\ufe00" <= character <= "\ufe0f":
        return None  # soft hyphens and variation selectors affect only the display
    category = unicodedata.category(character)
    # A surrogate (Cs) is a byte that is not UTF-8, most likely a letter in another encoding.
    is_kept = category[0] in "LMN" or category == "Cs" or character in _JOINERS + "\n"
    return character if is_kept else " "


_TRANSLATION_TABLE = BoundedCache(_translate_character)


def _fold_case(text: str) -> str:
    return _normalize_nfc(_normalize_nfc(text).casefold())


def _remove_punctuation(text: str) -> str:
    """Replace the punctuation and symbols in `text` with spaces.

    >>> _remove_punctuation("'tis—_it’s_ a''b").split()
    ['tis', "it's", 'a', 'b']
    """
    return _normalize_nfc(_OUTER_JOINERS.sub(" ", text.translate(_TRANSLATION_TABLE)))


def _flatten_with_counts(groups: list[list[str]], counts: list[int]) -> tuple[list[str], list[int]]:
    """Return the items of all `groups`, and for each item the count of its group."""
    item_counts = [count for group, count in zip(groups, counts) for _ in group]
    return list(chain.from_iterable(groups)), item_counts


def _join_ngrams(
    words_by_line: Iterable[list[str]], length: int, text_length: int
) -> Iterable[str]:
    """Return the n-grams of `length` words: a list or, if `text_length` is large, an iterator."""
    if text_length * length > _MAX_NGRAM_LIST_CHARACTERS:
        return (
            NGRAM_DELIMITER.join(words[start : start + length])
            for words in words_by_line
            for start in range(len(words) - length + 1)
        )
    # The same n-grams, with no Python bytecode per word: zip shifted copies of each line.
    ngrams: list[str] = []
    for words in words_by_line:
        if len(words) >= length:
            shifted_copies = [words[offset:] for offset in range(length)]
            ngrams += map(NGRAM_DELIMITER.join, zip(*shifted_copies))
    return ngrams


def _drop_duplicate_ngrams(ngrams: Iterable[str]) -> Iterator[str]:
    """Yield the first of the `ngrams` that print alike, as ("a b", "c") and ("a", "b c") do.

    Only the digest of a long n-gram is stored, so memory does not grow with its length.
    """
    seen: set[str | bytes] = set()
    for ngram in ngrams:
        text = ngram.replace(NGRAM_DELIMITER, " ")
        is_long = len(text) > _MAX_UNHASHED_NGRAM_CHARACTERS
        if (key := sha256(to_bytes(text)).digest() if is_long else text) not in seen:
            seen.add(key)
            yield ngram


@dataclass(frozen=True)
class WordRule:
    """Defines a word. By default, words are separated by whitespace and normalized to NFC."""

    ignore_case: bool = False
    letters_only: bool = False  # punctuation also separates words
    pattern: re.Pattern[str] | str | None = None  # words are its matches
    delimiter: str | None = None  # this and LF are all that separates words
    segment: bool = False  # words are those that ICU finds in each token

    @property
    def splits_tokens(self) -> bool:
        """Whether `normalize_text` may turn a token into several words, or into none."""
        return self.letters_only or self.segment

    @property
    def splits_at_whitespace(self) -> bool:
        """Whether no word can contain whitespace."""
        return self.pattern is None and not self.delimiter

    @cached_property
    def _compiled_pattern(self) -> re.Pattern[str]:
        pattern = re.compile(self.pattern or "")
        if self.ignore_case:
            return re.compile(pattern.pattern, pattern.flags | re.IGNORECASE)
        return pattern

    @property
    def is_separable(self) -> bool:
        """Whether text can be split at certain bytes first, and each part passed to this rule."""
        if type(self) is not WordRule:
            return False
        if self.delimiter:  # a byte that is not UTF-8 on its own may be part of a character
            return not self.splits_tokens and not re.search("[\ud800-\udfff]", self.delimiter)
        if self.pattern is None:
            return True
        return not self.splits_tokens and is_token_local(self._compiled_pattern)

    def split_tokens(self, block: str) -> list[str]:
        """Return the non-empty tokens of `block`, which are not yet normalized."""
        if self.delimiter:
            return list(filter(None, block.replace(self.delimiter, "\n").split("\n")))
        if self.pattern is None:
            return block.split()
        # Match each line separately, so that the result does not depend on block boundaries.
        pattern, lines = self._compiled_pattern, split_lines(_normalize_nfc(block))
        if pattern.groups:  # findall would return the groups instead of the whole match
            tokens = [match[0] for line in lines for match in pattern.finditer(line)]
        else:
            tokens = list(chain.from_iterable(map(pattern.findall, lines)))
        return list(filter(None, tokens))

    def resplit_tokens(self, block: str, counts: list[int]) -> tuple[list[str], list[int]]:
        """Return the tokens in the lines of `block`, and for each the count of its line."""
        lines = split_lines(block)
        if self.pattern is None and self.split_tokens(block) == lines:
            return lines, counts
        return _flatten_with_counts([self.split_tokens(line + "\n") for line in lines], counts)

    def extract_words(self, tokens: list[str], counts: list[int]) -> tuple[list[str], list[int]]:
        """Return the normalized words in `tokens`, and for each the count of its token.

        >>> rule = WordRule(ignore_case=True, letters_only=True)
        >>> rule.extract_words(["Maße—MASSE", "..."], [3, 1])
        (['masse', 'masse'], [3, 3])
        """
        text = "\n".join(tokens)
        if text.isascii() and not (self.ignore_case or self.splits_tokens):
            return tokens, counts
        normalized = self.normalize_text(text).split("\n")
        if not self.splits_tokens:
            return normalized, counts
        return _flatten_with_counts(list(map(str.split, normalized)), counts)

    def extract_ngrams(
        self, block: str, length: int, on_text: Callable[[str], None] | None = None
    ) -> Iterable[str]:
        r"""Return each sequence of `length` consecutive words in a line of `block`.

        Words are joined by NGRAM_DELIMITER.

        :param on_text: gets the normalized `block`, if the rule `splits_at_whitespace`

        >>> WordRule(letters_only=True).extract_ngrams("a, b-c\nd\n", 2)
        ['a\rb', 'b\rc']
        """
        return _join_ngrams(self._split_words(block, on_text), length, len(block))

    def extract_distinct_ngrams(
        self, block: str, length: int, on_text: Callable[[str], None] | None = None
    ) -> Iterator[str]:
        r"""As `extract_ngrams`, but each once for a record, whose lines INNER_LINE_END separates.

        >>> list(WordRule(ignore_case=True).extract_distinct_ngrams("a b\rA\na\n", 1))
        ['a', 'b', 'a']
        """
        words_by_line = self._split_words(block.replace(INNER_LINE_END, "\n"), on_text)

        def find_distinct(record: str) -> Iterable[str]:
            lines = islice(words_by_line, record.count(INNER_LINE_END) + 1)
            if length == 1:
                return dict.fromkeys(chain.from_iterable(lines))
            ngrams = _join_ngrams(lines, length, len(record))
            if self.splits_at_whitespace and isinstance(ngrams, list):
                return dict.fromkeys(ngrams)
            return _drop_duplicate_ngrams(ngrams)

        return chain.from_iterable(map(find_distinct, split_lines(block)))

    def normalize_text(self, text: str) -> str:
        text = _fold_case(text) if self.ignore_case else _normalize_nfc(text)
        if self.letters_only:
            text = _remove_punctuation(text)
        return segment_text(text) if self.segment else text

    def _split_words(
        self, block: str, on_text: Callable[[str], None] | None
    ) -> Iterator[list[str]]:
        """Return the normalized words of each line of `block`."""
        if not self.splits_at_whitespace:
            texts = ("\n".join(self.split_tokens(line + "\n")) for line in split_lines(block))
            return (self.normalize_text(text).split("\n") if text else [] for text in texts)
        normalized = self.normalize_text(block)
        if on_text:
            on_text(normalized)
        return map(str.split, split_lines(normalized))


class StopWords:
    """The case-insensitive set of words in the UTF-8 file `path`, as `rule` defines words."""

    def __init__(self, path: str, rule: WordRule, has_only_utf8_input: bool = True) -> None:
        # Only UTF-8 input keeps its invalid bytes, so with other input they could never match.
        text = _fold_case(read_text(path, strict=not has_only_utf8_input))
        words: set[str] = set()
        if rule.delimiter or rule.pattern:  # a whole line may be one word
            words.update(line.strip() for line in split_lines(text))
        if rule.letters_only:
            text = _remove_punctuation(text)
        words.update(rule.split_tokens(text) if rule.delimiter else text.split())
        self._case_folded_words = frozenset(words)

    def __contains__(self, word: str) -> bool:
        return (word.lower() if word.isascii() else _fold_case(word)) in self._case_folded_words
