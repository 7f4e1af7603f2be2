"""Families of itemsets that share a count, and the kernels that list them in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Ints, offsets_of, take_rows
from driftmine.core.jit import helper, inline, kernel, lean_kernel
from driftmine.core.work import claim

MANY = 2**40  # sizes stop growing here, which is past any answer that fits in memory

_LAST = np.int32(2**31 - 1)
_FEW_ROWS = 24  # up to here, insertion beats radix sort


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
        offsets, required, count = (np.zeros(families + end, np.int64) for end in (1, 0, 0))
        return cls(offsets, np.empty(cells, np.int32), required, count)

    @classmethod
    def single(cls, offsets: Ints, codes: Codes, count: Ints) -> "Families":
        """Families of one itemset each."""
        return cls(offsets, codes, np.diff(offsets), count)

    @classmethod
    def join(cls, parts: Sequence["Families"]) -> "Families":
        """One after the other, in new arrays."""
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        codes, required, count = (np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))
        return cls(offsets_of(lengths), codes, required, count)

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


class Runs(NamedTuple):
    """Families in order of falling count, cut where the count changes."""

    order: Ints
    starts: Ints  # of each run, in `order`
    first_row: Ints  # and in the output
    first_cell: Ints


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
def _lengths(families: Families, family: int, bounds: Bounds) -> tuple[int, int, int, int]:
    """Its numbers of required and optional items, and the range of its wanted lengths."""
    required, size = families.required[family], families.offsets[family + 1]
    size -= families.offsets[family]
    return required, size - required, max(required, bounds.min_len), min(size, bounds.max_len) + 1


@lean_kernel
def measure(families: Families, bounds: Bounds, rows: Ints, cells: Ints) -> None:
    """Write how many itemsets each family has, and how many items they hold, up to `MANY`."""
    for family in range(len(rows)):
        required, optional, shortest, end = _lengths(families, family, bounds)
        total = items = 0
        for length in range(shortest, end):
            ways = min(binomial(optional, length - required), bounds.limit - total)
            total, items = total + ways, min(MANY, items + ways * length)
            if total == bounds.limit:
                break
        rows[family], cells[family] = total, items


@kernel
def expand(
    families: Families,
    rank: Codes,
    ranks: int,
    bounds: Bounds,
    runs: Runs,
    into: Families,
    signals: Ints,
) -> None:
    """List the itemsets of each claimed run, as ranks: shortest first, then in order of ranks.

    The itemsets of one run and length lie together as a matrix, which is filled and then sorted.
    """
    rows = np.zeros(ranks + 2, np.int64)  # of each length, in this run
    ends = np.empty(ranks + 2, np.int64)  # how far each length's matrix is filled
    spare = np.empty(3 * ranks + 4, np.int32)
    buckets = np.empty(257, np.int64)
    while True:
        run = claim(signals)
        if run >= len(runs.starts) - 1:
            return
        members = runs.order[runs.starts[run] : runs.starts[run + 1]]
        longest = _count_lengths(families, members, bounds, rows)
        cell = runs.first_cell[run]
        for length in range(longest + 1):
            ends[length] = cell
            cell += length * rows[length]
        for family in members:
            _write_family(families, family, rank, bounds, spare, ends, into.codes)
        row = runs.first_row[run]
        for length in range(1, longest + 1):
            height, rows[length] = rows[length], 0
            start = ends[length] - length * height
            if height > 1 and len(members) > 1:
                room = np.empty(height * (length + 2), np.int32)
                _sort_matrix(into.codes[start : ends[length]], length, ranks, room, buckets)
            for place in range(height):
                into.offsets[row + place + 1] = start + (place + 1) * length
                into.count[row + place] = families.count[members[0]]
            row += height


@inline
def _count_lengths(families: Families, members: Ints, bounds: Bounds, rows: Ints) -> int:
    longest = 0
    for family in members:
        required, optional, length, end = _lengths(families, family, bounds)
        left = bounds.limit
        while left and length < end:
            ways = min(binomial(optional, length - required), left)
            rows[length] += ways
            longest, left, length = max(longest, length), left - ways, length + 1
    return longest


@inline
def _rank_in_order(codes: Codes, rank: Codes, into: Codes) -> None:
    """Write the ranks ascending, and `_LAST` after them. Shell sort, as few items are usual."""
    for place in range(len(codes)):
        into[place] = rank[np.uint32(codes[place])]
    into[len(codes)] = _LAST
    gap = 1
    while 16 * gap < len(codes):
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(codes)):
            value = into[place]
            while place >= gap and into[place - gap] > value:
                into[place], place = into[place - gap], place - gap
            into[place] = value
        gap //= 3


@helper
def _write_family(
    families: Families,
    family: int,
    rank: Codes,
    bounds: Bounds,
    spare: Codes,
    ends: Ints,
    out: Codes,
) -> None:
    """Merge the required items with each choice of the optional ones, in order of choices."""
    required, optional, shortest, end = _lengths(families, family, bounds)
    codes = families.codes[families.offsets[family] : families.offsets[family + 1]]
    fixed, free, choice = spare, spare[required + 1 :], spare[len(codes) + 2 :]
    _rank_in_order(codes[:required], rank, fixed)
    _rank_in_order(codes[required:], rank, free)
    left = bounds.limit
    for length in range(shortest, end):
        chosen = length - required
        for place in range(chosen):
            choice[place] = place
        choice[chosen] = optional
        while left:
            left -= 1
            itemset = out[ends[length] : ends[length] + length]
            ends[length] += length
            from_fixed = from_free = np.uint64(0)
            for place in range(length):
                one, other = fixed[from_fixed], free[np.uint32(choice[from_free])]
                itemset[place] = min(one, other)
                from_fixed += np.uint64(one < other)
                from_free += np.uint64(one >= other)
            last = chosen - 1
            while last >= 0 and choice[last] == optional - chosen + last:
                last -= 1
            if last < 0:
                break
            choice[last] += 1
            for place in range(last + 1, chosen):
                choice[place] = choice[place - 1] + 1
        if not left:
            break


@helper
def _sort_matrix(matrix: Codes, width: int, ranks: int, room: Codes, buckets: Ints) -> None:
    """Sort the rows of a flat matrix of values below `ranks`."""
    height = len(matrix) // width
    order, other, copy = room[:height], room[height : 2 * height], room[2 * height :]
    for row in range(height):
        order[row] = row
    if height <= _FEW_ROWS:
        for row in range(1, height):
            place = row
            while place and _precedes(
                matrix[row * width :], matrix[order[place - 1] * width :], width
            ):
                order[place], place = order[place - 1], place - 1
            order[place] = row
    else:
        for column in range(width - 1, -1, -1):
            for shift in range(0, 32, 8):
                if ranks >> shift:
                    _by_digit(matrix[column:], width, shift, order, other, buckets)
                    order, other = other, order
    for cell in range(len(matrix)):
        copy[cell] = matrix[cell]
    for row in range(height):
        source, target = copy[order[row] * width :], matrix[row * width :]
        for column in range(width):
            target[column] = source[column]


@inline
def _precedes(one: Codes, other: Codes, width: int) -> bool:
    column = 0
    while column < width - 1 and one[column] == other[column]:
        column += 1
    return bool(one[column] < other[column])


@inline
def _by_digit(
    column: Codes, width: int, shift: int, order: Codes, into: Codes, buckets: Ints
) -> None:
    """One stable pass of radix sort, on a byte of every `width`-th value."""
    for digit in range(257):
        buckets[digit] = 0
    for row in range(len(order)):
        buckets[(column[np.uint64(row * width)] >> shift & 255) + 1] += 1
    for digit in range(256):
        buckets[digit + 1] += buckets[digit]
    for place in range(len(order)):
        digit = column[np.uint64(order[place] * width)] >> shift & 255
        into[np.uint64(buckets[digit])] = order[place]
        buckets[digit] += 1
