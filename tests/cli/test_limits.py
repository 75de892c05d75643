"""Past a limit comes a refusal that names it. Below, time and memory stay within caps."""
import contextlib
import json
import os
import pty
import resource
import struct
import subprocess
import tty

import pytest

import heph_packets as heph
from conftest import BUILD, run
from converting import STORED, convert
from traces import BARE, ctf1, ctf2, event, packet, report, structure, unsigned, write

# AddressSanitizer reserves terabytes of addresses, and is several times slower.
IS_SANITIZED = b"__asan_init" in (BUILD / "spur").read_bytes()


def cap():
    seconds = 60 if IS_SANITIZED else 10
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def capped(*words, **options):
    return run(BUILD / "spur", *words, "--threads=2", preexec_fn=cap, **options)


def fields(text):
    return BARE + f"event {{ name = e; fields := struct {{ {text} }}; }};"


def doubling(levels):
    return BARE + "typedef u8 t0;" + "".join(
        f"typedef struct {{ t{n} a; t{n} b; }} t{n + 1};" for n in range(levels)
    ) + f"event {{ name = e; fields := struct {{ t{levels} x; }}; }};"


def doubling_ctf2(levels):
    return ctf2({"type": "field-class-alias", "name": "t0", "field-class": unsigned(8)}, *(
        {"type": "field-class-alias", "name": f"t{n + 1}",
         "field-class": structure(a=f"t{n}", b=f"t{n}")} for n in range(levels)),
        {"type": "event-record-class", "id": 2, "payload-field-class": f"t{levels}"})


PAST = {
    "nesting": lambda: fields("struct {" * 100_000 + "} x;" * 100_000),
    "JSON nesting": lambda: ctf2() + '\x1e{"attributes":' + "[" * 1_000_000,
    "dimensions": lambda: fields("u8 x" + "[1]" * 100_000 + ";"),
    "aliases": lambda: doubling(60),
    "CTF 2 aliases": lambda: doubling_ctf2(60),
    "integer": lambda: fields("integer { size = 1025; } x;"),
    "empty elements": lambda: fields(f"u8 n; struct {{ }} x[{2**40}];"),
    "nested empty elements": lambda: fields("u8 n; struct { } x" + "[1000]" * 6 + ";"),
    "empty elements by a length": lambda: fields("u64 n; struct { } x[n];"),
}


@pytest.mark.parametrize("case", PAST)
def test_past_a_limit(tmp_path, case):
    done = capped("cat", write(tmp_path, PAST[case](), s0=b"\x7f" * 8), status=1)
    assert "limit" in done.stderr and done.stdout == ""


def test_metadata_past_its_size_is_not_read(tmp_path):
    with (write(tmp_path, s0=packet([1])) / "metadata").open("r+b") as file:
        file.truncate(1 << 40)
    assert "limit of 128 MiB" in capped("cat", tmp_path, status=1).stderr


def test_an_event_past_its_size_costs_its_packet(tmp_path):
    with (write(tmp_path, fields("u64 n; u8 x[n];"), s0=struct.pack("<Q", 1 << 31)) / "s0").open(
            "r+b") as file:
        file.truncate(200 << 20)
    assert "limit" in capped("check", tmp_path, status=1).stderr


def many(count, template):
    return "".join(template.format(n) for n in range(2, count + 2))


# Ten times what the largest real traces have: a kernel's declares some 2,000 classes.
LARGE = {
    "classes": lambda: ctf1(more=many(
        50_000, "event {{ name = e{0}; id = {0}; fields := struct {{ u32 a; string b; }}; }};")),
    "CTF 2 classes": lambda: ctf2(*(
        {"type": "event-record-class", "id": n, "name": f"e{n}",
         "payload-field-class": structure(a=unsigned(32))} for n in range(2, 50_002))),
    "aliases": lambda: ctf1(more=many(100_000, "typedef u8 t{0};")),
    "members": lambda: ctf1(more="event { name = e; id = 2; fields := struct {" + many(
        20_000, "u8 n{0}; u8 a{0}[n{0}];") + "}; };"),
    "labels": lambda: ctf1(more="event { name = e; id = 2; fields := struct { enum : u32 {" + many(
        30_000, "l{0},") + "} t; variant <t> {" + many(30_000, "u8 l{0};") + "} v; }; };"),
    "environment": lambda: ctf1(env={f"k{n}": n for n in range(50_000)}),
    "clocks": lambda: ctf1(more=many(20_000, "clock {{ name = c{0}; }};")),
}


