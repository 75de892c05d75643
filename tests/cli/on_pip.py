"""What make test-python runs to install the package in each way, and use it elsewhere."""
import shutil
import sys

import pytest
from conftest import ROOT, run

USE = """
import subprocess, sys, spurtrace
assert spurtrace.__file__.startswith(sys.prefix)
subprocess.run([sys.executable, "-m", "spurtrace", "record", "--libc=locks", "-o", "trace", "--",
                sys.executable, "-c", "import spurtrace; spurtrace.event('a:b', n=7)"], check=True)
trace = spurtrace.open("trace", event="a:*")
assert [event["n"] for event in trace] == [7] and trace.stats()["events"] == 1
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libspur" in line})
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository that has the files as they are now."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for words in ["init"], ["add", "."], ["commit", "-m", "Add Spur"]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def pip(tmp_path_factory):
    """The builds are not optimised, and share their objects, only to save time."""
    folder = tmp_path_factory.mktemp("pip")
    env = {"CMAKE_BUILD_TYPE": "None", "CMAKE_C_COMPILER_LAUNCHER": "ccache", "TMPDIR": str(folder),
           "CCACHE_DIR": str(folder / "ccache"), "CCACHE_BASEDIR": str(folder.parent),
           "CCACHE_NODIRECT": "1", "CFLAGS": "-Wp,-P", "PIP_NO_INDEX": "1", "PIP_NO_CACHE_DIR": "1",
           "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    run(sys.executable, "-m", "venv", folder / "venv")
    return lambda *words: run(folder / "venv/bin/pip", *words, env=env,
                              timeout=900), folder / "venv"


@pytest.mark.parametrize("way", ["checkout", "wheel from git"])
def test_it_installs_and_needs_nothing_else(tmp_path, checkout, pip, way):
    pip, venv = pip
    if way != "checkout":
        pip("wheel", "--wheel-dir", tmp_path, f"git+file://{checkout}")
    pip("install", checkout if way == "checkout" else next(tmp_path.glob("*-abi3-*.whl")))
    libraries = run(venv / "bin/python", "-c", USE, cwd=tmp_path, env={"PATH": ""}).stdout.split()
    assert len(libraries) == 2 and all(path.startswith(str(venv)) for path in libraries)
    assert len([*venv.rglob("spurtrace/*.pyi"), *venv.rglob("spurtrace/py.typed")]) == 3
    pip("uninstall", "--yes", "spurtrace")
    assert not list(venv.rglob("spurtrace*"))
    assert run("git", "status", "--porcelain", cwd=checkout).stdout == ""


@pytest.mark.parametrize("lack", [{"PATH": ""}, {"CC": "/no/compiler"}])
def test_it_says_what_to_install(checkout, pip, lack):
    done = run(pip[1] / "bin/pip", "install", "--no-index", checkout, env=lack, status=1)
    assert "scripts/need-packages build" in done.stderr and "Traceback" not in done.stderr
