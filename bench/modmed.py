"""The time to read MODMED, beside jq, and of its encodings and Heph beside each other."""
import json
import random
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

from reading import MOST_RESIDENT_MB, output_of, resident_mb, seconds_for, show
from report import Row

EVENTS = 300_000
ROUNDS = 3
OUR_RUNS_A_ROUND = 3
LEAST_GAIN_OVER_JQ = 5


def make_event(number: int, chance: random.Random) -> dict[str, object]:
    """One of three tracepoints of a server with four threads."""
    kinds: list[tuple[int, str, str, dict[str, object]]] = [
        (6, "serve", "%s asked for %s", {"peer": f"10.0.0.{chance.randrange(256)}",
                                         "path": f"/api/items/{chance.randrange(10**5)}"}),
        (7, "reply", "sent %d bytes in %.3f ms", {"size": chance.randrange(1 << 20),
                                                  "took_ms": round(chance.random() * 50, 3)}),
        (7, "poll_sockets", "#Trace queue length %d", {"length": chance.randrange(64)})]
    severity, function, text, arguments = chance.choice(kinds)
    first = {"_timestamp": "2024-01-01T00:00:00+00:00"} if number == 0 else {}
    return {"_elapsed_s": round((number + chance.random()) * 1e-4, 9), **first,
            "_severity": severity, "_category": "net", "_function": function,
            "_thread_id": str(4000 + chance.randrange(4)), "_format": text,
            "_arg_names": list(arguments), "_args": list(arguments.values())}


def write_json(path: Path) -> None:
    chance = random.Random(1)
    with path.open("w") as file:
        for number in range(EVENTS):
            file.write(",\n" if number else "[")
            file.write(json.dumps(make_event(number, chance), separators=(",", ":")))
        file.write("]\n")


def measure(build: Path, scratch: Path) -> list[Row]:
    spur = str(build / "spur")
    paths = {name: scratch / f"log.{name.lower()}" for name in ("JSON", "CBOR", "Heph")}
    write_json(paths["JSON"])
    for name in ("CBOR", "Heph"):
        output_of([spur, "convert", str(paths["JSON"]), "-o", str(paths[name])])
    ours = {name: [spur, "check", str(path)] for name, path in paths.items()}
    peer = ["jq", "length", str(paths["JSON"])]
    for command in (peer, *ours.values()):
        if not re.match(rf"{EVENTS}\b", output_of(command)):
            raise RuntimeError(f"{' '.join(command)} does not count {EVENTS} events")

    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name, command in [("jq", peer), *[*ours.items()] * OUR_RUNS_A_ROUND]:
            times[name].append(seconds_for(command))
    took = {name: median(values) for name, values in times.items()}

    gain = took["jq"] / took["JSON"]
    rows = [Row("MODMED JSON: `spur check`", show(took["JSON"]), f"`jq length`, {show(took['jq'])}",
                f"{gain:.1f}", f"at least {LEAST_GAIN_OVER_JQ}", gain >= LEAST_GAIN_OVER_JQ)]
    for name in ("CBOR", "Heph"):
        gain = took["JSON"] / took[name]
        rows.append(Row(f"the same events in {name}: `spur check`", show(took[name]),
                        f"JSON, {show(took['JSON'])}", f"{gain:.2f}", "above 1", gain > 1))
    resident = max(map(resident_mb, ours.values()))
    rows.append(Row("those three: most resident memory", f"{resident:.0f} MB", "", "",
                    f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB))
    return rows
