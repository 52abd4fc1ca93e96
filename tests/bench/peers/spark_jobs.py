"""Usage: spark-submit spark_jobs.py DATASET INPUT OUTPUT

Run the job for DATASET with Spark's DataFrame API. Like a reducer's output, each part is sorted.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as sf


def count_by_key(keys):
    counts = keys.groupBy("key").count().sortWithinPartitions("key")
    return counts.select(sf.concat_ws("\t", "key", "count"))


def count_words(spark, path):
    words = spark.read.text(path).select(sf.explode(sf.split("value", " ")).alias("key"))
    return count_by_key(words.where(sf.col("key") != ""))


def deduplicate_lines(spark, path):
    return spark.read.text(path).distinct().sortWithinPartitions("value")


def count_comcat_events(spark, path):
    rows = spark.read.csv(path, header=True).where(sf.col("type") == "earthquake")
    return count_by_key(rows.select(sf.substring("time", 1, 10).alias("key")))


def keep_latest_events(spark, path):
    """Keep each id's line with the greatest `ts`, and of several such lines the first."""
    rows = spark.read.text(path).select(
        "value",
        sf.from_json("value", "ts STRING, event STRUCT<id: STRING>").alias("record"),
        sf.monotonically_increasing_id().alias("record_index"),
    )
    rank = sf.struct("record.ts", -sf.col("record_index"))
    return (
        rows.groupBy("record.event.id").agg(sf.max_by("value", rank).alias("line")).select("line")
    )


JOBS_BY_DATASET = {
    "words": count_words,
    "repeated": deduplicate_lines,
    "distinct": deduplicate_lines,
    "comcat": count_comcat_events,
    "distinct-json": keep_latest_events,
}

if __name__ == "__main__":
    dataset, input_path, output_path = sys.argv[1:]
    with SparkSession.builder.appName(dataset).getOrCreate() as session:
        JOBS_BY_DATASET[dataset](session, input_path).write.text(output_path)
