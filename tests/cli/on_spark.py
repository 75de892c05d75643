"""What make test-spark runs. SPARK_ENV names an environment with pyspark, pyarrow and pandas."""
import json
import os
import random
import re
import struct
from pathlib import Path

from conftest import BUILD, ROOT, run, zip_equal
from converting import convert
from exports import declare, nested_trace, random_trace
from random_traces import random_ctf, random_heph, random_modmed
from recording import SPUR, program
from traces import EPOCH_NS, ctf1, event, note, packet, report, write

PYTHON = Path(os.environ["SPARK_ENV"]) / "bin/python"
LOCAL = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost",
         "PYTHONPATH": str(BUILD / "python"), "PYSPARK_PYTHON": str(PYTHON),
         "PYSPARK_SUBMIT_ARGS":
         "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 "
         "--conf spark.driver.bindAddress=127.0.0.1 pyspark-shell"}

COMPARE_READERS = """
import sys, pandas, pyarrow.parquet
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
for path in sys.argv[1:]:
    table = pyarrow.parquet.read_table(path)
    rows = [row.asDict(True) for row in spark.read.parquet(path).drop("timestamp").collect()]
    expected = table.select([name for name in table.schema.names if name != "timestamp"])
    assert rows == expected.to_pylist(), path
    assert len(pandas.read_parquet(path)) == len(rows)
    print(len(rows))
"""


def test_the_job_answers_as_spur_stats_does(tmp_path):
    chance = random.Random(1)

    def events(first):
        return [note(at, b"x") if at % 5 == 0 else
                event(2 + at % 2, at, struct.pack("<Q", chance.getrandbits(at % 65)))
                for at in range(first, first + 2000)]
    classes = declare("shop:request", "u64 size;") + declare("shop:reply", "i64 size;", 3)
    source = write(tmp_path / "in", ctf1(more=classes), **{f"s{stream}": [
        packet(events(n * 2000), stream, n, discarded=n // 7 * 11) for n in range(20)]
        for stream in range(2)})
    done = run(PYTHON, ROOT / "examples/spark/stats.py", source, "--of=size", "--shards=3",
               env=LOCAL, cwd=tmp_path)
    answer, expected = json.loads(done.stdout), report("stats", "--by=name", "--of=size", source)
    groups = {group.pop("name"): group for group in answer.pop("groups")}
    assert answer.items() <= expected.items() and len(answer) == 5
    assert (answer["discarded_events"], answer["begin"]) == (44, EPOCH_NS)
    assert groups == {
        group["by"]["name"]: {key: group[key] for key in ("count", "values", "sum", "min", "max")}
        for group in expected["groups"]}


def test_spark_and_pyarrow_read_the_same_values(tmp_path):
    sources = [random_trace(make, tmp_path, seed)
               for seed, make in enumerate([random_ctf, random_heph, random_modmed])]
    for source in [*sources, nested_trace(tmp_path / "nested")]:
        convert(source, f"{source}.out", "parquet")
    paths = list(tmp_path.glob("*.out/**/*.parquet"))
    counts = run(PYTHON, "-c", COMPARE_READERS, *paths, env=LOCAL, cwd=tmp_path).stdout.split()
    assert sum(int(count) for path, count in zip_equal(paths, counts)
               if path.parent.name == "events") == 3 * 40 + 2


def test_the_manuals_example(tmp_path):
    run(SPUR, "record", "-o", tmp_path / "trace", program("documented"))
    convert(tmp_path / "trace", tmp_path / "tables.parquet", "parquet")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.S)[1]
    done = run(PYTHON, "-c", f"{COMPARE_READERS}\n{example}\nprint(frame['fields.id'].sum())",
               env=LOCAL, cwd=tmp_path)
    assert "|/api/cart|   10|" in done.stdout and done.stdout.split()[-1] == "190"
