"""spur state: rules, the tree, histories and the cache."""
import os
import random

import pytest

from conftest import BUILD, run
from querying import CLASSES, at, make, write_modmed
from traces import EPOCH_NS, report


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "spur"


@pytest.fixture
def rules(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "rules").write_bytes(text.encode(encoding))
        return f"--rules={tmp_path / 'rules'}"
    return save


def tree(*words, **options):
    return {item["path"]: item["value"] for item in report("state", *words, **options)["state"]}


def history(*words):
    return [(item["path"], item["value"], item["begin"] - EPOCH_NS, item["end"] - EPOCH_NS)
            for item in report("state", *words)["history"]]


def test_every_example_of_the_requirements(tmp_path, rules):
    mapping = ["pid", "address", "end", "flags", "pgoff", "inode"]
    classes = {name: ("", [("u64", field) for field in fields]) for name, fields in {
        "switch": ["next_pid"], "syscall": ["syscall_id"], "thread": ["pid"], "mmap": mapping,
        "section": ["pid", "cpu"]}.items()}
    trace = make(tmp_path / "trace", [
        at(0, "syscall", 1), at(1, "switch", 7), at(2, "syscall", 60), at(3, "thread", 8),
        at(4, "mmap", 8, 4096, 8192, 5, 0, 77), at(5, "section", 9, 3, cpu=1),
        at(6, "switch", 9, cpu=1)], classes=classes)
    found = report("state", trace, rules("""
        switch => "cpu[section/cpu]/thread = field/next_pid"
        syscall => thread[cpu[section/cpu]/thread]/syscall[field/syscall_id]/id = field/syscall_id
        thread => thread[field/pid]/pid = field/pid
        section => section/pid = field/pid
        section/cpu = field/cpu
        """ + "".join(f"mmap => thread[field/pid]/mmap[field/address]/{name} = field/{name}\n"
                      for name in mapping[1:])))
    assert {item["path"]: item["value"] for item in found["state"]} == {
        "cpu[0]/thread": 7, "cpu[3]/thread": 9, "thread[7]/syscall[60]/id": 60, "thread[8]/pid": 8,
        "section[cpu1]/pid": 9, "section[cpu1]/cpu": 3,
        **{f"thread[8]/mmap[4096]/{name}": value
           for name, value in zip(mapping[1:], (4096, 8192, 5, 0, 77))}}
    assert (found["skipped_updates"], found["warnings"]) == (1, [])


@pytest.fixture
def kernel(tmp_path):
    return make(tmp_path / "kernel", [
        at(0, "sched_switch", "idle", 0, 0, "db", 5), at(10, "syscall_entry_read", 3),
        at(15, "sched_wakeup", 5), at(20, "sched_switch", "db", 5, 1, "web", 6),
        at(50, "sched_wakeup", 5), at(60, "sched_switch", "web", 6, 256, "db", 5),
        at(65, "syscall_exit_read", 0), at(90, "sched_process_free", 6),
        at(100, "sched_switch", "idle", 0, 0, "log", 7, cpu=1)], has_threads=False)


def test_built_in_rules_give_the_tree_at_a_time(kernel):
    assert tree(kernel, "--at", "+20ns") == {
        "cpu[0]/thread": 6, "cpu[0]/name": "web",
        "thread[5]/name": "db", "thread[5]/cpu": 0, "thread[5]/status": "waiting",
        "thread[5]/syscall": "syscall_entry_read",
        "thread[6]/name": "web", "thread[6]/cpu": 0, "thread[6]/status": "running"}
    assert tree(kernel, "--at", "+60ns", "--path", "*/status") == {
        "thread[5]/status": "running", "thread[6]/status": "runnable"}
    assert not [path for path in tree(kernel) if "[6]" in path or "syscall" in path]
    assert tree(kernel, "--at", "1") == {}


