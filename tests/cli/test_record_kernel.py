"""What needs no kernel of spur record --kernel. The rest is in tests/kernel."""
import json
import re

import pytest
from conftest import BUILD, ROOT, run
from recording import INCLUDE, linker


@pytest.mark.parametrize("words, said", [
    (["--kernel=sched:*,", "true"], "--kernel takes patterns"),
    (["--kprobe=vfs_read %di", "true"], "the name of a kernel function"),
    (["--kprobe=0xffff", "true"], "the name of a kernel function"),
    (["--system-wide", "true"], "add --kernel or --kprobe"),
    (["--kernel-data", "true"], "add --kernel"),
    (["--kernel-list", "true"], "records nothing"),
])
def test_wrong_usage(spur, tmp_path, words, said):
    assert said in spur("record", *words, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_build_without_the_optional_libraries_lacks_only_their_features(tmp_path):
    def commands(build):
        return [entry["command"]
                for entry in json.loads((build / "compile_commands.json").read_text())]

    run("cmake", "-S", ROOT, "-B", tmp_path / "build", "-DSPUR_KERNEL=OFF")
    assert re.findall(r"-c \S+/record/kernel/(\S+)", "\n".join(commands(tmp_path / "build"))) == [
        "absent.c"]
    # The other objects are the same in both builds, so they are not compiled again.
    objects = re.findall(r"-o (CMakeFiles/spur-(?:objects|session|commands?)\.dir/\S+)",
                         "\n".join(commands(BUILD)))
    plain = tmp_path / "spur"
    run(*linker(), "-D_GNU_SOURCE", INCLUDE, f"-I{ROOT / 'src'}", "-o", plain,
        ROOT / "src/record/kernel/absent.c", ROOT / "src/cli/view.c",
        *(BUILD / path for path in objects if not re.search("/record/kernel/|/view.c", path)),
        *(f"-l{name}" for name in "m zstd z bz2 lzma expat cbor".split()))
    for words in ["--kernel-list"], ["--kernel=sched", "-o", tmp_path / "none", "true"]:
        assert "install libtracefs" in run(plain, "record", *words, status=1).stderr
    assert not (tmp_path / "none").exists()
    assert "without libmicrohttpd" in run(plain, "view", "trace", status=1).stderr
    said = run(plain, "record", "-o", tmp_path / "trace", BUILD / "example-shop").stderr
    assert "lost 0" in said
