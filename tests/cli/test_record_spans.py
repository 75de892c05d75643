"""Each end in a recording finds its own begin or none."""
import pytest
from conftest import run
from recording import SPUR, both_writers, program, read_json


def check_shapes(events, count):
    begins = [event for event in events if event["phase"] == "begin"]
    assert [(event["context"]["substream_id"], event["fields"]) for event in begins] == [
        pair for i in range(count) for pair in (
            (2**64 - 1 - i, {"part": i}),
            (0, {"part": i, "text": "x" * (3 if i % 2 else 399), "size": 2**64 - 1 - i}))]
    assert len({event["context"]["span_id"] for event in begins}) == 2 * count

    def identities(phase):
        return [(event["context"]["span_id"], event["context"]["substream_id"])
                for event in events if event["phase"] == phase]

    assert identities("end") == identities("begin")


@both_writers
@pytest.mark.parametrize("options", [[], ["--context=procname,vuid"], ["--layout=aligned"],
                                     ["--layout=aligned", "--context=procname"],
                                     ["--to=ctf2"],
                                     ["--where=part < 200"]], ids=" ".join)
def test_both_events_of_a_span_have_its_number(tmp_path, writer, options):
    run(SPUR, "record", "-o", tmp_path, *options, program("spans"), "shapes", 100, env=writer)
    check_shapes(read_json(tmp_path), 100)


@pytest.mark.parametrize("count", [2, 5])
def test_numbers_in_several_recordings_at_once(tmp_path, count):
    paths = [tmp_path / str(i) for i in range(count)]
    run(*(word for path in paths for word in (SPUR, "record", "-o", path, "--")),
        program("spans"), "shapes", 100)
    for path in paths:
        check_shapes(read_json(path), 100)
