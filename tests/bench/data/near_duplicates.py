"""Generate inputs for `dedup --similarity`: prose with planted near duplicates.

The number of records is `size` over `DOCUMENT_BYTES` or `LINE_BYTES`.
"""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np

from data.text import ZIPF_EXPONENT, generate_vocabulary

DOCUMENT_BYTES = 1750
LINE_BYTES = 70
NGRAM_LENGTH = 5

VOCABULARY_SIZE = 100_000
ACCENTED_WORD_INTERVAL = 100  # of ranks
TOKENS_PER_BLOCK = 1_000_000
# A token's template: its probability. {} is the word.
TOKEN_TEMPLATES = {
    "{}": 0.845,
    "{},": 0.065,
    "{}.": 0.045,
    "{}.\n": 0.015,
    "{}?": 0.003,
    "{};": 0.003,
    "{}'s": 0.01,
    '"{}"': 0.006,
    "({})": 0.004,
    "{} -": 0.004,
}
TYPOGRAPHIC_REPLACEMENTS = {"'": "’", ' "': " “", '" ': "” ", " - ": "—"}

MEDIAN_DOCUMENT_WORDS = 210
FOOTER_WORDS = 230
BODY_WORDS_RANGE = (43, 54)  # before the footer
TEMPLATE_WORDS = 280
TEMPLATE_FIELD_COUNT = 3
MIN_SIMILARITY = 0.45


def _generate_tokens(rng) -> Iterator[str]:
    """Yield an endless sequence of Zipf-distributed words, punctuated and capitalized."""
    words = generate_vocabulary(rng, VOCABULARY_SIZE * 2)[::2]
    for rank in range(ACCENTED_WORD_INTERVAL, len(words), ACCENTED_WORD_INTERVAL):
        words[rank] = words[rank].replace("e", "é").replace("u", "ü")
    cased_words = [words, [word.capitalize() for word in words]]
    tokens = np.array(
        [
            [list(map(template.format, variant)) for variant in cased_words]
            for template in TOKEN_TEMPLATES
        ],
        dtype=object,
    )
    ends_sentence = np.array(["." in template or "?" in template for template in TOKEN_TEMPLATES])
    weights = 1 / np.arange(2, len(words) + 2) ** ZIPF_EXPONENT
    probabilities = list(TOKEN_TEMPLATES.values())
    while True:
        ranks = rng.choice(len(words), TOKENS_PER_BLOCK, p=weights / weights.sum())
        template_indexes = rng.choice(len(probabilities), TOKENS_PER_BLOCK, p=probabilities)
        case_indexes = np.roll(ends_sentence[template_indexes], 1).astype(int)
        yield from tokens[template_indexes, case_indexes, ranks].tolist()


def _take_text(tokens: Iterator[str], word_count: int) -> str:
    text = " ".join(islice(tokens, word_count))
    return text[0].upper() + text[1:]


def _mutate_text(rng, tokens: Iterator[str], text: str) -> str:
    """Return a copy of `text` that is exact, in upper case, truncated or edited."""
    variate, similarity = rng.random(), rng.uniform(MIN_SIMILARITY, 1)
    if variate < 0.1:
        return text
    if variate < 0.12:
        return text.upper()
    words = text.split(" ")
    if variate < 0.3:
        return " ".join(words[: max(round(len(words) * similarity), 2)])
    changed_ngram_count = len(words) * (1 - similarity) / (1 + similarity)
    for _ in range(round(changed_ngram_count / NGRAM_LENGTH)):
        index = rng.integers(len(words))
        words[index : index + 1] = islice(tokens, rng.integers(3))  # delete, replace or insert
    return " ".join(words)


def _add_copies(rng, tokens: Iterator[str], texts: list[str], total_count: int) -> list[str]:
    """Return `texts` and mutated copies of them, `total_count` in all, in random order.

    Two fifths of the copies are of the previous copy, which makes chains.
    """
    texts = texts.copy()
    while len(texts) < total_count:
        source_index = -1 if rng.random() < 0.4 else rng.integers(len(texts))
        texts.append(_mutate_text(rng, tokens, texts[source_index]))
    rng.shuffle(texts)
    return texts


def _serialize_documents(rng, texts: list[str]) -> Iterator[bytes]:
    """Yield a JSON line for each of `texts`. A quarter get curly quotes and em dashes."""
    for index, text in enumerate(texts):
        if rng.random() < 0.25:
            for old, new in TYPOGRAPHIC_REPLACEMENTS.items():
                text = text.replace(old, new)
        document = {"id": f"doc{index}", "text": text.replace("\n ", "\n\n")}
        yield json.dumps(document, ensure_ascii=False).encode() + b"\n"


def generate_corpus(rng, size: int) -> Iterator[bytes]:
    """Yield documents of log-normal lengths. 30% are copies, and 15% have one of five footers."""
    tokens, document_count = _generate_tokens(rng), size // DOCUMENT_BYTES
    footers = [_take_text(tokens, word_count) for word_count in (12, 20, 30, 45, 60)]
    lengths = rng.lognormal(np.log(MEDIAN_DOCUMENT_WORDS), 0.7, round(document_count * 0.7))
    texts = []
    for word_count in lengths.astype(int).clip(20).tolist():
        footer = f"\n {footers[rng.integers(len(footers))]}" if rng.random() < 0.15 else ""
        texts.append(_take_text(tokens, word_count) + footer)
    return _serialize_documents(rng, _add_copies(rng, tokens, texts, document_count))


def generate_template_documents(rng, size: int) -> Iterator[bytes]:
    """Yield documents that differ in `TEMPLATE_FIELD_COUNT` words, so every pair is near 0.9."""
    tokens = _generate_tokens(rng)
    words = list(islice(tokens, TEMPLATE_WORDS))
    field_indexes = rng.choice(len(words), TEMPLATE_FIELD_COUNT, replace=False).tolist()
    texts = []
    for _ in range(size // DOCUMENT_BYTES):
        for index in field_indexes:
            words[index] = next(tokens)
        texts.append(" ".join(words))
    return _serialize_documents(rng, texts)


def generate_footer_documents(rng, size: int) -> Iterator[bytes]:
    """Yield documents whose footer puts every pair near 0.7.

    10% also copy the start of an earlier document, which puts that pair between 0.7 and 1.
    """
    tokens = _generate_tokens(rng)
    footer = _take_text(tokens, FOOTER_WORDS)
    bodies = []
    for word_count in rng.integers(*BODY_WORDS_RANGE, size // DOCUMENT_BYTES).tolist():
        words = list(islice(tokens, word_count))
        if bodies and rng.random() < 0.1:
            copied_words = bodies[rng.integers(len(bodies))][: rng.integers(word_count + 1)]
            words[: len(copied_words)] = copied_words
        bodies.append(words)
    return _serialize_documents(rng, [f"{' '.join(words)}\n {footer}" for words in bodies])


def generate_short_lines(rng, size: int) -> Iterator[bytes]:
    """Yield plain lines of up to about 20 words. 30% are copies."""
    tokens, line_count = _generate_tokens(rng), size // LINE_BYTES
    lengths = rng.integers(3, 21, round(line_count * 0.7))
    texts = [_take_text(tokens, word_count) for word_count in lengths.tolist()]
    for text in _add_copies(rng, tokens, texts, line_count):
        yield text.replace("\n", "").encode() + b"\n"
