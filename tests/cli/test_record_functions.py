"""spur record --functions, and the names that such a recording keeps."""
import json
import os
import platform
import re
import shutil
import signal
from collections import Counter

import pytest
from conftest import lacking, run
from recording import INCLUDE, PROGRAMS, SPUR, both_writers, converse, counts, plain_tracer
from unedited import HOOKS, bare_name, built, call_counts, events, record, replay, report

FIBONACCI_CALLS = {5: 15, 8: 67, 10: 177, 15: 1973, 27: 635621}

each_compiler = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def calls(*options, **more):
    return built("calls.c", HOOKS, *options, **more)


def check_stacks(trace, *command, **more):
    """The program prints the truth, which the records and the model of spans must both match."""
    done = record(trace, "--functions", "--", *command, **more)
    truth = done.stdout.splitlines()
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert truth and replay(trace) == (truth, [])
    assert run(*command).stdout == done.stdout
    spans, found, path = report("spans", "--tree", trace), Counter(), []
    for node in spans["tree"]:
        path[node["depth"]:] = [bare_name(node["name"])]
        if path[-1] == "here":
            found[" ".join(path[:-1])] += node["count"]
    assert found == Counter(truth) and spans["complete"]


@each_compiler
@pytest.mark.parametrize("options", [["-O0"], ["-O2", "-D_FORTIFY_SOURCE=2"]], ids=["O0", "O2"])
def test_stacks_stay_right(tmp_path, compiler, options):
    for scenario in ["plain", "jumps", "signals", "threads", "contexts", "forks"]:
        check_stacks(tmp_path / scenario, calls(*options, compiler=compiler), scenario)


@pytest.mark.parametrize("compiler, options", [
    ("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-static-libstdc++ -static-libgcc"), ("clang", "-O0"),
    ("clang", "-fno-inline"), ("clang", "-fno-inline -static-libstdc++")])
def test_exceptions(tmp_path, compiler, options):
    check_stacks(tmp_path / "trace",
                 built("exceptions.cpp", HOOKS, *options.split(), compiler=compiler))
    assert call_counts(tmp_path / "trace")["void shop::fail<double>(double)"] == 6


def test_exceptions_through_what_clang_has_inlined(tmp_path):
    done = record(tmp_path / "trace", "--functions",
                  built("exceptions.cpp", HOOKS, compiler="clang"))
    seen, left_open = replay(tmp_path / "trace")
    assert not left_open and [calls for calls in seen if "~" not in calls] == [
        calls for calls in done.stdout.splitlines() if "~" not in calls]


def test_exceptions_that_cannot_be_seen_make_the_trace_incomplete(tmp_path):
    done = record(tmp_path / "trace", "--functions", built(
        "exceptions.cpp", HOOKS, "-static-libstdc++", "-static-libgcc", compiler="clang"),
                  status=None)
    assert "they end too late" in done.stderr
    assert not report("spans", tmp_path / "trace", status=None)["complete"]


def test_calls_in_a_child_of_vfork_make_the_trace_incomplete(tmp_path):
    (tmp_path / "app.c").write_text("""
        #include <unistd.h>
        static void prepare(void) { close(0); }
        int main(void) { if (vfork() == 0) { prepare(); _exit(0); } }""")
    run("gcc", HOOKS, tmp_path / "app.c", "-o", tmp_path / "app")
    done = record(tmp_path / "all", "--functions", tmp_path / "app", status=None)
    assert "it is a child of vfork()" in done.stderr
    assert not report("spans", tmp_path / "all", status=None)["complete"]
    record(tmp_path / "some", "--no-function=prepare", tmp_path / "app")
    assert report("spans", tmp_path / "some")["complete"]


