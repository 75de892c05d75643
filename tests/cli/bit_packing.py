"""Packs integers bit by bit, as CTF does."""


class Bits:
    """Each call appends, and returns the object. Alignment counts from `start` bytes before."""

    def __init__(self, order="little", start=0):
        self.order = order
        self.start_bits = 8 * start
        self.bits = []

    def align(self, bits):
        self.bits += [0] * (-(self.start_bits + len(self.bits)) % bits)
        return self

    def add(self, size, *values):
        for value in values:
            low_first = [value >> i & 1 for i in range(size)]
            self.bits += low_first if self.order == "little" else low_first[::-1]
        return self

    def raw(self, data):
        return self.add(8, *data)

    def __len__(self):
        return len(self.bits)

    def __bytes__(self):
        shifts = range(8) if self.order == "little" else range(7, -1, -1)
        return bytes(sum(bit << shift for bit, shift in zip(self.bits[at:at + 8], shifts))
                     for at in range(0, len(self.bits), 8))
