"""Converts a trace to Parquet on Spark's executors, then counts its events by name.

    spark-submit stats.py TRACE TABLES --shards 8 --of size

Every executor needs spur, and must see TRACE and TABLES at the same paths as the driver does.
"""
import argparse
import json
import subprocess
from functools import partial, reduce
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions  # type: ignore


def convert_shard(spur: str, trace: Path, tables: Path, count: int, index: int) -> list[str]:
    """Returns its tables of events. With --force, Spark can run a task again."""
    output = tables / f"shard-{index}"
    subprocess.run([spur, "convert", trace, f"--shard={index}/{count}", "--to=parquet",
                    "--threads=1", "--force", "-o", output], check=True)
    return [str(path) for path in output.glob("events/*.parquet")]


def read_events(spark: SparkSession, path: str, field: str) -> DataFrame:
    """Each event name has its own columns, so only the ones in question are kept."""
    table = spark.read.parquet(f"file://{path}")
    has_field = "fields" in table.columns and field in table.schema["fields"].dataType.names
    value = table["fields"][field] if has_field else functions.lit(None)
    # Sums of 64-bit integers need more than 64 bits.
    return table.select("time", "name", value.cast("decimal(38, 0)").alias("value"))


def count_events(events: DataFrame) -> dict[str, Any]:
    rows = events.groupBy("name").agg(
        functions.count("*").alias("count"), functions.count("value").alias("values"),
        functions.coalesce(functions.sum("value"), functions.lit(0)).alias("sum"),
        functions.min("value").alias("min"), functions.max("value").alias("max"))
    whole = events.agg(functions.count("*").alias("events"), functions.min("time").alias("begin"),
                       functions.max("time").alias("end"))
    return {**whole.collect()[0].asDict(),
            "groups": [row.asDict() for row in rows.orderBy("name").collect()]}


def count_losses(losses: DataFrame) -> dict[str, Any]:
    sums = dict(losses.groupBy("loss").sum("count").collect())
    return {f"discarded_{unit}": sums.get(unit) or 0 for unit in ("events", "packets")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("tables", type=Path, help="the directory to write")
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--of", default="", help="an integer field to sum up")
    parser.add_argument("--spur", default="spur", help="the command, on the executors")
    arguments = parser.parse_args()
    tables, shards = arguments.tables.resolve(), range(arguments.shards)
    tables.mkdir(parents=True, exist_ok=True)

    spark = SparkSession.builder.appName("spur stats").getOrCreate()
    convert = partial(convert_shard, arguments.spur, arguments.trace.resolve(), tables, len(shards))
    paths = spark.sparkContext.parallelize(shards, len(shards)).flatMap(convert).collect()
    events = reduce(lambda all_so_far, table: all_so_far.union(table),
                    (read_events(spark, path, arguments.of) for path in paths))
    losses = spark.read.parquet(*(f"file://{tables}/shard-{at}/losses.parquet" for at in shards))
    print(json.dumps(count_events(events) | count_losses(losses), default=int))
    spark.stop()


if __name__ == "__main__":
    main()
