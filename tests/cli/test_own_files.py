"""Only a trace's own files are deleted, and only once the new one is certain."""
import os
import resource
import shutil
import signal
import subprocess

import pytest
from conftest import run
from converting import DIALECTS, convert, files_below, full_pipe
from proofs import counted, is_complete, packets_of, record_counts, stream_of, without_manifest
from recording import SPUR, converse, on_one_cpu, program, sessions, unshare, wait_until


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return record_counts(tmp_path_factory.mktemp("source") / "trace", count=7)


@pytest.fixture
def old(tmp_path):
    return record_counts(tmp_path / "old", count=3)


def write(path, data=b"my notes"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def link(path, target):
    path.symlink_to(target)
    return path


STRANGERS = {
    "notes": lambda trace: write(trace / "notes.txt"),
    "hidden": lambda trace: write(trace / ".notes"),
    "empty": lambda trace: write(trace / "blank", b""),
    "named like a stream": lambda trace: write(trace / "stream_99"),
    "copy of a stream": lambda trace: shutil.copy(stream_of(trace), trace / "backup"),
    "among the indexes": lambda trace: write(trace / "index" / "notes.idx"),
    "in a directory": lambda trace: write(trace / "snapshot-1" / "notes").parent,
    "another trace": lambda trace: record_counts(trace / "cut", count=1),
    "named like a snapshot": lambda trace: record_counts(trace / "snapshot-1", count=1),
    "like a hidden snapshot": lambda trace: record_counts(trace / ".snapshot-1", count=1),
    "another's stream": lambda trace: shutil.copy(
        stream_of(record_counts(trace.parent / "other", count=1)), trace / "stream_97"),
    "link": lambda trace: link(trace / "stream_98", stream_of(trace)),
}


@pytest.mark.parametrize("kind", STRANGERS)
def test_every_command_spares_a_users_file(source, old, spur, kind):
    stranger = STRANGERS[kind](old)
    before = files_below(old)
    for words in (["convert", source], ["convert", source, "--to=parquet"], ["recover", source],
                  ["record", "--", "true"]):
        said = spur(words[0], "--force", "-o", old, *words[1:], status=1).stderr
        assert f"holds {stranger}, which is no part of the old output" in said
        assert files_below(old) == before


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
def test_only_the_snapshots_that_a_recording_took_go_with_it(source, tmp_path, spur, dialect):
    trace, out = tmp_path / "flight", tmp_path / "out"
    with converse(SPUR, "record", "-o", trace, "--flight", "--to", dialect, program("writers"),
                  "bursts", 1, 5) as talk:
        talk.meet()
        for _ in range(2):
            spur("snapshot", trace)
        talk.finish()
    convert(trace, out, dialect)
    shutil.copytree(trace / "snapshot-1", out / "snapshot-1")
    assert "snapshot-1" in spur("convert", source, "--force", "-o", out, status=1).stderr
    (trace / "snapshot-2").rename(tmp_path / "second")
    for stranger in source, trace / "snapshot-1":
        shutil.copytree(stranger, trace / "snapshot-2")
        before = files_below(trace)
        assert "snapshot-2" in spur("record", "--force", "-o", trace, "true", status=1).stderr
        assert files_below(trace) == before
        shutil.rmtree(trace / "snapshot-2")
    (tmp_path / "second").rename(trace / "snapshot-2")
    spur("record", "--force", "-o", trace, "true")
    assert os.listdir(trace) == ["metadata"]


def test_a_file_named_metadata_makes_no_trace(source, tmp_path, spur):
    paper = write(tmp_path / "paper" / "metadata", b"title: x").parent
    spur("convert", source, "--force", "-o", paper, status=1)
    spur("record", "--force", "-o", paper, "true", status=1)
    assert files_below(paper) == {"metadata": b"title: x"}


@pytest.mark.parametrize("target", [*DIALECTS, "parquet"])
def test_each_command_replaces_what_another_wrote(source, old, target):
    convert(source, old, target, "--force")
    convert(source, old, target, "--force", "--limit=1")
    record_counts(old, "--force", count=2)
    assert counted(old) == [0, 1] and not list(old.glob(".*")) + list(old.parent.glob(".*"))


@pytest.mark.parametrize("name", ["events/mine.parquet", "losses.parquet"])
def test_only_spurs_own_tables_are_replaced(source, tmp_path, name):
    tables = tmp_path / "tables"
    convert(source, tables, "parquet")
    theirs = (tables / "losses.parquet").read_bytes().replace(b"spur version", b"some library")
    write(tables / name, theirs)
    convert(source, tables, "parquet", "--force", status=1)
    assert (tables / name).read_bytes() == theirs


def test_recording_does_not_replace_a_directory_of_traces(old, spur):
    spur("record", "--force", "-o", old.parent, "true", status=1)
    assert counted(old) == [0, 1, 2]


def test_only_the_traces_that_a_conversion_wrote_are_replaced(source, tmp_path, spur):
    days, both = tmp_path / "days", tmp_path / "both"
    days.mkdir()
    for day in "monday", "tuesday":
        record_counts(days / day, count=2)
    assert "holds" in spur("convert", source, "-o", days, "--force", status=1).stderr
    assert counted(days / "monday") == [0, 1]
    for _ in range(2):
        spur("convert", days, "-o", both, "--force")
    (days / "monday").rename(both / "mine")
    assert "mine" in spur("convert", source, "-o", both, "--force", status=1).stderr
    assert counted(both / "mine") == [0, 1]


def test_a_trace_that_is_being_recorded_is_not_replaced(source, tmp_path, spur):
    with converse(SPUR, "record", "-o", tmp_path / "busy", program("writers"), "bursts", 1,
                  5) as talk:
        talk.meet()
        assert "is writing there" in spur("convert", source, "--force", "-o", tmp_path / "busy",
                                          status=1).stderr
        talk.finish()
    assert len(counted(tmp_path / "busy")) == 5


@pytest.mark.parametrize("words, status", [
    (["record", "--", "./typo"], 127), (["record", "--", "/dev/null"], 126),
    (["record", "--pid", os.getpid()], 1), (["recover", "/dev/null"], 1), (["recover", "typo"], 1),
    (["recover", "/dev/null", "--metadata", "typo"], 1), (["convert", "typo"], 1)],
    ids=lambda value: "-".join(map(str, value[:2])) if isinstance(value, list) else "")
def test_the_old_trace_outlives_a_failure(old, spur, words, status):
    before, mode = files_below(old), old.stat().st_mode
    spur(words[0], "--force", "-o", old, *words[1:], status=status)
    assert (files_below(old), old.stat().st_mode) == (before, mode)
    assert sorted(os.listdir(old)) == ["index", "metadata", stream_of(old).name]


@pytest.mark.parametrize("full", ["/dev/shm", "disk"])
def test_the_old_trace_outlives_a_lack_of_room(old, tmp_path, full):
    (tmp_path / "disk").mkdir()
    run(*unshare("--mount"), "sh", "-c", f"""
        mount -t tmpfs -o size=256k spur {full} && cp -a old disk/trace || exit 9
        cat /dev/zero >{full}/rest
        "$0" record --force -o disk/trace true && exit 8
        cp -a disk/trace after""", SPUR, cwd=tmp_path)
    assert files_below(tmp_path / "after") == files_below(old)


def test_the_old_trace_outlives_a_recording_that_cannot_be_written(old):
    before = files_below(old)
    for _ in range(2):
        with converse(SPUR, "record", "--force", "-o", old, "--blocking", program("writers"),
                      "bursts", 1, 200000, prepare=on_one_cpu) as talk:
            talk.meet()
            resource.prlimit(talk.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
            said = talk.finish(1)
        assert f"{old} was not replaced" in said and said.endswith(f"to {old}/.unfinished\n")
        assert counted(old) == [0, 1, 2] and is_complete(old)
        assert before.items() < files_below(old).items()
        assert counted(old / ".unfinished")[:1000] == list(range(1000))
        assert not is_complete(old / ".unfinished")
    record_counts(old, "--force", count=2)
    assert counted(old) == [0, 1] and not list(old.glob(".*"))


def test_a_recovery_replaces_it_once_it_has_succeeded(old, tmp_path, spur):
    left = tmp_path / "left"
    with converse(SPUR, "record", "-o", left, program("writers"), "bursts", 1, 9,
                  prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        spur("recover", "--force", left, "-o", old, status=1)
        assert counted(old) == [0, 1, 2]
    wait_until(lambda: sessions(left)[0]["state"] == "abandoned")
    spur("recover", "--force", left, "-o", old)
    assert counted(old) == list(range(9)) and is_complete(old) and not list(old.glob(".*"))
    spur("record", "--force", "-o", left, "true")


# A conversion is held up by its first warning, which finds no room in a full pipe.


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    trace = record_counts(tmp_path_factory.mktemp("lossy") / "trace")
    path = stream_of(trace)
    (first, *_), (second, *_) = packets_of(path)[2:4]
    data = path.read_bytes()
    path.write_bytes(data[:first] + data[second:])
    shutil.rmtree(trace / "index")
    return without_manifest(trace)


def held_conversion(lossy, output, *words):
    reader, writer = full_pipe()

    def prepare():
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    process = subprocess.Popen([SPUR, "convert", lossy, "--event=*", "-o", output, *words],
                               stderr=writer, cwd=lossy.parent, preexec_fn=prepare)
    os.close(writer)
    wait_until(lambda: list(output.parent.glob(".*.partial")))
    return process, open(reader, "rb")


@pytest.mark.parametrize("name", ["out", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize("numbers", [
    [signal.SIGQUIT], [signal.SIGUSR1], [signal.SIGALRM], [signal.SIGXCPU], [signal.SIGRTMIN],
    [signal.SIGINT, signal.SIGTERM]], ids=lambda numbers: numbers[-1].name)
def test_no_signal_leaves_a_draft(lossy, tmp_path, name, numbers):
    process, pipe = held_conversion(lossy, tmp_path / name)
    with process, pipe:
        for number in numbers:
            process.send_signal(number)
        assert -process.wait(60) in numbers
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["out", "out.heph"])
def test_a_closed_standard_error_costs_only_the_warnings(lossy, tmp_path, name):
    process, pipe = held_conversion(lossy, tmp_path / name)
    pipe.close()
    assert process.wait(60) == 0 and os.listdir(tmp_path) == [name]
    assert counted(tmp_path / name) == counted(lossy)


@pytest.mark.parametrize("name, made", [("old", "old/notes"), ("new.jsonl", "new.jsonl")])
def test_a_file_that_appears_meanwhile_is_spared(lossy, old, tmp_path, name, made):
    process, pipe = held_conversion(lossy, tmp_path / name, *["--force"] * (name == "old"))
    with process, pipe:
        write(tmp_path / made)
        pipe.read()
    assert process.returncode == 1 and (tmp_path / made).read_bytes() == b"my notes"
    assert not list(tmp_path.glob(".*"))