def test_functions_that_share_a_name_are_all_listed(tmp_path):
    (tmp_path / "b.c").write_text("static void step(void) {}\nvoid other(void) { step(); }")
    (tmp_path / "a.c").write_text(
        "void other(void);\nstatic void step(void) {}\nint main(void) { other(); step(); }")
    run("gcc", "-g", HOOKS, tmp_path / "b.c", tmp_path / "a.c", "-o", tmp_path / "app")
    record(tmp_path / "trace", "--functions", tmp_path / "app")
    row, = report("spans", "--event=step", tmp_path / "trace")["names"]
    assert (row["count"], row["sources"]) == (2, [f"{tmp_path}/a.c:2", f"{tmp_path}/b.c:1"])
    assert "  a.c:2 + b.c:1\n" in run(SPUR, "spans", tmp_path / "trace").stdout


def test_deep_recursion(tmp_path):
    record(tmp_path / "trace", "--functions", calls(), "deep")
    assert replay(tmp_path / "trace") == (["main deep"], [])
    assert call_counts(tmp_path / "trace")["descend"] == 3001


@both_writers
def test_handlers_that_interrupt_the_hooks(tmp_path, writer):
    done = record(tmp_path / "trace", "--functions", calls(), "storm", env=writer)
    rounds, ticks = map(int, done.stdout.split())
    spans = report("spans", tmp_path / "trace")
    assert {row["name"]: row["count"] for row in spans["names"]} == {
        "main": 1, "storm": 1, "fibonacci": rounds * FIBONACCI_CALLS[8], "tick": ticks}
    assert spans["complete"] and not spans["unmatched_begins"] and not spans["unmatched_ends"]


def test_plugins_at_the_same_address(tmp_path):
    plugins = [built("plugin.c", HOOKS, "-shared", "-fPIC", f"-DNAME={name}")
               for name in ["one", "two", "one"]]
    check_stacks(tmp_path / "trace", calls(), "plugins", *plugins)


def test_a_plugin_that_is_overwritten(tmp_path):
    one, two = (built("plugin.c", HOOKS, "-shared", "-fPIC", f"-DNAME={name}")
                for name in ["one", "two"])
    hot = shutil.copy(one, tmp_path / "hot.so")
    record(tmp_path / "trace", "--functions", calls(), "plugins", hot, hot,
           env={"AFTER_EACH": f"cp {two} {hot}"})
    assert replay(tmp_path / "trace")[0] == ["main plugins enter one", "main plugins enter two"]


def test_jumps_out_of_handlers_that_interrupt_the_hooks(tmp_path):
    record(tmp_path / "trace", "--functions", "--buffers=per-thread", calls(), "flights")
    found = call_counts(tmp_path / "trace")
    assert (found["flee"], found["here"], counts(tmp_path / "trace")[1]) == (100, 1, 0)


def test_what_escapes_makes_the_trace_incomplete(tmp_path):
    plugin = built("plugin.c", HOOKS, "-shared", "-fPIC", "-DNAME=one")
    for cause, *command in [("without Spur's libraries", "env", "-i", calls(), "plain"),
                            ("RTLD_DEEPBIND", "env", "DEEPBIND=1", calls(), "plugins", plugin)]:
        assert cause in record(tmp_path / "trace", "--force", "--functions", "--", *command).stderr
        assert not report("spans", tmp_path / "trace")["complete"]


@pytest.mark.parametrize("start, is_complete", [
    ('system("./dynamic")', True), ('execlp("plain", "", NULL)', True),
    ('system("./static")', False), ('execlp("static", "", NULL)', False),
    ('fexecve(open("static", O_RDONLY), words, environ)', False),
    ('system("echo \\\\#!./static >s; /bin/chmod +x s; ./s")', False),
    ('clearenv(), system("./dynamic")', False),
    ('clearenv(), pclose(popen("./dynamic", "w"))', False),
    ('clearenv(), wordexp("$(./dynamic)", &(wordexp_t){0}, 0)', False),
    ('fexecve(open("dynamic", O_RDONLY), words, words + count)', False),
    ('execveat(AT_FDCWD, "dynamic", words, words + count, 0)', False)])
