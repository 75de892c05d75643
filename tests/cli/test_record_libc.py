"""spur record --libc. The cookbook's test has the recipes for leaks and for waits."""
import re
from collections import Counter

import pytest

from conftest import run
from recording import SPUR
from unedited import built, events, record, report


def label(event):
    return event["fields"]["caller"]["labels"][0].split()[0]


def test_each_block_is_taken_and_given_back_in_order(tmp_path):
    record(tmp_path / "trace", "--libc=memory", built("libc.c"))
    live, callers = {}, Counter()
    for event in events(tmp_path / "trace"):
        address = event["fields"]["ptr"]
        if event["name"] == "libc:alloc":
            assert address not in live
            live[address] = label(event), event["fields"]["size"]
            callers[label(event)] += 1
        else:
            del live[address]
    assert callers["churn"] == 8000
    assert sorted(size for name, size in live.values() if name.startswith("leak_")) == [
        10, 190, 300, *10 * [1000]]


def test_the_caller_of_new_is_the_programs(tmp_path):
    (tmp_path / "new.cpp").write_text("int *volatile kept;\nint main() { kept = new int[25]; }\n")
    run("g++", "-g", tmp_path / "new.cpp", "-o", tmp_path / "new")
    record(tmp_path / "trace", "--libc=memory", tmp_path / "new")
    assert [event["fields"]["caller"]["labels"][0]
            for event in events(tmp_path / "trace", "--where=size == 100")] == ["main (new.cpp:2)"]


@pytest.mark.parametrize("to", ["ctf1", "ctf2"])
def test_a_callers_address_is_shown_as_addr2line_takes_it(tmp_path, to):
    record(tmp_path / "trace", "--libc=memory", f"--to={to}", built("libc.c"))
    table = run(SPUR, "stats", tmp_path / "trace", "--by=caller").stdout
    address = re.search(r"^leak_much .*\((0x[0-9A-F]+)\) ", table, re.M)[1]
    assert run("addr2line", "-fe", built("libc.c"), address).stdout.startswith("leak_much\n")


def test_only_waits_are_spans(tmp_path):
    hot, table, news = map(int, record(tmp_path / "trace", "--libc=locks",
                                       built("libc.c")).stdout.split())
    waits = [event for event in events(tmp_path / "trace", "--spans")
             if event["fields"]["lock"] in (hot, table, news)]
    assert [(event["name"], event["fields"]["lock"], label(event)) for event in waits] == [
        ("libc:mutex_wait", hot, "want_mutex"), ("libc:read_lock_wait", table, "want_to_read"),
        ("libc:write_lock_wait", table, "want_to_write"),
        ("libc:condition_wait", news, "want_news")]
    assert waits[0]["duration"] >= 50_000_000


def test_locks_fail_as_before(tmp_path):
    done = record(tmp_path / "trace", "--libc=locks", built("libc.c"), "faults")
    assert done.stdout == run(built("libc.c"), "faults").stdout and "0" not in done.stdout.split()


def test_a_real_program_runs_as_before(tmp_path):
    command = ["sh", "-c", "seq 20000 | sort -r --parallel=2 | tail -n 2"]
    done = record(tmp_path / "trace", "--libc=memory,locks", "--functions", "--lttng", "--",
                  *command)
    assert done.stdout == run(*command).stdout
    assert len({event["context"]["vpid"] for event in events(tmp_path / "trace")}) == 4


def test_wrong_usage(tmp_path):
    assert 'not "files"' in record(tmp_path / "trace", "--libc=memory,files", "true",
                                   status=2).stderr


def compiled(folder, body):
    (folder / "app.c").write_text("".join(f"#include <{name}.h>\n" for name in (
        "dlfcn", "errno", "pthread", "setjmp", "stdio", "stdlib", "string", "unistd", "sys/wait"))
        + f"int main(int count, char **words) {{ {body} }}")
    run("gcc", "-finstrument-functions", "-w", "-pthread", folder / "app.c", "-o", folder / "app",
        "-ldl")
    return folder / "app"


def test_the_program_keeps_its_errors(tmp_path):
    app = compiled(tmp_path, """
        jmp_buf place;
        dlopen("/nope.so", RTLD_NOW);
        free(strdup(*words)), setjmp(place), system("true");
        puts(dlerror());
        execve(words[count], words, words + count), printf("%d\\n", errno == EFAULT);
        execve("/nope", words, words + count), printf("%d\\n", errno == ENOENT);""")
    done = record(tmp_path / "trace", "--libc=memory,locks", "--functions", app)
    assert done.stdout == run(app).stdout and done.stdout.endswith("\n1\n1\n")
    assert report("spans", tmp_path / "trace")["complete"]


@pytest.mark.parametrize("has_threads", [False, True])
@pytest.mark.parametrize("in_child", ["", "malloc(555);"])
def test_blocks_after_vfork_have_the_right_process(tmp_path, in_child, has_threads):
    app = compiled(tmp_path, f"""
        pthread_t thread;
        if ({has_threads:d}) pthread_create(&thread, NULL, (void *)pause, NULL);
        if (!vfork()) {{ {in_child} _exit(0); }}
        if (fork()) wait(NULL), wait(NULL);
        malloc(777), printf("%d\\n", getpid());""")
    done = record(tmp_path / "trace", "--libc=memory", app)
    child, parent = map(int, done.stdout.split())
    assert [event["context"]["vpid"] for event in events(
        tmp_path / "trace", "--where=size == 777 || size == 555")] == [
            *[parent] * bool(in_child and not has_threads), child, parent]
    assert report("stats", tmp_path / "trace")["complete"] == (not (in_child and has_threads))
