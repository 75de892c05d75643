"""A consumer of Arrow's C interface that is written from its specification."""
import ctypes
import struct
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p


class Schema(ctypes.Structure):
    pass


class Array(ctypes.Structure):
    pass


class Stream(ctypes.Structure):
    pass


def ending(kind):
    return [("release", ctypes.CFUNCTYPE(None, POINTER(kind))), ("private", c_void_p)]


def inner(kind):
    return [("children", POINTER(POINTER(kind))), ("dictionary", POINTER(kind)), *ending(kind)]


Schema._fields_ = [("format", c_char_p), ("name", c_char_p), ("metadata", c_void_p),
                   ("flags", c_int64), ("child_count", c_int64), *inner(Schema)]
Array._fields_ = [*((name, c_int64) for name in ("length", "null_count", "offset", "buffer_count",
                                                 "child_count")),
                  ("buffers", POINTER(c_void_p)), *inner(Array)]
Stream._fields_ = [("get_schema", ctypes.CFUNCTYPE(c_int, POINTER(Stream), POINTER(Schema))),
                   ("get_next", ctypes.CFUNCTYPE(c_int, POINTER(Stream), POINTER(Array))),
                   ("get_last_error", ctypes.CFUNCTYPE(c_char_p, POINTER(Stream))), *ending(Stream)]
CODES = {"i": "i", "l": "q", "L": "Q", "f": "f", "g": "d", "tsn:": "q"}
POINTER_IN = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


def numbers(address, code, count):
    form = f"={count}{code}"
    return list(struct.unpack(form, ctypes.string_at(address, struct.calcsize(form))))


def bits(address, count):
    data = ctypes.string_at(address, (count + 7) // 8)
    return [bool(data[at // 8] >> at % 8 & 1) for at in range(count)]


def values_of(schema, array):
    form, count = schema.format.decode(), array.length
    assert (array.offset, array.child_count) == (0, schema.child_count)
    assert array.buffer_count == {"+s": 1, "u": 3, "z": 3}.get(form, 2)
    valid = bits(array.buffers[0], count) if array.buffers[0] else [True] * count
    assert valid.count(False) == array.null_count
    children = {schema.children[at][0].name.decode():
                values_of(schema.children[at][0], array.children[at][0])
                for at in range(schema.child_count)}
    if form == "+s":
        assert len(children) == schema.child_count
        assert all(len(child) == count for child in children.values())
        values = [dict(zip(children, row)) for row in zip(*children.values())]
    elif form in ("u", "z", "+l"):
        ends = numbers(array.buffers[1], "i", count + 1)
        whole = children["element"] if children else ctypes.string_at(array.buffers[2], ends[-1])
        assert (ends[0], ends[-1]) == (0, len(whole))
        values = [whole[first:end] for first, end in zip(ends, ends[1:])]
        values = [value.decode() for value in values] if form == "u" else values
    else:
        values = (bits(array.buffers[1], count) if form == "b"
                  else numbers(array.buffers[1], CODES[form], count))
    if schema.dictionary:
        names = values_of(schema.dictionary[0], array.dictionary[0])
        assert len(set(names)) == len(names)
        values = [is_valid and names[value] for value, is_valid in zip(values, valid)]
    return [value if is_valid else None for value, is_valid in zip(values, valid)]


class Reading:
    def __init__(self, table):
        self.capsule, self.schema = table.__arrow_c_stream__(), Schema()
        self.stream = Stream.from_address(POINTER_IN(self.capsule, b"arrow_array_stream"))
        assert self.stream.get_schema(self.stream, self.schema) == 0

    def __del__(self):
        self.schema.release(self.schema)

    def next_array(self):
        array = Array()
        if self.stream.get_next(self.stream, array):
            raise OSError(self.stream.get_last_error(self.stream).decode())
        return array if array.release else None

    def rows_in(self, array):
        found = values_of(self.schema, array)
        array.release(array)
        return found


def rows(table):
    reading = Reading(table)
    return [row for array in iter(reading.next_array, None) for row in reading.rows_in(array)]


def formats(table):
    reading = Reading(table)
    return {child[0].name.decode(): child[0].format.decode()
            for child in reading.schema.children[:reading.schema.child_count]}
