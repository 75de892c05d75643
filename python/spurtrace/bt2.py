"""The part of Babeltrace 2's bindings that reading scripts use: from spurtrace import bt2.

It gives the messages of events and of discarded events and packets. Whatever it lacks raises
NotImplementedError.
"""
import datetime
import functools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ._errors import Error
from ._query import Options, Path, paths_of
from ._reading import Event, Reader
from ._trace import wide_integer

_Error = Error
PACKET, COMMON, SPECIFIC, PAYLOAD = range(4)


def _lack(what: str) -> NoReturn:
    raise NotImplementedError(f"spurtrace.bt2 lacks {what}; it has what reading scripts use most")


def _lack_attribute(owner: str, name: str) -> NoReturn:
    """Python and other libraries probe for special names, and must hear the usual answer."""
    if name.startswith(("__", "_ipython", "_repr_", "_typ")):
        raise AttributeError(name)
    _lack(f"{owner}.{name}")


def __getattr__(name: str) -> Any:
    if name.startswith("pytest") or name == "_pytestfixturefunction":
        raise AttributeError(name)
    _lack_attribute("bt2", name)


class _Partial:
    """Each subclass names what bt2's class has besides. A fallback for all names would be slow."""

    __slots__ = ()

    def __init_subclass__(cls, lacks: str = "") -> None:
        for name in lacks.split():
            def refuse(self: object, name: str = name) -> NoReturn:
                _lack(f"{type(self).__name__}.{name}")
            setattr(cls, name, property(refuse))


# Fields


class _FieldConst(_Partial, lacks="cls addr selected_option_index"):
    """A variant or an option is given as the field that it has, or as None."""

    __slots__ = ()

    @property
    def selected_option(self) -> "_FieldConst":
        return self

    field = selected_option
    has_field = True


class _VariantFieldConst(_FieldConst):
    pass


class _OptionFieldConst(_FieldConst):
    pass


class _NumericFieldConst(_FieldConst):
    __slots__ = ()

    @property
    def _value(self: Any) -> Any:
        """It is private in bt2, but many scripts use it."""
        return bool(self) if isinstance(self, _BoolFieldConst) else self.real


class _BoolFieldConst(_NumericFieldConst, int):
    __slots__ = ()

    def __repr__(self) -> str:
        return repr(bool(self))


class _IntegerFieldConst(_NumericFieldConst, int):
    __slots__ = ()


class _UnsignedIntegerFieldConst(_IntegerFieldConst):
    __slots__ = ()


class _SignedIntegerFieldConst(_IntegerFieldConst):
    __slots__ = ()


class _RealFieldConst(_NumericFieldConst, float):
    __slots__ = ()


class _EnumerationFieldConst(_IntegerFieldConst):
    _labels: list[str]

    @property
    def labels(self) -> list[str]:
        return list(self._labels)

    def __repr__(self) -> str:
        return f"{int(self)} ({', '.join(self._labels)})"


class _UnsignedEnumerationFieldConst(_EnumerationFieldConst, _UnsignedIntegerFieldConst):
    pass


class _SignedEnumerationFieldConst(_EnumerationFieldConst, _SignedIntegerFieldConst):
    pass


class _StringFieldConst(_FieldConst, str):
    __slots__ = ()

    @property
    def _value(self) -> str:
        return str(self)


class _StructureFieldConst(_FieldConst, dict[str, Any]):
    __slots__ = ()

    def member_at_index(self, index: int) -> Any:
        return list(self.values())[index]


class _ArrayFieldConst(_FieldConst, list[Any]):
    __slots__ = ()

    @property
    def length(self) -> int:
        return len(self)


def _enumeration(value: int, labels: list[str], is_signed: bool) -> _EnumerationFieldConst:
    field = _SignedEnumerationFieldConst(
        value) if is_signed else _UnsignedEnumerationFieldConst(value)
    field._labels = labels
    return field


# By enum spur_kind, and then for enumerations.
_MAKERS = (None, _BoolFieldConst, _UnsignedIntegerFieldConst, _SignedIntegerFieldConst,
           _RealFieldConst, _StringFieldConst,
           lambda data: _ArrayFieldConst(map(_UnsignedIntegerFieldConst, data)),
           lambda data: _SignedIntegerFieldConst(wide_integer(data)), _StructureFieldConst,
           _ArrayFieldConst, None, _enumeration)


def _structure(members: dict[str, Any] | None) -> _StructureFieldConst | None:
    return None if members is None else _StructureFieldConst(members)


# Messages. Their parts are made with no __init__, which would cost more than the reading does.


@functools.total_ordering
class _ClockSnapshotConst(_Partial, lacks="clock_class"):
    __slots__ = ("ns_from_origin", "_ticks")
    ns_from_origin: int
    _ticks: int | None

    @property
    def value(self) -> int:
        return _lack("the value of a loss's clock") if self._ticks is None else self._ticks

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, numbers.Integral):
            return NotImplemented
        return self.value == int(other)

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, numbers.Integral):
            return NotImplemented
        return self.value < int(other)


def _snapshot(time: int | None, ticks: int | None) -> _ClockSnapshotConst:
    if time is None:
        raise ValueError("cannot get default clock snapshot: stream class has no default clock "
                         "class")
    snapshot = _ClockSnapshotConst()
    snapshot.ns_from_origin, snapshot._ticks = time, ticks
    return snapshot


