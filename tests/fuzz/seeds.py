"""A function for each fuzzer, of its name. It gets a directory to work in, and yields inputs."""
import json
import struct
import zlib

import foreign_files
import querying
import streaming
from conftest import run
from converting import DIALECTS, MODMED, convert
from firmware import build_pump, dump_ram, hosted, install
from random_traces import random_ctf, random_heph, random_modmed
from recording import SPUR, buffers_of, converse, on_one_cpu, plain_program
from traces import ZEPHYR, zephyr_tick

SEPARATOR = b"\n-- next file --\n"
PIECE_BYTES = 64
SEALS = [["--compress", "zstd", "--checksum", "crc32"], ["--compress", "gzip"],
         ["--compress", "bzip2", "--checksum", "md5"], ["--compress", "xz", "--key-file", "key"]]


def sample(folder):
    at = querying.at
    return querying.make(folder / "sample", [
        at(1, "shop:request", 7, "/api/x", -3), at(2, "shop:query_begin", 20),
        at(3, "shop:log", 2, "a"), at(4, "shop:query_end"), at(5, "shop:reply", 7, 3, 0.5),
        at(6, "shop:peer", (127, 0, 0, 1, 80), "n", 1.5, cpu=1), at(7, "shop:login", 1, "u"),
        at(8, "sched_switch", "a", 1, 0, "b", 2), at(9, "syscall_entry_read", 3)], 4, 2)


def ctf_traces(folder, chance):
    (folder / "key").write_bytes(bytes(32))
    random_ctf(chance, folder / "random")
    recorded = folder / "recorded"
    run(SPUR, "record", "--force", "-o", recorded, "--packet-size=4K",
        plain_program(folder, "writers"), "flood", 1, 200, preexec_fn=on_one_cpu)
    for source in folder / "random", sample(folder), recorded:
        yield source
        for dialect, seal in zip(DIALECTS, SEALS):
            for words in ["--event=*"], seal:
                convert(source, folder / "seed", dialect, "--force", *words, cwd=folder)
                yield folder / "seed"


def metadata(folder, chance):
    for trace in ctf_traces(folder, chance):
        text = (trace / "metadata").read_bytes()
        yield text
    bits = 8 * (37 + len(text))
    yield struct.pack("<I16sIII5B", 0x75D11D57, bytes(16), 0, bits, bits, 0, 0, 0, 1, 8) + text
    yield ZEPHYR.encode("utf-16")


def ctf(folder, chance):
    for trace in ctf_traces(folder, chance):
        streams = [path for path in sorted(trace.iterdir())
                   if path.is_file() and path.name != "metadata"]
        paths = [trace / "metadata", streams[0], trace / "index" / f"{streams[0].name}.idx",
                 *streams[1:2]]
        yield SEPARATOR.join(path.read_bytes() if path.exists() else b"" for path in paths)
    yield ZEPHYR.encode() + SEPARATOR + b"".join(zephyr_tick(n << 27, n) for n in range(80))


def files(folder, chance):
    random_heph(chance, folder / "heph")
    random_modmed(chance, folder / "modmed")
    for source in folder / "heph", folder / "modmed", sample(folder):
        for target in "heph", *MODMED:
            convert(source, folder / "seed", target, "--force", "--limit=6")
            yield (folder / "seed").read_bytes()


def exported(folder, target):
    convert(sample(folder), folder / "seed", target, "--force")
    return (folder / "seed").read_bytes()


def chrome(folder, chance):
    yield exported(folder, "chrome")
    events = [foreign_files.chrome(phase, time, "a", chance.choice([1, "t"]), dur=2,
                                   id2={"local": 1},
                                   cat="c", tts=1.5,
                                   args={"name": "\u00e9", "l": [1.5, {"k": None}]})
              for time, phase in enumerate("BXbnCeEsfSFMBiP")]
    for value in events, {"otherData": {"a": 1}, "samples": [{}], "traceEvents": events[::-1]}:
        yield json.dumps(value).encode()


def jsonl(folder, chance):
    yield exported(folder, "jsonl")
    yield (b'{"time":"2026-01-01T00:00:00Z","name":"a","duration":1,"more":NaN}\n'
           b'{"time":1,"loss":"events","count":2,"end":5}\n{"time":null,"name":"b"}\n')


def perfetto(folder, chance):
    whole = foreign_files.perfetto_sample()
    return [exported(folder, "perfetto"), whole,
            foreign_files.message((1, [(50, zlib.compress(whole))]))]


def ftrace(folder, chance):
    for kernel in foreign_files.Kernel(">", 4), foreign_files.Kernel():
        (folder / "6.dat").write_bytes(kernel.sample(options=[(7, b"5\0")]))
        yield (folder / "6.dat").read_bytes()
    for method in "none", "zstd":
        yield foreign_files.as_version_7(folder / "6.dat", folder / "7.dat", method).read_bytes()


