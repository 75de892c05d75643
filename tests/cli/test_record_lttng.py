"""spur record --lttng, against LTTng itself; and names for the addresses in LTTng's traces."""
import re
import shutil
import signal
import sys

import pytest
from conftest import ROOT, run, zip_equal
from recording import SPUR
from unedited import HOOKS, SOURCES, built, call_counts, events, record, report

sys.path.append(str(ROOT / "bench"))
import lttng  # noqa: E402

LINKED = (SOURCES / "provider.c", "-llttng-ust", "-llttng-ust-common")
LINE = re.compile(r"\[.*?\] (TRACE_\w+ \(\d+\)) (\S+): \{ cpu_id.*?\}, \{ vtid = \d+ \}, (.*)")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with lttng.daemon(tmp_path_factory.mktemp("daemon")) as started:
        yield started


def helper(name):
    return f"liblttng-ust-{name}.so.1"


def preloading(*names):
    """The words that add LTTng's helpers for a command alone."""
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {" ".join(map(helper, names))}" exec "$@"', "sh"]


def printed(trace, prefix=""):
    """The level, name and payload of each event, as Babeltrace prints them."""
    lines = run("babeltrace2", "--no-delta", "--fields=loglevel", trace).stdout.splitlines()
    return [parts for parts in (LINE.fullmatch(line).groups() for line in lines)
            if parts[1].startswith(prefix) and not re.match("lttng_ust_(statedump|lib):", parts[1])]


def both(tmp_path, daemon, *command, prefix=""):
    daemon.record(tmp_path / "theirs", list(map(str, command)), "*", ["vtid"])
    done = record(tmp_path / "ours", "--lttng", "--", *command)
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return printed(tmp_path / "ours", prefix), printed(tmp_path / "theirs", prefix)


@pytest.mark.parametrize("options", [(), ("-D_LGPL_SOURCE",)], ids=["plain", "lgpl"])
def test_the_same_as_lttng(tmp_path, daemon, options):
    ours, theirs = both(tmp_path, daemon, *preloading("fork"),
                        built("tracepoints.c", *LINKED, *options))
    assert ours == theirs and len(ours) == 20


def test_a_provider_in_a_plugin(tmp_path, daemon):
    plugin = built("provider.c", "-shared", "-fPIC", "-llttng-ust")
    program = built("tracepoints.c", "-DIN_PLUGIN", "-llttng-ust")
    ours, theirs = both(tmp_path, daemon, *preloading("dl", "fd"), program, plugin, plugin,
                        prefix="robot:")
    assert ours == theirs and len(ours) == 30
    assert [name for _, name, _ in printed(tmp_path / "ours", "lttng_ust_dl:dl")] == [
        name for _, name, _ in printed(tmp_path / "theirs", "lttng_ust_dl:dl")] != []


def test_the_helpers_for_the_c_library(tmp_path):
    record(tmp_path / "trace", "--lttng", "--blocking", "--",
           *preloading("libc-wrapper", "pthread-wrapper"), built("libc.c"))
    found = events(tmp_path / "trace")
    sizes = [event["fields"]["size"] for event in found if event["name"] == "lttng_ust_libc:malloc"]
    assert (sizes.count(1000), sizes.count(5000)) == (10, 4000)
    assert "lttng_ust_pthread:pthread_mutex_lock_acq" in {event["name"] for event in found}


@pytest.mark.parametrize("name", ["cyg-profile", "cyg-profile-fast"])
def test_the_helper_for_functions(tmp_path, name):
    record(tmp_path / "trace", "--lttng", "--", *preloading(name), built("calls.c", HOOKS), "plain")
    assert call_counts(tmp_path / "trace") == {
        "main": 1, "plain": 1, "outer": 2, "inner": 2, "here": 5}


@pytest.mark.parametrize("order, is_complete", [
    (f"{helper('fork')}:$LD_PRELOAD", True), ("liblttng-ust.so.1:$LD_PRELOAD", True),
    (f"{helper('tracepoint')}:$LD_PRELOAD:{helper('tracepoint')}", False)])
def test_lttngs_own_library_is_put_first(tmp_path, order, is_complete):
    done = record(tmp_path / "trace", "--lttng", "--", "sh", "-c",
                  f"LD_PRELOAD={order} {built('tracepoints.c', *LINKED)}", status=None)
    assert ("takes the calls first" not in done.stderr) == is_complete
    assert report("stats", tmp_path / "trace")["complete"] == is_complete
    assert bool(events(tmp_path / "trace", "--event=robot:*", status=None)) == is_complete


