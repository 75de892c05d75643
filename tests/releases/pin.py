"""Write what this build offers and stores into the folder of a release."""
import json
import os
import socket
import sys
import tempfile
from pathlib import Path

from conftest import ROOT, run
from converting import STORED
from firmware import build_pump, dump_ram, install, stream_from
from recording import SPUR, buffers_of, converse
from releases import RELEASES, answer, build_program
from surface import surface

RULES = """# A comment
old:others => last/path = field/path if field/status == "FAIL"
old:numbers => cpu[section/cpu]/count = field/u8
"""
RECORDINGS = {"recorded": [], "recorded-ctf2": ["--to=ctf2"],
              "recorded-aligned": ["--layout=aligned", "--context=procname,sequence"]}


def store_traces(stored):
    for name, options in RECORDINGS.items():
        run(SPUR, "record", "-o", stored / name, *options, "../program", cwd=stored)
        yield ["cat", name]
    for target in *STORED, "jsonl", "chrome", "perfetto":
        run(SPUR, "convert", "recorded", "-o", target, "--to", target, cwd=stored)
        yield ["cat", target]
    run(SPUR, "convert", "recorded", "-o", "sealed", "--compress=zstd", "--checksum=crc32",
        "--key-file=key", cwd=stored)
    yield ["cat", "sealed", "--key-file=key"]
    run(SPUR, "convert", "recorded", "-o", "folded", "--spans", cwd=stored)
    yield ["cat", "folded"]
    (stored / "rules").write_text(RULES)
    yield ["state", "--json", "--no-cache", "--rules=rules", "recorded"]


def store_buffers(stored):
    for kind in "per-cpu", "per-thread":
        left = stored.parent / kind
        with converse(SPUR, "record", "-o", left, "--buffer-size=8K", "--buffers", kind,
                      "./program", "wait", cwd=stored.parent) as talk:
            talk.meet()
        run("mv", buffers_of(left), stored / kind)
        yield ["recover", kind, "-o", "out"]


def store_captures(stored):
    for name, key, more in (("frames", [], []),
                            ("encrypted", ["--key-file=key"], ["--compress=zstd"])):
        with socket.socket(type=socket.SOCK_DGRAM) as server, open(stored / name, "wb") as capture:
            server.bind(("127.0.0.1", 0))
            run(SPUR, "record", "-o", f"udp://127.0.0.1:{server.getsockname()[1]}", *key, *more,
                "../program", cwd=stored)
            server.setblocking(False)
            try:
                while True:
                    capture.write(server.recv(1 << 16))
            except BlockingIOError:
                yield ["collect", name, *key, "-o", "out"]


def store_firmware(stored):
    folder = stored.parent
    build_pump(install(folder), folder, f"CFLAGS=-Os -ffile-prefix-map={folder}/=")
    run("cp", "uart.elf", "flight.elf", stored, cwd=folder)
    stream_from(folder / "uart.elf", stored / "uart")
    yield ["collect", "uart", "--metadata=uart.elf", "-o", "out"]
    stream_from(folder / "described.elf", stored / "described")
    yield ["collect", "described", "-o", "out"]
    dump_ram(folder / "flight.elf", folder / "ram").rename(stored / "ram")
    yield ["recover", "ram", "--metadata=flight.elf", "-o", "out"]


def main():
    release = RELEASES / sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (release / "surface.txt").write_text("\n".join(sorted(surface(folder))) + "\n")
        stored = folder / "stored"
        stored.mkdir()
        (stored / "key").write_bytes(os.urandom(32))
        run("cp", "-r", ROOT / "include", stored)
        build_program(release, folder)
        commands = [words for store in (store_traces, store_buffers, store_captures, store_firmware)
                    for words in store(stored)]
        # Recovery may delete what it reads.
        run("cp", "-r", stored, folder / "copy")
        (stored / "answers.json").write_text(json.dumps(
            [[words, answer(folder / "copy", words)] for words in commands]))
        run("tar", "--sparse", "--owner=0", "--group=0", "-cJf", release / "stored.tar.xz", ".",
            cwd=stored)


if __name__ == "__main__":
    main()