def decoder(folder, chance):
    return [chance.randbytes(40) for _ in range(50)]


def frames(folder, chance):
    """The first byte chooses the kind of link, and the size of the pieces."""
    frame, packet = streaming.frame, streaming.packet
    text = streaming.TEXT[:streaming.TEXT.rindex(b"/*")]
    (folder / "given").write_bytes(text)
    start = b"".join(streaming.metadata_frames(text))
    ends = b"".join(frame(kind, bytes(16), 6, text=text) for kind in (3, 5, 4))
    parts = b"".join(frame(streaming.PACKET, packet(5, padding=9)[at:at + 22], 5, text=text,
                           part=at // 22, flags=at == 0) for at in (22, 0))
    for first in range(0, 256, 23):
        for data in [start + b"".join(streaming.packet_frames([1, 3, 2], text=text)) + parts + ends,
                     b"".join(streaming.packet_frames([0, 2, 0], text=text, sends_text=False)),
                     packet(1) + b"text" + packet(3),
                     b"".join(map(streaming.heph_event, [0, 2, 1]))]:
            yield bytes([first]) + data
    (folder / "key").write_bytes(bytes(32))
    whole = [*streaming.metadata_frames(text, flags=2),
             *streaming.packet_frames([0, 2, 1], text=text, flags=2)]
    yield b"\x07" + b"".join(streaming.with_start(plain, streaming.ENCRYPTED, 40) + bytes(44)
                             for plain in whole)
    yield b"\x03" + b"".join(streaming.encrypted(plain, bytes(32), bytes(16), 5000 * number)
                             for number, plain in enumerate(whole))


def queries(folder, chance):
    sample(folder)
    return [text.encode() for text in [
        'name == "shop:request" && size > 4096 && path ~ "/api/*"', "+1.5s", "12:00:01.5",
        'context.vtid == 0x2A || !(status == "FAIL") || peer.addr[0] != 127 || duration > 2ms',
        "(id * 3 - 1) % 2 << 1 >= -weight / 1e3 && event.level & 4", "2024-05-17T14:00+02:00",
        "sched_switch => cpu[section/cpu_id]/thread = field/next_tid\n# why\n"
        "syscall_* => thread[cpu[section/cpu_id]/thread]/call[field/fd]/id = (fd + 1)\n"
        'shop:re* => user[field/id] = NULL if field/path != "x"\n']]


def kernel(folder, chance):
    """An expression, a NUL and a record."""
    record = struct.pack("<HHi8sb3xII4xq2h", 7, 0, 42, b"sh", -1, 3 << 16 | 44, 4 << 16 | 20, -100,
                         1, 2) + b"ab\0\0" + bytes(range(8))
    for text in ['comm ~ "s*" && !(debt < -1 || dfd == 3) || vtid & 2', 'path != "ab" && cpu_id',
                 "pair[1] + words[0] > _words_length", "!(rest[2] && pair == 1) || vpid < 0"]:
        yield text.encode() + b"\0" + record


def recovery(folder, chance):
    """The buffers of a recording that is under way."""
    trace = folder / "recording"
    with converse(SPUR, "record", "-o", trace, "--flight", "--buffer-size=8K",
                  plain_program(folder, "writers"), "bursts", 1, 600, prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        data = buffers_of(trace).read_bytes()
        talk.finish()
    for shift in 0, 4096:
        yield struct.pack(">I", shift + len(data)) + b"".join(
            struct.pack(">I", shift + at) + data[at:at + PIECE_BYTES].ljust(PIECE_BYTES, b"\0")
            for at in range(0, len(data), PIECE_BYTES)
            if data[at:at + PIECE_BYTES].strip(b"\0"))


def firmware(folder, chance):
    """Firmware of both word sizes and byte orders, with no more than the reader looks at."""
    kit = install(folder / "prefix")
    build_pump(kit, folder, "flight.elf")
    wide = hosted(kit, "s390x", guest="fields.c")
    for tools, elf, image in [
            ("arm-none-eabi", folder / "flight.elf",
             dump_ram(folder / "flight.elf", folder / "ram").read_bytes()[:2200]),
            ("s390x-linux-gnu", wide.elf, wide.obey("c1 e1 e900 i", folder / "ram").read_bytes())]:
        run(f"{tools}-objcopy", "-j", "spur_classes", "-j", ".note.gnu.build-id", "--strip-all",
            "--set-section-flags", ".note.gnu.build-id=contents", "--dump-section",
            f"spur_classes={folder / 'classes'}", elf, folder / "small")
        small = (folder / "small").read_bytes()
        yield from [small, small + SEPARATOR + image, (folder / "classes").read_bytes()]
