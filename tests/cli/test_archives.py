"""Traces in archives and compressed files."""
import gzip
import io
import json
import random
import shutil
import tarfile
import zipfile

import pytest

import querying
from conftest import run
from foreign_files import chrome, outline, read

SPANS = json.dumps([chrome("X", 1, "a", dur=2)]).encode()


@pytest.fixture
def scratch(tmp_path):
    """The options that put it in a place of its own, which must be left empty."""
    (tmp_path / "scratch").mkdir()
    yield {"env": {"TMPDIR": str(tmp_path / "scratch")}}
    assert not list((tmp_path / "scratch").iterdir())


@pytest.fixture
def trace(tmp_path):
    return querying.make(tmp_path / "in/trace", [querying.at(time, "shop:login", time, "u")
                                                 for time in range(99)])


def write_tar(path, *members):
    """Each is a name, its bytes, and any attributes."""
    with tarfile.open(path, "w") as archive:
        for name, data, *attributes in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            for key, value in attributes:
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar", "bztar"])
def test_an_archive_reads_like_its_directory(spur, trace, tmp_path, scratch, kind):
    path = tmp_path / "sent"
    shutil.move(shutil.make_archive(path, kind, trace.parent), path)
    assert spur("cat", "--to=jsonl", path, **scratch).stdout == spur(
        "cat", "--to=jsonl", trace).stdout.replace(str(trace.parent), str(path))
    spur("convert", path, "-o", tmp_path / "out", **scratch)
    assert outline(tmp_path / "out") == outline(trace)


@pytest.mark.parametrize("program", ["gzip", "xz", "zstd"])
def test_a_compressed_file(spur, tmp_path, scratch, program):
    (tmp_path / "a.json").write_bytes(SPANS[:-1] + b',{"ph":')
    run(program, tmp_path / "a.json")
    path, = tmp_path.glob("a.json.*")
    done = spur("cat", "--to=jsonl", path, status=1, **scratch)
    assert json.loads(done.stdout)["trace"] == str(path) and f"{path}:1:" in done.stderr


def test_one_within_another_and_from_a_pipe(tmp_path, scratch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("lögs\\a.json.gz", gzip.compress(SPANS))
    assert read(tmp_path / "a.zip", **scratch)[0]["trace"] == f"{tmp_path}/a.zip/lögs/a.json.gz"
    with open(tmp_path / "a.zip", "rb") as file:
        assert outline("-", stdin=file, **scratch) == [("a", 1000, 2000)]


def test_a_directorys_archives_are_not_opened_unasked(spur, tmp_path):
    write_tar(tmp_path / "a.tar", ("a.json", SPANS))
    assert f"such as {tmp_path}/a.tar, name it" in spur("cat", tmp_path, status=1).stderr


def test_members_stay_in_the_scratch_directory(spur, tmp_path, scratch):
    (tmp_path / "kept").write_text("mine")
    path = write_tar(
        tmp_path / "a.tar", ("../../../kept", b"x"), ("a\\..\\..\\..\\..\\kept", b"x"),
        (f"{tmp_path}/kept", b"x"), ("link", b"",
                                     ("type", tarfile.SYMTYPE), ("linkname", str(tmp_path))),
        ("link/kept", b"x"),
        ("hard", b"", ("type", tarfile.LNKTYPE), ("linkname", "../../../kept")),
        ("hard", b"x"), ("a.json", SPANS))
    found = json.loads(spur("check", "--json", path, status=1, **scratch).stdout)
    assert (found["events"], (tmp_path / "kept").read_text()) == (1, "mine")
    assert ["leads out of the archive" in error for error in found["errors"]] == [True] * 3


def test_one_that_expands_too_far_is_refused(spur, tmp_path, scratch):
    run("sh", "-c", "(seq 999; head -c 64M /dev/zero) | zstd > part", cwd=tmp_path)
    (tmp_path / "bomb").write_bytes((tmp_path / "part").read_bytes() * 200)
    assert "expands past the limit" in spur("cat", tmp_path / "bomb", status=1, **scratch).stderr


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_cut_archive_gives_what_is_whole(spur, tmp_path, scratch, kind):
    chance = random.Random(1)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.json").write_text(json.dumps(
        [chrome("i", time, "a", args={"n": chance.random()}) for time in range(20000)]))
    path = tmp_path / shutil.make_archive(tmp_path / "a", kind, tmp_path / "in")
    path.write_bytes(path.read_bytes()[:path.stat().st_size * 3 // 4])
    found = json.loads(spur("check", "--json", path, status=1, **scratch).stdout)
    assert 12000 < found["events"] < 16000 and not found["complete"]


@pytest.mark.parametrize("in_tar", [False, True])
def test_what_fails_its_check_is_not_shown_as_sound(spur, tmp_path, scratch, in_tar):
    data = SPANS + b" " * 200_000
    data = write_tar(tmp_path / "a.tar", ("a.json", data)).read_bytes() if in_tar else data
    (tmp_path / "a.gz").write_bytes(gzip.compress(data, 0).replace(b'"dur": 2', b'"dur": 3'))
    assert outline(tmp_path / "a.gz", status=1, **scratch) == []
    assert outline(tmp_path / "a.gz", "--keep-damaged", status=1) == [("a", 1000, 3000)]


def test_a_cut_between_members_is_noticed(tmp_path):
    whole = write_tar(tmp_path / "a.tar", ("a.json", SPANS), ("b.json", SPANS)).read_bytes()
    for data in whole[:1024], gzip.compress(SPANS) + b"junk" + gzip.compress(SPANS):
        (tmp_path / "a").write_bytes(data)
        assert len(read(tmp_path / "a", status=1)) == 1
    (tmp_path / "a").write_bytes(gzip.compress(SPANS) * 2 + bytes(99))
    assert len(read(tmp_path / "a")) == 2


def test_a_damaged_member_costs_only_itself(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json", SPANS)
        archive.writestr("b.json", SPANS)
    whole = (tmp_path / "a.zip").read_bytes()
    (tmp_path / "a.zip").write_bytes(whole.replace(b'"dur": 2', b'"dur": 3', 1))
    assert outline(tmp_path / "a.zip", status=1) == [("a", 1000, 2000)]


def test_compressed_files_beside_plain_ones(spur, tmp_path):
    path = write_tar(tmp_path / "a.tar", ("a.json", SPANS), ("b.json.gz", gzip.compress(SPANS)))
    assert len(read(path, path)) == 2
    (tmp_path / "c.json").write_bytes(SPANS)
    assert f"did not look into {path}" in spur("cat", tmp_path).stderr
    spur("convert", path, tmp_path / "c.json", "-o", tmp_path / "out")
    assert {item.name for item in (tmp_path / "out").iterdir() if item.is_dir()} == {
        "a.tar-a.json", "a.tar-b.json.gz", "c.json"}
