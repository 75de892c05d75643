"""What the cache holds of a trace is private, and does not outlast it."""
import os
import shutil

import pytest
from querying import at, make
from viewing import viewing

SECRET = "card-4111"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "spur"


def trace_of(path, name=SECRET):
    path.parent.mkdir(exist_ok=True)
    return make(path, [at(time, "sched_switch", "idle", 0, 0, name, 7) for time in (1, 2)])


def holders(cache, text=SECRET):
    return [path for path in cache.iterdir() if text.encode() in path.read_bytes()]


def replace(trace):
    shutil.rmtree(trace)
    trace_of(trace, "card-0000")


def empty(trace):
    for path in trace.iterdir():
        path.write_bytes(b"")


@pytest.mark.parametrize("end", [shutil.rmtree, replace, empty,
                                 lambda trace: (trace / "metadata").unlink(),
                                 lambda trace: trace.rename(trace.parent.with_name("moved"))])
@pytest.mark.parametrize("is_named", [True, False], ids=["named", "below"])
def test_the_first_run_after_a_trace_is_gone_deletes_its_values(spur, tmp_path, cache, end,
                                                                is_named):
    spur("state", trace_of(tmp_path / "other", "stays"))
    others = set(cache.iterdir())
    trace = trace_of(tmp_path / "all/trace")
    spur("state", trace if is_named else trace.parent)
    with viewing(cache.parent, trace if is_named else trace.parent, "--path=*") as viewer:
        viewer.summarised()
    spur("--version")
    assert len(holders(cache)) == 2
    end(trace)
    spur("--version")
    assert set(cache.iterdir()) == others and len(holders(cache, "stays")) == 1


def test_drafts_of_killed_runs_and_files_of_no_known_trace_go_too(spur, tmp_path, cache):
    trace = trace_of(tmp_path / "trace")
    spur("state", trace)
    [journal] = holders(cache)
    draft = journal.rename(cache / (journal.name.replace("state", "draft") + "-abcdef"))
    for name in "state-" + 40 * "a", ".state-" + 40 * "b" + ".0123abcd.partial", "notes":
        (cache / name).write_text(SECRET)
    spur("--version")
    assert sorted(holders(cache)) == [draft, cache / "notes"]
    shutil.rmtree(trace)
    spur("--version")
    assert list(cache.iterdir()) == [cache / "notes"]


def test_it_is_private_whatever_the_umask(spur, tmp_path, cache):
    cache.mkdir(parents=True)
    cache.chmod(0o755)
    spur("state", trace_of(tmp_path / "trace"), umask=0)
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [
        0o700, 0o600, 0o600]


def test_only_the_entries_used_last_are_kept(spur, tmp_path, cache):
    trace = trace_of(tmp_path / "trace")
    spur("state", trace)
    [first] = holders(cache)
    for limit in range(2, 40):
        spur("state", trace, f"--limit={limit}")
        if limit == 30:
            spur("state", trace)
    assert len(holders(cache)) == 32 and first.exists()
    for path in cache.iterdir():
        os.utime(path, (0, 0))
    spur("--version")
    assert not list(cache.iterdir())
