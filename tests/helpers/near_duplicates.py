"""A brute-force reference for dedup --similarity, which shares no code with it."""

import json
import random
import re
import unicodedata
from collections import Counter, defaultdict
from fractions import Fraction

SPACELESS_NAMES = ("CJK", "HIRAGANA", "KATAKANA", "THAI")


def split_words(text):
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())
    characters = []
    for character in folded.replace("’", "'").replace("\xad", ""):
        category = unicodedata.category(character)
        if category[0] not in "LMN" and category != "Cs" and character != "'":
            characters.append(" ")
        elif unicodedata.name(character, "").startswith(SPACELESS_NAMES):
            characters.append(f" {character} ")
        else:
            characters.append(character)
    return re.findall(r"[^ ']+(?:'[^ ']+)*", "".join(characters))


def build_ngrams(text, length=5):
    words = split_words(text)
    if len(words) < length:
        return {tuple(words) or text}
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


def compute_jaccard(first, second):
    return Fraction(len(first & second), len(first | second))


def find_dropped_indexes(texts, threshold, length=5):
    """Return the index of each of `texts` that has an earlier one at `threshold` or more."""
    threshold, sizes, dropped_indexes = Fraction(threshold), [], set()
    indexes_by_ngram = defaultdict(list)
    for index, text in enumerate(texts):
        ngrams, common_counts = build_ngrams(text, length), Counter()
        sizes.append(len(ngrams))
        for ngram in ngrams:
            common_counts.update(indexes_by_ngram[ngram])
            indexes_by_ngram[ngram].append(index)
        if any(
            count * threshold.denominator
            >= threshold.numerator * (len(ngrams) + sizes[other] - count)
            for other, count in common_counts.items()
        ):
            dropped_indexes.add(index)
    return dropped_indexes


def format_documents(texts, first_id=0):
    """Return JSON Lines with the members id and text."""
    lines = (json.dumps({"id": index, "text": text}) for index, text in enumerate(texts, first_id))
    return "".join(line + "\n" for line in lines).encode()


def read_dropped_records(directory):
    parts = sorted(directory.glob("part-*"))
    return [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]


def generate_texts(count, seed=0):
    """Return `count` texts, of which about half are edited copies of an earlier one."""
    rng, word_lists = random.Random(seed), []
    for _ in range(count):
        if word_lists and rng.random() < 0.5:
            words = list(rng.choice(word_lists))
            for _ in range(rng.randrange(4)):
                words[rng.randrange(len(words))] = f"é{rng.randrange(1000)}"
        else:
            words = [f"w{rng.randrange(1000)}" for _ in range(rng.randrange(1, 120))]
        word_lists.append(words)
    return list(map(" ".join, word_lists))
