"""Code size and instructions for each event on a Cortex-M3, beside barectf's."""
import json
import subprocess
from pathlib import Path

from recording import run
from report import Row

SOURCES = Path(__file__).resolve().with_suffix("")
MOST_CODE_BYTES = 1786
# They fill more than one packet, and less than a buffer.
EVENTS = 60
KINDS = ["u32", "u32, u64", "u8, 12 characters"]
COMPILER = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Os", "-ffunction-sections",
            "-fdata-sections", "-DNDEBUG"]


class Contestant:
    def __init__(self, kit: Path, folder: Path, sources: list[Path], *options: str):
        self.kit, self.folder = kit, folder
        self.board = kit / "cortex-m3"
        folder.mkdir(exist_ok=True)
        self.compiler = [*COMPILER, f"-I{kit}", f"-I{self.board}", f"-I{folder}", *options]
        self.objects = [folder / f"{source.stem}.o" for source in sources]
        for source, output in zip(sources, self.objects):
            run(*self.compiler, "-c", source, "-o", output)
        self.elf = folder / "firmware.elf"

    def link(self, event: int) -> None:
        run(*self.compiler, "-ffreestanding", "-nostdlib", f"-DCOUNT={EVENTS}", f"-DEVENT={event}",
            SOURCES / "driver.c", self.board / "board.c", *self.objects, "-lgcc", f"-L{self.kit}",
            "-T", self.board / "board.ld", "-Wl,--gc-sections,--build-id=sha1", "-o", self.elf)

    def own_names(self) -> set[str]:
        return {line.split()[-1] for line in run(
            "arm-none-eabi-nm", "--defined-only", "-A", *self.objects).stdout.splitlines()}

    def flash_bytes(self) -> int:
        """The code, constants and initial data that the linker keeps of its objects."""
        self.link(0)
        names = self.own_names()
        lines = map(str.split, run("arm-none-eabi-nm", "-S", self.elf).stdout.splitlines())
        return sum(int(words[1], 16) for words in lines
                   if len(words) == 4 and words[2] in "tTWrRdD" and words[3] in names)

    def instructions(self, event: int, spur: Path, metadata: Path | None) -> float:
        """From each call to its return, with the changes of packet. No event may be missing."""
        self.link(event)
        log, capture = self.folder / "log", self.folder / "capture"
        run("qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-monitor", "none", "-nic",
            "none", "-no-reboot", "-icount", "shift=4", "-singlestep", "-d", "exec,nochain", "-D",
            log, "-serial", f"file:{capture}", "-kernel", self.elf)
        check = run(spur, "check", "--json", capture, "--metadata", metadata or self.elf).stdout
        if json.loads(check)["events"] != EVENTS:
            raise RuntimeError(f"{self.folder.name} should have {EVENTS} events: {check}")
        count, is_inside = 0, False
        for line in log.read_text().splitlines():
            function = line.split()[-1]
            is_inside = function.startswith("trace_") or (is_inside and function != "main")
            # QEMU begins an instruction again once it finds that it reads a device.
            count += is_inside * (1 if line.startswith("Trace") else -line.startswith("cpu_io_rec"))
        return count / EVENTS


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch.resolve() / "bare"
    run("cmake", "--install", build, "--component", "bare", "--prefix", folder)
    kit = folder / "share" / "spur" / "bare"
    sources = [SOURCES / "with_spur.c", kit / "cortex-m3" / "port.c", *kit.glob("tracer/*/*.c")]
    ours = Contestant(kit, folder / "spur", sources)
    streaming = Contestant(kit, folder / "frames", sources, "-DFRAMES")
    generated = folder / "barectf"
    generated.mkdir()
    subprocess.run(["barectf", "generate", SOURCES / "three.yaml"], cwd=generated, check=True)
    peer = Contestant(kit, generated, [SOURCES / "with_barectf.c", generated / "three.c"])

    peer_bytes = peer.flash_bytes()
    rows = [Row(f"Cortex-M3 code: three events, {work}", f"{size} B", f"barectf {peer_bytes} B",
                f"{size / peer_bytes:.2f}x the size", f"at most {MOST_CODE_BYTES} B",
                size <= MOST_CODE_BYTES)
            for work, size in [("core and port", ours.flash_bytes()),
                               ("and frames for a UART", streaming.flash_bytes())]]
    for event, fields in enumerate(KINDS):
        count = ours.instructions(event, build / "spur", None)
        peer_count = peer.instructions(event, build / "spur", generated / "metadata")
        rows.append(Row(f"Cortex-M3 instructions for an event ({fields})", f"{count:.0f}",
                        f"barectf {peer_count:.0f}", f"{count / peer_count:.2f}x as many",
                        "at most 1x", count <= peer_count))
    return rows
