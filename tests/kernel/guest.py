"""Debian's kernel under QEMU, with spur, trace-cmd, perf, BusyBox, Python and the example module.

usage: guest.py BUILD DIR [PROGRAM...] <SCRIPT
Runs a shell script in a new guest, as root, and puts the files that it made into DIR.
"""
import encodings
import re
import select
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
# For the disk, in the order of their needs. A kernel may have some of them built in.
DRIVERS = ["virtio", "virtio_ring", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "virtio_blk"]
PATIENCE_S = 300


class Machine(NamedTuple):
    folder: str
    prepare: str
    qemu: list
    arguments: str  # of the kernel. The second port is the one that init listens to.
    is_parallel: bool


# The kernel patches its own code for each tracepoint. If the CPUs run in parallel, QEMU 7.2 may
# keep its translation of the breakpoint that stood there meanwhile, and both loop on it for ever.
X86 = Machine("kernel", "prepare", ["qemu-system-x86_64", "-serial", "chardev:talk"],
              "console=ttyS0 tsc=reliable talk=ttyS1", False)
ARM64 = Machine("kernel-arm64", "prepare-arm64",
                ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53",
                 "-device", "pci-serial,chardev=talk"], "console=ttyAMA0 talk=ttyS0", True)


def install(root, source, place):
    target = root / str(place).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def install_needs(root, binary):
    for library in re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", binary], text=True)):
        install(root, library, library)


def install_spur(build, root):
    install(root, build / "kernel/module/spur_example.ko", "spur_example.ko")
    own = [root.parent / name for name in ("calls", "planted")]
    for program in own:
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", f"-I{HERE.parents[1] / 'include'}",
                        "-pthread",
                        HERE.parent / f"programs/{program.name}.c", build / "libspur-tracer.a",
                        "-o", program], check=True)
    for program in build / "spur", *own, *(Path(shutil.which(name))
                                           for name in ["trace-cmd", "perf"]):
        subprocess.run(["strip", install(root, program, f"usr/bin/{program.name}")], check=True)
        install_needs(root, program)
    for name in "libdw.so.1", "libssl.so.3":
        library = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        install(root, library, f"lib/x86_64-linux-gnu/{name}")
        install_needs(root, library)
    subprocess.run(["gcc", "-O2", HERE.parent / "programs/unedited/probes.c", "-o",
                    root / "usr/bin/probes"], check=True)
    install_needs(root, install(root, "/usr/bin/python3", "usr/bin/python3"))
    for name in "__init__", "aliases", "utf_8":
        module = Path(encodings.__file__).with_name(f"{name}.py")
        install(root, module, module)


def make_initramfs(build, folder, machine, programs):
    root, unpacked = folder / "root", build / machine.folder / "unpacked"
    is_x86 = machine.folder == X86.folder
    install(root, HERE / "init", "init")
    for number, name in enumerate(DRIVERS):
        for driver in unpacked.rglob(f"{name}.ko*"):
            install(root, driver, f"drivers/{number}-{driver.name}")
    if is_x86:
        install_spur(build, root)
    install(root, next(unpacked.rglob("bin/busybox"), None) or shutil.which("busybox"),
            "bin/busybox")
    for program in programs:
        install(root, program, f"usr/bin/{program.name}")
        if is_x86 and subprocess.run(["ldd", program], capture_output=True).returncode == 0:
            install_needs(root, program)
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True, cwd=root,
                   check=True)
    return folder / "initramfs"


class Guest:
    def __init__(self, machine, folder):
        self.machine = machine
        self.folder = folder
        self.await_answer()

    def await_answer(self):
        if not (select.select([self.machine.stdout], [], [], PATIENCE_S)[0] and
                self.machine.stdout.readline()):
            self.machine.kill()
            console = (self.folder / "console").read_text(errors="replace")
            raise RuntimeError(f"the guest does not answer; its console ends:\n{console[-3000:]}")

    def run(self, script, into):
        """Run a script with sh -e, and fetch the files that it made, its stdout and its stderr."""
        with open(self.folder / "disk", "r+b") as disk:
            size = disk.write(script.encode())
        self.machine.stdin.write(b"%d\n" % size)
        self.await_answer()
        with tarfile.open(self.folder / "disk", "r:") as archive:
            archive.extractall(into)
        if int((into / "status").read_text()):
            raise RuntimeError(f"the script failed:\n{(into / 'stderr').read_text()}")


@contextmanager
def boot(build, machine=X86, programs=()):
    """Only the guest for x86 has spur, and takes programs that are not static.

    /dev/vdb is a slow disk."""
    subprocess.run([HERE / machine.prepare, build / machine.folder], stdout=sys.stderr, check=True)
    threading = "multi" if machine.is_parallel else "single"
    with tempfile.TemporaryDirectory(prefix="spur-guest-") as name:
        folder = Path(name)
        with open(folder / "disk", "wb") as disk:
            disk.truncate(1 << 30)
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-E",
                        "lazy_itable_init=0,lazy_journal_init=0",
                        folder / "slow", "32M"], stdout=subprocess.DEVNULL, check=True)
        with subprocess.Popen(
                [machine.qemu[0], "-accel", f"tcg,thread={threading}",
                 "-smp", "2", "-m", "1G", "-nodefaults",
                 "-display", "none", "-no-reboot", "-kernel", build / machine.folder / "vmlinuz",
                 "-initrd", make_initramfs(build, folder, machine, programs),
                 "-append", f"{machine.arguments} quiet panic=-1 mitigations=off "
                            "cryptomgr.notests init_on_alloc=0",
                 "-serial", f"file:{folder}/console", "-chardev", "stdio,id=talk",
                 *machine.qemu[1:],
                 "-drive", f"file={folder}/disk,format=raw,if=virtio,cache=unsafe",
                 "-drive", f"file={folder}/slow,format=raw,if=virtio,throttling.iops-write=50"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                yield Guest(process, folder)
            finally:
                process.kill()


if __name__ == "__main__":
    # For the benchmark, where a recorder needs a core of its own, and few tracepoints are patched.
    with boot(Path(sys.argv[1]).resolve(), X86._replace(is_parallel=True),
              [Path(path) for path in sys.argv[3:]]) as guest:
        guest.run(sys.stdin.read(), Path(sys.argv[2]))