def test_history_has_the_time_spent_in_each_value(spur, kernel):
    path = "thread[5]/status"
    assert history(kernel, "--path", path) == [
        (path, "running", 0, 20), (path, "waiting", 20, 50), (path, "runnable", 50, 60),
        (path, "running", 60, 100)]
    assert history(kernel, "--path", path, "--begin", "+20ns", "--end", "+55ns") == [
        (path, "waiting", 20, 50), (path, "runnable", 50, 55)]
    totals = report("state", kernel, "--path", path, "--totals")["totals"]
    assert [(item["value"], item["count"], item["total"]) for item in totals] == [
        ("running", 2, 60), ("waiting", 1, 30), ("runnable", 1, 10)]
    assert spur("state", kernel, "--path", path).stdout.splitlines()[-3].split() == [
        path, '"running"', "2", "60", "ns", "60.0%"]
    assert {item[0] for item in history(kernel, "--path", "cpu[1]")} == {
        "cpu[1]/name", "cpu[1]/thread"}
    assert "no path that matches" in spur("state", kernel, "--path", "cpu[9]").stderr


@pytest.fixture
def shop(tmp_path):
    return make(tmp_path / "shop", [
        at(0, "shop:login", 4, "ann\x1b"), at(1, "shop:request", 4, "/a", 10),
        at(2, "shop:reply", 4, 3, 0.5), at(3, "shop:peer", (1, 2, 3, 4, 80), "far", 1)])


def test_rules_from_the_metadata_and_printing_them(spur, shop, rules):
    assert tree(shop) == {"user[4]/name": "ann\x1b"}
    assert "\x1b" not in spur("state", shop).stdout
    printed = spur("state", shop, "--print-rules").stdout
    assert printed.startswith("shop:login => user[field/id]/name=field/name\nsched_switch => ")
    assert tree(shop, rules(printed)) == tree(shop)


def test_printed_rules_give_what_the_built_in_ones_do(spur, kernel, rules):
    printed = spur("state", kernel, "--print-rules").stdout
    assert "syscall_entry_* => thread[cpu[section/cpu]/thread]/syscall = event/name\n" in printed
    assert history(kernel, rules(printed), "--path", "*") == history(kernel, "--path", "*")


