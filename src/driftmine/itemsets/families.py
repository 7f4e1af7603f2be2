"""Families of itemsets that share a count, and how many each stands for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Ints, take_rows
from driftmine.core.jit import inline, lean_kernel

MANY = 2**40  # sizes stop growing here, which is past any answer that fits in memory


class Families(NamedTuple):
    """Family `i` has `codes[offsets[i] : offsets[i + 1]]`.

    Its itemsets are its first `required[i]` items with any subset of the others.
    """

    offsets: Ints
    codes: Codes
    required: Ints
    count: Ints  # type: ignore[assignment]

    @classmethod
    def empty(cls, families: int, cells: int) -> "Families":
        """Room for that many."""
        offsets, required, count = (np.empty(families + end, np.int64) for end in (1, 0, 0))
        offsets[0] = 0
        return cls(offsets, np.empty(cells, np.int32), required, count)

    @classmethod
    def single(cls, offsets: Ints, codes: Codes, count: Ints) -> "Families":
        """Families of one itemset each."""
        return cls(offsets, codes, np.diff(offsets), count)

    @classmethod
    def join(cls, parts: Sequence["Families"]) -> "Families":
        """One after the other."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.empty(0, 0)
        offsets, first = np.zeros(sum(len(part.count) for part in parts) + 1, np.int64), 0
        for part in parts:
            np.add(part.offsets, offsets[first], out=offsets[first : first + len(part.offsets)])
            first += len(part.count)
        _, *others = zip(*parts, strict=True)
        return cls(offsets, *map(np.concatenate, others))

    def copy(self) -> "Families":
        """The same, in new arrays."""
        offsets, codes, required, count = self
        return Families(offsets.copy(), codes.copy(), required.copy(), count.copy())

    def head(self, families: int) -> "Families":
        """The first so many, in the same arrays."""
        offsets = self.offsets[: families + 1]
        codes = self.codes[: offsets[-1]]
        return Families(offsets, codes, self.required[:families], self.count[:families])

    def take(self, rows: Ints) -> "Families":
        """The chosen ones, in new arrays."""
        offsets, places = take_rows(self.offsets, rows)
        return Families(offsets, self.codes[places], self.required[rows], self.count[rows])


class Bounds(NamedTuple):
    """Which of a family's itemsets are wanted: of these lengths, the first `limit` in order."""

    min_len: int
    max_len: int
    limit: int = MANY


@inline
def binomial(items: int, chosen: int) -> int:
    """The number of ways to choose, up to `MANY`."""
    ways = 1
    for taken in range(min(chosen, items - chosen)):
        ways = ways * (items - taken) // (taken + 1)
        if ways >= MANY:
            return MANY
    return ways


@inline
def wanted_lengths(families: Families, family: int, bounds: Bounds) -> tuple[int, int, int, int]:
    """Its numbers of required and optional items, and the range of its wanted lengths."""
    required, size = families.required[family], families.offsets[family + 1]
    size -= families.offsets[family]
    return required, size - required, max(required, bounds.min_len), min(size, bounds.max_len) + 1


@inline
def size_of(families: Families, family: int, bounds: Bounds) -> tuple[int, int]:
    """How many itemsets a family has, and how many items they hold, up to `MANY`."""
    required, optional, shortest, end = wanted_lengths(families, family, bounds)
    total = items = 0
    for length in range(shortest, end):
        ways = min(binomial(optional, length - required), bounds.limit - total)
        total, items = total + ways, min(MANY, items + ways * length)
        if total == bounds.limit:
            break
    return total, items


@lean_kernel
def measure(families: Families, bounds: Bounds, rows: Ints, cells: Ints) -> None:
    """Write each family's `size_of`."""
    for family in range(len(rows)):
        rows[family], cells[family] = size_of(families, family, bounds)