def test_no_child_escapes_in_silence(tmp_path, start, is_complete):
    (tmp_path / "child.c").write_text("int main(void) { return 0; }")
    (tmp_path / "app.c").write_text("".join(
        f"#include <{name}.h>\n" for name in ("fcntl", "stdio", "stdlib", "unistd", "wordexp"))
        + f'int main(int count, char **words) {{ setenv("PATH", "/no:.", 1); return {start}; }}')
    for name, *words in [("app", "app.c", HOOKS), ("dynamic", "child.c", HOOKS),
                         ("static", "child.c", "-static", HOOKS), ("plain", "child.c", "-static")]:
        if name == "app" or name in start:
            run("gcc", "-D_GNU_SOURCE", *words, "-o", name, cwd=tmp_path)
    done = record("trace", "--functions", "./app", cwd=tmp_path)
    assert ("without Spur's libraries" not in done.stderr) == is_complete
    assert report("spans", tmp_path / "trace")["complete"] == is_complete


@pytest.fixture(scope="module")
def children(tmp_path_factory):
    folder = tmp_path_factory.mktemp("children")
    (folder / "junk").write_text("junk")
    (folder / "junk").chmod(0o755)
    (folder / "child.c").write_text("int main(void) { return 0; }")
    for name, *words in ["dynamic"], ["static", "-static-pie"]:
        run("gcc", HOOKS, "child.c", *words, "-o", name, cwd=folder)
    return folder


def test_the_children_that_are_named_are_those_that_escaped(tmp_path, children):
    for how, missed in {
            "call-dynamic": [], "call-bare": ["dynamic"], "call-at": ["static"],
            "loader-static": ["static"], "loader-dynamic": [], "chdir": ["static"],
            "fchdir": ["static"], "full": ["static"], "full-vfork": ["static"], "full-late": [],
            "late": [], "late-then-static": ["static"], "quoted": [],
            "substituted": ["sh"]}.items():
        done = record(tmp_path / how, "--functions", built("starts.c", HOOKS), how, cwd=children)
        assert re.findall(r"spur: (.*) \(\d+\) was not recorded", done.stderr) == missed, how
        assert report("stats", tmp_path / how)["complete"] == (not missed), how


@pytest.mark.parametrize("before", [[], ["env"]], ids=["command", "child"])
def test_programs_that_the_libraries_cannot_enter(tmp_path, children, before):
    def said(*command):
        done = record(tmp_path / "trace", "--force", "--functions", *before, *command)
        return done.stderr, report("stats", tmp_path / "trace")["complete"]

    if os.geteuid() != 0 or platform.machine() != "x86_64":
        lacking("it takes root on x86-64")
    (tmp_path / "narrow.c").write_text("""
        void __cyg_profile_func_enter(void) {}
        void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(0)); }""")
    run("gcc", "-m32", "-static", "-nostdlib", "narrow.c", "-o", "narrow", cwd=tmp_path)
    (tmp_path / "script").write_text(f"#!{children / 'static'}\n")
    (tmp_path / "script").chmod(0o755)
    shutil.copy(children / "dynamic", tmp_path / "guarded")
    os.chown(tmp_path / "guarded", 65534, 65534)
    (tmp_path / "guarded").chmod(0o4755)
    for name, cause in ("narrow", "word size"), ("script", "static"), ("guarded", "set-user"):
        text, is_complete = said(tmp_path / name)
        assert cause in text and not is_complete, name
    shutil.copy(tmp_path / "narrow", tmp_path / "ld-narrow.so")
    assert said(tmp_path / "ld-narrow.so", "--verify", "/bin/sh")[1]
    assert said("/lib64/ld-linux-x86-64.so.2", children / "dynamic")[1]


def test_a_child_that_is_given_the_c_library_first(tmp_path):
    record(tmp_path / "trace", "--functions", "--", "sh", "-c",
           f"LD_PRELOAD=libc.so.6:$LD_PRELOAD {calls()} plain")
    assert call_counts(tmp_path / "trace")["outer"] == 2


