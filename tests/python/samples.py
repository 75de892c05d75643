"""Traces that the tests of the package share."""
from querying import at, make
from traces import ctf1, packets, write


def shop(path, **options):
    return make(path, [
        at(10, "shop:request", 2**64 - 1, "/é", -5), at(20, "shop:query_begin", 3),
        at(25, "shop:log", 2, "it"), at(40, "shop:query_end"),
        at(45, "shop:request", 2, "/", 9000, thread=2, cpu=1),
        at(50, "shop:reply", 2**64 - 1, 3, 0.5),
        at(60, "shop:peer", (10, 0, 0, 1, 80), "db", 1.5), at(70, "shop:query_begin", 4),
        at(80, "shop:reply", 2, 9, 0.25, thread=2, cpu=1)], **options)


def ticks(path, count):
    """The event app:tick has its number in the field n."""
    return write(path, ctf1(), s=packets(range(count), 1000))


def damaged(path):
    ticks(path, 3000)
    (path / "s").write_bytes((path / "s").read_bytes()[:-100])
    return path
