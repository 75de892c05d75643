"""spur record --libc. The cookbook's test has the recipes for leaks and for waits."""
import re
from collections import Counter

import pytest

from conftest import run
from recording import SPUR
from unedited import HOOKS, built, call_counts, events, record, report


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


def compiled(folder, body, *options):
    (folder / "app.c").write_text("".join(f"#include <{name}.h>\n" for name in (
        "dlfcn", "errno", "pthread", "setjmp", "stdio", "stdlib", "string", "unistd", "sys/wait",
        "sys/syscall"))
        + f"int main(int count, char **words) {{ {body} }}")
    run("gcc", "-finstrument-functions", "-w", "-pthread", folder / "app.c", "-o", folder / "app",
        *options, "-ldl")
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


def library(folder, name, text):
    (folder / f"{name}.c").write_text(text)
    run("gcc", "-w", "-shared", "-fPIC", folder / f"{name}.c", "-o", folder / f"{name}.so", "-ldl")
    return folder / f"{name}.so"


def named(done, trace):
    """The programs that the warnings name, which must go with an incomplete trace."""
    names = re.findall(r"spur: (.*) \(\d+\) was not recorded", done.stderr)
    assert report("stats", trace)["complete"] == (not names)
    return names


def block_count(trace):
    return len(events(trace, "--where=size == 777"))


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_sanitizer_finds_no_fault_that_the_program_lacks(tmp_path, compiler, sanitizer):
    app = built("sanitized.c", HOOKS, "-O0", f"-fsanitize={sanitizer}", compiler=compiler)
    plugin = library(tmp_path, "plugin", "__thread int count;")
    for option in "--libc=memory", "--libc=locks", "--functions":
        trace = tmp_path / option[2:]
        # ThreadSanitizer cannot cope with the widest randomization of addresses.
        done = record(trace, option, "--", "setarch", "-R", app, plugin)
        assert done.stdout == "done\n"
        # Clang links the sanitizer into the program, and so ahead of Spur's libraries.
        is_hidden = compiler == "clang" and (option == "--libc=memory" or
                                             (option, sanitizer) == ("--libc=locks", "thread"))
        assert named(done, trace) == ["sanitized"] * is_hidden
        if is_hidden:
            continue
        if option == "--libc=memory":
            assert block_count(trace) == 2
        else:
            name = "work" if option == "--functions" else "libc:condition_wait"
            assert call_counts(trace)[name] == (2 if name == "work" else 1)


@pytest.mark.parametrize("name", ["libasan.so", "libtsan.so", "liblsan.so"])
def test_a_sanitizer_that_is_only_preloaded(tmp_path, name):
    path = run("gcc", f"-print-file-name={name}").stdout.strip()
    early = library(tmp_path, "early", "void *malloc(unsigned long), *block;"
                    "__attribute__((constructor)) void take(void) { block = malloc(777); }")
    app = compiled(tmp_path, "void *volatile block = malloc(777); free(block);",
                   "-Wl,--no-as-needed", early)
    done = record(tmp_path / "trace", "--libc=memory,locks", "--functions", "--", "setarch", "-R",
                  "sh", "-c", f"LD_PRELOAD={path}:$LD_PRELOAD {app}")
    assert "while a sanitizer was starting" in done.stderr and block_count(tmp_path / "trace") == 1
    assert not report("stats", tmp_path / "trace")["complete"]


def test_a_program_that_clears_its_environment(tmp_path):
    app = compiled(tmp_path, "clearenv(); for (int i = 0; i < 9; i++) free(malloc(4321));", HOOKS)
    record(tmp_path / "trace", "--libc=memory", "--functions", app)
    names = Counter(event["name"] for event in events(tmp_path / "trace"))
    assert names["libc:free"] >= 9 and names["libc:alloc"] >= 9
    assert report("spans", tmp_path / "trace")["complete"]


def test_a_sanitizer_still_tells_who_leaks(tmp_path):
    app = compiled(tmp_path, "for (int i = 0; i < 9; i++) *words = malloc(777);", "-fsanitize=leak")
    (tmp_path / "known").write_text("leak:^main$\n")
    record(tmp_path / "a", "--libc=memory", app,
           env={"LSAN_OPTIONS": f"suppressions={tmp_path}/known:print_suppressions=0"})
    record(tmp_path / "b", "--libc=memory", app, status=23,
           env={"LSAN_OPTIONS": f"log_path={tmp_path}/report"})


def test_a_script_may_replace_the_options_of_addresssanitizer(tmp_path):
    app = compiled(tmp_path, "free(malloc(777));", "-fsanitize=address", "-fno-builtin")
    record(tmp_path / "trace", "--libc=memory", "--", "env", "ASAN_OPTIONS=detect_leaks=0", app)
    assert block_count(tmp_path / "trace") == 1


@pytest.mark.parametrize("then", ["dlsym(0, \"puts\");", "puts(dlerror());"])
def test_a_search_may_fail_before_the_library_has_begun(tmp_path, then):
    early = library(tmp_path, "early", f"""#include <dlfcn.h>
        __attribute__((constructor)) void begin(void) {{ dlsym(0, "absent"); {then} }}""")
    app = compiled(tmp_path, "", "-Wl,--no-as-needed", early)
    assert record(tmp_path / "trace", "--libc=memory", app).stdout == run(app).stdout


