"""Usage: polars_jobs.py DATASET PATH

Run the job for DATASET on the file PATH in Polars.
"""

import sys

import polars as pl


def scan_lines(path):
    return pl.scan_csv(
        path, has_header=False, separator="\x01", quote_char=None, schema={"key": pl.String}
    )


def count_by_key(frame, key):
    return frame.group_by(key.alias("key")).len().sort("key")


def count_words(path):
    words = scan_lines(path).select(pl.col("key").str.split(" ")).explode("key")
    return count_by_key(words, pl.col("key"))


def deduplicate_lines(path):
    return scan_lines(path).unique().sort("key")


def count_comcat_events(path):
    rows = pl.scan_csv(path, infer_schema=False).filter(pl.col("type") == "earthquake")
    return count_by_key(rows, pl.col("time").str.head(10))


def count_kaggle_events(path):
    rows = pl.scan_csv(path, infer_schema=False).filter(pl.col("Type") == "Earthquake")
    return count_by_key(rows, pl.col("Date").str.to_date("%m/%d/%Y"))


def count_noaa_events(path):
    rows = pl.scan_csv(path, separator="\t", skip_rows_after_header=1)
    return count_by_key(rows, pl.date("Year", "Mo", "Dy"))


JOBS_BY_DATASET = {
    "words": count_words,
    "repeated": deduplicate_lines,
    "distinct": deduplicate_lines,
    "comcat": count_comcat_events,
    "kaggle": count_kaggle_events,
    "noaa": count_noaa_events,
}

if __name__ == "__main__":
    dataset, input_path = sys.argv[1:]
    JOBS_BY_DATASET[dataset](input_path).collect(engine="streaming").write_csv(
        sys.stdout.buffer, include_header=False, separator="\t", quote_style="never"
    )
