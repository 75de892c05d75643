"""Includes point one way, as docs/internals/architecture.md says."""
import re

from conftest import BUILD, ROOT, run

# What each folder may include besides itself, and besides what those may include.
USES = {
    "base": [], "model": ["base", "tracer/core"], "import": ["model", "tracer/metadata"],
    "symbols": ["base"], "columns": ["model"], "formats": ["import", "symbols", "columns"],
    "preload": ["tracer/linux"],
    "query": ["formats"],
    "api": ["query"], "viewer": ["query"], "record": ["query", "transport", "preload"],
    "transport": ["formats", "tracer/linux"], "cli": ["viewer", "record", "transport"],
    "manual": ["cli"], "tracer/core": [], "tracer/bare": ["tracer/core"],
    "tracer/metadata": ["tracer/core"], "tracer/linux": ["tracer/metadata"],
}
FREESTANDING_HEADERS = {"stdarg.h", "stdatomic.h", "stdbool.h", "stddef.h", "stdint.h", "string.h"}


def layer_of(path):
    return re.match(r"tracer/\w+|\w+", path)[0]


def below(layers):
    return {*layers, *(lower for layer in layers for lower in below(USES[layer]))}


def includes(pattern):
    found = [(str(path.relative_to(ROOT / "src")), header)
             for path in (ROOT / "src").rglob("*.[ch]")
             for header in re.findall(rf"^\s*#\s*include {pattern}", path.read_text(), re.M)
             if not header.startswith("spur/")]
    assert len(found) > 100
    return found


def test_no_layer_includes_one_above_it():
    assert [(path, header) for path, header in includes('"(.+)"') if layer_of(header)
            not in below([layer_of(path)])] == []


def test_no_include_passes_for_one_of_the_systems():
    assert [(path, header) for path, header in includes("<(.+)>")
            if (ROOT / "src" / header).exists()] == []


def test_no_format_knows_another():
    assert [(path, header) for path, header in includes('"(.+)"')
            if (own := re.match(r"formats/\w+/", path)) and header.startswith("formats/")
            and not header.startswith(own[0])] == []


def test_the_tracers_core_needs_no_operating_system():
    assert [(path, header) for path, header in includes("<(.+)>")
            if layer_of(path) in ("tracer/core", "tracer/bare")
            and header not in FREESTANDING_HEADERS] == []


def test_a_command_starts_without_the_libraries_that_few_need():
    loaded = run("ldd", BUILD / "spur").stdout
    assert "libzstd" in loaded
    assert [name for name in ("microhttpd", "gnutls", "libarchive", "libdw", "libcrypto")
            if name in loaded] == []
