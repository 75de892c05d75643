"""Where spur convert reads and writes, and what a failure or a signal leaves behind."""
import os
import resource
import signal
import subprocess

import pytest

from conftest import BUILD, run
from converting import AFRESH, convert, events, files_below, full_pipe
from heph_packets import counters_in, span, write_heph
from traces import event, numbers, packet, packets, read, report, write

each_kind = pytest.mark.parametrize("target", ["ctf1", "heph", "modmed-json", "jsonl"])


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in", s=packets(range(3000), 1000))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "outputs").mkdir()
    return tmp_path / "outputs/out"


@pytest.mark.parametrize("name, target", [
    ("out", "ctf1"), ("out.ctf", "ctf1"), ("out.HEPH", "heph"), ("out.cbor", "modmed-cbor")])
def test_the_format_follows_the_extension(spur, source, tmp_path, name, target):
    spur("convert", source, "-o", tmp_path / name)
    assert report("info", tmp_path / name)["traces"][0]["format"] == target


@pytest.mark.parametrize("words, cause", [
    ([], "name the output"), (["-o", "a.b"], "--to"), (["-o", "-"], "--to"),
    (["-o", "a.heph", "--compress=xz"], "are for CTF"), (["-o", "a", "--checksum=sum"], "crc32")])
def test_wrong_usage(spur, source, out, words, cause):
    assert cause in spur("convert", source, *words, cwd=out.parent, status=2).stderr
    assert not os.listdir(out.parent)


@each_kind
def test_only_force_replaces_an_output(source, out, target):
    convert(source, out, target, "--limit=1")
    before = files_below(out.parent)
    assert "--force" in convert(source, out, target, status=1)[0]
    assert files_below(out.parent) == before
    convert(source, out, target, "--force")
    assert files_below(out.parent) != before and os.listdir(out.parent) == ["out"]


@pytest.mark.parametrize("name, target", [
    ("in", "ctf2"), ("in/s", "heph"), ("in/more", "ctf1"), ("key", "heph"), (".", "ctf1")])
def test_an_input_is_never_the_output(spur, source, tmp_path, name, target):
    (tmp_path / "key").write_bytes(bytes(32))
    before = files_below(tmp_path)
    done = spur("convert", "in", "--key-file=key", "-o", name, "--to", target, "--force",
                cwd=tmp_path, status=None)
    assert done.returncode and "cannot replace" in done.stderr and files_below(tmp_path) == before


@each_kind
@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_faulty_input_makes_a_new_output_but_replaces_none(source, tmp_path, out, target, fault):
    if fault == "damaged":
        write(tmp_path / fault / "t", s=packet([5000, event(9, 5001, b"")]))
    convert(source, out, target, tmp_path / fault, status=1)
    count = out.read_text().count('"fields":') if target == "jsonl" else len(events(out))
    assert count == 3000 + (fault == "damaged")
    before = files_below(out.parent)
    [error] = convert(source, out, target, tmp_path / fault, "--force", "--limit=3999", status=1)
    assert "not replaced" in error and files_below(out.parent) == before


@each_kind
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=str)
def test_a_failed_write_leaves_the_old_output(source, out, target, words):
    convert(source, out, target, "--limit=1")
    before = files_below(out.parent)
    [error] = convert(source, out, target, "--force", *words, status=1,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
    assert "File too large" in error
    assert files_below(out.parent) == before and os.listdir(out.parent) == ["out"]


def test_a_full_disk_is_an_error(source):
    assert "No space left" in convert(source, "/dev/full", "heph", status=1)[0]


def stall_on_warnings(command):
    """Starts a command whose first warning blocks, since its standard error is a full pipe."""
    reader, writer = full_pipe()
    process = subprocess.Popen(command, stderr=writer,
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    os.close(writer)
    return process, os.fdopen(reader, "rb")


@pytest.mark.parametrize("target", ["ctf1", "heph"])
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_harms_nothing(tmp_path, out, target, exists, number):
    source = write(tmp_path / "in", s=[packet([1]), packet([2], sequence=1, discarded=1)])
    if exists:
        convert(source, out, target, "--limit=1")
    before = files_below(out.parent)
    process, pipe = stall_on_warnings(
        [BUILD / "spur", "convert", source, AFRESH, "-o", out, "--to", target, "--force"])
    with process, pipe:
        while len(os.listdir(out.parent)) == exists:
            assert process.poll() is None
        process.send_signal(number)
        pipe.read()
    assert process.returncode == -number
    after = files_below(out.parent)
    assert {name: after[name] for name in after if not name.startswith(".")} == before
    assert len(os.listdir(out.parent)) == exists + (number == signal.SIGKILL)
    assert len(read(out.parent, status=int(not exists))[0]) == exists


@pytest.mark.parametrize("script", [
    'cat "$1" | "$0" convert - -o "$2"', '"$0" convert - -o "$2" <"$1"',
    '"$0" convert <(cat "$1") -o "$2"', '"$0" convert "$1" --to heph -o - >"$2"'])
def test_pipes_and_standard_streams(tmp_path, script):
    source = write_heph(tmp_path / "in", span(2, 3, stream=7), span(1, 4, stream=8))
    run("bash", "-c", script, BUILD / "spur", source, tmp_path / "out.heph")
    assert counters_in(tmp_path / "out.heph") == [(8, 0), (7, 0)]


def test_a_piped_ctf_stream_needs_only_its_metadata(source, out):
    run("bash", "-c", 'cat "$1/s" | "$0" convert - --metadata "$1/metadata" -o "$2" --to ctf2',
        BUILD / "spur", source, out)
    assert numbers(out) == list(range(3000))


def test_a_directory_cannot_go_to_standard_output(spur, source):
    done = spur("convert", source, "-o", "-", "--to", "ctf1", status=None)
    assert done.returncode and not done.stdout and "is a directory" in done.stderr
