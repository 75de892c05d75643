"""The installed library, used as its documentation says."""
import re
import shlex

import pytest

from conftest import BUILD, ROOT, run
from converting import STORED
from traces import EPOCH_NS, note, packet, read, write

each_linkage = pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])


def build_example(name, prefix, folder, is_static):
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * is_static, "spur",
                env={"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}).stdout.split()
    if is_static:
        flags[flags.index("-lspur")] = "-l:libspur.a"
    cache = (BUILD / "CMakeCache.txt").read_text()
    if "SPUR_SANITIZE:BOOL=ON" in cache:
        flags.append("-fsanitize=address,undefined")
    compiler = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1]
    program, source = folder / name, ROOT / f"examples/{name}.c"
    run(compiler, "-std=c11", "-Wall", "-Werror", source, *flags, "-o", program)
    assert ("libspur.so" in run("readelf", "-d", program).stdout) != is_static
    return program


def test_a_prefix_may_have_a_space(tmp_path):
    prefix = tmp_path / "my prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix)
    flags = run("pkg-config", "--cflags", "spur-tracer",
                env={"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}).stdout
    assert shlex.split(flags) == [f"-I{prefix}/include"]


@each_linkage
def test_the_writing_example_builds_through_pkg_config(prefix, tmp_path, is_static):
    program = build_example("write", prefix, tmp_path, is_static)
    for target in STORED:
        run(program, tmp_path / target, target)
        assert [(item["time"], item["fields"]) for item in read(tmp_path / target)[0]] == [
            (EPOCH_NS + n * 10**6,
             {"number": n, "sensor": "left" if n % 2 else "right", "axes": [n / 4, -9.75]})
            for n in range(5)]
    assert run("babeltrace2", tmp_path / "ctf1").stdout.count("robot:reading") == 5
    assert "already exists" in run(program, tmp_path / "ctf1", status=1).stderr


@each_linkage
def test_the_reading_example_builds_through_pkg_config(prefix, tmp_path, is_static):
    program = build_example("sum", prefix, tmp_path, is_static)
    trace = write(tmp_path / "trace", s0=packet([10, note(20, b"four"), 30], stream=1))
    assert run(program, trace).stdout == "3 events; integers 43, floats 0, bytes of text 4\n"
    assert run(program, trace, EPOCH_NS + 21).stdout.startswith("1 events; integers 31,")
    assert run(prefix / "bin/spur", "check", trace).stdout.startswith("3 events")
