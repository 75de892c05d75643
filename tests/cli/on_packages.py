"""What make test-packages runs: an outside project gets Spur in each of the ways."""
import os
import re
import shutil
import sys

import pytest

from conftest import BUILD, ROOT, run
from pages import dead_links
from recording import SPUR

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(outside C)
{}
find_package(Threads)
foreach(suffix "" -static)
  add_executable(shop${{suffix}} shop.c)
  target_link_libraries(shop${{suffix}} spur::tracer${{suffix}} Threads::Threads)
  if(READS)
    add_executable(sum${{suffix}} sum.c)
    target_link_libraries(sum${{suffix}} spur::spur${{suffix}})
  endif()
endforeach()
"""
LINKAGES = ["", "-static"]


def snippet(word):
    """The lines of CMake that the manual gives."""
    blocks = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/installing.md").read_text(), re.S)
    [block] = [block for block in blocks if word in block]
    return f"add_executable(app shop.c)\n{block}"


def build_project(folder, lines, *options):
    folder.mkdir(exist_ok=True)
    for name in "shop.c", "sum.c":
        shutil.copy(ROOT / "examples" / name, folder)
    (folder / "CMakeLists.txt").write_text(PROJECT.format(lines))
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build", "--parallel", os.cpu_count(), timeout=600)
    return folder / "build"


def needed_by(path):
    return re.findall(r"NEEDED +(lib\S+)", run("objdump", "-p", path).stdout)


def record(spur, shop, **options):
    trace = shop.with_suffix(".trace")
    assert "lost 0" in run(spur, "record", "-o", trace, shop, **options).stderr
    assert run(spur, trace).stdout.count("shop:order") == 10
    return trace


def check_programs(spur, build):
    record(spur, build / "app")
    for suffix in LINKAGES:
        trace = record(spur, build / f"shop{suffix}")
        count = len(run(spur, trace).stdout.splitlines())
        assert run(build / f"sum{suffix}", trace).stdout.startswith(f"{count} events")
        assert ("libspur-tracer.so.1" in needed_by(build / f"shop{suffix}")) == (not suffix)
        assert ("libspur.so.1" in needed_by(build / f"sum{suffix}")) == (not suffix)


def test_make_install_serves_find_package_even_when_moved(tmp_path):
    run("make", "install", f"BUILD={BUILD}", f"PREFIX={tmp_path / 'first'}", cwd=ROOT)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    check_programs(prefix / "bin/spur", build_project(
        tmp_path / "outside", snippet("find_package"), f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DREADS=1"))


def test_the_tracer_alone_installs_and_leaves_the_checkout_to_its_owner(tmp_path):
    """Root stands for a user with sudo."""
    checkout, prefix = tmp_path / "checkout", tmp_path / "prefix"
    checkout.mkdir()
    run("cp", "-r", "CMakeLists.txt", "Makefile", "README.md", "CHANGELOG.md",
        "CONTRIBUTING.md", "cmake", "docs", "examples",
        "include", "man", "src", checkout, cwd=ROOT)
    owner = os.getuid() or 65534
    run("chown", "-R", owner, checkout)
    run("make", "install", f"PREFIX={prefix}", "BUILD=build",
        "CMAKE_FLAGS=-DSPUR_TRACER_ONLY=ON", cwd=checkout)
    assert run("find", checkout, "!", "-uid", owner).stdout == ""
    files = {path for path in prefix.rglob("*") if not path.is_dir()}
    assert not {"spur", "spur.h", "spur.pc", "spur.1"} & {path.name for path in files}
    assert set((checkout / "build/install_manifest.txt").read_text().splitlines()) == {
        str(path) for path in files}
    build = build_project(tmp_path / "outside", snippet("find_package"),
                          f"-DCMAKE_PREFIX_PATH={prefix}")
    record(SPUR, build / "app")


def test_the_debian_package(tmp_path):
    """It is unpacked and not installed, so that the machine stays as it is."""
    *_, package, for_python = run("make", "-s", "package", f"BUILD={BUILD}",
                                  cwd=ROOT).stdout.splitlines()
    plan = run("apt-get", "install", "--simulate", "--reinstall", package, for_python).stdout
    assert "Inst spur " in plan and "Inst python3-spurtrace " in plan
    needs = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libzstd1 (>=" in needs and "libc6 (>=" in needs and "spur" not in needs
    recommended = run("dpkg-deb", "--field", package, "Recommends").stdout
    assert {"gcc", "libc6-dev", "pkg-config"} <= set(re.findall(r"[\w-]+", recommended))
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    usr = tmp_path / "root/usr"
    assert (usr / "share/man/man1/spur-record.1.gz").exists()
    assert dead_links(usr / "share/doc/spur") == []
    assert (usr / "share/zsh/vendor-completions/_spur").exists()
    flags = run("pkg-config", "--cflags", "--libs", "spur-tracer",
                env={"PKG_CONFIG_PATH": str(next(usr.rglob("pkgconfig"))),
                     "PKG_CONFIG_SYSROOT_DIR": str(usr.parent)}).stdout
    assert "rpath" not in flags
    run("cc", ROOT / "examples/shop.c", *flags.split(), "-pthread", "-o", tmp_path / "shop")
    record(usr / "bin/spur", tmp_path / "shop",
           env={"LD_LIBRARY_PATH": str(next(usr.rglob("libspur-tracer.so.1")).parent)})
    run("dpkg-deb", "--extract", for_python, tmp_path / "root")
    run(sys.executable, "-c", "import spurtrace; trace = spurtrace.open('shop.trace');"
        "assert trace.stats()['events'] == len(list(trace)) > 10", cwd=tmp_path,
        env={"LD_LIBRARY_PATH": str(next(usr.rglob("libspur.so.1")).parent),
             "PYTHONPATH": str(usr / "lib/python3/dist-packages")})
    run("cc", "-finstrument-functions", ROOT / "examples/primes.c", "-o", tmp_path / "primes")
    run(usr / "bin/spur", "record", "--functions", "--libc=memory,locks", "--lttng", "-o",
        tmp_path / "calls", tmp_path / "primes")
    assert "main;count_primes;is_prime " in run(SPUR, "spans", "--folded",
                                                tmp_path / "calls").stdout
    check_programs(usr / "bin/spur", build_project(
        tmp_path / "outside", snippet("find_package"), f"-DCMAKE_PREFIX_PATH={usr}", "-DREADS=1"))


@pytest.fixture(scope="module")
def fetching(tmp_path_factory):
    """The manual's lines, for a repository that has the files as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    run("cp", "-r", "CMakeLists.txt", "cmake", "include", "src", folder, cwd=ROOT)
    for words in ["init"], ["add", "."], ["commit", "-m", "Add Spur"], ["branch", "-M", "main"]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=folder)
    return snippet("FetchContent").replace("/path/to/spur", str(folder))


@pytest.mark.parametrize("has_libraries", [False, True])
def test_fetching_builds_only_the_tracer_if_only_that_is_linked(tmp_path, fetching, has_libraries):
    for header in [] if has_libraries else "bzlib cbor expat lzma zlib zstd microhttpd".split():
        (tmp_path / f"{header}.h").write_text("#error not installed\n")
    build = build_project(tmp_path, fetching, f"-DCMAKE_C_FLAGS=-I{tmp_path}")
    for name in "app", "shop-static":
        record(SPUR, build / name)
    made = sorted(path.name for path in build.glob("_deps/spur-build/*spur*"))
    assert [name for name in made if not name.startswith("libspur-tracer")] == []
    assert needed_by(build / "_deps/spur-build/libspur-tracer.so") == ["libc.so.6"]
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()


def test_fetching_gives_the_reading_library_too(tmp_path, fetching):
    check_programs(SPUR, build_project(tmp_path, fetching, "-DREADS=1", "-DCMAKE_BUILD_TYPE=None"))


def test_make_demo_shows_a_trace():
    assert run("make", "demo", f"BUILD={BUILD}", cwd=ROOT).stdout.count("shop:order") == 10