def test_a_program_with_addresssanitizer(tmp_path):
    record(tmp_path / "trace", "--functions", "--libc=locks", calls("-fsanitize=address"), "plain")
    assert call_counts(tmp_path / "trace")["outer"] == 2


def test_nothing_is_lost_by_default_and_a_call_is_small(tmp_path):
    record(tmp_path / "trace", "--functions", "--buffer-size=64K", calls(), "many", 27)
    assert call_counts(tmp_path / "trace")["fibonacci"] == FIBONACCI_CALLS[27]
    size_bytes = sum(path.stat().st_size for path in (tmp_path / "trace").glob("stream*"))
    assert size_bytes <= 28 * FIBONACCI_CALLS[27]


def test_babeltrace_reads_the_names(tmp_path):
    record(tmp_path / "trace", "--functions", calls(), "many", 5)
    text = run("babeltrace2", tmp_path / "trace").stdout
    assert text.count(" fibonacci_begin: ") == text.count(" fibonacci_end: ") == FIBONACCI_CALLS[5]


@pytest.mark.parametrize("options, wanted", [
    (["--function=*er"], {"outer": 2, "inner": 2}),
    (["--function=main", "--function=here"], {"main": 1, "here": 5}),
    (["--no-function=*er"], {"main": 1, "plain": 1, "here": 5}),
    (["--function=*er", "--no-function=in*"], {"outer": 2}),
    (["--depth=3"], {"main": 1, "plain": 1, "outer": 2, "here": 1}),
    (["--depth=2", "--no-function=main"], {"plain": 1, "outer": 2, "here": 1}),
    (["--module=cal*", "--function=plain"], {"plain": 1}),
    (["--functions", "--event=outer_*"], {"outer": 2}),
])
def test_choice(tmp_path, options, wanted):
    record(tmp_path / "trace", *options, calls(), "plain")
    assert call_counts(tmp_path / "trace") == wanted


def test_choice_by_module_and_by_a_name_of_cxx(tmp_path):
    plugin = built("plugin.c", HOOKS, "-shared", "-fPIC", "-DNAME=one")
    record(tmp_path / "a", "--module=plugin", calls(), "plugins", plugin)
    assert call_counts(tmp_path / "a") == {"enter": 1, "one": 1}
    record(tmp_path / "b", "--function=shop::passes", built("exceptions.cpp", HOOKS))
    assert call_counts(tmp_path / "b") == {"shop::passes()": 6}
    for glob, count in ("shop::fail", 9), ("shop::fail<int>", 3):
        record(tmp_path / "c", "--force", f"--function={glob}", built("exceptions.cpp", HOOKS))
        assert sum(call_counts(tmp_path / "c").values()) == count


def test_hints(tmp_path):
    def said(*words):
        return record(tmp_path / "trace", "--force", *words).stderr

    assert "compile it with -finstrument-functions" in said("--functions", built("calls.c"))
    assert "--functions records their calls" in said(calls())
    assert "no function that was called is chosen" in said("--function=absent", calls())
    assert "linked statically" in said("--functions", calls("-static"))
    record(tmp_path / "static", "--functions", calls("-static"), "plain")
    assert not report("stats", tmp_path / "static")["complete"]
    assert "need a command" in record(tmp_path / "x", "--functions", "--pid", 1, status=2).stderr


def test_names_outlast_the_program(tmp_path):
    program = shutil.copy(calls(), tmp_path / "calls")
    record(tmp_path / "trace", "--functions", program, "plain")
    shutil.copy(built("exceptions.cpp", HOOKS), program)
    lines = (PROGRAMS / "unedited" / "calls.c").read_text().splitlines()
    rows = report("spans", tmp_path / "trace")["names"]
    assert {row["name"] for row in rows} == {"main", "plain", "outer", "inner", "here"}
    for row in rows:
        path, line = row["source"].rsplit(":", 1)
        assert path.endswith("/calls.c")
        assert f" {row['name']}(" in "".join(lines[int(line) - 2:int(line)])
    assert "main;plain;outer;inner;here " in run(SPUR, "spans", "--folded",
                                                 tmp_path / "trace").stdout
    run(SPUR, "convert", "--to=chrome", tmp_path / "trace", "-o", tmp_path / "out.json")
    assert "inner" in {event["name"] for event in
                       json.loads((tmp_path / "out.json").read_text())["traceEvents"]}
    build_id = run("readelf", "-n", calls()).stdout.split("Build ID: ")[1].split()[0]
    assert build_id in (tmp_path / "trace" / "metadata").read_text()


