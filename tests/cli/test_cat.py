"""What spur cat prints, and where to."""
import os
import pty
import struct
import subprocess

import pytest

from conftest import BUILD, run
from traces import (
    BARE, CLOCKLESS, EPOCH_NS, ctf1, ctf2, event, fixed, note, packet, packets, read, structure,
    unsigned, write)

RICH = """
event {
    name = "app:rich"; id = 2; loglevel = 13; model.emf.uri = "http://example.org/rich";
    context := struct { u8 n; };
    fields := struct {
        integer { size = 8; align = 8; signed = true; base = 16; } hex;
        integer { size = 8; align = 8; signed = true; base = 8; } octal;
        integer { size = 3; align = 1; base = 2; } binary;
        integer { size = 5; align = 1; signed = true; } small;
        integer { size = 16; align = 8; byte_order = be; } swapped;
        floating_point { exp_dig = 8; mant_dig = 24; align = 8; } single;
        floating_point { exp_dig = 11; mant_dig = 53; align = 8; } wide;
        enum : u8 { word, pair } tag;
        enum : i8 { "lo\\"w" = -9 ... -1 } mood;
        variant <tag> { string word; struct { u8 a; i64 b; } pair; } choice;
        u16 list[event.context.n];
        integer { size = 8; align = 8; encoding = UTF8; } _name[4];
        u8 grid[2][2];
        struct { } nothing;
    };
};
event { name = "app:bare"; id = 3; };
"""
TWO_LINES = ("[22:13:20.000000100] (+?.?????????) app:tick: { cpu_id = 0 }, { n = 100 }\n"
             '[22:13:20.000000150] (+0.000000050) app:note: { cpu_id = 0 }, { text = "hi" }\n')


@pytest.fixture
def simple(tmp_path):
    return write(tmp_path / "simple", s0=packet([100, note(150, b"hi")]))


@pytest.fixture
def rich(tmp_path):
    first = struct.pack("<BbbBHfdBb", 2, -1, -1, 0xF2, 0x0201, 0.1, 1234567.0, 0, -3)
    second = struct.pack("<BbbBHfdBb", 0, 0, 0, 0, 0, float("-inf"), 1e-5, 1, 5)
    env = {"hostname": "box", "domain": "ust", "procname": "app", "vpid": 42}
    return write(
        tmp_path / "rich", ctf1(env=env, more=RICH),
        s0=packet([
            event(2, 100, first + b"w\0" + struct.pack("<2H", 4, 5) + b"ab\0c\1\2\3\4"),
            event(2, 1_500_000_000, second + struct.pack("<Bq", 1, -2**63) + b"full\0\0\0\0")]),
        s1=packet([150, note(200, bytes(range(1, 256))), event(3, 86_400 * 10**9, b"")], stream=1))


OPTIONS = [
    "", "--clock-cycles", "--clock-seconds", "--clock-date", "--clock-gmt", "--no-delta",
    "--clock-date --clock-gmt", "--clock-seconds --clock-date", "--clock-cycles --clock-seconds",
    "--clock-offset=-7 --clock-offset-ns=999999999", "--clock-force-correlate", "--color=never",
    "-n none", "--names=payload", "-n ctx",
    "-f all", "-f trace", "-f loglevel", "--fields=emf", "-f trace:domain,trace:vpid",
    "-f trace:procname,callsite", "-b 1700000000.00000015", "-e 17:13:20.000000150",
    "--clock-gmt -b 22:13:21", "--timerange=[1700000000.00000015,1700000001.5]",
    "--stream-intersection"]
LABEL_OPTIONS = ["-n all", "-n scope", "-n header", "-n args,scope", "-f all -n all",
                 "-f loglevel,emf -n header --no-delta"]


@pytest.mark.parametrize("color", ["never", "always"])
@pytest.mark.parametrize("options", OPTIONS + LABEL_OPTIONS)
def test_text_is_babeltraces(spur, rich, options, color):
    env = {"TZ": "EST5", "BABELTRACE_TERM_COLOR": color}
    color_options = [] if "--color" in options else [f"--color={color}"]
    # On leaving, it resets the terminal's colours once more.
    expected = run("babeltrace2", *options.split(), rich, env=env).stdout.removesuffix("\x1b[0m")
    assert expected
    assert spur(*color_options, *options.split(), rich, env=env).stdout == expected


@pytest.mark.parametrize("metadata", [ctf1(), ctf2()], ids=["ctf1", "ctf2"])
def test_both_dialects_print_alike(spur, tmp_path, metadata):
    trace = write(tmp_path, metadata, s0=packet([100, note(150, b"hi")]))
    assert spur(trace).stdout == spur("cat", "--to=text", "--", trace).stdout == TWO_LINES
    assert spur("--to", "jsonl", "--limit", 1, trace).stdout == (
        f'{{"time":{EPOCH_NS + 100},"name":"app:tick","trace":"{trace}","stream":"s0","level":4,'
        '"context":{"cpu_id":0},"fields":{"n":100}}\n')


