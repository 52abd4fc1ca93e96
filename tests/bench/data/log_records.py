"""Generate inputs for dedup: records sampled with replacement from a fixed population.

`population_ratio` is the population's size over the sample's. It sets the fraction of records that
are distinct.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from data.text import ASCII_ALPHABETS, generate_vocabulary

# A sample of n records from a population of 2.04 n has 0.79 n distinct ones.
POPULATION_RATIOS = {"repeated": 0.03, "distinct": 2.04}

CSV_HEADER = b"time,user,action,note\n"
TSV_TEMPLATE = "{}\t{}\t{}\t{} {}\n"
CSV_TEMPLATE = '{},{},{},"{}, {}"\n'
MULTILINE_CSV_TEMPLATE = '{},{},{},"{},\n{}"\n'
# < and > are replaced with braces after formatting.
JSON_TEMPLATE = '<"ts":"{}","event":<"id":"{}","action":"{}">,"note":"{} {}">\n'

ACTIONS = ("GET", "get", "PUT", "POST", "HEAD")
HOT_USER_NUMBER = 500_000
RECORDS_PER_BLOCK = 500_000
LONG_LINE_BYTES = 100_000


def _hash_ids(record_ids: np.ndarray, field_number: int, modulus: int) -> np.ndarray:
    """Map `record_ids` to integers below `modulus`, independently for each `field_number`."""
    salted_ids = record_ids.astype(np.uint64) + np.uint64(field_number << 40)
    hashes = salted_ids * np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((hashes >> np.uint64(16)) % np.uint64(modulus)).astype(np.int64)


def generate_log(
    rng,
    size: int,
    population_ratio: float,
    template: str = TSV_TEMPLATE,
    alphabets=ASCII_ALPHABETS,
    has_hot_key: bool = False,
) -> Iterator[bytes]:
    """Yield records in the format `template`. In 1% of them, the last field ends in a space.

    A TSV record has about 53 bytes, so 320 MB is 6 million records. With `has_hot_key`, half of
    the records have the same user.
    """
    words = pl.Series(generate_vocabulary(rng, 5000, alphabets)).str.replace_all('"', "")
    last_words = words + pl.Series(["" if rank % 100 else " " for rank in range(len(words))])

    def format_records(record_ids: np.ndarray) -> bytes:
        seconds = pl.Series(1_600_000_000 + _hash_ids(record_ids, 1, 30_000_000))
        user_numbers = _hash_ids(record_ids, 2, 1_000_000)
        if has_hot_key:
            user_numbers[_hash_ids(record_ids, 6, 2) == 0] = HOT_USER_NUMBER
        fields = (
            (seconds * 1000).cast(pl.Datetime("ms")).cast(pl.String).str.head(19),
            "user" + pl.Series(user_numbers).cast(pl.String),
            pl.Series(ACTIONS).gather(_hash_ids(record_ids, 3, len(ACTIONS))),
            words.gather(_hash_ids(record_ids, 4, len(words))),
            last_words.gather(_hash_ids(record_ids, 5, len(words))),
        )
        text = pl.select(pl.format(template, *map(pl.lit, fields)).str.join("")).item()
        return text.encode().translate(bytes.maketrans(b"<>", b"{}"))

    record_count = size * 1000 // len(format_records(np.arange(1000)))
    population_size = max(int(record_count * population_ratio), 2)
    if template in (CSV_TEMPLATE, MULTILINE_CSV_TEMPLATE):
        yield CSV_HEADER
    for start in range(0, record_count, RECORDS_PER_BLOCK):
        block_length = min(RECORDS_PER_BLOCK, record_count - start)
        yield format_records(rng.integers(population_size, size=block_length))


def generate_long_lines(rng, size: int, population_ratio: float) -> Iterator[bytes]:
    """Yield lines of `LONG_LINE_BYTES` that differ only in their last nine characters."""
    prefix = rng.integers(ord("a"), ord("z"), size=LONG_LINE_BYTES - 10, dtype=np.uint8).tobytes()
    line_count = max(size // LONG_LINE_BYTES, 2)
    population_size = max(int(line_count * population_ratio), 2)
    for record_id in rng.integers(population_size, size=line_count).tolist():
        yield b"%s%09d\n" % (prefix, record_id)
