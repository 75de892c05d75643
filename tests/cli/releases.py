"""How each kind of thing that a release stored is opened."""
import json

from conftest import ROOT, run
from recording import SHARED_TRACER, SPUR, linker

RELEASES = ROOT / "tests/releases"


def events_of(*words, cwd):
    done = run(SPUR, "cat", "--to=jsonl", "--losses", *words, cwd=cwd)
    return [json.loads(line) for line in done.stdout.splitlines()]


def build_with(headers, output, *words):
    """With a release's headers, the result stands for a binary that was built back then."""
    run(*linker(), "-O2", "-g", "-D_GNU_SOURCE", f"-I{headers}", *words, *SHARED_TRACER,
        "-o", output)
    return output


def build_program(release, folder, headers=ROOT / "include"):
    return build_with(headers, folder / "program", "-std=c11", "-Wall", "-Wextra", "-Werror",
                      f"-ffile-prefix-map={release}/=", release / "program.c")


def answer(folder, words):
    """The words are a command, in a folder of stored files. It may make the trace `out`."""
    if words[0] == "cat":
        return events_of(*words[1:], cwd=folder)
    done = run(SPUR, *words, cwd=folder)
    if words[0] == "state":
        return json.loads(done.stdout)["state"]
    events = events_of("out", cwd=folder)
    run("rm", "-r", folder / "out")
    return events