def test_an_operator_new_that_passes_malloc_by_is_named(tmp_path):
    pool = library(tmp_path, "pool", "void *_Znwm(long size) { static char room[9]; return room; }")
    app = compiled(tmp_path, "_Znwm(1);", pool)
    assert named(record(tmp_path / "trace", "--libc=memory", app), tmp_path / "trace") == ["app"]


def test_the_debugging_allocator_of_glibc_stays_in_use(tmp_path):
    app = compiled(tmp_path, """
        printf("%d %d", malloc_usable_size(malloc(777)), malloc_usable_size(aligned_alloc(32, 96)));
        """)
    done = record(tmp_path / "trace", "--libc=memory", "--", "sh", "-c",
                  f"MALLOC_CHECK_=3 LD_PRELOAD=$LD_PRELOAD:libc_malloc_debug.so.0 {app}")
    assert (done.stdout, block_count(tmp_path / "trace")) == ("777 96", 1)


ALLOCATOR = """void *__libc_malloc(long), __libc_free(void *);
    void *malloc(unsigned long size) { return __libc_malloc(size); }
    void free(void *block) { __libc_free(block); }"""


@pytest.mark.parametrize("start", [
    "execv(*words, child)", "execvp(*words, child)", "execve(*words, child, environ)",
    "execvpe(*words, child, environ)", 'execl(*words, "child", NULL)',
    "fexecve(open(*words, 0), child, environ)", "execveat(-100, *words, child, environ, 0)",
    "syscall(SYS_execve, *words, child, environ)",
    "syscall(SYS_execveat, -100, *words, child, environ, 0)",
    "posix_spawn(&count, *words, NULL, NULL, child, environ)",
    "if (!vfork()) execv(*words, child)"])
def test_an_allocator_that_is_put_first_comes_second(tmp_path, start):
    allocator = library(tmp_path, "allocator", ALLOCATOR)
    app = compiled(tmp_path, f"""
        extern char **environ;
        char list[9999], *child[] = {{"child", NULL}};
        if (count == 1) return malloc(777), puts(getenv("LD_PRELOAD")), 0;
        sprintf(list, " {allocator} %s:", getenv("LD_PRELOAD")), setenv("LD_PRELOAD", list, 1);
        {start};
        return wait(NULL), strcmp(getenv("LD_PRELOAD"), list);""")
    done = record(tmp_path / "trace", "--libc=memory,locks", app, "parent")
    assert [path.split("/")[-1] for path in done.stdout.strip().split(":")] == [
        "libspur-memory.so", "libspur-locks.so", "allocator.so"]
    assert (named(done, tmp_path / "trace"), block_count(tmp_path / "trace")) == ([], 1)


def test_a_script_that_insists_on_its_order_gets_it_and_is_named(tmp_path):
    (tmp_path / "start").write_text("""case $LD_PRELOAD in libc_malloc_debug*) exit; esac
        test "$1" != ... && LD_PRELOAD=libc_malloc_debug.so.0:$LD_PRELOAD exec sh "$0" "$1." """)
    done = record(tmp_path / "trace", "--libc=memory", "sh", tmp_path / "start")
    assert named(done, tmp_path / "trace") == ["sh"]


@pytest.mark.parametrize("option, text, style", [
    ("--libc=memory", ALLOCATOR, "gnu"), ("--libc=memory", ALLOCATOR, "sysv"),
    ("--libc=locks", "int pthread_rwlock_wrlock() { return 0; }", "gnu"),
    ("--functions", "__attribute__((no_instrument_function)) void __cyg_profile_func_enter() {}",
     "gnu")], ids=["memory", "memory-sysv", "locks", "functions"])
def test_a_definition_that_comes_first_is_named(tmp_path, option, text, style):
    first = library(tmp_path, "first", text)
    app = compiled(tmp_path, "", tmp_path / "first.c", f"-Wl,--hash-style={style}")
    assert named(record(tmp_path / "own", option, app), tmp_path / "own") == ["app"]
    # No wrapper can change what system() passes on, but the shell's own children are in order.
    app = compiled(tmp_path, f"""char list[9999];
        sprintf(list, "{first}:%s", getenv("LD_PRELOAD")), setenv("LD_PRELOAD", list, 1);
        return system("/bin/true");""")
    assert named(record(tmp_path / "shell", option, app), tmp_path / "shell") == ["sh"]


def test_a_program_that_only_takes_addresses_is_not_named(tmp_path):
    app = compiled(tmp_path, """
        void *(*volatile take)(size_t) = malloc, *volatile lock = pthread_mutex_lock;
        take(777);""", "-fno-pie", "-no-pie")
    done = record(tmp_path / "trace", "--libc=memory,locks", "--functions", "--lttng", app)
    assert (named(done, tmp_path / "trace"), block_count(tmp_path / "trace")) == ([], 1)
