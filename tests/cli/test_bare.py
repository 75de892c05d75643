"""The bare-metal tracer, on an emulated Cortex-M3 and under a port that scripts drive."""
import json
import random
import shutil
import subprocess

import pytest

from conftest import run
from firmware import WARNINGS, board, build_pump, dump_ram, hosted, install, stream_from
from proofs import is_complete
from recording import PROGRAMS, SPUR, program
from traces import read, report

ALIGNED = "-DSPUR_ALIGNED_FIELDS"
OVERWRITE = "-DMODE=SPUR_OVERWRITE"
LABEL = bytes.fromhex("e1c3a7b5 1e3c584a")
LABEL_BYTES, PACKET_BYTES = 16, 256
SAMPLE_NS, TIMER_EXCEPTION = 50_000_000, 24


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="module")
def pump(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    build_pump(kit, folder, f"CFLAGS=-Os -std=c11 {' '.join(WARNINGS)}")
    return folder


def collect(capture, *words):
    run(SPUR, "collect", capture, "-o", capture.with_suffix(".out"), *words)
    return capture.with_suffix(".out")


def recover(image, elf, status=0):
    trace = image.with_suffix(".out")
    done = run(SPUR, "recover", "--force", image, "--metadata", elf, "-o", trace, status=status)
    return trace, done.stderr


def numbers(*words):
    return [item["fields"]["n"] for item in read(*words)[0]]


def losses(*words):
    found = report("check", *words)
    assert not found["errors"]
    return found["discarded_events"], found["discarded_packets"]


# The example


def check_pump(trace, warnings=0):
    """The trace must be the end of the pump's story. Returns how much of it is missing."""
    story = []
    for number in range(60):
        pressure = number * 130 % 1000
        story += [("pump:sample", TIMER_EXCEPTION, [number, pressure]),
                  ("pump:control_begin", 0, [number]),
                  *[("log:main", 0, [pressure, "tank"])] * (pressure > 900),
                  ("pump:valve", 0, [{"value": int(pressure > 900),
                                      "labels": ["OPEN" if pressure > 900 else "CLOSED"]}]),
                  ("pump:control_end", 0, [])]
    events, complaints = read(trace)
    assert len(complaints) == warnings and len(events) > 50
    assert [(item["name"], item["context"]["vtid"], list(item["fields"].values()))
            for item in events] == story[-len(events):]
    times = [item["time"] for item in events if item["name"] == "pump:sample"]
    assert all((time - times[0] + 10**6) % SAMPLE_NS < 2 * 10**6 for time in times)
    assert "pressure 980 is too high in the tank" in [item.get("message") for item in events]
    peer = run("babeltrace2", trace)
    assert (peer.stdout.count("\n"), peer.stderr.count("\n")) == (len(events), warnings)
    return len(story) - len(events)


def test_the_pump_streams_over_its_uart(pump, tmp_path):
    with board(pump / "uart.elf", "-serial", "stdio") as process:
        done = run(SPUR, "collect", "-", "--metadata", pump / "uart.elf", "-o", tmp_path / "trace",
                   stdin=process.stdout)
    assert "ended; stored" in done.stderr
    assert check_pump(tmp_path / "trace") == 0
    assert "Spans: 60. Unmatched begins: 0" in run(SPUR, "spans", tmp_path / "trace").stdout


@pytest.mark.parametrize("words", [["capture"], ["-"], ["-", "--follow"]], ids=" ".join)
def test_frames_are_read_without_a_collector(pump, tmp_path, words):
    capture = stream_from(pump / "uart.elf", tmp_path / "capture")
    metadata = "--metadata", pump / "uart.elf"
    once = [item["fields"] for item in read(collect(capture, *metadata))[0]]
    with subprocess.Popen(["cat", capture], stdout=subprocess.PIPE) as pipe:
        events, _ = read(*words, *metadata, stdin=pipe.stdout, cwd=tmp_path)
    assert len(once) == 245
    assert [item["fields"] for item in events] == once


def test_the_pump_can_send_its_metadata(pump, tmp_path):
    capture = stream_from(pump / "described.elf", tmp_path / "capture")
    assert check_pump(collect(capture)) == 0
    (tmp_path / "late").write_bytes(capture.read_bytes()[1500:])
    late = collect(tmp_path / "late", "--metadata", pump / "described.elf")
    assert losses(late)[1] == 2 and len(read(late)[0]) > 150


def test_the_pump_is_recovered_from_ram(pump, tmp_path):
    image = dump_ram(pump / "flight.elf", tmp_path / "ram")
    trace, said = recover(image, pump / "flight.elf")
    assert "4 packets; 6 earlier ones had been overwritten, and 0 other events were lost" in said
    assert check_pump(trace, warnings=1) > 0 and losses(trace) == (0, 6)
    assert "are not from" in recover(image, pump / "uart.elf", status=1)[1]
    assert "give --metadata" in run(SPUR, "recover", image, "-o", tmp_path / "t", status=1).stderr


def test_other_firmware_is_refused(pump, tmp_path):
    capture = stream_from(pump / "uart.elf", tmp_path / "capture")
    done = run(SPUR, "collect", capture, "--metadata", pump / "flight.elf", "-o", tmp_path / "t",
               status=1)
    assert "give the file that its program was built with" in done.stderr
    assert not list(tmp_path.glob("t/*/stream*"))


def test_names_and_formats_cost_no_flash(pump, tmp_path):
    for name, is_there in ("uart", False), ("described", True):
        run("arm-none-eabi-objcopy", "-O", "binary", pump / f"{name}.elf", tmp_path / name)
        flash = (tmp_path / name).read_bytes()
        texts = [b"pump:sample", b"pressure", b"CLOSED", b"too high", b"main.c"]
        assert [text in flash for text in texts] == [is_there] * len(texts)


@pytest.mark.parametrize("flags", [
    "-O0", "-O2 -flto -Wl,-u,memcpy,-u,memset,-u,strlen", f"-Os -mcpu=cortex-m0 {ALIGNED}"])
def test_the_pump_built_in_other_ways(kit, tmp_path, flags):
    build_pump(kit, tmp_path, f"CFLAGS={flags}", "uart.elf")
    capture = stream_from(tmp_path / "uart.elf", tmp_path / "capture")
    assert check_pump(collect(capture, "--metadata", tmp_path / "uart.elf")) == 0


def test_logs_of_a_32_bit_processor(kit, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <spur/bare.h>
        #include "board.h"
        void on_timer(void) {}
        int main(void) {
            SPUR_LOG(SPUR_INFO, "%lx %ld %llx %p %s", -1L, -2L, -3LL, (void *)16, "end");
            spur_bare_finish(board_put);
        }""")
    example = kit / "cortex-m3"
    sources = ["main.c", example / "board.c", example / "port.c", *kit.glob("tracer/*/*.c")]
    build_pump(kit, tmp_path, f"CFLAGS=-Os -I{example}", "described.elf",
               f"SOURCES={' '.join(map(str, sources))}")
    events = read(collect(stream_from(tmp_path / "described.elf", tmp_path / "capture")))[0]
    assert [item["message"] for item in events] == ["ffffffff -2 fffffffffffffffd 0x10 end"]


def test_a_disabled_tracer_leaves_nothing(kit, tmp_path):
    build_pump(kit, tmp_path, f"CFLAGS=-Os -DSPUR_DISABLE {' '.join(WARNINGS)}", "uart.elf")
    assert stream_from(tmp_path / "uart.elf", tmp_path / "text").read_text() == "pump: starting\n"
    assert "spur_bare_reserve" not in run("arm-none-eabi-nm", tmp_path / "uart.elf").stdout


# The macros

each_build = pytest.mark.parametrize("options, is_cplusplus", [
    (["gcc"], False), (["gcc", ALIGNED], True), (["clang", ALIGNED, "-O0"], False),
    (["clang"], True), (["s390x"], False), (["s390x", ALIGNED], False)], ids=str)


def run_guest(kit, folder, guest, options, is_cplusplus):
    target = hosted(kit, *options, guest=guest, is_cplusplus=is_cplusplus)
    return collect(target.obey("z", folder / "capture"), "--metadata", target.elf)


@each_build
def test_every_field_is_as_on_linux(kit, tmp_path, options, is_cplusplus):
    run(SPUR, "record", "-o", tmp_path / "linux", "--", program("fields"), status=1)
    trace = run_guest(kit, tmp_path, "fields.c", options, is_cplusplus)
    ours, theirs = ([(item["name"], item["level"], item["fields"]) for item in read(path)[0]]
                    for path in (trace, tmp_path / "linux"))
    assert ours == theirs and len(ours) == 14
    assert run("babeltrace2", trace).stdout.count("\n") == 14


@each_build
def test_logs_and_spans(kit, tmp_path, options, is_cplusplus):
    events = read(run_guest(kit, tmp_path, "bare_logs.c", options, is_cplusplus))[0]
    assert [item.get("message") or (item["phase"], item["context"]["substream_id"], item["fields"])
            for item in events] == [
        ("begin", 0, {"size": 1, "name": "outer"}), "nothing at all", "numbers -1 2 -3 0.50 x",
        "strings one 1 two", "address 0x10", "mixed 0x10 three", "cut ab a", "escaped %s 0x10",
        ("begin", 7, {"size": 2, "name": "inner"}), ("end", 7, {}), "twice 1", ("end", 0, {})]
    assert events[1]["name"] == "log:bare_logs"
    assert events[1]["source"]["file"].endswith("bare_logs.c")


def test_files_that_disagree_on_the_layout_do_not_link(kit, tmp_path):
    run("gcc", "-DSPUR_BARE", ALIGNED, f"-I{kit}", "-fno-pie", "-Dmain=guest", "-c",
        PROGRAMS / "bare_logs.c", "-o", tmp_path / "guest.o")
    with pytest.raises(AssertionError, match="undefined reference to .spur_bare_reserve_aligned"):
        hosted(kit, "gcc", str(tmp_path / "guest.o"))


def test_state_rules_travel(kit, tmp_path):
    target = hosted(kit)
    trace = collect(target.obey("e0 +5 e0 z", tmp_path / "capture"), "--metadata", target.elf)
    assert run(SPUR, "state", trace).stdout.splitlines()[1].split()[:2] == ["last", "1"]


def test_ids_beyond_the_short_header(kit, tmp_path):
    (tmp_path / "many.c").write_text("#include <spur/tracer.h>\nint main(void) {\n" + "".join(
        f'SPUR_LOG(SPUR_INFO, "%d{" " * 2000}", {n});\n' for n in range(40)) + "return 0; }\n")
    target = hosted(kit, "gcc", "-Wno-overlength-strings", guest=tmp_path / "many.c",
                    script="spur-in-flash.ld")
    trace = collect(target.obey("z", tmp_path / "capture"))
    assert [int(item["message"]) for item in read(trace)[0]] == list(range(40))
    assert "id = 4" in (trace / "sender-1" / "metadata").read_text()


# The writer


@pytest.mark.parametrize("options, bits", [
    (["gcc"], 16), (["gcc", ALIGNED, OVERWRITE, "-DCLOCK_BITS=32"], 32),
    (["s390x", "-DCLOCK_BITS=64"], 64), (["s390x", ALIGNED, OVERWRITE, "-DCLOCK_BITS=8"], 8)],
    ids=str)
def test_each_event_is_right_or_counted(kit, tmp_path, options, bits):
    chance = random.Random(bits)
    script, emitted, now, core = ["c1 t c0 t"], [], 0, 0
    for _ in range(1500):
        step = chance.randrange(2**min(chance.choice([3, 26, 28, 40]), bits))
        size, context = chance.choice([0, 1, 7, 30, 147, 148, 900]), chance.randrange(2**22)
        now, core = now + step, chance.randrange(2)
        script.append(f"+{step} c{1 - core} t c{core} x{context}")
        number = len(emitted)
        emitted.append((now, core, context, chr(ord("a") + number % 26) * size))
        if chance.random() < 0.05:
            script.append("n")
            emitted.append(None)
        script += [f"e{size}", chance.choice(["", "", "", "", "s", "f", "f s"])]
    target = hosted(kit, *options)
    trace = collect(target.obey(" ".join(script) + " c1 f s c0 z", tmp_path / "capture"),
                    "--metadata", target.elf)
    events = read(trace)[0]
    found = {item["fields"]["n"]: (item["time"], item["context"]["cpu_id"], item["context"]["vtid"],
                                   item["fields"]["text"]) for item in events}
    assert len(found) == len(events) > 500
    assert found == {number: emitted[number] for number in found}
    lost, lost_packets = losses(trace)
    assert bool(lost_packets) == (OVERWRITE in options)
    assert 0 <= len(emitted) - len(found) - lost <= 12 * lost_packets


def test_a_full_buffer_keeps_the_oldest_or_the_newest(kit, tmp_path):
    for options, kept, lost in ([], range(12), (18, 0)), ([OVERWRITE], range(20, 30), (0, 5)):
        target = hosted(kit, "gcc", *options)
        trace, _ = recover(target.obey("e24 " * 30 + "i", tmp_path / "ram"), target.elf)
        assert (numbers(trace), losses(trace)) == (list(kept), lost)


@pytest.mark.parametrize("count, is_whole", [(10, True), (30, False)])
def test_a_buffer_that_has_wrapped_is_incomplete(kit, tmp_path, count, is_whole):
    target = hosted(kit, "gcc", OVERWRITE)
    events = "+9 e24 " * count
    trace, _ = recover(target.obey(events + "i", tmp_path / "ram"), target.elf)
    borrowed = target.obey(events + "b0 f b0 b0", tmp_path / "raw"), "--metadata", target.elf
    for name, words in ("recovered", [trace]), ("borrowed", borrowed):
        assert is_complete(*words) == is_whole and numbers(*words)[-1] == count - 1
        for format_name in "ctf1", "ctf2", "heph":
            output = tmp_path / f"{name}-{format_name}"
            run(SPUR, "convert", *words, "--to", format_name, "-o", output)
            assert is_complete(output) == is_whole


@pytest.mark.parametrize("options", [(), (OVERWRITE,)], ids=["discard", "overwrite"])
@pytest.mark.parametrize("way", ["sent", "damaged", "borrowed", "dumped"])
@pytest.mark.parametrize("seed", range(3))
def test_no_loss_gives_a_span_anothers_end(kit, tmp_path, options, way, seed):
    chance = random.Random(seed)
    target = hosted(kit, "gcc", *options)
    script, stack, durations, now = [], [], [], 0
    while len(durations) < 400 or stack:
        step = chance.randrange(1, 1000)
        now += step
        if not stack or (len(stack) < 6 and len(durations) < 400 and chance.random() < 0.5):
            script.append(f"+{step} ({len(stack)}")
            stack.append(len(durations))
            durations.append(-now)
        else:
            durations[stack.pop()] += now
            script.append(f"+{step} ){len(stack)}")
        if chance.random() < 0.04:
            script.append("b0 b0" if way == "borrowed" else "s")
    if way == "dumped":
        before = target.obey(" ".join(script), tmp_path / "sent").stat().st_size
    ending = {"borrowed": "b0 b0 f b0", "dumped": "i"}.get(way, "s z")
    capture = target.obey(" ".join([*script, ending]), tmp_path / "capture")
    data = bytearray(capture.read_bytes())
    for _ in range(8 * (way == "damaged")):
        data[chance.randrange(len(data))] ^= 1
    capture.write_bytes(data[before:] if way == "dumped" else data)
    words = ([capture, "--metadata", target.elf] if way == "borrowed" else
             [recover(capture, target.elf)[0]] if way == "dumped" else
             [collect(capture, "--metadata", target.elf)])
    lines = run(SPUR, "cat", "--to=jsonl", "--spans", *words).stdout.splitlines()
    spans = {item["fields"]["n"]: item["duration"] for item in map(json.loads, lines)
             if "duration" in item}
    assert spans == {number: durations[number] for number in spans}
    found = report("spans", *words)
    begins = [item for item in read(*words)[0] if item["phase"] == "begin"]
    assert len(spans) + found["across_losses"] + found["unmatched_begins"] == len(begins)
    assert not found["complete"] and (way == "dumped" or spans and found["across_losses"])


def test_a_core_that_does_not_exist_is_a_loss(kit, tmp_path):
    target = hosted(kit)
    trace = collect(target.obey("e0 c2 e0 t f s c0 e0 z", tmp_path / "capture"), "--metadata",
                    target.elf)
    assert (numbers(trace), losses(trace)) == ([0, 2], (1, 0))


def test_a_borrowed_packet_is_not_overwritten(kit, tmp_path):
    target = hosted(kit, "gcc", OVERWRITE)
    capture = target.obey("e20 f b20 f b0 b0 b0", tmp_path / "capture")
    words = [capture, "--metadata", target.elf]
    assert (numbers(*words), losses(*words)) == (list(range(10)), (11, 0))
    assert numbers(collect(*words)) == list(range(10))
    done = run(SPUR, capture, "--metadata", hosted(kit).elf, status=1)
    assert done.stdout == "" and "UUID is not the metadata's" in done.stderr
    run(SPUR, "collect", capture, "--metadata", hosted(kit).elf, "-o", tmp_path / "t", status=1)
    assert not list(tmp_path.glob("t/*/stream*"))


def test_two_runs_of_one_firmware_stay_apart(kit, tmp_path):
    target = hosted(kit)
    capture = tmp_path / "capture"
    capture.write_bytes(b"".join(target.obey(f"e0 e{n} z", capture).read_bytes() for n in (1, 2)))
    assert sorted(numbers(collect(capture, "--metadata", target.elf))) == [0, 0, 1, 1]
    raw = [target.obey(f"e0 e{n} f b0", tmp_path / f"raw{n}") for n in (1, 2)]
    assert sorted(numbers(*raw, "--metadata", target.elf)) == [0, 0, 1, 1]


# Images of memory


@pytest.mark.parametrize("machine", ["gcc", "s390x"])
def test_an_image_with_two_cores_at_any_offset(kit, tmp_path, machine):
    target = hosted(kit, machine)
    image = target.obey("e1 +1 c1 e2 +1 e900 c0 e3 i", tmp_path / "ram")
    image.write_bytes(b"odd" + target.elf.read_bytes() + image.read_bytes())
    trace, _ = recover(image, target.elf)
    assert (numbers(trace), losses(trace)) == ([0, 1, 3], (1, 0))


def test_an_image_that_lacks_a_core_is_incomplete(kit, tmp_path):
    target = hosted(kit)
    whole = target.obey("e1 c1 e2 i", tmp_path / "ram").read_bytes()
    for number, half in enumerate([whole[:len(whole) // 2], whole[len(whole) // 2:]]):
        (tmp_path / f"half{number}").write_bytes(half)
        trace, said = recover(tmp_path / f"half{number}", target.elf, status=1)
        assert "outside the image" in said and numbers(trace) == [number]
        assert not is_complete(trace)


def test_a_stop_at_any_instruction_leaves_whole_events(kit, tmp_path):
    target = hosted(kit, "gcc", OVERWRITE)
    size = target.obey("i", tmp_path / "ram").stat().st_size
    states = target.obey("e50 e50 e50 e50 e50 +30000 w4", tmp_path / "states").read_bytes()
    newest = []
    for at in range(0, len(states), size):
        (tmp_path / "ram").write_bytes(states[at:at + size])
        events, complaints = read(recover(tmp_path / "ram", target.elf)[0])
        newest.append(events[-1]["fields"]["n"])
        assert len(complaints) == (events[0]["fields"]["n"] > 0) and len(events) >= 4
        assert [(item["time"], *item["fields"].values()) for item in events] == [
            (30000 * max(n - 4, 0), chr(ord("a") + n) * 50, n)
            for n in range(newest[-1] + 1 - len(events), newest[-1] + 1)]
    assert newest == sorted(newest) and set(newest) == {4, 5, 6, 7, 8} and len(newest) > 40


def test_a_damaged_image_gives_the_rest_and_fails(kit, tmp_path):
    target = hosted(kit)
    whole = target.obey("e24 " * 10 + "i", tmp_path / "ram").read_bytes()
    second = whole.index(LABEL) + LABEL_BYTES + PACKET_BYTES
    for data, kept, cause in [
            (whole[:second + 300], range(8), "the image ends inside a buffer"),
            (whole[:second] + b"\xff" + whole[second + 1:], [0, 1, 2, 3, 8, 9], "was overwritten"),
            (whole[:second] + bytes(4) + whole[second + 4:], [0, 1, 2, 3, 8, 9], "are missing"),
            (whole * 2, range(10), "in the image again")]:
        (tmp_path / "ram").write_bytes(data)
        trace, said = recover(tmp_path / "ram", target.elf, status=1)
        assert cause in said and numbers(trace) == list(kept)
        assert "is missing" in run(SPUR, "check", trace).stderr
        assert "was not replaced" in recover(tmp_path / "ram", target.elf, status=1)[1]
        shutil.rmtree(trace)
    (tmp_path / "ram").write_bytes(b"")
    assert "no trace buffers" in recover(tmp_path / "ram", target.elf, status=1)[1]


def test_a_wrong_file_as_metadata_is_explained(pump, tmp_path):
    elf = pump / "uart.elf"
    (tmp_path / "cut").write_bytes(elf.read_bytes()[:5000])
    for name, section in ("bare", "spur_classes"), ("nameless", ".note.gnu.build-id"):
        run("arm-none-eabi-objcopy", "-R", section, elf, tmp_path / name)
    subprocess.run(["gcc", "-c", "-xc", "-", "-o", tmp_path / "object"], input=b"", check=True)
    for name, cause in [("cut", "table of sections"), ("bare", "no section spur_classes"),
                        ("nameless", "no build ID"), ("object", "give the linked firmware")]:
        done = run(SPUR, "/dev/null", "--metadata", tmp_path / name, status=1)
        assert cause in done.stderr and done.stderr.count("\n") == 1