class _PacketConst(_Partial, lacks="stream addr"):
    __slots__ = ("context_field",)
    context_field: _StructureFieldConst | None


class _EventConst(_Partial, lacks="cls id stream addr"):
    __slots__ = ("_event", "name")
    _event: Event
    name: str

    @property
    def payload_field(self) -> _StructureFieldConst | None:
        members = self._event._scope(PAYLOAD)
        return None if members is None else _StructureFieldConst(members)

    @property
    def specific_context_field(self) -> _StructureFieldConst | None:
        return _structure(self._event._scope(SPECIFIC))

    @property
    def common_context_field(self) -> _StructureFieldConst | None:
        return _structure(self._event._scope(COMMON))

    @property
    def packet(self) -> _PacketConst:
        packet = _PacketConst()
        packet.context_field = _structure(self._event._scope(PACKET))
        return packet

    def __getitem__(self, key: str) -> Any:
        if type(key) is not str:
            raise TypeError(f"'{type(key).__name__}' is not a 'str' object")
        for scope in PAYLOAD, SPECIFIC, COMMON, PACKET:
            members = self._event._scope(scope)
            if members and key in members:
                return members[key]
        raise KeyError(key)

    def __contains__(self, key: str) -> bool:
        return key in self._event

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._event else default


class _MessageConst(_Partial, lacks="addr"):
    __slots__ = ()


class _EventMessageConst(_MessageConst):
    __slots__ = ("event",)
    event: _EventConst

    @property
    def default_clock_snapshot(self) -> _ClockSnapshotConst:
        event = self.event._event
        return _snapshot(event.time, event._ticks)


class _DiscardedMessageConst(_MessageConst, lacks="stream"):
    def __init__(self, count: int, begin: int | None, end: int | None) -> None:
        self.count, self._begin, self._end = count or None, begin, end

    @property
    def beginning_default_clock_snapshot(self) -> _ClockSnapshotConst:
        return _snapshot(self._begin, None)

    @property
    def end_default_clock_snapshot(self) -> _ClockSnapshotConst:
        return _snapshot(self._end, None)


class _DiscardedEventsMessageConst(_DiscardedMessageConst):
    pass


class _DiscardedPacketsMessageConst(_DiscardedMessageConst):
    pass


def _messages(reader: Reader) -> Iterator[_MessageConst]:
    for item in reader:
        if type(item) is tuple:
            yield (_DiscardedPacketsMessageConst if item[0]
                   else _DiscardedEventsMessageConst)(*item[1:])
            continue
        message = _EventMessageConst()
        event = message.event = _EventConst()
        event._event, event.name = item, item.name
        yield message


# Opening


class AutoSourceComponentSpec(_Partial, lacks="params obj logging_level"):
    def __init__(self, input: Path, params: object = None, obj: object = None,
                 logging_level: object = None) -> None:
        if params:
            _lack("the parameters of a source")
        self._paths = [os.fsdecode(input)]


class ComponentSpec(AutoSourceComponentSpec, lacks="component_class"):
    def __init__(self, *arguments: object, **keywords: object) -> None:
        _lack("plug-ins; ComponentSpec.from_named_plugin_and_component_class() takes 'ctf', 'fs'")

    @classmethod
    def from_named_plugin_and_component_class(
            cls, plugin_name: str, component_class_name: str,
            params: str | Mapping[str, Any] | None = None, obj: object = None,
            logging_level: object = None) -> "ComponentSpec":
        given = {"inputs": [params]} if isinstance(params, str) else params or {}
        if (plugin_name, component_class_name) != ("ctf", "fs") or set(given) != {"inputs"}:
            _lack("every component but the source 'ctf', 'fs' with the parameter 'inputs'")
        spec = cls.__new__(cls)
        spec._paths = paths_of(given["inputs"])
        return spec


def _nanoseconds(time: float | datetime.datetime | None) -> int | None:
    return None if time is None else int(
        (time.timestamp() if isinstance(time, datetime.datetime) else time) * 1e9)


_Source = Path | AutoSourceComponentSpec


class TraceCollectionMessageIterator(_Partial, Iterator[Any]):
    """The messages of some traces, merged by time."""

    def __init__(self, source_component_specs: _Source | Iterable[_Source],
                 filter_component_specs: Sequence[object] | None = None,
                 stream_intersection_mode: bool = False,
                 begin: float | datetime.datetime | None = None,
                 end: float | datetime.datetime | None = None, plugin_set: object = None) -> None:
        if filter_component_specs or plugin_set is not None:
            _lack("filter components and plug-ins")
        sources = source_component_specs
        is_one = isinstance(sources, (str, os.PathLike, AutoSourceComponentSpec))
        listed: Any = [sources] if is_one else sources
        paths = [path for source in listed for path in (
            source._paths if isinstance(source, AutoSourceComponentSpec) else paths_of(source))]
        options = Options(begin=_nanoseconds(begin), end=_nanoseconds(end),
                          stream_intersection=stream_intersection_mode)
        self._messages = _messages(Reader(options.query(paths), _MAKERS, True))

    def __iter__(self) -> Iterator[Any]:
        return self._messages

    def __next__(self) -> Any:
        return next(self._messages)
