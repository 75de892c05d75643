"""--sort and --top."""
import pytest

from querying import at, make
from traces import report


@pytest.fixture
def shop(tmp_path):
    return make(tmp_path / "shop", [
        at(time, "shop:request", 1, path, size, cpu=time % 3) for time, (path, size) in enumerate([
            ("/b", 10), ("/b", 10), ("/b", 9), ("/a10", -5), ("/a10", 100), ("/a9", 50),
            ("/b", 9)])])


def order(*words):
    return [[*group["by"].values()][0] for group in report("stats", *words)["groups"]]


@pytest.mark.parametrize("column, paths", [
    ("count", "/b /a10 /a9"), ("count:asc", "/a9 /a10 /b"), ("path", "/a9 /a10 /b"),
    ("path:desc", "/b /a10 /a9"), ("sum", "/a10 /a9 /b"), ("mean", "/a9 /a10 /b"),
    ("min", "/a9 /b /a10"), ("p50", "/a9 /b /a10"), ("max", "/a10 /a9 /b")])
def test_stats_by_each_column(shop, column, paths):
    assert order(shop, "--by=path", "--of=size", "--sort", column) == paths.split()


def test_keys_that_are_numbers_go_by_value(shop):
    assert order(shop, "--by=size", "--sort=size") == [-5, 9, 10, 50, 100]


def test_totals_stay_those_of_everything(spur, shop):
    words = ("stats", shop, "--by=path", "--sort=count:asc", "--top=1")
    found = report(*words)
    assert (len(found["groups"]), found["omitted_rows"], found["total"]["count"]) == (1, 2, 7)
    assert [line.split()[:3] for line in spur(*words).stdout.splitlines()[1:4]] == [
        ["/a9", "1", "14.3%"], ["(all)", "7", "100.0%"], ["(2", "more", "rows)"]]


def test_state(spur, shop):
    words = ("state", shop, "--no-cache", "--rule=* => size[field/path] = field/size", "--top=2")
    assert [item["value"] for item in report(*words, "--sort=value")["state"]] == [9, 50]
    totals = report(*words, "--totals", "--sort=total")["totals"]
    assert [(item["value"], item["total"]) for item in totals] == [(9, 4), (100, 2)]
    assert spur(*words, "--totals", "--sort=total").stdout.splitlines()[1].split()[-1] == "66.7%"


def test_info(spur, shop):
    found = report("info", shop, "--sort=bytes:asc", "--top=2")
    [trace] = found["traces"]
    assert [stream["name"] for stream in trace["streams"]] == ["cpu2", "cpu1"]
    assert (trace["omitted_streams"], found["packets"]) == (1, 3)
    lines = spur("info", shop, "--sort=name:desc", "--top=1").stdout.splitlines()
    assert [line.split()[0] for line in lines[lines.index("  streams") + 1:-1]] == [
        "cpu2", "(2", "event", "(context", "syscall_exit_read"]


@pytest.mark.parametrize("command, choices", [
    ("info", "name, id, begin"), ("stats", "name, count, share"),
    ("state", "path, value, since")])
def test_a_wrong_column_names_the_choices(spur, shop, command, choices):
    assert choices in spur(command, shop, "--sort=p99", status=2).stderr
