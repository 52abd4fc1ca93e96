"""Generate inputs for wordcount."""

import math
from collections.abc import Iterator

import numpy as np

# An alphabet is (consonants, vowels).
ASCII_ALPHABETS = (("bcdfghklmnprstvw", "aeiou"),)
UNICODE_ALPHABETS = (
    ("бвгдзклмнпрстфхч", "аеиоу"),
    ("βγδζθκλμνξπρστφχ", "άεηιω"),
    ("çđğłñřšßźmnprstv", "éöåữı"),
)
WORD_SUFFIXES = ("", "ng", "st", "tion", "rd")
# {0} is the word, and {1} is the capitalized word.
TOKEN_TEMPLATES = (
    "{0},",
    "{0}.",
    "{0};",
    "({0})",
    '"{0}"',
    "{0}'s",
    "{0}--",
    "[{1}]",
    "{1}",
    "{1}",
)

MIN_BLOCK_COUNT = 8
MAX_BLOCK_BYTES = 40_000_000
BYTES_PER_DISTINCT_TOKEN = 61
ZIPF_EXPONENT = 1.09


def generate_vocabulary(
    rng: np.random.Generator, token_count: int, alphabets=ASCII_ALPHABETS
) -> list[str]:
    """Return `token_count` distinct tokens, shortest first.

    Each word occurs twice: unchanged, and then punctuated or capitalized.
    """
    syllable_tables = [
        [consonant + vowel for consonant in consonants for vowel in vowels]
        for consonants, vowels in alphabets
    ]
    word_count = token_count // 2
    # A small vocabulary skips words, so that its mean token length equals that of the largest one.
    max_word_count = MAX_BLOCK_BYTES / BYTES_PER_DISTINCT_TOKEN / 2
    rank_exponent = max(math.log(max_word_count, word_count), 1)
    template_indexes = rng.integers(len(TOKEN_TEMPLATES), size=word_count).tolist()
    tokens = []
    for rank, template_index in enumerate(template_indexes):
        syllables = syllable_tables[rank % len(syllable_tables)]
        word, word_number = "", int(rank**rank_exponent)
        while word_number or not word:
            word_number, digit = divmod(word_number, len(syllables))
            word += syllables[digit]
        word += WORD_SUFFIXES[rank % len(WORD_SUFFIXES)]
        tokens += [word, TOKEN_TEMPLATES[template_index].format(word, word.capitalize())]
    return tokens


def generate_prose(
    rng, size: int, alphabets=ASCII_ALPHABETS, words_per_line: int = 9
) -> Iterator[bytes]:
    """Yield Zipf-distributed words with a long tail, like the text of a dictionary.

    One block is repeated, so the vocabulary stops growing when `size` reaches 320 MB.
    """
    block_size = min(size // MIN_BLOCK_COUNT, MAX_BLOCK_BYTES)
    words = generate_vocabulary(rng, max(block_size // BYTES_PER_DISTINCT_TOKEN, 10), alphabets)
    tokens = np.array([word.encode() + b" " for word in words], dtype=object)
    token_sizes = np.fromiter(map(len, tokens), int)

    # The block has every token once, and is filled up with a random sample.
    weights = 1 / np.arange(2, len(tokens) + 2) ** ZIPF_EXPONENT
    weights /= weights.sum()
    sample_size = max(int((block_size - token_sizes.sum()) / (token_sizes @ weights)), 0)
    ranks = np.append(rng.choice(len(tokens), sample_size, p=weights), np.arange(len(tokens)))
    rng.shuffle(ranks)

    block = np.frombuffer(bytearray().join(tokens[ranks].tolist()), np.uint8)
    space_offsets = np.cumsum(token_sizes[ranks]) - 1
    block[space_offsets[words_per_line - 1 :: words_per_line]] = ord("\n")
    block[-1] = ord("\n")
    yield from [block.tobytes()] * round(size / len(block))


def generate_rare_words(rng, size: int) -> Iterator[bytes]:
    """Yield seven-letter words, ten to a line. In 320 MB, 15 million are distinct."""
    word_length, words_per_line, lines_per_block = 7, 10, 100_000
    line_count = size // ((word_length + 1) * words_per_line)
    for start in range(0, line_count, lines_per_block):
        word_count = min(lines_per_block, line_count - start) * words_per_line
        # The multiplier is coprime to 26, so it scrambles the numbers without collisions.
        numbers = rng.integers(size // 19, size=word_count) * 2_654_435_761 % 26**word_length
        block = np.full((word_count, word_length + 1), ord(" "), np.uint8)
        for letter_index in range(word_length):
            numbers, digits = np.divmod(numbers, 26)
            block[:, letter_index] = digits + ord("a")
        block[words_per_line - 1 :: words_per_line, -1] = ord("\n")
        yield block.tobytes()