def test_with_selection_flight_and_functions(tmp_path):
    program = built("tracepoints.c", *LINKED, HOOKS)
    record(tmp_path / "a", "--lttng", "--level=warning", "--where=i64 < 0", program)
    assert [event["fields"]["i64"] for event in events(tmp_path / "a")] == [-1, -70000, -2**63]
    record(tmp_path / "b", "--lttng", "--function=walk", "--flight", program)
    assert "walk_begin robot:left robot:right walk_end" in " ".join(
        event["name"] for event in events(tmp_path / "b"))


def test_the_hint(tmp_path):
    assert "--lttng records those" in record(tmp_path / "a", built("tracepoints.c", *LINKED)).stderr
    assert "loaded no provider" in record(tmp_path / "b", "--lttng", "true").stderr


@pytest.mark.parametrize("change, complaint, left", [
    ("LTTNG_UST_PROVIDER_MAJOR 4", "the provider robot has version 4", 4),
    ("lttng_ust_float_mant_dig(type) 11",
     "robot:numbers is left out: Spur has no type for its field single", 11)])
def test_what_is_not_understood_is_named(tmp_path, change, complaint, left):
    source = tmp_path / "odd.c"
    source.write_text(f"#include <lttng/ust-events.h>\n#undef {re.match('[A-Za-z_]+', change)[0]}\n"
                      f'#define {change}\n#include "provider.c"\n')
    run("gcc", "-w", f"-I{SOURCES}", source, SOURCES / "tracepoints.c", *LINKED[1:], "-o",
        tmp_path / "odd")
    done = record(tmp_path / "trace", "--lttng", tmp_path / "odd", status=None)
    assert complaint in done.stderr and done.returncode != 128 + signal.SIGSEGV
    assert len(events(tmp_path / "trace", status=None)) == left
    assert not report("stats", tmp_path / "trace", status=None)["complete"]


# Names in LTTng's own traces

@pytest.fixture(scope="module")
def profiled(tmp_path_factory, daemon):
    """A trace of two plug-ins at one address, and the folder of its binaries."""
    folder = tmp_path_factory.mktemp("profiled")
    plugins = [shutil.copy(built("plugin.c", HOOKS, "-shared", "-fPIC", f"-DNAME={name}"),
                           folder / f"{name}.so") for name in ["one", "two"]]
    program = shutil.copy(built("calls.c", HOOKS), folder / "calls")
    command = [*preloading("cyg-profile", "dl"), program, "plugins", *plugins]
    daemon.record(folder / "trace", list(map(str, command)), "*", ["vpid", "vtid", "ip"])
    return folder


def test_functions_have_names(profiled):
    assert call_counts(profiled / "trace") == {
        "main": 1, "plugins": 1, "enter": 2, "one": 1, "two": 1, "here": 2}
    assert "main;plugins;enter;two;here " in run(SPUR, "spans", "--folded",
                                                 profiled / "trace").stdout
    assert {row["source"].rsplit("/")[-1].split(":")[0]
            for row in report("spans", profiled / "trace")["names"]} == {"calls.c", "plugin.c"}


@pytest.mark.parametrize("options", [["--debug-info"], ["--debug-info", "--debug-info-full-path"]])
def test_debug_info_is_babeltraces(profiled, options):
    ours = run(SPUR, "cat", *options, profiled / "trace").stdout.splitlines()
    theirs = run("babeltrace2", *options, profiled / "trace").stdout.splitlines()
    # Babeltrace takes the second plug-in for the first.
    differing = [line for line, other in zip_equal(ours, theirs) if line != other]
    assert all('two.so+0x' in line for line in differing)
    assert any('func = "two+0' in line and "plugin.c:" in line for line in ours)
    assert any('func = "one+0' in line and "plugin.c:" in line for line in ours)


def test_another_build_gives_no_name(tmp_path, profiled):
    moved = tmp_path / profiled.relative_to("/")
    shutil.copytree(profiled, moved, ignore=shutil.ignore_patterns("trace"))
    shutil.copy(moved / "one.so", moved / "two.so")
    done = run(SPUR, "spans", "--folded", f"--debug-info-target-prefix={tmp_path}",
               profiled / "trace")
    assert "enter;one;here " in done.stdout and "two" not in done.stdout
    assert re.search(r"main;plugins;0x\w+;0x\w+;here ", done.stdout) and "two.so" in done.stderr
