"""How long ROS 2's messages take from their publisher to each subscriber, by topic.

    python ros2_latency.py TRACE PLOT.png

It needs Polars and Matplotlib, and a trace from ROS 2 Jazzy or later, whose rmw_publish has the
timestamp by which a message is known.
"""
import sys

import polars  # type: ignore
import spurtrace
from matplotlib.figure import Figure  # type: ignore

path, plot = sys.argv[1:]

# A span from each publication to each taking of that message.
hops = spurtrace.open(path, pair=("ros2:rmw_publish", "ros2:rmw_take"), key="timestamp",
                      end_key="source_timestamp", fan_out=True)
# Handles are addresses, so they tell publishers apart only within a process.
publisher = ["process", "rmw_publisher_handle"]
topics = spurtrace.open(path).events("ros2:rcl_publisher_init", columns=[*publisher, "topic_name"])

latencies = (polars.DataFrame(hops.spans(columns=[*publisher, "time", "duration"]))
             .drop_nulls("duration")
             .join(polars.DataFrame(topics), on=publisher, how="left")
             .with_columns(polars.col("topic_name").fill_null("(unknown)"),
                           us=polars.col("duration") / 1000))
us = polars.col("us")
print(latencies.group_by("topic_name")
      .agg(messages=us.len(), median_us=us.median(), max_us=us.max()).sort("topic_name"))

figure = Figure(layout="constrained")
axes = figure.subplots(subplot_kw={"xlabel": "time", "ylabel": "latency (µs)"})
for (topic,), rows in latencies.sort("topic_name").group_by("topic_name", maintain_order=True):
    axes.plot(rows["time"], rows["us"], ".", label=topic)
axes.legend()
figure.savefig(plot)
