"""Generate JSON Lines in which each record has a long text, as in a web crawl."""

import json
from collections.abc import Iterator

from data.log_records import POPULATION_RATIOS
from data.text import MIN_BLOCK_COUNT, generate_prose

TEXT_BYTES = 10_000  # the mean; lengths are uniform from half of it to one and a half times it
CORPUS_BYTES = 10_000_000
WORDS_PER_PARAGRAPH = 100


def generate_documents(rng, size: int) -> Iterator[bytes]:
    """Yield documents whose text has escaped quotes and line breaks.

    79% of the ids are distinct, and, independently, 79% of the texts. A text is a slice of one
    corpus.
    """
    blocks = generate_prose(rng, CORPUS_BYTES * MIN_BLOCK_COUNT, words_per_line=WORDS_PER_PARAGRAPH)
    corpus = next(blocks).decode()
    document_count = max(size // TEXT_BYTES, 2)
    population_size = int(document_count * POPULATION_RATIOS["distinct"])
    lengths = rng.integers(TEXT_BYTES // 2, TEXT_BYTES * 3 // 2, size=population_size)
    starts = rng.integers(len(corpus) - lengths)
    for id_number, text_index in rng.integers(population_size, size=(document_count, 2)).tolist():
        start = starts[text_index]
        document = {
            "id": f"doc{id_number}",
            "url": f"https://example.org/{id_number}",
            "text": corpus[start : start + lengths[text_index]],
        }
        yield json.dumps(document).encode() + b"\n"
