"""Choosing events by time, name and number, and moving clocks."""
import pytest

from traces import (
    CLOCKLESS, EPOCH_NS, ZEPHYR, ctf1, index_of, note, numbers, packet, packets, read,
    read_numbers, report, tick, write, zephyr_tick)

MIB = 1 << 20


def seconds(ticks):
    return f"1700000000.{ticks:09}"


def between(begin, end):
    return "-b", seconds(begin), "-e", seconds(end)


@pytest.mark.parametrize("time", [
    "1700000002.5", "+1.5s", "+1500ms", "17:13:22.5", "2023-11-14 17:13:22.5",
    "2023-11-14T22:13:22.500Z", "2023-11-15T03:43:22.5+05:30"])
def test_each_form_of_time_is_exact_and_inclusive(tmp_path, time):
    times = [10**9, 2_499_999_999, 2_500_000_000, 2_500_000_001]
    trace, env = write(tmp_path, s0=packet(times)), {"TZ": "EST5"}
    assert numbers("--begin", time, trace, env=env) == times[2:]
    assert numbers("--end", time, trace, env=env) == times[:3]
    assert numbers("--timerange", f"{time},{time}", trace, env=env) == times[2:3]


@pytest.mark.parametrize("indexed", [False, True])
def test_ranges_across_packets_that_share_an_instant(tmp_path, indexed):
    times = [10, 20, 20, 20, 20, 30, 40, 50, 60, 60, 70, 80]
    stream = packets(times, 2, size=MIB)
    trace = write(tmp_path, s0=stream)
    if indexed:
        (trace / "index").mkdir()
        (trace / "index/s0.idx").write_bytes(index_of(stream))
    for begin, end in [(0, 9), (20, 20), (21, 39), (31, 39), (50, 60), (80, 99), (81, 99)]:
        expected = [time for time in times if begin <= time <= end]
        assert numbers(*between(begin, end), trace) == expected
        assert report("check", *between(begin, end), trace)["events"] == len(expected)


def test_names_and_limits(tmp_path):
    trace = write(tmp_path, s0=packet([1, note(2, b"a"), 5]), s1=packet([3, 4], stream=1))
    assert numbers("--event", "*:t?ck", trace) == [1, 3, 4, 5]
    assert numbers("--event", "app:tick", "--limit", 2, "-b", "+1ns", trace) == [3, 4]
    assert len(read("--event", "app:tick", "--event", "app:n*", trace)[0]) == 5
    assert numbers("--limit", 0, trace) == []
    assert report("check", "--limit", 3, trace)["events"] == 3
    assert report("check", "--event", "app:note", trace)["events"] == 1
    assert read("--event", "tick", trace) == (
        [], ['spur: warning: no event name matches "tick"; spur info lists them, and the '
             'nearest is "app:tick"'])


def test_each_trace_has_its_own_intersection(tmp_path):
    write(tmp_path / "a", s0=packet([10, 20, 30, 40]), s1=packet([25], 1, begin=20, end=30))
    write(tmp_path / "b", ctf1(uuid=2), s0=packet([1, 99], uuid=2))
    assert numbers("--stream-intersection", tmp_path) == [1, 20, 25, 30, 99]
    assert numbers("--stream-intersection", *between(25, 50), tmp_path) == [25, 30]


def test_an_empty_intersection_is_an_error(tmp_path):
    trace = write(tmp_path, s0=packet([1]), s1=packet([2], 1))
    events, (complaint,) = read("--stream-intersection", trace, status=1)
    assert events == [] and "no time in common" in complaint


@pytest.mark.parametrize("tracer, minor, bounds", [
    ("lttng-ust", 13, [(10, 0), (30, 0), (50, 0)]),
    ("lttng-ust", 10, [(10, 15), (30, 35), (50, 55)]),
    ("lttng-modules", 10, [(10, 15), (30, 35), (50, 55)]),
    ("barectf", 2, [(10, 35), (35, 55), (55, 60)]),
], ids=["crash", "late event", "late kernel event", "early event"])
def test_wrong_packet_times_of_known_tracers_cost_no_event(tmp_path, tracer, minor, bounds):
    times = [10, 20, 30, 40, 50, 60]
    env = {"tracer_name": tracer, "tracer_major": 2, "tracer_minor": minor}
    trace = write(tmp_path, ctf1(env=env), s1=packet([5, 65], 1), s0=[
        packet(times[2 * i:2 * i + 2], sequence=i, begin=begin, end=end, size=MIB)
        for i, (begin, end) in enumerate(bounds)])
    for time in times:
        assert numbers(*between(time, time), trace) == [time]
    assert numbers("--stream-intersection", trace) == times
    assert report("check", trace)["warnings"] == []


def test_ranges_without_packet_times(tmp_path):
    trace = write(tmp_path, ZEPHYR, a=[zephyr_tick(n * 10**9, n) for n in range(1, 12)],
                  b=[zephyr_tick(n * 10**9 + 1, 100 + n) for n in (3, 5)])
    assert numbers("-b", "+8s", "-e", "10", trace) == [9, 10]
    assert numbers("--stream-intersection", trace) == [103, 4, 5, 105]


def test_streams_with_no_clock_come_first_or_are_left_out(tmp_path):
    write(tmp_path / "a", s0=packet([1]))
    write(tmp_path / "b", CLOCKLESS, s0=b"\7\10", s1=b"\11")
    found, (warning,) = read_numbers(tmp_path)
    assert found == [7, 8, 9, 1] and "it has no clock" in warning
    found, warnings = read_numbers("-b", "0", tmp_path)
    assert found == [1] and "b/s1: left out" in warnings[-1]


def test_unrelated_clocks_merge_with_a_warning_and_can_be_shifted(tmp_path):
    a = write(tmp_path / "a", s0=packet([10, 30]))
    b = write(tmp_path / "b", ctf1(uuid=2, clock=""), s0=packet([tick(0, 20)], uuid=2))
    found, (warning,) = read_numbers(a, b)
    assert found == [20, 10, 30] and "--shift INPUT=TIME" in warning
    assert numbers("--clock-force-correlate", a, b) == [20, 10, 30]
    assert numbers("--shift", f"{b}/={EPOCH_NS + 20}ns", a, b) == [10, 20, 30]
    assert numbers("--shift", f"{a}=-{seconds(20)}", "-b", "0", a, b) == [20, 30]
