"""Shared fixtures. SPUR_BUILD names the build directory under test."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPUR_BUILD", ROOT / "build")).resolve()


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


def pytest_collection_modifyitems(config, items):
    """SPUR_MOST_CASES=N keeps that many of each test's cases, evenly spread, for slow builds."""
    most, by_test = int(os.environ.get("SPUR_MOST_CASES", len(items))), {}
    for item in items:
        by_test.setdefault((item.path, item.originalname), []).append(item)
    kept = {cases[n * (len(cases) - 1) // max(most - 1, 1)] for cases in by_test.values()
            for n in range(most if len(cases) > most else 0)}
    kept.update(item for cases in by_test.values() if len(cases) <= most for item in cases)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session")
def spur():
    return lambda *words, **options: run(BUILD / "spur", *words, **options)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the build is installed."""
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path
