"""Builds firmware from what is installed: for a Cortex-M3, and as processes with a test port."""
import functools
import json
import socket
import subprocess
import threading
from contextlib import contextmanager

from conftest import BUILD, ROOT, run
from recording import PATIENCE_S, PROGRAMS

# Compilers for C and C++, and the emulator.
MACHINES = {"gcc": (["gcc"], ["g++"], []), "clang": (["clang"], ["clang++"], []),
            "s390x": (["s390x-linux-gnu-gcc", "-static"], None, ["qemu-s390x"])}
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
# Time passes by instructions, and not at all on the host while the processor sleeps.
BOARD = ["qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-monitor", "none", "-nic",
         "none", "-no-reboot", "-icount", "shift=4,sleep=off"]


def install(prefix):
    run("cmake", "--install", BUILD, "--component", "bare", "--prefix", prefix)
    return prefix / "share" / "spur" / "bare"


def build_pump(kit, folder, *words):
    run("make", "-f", kit / "cortex-m3" / "Makefile", f"SPUR={kit}", *words, cwd=folder)


def stream_from(elf, path):
    run(*BOARD, "-kernel", elf, "-serial", f"file:{path}")
    return path


@contextmanager
def board(elf, *words):
    with subprocess.Popen([*BOARD, "-kernel", elf, *words], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def dump_ram(elf, path):
    """Waits until the pump is stuck, and then does as a debugger would."""
    address = str(path.with_suffix(".qmp"))
    with board(elf, "-serial", "stdio", "-qmp", f"unix:{address},server,nowait") as process:
        assert b"pump: stuck\n" in iter(process.stdout.readline, b"")
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(address)
            memory = {"val": 0x20000000, "size": 16 << 10, "filename": str(path)}
            for name, arguments in ("qmp_capabilities", {}), ("stop", {}), ("pmemsave", memory):
                monitor.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
            answers = (line for line in monitor.makefile() if line.startswith(('{"ret', '{"err')))
            assert [json.loads(next(answers)) for _ in range(3)] == [{"return": {}}] * 3
    return path


class Hosted:
    """tests/programs/bare_port.c, perhaps around another program."""

    def __init__(self, kit, path, machine, options, guest, is_cplusplus, script):
        compiler, cplusplus, self.emulator = MACHINES[machine]
        self.elf = path
        common = ["-Os", "-fno-pie", "-DSPUR_BARE", f"-I{kit}", f"-I{ROOT / 'include'}", *WARNINGS,
                  *options]
        if guest:
            run(*([*cplusplus, "-x", "c++", "-std=c++17"] if is_cplusplus else compiler), *common,
                "-c", PROGRAMS / guest, "-o", f"{path}.o")
            run(run(compiler[0], "-print-prog-name=objcopy").stdout.strip(), "--redefine-sym",
                "main=guest", f"{path}.o")
            common += ["-DHOSTED=guest", "-DPACKETS=16", f"{path}.o"]
        path.with_suffix(".ld").write_text(
            f"SECTIONS {{\nINCLUDE {script}\n}} INSERT BEFORE .rodata;\n")
        run(*compiler, *common, PROGRAMS / "bare_port.c", *kit.glob("tracer/*/*.c"), "-no-pie",
            f"-L{kit}", "-Wl,--build-id=sha1", "-T", path.with_suffix(".ld"), "-o", path,
            *["-lstdc++"] * is_cplusplus)

    def obey(self, script, path):
        """The script is words, each a line for the program. Its output goes to the path."""
        with open(path, "wb") as output:
            subprocess.run([*self.emulator, self.elf], input="\n".join(script.split()).encode(),
                           stdout=output, check=True, timeout=PATIENCE_S)
        return path


@functools.cache
def hosted(kit, machine="gcc", *options, guest=None, is_cplusplus=False, script="spur.ld"):
    path = kit.parent / f"hosted-{len(list(kit.parent.glob('hosted-*')))}"
    return Hosted(kit, path, machine, options, guest, is_cplusplus, script)
