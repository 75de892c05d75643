"""The tracer, built as its documentation says for musl, under this build's recorder."""
import pytest
from conftest import ROOT, run
from recording import INCLUDE, PROGRAMS, finished, record, record_json


@pytest.fixture(scope="module")
def musl(tmp_path_factory):
    """Builds a program, with the static tracer if it is itself static."""
    folder = tmp_path_factory.getbasetemp() / "musl"
    run("cmake", "-S", ROOT, "-B", folder, "-DCMAKE_C_COMPILER=musl-gcc", "-DSPUR_TRACER_ONLY=ON",
        "-DSPUR_WERROR=ON", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O1")
    run("cmake", "--build", folder)

    def build(output, *words):
        run("musl-gcc", "-O1", "-Wall", "-Werror", "-D_GNU_SOURCE", INCLUDE, *words,
            f"-L{folder}", f"-Wl,-rpath,{folder}", "-lspur-tracer", "-o", output)
        return output
    return build


def test_programs_and_plugins(tmp_path, musl):
    for name, options in ("shared", []), ("static", ["-static"]):
        app = musl(tmp_path / name, *options, PROGRAMS / "processes.c")
        trace = record(tmp_path / f"{name}-children", app, "fork", 8, 3000)
        assert list(trace.numbers().values()) == 9 * [list(range(3000))]
        done = run(app, "exec", 3, env={"SPUR_OUTPUT": str(tmp_path / f"{name}-alone")})
        assert len(finished(tmp_path / f"{name}-alone", done.stderr).events) == 8
    [event] = record_json(tmp_path / "cpu", "--context=cpu", "taskset", "-c", "0", app, "count", 1)
    assert event["context"]["cpu"] == 0

    # The host has no tracer, so the plug-in's thread-local storage comes late.
    plugin = musl(tmp_path / "plugin.so", "-shared", "-fPIC", "-DVISIT=visit_plugin", "-DIS_PLUGIN",
                  PROGRAMS / "modules_part.c")
    run("musl-gcc", PROGRAMS / "plugin_host.c", "-o", tmp_path / "host")
    assert record(tmp_path, tmp_path / "host", plugin).payloads() == [
        "modules:loaded", 'modules:visit place = "visit_plugin"', 'modules:clash word = "word"']
