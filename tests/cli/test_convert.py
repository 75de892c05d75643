"""spur convert to CTF: whole traces, cuts, clocks, losses and seals."""
import json
import re
import resource
import struct

import pytest

from conftest import run
from converting import (AFRESH, DIALECTS, STORED, convert, each_dialect, events, files_below,
                        losses)
from heph_packets import STRING, UNSIGNED, attribute, epoch, span, write_heph
from test_proposal import integer, one_class
from traces import (BARE, CLOCKLESS, EPOCH_NS, EPOCH_S, HEAD, ZEPHYR, ctf1, ctf2, event, fixed,
                    index_of, note, numbers, packet, packets, patched, report, structure, tick,
                    write, zephyr_tick)

LOSSY = [packet([10, note(15, b"a"), 20]),
         packet([40, 50], sequence=1, discarded=3, begin=20, end=55),
         packet([60, note(65, b"b")], sequence=2, discarded=3, begin=55, end=70),
         packet([100, 110], sequence=5, discarded=7, begin=90),
         packet([], sequence=6, discarded=9, begin=110, end=130)]
RICH = """event { name = "app:rich"; id = 2; model.emf.uri = "u"; context := struct { u8 c; };
fields := struct {
    enum : u8 { small, big } tag; variant <tag> { i8 small; string big; } choice;
    u8 _count; struct { integer { size = 16; align = 8; base = 16; } x; } p[_count];
    integer { size = 3; align = 1; signed = true; } a; integer { size = 5; align = 1; } b;
    floating_point { exp_dig = 8; mant_dig = 24; align = 8; } f;
    integer { size = 8; align = 8; encoding = UTF8; } word[4];
}; };"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def lossy(tmp_path):
    tail = b"\xad" + struct.pack("<f", 0.1) + b"ab\0\0"
    rich = [event(2, 11, b"\7\0\xff\2abcd" + tail), event(2, 41, b"\7\1hi\0\0" + tail)]
    return write(tmp_path / "lossy", ctf1(env={"hostname": "box"}, more=RICH), s0=LOSSY,
                 s1=packet(rich, stream=1))


def babeltrace(*words):
    """Its text, and its warnings without the names of files and traces."""
    done = run("babeltrace2", *words)
    return done.stdout, sorted(re.sub(r" in trace .*", "", line)
                               for line in done.stderr.splitlines())


def at(ticks):
    return f"{EPOCH_S}.{ticks:09}"


@pytest.mark.parametrize("first", DIALECTS[:3])
@pytest.mark.parametrize("second", DIALECTS[:3])
def test_a_whole_trace_keeps_its_stream_bytes(lossy, tmp_path, out, first, second):
    assert convert(lossy, tmp_path / "between", first) == []
    assert convert(tmp_path / "between", out, second) == []
    assert report("info", out)["traces"][0]["format"] == second
    written = files_below(out)
    assert written["s0"] == b"".join(LOSSY) and written["s1"] == (lossy / "s1").read_bytes()
    assert written["index/s0.idx"] == index_of(LOSSY)
    assert (events(out), losses(out)) == (events(lossy), losses(lossy))


@pytest.mark.parametrize("dialect", DIALECTS[:3])
def test_fresh_packets_keep_events_and_losses(lossy, out, dialect):
    assert convert(lossy, out, dialect, AFRESH) == []
    assert (events(out), losses(out)) == (events(lossy), losses(lossy))
    assert len(losses(out)) == 4 and report("check", out)["errors"] == []


@each_dialect
def test_events_of_whole_bytes_move_without_being_decoded(tmp_path, out, dialect):
    """The first event of a class is decoded, and the others are transcribed."""
    metadata = ctf1(more="""typealias integer { size = 8; align = 8; encoding = UTF8; } := letter;
        event { name = e; id = 2; context := struct { letter task[4]; }; fields := struct {
            u8 n; u16 list[n]; u16 m; letter text[m]; struct { string s; i8 pair[2]; } inner;
            floating_point { exp_dig = 8; mant_dig = 24; align = 8; } f; }; };""")
    made = [event(2, n, b"abcd"[:n % 5].ljust(4, b"\0") + bytes([n, *range(2 * n), n, 0])
                  + b"xy\0z".rjust(n, b"w")[:n] + b"s" * n + b"\0\xff\1" + struct.pack("<f", n))
            for n in range(80)]
    on_another_cpu = patched(packet(made[40:], sequence=1), HEAD.size - 4, b"\7")
    source = write(tmp_path / "in", metadata, s=[packet(made[:40]), on_another_cpu])
    convert(source, out, dialect, AFRESH)
    assert events(out) == events(source) and len(events(out)) == 80


def test_ctf_1_6_keeps_the_counts_and_times_of_losses(lossy, out):
    assert "losses end earlier" not in "".join(convert(lossy, out, "ctf1.6"))
    assert sorted(losses(out)) == sorted(losses(lossy))


@pytest.mark.parametrize("words", [[], [AFRESH], ["--clock-offset=5"]], ids=str)
@pytest.mark.parametrize("between", ["ctf1", "ctf2", "ctf2-prop"])
def test_babeltrace_prints_the_same_for_ctf_1_8(lossy, tmp_path, out, between, words):
    convert(lossy, tmp_path / "between", between, *words)
    convert(tmp_path / "between", out, "ctf1")
    text, warnings = babeltrace(lossy, *[word for word in words if word != AFRESH])
    assert (text.count("\n"), len(warnings)) == (11, 4)
    assert babeltrace(out) == (text, warnings)


def test_babeltrace_reads_inferred_classes(spur, tmp_path, out):
    source = write_heph(tmp_path / "in", epoch(EPOCH_NS), *(
        span(n, n + 3, attribute("a b", UNSIGNED, [n] * n), attribute("int", STRING, "x"))
        for n in range(100)))
    convert(source, out, "ctf1")
    text, warnings = babeltrace(out)
    assert (text, warnings) == (spur(out).stdout, []) and text.count("\n") == 200
    assert [item["fields"]["a_b"] for item in events(out) if item["name"] == "work_begin"] == [
        [n] * n for n in range(100)]


@each_dialect
@pytest.mark.parametrize("words", [
    ["--begin", at(56), "--end", at(69)], ["--begin", at(15), "--end", at(58)],
    ["--begin", at(45), "--end", at(58)], ["--begin", at(131)], ["--event=app:note"],
    ["--event=none"], ["--limit=5"], ["--limit=0"]], ids=str)
def test_a_cut_holds_what_cat_selects(lossy, out, dialect, words):
    convert(lossy, out, dialect, *words)
    assert events(out) == events(lossy, *words)
    kept = 2 if dialect == "ctf1.6" else 4
    assert [loss[:kept] for loss in losses(out)] == [loss[:kept] for loss in losses(lossy, *words)]
    assert report("check", out)["errors"] == []


@each_dialect
def test_a_loss_that_the_end_cuts_is_of_an_unknown_size(lossy, out, dialect):
    convert(lossy, out, dialect, "--end", at(45))
    assert [loss[:3] for loss in losses(out)] == [("events", None, EPOCH_NS + 20)]


@pytest.mark.parametrize("target", STORED)
def test_an_empty_selection_is_a_trace_with_no_events(lossy, out, target):
    convert(lossy, out, target, "--begin", at(999))
    assert report("check", out)["events"] == 0
    if target == "ctf1":
        assert babeltrace(out) == ("", [])
    if target == "ctf2":
        assert '"data-stream-class"' in (out / "metadata").read_text()


@pytest.mark.parametrize("dialect", DIALECTS[:3])
@pytest.mark.parametrize("offset_s", [7, -EPOCH_S - 1, -9223372036])
def test_shifted_times_are_stored(tmp_path, out, dialect, offset_s):
    source = write(tmp_path / "in", ctf1(frequency=3, clock=f"offset_s = {EPOCH_S};"), s=LOSSY)
    shift = f"--clock-offset={offset_s}"
    assert convert(source, out, dialect, shift) == []
    assert (events(out), losses(out)) == (events(source, shift), losses(source, shift))


def test_a_new_clock_reaches_back_to_a_loss_before_the_first_event(tmp_path, out):
    source = write(tmp_path / "in", ctf1(frequency=1, clock=""), s=[
        packet([], begin=0, end=1), packet([50], sequence=1, discarded=2, begin=1)])
    convert(source, out, "ctf1", "--clock-offset=-10")
    assert losses(out) == [("events", 2, -9 * 10**9, 40 * 10**9)]


@pytest.mark.parametrize("target", ["ctf1.6", "heph"])
def test_negative_times_are_refused_where_there_are_none(lossy, out, target):
    [error] = convert(lossy, out, target, f"--clock-offset={-EPOCH_S - 1}", status=1)
    assert "--clock-offset" in error and not out.exists()


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
@pytest.mark.parametrize("metadata, data", [
    (CLOCKLESS, bytes([3, 1, 2])),
    (ZEPHYR, b"".join(zephyr_tick(n * 3 * 10**9, n) for n in range(5))),
    (ctf1(), packet([5, 9, tick(2**40, 1)], begin=0))], ids=["no clock", "wraps", "leaps"])
def test_odd_clocks_survive(tmp_path, out, dialect, words, metadata, data):
    source = write(tmp_path / "in", metadata, s=data)
    convert(source, out, dialect, *words)
    assert events(out) == events(source) != []


@each_dialect
def test_time_that_goes_back_goes_on_in_another_stream(tmp_path, out, dialect):
    source = write(tmp_path / "in", s=packet([5, 9, 7, 8, 6, 12], begin=0))
    assert "where time goes back" in "".join(convert(source, out, dialect))
    assert [(item["fields"]["n"], item["stream"]) for item in events(out)] == [
        (5, "s"), (6, "s_3"), (7, "s_2"), (8, "s_2"), (9, "s"), (12, "s_3")]


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
def test_each_trace_gets_a_directory(tmp_path, out, dialect, words):
    for number, name in enumerate(["a/t", "b/t"], 1):
        write(tmp_path / "in" / name, ctf1(uuid=number), s=packet([number, 9], uuid=number))
    convert(tmp_path / "in", out, dialect, *words)
    assert sorted(item.name for item in out.iterdir()) == [".converted", "a-t", "b-t"]
    assert numbers(out, "--clock-force-correlate") == [1, 2, 9, 9]


@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
def test_thousands_of_streams_need_few_descriptors(tmp_path, out, words):
    source = write(tmp_path / "in", **{
        f"s{n}": packet([n, 2000 + n], stream=n) for n in range(2000)})
    convert(source, out, "ctf2", *words,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert numbers(out) == list(range(4000))


def test_packets_written_to_free_memory_can_still_be_found(tmp_path, out):
    """Every stream has a loss open, and together they hold more than the writer keeps."""
    text = b"x" * (9 << 20)
    source = write(tmp_path / "in", **{f"s{n}": [
        packet([1], stream=n),
        packet([note(10 + n, text), 50 + n], stream=n, sequence=1, discarded=1, begin=1, end=99)]
        for n in range(12)})
    [warning] = convert(source, out, "ctf1", AFRESH)
    assert "losses end earlier" in warning
    assert len(events(out, "--begin", at(40), "--end", at(70))) == 12
    checked = report("check", out)
    assert checked["discarded_events"] == len(checked["warnings"]) == 12


def test_ctf_1_6_says_when_it_splits_a_stream(tmp_path, out):
    source = write(tmp_path / "in", BARE + """stream { event.header := struct { u8 id; }; };
        event { name = a; id = 0; context := struct { u8 c; }; }; event { name = b; id = 1; };""",
                   s=bytes([0, 7, 1, 0, 8]))
    [warning] = convert(source, out, "ctf1.6")
    assert "their order is lost" in warning
    assert sorted(item["name"] for item in events(out)) == ["a", "a", "b"]


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
def test_an_event_with_no_name_is_named_in_a_warning(tmp_path, out, dialect, words):
    source = write(tmp_path / "in", ctf2({"type": "event-record-class", "id": 2}),
                   s=packet([event(2, 1, b"")]))
    assert ("no name" in "".join(convert(source, out, dialect, *words))) == (dialect != "ctf2")
    assert len(events(out)) == 1


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
@pytest.mark.parametrize("metadata, data", [
    (ctf2({"type": "event-record-class", "id": 2, "name": "e", "attributes": {"example.org": 1}}),
     packet([event(2, 1, b"")])),
    (one_class(integer(8, user_attrs={"example.org": 1})), b"\7")],
    ids=["ctf2", "ctf2-prop"])
def test_unknown_attributes_are_kept_or_named(tmp_path, out, dialect, words, metadata, data):
    warnings = convert(write(tmp_path / "in", metadata, s=data), out, dialect, *words)
    is_kept = dialect in ("ctf2", "ctf2-prop")
    assert ("example.org" in (out / "metadata").read_text()) == is_kept
    assert ("unknown namespaces" in "".join(warnings)) != is_kept


def attributes_in(value, trail=()):
    """The values of the namespace example.org, by the types and names of what holds them."""
    if isinstance(value, list):
        return [found for item in value for found in attributes_in(item, trail)]
    if not isinstance(value, dict):
        return []
    trail += (value.get("type", value.get("name")),)
    own = value.get("attributes", {})
    return [(trail, own.get("example.org"))] * ("example.org" in own) + attributes_in(
        [item for key, item in value.items() if key != "attributes"], trail)


def fragments_of(text):
    return [json.loads(part) for part in text.split("\x1e")[1:]]


@pytest.mark.parametrize("words", [[], [AFRESH], ["--clock-offset=1"]], ids=str)
def test_unknown_attributes_stay_where_they_were(tmp_path, out, words):
    def mark(target, value):
        target.setdefault("attributes", {})["example.org"] = value

    payload = structure(n=fixed("unsigned-integer", 8, **{"preferred-display-base": 16}),
                        s={"type": "null-terminated-string"})
    fragments = fragments_of(ctf2({"type": "event-record-class", "id": 2, "name": "e",
                                   "payload-field-class": payload}))
    payload = fragments[-1]["payload-field-class"]
    members = payload["member-classes"]
    for number, target in enumerate([
            *(item for item in fragments[1:] if item["type"] != "event-record-class"),
            fragments[-1], payload, *members, *(item["field-class"] for item in members)]):
        mark(target, [number, {"a": "\0é"}, 2**70, 0.1, None])
    source = write(tmp_path / "in", "".join(f"\x1e{json.dumps(item)}\n" for item in fragments),
                   s=packet([event(2, 1, b"\7x\0")]))
    warnings = convert(source, tmp_path / "between", "ctf2-prop", *words)
    warnings += convert(tmp_path / "between", out, "ctf2", *words)
    assert not [line for line in warnings if "attributes" in line]
    assert sorted(attributes_in(fragments_of((out / "metadata").read_text())), key=str) == sorted(
        attributes_in(fragments), key=str)
    assert len(attributes_in(fragments)) == 9


def test_attributes_of_an_alias_are_named_as_left_out(tmp_path, out):
    source = write(tmp_path / "in", ctf2({
        "type": "field-class-alias", "name": "a", "field-class": fixed("unsigned-integer", 8),
        "attributes": {"example.org": 1}}), s=packet([1]))
    assert "left out with the aliases" in "".join(convert(source, out, "ctf2-prop"))


@pytest.mark.parametrize("kind, bits, number", [
    ("unsigned-integer", 128, 2**127 + 5), ("signed-integer", 72, -2**70 - 3)])
def test_babeltrace_opens_wide_integers_as_words(tmp_path, out, kind, bits, number):
    source = write(tmp_path / "in", ctf2({
        "type": "event-record-class", "id": 2, "name": "e", "payload-field-class": structure(
            b=fixed(kind, bits))}),
        s=packet([event(2, 1, number.to_bytes(bits // 8, "little", signed=number < 0))]))
    assert not convert(source, out, "ctf1") and events(out) == events(source)
    assert (f"spur_word_0 = {number % 2**64}, spur_word_1 = {number >> 64}"
            in run("babeltrace2", out).stdout)


def test_what_babeltrace_refuses_is_named(tmp_path, out):
    source = write(tmp_path / "in", ctf2({
        "type": "event-record-class", "id": 2, "name": "e", "payload-field-class": structure(
            a=fixed("unsigned-integer", 8, mappings={"": [[0, 0]]}),
            b=fixed("signed-integer", 72))}), s=packet([event(2, 1, bytes(10))]))
    label, wide = convert(source, out, "ctf2", AFRESH)
    assert "empty label" in label and "more than 64 bits" in wide
    assert events(out) == events(source)


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    return f"--key-file={tmp_path / 'key'}"


@each_dialect
@pytest.mark.parametrize("compression, checksum, encrypts", [
    ("bzip2", "md5", False), ("gzip", "none", True), ("xz", "sha1", False),
    ("zstd", "crc32", True), ("none", "crc32", False), ("none", "none", True)])
def test_seals_go_on_and_come_off(lossy, tmp_path, out, key, dialect, compression, checksum,
                                  encrypts):
    keys = [key] * encrypts
    warnings = convert(lossy, out, dialect, f"--compress={compression}", f"--checksum={checksum}",
                       *keys)
    assert "other readers" in warnings[-1]
    assert events(out, *keys) == events(lossy)
    assert report("check", out, *keys)["discarded_events"] == 9
    assert convert(out, tmp_path / "plain", "ctf1", "--no-encrypt", *keys) == []
    assert events(tmp_path / "plain") == events(lossy)
    assert babeltrace(tmp_path / "plain")[0].count("\n") == 11


@each_dialect
def test_a_sealed_trace_is_sought_packet_by_packet(tmp_path, out, dialect):
    source = write(tmp_path / "in", s=packets(range(60000), 5000))
    convert(source, out, dialect, "--compress=zstd", "--checksum=crc32")
    data = (out / "s").read_bytes()
    assert len(data) < (source / "s").stat().st_size / 2
    (out / "s").write_bytes(data[:200] + bytes([data[200] ^ 1]) + data[201:])
    assert numbers(out, "--begin", at(59998)) == [59998, 59999]
    [error] = report("check", out, status=1)["errors"]
    assert "s: byte 0: " in error and "checksum" in error


@each_dialect
def test_a_wrong_key_names_the_packet_and_writes_nothing(spur, tmp_path, out, key, dialect):
    convert(write(tmp_path / "in", s=packet([1, 2])), tmp_path / "sealed", dialect, key)
    (tmp_path / "key").write_bytes(bytes(32))
    done = spur("convert", tmp_path / "sealed", key, "-o", out, status=1)
    assert re.search("s: byte 0: .*key", done.stderr) and not out.exists()
