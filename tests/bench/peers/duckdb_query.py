"""Usage: duckdb_query.py QUERY [PARQUET_FILE]

Print the rows of QUERY, tab-delimited and unquoted, or write them to PARQUET_FILE.
"""

import sys

import duckdb

duckdb.execute("SET enable_progress_bar = false")
target = "'/dev/stdout' (DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '')"
if len(sys.argv) > 2:
    target = f"'{sys.argv[2]}' (FORMAT parquet)"
duckdb.execute(f"COPY ({sys.argv[1]}) TO {target}")
