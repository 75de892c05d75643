"""Long runs of events of varying size, in which the reader guesses ahead where events start."""
import random
import struct

import pytest

from exports import declare
from traces import EPOCH_NS, ctf1, event, packet, read, write


@pytest.mark.parametrize("decoys", [0, 0.1, 0.9])
def test_events_within_the_bytes_of_others_are_not_events(tmp_path, decoys):
    chance, events, expected = random.Random(1), [], []
    for time in range(1000, 30_000):
        if chance.random() < decoys:
            inner = b"".join(event(2, time + n, b"x\0").data for n in range(chance.randrange(6)))
            events.append(event(3, time, struct.pack("<B", len(inner)) + inner))
            expected.append((time, {"count": len(inner), "list": list(inner)}))
        else:
            text = "x" * chance.choice([0, 3, 20, 90])
            events.append(event(2, time, text.encode() + b"\0"))
            expected.append((time, {"text": text}))
    classes = declare("a", "string text;") + declare("b", "u8 count; u8 list[count];", 3)
    found, _ = read(write(tmp_path, ctf1(more=classes), s=packet(events)))
    assert [(item["time"] - EPOCH_NS, item["fields"]) for item in found] == expected