def test_jsonl_values(rich):
    events, _ = read(rich)
    assert (events[0]["level"], events[0]["context"]) == (7, {"cpu_id": 0, "n": 2})
    assert events[0]["fields"] == {
        "hex": -1, "octal": -1, "binary": 2, "small": -2, "swapped": 0x0102, "single": 0.1,
        "wide": 1234567.0, "tag": {"value": 0, "labels": ["word"]},
        "mood": {"value": -3, "labels": ['lo"w']}, "choice": "w", "list": [4, 5], "name": "ab",
        "grid": [[1, 2], [3, 4]], "nothing": {}}
    assert events[2]["fields"]["text"] == bytes(range(1, 256)).decode(errors="replace")
    assert "level" not in events[2]
    assert [events[3]["fields"][key] for key in ("single", "mood", "choice", "list", "name")] == [
        "-Infinity", {"value": 5, "labels": []}, {"a": 1, "b": -2**63}, [], "full"]
    assert events[4]["fields"] == {}
    assert read("--time-format", "iso", rich, env={"TZ": "EST5"})[0][0]["time"] == (
        "2023-11-14T22:13:20.000000100Z")


def optional(selector):
    return {"type": "optional", "selector-field-location": {"path": [selector]},
            "field-class": unsigned(8)}


def test_kinds_that_only_ctf2_has(spur, tmp_path):
    payload = structure(
        yes=fixed("boolean", 8), no=fixed("boolean", 8), some=optional("yes"), none=optional("no"),
        bits=fixed("bit-array", 8), map=fixed("bit-map", 8, flags={"a": [[0, 0]], "z": [[2, 3]]}),
        blob={"type": "static-length-blob", "length": 2},
        leb={"type": "variable-length-signed-integer"},
        many=fixed("unsigned-integer", 8, mappings={"Z": [[0, 9]], "A": [[2, 2]]}),
        text={"type": "null-terminated-string", "encoding": "utf-8"},
        half=fixed("floating-point-number", 16), nan=fixed("floating-point-number", 32),
        huge=fixed("signed-integer", 128))
    data = (b"\x07" + b"\2\0\x09\xab\x05\xde\x01\xb8\x7e\2" + "é😀\0".encode()
            + struct.pack("<ef", 1.5, float("nan")) + (-10**30).to_bytes(16, "little", signed=True))
    trace = write(tmp_path, ctf2({
        "type": "event-record-class", "id": 2, "payload-field-class": payload,
        "specific-context-field-class": structure(cpu_id=unsigned(8))}),
        s0=packet([event(2, 1, data)]))
    assert spur(trace).stdout.endswith(
        "<unknown>: { cpu_id = 0 }, { cpu_id = 7 }, { yes = true, no = false, some = { 9 }, "
        'none = <none>, bits = 0xAB, map = 0x5 { "a", "z" }, blob = { de 01 }, leb = -200, '
        'many = ( { "Z", "A" } : container = 2 ), text = "é😀", half = 1.5, nan = nan, '
        f"huge = {-10**30} }}\n")
    (only,), _ = read(trace)
    assert only["context"] == {"cpu_id": [0, 7]}
    assert only["fields"] == {
        "yes": True, "no": False, "some": 9, "none": None, "bits": 0xAB,
        "map": {"value": 5, "labels": ["a", "z"]}, "blob": "0xde01", "leb": -200,
        "many": {"value": 2, "labels": ["Z", "A"]}, "text": "é😀", "half": 1.5, "nan": "NaN",
        "huge": -10**30}


def test_time_is_exact(spur, tmp_path):
    trace = write(tmp_path, ctf1(frequency=3, clock="offset_s = -10; offset = 1;"),
                  s0=packet([1, 31]))
    assert [item["time"] for item in read(trace)[0]] == [-9_333_333_334, 666_666_666]
    assert [line[:21] for line in spur(trace).stdout.splitlines()] == [
        "[-9.333333334] (+?.??", "[00:00:00.666666666] "]


def test_a_step_back_is_signed_and_a_warning(spur, tmp_path):
    done = spur(write(tmp_path, s0=packet([20, 10, 30])))
    assert "] (-0.000000010) app:tick" in done.stdout
    assert f"{tmp_path}/s0: byte 98: time goes back by 10 ticks" in done.stderr


def test_a_step_back_between_packets_is_a_warning(spur, tmp_path):
    trace = write(tmp_path, s0=packets([20, 30, 25, 40], 2))
    for command in ("cat", "check"):
        assert f"{trace}/s0: byte 196: time goes back by 5 ticks" in spur(command, trace).stderr
    write(trace, s0=[packet([20], end=30), packet([25], sequence=1)])
    assert spur(trace).stderr == ""


def test_no_clock_means_no_time(spur, tmp_path):
    trace = write(tmp_path, CLOCKLESS, s0=b"\7")
    assert spur(trace).stdout == "tick: { n = 7 }\n"
    assert read(trace)[0][0]["time"] is None


