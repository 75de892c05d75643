"""How long ROS 2's messages take from their publisher to each subscriber, by topic.

    python ros2_latency.py TRACE PLOT.png

It needs Polars and Matplotlib. A message is known by its timestamp, which rmw_publish has from
ROS 2 Jazzy on. An older trace needs the events of an instrumented DDS.
"""
import sys

import polars  # type: ignore
import spurtrace
from matplotlib.figure import Figure  # type: ignore

path, plot = sys.argv[1:]

trace = spurtrace.open(path)
if "dds:write" in trace.names:
    publish, create, handle = "dds:write", "dds:create_writer", "writer"
else:
    publish, create, handle = "ros2:rmw_publish", "ros2:rcl_publisher_init", "rmw_publisher_handle"
if "timestamp" not in trace.events(publish).columns:
    sys.exit(f"{path}: neither ros2:rmw_publish nor dds:write tells the messages' timestamps")

# A span from each publication to each taking of that message.
hops = spurtrace.open(path, pair=(publish, "ros2:rmw_take"), key="timestamp",
                      end_key="source_timestamp", fan_out=True)
# Handles are addresses, so one means the latest publisher that had it in that process.
publisher = ["process", handle]
topics = trace.events(create, columns=[*publisher, "time", "topic_name"])

latencies = (polars.DataFrame(hops.spans(columns=[*publisher, "time", "duration"]))
             .drop_nulls("duration")
             .join_asof(polars.DataFrame(topics), on="time", by=publisher, check_sortedness=False)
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
