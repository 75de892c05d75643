"""Builds Heph packets as the format's document lays them out, and takes them apart."""
import struct

EVENT_MAGIC, METADATA_MAGIC = 0xC1FC1FB7, 0x75D11D4D
UNSIGNED, SIGNED, FLOAT, STRING, ARRAY = 1, 2, 3, 4, 0x80
HEAD = struct.Struct(">IIIIQQQ")


def string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return struct.pack(">H", len(data)) + data


def attribute(name, kind, value):
    """A list makes an array."""
    def one(item):
        return string(item) if kind == STRING else struct.pack(">" + " Qqd"[kind], item)
    if not isinstance(value, list):
        return string(name) + bytes([kind]) + one(value)
    return string(name) + struct.pack(">BH", kind | ARRAY, len(value)) + b"".join(map(one, value))


def span(start, end, *attributes, name="work", stream=0, counter=0, substream=0):
    body = string(name) + b"".join(attributes)
    return HEAD.pack(
        EVENT_MAGIC, HEAD.size + len(body), stream, counter, substream, start, end) + body


def option(name, value):
    body = string(name) + value
    return struct.pack(">II", METADATA_MAGIC, 8 + len(body)) + body


def epoch(time_ns):
    return option("epoch", struct.pack(">Q", time_ns))


def write_heph(path, *packets):
    path.write_bytes(b"".join(packets))
    return path


def counters_in(path):
    """The stream and the counter of each event packet, in the file's order."""
    data, found, at = path.read_bytes(), [], 0
    while at < len(data):
        magic, size, stream, counter = struct.unpack_from(">4I", data, at)
        found += [(stream, counter)] * (magic == EVENT_MAGIC)
        at += size
    return found
