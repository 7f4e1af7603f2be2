"""Number the distinct values of a column in order of first appearance, a piece at a time.

This is on the way of every item that is read, and is several times faster than a cast to a
Polars categorical. Integers are their own keys. Any other value is known by two independent
64-bit hashes, so that even a billion labels are told apart but for one chance in 10**20.
"""

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Ints, Masks, plain
from driftmine.core.jit import highest_bit, lean_kernel

MISSING = -1  # the code of no label
PIECE = 1 << 15  # values at a time: their keys stay in the processor's cache

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class Encoder:
    """A growing dictionary of values of one type."""

    def __init__(self) -> None:
        self._slots = np.empty(0, np.int32)  # open addressing: a code, or MISSING
        self._keys = np.empty((2, 0), np.uint64)  # of each code
        self._labels: list[pl.Series] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def labels(self, codes: Codes | Ints | None = None) -> pl.Series:
        """The value of each code, or of the given ones."""
        labels = pl.concat(self._labels, rechunk=codes is None)
        return labels if codes is None else labels.gather(codes)

    def write(self, values: pl.Series, codes: Codes, *, adding: bool = True) -> None:
        """Write the code of each value: `MISSING` for a null, or for a new one if not `adding`."""
        for start in range(0, max(len(values), 1), PIECE):
            piece, into = values.slice(start, PIECE), codes[start : start + PIECE]
            if piece.has_nulls():
                found = np.empty(len(piece) - piece.null_count(), np.int32)
                self._write_piece(piece.drop_nulls(), found, adding)
                into[:] = MISSING
                into[piece.is_not_null().to_numpy()] = found
            else:
                self._write_piece(piece, into, adding)

    def _write_piece(self, values: pl.Series, codes: Codes, adding: bool) -> None:
        if 2 * (self._size + len(values)) >= len(self._slots):
            self._grow(self._size + len(values))
        if values.dtype.is_integer() and values.dtype not in (pl.Int128, pl.UInt128):
            one = other = plain(values, np.uint64)
        else:
            one, other = (plain(values.hash(seed), np.uint64) for seed in (1, 2))
        firsts = np.empty(len(values) if adding else 0, np.int64)
        size = _insert(one, other, self._slots, self._keys, self._size, codes, firsts)
        if size > self._size or not self._labels:
            self._labels.append(values.gather(firsts[: size - self._size]))
        while len(self._labels) > 1 and len(self._labels[-2]) <= 2 * len(self._labels[-1]):
            self._labels[-2:] = [pl.concat(self._labels[-2:], rechunk=True)]  # keeps them few
        self._size = size

    def _grow(self, size: int) -> None:
        one, other = self._keys[:, : self._size]
        self._slots = np.full(4 << size.bit_length(), MISSING, np.int32)
        self._keys = np.empty((2, len(self._slots) // 2), np.uint64)
        codes, firsts = np.empty(self._size, np.int32), np.empty(self._size, np.int64)
        _insert(one, other, self._slots, self._keys, 0, codes, firsts)


@lean_kernel
def _insert(
    one: Masks, other: Masks, slots: Codes, keys: Masks, size: int, codes: Codes, firsts: Ints
) -> int:
    """Code each key, noting where new ones first appear. Returns the dictionary's new size.

    With no room in `firsts`, a new key is left out.
    """
    known = size
    shift, last = np.uint64(64 - highest_bit(len(slots))), np.uint64(len(slots) - 1)
    for place in range(len(codes)):
        slot = (one[place] ^ one[place] >> np.uint64(32)) * _SPREAD >> shift
        while True:
            code = slots[slot]
            if code < 0 and len(firsts) == 0:
                codes[place] = MISSING
                break
            if code < 0:
                slots[slot] = codes[place] = size
                keys[0, size], keys[1, size] = one[place], other[place]
                firsts[size - known] = place
                size += 1
                break
            if keys[0, code] == one[place] and keys[1, code] == other[place]:
                codes[place] = code
                break
            slot = (slot + np.uint64(1)) & last
    return size
