"""docs/internals/specifications.md cites only tests that exist."""
import re

from conftest import ROOT


def defined_tests():
    for path in ROOT.glob("tests/*/test_*.py"):
        for name in re.findall(r"^def (test_\w+)\(", path.read_text(), re.M):
            yield f"{path.name}::{name}"
    for path in ROOT.glob("tests/unit/test_*.c"):
        # An unused static function does not compile cleanly, so each of these is run.
        for name in re.findall(r"^static void (\w+)\(void \*\*state\)", path.read_text(), re.M):
            yield f"{path.name}::{name}"


def test_every_cited_test_exists():
    page = ROOT / "docs/internals/specifications.md"
    cited = set(re.findall(r"[\w.]*::\w*", page.read_text()))
    assert cited and sorted(cited - set(defined_tests())) == []
