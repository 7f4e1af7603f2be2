"""Number the distinct values of a column in order of first appearance, a piece at a time.

This is on the way of every item that is read, and is several times faster than a cast to a
Polars categorical. Integers are their own keys. Any other value is known by two independent
64-bit hashes, so that even a billion labels are told apart but for one chance in 10**20.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from driftmine.core.arrays import WORDS, Codes, Ints, Masks, pick
from driftmine.core.jit import highest_bit, lean_kernel

MISSING = -1  # the code of no label

_SMALL = 1 << 17  # integers below this need no hashing
_HASHED_AT_ONCE = 1 << 17
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class _HashTable(NamedTuple):
    """Open addressing, at most half full. Small integers have a slot each."""

    small: Codes  # one more than the code of each integer below its length, or 0
    slots: Codes  # a code, or MISSING
    keys: Masks  # two words for each code
    firsts: Ints  # where each code first appeared in its piece

    @classmethod
    def empty(cls, codes: int) -> "_HashTable":
        slots = np.full(2 * codes, MISSING, np.int32)
        return cls(
            np.zeros(_SMALL, np.int32),
            slots,
            np.empty(2 * codes, np.uint64),
            np.empty(codes, np.int64),
        )


class _Piece(NamedTuple):
    """The two keys of each of some values, and where their codes go."""

    one: Masks
    other: Masks
    codes: Codes

    @classmethod
    def of(cls, one: Masks, other: Masks, codes: Codes) -> "_Piece":
        one.flags.writeable = other.flags.writeable = False  # as Polars' are: one signature
        return cls(one, other, codes)


class Encoder:
    """A growing dictionary of values of one type."""

    def __init__(self) -> None:
        self._table = _HashTable.empty(1024)
        self._labels: list[pl.Series] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def labels(self, codes: Codes | Ints | None = None) -> pl.Series:
        """The value of each code, or of the given ones."""
        labels = self._labels[0]
        if len(self._labels) > 1:
            labels = pl.concat(self._labels, rechunk=codes is None)
        return labels if codes is None else pick(labels, codes)

    def write(self, values: pl.Series, codes: Codes, *, adding: bool = True) -> None:
        """Write the code of each value: `MISSING` for a null, or for a new one if not `adding`."""
        if values.has_nulls():
            found = np.empty(len(values) - values.null_count(), np.int32)
            self.write(values.drop_nulls(), found, adding=adding)
            codes[:] = MISSING
            codes[values.is_not_null().to_numpy()] = found
        elif type(values.dtype) in WORDS:
            keys = values.to_numpy().astype(np.int64, copy=False).view(np.uint64)
            self._write(values, _Piece.of(keys, keys, codes), adding)
        else:
            for start in range(0, max(len(values), 1), _HASHED_AT_ONCE):
                some = values.slice(start, _HASHED_AT_ONCE)
                table = some.to_frame()  # which hashes without the fixed cost of a Polars query
                one, other = table.hash_rows(1).to_numpy(), table.hash_rows(2).to_numpy()
                self._write(some, _Piece.of(one, other, codes[start : start + len(some)]), adding)

    def _write(self, values: pl.Series, piece: _Piece, adding: bool) -> None:
        known = self._size
        place, self._size = _insert(self._table, known, piece, 0, adding)
        while place < len(piece.codes):
            full, self._table = self._table, _HashTable.empty(4 * self._size)
            held = _Piece.of(full.keys[::2].copy(), full.keys[1::2].copy(), full.slots[::2].copy())
            _insert(self._table, 0, held, 0, True)
            self._table.firsts[: self._size] = full.firsts
            place, self._size = _insert(self._table, self._size, piece, place, adding)
        if self._size > known or not self._labels:
            self._labels.append(pick(values, self._table.firsts[known : self._size]))
        while len(self._labels) > 1 and len(self._labels[-2]) <= 2 * len(self._labels[-1]):
            self._labels[-2:] = [pl.concat(self._labels[-2:], rechunk=True)]  # keeps them few


@lean_kernel
def _insert(
    table: _HashTable, size: int, piece: _Piece, start: int, adding: bool
) -> tuple[int, int]:
    """Code a piece from `start` until the table is full. Returns where it got to, and the size."""
    small, slots, keys, firsts = table
    one, other, codes = piece
    shift, last = np.uint64(64 - highest_bit(len(slots))), np.uint64(len(slots) - 1)
    slot = np.uint64(0)
    for place in range(max(start, 0), len(codes)):
        key = one[place]
        is_small = key < np.uint64(len(small))
        if is_small:
            code = small[key] - 1
        else:
            slot = (key ^ key >> np.uint64(32)) * _SPREAD >> shift
            code = slots[slot]
            while code >= 0 and (keys[2 * code] != key or keys[2 * code + 1] != other[place]):
                slot = (slot + np.uint64(1)) & last
                code = slots[slot]
        if code < 0 and adding:
            if size == len(firsts):
                return place, size
            code, size = size, size + 1
            keys[2 * code], keys[2 * code + 1], firsts[code] = key, other[place], place
            if is_small:
                small[key] = size
            else:
                slots[slot] = code
        codes[place] = code
    return len(codes), size
