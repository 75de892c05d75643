"""Reads a trace in shares on Spark's executors, and counts its events by name.

    spark-submit stats.py TRACE --shards 8 --of size

Every executor needs the package spurtrace, and must see TRACE at the same path as the driver does.
"""
import argparse
import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow  # type: ignore
import spurtrace
from pyspark.sql import DataFrame, SparkSession, functions  # type: ignore

# Spark has no times as fine as nanoseconds, and sums of 64-bit integers need more than 64 bits.
TYPES = [pyarrow.int64(), pyarrow.string(), pyarrow.decimal128(38, 0)]
COLUMNS = "time long, name string, value decimal(38, 0)"


def read_shards(path: Path, field: str, count: int, numbers: Iterable[Any]) -> Iterator[Any]:
    for index in (index for batch in numbers for index in batch["id"].to_pylist()):
        table = spurtrace.open(path, shard=(index, count), threads=1).events(
            columns=["event.time", "event.name", f"fields.{field}"])
        for batch in pyarrow.RecordBatchReader.from_stream(table):
            yield pyarrow.record_batch(
                [column.cast(kind) for column, kind in zip(batch.columns, TYPES)],
                names=["time", "name", "value"])


def count_events(events: DataFrame) -> dict[str, Any]:
    rows = events.groupBy("name").agg(
        functions.count("*").alias("count"), functions.count("value").alias("values"),
        functions.coalesce(functions.sum("value"), functions.lit(0)).alias("sum"),
        functions.min("value").alias("min"), functions.max("value").alias("max"))
    whole = events.agg(functions.count("*").alias("events"), functions.min("time").alias("begin"),
                       functions.max("time").alias("end"))
    return {**whole.collect()[0].asDict(),
            "groups": [row.asDict() for row in rows.orderBy("name").collect()]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--of", required=True, help="an integer field to sum up")
    arguments = parser.parse_args()
    path, count = arguments.trace.resolve(), arguments.shards

    spark = SparkSession.builder.appName("spur stats").getOrCreate()
    events = spark.range(count, numPartitions=count).mapInArrow(
        partial(read_shards, path, arguments.of, count), COLUMNS)
    trace = spurtrace.open(path)
    losses = {"complete": trace.complete, "discarded_events": trace.discarded_events}
    print(json.dumps(count_events(events) | losses, default=int))
    spark.stop()


if __name__ == "__main__":
    main()
