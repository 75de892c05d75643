"""The same scripts, with Babeltrace's bindings and with ours."""
import sys

import pytest
from conftest import run
from exports import nested_trace
from pythons import python
from samples import shop
from spurtrace import bt2
from traces import EPOCH_S, ctf1, packets, write

SCRIPTS = {
    "print": """
for message in bt2.TraceCollectionMessageIterator(sys.argv[1]):
    if type(message) is bt2._EventMessageConst:
        event, snapshot = message.event, message.default_clock_snapshot
        print(snapshot.ns_from_origin, snapshot.value, event.name, event.packet.context_field,
              event.common_context_field, event.specific_context_field, event["cpu_id"] + 1)
        print(snapshot == snapshot.value, snapshot > 20, snapshot <= 20, event["cpu_id"]._value)
        for name, field in (event.payload_field or {}).items():
            print(f"  {name} = {field} {field!r}", field == event[name])
    elif isinstance(message, (bt2._DiscardedEventsMessageConst, bt2._DiscardedPacketsMessageConst)):
        print(type(message).__name__, message.count,
              message.beginning_default_clock_snapshot.ns_from_origin,
              message.end_default_clock_snapshot.ns_from_origin)
""",
    "convert": f"""
def plain(field):
    if isinstance(field, bt2._VariantFieldConst):
        return plain(field.selected_option)
    if isinstance(field, bt2._EnumerationFieldConst):
        return [type(field).__name__, int(field), field.labels]
    if type(field) in (bt2._UnsignedIntegerFieldConst, bt2._SignedIntegerFieldConst):
        return [type(field).__name__, int(field), hex(field), field * 2]
    if isinstance(field, bt2._StructureFieldConst):
        return {{name: plain(field[name]) for name in field}}
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(field[at]) for at in range(field.length)]
    return float(field) if isinstance(field, bt2._RealFieldConst) else field._value
source = bt2.ComponentSpec.from_named_plugin_and_component_class("ctf", "fs",
                                                                 {{"inputs": sys.argv[1:]}})
for message in bt2.TraceCollectionMessageIterator([source], begin={EPOCH_S - 1}):
    if type(message) is bt2._EventMessageConst and message.event.payload_field is not None:
        print(plain(message.event.payload_field))
"""}


def lossy(path):
    """Babeltrace takes no field with the name of a type."""
    metadata = shop(path, each=2, discarded=3) / "metadata"
    metadata.write_text(metadata.read_text().replace("status status", "status _status"))
    return path


def gappy(path):
    first, _, *rest = packets(range(8), 2)
    return write(path, ctf1(), s=[first, *rest])


def nested(path):
    """Babeltrace's bindings cannot give text that is not UTF-8."""
    nested_trace(path)
    (path / "s").write_bytes((path / "s").read_bytes().replace(b"w\xff", b"wo"))
    return path


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("make", [lossy, nested, gappy],
                         ids=["shop", "nested", "gappy"])
def test_scripts_print_the_same(tmp_path, script, make):
    trace, printed = make(tmp_path / "in"), []
    for command, line in ([sys.executable], "import bt2"), (python(), "from spurtrace import bt2"):
        (tmp_path / "script.py").write_text(f"import sys\n{line}\n{SCRIPTS[script]}")
        printed.append(run(*command, tmp_path / "script.py", trace).stdout.splitlines())
    assert printed[0] == printed[1] != []


def test_what_it_lacks_says_so(tmp_path):
    message = next(bt2.TraceCollectionMessageIterator(str(shop(tmp_path))))
    for use in (lambda: bt2.Graph, lambda: bt2._PacketBeginningMessageConst,
                lambda: message.event.stream, lambda: message.event["id"].cls,
                lambda: message.event["id"].selected_option_index,
                lambda: message.default_clock_snapshot.clock_class,
                lambda: bt2.ComponentSpec.from_named_plugin_and_component_class("utils", "muxer")):
        with pytest.raises(NotImplementedError, match="spurtrace.bt2 lacks"):
            use()
