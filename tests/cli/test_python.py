"""The tests of the Python package, each file in an interpreter that can load this build."""
import pytest
from conftest import BUILD, ROOT, run
from pythons import python

STARTER = f"""import sys, pytest
sys.path.insert(0, {str(ROOT / "tests/cli")!r})
sys.exit(pytest.main(sys.argv[1:]))
"""


def check(tmp_path, name):
    (tmp_path / "start.py").write_text(STARTER)
    done = run(*python(), tmp_path / "start.py", "-q", "--tb=short", "-p", "no:cacheprovider",
               "-p", "no:xdist", f"--basetemp={tmp_path}/inner", ROOT / f"tests/python/{name}.py",
               env={"SPUR_BUILD": str(BUILD)}, status=None, timeout=300)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


def test_tables(tmp_path):
    check(tmp_path, "test_tables")


def test_events_and_reports(tmp_path):
    check(tmp_path, "test_events")


def test_old_scripts(tmp_path):
    check(tmp_path, "test_bt2")


def test_tracing(tmp_path):
    check(tmp_path, "test_tracing")
