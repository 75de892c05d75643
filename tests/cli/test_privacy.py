"""Recordings are their owner's, and nothing made from a trace has more readers than it."""
import io
import os
import shutil
import stat
import struct
import tarfile
import tempfile
from pathlib import Path

import pytest
from conftest import lacking, run
from proofs import counted, modes_below, record_counts, stream_of, with_umask
from recording import SPUR, converse, program, sessions, wait_until
from streaming import collect
from viewing import viewing

PRIVATE = {0o700, 0o600}
USER, GROUP, OTHER = 4321, 4322, 4323
SUDO = {"SUDO_UID": str(USER), "SUDO_GID": str(GROUP)}


@pytest.fixture
def place():
    """Unlike pytest's own directories, anybody can get here."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def root():
    if os.geteuid():
        lacking("it takes root to act for other users")


def set_modes(path, directories, files):
    for item in [path, *path.rglob("*")]:
        item.chmod(directories if item.is_dir() else files)
    return path


@pytest.fixture
def public(place):
    return set_modes(record_counts(place / "source", count=3), 0o755, 0o644)


def converted(place, *words, **more):
    """The modes of a file, a trace and tables that are made from those inputs."""
    modes = set()
    for name in "out.jsonl", "out.heph", "out", "out.parquet":
        run(SPUR, "convert", *words, "-o", place / name, preexec_fn=with_umask(0o022), **more)
        modes |= modes_below(place / name)
    return modes


def owners_below(path):
    return {(item.stat().st_uid, item.stat().st_gid) for item in [path, *path.rglob("*")]}


def read_as(user, group, path):
    return run("cat", path, status=None, user=user, group=group, extra_groups=[]).returncode == 0


@pytest.mark.parametrize("mask", [0, 0o022, 0o277])
@pytest.mark.parametrize("exists", [False, True])
def test_every_kind_of_recording_is_private(tmp_path, spur, mask, exists):
    if mask & 0o200 and os.geteuid():
        lacking("only root can use buffers that it may not write")
    names = ["recorded", "own", "recovered", "collected"]
    for name in names * exists:
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o777)
    prepare = with_umask(mask)
    run(program("writers"), "flood", 1, 5, env={"SPUR_OUTPUT": str(tmp_path / "own")},
        preexec_fn=prepare)
    with converse(SPUR, "record", "-o", tmp_path / "recorded", "--flight", program("writers"),
                  "bursts", 1, 5, prepare=prepare) as talk:
        talk.meet()
        talk.advance()
        spur("snapshot", tmp_path / "recorded")
    wait_until(lambda: sessions(tmp_path / "recorded")[0]["state"] == "abandoned")
    assert modes_below(tmp_path / "recorded") == PRIVATE
    spur("recover", tmp_path / "recorded", "-o", tmp_path / "recovered", preexec_fn=prepare)
    with collect("tcp://localhost:0", tmp_path / "collected", "--once") as collector:
        record_counts(collector.url, count=5)
        collector.finish()
    assert [modes_below(tmp_path / name) for name in names] == [PRIVATE] * 4


def test_a_collector_leaves_a_directory_that_has_other_files_as_it_is(place):
    (place / "notes").touch()
    with collect("tcp://localhost:0", place, "--once") as collector:
        record_counts(collector.url, count=5)
        collector.finish()
    assert stat.S_IMODE(place.stat().st_mode) == 0o755 and modes_below(collector.trace()) == PRIVATE


def test_under_sudo_it_is_the_users_once_root_has_done(root, place, spur):
    trace = place / "new" / "trace"
    with converse(SPUR, "record", "-o", trace, "--flight", program("writers"), "bursts", 1, 5,
                  env=SUDO, prepare=with_umask(0o077)) as talk:
        talk.meet()
        talk.advance()
        assert read_as(USER, GROUP, trace / "metadata")
        assert not read_as(OTHER, GROUP, trace / "metadata")
        run("ln", "-s", "/", trace / "index", status=1, user=USER, group=GROUP, extra_groups=[])
        spur("snapshot", trace)
        talk.finish()
    assert owners_below(trace) == {(USER, GROUP)} and modes_below(trace) == PRIVATE
    assert read_as(USER, GROUP, stream_of(trace)) and trace.parent.stat().st_uid == 0
    record_counts(trace, "--force", count=2, env=SUDO)
    assert owners_below(trace) == {(USER, GROUP)} and counted(trace) == [0, 1]


def test_sudo_gives_away_no_directory_that_was_roots(root, place):
    (trace := place / "trace").mkdir()
    record_counts(trace, count=2, env=SUDO)
    assert trace.stat().st_uid == 0 and not trace.stat().st_mode & 0o027
    assert read_as(USER, GROUP, stream_of(trace)) and not read_as(OTHER, GROUP, stream_of(trace))


def test_a_snapshot_goes_where_the_trace_is_and_not_where_its_path_now_leads(tmp_path, spur):
    (tmp_path / "elsewhere").mkdir()
    with converse(SPUR, "record", "-o", tmp_path / "trace", "--flight", program("writers"),
                  "bursts", 1, 5) as talk:
        talk.meet()
        talk.advance()
        [session] = sessions(tmp_path / "trace")
        (tmp_path / "trace").rename(tmp_path / "moved")
        (tmp_path / "trace").symlink_to("elsewhere")
        before = (tmp_path / "elsewhere").stat().st_mtime_ns
        spur("snapshot", session["id"])
        talk.finish()
    assert (tmp_path / "elsewhere").stat().st_mtime_ns == before
    assert len(counted(tmp_path / "moved" / "snapshot-1")) == 5


def test_what_anybody_can_read_converts_as_the_umask_has_it(place, public):
    assert converted(place, public) == {0o755, 0o644}


@pytest.mark.parametrize("name, mode", [(".", 0o700), (".", 0o711), (".", 0o705),
                                        ("metadata", 0o600), ("stream", 0o600), ("stream", 0o604)])
def test_any_private_part_makes_a_conversion_private(place, public, name, mode):
    (stream_of(public) if name == "stream" else public / name).chmod(mode)
    assert converted(place, public) == PRIVATE


def test_so_does_a_directory_above_it_also_behind_a_link(place, public):
    (place / "home").mkdir(0o700)
    (place / "link").symlink_to(public.rename(place / "home" / "trace"))
    assert converted(place, place / "link") == PRIVATE


def test_so_does_one_input_of_several(place, public):
    assert converted(place, public, record_counts(place / "other", count=1)) == PRIVATE


def test_so_does_an_access_list(place, public):
    entries = [(1, 6, -1), (2, 0, OTHER), (4, 4, -1), (0x10, 4, -1), (0x20, 4, -1)]
    try:
        os.setxattr(stream_of(public), "system.posix_acl_access",
                    struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *it) for it in entries))
    except OSError:
        lacking("/tmp has no access lists")
    assert converted(place, public) == PRIVATE


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_group_keeps_its_access_only_if_the_output_has_that_group(root, place, public, is_ours):
    set_modes(public, 0o750, 0o640)
    for item in [] if is_ours else [public, *public.rglob("*")]:
        os.chown(item, -1, GROUP)
    assert converted(place, public) == ({0o750, 0o640} if is_ours else PRIVATE)


def test_what_comes_through_a_pipe_is_private(place, public):
    run(SPUR, "convert", public, "-o", place / "events.json")
    assert converted(place, "-", input=(place / "events.json").read_text()) == PRIVATE


def test_what_is_decrypted_is_private(place, public):
    (place / "key").write_bytes(bytes(32))
    run(SPUR, "convert", public, "--key-file", place / "key", "-o", place / "sealed",
        preexec_fn=with_umask(0o022))
    assert modes_below(place / "sealed") == {0o755, 0o644}
    assert converted(place, "sealed", "--key-file=key", "--no-encrypt", cwd=place) == PRIVATE


def test_an_output_that_is_replaced_passes_on_no_wider_mode(place, public, spur):
    converted(place, public)
    public.chmod(0o700)
    assert converted(place, public, "--force") == PRIVATE
    shutil.copy(public / "metadata", place / "text")
    spur("cat", public, "--force", "-o", place / "text")
    assert modes_below(place / "text") == {0o600}


def test_a_download_unpacks_as_private(tmp_path):
    with viewing(tmp_path / "cache", record_counts(tmp_path / "trace", count=3)) as viewer:
        viewer.summarised()
        for target in "ctf1", "parquet":
            data = viewer.fetch(f"api/download?to={target}").data
            assert {item.mode for item in tarfile.open(fileobj=io.BytesIO(data))} == PRIVATE
