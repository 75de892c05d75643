"""Shared fixtures. SPUR_BUILD names the build directory under test."""
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPUR_BUILD", ROOT / "build")).resolve()
# Those of killed commands, which may have had no directory.
LEFT_BUFFERS: set[Path] = set()
# A run in the background ignores Ctrl-C, and so would every program that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
# LeakSanitizer guesses the bounds of a loaded library's thread-local block from its address, and
# crashes when the guess is wrong. What the dynamic linker allocates counts as reachable anyway.
os.environ["LSAN_OPTIONS"] = "intercept_tls_get_addr=0"


def run(*command, status=0, env=None, timeout=120, **options):
    """Run a program, check its exit status (None: any), and return it with its output as text."""
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, timeout=timeout, encoding="utf-8",
        errors="surrogateescape", env={**os.environ, "TZ": "UTC", **(env or {})}, **options)
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stderr
    return done


def lacking(reason):
    """A user's machine may not allow a test, but CI must run them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def zip_equal(*sequences):
    """zip(strict=True), which Python 3.9 lacks."""
    lists = [list(sequence) for sequence in sequences]
    assert len({len(items) for items in lists}) <= 1
    return zip(*lists)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The user's cache stays as it is."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def pytest_collection_modifyitems(config, items):
    """SPUR_MOST_CASES=N keeps that many of each test's cases, evenly spread, for slow builds."""
    most, by_test = int(os.environ.get("SPUR_MOST_CASES", len(items))), {}
    for item in items:
        by_test.setdefault(item.nodeid.partition("[")[0], []).append(item)
    kept = {cases[n * (len(cases) - 1) // max(most - 1, 1)] for cases in by_test.values()
            for n in range(most if len(cases) > most else 0)}
    kept.update(item for cases in by_test.values() if len(cases) <= most for item in cases)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session", autouse=True)
def clear_buffers(tmp_path_factory):
    """A recorder that is killed leaves its buffers, whose header names the trace's directory."""
    yield
    ours = bytes(tmp_path_factory.getbasetemp().resolve()) + b"/"
    for path in Path("/dev/shm").glob("spur-*"):
        with suppress(OSError), open(path, "rb") as file:
            if path in LEFT_BUFFERS or ours in file.read(1 << 16):
                path.unlink()


@pytest.fixture(scope="session")
def spur():
    return lambda *words, **options: run(BUILD / "spur", *words, **options)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the build is installed."""
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path
