"""What pip calls to build the package. CMake does the work, so nothing needs downloading."""
import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = re.findall(r"project\(spur VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"spurtrace-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: spurtrace
Version: {VERSION}
Summary: Read execution traces into data frames, and trace Python programs
Requires-Python: >=3.10
"""
SOURCES = ["CMakeLists.txt", "pyproject.toml", "README.md", "CHANGELOG.md", "CONTRIBUTING.md",
           "cmake", "docs", "examples", "include", "man", "python", "scripts", "src"]


def install(package: Path, build: Path) -> None:
    """The package holds the command and the libraries too."""
    configure = ["cmake", "-S", str(ROOT), "-B", str(build), "-DSPUR_WHEEL=ON",
                 "-DCMAKE_INSTALL_BINDIR=.", "-DCMAKE_INSTALL_LIBDIR=lib",
                 f"-DPython3_EXECUTABLE={sys.executable}"]
    if not shutil.which("cmake") or subprocess.run(configure).returncode:
        sys.exit("Spur needs CMake, a C compiler and the libraries in docs/installing.md. On "
                 "Debian and Ubuntu, 'scripts/need-packages build' in its checkout installs them.")
    subprocess.run(["cmake", "--build", build, "--parallel", str(len(os.sched_getaffinity(0)))],
                   check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", package, "--strip"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", package, "--strip",
                    "--component=python"], check=True)


def is_needed(path: Path) -> bool:
    """A wheel cannot hold links, so a library is there only under the name that is loaded."""
    if path.parts[0] == "lib":
        return bool(re.search(r"\.so\.1$|^libspur-(?!tracer).*\.so$", path.name))
    return len(path.parts) == 1


def record_of(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    tag = "cp310-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "spurtrace")
        install(package, Path(scratch, "build"))
        files = {f"spurtrace/{path.relative_to(package)}": path.read_bytes()
                 for path in sorted(package.rglob("*"))
                 if path.is_file() and is_needed(path.relative_to(package))}
    about = f"{NAME}.dist-info"
    files[f"{about}/METADATA"] = METADATA.encode()
    files[f"{about}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: spur\nRoot-Is-Purelib: false\nTag: {tag}\n".encode())
    files[f"{about}/RECORD"] = "".join(
        [*map(record_of, files, files.values()), f"{about}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{NAME}-{tag}.whl"), "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name == "spurtrace/spur" else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return f"{NAME}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive, \
            tempfile.NamedTemporaryFile("w") as about:
        for source in SOURCES:
            archive.add(ROOT / source, f"{NAME}/{source}",
                        filter=lambda entry: None if "__pycache__" in entry.name else entry)
        print(METADATA, end="", file=about, flush=True)
        archive.add(about.name, f"{NAME}/PKG-INFO")
    return f"{NAME}.tar.gz"