def test_a_stripped_program_gives_addresses(tmp_path):
    program = shutil.copy(calls(), tmp_path / "calls")
    run("strip", program)
    done = record(tmp_path / "trace", "--functions", program, "plain")
    address = next(line.split()[0] for line in run("nm", calls()).stdout.splitlines()
                   if line.endswith(" outer"))
    assert "is it stripped?" in done.stderr
    assert call_counts(tmp_path / "trace")[f"calls+{int(address, 16):#x}"] == 2


def test_separate_debug_information(tmp_path):
    program = shutil.copy(calls(), tmp_path / "calls")
    run("objcopy", "--only-keep-debug", program, tmp_path / "calls.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/calls.debug", program)
    record(tmp_path / "trace", "--functions", program, "plain")
    assert call_counts(tmp_path / "trace")["outer"] == 2


def test_a_crash_leaves_the_last_calls_of_every_thread(tmp_path):
    record(tmp_path / "trace", "--functions", "--flight", "--buffer-size=256K", calls(), "crash",
           27,
           status=128 + signal.SIGSEGV)
    last = {event["context"]["vtid"]: event["name"] for event in events(tmp_path / "trace")}
    assert sorted(last.values()) == ["fault_begin", "hang_begin", "hang_begin"]
    assert counts(tmp_path / "trace")[0] < FIBONACCI_CALLS[27]


def test_recovery_keeps_the_names(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path / "trace", "--functions", "--flight", calls(),
                  "waits") as talk:
        talk.meet()
    run(SPUR, "recover", tmp_path / "trace", "-o", tmp_path / "saved")
    assert call_counts(tmp_path / "saved") == {"fibonacci": FIBONACCI_CALLS[5]}


def test_trigger(tmp_path):
    record(tmp_path / "trace", "--functions", "--flight", '--trigger=name == "inner_begin"',
           calls(),
           "plain")
    assert "inner_begin" in {event["name"] for event in events(tmp_path / "trace/snapshot-1")}


def test_filter(tmp_path):
    record(tmp_path / "trace", "--functions", '--where=name ~ "outer*"', calls(), "plain")
    assert call_counts(tmp_path / "trace") == {"outer": 2}


def test_with_the_programs_own_events(tmp_path):
    source = tmp_path / "own.c"
    source.write_text('#include <spur/tracer.h>\nSPUR_SPAN_EVENT(app, job, SPUR_INFO);\n'
                      'static void step(void) {}\n'
                      'int main(void) { SPUR_SPAN(app, job); step(); return 0; }\n')
    run("gcc", HOOKS, INCLUDE, source, plain_tracer(), "-pthread", "-o", tmp_path / "own")
    record(tmp_path / "trace", "--functions", tmp_path / "own")
    stacks = [line.split()[0] for line in
              run(SPUR, "spans", "--folded", tmp_path / "trace").stdout.splitlines()]
    assert stacks == ["main", "main;app:job", "main;app:job;step"]


def test_from_a_prefix_with_a_space(tmp_path, prefix):
    moved = shutil.copytree(prefix, tmp_path / "my tools", symlinks=True)
    run(moved / "bin" / "spur", "record", "-o", tmp_path / "trace", "--functions", "--libc=memory",
        "sh", "-c", f"exec {calls()} plain")
    assert call_counts(tmp_path / "trace")["outer"] == 2