@pytest.mark.parametrize("case", LARGE)
def test_large_metadata(tmp_path, case):
    trace = write(tmp_path / "in", LARGE[case](), s0=packet([1, 2]))
    assert len(capped("cat", trace).stdout.splitlines()) == 2
    capped("info", trace)
    capped("convert", trace, "-o", tmp_path / "out", "--to=ctf2")
    assert report("check", tmp_path / "out")["events"] == 2


def test_many_streams_with_few_descriptors(tmp_path):
    trace = write(tmp_path / "in", **{
        f"s{n}": packet([n, n + 3000], stream=n) for n in range(3000)})
    lines = capped("cat", "--to=jsonl", trace).stdout.splitlines()
    assert [json.loads(line)["fields"]["n"] for line in lines] == [*range(6000)]
    capped("convert", trace, "--event=*", "-o", tmp_path / "out", "--to=ctf1")
    assert report("check", tmp_path / "out")["events"] == 6000


@pytest.mark.parametrize("piece", [b"\xc1\x1f\xfc\xc1", b"\x01", packet([event(9, 1, b"")])],
                         ids=["magic numbers", "noise", "bad packets"])
def test_damage_throughout(tmp_path, piece):
    trace = write(tmp_path, s0=packet([1]) + piece * (10**7 // len(piece)))
    assert capped("check", trace, status=1).stdout.startswith("1 event ")


def test_noise_in_a_stream_with_no_packets(tmp_path):
    metadata = BARE + """stream { event.header := struct { u32 timestamp; u8 id; }; };
        event { name = e; id = 1; fields := struct { string s; }; };"""
    assert "ID 2" in capped(
        "check", write(tmp_path, metadata, s0=b"\2" * 5 + b"\1" * 10**6 + b"\2"), status=1).stderr


HOSTILE = "../../\x1b]0;x\x07\x9b2J\r"


def hostile_traces(folder):
    yield write(folder / f"ctf{HOSTILE[6:]}", ctf2(
        {"type": "event-record-class", "id": 2, "name": HOSTILE,
         "payload-field-class": structure(**{
            HOSTILE: {"type": "null-terminated-string"},
            "e": {**unsigned(8), "mappings": {HOSTILE: [[0, 9]]}}})}).replace(
                '"name": "app"', f'"environment": {{"hostname": {json.dumps(HOSTILE)}}}, '
                f'"name": {json.dumps(HOSTILE)}'),
        **{HOSTILE[6:]: packet([event(2, 1, HOSTILE.encode() + b"\0\1")], discarded=2) + b"x"})
    heph.write_heph(folder / "heph", heph.option(HOSTILE, b""), heph.span(
        1, 2, heph.attribute(HOSTILE, heph.STRING, HOSTILE), name=HOSTILE))
    yield folder / "heph"
    (folder / "log.json").write_text(json.dumps([{
        "_elapsed_s": 0, "_timestamp": "2024-01-01T00:00:00Z", "_format": HOSTILE + "%s",
        "_category": HOSTILE, "_args": [HOSTILE], HOSTILE: 1}, {"_elapsed_s": HOSTILE}]))
    yield folder / "log.json"


def on_a_terminal(command, folder):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, cwd=folder,
                          env={"NO_COLOR": "1", "XDG_CACHE_HOME": str(folder)}) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode in (0, 1)
    return shown.decode()


@pytest.mark.parametrize("words", [
    ["cat", "--fields=all", "--names=all"], ["cat", "--to=jsonl", "--losses"], ["cat", "--to=csv"],
    ["info"], ["check"],
    ["info", "--json"], ["stats"], ["stats", "--by=name", "--by=stream", "--by=e"], ["spans"],
    ["spans", "--slowest=1"], ["spans", "--tree"], ["state", "--rules=rules"],
    ["cat", "--where=nam == 1"]], ids=" ".join)
def test_no_control_character_is_shown_raw(tmp_path, words):
    (tmp_path / "rules").write_text("* => seen[(name)] = (name)\n")
    for trace in hostile_traces(tmp_path):
        shown = on_a_terminal([BUILD / "spur", *words, trace], tmp_path)
        assert shown and not set(shown) & set("\x1b\7\x9b\r")


@pytest.mark.parametrize("target", [*STORED[:4], "parquet"])
def test_names_choose_no_path(tmp_path, target):
    (inputs := tmp_path / "in").mkdir()
    (deep := tmp_path / "a/b/c").mkdir(parents=True)
    list(hostile_traces(inputs))
    before = set(tmp_path.rglob("*"))
    convert(inputs, deep / "out", target, status=None)
    made = set(tmp_path.rglob("*")) - before
    assert len(made) > 2 and all(path.is_relative_to(deep / "out") for path in made)
