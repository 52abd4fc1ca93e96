"""JSON documents of 10 kB, and logs in which one key has half of the rows: `-r local` on 320 MB.

A ratio over 1 means that streamjobs is faster.
"""

from collections.abc import Iterator

from commands import build_duckdb_case
from keyed_jobs import DOCUMENTS_BY_ID, DOCUMENTS_BY_TEXT, KEEP_LAST, KEEP_LATEST
from model import Case, SuiteConfig
from queries import build_count_query, build_line_scan


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    source = config.get_input("documents")
    for job in DOCUMENTS_BY_TEXT, DOCUMENTS_BY_ID:
        yield build_duckdb_case(job.name, source, job.job_args, job.build_query(source))

    tokens = "string_split(replace(line ->> '$.text', chr(10), ' '), ' ')"
    query = build_count_query(tokens, build_line_scan(source))
    yield build_duckdb_case("words of documents", source, "wordcount --json --field text", query)

    for job in KEEP_LATEST, KEEP_LAST:
        source = config.get_input(f"{job.dataset}-hot")
        name = f"{job.name}, one hot key"
        yield build_duckdb_case(name, source, job.job_args, job.build_query(source))
