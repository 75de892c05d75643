"""Runs the examples of README.md and docs/ as they are written, with Spur installed."""
import os
import re
import subprocess
import urllib.request
from contextlib import ExitStack

import pytest

from conftest import BUILD, ROOT, run
from exports import query
from pages import dead_links, links
from recording import SPUR, converse, linker, program, read_json, sessions, wait_until
from streaming import unused_url
from traces import report

DOCS = ROOT / "docs"
PAGES = {os.path.relpath(path, DOCS): path
         for path in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]}
GUIDES = [page for page in PAGES if page.startswith("guides/")]
BLOCKS = [(page, kind, text) for page, path in PAGES.items()
          for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.S | re.M)]

# What needs more than this test has, by its first words, and the test that does the same.
ELSEWHERE = {
    "make demo": "on_packages.py",
    "sudo spur record --scheduler": "../kernel/test_scheduler.py",
    "sudo spur record": "../kernel/test_kernel.py",
    "make -C /lib/modules": "../kernel/test_kernel.py",
    "spur serial:": "test_relay.py",
    "make -f $SPUR/freertos": "test_bare_tasks.py",
    "make -s -f $SPUR/cortex-m3/Makefile SPUR=$SPUR flight.elf": "test_bare.py",
    "python3 -m venv": "on_pip.py",
    "spark-submit": "on_spark.py",
}
# Drivers for the pages' functions, what to link, and what must then be printed or recorded.
DRIVERS = {
    "instrumenting.md": ('reply((uint8_t[4]){0}, "a", 1); retry(2, "/"); query(1); greet("you");',
                         "spur-tracer",
                         ["net:reply", "retry 2 of /", "shop:query_end", 'who = "you"']),
    "c-api.md": ('write_one("out"); print_sizes("out"); print_slow_spans("out");'
                 'count_rows("out");', "spur", ["disk:read 4096", "1 rows"]),
    "sessions.md": ("record_self(); save_snapshot();", "spur-tracer", ["recorded 2 events"]),
}
SERVER = """#include <spur/tracer.h>
SPUR_EVENT(shop, request, SPUR_INFO, SPUR_U64(id));
void serve_requests(void) { for (int id = 99; id < 103; id++) SPUR_EMIT(shop, request, id); }
"""
# Words of printed output that differ from run to run, or that stand for a machine.
CHANGING = {"box", "vm", "ms", "us", "ns", "streams"}
# Lines of the guides that depend on the number of CPUs, or on how busy they are.
CHANGING_LINES = r"older events had left|^WARNING: Tracer discarded|^prices:\w+ +(same|unsure)"


def runs_here(text):
    return not text.removeprefix("$ ").startswith(tuple(ELSEWHERE))


def split_block(kind, text):
    """Returns its commands as a script, and the lines that it shows them to print."""
    if kind == "sh":
        return text, []
    lines = re.sub(r"\\\n|(?<=\|)\n(?= )", "", text).splitlines()
    return ("\n".join(line[2:] for line in lines if line[:2] == "$ "),
            [line for line in lines if line[:2] != "$ "])


def words_of(text):
    return [word for word in re.findall(r"[A-Za-z_]{2,}", text) if word not in CHANGING]


def has_words(printed, shown):
    """Whether the words that are shown were printed, in that order."""
    words = iter(words_of(printed))
    return all(word in words for word in words_of(shown))


def blocks_of(*kinds):
    found = [block for block in BLOCKS if block[1] in kinds and runs_here(block[2])
             and block[0] not in ["cookbook.md", *GUIDES]]
    return pytest.mark.parametrize("page, kind, text", found,
                                   ids=[f"{page}-{n}" for n, (page, *_) in enumerate(found)])