def test_terms_and_conditions(shop, rules):
    assert tree(shop, rules("""# a comment
        shop:re* => seen[event/name][field/vtid] = true
        shop:request => twice = (size * 2)  # another
        shop:request => by[field/path]/user = user[field/id]/name
        shop:request => gone/soon = -1.5
        shop:reply => gone = null
        shop:reply => status = field/status
        shop:reply => failed = "a => b" if field/status == "FATAL"
        shop:reply => fine = 1 if field/status != 3
        shop:reply => light = 1 if (load < 1)
        shop:peer => peer[field/peer/addr[3]]/port = field/peer/port
        shop:peer => name = field/name
        """)) == {
        "user[4]/name": "ann\x1b", "seen[shop:request][1]": True, "seen[shop:reply][1]": True,
        "twice": 20, "by[/a]/user": "ann\x1b", "status": {"value": 3, "labels": ["FAIL", "FATAL"]},
        "failed": "a => b", "light": 1, "peer[4]/port": 80, "name": "far"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_rules_as_editors_save_them(shop, rules, encoding, line_end):
    text = line_end.join(["shop:request\t=>\ta = field/id ", "", "shop:reply=>b='é'"])
    assert tree(shop, rules(text, encoding)) == {"a": 4, "b": "é", "user[4]/name": "ann\x1b"}


@pytest.mark.parametrize("line, place, cause", [
    ("a => b[field/x = 1", "2:16", "']'"), ("a => b", "2:7", "'='"), ("a => 5 = 1", "2:6", "path"),
    ("=> b = 1", "2:1", "name of an event"), ("a => b = field/x + 1", "2:18", "parentheses"),
    ('a => b = "x', "2:10", "not closed"), ("a => b = (x = 1)", "2:10: column 4", "=="),
    ("a => " + "b[" * 99, "2:134", "limit of 64")])
def test_wrong_rule_names_its_place(spur, shop, rules, line, place, cause):
    done = spur("state", shop, rules(f"# first\n{line}\n"), status=1)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    assert f"rules:{place}" in done.stderr and cause in done.stderr


def test_rules_that_cannot_apply_draw_warnings(spur, shop, rules):
    complaints = spur("state", shop, rules("shop:replay => a = 1\nshop:reply => a = field/lod\n"))
    assert '"shop:replay"' in complaints.stderr and 'nearest name is "load"' in complaints.stderr
    assert "UTF-8" in spur("state", shop, rules("a => b = 'é'", "latin-1"), status=1).stderr


def test_format_with_no_schema(tmp_path, rules):
    path = write_modmed(tmp_path / "log", ("door %s", ["open"]), ("door %s", ["shut"]))
    assert tree(path, rules("door * => door = field/arg0")) == {"door": "shut"}
    assert tree("-", rules("door * => door = field/arg0"), input=path.read_text()) == {
        "door": "shut"}


@pytest.fixture
def busy(tmp_path, rules):
    """The arguments for a trace whose journal has several checkpoints, and its records."""
    chance = random.Random(3)
    records = [at(time, "shop:request", chance.randrange(300), "x" * 90 + str(time),
                  chance.randrange(9), cpu=time % 2) for time in range(50000)]
    classes = {"shop:request": CLASSES["shop:request"]}
    return [make(tmp_path / "busy", records, each=500, classes=classes), rules(
        "shop:request => a[field/id]/b = field/path\n"
        "shop:request => a[field/id] = null if (size == 0)\n")], records


def expected_at(records, time):
    last = {number: (path, size, since)
            for since, _, (number, path, size), *_ in records[:time + 1]}
    return {f"a[{number}]/b": (path, EPOCH_NS + since)
            for number, (path, size, since) in last.items() if size}


def state_at(words, time):
    return {item["path"]: (item["value"], item["since"])
            for item in report("state", *words, "--at", f"+{time}ns")["state"]}


def bytes_read(tmp_path, folder, *words):
    """How much a command reads from the files in a folder."""
    log = tmp_path / "calls"
    run("strace", "-f", "-y", "-s0", "-o", log, "-e", "trace=pread64", BUILD / "spur", *words,
        "--threads=1", env={"ASAN_OPTIONS": "detect_leaks=0"})
    return sum(int(line.split()[-1]) for line in log.read_text().splitlines()
               if f"<{folder}/" in line)


def test_second_question_reads_only_a_checkpoint(tmp_path, cache, busy):
    words, records = busy
    size = sum(path.stat().st_size for path in words[0].iterdir())
    assert bytes_read(tmp_path, words[0], "state", *words) > size * 0.9
    assert bytes_read(tmp_path, words[0], "state", *words, "--path", "a[5]") < size / 10
    [journal] = cache.glob("state-*")
    assert journal.stat().st_mode & 0o077 == 0
    assert bytes_read(tmp_path, cache, "state", *words, "--at", "+49000ns") < (
        journal.stat().st_size * 0.7)
    for time in (0, 9000, 12287, 12288, 25000, 36863, 49999):
        assert state_at(words, time) == expected_at(records, time)
    window = ("--path", "a[5]", "--begin", "+30000ns")
    assert history(*words, *window) == [
        (path, value, max(begin, 30000), end)
        for path, value, begin, end in history(*words, "--path", "a[5]") if end > 30000]


def test_cache_never_changes_an_answer(tmp_path, cache, busy, rules):
    words, records = busy
    expected = expected_at(records, 40000)
    assert state_at(words, 40000) == expected
    [journal] = cache.glob("state-*")
    whole = journal.read_bytes()
    flipped = bytes(byte ^ (number % 9973 == 9000) for number, byte in enumerate(whole))
    for damaged in (b"", whole[:-1], flipped, whole[:40] + b"\1" + whole[41:]):
        journal.write_bytes(damaged)
        assert state_at(words, 40000) == expected
    assert state_at([*words, "--where", "id < 0"], 40000) == {}
    stream = words[0] / "cpu1"
    times = stream.stat()
    stream.write_bytes(stream.read_bytes().replace(b"xx", b"yy"))
    os.utime(stream, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "y" in {value[0][0] for value in state_at(words, 40000).values()}
    assert state_at([words[0], rules("shop:request => c = 1")], 40000) == {"c": (1, EPOCH_NS)}


def test_without_a_cache(tmp_path, cache, kernel):
    expected = tree(kernel, "--no-cache")
    (tmp_path / "key").write_bytes(bytes(32))
    assert tree(kernel, "--key-file", tmp_path / "key") == expected and not cache.exists()
    assert tree(kernel, env={"XDG_CACHE_HOME": str(tmp_path / "key")}) == expected
