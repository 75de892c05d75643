"""What holds for every table and timeline."""
import os
import resource
import signal

import pytest

from converting import convert, files_below
from modmed_files import event as logged, save, to_json
from traces import note, packet, packets, write

each_export = pytest.mark.parametrize("target", ["csv", "parquet", "perfetto", "chrome"])


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """One fills several row groups. The other has more shapes than become classes."""
    folder = tmp_path_factory.mktemp("sources")
    write(folder / "ctf", s0=packets(range(0, 200_000, 2), 5000), s1=[
        packet([*range(1, 90_000, 2), note(90_001, b"x" * 600_000)], stream=1),
        packet(range(90_003, 99_000, 2), stream=1, sequence=1, discarded=3)])
    (folder / "logs").mkdir()
    for name in "ab":
        save(folder / "logs", to_json([
            logged(at, f"e{at % 50}", **{f"{name}{at % 97}": at / 2}) for at in range(6000)]), name)
    return folder


@each_export
@pytest.mark.parametrize("source", ["ctf", "logs"])
def test_output_does_not_depend_on_the_threads(sources, tmp_path, source, target):
    for threads in "15":
        (tmp_path / threads).mkdir()
        convert(sources / source, tmp_path / threads / "out", target, "--threads", threads)
    assert files_below(tmp_path / "1") == files_below(tmp_path / "5") != {}


@each_export
def test_a_failed_write_leaves_nothing(sources, tmp_path, target):
    def limit_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    [error] = convert(sources / "ctf", tmp_path / "out", target, status=1, preexec_fn=limit_size)
    assert "too large" in error and not os.listdir(tmp_path)


@pytest.mark.parametrize("name, target", [
    ("a.csv", "csv"), ("a.b.parquet", "parquet"), ("a.pftrace", "perfetto"),
    ("a.perfetto-trace", "perfetto"), ("a.chrome.json", "chrome")])
def test_the_format_follows_the_extension(spur, sources, tmp_path, name, target):
    (tmp_path / "named").mkdir(), (tmp_path / "told").mkdir()
    spur("convert", sources / "ctf", "--limit=3", "-o", tmp_path / "named" / name)
    convert(sources / "ctf", tmp_path / "told" / name, target, "--limit=3")
    assert files_below(tmp_path / "named") == files_below(tmp_path / "told")
