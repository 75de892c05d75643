"""A plug-in that runs scripts in one guest for all tests. Their traces are read outside it."""
import json

import pytest
from conftest import BUILD, run
from guest import boot

SPUR = BUILD / "spur"
PRELUDE = """
T=/sys/kernel/tracing
WRITES=syscalls:sys_enter_write
GREET=/sys/module/spur_example/parameters/greet
await() { for _ in $(seq 1200); do eval "$1" && return; sleep 0.05; done; return 1; }
refused() { if "$@"; then return 1; fi; }
# Starts a recording whose command runs each line that tell is given.
converse() {
    mkfifo /tmp/in$$ /tmp/out$$
    spur record "$@" -- sh -c \
        'echo >&5; while read -r line <&4; do eval "$line"; echo >&5; done' \
        4</tmp/in$$ 5>/tmp/out$$ &
    recorder=$!
    exec 6>/tmp/in$$ 7</tmp/out$$
    read -r _ <&7
}
tell() { echo "$1" >&6; read -r _ <&7; }
finish() { exec 6>&-; wait $recorder; }
"""
NOTHING_LEFT = """
test -z "$(ls $T/instances)$(cat $T/kprobe_events $T/uprobe_events $T/set_event $T/set_event_pid)"
"""


@pytest.fixture(scope="session")
def machine():
    with boot(BUILD) as booted:
        yield booted


@pytest.fixture
def guest(machine, tmp_path, monkeypatch):
    """Runs a script, brings its files into the current directory, and returns its stderr."""
    def run_script(script):
        machine.run(PRELUDE + script + NOTHING_LEFT, tmp_path)
        return (tmp_path / "stderr").read_text()
    monkeypatch.chdir(tmp_path)
    return run_script


def events(trace, *options):
    lines = run(SPUR, "--to=jsonl", *options, trace).stdout.splitlines()
    return [json.loads(line) for line in lines]