def on_terminal(*words, **env):
    ours, theirs = pty.openpty()
    subprocess.run([BUILD / "spur", *words], stdout=theirs, env={"TERM": "xterm", **env},
                   timeout=120, check=True)
    os.write(theirs, b"<end>")
    shown = b""
    while not shown.endswith(b"<end>"):
        shown += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    return shown


def test_colour_is_for_terminals(simple):
    assert b"\x1b[" in on_terminal(simple)
    assert b"\x1b[" not in on_terminal(simple, NO_COLOR="1")
    assert b"\x1b[" not in on_terminal(simple, TERM="dumb")


def test_control_characters_never_reach_a_terminal(spur, tmp_path):
    metadata = BARE + """env { hostname = "h\x1b[2J"; };
        event { name = "e\x1b[2J"; fields := struct { enum : u8 { "l\x1b[2J" } v; string s; }; };"""
    trace = write(tmp_path / "t\x1b[2J", metadata, **{"s\x1b[2J": b"\0\x1b[2J\0"})
    for words in (["-f", "all"], ["--to", "jsonl"], ["info"], ["info", "--print-metadata"]):
        shown = on_terminal(*words, trace, NO_COLOR="1")
        assert b"[2J" in shown and b"\x1b" not in shown
    assert "\x1b" not in spur(trace / "missing", status=1).stderr


@pytest.mark.parametrize("option", ["-o", "-w", "--output"])
def test_an_output_is_replaced_only_by_force(spur, simple, tmp_path, option):
    output = tmp_path / "out"
    assert spur(option, output, simple).stdout == ""
    assert "--force" in spur("--limit", 1, option, output, simple, status=1).stderr
    assert output.read_text() == TWO_LINES
    spur("--limit", 0, "--force", option, output, simple)
    assert output.read_text() == ""
    assert sorted(os.listdir(tmp_path)) == ["out", "simple"]


@pytest.mark.parametrize("inputs", ["a b", "a/s0 b/s0", "a/metadata b/metadata"])
@pytest.mark.parametrize("output", ["a/new", "a/s0", "a/metadata", "b/s0", "b/metadata"])
def test_output_never_goes_into_the_trace(spur, tmp_path, inputs, output):
    write(tmp_path / "a", s0=packet([1]))
    write(tmp_path / "b", s0=packet([2], sequence=1))
    done = spur("--force", "-o", output, *inputs.split(), cwd=tmp_path, status=1)
    assert done.stderr == (
        f"spur: {output}: the output cannot replace, or go into, a trace that is being read\n")


def test_output_may_lie_beside_a_bare_capture(spur, simple):
    words = ["--force", "--metadata", "metadata", "s0", "-o"]
    spur(*words, "metadata", cwd=simple, status=1)
    spur(*words, "s0", cwd=simple, status=1)
    spur(*words, "out", cwd=simple)
    assert (simple / "out").read_text() == TWO_LINES


@pytest.mark.parametrize("handling", ["", "trap '' PIPE;"])
def test_a_closed_pipe_is_quiet(tmp_path, handling):
    trace = write(tmp_path, s0=packets(range(30_000), 1000))
    done = run("sh", "-c", handling + '"$0" "$1" | head -n 1', BUILD / "spur", trace)
    assert (done.stdout.count("\n"), done.stderr) == (1, "")


@pytest.mark.parametrize("command", ["cat", "info", "check"])
def test_a_full_disk_is_an_error(simple, command):
    done = run("sh", "-c", '"$0" "$@" >/dev/full', BUILD / "spur", command, simple, status=1)
    assert done.stderr == "spur: standard output: No space left on device\n"


@pytest.mark.parametrize("words, hint", [
    ("--lim 1", "unknown option --lim"), ("--limit", "needs a value"), ("--limit -1", "number"),
    ("--threads 0", "number"), ("--no-delta=1", "takes no value"),
    ("--to xml", "text, jsonl or csv"),
    ("--color red", "auto, never or always"), ("-n nope", "unknown item"), ("-f ,", "unknown item"),
    ("-b noon", "is no time"), ("-b 2 -e 1", "ends before it begins"), ("-t 1", "BEGIN,END"),
    ("-t 1,2 -b 1", "cannot be combined"), ("-e 1 -t 1,2", "cannot be combined"),
    ("--shift 1s", "INPUT=TIME"), ("--shift other=1s", "none of the inputs"),
    ("--clock-offset 1.5", "number"), ("-o text", "not a format"), ("-o dummy", "spur check"),
    ("-o ctf", "--to"), ("-o ctf-metadata", "--print-metadata")])
def test_wrong_usage(spur, simple, words, hint):
    done = spur(simple, *words.split(), status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and hint in done.stderr


@pytest.mark.parametrize("command", ["cat", "info", "check"])
def test_help(spur, command):
    assert spur(command, "--help").stdout.startswith(f"usage: spur {command} ")
    assert "name a trace" in spur(command, status=2).stderr
