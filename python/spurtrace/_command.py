"""Reports come from the command itself, so that they are its JSON by construction."""
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import Error, UsageError, warn

COMMAND = os.path.join(os.path.dirname(os.path.abspath(__file__)), "spur")
WRONG_USAGE = 2


def words_of(options: Mapping[str, object]) -> list[str]:
    """True is a flag, a list repeats its option, and None or False leaves it out."""
    return [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, given in options.items()
            for value in (given if isinstance(given, (list, tuple)) else [given])
            if value is not None and value is not False]


def report(command: str, words: Sequence[str], folder: str, is_strict: bool = False) -> Any:
    done = subprocess.run([COMMAND, command, "--json", *words], cwd=folder,
                          stdin=subprocess.DEVNULL, capture_output=True)
    if not done.stdout or done.returncode < 0:
        said = [line.removeprefix("spur: ")
                for line in done.stderr.decode(errors="replace").splitlines()
                if not line.startswith(("spur: warning:", "WARNING:"))]
        raise (UsageError if done.returncode == WRONG_USAGE else Error)(
            "\n".join(said) or f"spur {command} ended with status {done.returncode}")
    answer = json.loads(done.stdout)
    if is_strict and answer["errors"]:
        raise Error(answer["errors"][0])
    return answer


def warn_of(answer: Mapping[str, Any]) -> None:
    """The command warns of each loss in Babeltrace's words. Here one warning sums them up."""
    for message in answer["errors"]:
        warn("DamageWarning", message)
    for message in answer["warnings"]:
        if not message.startswith("Tracer "):
            warn("TraceWarning", message)
    if not answer["complete"] and (not answer["errors"] or answer["discarded_events"]):
        warn("LossWarning", f"the answer is incomplete: at least {answer['discarded_events']} "
                            "events are missing; Trace.losses() lists the losses")
