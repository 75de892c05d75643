"""Help, the manual pages and completion, as they are installed."""
import os
import re
import select
import subprocess
import time

import pytest

from conftest import ROOT, run
from recording import PATIENCE_S, SHARED_TRACER, SPUR, build
from surface import choices_of, commands, options_of

COMMANDS = commands()


def page(prefix, name):
    done = run("man", "--warnings", "-M", prefix / "share/man", name, env={"MANWIDTH": "200"})
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help_and_a_page_and_is_in_the_docs(prefix, command):
    text = run(SPUR, "help", command).stdout
    example = re.search(rf"\nExample:\n  (.*spur {command}\b.*)\n", text)[1]
    manual = page(prefix, f"spur-{command}")
    assert example in manual and f"spur-{command}(1)" in page(prefix, "spur")
    assert (prefix / "share/doc/spur/docs" / re.search(r"[\w-]+\.md", manual)[0]).exists()
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for _, name, _ in options_of(command):
        assert re.search(rf"--{name}(?![\w-])", manual) and re.search(rf"--{name}(?![\w-])", docs)


def test_help_and_the_page_group_the_commands_alike(prefix):
    groups = re.findall(r"^(\w.*):\n((?:  \w+ +[A-Z].*\n)+)", run(SPUR, "--help").stdout, re.M)
    in_help = {job: re.findall(r"^  (\w+)", lines, re.M) for job, lines in groups}
    section = re.search(r"^COMMANDS\n(.*?)^TIMES", page(prefix, "spur"), re.S | re.M)[1]
    in_page = {part.splitlines()[0]: re.findall(r"spur-(\w+)\(1\)", part)
               for part in re.split(r"^   (?=\w)", section, flags=re.M)[1:]}
    assert in_help == in_page and len(in_help) == 4 and sum(in_help.values(), []) == COMMANDS


def test_the_examples_of_the_libraries_pages_work(prefix, tmp_path):
    for name, flags in ("spur-tracer", []), ("libspur", ["-lspur"]):
        (tmp_path / f"{name}.c").write_text(
            re.search("EXAMPLE\n(.*)SEE ALSO", page(prefix, name), re.S)[1])
        build(tmp_path / name, "-Wall", "-Werror", tmp_path / f"{name}.c", *SHARED_TRACER, *flags)
    run(SPUR, "record", "-o", tmp_path / "trace", tmp_path / "spur-tracer")
    assert run(tmp_path / "libspur", tmp_path / "trace").stdout == "shop:request\n"


SHELLS = {
    "bash": (["bash", "--norc", "-i"], ". {}/share/bash-completion/completions/spur"),
    "zsh": (["zsh", "-f", "-i"],
            "fpath+=({}/share/zsh/site-functions); autoload compinit; compinit -u -D"),
}
TYPED = {
    "spur conv": "convert", "spur stats --js": "stats --json", "spur --no-d": "--no-delta",
    "spur convert --to perf": "convert --to perfetto", "spur cat --color=al": "cat --color=always",
    "spur -i he": "-i heph", "spur record --level warn": "record --level warning",
    "spur info tra": "info traced.heph", "spur traced": "traced.heph",
    "spur state --rules tra": "state --rules traced.heph", "spur --limit tra": "--limit tra",
    "spur record -- whoam": "record -- whoami", "spur record -- ./tra": "record -- ./traced.heph",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(prefix, tmp_path, shell):
    words, setup = SHELLS[shell]
    (tmp_path / "traced.heph").touch(0o755)
    far, near = os.openpty()
    with subprocess.Popen(["setsid", "-c", *words], stdin=near, stdout=near, stderr=near,
                          cwd=tmp_path, env={"PATH": os.defpath, "TERM": "dumb",
                                             "HOME": str(tmp_path)}) as process:
        def enter(line):
            """Returns the words that the shell's spur got, once it is ready for more."""
            os.write(far, line.encode() + b"\n")
            shown, deadline = b"", time.monotonic() + PATIENCE_S
            while not (found := re.search(rb"got<([^$]*)>.*ready%? ", shown, re.S)):
                assert select.select([far], [], [], deadline - time.monotonic())[0], shown
                shown += os.read(far, 4096)
            return found[1].decode()

        try:
            enter(f'{setup.format(prefix)}; PS1="ready "; spur() {{ echo "got<$*>"; }}; spur')
            assert {typed: enter(typed + "\t") for typed in TYPED} == TYPED
        finally:
            process.kill()
            os.close(far)
            os.close(near)


def test_help_on_no_command_is_wrong_usage():
    assert 'no command "stat"' in run(SPUR, "help", "stat", status=2).stderr


def test_a_wrong_choice_lists_the_right_ones():
    assert choices_of("record", "compress") == ["none", "zstd"]
    assert choices_of("cat", "to") == ["text", "jsonl", "csv"]
