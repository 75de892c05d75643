"""The options of open(), as the library takes them and as the command does."""
import datetime
import enum
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, SupportsIndex

from ._command import words_of
from ._errors import Error, UsageError

Path = str | os.PathLike[str]
Texts = str | Sequence[str]
Time = str | SupportsIndex | datetime.datetime
EPOCH = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)


class Pair(NamedTuple):
    """Makes spans of two events, as --pair does with the options that follow it."""

    begin: str
    end: str
    key: Texts = ()
    end_key: Texts = ()
    fan_out: bool = False


class Flag(enum.IntFlag):
    """As enum spur_reader_flag."""

    SPANS = 1
    OWNERS = 4
    STRICT = 8
    UTC = 16
    INTERSECTION = 32
    NO_CACHE = 64


class Pairing(NamedTuple):
    begin: bytes
    end: bytes
    keys: Sequence[bytes]
    end_keys: Sequence[bytes]
    fan_out: bool


@dataclass(frozen=True)
class Query:
    """The members of struct spur_reader_options."""

    paths: Sequence[bytes]
    shifts_ns: Sequence[int] = ()
    names: Sequence[bytes] = ()
    pairs: Sequence[Pairing] = ()
    metadata_path: bytes | None = None
    key_path: bytes | None = None
    begin: bytes | None = None
    end: bytes | None = None
    where: bytes | None = None
    format: bytes | None = None
    rules: bytes | None = None
    threads: int = 0
    fix_clocks: bool = False
    keep_damaged: bool = False
    flags: int = 0
    limit: int = 0
    shard_index: int = 0
    shard_count: int = 0


def listed(texts: Texts | None) -> list[str]:
    return [] if texts is None else [texts] if isinstance(texts, str) else list(texts)


def encoded(text: Path | None) -> bytes | None:
    return None if text is None else os.fsencode(text)


def encoded_all(texts: Texts | None) -> list[bytes]:
    return [os.fsencode(text) for text in listed(texts)]


