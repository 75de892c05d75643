"""Runs Python with this build's package."""
import sys

from conftest import BUILD, run
from recording import linker


def environment():
    """A module that was built with sanitizers needs their library to be loaded first."""
    env = {"PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    if len(linker()) > 2:
        name = "libclang_rt.asan-x86_64.so" if "clang" in linker()[0] else "libasan.so"
        env |= {"LD_PRELOAD": run(linker()[0], f"-print-file-name={name}").stdout.strip(),
                "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    return env


def python(executable=sys.executable):
    """The words of a command. What it starts in turn must not load that library."""
    return ["env", *(f"{name}={value}" for name, value in environment().items()), executable, "-c",
            "import os, runpy, sys; os.environ.pop('LD_PRELOAD', 0); sys.argv.pop(0); "
            "runpy.run_path(sys.argv[0], run_name='__main__')"]


def endless_trace(path):
    """It has 200 GB of zeroes, which the file system does not store. Each is an event's field n."""
    (path / "metadata").write_text(
        "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
        "event { name = e; fields := struct { integer { size = 8; } n; }; };")
    with open(path / "s", "wb") as stream:
        stream.truncate(200 << 30)
    return path
