"""Runs the commands of docs/cookbook.md as they are written, and checks their answers."""
import os
import re
import sys

import pytest

from conftest import BUILD, ROOT, run
from querying import at, make
from timelines import read_perfetto
from unedited import built, record as record_unedited

MS = 1_000_000
REQUESTS = range(100)
RECIPES = {
    section.split("\n")[0]: "".join(re.findall(r"```sh\n(.*?)```", section, re.S))
    .replace("\\\n", "").splitlines()
    for section in (ROOT / "docs/cookbook.md").read_text().split("\n## ")[1:]}


def request(n):
    """It starts at 5n ms, and takes 30 us more than the one before."""
    start, thread = 5 * n * MS, 42 + n % 2
    return [at(start, "shop:request", n, "/api" if n % 4 else "/", 50 * n, thread=thread),
            at(start + 1000, "shop:query_begin", 1, thread=thread),
            at(start + 3000, "shop:query_end", thread=thread),
            at(start + 30_000 * (n + 1), "shop:reply", n, 0, 0.5, thread=thread)]


def numbers_of(name, text):
    return [int(number) for number in re.findall(rf"\b{name} = (\d+)", text)]


def rows(text):
    return [line.split() for line in text.splitlines()]


def check_slowest(_, spans, paths, large):
    assert numbers_of("id", spans) == [*range(99, 89, -1)]
    assert rows(spans)[1][-6:] == ["2.97", "ms", "3", "ms", "3", "ms"]
    assert [row[:2] for row in rows(paths)[1:4]] == [["/api", "75"], ["/", "25"], ["(all)", "100"]]
    assert numbers_of("id", large) == [*range(82, 100)]


def check_window(_, events):
    assert numbers_of("vtid", events) == [42] * 5 and numbers_of("id", events) == [4, 4, 6]


def check_cpus(_, totals, instant):
    assert {tuple(row[:5]) for row in rows(totals)} >= {
        ("cpu[0]/name", '"make"', "1", "15", "ms"), ("cpu[0]/name", '"cc"', "1", "25", "ms"),
        ("cpu[1]/name", '"ld"', "1", "35", "ms")}
    assert [row[:2] for row in rows(instant)[1:5]] == [
        ["cpu[0]/name", '"cc"'], ["cpu[0]/thread", "8"],
        ["cpu[1]/name", '"ld"'], ["cpu[1]/thread", "9"]]


def check_callbacks(_, symbols):
    assert [row[:5] for row in rows(symbols)[1:4]] == [
        ["plan()", "1", "1", "70", "ns"], ["scan()", "2", "2", "40", "ns"],
        ["(all)", "3", "3", "110", "ns"]]


def make_ros2(path):
    """Two processes have a callback at the same address."""
    def call(begin, end, process):
        return [at(time, f"ros2:callback_{side}", 4096, process=process, thread=process)
                for time, side in ((begin, "start"), (end, "end"))]

    address = [("u64", "callback")]
    make(path, [at(0, "ros2:rclcpp_callback_register", 4096, "scan()", process=1),
                at(1, "ros2:rclcpp_callback_register", 4096, "plan()", process=2),
                *call(10, 20, 1), *call(30, 100, 2), *call(110, 140, 1)],
         classes={"ros2:rclcpp_callback_register": ("", [*address, ("string", "symbol")]),
                  "ros2:callback_start": ("", address), "ros2:callback_end": ("", address)})


def check_leaks(_, callers):
    assert [rows(callers)[1][0], *rows(callers)[1][3:6]] == ["leak_much", "10", "10", "10000"]
    assert "churn" not in callers


def check_locks(_, locks, callers):
    mutex = next(row for row in rows(locks) if row[0] == "libc:mutex_wait")
    assert mutex[2] == "1" and (mutex[5] == "s" or mutex[5] == "ms" and float(mutex[4]) >= 50)
    assert rows(callers)[1][0] == "want_mutex"


def check_flames(folder, _):
    assert (folder / "app.folded").read_text() == "shop:query 200000\n"


def check_pandas(_, converted, counts):
    assert converted == "" and rows(counts)[1:3] == [["/", "25"], ["/api", "75"]]


def check_perfetto(folder, _):
    marks = read_perfetto(folder / "app.pftrace")[0]
    assert sorted(mark.duration for mark in marks if "path" in mark.arguments) == [
        30_000 * (n + 1) for n in REQUESTS]


CHECKS = {
    "The ten slowest requests, and the p99": check_slowest,
    "One thread in a 10 ms window": check_window,
    "What ran on each CPU": check_cpus,
    "ROS 2 callbacks by symbol": check_callbacks,
    "Who has the most bytes that were never freed": check_leaks,
    "The lock with the most waiting": check_locks,
    "A flame graph": check_flames,
    "Into pandas": check_pandas,
    "Into Perfetto": check_perfetto,
}


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_gives_the_right_answer(tmp_path, title):
    make(tmp_path / "app", [record for n in REQUESTS for record in request(n)])
    make(tmp_path / "kernel", has_threads=False, records=[
        at(0, "sched_switch", "idle", 0, 0, "make", 7),
        at(5 * MS, "sched_switch", "idle", 0, 0, "ld", 9, cpu=1),
        at(15 * MS, "sched_switch", "make", 7, 1, "cc", 8),
        at(40 * MS, "sched_switch", "cc", 8, 1, "idle", 0)])
    make_ros2(tmp_path / "ros2")
    if "unedited" in RECIPES[title][0]:
        record_unedited(tmp_path / "unedited", "--libc=memory,locks", built("libc.c"))
    env = {"PATH": os.pathsep.join([str(BUILD), os.path.dirname(sys.executable), os.defpath]),
           "XDG_CACHE_HOME": str(tmp_path / "cache")}
    CHECKS[title](tmp_path, *(run("sh", "-c", command, cwd=tmp_path, env=env).stdout
                              for command in RECIPES[title]))