def paths_of(paths: Path | Iterable[Path]) -> list[str]:
    return [os.fsdecode(path)
            for path in ([paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths)]


def whole(name: str, number: Any, least: int, most: int) -> int:
    """It takes NumPy's integers too."""
    if not isinstance(number, SupportsIndex) or not least <= operator.index(number) <= most:
        raise UsageError(f"{name} takes a whole number from {least} to {most}, not {number!r}")
    return int(operator.index(number))


def spelling_of(time: Any) -> str | None:
    """pandas has a datetime with nanoseconds, and NumPy a kind of its own."""
    if time is None or isinstance(time, str):
        return time
    if type(time).__name__ == "datetime64":
        time = time.astype("datetime64[ns]").item()
    if isinstance(time, datetime.datetime):
        aware = time if time.tzinfo else time.replace(tzinfo=datetime.timezone.utc)
        time = ((aware - EPOCH) // datetime.timedelta(microseconds=1) * 1000
                + getattr(time, "nanosecond", 0))
    if not isinstance(time, SupportsIndex):
        raise UsageError("begin and end take a text such as '+1.5s', whole nanoseconds or a "
                         f"datetime, not {time!r}")
    seconds, rest = divmod(abs(operator.index(time)), 10**9)
    return f"{'-' * (operator.index(time) < 0)}{seconds}.{rest:09}"


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each is the option of the command that has its name."""

    event: Texts | None = None
    where: str | None = None
    begin: Time | None = None
    end: Time | None = None
    stream_intersection: bool = False
    spans: bool = False
    pair: str | Pair | Sequence[str | Pair | tuple[str, str]] = ()
    key: Texts = ()
    end_key: Texts = ()
    fan_out: bool = False
    all_spans: bool = False
    rule: Texts = ()
    shard: tuple[int, int] | None = None
    limit: int | None = None
    strict: bool = False
    keep_damaged: bool = False
    no_cache: bool = False
    threads: int | None = None
    from_: str | None = None
    metadata: Path | None = None
    key_file: Path | None = None
    shift: Mapping[Path, int] = field(default_factory=dict)
    clock_fix: bool = False
    clock_gmt: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """None is any option's default. The library and the command then get the same values."""
        own = {name: value for name, value in vars(cls(**given)).items() if value is not None}
        own |= {each.name: bool(own.get(each.name)) for each in fields(cls) if each.type is bool}
        own |= {name: whole(name, own[name], 1, most)
                for name, most in (("limit", 2**63 - 1), ("threads", 2**31 - 1)) if name in own}
        own["shift"] = {os.fsdecode(path): whole("shift", ns, 1 - 2**63, 2**63 - 1)
                        for path, ns in own.get("shift", {}).items()}
        if "shard" in own:
            if not isinstance(own["shard"], (tuple, list)) or len(own["shard"]) != 2:
                raise UsageError(f"shard takes (I, N), not {own['shard']!r}")
            count = whole("N of shard", own["shard"][1], 1, 2**32 - 1)
            own["shard"] = whole("I of shard", own["shard"][0], 0, count - 1), count
        return cls(**own)

    def pairs(self) -> list[Pair]:
        given: Any = self.pair
        is_one = isinstance(given, (str, Pair)) or (
            len(given) == 2 and all(isinstance(name, str) and "," not in name for name in given))
        pairs = []
        for each in [given] if is_one else given:
            names = [name.strip() for name in each.split(",", 1)] if isinstance(each, str) else each
            if not isinstance(names, Pair) and (len(names) != 2 or not all(names)):
                raise UsageError("pair takes the names of two events, as in 'app:start,app:stop'")
            pair = names if isinstance(names, Pair) else Pair(str(names[0]), str(names[1]))
            pairs.append(Pair(pair.begin, pair.end, pair.key or self.key,
                              pair.end_key or self.end_key, pair.fan_out or self.fan_out))
        if not pairs and (self.key or self.end_key or self.fan_out):
            raise UsageError("key, end_key and fan_out go with pair")
        return pairs

    def query(self, paths: Sequence[str]) -> Query:
        """Its paths are absolute, since a table may be read after a change of directory."""
        def absolute(path: Path | None) -> bytes | None:
            return None if path is None else os.fsencode(os.path.join(os.getcwd(), path))

        if self.shift.keys() - set(paths):
            raise UsageError("shift names none of the inputs; spell it as you spelt the input")
        if not all(paths):
            raise Error("a path is empty")
        pairs = self.pairs()
        flags = {Flag.SPANS: self.all_spans or (self.spans and not pairs), Flag.UTC: self.clock_gmt,
                 Flag.STRICT: self.strict, Flag.INTERSECTION: self.stream_intersection,
                 Flag.NO_CACHE: self.no_cache}
        return Query(
            [absolute(path) or b"" for path in paths],
            [self.shift.get(path, 0) for path in paths], encoded_all(self.event),
            [Pairing(os.fsencode(pair.begin), os.fsencode(pair.end), encoded_all(pair.key),
                     encoded_all(pair.end_key), bool(pair.fan_out)) for pair in pairs],
            absolute(self.metadata), absolute(self.key_file), encoded(spelling_of(self.begin)),
            encoded(spelling_of(self.end)), encoded(self.where), encoded(self.from_),
            encoded("\n".join(listed(self.rule)) or None), self.threads or 0, self.clock_fix,
            self.keep_damaged, sum(flag for flag, is_set in flags.items() if is_set),
            self.limit or 0, *(self.shard or (0, 0)))

    def words(self) -> list[str]:
        words = words_of({
            **vars(self), "pair": None, "key": None, "end_key": None, "fan_out": None,
            "from_": None, "from": self.from_, "event": listed(self.event),
            "rule": listed(self.rule), "begin": spelling_of(self.begin),
            "end": spelling_of(self.end), "shard": self.shard and "{}/{}".format(*self.shard),
            "shift": [f"{path}={ns}ns" for path, ns in self.shift.items()]})
        for pair in self.pairs():
            words += words_of({"pair": f"{pair.begin},{pair.end}", "key": listed(pair.key),
                               "end_key": listed(pair.end_key), "fan_out": bool(pair.fan_out)})
        return words
