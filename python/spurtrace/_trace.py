"""Traces, and the questions that they answer."""
import dataclasses
import enum
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ._command import report, warn_of, words_of
from ._query import Flag, Options, Path, Texts, encoded, encoded_all, listed, paths_of
from ._reading import Event, Reader, Table, read_tables


class Enumeration(int):
    """A number with its labels. It equals the number, and each of the labels too."""

    labels: tuple[str, ...]

    def __new__(cls, value: int, labels: Iterable[str] = (), _: bool = False) -> "Enumeration":
        self = super().__new__(cls, value)
        self.labels = tuple(labels)
        return self

    def __eq__(self, other: object) -> bool:
        return other in self.labels if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __repr__(self) -> str:
        return f"{'|'.join(self.labels)} ({int(self)})" if self.labels else repr(int(self))


def wide_integer(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


# By enum spur_kind, and then for enumerations.
MAKERS = (*[None] * 7, wide_integer, *[None] * 3, Enumeration)


class Kind(enum.IntEnum):
    """As enum spur_table_kind."""

    EVENTS = 0
    SPANS = 1
    THREADS = 2
    LOSSES = 3


class Trace:
    """Some traces, merged by time, and a selection of their events. See open().

    Iterating gives each Event. It holds no file open, and every use reads the traces afresh.
    """

    def __init__(self, paths: Path | Iterable[Path], **options: Any) -> None:
        self.paths = paths_of(paths)
        self._options = Options.of(options)
        self._query = self._options.query(self.paths)
        self._folder = os.getcwd()
        Reader(self._query, MAKERS, False)

    def __repr__(self) -> str:
        return f"<spurtrace.Trace of {self.paths}>"

    def __iter__(self) -> Iterator[Event]:
        query = dataclasses.replace(self._query, flags=self._query.flags | Flag.OWNERS)
        return Reader(query, MAKERS, False)

    @functools.cached_property
    def names(self) -> list[str]:
        """The names of all events that the traces describe, whatever is selected."""
        return sorted(set(Reader(self._query, MAKERS, False).names()))

    def _table(self, kind: Kind, name: str | None, columns: Texts | None) -> Table:
        return Table(self._query, kind, encoded(name), encoded_all(columns))

    def events(self, name: str | None = None, *, columns: Texts | None = None) -> Table:
        """The events that have this name or match this glob, or all of them.

        The columns are time, process, thread and cpu, then each field. `columns` chooses among
        those and name, thread_name, trace, stream, level and context.NAME.
        """
        return self._table(Kind.EVENTS, name, columns)

    def tables(self) -> dict[str, Table]:
        """What events() gives for each name, read into memory in one pass."""
        return read_tables(self._query)

    def spans(self, name: str | None = None, *, columns: Texts | None = None) -> Table:
        """Spans, in the order of their begins. With a name or a glob they have their fields too.

        The duration of one that never ends is null.
        """
        return self._table(Kind.SPANS, name, columns)

    def threads(self, *, columns: Texts | None = None) -> Table:
        """The threads of the selected events, with the times of spur threads if they are known."""
        return self._table(Kind.THREADS, None, columns)

    def losses(self, *, columns: Texts | None = None) -> Table:
        """A row for each loss and each damaged place."""
        return self._table(Kind.LOSSES, None, columns)

    def _report(self, command: str, **options: object) -> dict[str, Any]:
        words = [*self._options.words(), *words_of(options), "--", *self.paths]
        answer: dict[str, Any] = report(command, words, self._folder, self._options.strict)
        return answer

    def _answer(self, command: str, **options: object) -> dict[str, Any]:
        answer = self._report(command, **options)
        warn_of(answer)
        return answer

    def stats(self, *, by: Texts | None = None, of: str | None = None, sort: str | None = None,
              top: int | None = None) -> dict[str, Any]:
        """The JSON of spur stats."""
        return self._answer("stats", by=listed(by), of=of, sort=sort, top=top)

    def why(self, *, slowest: int | None = None) -> dict[str, Any]:
        """The JSON of spur why. Its "finding" is in plain words."""
        return self._answer("why", slowest=slowest)

    @functools.cached_property
    def _summary(self) -> dict[str, Any]:
        return self._report("stats", top=1)

    @property
    def complete(self) -> bool:
        """Whether no event is missing. The first use of this or the next three takes a pass."""
        return bool(self._summary["complete"])

    @property
    def discarded_events(self) -> int:
        """How many events are known to be lost. Some losses are of unknown size."""
        return int(self._summary["discarded_events"])

    @property
    def errors(self) -> list[str]:
        """The damage, in the command's words."""
        return list(self._summary["errors"])

    @property
    def warnings(self) -> list[str]:
        """The losses and oddities, in the command's words."""
        return list(self._summary["warnings"])


def open(paths: Path | Iterable[Path], **options: Any) -> Trace:
    """Opens the traces at or below a path, or several, in any format that Spur reads.

    The options are those of the command: event, where, begin, end, stream_intersection, spans,
    pair, key, end_key, fan_out, all_spans, rule, shard, limit, strict, keep_damaged, no_cache,
    threads, from_, metadata, key_file, shift, clock_fix and clock_gmt. One that the command lets
    you repeat takes a list. A time may also be a datetime, or nanoseconds as in Event.time.

    It raises Error if nothing can be read, and UsageError for a wrong option.
    """
    return Trace(paths, **options)


def diff(base: Path | Sequence[Path], new: Path | Sequence[Path], *, by: Texts | None = None,
         of: str | None = None, fail: Texts | None = None, sort: str | None = None,
         top: int | None = None, **options: Any) -> dict[str, Any]:
    """The JSON of spur diff. Each side is one run or a list, and the options are those of open().

    Rules that are broken raise nothing: they are listed under "failures".
    """
    def operands(paths: Path | Sequence[Path]) -> list[str]:
        if isinstance(paths, Trace):
            raise TypeError("diff() takes paths, such as a trace's .paths, and not a Trace")
        return [f"./{path}" if path.startswith("-") else path for path in paths_of(paths)]

    selection = Options.of(options)
    own = words_of({"by": listed(by), "of": of, "fail": listed(fail), "sort": sort, "top": top})
    answer: dict[str, Any] = report(
        "diff", [*selection.words(), *own, *operands(base), "--vs", *operands(new)], os.getcwd(),
        selection.strict)
    warn_of(answer)
    return answer
