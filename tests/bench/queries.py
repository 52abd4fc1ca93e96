"""The jobs and their options in DuckDB's SQL. DuckDB is both a peer and the test oracle."""

from typing import NamedTuple

from data.inputs import Input


class CatalogColumns(NamedTuple):
    """A catalog's delimiter, and SQL expressions for an event's date, time and type."""

    delimiter: str
    date: str
    timestamp: str
    event_type: str


CATALOG_COLUMNS = {
    "comcat": CatalogColumns(",", "left(time, 10)", "time::TIMESTAMP", "type"),
    "kaggle": CatalogColumns(
        ",",
        "strptime(Date, '%m/%d/%Y')::DATE",
        "strptime(Date || Time, '%m/%d/%Y%H:%M:%S')",
        "Type",
    ),
    "noaa": CatalogColumns(
        "\t",
        "make_date(Year::INT, Mo::INT, Dy::INT)",
        "make_timestamp(Year::INT, Mo::INT, Dy::INT, Hr::INT, Mn::INT, Sec::INT)",
        "if(Year IS NULL, NULL, 'earthquake')",
    ),
}
_CSV_OPTIONS = "header = true, all_varchar = true, quote = '\"'"


def _build_csv_scan(source: Input, options: str) -> str:
    path = source.unconverted.path
    pattern = str(path / "*" if source.file_count > 1 else path).replace("'", "''")
    return f"read_csv('{pattern}', {options})"


def build_line_scan(source: Input) -> str:
    """Return a table expression with each line of `source` in the column `line`."""
    options = "columns = {'line': 'TEXT'}, delim = '\x01', quote = '', auto_detect = false"
    return _build_csv_scan(source, f"{options}, header = false")


def _build_wordcount_query(
    source: Input,
    tokens: str = "string_split(line, ' ')",
    where: str = "true",
    order_by: str = "word",
) -> str:
    """`tokens` is a list expression over `line`. The other clauses can use `word` and `n`."""
    words = f"SELECT unnest({tokens}) AS word FROM {build_line_scan(source)}"
    counts = f"SELECT word, count(*) AS n FROM ({words}) GROUP BY word"
    return f"FROM ({counts}) WHERE word <> '' AND {where} ORDER BY {order_by}"


def _build_dedup_query(
    source: Input,
    key: str = "line",
    select: str = "first_line",
    where: str = "true",
    order_by: str = "key",
    offset: int = 0,
) -> str:
    """Group the lines after the first `offset` by `key`, an expression over `line`.

    The other clauses can use `key`, `first_line`, `first_index` and the count `n`.
    """
    if source.path.suffix == ".csv":
        table = _build_csv_scan(source, _CSV_OPTIONS)
        line = """concat_ws(',', time, "user", action, '"' || note || '"')"""
    else:
        table, line = build_line_scan(source), "line"
    columns = f"{line} AS line, row_number() OVER () AS record_index"
    rows = f"SELECT {columns} FROM {table} OFFSET {offset}"
    aggregates = (
        "arg_min(line, record_index) AS first_line, min(record_index) AS first_index, count(*) AS n"
    )
    groups = f"SELECT {key} AS key, {aggregates} FROM ({rows}) GROUP BY ALL"
    return f"SELECT {select} FROM ({groups}) WHERE {where} ORDER BY {order_by}"


def _build_earthquakes_query(
    source: Input,
    key: str = "day",
    select: str = "key",
    where: str = "true",
    type_condition: str = "= 'earthquake'",
    fill: bool = False,
) -> str:
    """Count events per `key`, and print `select` and the count. `fill` adds days with no events.

    `key` and `where` can use the catalog's columns, `day` and the timestamp `utc`.
    """
    columns = CATALOG_COLUMNS[source.base_dataset]
    table = _build_csv_scan(source, f"delim = '{columns.delimiter}', {_CSV_OPTIONS}")
    rows = f"SELECT DISTINCT * FROM {table}" if source.overlap else f"SELECT * FROM {table}"
    events = (
        f"SELECT *, {columns.date} AS day, {columns.timestamp} AS utc FROM ({rows})"
        f" WHERE lower({columns.event_type}) {type_condition}"
    )
    counts = f"SELECT {key} AS key, count(*) AS n FROM ({events}) WHERE {where} GROUP BY 1"
    if fill:
        days = "unnest(generate_series(min(key::DATE), max(key::DATE), INTERVAL 1 DAY))::DATE"
        counts = (
            f"WITH counts AS ({counts}) SELECT calendar_day AS key, coalesce(n, 0) AS n"
            f" FROM (SELECT {days} AS calendar_day FROM counts)"
            " LEFT JOIN counts ON calendar_day = counts.key::DATE"
        )
    return f"SELECT {select}, n FROM ({counts}) ORDER BY key"


_QUERY_BUILDERS = {
    "wordcount": _build_wordcount_query,
    "dedup": _build_dedup_query,
    "earthquakes": _build_earthquakes_query,
}


def build_job_query(source: Input, **clauses) -> str:
    """Return the query for the job on `source`. `clauses` are arguments of the job's builder."""
    if source.job_name == "dedup" and not clauses:
        return f"SELECT DISTINCT line FROM {build_line_scan(source)} ORDER BY line"
    return _QUERY_BUILDERS[source.job_name](source, **clauses)


def build_arg_max_query(source: Input, key: str, rank: str, where: str = "true") -> str:
    """Select the line with the greatest `rank` for each `key`. `rank` can use `record_index`."""
    rows = f"SELECT line, row_number() OVER () AS record_index FROM {build_line_scan(source)}"
    return f"SELECT arg_max(line, {rank}) FROM ({rows}) WHERE {where} GROUP BY {key}"


def build_count_query(tokens: str, table: str) -> str:
    """Count the elements of the list expression `tokens` over `table`."""
    words = f"SELECT unnest({tokens}) AS word FROM {table}"
    return f"SELECT word, count(*) FROM ({words}) WHERE word <> '' GROUP BY 1"
