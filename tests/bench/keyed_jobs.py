"""The dedup jobs with a key that more than one suite runs."""

from typing import NamedTuple

from data.inputs import Input
from queries import build_arg_max_query

EVENT_ID_SQL = "line ->> '$.event.id'"


class KeyedJob(NamedTuple):
    """A job that keeps the line with the greatest `rank_sql` for each `key_sql`."""

    name: str
    dataset: str
    options: str
    key_sql: str
    rank_sql: str = "-record_index"

    @property
    def job_args(self) -> str:
        return f"dedup {self.options}"

    def build_query(self, source: Input, where: str = "true") -> str:
        return build_arg_max_query(source, self.key_sql, self.rank_sql, where)


KEEP_LATEST = KeyedJob(
    "JSON keep-latest",
    "distinct-json",
    "--json --key event.id --latest ts",
    EVENT_ID_SQL,
    "(line ->> '$.ts', -record_index)",
)
KEEP_LAST = KeyedJob(
    "--keep last", "distinct", "--key 2 --keep last", "split_part(line, '\t', 2)", "record_index"
)
DOCUMENTS_BY_TEXT = KeyedJob(
    "documents by text", "documents", "--json --key text", "line ->> '$.text'"
)
DOCUMENTS_BY_ID = KeyedJob("documents by id", "documents", "--json --key id", "line ->> '$.id'")
