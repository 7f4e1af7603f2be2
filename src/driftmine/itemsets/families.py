"""Families of itemsets that share a count, and the kernels that list them in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Flags, Ints, offsets_of, take_rows
from driftmine.core.jit import inline, kernel, lean_kernel, prefetch
from driftmine.core.work import claim
from driftmine.itemsets.sorting import sort_distinct, sort_rows

MANY = 2**40  # sizes stop growing here, which is past any answer that fits in memory

_SKIPPED = -1  # a length that another task lists
_LAST = np.int32(2**31 - 1)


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
        lengths = np.concatenate([part.offsets[1:] - part.offsets[:-1] for part in parts])
        _, codes, required, count = map(np.concatenate, zip(*parts, strict=True))
        return cls(offsets_of(lengths), codes, required, count)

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


class Ranks(NamedTuple):
    """The places of the labels that are in use, in their ascending order."""

    of_code: Codes
    size: int


class Runs(NamedTuple):
    """Families in order of falling count, cut where the count changes."""

    order: Ints
    starts: Ints  # of each run, in `order`
    first_row: Ints  # and in the output
    first_cell: Ints
    tasks: Ints  # a run each. A large run is several tasks, among which its lengths are dealt out
    shares: Ints  # how many tasks each run is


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


@lean_kernel
def mark(codes: Codes, seen: Flags) -> None:
    """Flag the codes that occur."""
    for place in range(len(codes)):
        seen[np.uint32(codes[place])] = True


@kernel
def expand(
    families: Families,
    ranks: Ranks,
    bounds: Bounds,
    runs: Runs,
    into: Families,
    signals: Ints,
) -> None:
    """List the itemsets of each claimed run, as ranks: shortest first, then in order of ranks.

    The itemsets of one run and length lie together as a matrix, which is filled and then sorted.
    """
    rows = np.zeros(ranks.size + 2, np.int64)  # of each length, in this run
    ends = np.empty(ranks.size + 2, np.int64)  # how far each length's matrix is filled
    spare = np.empty(3 * ranks.size + 4, np.int32)
    while True:
        task = claim(signals)
        if task >= len(runs.tasks):
            return
        run = runs.tasks[task]
        members = runs.order[runs.starts[run] : runs.starts[run + 1]]
        longest = _count_lengths(families, members, bounds, rows)
        cell = runs.first_cell[run]
        for length in range(longest + 1):
            ends[length] = cell if (task + length) % runs.shares[run] == 0 else _SKIPPED
            cell += length * rows[length]
        for family in members:
            _write_family(families, family, ranks, bounds, spare, ends, into.codes)
        row = runs.first_row[run]
        for length in range(1, longest + 1):
            height, rows[length] = rows[length], 0
            start = ends[length] - length * height
            if ends[length] != _SKIPPED:
                if height > 1 and len(members) > 1:
                    sort_rows(into.codes[start : ends[length]], length, ranks.size)
                for place in range(height):
                    into.offsets[row + place + 1] = start + (place + 1) * length
                    into.count[row + place] = families.count[members[0]]
            row += height


@inline
def _count_lengths(families: Families, members: Ints, bounds: Bounds, rows: Ints) -> int:
    longest = 0
    for family in members:
        required, optional, length, end = _lengths(families, family, bounds)
        prefetch(families.codes, families.offsets[family])
        prefetch(families.codes, families.offsets[family + 1] - 1)
        left = bounds.limit
        while left and length < end:
            ways = min(binomial(optional, length - required), left)
            rows[length] += ways
            longest, left, length = max(longest, length), left - ways, length + 1
    return longest


@inline
def _write_family(
    families: Families,
    family: int,
    ranks: Ranks,
    bounds: Bounds,
    spare: Codes,
    ends: Ints,
    out: Codes,
) -> None:
    """Merge the required items with each choice of the optional ones, in order of choices."""
    required, optional, shortest, end = _lengths(families, family, bounds)
    codes = families.codes[families.offsets[family] : families.offsets[family + 1]]
    fixed, free, choice = spare, spare[required + 1 :], spare[len(codes) + 2 :]
    if not optional and (shortest >= end or ends[required] == _SKIPPED):
        return
    for place in range(len(codes)):
        choice[place] = ranks.of_code[np.uint32(codes[place])]
    if not optional:
        sort_distinct(choice[:required], ranks.size, out[ends[required] :])
        ends[required] += required
        return
    sort_distinct(choice[:required], ranks.size, fixed)
    sort_distinct(choice[required : len(codes)], ranks.size, free)
    fixed[required] = free[optional] = _LAST
    left = bounds.limit
    for length in range(shortest, end):
        chosen = length - required
        for place in range(chosen):
            choice[place] = place
        choice[chosen] = optional
        if ends[length] == _SKIPPED:
            left -= min(left, binomial(optional, chosen))
        while left and ends[length] != _SKIPPED:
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