@pytest.fixture
def env(prefix, tmp_path):
    """Its cc can link this build's libraries."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cc").write_text(f'#!/bin/sh\nexec {" ".join(linker())} "$@"\n')
    (tmp_path / "bin/cc").chmod(0o755)
    paths = [prefix / "bin", *[tmp_path / "bin"] * (len(linker()) > 2), os.defpath]
    return {"PATH": os.pathsep.join(map(str, paths)), "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig"))), "PREFIX": str(prefix)}


def program_of(page):
    return next(text for name, kind, text in BLOCKS
                if (name, kind) == (page, "c") and "main(" in text)


def furnish(folder, page, script):
    """Makes what the script takes for granted."""
    (folder / "app").symlink_to(program("documented"))
    (folder / "build").symlink_to(BUILD)
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "primes.c").symlink_to(ROOT / "examples/primes.c")
    (folder / "key").write_bytes(bytes(32))
    if "cc app.c" in script:
        (folder / "app").unlink()
        (folder / "app.c").write_text(program_of(page))
    if not re.search(r"(-o |SPUR_OUTPUT=)trace(\s|$)", script):
        run(SPUR, "record", "-o", "trace", *["--event=srv:*"] * (page == "statistics.md"),
            BUILD / "example-shop" if page == "reading.md" else "./app", cwd=folder)
    for name, options in (("app.heph", []), ("log.json", []), ("log.tsv", []),
                          ("sealed", ["--key-file=key"])):
        if re.search(rf"spur (\w+ )?{name}", script):
            run(SPUR, "convert", "trace", "-o", name, *options, cwd=folder)


def use_viewer(command, **options):
    with converse("sh", "-c", f"exec {command}", **options) as talk:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"<canvas" in opener.open(talk.process.stdout.readline().strip()).read()


def run_script(script, folder, env):
    """Returns all that it printed. The port, and the process to attach to, become real ones."""
    printed, started = "", []
    options = {"cwd": folder, "env": env}
    with ExitStack() as stack:
        url = unused_url()
        script = re.sub(r"tcp://[\w.]+:5400", url, script.replace("\\\n", "").replace("|\n", "|"))
        if "4242" in script:
            server = stack.enter_context(converse(folder / "app", "on")).process.pid
            wait_until(lambda: "spur" in run("ls", "-l", f"/proc/{server}/fd", status=None).stdout)
            script = script.replace("4242", str(server))
        variables = ""
        for line in script.splitlines():
            line = re.sub(r"\s+# .*", "", line)
            if re.fullmatch(r"\w+=\S+", line):
                variables += line + ";"
            elif line.endswith("&"):
                started.append(stack.enter_context(
                    converse("sh", "-c", f"exec {line[:-1]}", **options)))
                if "collect" in line:
                    printed += started[-1].process.stderr.readline()
                else:
                    wait_until(lambda: any(item["directory"] == str(folder / "trace")
                                           and item["buffers"] for item in sessions()))
            elif line.startswith("spur view"):
                use_viewer(line, **options)
            else:
                done = run("bash", "-o", "pipefail", "-c", variables + line, **options,
                           stdin=subprocess.DEVNULL)
                printed += done.stdout + done.stderr
        for talk in started:
            talk.process.terminate()
            printed += talk.finish()
    return printed


@blocks_of("sh", "console")
def test_commands(tmp_path, env, page, kind, text):
    script, shown = split_block(kind, text)
    furnish(tmp_path, page, script)
    printed = run_script(script, tmp_path, env)
    assert not re.search("no event (class )?has|matched no", printed, re.I), printed
    assert has_words(printed, "\n".join(shown)), printed


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_works_from_start_to_finish(tmp_path, env, page):
    """It starts in an empty directory. Rows that are sorted by their times may change places."""
    for kind, text in [block[1:] for block in BLOCKS if block[0] == page]:
        if kind in ("sh", "console") and runs_here(text):
            script, shown = split_block(kind, text)
            if "cc app.c" in script:
                (tmp_path / "app.c").write_text(program_of(page))
            printed = run_script(script, tmp_path, env)
            assert [line for line in shown if not re.search(CHANGING_LINES, line) and not any(
                has_words(real, line) for real in ["", *printed.splitlines()])] == [], printed


def test_the_guides_quote_their_examples_truly():
    sources = "".join(path.read_text() for path in (ROOT / "examples").rglob("*.c"))
    assert [text for page, kind, text in BLOCKS if page in GUIDES and kind == "c"
            and "main(" not in text and text not in sources] == []


@pytest.mark.parametrize("page", DRIVERS)
def test_functions(tmp_path, env, page):
    calls, library, expected = DRIVERS[page]
    code = "".join(text for name, kind, text in BLOCKS if (name, kind) == (page, "c"))
    (tmp_path / "app.c").write_text(
        SERVER * ("serve_requests" in code) + code.replace("main(", "first(")
        + f"int main(void) {{ {calls} }}\n")
    record = "SPUR_OUTPUT=trace ./app\nspur trace" if page == "instrumenting.md" else "./app"
    printed = run_script(f"cc -Wall -Werror app.c $(pkg-config --cflags --libs {library}) -o app\n"
                         + record, tmp_path, env)
    assert [text for text in expected if text not in printed] == []


@blocks_of("sql")
def test_queries(tmp_path, monkeypatch, page, kind, text):
    run(SPUR, "record", "-o", tmp_path / "trace", program("documented"))
    run(SPUR, "convert", tmp_path / "trace", "-o", tmp_path / "tables.parquet")
    monkeypatch.chdir(tmp_path)
    paths, names, spans, losses = query(*re.findall(r"^(.*);$", text, re.M))
    assert (len(paths), len(losses)) == (2, 0)
    assert len(spans) == len(report("spans", tmp_path / "trace")["names"])
    assert len(names) == len({event["name"] for event in read_json(tmp_path / "trace")})


def test_babeltraces_commands_and_ours_print_the_same(tmp_path, env):
    furnish(tmp_path, "", "")
    pairs = re.findall(r"^\| `(babeltrace2 [^`]*)` \| `(spur [^`]*)` \| Same text",
                       PAGES["guides/from-lttng.md"].read_text(), re.M)
    assert len(pairs) >= 3
    for theirs, ours in pairs:
        assert run_script(theirs, tmp_path, env) == run_script(ours, tmp_path, env) != ""


def test_each_block_says_what_it_is():
    """C for firmware is built by its own tests, CMake by on_packages.py, Python by on_frames.py."""
    assert {kind for _, kind, _ in BLOCKS} == {
        "sh", "console", "c", "cmake", "sql", "python", "json", "text"}
    for words, test in ELSEWHERE.items():
        assert any(words in text for *_, text in BLOCKS) and (ROOT / "tests/cli" / test).exists()


def test_the_index_lists_every_page():
    listed = {target.resolve() for target, _ in links(DOCS / "README.md")}
    assert [page for page, path in PAGES.items()
            if path.name != "README.md" and path.resolve() not in listed] == []


def test_the_installed_pages_have_no_dead_links(prefix):
    assert dead_links(prefix / "share/doc/spur") == []
